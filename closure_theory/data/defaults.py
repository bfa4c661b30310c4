"""The role of each column that the user gave none: what is observed, what tells the time, and what is left out."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from closure_theory.data.clocks import as_dates, as_ticks, counts, is_clock, numbers_episodes, steadiness
from closure_theory.data.columns import Pick, values, whole, without
from closure_theory.data.log import Log
from closure_theory.data.roles import FLAGS

_HEAD_ROWS = 128
_MOST_UNNAMED = 256
_CLOCK, _EPISODE = "a counter", "an episode number"
_REASONS = {"next": "next observations", "bookkeeping": "bookkeeping", "calendar": "time", "counter": "time"}


@dataclass
class Defaults:
    """The columns that have each role by their names or their values."""

    episode: list[Pick] = field(default_factory=list)
    time: list[Pick] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    observations: list[Pick] = field(default_factory=list)
    unusable: list[str] = field(default_factory=list)
    reasons: dict[Pick, str] = field(default_factory=dict)


def find_defaults(log: Log, taken: list[Pick], *, observe: bool, find_counters: bool) -> Defaults:
    """Sort the columns that are not `taken`. Without `observe`, no array is read just to be an observation."""
    found = Defaults()
    find_episodes = find_counters and not log.named("episode", "observations", *FLAGS)
    observed = set(log.observed) if observe or log.is_table or len(log.keys) == 1 else set()
    keys = [key for key, role in log.roles.items() if key in observed or role in (*FLAGS, "episode", "time", "counter")]
    usable = log.usable(keys)
    found.unusable = sorted(set(keys) - set(usable))
    for pick in without(whole(log, usable), taken):
        role = _confirmed_role(log, pick)
        if role in FLAGS:
            found.flags.append(pick.key)
        elif role == "episode":
            found.episode.append(pick)
        elif role in ("time", "counter"):
            found.time.append(pick)
        if role is not None:
            found.reasons[pick] = "episode flags" if role in FLAGS else _REASONS.get(role, role)
        elif pick.key in observed:
            odd = _odd_columns(log, pick, find_counters, find_episodes)
            found.reasons |= odd
            found.time += [column for column, reason in odd.items() if reason == _CLOCK]
            found.episode += [column for column, reason in odd.items() if reason == _EPISODE]
            found.observations += without([pick], odd)
    return found


def _confirmed_role(log: Log, pick: Pick) -> str | None:
    """The role in a column's name, if its values bear it out; "text" for any other column that is no number."""
    role, block = log.roles[pick.key], values(log, pick)
    column, single = block[:, 0], log.matrix(pick.key).shape[1] == 1
    if role in ("actions", "next", "bookkeeping") or (single and role == "time"):
        return role
    if block.dtype.kind not in "biuf":
        labels = single and role == "episode" and _repeats(column.astype(str))
        return "episode" if labels else "text" if as_dates(column) is None else "time"
    if not single or role in (None, "observations", "rewards"):
        return None
    known = column[np.isfinite(column)]
    if role in FLAGS:
        return role if ((known == 0) | (known == 1)).all() else None
    if role == "counter":
        return role if is_clock(known) else None
    if known.dtype.kind == "f" and (known != np.round(known)).any():
        return None
    if role != "episode" or _repeats(column):
        return role
    # A "seq" or "id" that never repeats numbers or names the rows.
    return "counter" if (column[1:] > column[:-1]).all() else "bookkeeping"


def _repeats(column: NDArray[Any]) -> bool:
    return bool((column[1:] == column[:-1]).any()) or len(np.unique(column)) < len(column)


def _odd_columns(log: Log, pick: Pick, find_counters: bool, find_episodes: bool) -> dict[Pick, str]:
    """The columns that are counters, episode numbers or mostly empty. The first rows rule out nearly all."""
    if log[pick.key].ndim > 2:
        return {}
    matrix = log.matrix(pick.key)
    head = matrix[:_HEAD_ROWS, list(pick.columns)]
    suspects = np.isnan(head).mean(axis=0) > 0.5
    if find_counters:
        suspects |= counts(head)
    if find_episodes and len(pick.columns) <= _MOST_UNNAMED:
        suspects |= np.isin(head[0], (0, 1)) & (head[1:] >= head[:-1]).all(axis=0)
    reasons = {index: _oddity(matrix[:, index]) for index in np.array(pick.columns)[suspects].tolist()}
    return {Pick(pick.key, (index,)): reason for index, reason in reasons.items() if reason}


def _oddity(column: NDArray[Any]) -> str | None:
    if np.isnan(column).mean() > 0.5:
        return "mostly empty"
    if numbers_episodes(column):
        return _EPISODE
    if not counts(column[:, None])[0]:
        return None
    rises = (column[1:] > column[:-1]).mean() > 0.5
    return _CLOCK if rises and steadiness(as_ticks(column)) > 0.9 else "only tells the time"
