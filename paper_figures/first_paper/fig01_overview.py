import numpy as np
from matplotlib.axes import Axes

from closure_theory import closure_spectrum
from closure_theory.data.system_files import EXAMPLE, load_system
from paper_figures.marks import column, predicted, seeds
from paper_figures.plate import Plate
from validation.claim import Runs

HORIZON = 10


def draw(panels: list[Axes], staircase: Runs) -> None:
    needed, installed = panels
    spectrum = closure_spectrum(**load_system(EXAMPLE).arguments, H=HORIZON)
    spectrum.plot(needed).set(
        ylabel="correlation, or relative error", title=f"What a query needs: closure rank {spectrum.rank}"
    )
    dimensions = list(staircase)
    treads = np.add.outer(dimensions, [-0.5, 0.5]).ravel()
    predicted(
        installed,
        treads,
        column(staircase.values(), "predicted_rank")[:, 0].repeat(2),
        label="predicted before training",
    )
    seeds(
        installed, dimensions, column(staircase.values(), "rank"), label="measured, a dot for each seed", joined=False
    )
    installed.set(xlabel="dimension of the objective", ylabel="installed rank", xticks=dimensions, yticks=dimensions)
    installed.set_title("What a pixel world model learns")
    installed.legend(loc="upper left")


PLATE = Plate(
    title="Figure 1. A query needs a rank, and an objective installs one",
    caption="The paper's text does not describe its first figure, so this is our overview of the law. (a) The exact "
    f"closure spectrum of the bundled example, as `closure spectrum --example --horizon {HORIZON}` gives it. (b) A "
    "different system, the pixel testbed of Figure 3: the rank that a trained latent holds, against the number of "
    "coordinates that its objective predicts, with the answer of `predict_allocation`.",
    layout="ab",
    draw=draw,
    claims=("staircase",),
)
