import dataclasses

import numpy as np
import pandas as pd
import pytest

torch = pytest.importorskip("torch")

from closure_theory import suggest_targets  # noqa: E402
from closure_theory.data import Episodes  # noqa: E402
from closure_train import Head, blobs, collect_activations, fit, load_model, make_recipe, value_head, vectors  # noqa: E402
from closure_train.latents import filter_episodes  # noqa: E402
from closure_train.replay import EpisodeSource, checked_episodes  # noqa: E402
from closure_train.sources import TestbedSource  # noqa: E402

QUIET = {"progress": False, "device": "cpu"}


def logged(lengths, seed=0):
    """A point that its discrete actions push, in awkward units. The reward is the position arrived at."""
    rng, observations, actions, rewards = np.random.default_rng(seed), [], [], []
    for length in lengths:
        pushes = rng.choice([2.0, 7.0], size=(length, 1))
        position = rng.normal() + np.cumsum(np.where(pushes == 7, 0.5, -0.5), axis=0) - np.where(pushes == 7, 0.5, -0.5)
        pushes[-1] = np.nan
        observations.append(np.hstack([500 + 100 * position, np.ones((length, 1))]))
        actions.append(pushes)
        rewards.append(np.vstack([position[1:], [[np.nan]]]))
    return Episodes(observations, actions, rewards, discrete_actions=True)


def test_a_model_of_logged_episodes_predicts_in_their_units_and_reloads(tmp_path):
    episodes, path = logged([2, 3, 5, 6] * 30), tmp_path / "model.safetensors"
    result = fit(episodes, {"reward": "reward"}, steps=200, length=3, width=2, checkpoint=path, **QUIET)
    model = load_model(path)
    torch.testing.assert_close(model.state_dict(), result.model.state_dict())
    with torch.no_grad():
        state = model.start(torch.tensor([[500.0, 1.0]] * 2), noise=False)
        pushed = model.step(state, torch.tensor([[2.0], [7.0]]), noise=False)
        np.testing.assert_allclose(model.predict(pushed, "reward")[:, 0], [-0.5, 0.5], atol=0.25)
        np.testing.assert_allclose(model.decode(pushed)[:, 0], [450, 550], atol=25)
    fresh = logged([4, 1, 7] * 20, seed=1)
    assert result.audit(fresh, [episode[:, :1] for episode in fresh.observations]).r2[0] > 0.9
    whole = model.observe(
        *(torch.tensor(part[2][None]).float() for part in (fresh.observations, fresh.actions)), noise=False
    )
    np.testing.assert_allclose(result.latents(fresh, sample=False).z[2], whole.z[0].detach(), atol=1e-4)
    assert "head/reward" in repr(result)
    assert len(result.plot().lines) == 4
    with pytest.raises(ValueError, match="another run: its data"):
        fit(logged([5] * 9), {"reward": "reward"}, length=3, width=2, checkpoint=path, **QUIET)
    with pytest.raises(ValueError, match="not trained on"):
        result.audit()


def test_fit_is_seeded_and_resumes(tmp_path):
    def weights(seed, steps, **options):
        result = fit(
            blobs(size=16), value_head(1), seed=seed, steps=steps, decay=0, delay=0, ramp=0, **options, **QUIET
        )
        return torch.cat([parameter.flatten() for parameter in result.model.parameters()])

    weights(0, 2, checkpoint=tmp_path / "model")
    assert torch.equal(weights(0, 4), weights(0, 4, checkpoint=tmp_path / "model"))
    assert not torch.equal(weights(0, 4), weights(1, 4))


@pytest.mark.parametrize(
    ("recipe", "shape"), [("dreamer", (16, 16, 3)), ("episodes", (3, 20, 20)), ("episodes", (4, 4))]
)
def test_frames_of_bytes_train(recipe, shape):
    frames = np.random.default_rng(0).integers(256, size=(2, 3, *shape), dtype=np.uint8)
    result = fit(frames, recipe=recipe, deter=16, batch=2, steps=2, **QUIET)
    state = result.model.start(torch.tensor(frames[:, 0]).flatten(1).float())
    assert 64 < result.model.decode(state).mean() < 192


