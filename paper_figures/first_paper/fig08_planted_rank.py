import numpy as np
from matplotlib.axes import Axes

from closure_theory.plots.style import GREY, PALETTE
from paper_figures.marks import MARKERS, column, predicted, seeds, share_axis
from paper_figures.plate import Plate
from validation.claim import Runs
from validation.claims.planted_rank import LIFTS, RANKS, WIDTHS, sufficient_widths


def draw(panels: list[Axes], planted: Runs) -> None:
    curves, knees = panels
    for rank, colour, marker in zip(RANKS, PALETTE, MARKERS, strict=False):
        errors = column((planted["linear", rank, width] for width in WIDTHS), "reconstruction_error")
        seeds(curves, WIDTHS, 1 - errors, colour, f"rank {rank}", marker=marker)
    curves.set(xlabel="latent width", title="The linear family")
    share_axis(curves, "share of variance rebuilt", columns=4)

    widths_by_rank(knees, dict(zip(LIFTS, sufficient_widths(planted), strict=True)))
    knees.set_title("Four maps from state to observation")


def widths_by_rank(ax: Axes, widths: dict[str, np.ndarray]) -> None:
    """Each series' sufficient widths, (ranks, seeds), drawn slightly apart."""
    predicted(ax, RANKS, RANKS, GREY, "width = rank")
    for index, (label, found) in enumerate(widths.items()):
        lift = 0.12 * (index - (len(widths) - 1) / 2)
        seeds(ax, RANKS, found + lift, PALETTE[index], label, marker=MARKERS[index])
    ax.set(xlabel="planted rank", ylabel="sufficient width", xticks=RANKS, yticks=WIDTHS, ylim=(0.5, WIDTHS[-1] + 1.7))
    ax.legend(loc="upper center", ncols=3, borderaxespad=0, columnspacing=1)


PLATE = Plate(
    title="Figure 8. Planted ranks",
    caption="A small RSSM that only reconstructs, on families of our own, since the paper's are not specified. (a) "
    "What each width rebuilds. (b) The narrowest sufficient latent by `minimal_width`, with the families drawn "
    "slightly apart.",
    layout="ab",
    draw=draw,
    claims=("planted-rank",),
)
