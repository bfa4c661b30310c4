"""Fit on some blocks of windows and score on others, with one block left unused on either side as a gap."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from closure_theory.estimate.cva import Decomposition, Question
from closure_theory.estimate.moments import Moments
from closure_theory.numerics.checks import Array

FOLDS = 5


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Held-out correlations, and by metric the (folds, dimensions + 1) squared errors summed over windows."""

    correlations: Array
    squared_errors: dict[str, Array]

    def curve(self, metric: str) -> Array:
        """The error at each dimension from 0, relative to predicting the training mean."""
        errors = self.squared_errors[metric].sum(axis=0)
        return np.sqrt(np.maximum(errors, 0.0) / errors[0]) if errors[0] > 0 else np.ones_like(errors)

    def floor(self, metric: str) -> float:
        return float(self.curve(metric).min())

    def intervals(self, metric: str) -> Array:
        errors, squares = self.squared_errors[metric], self.curve(metric) ** 2
        margin = margin_of_error((errors - squares * errors[:, :1]) / (errors[:, 0].sum() or 1.0))
        return np.sqrt(np.maximum(np.column_stack([squares - margin, squares + margin]), 0.0))


def margin_of_error(influence: Array) -> Array:
    """The half-width of a 95% interval, from what each of some independent parts adds to an estimate's error."""
    from scipy.special import stdtrit

    parts = len(influence)
    return stdtrit(parts - 1, 0.975) * np.sqrt((influence**2).sum(axis=0) * parts / (parts - 1))


def cross_validate(blocks: Sequence[Moments], question: Question, directions: int) -> HeldOut:
    """Score the first `directions` pairs and the predictions of each dimension up to that."""
    scores = np.zeros((FOLDS, 5, directions))
    totals = np.zeros((FOLDS, 2))
    for fold, held in enumerate(np.array_split(np.arange(len(blocks)), FOLDS)):
        if not len(held):
            continue
        training = [block for index, block in enumerate(blocks) if not held[0] - 1 <= index <= held[-1] + 1]
        test = Moments.merged([blocks[index] for index in held])
        if training:
            found, totals[fold] = _score(Decomposition(*Moments.merged(training).mean_and_covariance(), question), test)
            scores[fold, :, : found.shape[1]] = found[:, :directions]
    cross, x_squares, y_squares = scores[:, :3].sum(axis=0)
    scale = x_squares * y_squares
    gains = np.cumsum(np.pad(scores[:, 3:], [(0, 0), (0, 0), (1, 0)]), axis=2)
    errors = totals[:, :, None] - gains
    correlations = np.clip(cross / np.sqrt(np.where(scale > 0, scale, np.inf)), -1.0, 1.0)
    return HeldOut(correlations, {"whitened": errors[:, 0], "variance": errors[:, 1]})


def _score(fit: Decomposition, test: Moments) -> tuple[Array, Array]:
    """Sums over the test windows: each pair's products and squares, each dimension's gain in the two metrics;
    and the two metrics' totals."""
    mean, products = test.mean_and_covariance()
    products += np.outer(mean - fit.mean, mean - fit.mean)
    x, y = fit.pairs
    future_squares = fit.bases[1].variances(products)
    cross, x_squares = x.covariance(products, y).diagonal(), x.variances(products)
    correlations = np.minimum(x.covariance(fit.covariance, y).diagonal(), 1.0)
    whitened_gain = 2 * correlations * cross - correlations**2 * x_squares
    left, values, right = np.linalg.svd(fit.query_covariance, full_matrices=False)
    state, target = x.mixed(left), fit.query.mixed(right.T)
    variance_gain = 2 * values * state.covariance(products, target).diagonal() - values**2 * state.variances(products)
    scores = np.array([cross, x_squares, future_squares[: len(cross)], whitened_gain, variance_gain])
    return test.count * scores, test.count * np.array([future_squares.sum(), fit.query.variances(products).sum()])
