import numpy as np
import pytest

from closure_theory.audit import count_coordinates


def test_the_papers_rule_and_its_panel():
    null = np.array([[-0.01], [0.0], [0.01]]) * np.ones(5)
    count = count_coordinates([0.8, 0.028, 0.022, 0.0, np.nan], null)
    np.testing.assert_allclose(count.paper_thresholds, 0.025)
    assert count.panel == {2.0: 3, 2.25: 2, 2.5: 2, 2.75: 2, 3.0: 1}
    assert (count.paper_count, count.count) == (2, 1)


def test_the_calibrated_threshold_keeps_its_rate_with_three_runs_and_the_papers_does_not():
    counts = [count_coordinates(r2[0], r2[1:], min_r2=0) for r2 in np.random.default_rng(0).normal(9, 1, (2000, 4, 4))]
    assert np.mean([count.count > 0 for count in counts]) == pytest.approx(0.05, abs=0.015)
    assert np.mean([count.paper_count > 0 for count in counts]) == pytest.approx(0.29, abs=0.03)


def test_the_effect_size_is_a_floor():
    assert count_coordinates([0.04], [[0.0], [1e-4]]).thresholds == 0.05


@pytest.mark.parametrize("null", [[[0, 0]], [[0], [0]], [[0, np.nan], [0, 0]]])
def test_unusable_null_runs_are_refused(null):
    with pytest.raises(ValueError, match="null_runs"):
        count_coordinates([0.5, 0.5], null)
