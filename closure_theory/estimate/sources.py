"""Whatever the user passed, as pieces of series that are read once, in order."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from closure_theory.data.episodes import Episodes, as_episodes, listed
from closure_theory.data.matching import aligned
from closure_theory.data.roles import FLAGS, role_of
from closure_theory.estimate.tables import as_pandas, as_tables, is_names, numeric_tables, select_named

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
    if isinstance(observations, str | PathLike) and (is_names(query) or is_names(actions)):
        raise TypeError("to choose a file's columns, pass load_episodes(path, query=..., actions=...) as observations")
    observations = _loaded(observations)
    given = {"observations": observations, "query": query, "actions": actions}
    names: dict[str, tuple[str, ...]] = {}
    if isinstance(observations, Mapping):
        given |= {role: observations.get(role) for role in ROLES if role == "observations" or given[role] is None}
    elif isinstance(observations, Episodes):
        held = [role for role in ROLES if role == "observations" or given[role] is None]
        given |= {role: getattr(observations, role) for role in held}
        names = {role: tuple(observations.names.get(role, ())) for role in held}
    given, starts, notes = select_named({role: as_pandas(data) for role, data in given.items()})
    roles = {}
    for role, data in given.items():
        if tables := as_tables(data):
            data, names[role], left_out = numeric_tables(tables, role)
            notes += [f"Left out of the {role} as not numbers: {listed(left_out)}."] if left_out else []
        if data is not None or role == "observations":
            roles[role] = as_episodes(data, role)
    if len(starts):
        roles["observations"] = np.split(roles["observations"][0], starts)
    pieces = [dict(zip(roles, episode, strict=True)) for episode in zip(*aligned(roles).values(), strict=True)]
    return [*pieces], names, tuple(notes)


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


def _loaded(data: Any) -> Any:
    """A path, or a dictionary laid out like a file (other names, or episode flags), as `Episodes`."""
    if isinstance(data, Mapping):
        if "observations" in data and not any(role_of(str(key)) in ("episode", *FLAGS) for key in data):
            return data
    elif not isinstance(data, str | PathLike):
        return data
    from closure_theory.data import load_episodes

    return load_episodes(data, query="query" if isinstance(data, Mapping) and "query" in data else None)
