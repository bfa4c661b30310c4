"""What an audit found."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from closure_theory.audit.coordinates import CoordinateCount
from closure_theory.audit.split import Split
from closure_theory.defaults import CONFIDENCE
from closure_theory.numerics.checks import Array
from closure_theory.results import Result, Summary, counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FEW_INDEPENDENT_STEPS = 100
_WIDE_MARGIN = 0.15


@dataclass(frozen=True, eq=False)
class Leakage:
    """R² per coordinate from the recurrent state alone (`r2`), and what that state adds to the latent (`increment`).

    Whatever a latent holds of a slow coordinate reaches the recurrent state one step later, so `r2` is high
    even when nothing bypasses the latent. Judge by `increment`.
    """

    r2: Array
    increment: Array
    total_r2: float
    total_increment: float


@dataclass(frozen=True, eq=False, repr=False)
class LatentAudit(Result):
    """What a linear probe reads of the closure from a latent. Every R² is held out; a constant coordinate's is NaN.

    Attributes:
        rank: the number of installed directions, which does not depend on the basis of the closure.
        strengths: the R² of each canonical direction of the closure, descending.
        strength_intervals: 95% intervals for what the best linear readout would score, as (low, high) rows. They
            span the held-out score, which is biased down, and the in-sample one, which is biased up.
        p_values: for each direction, the chance of as good a prediction from an unrelated latent.
        installed: the directions with a strength of at least `min_r2` and a p-value of at most `alpha`.
        directions: (coordinates, directions) weights that form them from the closure, at unit variance.
        r2: the R² of each coordinate.
        r2_intervals: their 95% intervals.
        total_r2: the mean of `r2` over the coordinates that vary.
        total_r2_interval: its 95% interval.
        corrected_r2: `r2` less what the same probe scores on the closure taken from other times, if above 0.
        coordinate_count: the coordinates that pass the rule of `installed`, or beat the null runs if there are any.
        against_null: the counts against null runs, the paper's among them, or None.
        leakage: what the recurrent state holds, or None.
        nonlinear_r2: the R² of each coordinate with one hidden layer, or None.
        effective_steps: how many independent steps the data are worth, for the coordinate with the fewest.
    """

    rank: int
    strengths: Array
    strength_intervals: Array
    p_values: Array
    installed: NDArray[np.bool_]
    directions: Array
    r2: Array
    r2_intervals: Array
    total_r2: float
    total_r2_interval: Array
    corrected_r2: Array
    coordinate_count: int
    against_null: CoordinateCount | None
    leakage: Leakage | None
    nonlinear_r2: Array | None
    effective_steps: float
    names: tuple[str, ...]
    width: int
    min_r2: float
    alpha: float
    split: Split
    notes: tuple[str, ...] = ()

    def summary(self) -> Summary:
        low, high = self.r2_intervals.T
        table: dict[str, Any] = {
            "coordinate": self.names,
            "R²": _cells(self.r2),
            f"{CONFIDENCE:.0%} interval": [f"{a} to {b}" for a, b in zip(_cells(low), _cells(high), strict=True)],
            "gap-corrected": _cells(self.corrected_r2),
        }
        if self.leakage is not None:
            table |= {"from recurrent": _cells(self.leakage.r2), "recurrent adds": _cells(self.leakage.increment)}
        if self.nonlinear_r2 is not None:
            table["one hidden layer"] = _cells(self.nonlinear_r2)
        title = f"Audit of a latent {self.width:,} wide, on {counted(self.split.steps, 'step')}"
        verdict = (
            f"The latent holds {self.rank} of the closure's {counted(len(self.strengths), 'direction')}; "
            f"total R² {self.total_r2:z.3f}."
        )
        return Summary(f"{title} in {counted(self.split.episodes, 'episode')}", table, verdict, self._remarks())

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The strength of each direction, with its interval and the threshold."""
        from closure_theory.plots.audit import plot_strengths

        return plot_strengths(self, ax)

    def plot_coordinates(self, ax: "Axes | None" = None) -> "Axes":
        """The R² of each coordinate, beside the null thresholds, leakage and nonlinear probe where measured."""
        from closure_theory.plots.audit import plot_coordinates

        return plot_coordinates(self, ax)

    def save_report(self, path: str | Path, *, settings: Mapping[str, Any] | None = None) -> None:
        """Write one self-contained HTML page: verdict, plots, the audit's settings and any further `settings`."""
        from closure_theory.plots.report import report_page

        own = {"min_r2": self.min_r2, "alpha": self.alpha, "split": self.split.kind}
        own |= {"folds": self.split.folds, "gap": self.split.gap, "nonlinear": self.nonlinear_r2 is not None}
        plots = {"R² by direction": self.plot, "R² by coordinate": self.plot_coordinates}
        Path(path).write_text(report_page(self.summary(), plots, {**(settings or {}), **own}), encoding="utf-8")

    def _remarks(self) -> list[str]:
        shown = max(8, self.rank + 1)
        strengths = ", ".join(_cells(self.strengths[:shown])) + (", …" if len(self.strengths) > shown else "")
        rule = f"One counts at R² ≥ {self.min_r2:g} and p ≤ {self.alpha:g}."
        remarks = [*self.notes, self.split.describe(), f"R² by direction: {strengths}. {rule}"]
        if doubtful := int(((self.strengths >= self.min_r2) & ~self.installed).sum()):
            remarks.append(f"Left out as possibly chance: {counted(doubtful, 'direction')}. More data would tell.")
        if self.effective_steps < _FEW_INDEPENDENT_STEPS:
            remarks.append(
                f"The data are worth about {self.effective_steps:.0f} independent steps, so weak directions go unseen."
            )
        if self.total_r2_interval[1] - max(self.total_r2, 0) > _WIDE_MARGIN:
            remarks.append(
                f"The probe is short of data: with more, total R² could be as high as {self.total_r2_interval[1]:.2f}."
            )
        if self.against_null is not None:
            null = self.against_null
            remarks.append(
                f"Coordinates above {counted(null.runs, 'null run')}: {null.count}. By the paper's rule: "
                f"{null.paper_count} ({null.panel[2.0]} at 2σ, {null.panel[3.0]} at 3σ)."
            )
        if self.coordinate_count > self.rank > 0:
            remarks.append(f"{self.coordinate_count} coordinates are readable because the directions mix them.")
        if self.nonlinear_r2 is not None and np.nanmax(self.nonlinear_r2 - self.r2) >= self.min_r2:
            remarks.append("One hidden layer reads more than the linear probe: the latent holds more than this shows.")
        if np.isnan(self.r2).any():
            remarks.append("A constant coordinate has no R², and is left out of the total.")
        return remarks


def _cells(values: Array) -> list[str]:
    return ["–" if np.isnan(value) else f"{value:z.3f}" for value in values]