def test_a_file_and_its_suggested_targets_train(tmp_path):
    from closure_theory.data import load_episodes

    episodes = vectors(closure=1, distractors=1, size=3).episodes(1, 400)
    np.savez(tmp_path / "log.npz", observations=episodes.observations[0])
    suggested = suggest_targets(load_episodes(tmp_path / "log.npz").observations, 3, query=episodes.query, count=1)
    losses = fit(tmp_path / "log.npz", suggested, steps=60, warmup=0, length=2, **QUIET).history.losses
    assert losses[-1]["head/target"] < 0.5 * losses[0]["head/target"]


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    columns = {name: rng.normal(size=12) for name in ("x", "y", "reward")}
    return pd.DataFrame({**columns, "action": ["left", "right", "right"] * 4})


def test_a_list_of_tables_keeps_actions_and_rewards_out_of_the_observations(table):
    model = fit([table, table], "reward", steps=1, **QUIET).model
    assert (model.observation_shape, model.actions) == ((2,), 2)


def test_columns_and_text_actions_are_matched_by_name(table, tmp_path):
    trained = fit(table, steps=1, checkpoint=tmp_path / "model", **QUIET)
    # Its first episode meets "right" before "left".
    other = [table.iloc[1:], table]
    other = [part[["action", "y", "reward", "x"]] for part in other]
    found = filter_episodes(load_model(tmp_path / "model"), other, sample=False).z[1]
    np.testing.assert_allclose(found, trained.latents(table, sample=False).z[0], atol=1e-6)
    with pytest.raises(ValueError, match=r"lacks the columns.*x"):
        trained.latents(table.rename(columns={"x": "speed"}))


def test_a_checkpoint_tells_the_same_steps_in_other_episodes_apart(tmp_path):
    steps = np.random.default_rng(0).normal(size=(12, 2))
    fit(steps.reshape(2, 6, 2), steps=1, checkpoint=tmp_path / "model", **QUIET)
    with pytest.raises(ValueError, match="another run: its data"):
        fit(steps.reshape(3, 4, 2), steps=1, checkpoint=tmp_path / "model", **QUIET)
    with pytest.raises(IsADirectoryError, match="one file"):
        fit(steps, steps=1, checkpoint=tmp_path, **QUIET)


def test_the_model_takes_doubles_and_numpy_counts():
    steps = torch.randn(2, 3, 2, dtype=torch.float64)
    model = fit(steps, steps=1, **QUIET).model
    states = model.observe(steps, noise=False)
    torch.testing.assert_close(states.z, model.observe(steps.float(), noise=False).z)
    assert model.imagine(states.at(-1), np.int64(5)).z.shape[1] == 5


@pytest.mark.parametrize(("terminated", "last"), [(True, [4 + 0.2 * 8, 8]), (False, [4 + 0.2 * 8, np.nan])])
def test_values_start_from_the_reward_on_arrival_and_respect_cut_offs(terminated, last):
    rewards = np.array([[2.0], [4.0], [8.0], [np.nan]])
    episodes = Episodes([np.arange(4.0)[:, None]], rewards=[rewards], terminals=[np.array([0, 0, terminated, 0], bool)])
    source = EpisodeSource(checked_episodes(episodes), make_recipe("episodes"), {"v": value_head(discounts=(0, 0.2))})
    targets = source.draw(0, np.random.default_rng(0))["targets/v"][0]
    np.testing.assert_allclose(targets.T, [[np.nan, 2, 4, 8], [np.nan, 2 + 0.2 * 4 + 0.04 * 8, *last]], rtol=1e-6)


