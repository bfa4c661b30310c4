import numpy as np
from matplotlib.axes import Axes

from closure_theory.plots.style import GREY, PALETTE
from paper_figures.marks import seeds, share_axis
from paper_figures.plate import Plate
from validation.claim import Runs
from validation.claims._world import INSTALL_FLOOR, values
from validation.claims.predictability_order import PERSISTENCE, arrivals


def draw(panels: list[Axes], order: Runs) -> None:
    training, magnitude, timing = panels
    curves = [result["curve"] for result in order["graded"]]
    for persistence, r2, colour in zip(PERSISTENCE, values(curves, "r2").T, PALETTE, strict=False):
        training.plot(curves[0]["step"], r2, color=colour, linewidth=1)[0].set_label(f"{persistence}")
    training.axhline(INSTALL_FLOOR, color=GREY, linestyle=":")
    training.set(xlabel="training step", title="Four targets, by autocorrelation")
    share_axis(training, columns=4)

    seeds(magnitude, PERSISTENCE, values(order["graded"], "r2").T)
    magnitude.set(ylabel="final held-out R²", title="How strongly each installs")
    steps = arrivals(order).T
    seeds(timing, PERSISTENCE, np.where(np.isfinite(steps), steps, np.nan))
    timing.set(ylabel="step at which it passes the dotted line", title="When each installs")
    for ax in (magnitude, timing):
        ax.set(xlabel="autocorrelation of the target", xticks=PERSISTENCE)


PLATE = Plate(
    title="Section 14.4. Predictability and order",
    caption="The small RSSM of Figure 3, with coordinates of graded predictability. (a) Each one's R² during "
    "training, with a line for each seed; the dotted line is the paper's install floor. (b, c) Its final R², and "
    "when it arrives. Neither axis starts at zero.",
    layout="abc",
    draw=draw,
    claims=("predictability-order",),
)
