"""Dask collections, reduced to moments where their partitions lie. Only moments and a small sample travel."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from closure_theory.estimate.scan import Plan, Scan
from closure_theory.estimate.sources import Piece, Source, alike, read_item, spread_sample, steps
from closure_theory.estimate.tables import is_names

_MERGED_AT_ONCE = 4
_SAMPLED_PARTITIONS = 8


@dataclass(frozen=True, eq=False)
class Partitions:
    """The delayed (observations, query, actions) of each partition.

    With `bag`, each is a list of episodes. With `contiguous`, the partitions are consecutive parts of one episode.
    """

    parts: Sequence[tuple[Any, Any, Any]]
    bag: bool
    contiguous: bool

    def source(self) -> Source:
        """A sample from a few partitions spread over the data."""
        import dask

        chosen = np.unique(np.linspace(0, len(self.parts) - 1, _SAMPLED_PARTITIONS).astype(int))
        samples = [dask.delayed(_sample)(self.parts[index], self.bag) for index in chosen]
        source: Source = dask.delayed(_pooled)(samples, complete=len(chosen) == len(self.parts)).compute()
        return source

    def scan(self, plan: Plan, **bar: Any) -> Scan:
        """Scan every partition, and merge the results in order, as a tree. `bar` holds the options of tqdm."""
        import dask
        from tqdm import tqdm
        from tqdm.dask import TqdmCallback

        shared = dask.delayed(plan, traverse=False)
        last = len(self.parts) - 1
        shares = [
            dask.delayed(_scan)(shared, part, self.bag, (index > 0, index < last) if self.contiguous else None)
            for index, part in enumerate(self.parts)
        ]
        while len(shares) > 1:
            groups = [shares[start : start + _MERGED_AT_ONCE] for start in range(0, len(shares), _MERGED_AT_ONCE)]
            shares = [dask.delayed(_merge)(shared, *group) for group in groups]
        # A distributed scheduler calls no callback, and has its dashboard instead.
        with TqdmCallback(tqdm_class=tqdm, unit=" tasks", **bar):
            scan: Scan = shares[0].compute().scan
        return scan


def as_partitions(observations: Any, query: Any, actions: Any, contiguous: bool) -> Partitions | None:
    """The partitions of a Dask bag, array or data frame, or of a list of delayed episodes; None for other data."""
    if isinstance(observations, list | tuple) and observations and all(map(_is_lazy, observations)):
        lengths = None
    elif _is_lazy(observations):
        lengths = observations.chunks[0] if hasattr(observations, "blocks") else None
    else:
        return None
    first = _split(observations, lengths)
    others = []
    for role, data in (("query", query), ("actions", actions)):
        parts = [data] * len(first) if data is None or is_names(data) else _split(data, lengths)
        if len(parts) != len(first):
            raise ValueError(f"{role} must be split like observations: found {len(parts)} and {len(first)} partitions")
        others.append(parts)
    bag = hasattr(observations, "foldby")
    one_series = getattr(observations, "ndim", 3) <= 2
    return Partitions(list(zip(first, *others, strict=True)), bag, contiguous or one_series)


def _is_lazy(data: Any) -> bool:
    return hasattr(data, "__dask_graph__") and data.__dask_graph__() is not None


def _split(data: Any, lengths: tuple[int, ...] | None) -> list[Any]:
    if lengths is not None:
        import dask.array

        array = dask.array.asarray(data)
        if len(array) != sum(lengths):
            raise ValueError(f"query and actions must have the {sum(lengths):,} rows of observations: {len(array):,}")
        return list(array.rechunk((lengths, *[-1] * (array.ndim - 1))).to_delayed().ravel())
    if hasattr(data, "to_delayed"):
        return list(data.to_delayed())
    return list(data) if isinstance(data, list | tuple) else [data]


@dataclass(frozen=True, eq=False)
class _Share:
    """The scan of some consecutive partitions and, if they continue others, their first and last rows."""

    scan: Scan
    head: list[Piece]
    tail: list[Piece]


def _items(part: tuple[Any, Any, Any], bag: bool) -> list[tuple[Any, Any, Any]]:
    if not bag:
        return [part]
    episodes = list(part[0])
    others = [[data] * len(episodes) if data is None or is_names(data) else list(data) for data in part[1:]]
    if any(len(other) != len(episodes) for other in others):
        raise ValueError("query and actions must have as many episodes in each partition as observations")
    return list(zip(episodes, *others, strict=True))


def _pieces(part: tuple[Any, Any, Any], bag: bool) -> list[Piece]:
    return [*alike(piece for item in _items(part, bag) for piece in read_item(*item)[0])]


def _sample(part: tuple[Any, Any, Any], bag: bool) -> Source | None:
    pieces = _pieces(part, bag)
    lengths = [steps(piece) for piece in pieces]
    if not sum(lengths):
        return None
    return Source((), spread_sample(pieces), lengths, False, *read_item(*_items(part, bag)[0])[1:])


def _pooled(samples: Sequence[Source | None], complete: bool) -> Source:
    sources = [source for source in samples if source is not None]
    sample = spread_sample([*alike(piece for source in sources for piece in source.sample)])
    lengths = [length for source in sources for length in source.lengths]
    return replace(sources[0], sample=sample, lengths=lengths, complete=complete)


def _scan(plan: Plan, part: tuple[Any, Any, Any], bag: bool, mid_episode: tuple[bool, bool] | None) -> _Share:
    pieces, contiguous = _pieces(part, bag), mid_episode is not None
    scan = plan.scan(pieces, contiguous=contiguous, mid_episode=mid_episode or (False, False))
    return _Share(scan, *_ends(pieces if contiguous else [], plan.window.steps - 1))


def _merge(plan: Plan, first: _Share, *others: _Share) -> _Share:
    span = plan.window.steps - 1
    for other in others:
        seam = plan.scan([*first.tail, *other.head], contiguous=True, mid_episode=(True, True))
        seam = Scan(seam.blocks, Counter(windows=seam.counts["windows"]))
        head, tail = _ends([*first.head, *other.head], span)[0], _ends([*first.tail, *other.tail], span)[1]
        first = _Share(Scan.joined(first.scan, seam, other.scan), head, tail)
    return first


def _ends(pieces: Sequence[Piece], rows: int) -> tuple[list[Piece], list[Piece]]:
    """Copies of the first and the last `rows` rows of consecutive pieces."""
    if not pieces:
        return [], []
    head, tail = (
        {role: np.concatenate([piece[role][part] for piece in pieces])[part] for role in pieces[0]}
        for part in (slice(rows), slice(-rows, None))
    )
    return [head], [tail]
