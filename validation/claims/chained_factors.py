from dataclasses import replace

from closure_train.records import Cell
from validation.claim import Claim, Finding, Runs, graded
from validation.claims._factored import (
    FAST_RATE,
    SCALE,
    exact_cell,
    final,
    is_factored,
    joint,
    tracks_state,
    training_cell,
)


def cells(preset: str) -> dict[str, Cell]:
    training = replace(FAST_RATE, schedule=replace(FAST_RATE.schedule, steps=3000))
    return {"chained": training_cell(preset, training, chained=True), "exact": exact_cell(preset, chained=True)}


def judge(runs: Runs) -> Finding:
    compact = all(
        run["dimension"][-1] <= 15 and tracks_state(run, exact["last_token_gap"] / 2)
        for run, exact in zip(runs["chained"], runs["exact"], strict=True)
    )
    verdict = graded(compact, all(map(is_factored, runs["chained"])))
    return Finding(verdict, f"{final(runs['chained'])}; {joint(runs['exact'])}")


CLAIM = Claim(
    statement="The representation stays factored when each factor's dynamics depend on the sub-token of the one before "
    "it (Shai et al., section 4).",
    paper="dimension 10–11 against 242; each belief linearly recoverable",
    rule="Partly, if every seed ends with effective dimension at most 15, under half the last token's gap, and above "
    "its R² on every factor. Reproduced, with dimension 10 to 12, a gap under 0.02 nats and every R² at least 0.9.",
    departures=f"Soft labels, 3,000 updates of 32 sequences, higher and decaying rates, bfloat16 products. {SCALE}",
    cells=cells,
    judge=judge,
)
