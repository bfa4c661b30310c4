"""Find the columns that only tell the time: each would be a perfect correlation between past and future."""

import numpy as np
from numpy.typing import NDArray

from closure_theory.numerics.checks import Array

_FEWEST_STEPS = 12
_MOSTLY = 0.75


def find_counters(rows: Array, joined: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Which columns of `rows` are counters or dates. `joined[t]` says that row t + 1 is the step after row t."""
    found = np.zeros(rows.shape[1], dtype=bool)
    pairs = np.flatnonzero(joined)
    if len(pairs) < _FEWEST_STEPS:
        return found
    glance = pairs[:: 1 + len(pairs) // 256]
    moves = rows[glance + 1] - rows[glance]
    rising, falling = (moves > 0).sum(axis=0), (moves < 0).sum(axis=0)
    for column in np.flatnonzero(2 * np.minimum(rising, falling) <= np.maximum(rising, falling)):
        values = np.ascontiguousarray(rows[:, column])
        found[column] = _counts_up(values, pairs) or _counts_up(-values, pairs)
    return found


def _counts_up(values: Array, pairs: NDArray[np.intp]) -> bool:
    overall = np.diff(values)
    never_falls = overall.min() >= 0
    if never_falls and np.count_nonzero(overall) >= 2 and np.array_equal(values, values.round()):
        # Such as an episode number or a day, which may change only between the stretches of a sample.
        return True
    moves = overall[pairs]
    rises = moves[moves > 0]
    if len(rises) < 2:
        return False
    step = np.median(rises)
    regular = np.mean(np.abs(moves - step) < 0.1 * step) >= _MOSTLY
    if moves.min() < 0:
        # A step count over joined episodes falls only to where it starts.
        return bool(regular and np.all(values[pairs + 1][moves < 0] < values.min() + step / 2))
    changed_rate = never_falls and np.mean((moves[1:] > 0) & (np.abs(np.diff(moves)) < 1e-6 * step)) >= _MOSTLY
    return bool(regular or changed_rate) or _ticks(np.minimum(moves, 5 * step))


def _ticks(moves: Array) -> bool:
    """Dates with jitter, ties or gaps: they follow a line, and unlike a moving body their pace has no memory."""
    elapsed, pace = np.cumsum(moves), moves - moves.mean()
    straight = np.corrcoef(elapsed, np.arange(len(moves)))[0, 1] > 0.98
    return bool(straight and pace[1:] @ pace[:-1] <= 0.5 * (pace @ pace))
