import json
import math

import numpy as np
import pytest
import scipy.linalg
import scipy.optimize
from hypothesis import given
from hypothesis import strategies as st

from closure_theory import predict_allocation

seeds = st.integers(0, 2**32 - 1)
weights = st.floats(0.01, 100)
BEST_R2 = 0.25 / 0.29


def on_scene(scene, d, **options):
    return predict_allocation(scene.cov, scene.closure[:d], closure_cross_cov=scene.closure, closure_cov=1, **options)


def loss_removed(encoder, cov, cross, weight, noise=0.0):
    """By the best heads on the latent `observation @ encoder` plus independent noise."""
    both = np.vstack([cov, math.sqrt(weight) * cross]) @ encoder
    return np.trace(both @ np.linalg.solve(encoder.T @ cov @ encoder + noise * np.eye(encoder.shape[1]), both.T))


@pytest.mark.parametrize("width", range(3, 12))
def test_the_plateau_holds_until_reconstruction_runs_out_of_distractors(scene, width):
    p = on_scene(scene, 3, width=width, weight=20)
    np.testing.assert_allclose(p.r2, [0.8621] * 3 + [0.8621 * (width >= 10)], atol=5e-5)
    assert (p.rank, p.target_rank, p.ceiling, p.plateau_start, p.plateau_end) == (3 + (width >= 10), 3, 3, 3, 9)


def test_a_direction_installs_at_the_weight_that_outbids_the_weakest_distractor_kept(scene):
    p = on_scene(scene, 1, width=4)
    np.testing.assert_allclose(p.install_weights, [6.3916, math.inf, math.inf, math.inf], rtol=1e-6)
    assert p.displaced_components == [3, None, None, None]
    assert p.displaced_variances[0] == pytest.approx(2.4**2 + 0.04)
    below, above = p.at(weight=6.3915), p.at(weight=6.3917)
    assert (below.r2[0], above.r2[0]) == pytest.approx((0, BEST_R2), abs=1e-9)
    lost = below.explained_variance(scene.distractors) - above.explained_variance(scene.distractors)
    np.testing.assert_allclose(lost, [0, 0, 0, 5.76 / 5.8, 0, 0], atol=1e-9)


@given(seeds, st.integers(2, 8), st.integers(1, 4), st.integers(1, 8), weights)
def test_alternating_least_squares_climbs_to_the_predicted_optimum(moments, seed, channels, d, width, weight):
    cov, cross, _ = moments(seed, channels, d)
    p = predict_allocation(cov, cross, width=width, weight=weight)
    best = loss_removed(p.encoder.T, cov, cross, weight)
    assert p.values.sum() == pytest.approx(best)
    outputs = np.vstack([cov, math.sqrt(weight) * cross])
    encoder = np.random.default_rng(seed).normal(size=p.encoder.T.shape)
    for _ in range(300):
        heads = outputs @ encoder @ np.linalg.inv(encoder.T @ cov @ encoder)
        encoder = np.linalg.solve(cov, (np.linalg.pinv(heads) @ outputs).T)
    assert best * (1 - 1e-3) < loss_removed(encoder, cov, cross, weight) < best * (1 + 1e-10)


@given(seeds, st.floats(0.2, 6), weights)
def test_no_noisy_encoder_of_the_same_rate_does_better(moments, seed, bits, weight):
    cov, cross, _ = moments(seed, 3, 2)
    p = predict_allocation(cov, cross, rate=bits, weight=weight)

    def rate(encoder):
        return np.linalg.slogdet(np.eye(encoder.shape[1]) + encoder.T @ cov @ encoder)[1] / math.log(4)

    ours = p.encoder.T / np.sqrt(1 - p.gains)
    assert rate(ours) == pytest.approx(bits)
    best = loss_removed(ours, cov, cross, weight, noise=1)
    assert best == pytest.approx(p.explained_variance(cov).sum() + weight * p.explained.sum())
    search = scipy.optimize.minimize(
        lambda flat: -loss_removed(flat.reshape(3, 3), cov, cross, weight, noise=1) / best,
        np.random.default_rng(seed).normal(size=9),
        method="SLSQP",
        constraints={"type": "eq", "fun": lambda flat: bits - rate(flat.reshape(3, 3))},
    )
    assert 0.97 < -search.fun < 1 + 1e-5


