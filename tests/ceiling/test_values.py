import numpy as np
import pytest

from closure_theory import Episodes
from closure_theory.ceiling import value_span, value_span_from_data
from closure_theory.spectrum import simulate, stationary_covariance

A = np.diag([0.98, 0.9, 0.8, 0.65])
DISCOUNTS = [0, 0.5, 0.9, 0.99]


def test_discounts_span_the_krylov_space_but_poorly():
    span = value_span(A, np.ones(4), DISCOUNTS)
    np.testing.assert_allclose(span.singular_values, [36.81, 4.524, 0.568, 0.0208], rtol=2e-3)
    assert (span.rank, span.usable_rank, span.closure_rank) == (4, 3, 4)
    assert value_span(A, np.ones(4), DISCOUNTS, noise=0).usable_rank == 4
    assert [bar.get_height() for bar in span.plot().patches] == pytest.approx(span.spanned)


def test_no_discount_adds_a_direction_when_all_modes_decay_alike():
    assert value_span(0.9 * np.eye(4), np.ones(4), DISCOUNTS).closure_rank == 1
    span = value_span(0.9 * np.eye(4), np.ones(4), DISCOUNTS, C=np.eye(4), noise=0)
    assert (span.rank, span.usable_rank, span.share) == (1, 1, pytest.approx(0.25))
    assert "1 of 4 closure directions" in span.to_dict()["verdict"]


def test_the_share_is_that_of_a_regression_on_the_noisy_values():
    rng = np.random.default_rng(0)
    transition, rewards, C = 0.3 * rng.normal(size=(5, 5)), rng.normal(size=(2, 5)), rng.normal(size=(2, 5))
    span = value_span(transition, rewards, [0.3, 0.8], C=C, H=3, noise=0.2)
    powers = [np.linalg.matrix_power(transition, k) for k in range(200)]
    V = np.array(
        [reward @ sum(g**k * power for k, power in enumerate(powers)) for reward in rewards for g in (0.3, 0.8)]
    )
    W, future = stationary_covariance(transition), np.vstack([C @ power for power in powers[1:4]])
    noisy = V @ W @ V.T * (1 + 0.2**2 * np.eye(4))
    held = np.trace(future @ W @ V.T @ np.linalg.solve(noisy, V @ W @ future.T))
    np.testing.assert_allclose(span.values, V)
    assert span.share == pytest.approx(held / np.trace(future @ W @ future.T))


@pytest.mark.parametrize("transition", [A, 0.9 * np.eye(4)])
def test_logged_episodes_give_the_span_of_their_system(transition):
    x = simulate(transition, np.eye(4), 2000, episodes=10, rng=0).states
    exact = value_span(transition, np.ones(4), [0, 0.5, 0.9], C=np.eye(4), H=3, noise=0.03)
    span = value_span_from_data(x, 3, [0, 0.5, 0.9], rewards=x.sum(axis=2) + 5, past=1, noise=0.03)
    assert span.usable_rank == exact.usable_rank
    assert span.share == pytest.approx(exact.share, abs=0.04)


def test_a_constant_reward_has_a_varying_value_only_through_termination():
    runs = simulate(0.9 * np.eye(2), np.eye(2), 200, episodes=150, rng=0).states
    episodes = [run[: 1 + np.argmax(np.r_[run[:-1, 0] > 2.5, True])] for run in runs]
    logged = {"observations": episodes, "rewards": [np.ones((len(run), 1)) for run in episodes]}
    ended = Episodes(**logged, terminals=[run[:, 0] > 2.5 for run in episodes])
    assert value_span_from_data(ended, 1, [0, 0.9], past=1).usable_rank == 1
    assert value_span_from_data(Episodes(**logged), 1, [0, 0.9], past=1).usable_rank == 0


def test_bad_input_says_what_to_change():
    noise = np.random.default_rng(0).normal(size=(400, 2))
    with pytest.raises(ValueError, match="discounts must be"):
        value_span(A, np.ones(4), [0.9, 99])
    with pytest.raises(ValueError, match="need rewards"):
        value_span_from_data(noise, 2, [0.9])
    with pytest.raises(ValueError, match="no closure to span"):
        value_span_from_data(noise, 2, [0.9], rewards=noise[:, 0])
