import numpy as np
from matplotlib.axes import Axes

from closure_theory.plots.style import GREY, PALETTE
from paper_figures.marks import MARKERS
from paper_figures.plate import Plate
from validation.claim import Runs
from validation.claims.operator_error import KINDS


def draw(panels: list[Axes], models: Runs) -> None:
    *scatters, correlations = panels
    runs, rows = models["sizes"], np.arange(len(KINDS))
    for index, run in enumerate(runs):
        colour, marker = PALETTE[index % len(PALETTE)], MARKERS[index % len(MARKERS)]
        areas = 20 + 25 * np.arange(len(run["returns"]))
        for ax, kind in zip(scatters, KINDS, strict=True):
            ax.scatter(run["errors"][kind], run["returns"], areas, colour, marker=marker, alpha=0.7, linewidths=0)
        places = rows + 0.6 * ((index + 0.5) / len(runs) - 0.5)
        correlations.plot([run["spearman"][kind] for kind in KINDS], places, marker, color=colour)
        correlations.hlines(places, *np.array([run["intervals"][kind] for kind in KINDS], float).T, color=colour)
    for ax, kind in zip(scatters, KINDS, strict=True):
        ax.axhline(np.mean([run["random_return"] for run in runs]), color=GREY, linestyle=":", label="random actions")
        ax.set(xlabel="mean error", ylabel="return on Pendulum-v1", title=kind[0].upper() + kind[1:])
    scatters[0].legend(loc="lower left")
    correlations.axvline(0, color=GREY, linewidth=0.8)
    correlations.set_yticks(rows, [kind.replace(" ", "\n") for kind in KINDS])
    correlations.set(xlabel="Spearman correlation with return", xlim=(-1.08, 1.08), ylim=(len(rows) - 0.5, -0.5))
    correlations.set_title("Which error ranks the models")


PLATE = Plate(
    title="Figure 9. The evaluation side, on a substitute",
    caption="RSSMs of several sizes on Pendulum-v1 stand in for TD-MPC2's released checkpoints on cheetah-run, which "
    "we have not run. (a to c) The return of planning with each model, against three of its errors. A colour is a "
    "seed, and a larger mark a larger model. (d) Each seed's rank correlation, with its bootstrap interval.",
    layout="ab;cd",
    draw=draw,
    claims=("operator-error",),
)
