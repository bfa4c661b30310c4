import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import subspace_angles

from closure_theory.audit import (
    effective_dimension,
    factor_subspaces,
    recover_beliefs,
    subspace_overlap,
    vary_one,
    vary_one_tokens,
)
from closure_theory.plots.beliefs import plot_belief_geometry
from closure_theory.processes import (
    FactoredProcess,
    belief_tree,
    biased_coin,
    five_factors,
    golden_mean,
    mess3,
    random_random_xor,
    with_noise,
)

FIVE = five_factors()


@pytest.mark.parametrize("shape", [(100, 6, 8), (5, 30)])
def test_components_equal_those_of_the_weighted_covariance(shape):
    rng = np.random.default_rng(0)
    activations, weights = rng.normal(size=shape) * np.arange(shape[-1]), rng.random(shape[:-1])
    found = effective_dimension(activations + 1e6, weights=weights)
    covariance = np.cov(activations.reshape(-1, shape[-1]).T, aweights=weights.ravel(), ddof=0)
    assert_allclose(found.directions * found.variances @ found.directions.T, covariance, atol=1e-7)
    assert (np.diff(found.variances) <= 0).all()


def test_the_dimension_is_the_first_to_reach_the_threshold():
    spreads = np.diag(np.sqrt([50, 30, 15, 4, 1]))
    found = effective_dimension(np.vstack([spreads, -spreads]).astype(np.float64))
    assert [found.dimension, found.at(0.5), found.at(0.951), found.at(1)] == [3, 1, 4, 5]
    assert json.loads(json.dumps(found.to_dict()))["verdict"] == "95% of the variance lies in 3 dimensions of 5."
    assert found.plot(label="$5").get_legend().get_texts()[0].get_text() == r"\$5: 3"
    assert effective_dimension(np.full((9, 4), 0.1)).dimension == 0


def test_planted_beliefs_are_recovered_and_noise_is_not():
    sample, rng = FIVE.sample(60, 7), np.random.default_rng(0)
    # With so many columns of noise, a probe scored in sample would reach an R² of about a half on them.
    activations = np.dstack([sample.states[..., :9] @ rng.normal(size=(9, 12)), rng.normal(size=(60, 7, 200))])
    found = recover_beliefs(activations.astype(np.float32), FIVE, sample.tokens)
    assert found.r2[:3].min() > 0.999
    assert found.r2[3:].max() < 0.03
    assert_allclose(found.rmse[3], np.sqrt(np.mean((found.recovered[3] - sample.states[..., 9:12]) ** 2)))
    assert "3 of 5 factors" in repr(found)
    assert len(found.plot().collections) == 10


@pytest.mark.parametrize(
    "process", [mess3(), five_factors(chained=True), with_noise(FIVE, 0.1, kind="channel")], ids=repr
)
def test_the_baseline_is_what_a_model_of_the_last_token_reaches(process):
    tokens = process.sample_tokens(1000, 7)
    last_only = np.dstack(process.factor_states(process.filter(tokens.reshape(-1, 1))))
    found = recover_beliefs(last_only.reshape(1000, 7, -1), process, tokens)
    assert_allclose(found.last_token_r2, found.r2, atol=0.01)
    assert found.last_token_r2.max() < 0.95


def test_a_state_that_never_changes_has_no_score():
    process = FactoredProcess([biased_coin(), golden_mean()])
    sample = process.sample(50, 5)
    found = recover_beliefs(sample.states, process, sample.tokens)
    assert found.to_dict()["r2"] == [None, pytest.approx(1)]
    assert np.isfinite(found.plot().collections[0].get_offsets()).all()


def test_states_of_any_size_can_be_drawn():
    states = belief_tree(random_random_xor(), 6)[-1].states
    points = plot_belief_geometry([states]).collections[0].get_offsets()
    assert np.linalg.norm(points, axis=1).max() == pytest.approx(1)


def test_only_one_factor_varies_in_each_context():
    subtokens = FIVE.decode(vary_one_tokens(FIVE, 6, contexts=2, batch=30).reshape(-1, 6)).reshape(5, 2, 30, 6, 5)
    assert (np.ptp(subtokens, axis=2).any(axis=(1, 2)) == np.eye(5)).all()
    assert (subtokens[0, 0, 0, :, 1:] != subtokens[0, 1, 0, :, 1:]).any()


def test_vary_one_tells_orthogonal_subspaces_from_a_shared_one():
    process = FactoredProcess([mess3()] * 3)
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(16, 9)))[0].T
    by_position = 100 * np.arange(6)[:, None]
    apart = vary_one(lambda tokens: process.filter(tokens) @ rotation + by_position, process, 6, contexts=3)
    assert (apart.dimensions, apart.union, apart.additivity) == ((2, 2, 2), 6, 1)
    assert_allclose(apart.overlaps, np.zeros((2, 3)), atol=1e-20)
    shared = vary_one(lambda tokens: sum(process.factor_states(process.filter(tokens))), process, 6, contexts=3)
    assert shared.union == 2
    assert_allclose(shared.overlaps[1], 1)
    assert "add up to 6, and their union is 2" in shared.to_dict()["verdict"]
    assert_allclose(shared.plot().lines[0].get_ydata(), shared.overlaps.mean(axis=1))


def test_a_factor_that_the_model_ignores_has_no_dimensions():
    process, rng = FactoredProcess([mess3()] * 2), np.random.default_rng(0)
    found = vary_one(lambda x: process.filter(x)[..., :3] + 1e-7 * rng.normal(size=(*x.shape, 3)), process, 4)
    assert found.dimensions == (2, 0)
    assert "add up to 2" in repr(found)
    assert not len(found.plot().lines[0].get_ydata())


def test_overlap_is_the_mean_squared_cosine():
    first, second = np.random.default_rng(0).normal(size=(2, 10, 3))
    assert subspace_overlap(first, second) == pytest.approx(np.mean(np.cos(subspace_angles(first, second)) ** 2))
    assert subspace_overlap([1, 0], [1, 1]) == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: effective_dimension([1, 2, 3]), r"shape \(..., width\)"),
        (lambda: effective_dimension([[1, np.nan]]), r"nan at index \[0, 1\]"),
        (lambda: effective_dimension(1e200 * np.eye(3)), "rescale"),
        (lambda: effective_dimension(np.eye(3), weights=[1, 1]), "weights must be 3"),
        (lambda: recover_beliefs(np.ones((9, 8, 4)), FIVE, np.zeros((9, 7))), r"activations\[:, 1:\]"),
        (lambda: recover_beliefs(np.ones((2, 7, 4)), FIVE, np.zeros((2, 7))), "at least 5"),
        (lambda: recover_beliefs(np.ones((9, 7, 4)), np.zeros((9, 7)), FIVE), "process must come from"),
        (lambda: vary_one_tokens(five_factors(chained=True), 4), "independent factors"),
        (lambda: vary_one(lambda tokens: np.ones((200, 5, 2)), FIVE, 4, contexts=1), "start token"),
        (lambda: factor_subspaces(np.ones((1, 2, 2, 2, 2))), "two or more factors"),
        (lambda: subspace_overlap([0, 0], [1, 0]), "all zeros"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
