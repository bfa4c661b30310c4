"""A second way for a direction to count, on series whose blocks are too short for sign flips to have power.

A pair is fitted on the other folds and correlated inside each held-out block, about that block's own mean. Neither
overfitting nor drift can make those correlations positive on average, so a t test over the blocks judges them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from closure_theory.estimate.cva import Decomposition, Question
from closure_theory.estimate.held_out import folds_of
from closure_theory.estimate.moments import Moments
from closure_theory.estimate.rank_test import Evidence
from closure_theory.numerics.checks import Array

_MOST_WINDOWS = 1000
_LEAST_CORRELATION = 0.6
_FEWEST_BLOCKS = 10
_TINY = 1e-18
# Neighbouring blocks share rows, which makes the t test a little too willing.
_CAUTION = 5


def with_held_out_pairs(evidence: Evidence, fit: Decomposition, blocks: Sequence[Moments], alpha: float) -> Evidence:
    """`evidence`, with the strong directions right after the last real one counted for as long as they pass."""
    first = int(np.flatnonzero(evidence.real).max(initial=-1)) + 1
    strong = int(np.count_nonzero(fit.correlations > _LEAST_CORRELATION))
    windows = sum(block.count for block in blocks)
    if windows >= _MOST_WINDOWS or first >= strong or len(blocks) < _FEWEST_BLOCKS:
        return evidence
    everywhere = np.sum([block.mean_and_covariance()[1] for block in blocks], axis=0)
    folds = [_Fold.of(training, held, fit.question, everywhere) for training, held in folds_of(blocks)]
    counted = replace(evidence, real=evidence.real.copy(), p_values=evidence.p_values.copy())
    for index in range(first, min(strong, *(len(fold.overall) for fold in folds))):
        p_value = _CAUTION * _p_value(np.concatenate([fold.correlations(index + 1) for fold in folds]))
        if p_value > alpha:
            break
        counted.real[index], counted.p_values[index] = True, p_value
    return counted


@dataclass(frozen=True, eq=False)
class _Fold:
    """The pairs fitted without one fold. Their covariances inside blocks: `overall`, and in each held-out block."""

    overall: Array
    cross: Array
    past: Array
    future: Array

    @classmethod
    def of(cls, training: Sequence[Moments], held: Sequence[Moments], question: Question, everywhere: Array) -> "_Fold":
        x, y = Decomposition(*Moments.merged(training).mean_and_covariance(), question).pairs
        inside = [block.mean_and_covariance()[1] for block in held]
        stacks = (np.array([a.covariance(block, b) for block in inside]) for a, b in ((x, y), (x, x), (y, y)))
        return cls(x.covariance(everywhere, y), *stacks)

    def correlations(self, count: int) -> Array:
        """In each held-out block, that of the weakest mix of `count` pairs: pairs can all share one real direction."""
        left, _, right = np.linalg.svd(self.overall[:count, :count])
        x, y = np.pad(
            [left[:, -1] * np.sign(left[:, -1] @ right[-1]), right[-1]], [(0, 0), (0, len(self.overall) - count)]
        )
        scale = (self.past @ x @ x) * (self.future @ y @ y)
        return self.cross @ y @ x / np.sqrt(np.where(scale > _TINY, scale, np.inf))


def _p_value(correlations: Array) -> float:
    from scipy.special import stdtr

    blocks = len(correlations)
    return float(stdtr(blocks - 1, -correlations.mean() * (blocks / (correlations.var(ddof=1) + _TINY)) ** 0.5))
