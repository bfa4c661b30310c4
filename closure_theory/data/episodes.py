"""Episodes: time runs down the rows, and action t is the one taken after observation t."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from closure_theory.numerics.checks import to_numpy


@dataclass(frozen=True, eq=False)
class Episodes:
    """Logged episodes. Each list has one (steps, columns) array per episode, and all have the same steps.

    `actions[e][t]` is taken after `observations[e][t]`, and `rewards[e][t]` is what that action earned.
    Where a file has no action or reward for an episode's last observation, that row is NaN.
    """

    observations: list[NDArray[Any]]
    actions: list[NDArray[Any]] | None = None
    rewards: list[NDArray[Any]] | None = None
    query: list[NDArray[Any]] | None = None
    names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def as_episodes(data: Any, name: str) -> list[NDArray[Any]]:
    """One (steps, columns) array per episode, in its own dtype and without copying.

    A 1-D array is one channel, a 2-D array one episode, and a 3-D array or a list of arrays several.
    Axes past the second of an episode, such as those of a frame, are flattened.
    """
    if isinstance(data, list | tuple) and data and all(hasattr(part, "shape") and len(part.shape) for part in data):
        parts = [to_numpy(part, f"{name}[{index}]") for index, part in enumerate(data)]
    else:
        array = to_numpy(data, name)
        parts = list(array) if array.ndim > 2 else [array]
    if not parts or parts[0].ndim == 0:
        raise ValueError(f"{name} holds no episodes")
    episodes = [part.reshape(len(part), int(np.prod(part.shape[1:]))) for part in parts]
    for index, episode in enumerate(episodes):
        if episode.shape[1] != episodes[0].shape[1]:
            raise ValueError(
                f"{name}[{index}] has {episode.shape[1]} columns and {name}[0] has {episodes[0].shape[1]}; "
                "time must run down the rows"
            )
    return episodes
