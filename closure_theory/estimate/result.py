"""The closure of logged data, with the evidence for it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from closure_theory.estimate.analysis import Analysis
from closure_theory.estimate.coordinates import history_coordinates
from closure_theory.estimate.diagnostics import Controls, HorizonSweep, run_controls, sweep_horizons
from closure_theory.estimate.report import summarise
from closure_theory.estimate.sources import Piece
from closure_theory.numerics.checks import Array, Seed, as_count, check_choice
from closure_theory.results import Result, Summary
from closure_theory.spectrum.result import METRICS, ClosureSpectrum

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SWEPT_HORIZONS = 6


@dataclass(frozen=True, eq=False, repr=False)
class ClosureEstimate(Result):
    """The closure of a query, estimated from trajectories. Whatever is costly is computed on first use.

    `rank` counts the directions that are statistically real. `needed_dimension` counts those worth a latent's room.

    Attributes:
        correlations: In-sample canonical correlations between the observed past and the query's future, descending.
        horizon, past: The future and the past steps of a window.
        condition: "actions" (given the actions), "policy" (under this policy), or None without actions.
        share, alpha: The share behind `needed_dimension` and the level of the test behind `rank`.
        names: The features of the "observations", the "query" and the "actions".
        rows, episodes, windows: What was read, and the windows that it gave.
        missing_rows, short_episodes: What could not be used.
        notes: What was assumed or left out.
        analysis: The moments, the encoders and the decomposition behind the result.
    """

    correlations: Array
    horizon: int
    past: int
    condition: str | None
    share: float
    alpha: float
    names: Mapping[str, tuple[str, ...]]
    rows: int
    episodes: int
    windows: int
    missing_rows: int
    short_episodes: int
    notes: tuple[str, ...]
    analysis: Analysis = field(repr=False)
    _sample: Piece

    _derived = (
        *("rank", "needed_dimension", "real", "p_values", "null_band", "correlation_intervals"),
        *("hankel_singular_values", "query_dimension", "floor", "variance_floor", "whitened_errors", "variance_errors"),
        *("held_out_correlations", "held_out_floor", "held_out_variance_floor"),
        *("held_out_whitened_errors", "held_out_variance_errors", "loadings", "query_loadings"),
    )

    @property
    def closure(self) -> ClosureSpectrum:
        """The real directions alone, as a spectrum whose "state" is their canonical variates."""
        return self.analysis.closure

    @property
    def rank(self) -> int:
        """The number of directions that are statistically real, however little of the query they hold."""
        return int(self.real.sum())

    @property
    def needed_dimension(self) -> int:
        """The fewest dimensions that hold `share` of the query's predictable variance, in its own units."""
        return self.closure.minimal_dimension(share=self.share)

    @property
    def real(self) -> NDArray[np.bool_]:
        """Which of the `correlations` count towards `rank`: the leading ones, unless drift or outliers made some."""
        return self.analysis.evidence.real

    @property
    def p_values(self) -> Array:
        """For each direction, the chance of such a correlation if it is not real. NaN where no test was needed."""
        return self.analysis.evidence.p_values

    @property
    def null_band(self) -> Array:
        """For each direction, the correlation that chance exceeds with probability `alpha`."""
        return self.analysis.evidence.null_band

    @property
    def correlation_intervals(self) -> Array:
        """(directions, 2) intervals of 95%. They span the held-out value, biased down, and the fitted, biased up."""
        margin = self.analysis.evidence.margins
        low = np.minimum(self.held_out_correlations, self.correlations) - margin
        return np.clip(np.column_stack([low, self.correlations + margin]), 0.0, 1.0)

    @cached_property
    def hankel_singular_values(self) -> Array:
        """In-sample standard deviations of the predictable future, in the query's units, descending."""
        return np.linalg.svdvals(self.analysis.fit.query_covariance)

    @property
    def query_dimension(self) -> int:
        """The rank of the future's covariance."""
        return self.analysis.fit.future_rank

    @property
    def floor(self) -> float:
        """The in-sample relative error that all the real directions leave, with the future whitened."""
        return self.closure.floor

    @property
    def variance_floor(self) -> float:
        """The same in the query's own units."""
        return self.closure.variance_floor

    @property
    def whitened_errors(self) -> Array:
        """The in-sample relative error for d = 0 … `rank`, with the future whitened."""
        return self.closure.whitened_errors

    @property
    def variance_errors(self) -> Array:
        """The same in the query's own units."""
        return self.closure.variance_errors

    @property
    def held_out_correlations(self) -> Array:
        """Each pair's correlation on windows that it was not fitted to. Chance can make it negative."""
        return self.analysis.held_out.correlations

    @property
    def held_out_whitened_errors(self) -> Array:
        """The held-out relative error for d = 0 … len(correlations), with the future whitened."""
        return self.analysis.held_out.curve("whitened")

    @property
    def held_out_variance_errors(self) -> Array:
        """The same in the query's own units."""
        return self.analysis.held_out.curve("variance")

    @property
    def held_out_floor(self) -> float:
        """The least held-out error of any dimension, with the future whitened."""
        return self.analysis.held_out.floor("whitened")

    @property
    def held_out_variance_floor(self) -> float:
        """The same in the query's own units."""
        return self.analysis.held_out.floor("variance")

    @property
    def past_weights(self) -> Array:
        """(past, observation features, directions), oldest step first: the canonical variates of the centred past."""
        return self._weights(0, self.past, "observations")

    @property
    def future_weights(self) -> Array:
        """(horizon, query features, directions): the canonical variates of the centred future."""
        return self._weights(1, self.horizon, "query")

    @property
    def loadings(self) -> dict[str, Array]:
        """For each observed feature, the correlation of its present value with each real direction."""
        return self._loadings("observations", self.analysis.plan.window.present)

    @property
    def query_loadings(self) -> dict[str, Array]:
        """For each query feature, the correlation of its next value with each real direction."""
        return self._loadings("query", self.analysis.plan.window.future(1))

    def error(self, d: int, *, metric: str = "whitened", held_out: bool = False) -> float:
        """The relative error, not squared, of the best predictor that keeps `d` dimensions."""
        if not held_out:
            return self.closure.error(d, metric=metric)
        check_choice(metric, "metric", METRICS)
        return float(self.analysis.held_out.curve(metric).take(as_count(d, "d", minimum=0), mode="clip"))

    def error_intervals(self, *, metric: str = "whitened") -> Array:
        """(dimensions + 1, 2) intervals of 95% for the held-out errors, from the spread between folds."""
        check_choice(metric, "metric", METRICS)
        return self.analysis.held_out.intervals(metric)

    def minimal_dimension(
        self, *, tolerance: float | None = None, share: float | None = None, error: float | None = None
    ) -> int:
        """The fewest real directions that meet one requirement, as for `ClosureSpectrum.minimal_dimension`."""
        return self.closure.minimal_dimension(tolerance=tolerance, share=share, error=error)

    def transform(
        self, observations: Any, actions: Any = None, *, d: int | None = None, metric: str = "whitened"
    ) -> Array | list[Array]:
        """The closure coordinates at each step, laid out like `observations`; NaN until `past` steps have been seen.

        Args:
            observations, actions: Episodes in memory, with the columns that the estimate was made from.
            d: How many coordinates; by default `rank`.
            metric: "whitened" orders them by correlation; "variance" by what they predict in the query's units.
        """
        analysis, history = self.analysis, self.analysis.plan.window.history
        weights = analysis.fit.pairs[0].weights[: len(history), self.real]
        if self.rank or d:
            weights = weights @ self.closure.encoder(d, metric=metric).T
        return history_coordinates(analysis.plan, analysis.fit.mean[history], weights, observations, actions)

    def sweep(self, horizons: Iterable[int] | None = None) -> HorizonSweep:
        """The counts at `horizons` up to this estimate's own, from the same moments. By default six of them."""
        spread = np.geomspace(1, self.horizon, _SWEPT_HORIZONS).round() if horizons is None else horizons
        chosen = sorted({as_count(horizon, "horizons") for horizon in spread})
        if not chosen or chosen[-1] > self.horizon:
            raise ValueError(f"horizons must lie from 1 to the estimate's H={self.horizon}, found {chosen}")
        return sweep_horizons(self.analysis, chosen, self.share)

    def controls(self, rng: Seed = 0) -> Controls:
        """Repeat the analysis on shuffled rows and on i.i.d. Gaussian rows. Both should have rank 0."""
        return run_controls(self.analysis, self._sample, np.random.default_rng(rng))

    def summary(self) -> Summary:
        return summarise(self)

    def plot(self, ax: "Axes | None" = None, *, kind: str = "spectrum") -> "Axes":
        """Draw the "spectrum" over its null band, the "errors" by dimension, or the "loadings" by column."""
        from closure_theory.plots.estimate import KINDS

        check_choice(kind, "kind", KINDS)
        return KINDS[kind](self, ax)

    def _weights(self, side: int, steps: int, role: str) -> Array:
        weights, width = self.analysis.fit.pairs[side].weights, len(self.names[role])
        return weights[: steps * width].reshape(steps, width, weights.shape[1])

    def _loadings(self, role: str, columns: NDArray[np.intp]) -> dict[str, Array]:
        return dict(zip(self.names[role], self.analysis.fit.loadings(columns)[:, self.real], strict=True))
