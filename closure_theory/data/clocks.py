"""Columns that only tell the time: counters and dates, named or not."""

import re
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from closure_theory.data.counters import find_counters
from closure_theory.numerics.checks import Array

_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}|\d[ -][A-Za-z]{3,9}[ -]\d|[A-Za-z]{3,9} \d{1,2},? \d{4}|\d:\d\d")
_SHORTEST_EPISODE = 5


def counts(columns: NDArray[Any]) -> NDArray[np.bool_]:
    """Which columns count up or down."""
    rows = columns.astype(float)
    gaps = ~np.isfinite(rows)
    usable = gaps.mean(axis=0) < 0.5 if len(rows) else np.zeros(rows.shape[1], bool)
    rows = rows[:, usable][~gaps[:, usable].any(axis=1)]
    usable[usable] = find_counters(rows, np.ones(max(len(rows) - 1, 0), bool))
    return usable


def numbers_episodes(column: NDArray[Any]) -> bool:
    """Whether a column is whole numbers that go up by one after each of several long stretches."""
    steps = np.diff(column.astype(float))
    rises = np.count_nonzero(steps)
    return bool(2 <= rises <= len(steps) / _SHORTEST_EPISODE and column[0] in (0, 1) and np.isin(steps, (0, 1)).all())


def is_clock(column: NDArray[Any]) -> bool:
    """Whether a column with a name such as "t" or "step" tells the time, and is no temperature or step input."""
    levels, column = np.unique(column), column.astype(float)
    if len(levels) < min(3, len(column) or 1):
        return False
    numbers_steps = levels[0] in (0, 1) and (np.diff(levels) == 1).all()
    return bool(numbers_steps or not (np.diff(column) < 0).any() or counts(column[:, None])[0])


def as_dates(column: NDArray[Any]) -> NDArray[Any] | None:
    """Dates or times of day, from text in any one spelling or from numbers such as 20240131."""
    if column.dtype.kind in "Mm":
        return column
    if column.dtype.kind in "iuf":
        if not (column.min() > 1.8e7 and column.max() < 2.2e7 and (column % 1 == 0).all()):
            return None
        dates = _parse(column.astype(np.int64).astype(str))
        return None if dates is None or np.isnat(dates).any() else dates
    first = next((cell for cell in column[:100] if isinstance(cell, str) and cell), "")
    return _parse(column) if _DATE.search(first[:64]) else None


def _parse(text: NDArray[Any]) -> NDArray[Any] | None:
    """Day first or month first, whichever reads more rows, or else gives the steadier steps."""
    import pandas as pd
    from pandas.tseries.api import guess_datetime_format

    first = next(str(cell) for cell in text if isinstance(cell, str) and cell)
    # pandas guesses no format with a year of two digits.
    first, short_year = re.subn(r"^(\d\d?[-/.]\w+[-/.])(\d\d)\b", r"\g<1>20\2", first)
    with warnings.catch_warnings(action="ignore"):
        guesses = dict.fromkeys(guess_datetime_format(first, dayfirst=day_first) for day_first in (False, True))
    formats = [guess.replace("%Y", "%y") if short_year else guess for guess in guesses if guess]
    readings = [pd.to_datetime(text, format=each, errors="coerce", utc=True).tz_localize(None) for each in formats]
    dates = [reading.to_numpy() for reading in readings or [pd.to_timedelta(text, errors="coerce")]]
    best = min(dates, key=_disorder)
    return None if np.isnat(best).mean() > 0.5 else best


def _disorder(dates: NDArray[Any]) -> tuple[int, float]:
    """The unreadable dates, and how much the steps vary for their size."""
    steps = np.abs(np.diff(as_ticks(dates[~np.isnat(dates)])))
    return int(np.isnat(dates).sum()), float(steps.std() / steps.mean()) if steps.any() else np.inf


def as_ticks(column: NDArray[Any]) -> Array:
    """A clock as plain numbers, NaN where it is missing. Large stamps lose no digits, being counted from the first."""
    if column.dtype.kind in "Mm":
        known = column[~np.isnat(column)]
        return (column - known[0]) / np.timedelta64(1, "s") if len(known) else np.full(len(column), np.nan)
    if column.dtype.kind in "iu":
        return (column.astype(np.int64) - column[0].astype(np.int64)).astype(float)
    return column.astype(float)


def steadiness(ticks: Array) -> float:
    """The share of steps that have about the usual size, of those that do not go the other way."""
    steps = np.diff(ticks[:10_000])
    moving = steps[np.abs(steps) > 0]
    if not len(moving):
        return 0.0
    usual = np.quantile(moving, 0.5, method="lower")
    return float(np.mean(np.abs(steps[steps * np.sign(usual) >= 0] / usual - 1) <= 0.25))
