"""Whatever the user passed, as pieces of series that are read once, in order."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from closure_theory.data.episodes import Episodes, as_episodes, listed

ROLES = ("observations", "query", "actions")
Piece: TypeAlias = Mapping[str, NDArray[Any]]

_SAMPLE_NUMBERS = 2**18
_MOST_SAMPLE_NUMBERS = 2**24
_FRAME_SAMPLE_ROWS = 2048
_STRETCHES = 64


@dataclass(frozen=True, eq=False)
class Source:
    """Pieces of series, each a (steps, columns) array by role, with what is known before they are read.

    Attributes:
        sample: A bounded part of the data, to fit the encoders on.
        lengths: The steps of each piece; for a stream, of those at its start.
        complete: Whether `lengths` covers all the data.
    """

    pieces: Iterable[Piece]
    sample: Sequence[Piece]
    lengths: Sequence[int]
    complete: bool
    names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def open_source(observations: Any, query: Any, actions: Any) -> Source:
    """Data held in memory or in a memory map, or an iterator whose items are such data."""
    if not isinstance(observations, Iterator):
        pieces, names, notes = read_item(observations, query, actions)
        return Source(pieces, spread_sample(pieces), [steps(piece) for piece in pieces], True, names, notes)
    items = map(read_item, observations, _alongside(query, "query"), _alongside(actions, "actions"))
    first, names, notes = next(items, ([], {}, ()))
    stream = alike(itertools.chain(first, itertools.chain.from_iterable(item[0] for item in items)))
    start: list[Piece] = []
    rows, complete = 0, True
    for piece in stream:
        # A producer may refill one buffer for every chunk.
        start.append({role: np.array(values) for role, values in piece.items()})
        rows += steps(piece)
        if rows > _sample_rows(piece):
            complete = False
            break
    lengths = [steps(piece) for piece in start]
    return Source(itertools.chain(start, stream), spread_sample(start), lengths, complete, names, notes)


def read_item(
    observations: Any, query: Any = None, actions: Any = None
) -> tuple[list[Piece], dict[str, tuple[str, ...]], tuple[str, ...]]:
    """The episodes of some data in memory, its column names by role, and notes on what was left out."""
    given = {"observations": observations, "query": query, "actions": actions}
    names: dict[str, tuple[str, ...]] = {}
    notes: list[str] = []
    if isinstance(observations, Mapping):
        if "observations" not in observations:
            raise ValueError(f"a dictionary of data needs the key 'observations', found {list(observations)}")
        given |= {role: observations.get(role) for role in ROLES if role == "observations" or given[role] is None}
    elif isinstance(observations, Episodes):
        held = [role for role in ROLES if role == "observations" or given[role] is None]
        given |= {role: getattr(observations, role) for role in held}
        names = {role: tuple(observations.names.get(role, ())) for role in held}
    roles = {}
    for role, data in _select_named({role: _as_pandas(data) for role, data in given.items()}).items():
        if _is_table(data) or (isinstance(data, list | tuple) and data and all(map(_is_table, data))):
            data, names[role], left_out = _numeric_tables([data] if _is_table(data) else data, role)
            notes += [f"Left out of the {role} as not numbers: {listed(left_out)}."] if left_out else []
        roles[role] = as_episodes(data, role)
    return aligned(roles), names, tuple(notes)


def alike(pieces: Iterable[Piece]) -> Iterator[Piece]:
    """The pieces, checked to have the same roles and columns."""
    expected = None
    for piece in pieces:
        found = {role: values.shape[1] for role, values in piece.items()}
        if found != (expected := expected or found):
            raise ValueError(f"every chunk must have the same columns, found {expected} and later {found}")
        yield piece


def steps(piece: Piece) -> int:
    return len(piece["observations"])


def cut(piece: Piece, start: int, stop: int) -> Piece:
    return {role: values[start:stop] for role, values in piece.items()}


def spread_sample(pieces: Sequence[Piece]) -> list[Piece]:
    """All the data if it is small, else unbroken stretches spread evenly over it."""
    pieces = [piece for piece in pieces if steps(piece)]
    if not pieces:
        raise ValueError("observations holds no rows")
    wanted = _sample_rows(pieces[0])
    lengths = np.array([steps(piece) for piece in pieces])
    if lengths.sum() <= wanted:
        return pieces
    length = int(min(wanted // _STRETCHES, np.median(lengths) + 64))
    rows = np.linspace(0, lengths.sum() - length, wanted // length).astype(int)
    ends = np.cumsum(lengths)
    owners = np.searchsorted(ends, rows, side="right")
    starts = np.maximum(0, np.minimum(rows, ends[owners] - length) - (ends - lengths)[owners])
    return [cut(pieces[owner], start, start + length) for owner, start in zip(owners, starts, strict=True)]


def is_names(value: Any) -> bool:
    """Whether `value` names columns."""
    return isinstance(value, str) or (
        isinstance(value, list | tuple) and bool(value) and all(isinstance(name, str) for name in value)
    )


def _sample_rows(piece: Piece) -> int:
    width = max(1, sum(values.shape[1] for values in piece.values()))
    return max(_SAMPLE_NUMBERS // width, min(_FRAME_SAMPLE_ROWS, _MOST_SAMPLE_NUMBERS // width), 4 * _STRETCHES)


def _alongside(data: Any, role: str) -> Iterator[Any]:
    """The chunk of `data` for each chunk of the observations."""
    if data is None or is_names(data):
        yield from itertools.repeat(data)
    if not isinstance(data, Iterator | list | tuple):
        raise TypeError(f"observations is a stream, so {role} must be one too, found {type(data).__name__}")
    yield from data
    raise ValueError(f"{role} ended before the observations did")


def _as_pandas(data: Any) -> Any:
    """Polars and Arrow tables, or a list of them, as pandas tables; other data as it is."""
    if isinstance(data, list | tuple) and data and hasattr(data[0], "to_pandas"):
        return [*map(_as_pandas, data)]
    return data.to_pandas() if hasattr(data, "to_pandas") and hasattr(data, "schema") else data


def _is_table(data: Any) -> bool:
    return hasattr(data, "select_dtypes") or (hasattr(data, "to_frame") and hasattr(data, "iloc"))


def _select_named(given: dict[str, Any]) -> dict[str, Any]:
    """Roles given as column names become those columns. Actions then leave the observations."""
    roles = {role: data for role, data in given.items() if data is not None or role == "observations"}
    tables = given["observations"] if isinstance(given["observations"], list | tuple) else [given["observations"]]
    for role in ROLES[1:]:
        if not is_names(given[role]) or not all(hasattr(table, "select_dtypes") for table in tables):
            continue
        wanted = [given[role]] if isinstance(given[role], str) else list(given[role])
        for table in tables:
            if absent := [name for name in wanted if name not in table.columns]:
                raise ValueError(f"{role} names {listed(absent)}, but the columns are {listed([*map(str, table)])}")
        roles[role] = [table[wanted] for table in tables]
        if role == "actions":
            roles["observations"] = [table.drop(columns=wanted) for table in tables]
    return roles


def _numeric_tables(tables: Sequence[Any], role: str) -> tuple[list[NDArray[Any]], tuple[str, ...], list[str]]:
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


def aligned(roles: dict[str, list[NDArray[Any]]]) -> list[Piece]:
    """One piece an episode. Actions may lack the row after the last observation."""
    observations = roles["observations"]
    for role, episodes in list(roles.items())[1:]:
        if len(episodes) == 1 and episodes[0].shape[0] == len(observations) > 1:
            # One channel over equal episodes, given as (episodes, steps).
            episodes = roles[role] = list(episodes[0][:, :, None])
        if len(episodes) != len(observations):
            raise ValueError(f"{role} has {len(episodes):,} episodes and observations has {len(observations):,}")
        for index, (episode, observed) in enumerate(zip(episodes, observations, strict=True)):
            if role == "actions" and len(episode) == len(observed) - 1:
                filler = np.full((1, episode.shape[1]), np.nan, dtype=np.result_type(episode.dtype, np.float32))
                episodes[index] = np.vstack([episode, filler])
            elif len(episode) != len(observed):
                where = f" in episode {index}" if len(episodes) > 1 else ""
                raise ValueError(f"{role} has {len(episode):,} rows{where} and observations has {len(observed):,}")
    return [dict(zip(roles, episode, strict=True)) for episode in zip(*roles.values(), strict=True)]
