from matplotlib.axes import Axes

from paper_figures.learning_curves import curves
from paper_figures.plate import Plate
from validation.claim import Runs
from validation.claims.noise_expansion import KINDS, LEVELS


def draw(panels: list[Axes], runs: Runs) -> None:
    for kind, dimension, gap in zip(KINDS, panels[:2], panels[2:], strict=True):
        for ax, name, title in ((dimension, "dimension", "Dimension"), (gap, "gap", "Loss")):
            curves(ax, {f"ε = {level}": runs[kind, level] for level in LEVELS}, name)
            ax.set_title(f"{title} under {kind} noise")
        dimension.legend(loc="upper right")


PLATE = Plate(
    title="Token noise",
    caption="A share ε of the tokens is replaced at random, with a line for each seed. Channel noise corrupts only "
    "what the model sees, and feedback noise also drives the factors. (a, b) The effective dimension. (c, d) The "
    "loss. These runs, on exact next-token distributions, are far shorter than the paper's, so they say nothing of a "
    "late expansion.",
    layout="ab;cd",
    draw=draw,
    claims=("noise-expansion",),
)
