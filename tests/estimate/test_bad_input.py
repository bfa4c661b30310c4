import re

import numpy as np
import pandas as pd
import pytest

from closure_theory import estimate_closure
from closure_theory.data.counters import find_counters

STEPS = np.arange(3000)
JITTER = np.random.default_rng(0).exponential(size=3000)
COUNTERS = {
    "index": STEPS,
    "countdown": 5 - 0.01 * STEPS,
    "restarting": STEPS % 50,
    "irregular timestamps": 1.7e9 + np.cumsum(JITTER),
    "float32 timestamps": (1.7e9 + 10 * STEPS).astype(np.float32),
    "business days": pd.bdate_range("2001-01-01", periods=3000).strftime("%Y%m%d").astype(int),
    "repeated dates": STEPS // 24,
    "episode number": STEPS // 1000,
    "changed rate": np.cumsum(np.where(STEPS < 1500, 1, 60)),
}


@pytest.mark.parametrize(
    "change",
    [
        lambda x: np.column_stack([x, np.full(len(x), 0.1), np.zeros(len(x))]),
        lambda x: np.column_stack([x, x[:, 0], x[:, 1] - 3 * x[:, 2]]),
        lambda x: x * [1e-40, 1e-4, 1e30],
        lambda x: x + np.array([1e9, -1e6, 0]),
        lambda x: (np.column_stack([x, x.sum(axis=1)]) + 3000).astype(np.float32),
        lambda x: (np.column_stack([x, x.sum(axis=1)]) + 3000).astype(np.float32).astype(np.float64),
    ],
    ids=["constant", "duplicate", "units", "offset", "float32", "widened float32"],
)
def test_redundant_rescaled_and_rounded_columns_change_nothing(series, change):
    clean, changed = (estimate_closure(data, 4, past=4) for data in (series, change(series)))
    np.testing.assert_allclose(changed.correlations, clean.correlations, atol=1e-4)
    assert (changed.rank, changed.query_dimension) == (2, 12)
    assert changed.held_out_floor == pytest.approx(clean.held_out_floor, abs=1e-4)


def test_one_hot_columns_give_the_rank_of_their_chain(rng):
    states = np.cumsum(rng.choice(3, 4000, p=[0.7, 0.25, 0.05])) % 3
    estimate = estimate_closure(np.eye(3, dtype=bool)[states], 4)
    assert (estimate.rank, estimate.query_dimension) == (2, 8)
    assert estimate.correlations[0] < 0.9


@pytest.mark.parametrize("name", COUNTERS)
def test_a_counter_or_date_is_left_out(series, name):
    estimate = estimate_closure(pd.DataFrame(series).assign(clock=COUNTERS[name]), 3)
    np.testing.assert_allclose(estimate.correlations, estimate_closure(series, 3).correlations, atol=1e-12)
    assert "counter or date: clock" in repr(estimate)


