from closure_train.envs.testbeds import vectors
from closure_train.experiment import Experiment
from closure_train.objective import Head
from closure_train.records import Cell
from validation.claim import Claim, Finding, Runs, graded
from validation.claims._world import VECTOR_DEPARTURES, VECTORS, ranks, span, upkeep, values, vector_experiment

WIDTHS = {"d = 3": (1, 2, 3, 4, 6, 8, 12), "d = 4": (1, 2, 3, 4, 6, 8, 12), "end": (3, 4, 6, 7, 8, 9, 10, 12)}
_ARMS = {"d = 3": (3, VECTORS), "d = 4": (4, VECTORS), "end": (3, vectors(distractors=4))}


def experiment(arm: str, width: int, preset: str = "full") -> Experiment:
    d, testbed = _ARMS[arm]
    return vector_experiment(preset, Head(d), testbed, width=width)


def cells(preset: str) -> dict[tuple[str, int], Cell]:
    return {(arm, width): experiment(arm, width, preset).cell() for arm, widths in WIDTHS.items() for width in widths}


def judge(runs: Runs) -> Finding:
    from closure_theory.audit import plateau_test

    three, four, end = (
        plateau_test(
            {width: runs[arm, width] for width in WIDTHS[arm]},
            d,
            supervised=range(d),
            predicted=experiment(arm, d).prediction(),
        )
        for arm, (d, _) in _ARMS.items()
    )
    lasts = end.plateau_start == 3 and (end.plateau_end or 0) >= (end.predicted_end or 0)
    shielded = [values(runs[f"d = {d}", 12], "r2")[:, d:].max() for d in (3, 4)]
    return Finding(
        graded(three.verdict == four.verdict == "confirmed", lasts, end.paper_verdict == "refuted"),
        f"d = 3 {three.verdict} and d = 4 {four.verdict}: flat from width {three.plateau_start} to {three.plateau_end} "
        f"and from {four.plateau_start} to {four.plateau_end}, with unsupervised R² at most {span(max(shielded))}. "
        f"With 4 distractors instead of 12, the plateau is predicted to end at width {end.predicted_end} and ends at "
        f"{end.plateau_end}; at width 12 the rank is {ranks(runs['end', 12])}. "
        f"{upkeep(*(runs[arm, 12] for arm in WIDTHS), where=' at width 12:')}",
    )


CLAIM = Claim(
    statement="As a continuous latent widens, its rank rises to d and stays there (sections 7 and 14.6). We add that "
    "the plateau ends once reconstruction runs out of distractors, where `predict_allocation` says it can.",
    paper="Plateaus at d = 3 and d = 4, through several times the closure's rank; no end is mentioned.",
    rule="`plateau_test` must confirm d = 3 and d = 4 up to width 12. Reproduced if also, with 4 distractors, the rank "
    "is 3 on every seed up to the predicted end, and has risen on most seeds by width 12; else partly.",
    departures=f"{VECTOR_DEPARTURES} The closure has 6 coordinates, so that d = 4 leaves some unsupervised; it has 4 "
    "where the end is sought.",
    cells=cells,
    judge=judge,
)
