"""Held-out R² with its interval and its evidence, on rows that depend on each other in time."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from closure_theory.audit.split import Split, autocovariances
from closure_theory.defaults import CONFIDENCE
from closure_theory.numerics.checks import Array

_TINY = 1e-300


@dataclass(frozen=True, eq=False)
class Scores:
    """Per column: R² and its (low, high) interval. `mean_interval` is that of the mean R²."""

    r2: Array
    intervals: Array
    mean_interval: Array
    _truth: Array
    _predictions: Array
    _split: Split

    @cached_property
    def p_values(self) -> Array:
        """A one-sided t test of each held-out correlation, against unrelated series with the same autocorrelations."""
        truth, predictions, split = self._truth, self._predictions, self._split
        if split.kind == "blocks":
            # Drifts as slow as the recording agree by chance, and no estimate of autocorrelation can show it.
            truth, predictions = (_within(values, split.piece[split.fold >= 0]) for values in (truth, predictions))
        product, power = (truth * predictions).sum(axis=0), (predictions**2).sum(axis=0) + _TINY
        residuals = truth - predictions * product / power
        steps = _independent_steps(predictions, residuals, split)
        slope_over_noise = product / np.sqrt(power) / np.sqrt((residuals**2).sum(axis=0) + _TINY)
        # Each pair of folds meets twice, once in each role, which doubles the variance under the null.
        return stdtr(steps - 1, -slope_over_noise * np.sqrt((steps - 1) / 2))

    def up_to(self, in_sample: "Scores") -> "Scores":
        """With intervals that reach up to those of `in_sample`: the best readout's R² lies between the two scores."""
        return dataclasses.replace(
            self,
            intervals=np.maximum(self.intervals, in_sample.intervals - [np.inf, 0]),
            mean_interval=np.maximum(self.mean_interval, in_sample.mean_interval - [np.inf, 0]),
        )

    @property
    def effective_steps(self) -> Array:
        """How many independent steps each column is worth."""
        return _independent_steps(self._truth, self._truth, self._split)


def score(truth: Array, predictions: Array, split: Split) -> Scores:
    """Score held-out `predictions` of `truth`. Both are measured from the mean of `truth` over the rows in use."""
    rows = np.flatnonzero(split.fold >= 0)
    truth = truth[rows]
    # A unit that fires in one fold alone can throw a few predictions far enough to outweigh all the others.
    reach = 2 * np.abs(truth).max(axis=0)
    predictions = np.clip(predictions[rows], -reach, reach)
    starts = np.flatnonzero(np.diff(split.unit[rows], prepend=-1))
    errors, spreads = (np.add.reduceat(values**2, starts) for values in (truth - predictions, truth))
    spread = spreads.sum(axis=0) + _TINY
    unexplained = errors.sum(axis=0) / spread
    influence = (errors - unexplained * spreads) / spread
    mean_interval = _intervals(unexplained.mean(keepdims=True), influence.mean(axis=1, keepdims=True))[0]
    return Scores(1 - unexplained, _intervals(unexplained, influence), mean_interval, truth, predictions, split)


def _intervals(unexplained: Array, influence: Array) -> Array:
    """The delta method over independent units, on the logarithm of 1 − R² so that no bound passes 1."""
    units, squares = len(influence), (influence / (unexplained + _TINY)) ** 2
    variance = squares.sum(axis=0) + _TINY
    # Satterthwaite's degrees of freedom: fewer than the units when a few of them carry the variance.
    freedom = np.minimum(2 / (units * (squares / variance).var(axis=0) + _TINY), units - 1)
    reach = np.exp(stdtrit(freedom, (1 + CONFIDENCE) / 2) * np.sqrt(variance * units / (units - 1)))
    return 1 - np.column_stack([unexplained * reach, unexplained / reach])


def _within(values: Array, piece: NDArray[np.intp]) -> Array:
    """`values` less the mean of each piece."""
    _, starts, sizes = np.unique(piece, return_index=True, return_counts=True)
    return values - np.repeat(np.add.reduceat(values, starts) / sizes[:, None], sizes, axis=0)


def _independent_steps(first: Array, second: Array, split: Split) -> Array:
    """Bartlett's formula: two slow series agree by chance as often as this many independent steps would."""
    lags = int(np.bincount(split.piece[split.fold >= 0]).max())
    one, other = autocovariances(first, lags), autocovariances(second, lags)
    overlap = (one / (one[0] + _TINY) * other / (other[0] + _TINY)).sum(axis=0)
    return np.maximum(len(first) / np.maximum(2 * overlap - 1, 1), 2)
