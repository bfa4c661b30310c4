from closure_train.objective import Head
from closure_train.records import Cell
from validation.claim import Claim, Finding, Runs, graded
from validation.claims._world import NULL, WEIGHT, all_ranks_are, mean, pixel_cell, ranks, upkeep, values


def cells(preset: str) -> dict[str, Cell]:
    return {"nominal": pixel_cell(preset, Head(1)), "pressed": pixel_cell(preset, Head(1, 4.5 * WEIGHT))}


def judge(runs: Runs) -> Finding:
    nominal, pressed = values(runs["nominal"], "r2"), values(runs["pressed"], "r2")
    others = pressed[:, 1:].max()
    return Finding(
        graded(all_ranks_are(runs["pressed"], 1) and others < NULL, bool((pressed[:, 0] > nominal[:, 0]).all())),
        f"R² {mean(runs['nominal'], 'target_r2'):.2f} to {mean(runs['pressed'], 'target_r2'):.2f}; rank "
        f"{ranks(runs['pressed'])}, other coordinates at most {others:z.2f}. {upkeep(*runs.values())}",
    )


CLAIM = Claim(
    statement="At 4.5 times the weight, a scalar objective strengthens its direction and adds none (section 13).",
    paper="R² 0.84 to 0.92; no second direction.",
    rule="Reproduced if on every seed the rank stays 1, the other coordinates stay below 0.05 and the supervised R² "
    "rises; partly if it does not rise.",
    departures="As in staircase.",
    cells=cells,
    judge=judge,
)
