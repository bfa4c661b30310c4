"""The spectrum against closed forms, high precision and dense formulas."""

import json
import math

import numpy as np
import pytest
import scipy.linalg
import scipy.signal

from closure_theory import closure_spectrum, hankel_singular_values, stationary_covariance
from validation.accuracy.oracle import true_hankel_values, true_spectrum
from validation.accuracy.systems import FAMILIES, random_system

OSCILLATOR = 0.95 * np.array([[np.cos(0.5), -np.sin(0.5)], [np.sin(0.5), np.cos(0.5)]])


def dense(A, C, H, Q, R, state_cov, known=None):
    """ρ, σ and both floors, with the future written out as a sum over every noise term."""
    powers = [C @ np.linalg.matrix_power(A, k) for k in range(H + 1)]
    observability = np.vstack(powers[1:])
    response = np.block([[powers[i - j] if i >= j else 0 * C for j in range(H)] for i in range(H)])
    future = observability @ state_cov @ observability.T + response @ np.kron(np.eye(H), Q) @ response.T
    future += np.kron(np.eye(H), R)
    predictable = observability @ np.linalg.cholesky(state_cov if known is None else known)
    rho = scipy.linalg.svdvals(np.linalg.solve(np.linalg.cholesky(future), predictable))
    sigma = scipy.linalg.svdvals(predictable)
    return rho, sigma, np.sqrt(1 - rho @ rho / len(future)), np.sqrt(1 - sigma @ sigma / future.trace())


def assert_matches(spectrum, expected, tolerance=1e-9):
    found = spectrum.correlations, spectrum.hankel_singular_values, spectrum.floor, spectrum.variance_floor
    for got, want in zip(found, expected, strict=True):
        np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * np.max(want))


@pytest.mark.parametrize(
    ("H", "rho", "sigma", "floor", "variance_floor"),
    [
        (1, [0.95], [3.0424], 0.31225, 0.31225),
        (2, [0.95, 0.7835], [4.0664, 1.0368], 0.49171, 0.37616),
        (10, [0.95, 0.8537], [6.0907, 4.8792], 0.91480, 0.63733),
    ],
)
def test_worked_oscillator(H, rho, sigma, floor, variance_floor):
    assert_matches(closure_spectrum(OSCILLATOR, [1, 0], H), (rho, sigma, floor, variance_floor), 6e-5)


def test_worked_oscillator_seen_through_its_past():
    spectrum = closure_spectrum(OSCILLATOR, [1, 0], 10, observation="query")
    np.testing.assert_allclose(spectrum.correlations, [0.9377, 0.7773], atol=5e-5)


def test_reference_cases(reference):
    for case in json.loads((reference / "spectrum.json").read_text()):
        spectrum = closure_spectrum(case["A"], case["C"], case["H"] or math.inf, case["Q"], case["R"])
        assert (spectrum.rank, spectrum.query_dimension) == (case["rank"], case["query_dimension"] or math.inf)
        for name in ("correlations", "hankel_singular_values"):
            got = getattr(spectrum, name)
            want = np.pad(case[name], (0, len(got) - len(case[name])))
            np.testing.assert_allclose(got, want, case["rtol"], case["atol"] * want[0], err_msg=case["name"])


@pytest.mark.parametrize("family", FAMILIES)
def test_hard_systems_keep_twelve_digits(family):
    A, B, C = FAMILIES[family](np.random.default_rng(5))
    rho, sigma, dimension, *floors = true_spectrum(A, B, C, np.zeros((len(C), len(C))), 6)
    spectrum = closure_spectrum(A, C, 6, B=B)
    length = len(spectrum.correlations)
    assert spectrum.query_dimension == dimension
    assert_matches(spectrum, (rho[:length], sigma[:length], *floors), 1e-11)
    truth = true_hankel_values(A, B, C)
    np.testing.assert_allclose(hankel_singular_values(A, B, C), truth, rtol=0, atol=1e-12 * truth[0])


@pytest.mark.filterwarnings("ignore:Badly conditioned")
def test_a_sharp_filter_in_companion_form():
    A, B, C, _ = scipy.signal.tf2ss(*scipy.signal.butter(10, 0.05))
    np.testing.assert_allclose(hankel_singular_values(A, B, C), true_hankel_values(A, B, C), rtol=0, atol=1e-13)


def test_the_floor_of_a_slow_pole_does_not_cancel():
    a = 1 - 2.0**-36
    spectrum = closure_spectrum(a, 1, 1)
    assert spectrum.floor == pytest.approx(math.sqrt((1 - a) * (1 + a)), rel=1e-12)
    assert spectrum.variance_floor == pytest.approx(spectrum.floor, rel=1e-12)


@pytest.mark.parametrize(("n", "inputs", "H"), [(5, 5, 7), (5, 5, 141), (6, 1, 141), (120, 120, 9), (12, 3, 130)])
def test_short_and_long_horizons_match_the_dense_formula(n, inputs, H):
    A, B, C = random_system(np.random.default_rng(n + H), n, 0.9, inputs)
    Q, R = B @ B.T + 1e-3 * np.eye(n) * (inputs > 1), np.array([[0.5, 0.2], [0.2, 0.3]])
    W = scipy.linalg.solve_discrete_lyapunov(A, Q)
    assert_matches(closure_spectrum(A, C, H, Q, R), dense(A, C, H, Q, R, W))
    np.testing.assert_allclose(stationary_covariance(A, Q), W, atol=1e-10 * W.max())


def test_a_large_system_with_diagonal_noise():
    A, Q = random_system(np.random.default_rng(0), 110)[0], np.diag(np.linspace(0.5, 3, 110))
    np.testing.assert_allclose(stationary_covariance(A, Q), scipy.linalg.solve_discrete_lyapunov(A, Q), atol=1e-10)


