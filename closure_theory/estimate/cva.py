"""Canonical variate analysis of a window's covariance."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from closure_theory.estimate.window import Index, Window
from closure_theory.numerics.axes import column_signs
from closure_theory.numerics.checks import Array
from closure_theory.numerics.rank import RANK_TOLERANCE

_MOST_GROWTH = 25.0


@dataclass(frozen=True, eq=False)
class Variates:
    """Linear functions of a centred window: `window[columns] @ weights`."""

    columns: Index
    weights: Array

    def mixed(self, matrix: Array) -> "Variates":
        return Variates(self.columns, self.weights @ matrix)

    def chosen(self, which: Index | slice) -> "Variates":
        return Variates(self.columns, self.weights[:, which])

    def of(self, window: Array) -> Array:
        return window[self.columns] @ self.weights

    def covariance(self, covariance: Array, other: "Variates") -> Array:
        return self.weights.T @ (submatrix(covariance, self.columns, other.columns) @ other.weights)

    def paired(self, covariance: Array, other: "Variates") -> Array:
        """The covariance of each variate with the same one of `other`."""
        return np.einsum("ij,ij->j", self.weights, submatrix(covariance, self.columns, other.columns) @ other.weights)

    def variances(self, covariance: Array) -> Array:
        return self.paired(covariance, self)


@dataclass(frozen=True, eq=False)
class Question:
    """Which columns of a window predict which, with which held fixed; and each column's least resolved variance."""

    past: Index
    future: Index
    given: Index
    resolution: Array

    @classmethod
    def of(cls, window: Window, horizon: int, given_actions: bool, resolution: Array) -> "Question":
        given = window.future_actions(horizon if given_actions else 0)
        return cls(window.history, window.future(horizon), given, resolution)


class Decomposition:
    """The CVA of one covariance. The directions cost more than the correlations, and are found on first use.

    With `elsewhere`, the second moments of other windows, directions that are far larger there are left out.
    """

    def __init__(self, mean: Array, covariance: Array, question: Question, elsewhere: Array | None = None) -> None:
        self.mean, self.covariance, self.question = mean, covariance, question
        given = Variates(question.given, self._whitener(submatrix(covariance, question.given), question.given))
        self._past, _ = self._whitened(question.past, given)
        self._future, self._explained = self._whitened(question.future, given)
        if elsewhere is not None:
            self._past, self._future = (_familiar(side, elsewhere) for side in (self._past, self._future))
        self._cross = self._past.covariance(covariance, self._future)
        self.past_rank, self.future_rank = self._cross.shape

    @cached_property
    def correlations(self) -> Array:
        return np.minimum(np.linalg.svd(self._cross, compute_uv=False), 1.0)

    @cached_property
    def bases(self) -> tuple[Variates, Variates]:
        """Unit-variance, uncorrelated variates that span the past and the future, the canonical pairs first."""
        left, values, right = np.linalg.svd(self._cross)
        past, future = self._past.mixed(left), self._future.mixed(right.T)
        spread = np.sqrt(np.maximum(self.covariance.diagonal()[past.columns], 0.0))
        signs = column_signs(spread[:, None] * past.weights[:, : len(values)])
        past.weights[:, : len(values)] *= signs
        future.weights[:, : len(values)] *= signs
        return past, future

    @property
    def pairs(self) -> tuple[Variates, Variates]:
        past, future = (basis.chosen(slice(min(self._cross.shape))) for basis in self.bases)
        return past, future

    @cached_property
    def query(self) -> Variates:
        """The future query in its own units, less what the given columns explain."""
        return Variates(self._future.columns, np.vstack([np.eye(len(self.question.future)), -self._explained]))

    @cached_property
    def query_covariance(self) -> Array:
        """The covariance of each canonical variate of the past with each column of `query`."""
        return self.pairs[0].covariance(self.covariance, self.query)

    def loadings(self, columns: Index) -> Array:
        """The correlation of each of the window's `columns` with each canonical variate of the past."""
        past, variances = self.pairs[0], self.covariance.diagonal()[columns]
        spread = np.sqrt(np.where(variances > self.question.resolution[columns], variances, np.inf))
        return submatrix(self.covariance, columns, past.columns) @ past.weights / spread[:, None]

    def _whitened(self, columns: Index, given: Variates) -> tuple[Variates, Array]:
        """A white basis for what the white `given` leaves of `columns`, and their regression on its columns."""
        shared = given.weights.T @ submatrix(self.covariance, given.columns, columns)
        weights = self._whitener(submatrix(self.covariance, columns) - shared.T @ shared, columns)
        explained = given.weights @ shared
        return Variates(np.append(columns, given.columns), np.vstack([weights, -explained @ weights])), explained

    def _whitener(self, covariance: Array, columns: Index) -> Array:
        return resolved_whitener(covariance, self.question.resolution[columns])


def _familiar(white: Variates, elsewhere: Array) -> Variates:
    growth, axes = np.linalg.eigh(white.covariance(elsewhere, white))
    return white.mixed(axes[:, growth < _MOST_GROWTH])


def submatrix(matrix: Array, rows: Index, columns: Index | None = None) -> Array:
    """A view where the indices are consecutive, else a copy."""
    return matrix[_as_slice(rows)][:, _as_slice(rows if columns is None else columns)]


def _as_slice(index: Index) -> Index | slice:
    return slice(index[0], index[-1] + 1) if len(index) and np.all(index[1:] - index[:-1] == 1) else index


def resolution(mean: Array, covariance: Array, shapes: tuple[tuple[int, int], ...], rounding: Array) -> Array:
    """The variance below which a direction of each column is rounding, of the input or of the sums of products."""
    squares = np.split(covariance.diagonal() + mean**2, np.cumsum([lags * channels for lags, channels in shapes])[:-1])
    # Each lag's sums derive from those of the lag before, so all of a channel's lags share the largest one's error.
    largest = [np.tile(part.reshape(shape).max(axis=0), shape[0]) for part, shape in zip(squares, shapes, strict=True)]
    return rounding + RANK_TOLERANCE * np.sqrt(len(mean)) * np.concatenate(largest)


def resolved_whitener(covariance: Array, resolution: Array) -> Array:
    """W with WᵀΣW = I, on the directions whose variance exceeds what the columns' `resolution` gives them."""
    scale = 1 / np.sqrt(np.where(covariance.diagonal() > resolution, resolution, np.inf))
    live = np.flatnonzero(scale)
    scaled = submatrix(covariance, live) * scale[live] * scale[live, None]
    if not len(live):
        return np.zeros((len(scale), 0))
    if lapack.dpotrf(scaled - np.eye(len(live)))[1] == 0:
        # Every direction is resolved, and a Cholesky factor costs a tenth of an eigendecomposition.
        basis = lapack.dtrtri(lapack.dpotrf(scaled)[0])[0]
    else:
        variances, vectors = np.linalg.eigh(scaled)
        basis = vectors[:, variances > 1] / np.sqrt(variances[variances > 1])
    weights = np.zeros((len(scale), basis.shape[1]))
    weights[live] = scale[live, None] * basis
    return weights
