"""`load_episodes`: from a file to episodes, with a note of everything assumed."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from closure_theory.data import alignment as align
from closure_theory.data.columns import Columns, Pick, numeric_block, select, side_by_side, whole, without
from closure_theory.data.defaults import Defaults, find_defaults, left_out
from closure_theory.data.episodes import Episodes
from closure_theory.data.log import Log, fill_runs
from closure_theory.data.sources import open_log
from closure_theory.data.timeline import Timeline, find_timeline
from closure_theory.numerics.checks import check_choice

_ALIGNMENT_NOTES = {
    "after": "alignment: a row's action was taken after its observation",
    "before": "alignment: a row's action led to its observation, so actions were moved one row up",
}
_OWN_ROLES = ("observations", "query", "actions", "rewards", "episode", "time")


def load_episodes(
    source: Any,
    *,
    observations: Columns | None = None,
    query: Columns | None = None,
    actions: Columns | None = None,
    rewards: Columns | None = None,
    episode: Columns | None = None,
    time: Columns | None = None,
    alignment: str | None = None,
    extra: Mapping[str, Columns] | None = None,
) -> Episodes:
    """Read logged data as episodes in which action t is taken after observation t.

    Columns are chosen by name ("angle", "dyn/stoch"), part of an array ("obs[0:3]"), pattern ("joint_*") or
    position from 0 (2, "2-4"); several as a list or with commas. "none" switches a role off, and a path, or
    "path:columns", takes the columns from a second file with the same rows.

    Args:
        source: A table (CSV, TSV, whitespace, Parquet, Arrow), arrays (.npy, .npz, .mat, HDF5), a Minari dataset,
            a Dreamer replay folder, a folder with a file an episode, a data frame, or a dictionary of arrays.
        observations: By default all numeric columns but actions, rewards, flags, time and episode columns.
        query: What is to be predicted. It stays among the observations. A reward, as in `query="rewards"`, is
            placed on the step at which it arrives, so that the future starts with the reward of the next action.
        actions: By default the columns named as actions.
        rewards: By default the column named as the reward.
        episode: Columns whose value changes with each episode. By default they are found by name.
        time: The clock. Rows are split where it goes back or skips. By default found by name or because it counts.
        alignment: "after" if a row's action was taken after its observation, "before" if it led to it. By default
            the layout decides, or else a filler on the first row of every episode; otherwise "after".
        extra: Further roles and their columns, such as `{"latent": "dyn/stoch"}`, returned in `Episodes.extra`.
    """
    if alignment is not None:
        check_choice(alignment, "alignment", _ALIGNMENT_NOTES)
    extra = dict(extra or {})
    if clash := [role for role in extra if role in _OWN_ROLES]:
        raise ValueError(f"extra must not hold {clash[0]!r}, which is an argument of its own")
    log = open_log(source)
    given = dict(zip(_OWN_ROLES, (observations, query, actions, rewards, episode, time), strict=True)) | extra
    chosen = {role: columns for role, columns in given.items() if columns is not None}
    elsewhere = {role: found for role, columns in chosen.items() if (found := _second_file(log, columns))}
    picks, defaults = _assign(log, {role: [] if role in elsewhere else chosen[role] for role in chosen})
    timeline = find_timeline(log, picks.pop("episode"), picks.pop("time"), defaults.flags)

    matrices, names = {}, {}
    for role in sorted(elsewhere, key=lambda role: role in ("episode", "time")):
        matrices[role], names[role] = _read_second_file(*elsewhere[role], role, timeline)
    for role in ("actions", "rewards"):
        if picks[role]:
            matrices[role], names[role] = _gather(log, picks[role], role, timeline)
    notes = _align(log, matrices, timeline, alignment)
    for role in ("observations", "query", *extra):
        if role not in elsewhere and (picks.get(role) or role == "observations"):
            earned = _rewards_for(role, picks, matrices, timeline)
            matrices[role], names[role] = _gather(log, picks[role], role, timeline, earned)
            if earned and role not in extra:
                notes.append(f"in the {role}, a reward is on the step at which it arrives")
    notes = [*log.notes, *timeline.notes, *notes, *left_out(log, defaults, [p for ps in picks.values() for p in ps])]
    if not names["observations"] and not extra:
        raise ValueError(f"{log.source} has no column left to observe; {notes[-1]}. Name the observations")
    return _episodes(log, matrices, names, timeline, defaults, picks, notes, list(extra))


def _assign(log: Log, chosen: dict[str, Columns]) -> tuple[dict[str, list[Pick]], Defaults]:
    """The columns of every role: the user's choices first, then the defaults among the columns that remain."""
    named = {role: whole(log, log.usable(log.named(role))) for role in ("actions", "rewards")}
    _require_named_actions(log, chosen)

    def choose(role: str, aliases: Mapping[str, list[Pick]]) -> list[Pick]:
        columns = chosen[role]
        if isinstance(columns, str) and columns.lower() == "none" and columns not in log.keys:
            return []
        return select(log, columns, role, aliases)

    picks = {role: choose(role, named) for role in ("actions", "rewards", "episode", "time") if role in chosen}
    aliases = named | {role: picks[role] for role in named if picks.get(role)}
    aliases |= {"action": aliases["actions"], "reward": aliases["rewards"]}
    later = [role for role in chosen if role not in picks and "observations" in str(chosen[role]).split(",")]
    picks |= {role: choose(role, aliases) for role in chosen if role not in picks and role not in later}
    taken = [pick for role, columns in picks.items() if role != "query" for pick in columns]
    picks.setdefault("actions", without(named["actions"], taken))
    # In a table with no actions nothing earns a reward, and a column of that name is a signal like any other.
    earns = not log.is_table or aliases["actions"] or "actions" in chosen
    picks.setdefault("rewards", named["rewards"] if earns else [])
    taken += picks["actions"] + picks["rewards"]
    observe = "observations" not in picks
    defaults = find_defaults(log, taken, observe=observe, find_counters="time" not in chosen or bool(picks["time"]))
    picks.setdefault("episode", defaults.episode)
    picks.setdefault("time", defaults.time)
    picks |= {
        role: choose(role, aliases | {"observations": picks.get("observations", defaults.observations)})
        for role in later
    }
    picks.setdefault("observations", defaults.observations)
    defaults.reasons |= {pick: role for role in ("episode", "time") for pick in picks[role] if role in chosen}
    return picks, defaults


