"""Lemma 1, Theorem 1, Corollary 1 and invariance, on random systems."""

import numpy as np
import pytest
import scipy.linalg
import scipy.optimize
from hypothesis import given, settings
from hypothesis import strategies as st

from closure_theory import closure_spectrum, exact_rank
from closure_theory.spectrum import ClosureSpectrum
from validation.accuracy.systems import random_system

seeds, sizes, horizons = st.integers(0, 10_000), st.integers(1, 5), st.integers(1, 6)
metrics = st.sampled_from(["whitened", "variance"])


def covariances(A, C, H):
    """Cov x, Cov(x, f) and Cov f, for Q = I and R = I / 2."""
    W = scipy.linalg.solve_discrete_lyapunov(A, np.eye(len(A)))
    lag = [C @ np.linalg.matrix_power(A, k) @ W for k in range(H + 1)]
    future = np.block([[lag[i - j] @ C.T if i >= j else C @ lag[j - i].T for j in range(H)] for i in range(H)])
    return W, np.vstack(lag[1:]).T, future + np.eye(len(future)) / 2


def error_of(predictor, present, cross, future, metric):
    residual = future - predictor @ cross - cross.T @ predictor.T + predictor @ present @ predictor.T
    weight = np.linalg.inv(future) if metric == "whitened" else np.eye(len(future))
    return np.sqrt(np.trace(weight @ residual) / np.trace(weight @ future))


@given(seeds, sizes, horizons)
def test_lemma_1_both_lists_share_the_exact_rank_and_range(seed, n, H):
    rng = np.random.default_rng(seed)
    A = np.triu(rng.integers(-3, 4, (n, n)) * (rng.random((n, n)) < 0.7)) / 4
    C, Q = rng.integers(-1, 2, (1, n)), np.diag(rng.integers(0, 2, n))
    spectrum = closure_spectrum(A, C, H, Q, 1)
    assert spectrum.rank == exact_rank(A, C, H, Q)
    assert spectrum.rank == (spectrum.correlations > 1e-12).sum() == (spectrum.hankel_singular_values > 1e-12).sum()
    if spectrum.rank:
        assert scipy.linalg.subspace_angles(spectrum.directions(), spectrum.directions(metric="variance")).max() < 1e-6


@given(seeds, sizes, horizons, metrics)
def test_theorem_1_the_encoder_and_predictor_attain_floor_plus_tail(seed, n, H, metric):
    A, _, C = random_system(np.random.default_rng(seed), n)
    spectrum, moments = closure_spectrum(A, C, H, R=0.5), covariances(A, C, H)
    for d in range(spectrum.rank + 1):
        encoder = spectrum.encoder(d, metric=metric)
        attained = error_of(spectrum.predictor(d, metric=metric) @ encoder, *moments, metric)
        assert attained == pytest.approx(spectrum.error(d, metric=metric), abs=1e-9)
        np.testing.assert_allclose(encoder @ moments[0] @ encoder.T, np.eye(d), atol=1e-6)


@settings(max_examples=8)
@given(seeds, st.integers(1, 2), metrics)
def test_theorem_1_a_brute_force_search_does_no_better(seed, d, metric):
    rng = np.random.default_rng(seed)
    A, _, C = random_system(rng, 3)
    present, cross, _ = moments = covariances(A, C, 3)

    def error(entries):
        encoder = entries.reshape(d, 3)
        return error_of(cross.T @ encoder.T @ np.linalg.solve(encoder @ present @ encoder.T, encoder), *moments, metric)

    best = min(scipy.optimize.minimize(error, rng.normal(size=3 * d), tol=1e-9).fun for _ in range(2))
    assert -1e-10 < best - closure_spectrum(A, C, 3, R=0.5).error(d, metric=metric) < 1e-5


@given(seeds, sizes, st.sampled_from([1, 4, 200, np.inf]), st.integers(0, 9))
def test_the_state_basis_does_not_matter(seed, n, H, decades):
    rng = np.random.default_rng(seed)
    A, _, C = random_system(rng, n)
    mixing, units = (
        np.linalg.qr(rng.normal(size=(n, n)))[0] * rng.uniform(0.3, 3, n),
        10 ** rng.uniform(-decades, decades, n),
    )
    basis, inverse = units[:, None] * mixing, np.linalg.inv(mixing) / units
    plain, moved = closure_spectrum(A, C, H), closure_spectrum(basis @ A @ inverse, C @ inverse, H, basis @ basis.T)
    assert moved.rank == plain.rank
    np.testing.assert_allclose(moved.correlations, plain.correlations, atol=1e-10)
    np.testing.assert_allclose(moved.variance_errors, plain.variance_errors, atol=1e-10)


@given(seeds, sizes, horizons)
def test_covariances_give_the_same_spectrum(seed, n, H):
    A, _, C = random_system(np.random.default_rng(seed), n)
    exact, sampled = (
        closure_spectrum(A, C, H, R=0.5),
        ClosureSpectrum.from_covariances(*covariances(A, C, H), horizon=H),
    )
    np.testing.assert_allclose(sampled.whitened_errors, exact.whitened_errors, atol=1e-9)
    np.testing.assert_allclose(sampled.variance_errors, exact.variance_errors, atol=1e-9)
    np.testing.assert_allclose(sampled.encoder(1), exact.encoder(1), atol=1e-6)


def test_corollary_1_minimal_dimensions():
    poles = np.array([0.9, 0.6, 0.1])
    spectrum = closure_spectrum(np.diag(poles), np.eye(3), 1)
    predictable = poles**2 / (1 - poles**2)
    assert [spectrum.minimal_dimension(tolerance=t) for t in (0.95, 0.7, 0.5, 0)] == [0, 1, 2, 3]
    first = predictable[0] / predictable.sum()
    assert [spectrum.minimal_dimension(share=s) for s in (0, first - 1e-6, first + 1e-6, 1)] == [0, 1, 2, 3]
    assert spectrum.minimal_dimension(error=spectrum.error(2, metric="variance") + 1e-9) == 2
    with pytest.raises(ValueError, match="the floor is"):
        spectrum.minimal_dimension(error=0.1)
    with pytest.raises(TypeError, match="exactly one"):
        spectrum.minimal_dimension()
