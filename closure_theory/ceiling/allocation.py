"""The result of `predict_allocation`: what the best latent holds, and how that moves with weight and width."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from closure_theory.ceiling.capacity import Capacity
from closure_theory.ceiling.contest import Contest, displaced_components, install_weights, shares
from closure_theory.ceiling.coordinates import Coordinates, whitened_cross
from closure_theory.ceiling.whitening import Sources
from closure_theory.numerics.axes import column_signs
from closure_theory.numerics.checks import Array, as_number
from closure_theory.results import Result, Summary, counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_WIDTHS_SCANNED = 256


@dataclass(frozen=True, eq=False, repr=False)
class Allocation(Result):
    """The best linear latent for one weight and capacity.

    Counts and R² are about the closure where one was given, and otherwise about the targets. A direction is
    *installed* when the latent holds more than `threshold` of what the observation can tell about it.
    Each attribute is computed on first use.
    """

    capacity: Capacity
    weight: float
    threshold: float
    reduction: str
    notes: tuple[str, ...]
    _sources: Sources
    _closure: Coordinates
    _contest: Contest

    _derived: ClassVar[tuple[str, ...]] = (
        *("names", "rank", "target_rank", "ceiling", "shares", "explained", "r2", "best_r2", "reconstruction_r2"),
        *("values", "gains", "tied", "install_weights", "displaced_components", "displaced_variances"),
        *("rank_by_width", "plateau_start", "plateau_end"),
    )

    def at(self, *, weight: float | None = None, **limits: Any) -> "Allocation":
        """The same problem at another `weight`, `width`, `rate` or `rate_cost`. None lifts a limit."""
        weight = self.weight if weight is None else as_number(weight, "weight", low=0)
        return replace(self, weight=weight, capacity=Capacity.checked(**vars(self.capacity) | limits))

    def explained_variance(self, cross_cov: Any) -> Array:
        """The variance that the latent explains of each row of a (coordinates, channels) cross-covariance."""
        return np.square(whitened_cross(self._sources, cross_cov, "cross_cov") @ self._latent).sum(axis=1)

    def diagram(self, weights: Sequence[float] | Array, sizes: Sequence[float] | Array) -> NDArray[np.int64]:
        """The rank at each size (rows) and weight (columns). A size is a width, or bits if only a rate is set."""
        limit = "rate" if self.sized_in_bits else "width"
        capacities = [self.at(**{limit: size}).capacity for size in sizes]
        contest = self._contest.reduced(max(map(self._contest.most_directions, capacities)))
        ranks = [self._ranks(contest, as_number(weight, "weights", low=0), capacities)[0] for weight in weights]
        return np.transpose(ranks)

    def r2_curves(self, weights: Sequence[float] | Array) -> tuple[Array, Array]:
        """`r2` (weights, coordinates) and `reconstruction_r2` (weights,) at each weight."""
        if np.isnan(self._closure.variances).all():
            raise ValueError("R² needs the coordinates' variances: give target_cov, or closure_cov with a closure")
        small = self._small_contest
        latents = [small.latent(as_number(weight, "weights", low=0), self.capacity) for weight in weights]
        cross = self._closure.cross @ self._closure.basis @ small.closure_basis.T
        explained = np.array([np.square(cross @ latent).sum(axis=1) for latent in latents])
        reconstructed = np.array([np.vdot(latent, small.reconstruction @ latent) for latent in latents])
        return (
            explained / self._closure.variances,
            reconstructed * self._channels_averaged / self._sources.total_variance,
        )

    @property
    def sized_in_bits(self) -> bool:
        return self.capacity.width is None and self.capacity.rate is not None

    @property
    def names(self) -> tuple[str, ...]:
        return self._closure.names

    @property
    def shares(self) -> Array:
        """How much the latent holds of each predictable direction, from 0 to 1 and descending."""
        return shares(self._closure.basis, self._latent)

    @property
    def rank(self) -> int:
        """How many directions are installed. It does not change when the coordinates are rotated."""
        return self._installed(self._closure.basis, self._latent)

    @property
    def target_rank(self) -> int:
        """How many directions of the targets are installed."""
        return self._installed(self._contest.target_basis, self._latent)

    @property
    def ceiling(self) -> int:
        """How many directions of the targets the observation can predict: the most that they can install."""
        return self._contest.target_basis.shape[1]

    @property
    def explained(self) -> Array:
        """The variance that the latent explains of each coordinate."""
        return np.square(self._closure.cross @ self._latent).sum(axis=1)

    @property
    def r2(self) -> Array:
        """Each coordinate's R² from the latent; NaN where its variance is zero or was not given."""
        return self.explained / self._closure.variances

    @property
    def best_r2(self) -> Array:
        """Each coordinate's R² from the whole observation, which no linear latent exceeds."""
        return np.square(self._closure.cross).sum(axis=1) / self._closure.variances

    @property
    def reconstruction_r2(self) -> float:
        """The share of the observation's variance that the latent reconstructs."""
        return float(np.square(self.decoder).sum() / self._sources.total_variance)

    @property
    def values(self) -> Array:
        """The loss that each of the latent's directions would remove, if kept whole."""
        return self._ranking[0][: len(self.gains)]

    @cached_property
    def gains(self) -> Array:
        """The share of each of the latent's directions that survives its noise: all 1 without a limit on rate."""
        gains = self.capacity.gains(self._ranking[0])
        return gains[gains > 0]

    @property
    def encoder(self) -> Array:
        """(directions, channels). The latent is `encoder @ centred_observation` plus noise of variance `1 - gains`."""
        return (self._sources.weights @ self._latent).T

    @property
    def decoder(self) -> Array:
        """(channels, directions): each direction as a pattern in the observation."""
        return self._sources.loadings @ self._latent

    @property
    def tied(self) -> bool:
        """Whether the last direction in and the first one out are worth the same, so that the optimum is not unique."""
        values, used = self._ranking[0], len(self.gains)
        return bool(used == self.capacity.width and used < len(values) and values[used] > (1 - 1e-9) * values[used - 1])

    @cached_property
    def install_weights(self) -> Array:
        """The least weight that installs 1, 2, ... directions: 0 if reconstruction does, infinite if none does."""
        return install_weights(self._small_contest, self.capacity, self.threshold)

    @cached_property
    def displaced_components(self) -> list[int | None]:
        """The principal component of the observation (0 is the largest) that each install pushes out, if any."""
        return displaced_components(self._small_contest, self.capacity, self.install_weights)

    @property
    def displaced_variances(self) -> Array:
        """The variance of each displaced component; NaN where there is none."""
        variances = self._contest.components[0] * self._channels_averaged
        return np.array([math.nan if index is None else variances[index] for index in self.displaced_components])

    @property
    def rank_by_width(self) -> NDArray[np.int64]:
        """The rank at this weight; entry n is for width n. It runs to 256, or twice the width, or the channels."""
        return self._by_width[0]

    @property
    def plateau_start(self) -> int | None:
        """The least width that installs all that the targets can, at this weight; None if no width scanned does."""
        complete = self._by_width[1] >= (self.ceiling if self.weight else 0)
        return int(complete.argmax()) if complete.any() else None

    @property
    def plateau_end(self) -> int | None:
        """The last width before reconstruction adds a direction of the closure; None if none scanned does."""
        start = self.plateau_start
        if start is None:
            return None
        risen = self.rank_by_width > self.rank_by_width[start]
        return int(risen.argmax()) - 1 if risen.any() else None

    def summary(self) -> Summary:
        table: dict[str, Any] = {"coordinate": self.names, "explained variance": self.explained.round(12)}
        if not np.isnan(self._closure.variances).all():
            table = {"coordinate": self.names, "R²": self.r2.round(4), "best R²": self.best_r2.round(4)}
        notes = [*self._install_notes(), self._plateau_note(), *self.notes]
        if self.tied:
            notes.append("Directions tie at the edge of the latent, so this optimum is one of several.")
        verdict = (
            f"The latent installs {self.rank} of {counted(len(self.shares), 'predictable direction')} "
            f"and reconstructs {self.reconstruction_r2:.1%} of the observation."
        )
        title = f"Allocation at {self.capacity}, weight {self.weight:g} ({self.reduction} of squared errors)"
        return Summary(title, table, verdict, [note for note in notes if note])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the allocation diagram: the rank over weight and width (or bits)."""
        from closure_theory.plots.ceiling import plot_allocation

        return plot_allocation(self, ax)

    def plot_r2(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each coordinate's R², and that of the reconstruction, against the weight."""
        from closure_theory.plots.ceiling import plot_r2_by_weight

        return plot_r2_by_weight(self, ax)

    def _install_notes(self) -> list[str]:
        free, reached = int(np.sum(self.install_weights == 0)), int(np.sum(self.install_weights < math.inf))
        notes = [f"Reconstruction alone installs {counted(free, 'direction')}."] if free else []
        for index in range(free, reached):
            component, variance = self.displaced_components[index], self.displaced_variances[index]
            cost = "" if component is None else f", displacing the component of variance {variance:.4g}"
            notes.append(f"Direction {index + 1} installs at weight {self.install_weights[index]:.5g}{cost}.")
        if reached < len(self.install_weights):
            notes.append(f"No weight installs more than {reached} at {self.capacity}.")
        return notes

    def _plateau_note(self) -> str:
        start, end = self.plateau_start, self.plateau_end
        if start is None:
            return f"At this weight no width up to {len(self.rank_by_width) - 1} installs all of the targets."
        span = f"from width {max(start, 1)} " + ("on" if end is None else f"to {end}")
        return "" if end == 0 else f"At this weight the rank is {self.rank_by_width[start]} {span}."

    def _installed(self, basis: Array, latent: Array) -> int:
        return int(np.count_nonzero(shares(basis, latent) > self.threshold))

    def _ranks(self, contest: Contest, weight: float, capacities: list[Capacity]) -> NDArray[np.int64]:
        """The closure's rank (first row) and the targets' (second) at each capacity."""
        values, directions = contest.ranking(weight)
        gains = np.array([capacity.gains(values) for capacity in capacities])
        used, bases = gains.any(axis=0), (contest.closure_basis, contest.target_basis)
        # The triangular factor has the same shares, and few rows even when the targets are many.
        overlaps = [np.linalg.qr(basis.T @ directions[:, used]).R for basis in bases]
        held = [np.linalg.eigvalsh(overlap * gains[:, None, used] @ overlap.T) for overlap in overlaps]
        return np.array([np.count_nonzero(share > self.threshold, axis=1) for share in held])

    @property
    def _channels_averaged(self) -> int:
        return len(self._sources.loadings) if self.reduction == "mean" else 1

    @cached_property
    def _by_width(self) -> NDArray[np.int64]:
        widest = min(self._contest.size, max(_WIDTHS_SCANNED, 2 * (self.capacity.width or 0)))
        capacities = [replace(self.capacity, width=width) for width in range(1, widest + 1)]
        return np.pad(self._ranks(self._contest.reduced(widest), self.weight, capacities), ((0, 0), (1, 0)))

    @cached_property
    def _small_contest(self) -> Contest:
        return self._contest.reduced(self._contest.most_directions(self.capacity))

    @cached_property
    def _ranking(self) -> tuple[Array, Array]:
        width = self.capacity.width
        return self._contest.ranking(self.weight, None if width is None else width + 1)

    @cached_property
    def _latent(self) -> Array:
        latent = self._ranking[1][:, : len(self.gains)] * np.sqrt(self.gains)
        return latent * column_signs(self._sources.loadings @ latent)
