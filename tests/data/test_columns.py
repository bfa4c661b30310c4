import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from closure_theory.data import load_episodes

VALUES = np.random.default_rng(5).normal(size=(40, 4))
FRAME = pd.DataFrame(VALUES, columns=["joint_a", "joint_b", "Speed, left", "u"])


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ("joint_b, u", [1, 3]),
        ("U", [3]),
        ("Speed, left", [2]),
        ("joint_*", [0, 1]),
        ("0,2-3", [0, 2, 3]),
        ("1:3", [1, 2]),
        (-1, [3]),
        (["u", 0], [3, 0]),
        (slice(None, None, 2), [0, 2]),
        (range(2), [0, 1]),
        ("observations", [0, 1, 2, 3]),
    ],
)
def test_ways_to_choose_a_query(columns, expected):
    episodes = load_episodes(FRAME, query=columns)
    assert_array_equal(episodes.query, [VALUES[:, expected]])
    assert episodes.names["query"] == tuple(FRAME.columns[expected])
    assert_array_equal(episodes.observations, [VALUES])


def test_actions_and_extra_roles_leave_the_observations():
    episodes = load_episodes(FRAME, actions="u", extra={"latent": "joint_*"})
    assert episodes.names["observations"] == ("Speed, left",)
    assert_array_equal(episodes.extra["latent"], [VALUES[:, :2]])
    assert not episodes.discrete_actions
    assert "latent (2): joint_a, joint_b" in repr(episodes)


def test_keys_groups_and_parts_of_arrays():
    arrays = {"obs": VALUES, "dyn/deter": VALUES[:, :2] + 1, "dyn/stoch": VALUES.reshape(40, 2, 2) + 2}
    episodes = load_episodes(arrays, query="obs[0,2:4]", extra={"latent": "dyn"})
    assert episodes.names["query"] == ("obs[0]", "obs[2]", "obs[3]")
    assert_array_equal(episodes.query, [VALUES[:, [0, 2, 3]]])
    assert_array_equal(episodes.extra["latent"], [np.hstack([VALUES[:, :2] + 1, VALUES + 2])])


def test_actions_in_words_become_indicators():
    episodes = load_episodes(FRAME.assign(action=["left", "right", "right", None] * 10))
    assert episodes.names["actions"] == ("action=left", "action=right") and episodes.discrete_actions
    assert_array_equal(episodes.actions[0][:4], [[1, 0], [0, 1], [0, 1], [np.nan, np.nan]])
    assert load_episodes(FRAME.assign(action=1), actions="none").actions is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"query": "joint_c"}, "query: the data frame has no column 'joint_c'. Did you mean 'joint_"),
        ({"actions": 4}, "no column at 4; positions count from 0 to 3"),
        ({"query": "2-99999999999"}, "no column at 2-99999999999"),
        ({"actions": "0-3"}, "no column to observe"),
        ({"alignment": "early"}, "must be one of 'after', 'before'"),
        ({"extra": {"query": 0}}, "an argument of its own"),
        ({"query": VALUES}, "must be column names or positions"),
    ],
)
def test_a_bad_choice_says_what_there_is(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        load_episodes(FRAME, **options)


def test_a_second_file_follows_the_episodes_of_the_first(tmp_path):
    frame = FRAME.assign(episode=np.arange(40) // 20)
    latent = np.column_stack([np.arange(40), VALUES])
    np.save(tmp_path / "z.npy", latent)
    np.savez(tmp_path / "model.npz", z=latent.reshape(2, 20, 5), h=np.zeros((2, 20, 3)))
    for where in (tmp_path / "z.npy", f"{tmp_path}/model.npz:z"):
        episodes = load_episodes(frame, extra={"latent": where})
        assert_array_equal(episodes.extra["latent"], latent.reshape(2, 20, 5))
        assert episodes.names["latent"][0] == "z[0]"
    assert len(load_episodes(FRAME, query=f"{tmp_path}/model.npz:z").observations) == 2


def test_a_second_file_is_sorted_with_the_first(tmp_path):
    np.save(tmp_path / "z.npy", VALUES)
    episodes = load_episodes(FRAME.assign(env=np.arange(40) % 2), extra={"latent": tmp_path / "z.npy"})
    assert_array_equal(episodes.extra["latent"], [VALUES[::2], VALUES[1::2]])


def test_a_second_file_with_a_row_for_each_action_costs_the_last_steps(tmp_path):
    np.save(tmp_path / "z.npy", VALUES[:38])
    episodes = load_episodes(FRAME.assign(episode=np.arange(40) // 20), extra={"latent": tmp_path / "z.npy"})
    assert_array_equal(episodes.extra["latent"], VALUES[:38].reshape(2, 19, 4))
    assert_array_equal(episodes.observations, VALUES.reshape(2, 20, 4)[:, :19])


@pytest.mark.parametrize(("shape", "message"), [((35, 2), "each of 40 steps"), ((5, 8, 2), "start on other rows")])
def test_a_second_file_that_does_not_fit_is_refused(tmp_path, shape, message):
    np.save(tmp_path / "z.npy", np.ones(shape))
    with pytest.raises(ValueError, match=message):
        load_episodes(FRAME.assign(episode=np.arange(40) // 20), query=tmp_path / "z.npy")
