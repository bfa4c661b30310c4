from closure_train.objective import Head
from closure_train.records import Cell
from validation.claim import Claim, Finding, Runs, graded
from validation.claims._world import INSTALL_FLOOR, all_ranks_are, mean, pixel_cell, ranks, upkeep, values


def cells(preset: str) -> dict[str, Cell]:
    return {"true": pixel_cell(preset, Head(4)), "shuffled": pixel_cell(preset, Head(4, shuffle=True))}


def judge(runs: Runs) -> Finding:
    shuffled = runs["shuffled"]
    collapses = all_ranks_are(shuffled, 0) and values(runs["true"], "total_r2").min() >= INSTALL_FLOOR
    return Finding(
        graded(collapses, values(shuffled, "distractor_r2").min() >= INSTALL_FLOOR),
        f"R² {mean(runs['true'], 'total_r2'):.2f} with true labels and {mean(shuffled, 'total_r2'):z.3f} (rank "
        f"{ranks(shuffled)}) with shuffled ones. {upkeep(*runs.values())}",
    )


CLAIM = Claim(
    statement="Shuffling the labels removes the closure and leaves the distractor readable (section 13).",
    paper="R² -0.040 with shuffled labels; distractor R² 0.395.",
    rule="Reproduced if on every seed true labels give a total R² of at least 0.37, shuffled ones give rank 0, and the "
    "distractor's R² is then at least 0.37; partly if only the distractor falls short.",
    departures="As in staircase. Labels are permuted over the frames of each batch, since there is no fixed training "
    "set.",
    cells=cells,
    judge=judge,
)
