import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from statsmodels.multivariate.cancorr import CanCorr

from closure_theory import closure_spectrum, estimate_closure

ROTATION = 0.95 * np.array([[np.cos(0.5), -np.sin(0.5)], [np.sin(0.5), np.cos(0.5)]])


def stacked(episodes, steps, start, stop):
    """Steps `start` to `stop` of every window of every episode, one window a row."""
    windows = np.concatenate([sliding_window_view(episode, steps, axis=0) for episode in episodes])
    return windows[:, :, start:stop].transpose(0, 2, 1).reshape(len(windows), -1)


def residual(columns, given):
    design = np.column_stack([given, np.ones(len(given))])
    return columns - design @ np.linalg.lstsq(design, columns)[0]


def test_converges_to_the_exact_spectrum_of_the_observed_past(oscillator):
    exact = closure_spectrum(ROTATION, [[1, 0]], 10, observation=[[1, 0]])
    output = oscillator(1_000_000)[:, 0]
    short, long = (estimate_closure(output[:rows], 10, past=20) for rows in (5000, None))
    misses = [np.abs(e.correlations[:3] - [0.9377, 0.7773, 0]).max() for e in (short, long)]
    assert misses[1] < min(0.01, misses[0] / 4)
    assert long.rank == exact.rank == 2
    np.testing.assert_allclose(long.correlations[:2], exact.correlations[:2], atol=2e-3)
    np.testing.assert_allclose(long.hankel_singular_values[:2], exact.hankel_singular_values[:2], rtol=0.01)
    for metric in ("whitened", "variance"):
        for d in range(4):
            for held_out in (False, True):
                found = long.error(d, metric=metric, held_out=held_out)
                assert found == pytest.approx(exact.error(d, metric=metric), abs=5e-3)
    assert (long.floor, long.held_out_floor) == pytest.approx((exact.floor,) * 2, abs=1e-3)
    assert (long.variance_floor, long.held_out_variance_floor) == pytest.approx((exact.variance_floor,) * 2, abs=5e-3)


def test_intervals_cover_the_exact_values(oscillator):
    exact = closure_spectrum(ROTATION, [[1, 0]], 5, observation=[[1, 0]])
    truth = [*exact.correlations[:2], exact.variance_floor]
    estimates = [estimate_closure(oscillator(2000)[:, 0], 5) for _ in range(40)]
    found = np.array([[*e.correlation_intervals[:2], e.error_intervals(metric="variance")[2]] for e in estimates])
    assert ((found[..., 0] < truth) & (truth < found[..., 1])).mean(axis=0).min() >= 0.85
    assert np.diff(found).mean() < 0.15


def test_agrees_with_statsmodels(series):
    reference = CanCorr(stacked([series], 11, 6, 11), stacked([series], 11, 0, 6)).cancorr
    np.testing.assert_allclose(estimate_closure(series, 5, past=6).correlations, reference, rtol=0, atol=1e-10)


@pytest.mark.parametrize("condition", ["actions", "policy"])
def test_agrees_with_statsmodels_with_a_query_actions_and_unequal_episodes(series, rng, condition):
    query, actions = series[:, :2] ** 2 + series[:, 1:], rng.standard_normal((3000, 2))
    observed, query, actions = (np.split(x, [40, 47, 700, 2100]) for x in (series, query, actions))
    past = np.hstack([stacked(observed, 7, 0, 3), stacked(actions, 7, 0, 2)])
    future, given = stacked(query, 7, 3, 7), stacked(actions, 7, 2, 6 if condition == "actions" else 2)
    reference = CanCorr(residual(future, given), residual(past, given)).cancorr
    estimate = estimate_closure(observed, 4, query, actions, 3, condition=condition)
    np.testing.assert_allclose(estimate.correlations, reference, rtol=0, atol=1e-10)
    assert (estimate.condition, estimate.windows, estimate.episodes) == (condition, len(past), 5)


