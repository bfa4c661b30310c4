"""Line up a user's observations with per-step targets, and read them in chunks."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from closure_theory.data.episodes import as_episodes
from closure_theory.data.matching import aligned, as_one_episode_if_frames
from closure_theory.numerics.checks import Array, as_finite

_CHUNK_NUMBERS = 2**20


@dataclass(frozen=True, eq=False)
class Samples:
    """Each role's episodes, in their own dtype, and the rows of each episode that are to be used."""

    roles: dict[str, list[NDArray[Any]]]
    rows: list[NDArray[np.intp]]

    @classmethod
    def of(cls, observations: Any, valid: Any, **others: Any) -> "Samples":
        """The first of `others` tells frames from episodes: both can make a 3-D array."""
        given = {role: data for role, data in {**others, "valid": valid}.items() if data is not None}
        role, first = next(iter(given.items()))
        given = {"observations": as_one_episode_if_frames(observations, "observations", first, role), **given}
        roles = aligned({role: as_episodes(data, role) for role, data in given.items()})
        masks = roles.pop("valid", None) or [np.ones((len(episode), 1)) for episode in roles["observations"]]
        return cls(roles, [np.flatnonzero(mask.all(axis=1)) for mask in masks])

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
