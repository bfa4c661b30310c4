import json

import numpy as np
import pandas as pd
import pytest

from closure_theory import audit_latent
from validation.calibration.planted_latents import Planted, rotation, slow_series


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def closure(rng):
    return slow_series(rng, 200, 20, 4, 0.8)


def noisy(values, noise, rng):
    return values + noise * rng.normal(size=values.shape)


@pytest.mark.parametrize("rank", range(5))
@pytest.mark.parametrize(
    "planted",
    [Planted(1, 4000, 16, 0.95), Planted(256, 8, 128, 0.95, classes=32), Planted(3, 500, 8, 0.5)],
    ids=["slow", "one-hot", "three episodes"],
)
def test_the_planted_rank_is_found(planted, rank):
    audit = audit_latent(*planted.draw(rank, np.random.default_rng(rank)))
    assert audit.rank == rank
    np.testing.assert_allclose(audit.strengths, 0.8 * (np.arange(4) < rank), atol=0.15)


def test_unrelated_slow_latents_are_rarely_counted(rng):
    assert sum(audit_latent(*Planted(1, 1000, 32, 0.98).draw(0, rng)).rank > 0 for _ in range(60)) <= 3


def test_a_scalar_that_mixes_four_coordinates_has_rank_one(closure, rng):
    audit = audit_latent(noisy(closure.sum(axis=2, keepdims=True) / 2, 0.3, rng), closure)
    assert (audit.rank, audit.coordinate_count) == (1, 4)
    assert audit.total_r2 == pytest.approx(0.25 / 1.09, abs=0.03)
    np.testing.assert_allclose(audit.directions[:, 0], 0.5, atol=0.05)
    assert "directions mix them" in repr(audit)


def test_strengths_are_squared_canonical_correlations_in_any_basis(closure, rng):
    latent = noisy(closure[..., :3], np.array([0.2, 1, 2]), rng)
    audit = audit_latent(latent, closure)
    np.testing.assert_allclose(audit.strengths, [1 / 1.04, 0.5, 0.2, 0], atol=0.04)
    mixed = audit_latent(latent * [1e-9, 1, 1e9] + [0, 1e6, 0], closure @ rng.normal(size=(4, 4)) * [1e6, 1, 1, 1e-6])
    np.testing.assert_allclose(mixed.strengths, audit.strengths, atol=1e-6)
    np.testing.assert_allclose(audit_latent(latent @ rotation(rng, 3), closure).strengths, audit.strengths, atol=0.005)


def test_a_significant_but_tiny_direction_needs_a_lower_effect_size(rng):
    closure = rng.normal(size=(30_000, 2))
    latent = noisy(closure, np.array([0.5, 10]), rng)
    audit = audit_latent(latent, closure)
    assert audit.rank == 1
    assert audit.p_values[1] < 1e-6
    assert audit_latent(latent, closure, min_r2=0.005).rank == 2


def test_a_noiseless_encoder_shows_what_is_left_of_its_initialisation(closure, rng):
    latent = closure[..., :1] @ rng.normal(size=(1, 8)) + 1e-4 * closure @ rng.normal(size=(4, 8))
    np.testing.assert_allclose(audit_latent(latent, closure).r2, 1, atol=1e-3)
    np.testing.assert_allclose(audit_latent(noisy(latent, 0.01, rng), closure).r2, [1, 0, 0, 0], atol=0.03)


def test_constant_and_redundant_coordinates_add_no_direction(closure):
    held = (closure[..., :2] + 300).astype(np.float32)
    padded = np.dstack([held, held.sum(axis=2), np.full((200, 20), 0.1, np.float32)])
    audit = audit_latent(padded, padded)
    assert (audit.rank, len(audit.strengths), audit.coordinate_count) == (2, 2, 3)
    assert audit.total_r2 == pytest.approx(1)
    assert json.loads(json.dumps(audit.to_dict(), allow_nan=False))["r2"][3] is None
    assert "constant coordinate" in repr(audit)


