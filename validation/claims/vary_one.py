import numpy as np

from validation.claim import Claim, Finding, Runs, graded
from validation.claims._factored import SCALE, Run, main_cell, span, tracks_state


def _overlap(subspaces: Run, k: int) -> float:
    return float(np.mean(subspaces["overlaps"][k - 1]))


def judge(runs: Runs) -> Finding:
    trained = [run["subspaces"] for run in runs["width 120"]]
    untrained = [run["untrained_subspaces"] for run in runs["width 120"]]
    verdict = graded(
        all(tracks_state(run, 0.02) for run in runs["width 120"])
        and all(10 <= one["union"] <= 13 and _overlap(one, 2) < 0.05 for one in trained),
        all(sum(one["dimensions"]) <= 16 for one in trained),
        all(_overlap(one, 5) > 0.2 for one in trained),
    )
    return Finding(
        verdict,
        f"dimensions sum to {span(sum(one['dimensions']) for one in trained)}, union "
        f"{span(one['union'] for one in trained)}; mean overlap {span((_overlap(one, 2) for one in trained), 3)} at "
        f"k = 2 (untrained {span((_overlap(one, 2) for one in untrained), 2)}) and "
        f"{span((_overlap(one, 5) for one in trained), 2)} at k = 5",
    )


CLAIM = Claim(
    statement="Varying one factor moves the activations in a subspace of its own, nearly orthogonal to the others in "
    "its first two components (Shai et al., section 4).",
    paper="dimensions sum to 14, union 12; overlap falls in the first two components only",
    rule="Partly, if every seed has a gap under 0.02 nats, beats the last token's R², and has a union of 10 to 13 "
    "and a mean overlap under 0.05 at k = 2. Reproduced, if the dimensions also sum to at most 16 and the mean "
    "overlap is back above 0.2 at k = 5.",
    departures=f"Soft labels, 8,000 updates of 32 sequences, a decaying rate, bfloat16 products. {SCALE}",
    cells=lambda preset: {"width 120": main_cell(preset)},
    judge=judge,
)
