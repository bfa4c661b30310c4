import numpy as np
import pandas as pd
import pytest

from closure_theory.ceiling import predict_allocation, predict_allocation_from_data


def test_plenty_of_samples_give_what_their_covariances_give(scene):
    observations, closure = scene.sample(20_000)
    joint = np.cov(observations.T, closure.T)
    cross, spread = joint[24:, :24], joint[24:, 24:]
    options = {"width": 4, "weight": 20}
    exact = predict_allocation(joint[:24, :24], cross[:3], closure_cross_cov=cross, closure_cov=spread, **options)
    p = predict_allocation_from_data(observations + 1e6, closure[:, :3], closure=closure, **options)
    np.testing.assert_allclose(p.r2, exact.r2, atol=1e-7)
    np.testing.assert_allclose(p.install_weights, exact.install_weights, rtol=1e-6)
    assert p.reconstruction_r2 == pytest.approx(exact.reconstruction_r2)
    assert (p.rank, p.plateau_end) == (3, 9)


def test_episodes_tables_and_masks_give_the_same_answer(scene):
    observations, closure = scene.sample(600)
    expected = predict_allocation_from_data(observations, closure[:, 0], width=4, weight=7).r2
    spoiled = np.vstack([observations, np.full((5, 24), np.nan)]), np.r_[closure[:, 0], np.zeros(5)]
    for arguments, valid in [
        ((observations.reshape(30, 20, 24), closure[:, :1].reshape(30, 20, 1)), None),
        ((np.split(observations, [7, 400]), np.split(closure[:, 0], [7, 400])), None),
        ((observations.reshape(600, 4, 6), closure[:, 0]), None),
        (spoiled, np.arange(605) < 600),
    ]:
        assert predict_allocation_from_data(*arguments, width=4, weight=7, valid=valid).r2 == pytest.approx(expected)
    named = predict_allocation_from_data(pd.DataFrame(observations), pd.DataFrame({"speed": closure[:, 0]}), width=4)
    assert named.names == ("speed",)


def test_frames_with_more_pixels_than_steps_do_not_explain_noise():
    rng = np.random.default_rng(0)
    patterns = np.linalg.qr(rng.normal(size=(1600, 5)))[0] * [12, 12, 60, 50, 40]
    sources = rng.normal(size=(800, 5))
    frames = (128 + sources @ patterns.T + rng.normal(size=(800, 1600))).round().astype(np.uint8).reshape(800, 40, 40)
    targets = np.column_stack([sources[:, 0], rng.normal(size=800), np.full(800, 0.1)])
    p = predict_allocation_from_data(frames, targets, width=3, weight=1e4, components=40)
    assert (p.ceiling, p.rank) == (1, 1)
    assert p.r2[0] > 0.97 and p.r2[1] < 0.01 and np.isnan(p.r2[2])
    assert p.install_weights[0] == pytest.approx(40**2 - 12**2, rel=0.15)
    assert p.explained_variance(patterns.T[2:]) == pytest.approx([1, 1, 0], abs=0.1)


def test_a_target_of_pure_noise_is_rarely_counted_from_few_steps():
    draws = np.random.default_rng(1).normal(size=(100, 300, 21))
    ranks = [predict_allocation_from_data(rows[:, 1:], rows[:, 0], width=2, weight=1e3).rank for rows in draws]
    assert sum(ranks) <= 3


def test_without_targets_the_closure_waits_for_spare_width(scene):
    observations, closure = scene.sample(3000)
    assert predict_allocation_from_data(observations, None, closure=closure, width=4).plateau_end == 6


@pytest.mark.parametrize(
    ("observations", "targets", "message"),
    [
        (np.eye(60), np.ones(59), "targets has 59 rows and observations has 60"),
        (np.eye(9), np.ones(9), "at least 50 steps"),
        (np.eye(60), np.r_[np.ones(59), np.nan], r"targets.*must be finite, found nan at index \[59, 0\]"),
        (np.ones((8, 9, 3)), np.ones((8, 9)), r"pass targets\[..., None\]"),
        (np.ones((60, 2)), np.arange(60), "nothing varies"),
        (np.eye(60), None, "give targets"),
    ],
)
def test_bad_samples_get_a_clear_error(observations, targets, message):
    with pytest.raises(ValueError, match=message):
        predict_allocation_from_data(observations, targets, width=2)
