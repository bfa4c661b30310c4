"""The rules of the claims about factored processes, on made-up runs that should pass and fail them."""

import numpy as np
import pytest

from validation.claim import load_claim
from validation.claims._exact_beliefs import exact_beliefs

EXACT = {
    "factored_dimension": 10,
    "joint_dimension": 138,
    "joint_ambient": 242,
    "last_token_gap": 0.065,
    "factoring_cost": 1e-4,
}


def run(early=11, last=11, gap=0.01, r2=0.95, overlap=0.01, each=3):
    """Evaluated when untrained, just after learning, and at the end."""
    subspaces = {"dimensions": [each] * 5, "union": 12, "overlaps": [[overlap]] * 2 + [[0.5]] * 3}
    return {
        "step": [0, 500, 1000],
        "dimension": [60, early, last],
        "gap": [0.4, max(gap, 0.025), gap],
        "r2": [[0.0] * 5, [r2] * 5, [r2] * 5],
        "last_token_r2": [0.8, 0.8, 0.8, 0.5, 0.5],
        "subspaces": subspaces,
        "untrained_subspaces": subspaces,
    }


UNLEARNED = run(gap=0.14, r2=0.2)
RECURRENT = {label: run(last=20) for label in ("RNN 32", "RNN 64", "RNN 256", "LSTM 32")}


@pytest.mark.parametrize(
    ("name", "changes", "verdict"),
    [
        ("factored-dimension", {}, "reproduced"),
        ("factored-dimension", {"width 480": run(last=16)}, "partly"),
        ("factored-dimension", {"sampled labels": UNLEARNED}, "partly"),
        ("factored-dimension", {"width 120": UNLEARNED}, "not reproduced"),
        ("chained-factors", {}, "reproduced"),
        ("chained-factors", {"chained": run(r2=0.85)}, "partly"),
        ("chained-factors", {"chained": UNLEARNED}, "not reproduced"),
        ("vary-one", {}, "reproduced"),
        ("vary-one", {"width 120": run(each=9)}, "partly"),
        ("vary-one", {"width 120": run(overlap=0.3)}, "not reproduced"),
        ("noise-expansion", {("channel", 0.5): run(last=15)}, "reproduced"),
        ("noise-expansion", {}, "partly"),
        ("noise-expansion", {("feedback", 0.5): UNLEARNED}, "not reproduced"),
        ("recurrent-models", RECURRENT, "reproduced"),
        ("recurrent-models", {}, "partly"),
        ("recurrent-models", {"RNN 256": run(last=100)}, "not reproduced"),
        ("initialisation", {("Adam", 0.02): run(early=18)}, "reproduced"),
        ("initialisation", {("Adam", 0.02): run(early=18), ("SGD", 0.02): UNLEARNED}, "partly"),
        ("initialisation", {}, "not reproduced"),
    ],
)
def test_verdicts_follow_the_rules(name, changes, verdict):
    claim = load_claim(name)
    runs = {label: [EXACT if "exact" in label else changes.get(label, run())] for label in claim.cells("full")}
    assert claim.judge(runs).verdict == verdict


def test_the_exact_joint_state_needs_far_more_dimensions_than_the_factored_one():
    found = exact_beliefs({"batch": 500}, 0)
    assert found["factored_dimension"] <= 10 < 120 < found["joint_dimension"] < found["joint_ambient"] == 242
    assert np.sum(found["joint_shares"]) == pytest.approx(1)
