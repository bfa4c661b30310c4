import copy
import json
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from closure_train.records import Cell
from validation.__main__ import main
from validation.claim import NAMES, Claim, Finding, graded, load_claim, load_evidence
from validation.claims import staircase
from validation.claims._world import first_crossing

WORLD_CLAIMS = [
    *("dose-response", "head-confound", "leakage", "label-shuffle", "pressure", "scalar-corner", "staircase"),
    *("value-staircase", "plateau", "categorical-rate", "planted-rank", "displacement", "predictability-order"),
    "threshold-prediction",
]


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_the_scorecard_comes_from_the_committed_records_without_torch():
    code = """
import sys
from validation.__main__ import main
main(["scorecard", "--json"], standalone_mode=False)
assert "torch" not in sys.modules
"""
    rows = {row["claim"]: row for row in json.loads(subprocess.check_output([sys.executable, "-c", code]))}
    assert list(rows) == NAMES
    for name in WORLD_CLAIMS:
        assert rows[name]["verdict"] != "not run"
        assert (rows[name]["seeds"][:3], rows[name]["preset"]) == ([1, 2, 3], "full")


def test_without_records_nothing_is_run(tmp_path):
    rows = json.loads(invoke("scorecard", "--results", tmp_path, "--json").output)
    assert {row["verdict"] for row in rows} == {"not run"}


def test_markdown_gives_the_rule_beside_the_verdict():
    page = invoke("scorecard", "staircase", "--markdown").output
    assert "| [staircase](#staircase) |" in page
    assert staircase.CLAIM.rule in page


@pytest.mark.parametrize(
    ("name", "label", "field", "value", "verdict"),
    [
        ("staircase", 2, "rank", 3, "not reproduced"),
        ("staircase", 2, "r2", [0.8, 0.7, 0, 0], "partly"),
        ("pressure", "pressed", "rank", 2, "not reproduced"),
        ("label-shuffle", "shuffled", "rank", 1, "not reproduced"),
        ("scalar-corner", "value scalar", "rank", 2, "not reproduced"),
        ("dose-response", "gate", "total_r2", 0.5, "not reproduced"),
        ("head-confound", ("hz", 4), "total_r2", 0.8, "not reproduced"),
        ("value-staircase", ("value", 2), "rank", 4, "not reproduced"),
        ("plateau", ("d = 3", 8), "rank", 4, "not reproduced"),
        ("planted-rank", ("linear", 2, 2), "reconstruction_error", 0.5, "partly"),
    ],
)
def test_one_bad_seed_changes_the_verdict(name, label, field, value, verdict):
    runs = copy.deepcopy(load_evidence(name).runs)
    assert load_claim(name).judge(runs).verdict != verdict
    runs[label][0][field] = value
    assert load_claim(name).judge(runs).verdict == verdict


def test_run_records_cells_that_the_scorecard_then_reads(tmp_path, monkeypatch):
    # The task returns the entry of its configuration that the seed indexes, so seed 2 fails.
    claim = Claim(
        "x is positive",
        "x = 1",
        cells=lambda preset: {"only": Cell("operator:getitem", [{"x": 1}, {"x": 2}])},
        judge=lambda runs: Finding(graded(True, False), str([result["x"] for result in runs["only"]])),
    )
    monkeypatch.setattr(staircase, "CLAIM", claim)
    run = invoke("run", "staircase", "--seeds", "0,1,2", "--out", tmp_path, "--workers", 1)
    assert run.exit_code == 1
    assert "IndexError" in run.output
    (row,) = json.loads(invoke("scorecard", "staircase", "--results", tmp_path, "--json").output)
    assert (row["measured"], row["verdict"], row["seeds"]) == ("[1, 2]", "partly", [0, 1])
    assert "whole numbers" in invoke("run", "staircase", "--seeds", "a").output


def test_first_crossing():
    x, y = np.array([0.0, 10, 20]), np.array([0.1, 0.2, 0.6])
    assert [first_crossing(x, y, level) for level in (0, 0.4, 1)] == [-np.inf, pytest.approx(15), np.inf]
