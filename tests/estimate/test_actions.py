import numpy as np
import pytest

from closure_theory import estimate_closure
from closure_theory.estimate import ActionWarning

ROTATION = 0.95 * np.array([[np.cos(0.5), -np.sin(0.5)], [np.sin(0.5), np.cos(0.5)]])


def closed_loop(rng, exploration, sensor_noise=0.0):
    states, actions = np.zeros((3001, 2)), exploration * rng.standard_normal((3000, 2))
    for step, noise in enumerate(rng.standard_normal((3000, 2))):
        actions[step] -= 0.3 * states[step]
        states[step + 1] = ROTATION @ states[step] + actions[step] + noise
    return states[:-1] + sensor_noise * rng.standard_normal((3000, 2)), actions


def test_coloured_actions_add_to_the_rank_only_under_the_policy(oscillator):
    actions = oscillator(6000, 0.9, 1.5)[:, 0]
    observations = oscillator(6000, push=actions)
    given, policy = (estimate_closure(observations, 5, actions=actions, condition=c) for c in ("auto", "policy"))
    assert (given.condition, given.rank, policy.condition, policy.rank) == ("actions", 2, "policy", 4)
    assert "given the actions" in repr(given)


@pytest.mark.parametrize("sensor_noise", [0.0, 0.5])
def test_deterministic_feedback_is_named_and_never_rank_zero(rng, sensor_noise):
    observations, actions = closed_loop(rng, 0.0, sensor_noise)
    with pytest.warns(ActionWarning, match="feedback"):
        estimate = estimate_closure(observations, 5, actions=actions)
    assert (estimate.condition, estimate.rank) == ("policy", 2)
    assert "feedback" in repr(estimate)
    with pytest.raises(ValueError, match="exploration noise"):
        estimate_closure(observations, 5, actions=actions, condition="actions")


def test_feedback_with_exploration_is_answered_given_the_actions(rng):
    observations, actions = closed_loop(rng, 0.5)
    estimate = estimate_closure(observations, 5, actions=actions)
    assert (estimate.condition, estimate.rank) == ("actions", 2)
    assert "respond to the observations" in repr(estimate)


def test_a_single_sinusoid_is_reported_as_poor_excitation(oscillator):
    actions = np.sin(0.3 * np.arange(3000))
    with pytest.warns(ActionWarning, match="rank 2, not 14"):
        assert estimate_closure(oscillator(3000, push=actions), 5, actions=actions).rank == 2


def test_the_numbering_of_discrete_actions_does_not_matter(oscillator, rng):
    choices = rng.integers(0, 4, 3000)
    observations = oscillator(3000, push=np.array([0, 5, -5, 1])[choices])
    one_hot = estimate_closure(observations, 3, actions=np.eye(4)[choices], past=3)
    for numbered in (choices, np.array([7.0, 2, 3, -1])[choices]):
        found = estimate_closure(observations, 3, actions=numbered, past=3).correlations
        np.testing.assert_allclose(found, one_hot.correlations, atol=1e-9)


def test_the_last_action_may_be_absent_or_a_filler(series, rng):
    actions = rng.standard_normal(3000)
    whole = estimate_closure(series, 3, actions=actions)
    for shorter in (actions[:-1], np.append(actions[:-1], np.nan)):
        estimate = estimate_closure(series, 3, actions=shorter)
        np.testing.assert_allclose(estimate.correlations, whole.correlations, atol=1e-12)
        assert estimate.missing_rows == 0
        np.testing.assert_allclose(estimate.transform(series, shorter), whole.transform(series, actions), atol=1e-9)
    with pytest.raises(ValueError, match="pass actions="):
        whole.transform(series)


def test_a_query_that_the_actions_determine_has_rank_zero(series, rng):
    actions = rng.standard_normal(3000)
    estimate = estimate_closure(series, 3, np.roll(actions, 1) * 2, actions)
    assert estimate.to_dict()["rank"] == 0
    assert "actions alone" in repr(estimate)
