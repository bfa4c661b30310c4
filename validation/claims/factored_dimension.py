from dataclasses import replace

from closure_train.records import Cell
from closure_train.schedule import Schedule
from validation.claim import Claim, Finding, Runs, graded
from validation.claims._factored import (
    PAPER_RATE,
    SCALE,
    exact_cell,
    final,
    is_factored,
    joint,
    main_cell,
    tracks_state,
    training_cell,
)

# The fast recipe, with the rates scaled to the width.
WIDE = replace(PAPER_RATE, width=480, schedule=Schedule(1000, 3e-4, warmup=100, decay=0.6, rates={"embed": 5e-3}))
SAMPLED = replace(
    PAPER_RATE, batch=128, labels="sampled", schedule=Schedule(4500, 5e-4, warmup=20, decay=0.4, rates={"embed": 1e-2})
)


def cells(preset: str) -> dict[str, Cell]:
    return {
        "width 120": main_cell(preset),
        "width 480": training_cell(preset, WIDE, (0, 100, 200, 400, 700)),
        "sampled labels": training_cell(preset, SAMPLED),
        "exact": exact_cell(preset),
    }


def judge(runs: Runs) -> Finding:
    sampled = all(
        10 <= run["dimension"][-1] <= 12 and tracks_state(run, exact["last_token_gap"])
        for run, exact in zip(runs["sampled labels"], runs["exact"], strict=True)
    )
    verdict = graded(all(map(is_factored, runs["width 120"])), all(map(is_factored, runs["width 480"])), sampled)
    trained = "; ".join(f"{label}: {final(results)}" for label, results in runs.items() if label != "exact")
    return Finding(verdict, f"{trained}; {joint(runs['exact'])}")


CLAIM = Claim(
    statement="A transformer trained on five independent factors keeps their beliefs in about ten dimensions, even "
    "when it has room for the joint state (Shai et al., section 4).",
    paper="dimension 10–11 against 242, at widths 120 and 480; each belief linearly recoverable",
    rule="Partly, if at width 120 every seed ends with effective dimension 10 to 12, a gap under 0.02 nats and "
    "held-out R² of at least 0.9 on every factor. Reproduced, if width 480 does too, and with sampled labels every "
    "seed ends at 10 to 12 while beating the last token alone in loss and in every R².",
    departures="Soft labels and batch 32, for 8,000 updates at width 120 and 1,000 at width 480; sampled labels with "
    f"batch 128 for 4,500. The last two give the embedding a higher rate. Rates decay; products are bfloat16. {SCALE}",
    cells=cells,
    judge=judge,
)