def test_a_price_on_information_is_a_water_level_of_half_that_price():
    p = predict_allocation(np.diag([4.0, 1.0, 0.2]), [0, 0, math.sqrt(0.2)], rate_cost=1, weight=0, target_cov=1)
    np.testing.assert_allclose(p.gains, [1 - 0.5 / 4, 1 - 0.5 / 1])
    assert p.install_weights == pytest.approx([0.8]) and p.displaced_components == [None]
    assert p.at(weight=1.8).r2 == pytest.approx([0.75])
    assert p.at(width=1, weight=1.8).r2 == pytest.approx([0])


@given(seeds, st.integers(1, 12), st.integers(1, 5), weights, st.integers(0, 3))
def test_targets_never_install_more_than_their_number(moments, seed, width, d, weight, repeats):
    cov, cross, _ = moments(seed, 12, d)
    p = predict_allocation(cov, np.vstack([cross, cross[:repeats]]), width=width, weight=weight)
    assert p.ceiling == d and p.rank <= min(d, width)
    assert p.at(weight=1e9).rank == min(d, width)


@pytest.mark.parametrize("limit", [{"width": 5}, {"rate": 9.0}])
@pytest.mark.parametrize("channels", [12, 150])
def test_install_weights_are_where_the_rank_steps_up(moments, channels, limit):
    cov, cross, _ = moments(1, channels, 3)
    p = predict_allocation(cov, cross, **limit)
    assert np.isfinite(p.install_weights).all()
    for index, weight in enumerate(p.install_weights):
        assert p.at(weight=weight * 1.0001).rank > index
        assert weight == 0 or p.at(weight=weight * 0.9999).rank <= index


def test_sweeps_agree_with_asking_again(moments):
    cov, cross, target_cov = moments(2, 120, 3)
    p = predict_allocation(cov, cross, width=4, weight=9, target_cov=target_cov, reduction="mean")
    tried = np.geomspace(0.01, 3, 6)
    assert p.diagram(tried, [1, 2, 6]).tolist() == [[p.at(weight=w, width=n).rank for w in tried] for n in (1, 2, 6)]
    assert p.rank_by_width[1:6].tolist() == [p.at(width=n).rank for n in range(1, 6)]
    r2, reconstruction = p.r2_curves(tried)
    np.testing.assert_allclose(r2, [p.at(weight=w).r2 for w in tried], atol=1e-5)
    np.testing.assert_allclose(reconstruction, [p.at(weight=w).reconstruction_r2 for w in tried], atol=1e-6)


@pytest.mark.parametrize("channels", [6, 90])
def test_explained_variance_follows_the_dense_formula(moments, channels):
    cov, cross, _ = moments(3, channels, 5)
    inverse_root = np.linalg.inv(scipy.linalg.sqrtm(cov))
    K = cross[:2] @ inverse_root
    V = np.linalg.eigh(cov + 7 * K.T @ K)[1][:, -3:]
    expected = np.square(cross @ inverse_root @ V).sum(axis=1)
    np.testing.assert_allclose(
        predict_allocation(cov, cross[:2], width=3, weight=7).explained_variance(cross), expected
    )


def test_a_mean_loss_rescales_the_weight_by_the_numbers_of_columns(scene):
    summed, averaged = (on_scene(scene, 2, width=4, reduction=name) for name in ("sum", "mean"))
    np.testing.assert_allclose(averaged.install_weights, summed.install_weights * 2 / 24, rtol=1e-6)
    np.testing.assert_allclose(averaged.displaced_variances, summed.displaced_variances)


def test_a_scalar_that_mixes_four_coordinates_has_rank_one(scene):
    p = predict_allocation(
        scene.cov, scene.closure.sum(axis=0) / 2, width=4, weight=20, closure_cross_cov=scene.closure
    )
    assert p.rank == 1
    np.testing.assert_allclose(p.explained, BEST_R2 / 4)


