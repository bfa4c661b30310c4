from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

torch = pytest.importorskip("torch")

from closure_theory.processes import FactoredProcess, mess3, optimal_loss  # noqa: E402
from closure_train import Cell, Schedule, SequenceConfig, fit_sequence_model, run_cells  # noqa: E402
from closure_train.models.sequence import Transformer  # noqa: E402

PROCESS = mess3(0.05, 0.85)
TINY = SequenceConfig(width=16, layers=1, head_width=8, length=5, batch=32, schedule=Schedule(6, 1e-2))


def fit(config, **options):
    return fit_sequence_model(PROCESS, config, evaluation_batch=200, device="cpu", **options)


@pytest.mark.parametrize(
    ("architecture", "labels"), [("transformer", "soft"), ("transformer", "sampled"), ("rnn", "soft"), ("lstm", "soft")]
)
def test_models_learn_the_beliefs_from_the_past_alone(architecture, labels):
    config = replace(TINY, architecture=architecture, labels=labels, schedule=Schedule(150, 1e-2, decay=0.5))
    found = fit(config, evaluate_at=[0])
    first, last = found.history.evaluations
    assert 0 < last["gap"] < 0.03 < first["gap"]
    assert last["r2"][0] > last["last_token_r2"][0]
    assert found.history.losses[-1]["loss"] == pytest.approx(optimal_loss(PROCESS, 5).mean + last["gap"], abs=0.05)
    activations = found.activations([[0, 1, 2, 0], [0, 1, 0, 1]])
    assert_allclose(activations[0, :2], activations[1, :2], atol=1e-5)
    assert np.abs(activations[0, 2] - activations[1, 2]).max() > 0.01


def test_the_papers_transformer():
    config = SequenceConfig.paper()
    model = Transformer(432, config)
    block = 4 * (120 * 120 + 120) + 2 * 120 * 480 + 480 + 120 + 4 * 120
    assert sum(p.numel() for p in model.parameters()) == 4 * block + (433 + 8 + 2) * 120 + 121 * 432
    assert model.embed.weight.std().item() == pytest.approx(0.073, rel=0.02)
    assert (config.batch, config.schedule.steps, config.labels) == (25_000, 500_000, "sampled")
    assert SequenceConfig.paper("rnn", width=256).layers == 2


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    path = tmp_path / "run.safetensors"
    fit(replace(TINY, schedule=Schedule(3, 1e-2)), checkpoint=path)
    assert fit(TINY, checkpoint=path).history.evaluations[-1]["gap"] == fit(TINY).history.evaluations[-1]["gap"]
    assert "after 6 updates on sampled labels" in repr(fit(TINY, checkpoint=path))
    with pytest.raises(ValueError, match="another run: its process"):
        fit_sequence_model(mess3(), TINY, checkpoint=path)


def test_cells_record_curves_and_geometry():
    training = replace(TINY, labels="soft", bfloat16=True, length=3)
    config = {"training": training, "noise": "feedback", "epsilon": 0.1, "evaluate_at": [0], "geometry": True}
    outcome = run_cells([Cell("closure_train.sequences:five_factor_run", config)], workers=1, progress=False)
    assert not outcome.failures
    (result,) = (record["result"] for record in outcome.records.values())
    assert result["step"] == [0, 6]
    assert np.shape(result["r2"]) == (2, 5)
    assert np.shape(result["beliefs"]["recovered"]) == (400, 10)
    assert result["subspaces"] != result["untrained_subspaces"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SequenceConfig(width=100), "head_width must divide width"),
        (lambda: SequenceConfig(labels="hard"), "labels must be one of"),
        (lambda: fit(TINY).activations(np.zeros((1, 5))), "at most 4 tokens"),
        (lambda: fit(TINY).activations([[3]]), "token 3 at sequence 0"),
        (lambda: fit_sequence_model(FactoredProcess([mess3()] * 20)), "3,486,784,401 tokens"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