def test_the_infinite_horizon_is_the_limit():
    A, _, C = random_system(np.random.default_rng(0), 5, 0.7)
    limit, long = closure_spectrum(A, C, math.inf, R=0.1), closure_spectrum(A, C, 100, R=0.1)
    np.testing.assert_allclose(limit.correlations, long.correlations, atol=1e-12)
    np.testing.assert_allclose(closure_spectrum(A, C, 10**15, R=0.1).correlations, long.correlations, atol=1e-12)
    assert (limit.floor, limit.variance_floor, limit.error(2), limit.rank) == (1, 1, 1, 5)


def test_an_observation_channel_leaves_the_kalman_estimate():
    rng = np.random.default_rng(1)
    (A, _, C), seen = random_system(rng, 4), rng.normal(size=(1, 4))
    W = scipy.linalg.solve_discrete_lyapunov(A, np.eye(4))
    ahead = scipy.linalg.solve_discrete_are(A.T, seen.T, np.eye(4), [[0.3]])
    filtered = ahead - ahead @ seen.T @ seen @ ahead / (seen @ ahead @ seen.T + 0.3)
    spectrum = closure_spectrum(A, C, 6, observation=seen, observation_cov=0.3)
    assert_matches(spectrum, dense(A, C, 6, np.eye(4), np.zeros((2, 2)), W, W - filtered))


@pytest.mark.parametrize("A", [[[1, 1], [0, 1]], [[1.1, 0], [0, 0.5]], [[0.01, 0], [0.3, 0.02]]])
def test_a_given_state_covariance_needs_no_stability(A):
    A, C, state, Q = np.array(A), np.array([[1.0, 0.5]]), np.array([[2, 0.3], [0.3, 1]]), np.diag([0, 0.2])
    assert_matches(closure_spectrum(A, C, 21, Q, 0.1, state_cov=state), dense(A, C, 21, Q, 0.1 * np.eye(1), state))


def test_a_policy_closes_the_loop():
    A, B, C, gain = np.array([[1.0, 1], [0, 1]]), np.array([[0.5], [1]]), np.array([[1.0, 0]]), np.array([[-0.4, -1]])
    closed, Q = A + B @ gain, 0.1 * np.eye(2) + 2 * B @ B.T
    W = scipy.linalg.solve_discrete_lyapunov(closed, Q)
    spectrum = closure_spectrum(A, C, 5, 0.1, B=B, policy=gain, action_cov=2)
    assert_matches(spectrum, dense(closed, C, 5, Q, np.zeros((1, 1)), W))


def test_a_direct_term_adds_variance_that_the_state_does_not_predict():
    assert closure_spectrum(0.8, 1, 3, B=1, D=2).encoder() == pytest.approx(np.array([[0.6]]))
    a, d = 0.8, 2.0
    variance = 1 / (1 - a**2)
    assert closure_spectrum(a, 1, 1, B=1, D=d).correlations == pytest.approx(
        [a * math.sqrt(variance / (variance + d**2))]
    )


@pytest.mark.parametrize("H", [3, 500])
def test_outputs_that_repeat_across_time_are_counted_once(H):
    assert closure_spectrum([[0.5, 0.3], [1, 0]], np.eye(2), H, np.diag([1, 0])).query_dimension == H + 1


def test_a_zero_on_the_unit_circle_reaches_one_in_the_limit():
    differenced = {"A": [[0, 1], [0, 0]], "C": [1, -1], "Q": np.diag([0, 1])}
    assert closure_spectrum(**differenced, H=999).correlations[0] == pytest.approx(math.sqrt(0.999), abs=1e-12)
    assert closure_spectrum(**differenced, H=math.inf).correlations[0] == pytest.approx(1, abs=1e-12)


def test_an_answer_that_hangs_on_rounding_says_so():
    A, B, C = random_system(np.random.default_rng(0), 60, 0.95, inputs=1)
    spectrum = closure_spectrum(A, C, 300, B=B)
    assert "given noise" in repr(spectrum)
    assert spectrum.correlations[0] == pytest.approx(1)


def test_the_transpose_is_on_the_right_side():
    A, Q = [[0.5, 1], [0, 0.5]], np.diag([0, 1])
    np.testing.assert_allclose(stationary_covariance(A, Q), [[80 / 27, 8 / 9], [8 / 9, 4 / 3]])
    assert closure_spectrum(A, [1, 0], 4, Q).rank == 2


@pytest.mark.parametrize("arguments", [(0, 1, 3), (0.5, 0, 3), (0.5, 1, 3, 0), (0.5, 1, 3, 0, 1), (0.5, 0, math.inf)])
def test_nothing_to_predict_has_rank_zero(arguments):
    spectrum = closure_spectrum(*arguments)
    assert spectrum.rank == spectrum.minimal_dimension(share=0.9) == 0
    assert not spectrum.correlations.any()
    assert "rank 0" in repr(spectrum)


def test_an_output_in_tiny_units_still_counts():
    assert closure_spectrum(np.diag([0.9, 0.5]), np.diag([1, 1e-15]), 5).rank == 2


def test_a_chain_of_tiny_couplings_is_followed_to_its_end():
    units = 1e-9 ** np.arange(5.0)
    A, C, Q = np.eye(5, k=-1) * 0.9, np.ones((1, 5)), np.diag([1.0, 0, 0, 0, 0])
    scaled = closure_spectrum(A * units[:, None] / units, C / units, 8, Q, 1)
    np.testing.assert_allclose(scaled.correlations, closure_spectrum(A, C, 8, Q, 1).correlations, atol=1e-13)