@pytest.mark.parametrize("nothing", [None, np.empty((0, 24)), np.zeros(24)])
def test_reconstruction_alone_reaches_the_closure_after_the_distractors(scene, nothing):
    p = predict_allocation(scene.cov, nothing, width=7, closure_cross_cov=scene.closure)
    assert p.rank_by_width[:12].tolist() == [0] * 7 + [1, 2, 3, 4, 4]
    assert (p.plateau_end, p.ceiling, p.install_weights[0], p.install_weights[1]) == (6, 0, 0, math.inf)


def test_a_tie_goes_to_the_earlier_target_and_is_reported(scene):
    p = on_scene(scene, 3, width=2, weight=20)
    np.testing.assert_allclose(p.r2, [BEST_R2, BEST_R2, 0, 0], atol=1e-4)
    assert p.tied and "tie" in repr(p) and not p.at(width=3).tied


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_singular_covariance_is_used_on_its_range(scene, dtype):
    mixing = np.vstack([scene.closure, scene.distractors]).T
    mixing = np.vstack([mixing, np.zeros(10)])
    p = predict_allocation((mixing @ mixing.T).astype(dtype), mixing.T[:1].astype(dtype), width=4, target_cov=1)
    assert p.install_weights == pytest.approx([2.4**2 - 0.25], rel=1e-4)
    assert p.at(width=30).r2 == pytest.approx([1], abs=1e-4) and p.at(width=30).encoder.shape == (10, 25)


def test_a_channel_in_tiny_units_can_still_be_installed():
    p = predict_allocation(np.diag([1, 1e-20]), [0, 0.9e-10], width=1, weight=2, target_cov=1)
    assert p.r2 == pytest.approx([0.81]) and p.install_weights == pytest.approx([1 / 0.81])


def test_a_constant_coordinate_is_undefined_and_never_installed(scene):
    p = predict_allocation(scene.cov, scene.closure[:2] * [[1], [0]], width=4, weight=50, target_cov=[1, 0])
    assert p.rank == 1 and math.isnan(p.r2[1])


def test_the_result_prints_serialises_and_plots(scene):
    p = on_scene(scene, 3, width=4, weight=20, names=["_a", "$b$", "007", "d"])
    assert "from width 3 to 9" in repr(p) and "weight 6.3916" in p._repr_html_()
    assert json.loads(json.dumps(p.to_dict(), allow_nan=False))["install_weights"][3] == "inf"
    assert set(p.plot().collections[0].get_array().ravel()) == {0, 1, 2, 3, 4}
    assert p.at(width=None, rate=8).plot().get_ylabel() == "rate (bits a step)"
    assert [text.get_text() for text in p.plot_r2().get_legend().get_texts()][:3] == [" _a", r"\$b\$", "007"]
    assert predict_allocation([[2.0]], [1.0], rate_cost=1, weight=0).plot().get_ylabel() == "latent width"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"width": None}, "say what limits"),
        ({"width": 0}, "width must be"),
        ({"weight": -1}, "weight must be"),
        ({"observation_cov": np.ones((9, 3))}, "observation_cov must be a square"),
        ({"observation_cov": np.zeros((3, 3))}, "nothing varies"),
        ({"target_cross_cov": np.ones((3, 2))}, r"target_cross_cov must be a matrix of shape \(any, 3\)"),
        ({"target_cross_cov": [1, math.nan, 0]}, "target_cross_cov must be finite"),
        ({"target_cov": 0.5}, "same samples"),
        ({"closure_cov": 1}, "needs closure_cross_cov"),
        ({"names": ["a", "b"]}, "names must name the 1"),
        ({"reduction": "avg"}, "reduction must be one of"),
    ],
)
def test_bad_input_names_its_argument(change, message):
    with pytest.raises(ValueError, match=message):
        predict_allocation(**{"observation_cov": np.eye(3), "target_cross_cov": [1, 0, 0], "width": 1} | change)
