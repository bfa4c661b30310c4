import numpy as np

from closure_train.objective import Head, value_head
from closure_train.records import Cell
from validation.claim import Claim, Finding, Runs, graded
from validation.claims._world import listed, mean, pixel_cell, ranks, span, upkeep, values

DIMENSIONS = (1, 2, 3, 4)
DISCOUNTS = (0.0, 0.3, 0.5, 0.7)


def cells(preset: str) -> dict[tuple[str, int], Cell]:
    heads = {("value", d): value_head(d, DISCOUNTS[:d], weight=16.0) for d in DIMENSIONS}
    heads |= {("regression", d): Head(d) for d in DIMENSIONS}
    heads["255 bins", 4] = value_head(4, DISCOUNTS, weight=16.0, bins=255, limit=20.0)
    return {label: pixel_cell(preset, head) for label, head in heads.items()}


def judge(runs: Runs) -> Finding:
    steps = [runs["value", d] for d in DIMENSIONS]
    rank, total = (np.array([values(results, name) for results in steps]) for name in ("rank", "total_r2"))
    ratios = total.mean(axis=1) / [mean(runs["regression", d], "total_r2") for d in DIMENSIONS]
    attenuation = "as in the paper" if abs(ratios.mean() - 0.7) <= 0.1 else "so the attenuation is not reproduced"
    on_average = np.array_equal(rank.mean(axis=1).round(), DIMENSIONS) and np.diff(total.mean(axis=1)).min() > 0
    return Finding(
        graded(
            on_average, bool((rank.T == DIMENSIONS).all()), bool((total[1:].min(axis=1) > total[:-1].max(axis=1)).all())
        ),
        f"Rank {', '.join(map(ranks, steps))}; total R² {listed(total.mean(axis=1))}, which is {span(ratios)} times "
        f"the regression head's, {attenuation}. With DreamerV3's 255 bins, d = 4 gives rank "
        f"{ranks(runs['255 bins', 4])}. {upkeep(*steps)}",
    )


CLAIM = Claim(
    statement="A family of d rewards and values, predicted by a two-hot value head, installs d directions (section "
    "5.3).",
    paper="Rank 1, 2, 3, 4; total R² 0.11, 0.27, 0.47, 0.55, about 0.7 times the regression head's.",
    rule="Reproduced if the rank is d on every seed and the totals of successive d do not overlap; partly if the mean "
    "ranks and totals alone form the staircase. The attenuation and the run with 255 bins are reported, not judged.",
    departures="As in staircase. Function i is the value of the reward tanh(L_i) at discount 0, 0.3, 0.5 or 0.7, "
    "learned from sampled returns without bootstrapping. The head has 5 bins, not DreamerV3's 255, and weight 16.",
    cells=cells,
    judge=judge,
)