@pytest.mark.parametrize("width", [3, 500])
def test_a_collapsed_latent_holds_nothing(closure, width):
    assert audit_latent(np.ones((10, 20, width)), closure[:10]).rank == 0


def test_a_one_hot_latent_4096_wide(rng):
    closure = slow_series(rng, 50, 10, 3, 0.5)
    classes = np.digitize(noisy(np.repeat(closure[..., :2], 32, axis=2), 0.2, rng), np.linspace(-3, 3, 63))
    audit = audit_latent(np.eye(64, dtype=bool)[classes], closure)
    assert (audit.rank, audit.width) == (2, 4096)


def test_too_little_data_for_the_width_is_said(rng):
    audit = audit_latent(*Planted(1, 200, 150, 0.5).draw(4, rng))
    assert audit.total_r2 < 0.6 < 0.8 < audit.total_r2_interval[1]
    assert "short of data" in repr(audit)


def test_one_wild_activation_does_not_sink_the_score(closure, rng):
    latent = noisy(closure[..., :2], 0.3, rng)
    latent[3, 3] = 1e4
    assert audit_latent(latent, closure).r2.min() > -0.05


def test_intervals_cover_the_true_r2_of_dependent_rows(rng):
    covered = []
    for _ in range(60):
        closure = slow_series(rng, 200, 10, 2, 0.9)
        latent = slow_series(rng, 200, 10, 12, 0.9)
        latent[..., :2] += closure
        audit = audit_latent(latent, closure)
        covered += [low < 0.5 < high for low, high in (*audit.r2_intervals, audit.total_r2_interval)]
    assert 0.9 < np.mean(covered) < 1


def test_the_gap_correction_removes_what_a_clock_explains(closure):
    clock = np.broadcast_to(np.linspace(-3, 3, 20)[:, None], (200, 20, 1))
    audit = audit_latent(np.dstack([clock, closure[..., 1]]), np.dstack([closure[..., :1] + clock, closure[..., 1]]))
    assert audit.r2[0] > 0.7
    np.testing.assert_allclose(audit.corrected_r2, [0, 1], atol=0.02)


def test_the_increment_tells_a_bypass_from_an_echo(closure, rng):
    latent = noisy(closure[..., :1], 0.3, rng)
    leakage = audit_latent(latent, closure, recurrent=np.dstack([latent, closure[..., 1]])).leakage
    np.testing.assert_allclose(leakage.r2, [1 / 1.09, 1, 0, 0], atol=0.03)
    np.testing.assert_allclose(leakage.increment, [0, 1, 0, 0], atol=0.03)
    assert leakage.total_increment == pytest.approx(0.25, abs=0.02)


def test_one_hidden_layer_reads_a_product(rng):
    latent = rng.normal(size=(2000, 3))
    closure = np.column_stack([latent[:, 0] * latent[:, 1], latent[:, 2], rng.normal(size=2000)])
    audit = audit_latent(latent, closure, nonlinear=True, folds=3)
    assert audit.rank == 1
    np.testing.assert_allclose(audit.nonlinear_r2, [1, 1, 0], atol=0.08)
    assert "holds more" in repr(audit)


def test_containers_agree_and_stay_unchanged(closure, rng):
    latent = noisy(closure[..., :2], 0.5, rng)
    latent.flags.writeable = closure.flags.writeable = False
    expected = audit_latent(latent, closure).r2
    frames = audit_latent(latent.tolist(), [pd.DataFrame(episode, columns=list("abcd")) for episode in closure])
    np.testing.assert_array_equal(frames.r2, expected)
    assert frames.names == ("a", "b", "c", "d")


def test_tensors_that_need_gradients(closure):
    torch = pytest.importorskip("torch")
    latent = torch.tensor(closure[..., :2], dtype=torch.bfloat16, requires_grad=True)
    assert audit_latent(latent, torch.tensor(closure)).rank == 2


