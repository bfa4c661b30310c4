import numpy as np

from closure_train.envs.testbeds import blobs
from closure_train.objective import Head
from closure_train.records import Cell
from validation.claim import Claim, Finding, Runs, graded
from validation.claims._world import pixel_cell, span, upkeep

DIMENSIONS = (1, 2, 3, 4)


def cells(preset: str) -> dict[int | str, Cell]:
    slow: dict[int | str, Cell] = {d: pixel_cell(preset, Head(d)) for d in DIMENSIONS}
    return slow | {"fast": pixel_cell(preset, Head(4), blobs(persistence=0.2))}


def judge(runs: Runs) -> Finding:
    raw, increment = (
        np.concatenate([result["leakage"][name][:d] for d in DIMENSIONS for result in runs[d]])
        for name in ("r2", "increment")
    )
    fast = [result["leakage"]["r2"] for result in runs["fast"]]
    return Finding(
        graded(raw.max() <= 0.04, increment.max() <= 0.15),
        f"R² from h is {span(raw)} on supervised coordinates, and {span(fast)} when the closure's autocorrelation is "
        f"0.2 instead of 0.95: h receives what z held a step earlier. It adds only {span(increment)} to z. "
        f"{upkeep(*runs.values())}",
    )


CLAIM = Claim(
    statement="With the head on z alone, the closure cannot be read from the recurrent state h (sections 12 and 13).",
    paper="R² from h at most 0.04.",
    rule="Reproduced if every supervised coordinate's R² from h is at most 0.04 and h adds at most 0.15 to z; partly "
    "if only the first holds. What h adds, and a closure that changes quickly, are reported to explain the result.",
    departures="As in staircase. The paper does not give its closure's autocorrelation beyond calling it slow.",
    cells=cells,
    judge=judge,
)
