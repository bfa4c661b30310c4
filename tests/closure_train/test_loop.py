import pytest

torch = pytest.importorskip("torch")

from closure_train.checkpoint import Checkpoint  # noqa: E402
from closure_train.loop import Diverged, optimise, optimise_together, seeded  # noqa: E402
from closure_train.schedule import Schedule  # noqa: E402


def make(seed=0, dropout=0.0):
    with seeded(seed):
        return torch.nn.Sequential(torch.nn.Dropout(dropout), torch.nn.Linear(3, 1))


def draw(step, rng):
    x = rng.normal(size=(16, 3))
    return {"x": x, "y": x @ [[1.0], [-2.0], [3.0]]}


def loss(model, batch):
    return {"loss": (model(batch["x"]) - batch["y"]).square().mean()}


@pytest.mark.parametrize("optimiser", ["adam", "sgd", "rmsprop"])
def test_it_finds_the_regression(optimiser):
    model, before = make(), torch.get_rng_state()
    schedule = Schedule(150, 0.1, decay=0.5, optimiser=optimiser, momentum=0.5)
    history = optimise(
        model, draw, loss, schedule, device="cpu", evaluate=lambda m: {"training": m.training}, evaluate_at=[0, 150]
    )
    torch.testing.assert_close(model[1].weight.data, torch.tensor([[1.0, -2.0, 3.0]]), atol=0.03, rtol=0)
    assert history.evaluations == [{"step": 0, "training": False}, {"step": 150, "training": False}]
    assert torch.equal(before, torch.get_rng_state())


def test_models_trained_together_equal_those_trained_alone():
    schedule = Schedule(15, 0.05, clip=5.0, optimiser="sgd", rates={"1.bias": 0.01})
    together = [make(seed) for seed in (1, 2)]
    optimise_together(together, [draw, draw], loss, schedule, seeds=[1, 2])
    for seed, model in zip((1, 2), together, strict=True):
        alone = make(seed)
        optimise(alone, draw, loss, schedule, seed=seed)
        torch.testing.assert_close(model.state_dict(), alone.state_dict())


def test_an_interrupted_run_resumes_exactly(tmp_path):
    def interrupted(step, rng):
        if step == 13:
            raise KeyboardInterrupt
        return draw(step, rng)

    schedule, saving = Schedule(20, 0.1, decay=0.5), {"checkpoint": tmp_path / "model", "checkpoint_every": 5}
    unbroken, resumed, steps = make(dropout=0.2), make(9, dropout=0.2), []
    history = optimise(unbroken, draw, loss, schedule)
    with pytest.raises(KeyboardInterrupt):
        optimise(make(dropout=0.2), interrupted, loss, schedule, **saving)
    assert (
        optimise(resumed, lambda step, rng: steps.append(step) or draw(step, rng), loss, schedule, **saving) == history
    )
    assert steps == list(range(10, 20))
    assert torch.equal(resumed[1].weight, unbroken[1].weight)
    with pytest.raises(ValueError, match="another run: its seed is 0, not 1"):
        optimise(make(), draw, loss, schedule, seed=1, **saving)
    with pytest.raises(ValueError, match="past the 5 steps"):
        optimise(make(), draw, loss, Schedule(5, 0.1, decay=0.5), **saving)


def test_divergence_stops_with_finite_weights():
    model = make()
    with pytest.raises(Diverged, match="Lower the learning rate"):
        optimise(model, draw, loss, Schedule(200, 1e3, optimiser="sgd"))
    assert model[1].weight.isfinite().all()


def test_pickles_and_newer_checkpoints_are_refused(tmp_path, monkeypatch):
    torch.save(make().state_dict(), tmp_path / "pickle")
    with pytest.raises(ValueError, match="pickles are never loaded"):
        Checkpoint.load(tmp_path / "pickle")
    monkeypatch.setattr("closure_train.checkpoint.FORMAT_VERSION", 2)
    Checkpoint(make().state_dict(), {}, {}).save(tmp_path / "newer")
    with pytest.raises(ValueError, match="format version 2"):
        Checkpoint.load(tmp_path / "newer")
