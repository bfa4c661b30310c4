import numpy as np
from matplotlib.axes import Axes

from closure_theory.plots.beliefs import plot_overlaps
from closure_theory.plots.style import ORANGE
from paper_figures.marks import grouped
from paper_figures.plate import Plate
from validation.claim import Runs
from validation.claims._factored import PAPER_RATE
from validation.claims._world import values


def draw(panels: list[Axes], transformer: Runs) -> None:
    sizes, overlap = panels
    trained, untrained = (
        [run[name] for run in transformer["width 120"]] for name in ("subspaces", "untrained_subspaces")
    )
    each = values(trained, "dimensions").T
    groups = [*map(str, range(len(each))), "sum", "union"]
    grouped(sizes, groups, {"trained": [*each, each.sum(axis=0), values(trained, "union")]})
    sizes.set(xlabel="factor varied", ylabel="effective dimension", title="Each factor's subspace")
    sizes.locator_params(axis="y", integer=True)

    before = values(untrained, "overlaps").mean(axis=(0, 2))
    overlap.plot(np.arange(len(before)) + 1, before, "s-", color=ORANGE, markersize=4, label="before training")
    plot_overlaps(np.hstack(list(values(trained, "overlaps"))), PAPER_RATE.width, overlap)
    overlap.set(title="Overlap between factors", xticks=np.arange(2, len(before) + 1, 2))
    overlap.legend(loc="center right", bbox_to_anchor=(1, 0.31))


PLATE = Plate(
    title="Varying one factor",
    caption="The transformers whose beliefs are shown above. (a) The dimension in which the activations move when one "
    "factor varies and the others are held, the sum of these, and the dimension of all the movements together. (b) The "
    "overlap of two factors' leading k directions, over all pairs and seeds.",
    layout="ab",
    draw=draw,
    claims=("vary-one",),
)
