"""Line up a user's observations with per-step targets, and read them in chunks."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from closure_theory.data.clocks import counts
from closure_theory.data.episodes import Episodes, as_episodes, listed
from closure_theory.data.matching import aligned, as_one_episode_if_frames
from closure_theory.estimate.sources import read_item
from closure_theory.estimate.tables import as_pandas, as_tables
from closure_theory.numerics.checks import Array, as_finite

_CHUNK_NUMBERS = 2**20


def observed(data: Any) -> tuple[Any, list[str]]:
    """The observations in `data`, and notes. As in a file, a table's actions, episodes and clocks are none."""
    if isinstance(data, Episodes):
        return data.observations, []
    if not as_tables(as_pandas(data)):
        return data, []
    pieces, names, notes = read_item(data)
    episodes = [piece["observations"] for piece in pieces]
    clocks = counts(np.concatenate(episodes))
    if not clocks.any():
        return episodes, [*notes]
    dropped = listed([*compress(names["observations"], clocks)])
    return [episode[:, ~clocks] for episode in episodes], [*notes, f"Left out as a counter or date: {dropped}."]


@dataclass(frozen=True, eq=False)
class Samples:
    """Each role's episodes, in their own dtype, and the rows of each episode that are to be used."""

    roles: dict[str, list[NDArray[Any]]]
    rows: list[NDArray[np.intp]]

    @classmethod
    def of(cls, observations: Any, roles: Mapping[str, Any], masks: Mapping[str, Any]) -> "Samples":
        """The rows that all `masks` allow. The first of `roles` tells frames from episodes: both can be 3-D arrays."""
        given = {role: data for role, data in {**roles, **masks}.items() if data is not None}
        role, first = next(iter(given.items()))
        given = {"observations": as_one_episode_if_frames(observations, "observations", first, role), **given}
        episodes = aligned({role: as_episodes(data, role) for role, data in given.items()})
        flags = [episodes.pop(name) for name in masks if name in episodes]
        everywhere = [np.ones((len(episode), 1), bool) for episode in episodes["observations"]]
        allowed = (np.hstack(parts).all(axis=1) for parts in zip(everywhere, *flags, strict=True))
        return cls(episodes, [np.flatnonzero(mask) for mask in allowed])

    @property
    def count(self) -> int:
        return sum(map(len, self.rows))

    def width(self, role: str) -> int:
        return int(self.roles[role][0].shape[1]) if role in self.roles else 0

    def chunks(self, stride: int = 1) -> Iterator[dict[str, Array]]:
        """Every `stride`-th row in use, as finite float64 blocks of bounded size."""
        size = max(256, _CHUNK_NUMBERS // max(1, sum(map(self.width, self.roles))))
        pieces: list[tuple[int, NDArray[np.intp]]] = []
        seen = waiting = 0
        for episode, rows in enumerate(self.rows):
            chosen, seen = rows[-seen % stride :: stride], seen + len(rows)
            for start in range(0, len(chosen), size):
                pieces.append((episode, chosen[start : start + size]))
                waiting += len(pieces[-1][1])
                if waiting >= size:
                    yield self._gathered(pieces)
                    pieces, waiting = [], 0
        if pieces:
            yield self._gathered(pieces)

    def _gathered(self, pieces: list[tuple[int, NDArray[np.intp]]]) -> dict[str, Array]:
        chunk = {}
        for role, episodes in self.roles.items():
            chunk[role] = np.concatenate([episodes[episode][rows] for episode, rows in pieces], dtype=np.float64)
            if not np.isfinite(chunk[role]).all():
                for episode, rows in pieces:
                    used = np.isin(np.arange(rows[-1] + 1), rows)[:, None]
                    name = f"{role}[{episode}]" if len(episodes) > 1 else role
                    as_finite(np.where(used, episodes[episode][: len(used)], 0), f"{name}, where it is valid,")
        return chunk
