"""Episodes: time runs down the rows, and action t is the one taken after observation t."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from closure_theory.numerics.checks import to_numpy
from closure_theory.results import counted

# Actions with at most this many whole values are discrete choices.
MOST_CHOICES = 32


@dataclass(frozen=True, eq=False, repr=False)
class Episodes:
    """Logged episodes. Each list has one (steps, columns) array per episode, and all have the same steps.

    `actions[e][t]` is taken after `observations[e][t]`, and `rewards[e][t]` is what that action earned.
    Where a file has no action or reward for an episode's last observation, that row is NaN.

    Attributes:
        names: The column names of "observations", "actions", "query" and each role in `extra`.
        notes: What was assumed about the file, and what was left out.
        terminals: One flag a step, true where that step's action terminated the episode. A time-out is false.
        extra: Further roles that were asked for, such as a latent, with the same steps as the observations.
        frame_shape: The shape of one observation before it was flattened, when it is an image or a grid.
        discrete_actions: Whether the actions are a few whole-number choices.
    """

    observations: list[NDArray[Any]]
    actions: list[NDArray[Any]] | None = None
    rewards: list[NDArray[Any]] | None = None
    query: list[NDArray[Any]] | None = None
    names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    terminals: list[NDArray[np.bool_]] | None = None
    extra: Mapping[str, list[NDArray[Any]]] = field(default_factory=dict)
    frame_shape: tuple[int, ...] | None = None
    discrete_actions: bool = False

    def describe(self) -> list[str]:
        """One line each for the size, the columns of every role, and every note."""
        lengths = [len(episode) for episode in self.observations]
        shortest, longest = min(lengths, default=0), max(lengths, default=0)
        least = f"{shortest:,} to " if shortest < longest else ""
        size = f"{counted(len(lengths), 'episode')} of {least}{counted(longest, 'step')}"
        roles = [f"{role} ({len(names):,}): {listed(names)}" for role, names in self.names.items() if names]
        return [f"{size} ({sum(lengths):,} in all)" if len(lengths) > 1 else size, *roles, *self.notes]

    def __repr__(self) -> str:
        return "\n  ".join(self.describe())


def listed(names: Sequence[str], most: int = 8) -> str:
    """Names in a line, with the middle of a long list cut out."""
    return ", ".join(names if len(names) <= most else [*names[: most - 2], "...", names[-1]])


def as_episodes(data: Any, name: str) -> list[NDArray[Any]]:
    """One (steps, columns) array per episode, in its own dtype and without copying.

    A 1-D array is one channel, a 2-D array one episode, and a 3-D array or a list of arrays several.
    Axes past the second of an episode, such as those of a frame, are flattened.
    """
    if isinstance(data, list | tuple) and _lists_episodes(data):
        parts = [to_numpy(_ordered_like(data[0], part), f"{name}[{index}]") for index, part in enumerate(data)]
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


def _ordered_like(first: Any, part: Any) -> Any:
    """A data frame that has the columns of `first` in another order, in that of `first`. Other data as it is."""
    wanted, found = list(getattr(first, "columns", ())), list(getattr(part, "columns", ()))
    return part[wanted] if wanted != found and set(wanted) == set(found) else part


def _lists_episodes(data: Sequence[Any]) -> bool:
    """Nested lists of one length are an array like any other; of unequal lengths they can only be episodes."""
    if all(isinstance(part, list | tuple) for part in data):
        return len(set(map(len, data))) > 1
    return all(isinstance(part, list | tuple) or len(getattr(part, "shape", ())) for part in data)
