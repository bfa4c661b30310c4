"""Scoring beside hmmlearn, sampling beside filtering, and the belief analyses beside scikit-learn."""

from collections.abc import Iterator
from functools import partial, reduce
from typing import Any

import numpy as np
from hmmlearn.hmm import CategoricalHMM
from sklearn.decomposition import PCA
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GroupKFold, cross_val_predict

from closure_theory.audit import effective_dimension, recover_beliefs
from closure_theory.numerics.ridge import PENALTIES
from closure_theory.processes import FactoredProcess, GeneralizedHMM, Process, five_factors, mess3, with_noise
from validation.timing import Call, Comparison, compare

_SHAPES = ((4096, 8), (64, 1000))
# hmmlearn takes seconds on the shapes above at 243 states.
_DENSE_SHAPES = ((1024, 8), (32, 500))


def run() -> Iterator[Comparison]:
    yield from _scoring()
    yield from _sampling()
    yield from _analyses()


def _scoring() -> Iterator[Comparison]:
    single, factored = mess3(), FactoredProcess([mess3()] * 5)
    for batch, length in (*_SHAPES, (1, 100), (1, 1_000_000)):
        tokens = single.sample_tokens(batch, length)
        peers = {f"hmmlearn ({mode})": _hmmlearn_score(single, 1, mode, tokens) for mode in ("scaling", "log")}
        case = f"score 3 states, {batch:,} × {length:,}"
        yield compare(case, partial(single.log_probability, tokens), peers, target=3, budget=0.3)
    dense = factored.joint()
    # Compiled here, since a call that takes seconds is timed only once.
    dense.log_probability([0])
    for batch, length in (*_DENSE_SHAPES, (1, 4000)):
        tokens = factored.sample_tokens(batch, length)
        # Its log mode is about ten times slower here.
        peers = {"hmmlearn (scaling)": _hmmlearn_score(single, 5, "scaling", tokens)}
        for form, process, target in (("dense", dense, 8), ("factored", factored, 500)):
            case = f"score 243 states, {form}, {batch:,} × {length:,}"
            yield compare(case, partial(process.log_probability, tokens), peers, target=target, budget=0.5)


def _hmmlearn_score(factor: GeneralizedHMM, copies: int, mode: str, tokens: Any) -> Call:
    """hmmlearn's score of the product of `copies` of an HMM, checked against ours."""
    transition = factor.net_operator
    emission = (factor.operators.sum(axis=1) / transition.sum(axis=0)).T
    model = CategoricalHMM(factor.state_size**copies, n_features=factor.n_tokens**copies, implementation=mode)
    parts = factor.initial @ transition, transition, emission
    model.startprob_, model.transmat_, model.emissionprob_ = (reduce(np.kron, [part] * copies) for part in parts)
    ours = FactoredProcess([factor] * copies).log_probability(tokens[0, :50])
    np.testing.assert_allclose(model.score(tokens[0, :50, None]), ours, rtol=1e-12)
    return partial(model.score, tokens.reshape(-1, 1), [tokens.shape[1]] * len(tokens))


def _sampling() -> Iterator[Comparison]:
    processes: dict[str, tuple[Process, Any]] = {
        "3 states": (mess3(), _SHAPES),
        "five factors": (five_factors(), _SHAPES),
        "five chained factors": (five_factors(chained=True), _SHAPES),
        "twenty factors": (FactoredProcess([mess3()] * 20), _SHAPES[:1]),
        "243 dense states": (FactoredProcess([mess3()] * 5).joint(), _DENSE_SHAPES[:1]),
        "five factors, channel noise": (with_noise(five_factors(), 0.2, kind="channel"), _DENSE_SHAPES[:1]),
    }
    for name, (process, shapes) in processes.items():
        for batch, length in shapes:
            yield compare(
                f"sample with beliefs, {name}, {batch:,} × {length:,}",
                partial(process.sample, batch, length),
                {"our filter": partial(process.filter, process.sample_tokens(batch, length))},
                target=1 / 3,
                note="at most 3× the cost of filtering",
                budget=0.2,
            )


def _analyses() -> Iterator[Comparison]:
    process, generator = five_factors(), np.random.default_rng(0)
    sample = process.sample(1000, 7)
    beliefs, groups = sample.states.reshape(7000, -1), np.repeat(np.arange(1000), 7)
    for width in (120, 480):
        rows = beliefs @ generator.normal(size=(15, width)) + generator.normal(size=(7000, width))
        activations, probe = rows.reshape(1000, 7, width), RidgeCV(PENALTIES, alpha_per_target=True)
        yield compare(
            f"effective dimension, 7,000 × {width}",
            partial(effective_dimension, activations),
            {"scikit-learn PCA": partial(PCA(svd_solver="covariance_eigh").fit, rows)},
            note="both are one symmetric product and one eigendecomposition",
            budget=0.3,
        )
        yield compare(
            f"held-out belief recovery, 7,000 × {width}",
            partial(recover_beliefs, activations, process, sample.tokens),
            {"scikit-learn RidgeCV": partial(cross_val_predict, probe, rows, beliefs, groups=groups, cv=GroupKFold(5))},
            target=2,
            note="ours includes filtering and the last-token baseline",
            budget=0.3,
        )
