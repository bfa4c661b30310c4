"""Fit on some blocks of windows and score on others, with one block left unused on either side as a gap."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from closure_theory.defaults import CONFIDENCE, FOLDS
from closure_theory.estimate.cva import Decomposition, Question
from closure_theory.estimate.moments import Moments
from closure_theory.numerics.checks import Array

_SUSPECT_GROWTH = 5.0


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
    return stdtrit(parts - 1, (1 + CONFIDENCE) / 2) * np.sqrt((influence**2).sum(axis=0) * parts / (parts - 1))


def folds_of(blocks: Sequence[Moments]) -> Iterator[tuple[list[Moments], list[Moments]]]:
    """The training blocks and the held-out blocks of each fold that has both."""
    for held in np.array_split(np.arange(len(blocks)), min(FOLDS, len(blocks))):
        if training := [block for index, block in enumerate(blocks) if not held[0] - 1 <= index <= held[-1] + 1]:
            yield training, [blocks[index] for index in held]


def cross_validate(blocks: Sequence[Moments], question: Question, directions: int) -> HeldOut:
    """Score the first `directions` pairs and the predictions of each dimension up to that."""
    scores = np.zeros((FOLDS, 5, directions))
    totals = np.zeros((FOLDS, 2))
    for fold, (training, held) in enumerate(folds_of(blocks)):
        found, totals[fold] = _fold(Moments.merged(training), Moments.merged(held), question)
        scores[fold, :, : found.shape[1]] = found[:, :directions]
    cross, x_squares, y_squares = scores[:, :3].sum(axis=0)
    scale = x_squares * y_squares
    gains = np.cumsum(np.pad(scores[:, 3:], [(0, 0), (0, 0), (1, 0)]), axis=2)
    errors = totals[:, :, None] - gains
    correlations = np.clip(cross / np.sqrt(np.where(scale > 0, scale, np.inf)), -1.0, 1.0)
    return HeldOut(correlations, {"whitened": errors[:, 0], "variance": errors[:, 1]})


def _fold(training: Moments, test: Moments, question: Question) -> tuple[Array, Array]:
    mean, covariance = training.mean_and_covariance()
    test_mean, products = test.mean_and_covariance()
    products += np.outer(test_mean - mean, test_mean - mean)
    scores, totals = _score(Decomposition(mean, covariance, question), products)
    if scores[1:3].max(initial=0.0) > _SUSPECT_GROWTH:
        # A rare feature that training hardly saw is extrapolated wildly, and would swamp the score of all the rest.
        careful = _score(Decomposition(mean, covariance, question, elsewhere=products), products)
        scores, totals = max((scores, totals), careful, key=lambda score: score[0][-1].cumsum().max(initial=0.0))
    return test.count * scores, test.count * totals


def _score(fit: Decomposition, products: Array) -> tuple[Array, Array]:
    """On windows with these second moments: five rows by direction, and each metric's error with no dimensions.

    The rows are a pair's product, its two squares, and what that dimension gains in each metric.
    """
    x, y = fit.pairs
    future_squares = fit.bases[1].variances(products)
    cross, x_squares = x.paired(products, y), x.variances(products)
    correlations = np.minimum(x.paired(fit.covariance, y), 1.0)
    whitened_gain = 2 * correlations * cross - correlations**2 * x_squares
    squares, axes = (part[..., ::-1].copy() for part in np.linalg.eigh(fit.query_covariance @ fit.query_covariance.T))
    state, target = x.mixed(axes), fit.query.mixed(fit.query_covariance.T @ axes)
    variance_gain = 2 * state.paired(products, target) - squares * state.variances(products)
    scores = np.array([cross, x_squares, future_squares[: len(cross)], whitened_gain, variance_gain])
    return scores, np.array([future_squares.sum(), fit.query.variances(products).sum()])
