"""Plots of closures estimated from data."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from closure_theory.estimate.report import shown_directions
from closure_theory.plots.style import BLUE, GREEN, GREY, ORANGE, literal, styled_axes

if TYPE_CHECKING:
    from closure_theory.estimate import ClosureEstimate, Controls, HorizonSweep

_MOST_DIRECTIONS = 60
_MOST_COLUMNS = 24


def plot_correlations(estimate: "ClosureEstimate", ax: Axes | None = None) -> Axes:
    ax = styled_axes(ax, integer_x=True)
    shown = min(shown_directions(estimate, beyond=5), _MOST_DIRECTIONS)
    x, correlations = np.arange(1, shown + 1), estimate.correlations[:shown]
    ax.bar(x, np.nan_to_num(estimate.null_band[:shown]), width=1, color=GREY, alpha=0.2, label="null band")
    ax.vlines(x, *estimate.correlation_intervals[:shown].T, color=BLUE, linewidth=1)
    ax.plot(x, correlations, "o", color=BLUE, markerfacecolor="white", markersize=5, label="not real")
    ax.plot(x[estimate.real[:shown]], correlations[estimate.real[:shown]], "o", color=BLUE, markersize=5, label="real")
    ax.plot(x, estimate.held_out_correlations[:shown], "x", color=ORANGE, markersize=5, label="held out")
    ax.set(xlabel="direction", ylabel="canonical correlation", ylim=(-0.05, 1.15), yticks=np.linspace(0, 1, 6))
    ax.legend(frameon=False, ncols=4, loc="upper right", fontsize="small")
    return _titled(ax, estimate)


def plot_errors(estimate: "ClosureEstimate", ax: Axes | None = None) -> Axes:
    ax = styled_axes(ax, integer_x=True)
    x = np.arange(min(shown_directions(estimate, beyond=5), _MOST_DIRECTIONS) + 1)
    for metric, color, label in (("whitened", BLUE, "whitened"), ("variance", ORANGE, "query's units")):
        held_out = [estimate.error(d, metric=metric, held_out=True) for d in x.tolist()]
        ax.plot(x, held_out, "o-", color=color, markersize=4, label=f"{label}, held out")
        ax.plot(
            x, [estimate.error(d, metric=metric) for d in x.tolist()], "--", color=color, label=f"{label}, in sample"
        )
        ax.fill_between(x, *estimate.error_intervals(metric=metric)[x].T, color=color, alpha=0.15, linewidth=0)
    ax.axvline(estimate.needed_dimension, color=GREY, linestyle=":", label="needed")
    ax.set(xlabel="dimension d", ylabel="relative error", ylim=(0, 1.1))
    ax.legend(frameon=False, fontsize="small")
    return _titled(ax, estimate)


def plot_loadings(estimate: "ClosureEstimate", ax: Axes | None = None) -> Axes:
    ax = styled_axes(ax, integer_x=True)
    names, loadings = list(estimate.loadings), np.array(list(estimate.loadings.values()))[:, :_MOST_DIRECTIONS]
    rows = np.sort(np.argsort(-(loadings**2).sum(axis=1))[:_MOST_COLUMNS])
    if estimate.rank:
        extent = (0.5, loadings.shape[1] + 0.5, len(rows) - 0.5, -0.5)
        image = ax.imshow(loadings[rows], cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto", extent=extent)
        ax.figure.colorbar(image, ax=ax, label="correlation with the column")
    ax.set_yticks(range(len(rows)), [literal(names[row]) for row in rows])
    ax.set_xlabel("real direction")
    ax.grid(visible=False)
    return _titled(ax, estimate)


KINDS = {"spectrum": plot_correlations, "errors": plot_errors, "loadings": plot_loadings}


def plot_sweep(sweep: "HorizonSweep", ax: Axes | None = None) -> Axes:
    ax = styled_axes(ax, integer_x=True)
    ax.plot(sweep.horizons, sweep.ranks, "o-", color=BLUE, label="statistically real")
    needed = f"needed for {100 * sweep.share:.4g}%"
    ax.plot(sweep.horizons, sweep.needed_dimensions, "s--", color=ORANGE, markersize=4, label=needed)
    ax.set(xlabel="horizon", ylabel="dimensions", ylim=(0, 1.1 * max(sweep.ranks) + 0.5), title="Closure by horizon")
    ax.locator_params(axis="y", integer=True)
    ax.legend(frameon=False)
    return ax


def plot_controls(controls: "Controls", ax: Axes | None = None) -> Axes:
    ax = styled_axes(ax, integer_x=True)
    shown = min(controls.ranks["data"] + 8, _MOST_DIRECTIONS)
    for (name, values), color, style in zip(
        controls.correlations.items(), (BLUE, ORANGE, GREEN), ("o-", "s-", "x--"), strict=True
    ):
        label = f"{name}: rank {controls.ranks[name]}"
        ax.plot(np.arange(len(values[:shown])) + 1, values[:shown], style, color=color, markersize=4, label=label)
    ax.set(xlabel="direction", ylabel="canonical correlation", ylim=(0, 1.05), title="Controls without dynamics")
    ax.legend(frameon=False)
    return ax


def _titled(ax: Axes, estimate: "ClosureEstimate") -> Axes:
    needed = f"{estimate.needed_dimension} needed for {100 * estimate.share:.4g}%"
    ax.set_title(f"Horizon {estimate.horizon}: {needed}, rank {estimate.rank}")
    return ax
