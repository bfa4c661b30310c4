from typing import Any

import numpy as np

from closure_theory.numerics.checks import Array
from closure_train.records import Cell
from validation.claim import Claim, Finding, Runs, graded
from validation.claims._control import span

ENVIRONMENTS = (
    "Empty-8x8-v0",
    "Empty-Random-6x6-v0",
    "DoorKey-6x6-v0",
    "DistShift1-v0",
    "Dynamic-Obstacles-6x6-v0",
    "Fetch-6x6-N2-v0",
    "FourRooms-v0",
    "GoToDoor-6x6-v0",
    "KeyCorridorS3R2-v0",
    "LavaCrossingS9N1-v0",
    "LavaGapS6-v0",
    "MemoryS7-v0",
    "RedBlueDoors-6x6-v0",
    "SimpleCrossingS9N1-v0",
    "Unlock-v0",
    "UnlockPickup-v0",
)
REACHED = 0.5


def grid_world(config: dict[str, Any], seed: int) -> dict[str, Any]:
    from closure_theory.control.grid_worlds import grid_closures

    result = grid_closures(**config, rng=seed)
    return {"families": result.families} | {
        estimator: {name: values[0] for name, values in vars(getattr(result, estimator)).items()}
        for estimator in ("linear", "lifted")
    }


def cells(preset: str) -> dict[str, Cell]:
    settings = {"horizon": 2, "past": 1, "steps": 8000, "episode_steps": 50}
    names = ENVIRONMENTS if preset == "full" else ENVIRONMENTS[:4]
    return {name: Cell(f"{__name__}:grid_world", {"worlds": f"MiniGrid-{name}", **settings}) for name in names}


def measured(runs: Runs, estimator: str, measure: str) -> Array:
    """(environments, seeds, families)."""
    return np.array([[run[estimator][measure] for run in results] for results in runs.values()], float)


def judge(runs: Runs) -> Finding:
    reached = {name: measured(runs, name, "excess") >= REACHED for name in ("linear", "lifted")}
    counts = {name: flags.sum(axis=(0, 2)) for name, flags in reached.items()}
    total = reached["linear"][:, 0].size
    controls: float = np.nanmin(
        [measured(runs, name, f"{kind}_floor") for name in reached for kind in ("shuffled", "iid")]
    )
    return Finding(
        graded(controls >= 0.98, 0.2 <= counts["linear"].mean() / total <= 0.5),
        f"of {total} cells, linear reaches {span(counts['linear'], '.0f')} and lifted {span(counts['lifted'], '.0f')}; "
        f"control floors at least {controls:.3f}",
    )


CLAIM = Claim(
    statement="On discrete grid worlds the controls collapse, and a linear estimator reaches only about a third of "
    "the closures (Rank-One Corner, 18 and Figure 14).",
    paper="about 17 of 48 cells reached; the shuffle and i.i.d. controls collapse",
    rule="Essential: both controls leave a held-out floor of at least 0.98 in every cell. Also: the linear estimator "
    "reaches from a fifth to a half of the cells, where reaching is an excess of at least 0.5.",
    departures="MiniGrid stands in for AutumnBench and has no scaling labels, so separation is not tested. The paper "
    "defines neither its queries, its excess nor what counts as reached; ours are in docs/control.md.",
    cells=cells,
    judge=judge,
)
