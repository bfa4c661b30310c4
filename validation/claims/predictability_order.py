import numpy as np

from closure_theory.numerics.checks import Array
from closure_train.envs.testbeds import blobs
from closure_train.objective import Head
from closure_train.records import Cell
from validation.claim import Claim, Finding, Runs, graded
from validation.claims._world import INSTALL_FLOOR, first_crossing, listed, pixel_cell, upkeep, values

PERSISTENCE = (0.98, 0.9, 0.8, 0.65)


def cells(preset: str) -> dict[str, Cell]:
    return {"graded": pixel_cell(preset, Head(4), blobs(persistence=PERSISTENCE), curve=40)}


def arrivals(runs: Runs) -> Array:
    """The step at which each coordinate first reaches the install floor: (seeds, coordinates)."""
    curves = [result["curve"] for result in runs["graded"]]
    return np.array([[first_crossing(c["step"], r2, INSTALL_FLOOR) for r2 in np.transpose(c["r2"])] for c in curves])


def judge(runs: Runs) -> Finding:
    from scipy.stats import kendalltau

    r2, steps = values(runs["graded"], "r2"), arrivals(runs)
    magnitude, timing = (np.array([kendalltau(PERSISTENCE, seed)[0] for seed in order]) for order in (r2, -steps))
    halves = bool((magnitude < 0).all()), bool((timing > 0).all())
    return Finding(
        graded(r2.min() >= INSTALL_FLOOR and any(halves), *halves),
        f"Kendall's τ with predictability, by seed: magnitude {listed(magnitude)}; timing {listed(timing)}. From most "
        f"to least predictable, R² is {listed(r2.mean(axis=0))}, and the install comes at step "
        f"{listed(steps.mean(axis=0), 0)}. {upkeep(runs['graded'])}",
    )


CLAIM = Claim(
    statement="Four targets of graded predictability all install; their strength runs counter to their predictability, "
    "while their order of arrival partly follows it (section 14.4).",
    paper="Magnitude -0.67, -0.67, -0.33; timing 0.33 on all three seeds.",
    rule="All four must reach an R² of 0.37. Reproduced if on every seed Kendall's τ with the autocorrelation is "
    "negative for the final R² and positive for how early 0.37 is reached; partly if one of the two holds.",
    departures="As in staircase. The targets are four real AR(1) coordinates with the paper's autocorrelations, and "
    "each keeps its blob, so position and predictability are not separated.",
    cells=cells,
    judge=judge,
)