def test_an_episode_number_is_left_out_of_long_data_and_of_a_list(oscillator):
    numbered = np.column_stack([oscillator(300_000), np.arange(300_000) // 50_000])
    for data in (numbered, np.split(numbered, 6)):
        assert estimate_closure(data, 2).names["observations"] == ("observations[0]", "observations[1]")


def test_repeated_column_names_keep_their_own_loadings(series):
    estimate = estimate_closure(pd.DataFrame(series, columns=["a", "b", "a"]), 3)
    assert list(estimate.loadings) == ["a[0]", "b", "a[2]"]


def test_counters_can_be_kept(series):
    assert estimate_closure(np.column_stack([series, STEPS]), 3, keep_counters=True).correlations[0] > 1 - 1e-9


def test_states_that_move_one_way_are_not_counters(slow, rng):
    speed = np.exp(slow(3000, 1, 0.9)[:, 0] / 4)
    gliders = np.concatenate([rng.normal() + rng.uniform(0.1, 2) * np.arange(100) for _ in range(30)])
    states = [np.cumsum(speed), np.cumsum(JITTER - 0.5), np.sin(STEPS / 400), STEPS > 2000, JITTER > 4, gliders]
    assert not find_counters(np.column_stack(states), (STEPS % 100 != 99)[:-1]).any()


def test_date_and_text_columns_of_a_frame_are_left_out(series):
    dates = pd.date_range("2020-01-01", periods=3000, freq="h")
    estimate = estimate_closure(
        pd.DataFrame(series).assign(date=dates, text=dates.astype(str), age=dates - dates[0]), 3
    )
    assert estimate.rank == 2
    assert "not numbers: date, text, age" in repr(estimate)


def test_missing_values_split_episodes_and_are_counted(series):
    holed = series.copy()
    holed[[500, 503], 0], holed[2000] = np.nan, np.inf
    estimate = estimate_closure([holed, series[:5], series[:0]], 3, past=3)
    split = estimate_closure([series[:500], series[504:2000], series[2001:]], 3, past=3)
    np.testing.assert_allclose(estimate.correlations, split.correlations, atol=1e-12)
    assert (estimate.missing_rows, estimate.short_episodes, estimate.windows) == (3, 2, split.windows)
    assert re.search(r"3 rows with missing.*\n.*2 episodes shorter", repr(estimate))
    assert np.flatnonzero(np.isnan(estimate.transform(holed)[100:1000, 0])).tolist() == list(range(400, 406))


def test_the_rank_survives_the_loss_of_most_windows(oscillator, rng):
    states = oscillator(20_000)
    states[rng.uniform(size=20_000) < 0.2] = np.nan
    estimate = estimate_closure(states, 5)
    assert (estimate.rank, estimate.windows < 1000) == (2, True)


def test_too_few_rows_says_how_many_are_needed(series):
    with pytest.raises(ValueError, match=r"needs at least (\d+) rows") as error:
        estimate_closure(series[:40], 10, past=10)
    needed = int(re.search(r"at least (\d+)", str(error.value))[1])
    assert estimate_closure(series[:needed], 10, past=10).to_dict()["windows"] == needed - 19
    with pytest.raises(ValueError, match="too few rows"):
        estimate_closure(series[: needed - 1], 10, past=10)


def test_a_list_of_tiny_sequences_is_episodes(rng):
    estimate = estimate_closure([rng.standard_normal(5) for _ in range(3)], 1)
    assert (estimate.episodes, estimate.past, estimate.windows, estimate.rank) == (3, 1, 12, 0)
    assert "can detect very little" in repr(estimate)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"H": 0}, ValueError, "H must"),
        ({"H": np.inf}, ValueError, "H must"),
        ({"past": 2.5}, ValueError, "past must"),
        ({"H": 10**9}, ValueError, "too few rows"),
        ({"condition": "action"}, ValueError, "'auto', 'actions', 'policy'"),
        ({"condition": "actions"}, ValueError, "needs actions"),
        ({"lift": "poly"}, ValueError, "'polynomial'"),
        ({"lift": 3}, TypeError, "lift must"),
        ({"lift": lambda rows: rows[1:]}, ValueError, "one row of features"),
        ({"lift": "one-hot"}, ValueError, "limit is 8,192"),
        ({"query": np.ones(3000)}, ValueError, "query is constant"),
        ({"query": np.ones(10)}, ValueError, "query has 10 rows"),
        ({"query": [np.ones(10)] * 2}, ValueError, "query has 20 rows in 2 episodes"),
        ({"query": STEPS}, ValueError, "only counters"),
        ({"actions": pd.Series(["left"] * 3000)}, TypeError, "actions must hold numbers"),
        ({"observations": np.empty((0, 2))}, ValueError, "no rows"),
        ({"observations": iter([])}, ValueError, "no rows"),
        ({"observations": None}, TypeError, "observations must"),
        (
            {"observations": np.ones((4, 900)).cumsum(1) ** np.c_[[1, 0.5, 2, 0]]},
            ValueError,
            "4 rows of 900 columns.*transpose",
        ),
        ({"observations": JITTER * 1e200}, ValueError, "rescale"),
        ({"observations": np.random.default_rng(0).normal(size=(50, 200))}, ValueError, "too few rows"),
        ({"observations": np.where(STEPS % 3, JITTER, np.nan)}, ValueError, "1,000 of them with missing"),
        ({"observations": pd.DataFrame({"a": JITTER, "b": np.nan})}, ValueError, "most often in b"),
        ({"observations": pd.DataFrame({"a": JITTER}), "query": "z"}, ValueError, "query names z"),
        ({"observations": [pd.DataFrame({"a": JITTER}), pd.DataFrame({"b": JITTER})]}, ValueError, "has the columns"),
        ({"observations": iter([JITTER]), "query": JITTER}, TypeError, "must be one too"),
        ({"observations": iter([JITTER] * 2), "query": iter([JITTER])}, ValueError, "ended before"),
        ({"observations": iter([JITTER, np.ones((9, 2))])}, ValueError, "same columns"),
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_errors_name_their_cause(series, change, error, message):
    with pytest.raises(error, match=message):
        estimate_closure(**{"observations": series, "H": 3} | change)
