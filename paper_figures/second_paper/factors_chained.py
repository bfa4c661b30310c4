from matplotlib.axes import Axes

from paper_figures.learning_curves import learning
from paper_figures.plate import Plate
from validation.claim import Runs


def draw(panels: list[Axes], runs: Runs) -> None:
    learning(panels, {"transformer": runs["chained"]}, runs["exact"])


PLATE = Plate(
    title="Chained factors",
    caption="Each factor's dynamics depend on the sub-token of the one before it. The panels are those for independent "
    "factors, and so is the substitute: short runs on exact next-token distributions.",
    layout="abc",
    draw=draw,
    claims=("chained-factors",),
)
