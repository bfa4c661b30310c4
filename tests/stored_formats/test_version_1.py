"""The files in version_1/ were written by release 0.1.0. Later releases must open them, so never rewrite them."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from closure_theory.ceiling import load_targets
from closure_train import Cell, Head, run_cells

STORED = Path(__file__).with_name("version_1")
# Whole numbers, so that every platform gives the checkpoint the same data.
STEPS = (np.arange(24.0) ** 2 % 11).reshape(2, 6, 2)
TINY = {"width": 1, "deter": 2, "hidden": 2, "head_hidden": 2, "progress": False, "device": "cpu"}


def test_a_record_is_found_and_its_cell_is_not_run_again(tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    cell = Cell("operator:getitem", [{"rank": 2, "r2": [0.5, 0.25]}], 0)
    record = run_cells([cell], tmp_path, workers=1).records[cell.key]
    assert record["result"] == {"rank": 2, "r2": [0.5, 0.25]}
    assert record["versions"]["closure-theory"] == "0.1.0"
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(path.name for path in STORED.iterdir())


def test_a_checkpoint_predicts_as_it_did_and_resumes(tmp_path):
    torch = pytest.importorskip("torch")
    from closure_train import fit, load_model

    path = shutil.copy(STORED / "model.safetensors", tmp_path)
    model = load_model(path)
    with torch.no_grad():
        last = model.observe(torch.tensor(STEPS), noise=False).at(-1)
        np.testing.assert_allclose(last.z[:, 0], [0.6771554, 0.6770385], rtol=1e-4)
        np.testing.assert_allclose(model.predict(last)[:, 0], [3.895497, 3.895497], rtol=1e-4)
        np.testing.assert_allclose(model.decode(last)[0], [3.6693, 3.815199], rtol=1e-4)
    resumed = fit(STEPS, Head(STEPS[..., :1], limit=3), steps=3, checkpoint=path, **TINY)
    assert [row["step"] for row in resumed.history.losses] == [1, 2, 3]


def test_saved_targets_are_read_and_applied_as_they_were():
    targets = load_targets(STORED / "targets.npz")
    assert (targets.count, targets.horizon, [len(rows) for rows in targets.targets]) == (1, 2, [40, 40])
    assert targets.targets[1][0, 0] == pytest.approx(-1.055317, rel=1e-5)
    (applied,), (valid,) = targets.transform(STEPS[0, :, :1])
    assert valid.tolist() == [True] * 4 + [False] * 2
    np.testing.assert_allclose(applied[:2, 0], [1.805844, 1.624625], rtol=1e-5)
