import dataclasses
import json
from types import SimpleNamespace

import numpy as np
import pytest

from closure_theory.audit.comparison import compare_models
from closure_theory.control.evaluation import encode_episodes, evaluate_model
from closure_theory.data.episodes import Episodes

DECAY = np.array([0.9, 0.5, 0.7])


@pytest.fixture(scope="module")
def episodes():
    """x' = DECAY x + a with the reward x[0] + a[0], in episodes of unequal length that end in a terminal step."""
    rng = np.random.default_rng(0)
    seen, taken, earned, ended = [], [], [], []
    for length in [1, 2, *rng.integers(8, 30, 12)]:
        actions, states = rng.standard_normal((length, 3)), [rng.standard_normal(3)]
        actions[-1] = np.nan
        for action in actions[:-1]:
            states.append(DECAY * states[-1] + action)
        seen.append(np.array(states))
        taken.append(actions)
        earned.append(seen[-1][:, :1] + actions[:, :1])
        ended.append(np.arange(length) == length - 2)
    return Episodes(seen, taken, earned, terminals=ended)


def model(decay=DECAY, **changes):
    methods = {
        "encode": lambda seen: seen,
        "step": lambda latent, action: decay * latent + action,
        "reward": lambda latent, action: latent[:, :1] + action[:, :1],
        "value": lambda latent: 10 * latent[:, 0],
    }
    return SimpleNamespace(**methods | changes)


def test_the_true_model_has_no_error(episodes):
    assert max(evaluate_model(model(), episodes).means.values()) < 1e-4


def test_an_error_off_the_value_slice_shows_only_in_the_full_operator(episodes):
    result = evaluate_model(model(DECAY * [1, -1, -1]), episodes, horizon=3)
    assert result.means["Bellman residual"] < 1e-4 and result.operator.value_slice < 1e-5
    assert result.operator.full > 0.3
    assert len(json.dumps(result.to_dict())) < 5000 and "after 3 steps" in repr(result) and result.plot().has_data()


@pytest.mark.parametrize("horizon", [1, 4])
def test_the_residual_matches_a_backup_made_anchor_by_anchor(episodes, horizon):
    expected = []
    for seen, taken, earned in zip(episodes.observations, episodes.actions, episodes.rewards, strict=True):
        for start in range(len(seen) - horizon):
            x, gap = seen[start, 0], 0.0
            for depth in range(horizon):
                gap += 0.8**depth * (x + taken[start + depth, 0] - earned[start + depth, 0])
                x = 0.6 * x + taken[start + depth, 0]
            terminal = start + horizon == len(seen) - 1
            expected.append(abs(gap + (not terminal) * 0.8**horizon * 10 * (x - seen[start + horizon, 0])))
    result = evaluate_model(model(0.6), episodes, horizon=horizon, gamma=0.8)
    np.testing.assert_allclose(result.bellman.residual, expected, atol=1e-4)


def test_a_recurrent_model_is_filtered_from_each_start(episodes):
    blind = model(correct=lambda predicted, seen: predicted)
    first_frames = [seen * (np.arange(len(seen)) == 0)[:, None] for seen in episodes.observations]
    hidden = dataclasses.replace(episodes, observations=first_frames)
    for latents, states in zip(encode_episodes(blind, hidden), episodes.observations, strict=True):
        np.testing.assert_allclose(latents, states, atol=1e-5)
    result = evaluate_model(blind, hidden, anchors=25)
    assert result.operator.anchors == 25 and result.means["reward error"] < 1e-4


def test_evaluations_can_be_compared(episodes):
    results = {slip: evaluate_model(model(DECAY - slip), episodes) for slip in (0.1, 0.2, 0.4)}
    assert compare_models(results, {0.1: 9, 0.2: 5, 0.4: 1}).spearman["full operator"] == pytest.approx(-1)


def test_bad_input_is_named(episodes):
    with pytest.raises(TypeError, match="load_episodes makes them"):
        evaluate_model(model(), episodes.observations)
    with pytest.raises(ValueError, match="has no rewards"):
        evaluate_model(model(), dataclasses.replace(episodes, rewards=None))
    with pytest.raises(ValueError, match="a row of actions for each observation"):
        evaluate_model(model(), dataclasses.replace(episodes, actions=episodes.actions[::-1]))
    with pytest.raises(ValueError, match="0 windows of 40"):
        evaluate_model(model(), episodes, horizon=40)
    with pytest.raises(ValueError, match=r"model\.value returned NaN"):
        evaluate_model(model(value=lambda latent: latent[:, 0] * np.nan), episodes)
    broken = [seen.copy() for seen in episodes.observations]
    broken[3][4] = np.nan
    with pytest.raises(ValueError, match="step 4 of episode 3"):
        encode_episodes(model(), Episodes(broken))
