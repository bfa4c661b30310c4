"""Open whatever the user points at: a file, a folder, a data frame or arrays in memory."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from closure_theory.data.arrays import ARRAY_SUFFIXES, read_arrays
from closure_theory.data.episodes import as_episodes
from closure_theory.data.layouts import arrays_log, without_images
from closure_theory.data.log import Log, join
from closure_theory.data.roles import role_of
from closure_theory.results import counted

_TABLE_SUFFIXES = (".csv", ".tsv", ".dat", ".txt", ".gz", ".parquet", ".pq", ".arrow", ".feather")
_PICKLE = "is a pickle, which is never loaded because it can run code. Save the arrays with numpy.savez"
_REFUSED = {
    **dict.fromkeys((".pkl", ".pickle", ".pt", ".pth", ".joblib"), _PICKLE),
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "is a spreadsheet. Save the sheet as CSV"),
    **dict.fromkeys((".json", ".jsonl"), "is JSON. Save the steps as CSV, Parquet or .npz"),
}
_INNER_FOLDERS = ("data", "train_eps", "replay")
_DREAMER_CHUNK = re.compile(r"\w+-(?P<id>\w+)-(?P<successor>\w+)-\d+")


def open_log(source: Any, *, rows: int | None = None) -> Log:
    """The log in `source`. `rows` is the number of steps, where another file has told it."""
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        return _folder(path) if path.is_dir() else _file(path, rows)
    if isinstance(source, Mapping):
        return arrays_log(dict(_entries(source, "")), "the data", rows=rows)
    if hasattr(source, "columns"):
        from closure_theory.data.tables import read_frame

        return read_frame(source)
    if isinstance(source, list | tuple) and source and all(map(_has_names, source)):
        return join([open_log(part) for part in source], "the data", "each item starts an episode")
    if isinstance(source, list | tuple):
        return arrays_log({f"episode_{i}": part for i, part in enumerate(as_episodes(source, "source"))}, "the data")
    return arrays_log({"column": source}, "the data", rows=rows)


def _has_names(source: Any) -> bool:
    return isinstance(source, str | os.PathLike | Mapping) or hasattr(source, "columns")


def _entries(arrays: Mapping[Any, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    """Nested dictionaries as "group/key", and a list of episodes that differ in length as "key/0", "key/1"."""
    for key, value in arrays.items():
        if isinstance(value, list | tuple) and value and all(getattr(part, "ndim", 0) for part in value):
            value = value if len({len(part) for part in value}) == 1 else dict(enumerate(value))
        yield from _entries(value, f"{prefix}{key}/") if isinstance(value, Mapping) else [(f"{prefix}{key}", value)]


def _file(path: Path, rows: int | None = None, *, one_of_many: bool = False) -> Log:
    path.stat()
    suffix = path.suffix.lower()
    if suffix in _REFUSED:
        raise ValueError(f"{path} {_REFUSED[suffix]}")
    if suffix not in ARRAY_SUFFIXES:
        from closure_theory.data.tables import read_table

        return read_table(path)
    arrays = read_arrays(path)
    if suffix == ".npy":
        array = arrays[path.stem]
        fields = array.dtype.names
        arrays = {name: array[name] for name in fields} if fields else {"column": array}
        if one_of_many and not fields:
            # A copy, because a memory map would keep its file open.
            arrays = {"episode_0": np.array(array)}
    return arrays_log(arrays, str(path), rows=rows)


def _in_counting_order(path: Path) -> list[Any]:
    return [int(piece) if index % 2 else piece for index, piece in enumerate(re.split(r"(\d+)", path.name))]


def _folder(folder: Path) -> Log:
    entries = sorted(
        (path for path in folder.iterdir() if not path.name.startswith((".", "_"))), key=_in_counting_order
    )
    if (folder / "main_data.hdf5").is_file():
        log = _file(folder / "main_data.hdf5")
        # Each group is one episode, so its time-out flags would be read for nothing.
        return replace(log, keys=[key for key in log.keys if key != "truncations"], notes=["layout: Minari"])
    if (folder / "metadata.json").is_file() and (folder / "0").is_dir():
        return _minari_tables(folder, [path for path in entries if path.name.isdigit()])
    for name in _INNER_FOLDERS:
        if (folder / name).is_dir():
            return _folder(folder / name)
    files = [path for path in entries if path.suffix.lower() in ARRAY_SUFFIXES + _TABLE_SUFFIXES and path.is_file()]
    if not files:
        raise ValueError(f"{folder} holds no data files ({', '.join(_TABLE_SUFFIXES + ARRAY_SUFFIXES)})")
    suffix, count = Counter(path.suffix.lower() for path in files).most_common(1)[0]
    others, files = len(files) - count, [path for path in files if path.suffix.lower() == suffix]
    if suffix == ".npy" and any(role_of(path.stem) in ("observations", "actions") for path in files):
        return arrays_log({path.stem: read_arrays(path)[path.stem] for path in files}, str(folder))
    parts = {path: _file(path, one_of_many=True) for path in files}
    if all("stepid" in log.keys and _DREAMER_CHUNK.fullmatch(path.stem) for path, log in parts.items()):
        return _dreamer_streams(folder, parts)
    note = f"read {counted(len(files), f'{suffix} file')}, each starting an episode"
    note += f", and ignored {counted(others, 'other data file')}" if others else ""
    return join(list(parts.values()), str(folder), note)


def _minari_tables(folder: Path, episodes: list[Path]) -> Log:
    """Minari's Arrow and Parquet storage: a folder an episode, whose last row has only an observation."""

    def episode(path: Path) -> Log:
        log = _file(next(path.glob("part-*"), path / "part-0.arrow"))

        def fetch(key: str) -> NDArray[Any]:
            return log.fetch(key) if key.startswith(("observations", "infos")) else log.fetch(key)[:-1]

        return replace(log, fetch=fetch, observed=without_images(log.named("observations")), is_table=False)

    return join([episode(path) for path in episodes], str(folder), "layout: Minari")


def _dreamer_streams(folder: Path, parts: dict[Path, Log]) -> Log:
    """Each environment's chunks are linked by id, and its episodes run on from one chunk to the next."""
    chunks = {path.stem.split("-")[1]: (path.stem.split("-")[2], log) for path, log in parts.items()}
    followers = {successor for successor, _ in chunks.values()}
    ordered, runs = [], []
    for name in sorted(chunks, key=followers.__contains__):
        stream = []
        while name in chunks:
            name, log = chunks.pop(name)
            stream.append(log)
        ordered += stream
        runs += [sum(log.rows for log in stream)] if stream else []
    note = f"linked {counted(len(ordered), 'chunk')} into {counted(len(runs), 'stream')}"
    return replace(join(ordered, str(folder), note), runs=np.array(runs))
