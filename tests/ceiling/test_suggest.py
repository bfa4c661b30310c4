import numpy as np
import pandas as pd
import pytest
import scipy.signal
from numpy.lib.stride_tricks import sliding_window_view

from closure_theory import estimate_closure
from closure_theory.ceiling import load_targets, predict_allocation_from_data, suggest_targets

POLES = np.array([0.95, 0.9, 0.8])
H = 4


def states(steps=6000, seed=0, pushes=0.0):
    noise = np.random.default_rng(seed).normal(size=(steps, 3)) + pushes
    return np.column_stack([scipy.signal.lfilter([1], [1, -pole], noise[:, i]) for i, pole in enumerate(POLES)])


def explained(targets, inputs):
    centred = inputs - inputs.mean(axis=0)
    return (centred @ np.linalg.lstsq(centred, targets)[0]).var(axis=0)


def future_of(query):
    return sliding_window_view(query[1:], H, axis=0).reshape(len(query) - H, -1)


@pytest.fixture(scope="module")
def x():
    return states()


def test_whitened_targets_are_the_canonical_variates_of_the_future(x):
    s = suggest_targets(x, H, past=1, count=3, metric="whitened")
    targets = s.targets[0][s.valid[0]]
    assert s.valid[0].tolist() == [True] * (len(x) - H) + [False] * H and not s.targets[0][-H:].any()
    np.testing.assert_allclose(np.cov(targets.T, bias=True), np.eye(3), atol=1e-9)
    np.testing.assert_allclose(targets.mean(axis=0), 0, atol=1e-9)
    np.testing.assert_allclose(explained(targets, x[:-H]), s.best_r2)
    np.testing.assert_allclose(s.best_r2, POLES**2, atol=0.02)


@pytest.mark.parametrize("held", [None, [1, 1, 0]])
def test_each_target_brings_the_gain_it_promises_and_random_targets_bring_less(x, held):
    latent = None if held is None else x @ held
    s = suggest_targets(x, H, past=1, count=2, latent=latent)
    present, future = x[:-H], future_of(x)
    known = np.empty((len(present), 0)) if held is None else latent[:-H, None]

    def share(targets):
        learned = present @ np.linalg.lstsq(present - present.mean(axis=0), targets)[0]
        return explained(future, np.hstack([known, learned])).sum() / explained(future, present).sum()

    reached = [share(s.targets[0][:-H, :count]) for count in (1, 2)]
    np.testing.assert_allclose(reached, s.held_share + np.cumsum(s.gains), atol=0.01)
    rng = np.random.default_rng(0)
    assert reached[0] > max(share(future @ rng.normal(size=(3 * H, 1))) for _ in range(20)) - 1e-3


def test_targets_aim_at_what_the_latent_lacks(x):
    latent = x[:, :2] @ np.random.default_rng(0).normal(size=(2, 16))
    s = suggest_targets(x, H, past=2, latent=latent, share=0.99)
    assert s.count == 1 and s.latent_r2[0] < 0.02
    assert np.abs(s.weights[:, :2]).max() < 0.1 * np.abs(s.weights[:, 2]).max()
    assert suggest_targets(x, H, past=2, latent=x).count == 0
    unrelated = np.hstack([states(seed=seed) for seed in range(1, 9)])
    assert suggest_targets(x, H, past=2, latent=unrelated).held_share < 0.03


@pytest.mark.parametrize("discrete", [False, True])
def test_the_effect_of_future_actions_is_left_out(discrete, tmp_path):
    def run(seed):
        drive = scipy.signal.lfilter([1], [1, -0.7], np.random.default_rng(seed + 9).normal(size=6000))
        action = np.digitize(drive, [-1, 0, 1]) if discrete else drive
        effect = np.array([0.0, 4, -4, 1])[action] if discrete else 2 * action
        return states(seed=seed, pushes=np.r_[0, effect[:-1]][:, None]), action

    x, action = run(0)
    suggest_targets(x, H, actions=action, past=2, count=1).save(tmp_path / "targets.npz")
    s = load_targets(tmp_path / "targets.npz")
    assert (s.targets[0][:-H].mean(), s.targets[0][:-H].std()) == pytest.approx((0, 1), abs=0.01)
    x, action = run(1)
    (target,), _ = s.transform(x, actions=action)
    free = np.einsum("hq,tq,hq->t", s.weights[..., 0], x, POLES ** np.arange(1, H + 1)[:, None])
    noise = states(seed=1)
    noise = sum((noise[h + 1 :][: len(x) - H] - noise[:-H] * POLES ** (h + 1)) @ s.weights[h, :, 0] for h in range(H))
    assert np.std(target[:-H, 0] - free[:-H] - noise) < 0.03
    with pytest.raises(ValueError, match="pass actions="):
        s.transform(x)


def test_targets_stay_inside_episodes_and_avoid_missing_values(x):
    episodes = [x[:3000].copy(), x[3000:3002], x[3002:]]
    episodes[0][100, 1] = np.nan
    s = suggest_targets(episodes, H, past=1, count=1)
    assert [np.flatnonzero(~valid).tolist() for valid in s.valid[:2]] == [
        [96, 97, 98, 99, 2996, 2997, 2998, 2999],
        [0, 1],
    ]
    assert all(np.isfinite(rows).all() for rows in s.targets)


