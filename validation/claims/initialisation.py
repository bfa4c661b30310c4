import math
from dataclasses import replace

import numpy as np

from closure_train.records import Cell
from closure_train.schedule import Schedule
from validation.claim import Claim, Finding, Runs, graded
from validation.claims._factored import PAPER_RATE, Run, main_cell, span, training_cell

MATCHED_GAP = 0.03
# Standard deviations at width 120: GPT-2's and the paper's.
SMALL, PAPER = 0.02, 0.073
INIT_SCALES = {SMALL: 0.22, PAPER: 0.8}

ADAM = Schedule(1500, 5e-4)
SGD = Schedule(2000, 1.0, warmup=50, decay=0.4, clip=1.0, optimiser="sgd", rates={"embed": 100.0})


def cells(preset: str) -> dict[tuple[str, float], Cell]:
    def cell(schedule: Schedule, deviation: float) -> Cell:
        return training_cell(preset, replace(PAPER_RATE, init_scale=INIT_SCALES[deviation], schedule=schedule))

    return {
        ("Adam", SMALL): cell(ADAM, SMALL),
        ("Adam", PAPER): main_cell(preset),
        ("SGD", SMALL): cell(SGD, SMALL),
        ("SGD", PAPER): cell(SGD, PAPER),
    }


def matched_dimension(run: Run) -> float:
    """The dimension at the first evaluation within the matched gap; NaN if there is none."""
    return next((size for size, gap in zip(run["dimension"], run["gap"], strict=True) if gap < MATCHED_GAP), math.nan)


def judge(runs: Runs) -> Finding:
    matched = {label: np.array([matched_dimension(run) for run in results]) for label, results in runs.items()}

    def differ(first: tuple[str, float], second: tuple[str, float]) -> bool:
        difference = matched[first] - matched[second]
        return bool((difference >= 3).all() or (difference <= -3).all())

    def described(label: tuple[str, float]) -> str:
        reached = matched[label][~np.isnan(matched[label])]
        short = f" ({len(reached)} of {len(matched[label])} seeds got there)" * (len(reached) < len(matched[label]))
        last = span(run["dimension"][-1] for run in runs[label])
        return f"{label[0]} from {label[1]}: {span(reached) if len(reached) else 'none'}{short} → {last}"

    by_scale = differ(("Adam", SMALL), ("Adam", PAPER))
    by_optimiser = any(differ(("Adam", deviation), ("SGD", deviation)) for deviation in (SMALL, PAPER))
    measured = f"dimension at a gap of {MATCHED_GAP} → at the end: {'; '.join(map(described, runs))}"
    return Finding(graded(by_scale, by_optimiser), measured)


CLAIM = Claim(
    statement="Ours: at the same loss, the transformer's effective dimension depends on the scale of its initial "
    "weights and on the optimiser.",
    paper="not tested: Shai et al. use Adam from weights of standard deviation 0.073 throughout",
    rule="Compare dimensions at the first evaluation with a gap under 0.03 nats; a run that never gets there shows "
    "nothing. Partly, if under Adam the smaller scale moves the dimension by at least 3, the same way on every seed. "
    "Reproduced, if changing Adam for SGD at either scale does so too.",
    departures="Soft labels, batch 32, 1,500 to 8,000 updates, bfloat16 products. SGD has momentum, clipping and a "
    "higher rate for the embedding.",
    cells=cells,
    judge=judge,
)
