import numpy as np

from closure_train.envs.testbeds import blobs
from closure_train.objective import Head
from closure_train.records import Cell
from validation.claim import Claim, Finding, Runs, graded
from validation.claims._world import INSTALL_FLOOR, mean, pixel_cell, upkeep, values


def cells(preset: str) -> dict[tuple[str, int], Cell]:
    """By what the head reads and the number of distractors."""
    return {
        (reads, count): pixel_cell(
            preset, Head(2, reads=reads), blobs(closure=2, distractors=count), batch=16, length=8
        )
        for count in (4, 0)
        for reads in ("z", "hz")
    }


def judge(runs: Runs) -> Finding:
    total = {label: values(results, "total_r2") for label, results in runs.items()}
    drained = {count: bool((total["hz", count] < total["z", count] / 2).all()) for count in (4, 0)}
    added = {reads: np.mean([r["leakage"]["total_increment"] for r in runs[reads, 4]]) for reads in ("z", "hz")}
    return Finding(
        graded(drained[4], total["hz", 4].max() < INSTALL_FLOOR, drained[0]),
        f"R² from z is {mean(runs['z', 4], 'total_r2'):.2f} with the head on z and "
        f"{mean(runs['hz', 4], 'total_r2'):.2f} with it on [h, z], to which h adds {added['z']:.2f} and "
        f"{added['hz']:.2f}. Without the distractor: {mean(runs['z', 0], 'total_r2'):.2f} and "
        f"{mean(runs['hz', 0], 'total_r2'):.2f}. {upkeep(runs['z', 4], runs['hz', 4])}",
    )


CLAIM = Claim(
    statement="A head that reads [h, z] routes the query through h and drains z, even with no distractor (section 13).",
    paper="The closure is unrecoverable from z; no figure is given.",
    rule="Reproduced if on every seed the head on [h, z] leaves z less than half the R² that the head on z does, with "
    "and without the distractor, and less than 0.37 with it; partly if only the first holds, under the distractor.",
    departures="As in staircase, with two closure coordinates and sequences of 8 steps instead of 4. At a sequence's "
    "first step h is empty, so z cannot be drained there.",
    cells=cells,
    judge=judge,
)
