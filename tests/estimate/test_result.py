import json

import numpy as np
import pandas as pd
import pytest

from closure_theory import estimate_closure


@pytest.fixture
def estimate(series):
    return estimate_closure(pd.DataFrame(series, columns=["<b>", "$a_$", "_c"]), 6)


def test_views_tell_the_two_counts_apart(estimate):
    assert "Needed: 2 dimensions for 99%" in repr(estimate)
    assert "Statistically real: rank 2" in estimate._repr_html_()
    plain = json.loads(json.dumps(estimate.to_dict(), allow_nan=False))
    assert (plain["rank"], plain["needed_dimension"], list(plain["loadings"])) == (2, 2, ["<b>", "$a_$", "_c"])
    assert len(plain["held_out_variance_errors"]) == len(plain["correlations"]) + 1


def test_a_sweep_equals_estimates_at_each_horizon(oscillator):
    output = oscillator(3000)[:, 0]
    sweep = estimate_closure(output, 8).sweep([8, 1, 2])
    direct = estimate_closure(output[:-6], 2)
    assert (sweep.horizons, sweep.ranks) == ((1, 2, 8), (1, 2, 2))
    assert sweep.held_out_variance_floors[1] == pytest.approx(direct.held_out_variance_floor, abs=1e-10)
    assert "rank settles at 2 from horizon 2" in repr(sweep)
    assert "not been seen to settle" in repr(direct.sweep())
    assert "longer past or horizon" in repr(direct)
    with pytest.raises(ValueError, match="from 1 to the estimate's H=2"):
        direct.sweep([3])


def test_controls_collapse_to_the_level_of_chance(series, rng):
    estimate = estimate_closure(series, 4, series[:, 0], rng.integers(0, 3, 3000))
    controls = estimate.controls()
    assert controls.ranks == {"data": 2, "shuffled": 0, "iid": 0}
    assert controls.to_dict()["collapsed"]
    for name in ("shuffled", "iid"):
        assert 0.6 < controls.correlations[name][0] / estimate.correlations[2] < 1.7
        assert controls.held_out_variance_floors[name] > 0.995


@pytest.mark.parametrize("kind", ["spectrum", "errors", "loadings"])
def test_plots_draw(estimate, rng, kind):
    for result in (estimate, estimate_closure(rng.standard_normal(300), 2)):
        ax = result.plot(kind=kind)
        ax.figure.canvas.draw()
        assert f"rank {result.rank}" in ax.get_title()


def test_plots_show_the_results_numbers(estimate):
    np.testing.assert_array_equal(estimate.plot().lines[0].get_ydata(), estimate.correlations[:7])
    assert tuple(estimate.sweep([1, 6]).plot().lines[0].get_ydata()) == (2, 2)
    assert len(estimate.controls().plot().lines) == 3
