from matplotlib.axes import Axes

from paper_figures.learning_curves import learning
from paper_figures.plate import Plate
from validation.claim import Runs
from validation.claims.recurrent_models import MODELS


def draw(panels: list[Axes], runs: Runs) -> None:
    learning(panels, {label: runs[label] for label in MODELS}, runs["exact"])


PLATE = Plate(
    title="Recurrent models",
    caption="RNNs and an LSTM, named by their width, on the independent factors and in the same panels. These too "
    "are short runs on exact next-token distributions. A model narrower than the joint state's dimension could not "
    "reach it.",
    layout="abc",
    draw=draw,
    claims=("recurrent-models",),
)
