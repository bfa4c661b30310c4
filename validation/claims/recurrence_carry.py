import numpy as np

from closure_train.records import Cell
from validation.claim import Claim, Finding, Runs, graded
from validation.claims._control import cell, span

ARMS = ("reconstruction", "supervised")
LAST_LAG = 45


def cells(preset: str) -> dict[str, Cell]:
    task = {"env": {"shown": 4, "steps": 51}, "probe_episodes": 400}
    recipe = {
        **{"width": 6, "deter": 32, "hidden": 32, "head_hidden": 32, "length": 52, "standardise": "none"},
        **{"steps": 900 if preset == "full" else 600, "learning_rate": 5e-3, "reconstruction": 16},
    }
    trained = {
        arm: cell("recurrence_carry", arm=arm, training_episodes=500, weight=8, recipe=recipe, **task) for arm in ARMS
    }
    return trained | {"channels": cell("cue_channels", **task)}


def judge(runs: Runs) -> Finding:
    free, supervised = (np.array([run["r2_by_lag"] for run in runs[arm]])[:, : LAST_LAG + 1] for arm in ARMS)
    diagnosed = sum(run["cheapest"] == ["frame", "history", "none"] for run in runs["channels"])
    verdict = graded(free[:, 1].min() >= 0.8 and free[:, LAST_LAG].max() <= 0.1, supervised[:, 1:].min() >= 0.9)
    gone = [f"lag {(row <= 0.1).argmax()}" if row.min() <= 0.1 else "never" for row in free]
    return Finding(
        verdict,
        f"free carry R² {span(free[:, 1])} at lag 1 and {span(free[:, LAST_LAG])} at lag {LAST_LAG}, under 0.1 from "
        f"{', '.join(gone)}; supervised {span(supervised[:, 1:])} over all lags; cheapest_channel right on "
        f"{diagnosed} of {len(free)} seeds",
    )


CLAIM = Claim(
    statement="Recurrence carries a transient cue for free, but not for long (Rank-One Corner, 9 and Figure 10b).",
    paper="the free carry falls from near-perfect to chance by lag 45; the supervised arm stays at ceiling",
    rule="Essential: with reconstruction alone, the cue's R² from [h, z] is at least 0.8 at lag 1 and at most 0.1 at "
    "lag 45, on every seed. Also: the supervised arm keeps at least 0.9 at every lag.",
    departures="The paper does not describe its task. Our cue is a Gaussian number in a vector frame, and no later "
    "frame depends on it. The supervised head reads [h, z].",
    cells=cells,
    judge=judge,
)
