import numpy as np

from closure_train.records import Cell
from validation.claim import Claim, Finding, Runs, graded
from validation.claims._control import cell, span

KINDS = ("full operator", "Bellman residual", "reward error")


def cells(preset: str) -> dict[str, Cell]:
    full = preset == "full"
    sizes = cell(
        "model_sizes",
        env="Pendulum-v1",
        action_repeat=2,
        sizes=[4, 6, 8, 12, 32],
        training_episodes=150,
        acting_episodes=24 if full else 8,
        recipe={"width": 4, "steps": 1000 if full else 400, "length": 6, "reconstruction": 64, "learning_rate": 5e-3},
        weight=8,
        gamma=0.9,
        horizon=5,
        planner={"horizon": 10, "candidates": 48, "elites": 6, "iterations": 2},
    )
    return {"sizes": sizes}


def judge(runs: Runs) -> Finding:
    results = runs["sizes"]
    spearman = {kind: np.array([run["spearman"][kind] for run in results], float) for kind in KINDS}
    verdict = graded(spearman[KINDS[0]].mean() <= -0.7, *(spearman[kind].mean() >= -0.5 for kind in KINDS[1:]))

    def by_seed(kind: str) -> str:
        return ", ".join(f"{run['spearman'][kind]:.1f} [{span(run['intervals'][kind], '.1f')}]" for run in results)

    ratios = [np.divide(run["errors"]["value error"], run["errors"]["reward error"]) for run in results]
    return Finding(
        verdict,
        "Spearman with return by seed [95% interval]: "
        + "; ".join(f"{kind} {by_seed(kind)}" for kind in KINDS)
        + f"; value error is {span(ratios, '.1f')} times the reward error",
    )


CLAIM = Claim(
    statement="Full operator error tracks executed return, and the Bellman residual and reward error do not "
    "(Rank-One Corner, 8, 15 and Figure 9).",
    paper="Spearman with return: full operator −0.90, Bellman residual −0.10, reward error −0.30",
    rule="Essential: over five model sizes, the full operator error's Spearman correlation with return averages "
    "−0.7 or less over the seeds. Also: those of the Bellman residual and the reward error average −0.5 or more.",
    departures="Five RSSMs trained on random actions in Gymnasium's Pendulum-v1, and not TD-MPC2's checkpoints on "
    "cheetah-run. The value is that of random actions, at a discount of 0.9. All errors are five-step errors, at "
    "anchors pooled from all five models' planned episodes.",
    cells=cells,
    judge=judge,
)
