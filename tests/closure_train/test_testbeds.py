import numpy as np
import pytest

from closure_train.envs.testbeds import blobs, planted, vectors
from closure_train.experiment import Experiment
from closure_train.objective import Head, discounted_sums
from closure_train.recipe import make_recipe
from closure_train.schedule import Schedule


def test_states_are_stationary_with_the_stated_autocorrelation():
    testbed = vectors(closure=2, distractors=1, persistence=(0.9, -0.3))
    states = testbed.states(40_000, 3)
    np.testing.assert_allclose(states.var(axis=0), 1, atol=0.03)
    np.testing.assert_allclose((states[:, 1] * states[:, 2]).mean(axis=0), [0.9, -0.3, 0.5], atol=0.02)


@pytest.mark.parametrize("testbed", [blobs(size=8), vectors(), planted(3, "mixed", distractors=2), planted(2, "tanh")])
def test_moments_match_rendered_samples(testbed):
    states = testbed.states(60_000, 1)[:, 0]
    observations = testbed.features(states) @ testbed.basis / np.sqrt(testbed.basis.shape[1])
    covariance, cross = testbed.moments()
    sampled = np.linalg.eigvalsh(np.cov(observations.T))[::-1]
    exact = np.linalg.eigvalsh(covariance)[::-1][: len(sampled)]
    np.testing.assert_allclose(exact, sampled[: len(exact)], atol=0.03 * sampled[0])
    sampled_cross = states.T @ observations / len(states)
    np.testing.assert_allclose(cross @ cross.T, sampled_cross @ sampled_cross.T, atol=0.03 * sampled[0])


def test_prediction_matches_the_closed_form():
    prediction = Experiment(vectors(), Head(3), make_recipe("vectors")).prediction()
    linear_share = (1 + 3 * 0.35) ** 2 / (1 + 6 * 0.35 + 15 * 0.35**2)
    np.testing.assert_allclose(prediction.r2, [linear_share] * 3 + [0], atol=1e-9)
    np.testing.assert_allclose(prediction.install_weights[:3], 128 * (0.15**2 - 0.05**2) / linear_share, rtol=1e-3)


def test_discounted_sums_match_the_definition():
    rewards, discounts = np.random.default_rng(0).normal(size=(2, 11, 1)), np.array([0, 0.5, 0.99])
    expected = [[sum(discounts**k * r for k, r in enumerate(row[t:])) for t in range(11)] for row in rewards]
    np.testing.assert_allclose(discounted_sums(rewards, discounts), expected)


def test_schedules():
    schedule = Schedule(steps=10, warmup=2, decay=0.4)
    assert [schedule.factor(step) for step in range(10)] == [0.5, 1, 1, 1, 1, 1, 1, 0.75, 0.5, 0.25]
    recipe = make_recipe("pixels", steps=8, delay=0.25, ramp=0.5)
    assert [recipe.head_factor(step) for step in range(8)] == [0, 0, 0, 0.25, 0.5, 0.75, 1, 1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: blobs(closure=10), "closure must be at most 9"),
        (lambda: vectors(size=8), "size must be at least"),
        (lambda: blobs(persistence=(0.9, 0.8)), "one number or 4"),
        (lambda: blobs(persistence=1), "persistence"),
        (lambda: planted(2, "square"), "lift must be one of"),
        (lambda: blobs().target_rows(5), "at most the closure's 4"),
        (lambda: blobs().target_rows([[1, 1]]), "4 or 8 columns"),
        (lambda: blobs().target_rows("reward"), "on a testbed"),
        (lambda: Head(1, weight=-1), "weight"),
        (lambda: Head(1, discounts=1), "discounts"),
        (lambda: make_recipe("vectors", widht=3), "no setting widht"),
        (lambda: make_recipe("huge"), "recipe must be one of"),
    ],
)
def test_bad_settings_are_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
