"""Pictures of training runs and sweeps."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from closure_theory.numerics.checks import check_choice
from closure_theory.plots.style import GREY, PALETTE, literal, styled_axes

Rows = Sequence[Mapping[str, Any]]

_TITLES = {"d": "dimension of the objective, d", "width": "width of the latent", "weight": "weight of the objective"}


def plot_losses(losses: Rows, ax: Axes | None = None) -> Axes:
    ax = styled_axes(ax)
    for name in losses[0] if losses else ():
        if name not in ("step", "gradient_norm"):
            ax.plot([row["step"] for row in losses], [row[name] for row in losses], label=literal(name))
    ax.set(xlabel="step", ylabel="loss, and its unweighted terms", yscale="log")
    ax.legend(frameon=False)
    return ax


def plot_sweep(rows: Rows, axes: Sequence[str], x: str | None = None, ax: Axes | None = None) -> Axes:
    """A line for each prediction and a dot for each seed, in one colour for each setting of the other axes."""
    if not rows:
        raise ValueError("no cell of the sweep finished, so there is nothing to plot")
    counts = {axis: len({row[axis] for row in rows}) for axis in axes}
    x = x or max(axes, key=counts.__getitem__)
    check_choice(x, "x", axes)
    series: dict[str, list[Mapping[str, Any]]] = {}
    for row in sorted(rows, key=lambda row: [row[axis] for axis in axes]):
        label = ", ".join(f"{axis} = {row[axis]:g}" for axis in axes if axis != x and counts[axis] > 1)
        series.setdefault(label, []).append(row)
    ax = styled_axes(ax)
    places, seeds = sorted({row[x] for row in rows}), sorted({row["seed"] for row in rows})
    for index, (label, members) in enumerate(series.items()):
        # Ranks are whole numbers, so series and seeds are nudged apart to keep them from hiding each other.
        lift, colour = 0.3 * (index - (len(series) - 1) / 2) / max(len(series), 4), PALETTE[index % len(PALETTE)]
        where = np.array([places.index(row[x]) for row in members])
        nudge = np.array([0.3 * (seeds.index(row["seed"]) - (len(seeds) - 1) / 2) / len(seeds) for row in members])
        ax.plot(where, [row["predicted_rank"] + lift for row in members], "_-", color=colour, alpha=0.6, label=label)
        ax.plot(where + nudge, [row["rank"] + lift for row in members], "o", color=colour, markersize=4)
    ax.set_xticks(range(len(places)), [f"{place:g}" for place in places])
    ax.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel=_TITLES[x], ylabel="installed rank")
    key = [
        Line2D([], [], color=GREY, label="predicted"),
        Line2D([], [], color=GREY, marker="o", ls="", label="measured"),
    ]
    ax.legend(handles=[*key, *ax.get_legend_handles_labels()[0]], frameon=False)
    return ax
