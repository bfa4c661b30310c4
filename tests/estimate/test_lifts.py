import numpy as np
import pytest

from closure_theory import estimate_closure
from closure_theory.estimate import Polynomial, RandomFourier
from validation.timing import peak_megabytes


@pytest.mark.parametrize(
    "lift", ["polynomial", Polynomial(3), "fourier", RandomFourier(32, 0.7), lambda x: np.hstack([x, np.abs(x)])]
)
def test_a_lift_finds_the_directions_that_the_observation_map_hides(oscillator, slow, rng, lift):
    # The oscillator is seen only in the amplitude of a signal of random sign.
    hidden, visible = oscillator(6000) / 3.2, slow(6000, 1, 0.8)
    observations = np.hstack([visible, rng.choice([-1, 1], (6000, 2)) * np.sqrt(hidden + 8)])
    query = np.hstack([visible, hidden])
    linear, lifted = (estimate_closure(observations, 3, query, past=2, lift=each) for each in (None, lift))
    assert (linear.rank, lifted.rank) == (1, 3)
    assert lifted.held_out_variance_floor < linear.held_out_variance_floor - 0.1
    assert lifted.transform(observations).shape == (6000, 3)


def test_a_lift_leaves_the_query_in_its_own_units_unless_asked(slow):
    state = slow(20_000, 1, 0.8)
    lifted = estimate_closure(state, 2, past=1, lift="polynomial")
    both = estimate_closure(state, 2, past=1, lift="polynomial", query_lift="polynomial")
    assert lifted.names["query"] == ("query[0]",)
    assert both.names["query"] == ("observations[0]", "observations[0]*observations[0]")
    # The Hermite polynomials of a Gaussian AR(1) series have the pole's powers as their correlations.
    np.testing.assert_allclose(both.correlations, [0.8, 0.64], atol=0.02)


def test_one_hot_symbols_equal_their_indicators(rng):
    symbols = np.cumsum(rng.choice(4, 3000, p=[0.4, 0.3, 0.05, 0.25])) % 4
    lifted, explicit = estimate_closure(symbols, 2, lift="one-hot"), estimate_closure(np.eye(4)[symbols], 2)
    np.testing.assert_allclose(lifted.correlations, explicit.correlations, atol=1e-10)


def test_a_wide_lift_of_long_data_takes_little_memory(rng):
    symbols = rng.integers(0, 120, 250_000)
    assert peak_megabytes(lambda: estimate_closure(symbols, 1, past=1, lift="one-hot")) < 100


def test_a_function_sees_only_complete_rows_and_cannot_change_them(series):
    def doubled_in_place(rows):
        assert np.isfinite(rows).all()
        rows *= 2
        return rows

    series[100] = np.nan
    before = series.copy()
    lifted = estimate_closure(series, 2, lift=doubled_in_place)
    np.testing.assert_array_equal(series, before)
    np.testing.assert_allclose(lifted.correlations, estimate_closure(series, 2).correlations, atol=1e-10)


def test_frames_of_64_by_64_are_reduced_unasked(oscillator, rng):
    pixels = oscillator(1000).astype(np.float32) @ rng.standard_normal((2, 4096), dtype=np.float32)
    frames = (pixels + rng.integers(100, 156, pixels.shape, dtype=np.uint8)).astype(np.uint8).reshape(5, 200, 64, 64)
    estimate = estimate_closure(frames, 3)
    assert (estimate.rank, estimate.needed_dimension) == (2, 2)
    assert "4,096 columns of the observations are reduced to 32" in repr(estimate)
    assert estimate.transform(frames).shape == (5, 200, 2)


def test_a_window_too_wide_is_refused_before_it_is_allocated(rng):
    chunks = (rng.standard_normal((100, 900)) for _ in range(10**6))
    with pytest.raises(ValueError, match=r"limit of 16,384.*reduce="):
        estimate_closure(chunks, 10, past=10)


def test_a_faint_closure_under_many_loud_distractors_survives_the_default_reduction(oscillator, slow, rng):
    state = oscillator(2000)
    sources = np.hstack([state, 10 * slow(2000, 60, 0.5)])
    frames = sources @ np.linalg.qr(rng.standard_normal((1024, 62)))[0].T + 0.2 * rng.standard_normal((2000, 1024))
    assert estimate_closure(frames, 3, query=state, past=1, reduce=32).rank == 0
    assert estimate_closure(frames, 3, query=state, past=1).rank == 2
    assert estimate_closure(frames, 3, query=slow(2000, 2, 0.95), past=1).rank == 0
