"""The channel diagnostic, the closures of grid worlds, and the separation test."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from closure_theory.plots.style import BLUE, GREY, ORANGE, PALETTE, literal, styled_axes

if TYPE_CHECKING:
    from closure_theory.control.channels import ChannelDiagnosis
    from closure_theory.control.grid_worlds import GridClosures
    from closure_theory.control.separation import Separation


def plot_channels(result: "ChannelDiagnosis", ax: Axes | None) -> Axes:
    ax = styled_axes(ax)
    rows, height = np.arange(len(result.names)), 0.8 / len(result.channels)
    for index, channel in enumerate(result.channels):
        position = rows + (index + 0.5) * height - 0.4
        ax.barh(position, result.r2[:, index].clip(0), height, color=PALETTE[index], label=channel)
        ax.hlines(position, *result.intervals[:, index].clip(0).T, color="black", linewidth=0.8)
    ax.axvline(result.threshold, color=GREY, linestyle=":")
    labels = [f"{literal(name)} ({channel})" for name, channel in zip(result.names, result.cheapest, strict=True)]
    ax.set_yticks(rows, labels)
    ax.set(xlabel="held-out R²", xlim=(0, 1.02), ylim=(len(rows) - 0.5, -0.5))
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, fontsize="small")
    return ax


def plot_grid_closures(result: "GridClosures", ax: Axes | None) -> Axes:
    ax = styled_axes(ax)
    for family, linear, lifted in zip(result.families, result.linear.excess.T, result.lifted.excess.T, strict=True):
        ax.plot(linear, lifted, "o", alpha=0.8, label=literal(family))
    ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
    for line in (ax.axhline, ax.axvline):
        line(result.threshold, color=GREY, linestyle=":")
    ax.set(xlabel="share explained given the actions: linear", ylabel="lifted", xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    ax.legend(title="query family", loc="lower right", frameon=False)
    return ax


def plot_separation(result: "Separation", ax: Axes | None) -> Axes:
    ax = styled_axes(ax)
    ax.hist(result.null, bins=25, range=(0, 1), color=BLUE, alpha=0.6, label="permuted labels")
    ax.axvline(result.auc, color=ORANGE, linewidth=2, label=f"observed, p = {result.p_value:.2g}")
    ax.set(xlabel="AUC within strata", ylabel="permutations", xlim=(-0.02, 1.02))
    ax.legend(frameon=False)
    return ax
