"""Where the past, the future and the actions stand in a window."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Index = NDArray[np.intp]


@dataclass(frozen=True)
class Window:
    """`past` steps up to and including now, then `horizon` steps, with the channel count of each role.

    With `shared`, the query is the observations themselves and one track serves both.
    """

    past: int
    horizon: int
    observations: int
    query: int
    actions: int
    shared: bool

    @property
    def steps(self) -> int:
        return self.past + self.horizon

    @property
    def lags(self) -> list[int]:
        """The lags of each track. The action after the last step affects nothing in the window."""
        lags = [self.steps] if self.shared else [self.past, self.horizon]
        return [*lags, self.steps - 1] if self.actions else lags

    @property
    def columns(self) -> int:
        return self._actions_start + (self.steps - 1) * self.actions

    @property
    def windows_needed(self) -> int:
        """With fewer, a training fold has no more windows than columns and its correlations are 1 for any data."""
        return max(5, -(-3 * self.columns // 2))

    def count(self, lengths: ArrayLike) -> int:
        """How many windows fit in episodes of these lengths."""
        return int(np.maximum(np.asarray(lengths) - self.steps + 1, 0).sum())

    @property
    def past_observations(self) -> Index:
        return np.arange(self.past * self.observations)

    @property
    def present(self) -> Index:
        """The latest observation."""
        return self.past_observations[-self.observations :]

    @property
    def past_actions(self) -> Index:
        """The actions taken before the present step."""
        return self._actions_start + np.arange((self.past - 1) * self.actions)

    @property
    def history(self) -> Index:
        return np.concatenate([self.past_observations, self.past_actions])

    def future(self, horizon: int) -> Index:
        return self.past * self.observations + np.arange(horizon * self.query)

    def future_actions(self, horizon: int) -> Index:
        """The present action and those after it that can reach the query within `horizon` steps."""
        return self._actions_start + (self.past - 1) * self.actions + np.arange(horizon * self.actions)

    @property
    def _actions_start(self) -> int:
        return self.past * self.observations + self.horizon * self.query
