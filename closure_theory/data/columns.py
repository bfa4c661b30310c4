"""Choose columns of a log by name, pattern or position, and gather them into a matrix."""

import difflib
import fnmatch
import itertools
import numbers
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from closure_theory.data.episodes import listed
from closure_theory.data.log import Log
from closure_theory.numerics.checks import require_memory

Columns: TypeAlias = str | int | slice | os.PathLike[str] | Iterable[str | int]

_MOST_CATEGORIES = 256
_ROWS_IN_CACHE = 4096
_POSITIONS = re.compile(r"(?P<one>-?\d+)|(?P<first>\d+)-(?P<last>\d+)|(?P<start>-?\d*):(?P<stop>-?\d*)")
_INDEXED = re.compile(r"(.+)\[([^\]]+)\]")
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^\[]*\])")


class Pick(NamedTuple):
    """Some columns of one array."""

    key: str
    columns: tuple[int, ...]


class Block(NamedTuple):
    """Columns of numbers over all rows, and their names."""

    matrix: NDArray[Any]
    names: list[str]


def whole(log: Log, keys: Iterable[str]) -> list[Pick]:
    """Every column of `keys`."""
    return [Pick(key, tuple(range(log.matrix(key).shape[1]))) for key in keys]


def without(picks: Iterable[Pick], taken: Iterable[Pick]) -> list[Pick]:
    """`picks` less the columns in `taken`."""
    gone: dict[str, set[int]] = {}
    for key, columns in taken:
        gone.setdefault(key, set()).update(columns)
    left = (Pick(key, tuple(c for c in columns if c not in gone.get(key, ()))) for key, columns in picks)
    return [pick for pick in left if pick.columns]


def labels(log: Log, picks: Iterable[Pick]) -> list[str]:
    """A name for each picked column."""
    names = []
    for key, columns in picks:
        pattern = "column {1}" if key == "column" else "{0}" if log.matrix(key).shape[1] == 1 else "{0}[{1}]"
        names += [pattern.format(key, column) for column in columns]
    return names


def select(log: Log, columns: Columns, role: str, aliases: Mapping[str, list[Pick]]) -> list[Pick]:
    """The columns that the user chose for `role`. `aliases` are words such as "rewards" that stand for columns."""
    tokens: Iterable[Any]
    if isinstance(columns, str) and columns.lower() == "none" and columns not in log.keys:
        return []
    if isinstance(columns, str):
        tokens = [columns] if columns in log.keys else _COMMA_OUTSIDE_BRACKETS.split(columns)
    else:
        tokens = columns if isinstance(columns, Iterable) else [columns]
    picks: list[Pick] = []
    for token in tokens:
        if isinstance(token, bool) or not isinstance(token, str | slice | numbers.Integral):
            raise TypeError(f"{role} must be column names or positions, found {type(token).__name__}")
        picks += _resolve(log, token, role, aliases)
    return picks