def test_plots_show_every_measurement(closure, rng):
    latent = noisy(closure[..., :2], 0.5, rng)
    names = ["$x$", "_y", "a" * 40, "<b>"]
    audit = audit_latent(latent, closure, recurrent=closure, null_runs=rng.normal(0, 0.01, (3, 4)), names=names)
    assert [bar.get_height() for bar in audit.plot().patches] == audit.strengths.tolist()
    ax = audit.plot_coordinates()
    ax.figure.canvas.draw()
    assert [bar.get_height() for bar in ax.patches] == audit.r2.tolist()
    assert ax.get_xticklabels()[0].get_text() == r"\$x\$"
    assert "<b>" not in audit._repr_html_().partition("</b>")[2]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"latent": np.ones((9, 20, 2))}, "in 10 episodes and latent has 180 rows in 9 episodes"),
        ({"latent": np.ones((10, 19, 2))}, "20 rows in episode 0 and latent has 19"),
        ({"recurrent": np.ones((199, 2))}, "recurrent has 199 rows in 1 episode"),
        ({"latent": np.full((10, 20, 2), np.nan)}, r"latent\[0\] must be finite"),
        ({"latent": np.ones((10, 20, 0))}, "latent is empty"),
        ({"closure": np.ones((10, 20, 2))}, "constant"),
        ({"closure": None}, "Pass closure"),
        ({"H": 3, "query": np.ones((10, 20, 2))}, "leave them out"),
        ({"latent": np.ones((2, 5, 1)), "closure": np.ones((2, 5, 1))}, "Too few episodes"),
        ({"split": "episodes", "folds": 11}, "Too few episodes to split"),
        ({"split": "rows"}, "split must be one of"),
        ({"split": "blocks", "gap": 50}, "smaller gap"),
        ({"names": ["x"]}, "names"),
        ({"min_r2": 2}, "min_r2"),
    ],
)
def test_bad_input_is_named(closure, change, message):
    with pytest.raises(ValueError, match=message):
        audit_latent(**{"latent": closure[:10], "closure": closure[:10]} | change)


def test_the_corrected_score_never_exceeds_the_plain_one(closure, rng):
    audit = audit_latent(closure.reshape(-1, 4), closure.reshape(-1, 4))
    assert (audit.corrected_r2 <= audit.r2).all() and audit.corrected_r2.min() > 0.99


def test_overlapping_windows_and_time_major_batches_do_not_leak_between_folds(rng):
    series = slow_series(rng, 4, 1000, 36, 0.9)
    windows = np.lib.stride_tricks.sliding_window_view(series[0], 4, axis=0).swapaxes(1, 2)
    for batch in (windows, series.swapaxes(0, 1)):
        unrelated, closure = batch[..., 4:], batch[..., :4]
        assert audit_latent(unrelated, closure, split="episodes").rank > 0
        assert audit_latent(unrelated, closure).rank == 0
        assert audit_latent(noisy(closure[..., :2], 0.3, rng), closure).rank == 2


def test_other_layouts_of_the_same_steps_give_the_same_audit(closure, rng):
    latent = noisy(closure[..., [0, 0, 1, 1, 1, 1]], 0.5, rng)
    flat_latent, flat_closure = latent.reshape(-1, 6), closure.reshape(-1, 4)
    for pair in ((flat_latent, closure), (latent, flat_closure)):
        np.testing.assert_array_equal(audit_latent(*pair).r2, audit_latent(latent, closure).r2)
    grouped = audit_latent(latent.reshape(-1, 2, 3), flat_closure)
    np.testing.assert_array_equal(grouped.r2, audit_latent(flat_latent, flat_closure).r2)
    assert audit_latent(latent.reshape(20, 200, 6), closure[..., 0].reshape(20, 200)).names == ("closure[0]",)
    with pytest.raises(ValueError, match="could be episodes"):
        audit_latent(latent, closure[..., 0])
