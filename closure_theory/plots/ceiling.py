"""Plots of what an objective installs, and of the targets to train on instead."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.ticker import LogLocator, MaxNLocator

from closure_theory.numerics.checks import Array
from closure_theory.plots.style import BLUE, GREY, ORANGE, PALETTE, RED, literal, styled_axes

if TYPE_CHECKING:
    from closure_theory.ceiling import Allocation, GradientFlow, ReducedRankRegression, SuggestedTargets, ValueSpan

_MOST_CURVES = 12
_MOST_WIDTHS = 64


def plot_allocation(allocation: "Allocation", ax: Axes | None = None) -> Axes:
    """The installed rank over weight and size, with the setting asked about marked."""
    ax = styled_axes(ax)
    weights, capacity = _weights(allocation, 120), allocation.capacity
    here = capacity.rate if allocation.sized_in_bits else capacity.width
    if allocation.sized_in_bits:
        sizes = np.linspace(0, 3 * (here or 1), 60)
    else:
        width = capacity.width or 0
        landmarks = 2 * width, (allocation.plateau_start or 0) + 3, (allocation.plateau_end or 0) + 3
        widest = max(min(max(*landmarks, 8), len(allocation.rank_by_width) - 1), width, 2)
        sizes = np.unique(np.linspace(1, widest, min(widest, _MOST_WIDTHS)).round())
        ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    ranks = allocation.diagram(weights, sizes)
    levels = max(int(ranks.max()), 1) + 1
    colours = ListedColormap(colormaps["Blues"](np.linspace(0.04, 0.9, levels)))
    log_edges = np.log(weights) - np.log(weights[1] / weights[0]) / 2
    size_edges = np.r_[1.5 * sizes[0] - sizes[1] / 2, (sizes[1:] + sizes[:-1]) / 2, 1.5 * sizes[-1] - sizes[-2] / 2]
    norm = BoundaryNorm(np.arange(levels + 1) - 0.5, levels)
    mesh = ax.pcolormesh(np.r_[np.exp(log_edges), weights[-1]], size_edges, ranks, cmap=colours, norm=norm)
    ax.figure.colorbar(mesh, ax=ax, label="installed rank", ticks=MaxNLocator(integer=True)).minorticks_off()
    if allocation.weight and here is not None:
        ax.plot(allocation.weight, here, "o", color=ORANGE, markeredgecolor="white", markersize=9, label="this setting")
        ax.legend(loc="upper left")
    ax.set(xscale="log", xlabel="weight of the targets", title="What the best latent installs")
    _label_weights(ax, weights)
    ax.set_ylabel("rate (bits a step)" if allocation.sized_in_bits else "latent width")
    return ax


def plot_r2_by_weight(allocation: "Allocation", ax: Axes | None = None) -> Axes:
    """Each coordinate rising with the weight, and reconstruction giving way."""
    ax = styled_axes(ax)
    weights = _weights(allocation, 200)
    r2, reconstruction = allocation.r2_curves(weights)
    for name, curve in zip(allocation.names[:_MOST_CURVES], r2.T, strict=False):
        ax.plot(weights, curve, label=literal(name))
    ax.plot(weights, reconstruction, "--", color="black", label="reconstruction")
    if allocation.weight:
        ax.axvline(allocation.weight, color=GREY, linewidth=0.8)
    ax.set(xscale="log", xlabel="weight of the targets", ylabel="R² from the latent", ylim=(-0.03, 1.03))
    _label_weights(ax, weights)
    ax.set_title(f"Allocation at {allocation.capacity}")
    ax.legend(fontsize="small")
    return ax


def _label_weights(ax: Axes, weights: Array) -> None:
    """Over a few decades the default labels run into each other."""
    if weights[-1] < 1e3 * weights[0]:
        ax.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_formatter="")


def _weights(allocation: "Allocation", count: int) -> Array:
    marks = np.r_[allocation.install_weights, allocation.weight]
    marks = marks[(marks > 0) & np.isfinite(marks)]
    return np.geomspace(marks.min() / 8, marks.max() * 4, count) if len(marks) else np.geomspace(0.01, 100, count)


def plot_flow(flow: "GradientFlow", ax: Axes | None = None) -> Axes:
    """Each mode's strength over time, with a dot where it arrives. Modes of reconstruction are dashed."""
    ax = styled_axes(ax)
    order = np.argsort(flow.times)
    for mode in range(min(len(flow.singular_values), max(flow.rank + 1, 4), _MOST_CURVES)):
        colour, of_targets = PALETTE[mode % len(PALETTE)], flow.target_shares[mode] > 0.5
        label = f"mode {mode + 1}" + ("" if of_targets else " (reconstruction)")
        ax.plot(flow.times[order], flow.strengths[order, mode], "-" if of_targets else "--", color=colour, label=label)
        ax.axhline(flow.singular_values[mode], color=colour, linewidth=0.6, linestyle=":")
        if flow.arrival_times[mode] <= flow.times.max():
            ax.plot(flow.arrival_times[mode], flow.final_strengths[mode] / 2, "o", color=colour)
    last_arrival = flow.arrival_times[np.isfinite(flow.arrival_times)].max(initial=0)
    if flow.times.min() < last_arrival < flow.times.max() / 2:
        ax.set_xlim(flow.times.min(), 2 * last_arrival)
    ax.set(xlabel="time (steps × learning rate)", ylabel="mode strength", title="Modes arriving")
    ax.legend(fontsize="small", loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    return ax


def plot_regression(regression: "ReducedRankRegression", ax: Axes | None = None) -> Axes:
    """The error at each rank, flat from the attainable rank on."""
    ax = styled_axes(ax, integer_x=True)
    errors = np.pad(regression.errors, (0, regression.ceiling + 1 - regression.attainable), mode="edge")
    ax.plot(errors, "o-", color=BLUE)
    ax.axvline(regression.ceiling, color=RED, linestyle="--", label="ceiling: the number of targets")
    ax.set(xlabel="rank of the readout", ylabel=f"relative error ({regression.metric})", ylim=(0, 1.05))
    ax.set_title("Reduced-rank regression")
    ax.legend(loc="lower left")
    return ax


def plot_targets(targets: "SuggestedTargets", ax: Axes | None = None) -> Axes:
    """A staircase from what the latent holds to all of the predictable future."""
    ax = styled_axes(ax, integer_x=True)
    below = targets.held_share + np.cumsum(targets.gains) - targets.gains
    if targets.held_share:
        ax.axhspan(0, targets.held_share, color=GREY, alpha=0.25, linewidth=0, label="already in the latent")
    ax.bar(range(targets.count), targets.gains, bottom=below, color=BLUE, label="added by the target")
    ax.axhline(1, color=GREY, linewidth=0.8)
    ax.set(xlabel="column of the targets", ylabel=f"share of the predictable future ({targets.metric})", ylim=(0, 1.05))
    ax.set_title("What each target adds")
    ax.legend(loc="lower right")
    return ax


def plot_value_span(span: "ValueSpan", ax: Axes | None = None) -> Axes:
    """The share that the family holds of each direction of the closure."""
    ax = styled_axes(ax, integer_x=True)
    ax.bar(range(1, span.closure_rank + 1), span.spanned, color=np.where(span.spanned > 0.5, BLUE, GREY).tolist())
    ax.axhline(0.5, color=RED, linestyle="--", linewidth=0.8)
    ax.set(xlabel="direction of the closure", ylabel="share held by the values", ylim=(0, 1.05))
    ax.set_title(f"What the values span (relative noise {span.noise:.2g})")
    return ax
