"""Find the columns that only tell the time: each would be a perfect correlation between past and future."""

import numpy as np
from numpy.typing import NDArray

from closure_theory.numerics.checks import Array

_FEWEST_STEPS = 12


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
        values = rows[:, column]
        found[column] = any(_restarts(signed, pairs) or _keeps_time(signed, joined) for signed in (values, -values))
    return found


def _restarts(values: Array, pairs: NDArray[np.intp]) -> bool:
    """Rises by a fixed step, but for returns to one starting value: a step count over joined episodes."""
    moves = values[pairs + 1] - values[pairs]
    step = np.median(moves)
    regular = np.abs(moves - step) < 0.02 * step
    restarts = values[pairs + 1][moves <= 0]
    return bool(regular.mean() >= 0.75 and np.all(restarts <= values.min() + step / 2))


def _keeps_time(values: Array, joined: NDArray[np.bool_]) -> bool:
    """Never falls, and either moves at every step or follows one straight line: dates, with jitter, ties or gaps."""
    moves = np.diff(values)[joined]
    if moves.min() < 0 or moves.max() == 0:
        return False
    # A gap, such as a night or a weekend, counts as an ordinary move.
    usual = np.median(moves[moves > 0])
    elapsed = np.cumsum(np.minimum(moves, 5 * usual))
    return bool(np.ptp(elapsed) > 0 and np.corrcoef(elapsed, np.arange(len(elapsed)))[0, 1] > 0.995) and _steady(moves)


def _steady(moves: Array) -> bool:
    """A clock's pace has no memory, whereas the pace of a body that only moves forward is a state worth keeping."""
    pace = np.minimum(moves, 5 * np.median(moves[moves > 0]))
    pace = pace - pace.mean()
    return bool(pace[1:] @ pace[:-1] <= 0.5 * (pace @ pace) or np.ptp(moves) < 0.02 * moves.max())
