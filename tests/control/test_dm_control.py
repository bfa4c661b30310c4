import numpy as np
import pytest

from closure_theory.control.rollouts import collect_episodes

pytest.importorskip("gymnasium")
suite = pytest.importorskip("dm_control.suite")


def test_cheetah_matches_the_suite_stepped_by_hand():
    from closure_theory.control.dm_control import DMControl
    from closure_theory.control.rollouts import episode_seeds

    episodes = collect_episodes(lambda: DMControl("cheetah", "run"), 1, action_repeat=2, rng=3)
    assert episodes.observations[0].shape == (501, 17) and not episodes.terminals[0].any()
    raw = suite.load("cheetah", "run", task_kwargs={"random": int(episode_seeds(1, 3)[0, 0])})
    raw.reset()
    moments = [raw.step(action) for action in episodes.actions[0][:-1].repeat(2, axis=0)]
    last = moments[-1].observation
    np.testing.assert_allclose(episodes.observations[0][-1], np.r_[last["position"], last["velocity"]], atol=1e-5)
    np.testing.assert_allclose(
        episodes.rewards[0][:-1, 0], np.reshape([m.reward for m in moments], (-1, 2)).sum(axis=1)
    )
