import numpy as np

from validation.claim import Claim, Finding, Runs, graded
from validation.claims._control import gap_closed, oscillator_cells, paired_gain, span

ARMS = ("reward", "family", "reconstruction")


def judge(runs: Runs) -> Finding:
    ranks = {view: [run[view]["rank"] for arm in ARMS for run in runs[arm]] for view in ("posterior", "open_loop")}
    frame_r2 = [run["frame_r2"] for run in runs["baselines"]]
    closed = {arm: gap_closed(runs, arm).mean(axis=1) for arm in ARMS}
    verdict = graded(
        np.min(frame_r2) >= 0.99 and set(ranks["posterior"]) == {4},
        set(ranks["open_loop"]) == {4},
        min(*closed["reward"], *closed["family"]) >= 0.8,
        np.abs(closed["family"] - closed["reward"]).max() <= 0.05,
    )
    return Finding(
        verdict,
        f"frame R² {span(frame_r2, '.3f')}; rank {span(ranks['posterior'], '.0f')} in the posterior and "
        f"{span(ranks['open_loop'], '.0f')} in open loop; gap closed: "
        + ", ".join(f"{arm} {span(shares, '.0%')}" for arm, shares in closed.items())
        + f"; family less reward {paired_gain(runs, 'family', 'reward')}",
    )


CLAIM = Claim(
    statement="Where one frame shows the closure, the objective does not matter (Rank-One Corner, 9 and Figure 10a).",
    paper="frame R² 0.998; rank 4 in all three arms, in the posterior and in open loop; the reward arms' returns match",
    rule="Essential: frame R² of at least 0.99, and posterior rank 4 in every arm and seed. Also: rank 4 after five "
    "open-loop steps; and on every seed both reward arms close at least 80% of the gap from random actions to the "
    "true-dynamics planner, within 5 points of each other.",
    departures="The paper does not describe its task. Ours is two noisy oscillators seen as a vector, with a Gaussian "
    "latent trained on random actions. The reconstruction arm sees no actions or rewards, so it plans with linear "
    "dynamics and a quadratic reward fitted afterwards to its frozen z.",
    cells=lambda preset: oscillator_cells(
        "frame_observable", ARMS, preset, {}, {"width": 4, "reconstruction": 64}, discounts=[0, 0.7], open_loop=5
    ),
    judge=judge,
)
