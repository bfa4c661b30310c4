import numpy as np
import pandas as pd
import pyarrow
import pytest

from closure_theory import Episodes, estimate_closure
from validation.timing import peak_megabytes


def assert_same(found, expected):
    np.testing.assert_allclose(found.correlations, expected.correlations, atol=1e-10)
    assert (found.windows, found.rank) == (expected.windows, expected.rank)


def test_frames_keep_their_names_and_are_matched_by_them(series, rng):
    frame = pd.DataFrame(series, columns=["x", "y", "$z$"]).assign(u=rng.standard_normal(3000))
    expected = estimate_closure(np.split(series, 2), 3, np.split(series[:, :2], 2), np.split(frame["u"].to_numpy(), 2))
    estimate = estimate_closure([frame[:1500], frame[1500:].iloc[:, ::-1]], 3, query=["x", "y"], actions="u")
    assert_same(estimate, expected)
    assert estimate.names == {"observations": ("x", "y", "$z$"), "query": ("x", "y"), "actions": ("u",)}
    np.testing.assert_allclose(estimate.transform(frame.iloc[:, ::-1], "u"), expected.transform(series, frame["u"]))
    with pytest.raises(ValueError, match=r"lacks the columns \['y'\]"):
        estimate.transform(frame.drop(columns="y"), "u")


def test_arrow_tables_keep_their_names(series):
    table = pyarrow.table(dict(zip("abc", series.T, strict=True)))
    assert list(estimate_closure([table, table], 3).loadings) == ["a", "b", "c"]


def test_episodes_bring_their_roles_and_their_fillers_are_not_missing(series, rng):
    query, actions = series[:, :1].copy(), rng.standard_normal((3000, 1))
    expected = estimate_closure(series.reshape(3, 1000, 3), 3, query.reshape(3, 1000), actions.reshape(3, 1000))
    query[::1000], actions[999::1000] = np.nan, np.nan
    names = {"observations": ("a", "b", "c"), "query": ("reward",), "actions": ("u",)}
    episodes = Episodes(np.split(series, 3), np.split(actions, 3), query=np.split(query, 3), names=names)
    estimate = estimate_closure(episodes, 3)
    assert_same(estimate, expected)
    assert (estimate.names, estimate.missing_rows, estimate.notes) == (names, 0, ())
    assert [part.shape for part in estimate.transform(episodes)] == [(1000, 2)] * 3


def test_tensors_and_nested_lists_equal_arrays(series):
    expected = estimate_closure(series, 3)
    assert_same(estimate_closure(series.tolist(), 3), expected)
    assert expected.transform(series.tolist()).shape == (3000, 2)
    torch = pytest.importorskip("torch")
    assert_same(estimate_closure(torch.tensor(series, requires_grad=True), 3), expected)


@pytest.mark.parametrize("contiguous", [False, True])
def test_a_stream_from_one_reused_buffer_equals_the_data_in_memory(oscillator, rng, contiguous):
    actions = rng.standard_normal(150_000)
    observations = oscillator(150_000, push=actions)
    observations[[999, 43_689, 43_690, 70_000]] = np.nan
    buffer = np.empty((1000, 2))

    def chunks():
        for chunk in np.split(observations, 150):
            buffer[:] = chunk
            yield buffer

    streamed = estimate_closure(chunks(), 3, actions=iter(np.split(actions, 150)), contiguous=contiguous)
    parts = 1 if contiguous else 150
    assert_same(streamed, estimate_closure(np.split(observations, parts), 3, actions=np.split(actions, parts)))
    assert (streamed.rank, streamed.missing_rows) == (2, 4)


def test_memory_does_not_grow_with_a_memory_map(tmp_path, rng):
    np.save(tmp_path / "long.npy", rng.standard_normal((3_000_000, 2), dtype=np.float32))
    mapped = np.load(tmp_path / "long.npy", mmap_mode="r")
    estimate_closure(mapped[:1000], 5).to_dict()
    short, long = (peak_megabytes(lambda n=n: estimate_closure(mapped[:n], 5).rank) for n in (400_000, None))
    assert long < 1.5 * short < 12


def test_a_long_run_shows_progress_on_stderr(series, capsys, monkeypatch):
    monkeypatch.setattr("closure_theory.estimate.api._PROGRESS_DELAY", 0)
    for progress in (True, False):
        estimate_closure((series for _ in range(40)), 3, progress=progress)
        out, err = capsys.readouterr()
        assert (out, "rows" in err) == ("", progress)