def test_counters_offsets_and_column_order_do_not_change_the_targets(x):
    expected = suggest_targets(x, H, past=1, count=2).targets[0]
    table = pd.DataFrame(x + 1e7, columns=["a", "b", "c"]).assign(step=np.arange(len(x)))
    s = suggest_targets(table, H, past=1, count=2)
    np.testing.assert_allclose(s.targets[0], expected, atol=1e-6)
    np.testing.assert_allclose(s.transform(table[["c", "step", "a", "b"]])[0][0], expected, atol=1e-6)
    with pytest.raises(ValueError, match="made from 4 columns"):
        s.transform(x)


def test_a_reduced_query_gets_weights_on_its_raw_columns(x):
    frames = x @ np.linalg.qr(np.random.default_rng(0).normal(size=(300, 3)))[0].T
    s = suggest_targets(frames, H, past=1, count=1, reduce=3)
    assert s.weights.shape == (H, 300, 1)
    np.testing.assert_allclose(abs(s.targets[0]), abs(suggest_targets(x, H, past=1, count=1).targets[0]), atol=1e-6)


def test_an_estimate_is_reused_and_the_count_stops_at_its_rank(x):
    estimate = estimate_closure(x, H, query=x[:, :2], past=1)
    s = suggest_targets(x, query=x[:, :2], estimate=estimate, count=5)
    assert s.count == 2 and "Asked for 5" in repr(s) and s.gains.sum() == pytest.approx(1)
    with pytest.raises(ValueError, match="already fixes H"):
        suggest_targets(x, H, estimate=estimate)
    noise = np.random.default_rng(0).normal(size=(500, 2))
    assert suggest_targets(noise, 2, latent=noise).targets[0].shape == (500, 0)


def test_saved_targets_come_back_whole_and_a_newer_format_is_refused(x, tmp_path):
    s = suggest_targets([x[:2000], x[2000:]], H, past=1, latent=[x[:2000, 0], x[2000:, 0]])
    s.save(path := tmp_path / "targets.npz")
    loaded = load_targets(path)
    assert loaded.to_dict() == s.to_dict()
    np.testing.assert_array_equal(loaded.targets[1], s.targets[1])
    assert [bar.get_height() for bar in loaded.plot().containers[0]] == pytest.approx(s.gains)
    entries = dict(np.load(path))
    for change, message in [(entries | {"targets_format": 2}, "format 2"), ({"x": x}, "does not hold saved targets")]:
        np.savez(path, **change)
        with pytest.raises(ValueError, match=message):
            load_targets(path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"latent": np.ones(10)}, "latent has 10 rows"),
        ({"latent": np.full(6000, np.nan)}, "latent must be finite"),
        ({"query_lift": "polynomial"}, "cannot be lifted"),
        ({"metric": "raw"}, "metric must be one of"),
    ],
)
def test_bad_input_says_what_to_change(x, options, message):
    with pytest.raises(ValueError, match=message):
        suggest_targets(x, 2, past=1, **options)


def test_other_columns_are_not_taken_for_the_query(x):
    table = pd.DataFrame(x, columns=["a", "b", "c"])
    s = suggest_targets(table, H, query=["a", "b"], past=1)
    with pytest.raises(ValueError, match=r"lacks the columns \['a'\]"):
        s.transform(table[["b", "c"]])
    unnamed = pd.Series(x[:, 0])
    s = suggest_targets(table, H, query=unnamed, past=1)
    np.testing.assert_allclose(s.transform(unnamed)[0][0], s.targets[0])


def test_long_codes_for_actions_give_the_same_targets():
    action = np.random.default_rng(1).integers(4, size=6000)
    x = states(pushes=np.r_[0, np.array([0.0, 4, -4, 1])[action[:-1]]][:, None])
    short, long = (suggest_targets(x, H, actions=action + first, past=2, count=1) for first in (0, 12_345_678))
    np.testing.assert_allclose(long.targets[0], short.targets[0], atol=1e-5)


def test_the_default_count_is_the_needed_dimension(x):
    faint = x * [1, 0.3, 0.01]
    assert suggest_targets(faint, H, past=1).count == estimate_closure(faint, H, past=1).needed_dimension == 2


def test_a_mask_adds_to_that_of_the_targets(x):
    episodes = x.reshape(-1, 12, 3)
    s = suggest_targets(episodes, H, past=1, count=1)
    plain, masked = (
        predict_allocation_from_data(episodes, s, width=1, valid=v) for v in (None, episodes[..., :1] < 99)
    )
    np.testing.assert_allclose(masked.r2, plain.r2)


def test_bookkeeping_columns_do_not_compete_for_the_latent(x):
    table = pd.DataFrame(x, columns=["a", "b", "c"]).assign(episode=np.arange(6000) // 200, step=np.arange(6000) % 200)
    found, expected = (predict_allocation_from_data(seen, x[:, 2], width=2, weight=5) for seen in (table, x))
    np.testing.assert_allclose(found.encoder, expected.encoder, atol=1e-9)
    assert "step" in " ".join(found.notes)
