from types import SimpleNamespace

import numpy as np
import pytest
import scipy.linalg

from closure_theory.control.planning import Planner, plan_episodes
from closure_theory.control.rollouts import collect_episodes, episode_returns

gymnasium = pytest.importorskip("gymnasium")
spaces = gymnasium.spaces

A, B = np.array([[1.0, 0.3], [0.0, 1.0]]), np.array([[0.0], [0.3]])
RICCATI = scipy.linalg.solve_discrete_are(A, B, np.eye(2), np.eye(1))
GAIN = np.linalg.solve(1 + B.T @ RICCATI @ B, B.T @ RICCATI @ A)


def regulator(**changes):
    methods = {
        "encode": lambda seen: seen,
        "step": lambda state, action: state @ A.T + action @ B.T,
        "reward": lambda state, action: -(state**2).sum(axis=1) - action[:, 0] ** 2,
        "value": lambda state: -(state @ RICCATI * state).sum(axis=1),
    }
    return SimpleNamespace(**methods | changes)


class Regulated(gymnasium.Env):
    observation_space = spaces.Box(-np.inf, np.inf, (2,), np.float64)
    action_space = spaces.Box(-3.0, 5.0, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.np_random.uniform(-1, 1, 2)
        return self.state, {}

    def step(self, action):
        reward = regulator().reward(self.state[None], action[None])[0]
        self.state = A @ self.state + B @ action
        return self.state, reward, False, False, {}


class Lock(gymnasium.Env):
    """Opens, and ends, once the keys 7, 5, 6 have been pressed in turn. It shows its progress only at the start."""

    observation_space = spaces.Box(0, 3, (1,))
    action_space = spaces.Discrete(3, start=5)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.progress = int(self.np_random.integers(3))
        return np.float32([self.progress]), {}

    def step(self, action):
        self.progress = self.progress + 1 if action == (7, 5, 6)[self.progress] else 0
        return np.float32([0]), float(self.progress == 3), self.progress == 3, False, {}


class LockModel:
    def encode(self, seen):
        return seen

    def step(self, progress, action):
        return (progress + 1) * (action.argmax(axis=1) == np.array([2, 0, 1, -1])[progress[:, 0].astype(int)])[:, None]

    def reward(self, progress, action):
        return self.step(progress, action) == 3

    def correct(self, predicted, seen):
        return predicted


@pytest.mark.parametrize("options", [{"method": "cem"}, {"method": "mppi", "execute": "elite"}])
def test_planning_finds_the_linear_quadratic_regulator(options):
    planner = Planner(horizon=3, iterations=8, gamma=1.0, min_std=0.001, **options)
    episodes = plan_episodes(Regulated, regulator(), 4, planner=planner, max_steps=25)
    seen, actions = np.array(episodes.observations), np.array(episodes.actions)
    np.testing.assert_allclose(actions[:, :-1], -seen[:, :-1] @ GAIN.T, atol=0.15)
    np.testing.assert_allclose(episode_returns(episodes), regulator().value(seen[:, 0]), rtol=0.02, atol=0.01)


def test_the_policy_proposes_candidates():
    model = regulator(policy=lambda state, noise: -state @ GAIN.T)
    planner = Planner(horizon=3, candidates=4, elites=1, iterations=1, proposals=1, gamma=1.0)
    episodes = plan_episodes(Regulated, model, 3, planner=planner, max_steps=4)
    np.testing.assert_allclose(episodes.actions[2][:-1], -episodes.observations[2][:-1] @ GAIN.T, atol=1e-5)


def test_an_episode_does_not_depend_on_its_batch_and_starts_as_a_random_one_does():
    planner = Planner(horizon=3, candidates=1024, iterations=1)
    together = plan_episodes(Regulated, regulator(), 3, planner=planner, max_steps=3, rng=4)
    in_turn = plan_episodes(Regulated(), regulator(), 3, planner=planner, max_steps=3, rng=4)
    np.testing.assert_allclose(together.actions, in_turn.actions, atol=1e-5)
    random = collect_episodes(Regulated, 3, max_steps=3, rng=4)
    np.testing.assert_array_equal(np.array(together.observations)[:, 0], np.array(random.observations)[:, 0])


def test_a_recurrent_model_opens_a_lock_in_the_fewest_discrete_steps():
    planner = Planner(horizon=3, elites=2, gamma=0.9, terminal_value=False)
    episodes = plan_episodes(Lock, LockModel(), 8, planner=planner, max_steps=6)
    starts = [int(seen[0, 0]) for seen in episodes.observations]
    assert set(starts) == {0, 1, 2}
    assert [len(seen) - 1 for seen in episodes.observations] == [3 - start for start in starts]
    assert episode_returns(episodes).tolist() == [1] * 8


def test_diverged_candidates_are_never_chosen():
    model = regulator(reward=lambda state, action: np.where(action[:, 0] < 4.5, np.nan, 0.0))
    episodes = plan_episodes(Regulated, model, 2, planner=Planner(horizon=1, elites=100), max_steps=3)
    assert np.nanmin(episodes.actions) >= 4.5


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"value": None}, TypeError, "found no value"),
        ({"step": lambda state, action: state[:, :1]}, ValueError, r"model.step must return shape \(128, 2\)"),
        ({"reward": lambda state, action: 0.0}, ValueError, "model.reward must return"),
        ({"value": lambda state: state[:, 0] * np.nan}, ValueError, "NaN or infinite return"),
    ],
)
def test_a_faulty_model_is_named(changes, error, message):
    with pytest.raises(error, match=message):
        plan_episodes(Regulated, regulator(**changes), 1, max_steps=1)


def test_bad_settings_are_named():
    with pytest.raises(ValueError, match="elites must be at most"):
        Planner(candidates=8)
    with pytest.raises(ValueError, match="method must be one of"):
        Planner(method="random")
    env = Regulated()
    env.action_space = spaces.Box(-np.inf, np.inf, (1,))
    with pytest.raises(ValueError, match="bounded Box"):
        plan_episodes(env, regulator())
