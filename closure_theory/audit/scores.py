"""Held-out R² with its interval and its evidence, on rows that depend on each other in time."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from closure_theory.audit.split import Split, autocovariances
from closure_theory.numerics.checks import Array

CONFIDENCE = 0.95

_TINY = 1e-300


@dataclass(frozen=True, eq=False)
class Scores:
    """Per column: R², its (low, high) interval, a p-value, and how many independent steps the rows are worth."""

    r2: Array
    intervals: Array
    mean_interval: Array
    p_values: Array
    effective_steps: Array


def score(truth: Array, predictions: Array, split: Split) -> Scores:
    """Score held-out `predictions` of `truth`. Both are measured from the mean of `truth` over the rows in use."""
    rows = np.flatnonzero(split.fold >= 0)
    truth, predictions = truth[rows], predictions[rows]
    starts = np.flatnonzero(np.diff(split.unit[rows], prepend=-1))
    errors, spreads = (np.add.reduceat(values**2, starts) for values in (truth - predictions, truth))
    spread = spreads.sum(axis=0) + _TINY
    unexplained = errors.sum(axis=0) / spread
    influence = (errors - unexplained * spreads) / spread
    mean_interval = _intervals(unexplained.mean(keepdims=True), influence.mean(axis=1, keepdims=True))[0]
    longest = np.bincount(split.unit[rows] if split.kind == "episodes" else split.fold[rows]).max()
    evidence = _evidence(truth, predictions, int(longest))
    return Scores(1 - unexplained, _intervals(unexplained, influence), mean_interval, *evidence)


def _intervals(unexplained: Array, influence: Array) -> Array:
    """The delta method over independent units, on the logarithm of 1 − R² so that no bound passes 1."""
    units = len(influence)
    error = np.sqrt((influence**2).sum(axis=0) * units / (units - 1)) / (unexplained + _TINY)
    reach = np.exp(stdtrit(units - 1, (1 + CONFIDENCE) / 2) * error)
    return 1 - np.column_stack([unexplained * reach, unexplained / reach])


def _evidence(truth: Array, predictions: Array, lags: int) -> tuple[Array, Array]:
    """A one-sided t test of each held-out correlation, against unrelated series with the same autocorrelations."""
    product, power = (truth * predictions).sum(axis=0), (predictions**2).sum(axis=0) + _TINY
    residuals = truth - predictions * product / power
    noise = (residuals**2).sum(axis=0) + _TINY
    # Bartlett's formula: slow series agree by chance as often as this many independent steps would.
    overlap = autocovariances(predictions, lags) / power * autocovariances(residuals, lags) / noise
    steps = np.maximum(len(truth) / np.maximum(2 * overlap.sum(axis=0) - 1, 1), 2)
    # Each pair of folds meets twice, once in each role, which doubles the variance under the null.
    statistic = product / np.sqrt(power) / np.sqrt(noise) * np.sqrt((steps - 1) / 2)
    return stdtr(steps - 1, -statistic), steps
