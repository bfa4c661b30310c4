"""The belief tree, the lowest possible loss, and what is lost by predicting from less than the exact state."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from closure_theory.numerics.checks import Array, Seed, as_count, as_number, check_choice, require_memory
from closure_theory.processes.base import Process, Tokens
from closure_theory.processes.factored import FactoredProcess
from closure_theory.processes.noise import ChannelNoise
from closure_theory.results import Result, Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Distinct states times tokens, per position, beyond which expectations are sampled rather than enumerated.
_ENUMERATED = 300_000
_ENTRIES_AT_ONCE = 2**21
_IMPOSSIBLE = 1e-14
_FULL_TREE = 100


@dataclass(frozen=True, eq=False, repr=False)
class BeliefLevel:
    """The sequences of one length: `tokens` (count, length), their `probabilities`, and the `states` they lead to."""

    tokens: Tokens
    probabilities: Array
    states: Array

    def __repr__(self) -> str:
        count, length = self.tokens.shape
        return f"BeliefLevel({count:,} sequences of length {length}, probability {self.probabilities.sum():.6g})"


@dataclass(frozen=True, eq=False, repr=False)
class LossCurve(Result):
    """Nats a token: `by_position[t]` is for the prediction made after t tokens. A standard error of 0 means exact."""

    name: str
    by_position: Array
    standard_errors: Array

    _derived = ("mean",)

    @property
    def mean(self) -> float:
        return float(self.by_position.mean())

    def summary(self) -> Summary:
        table = {"tokens seen": range(len(self.by_position)), "nats": self.by_position}
        if sampled := self.standard_errors.any():
            table["standard error"] = self.standard_errors
        how = "sampled" if sampled else "exact"
        return Summary(self.name, table, f"Mean {self.mean:.5g} nats a token ({how}).")

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The loss against position, within two standard errors."""
        from closure_theory.plots.beliefs import plot_loss_curve

        return plot_loss_curve(self, ax)


def belief_tree(process: Process, depth: int, *, min_probability: float = 0.0) -> list[BeliefLevel]:
    """Every possible sequence of 0 to `depth` tokens, one level a length, in dictionary order.

    Sequences less likely than `min_probability` are left out, with all that would follow them.
    """
    min_probability = as_number(min_probability, "min_probability", low=0, high=1)
    levels = [BeliefLevel(np.empty((1, 0), np.int64), np.ones(1), process.initial[None])]
    for length in range(1, as_count(depth, "depth", minimum=0) + 1):
        last = levels[-1]
        # A tree that has kept every sequence so far is judged at its full depth, before the levels that still fit.
        full = not min_probability and len(last.states) == process.n_tokens ** (length - 1) > _FULL_TREE
        count = len(last.states) * process.n_tokens ** (min(depth - length + 1, 32) if full else 1)
        require_memory(
            24 * count * (length + process.state_size + 2),
            f"the belief tree of depth {depth}, with {count:,} sequences or more,",
            "Lower depth, set min_probability, or sample",
        )
        parents, tokens, probabilities, states = _children(process, last.probabilities, last.states, min_probability)
        levels.append(BeliefLevel(np.column_stack([last.tokens[parents], tokens]), probabilities, states))
    return levels


def optimal_loss(process: Process, length: int, *, batch: int = 4096, rng: Seed = 0) -> LossCurve:
    """The least expected cross-entropy at each of `length` positions, from the initial state.

    It is exact while the distinct states can be enumerated, which for independent factors is done one factor at a
    time. Later positions average the exact entropy over `batch` sequences drawn with `rng`.
    """
    length, generator = as_count(length, "length"), np.random.default_rng(rng)
    if isinstance(process, FactoredProcess) and not process.chained:
        copies = Counter(process.factors)
        curves = [optimal_loss(factor, length, batch=batch, rng=generator) for factor in copies]
        counts = np.array(list(copies.values()))
        variances = counts**2 @ [curve.standard_errors**2 for curve in curves]
        return LossCurve("Optimal loss", counts @ [curve.by_position for curve in curves], np.sqrt(variances))
    exact = [weights @ process._entropy(states) for weights, states in itertools.islice(exact_states(process), length)]
    means, errors = np.zeros(length), np.zeros(length)
    if len(exact) < length:
        means, errors = _sampled_mean(
            process, length, batch, generator, lambda tokens, states: process._entropy(states)
        )
    means[: len(exact)], errors[: len(exact)] = exact, 0
    return LossCurve("Optimal loss", means, errors)


