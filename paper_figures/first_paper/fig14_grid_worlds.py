import dataclasses

import numpy as np
from matplotlib.axes import Axes

from closure_theory.control.grid_worlds import ESTIMATORS, GridClosures, Measures
from closure_theory.plots.style import BLUE, GREEN, ORANGE
from paper_figures.plate import Plate
from validation.claim import Runs
from validation.claims.grid_worlds import REACHED, cells, measured

_FLOORS = (("floor", "data", BLUE, "o"), ("shuffled_floor", "shuffled", ORANGE, "s"), ("iid_floor", "iid", GREEN, "x"))


def draw(panels: list[Axes], worlds: Runs) -> None:
    spread, floors, reach = panels
    linear, lifted = (
        Measures(*(measured(worlds, estimator, field.name).mean(axis=1) for field in dataclasses.fields(Measures)))
        for estimator in ESTIMATORS
    )
    first = next(iter(worlds))
    families, horizon = tuple(worlds[first][0]["families"]), cells("full")[first].config["horizon"]
    for family, rank, floor in zip(families, linear.effective_rank.T, linear.floor.T, strict=True):
        spread.plot(rank, floor, "o", alpha=0.8, label=family)
    spread.set(xlabel="effective rank", ylabel="held-out error floor", ylim=(0, 1.05), title="MiniGrid's closures")
    spread.legend(title="query family", loc="lower left")

    order = np.argsort(linear.floor, axis=None)
    for name, label, colour, marker in _FLOORS:
        floors.plot(getattr(linear, name).ravel()[order], marker, color=colour, markersize=4, label=label)
    floors.set(xlabel="cell, in order of its floor", ylabel="held-out error floor", ylim=(0, 1.05), title="Controls")
    floors.legend(loc="lower right")

    GridClosures(tuple(worlds), families, linear, lifted, horizon, REACHED).plot(reach).set_title("Linear and lifted")


PLATE = Plate(
    title="Figure 14. Grid worlds, on a substitute",
    caption="MiniGrid stands in for AutumnBench, which we have not run. It has no scaling labels, so the paper's "
    "test of separation is not shown. A mark is a cell, one query family in one environment, as the mean over seeds. "
    "(a) The linear estimator's effective rank and floor, with the actions unknown. (b) That floor beside those of "
    "shuffled steps and of independent noise, which are given the actions. (c) What the linear and the lifted "
    "estimator explain; a cell past a dotted line counts as reached.",
    layout="abc",
    draw=draw,
    claims=("grid-worlds",),
)
