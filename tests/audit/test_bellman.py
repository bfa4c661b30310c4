import json

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from closure_theory import bellman_decomposition

numbers = st.floats(-1e3, 1e3)


def backup(rewards, value, gamma, terminal):
    for reward, ended in zip(rewards[::-1], terminal[::-1], strict=True):
        value = reward + (0 if ended else gamma * value)
    return value


@given(arrays(float, (4, 7), elements=numbers), st.floats(0, 1))
def test_reward_error_bounds_the_gap_between_residual_and_value_error(data, gamma):
    result = bellman_decomposition(*data, gamma=gamma)
    reward_model, reward_true, value_model, value_true = data
    direct = np.abs((reward_model + gamma * value_model) - (reward_true + gamma * value_true))
    np.testing.assert_allclose(result.residual, direct, atol=1e-9)
    assert (np.abs(result.residual - gamma * np.abs(result.value_error)) <= np.abs(result.reward_error) + 1e-9).all()


@given(arrays(float, (2, 6, 3), elements=numbers), arrays(float, (2, 6), elements=numbers), arrays(bool, (6, 3)))
def test_k_steps_with_terminals_match_the_recursive_backup(rewards, values, terminal):
    result = bellman_decomposition(*rewards, *values, gamma=0.9, terminal=terminal)
    gaps = [
        backup(rewards[0, i], values[0, i], 0.9, terminal[i]) - backup(rewards[1, i], values[1, i], 0.9, terminal[i])
        for i in range(6)
    ]
    np.testing.assert_allclose(result.residual, np.abs(gaps), atol=1e-9)


@pytest.mark.parametrize("steps", [1, 2, 4])
def test_the_identity_holds_symbolically_and_the_code_follows_it(steps):
    gamma = sympy.Symbol("gamma")
    model, true = sympy.symbols(f"m:{steps + 1}"), sympy.symbols(f"t:{steps + 1}")
    gap = backup(model[:-1], model[-1], gamma, [0] * steps) - backup(true[:-1], true[-1], gamma, [0] * steps)
    reward_part = sum(gamma**i * (model[i] - true[i]) for i in range(steps))
    assert sympy.expand(gap - reward_part - gamma**steps * (model[-1] - true[-1])) == 0

    m, t = np.random.default_rng(0).normal(size=(2, 1, steps + 1))
    at = dict(zip((gamma, *model, *true), (0.7, *m[0], *t[0]), strict=True))
    result = bellman_decomposition(m[:, :-1], t[:, :-1], m[:, -1], t[:, -1], gamma=0.7)
    assert result.reward_error[0] == pytest.approx(float(reward_part.subs(at)))
    assert result.residual[0] == pytest.approx(abs(float(gap.subs(at))))


def test_errors_are_signed_and_a_terminal_step_drops_the_value():
    result = bellman_decomposition([1, 0], [2, 0.5], [10, 10], [7, 7], gamma=0.5, terminal=[False, True])
    assert result.reward_error.tolist() == [-1, -0.5]
    assert result.value_error.tolist() == [3, 3]
    assert result.residual.tolist() == [0.5, 0.5]


def test_a_terminal_flag_for_each_backup_keeps_all_its_rewards():
    result = bellman_decomposition([[1, 1]] * 2, [[0, 0]] * 2, [4, 4], [0, 0], gamma=0.5, terminal=[0, 1])
    assert result.residual.tolist() == [2.5, 1.5]


def test_a_right_stochastic_model_has_no_residual_in_expectation():
    zeros, model, true = np.zeros(3), np.tile([1.0, -1.0], (3, 1)), np.tile([-1.0, 1.0], (3, 2))
    assert not bellman_decomposition(zeros, zeros, model, true, expectation=True).residual.any()
    assert bellman_decomposition(zeros, zeros, model[:, 0], true[:, 0]).residual == pytest.approx(1.98)


def test_columns_episodes_and_ragged_lists_give_the_same_residuals():
    data = np.random.default_rng(0).normal(size=(4, 12))
    flat = bellman_decomposition(*data).residual
    for given_as in (
        [data[0][:, None], data[1], data[2][:, None], data[3]],
        data.reshape(4, 3, 4),
        [[row[:5], row[5:]] for row in data],
    ):
        np.testing.assert_array_equal(bellman_decomposition(*given_as).residual.ravel(), flat)


def test_intervals_resample_whole_episodes():
    level = np.random.default_rng(0).uniform(1, 2, size=(100, 1))
    zeros = np.zeros((100, 30))
    low, high = bellman_decomposition(level + zeros, zeros, zeros, zeros).intervals["reward error"]
    assert high - low == pytest.approx(2 * 1.96 * level.std() / 10, rel=0.15)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"reward_true": [1, 2, 3]}, "reward_true has"),
        ({"value_model": np.ones((2, 3)), "value_true": np.ones((2, 3))}, "expectation=True"),
        ({"value_true": [1, np.nan]}, "value_true must be finite"),
        ({"value_model": []}, "empty"),
        ({"gamma": 1.1}, "gamma"),
        ({"terminal": [0, 2]}, "terminal"),
        ({"episodes": [0]}, "episodes"),
    ],
)
def test_bad_input_is_named(change, message):
    arguments = {name: [1, 2] for name in ("reward_model", "reward_true", "value_model", "value_true")}
    with pytest.raises(ValueError, match=message):
        bellman_decomposition(**arguments | change)


def test_views():
    result = bellman_decomposition([1, 1], [0, 0], [2, 4], [0, 0], gamma=0.5)
    assert "mean residual is 2.5" in repr(result)
    assert json.loads(json.dumps(result.to_dict()))["residual"] == [2, 3]
    assert result.plot().lines[0].get_xydata().tolist() == [[1, 2], [2, 3]]


@pytest.mark.parametrize("model_draws", [1, 3])
def test_a_single_draw_is_not_mistaken_for_a_column(model_draws):
    rewards, (model, true) = np.random.default_rng(0).random((2, 2, 12, 30))
    draws = np.repeat(model[..., None], model_draws, axis=2)
    result = bellman_decomposition(*rewards, draws, true[..., None], expectation=True)
    np.testing.assert_allclose(result.residual, abs(rewards[0] - rewards[1] + 0.99 * (model - true)))
