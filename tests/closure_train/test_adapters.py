# ruff: noqa: E402
import numpy as np
import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("gymnasium")

from closure_theory.control.evaluation import encode_episodes, evaluate_model
from closure_theory.control.planning import Planner, plan_episodes
from closure_theory.control.rollouts import collect_episodes, episode_returns
from closure_train import fit
from closure_train.adapters.rssm import control_heads, from_rssm
from closure_train.adapters.torch_model import from_torch
from closure_train.envs.control import Oscillators, TransientCue, TrueOscillators

PLANNER = Planner(horizon=5, candidates=32, elites=4, iterations=2, gamma=0.7)


@pytest.fixture(scope="module")
def logged():
    return collect_episodes(Oscillators, 100, query=lambda env: env.closure)


@pytest.fixture(scope="module")
def trained(logged):
    sizes = {"width": 4, "deter": 16, "hidden": 32, "head_hidden": 32, "length": 3, "reconstruction": 64}
    return fit(logged, control_heads(logged, gamma=0.7), steps=300, learning_rate=1e-2, progress=False, **sizes)


def test_a_trained_model_closes_most_of_the_gap_to_the_true_dynamics(trained):
    random = episode_returns(collect_episodes(Oscillators, 8, rng=1)).mean()
    learned, true = (
        episode_returns(plan_episodes(Oscillators, model, 8, planner=PLANNER, rng=1)).mean()
        for model in (from_rssm(trained.model), TrueOscillators(Oscillators()))
    )
    assert true > random / 3
    assert (learned - random) / (true - random) > 0.8


def test_the_adapter_filters_and_steps_as_the_model_does(trained, logged):
    model, own = from_rssm(trained.model), trained.latents(logged, sample=False)
    latents = encode_episodes(model, logged)
    np.testing.assert_allclose(latents, np.concatenate([own.h, own.z], axis=-1), atol=1e-4)
    latent, action = latents[0][:-1], logged.actions[0][:-1]
    expected = model.step(latent, -action)
    model.reward(latent, action)
    np.testing.assert_array_equal(model.step(latent, -action), expected)
    reused = action.astype(np.float32)
    latent = latent.astype(np.float32)
    model.reward(latent, reused)
    reused *= -1
    np.testing.assert_array_equal(model.step(latent, reused), expected)
    assert evaluate_model(model, logged, horizon=1, gamma=0.7).means["reward error"] < 0.8


def test_a_model_without_heads_says_what_it_lacks(logged):
    with pytest.raises(TypeError, match="found no reward, value"):
        evaluate_model(from_rssm(fit(logged, steps=1, progress=False).model), logged)


def test_the_true_dynamics_leave_only_the_noise(logged):
    true = TrueOscillators(Oscillators())
    closure, actions = np.concatenate(logged.query), np.concatenate(logged.actions)
    known = np.isfinite(actions[:, 0])
    surprise = np.roll(closure, -1, axis=0)[known] - true.step(closure, actions)[known]
    np.testing.assert_allclose(np.cov(surprise.T), (1 - 0.95**2 - 0.25 / 6) * np.eye(4), atol=0.005)
    assert abs((np.concatenate(logged.rewards)[:, 0] - true.reward(closure, actions))[known].mean()) < 0.03


def test_the_cue_is_shown_and_then_gone():
    episodes = collect_episodes(lambda: TransientCue(shown=2, steps=4), 20, query=lambda env: env.cue)
    first_channel, cue = np.array(episodes.observations)[..., 0], np.array(episodes.query)[..., 0]
    np.testing.assert_allclose(first_channel, cue * [1, 1, 0, 0, 0], atol=0.2)


def test_a_module_runs_in_eval_mode_and_its_dtype_and_is_left_as_it_was():
    module = torch.nn.Sequential(torch.nn.Linear(3, 50), torch.nn.Dropout(0.5)).double()
    latent = from_torch(module, encode=module).encode(np.ones((2, 3), np.float32))
    assert torch.equal(latent, module[0](torch.ones(2, 3).double())) and not latent.requires_grad
    assert module[1].training
    with pytest.raises(ValueError, match="found 'dynamics'"):
        from_torch(module, dynamics=module)
