"""Columns that come from another file with the same rows, such as latents saved beside their trajectories."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from closure_theory.data.choice import choose
from closure_theory.data.columns import Block, Columns, numeric_block, side_by_side
from closure_theory.data.log import Log, fill_runs
from closure_theory.data.sources import open_log
from closure_theory.data.timeline import Timeline


class SecondFile(NamedTuple):
    path: Path
    columns: str | None


def as_second_file(log: Log, columns: Columns) -> SecondFile | None:
    """The path and the columns in "path" or "path:columns", unless that is a name in `log` itself."""
    if isinstance(columns, os.PathLike):
        return SecondFile(Path(columns), None)
    if not isinstance(columns, str) or any(f"{key}/".startswith(f"{columns}/") for key in log.keys):
        return None
    for end in [len(columns), *(index for index, letter in enumerate(columns) if letter == ":")]:
        text = columns[:end]
        # Unlike Path.exists, this is false for a long list of names.
        if ("." in text or os.sep in text) and os.path.exists(text):  # noqa: PTH110
            return SecondFile(Path(text), columns[end + 1 :] or None)
    return None


def read_second_file(file: SecondFile, role: str, timeline: Timeline) -> Block:
    """The columns as stored. The file follows the episodes of `timeline`, or divides them further."""
    if role in ("episode", "time"):
        raise ValueError(f"{role} must be a column of the data file itself, found the file {file.path}")
    rows = len(timeline.first)
    log = open_log(file.path, rows=rows)
    columns = file.columns or (log.keys if len(log.keys) == 1 else log.named(role))
    choice = choose(log, {"observations": columns} if columns else {})
    if not choice.picks["observations"]:
        raise ValueError(f"{role}: {file.path} has no numeric column to use")
    own = choice.timeline
    matrix, names = side_by_side([numeric_block(log, pick, role) for pick in choice.picks["observations"]], log.rows)
    if log.usable([key for key in log.keys if key == "valid"]) and "valid" not in names:
        # Rows that the file itself marks as padding are missing, not zero.
        matrix = np.where(log.matrix("valid").all(axis=1, keepdims=True), matrix, np.nan)
    if log.rows == rows:
        if not ((own.first >= timeline.first).all() or (own.first <= timeline.first).all()):
            raise ValueError(f"{role}: the episodes of {file.path} start on other rows than those of the data file")
        timeline.split(own.first[1:], f"an episode of {file.path.name} starts")
    # Without an order of its own, its rows are those of the data file as stored.
    in_order = own.order is not None or own.first[1:].any() or log.rows != rows
    matrix = (own if in_order else timeline).in_order(matrix)
    if log.keys == ["column"]:
        names = [f"{file.path.stem}[{name.removeprefix('column ')}]" for name in names]
    return Block(fill_runs(matrix, timeline.ends - timeline.starts, f"{role}: {file.path}"), names)
