"""The closure spectrum of a token process: its predictive state against a query on the coming tokens."""

import itertools
from collections.abc import Sequence

import numpy as np
from scipy.linalg import block_diag

from closure_theory.numerics.checks import Array, Seed, as_count, check_choice
from closure_theory.processes.base import Process
from closure_theory.processes.factored import FactoredProcess
from closure_theory.processes.ghmm import GeneralizedHMM
from closure_theory.processes.losses import exact_states
from closure_theory.processes.noise import ChannelNoise
from closure_theory.processes.products import as_factors, kronecker
from closure_theory.results import counted
from closure_theory.spectrum.result import ClosureSpectrum

# A vector's mean, and the mean of its outer product with itself.
Moments = tuple[Array, Array]

_LARGEST_QUERY = 6000
_ENTRIES_AT_ONCE = 2**21


def process_spectrum(
    process: Process,
    H: int,
    *,
    query: str | Sequence[int] = "joint",
    past: int = 8,
    batch: int = 20_000,
    rng: Seed = 0,
) -> ClosureSpectrum:
    """The canonical correlations between the predictive state and a one-hot code of the next `H` tokens.

    Args:
        process: any process but one with feedback noise, whose future is not linear in its state.
        H: the number of future tokens.
        query: "joint" codes each whole token, and "factors" each factor's sub-token; a list of factor numbers
            codes only those. "words" codes the `H` tokens together, which sees what only their combination shows.
        past: how many tokens the state has seen.
        batch: how many states are sampled, if there are too many distinct ones to enumerate.
        rng: seeds that sample.

    The result's encoder and directions refer to the joint state, except for a query on independent factors one by
    one. That needs no joint state, and they refer to the factored one.
    """
    if not isinstance(process, GeneralizedHMM | FactoredProcess | ChannelNoise):
        raise TypeError(f"process must have linear operators, which feedback noise does not; found {process!r}")
    H, moments = as_count(H, "H"), _StateMoments(as_count(past, "past"), as_count(batch, "batch", minimum=2), rng)
    counts = getattr(getattr(process, "clean", process), "token_counts", (process.n_tokens,))
    asked = _asked_factors(query, len(counts))
    _require_small(query, H, process.n_tokens if asked is None else sum(counts[n] for n in asked))
    if asked is not None and isinstance(process, FactoredProcess) and not process.chained:
        codes = [np.eye(count)[:, : count * (n in asked)] for n, count in enumerate(counts)]
        blocks = [_covariances(f, moments.of(f), code, H) for f, code in zip(process.factors, codes, strict=True)]
        present, cross, future = (block_diag(*parts) for parts in zip(*blocks, strict=True))
        state = "factored"
    else:
        dense = process if isinstance(process, GeneralizedHMM) else process.joint()
        code = None if query == "words" else np.eye(dense.n_tokens) if asked is None else _subtoken_code(counts, asked)
        present, cross, future = _covariances(dense, moments.of(process), code, H)
        state = "predictive" if dense is process else "joint"
    how = f"from {moments.batch:,} sampled sequences" if moments.sampled else "exact"
    note = f"The present is the {state} state after {counted(moments.past, 'token')}; its covariance is {how}."
    return ClosureSpectrum.from_covariances(present, cross, future, horizon=H, notes=(note,))


class _StateMoments:
    """Moments of joint states after `past` tokens, remembering whether any had to be sampled."""

    def __init__(self, past: int, batch: int, rng: Seed) -> None:
        self.past, self.batch, self.sampled = past, batch, False
        self._generator = np.random.default_rng(rng)
        self._known: dict[Process, Moments] = {}

    def of(self, process: Process) -> Moments:
        if process not in self._known:
            self._known[process] = self._compute(process)
        return self._known[process]

    def _compute(self, process: Process) -> Moments:
        if isinstance(process, FactoredProcess) and not process.chained:
            means, products = zip(*map(self.of, process.factors), strict=True)
            return kronecker(means), kronecker(products)
        weights, states = next(itertools.islice(exact_states(process), self.past, None), None) or self._sample(process)
        if isinstance(process, FactoredProcess):
            states = process.space.product(states)
        weights = weights / weights.sum()
        return weights @ states, (states.T * weights) @ states

    def _sample(self, process: Process) -> tuple[Array, Array]:
        self.sampled = True
        step = max(1, _ENTRIES_AT_ONCE // (self.past * process.state_size))
        sizes = (min(step, self.batch - done) for done in range(0, self.batch, step))
        last = [process.sample(size, self.past, rng=self._generator).states[:, -1].copy() for size in sizes]
        return np.ones(self.batch), np.concatenate(last)


def _covariances(process: GeneralizedHMM, moments: Moments, code: Array | None, H: int) -> tuple[Array, Array, Array]:
    """Cov(state), Cov(state, future) and Cov(future), for tokens coded by the rows of `code`, or else as words."""
    mean, product = moments
    if code is None:
        readout = process.normaliser[:, None]
        for _ in range(H):
            readout = np.hstack(list(process.operators @ readout))
        future_product = np.diag(mean @ readout)
    else:
        readout, future_product = _stacked_future(process, mean, code, H)
    present, future = _centred(mean, product), _centred(mean @ readout, future_product)
    return present, present @ readout, future


def _stacked_future(process: GeneralizedHMM, mean: Array, code: Array, H: int) -> tuple[Array, Array]:
    """The map from a state to the expected codes of the next `H` tokens, and the mean product of those codes."""
    width = code.shape[1]
    ahead = [(process.operators @ process.normaliser).T @ code]
    for _ in range(H - 1):
        ahead.append(process.net_operator @ ahead[-1])
    readout, product = np.hstack(ahead), np.zeros((H * width, H * width))
    for step in range(H):
        arrivals = mean @ process.operators
        now, later = slice(step * width, (step + 1) * width), slice((step + 1) * width, None)
        product[now, now] = (code.T * (arrivals @ process.normaliser)) @ code
        product[now, later] = code.T @ arrivals @ readout[:, : (H - 1 - step) * width]
        product[later, now] = product[now, later].T
        mean = arrivals.sum(axis=0)
    return readout, product


def _centred(mean: Array, product: Array) -> Array:
    """The covariance, with constant entries exactly 0, since whitening would magnify their rounding error."""
    covariance = product - np.outer(mean, mean)
    varies = covariance.diagonal() > 1e-12 * product.diagonal() + 1e-28 * product.diagonal().max(initial=0)
    return covariance * varies * varies[:, None]


def _subtoken_code(counts: Sequence[int], asked: list[int]) -> Array:
    subtokens = np.indices(counts).reshape(len(counts), -1)
    return np.hstack([np.eye(counts[n])[subtokens[n]] for n in asked])


def _asked_factors(query: str | Sequence[int], n_factors: int) -> list[int] | None:
    """The factors that the query codes one by one, or None if it codes whole tokens."""
    if not isinstance(query, str):
        return as_factors(query, "query", n_factors)
    check_choice(query, "query", ("joint", "factors", "words"))
    return list(range(n_factors)) if query == "factors" else None


def _require_small(query: str | Sequence[int], H: int, width: int) -> None:
    size = max(H, width ** min(H, 64)) if isinstance(query, str) and query == "words" else width * H
    if size > _LARGEST_QUERY:
        raise ValueError(
            f"query={query!r} at H = {H} has {size:,} coordinates or more, and the limit is {_LARGEST_QUERY:,}. "
            "Lower H, or ask about the factors one by one with query='factors'"
        )
