"""Datasets that Minari itself writes, compared with what Minari reads back."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from closure_theory.data import load_episodes

minari = pytest.importorskip("minari")
gym = pytest.importorskip("gymnasium")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(params=["hdf5", "arrow", "parquet"])
def create(request, tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))

    def write(episodes, **spaces):
        buffers = [minari.data_collector.EpisodeBuffer(**episode) for episode in episodes]
        dataset = minari.create_dataset_from_buffers("log-v0", buffers, data_format=request.param, **spaces)
        return tmp_path / "log-v0", list(dataset.iterate_episodes())

    return write


def play(env, seed):
    env.action_space.seed(seed)
    log = {
        "observations": [env.reset(seed=seed)[0]],
        "actions": [],
        "rewards": [],
        "terminations": [],
        "truncations": [],
    }
    while not any(log["terminations"] + log["truncations"]):
        action = env.action_space.sample()
        observation, *outcome, _ = env.step(action)
        for values, value in zip(log.values(), [observation, action, *outcome], strict=True):
            values.append(value)
    return log


def test_cart_pole(create):
    env = gym.make("CartPole-v1", max_episode_steps=20)
    folder, expected = create([play(env, seed) for seed in range(12)], env=env)
    found = load_episodes(folder)
    assert len(found.observations) == 12 and found.discrete_actions and "layout: Minari" in found.notes
    for index, episode in enumerate(expected):
        assert_array_equal(found.observations[index], episode.observations)
        assert_array_equal(found.actions[index][:, 0], [*episode.actions, np.nan])
        assert_array_equal(found.rewards[index][:, 0], [*episode.rewards, np.nan])
        assert_array_equal(found.terminals[index], [*episode.terminations, False])


def test_nested_observations_with_jpeg_images(create):
    rng, box = np.random.default_rng(0), gym.spaces.Box
    space = gym.spaces.Dict(image=box(0, 255, (32, 32, 3), np.uint8), state=box(-9, 9, (2,), np.float64))
    observations = {"image": rng.integers(256, size=(6, 32, 32, 3), dtype=np.uint8), "state": rng.normal(size=(6, 2))}
    flags = {"terminations": [False] * 5, "truncations": [False] * 4 + [True]}
    episode = {"observations": observations, "actions": rng.normal(size=(5, 1)), "rewards": [0.5] * 5, **flags}
    folder, expected = create([episode] * 2, observation_space=space, action_space=box(-9, 9, (1,), np.float64))
    assert_array_equal(load_episodes(folder).observations, [observations["state"]] * 2)
    images = load_episodes(folder, observations="observations/image")
    assert images.frame_shape == (32, 32, 3)
    assert_array_equal(images.observations[1], expected[1].observations["image"].reshape(6, -1))
