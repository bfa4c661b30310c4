import copy
import pkgutil

import pytest
import scipy.stats

from validation.claim import load_claim, load_evidence

TRAINED = ["frame-observable", "suggested-targets", "recurrence-carry"]


def shrunk(config):
    counts = {"training_episodes": 60, "probe_episodes": 30, "acting_episodes": 1, "sizes": [2, 3, 4]}
    small = config | {key: value for key, value in counts.items() if key in config}
    if "recipe" in config:
        small["recipe"] = config["recipe"] | {"steps": 2}
    if "planner" in config:
        small["planner"] = config["planner"] | {"horizon": 1, "iterations": 1}
    return small


def barely_trained(name):
    pytest.importorskip("torch")
    pytest.importorskip("gymnasium")
    cells = load_claim(name).cells("quick")
    return {label: [pkgutil.resolve_name(cell.task)(shrunk(cell.config), 0)] for label, cell in cells.items()}


@pytest.mark.parametrize("name", TRAINED)
def test_barely_trained_models_do_not_reproduce_a_claim(name):
    assert load_claim(name).judge(barely_trained(name)).verdict != "reproduced"


def test_the_recorded_correlation_is_that_of_the_recorded_errors_and_returns():
    (run,) = barely_trained("operator-error")["sizes"]
    expected = scipy.stats.spearmanr(
        run["errors"]["full operator"], [earned.mean() for earned in run["episode_returns"]]
    )
    assert run["spearman"]["full operator"] == pytest.approx(expected.statistic)


@pytest.mark.parametrize(
    ("name", "label", "path", "value"),
    [
        ("frame-observable", "reward", ("posterior", "rank"), 1),
        ("suggested-targets", "reward", ("closure", "total_r2"), 0.6),
        ("recurrence-carry", "reconstruction", ("r2_by_lag", 45), 0.5),
        ("operator-error", "sizes", ("spearman", "full operator"), 0.0),
        ("grid-worlds", "Unlock-v0", ("lifted", "iid_floor"), [0.9] * 3),
    ],
)
def test_one_contrary_record_overturns_a_verdict(name, label, path, value):
    evidence, judge = load_evidence(name), load_claim(name).judge
    assert len(evidence.seeds) >= 3 and judge(evidence.runs).verdict != "not reproduced"
    spoiled = copy.deepcopy(evidence.runs)
    spoiled[label][0][path[0]][path[1]] = value
    assert judge(spoiled).verdict == "not reproduced"
