import sys

import numpy as np
import pytest

from closure_theory.control.rollouts import collect_episodes, episode_returns
from closure_theory.control.simulators import import_simulator
from closure_theory.data.episodes import Episodes

gymnasium = pytest.importorskip("gymnasium")
spaces = gymnasium.spaces


class Counter(gymnasium.Env):
    """Adds each action to a buffer that it hands out again and again, and never ends."""

    observation_space = spaces.Box(-np.inf, np.inf, (1,))
    action_space = spaces.Box(-1.0, 1.0, (1,))
    closed = False

    def reset(self, *, seed=None, options=None):
        self.total = np.zeros(1, np.float32)
        return self.total, {}

    def step(self, action):
        self.total += action
        return self.total, float(action[0]), False, False, {}

    def close(self):
        self.closed = True


def test_an_action_follows_its_observation_and_earns_its_reward():
    episodes = collect_episodes(Counter, 2, max_steps=5, action_repeat=3, query=lambda env: env.total)
    for seen, actions, rewards, query in zip(
        episodes.observations, episodes.actions, episodes.rewards, episodes.query, strict=True
    ):
        assert seen.shape == (6, 1)
        np.testing.assert_allclose(np.diff(seen, axis=0), 3 * actions[:-1], atol=1e-5)
        np.testing.assert_allclose(rewards[:-1], 3 * actions[:-1], atol=1e-5)
        np.testing.assert_array_equal(query, seen)
        assert np.isnan(actions[-1]).all() and np.isnan(rewards[-1]).all()
    np.testing.assert_allclose(episode_returns(episodes), [seen[-1, 0] for seen in episodes.observations], atol=1e-5)


def test_equal_seeds_give_equal_starts_under_any_policy():
    random = collect_episodes("Pendulum-v1", 3, max_steps=4, rng=5)
    again = collect_episodes("Pendulum-v1", 2, max_steps=4, rng=5)
    still = collect_episodes("Pendulum-v1", 3, policy=lambda seen: np.zeros(1, np.float32), max_steps=4, rng=5)
    np.testing.assert_array_equal(random.observations[:2], again.observations)
    np.testing.assert_array_equal(np.array(random.observations)[:, 0], np.array(still.observations)[:, 0])
    assert len({seen[0, 0] for seen in random.observations}) == 3


def test_a_fall_is_terminal_and_a_time_out_is_not():
    fell, cut = collect_episodes("CartPole-v1", 1), collect_episodes("CartPole-v1", 1, max_steps=3)
    assert np.flatnonzero(fell.terminals[0]).tolist() == [len(fell.observations[0]) - 2]
    assert not cut.terminals[0].any()
    assert fell.discrete_actions and set(map(tuple, fell.actions[0][:-1])) == {(0, 1), (1, 0)}


@pytest.mark.parametrize(("name", "columns"), [("FrozenLake-v1", 16), ("Blackjack-v1", 32 + 11 + 2)])
def test_discrete_and_nested_observations_become_columns(name, columns):
    assert collect_episodes(name, 2).observations[0].shape[1] == columns


def test_text_is_left_out_with_a_note():
    pytest.importorskip("minigrid")
    episodes = collect_episodes("MiniGrid-Empty-5x5-v0", 1, max_steps=3)
    assert episodes.observations[0].shape == (4, 4 + 7 * 7 * 3)
    assert "'mission'" in episodes.notes[0]


def test_an_endless_environment_stops_with_a_note_and_stays_open():
    env = Counter()
    episodes = collect_episodes(env, 1, policy=lambda seen: np.zeros(1, np.float32))
    assert len(episodes.observations[0]) == 10_001 and "max_steps" in episodes.notes[0]
    assert not env.closed


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="'Pendlum-v1' cannot be made"):
        collect_episodes("Pendlum-v1")
    with pytest.raises(TypeError, match="env must be"):
        collect_episodes(3)
    with pytest.raises(ValueError, match="episodes must be"):
        collect_episodes(Counter, 0)
    with pytest.raises(ValueError, match="no rewards"):
        episode_returns(Episodes([np.zeros((2, 1))]))
    ragged = Counter()
    ragged.observation_space = spaces.Sequence(spaces.Discrete(2))
    with pytest.raises(ValueError, match="no fixed numeric size"):
        collect_episodes(ragged)


@pytest.mark.parametrize(
    ("module", "extra"), [("gymnasium", "gym"), ("minigrid", "minigrid"), ("dm_control", "dm-control")]
)
def test_a_missing_simulator_gives_the_install_command(monkeypatch, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf"pip install '\.\[{extra}\]'"):
        import_simulator(module)