def test_single_columns_give_the_absolute_pearson_correlation(rng):
    x = rng.standard_normal(500)
    y = -np.roll(x, 1) + rng.standard_normal(500)
    assert estimate_closure(x, 1, y, past=1).correlations == pytest.approx([-np.corrcoef(x[:-1], y[1:])[0, 1]])


def test_held_out_correlation_equals_a_fit_on_explicit_windows(series):
    past, future = stacked([series[:2003]], 4, 0, 2), stacked([series[:2003]], 4, 2, 4)
    sums = np.zeros(3)
    for start in range(0, 2000, 400):
        training = np.r_[: max(start - 100, 0), start + 500 : 2000]
        fit = CanCorr(future[training], past[training])
        x = (past[start : start + 400] - past[training].mean(axis=0)) @ fit.x_cancoef[:, 0] * len(training) ** 0.5
        y = (future[start : start + 400] - future[training].mean(axis=0)) @ fit.y_cancoef[:, 0] * len(training) ** 0.5
        sums += x @ y, x @ x, y @ y
    found = estimate_closure(series[:2003], 2, past=2).held_out_correlations[0]
    assert found == pytest.approx(sums[0] / np.sqrt(sums[1] * sums[2]), abs=1e-10)


def test_a_feature_that_one_fold_alone_excites_does_not_spoil_the_held_out_floor(slow, rng):
    state = slow(4000, 1, 0.9)
    observations = np.hstack([state + rng.standard_normal((4000, 1)) / 2, 1e-4 * state])
    observations[2000:2010, 1] += 1
    estimate = estimate_closure(observations, 1, state, past=1)
    assert estimate.held_out_variance_floor == pytest.approx(np.sqrt(1 - 0.9**2), abs=0.05)


def test_weights_and_coordinates_are_the_canonical_variates(series):
    estimate = estimate_closure(series, 4, past=5)
    coordinates = estimate.transform(series)
    assert np.isnan(coordinates[:4]).all()
    variates = stacked([series], 9, 0, 5) @ estimate.past_weights.reshape(15, -1)[:, :2]
    np.testing.assert_allclose(coordinates[4:-4], variates - variates.mean(axis=0), atol=1e-9)
    future = stacked([series], 9, 5, 9) @ estimate.future_weights.reshape(12, -1)[:, :2]
    joint = np.cov(coordinates[4:-4].T, future.T, bias=True)
    np.testing.assert_allclose(
        joint, np.eye(4) + np.kron([[0, 1], [1, 0]], np.diag(estimate.correlations[:2])), atol=1e-9
    )
    loading = np.corrcoef(series[4:-4, 1], coordinates[4:-4, 0])[0, 1]
    assert estimate.loadings["observations[1]"][0] == pytest.approx(loading)
    loading = np.corrcoef(series[5:-3, 2], coordinates[4:-4, 1])[0, 1]
    assert estimate.query_loadings["observations[2]"][1] == pytest.approx(loading)


def test_needed_dimension_and_variance_coordinates_follow_the_querys_units(slow):
    # The better predicted column is the smaller one.
    data = np.hstack([slow(5000, 1, 0.95) / 1000, slow(5000, 1, 0.6)])
    estimate = estimate_closure(data, 3, past=2)
    assert (estimate.rank, estimate.needed_dimension, estimate.minimal_dimension(share=1)) == (2, 1, 2)
    for metric, column in (("whitened", 0), ("variance", 1)):
        coordinate = estimate.transform(data, d=1, metric=metric)[1:, 0]
        assert abs(np.corrcoef(coordinate, data[1:, column])[0, 1]) > 0.99


def test_pendulum_rollouts_need_few_of_their_many_real_directions(reference):
    with np.load(reference / "series" / "sb_expert_pendulum.npz") as log:
        cuts = np.flatnonzero(log["episode_starts"])[1:]
        estimate = estimate_closure(np.split(log["obs"], cuts), 10, actions=np.split(log["actions"], cuts))
    assert 2 <= estimate.needed_dimension <= 4 < 10 <= estimate.rank