def _require_named_actions(log: Log, chosen: dict[str, Columns]) -> None:
    """Actions of the wrong length must not be dropped in silence: that would change the question asked."""
    if "actions" not in chosen:
        for key in log.named("actions"):
            if key.lower() in ("action", "actions", "acts"):
                log[key]


def _second_file(log: Log, columns: Columns) -> tuple[Path, str | None] | None:
    """The path and the columns in "path" or "path:columns", unless that is a name in the log itself."""
    if isinstance(columns, os.PathLike):
        return Path(columns), None
    if not isinstance(columns, str) or any(key == columns or key.startswith(f"{columns}/") for key in log.keys):
        return None
    for end in [len(columns), *(index for index, letter in enumerate(columns) if letter == ":")]:
        text = os.path.expanduser(columns[:end])  # noqa: PTH111
        if ("." in text or os.sep in text) and os.path.exists(text):  # noqa: PTH110
            return Path(text), columns[end + 1 :] or None
    return None


def _read_second_file(path: Path, columns: str | None, role: str, timeline: Timeline) -> tuple[NDArray[Any], list[str]]:
    """A role's columns from another file, which follows the episodes of the first or divides them further."""
    if role in ("episode", "time"):
        raise ValueError(f"{role} must be a column of the data file itself, found the file {path}")
    rows = len(timeline.first)
    log = open_log(path, rows=rows)
    picks, defaults = _assign(log, {} if columns is None else {role if role not in _OWN_ROLES else "query": columns})
    wanted = picks.get(role if role not in _OWN_ROLES else "query") or (role in ("actions", "rewards") and picks[role])
    own = find_timeline(log, picks["episode"], picks["time"], defaults.flags)
    if own.order is None and log.rows == rows:
        own.order = timeline.order
    matrix, names = _gather(log, wanted or picks["observations"], role, own)
    if not names:
        raise ValueError(f"{role}: {path} has no numeric column to use")
    if log.rows == rows and not (own.first >= timeline.first).all() and not (own.first <= timeline.first).all():
        raise ValueError(f"{role}: the episodes of {path} start on other rows than those of the data file")
    if log.rows == rows:
        timeline.split(own.first[1:], f"an episode of {path.name} starts")
    names = [f"{path.stem}[{name.removeprefix('column ')}]" if name.startswith("column ") else name for name in names]
    return fill_runs(matrix, timeline.ends - timeline.starts, f"{role}: {path}"), names


