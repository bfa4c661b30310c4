import numpy as np

from validation.claim import Claim, Finding, Runs, graded
from validation.claims._control import gap_closed, oscillator_cells, paired_gain, span

ARMS = ("suggested", "reward", "heavy reward", "random")


def judge(runs: Runs) -> Finding:
    r2, with_h = (
        {arm: np.array([run[view]["total_r2"] for run in runs[arm]]) for arm in ARMS}
        for view in ("closure", "closure_with_h")
    )
    verdict = graded(
        bool((r2["suggested"] >= 2 * r2["reward"]).all()), *(all(r2["suggested"] > r2[arm]) for arm in ARMS[2:])
    )
    return Finding(
        verdict,
        "closure R² from z: "
        + ", ".join(f"{arm} {span(r2[arm])}" for arm in ARMS)
        + f"; from [h, z]: suggested {span(with_h['suggested'])}, reward {span(with_h['reward'])}; gap closed: "
        + ", ".join(f"{arm} {span(gap_closed(runs, arm).mean(axis=1), '.0%')}" for arm in ARMS)
        + f"; suggested less reward {paired_gain(runs, 'suggested', 'reward')}",
    )


CLAIM = Claim(
    statement="Targets that suggest_targets finds in logged observations and rewards install the closure (ours).",
    paper="not in the papers",
    rule="Essential: on every seed, z holds at least twice the closure R² that the single reward gives it. Also: more "
    "than with as many random targets of the same weight, and than with all that weight on the reward (heavy "
    "reward). Return is reported and not judged.",
    departures="Two noisy oscillators, shown at a fifth of the amplitude of eight distractors. The reward has a linear "
    "part, which the linear estimator needs. Random targets are directions of the whitened frame.",
    cells=lambda preset: oscillator_cells(
        "distracted_oscillators",
        ARMS,
        preset,
        {"gain": 0.2, "distractors": 8},
        {"width": 6, "reconstruction": 16, "standardise": "global"},
        horizon=12,
    ),
    judge=judge,
)
