import numpy as np

from closure_train.objective import Head
from closure_train.records import Cell
from validation.claim import Claim, Finding, Runs, graded
from validation.claims._world import listed, pixel_cell, rung, span, upkeep, values

WEIGHTS = tuple(rung(index) for index in (1, 2, 3, 4, 5, 6, 8))


def cells(preset: str) -> dict[float, Cell]:
    return {weight: pixel_cell(preset, Head(4, weight)) for weight in WEIGHTS}


def judge(runs: Runs) -> Finding:
    from scipy.stats import spearmanr

    closure, distractor = (np.array([values(r, name) for r in runs.values()]) for name in ("total_r2", "distractor_r2"))
    rising, falling = (np.array([spearmanr(WEIGHTS, seed)[0] for seed in held.T]) for held in (closure, distractor))
    both, total = np.minimum(closure, distractor).min(axis=1).max(), (closure + distractor).mean(axis=1)
    return Finding(
        graded(rising.mean() >= 0.9 and falling.mean() <= -0.9, both >= 0.2, np.ptp(total) > 0.1),
        f"Spearman {span(falling)} for the distractor and {span(rising)} for the closure, whose R² is "
        f"{listed(closure.mean(axis=1))} at weights {listed(WEIGHTS, 1)}; their sum runs from {span(total)}. "
        f"{upkeep(*runs.values())}",
    )


CLAIM = Claim(
    statement="At a width equal to the closure's rank, a growing weight makes the query displace the distractor, and "
    "the two do not sum to a fixed budget (section 17).",
    paper="Spearman -1.0 for the distractor and 0.94 for the closure; R² 0.42 and 0.29 at an interior weight.",
    rule="The mean Spearman correlation with the weight must be at most -0.9 for the distractor and at least 0.9 for "
    "the closure. Reproduced if at some weight both exceed 0.2 on every seed, and their sum varies by over 0.1; else "
    "partly.",
    departures="As in staircase.",
    cells=cells,
    judge=judge,
)
