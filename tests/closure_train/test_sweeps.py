import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

pytest.importorskip("torch")

from closure_train import Experiment, Head, blobs, make_recipe, run_cells, sweep, value_head, vectors

QUIET = {"workers": 1, "progress": False}


def test_trained_ranks_are_the_predicted_ones():
    result = sweep(vectors(), d=[0, 1, 3], width=4, weight=[0.5, 16], seeds=7, steps=250, **QUIET)
    assert [row["predicted_rank"] for row in result.rows] == [0, 0, 0, 1, 0, 3]
    assert [row["rank"] for row in result.rows] == [0, 0, 0, 1, 0, 3]
    assert min(result.rows[-1]["r2"][:3]) > 0.75
    assert result.rows[0]["reconstruction_error"] < result.rows[-1]["reconstruction_error"] < 1
    assert "as predicted in 6 of 6 cells" in repr(result)
    assert len(result.to_frame()) == len(result.to_dict()["rows"]) == 6
    assert [round(y) for y in result.plot().lines[-1].get_ydata()] == [0, 1, 3]


def test_a_killed_sweep_resumes_without_losing_or_repeating_a_cell(tmp_path):
    options = {"d": 1, "width": [1, 2, 3, 4], "seeds": 0, "steps": 40, "out": str(tmp_path), **QUIET}
    code = f"from closure_train import sweep, vectors; sweep(vectors(), **{options!r})"
    with subprocess.Popen([sys.executable, "-c", code]) as process:
        while process.poll() is None and not any(tmp_path.glob("*.json")):
            time.sleep(0.01)
        process.kill()
    finished = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*.json")}
    assert 0 < len(finished) < 4
    result = sweep(vectors(), **options)
    assert [row["width"] for row in result.rows] == [1, 2, 3, 4]
    assert len(list(tmp_path.glob("*.json"))) == 4
    assert {path: path.stat().st_mtime_ns for path in finished} == finished


def test_a_cell_does_not_depend_on_its_company():
    options = {"d": 2, "steps": 5, "head": value_head(3, (0, 0.5, 0.7)), "latent": "gaussian", "progress": False}
    together = sweep(blobs(size=16), seeds=[0, 1], workers=1, **options)
    with ThreadPoolExecutor(2) as executor:
        apart = sweep(blobs(size=16), seeds=[0, 1], workers=2, executor=executor, **options)
    np.testing.assert_allclose([row["r2"] for row in apart.rows], [row["r2"] for row in together.rows], atol=1e-4)
    assert together.rows[0]["r2"] != together.rows[1]["r2"]


def test_a_diverging_cell_stops_no_other():
    with pytest.warns(RuntimeWarning, match="1 cell failed.*diverged"):
        result = sweep(vectors(), d=1, weight=[1, 1e39], seeds=0, steps=2, **QUIET)
    assert [row["weight"] for row in result.rows] == [1]
    assert [failure["weight"] for failure in result.failures] == [1e39]


def test_a_sweep_takes_bare_targets():
    result = sweep(vectors(), head=np.eye(4)[2:], weight=16, seeds=0, steps=1, **QUIET)
    assert [np.flatnonzero(np.greater(row["predicted_r2"], 0.5)).tolist() for row in result.rows] == [[2], [2, 3]]


def test_a_curve_is_recorded_on_request():
    cell = Experiment(vectors(), Head(1), make_recipe("vectors", steps=4), curve=2).cell()
    curve = run_cells([cell], **QUIET).records[cell.key]["result"]["curve"]
    assert curve["step"] == [2, 4]
    assert np.shape(curve["r2"]) == (2, 4)


@pytest.mark.parametrize(("options", "message"), [({"d": 5}, "d must be at most"), ({"width": []}, "at least one")])
def test_a_bad_grid_is_refused_before_training(options, message):
    with pytest.raises(ValueError, match=message):
        sweep(vectors(), **options)
