import numpy as np

from closure_train.objective import Head
from closure_train.records import Cell
from validation.claim import Claim, Finding, Runs, graded
from validation.claims._world import NULL, PIXEL_DEPARTURES, all_ranks_are, pixel_cell, ranks, span, upkeep, values


def cells(preset: str) -> dict[int, Cell]:
    return {d: pixel_cell(preset, Head(d)) for d in range(5)}


def judge(runs: Runs) -> Finding:
    supervised = np.hstack([values(results, "r2")[:, :d] for d, results in runs.items()])
    others = np.hstack([values(results, "r2")[:, d:] for d, results in runs.items()])
    return Finding(
        graded(
            all(all_ranks_are(results, d) for d, results in runs.items()), supervised.min() >= 0.75, others.max() < NULL
        ),
        f"Rank {', '.join(map(ranks, runs.values()))} for d = 0 to 4; supervised R² {span(supervised)}, "
        f"unsupervised {span(others)}. {upkeep(*runs.values())}",
    )


CLAIM = Claim(
    statement="An objective of dimension d installs d directions of the closure (section 5.2).",
    paper="Rank 1, 2, 3, 4 for d = 1 to 4; supervised R² about 0.8, unsupervised about -0.05.",
    rule="Reproduced if the rank is d on every seed for d = 0 to 4, every supervised R² is at least 0.75 and every "
    "other is below 0.05; partly if only the ranks are right.",
    departures=PIXEL_DEPARTURES,
    cells=cells,
    judge=judge,
)
