import numpy as np
from matplotlib.axes import Axes

from closure_theory.plots.style import BLUE, GREEN, ORANGE
from closure_train.objective import Head
from paper_figures.marks import column, predicted, seeds, share_axis, weight_axis
from paper_figures.plate import Plate
from validation.claim import Runs
from validation.claims._world import BLOBS, pixel_experiment


def draw(panels: list[Axes], displacement: Runs) -> None:
    by_weight, traded = panels
    weights, cells = list(displacement), displacement.values()
    closure, distractor = column(cells, "total_r2"), column(cells, "distractor_r2")
    fine = np.geomspace(weights[0], weights[-1], 200)
    r2, _ = pixel_experiment("full", Head(BLOBS.closure)).prediction().r2_curves(fine)
    seeds(by_weight, weights, closure, BLUE, "closure")
    predicted(by_weight, fine, r2.mean(axis=1), BLUE, "closure, predicted")
    seeds(by_weight, weights, distractor, ORANGE, "distractor", marker="s")
    seeds(by_weight, weights, 1 - column(cells, "reconstruction_error"), GREEN, "frame rebuilt", marker="^")
    weight_axis(by_weight, weights)
    by_weight.set_title("A latent as wide as the closure")
    share_axis(by_weight)

    traded.plot(closure, distractor, "o-", color=BLUE, markersize=4, linewidth=0.8)
    traded.set(xlabel="R² of the closure", ylabel="R² of the distractor", xlim=(-0.05, 1), ylim=(-0.05, 1))
    traded.set_title("One against the other")


PLATE = Plate(
    title="Section 17. Displacement",
    caption="The small RSSM of Figure 3. (a) What z holds, and the share of the frame's variance that is rebuilt, as "
    "the weight grows. (b) The same runs with a line for each seed, on which a fixed budget would have a slope of −1.",
    layout="ab",
    draw=draw,
    claims=("displacement",),
)