def _resolve(log: Log, token: Any, role: str, aliases: Mapping[str, list[Pick]]) -> list[Pick]:
    if not isinstance(token, str):
        return _at(log, _positional(log), token, role)
    token = token if token in log.keys else token.strip()
    if keys := _keys_called(log, token):
        return whole(log, keys)
    if alias := aliases.get(f"{token.lower().removesuffix('s')}s"):
        return alias
    if (where := _positions(token.removeprefix("column "))) is not None:
        return _at(log, _positional(log), where, role)
    if (match := _INDEXED.fullmatch(token)) and (keys := _keys_called(log, match[1])):
        parts = [_positions(part.strip()) for part in match[2].split(",")]
        if None not in parts:
            return [pick for part in parts for pick in _at(log, whole(log, keys), part, role)]
    if keys := log.usable([key for key in log.keys if fnmatch.fnmatchcase(key.lower(), token.lower())]):
        return whole(log, keys)
    close = difflib.get_close_matches(token, log.keys, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else " Nor is that a file." if "." in token else ""
    names = "no names; choose by position, from 0" if log.keys == ["column"] else listed(log.keys, 30)
    raise ValueError(f"{role}: {log.source} has no column {token!r}.{hint} It has {names}")


def _keys_called(log: Log, name: str) -> list[str]:
    """The key with this name, else the same in another letter case, else the members of this group."""
    if name in log.keys:
        return [name]
    lower = name.lower()
    same = [key for key in log.keys if key.lower() == lower]
    return same or log.usable([key for key in log.keys if key.lower().startswith(f"{lower}/")])


def _positions(text: str) -> int | slice | range | None:
    match = _POSITIONS.fullmatch(text)
    if match is None:
        return None
    if match["one"]:
        return int(text)
    if match["first"]:
        return range(int(match["first"]), int(match["last"]) + 1)
    return slice(*(int(end) if end else None for end in (match["start"], match["stop"])))


def _positional(log: Log) -> list[Pick]:
    return whole(log, log.usable(log.observed))


def _at(log: Log, among: list[Pick], where: Any, role: str) -> list[Pick]:
    columns = [(key, column) for key, indices in among for column in indices]
    try:
        if isinstance(where, slice):
            chosen = columns[where]
        else:
            chosen = [columns[index] for index in (where if isinstance(where, range) else [where])]
    except IndexError:
        chosen = []
    if not chosen:
        shown = f"{where.start}-{where.stop - 1}" if isinstance(where, range) else where
        available = f"positions count from 0 to {len(columns) - 1} ({listed(labels(log, among))})"
        raise ValueError(f"{role}: {log.source} has no column at {shown}; {available}")
    return [Pick(key, tuple(c for _, c in run)) for key, run in itertools.groupby(chosen, lambda column: column[0])]


def values(log: Log, pick: Pick) -> NDArray[Any]:
    """The picked columns as stored. Neighbouring columns are a view, so that a memory map stays one."""
    matrix, first, count = log.matrix(pick.key), pick.columns[0], len(pick.columns)
    if pick.columns == tuple(range(first, first + count)):
        return matrix[:, first : first + count]
    require_memory(len(matrix) * count * matrix.itemsize, f"a copy of {count:,} columns of {pick.key!r}")
    return matrix[:, pick.columns]


def numeric_block(log: Log, pick: Pick, role: str) -> Block:
    """The picked columns as numbers, with their names. Text becomes one indicator column for each value."""
    block = values(log, pick)
    if block.dtype.kind in "biuf":
        return Block(block, labels(log, [pick]))
    if block.dtype.kind not in "Mm" and block.shape[1] == 1:
        missing = np.array([not isinstance(cell, str | bytes) or not cell for cell in block[:, 0]])
        words, codes = categories(block[:, 0])
        # In alphabetical order, so that two files with the same labels have the same columns.
        present = sorted(np.unique(codes[~missing]).tolist(), key=words.__getitem__)
        if 0 < len(present) <= _MOST_CATEGORIES:
            indicators = np.where(missing[:, None], np.float32("nan"), np.equal.outer(codes, present))
            return Block(indicators, [f"{pick.key}={words[code]}" for code in present])
    raise ValueError(f"{role}: {pick.key!r} in {log.source} holds neither numbers nor up to {_MOST_CATEGORIES} labels")


def categories(column: NDArray[Any]) -> tuple[list[str], NDArray[np.intp]]:
    """The distinct values of a column as text, and each row's place among them."""
    seen: dict[str, int] = {}
    codes = [seen.setdefault(str(cell), len(seen)) for cell in column.tolist()]
    return list(seen), np.array(codes)


def side_by_side(blocks: Sequence[Block], rows: int) -> Block:
    """The blocks as one."""
    if len(blocks) == 1:
        return blocks[0]
    parts, names = [block.matrix for block in blocks], [name for block in blocks for name in block.names]
    dtype = np.result_type(*{part.dtype for part in parts}, np.bool_)
    require_memory(rows * len(names) * dtype.itemsize, f"a matrix of {rows:,} steps and {len(names):,} columns")
    matrix = np.empty((rows, len(names)), dtype)
    # A few thousand rows at a time stay in the cache while the columns are interleaved.
    for start in range(0, rows if parts else 0, _ROWS_IN_CACHE):
        span = slice(start, start + _ROWS_IN_CACHE)
        np.concatenate([part[span] for part in parts], axis=1, out=matrix[span])
    return Block(matrix, names)