def test_testbed_values_and_shuffled_labels():
    heads = {"value": value_head(1, (0, 0.8)), "true": Head(1), "shuffled": Head(1, shuffle=True)}
    batch = TestbedSource(vectors(), make_recipe("vectors", batch=2000), heads).draw(0, np.random.default_rng(0))
    value, true, shuffled = (batch[f"targets/{name}"].reshape(8000, -1) for name in heads)
    np.testing.assert_allclose(value[:, :1], np.tanh(true), atol=1e-6)
    # A Gaussian input's covariance with a later reward decays as its own autocorrelation does.
    now, later = (true * value).mean(axis=0)
    assert later / now == pytest.approx(0.2 / (1 - 0.8 * 0.95), abs=0.04)
    assert abs(np.mean(true * shuffled)) < 0.05


@pytest.mark.parametrize(
    ("change", "heads", "message"),
    [
        ({"observations": [np.full((3, 1), np.nan)] * 2}, None, "observations must be finite.*episode 0"),
        ({"actions": [np.zeros((5, 1))] * 2}, None, "actions.*5"),
        ({}, "query", "the episodes have none"),
        ({}, 2, "on episodes"),
        ({}, [np.zeros((3, 1))], "the head 'target' has.*must match"),
        ({}, value_head(discounts=0.99), "cut off too soon"),
        ({}, [np.zeros((3, 0))] * 2, "has no targets"),
        ({"observations": [1e9 + np.arange(3.0)[:, None]] * 2}, None, "column 0 of observations varies by 0.816"),
        ({}, [1e9 + np.arange(3.0)[:, None]] * 2, "column 0 of the targets of 'target' varies"),
        ({}, Head("reward", weight=(1, 2)), "one for each of 1"),
    ],
)
def test_bad_episodes_are_named(change, heads, message):
    with pytest.raises(ValueError, match=message):
        fit(dataclasses.replace(logged([3, 3]), **change), heads, steps=1, **QUIET)


class Recurrent(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.ReLU(inplace=True), torch.nn.Dropout(0.5))
        self.cell, self.idle = torch.nn.LSTMCell(3, 4), torch.nn.Identity()

    def forward(self, x):
        state = None
        for step in self.embed(x).unbind(1):
            state = self.cell(step, state)
        return state[0]


def test_activations_come_from_any_module():
    model, x = Recurrent(), torch.randn(6, 5, 2)
    found = collect_activations(model, ["embed.0", "cell"], [x[:4].double().numpy(), {"x": x[4:]}])
    assert model.training
    assert not model.cell._forward_hooks
    np.testing.assert_allclose(found["embed.0"], model.embed[0](x).detach(), atol=1e-6)
    np.testing.assert_allclose(found["cell"][:, -1], model.eval()(x).detach(), atol=1e-6)
    for layer, message in (("cel", "its layers are embed"), ("idle", "did not run")):
        with pytest.raises(ValueError, match=message):
            collect_activations(model, layer, x)


def test_activations_have_episodes_first_and_may_differ_in_length():
    model, x = torch.nn.GRU(2, 3), torch.randn(6, 5, 2)
    expected = model(x.transpose(0, 1))[0].transpose(0, 1).detach()

    def collect(batches):
        return collect_activations(model, "", batches, forward=lambda batch: model(batch.transpose(0, 1)))[""]

    np.testing.assert_allclose(collect([x[:3], x[3:]]), expected, atol=1e-6)
    ragged = collect([x[:4], x[4:, :2]])
    assert [len(episode) for episode in ragged] == [5, 5, 5, 5, 2, 2]
    np.testing.assert_allclose(ragged[5], expected[5, :2], atol=1e-6)


def test_activations_that_have_no_time_axis_are_refused():
    recurrent, shared = torch.nn.GRU(2, 3), torch.nn.Tanh()
    packed = torch.nn.utils.rnn.pack_sequence([torch.ones(3, 2), torch.ones(2, 2)])
    with pytest.raises(ValueError, match="packed sequence"):
        collect_activations(recurrent, "", [packed], forward=recurrent)
    with pytest.raises(ValueError, match="ran 2 times"):
        collect_activations(torch.nn.Sequential(shared, torch.nn.Linear(2, 3), shared), "0", torch.ones(4, 2))
