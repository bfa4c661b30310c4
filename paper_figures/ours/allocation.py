import numpy as np
from matplotlib.axes import Axes

from closure_theory import predict_allocation
from paper_figures.plate import Plate

CLOSURE_GAINS = (0.8, 0.6, 0.45, 0.35)
DISTRACTOR_GAINS = (3.0, 2.6, 2.2, 1.8, 1.5, 1.2)
NOISE, SUPERVISED, WIDTH, WEIGHT = 0.04, 3, 4, 20


def draw(panels: list[Axes]) -> None:
    gains = np.diag([*CLOSURE_GAINS, *DISTRACTOR_GAINS])
    closure = gains[: len(CLOSURE_GAINS)]
    allocation = predict_allocation(
        gains**2 + NOISE * np.eye(len(gains)),
        closure[:SUPERVISED],
        width=WIDTH,
        weight=WEIGHT,
        closure_cross_cov=closure,
        closure_cov=1.0,
        names=[f"coordinate {index + 1}" for index in range(len(closure))],
    )
    allocation.plot(panels[0]).legend(loc="lower left")
    allocation.plot_r2(panels[1]).legend(loc="center left")


PLATE = Plate(
    title="The allocation diagram",
    caption=f"`predict_allocation` for {len(CLOSURE_GAINS)} faint closure coordinates among {len(DISTRACTOR_GAINS)} "
    f"loud distractors, with the first {SUPERVISED} supervised. (a) The rank that the best linear latent installs, "
    "over the objective's weight and the latent's width. (b) The row through the marked setting, coordinate by "
    "coordinate.",
    layout="ab",
    draw=draw,
)
