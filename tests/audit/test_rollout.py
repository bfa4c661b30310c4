import json

import numpy as np
import pytest
import scipy.stats

from closure_theory import bellman_decomposition, operator_error
from closure_theory.audit import compare_models

SPREADS = np.array([4.0, 3.0, 2.0, 1.0])


@pytest.fixture
def encoded():
    return np.random.default_rng(0).normal(size=(4000, 4)) * SPREADS


def first(latent):
    return latent[:, 0]


def test_an_error_outside_the_value_slice_shows_only_in_the_full_aggregate(encoded):
    result = operator_error(encoded + np.array([0, 0, 0, 2.0]), encoded, reward=first, value=first)
    assert result.value_slice == 0
    assert result.components == 4
    # Two standard deviations in one of six functionals.
    assert result.full == pytest.approx(2 / np.sqrt(6), rel=0.03)


def test_heads_as_pairs_functions_and_probed_values_agree(encoded):
    rolled = encoded + np.array([2.0, 0, 0, 0])
    for value in (first, (first(rolled), first(encoded)), first(encoded)):
        result = operator_error(rolled, encoded, value=value)
        assert result.value_slice == pytest.approx(2 / encoded[:, 0].std(), rel=1e-3)
    assert result.probe_r2["value"] == pytest.approx(1)


def test_the_probe_is_shared_so_it_cannot_undo_the_error(encoded):
    assert operator_error(-encoded, encoded, observables=encoded[:, :2]).means["observables"] > 1.5


def test_rotation_units_and_padding_do_not_matter(encoded):
    rng = np.random.default_rng(1)
    true = encoded[:200]
    rolled = true + rng.normal(size=true.shape)
    embed = 1e-6 * np.linalg.qr(rng.normal(size=(300, 4)))[0].T
    assert operator_error(rolled @ embed, true @ embed, components=9).full == pytest.approx(
        operator_error(rolled, true).full
    )


def test_each_half_is_scored_in_the_basis_of_the_other():
    episodes = np.repeat(np.arange(10), 20)
    true = np.random.default_rng(0).normal(size=(200, 1)) * np.eye(2)[episodes % 2]
    assert operator_error(true * 3, true, episodes=episodes).full == pytest.approx(0, abs=1e-9)


def test_episodes_as_a_batch_or_as_labels_agree(encoded):
    rolled, value = encoded * 1.1, encoded[:, 0]
    flat = operator_error(rolled, encoded, value=value, episodes=np.repeat(np.arange(40), 100))
    batch = operator_error(rolled.reshape(40, 100, 4), encoded.reshape(40, 100, 4), value=list(value.reshape(40, 100)))
    assert flat.to_dict() == batch.to_dict()
    low, high = flat.intervals["full operator"]
    assert low < flat.full < high


def test_a_constant_head_is_left_out_and_said_so(encoded):
    result = operator_error(encoded + 1, encoded, reward=(np.ones(4000), np.zeros(4000)))
    assert result.value_slice is None
    assert "Left out of reward" in repr(result)
    assert [bar.get_width() for bar in result.plot().patches] == list(result.means.values())


def test_bad_input_is_named(encoded):
    with pytest.raises(ValueError, match="same width"):
        operator_error(encoded[:, :3], encoded)
    with pytest.raises(ValueError, match="collapsed"):
        operator_error(encoded, np.full_like(encoded, 0.1))
    with pytest.raises(ValueError, match="value must have one row"):
        operator_error(encoded, encoded, value=np.ones(7))
    with pytest.raises(ValueError, match="two parts of value"):
        operator_error(encoded, encoded, value=(encoded, encoded[:, 0]))


@pytest.mark.parametrize("count", [5, 12])
def test_rank_correlations_match_scipy(count):
    errors, returns = np.random.default_rng(count).integers(6, size=(2, count))
    result = compare_models({i: {"error": errors[i]} for i in range(count)}, dict(enumerate(returns)))
    reference = scipy.stats.spearmanr(errors, returns)
    assert result.spearman["error"] == pytest.approx(reference.statistic)
    assert result.leave_one_out["error"][0] == pytest.approx(scipy.stats.spearmanr(errors[1:], returns[1:]).statistic)
    assert count < 10 or result.p_values["error"] == pytest.approx(reference.pvalue, abs=0.03)


def test_five_models_with_one_swap_are_not_significant(encoded):
    zeros = np.zeros(100)
    models = {
        name: (operator_error(encoded[:100] * (1 + name), encoded[:100]), bellman_decomposition(*[zeros] * 4))
        for name in range(5)
    }
    result = compare_models(models, {0: 9, 1: 10, 2: 5, 3: 3, 4: 1})
    assert result.spearman["full operator"] == pytest.approx(-0.9)
    assert result.p_values["full operator"] == pytest.approx(10 / 120)
    assert "tracked best by full operator" in repr(result)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["spearman"]["reward error"] is None
    assert result.plot().get_yticklabels()[0].get_text() == "full operator"


def test_noisy_returns_widen_the_interval():
    rng = np.random.default_rng(0)
    models = {name: {"error": name} for name in range(5)}
    clear, noisy = (compare_models(models, {n: rng.normal(-n, noise, 10) for n in models}) for noise in (0.1, 20))
    assert clear.intervals["error"].tolist() == [-1, -1]
    assert np.ptp(noisy.intervals["error"]) > 0.8


def test_comparisons_need_matching_models():
    with pytest.raises(ValueError, match="three or more"):
        compare_models({0: {"a": 1}, 1: {"a": 2}}, {0: 1, 1: 2})
    with pytest.raises(ValueError, match="same kinds"):
        compare_models({0: {"a": 1}, 1: {"a": 2}, 2: {"b": 2}}, {0: 1, 1: 2, 2: 3})
    with pytest.raises(TypeError, match="dictionaries"):
        compare_models([1, 2, 3], [1, 2, 3])
