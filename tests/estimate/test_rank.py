import numpy as np
import pytest

from closure_theory import estimate_closure
from closure_theory.estimate.rank_test import _largest_flipped
from validation.calibration.estimate import SETTINGS, measure


@pytest.mark.parametrize("name", [name for name, (s, target) in SETTINGS.items() if target and s.steps < 20_000])
def test_planted_rank_is_found(name):
    assert measure(name, 4, trials=10, seed=200)["exact"] >= 0.8


@pytest.mark.parametrize("pole", [0.98, 1.0])
def test_independent_slow_series_have_rank_zero(slow, pole):
    ranks = [estimate_closure(slow(2000, 2, pole), 3, slow(2000, 2, pole), past=3).rank for _ in range(40)]
    assert np.count_nonzero(ranks) <= 3


def test_a_random_walk_predicts_itself(slow):
    assert estimate_closure(slow(2000, 1, 1.0), 5).rank == 1


def test_a_quarter_turn_oscillator_has_rank_two(oscillator):
    estimate = estimate_closure(oscillator(5000, 0.97, np.pi / 2), 4)
    assert estimate.rank == 2
    np.testing.assert_allclose(estimate.correlations[:2], 0.97, atol=0.01)
    assert np.all(np.diff(estimate.correlations) <= 0)


def test_each_direction_has_its_evidence(series):
    estimate = estimate_closure(series, 5, alpha=0.002)
    assert estimate.real.tolist() == [True] * 2 + [False] * 13
    np.testing.assert_array_equal(estimate.real, estimate.correlations > estimate.null_band)
    np.testing.assert_array_equal(estimate.real, estimate.p_values <= 0.002)


def test_white_noise_in_a_wide_window_has_high_correlations_but_no_rank(rng):
    estimate = estimate_closure(rng.standard_normal((600, 8)), 20, past=20)
    assert estimate.correlations[0] > 0.85
    assert (estimate.rank, estimate.needed_dimension, estimate.floor, estimate.held_out_floor) == (0, 0, 1, 1)
    assert "no direction" in repr(estimate)
    assert estimate.transform(rng.standard_normal((30, 8))).shape == (30, 0)


def test_a_pair_of_outliers_neither_counts_nor_hides_the_real_directions(series, rng):
    spiked = np.column_stack([series, rng.standard_normal(3000)])
    spiked[[1000, 1005], 3] = 1e4
    spiked[2000, 0], spiked[2004, 1] = 1e3, 1e3
    estimate = estimate_closure(spiked, 4, past=4)
    assert estimate.rank == 2
    assert "Not counted" in repr(estimate)


def test_a_glitch_of_a_few_rows_leaves_the_rank(series):
    series[1000:1004, 0] = -999
    assert estimate_closure(series, 5).rank == 2


def test_a_start_far_from_rest_keeps_the_rank(oscillator, rng):
    push = np.append(1e4, np.zeros(2999))
    assert estimate_closure((oscillator(3000, push=push) + rng.standard_normal((3000, 2)))[1:], 5).rank == 2


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("radius", [0.97, 1.0])
def test_a_noiseless_oscillator_has_rank_two(radius, dtype):
    steps = np.arange(2000)
    estimate = estimate_closure((radius**steps * np.sin(0.3 * steps)).astype(dtype), 10)
    assert (estimate.rank, estimate.query_dimension) == (2, 2)
    assert estimate.floor < 1e-4


def test_episodes_with_a_common_start_are_pooled_not_joined(oscillator):
    episodes = np.stack([oscillator(25, push=np.append(10.0, np.zeros(24)))[1:] for _ in range(400)])
    assert estimate_closure(episodes, 5).rank == 2
    assert estimate_closure(episodes, 5, contiguous=True).rank > 2


def test_the_test_repeats_by_default_and_follows_its_seed(series):
    first, second, other = (estimate_closure(series, 3, rng=seed).null_band for seed in (0, 0, 1))
    np.testing.assert_array_equal(first, second)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("shape", [(5, 3), (30, 70), (160, 160)])
def test_flipped_norms_equal_those_of_a_full_decomposition(rng, shape):
    blocks = rng.standard_normal((6, *shape), dtype=np.float32)
    flips = rng.choice(np.float32([-1, 1]), (12, 6))
    exact = np.linalg.norm(np.tensordot(flips, blocks, 1), 2, axis=(1, 2))
    np.testing.assert_allclose(_largest_flipped(blocks, flips, rng), exact, rtol=0.02)


def test_a_start_up_transient_does_not_cost_the_strongest_direction(reference):
    furnace = np.loadtxt(reference / "series" / "daisy_glassfurnace.dat")
    estimate = estimate_closure(furnace[:, 4:], 10, actions=furnace[:, 1:4], condition="policy")
    assert estimate.held_out_correlations[0] > 0.999 and estimate.real[0]


def test_two_slow_directions_are_found_in_200_rows_and_unrelated_series_are_not(slow, rng):
    def rank(related):
        observed = slow(400, 8, 0.95)[200:]
        query = observed[:, :2] if related else slow(400, 2, 0.95)[200:]
        return estimate_closure(observed, 4, query=query).rank

    assert np.mean([rank(related=True) == 2 for _ in range(20)]) >= 0.75
    assert np.mean([rank(related=False) > 0 for _ in range(20)]) <= 0.1


def test_a_direction_that_too_few_rows_cannot_prove_is_named_in_the_verdict():
    from statsmodels.datasets import macrodata

    raw = macrodata.load_pandas().data
    growth = np.log(raw[["realgdp", "realcons", "realinv", "realgovt", "m1"]]).diff()
    economy = growth.join(raw[["infl", "unemp", "tbilrate"]]).dropna()
    short, long = (estimate_closure(economy, 4, query=["infl", "unemp"], past=past) for past in (1, 3))
    assert (short.rank, long.rank) == (2, 1)
    assert "at least 1 dimension" in repr(long) and "correlation of up to 0.80" in repr(long)
