"""The marks that mean the same in every figure."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import offset_copy

from closure_theory.numerics.checks import Array
from closure_theory.plots.style import BLUE, ORANGE, PALETTE
from validation.claims._world import Results, values

MARKERS = "os^Dv"

_SEED_SPREAD_POINTS = 12


def column(cells: Iterable[Results], name: str) -> Array:
    """One measurement as (cells, seeds, ...)."""
    return np.array([values(results, name) for results in cells])


def seeds(
    ax: Axes, x: Any, y: Any, colour: str = BLUE, label: str | None = None, *, marker: str = "o", joined: bool = True
) -> None:
    """A dot for each of y's (places, seeds), nudged sideways so that equal values all show."""
    y, line = np.asarray(y, dtype=float), "-" if joined else ""
    for seed, nudge in zip(y.T, _centred(y.shape[1]) * _SEED_SPREAD_POINTS / y.shape[1], strict=True):
        (dots,) = ax.plot(x, seed, marker, color=colour, markersize=4.5, markeredgewidth=0, alpha=0.85, zorder=3)
        dots.set_transform(offset_copy(ax.transData, ax.get_figure(root=True), nudge, units="points"))
    if joined:
        ax.plot(x, y.mean(axis=1), color=colour, linewidth=1)
    ax.plot([], [], marker + line, color=colour, markersize=4.5, linewidth=1, label=label)


def predicted(ax: Axes, x: Any, y: Any, colour: str = ORANGE, label: str | None = "predicted") -> None:
    """The wide pale line of the library's plots."""
    ax.plot(x, y, color=colour, linewidth=6, alpha=0.4, label=label, solid_capstyle="butt", zorder=1.8)


def grouped(ax: Axes, groups: Sequence[str], series: Mapping[str, Any]) -> None:
    """For each series of (groups, seeds), a bar to the mean under the seeds."""
    width = 0.8 / len(series)
    for (label, y), shift, colour, marker in zip(series.items(), _centred(len(series)), PALETTE, MARKERS, strict=False):
        x = np.arange(len(groups)) + shift * width
        ax.bar(x, np.mean(y, axis=1), 0.9 * width, color=colour, alpha=0.25)
        seeds(ax, x, y, colour, label, marker=marker, joined=False)
    ax.set_xticks(range(len(groups)), groups)
    ax.grid(visible=False, axis="x")


def share_axis(ax: Axes, label: str = "held-out R²", *, columns: int = 2) -> None:
    """A y axis from 0 to 1, with the legend in a band above it."""
    rows = -(-len(ax.get_legend_handles_labels()[0]) // columns)
    ax.set(ylabel=label, yticks=np.linspace(0, 1, 5), ylim=(-0.07, 1.06 + 0.1 * rows))
    ax.legend(loc="upper center", ncols=columns, borderaxespad=0, columnspacing=1.2)


def weight_axis(ax: Axes, ticks: Sequence[float]) -> None:
    """A logarithmic x axis for the objective's weight."""
    ax.set(xscale="log", xlabel="weight of the objective")
    ax.set_xticks(ticks, [f"{tick:.2g}" for tick in ticks])
    ax.minorticks_off()


def _centred(count: int) -> Array:
    return np.arange(count, dtype=float) - (count - 1) / 2
