import numpy as np
from matplotlib.axes import Axes

from closure_theory.audit.coordinates import MIN_R2
from closure_theory.plots.style import BLUE, GREY, ORANGE
from paper_figures.marks import column, grouped, seeds, share_axis
from paper_figures.plate import Plate
from validation.claim import Runs
from validation.claims._world import INSTALL_FLOOR, values


def draw(panels: list[Axes], corner: Runs) -> None:
    arms, scalar = panels
    series = {
        "whole closure": column(corner.values(), "total_r2"),
        "distractor": column(corner.values(), "distractor_r2"),
        "own targets": [values(results, "target_r2").mean(axis=1) for results in corner.values()],
    }
    grouped(arms, [label.replace(" ", "\n") for label in corner], series)
    arms.axhline(INSTALL_FLOOR, color=GREY, linestyle=":", label="the paper's install floor")
    arms.set_title("A scalar against the full objective")
    share_axis(arms, "held-out R² from z")

    directions, coordinates = (values(corner["value scalar"], name).T for name in ("strengths", "r2"))
    places = np.arange(len(directions)) + 1
    seeds(scalar, places, directions, BLUE, "by direction")
    seeds(scalar, places, coordinates, ORANGE, "by coordinate", marker="s")
    scalar.axhline(MIN_R2, color=GREY, linestyle=":", label="threshold")
    scalar.set(xticks=places, xlabel="direction or coordinate of the closure", title="The value scalar, read two ways")
    share_axis(scalar, "held-out R² from z", columns=3)


PLATE = Plate(
    title="Figure 5. The rank-one corner",
    caption="The small RSSM of Figure 3. (a) One scalar that weighs all coordinates equally, through a value head "
    "and through regression; the full objective; and a placebo that predicts the distractor. The first attempt is "
    "the value scalar at the lower weight that we began with. (b) The value scalar by canonical direction, which is "
    "how we count rank, and by coordinate, which is how the paper does.",
    layout="ab",
    draw=draw,
    claims=("scalar-corner",),
)