def entropy_rate(process: Process, *, length: int = 500, batch: int = 512, rng: Seed = 0) -> float:
    """The optimal loss far from the start, in nats a token: its mean over the second half of `length` positions.

    It is exact up to rounding if the states are few and have settled by then; otherwise see `optimal_loss`.
    """
    curve = optimal_loss(process, as_count(length, "length", minimum=2), batch=batch, rng=rng)
    return float(curve.by_position[length // 2 :].mean())


def factoring_cost(
    process: ChannelNoise, length: int, *, state: str = "marginals", batch: int = 2048, rng: Seed = 0
) -> LossCurve:
    """The loss above the optimum of predicting from a product state, where the exact state is not one.

    Args:
        process: a factored process with channel noise. Every other one has a product state, and no cost.
        length: the number of positions.
        state: "marginals" takes the product of the exact state's partial traces. "projected" is a filter that keeps
            only a product, projecting after every token. "clean" is the factored filter that ignores the noise.
        batch: how many sequences the KL divergence between exact distributions is averaged over.
        rng: seeds them.
    """
    from scipy.special import rel_entr

    if not isinstance(process, ChannelNoise):
        raise TypeError(
            f"process must be a factored process with channel noise, as no other has a cost; found {process!r}"
        )
    check_choice(state, "state", ("marginals", "projected", "clean"))
    clean, space = process.clean, process.space

    def divergence(tokens: Tokens, exact: Array) -> Array:
        factored = clean.preceding_states(clean.filter(tokens)) if state == "clean" else space.marginals(exact)
        if state == "projected":
            for t in range(1, tokens.shape[1]):
                updated = process.filter(tokens[:, t - 1 : t], start=space.product(factored[:, t - 1]))
                factored[:, t] = space.marginals(updated[:, 0])
        predicted = process._blurred(clean.next_token_distribution(factored))
        return rel_entr(process.next_token_distribution(exact), predicted).sum(axis=-1)

    means, errors = _sampled_mean(process, as_count(length, "length"), batch, np.random.default_rng(rng), divergence)
    return LossCurve(f"Cost of factoring ({state})", np.maximum(means, 0), errors)


def exact_states(process: Process) -> Iterator[tuple[Array, Array]]:
    """The distinct states after 0, 1, … tokens and their probabilities, for as long as they are few."""
    weights: NDArray[Any] = np.ones(1)
    states, spent = process.initial[None], 0
    while True:
        yield weights, states
        # The total counts too, since states that multiply slowly would otherwise take quadratic time.
        spent += (size := len(states) * process.n_tokens * math.ceil(process.state_size / 8))
        if size > _ENUMERATED or spent > 2 * _ENUMERATED:
            return
        _, _, weights, states = _children(process, weights, states, 0.0)
        # Equal in every entry to about twelve digits, however small the entry is.
        keys = np.ascontiguousarray(states + 0.0).view(np.int64) >> 12
        _, first, group = np.unique(
            keys.view(f"V{8 * process.state_size}").ravel(), return_index=True, return_inverse=True
        )
        weights, states = np.bincount(group, weights), states[first]


def _children(process: Process, weights: Array, states: Array, least: float) -> tuple[Tokens, Tokens, Array, Array]:
    """The parent, token, probability and state of each one-token continuation that is at least `least` likely."""
    chances = process.next_token_distribution(states)
    parents, tokens = np.nonzero((chances > _IMPOSSIBLE) & (weights[:, None] * chances >= least))
    following = process.filter(tokens[:, None], start=states[parents])[:, 0]
    return parents, tokens, weights[parents] * chances[parents, tokens], following


def _sampled_mean(
    process: Process, length: int, batch: int, generator: np.random.Generator, measure: Callable[[Tokens, Array], Array]
) -> tuple[Array, Array]:
    """The mean and standard error, by position, of `measure(tokens, states before each token)`."""
    batch = as_count(batch, "batch", minimum=2)
    step = max(1, _ENTRIES_AT_ONCE // (length * (process.state_size + min(process.n_tokens, 4096))))
    samples = (process.sample(min(step, batch - done), length, rng=generator) for done in range(0, batch, step))
    values = np.concatenate([measure(one.tokens, process.preceding_states(one.states)) for one in samples])
    return values.mean(axis=0), (values - values[0]).std(axis=0, ddof=1) / math.sqrt(batch)
