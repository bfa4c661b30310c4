"""Pictures of a model's rollout errors."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from closure_theory.plots.style import BLUE, GREY, ORANGE, literal, styled_axes

if TYPE_CHECKING:
    from closure_theory.audit.anchors import AnchorErrors
    from closure_theory.audit.bellman import BellmanDecomposition
    from closure_theory.audit.comparison import ModelComparison

_MOST_POINTS = 3000


def plot_bellman(result: "BellmanDecomposition", ax: Axes | None = None) -> Axes:
    ax = styled_axes(ax)
    shown = slice(None, None, 1 + result.residual.size // _MOST_POINTS)
    value = np.abs(result.discount * result.value_error).ravel()
    ax.plot(value[shown], result.residual.ravel()[shown], ".", color=BLUE, markersize=3, alpha=0.5, label="transition")
    ends, reach = np.array([0, value.max()]), np.abs(result.reward_error).max()
    ax.plot(ends, ends, color=GREY, linewidth=1, label="exact reward")
    ax.fill_between(ends, ends - reach, ends + reach, color=ORANGE, alpha=0.2, lw=0, label="largest reward error")
    ax.set(xlabel="discounted value error", ylabel="Bellman residual", ylim=(0, None))
    ax.legend(frameon=False, loc="upper left")
    return ax


def plot_mean_errors(result: "AnchorErrors", ax: Axes | None = None) -> Axes:
    ax = styled_axes(ax)
    rows = np.arange(len(result.means))
    ax.barh(rows, list(result.means.values()), 0.6, color=BLUE)
    ax.hlines(rows, *np.transpose(list(result.intervals.values())), color="0.15")
    ax.set_yticks(rows, list(result.means))
    ax.set(xlabel="mean error, in standard deviations", ylim=(len(rows) - 0.5, -0.5))
    return ax


def plot_comparison(result: "ModelComparison", ax: Axes | None = None) -> Axes:
    ax = styled_axes(ax)
    rows = np.arange(len(result.spearman))
    ax.plot(list(result.spearman.values()), rows, "o", color=BLUE, label="all models, with interval")
    ax.hlines(rows, *np.transpose(list(result.intervals.values())), color=BLUE)
    left_out = np.ravel(list(result.leave_one_out.values()))
    ax.plot(left_out, np.repeat(rows, len(result.names)) + 0.2, "|", color=ORANGE, label="leaving one out")
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.set_yticks(rows, [literal(kind) for kind in result.spearman])
    ax.set(xlabel="Spearman correlation of error with return", xlim=(-1.05, 1.05), ylim=(len(rows) - 0.4, -1))
    ax.legend(frameon=False, ncols=2, loc="upper center", fontsize="small")
    return ax
