from matplotlib.axes import Axes

from paper_figures.learning_curves import learning
from paper_figures.plate import Plate
from validation.claim import Runs


def draw(panels: list[Axes], runs: Runs) -> None:
    learning(panels, {label: results for label, results in runs.items() if label != "exact"}, runs["exact"])


PLATE = Plate(
    title="Independent factors",
    caption="Transformers as they train, with a line for each seed. All runs are far shorter than the paper's, and all "
    "but those with sampled labels learn from exact next-token distributions. (a) The effective dimension of the "
    "activations, beside the same measure of the exact states, which is smaller than their ambient dimension. (b, c) "
    "The loss, and the recovery of the worst factor, beside a predictor that knows only the last token.",
    layout="abc",
    draw=draw,
    claims=("factored-dimension",),
)
