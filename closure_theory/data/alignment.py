"""One alignment for all files: action t is taken after observation t, and reward t is what it earned."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from closure_theory.data.log import with_nan
from closure_theory.data.timeline import Timeline

_MOST_CHOICES = 32
_BY_CHANCE = 1e-3


def one_row_up(array: NDArray[Any], timeline: Timeline) -> NDArray[Any]:
    """Each row moved to the step before. The first row of an episode, a filler, is dropped."""
    moved = np.roll(array, -1, axis=0).astype(with_nan(array), copy=False)
    moved[timeline.ends - 1] = np.nan
    return moved


def one_row_down(array: NDArray[Any], timeline: Timeline) -> NDArray[Any]:
    """Each row moved to the step after."""
    moved = np.roll(array, 1, axis=0).astype(with_nan(array), copy=False)
    moved[timeline.starts] = np.nan
    return moved


def starts_with_nan(array: NDArray[Any], timeline: Timeline) -> bool:
    """Whether every episode's first row is a NaN filler, so that the rows hold what led to each observation."""
    return bool(np.isnan(array[timeline.starts]).all() and not np.isnan(array[timeline.ends - 1]).all())


def starts_with_fillers(actions: NDArray[Any], rewards: NDArray[Any] | None, timeline: Timeline) -> bool:
    """Whether every episode's first action is NaN, or is zero where chance would not make it so."""
    if starts_with_nan(actions, timeline):
        return True
    starts = timeline.starts
    if actions[starts].any() or np.isnan(actions[timeline.ends - 1]).all():
        return False
    if len(starts) < 3 if rewards is None else rewards[starts].any():
        return False
    # A step input is also zero at first, but stays so.
    second = starts[timeline.ends - starts > 1] + 1
    idle = (
        max(np.mean(~actions[~timeline.first].any(axis=1)), np.mean(~actions[second].any(axis=1))) if len(second) else 1
    )
    return bool(idle ** len(starts) < _BY_CHANCE)


def are_discrete(actions: NDArray[Any]) -> bool:
    """Whether the actions are one column with a few whole-number values."""
    if actions.shape[1] != 1 or (np.nan_to_num(actions[:100], posinf=0.5, neginf=0.5) % 1).any():
        return False
    choices = np.unique(actions[~np.isnan(actions)])
    return bool(len(choices) <= _MOST_CHOICES and (choices == np.round(choices)).all())
