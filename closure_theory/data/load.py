"""`load_episodes`: from a file to episodes, with a note of everything assumed."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from closure_theory.data.alignment import ALIGNMENTS, align, one_row_down, one_row_up
from closure_theory.data.choice import Choice, choose
from closure_theory.data.columns import Block, Columns, Pick, numeric_block, side_by_side, whole
from closure_theory.data.episodes import MOST_CHOICES, Episodes
from closure_theory.data.log import Log
from closure_theory.data.second_file import as_second_file, read_second_file
from closure_theory.data.sources import open_log
from closure_theory.numerics.checks import check_choice

_ROLES = ("observations", "query", "actions", "rewards", "episode", "time")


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
            a Dreamer replay folder, a folder with a file an episode, a data frame, a dictionary of arrays, or a
            list of any of these.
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
        check_choice(alignment, "alignment", ALIGNMENTS)
    if clash := [role for role in extra or () if role in _ROLES]:
        raise ValueError(f"extra must not hold {clash[0]!r}, which is an argument of its own")
    given = {**dict(zip(_ROLES, (observations, query, actions, rewards, episode, time), strict=True)), **(extra or {})}
    chosen = {role: columns for role, columns in given.items() if columns is not None}
    log = open_log(source)
    files = {role: file for role, columns in chosen.items() if (file := as_second_file(log, columns))}
    choice = choose(log, chosen | dict.fromkeys(files, ()))
    blocks = {role: read_second_file(file, role, choice.timeline) for role, file in files.items()}
    notes = _gather(log, choice, blocks, alignment)
    if not blocks["observations"].names and not extra:
        raise ValueError(
            "; ".join([f"{log.source} has no column to observe", *choice.left_out, "choose the observations yourself"])
        )
    return _episodes(log, choice, {role: blocks[role] for role in given if role in blocks}, notes)


def _gather(log: Log, choice: Choice, blocks: dict[str, Block], alignment: str | None) -> list[str]:
    """Add to `blocks` the aligned columns of every role, and say what was assumed."""
    picks, timeline = choice.picks, choice.timeline

    def block(role: str, pick: Pick) -> Block:
        if "rewards" in blocks and [pick] == picks["rewards"]:
            # What is observed or predicted is dated by its arrival, one step after the action that earned it.
            earned, names = blocks["rewards"]
            return Block(one_row_down(earned, timeline) if role in _ROLES else earned, names)
        matrix, names = numeric_block(log, pick, role)
        return Block(timeline.in_order(matrix), names)

    def add(roles: list[str]) -> None:
        for role in roles:
            if role not in blocks and (picks[role] or role == "observations"):
                blocks[role] = side_by_side([block(role, pick) for pick in picks[role]], log.rows)

    add(["actions", "rewards"])
    notes = align(log, blocks, timeline, alignment)
    add(list(picks))
    if len(picks["rewards"]) == 1 and picks["rewards"][0] in picks["observations"] + picks.get("query", []):
        notes.append("a reward is predicted or observed on the step at which it arrives")
    return notes


def _episodes(log: Log, choice: Choice, blocks: dict[str, Block], notes: list[str]) -> Episodes:
    timeline = choice.timeline
    starts, ends = timeline.starts, timeline.ends
    extra = [role for role in blocks if role not in _ROLES]
    if short := [role for role in extra if np.isnan(blocks[role].matrix[ends - 1]).all(axis=0).any()]:
        notes = [*notes, f"dropped the last step of each episode, which has no {short[0]}"]
        ends = ends - 1
    spans = [slice(start, end) for start, end in zip(starts.tolist(), ends.tolist(), strict=True) if end > start]
    split = {role: [block.matrix[span] for span in spans] for role, block in blocks.items()}
    terminals = None
    if choice.terminal is not None:
        flags = timeline.in_order(log.matrix(choice.terminal)[:, 0])
        # Dreamer marks the terminal observation, and the others the action that led to it.
        flags = (one_row_up(flags, timeline) if choice.terminal == "is_terminal" else flags) == 1
        terminals = [flags[span] for span in spans]
    return Episodes(
        observations=split["observations"],
        actions=split.get("actions"),
        rewards=split.get("rewards"),
        query=split.get("query"),
        names={role: tuple(block.names) for role, block in blocks.items()},
        notes=(*log.notes, *timeline.notes, *notes, *choice.left_out),
        terminals=terminals,
        extra={role: split[role] for role in extra},
        frame_shape=_frame_shape(log, choice.picks["observations"]),
        discrete_actions="actions" in blocks and _are_choices(blocks["actions"].matrix),
    )


def _are_choices(actions: NDArray[Any]) -> bool:
    levels = np.unique(actions[:1000])
    levels = np.unique(actions) if np.isfinite(levels).sum() <= MOST_CHOICES else levels
    levels = levels[~np.isnan(levels)].astype(float)
    return bool(len(levels) <= MOST_CHOICES and (levels == np.round(levels)).all())


def _frame_shape(log: Log, observed: list[Pick]) -> tuple[int, ...] | None:
    if observed and observed == whole(log, [observed[0].key]) and log[observed[0].key].ndim > 2:
        return log[observed[0].key].shape[1:]
    return None
