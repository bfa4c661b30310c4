import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from closure_train.cells import run_cells
from closure_train.records import Cell, read_record

TASKS = """
import os

def square(config, seed):
    if config["x"] == "raise":
        raise ArithmeticError("no square")
    if config["x"] == "die":
        os._exit(1)
    with open(config["log"], "a") as log:
        log.write(f"{config['x']}\\n")
    return {"y": config["x"] ** 2 + seed, "pid": os.getpid()}

def squares(configs, seeds):
    return [square(config, seed) | {"together": len(seeds)} for config, seed in zip(configs, seeds)]
"""


@pytest.fixture
def cell(tmp_path, monkeypatch):
    (tmp_path / "square_tasks.py").write_text(TASKS)
    monkeypatch.syspath_prepend(tmp_path)

    def make(x, seed=0, group=None):
        task = "square_tasks:squares" if group else "square_tasks:square"
        return Cell(task, {"x": x, "log": str(tmp_path / "log")}, seed, group)

    return make


def results(outcome, cells, name="y"):
    return [outcome.records[cell.key]["result"][name] for cell in cells]


def test_key_follows_the_configuration_not_its_spelling():
    key = Cell("m:f", {"a": 8, "b": (1, 2)}).key
    assert key == Cell("m:f", {"b": [1.0, 2.0], "a": 8.0}, group="other").key
    others = [
        Cell("m:f", {"a": 9, "b": (1, 2)}),
        Cell("m:f", {"a": 8, "b": (1, 2)}, 1),
        Cell("n:f", {"a": 8, "b": (1, 2)}),
    ]
    assert key not in [other.key for other in others]


def test_finished_cells_are_kept_and_not_repeated(cell, tmp_path):
    run_cells([cell(2), cell(2)], tmp_path / "out", workers=1)
    cells = [cell(2), cell(3, seed=1)]
    assert results(run_cells(cells, tmp_path / "out", workers=1), cells) == [4, 10]
    assert (tmp_path / "log").read_text().split() == ["2", "3"]
    record = read_record(cells[1], tmp_path / "out")
    assert (record["format_version"], record["seed"]) == (1, 1)
    assert {"python", "numpy", "closure-theory"} <= record["versions"].keys()
    assert len(list((tmp_path / "out").iterdir())) == 2


def test_a_group_runs_together_and_survives_a_bad_member(cell):
    good, bad = [cell(x, group="g") for x in (1, 2, 3)], cell("raise", group="g")
    assert results(run_cells(good, workers=1), good, "together") == [3, 3, 3]
    outcome = run_cells([*good, bad], workers=1)
    assert results(outcome, good) == [1, 4, 9]
    assert "no square" in outcome.failures[bad.key]


def test_a_dying_process_loses_only_its_own_cell(cell, tmp_path):
    good = [cell(x) for x in range(4)]
    outcome = run_cells([cell("die"), cell("raise"), *good], tmp_path / "out", workers=2)
    assert results(outcome, good) == [0, 1, 4, 9]
    assert outcome.failures.keys() == {cell("die").key, cell("raise").key}
    assert read_record(cell("die"), tmp_path / "out") is None


def test_any_executor_serves(cell):
    cells = [cell(x) for x in range(3)]
    with ThreadPoolExecutor(2) as executor:
        assert results(run_cells(cells, executor=executor), cells) == [0, 1, 4]


def test_a_dask_cluster_serves(cell, tmp_path):
    distributed = pytest.importorskip("distributed")
    cells = [cell(x) for x in range(3)]
    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(local_directory=tmp_path, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        outcome = run_cells([cell("raise"), *cells], tmp_path / "out", executor=client.get_executor())
    assert results(outcome, cells) == [0, 1, 4]
    assert os.getpid() not in results(outcome, cells, "pid")
    assert len(outcome.failures) == 1
    assert len(list((tmp_path / "out").iterdir())) == 3


@pytest.mark.parametrize(
    ("content", "message"),
    [(json.dumps({"format_version": 2}), "upgrade"), ("[]", "no format version"), ('{"format', "damaged")],
)
def test_unreadable_records_are_refused(cell, tmp_path, content, message):
    (tmp_path / f"{cell(1).key}.json").write_text(content)
    with pytest.raises(ValueError, match=message):
        run_cells([cell(1)], tmp_path, workers=1)


def test_a_task_of_a_script_runs_on_local_processes():
    code = """
from closure_train import Cell, run_cells
def double(config, seed):
    return {"twice": 2 * seed}
outcome = run_cells([Cell("__main__:double", {}, seed) for seed in (1, 2)], workers=2, progress=False)
print(sorted(record["result"]["twice"] for record in outcome.records.values()))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[2, 4]"
