from matplotlib.axes import Axes

from closure_theory.plots.style import GREY
from paper_figures.learning_curves import curves
from paper_figures.plate import Plate
from validation.claim import Runs
from validation.claims.initialisation import MATCHED_GAP


def draw(panels: list[Axes], runs: Runs) -> None:
    by_step, by_loss = panels
    models = {f"{optimiser} from {deviation}": results for (optimiser, deviation), results in runs.items()}
    curves(by_step, models, "dimension")
    by_step.set_title("By update")
    by_step.legend(loc="upper right")
    curves(by_loss, models, "dimension", against="gap")
    by_loss.axvline(MATCHED_GAP, color=GREY, linestyle=":")
    by_loss.set(xscale="log", title="By loss")
    by_loss.xaxis.set(major_formatter="{x:g}", inverted=True)


PLATE = Plate(
    title="Initial scale and optimiser",
    caption="The transformer on the five independent factors, under two optimisers and from two scales of initial "
    "weights, named by their standard deviation, with a line for each seed. Training runs from left to right in both "
    "panels, and the dotted line is the loss at which the dimensions are compared.",
    layout="ab",
    draw=draw,
    claims=("initialisation",),
)
