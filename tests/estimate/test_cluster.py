import os

import numpy as np
import pandas as pd
import pytest

from closure_theory import estimate_closure

distributed = pytest.importorskip("distributed")
dask = pytest.importorskip("dask")


def assert_same(found, expected):
    np.testing.assert_allclose(found.correlations, expected.correlations, atol=1e-10)
    for count in ("rows", "windows", "episodes", "missing_rows", "past", "rank"):
        assert getattr(found, count) == getattr(expected, count), count


def test_a_bag_of_episodes_is_reduced_in_the_workers_of_a_cluster(series, rng):
    import dask.bag

    actions, client_process = rng.standard_normal(3000), os.getpid()
    cuts = [200, 900, 1000, 1700, 2500]

    def load(index):
        assert os.getpid() != client_process
        return {"observations": np.split(series, cuts)[index], "actions": np.split(actions, cuts)[index]}

    calls_here = []

    def watched(rows):
        calls_here.append(len(rows))
        return rows

    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster):
        found = estimate_closure(dask.bag.range(6, npartitions=6).map(load), 3, lift=watched)
    assert len(calls_here) <= 2, "only the sample is seen by the client"
    assert_same(found, estimate_closure(np.split(series, cuts), 3, actions=np.split(actions, cuts)))


@pytest.fixture
def in_process():
    with dask.config.set(scheduler="synchronous"):
        yield


def test_windows_cross_the_chunks_of_an_array(series, rng, in_process):
    import dask.array

    query, actions = series[:, 0].copy(), rng.standard_normal(3000)
    series[502, 1], query[1500], actions[999] = np.nan, np.nan, np.nan
    chunked = dask.array.from_array(series, chunks=((3, 497, 4, 2, 494, 500, 1500), 2))
    found = estimate_closure(chunked, 3, dask.array.from_array(query, chunks=700), actions)
    assert_same(found, estimate_closure(series, 3, query, actions))


def test_frames_stacks_and_delayed_episodes_equal_their_contents(series, in_process):
    import dask.array
    import dask.bag
    import dask.dataframe

    frame = pd.DataFrame(series, columns=["a", "b", "c"])
    assert_same(
        estimate_closure(dask.dataframe.from_pandas(frame, npartitions=5), 3, "b"), estimate_closure(frame, 3, "b")
    )
    stack = series.reshape(30, 100, 3)
    expected = estimate_closure(stack, 3, stack[..., :2])
    for split in (
        lambda x: dask.array.from_array(x, chunks=(7, 50, 1)),
        lambda x: [dask.delayed(episode) for episode in x],
        lambda x: dask.bag.from_sequence([x[0, :0], *x], npartitions=4).remove(lambda episode: not len(episode)),
    ):
        assert_same(estimate_closure(split(stack), 3, split(stack[..., :2])), expected)
    with pytest.raises(ValueError, match="split like observations"):
        estimate_closure(dask.bag.from_sequence(stack, npartitions=3), 3, dask.bag.from_sequence(stack, npartitions=2))


def test_a_local_scheduler_shows_progress(series, capsys, monkeypatch):
    monkeypatch.setattr("closure_theory.estimate.api._PROGRESS_DELAY", 0)
    with dask.config.set(scheduler="synchronous"):
        estimate_closure([dask.delayed(series), dask.delayed(series[::-1])], 3)
    assert "tasks" in capsys.readouterr().err
