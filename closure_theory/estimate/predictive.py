"""The default reduction of frames. Variance alone would drop a faint closure that lies under loud distractors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from closure_theory.estimate.encoding import Encoder
from closure_theory.estimate.lifts import Components
from closure_theory.estimate.sources import Piece
from closure_theory.numerics.axes import principal_axes
from closure_theory.numerics.checks import Array

CANDIDATES = 256
_LAGS = (1, 2, 4, 8, 16)
_LEAST_Z = 4.0


@dataclass(frozen=True, eq=False)
class PredictiveComponents(Components):
    """Of the leading `CANDIDATES` components, those that predict the query within `horizon`, then the largest.

    Components are chosen and never mixed: a direction fitted to the query would correlate with it by chance.
    `frames` encodes its role of the `sample`.
    """

    frames: Encoder
    sample: Sequence[Piece]
    horizon: int

    def axes(self, centred: Array, rng: np.random.Generator) -> Array:
        axes, role = principal_axes(centred, CANDIDATES, rng), self.frames.role
        components = np.concatenate([self.frames(piece[role])[0] @ axes for piece in self.sample])
        query = components
        if role == "observations" and "query" in self.sample[0]:
            query = np.concatenate([piece["query"] for piece in self.sample], dtype=np.float64)
        stretch = np.repeat(np.arange(len(self.sample)), [len(piece[role]) for piece in self.sample])
        gains = _gains(components, query, stretch, [lag for lag in _LAGS if lag <= self.horizon])
        return axes[:, np.sort(np.argsort(-gains, kind="stable")[: self.count])]


def _gains(components: Array, query: Array, stretch: NDArray[np.intp], lags: Sequence[int]) -> Array:
    """The most variance of the query that each component explains at any lag, counting only what beats chance."""
    (x, _), (y, variances) = _standardised(components), _standardised(query)

    def pairs(first: Array, second: Array, lag: int) -> tuple[Array, Array]:
        rows = np.flatnonzero(stretch[lag:] == stretch[:-lag])
        return first[rows], second[rows + lag]

    x_memory, y_memory = (np.multiply(*pairs(side, side, 1)).sum(axis=0) / len(side) for side in (x, y))
    # Bartlett's variance of a correlation between unrelated series with these memories.
    shared = np.outer(x_memory, y_memory).clip(0, 0.99)
    chance = max(_LEAST_Z**2, 2 * np.log(shared.size * len(lags))) * (1 + shared) / (1 - shared)
    gains = np.zeros(x.shape[1])
    for lag in lags:
        earlier, later = pairs(x, y, lag)
        squares = (earlier.T @ later / max(len(later), 1)) ** 2
        gains = np.maximum(gains, (squares * (squares * len(later) > chance)) @ variances)
    return gains


def _standardised(values: Array) -> tuple[Array, Array]:
    """Columns of mean 0 and variance 1, with zeros where values are missing, and their variances."""
    known = np.isfinite(values)
    counts = np.maximum(known.sum(axis=0), 1)
    centred = np.where(known, values - values.sum(axis=0, where=known) / counts, 0.0)
    variances = (centred**2).sum(axis=0) / counts
    return centred / np.sqrt(np.where(variances > 0, variances, np.inf)), variances
