import numpy as np

from closure_theory.numerics.checks import Array
from closure_train.envs.testbeds import planted
from closure_train.objective import Head
from closure_train.records import Cell
from validation.claim import Claim, Finding, Runs, graded
from validation.claims._world import listed, mean, span, values, vector_experiment

LIFTS = ("linear", "cube", "tanh", "mixed")
RANKS = (1, 2, 3, 4)
WIDTHS = (1, 2, 3, 4, 5, 6)


def cells(preset: str) -> dict[tuple[str, int, int], Cell]:
    return {
        (lift, rank, width): vector_experiment(preset, Head(0), planted(rank, lift), width=width, steps=300).cell()
        for lift in LIFTS
        for rank in RANKS
        for width in WIDTHS
    }


def sufficient_widths(runs: Runs, rule: str = "tolerance") -> Array:
    """The knee of the share of variance rebuilt, by one of `minimal_width`'s rules: (lifts, ranks, seeds)."""
    from closure_theory.audit import minimal_width

    def knees(lift: str, rank: int) -> list[int]:
        rebuilt = np.array([1 - values(runs[lift, rank, width], "reconstruction_error") for width in WIDTHS])
        return [minimal_width(dict(zip(WIDTHS, seed, strict=True))).by_rule[rule] for seed in rebuilt.T]

    return np.array([[knees(lift, rank) for rank in RANKS] for lift in LIFTS], dtype=float)


def judge(runs: Runs) -> Finding:
    from scipy.stats import spearmanr

    found, strict = sufficient_widths(runs), sufficient_widths(runs, "strict")
    truth = np.broadcast_to(np.array(RANKS)[:, None], found.shape)
    linear, pooled, pooled_strict = (
        spearmanr(a.ravel(), b.ravel())[0] for a, b in ((found[0], truth[0]), (found, truth), (strict, truth))
    )
    by_lift = "; ".join(f"{lift} {listed(widths.mean(axis=1), 1)}" for lift, widths in zip(LIFTS, found, strict=True))
    errors = [mean(runs[lift, rank, WIDTHS[-1]], "reconstruction_error") for lift in LIFTS for rank in RANKS]
    return Finding(
        graded(linear >= 0.9, np.array_equal(found[0], truth[0]), pooled >= 0.9),
        f"Spearman {linear:.3f} on the linear family and {pooled:.3f} pooled ({pooled_strict:.3f} under a knee five "
        f"times as strict). Mean width for ranks 1 to 4: {by_lift}. Relative reconstruction error at width 6: "
        f"{span(errors)}.",
    )


CLAIM = Claim(
    statement="The narrowest sufficient latent equals a planted rank on the linear family, and tracks it under "
    "nonlinear lifts (sections 7 and 16).",
    paper="Spearman 1.000 on the linear family, with the width equal to the rank, and 0.967 pooled.",
    rule="The sufficient width is the least that rebuilds within 5% of the best. Its Spearman correlation with the "
    "rank must be at least 0.9 on the linear family. Reproduced if it equals the rank there on every seed and the "
    "pooled correlation is at least 0.9; else partly.",
    departures="The paper does not give its families. Ours mix the closure into 16 channels and lift each. The small "
    "Gaussian RSSM only reconstructs, for 300 steps, so nothing tells it the rank. There is no distractor.",
    cells=cells,
    judge=judge,
)
