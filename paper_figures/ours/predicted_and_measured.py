import numpy as np
from matplotlib.axes import Axes

from closure_theory.plots.style import GREY, PALETTE
from paper_figures.marks import column, predicted, seeds, share_axis, weight_axis
from paper_figures.plate import Plate
from validation.claim import Runs
from validation.claims.threshold_prediction import ENVIRONMENTS, experiment, install_weights, weights

_KINDS = {"blobs": ("Pixels", "o"), "vectors": ("Vectors", "s")}


def draw(panels: list[Axes], runs: Runs) -> None:
    *sweeps, agreement = panels
    for ax, (kind, (title, marker)) in zip(sweeps, _KINDS.items(), strict=True):
        names = [name for name, (testbed, _) in ENVIRONMENTS.items() if testbed.kind == kind]
        for name, colour in zip(names, PALETTE, strict=False):
            tried = weights(name)
            fine = np.geomspace(tried[0], tried[-1], 60)
            predicted(ax, fine, experiment(name, 1.0).prediction().r2_curves(fine)[0].mean(axis=1), colour, None)
            seeds(ax, tried, column((runs[name, weight] for weight in tried), "total_r2"), colour, name, marker=marker)
            expected, measured = install_weights(runs, name)
            seeds(agreement, [expected], [measured], colour, marker=marker, joined=False)
        weight_axis(ax, [2.0**octave for octave in range(-1, 6)])
        ax.set_title(title)
        share_axis(ax, "held-out R² of the closure")

    ends = np.array([0.4, 50])
    predicted(agreement, ends, ends, GREY, "measured = predicted")
    agreement.set(xscale="log", yscale="log", xlabel="predicted weight", ylabel="measured weight")
    agreement.set_title("The weight that installs the closure")
    for axis in (agreement.xaxis, agreement.yaxis):
        axis.set_major_formatter("{x:g}")
    agreement.legend(loc="upper left")


PLATE = Plate(
    title="Predicted against measured",
    caption="(a, b) Small RSSMs in environments named by their distractor's amplitude, over the curves that "
    "`predict_allocation` gives before any training. (c) The weight at which the closure's R² reaches half of what is "
    "linearly present, in the same colours and marks. A seed that crosses outside the weights tried has no mark.",
    layout="abc",
    draw=draw,
    claims=("threshold-prediction",),
)
