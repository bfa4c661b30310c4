import numpy as np

from closure_train.envs.testbeds import blobs
from closure_train.objective import Head
from closure_train.records import Cell
from validation.claim import Claim, Finding, Runs, graded
from validation.claims._world import NULL, listed, mean, pixel_cell, upkeep, values

WEIGHTS = (0, 2, 4, 8, 16, 32)
LINEARLY_PRESENT = 0.85


def cells(preset: str) -> dict[int | str, Cell]:
    doses: dict[int | str, Cell] = {w: pixel_cell(preset, Head(2, w), blobs(closure=2)) for w in WEIGHTS}
    return doses | {"gate": pixel_cell(preset, Head(2), blobs(closure=2, distractors=0))}


def judge(runs: Runs) -> Finding:
    doses = [runs[weight] for weight in WEIGHTS]
    recovery = np.array([mean(results, "total_r2") for results in doses])
    rebuilt = np.array([1 - mean(results, "reconstruction_error") for results in doses])
    gate = values(runs["gate"], "total_r2")
    climbs = recovery[0] < NULL and np.diff(recovery).min() > -0.02 and recovery[-1] >= 0.8
    intact = rebuilt[np.argmax(recovery >= 0.8)] >= 0.8 * rebuilt[0]
    return Finding(
        graded(gate.min() >= 0.8 and climbs, abs(recovery[-1] - LINEARLY_PRESENT) <= 0.1, intact),
        f"Gate {gate.mean():.2f}. R² {listed(recovery)} at weights {listed(WEIGHTS, 0)}. {upkeep(*doses)}",
    )


CLAIM = Claim(
    statement="Under a distractor, recovery of the closure climbs with the objective's weight and saturates where the "
    "closure is linearly present in the frame, while reconstruction stays intact (section 4).",
    paper="Gate 0.87 to 0.89. R² climbs from 0.55 to 0.88; reconstruction intact.",
    rule="The gate, with no distractor, must reach 0.8 on every seed, and the mean R² must climb from below 0.05 to at "
    "least 0.8 without falling by 0.02. Reproduced if it also ends within 0.1 of 0.85, and the first weight that "
    "reaches 0.8 still rebuilds 80% of the variance that weight 0 does; else partly.",
    departures="As in staircase, with two closure coordinates as in the paper.",
    cells=cells,
    judge=judge,
)
