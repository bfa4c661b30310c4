"""Reading files into episodes, beside the few lines that a user would write with the format's usual library.

Those lines are told the layout and check nothing, and both sides spend most of their time in the same kind of parser.
"""

import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import h5py
import numpy as np
import pandas as pd

from closure_theory.data import load_episodes
from validation.timing import Comparison, compare

_CHANNELS = [f"x{index}" for index in range(8)]


def _log(rng: np.random.Generator, rows: int, steps: int = 200) -> pd.DataFrame:
    frame = pd.DataFrame(rng.normal(size=(rows, 9)).round(7), columns=[*_CHANNELS, "action"])
    return frame.assign(episode=np.arange(rows) // steps, step=np.arange(rows) % steps)


def _split(frame: pd.DataFrame) -> list[Any]:
    """The quickest usual way: several times quicker than `groupby`."""
    starts = np.flatnonzero(np.diff(frame["episode"].to_numpy())) + 1
    return [np.split(frame[columns].to_numpy(), starts) for columns in (_CHANNELS, ["action"])]


def _with_pandas(read: Any, path: Path, **options: Any) -> list[Any]:
    return _split(read(path, **options))


def _table_rows(folder: Path, rng: np.random.Generator) -> Iterator[Comparison]:
    for rows in (2_000, 200_000):
        frame = _log(rng, rows)
        text, parquet, spaced = (folder / f"{rows}.{suffix}" for suffix in ("csv", "parquet", "dat"))
        frame.to_csv(text, index=False)
        frame.to_parquet(parquet)
        np.savetxt(spaced, frame[_CHANNELS], fmt="%15.7e")
        engines = {f"pandas ({e} engine)": partial(_with_pandas, pd.read_csv, text, engine=e) for e in ("c", "pyarrow")}
        yield compare(f"CSV, {rows:,} × 11", partial(load_episodes, text), engines, budget=0.5)
        peers = {"numpy.loadtxt": partial(np.loadtxt, spaced), "pandas": partial(pd.read_csv, spaced, sep=r"\s+")}
        yield compare(f"whitespace table, {rows:,} × 8", partial(load_episodes, spaced), peers, budget=0.5)
        peers = {"pandas": partial(_with_pandas, pd.read_parquet, parquet)}
        yield compare(f"Parquet, {rows:,} × 11", partial(load_episodes, parquet), peers, budget=0.5)


def _d4rl_row(folder: Path, rng: np.random.Generator) -> Comparison:
    path, rows = folder / "d4rl.hdf5", 1_000_000
    with h5py.File(path, "w") as file:
        for key, shape in {"observations": (rows, 17), "actions": (rows, 6), "rewards": (rows,)}.items():
            file[key] = rng.standard_normal(shape, np.float32)
        file.update(terminals=np.zeros(rows, bool), timeouts=np.arange(rows) % 1000 == 999)

    def by_hand() -> list[Any]:
        with h5py.File(path) as file:
            starts = np.flatnonzero(file["terminals"][()] | file["timeouts"][()])[:-1] + 1
            return [np.split(file[key][()], starts) for key in ("observations", "actions", "rewards")]

    return compare("D4RL, 1,000,000 steps", partial(load_episodes, path), {"h5py and numpy.split": by_hand}, budget=0.5)


def _replay_row(folder: Path, rng: np.random.Generator) -> Comparison:
    replay, steps = folder / "train_eps", 501
    replay.mkdir()
    image = np.repeat(rng.integers(256, size=(steps, 64, 4, 3), dtype=np.uint8), 16, axis=2)
    widths = {"position": 8, "action": 6, "reward": 1}
    vectors: dict[str, Any] = {key: rng.normal(size=(steps, width)) for key, width in widths.items()}
    np.savez_compressed(
        replay / "0.npz", image=image, is_first=np.arange(steps) == 0, discount=np.ones(steps), **vectors
    )
    for index in range(1, 100):
        (replay / f"{index}.npz").hardlink_to(replay / "0.npz")

    def by_hand() -> list[Any]:
        return [[file[key] for key in vectors] for file in map(np.load, sorted(replay.iterdir()))]

    peers = {"numpy.load of the same three keys": by_hand}
    return compare("Dreamer replay, 100 episodes", partial(load_episodes, replay), peers, budget=0.5)


def _minari_row(folder: Path, rng: np.random.Generator) -> Comparison:
    import gymnasium
    import minari

    steps, space = 100, gymnasium.spaces.Box(-np.inf, np.inf, (8,), np.float64)
    episode = {"observations": rng.normal(size=(steps + 1, 8)), "actions": rng.normal(size=(steps, 8))}
    flags = {"rewards": [0.0] * steps, "terminations": [False] * steps, "truncations": [False] * (steps - 1) + [True]}
    with mock.patch.dict(os.environ, MINARI_DATASETS_PATH=str(folder)), warnings.catch_warnings(action="ignore"):
        buffers = [minari.data_collector.EpisodeBuffer(**episode, **flags)] * 300
        minari.create_dataset_from_buffers("log-v0", buffers, observation_space=space, action_space=space)
        peers = {"Minari": lambda: list(minari.load_dataset("log-v0").iterate_episodes())}
        return compare("Minari, 300 episodes", partial(load_episodes, folder / "log-v0"), peers, target=2)


def _cold_rows(path: Path) -> Iterator[Comparison]:
    def python(code: str, *arguments: str) -> Any:
        return partial(subprocess.run, [sys.executable, "-c", code, *arguments], check=True, capture_output=True)

    ours = python(f"from closure_theory import load_episodes; load_episodes({str(path)!r})")
    yield compare("cold: read a small CSV", ours, {"pandas": python(f"import pandas; pandas.read_csv({str(path)!r})")})
    command = python("from closure_theory.cli import main; main()", "estimate", str(path), "--horizon", "10")
    yield compare("cold: closure estimate on a small CSV", command, {})


def run() -> Iterator[Comparison]:
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield from _table_rows(folder, rng)
        yield from (row(folder, rng) for row in (_d4rl_row, _replay_row, _minari_row))
        yield from _cold_rows(folder / "2000.csv")
