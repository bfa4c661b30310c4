"""One alignment for all files: action t is taken after observation t, and reward t is what it earned."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from closure_theory.data.columns import Block
from closure_theory.data.log import Log, with_nan
from closure_theory.data.timeline import Timeline

ALIGNMENTS = {
    "after": "alignment: a row's action was taken after its observation",
    "before": "alignment: a row's action led to its observation, so actions were moved one row up",
}

_FEWEST_ZERO_FILLERS = 3
_BY_CHANCE = 1e-3


def align(log: Log, blocks: dict[str, Block], timeline: Timeline, alignment: str | None) -> list[str]:
    """Move the actions and rewards among `blocks` to the step that they follow, and say what was assumed."""
    actions, rewards = blocks.get("actions"), blocks.get("rewards")
    notes = []
    alignment = alignment or log.action_alignment
    if actions is not None:
        by_fillers = alignment is None and _starts_with_fillers(actions.matrix, rewards, timeline)
        alignment = alignment or ("before" if by_fillers else "after")
        notes.append(ALIGNMENTS[alignment] + (" (every episode starts with a filler)" if by_fillers else ""))
        if alignment == "before":
            blocks["actions"] = Block(one_row_up(actions.matrix, timeline), actions.names)
    on_arrival = (log.reward_alignment or alignment) == "before"
    if rewards is not None and (on_arrival or _starts_with_nan(rewards.matrix, timeline)):
        blocks["rewards"] = Block(one_row_up(rewards.matrix, timeline), rewards.names)
        notes.append("a row's reward arrived with its observation, so rewards were moved one row up")
    return notes


def one_row_up(array: NDArray[Any], timeline: Timeline) -> NDArray[Any]:
    """Each row moved to the step before. The first row of an episode, a filler, is dropped."""
    return _moved(array, -1, timeline.ends - 1)


def one_row_down(array: NDArray[Any], timeline: Timeline) -> NDArray[Any]:
    """Each row moved to the step after."""
    return _moved(array, 1, timeline.starts)


def _moved(array: NDArray[Any], shift: int, vacated: NDArray[np.intp]) -> NDArray[Any]:
    moved = np.roll(array, shift, axis=0).astype(with_nan(array), copy=False)
    moved[vacated] = np.nan
    return moved


def _starts_with_nan(array: NDArray[Any], timeline: Timeline) -> bool:
    return bool(np.isnan(array[timeline.starts]).all() and not np.isnan(array[timeline.ends - 1]).all())


def _starts_with_fillers(actions: NDArray[Any], rewards: Block | None, timeline: Timeline) -> bool:
    """Whether every episode's first action is NaN, or is zero where chance would not make it so."""
    if _starts_with_nan(actions, timeline):
        return True
    starts, ends = timeline.starts, timeline.ends
    if actions[starts].any() or np.isnan(actions[ends - 1]).all() or (ends - starts).max() < 2:
        return False
    if len(starts) < _FEWEST_ZERO_FILLERS if rewards is None else rewards.matrix[starts].any():
        return False
    idle = np.count_nonzero(actions, axis=1) == 0
    # A step input is also zero at first, but stays so on the second row.
    chance = max(idle[~timeline.first].mean(), idle[starts[ends - starts > 1] + 1].mean())
    return bool(chance ** len(starts) < _BY_CHANCE)
