import numpy as np
import pandas as pd
import pytest

from closure_theory import estimate_closure, load_episodes


@pytest.fixture
def table(series, rng):
    ids = np.repeat(rng.permutation(90)[:30], 100)
    return pd.DataFrame(series, columns=list("abc")).assign(action=rng.standard_normal(3000), Trial=ids)


def test_a_frame_a_path_and_a_dictionary_are_read_as_the_command_reads_the_file(table, series, tmp_path):
    table.to_csv(tmp_path / "log.csv", index=False)
    expected = estimate_closure(load_episodes(tmp_path / "log.csv"), 3)
    arrays = {"observations": series, "actions": table["action"].to_numpy(), "timeouts": np.arange(3000) % 100 == 99}
    for data in (table, tmp_path / "log.csv", arrays):
        found = estimate_closure(data, 3)
        assert (found.episodes, found.condition, found.rank) == (30, "actions", 2)
        np.testing.assert_allclose(found.correlations, expected.correlations, atol=1e-10)
    with pytest.raises(TypeError, match="load_episodes"):
        estimate_closure(tmp_path / "log.csv", 3, query="a")


def test_coordinates_keep_the_rows_of_the_frame_and_restart_with_each_episode(table):
    coordinates = estimate_closure(table, 3, query=table["a"], past=4).transform(table)
    np.testing.assert_array_equal(np.isnan(coordinates).any(axis=1), np.arange(3000) % 100 < 3)


def test_interleaved_episodes_are_refused_and_a_measurement_called_run_is_observed(table, series):
    with pytest.raises(ValueError, match="interleaved"):
        estimate_closure(table.assign(Trial=np.arange(3000) % 4), 3)
    assert estimate_closure(pd.DataFrame(series, columns=["run", "b", "c"]), 3).names["observations"][0] == "run"
