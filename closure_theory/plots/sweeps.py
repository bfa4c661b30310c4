"""Pictures of a sweep over the width of a latent."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from closure_theory.plots.style import BLUE, GREEN, GREY, ORANGE, PALETTE, styled_axes

if TYPE_CHECKING:
    from closure_theory.audit.plateau import PlateauTest
    from closure_theory.audit.sufficient_width import SufficientWidth


def plot_plateau(test: "PlateauTest", ax: Axes | None = None) -> Axes:
    ax = styled_axes(ax, integer_x=True)
    if test.predicted_ranks is not None:
        ax.plot(test.widths, test.predicted_ranks, color=ORANGE, linewidth=6, alpha=0.4, label="predicted")
    ax.axhline(test.objective_rank, color=GREEN, linestyle="--", linewidth=1, label="objective's rank")
    ax.plot(test.widths, [np.median(runs) for runs in test.ranks], "o-", color=BLUE, label="measured")
    ax.vlines(test.widths, list(map(min, test.ranks)), list(map(max, test.ranks)), color=BLUE, linewidth=1)
    if test.predicted_end is not None and test.predicted_end < test.widths[-1]:
        ax.axvspan(
            test.predicted_end, test.widths[-1], color=GREY, alpha=0.12, lw=0, label="past the predicted plateau"
        )
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="latent width", ylabel="installed rank", title=f"Plateau at {test.objective_rank}: {test.verdict}")
    ax.set_ylim(-0.2, max(test.closure_rank, *map(max, test.ranks)) + 0.3)
    ax.legend(frameon=False)
    return ax


def plot_sufficient_width(result: "SufficientWidth", ax: Axes | None = None) -> Axes:
    ax = styled_axes(ax, integer_x=True)
    ax.plot(result.widths, result.scores, "o-", color=BLUE)
    for knee, colour in zip(sorted(set(result.by_rule.values())), PALETTE[1:], strict=False):
        rules = ", ".join(rule for rule, width in result.by_rule.items() if width == knee)
        ax.axvline(knee, color=colour, linestyle="-" if knee == result.width else ":", label=f"{knee}: {rules}")
    ax.set(xlabel="latent width", ylabel="score", title=f"Minimal sufficient width {result.width}")
    ax.legend(framealpha=1, edgecolor="none", fontsize="small")
    return ax
