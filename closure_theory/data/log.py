"""What every reader returns: named per-step arrays over all rows, before any column has a role."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from closure_theory.data.arrays import UnusableArrayError
from closure_theory.data.roles import roles_of
from closure_theory.numerics.checks import require_memory


@dataclass
class Log:
    """`fetch(key)` reads one array with a row for each step, or with one row fewer for each run.

    Attributes:
        runs: The lengths of the stretches of rows that the file's layout keeps apart.
        observed: The keys that may be observations by default. Positions count their columns.
        is_table: Whether the keys are the columns of a table.
        action_alignment, reward_alignment: "after" or "before" a row's observation, where the layout says so.
    """

    source: str
    keys: list[str]
    fetch: Callable[[str], NDArray[Any]]
    runs: NDArray[np.intp]
    observed: list[str]
    notes: list[str] = field(default_factory=list)
    is_table: bool = False
    action_alignment: str | None = None
    reward_alignment: str | None = None
    _cache: dict[str, NDArray[Any]] = field(default_factory=dict, init=False)

    @functools.cached_property
    def rows(self) -> int:
        return int(self.runs.sum())

    @functools.cached_property
    def roles(self) -> dict[str, str | None]:
        return roles_of(self.keys)

    def named(self, *roles: str) -> list[str]:
        """The keys whose names state one of `roles`."""
        return [key for key, role in self.roles.items() if role in roles]

    def __getitem__(self, key: str) -> NDArray[Any]:
        if key not in self._cache:
            self._cache[key] = fill_runs(self.fetch(key), self.runs, f"{key!r} in {self.source}")
        return self._cache[key]

    def matrix(self, key: str) -> NDArray[Any]:
        """The array as (rows, columns)."""
        return self[key].reshape(self.rows, -1)

    def usable(self, keys: Sequence[str]) -> list[str]:
        """Those of `keys` that hold something for each step."""
        return [key for key in keys if self._fits(key)]

    def _fits(self, key: str) -> bool:
        try:
            return self[key].size > 0
        except UnusableArrayError:
            return False


def with_nan(array: NDArray[Any]) -> np.dtype[Any]:
    """The narrowest type that holds the array's values and NaN."""
    return np.result_type(array.dtype, np.float32) if array.dtype.kind in "biuf" else np.dtype(object)


def fill_runs(array: NDArray[Any], runs: NDArray[np.intp], what: str) -> NDArray[Any]:
    """`array` with a row for every step: one that is a row short in every run gains a last row of NaN in each."""
    rows = int(runs.sum())
    if array.ndim and len(array) == rows:
        return array
    if not array.ndim or len(array) != rows - len(runs):
        raise UnusableArrayError(f"{what} has shape {array.shape}, and one row for each of {rows:,} steps is needed")
    return np.insert(array.astype(with_nan(array), copy=False), np.cumsum(runs - 1), np.nan, axis=0)


def concatenate(parts: Sequence[Log], key: str) -> NDArray[Any]:
    """One key of several logs, end to end."""
    arrays: list[NDArray[Any]] = []
    for part in parts:
        if key not in part.keys:
            raise ValueError(f"{part.source} has no {key!r}, which {parts[0].source} has")
        arrays.append(array := part.fetch(key))
        if array.shape[1:] != arrays[0].shape[1:]:
            found = f"{array.shape} in {part.source} and {arrays[0].shape} in {parts[0].source}"
            raise ValueError(f"{key!r} has shape {found}; only the number of rows may differ")
        if len(arrays) == 1:
            require_memory(2 * array.nbytes * sum(part.rows for part in parts) / part.rows, f"{key!r}")
    if not all(a.ndim and len(a) == part.rows - len(part.runs) for a, part in zip(arrays, parts, strict=True)):
        arrays = [fill_runs(a, p.runs, f"{key!r} in {p.source}") for a, p in zip(arrays, parts, strict=True)]
    if len({array.dtype.kind in "biuf" for array in arrays}) > 1:
        raise ValueError(f"{key!r} holds numbers in some episodes and text in others")
    return np.concatenate(arrays)


def join(parts: Sequence[Log], source: str, note: str) -> Log:
    """Several logs as one, each starting a new run."""
    notes = list(dict.fromkeys(line for part in parts for line in part.notes))
    runs = np.concatenate([part.runs for part in parts])
    fetch = functools.partial(concatenate, parts)
    return replace(parts[0], source=source, fetch=fetch, runs=runs, notes=[note, *notes[:3]])
