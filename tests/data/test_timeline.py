import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from closure_theory.data import load_episodes

VALUES = np.random.default_rng(2).normal(size=(90, 2))
STEP, EPISODE = np.arange(90) % 30, np.arange(90) // 30


def table(**columns):
    return pd.DataFrame({**columns, "x": VALUES[:, 0], "y": VALUES[:, 1]})


def assert_three_episodes(episodes):
    assert_allclose(episodes.observations, VALUES.reshape(3, 30, 2))


@pytest.mark.parametrize(
    "columns",
    [
        {"Episode ID": EPISODE},
        {"run": np.array(["b", "a", "b"])[EPISODE]},
        {"episode": np.where(STEP == 0, EPISODE, np.nan)},
        {"seed": EPISODE // 2, "episode": EPISODE % 2},
        {"t": 0.1 * STEP},
        {"Time (s)": np.arange(90) + 5 * EPISODE},
        {"timestamp": 1_700_000_000_000_000_000 + 10 * np.arange(90) + 100 * EPISODE},
        {"step": STEP, "time": np.arange(90)},
        {"done": STEP == 29},
        {"terminals": np.zeros(90), "timeouts": STEP == 29},
        {"terminated": np.arange(90) == 29, "truncated": np.arange(90) == 59},
        {"is_first": STEP == 0},
        {"unlabelled": STEP + 1},
        {"unlabelled": EPISODE},
    ],
    ids=lambda columns: "+".join(columns),
)
def test_whatever_marks_episodes_splits_them_and_is_not_observed(write, columns):
    assert_three_episodes(load_episodes(write(table(**columns).to_csv(index=False))))


@pytest.mark.parametrize(
    "spelling", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y", "%Y%m%d", "%Y-%m-%dT%H:%MZ"]
)
def test_dates_in_any_spelling_show_the_same_gaps(write, spelling):
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(90) + 7 * EPISODE, unit="D")
    assert_three_episodes(load_episodes(write(table(date=dates.strftime(spelling)).to_csv(index=False))))


def test_a_date_and_a_time_of_day_are_one_clock(write):
    stamps = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(90) + 7 * EPISODE, unit="h")
    frame = table(when=stamps.strftime("%d/%m/%Y"), at=stamps.strftime("%H:%M:%S"))
    assert_three_episodes(load_episodes(write(frame.to_csv(index=False))))


def test_the_first_of_each_month_is_not_read_as_twelve_days_of_january():
    dates = pd.date_range("1990-01-01", periods=90, freq="MS").strftime("%d/%m/%Y")
    assert len(load_episodes(table(date=dates)).observations) == 1


def test_weekends_are_not_gaps():
    episodes = load_episodes(table().set_index(pd.bdate_range("2024-01-01", periods=90)))
    assert_array_equal(episodes.observations, [VALUES])
    assert any("unevenly spaced" in note for note in episodes.notes)


@pytest.mark.parametrize(
    "order", [np.arange(90)[::-1], np.argsort(STEP, kind="stable"), np.random.default_rng(0).permutation(90)]
)
def test_reversed_interleaved_and_shuffled_rows_are_put_in_order(order):
    assert_three_episodes(load_episodes(table(episode=EPISODE, step=STEP).iloc[order].reset_index(drop=True)))


def test_interleaved_series_with_no_episode_column_are_refused():
    frame = table(time=STEP, city=np.array(["Oslo", "Lima", "Pune"])[EPISODE]).sort_values("time", kind="stable")
    with pytest.raises(ValueError, match="Choose 'city' as the episode column"):
        load_episodes(frame.reset_index(drop=True))
    assert_three_episodes(load_episodes(frame.reset_index(drop=True), episode="city"))


def test_a_duration_called_time_does_not_shuffle_the_rows():
    frame = table(time=np.random.default_rng(0).uniform(size=90))
    with pytest.raises(ValueError, match="time is out of order"):
        load_episodes(frame)
    assert_array_equal(load_episodes(frame, time="none").observations, [VALUES])


def test_a_name_is_not_believed_against_the_values():
    noise = np.random.default_rng(3).normal(size=90)
    episodes = load_episodes(table(T=20 + noise, step=np.arange(90) > 9, run=noise, done=noise, seq=np.arange(90)))
    assert episodes.names["observations"] == ("T", "step", "run", "done", "x", "y")
    assert len(episodes.observations) == 1


def test_counters_countdowns_and_empty_columns_are_left_out_and_listed():
    jitter = np.random.default_rng(4).uniform(-0.1, 0.1, 90)
    frame = table(a=np.arange(90) + jitter, b=90 - np.arange(90), c=np.where(STEP == 29, 1.5, np.nan), d="text", e=7)
    episodes = load_episodes(frame)
    assert episodes.names["observations"] == ("e", "x", "y")
    assert all(f"{name} (" in episodes.notes[-1] for name in "abcd")
    assert load_episodes(frame, observations="a,x").names["observations"] == ("a", "x")


def test_a_stored_next_observation_shows_resets_and_never_crosses_one():
    following = np.roll(VALUES, -1, axis=0) + (STEP == 29)[:, None]
    assert_three_episodes(load_episodes({"observations": VALUES, "next_observations": following}))


def test_an_id_divides_episodes_if_it_repeats_and_is_never_observed():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=90), "y": rng.normal(size=90)})
    for ids, count in ((np.repeat([71, 5, 40], 30), 3), (rng.permutation(90), 1), ([f"row {i}" for i in range(90)], 1)):
        episodes = load_episodes(table.assign(id=ids))
        assert (len(episodes.observations), episodes.names["observations"]) == (count, ("x", "y"))