def _gather(
    log: Log, picks: list[Pick], role: str, timeline: Timeline, ready: Mapping[Pick, NDArray[Any]] | None = None
) -> tuple[NDArray[Any], list[str]]:
    """The matrix and the names of a role. `ready` has the values of picks that are already aligned."""
    blocks, names = [], []
    for pick in picks:
        block, block_names = numeric_block(log, pick, role)
        blocks.append(ready[pick] if ready and pick in ready else timeline.in_order(block))
        names += block_names
    return side_by_side(blocks, log.rows), names


def _align(log: Log, matrices: dict[str, NDArray[Any]], timeline: Timeline, alignment: str | None) -> list[str]:
    """Move the actions and rewards in `matrices` to the step that they follow, and say what was assumed."""
    actions, rewards = matrices.get("actions"), matrices.get("rewards")
    notes = []
    alignment = alignment or log.action_alignment
    if actions is not None:
        by_fillers = alignment is None and align.starts_with_fillers(actions, rewards, timeline)
        alignment = alignment or ("before" if by_fillers else "after")
        notes.append(_ALIGNMENT_NOTES[alignment] + (" (every episode starts with a filler)" if by_fillers else ""))
        if alignment == "before":
            matrices["actions"] = align.one_row_up(actions, timeline)
    if rewards is not None and (
        (log.reward_alignment or alignment) == "before" or align.starts_with_nan(rewards, timeline)
    ):
        matrices["rewards"] = align.one_row_up(rewards, timeline)
        notes.append("a row's reward arrived with its observation, so rewards were moved one row up")
    return notes


def _rewards_for(
    role: str, picks: dict[str, list[Pick]], matrices: dict[str, NDArray[Any]], timeline: Timeline
) -> dict[Pick, NDArray[Any]]:
    """The aligned rewards, if `role` includes them. What is observed or predicted must be dated by its arrival."""
    if len(picks["rewards"]) != 1 or picks["rewards"][0] not in picks[role]:
        return {}
    rewards = matrices["rewards"]
    return {picks["rewards"][0]: align.one_row_down(rewards, timeline) if role in _OWN_ROLES else rewards}


def _episodes(
    log: Log,
    matrices: dict[str, NDArray[Any]],
    names: dict[str, list[str]],
    timeline: Timeline,
    defaults: Defaults,
    picks: dict[str, list[Pick]],
    notes: list[str],
    extra: list[str],
) -> Episodes:
    starts, ends = timeline.starts, timeline.ends
    extra = [role for role in extra if role in matrices]
    if short := [role for role in extra if np.isnan(matrices[role][ends - 1]).all(axis=0).any()]:
        notes.append(f"dropped the last step of each episode, which has no {short[0]}")
        ends = ends - 1
    spans = [slice(start, end) for start, end in zip(starts.tolist(), ends.tolist(), strict=True) if end > start]
    split = {role: [matrix[span] for span in spans] for role, matrix in matrices.items()}
    terminals = _terminals(log, defaults, timeline)
    observed = picks["observations"]
    is_frame = len(observed) == 1 and log[observed[0].key].ndim > 2 and observed == whole(log, [observed[0].key])
    return Episodes(
        observations=split["observations"],
        actions=split.get("actions"),
        rewards=split.get("rewards"),
        query=split.get("query"),
        names={role: tuple(names[role]) for role in (*_OWN_ROLES, *extra) if role in names},
        notes=tuple(notes),
        terminals=None if terminals is None else [terminals[span] for span in spans],
        extra={role: split[role] for role in extra},
        frame_shape=log[observed[0].key].shape[1:] if is_frame else None,
        discrete_actions="actions" in matrices and align.are_discrete(matrices["actions"]),
    )


def _terminals(log: Log, defaults: Defaults, timeline: Timeline) -> NDArray[np.bool_] | None:
    key = next((key for key in defaults.flags if log.roles[key] == "terminal"), None)
    if key is None:
        return None
    flags = timeline.in_order(log.matrix(key)[:, 0])
    return (align.one_row_up(flags, timeline) if key == "is_terminal" else flags) == 1
