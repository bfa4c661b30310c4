"""Data frames as episodes: columns chosen by name, and those whose names say that they are not observations."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from closure_theory.data.episodes import listed
from closure_theory.data.roles import role_of


def as_pandas(data: Any) -> Any:
    """Polars and Arrow tables, or a list of them, as pandas tables; other data as it is."""
    if isinstance(data, list | tuple) and data and hasattr(data[0], "to_pandas"):
        return [*map(as_pandas, data)]
    return data.to_pandas() if hasattr(data, "to_pandas") and hasattr(data, "schema") else data


def as_tables(data: Any) -> list[Any]:
    """The pandas frames or series that `data` is or lists; none for other data."""
    parts = list(data) if isinstance(data, list | tuple) else [data]
    return parts if all(hasattr(part, "iloc") for part in parts) else []


def is_names(value: Any) -> bool:
    """Whether `value` names columns."""
    return isinstance(value, str) or (
        isinstance(value, list | tuple) and bool(value) and all(isinstance(name, str) for name in value)
    )


def select_named(given: dict[str, Any]) -> tuple[dict[str, Any], NDArray[np.intp], list[str]]:
    """The roles with column names replaced by those columns, the rows that start later episodes, and notes.

    As in a file, action and episode columns leave the observations, and an episode column divides the rows.
    """
    tables, starts = as_tables(given["observations"]), np.empty(0, np.intp)
    notes: list[str] = []
    if not tables or any(table.ndim != 2 for table in tables):
        return given, starts, notes
    wanted = {role: [data] if isinstance(data, str) else list(data) for role, data in given.items() if is_names(data)}
    stated = {name: role_of(str(name)) for name in tables[0].columns if name not in wanted.get("query", ())}
    actions = [name for name, role in stated.items() if role == "actions"]
    if given["actions"] is None and 0 < len(actions) < len(tables[0].columns):
        wanted["actions"] = actions
        notes.append(f"Read as the actions, each taken after its row's observation: {listed(actions)}.")
    for role, names in wanted.items():
        for table in tables:
            if absent := [name for name in names if name not in table.columns]:
                raise ValueError(f"{role} names {listed(absent)}, but the columns are {listed([*map(str, table)])}")
    ids = [name for name, role in stated.items() if role == "episode" and _labels_episodes(tables[0][name])]
    if ids and len(tables) == 1:
        starts = np.flatnonzero(tables[0][ids].ne(tables[0][ids].shift()).any(axis=1))[1:]
        if 2 * len(starts) > len(tables[0]):
            raise ValueError(f"the episodes in {listed(ids)} are interleaved; pass load_episodes(table) to sort them")
        notes.append(f"A new episode starts where {listed(ids)} changes.")
    roles = given | {role: [table[names] for table in tables] for role, names in wanted.items()}
    dropped = [*wanted.get("actions", ()), *ids]
    roles["observations"] = [table.drop(columns=dropped) for table in tables]
    return roles, starts, notes


def _labels_episodes(column: Any) -> bool:
    """Whole numbers or text, with repeats: a measurement that happens to be called "run" is neither."""
    whole = column.ndim == 1 and (column.dtype.kind != "f" or (column % 1 == 0).all())
    return bool(whole and not column.is_unique)


def numeric_tables(tables: Sequence[Any], role: str) -> tuple[list[NDArray[Any]], tuple[str, ...], list[str]]:
    """Pandas tables as arrays, matched by column name; the names; and the columns that hold no numbers."""
    import pandas as pd

    frames = [table if table.ndim == 2 else table.to_frame(table.name or role) for table in tables]
    for index, frame in enumerate(frames):
        if set(frame.columns) != set(frames[0].columns):
            raise ValueError(f"{role}[{index}] has the columns {[*frame]} and {role}[0] has {[*frames[0]]}")
    whole = pd.concat(frames, ignore_index=True).infer_objects()
    numeric = whole.select_dtypes(["number", "bool"], exclude="timedelta")
    others = [name for name in whole.columns if name not in numeric.columns]
    if others and role != "observations":
        raise TypeError(f"{role} must hold numbers, but {listed([*map(str, others)])} does not; use category codes")
    values = numeric.to_numpy(dtype=np.float64, na_value=np.nan)
    episodes = np.split(values, np.cumsum([len(frame) for frame in frames])[:-1])
    return episodes, tuple(map(str, numeric.columns)), [*map(str, others)]
