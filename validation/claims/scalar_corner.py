import numpy as np

from closure_train.objective import Head, value_head
from closure_train.records import Cell
from validation.claim import Claim, Finding, Runs, graded
from validation.claims._world import INSTALL_FLOOR, all_ranks_are, mean, pixel_cell, ranks, span, upkeep, values

ALIGNED = [[0.5, 0.5, 0.5, 0.5]]


def cells(preset: str) -> dict[str, Cell]:
    heads = {
        "value scalar": value_head(ALIGNED, 0.5, weight=32.0),
        "regression scalar": Head(ALIGNED),
        "full": Head(4),
        "placebo": Head(np.eye(4, 8, 4)),
        "first attempt": value_head(ALIGNED, 0.5, weight=16.0),
    }
    return {label: pixel_cell(preset, head) for label, head in heads.items()}


def judge(runs: Runs) -> Finding:
    value, regression, full, placebo, first = runs.values()
    scalars = [*value, *regression]
    corner = all_ranks_are(scalars, 1) and values(scalars, "total_r2").max() < INSTALL_FLOOR
    return Finding(
        graded(
            corner and values(full, "total_r2").min() >= 2 * INSTALL_FLOOR,
            values(scalars, "target_r2").min() >= INSTALL_FLOOR,
            all_ranks_are(placebo, 0) and values(placebo, "distractor_r2").min() >= 2 * INSTALL_FLOOR,
        ),
        f"Total R² {mean(value, 'total_r2'):.2f} for the scalar through the value head, "
        f"{mean(regression, 'total_r2'):.2f} through regression, {mean(full, 'total_r2'):.2f} for the full objective "
        f"and {mean(placebo, 'total_r2'):z.2f} for the placebo. The scalar has rank {ranks(scalars)}, with R² "
        f"{span(values(scalars, 'target_r2'))} on its own direction, though counting coordinates gives "
        f"{span(values(scalars, 'coordinate_count'), 0)}. A first attempt, with the value head at half the weight, "
        f"installed nothing on {sum(result['rank'] == 0 for result in first)} of {len(first)} seeds. "
        f"{upkeep(value, regression, full, placebo)}",
    )


CLAIM = Claim(
    statement="A scalar aligned with the task installs its own direction and little else of the closure, and a placebo "
    "built from the distractor installs the distractor alone (sections 5.1 and 5.4).",
    paper="Total R² 0.10 against 0.76 for the full objective; own direction 0.49; placebo: distractor 0.87.",
    rule="On every seed and through both heads the scalar must have rank 1 and a total R² below 0.37, against at least "
    "0.74 for the full objective. Reproduced if its own direction also reaches 0.37, and the placebo has rank 0 with a "
    "distractor R² of at least 0.74; else partly.",
    departures="As in staircase. The scalar weighs the four coordinates equally, and its value has discount 0.5. "
    "This is a second attempt. The first gave the value head weight 16, at which it failed to install even its own "
    "target on seed 2, so the rule gave `not reproduced`. The weight was doubled and checked on tuning seeds, the rule "
    "was kept, and seeds 4 to 6 were added, on which nothing had been run.",
    cells=cells,
    judge=judge,
)
