import json

import numpy as np
import pandas as pd
import pytest

from closure_theory import audit_latent, plateau_test, predict_allocation
from closure_theory.audit import minimal_width

GAINS = np.array([0.5] * 4 + [3.0, 2.8, 2.6, 2.4, 2.2, 2.0])


@pytest.fixture(scope="module")
def sweep():
    """Audits of the best linear encoders for three of four coordinates, beside six distractors."""
    rng = np.random.default_rng(0)
    sources = rng.normal(size=(3000, 10))
    observed = sources * GAINS + 0.2 * rng.normal(size=sources.shape)
    variance = GAINS**2 + 0.04
    worth = variance + 20 * (np.arange(10) < 3) * GAINS**2 / variance
    kept = np.argsort(-worth, kind="stable")
    return {width: audit_latent(observed[:, kept[:width]], sources[:, :4]) for width in range(1, 11)}


@pytest.fixture(scope="module")
def predicted():
    cross = np.diag(GAINS)
    return predict_allocation(np.diag(GAINS**2 + 0.04), cross[:3], width=4, weight=20, closure_cross_cov=cross[:4])


def through(sweep, widest):
    return {width: audit for width, audit in sweep.items() if width <= widest}


def test_a_plateau_is_confirmed(sweep):
    result = plateau_test(through(sweep, 9), 3, supervised=[0, 1, 2])
    assert (result.verdict, result.plateau_end) == ("confirmed", 9)
    assert "Supervised R² is at least 0.8" in result.reasons[1]


def test_an_extra_direction_refutes(sweep):
    result = plateau_test(sweep, 3)
    assert result.verdict == "refuted"
    assert "width 10" in result.reasons[0]


def test_a_predicted_rise_refutes_only_the_unlimited_claim(sweep, predicted):
    result = plateau_test(sweep, 3, predicted=predicted)
    assert (result.verdict, result.paper_verdict, result.predicted_end) == ("confirmed", "refuted", 9)
    assert result.predicted_ranks == [runs[0] for runs in result.ranks]
    assert result.plot().get_title() == "Plateau at 3: confirmed"
    assert "predicted" in repr(result)


def test_saved_audits_give_the_same_result(sweep):
    saved = {width: [json.loads(json.dumps(audit.to_dict()))] for width, audit in sweep.items()}
    assert plateau_test(saved, 3, predicted=9).to_dict() == plateau_test(sweep, 3, predicted=9).to_dict()


@pytest.mark.parametrize(
    ("ranks", "verdict", "reason"),
    [
        ({1: 1, 2: 2, 8: 2}, "confirmed", "Only ranks"),
        ({1: 1, 2: 2, 7: 2}, "inconclusive", "needs 8"),
        ({2: 1, 8: 1}, "inconclusive", "not attained"),
        ({1: 1, 8: 2}, "inconclusive", "two widths"),
        ({2: 2, 4: [2, 2, 3], 6: 2, 8: 2}, "inconclusive", "not most"),
        ({2: 2, 4: [2, 3, 3], 8: 2}, "refuted", "width 4"),
    ],
)
def test_verdicts_on_bare_ranks(ranks, verdict, reason):
    result = plateau_test(ranks, 2, closure_rank=4)
    assert result.verdict == verdict
    assert reason in " ".join(result.reasons)


def test_a_readable_unsupervised_coordinate_blocks_confirmation():
    run = {"rank": 1, "strengths": [0.9, 0.0], "r2": [0.4, 0.5]}
    reasons = " ".join(plateau_test({2: run, 4: run}, 1, supervised=[0]).reasons)
    assert "unsupervised coordinate is readable" in reasons
    assert "bands overlap" in reasons
    assert plateau_test({2: run, 4: run}, 1).verdict == "confirmed"
    assert plateau_test({2: run, 4: run}, 1, predicted=1).verdict == "inconclusive"


def test_bad_sweeps_are_named(sweep):
    with pytest.raises(ValueError, match="closure_rank is needed"):
        plateau_test({1: 1}, 1)
    with pytest.raises(ValueError, match="objective_rank"):
        plateau_test(sweep, 5)
    with pytest.raises(ValueError, match="supervised"):
        plateau_test(sweep, 1, supervised=[4])
    with pytest.raises(TypeError, match="dictionary"):
        plateau_test([1, 2], 1)
    with pytest.raises(ValueError, match="two widths"):
        minimal_width({1: 0.5})


@pytest.mark.parametrize("rank", [1, 3, 8])
def test_every_rule_finds_a_sharp_knee(rank):
    scores = {width: min(width, rank) / rank for width in range(1, 9)}
    losses = {width: [1.5 - score, 1.501 - score] for width, score in scores.items()}
    assert set(minimal_width(scores).by_rule.values()) == {rank}
    assert set(minimal_width(losses, higher_is_better=False).by_rule.values()) == {rank}


def test_rules_part_on_a_soft_knee():
    result = minimal_width({width: 1 - 0.5**width for width in range(1, 13)})
    assert result.by_rule == {"tolerance": 5, "strict": 7, "loose": 4, "marginal gain": 4, "elbow": 4}
    assert "range from 4 to 7" in repr(result)
    assert result.plot().get_title() == "Minimal sufficient width 5"


def test_audits_stand_for_their_total(sweep):
    assert minimal_width(sweep).width == 10


def test_a_sweep_may_come_from_json_or_pandas():
    assert plateau_test({"16": 2, "1": 1, "2": 2, "4": 2}, 2, closure_rank=4).verdict == "confirmed"
    assert minimal_width(pd.Series({1: 0.1, 2: 0.9, 4: 0.91})).width == 2
