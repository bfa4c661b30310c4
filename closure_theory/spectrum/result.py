"""The vocabulary of a closure spectrum, whatever it was computed from."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.linalg

from closure_theory.defaults import SHARE
from closure_theory.numerics.axes import column_signs, whitener
from closure_theory.numerics.checks import Array, as_count, as_number, check_choice
from closure_theory.numerics.rank import RANK_TOLERANCE, numerical_rank, rank_gap
from closure_theory.results import Result, Summary, counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

METRICS = ("whitened", "variance")


def error_curve(values: Array, floor: Any, total: Any) -> Array:
    """Theorem 1: err(d) for d = 0 … len(values), with err² = floor² + Σ_{i>d} values² / total. Stacks broadcast."""
    tails = np.cumsum(values[..., ::-1] ** 2, axis=-1)[..., ::-1]
    tails = np.concatenate([tails, np.zeros((*values.shape[:-1], 1))], axis=-1)
    total = np.where(np.asarray(total) > 0, total, np.inf)
    return np.sqrt(np.minimum(np.asarray(floor)[..., None] ** 2 + tails / total[..., None], 1.0))


def relative_error(residual: Any, total: Any) -> Any:
    """√(residual / total); 1 at an infinite horizon, and 0 for a query that never varies."""
    if isinstance(total, np.ndarray) or isinstance(residual, np.ndarray):
        return np.sqrt(np.maximum(residual, 0) / total)
    return 1.0 if total == math.inf else math.sqrt(max(residual, 0) / total) if total > 0 else 0.0


def error_floor(values: Array, total: float) -> float:
    """The relative error left once the squares of all `values` are explained, of a `total` variance."""
    return float(relative_error(total - values @ values, total))


def dimension_for_share(values: Array, share: float) -> int:
    """The fewest of the descending `values` whose squares hold `share` of the sum of all squares."""
    tails = np.cumsum(values[::-1] ** 2)[::-1]
    return int(np.count_nonzero(tails > (1 - share) * tails.max(initial=0.0)))


@dataclass(frozen=True, eq=False)
class Prediction:
    """E[future | x] = `raw` x and the same for the whitened future, each up to a rotation; Cov x = factorᵀ factor."""

    whitened: Array
    raw: Array
    factor: Array


@dataclass(frozen=True, eq=False, repr=False)
class ClosureSpectrum(Result):
    """How much of a query's future each direction of the present predicts.

    Attributes:
        correlations: canonical correlations ρ between present and future, descending.
        hankel_singular_values: standard deviations σ of the predictable future, in the query's units, descending.
        rank: the number of closure directions.
        query_dimension: the rank of the future's covariance; infinite at an infinite horizon.
        query_variance: the trace of the future's covariance.
        floor: the relative error that no number of dimensions removes, with the future whitened.
        variance_floor: the same in the query's own units.
        horizon: the number of future steps.
        notes: what was assumed.
    """

    correlations: Array
    hankel_singular_values: Array
    rank: int
    query_dimension: float
    query_variance: float
    floor: float
    variance_floor: float
    horizon: float
    notes: tuple[str, ...]
    _prediction: Prediction

    _derived = ("gap", "whitened_errors", "variance_errors")

    @staticmethod
    def from_covariances(
        present: Array,
        cross: Array,
        future: Array,
        *,
        horizon: float,
        tolerance: float = RANK_TOLERANCE,
        notes: tuple[str, ...] = (),
    ) -> "ClosureSpectrum":
        """The spectrum of Cov(x), Cov(x, f) and Cov(f). `tolerance` is the relative variance that counts as none."""
        white_present, white_future = whitener(present, tolerance), whitener(future, tolerance)
        predictable = cross.T @ white_present
        whitened = white_future.T @ predictable
        correlations = np.minimum(np.linalg.svd(whitened, compute_uv=False), 1.0)
        hankel = scipy.linalg.svdvals(predictable)[: len(correlations)]
        dimension, variance = white_future.shape[1], float(future.trace())
        return ClosureSpectrum(
            correlations=correlations,
            hankel_singular_values=hankel,
            # Covariances hold squares, so correlations are resolved to the square root of their tolerance.
            rank=numerical_rank(correlations**2, tolerance) if correlations.max(initial=0) > tolerance else 0,
            query_dimension=dimension,
            query_variance=variance,
            floor=error_floor(correlations, dimension),
            variance_floor=error_floor(hankel, variance),
            horizon=horizon,
            notes=notes,
            _prediction=Prediction(
                whitened @ white_present.T, predictable @ white_present.T, white_present.T @ present
            ),
        )

    @property
    def gap(self) -> float:
        """How many times larger the last counted correlation is than the first one left out."""
        return rank_gap(self.correlations, self.rank)

    @property
    def whitened_errors(self) -> Array:
        """The relative error of the best d-dimensional predictor for d = 0, 1, …, with the future whitened."""
        return error_curve(self.correlations, self.floor, self.query_dimension)

    @property
    def variance_errors(self) -> Array:
        """The same in the query's own units."""
        return error_curve(self.hankel_singular_values, self.variance_floor, self.query_variance)

    def error(self, d: int, *, metric: str = "whitened") -> float:
        """The relative error, not squared, of the best predictor that keeps `d` dimensions."""
        check_choice(metric, "metric", METRICS)
        errors = self.whitened_errors if metric == "whitened" else self.variance_errors
        return float(errors[min(as_count(d, "d", minimum=0), len(errors) - 1)])

    def minimal_dimension(
        self, *, tolerance: float | None = None, share: float | None = None, error: float | None = None
    ) -> int:
        """The fewest dimensions that meet one requirement.

        Args:
            tolerance: leave out no direction whose correlation exceeds this (Corollary 1).
            share: keep this share of the predictable variance, in the query's own units.
            error: reach this relative error, in the query's own units.
        """
        if [tolerance, share, error].count(None) != 2:
            raise TypeError("minimal_dimension takes exactly one of tolerance=, share= and error=")
        if tolerance is not None:
            needed = int(np.count_nonzero(self.correlations > as_number(tolerance, "tolerance", low=0, high=1)))
        elif share is not None:
            needed = dimension_for_share(self.hankel_singular_values, as_number(share, "share", low=0, high=1))
        else:
            allowed = as_number(error, "error", low=0)
            if allowed < self.variance_floor:
                raise ValueError(f"no dimension reaches error={allowed:g}: the floor is {self.variance_floor:.6g}")
            needed = int(np.count_nonzero(self.variance_errors > allowed))
        return min(needed, self.rank)

    def encoder(self, d: int | None = None, *, metric: str = "whitened") -> Array:
        """The (d, states) map to the best d coordinates, uncorrelated and of unit variance. By default all `rank`."""
        return self._leading(d, metric)[0]

    def directions(self, d: int | None = None, *, metric: str = "whitened") -> Array:
        """The (states, d) closure directions: column i is the covariance of the state with coordinate i."""
        return self._leading(d, metric)[1]

    def _leading(self, d: int | None, metric: str) -> tuple[Array, Array]:
        check_choice(metric, "metric", METRICS)
        d = self.rank if d is None else as_count(d, "d", minimum=0)
        if d > self.rank:
            raise ValueError(f"d is {d}, but the closure has only {counted(self.rank, 'direction')}")
        future = self._prediction.whitened if metric == "whitened" else self._prediction.raw
        left, values, right = np.linalg.svd(future @ self._prediction.factor.T, full_matrices=False)
        # Built from the left vectors, so that a singular covariance is never inverted.
        encoder = (left[:, :d] / values[:d]).T @ future
        directions = (right[:d] @ self._prediction.factor).T
        signs = column_signs(directions)
        return encoder * signs[:, None], directions * signs

    def summary(self) -> Summary:
        shown = min(self.rank + 1, len(self.correlations))
        squares = np.cumsum(self.hankel_singular_values**2)
        table = {
            "d": range(1, shown + 1),
            "correlation": self.correlations[:shown],
            "Hankel value": self.hankel_singular_values[:shown],
            "share": squares[:shown] / (squares.max(initial=0.0) or 1.0),
        }
        verdict = f"Closure rank {self.rank}"
        if math.isfinite(self.gap):
            verdict += f" (gap {self.gap:.2g}×{', so no sharp cut' if self.gap < 100 else ''})"
        needed = counted(self.minimal_dimension(share=SHARE), "dimension")
        verdict += f"; {SHARE:.0%} of the predictable variance takes {needed}"
        if math.isfinite(self.horizon):
            table["whitened error"] = self.whitened_errors[1 : shown + 1]
            table["variance error"] = self.variance_errors[1 : shown + 1]
            verdict += f"; error floor {self.variance_floor:.3g} in the query's units, {self.floor:.3g} whitened"
        return Summary(f"Closure spectrum at horizon {self.horizon}", table, f"{verdict}.", self.notes)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The correlations as bars, under the error left at each dimension."""
        from closure_theory.plots.spectrum import plot_spectrum

        return plot_spectrum(self, ax)
