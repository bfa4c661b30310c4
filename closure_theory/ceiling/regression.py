"""Reduced-rank regression, and the ceiling that it puts on what a linear head reads from a latent."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from closure_theory.ceiling.coordinates import whitened_cross
from closure_theory.ceiling.whitening import sources_of
from closure_theory.numerics.axes import column_signs
from closure_theory.numerics.checks import Array, as_count, check_choice, precision, to_numpy
from closure_theory.numerics.rank import RANK_TOLERANCE
from closure_theory.results import Result, Summary, counted
from closure_theory.spectrum.result import METRICS, error_curve

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class ReducedRankRegression(Result):
    """The best linear prediction of d targets through `rank` directions of the input.

    Attributes:
        rank: The directions used: the rank asked for, or `attainable` if that is less.
        ceiling: d, the number of targets. No readout uses more directions, however wide the input.
        redundant: Targets that are linear combinations of the others.
        unreachable: Directions of the targets that are uncorrelated with the input.
        correlations: The canonical correlations between input and targets.
        input_directions: (inputs, rank); `x @ input_directions` are the uncorrelated unit-variance factors.
        target_directions: (targets, rank); the prediction is `factors @ target_directions.T`.
        errors: The relative error, not squared, of ranks 0 to `attainable` in `metric`.
    """

    rank: int
    ceiling: int
    redundant: int
    unreachable: int
    metric: str
    correlations: Array
    input_directions: Array
    target_directions: Array
    errors: Array

    _derived: ClassVar[tuple[str, ...]] = ("attainable", "attained")

    @property
    def attainable(self) -> int:
        """The directions that the best readout uses when its rank is free."""
        return self.ceiling - self.redundant - self.unreachable

    @property
    def attained(self) -> bool:
        return self.attainable == self.ceiling

    @property
    def coefficients(self) -> Array:
        """(targets, inputs); the prediction is `x @ coefficients.T`."""
        return self.target_directions @ self.input_directions.T

    def summary(self) -> Summary:
        table = {
            "rank": range(1, self.attainable + 1),
            "canonical correlation": self.correlations[: self.attainable],
            f"error ({self.metric})": self.errors[1:],
        }
        causes = {"combinations of other targets": self.redundant, "uncorrelated with the input": self.unreachable}
        notes = [f"Lost as {cause}: {counted(lost, 'direction')}." for cause, lost in causes.items() if lost]
        outcome = "is attained" if self.attained else f"is not attained: the best readout uses {self.attainable}"
        verdict = f"The ceiling of {counted(self.ceiling, 'direction')} {outcome}."
        return Summary(f"Reduced-rank regression of rank {self.rank}", table, verdict, notes)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the error against the rank, up to the ceiling."""
        from closure_theory.plots.ceiling import plot_regression

        return plot_regression(self, ax)


def reduced_rank_regression(
    input_cov: Any, target_cross_cov: Any, target_cov: Any, *, rank: int | None = None, metric: str = "variance"
) -> ReducedRankRegression:
    """Which directions of an input (a latent, say) the best linear head reads, and how many.

    The ceiling bounds the head. It bounds what a probe finds in the latent only if the latent is noisy,
    limited in rate or under weight decay: otherwise its spare dimensions keep their random start.

    Args:
        input_cov: Cov(x), (inputs, inputs). It may be singular.
        target_cross_cov: Cov(y, x), (targets, inputs).
        target_cov: Cov(y), or its diagonal, or one variance for all.
        rank: The most directions to use. By default, all that help.
        metric: "variance" minimises squared error in the targets' own units, as training does. "whitened" counts
            all directions of the targets alike, and so takes them in order of canonical correlation.
    """
    check_choice(metric, "metric", METRICS)
    inputs = sources_of(input_cov, "input_cov")
    given = to_numpy(target_cross_cov, "target_cross_cov")
    cross = whitened_cross(inputs, given, "target_cross_cov")
    tolerance = max(RANK_TOLERANCE, precision(given))
    targets = sources_of(target_cov, "target_cov", len(cross))
    _, correlations, factors = np.linalg.svd(targets.weights.T @ cross, full_matrices=False)
    if correlations[0] > 1.01:
        raise ValueError(
            f"the covariances imply a correlation of {correlations[0]:.3g}; take all three from the same samples"
        )
    independent, attainable = targets.weights.shape[1], int(np.count_nonzero(correlations**2 > tolerance))
    factors, strengths, total = factors[:attainable], correlations[:attainable], float(independent)
    if metric == "variance":
        _, strengths, rotation = np.linalg.svd(cross @ factors.T, full_matrices=False)
        factors, total = rotation @ factors, targets.total_variance
    used = attainable if rank is None else min(as_count(rank, "rank", minimum=0), attainable)
    kept = factors[:used].T * column_signs(cross @ factors[:used].T)
    return ReducedRankRegression(
        rank=used,
        ceiling=len(cross),
        redundant=len(cross) - independent,
        unreachable=independent - attainable,
        metric=metric,
        correlations=np.minimum(correlations, 1.0),
        input_directions=inputs.weights @ kept,
        target_directions=cross @ kept,
        errors=error_curve(strengths, np.sqrt(max(1 - strengths @ strengths / total, 0)), total),
    )
