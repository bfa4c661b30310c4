import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

from closure_theory.ceiling import gradient_flow, reduced_rank_regression

seeds = st.integers(0, 2**32 - 1)


@given(seeds, st.integers(1, 40), st.integers(1, 6))
def test_the_ceiling_holds_at_any_width_and_is_attained_once_there_is_room(moments, seed, width, d):
    latent_cov, cross, target_cov = moments(seed, width, d)
    fit = reduced_rank_regression(latent_cov, cross, target_cov)
    least_squares = np.linalg.solve(latent_cov, cross.T).T
    assert fit.rank == np.linalg.matrix_rank(least_squares) == min(width, d)
    assert fit.ceiling == d and fit.attained == (width >= d)
    np.testing.assert_allclose(fit.coefficients, least_squares, atol=1e-10)


@given(seeds, st.integers(6, 20), st.integers(1, 5), st.integers(1, 3))
def test_attainment_fails_when_targets_repeat_each_other(moments, seed, width, d, extra):
    latent_cov, cross, target_cov = moments(seed, width, d)
    mix = np.random.default_rng(seed).normal(size=(d + extra, d))
    fit = reduced_rank_regression(latent_cov, mix @ cross, mix @ target_cov @ mix.T)
    assert (fit.rank, fit.redundant, fit.unreachable, fit.attained) == (d, extra, 0, False)


@given(seeds, st.integers(6, 20), st.integers(1, 5), st.integers(1, 3))
def test_attainment_fails_when_a_canonical_correlation_vanishes(moments, seed, width, d, extra):
    latent_cov, cross, target_cov = moments(seed, width, d)
    mix = np.linalg.qr(np.random.default_rng(seed).normal(size=(d + extra, d + extra)))[0]
    padded_cov = scipy.linalg.block_diag(target_cov, np.eye(extra))
    fit = reduced_rank_regression(latent_cov, mix[:, :d] @ cross, mix @ padded_cov @ mix.T)
    assert (fit.rank, fit.redundant, fit.unreachable, fit.attained) == (d, 0, extra, False)


@given(seeds, st.integers(0, 4), st.sampled_from(["variance", "whitened"]))
def test_each_rank_reaches_the_least_error_in_its_metric(moments, seed, rank, metric):
    input_cov, cross, target_cov = moments(seed, 7, 4)
    fit = reduced_rank_regression(input_cov, cross, target_cov, rank=rank, metric=metric)
    unit = target_cov if metric == "whitened" else np.eye(4)
    B = fit.coefficients
    error = np.trace(np.linalg.solve(unit, target_cov - 2 * B @ cross.T + B @ input_cov @ B.T))
    total = np.trace(np.linalg.solve(unit, target_cov))
    gains = scipy.linalg.eigvalsh(cross @ np.linalg.solve(input_cov, cross.T), unit)[::-1]
    assert error == pytest.approx(total - gains[:rank].sum())
    assert fit.errors[rank] == pytest.approx(np.sqrt(error / total))


@given(seeds, st.integers(1, 3))
def test_a_noiseless_encoder_shows_a_probe_more_than_the_ceiling_and_a_noisy_one_does_not(seed, d):
    targets = np.eye(4)[:d]
    run = gradient_flow(np.eye(4), targets, width=8, start="random", initial_strength=1e-8, rng=seed)
    encoder, head = run.layers
    # The singular values of the encoder give the probe's R² without squaring its tiny spare directions.
    _, gains, directions = np.linalg.svd(encoder, full_matrices=False)

    def probe(noise):
        return gains**2 / (gains**2 + noise**2) @ directions**2

    assert np.linalg.matrix_rank(head @ encoder) == d
    np.testing.assert_allclose(probe(0), 1)
    np.testing.assert_allclose(probe(0.01), targets.sum(axis=0), atol=2e-3)


def test_weight_decay_also_restores_the_ceiling_of_the_latent():
    encoder = gradient_flow(np.eye(4), np.eye(4)[:1], width=8, start="random", weight_decay=0.1, times=[400]).layers[0]
    assert np.linalg.matrix_rank(encoder, tol=1e-12) == 1


def test_units_and_dead_inputs_do_not_change_the_count(moments):
    input_cov, cross, target_cov = moments(0, 5, 3)
    inputs, outputs = np.diag([1e-9, 1, 1e7, 1, 1])[[0, 1, 2, 3, 4, 4]], np.diag([1e-8, 1, 1e6])
    inputs = np.vstack([inputs, np.zeros(5)])
    fit = reduced_rank_regression(
        inputs @ input_cov @ inputs.T, outputs @ cross @ inputs.T, outputs @ target_cov @ outputs
    )
    assert fit.attained
    np.testing.assert_allclose(fit.correlations, reduced_rank_regression(input_cov, cross, target_cov).correlations)


def test_the_result_says_why_the_ceiling_is_missed():
    fit = reduced_rank_regression(np.eye(2), [[0.5, 0], [0, 0]], 1)
    assert "uncorrelated with the input: 1 direction" in repr(fit) and "not attained" in fit.to_dict()["verdict"]
    np.testing.assert_allclose(fit.plot().lines[0].get_ydata(), np.sqrt([1, 0.875, 0.875, 0.875]))
    assert reduced_rank_regression(np.eye(2), [0, 0], 1).rank == 0


def test_covariances_that_cannot_go_together_are_refused():
    with pytest.raises(ValueError, match="correlation of 2"):
        reduced_rank_regression(np.eye(2), [2, 0], 1)
