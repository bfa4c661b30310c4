"""Pictures of an audit: what a latent holds, by direction, by coordinate and by width."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from closure_theory.numerics.checks import Array
from closure_theory.plots.style import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, literal, styled_axes

if TYPE_CHECKING:
    from closure_theory.audit.latent_result import LatentAudit

_MOST_LABELS = 24
_LOWEST_R2 = -0.5


def plot_strengths(audit: "LatentAudit", ax: Axes | None = None) -> Axes:
    ax = styled_axes(ax, integer_x=True)
    positions = np.arange(1, len(audit.strengths) + 1)
    for chosen, colour, label in ((audit.installed, BLUE, "installed"), (~audit.installed, "0.7", "not installed")):
        if chosen.any():
            ax.bar(positions[chosen], audit.strengths[chosen], 0.7, color=colour, label=label)
    _whiskers(ax, positions, audit.strengths, audit.strength_intervals)
    ax.axhline(audit.min_r2, color=RED, linestyle="--", linewidth=1, label=f"threshold {audit.min_r2:g}")
    ax.set(xlabel="direction of the closure", title=f"Installed rank {audit.rank} of {len(positions)}")
    return _finish(ax, audit.strength_intervals)


def plot_coordinates(audit: "LatentAudit", ax: Axes | None = None) -> Axes:
    ax = styled_axes(ax, integer_x=True)
    positions = np.arange(1, len(audit.r2) + 1)
    ax.bar(positions, audit.r2, 0.7, color=BLUE, label="from the latent")
    _whiskers(ax, positions, audit.r2, audit.r2_intervals)
    if audit.against_null is not None:
        ax.hlines(audit.against_null.thresholds, positions - 0.42, positions + 0.42, RED, "--", label="null threshold")
    if audit.leakage is not None:
        ax.plot(positions + 0.2, audit.leakage.r2, "o", color=ORANGE, label="from the recurrent state")
        ax.plot(positions + 0.2, audit.leakage.increment, "^", color=PURPLE, label="what that state adds")
    if audit.nonlinear_r2 is not None:
        ax.plot(positions - 0.2, audit.nonlinear_r2, "D", color=GREEN, label="one hidden layer")
    if len(positions) <= _MOST_LABELS:
        labels = [literal(name if len(name) <= 24 else f"{name[:11]}…{name[-12:]}") for name in audit.names]
        crowded = len(labels) * max(map(len, labels)) > 48
        ax.set_xticks(positions, labels, rotation=45 if crowded else 0, ha="right" if crowded else "center")
    ax.set(xlabel="coordinate of the closure", title=f"Total R² {audit.total_r2:z.2f}")
    return _finish(ax, audit.r2_intervals)


def _whiskers(ax: Axes, positions: np.ndarray, values: Array, intervals: Array) -> None:
    ax.errorbar(positions, values, np.abs(intervals.T - values), fmt=".", color="0.15", markersize=4, linewidth=1)


def _finish(ax: Axes, intervals: Array) -> Axes:
    ax.axhline(0, color=GREY, linewidth=0.8)
    # The space above 1 holds the legend.
    ax.set(ylabel="held-out R²", ylim=(np.clip(np.nanmin(intervals) - 0.02, _LOWEST_R2, -0.04), 1.2))
    ax.set_yticks([tick / 4 for tick in range(-2, 5) if tick / 4 >= ax.get_ylim()[0]])
    ax.legend(frameon=False, ncols=3, loc="upper center", fontsize="small", borderaxespad=0)
    return ax
