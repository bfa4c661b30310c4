"""Moments of sliding windows, without forming the windows.

A window joins several *tracks*: the window that starts at row t holds `track[t : t + lags]` of each. Moving one lag
down a block diagonal of its second moments drops the first window of each unbroken run and adds one at the end, so
the products with lag 0 and the two edges of each run determine the whole matrix.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from closure_theory.numerics.checks import Array

BLOCKS = 20
_GEMM_WIDTH = 32


@dataclass(frozen=True, eq=False)
class Moments:
    """Sums over some windows. A window's columns run track by track, then lag by lag, then channel by channel.

    Attributes:
        shapes: (lags, channels) of each track.
        count: The number of windows.
        first_sums: The sum of lag 0 of every track.
        first_products: The summed products of lag 0 of every track with the whole window.
        leaving, entering: One row a run: what each lag loses and gains against the lag before it.
        folded: The sums and products of edges that were too many to keep as rows.
    """

    shapes: tuple[tuple[int, int], ...]
    count: int
    first_sums: Array
    first_products: Array
    leaving: Array
    entering: Array
    folded: tuple[Array, Array] | None = None

    @classmethod
    def of_windows(cls, tracks: Sequence[Array], lags: Sequence[int], starts: NDArray[np.intp]) -> "Moments":
        """The moments of the windows that begin at the ascending rows `starts`."""
        low, span = starts[0], starts[-1] + 1 - starts[0]
        used = np.zeros(span)
        used[starts - low] = 1.0
        first = np.concatenate([track[low : low + span] for track in tracks], axis=1)
        if len(starts) < span:
            first *= used[:, None]
        products = [_lagged_products(first, track[low:], count) for track, count in zip(tracks, lags, strict=True)]
        changes = np.flatnonzero(used[1:] != used[:-1]) + low + 1
        edges = _edges(tracks, lags, np.concatenate([[low], changes, [low + span]]))
        return cls(
            tuple((count, track.shape[1]) for track, count in zip(tracks, lags, strict=True)),
            len(starts),
            used @ first,
            np.concatenate(products, axis=1),
            edges[::2],
            edges[1::2],
        )._compact()

    @classmethod
    def merged(cls, parts: Sequence["Moments"]) -> "Moments":
        """The moments of all the parts' windows together."""
        folded = [part.folded for part in parts if part.folded is not None]
        return cls(
            parts[0].shapes,
            sum(part.count for part in parts),
            _total(part.first_sums for part in parts),
            _total(part.first_products for part in parts),
            np.concatenate([part.leaving for part in parts]),
            np.concatenate([part.entering for part in parts]),
            (_total(sums for sums, _ in folded), _total(products for _, products in folded)) if folded else None,
        )._compact()

    def mean_and_covariance(self) -> tuple[Array, Array]:
        """The mean window, and the covariance about it, divided by the number of windows."""
        sums, products = self._edge_moments()
        ends = np.cumsum([lags * channels for lags, channels in self.shapes])
        spans = [slice(end - lags * channels, end) for end, (lags, channels) in zip(ends, self.shapes, strict=True)]
        lag_zero = np.concatenate([span.start + np.arange(c) for span, (_, c) in zip(spans, self.shapes, strict=True)])
        sums[lag_zero] = self.first_sums
        products[lag_zero] = self.first_products
        products[:, lag_zero] = self.first_products.T
        for rows, (lags, channels) in zip(spans, self.shapes, strict=True):
            sums[rows] = sums[rows].reshape(lags, channels).cumsum(axis=0).ravel()
            for columns, (_, step) in zip(spans, self.shapes, strict=True):
                block = products[rows, columns]
                for row in range(channels, len(block), channels):
                    block[row : row + channels, step:] += block[row - channels : row, :-step]
        mean = sums / self.count
        products /= self.count
        products -= np.outer(mean, mean)
        return mean, products

    def _edge_moments(self) -> tuple[Array, Array]:
        sums = self.entering.sum(axis=0) - self.leaving.sum(axis=0)
        products = np.vstack([self.entering, self.leaving]).T @ np.vstack([self.entering, -self.leaving])
        if self.folded is not None:
            sums += self.folded[0]
            products += self.folded[1]
        return sums, products

    def _compact(self) -> "Moments":
        """Edges stay rows while that is the smaller form, so memory does not grow with the number of episodes."""
        runs, columns = self.leaving.shape
        if 4 * runs <= max(columns, 256):
            return self
        none = np.empty((0, columns))
        return Moments(self.shapes, self.count, self.first_sums, self.first_products, none, none, self._edge_moments())


def regroup(parts: Sequence[Moments], groups: int = BLOCKS) -> list[Moments]:
    """Neighbours merged into at most `groups` blocks of nearly equal numbers of windows."""
    if len(parts) <= groups:
        return list(parts)
    counts = np.array([part.count for part in parts])
    labels = (np.cumsum(counts) - counts / 2) * groups // counts.sum()
    return [Moments.merged([parts[i] for i in np.flatnonzero(labels == label).tolist()]) for label in np.unique(labels)]


def _total(arrays: Iterable[Array]) -> Array:
    first, *others = arrays
    return sum(others, first)


def _lagged_products(left: Array, right: Array, lags: int) -> Array:
    """Σ_t left[t]ᵀ right[t + lag] for every lag, side by side."""
    rows, a, b = len(left), left.shape[1], right.shape[1]
    # Narrow products waste the processor, so `group` rows are laid side by side and the diagonals summed afterwards.
    group = max(1, min(_GEMM_WIDTH // max(a, b), lags // 4))
    groups, shifts = -(-rows // group), -(-(lags - 1) // group) + 1
    left = _padded(left, groups * group).reshape(groups, group * a)
    right = _padded(right, (groups + shifts - 1) * group).reshape(-1, group * b)
    products = left.T @ np.ndarray(
        (shifts, groups, group * b), buffer=right, strides=(right.strides[0], *right.strides)
    )
    products = products.transpose(1, 0, 2).reshape(group, a, -1)
    return _total(products[row, :, row * b : (row + lags) * b] for row in range(group))


def _padded(array: Array, rows: int) -> Array:
    if len(array) >= rows:
        return np.ascontiguousarray(array[:rows])
    padded = np.zeros((rows, array.shape[1]))
    padded[: len(array)] = array
    return padded


def _edges(tracks: Sequence[Array], lags: Sequence[int], starts: NDArray[np.intp]) -> Array:
    """The windows at `starts`, each moved one lag on, with zeros at lag 0."""
    parts = []
    for track, count in zip(tracks, lags, strict=True):
        rows = track[starts[:, None] + np.arange(count - 1)]
        parts += [np.zeros((len(starts), track.shape[1])), rows.reshape(len(starts), -1)]
    return np.concatenate(parts, axis=1)
