"""The operations that the recursions are written against, in float64: for one matrix, and for a stack.

Each is told, through `lose`, of the factor by which rounding errors may have grown, so that the caller can start
again with more digits.
"""

import functools
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from scipy.linalg import bandwidth, blas, lapack

from closure_theory.numerics.checks import EPS, Array

# A float64 matrix, a stack of them or an Extended: whatever has @, +, -, .mT and .shape.
Matrix: TypeAlias = Any

# float64 results are accepted up to this loss, which leaves 11 or 12 digits of the largest value.
TOLERATED_LOSS = 5e3

# Sizes from which LAPACK's recursive QR, and symmetric products, repay their set-up.
_RECURSIVE_QR_ENTRIES = 8192
_TRIANGULAR_SIZE = 100


class DigitsLost(ArithmeticError):
    """This arithmetic cannot give an accurate answer for this input."""


class Double:
    """float64, calling LAPACK directly: for small matrices numpy's wrappers cost more than the work."""

    loss: Any = 1.0
    # Whether a well-conditioned Gramian or a short future's covariance may be formed instead of factored.
    forms_gramians = True
    # A power of A is left out when its squared norm is below this.
    negligible = 1e-15
    # Slower poles, nearer to the unit circle than about 2e-4, would exceed the tolerated loss.
    most_squarings = 17
    product: Any = staticmethod(np.ndarray.dot)
    larger: Any = staticmethod(max)

    @property
    def for_powers(self) -> "Double":
        """The arithmetic in which the powers of A are formed."""
        return self

    def squares(self, A: Matrix) -> Iterator[Matrix]:
        """A², A⁴, A⁸, … without end."""
        if isinstance(A, np.ndarray) and A.ndim == 2 and len(A) >= _TRIANGULAR_SIZE:
            # Allocated one by one, large matrices spend a fifth of the time in page faults.
            for room in np.empty((self.most_squarings, *A.shape)):
                yield (A := np.dot(A, A, out=room))
        while True:
            yield (A := self.product(A, A))

    def lift(self, array: Array) -> Matrix:
        return array

    def round(self, matrix: Matrix) -> Array:
        return matrix

    def lose(self, loss: Any) -> None:
        if not loss <= TOLERATED_LOSS:
            raise DigitsLost

    def all(self, condition: Any) -> bool:
        return condition

    def squared_norm(self, matrix: Matrix) -> Any:
        entries = matrix.ravel("K")
        return entries.dot(entries)

    def unexplained(self, total: Matrix, times: float, part: Matrix) -> Any:
        """times · ‖total‖² − ‖part‖²."""
        return times * self.squared_norm(total) - self.squared_norm(part)

    def stack(self, top: Matrix, bottom: Matrix) -> Matrix:
        return np.concatenate((top, bottom), axis=-2)

    def most_rows(self, columns: int) -> int:
        """How tall a factor may grow before it is worth compressing."""
        return max(columns, 96)

    def append(self, first: Matrix, rest: Matrix, power: Matrix) -> Matrix:
        """A factor of the Gram matrix of [first; rest · power]."""
        size = power.shape[-1]
        if size >= _TRIANGULAR_SIZE and first is rest and first.shape == (size, size) and not bandwidth(first)[0]:
            return lapack.dtpqrt(0, _qr_block(size), first, blas.dtrmm(1.0, first, power), overwrite_b=1)[0]
        return self.stack(first, self.product(rest, power))

    def prune(self, rows: Matrix) -> Matrix:
        """The factor without those directions in which every column is zero to rounding."""
        lengths = np.linalg.norm(rows, axis=0)
        packed, order, *_ = lapack.dgeqp3(rows / np.where(lengths > 0, lengths, 1.0))
        kept = max(int(np.count_nonzero(~(abs(packed.diagonal()) <= 2 * EPS))), 1)
        return np.triu(packed[:kept])[:, np.argsort(order)] * lengths

    def compress(self, rows: Matrix) -> Matrix:
        """A factor with the same Gram matrix rowsᵀ rows, and no more rows than columns."""
        height, width = rows.shape
        if height <= width:
            return rows
        if rows.size < _RECURSIVE_QR_ENTRIES:
            return lapack.dgeqrf(rows)[0][:width] * _upper_triangle(width)
        return np.tril(lapack.dgeqrt(_qr_block(width), rows)[0][:width].T).T

    def first_doubled(self, rows: Matrix, power: Matrix) -> Matrix:
        """`doubled` for the Gram matrix of `rows`, which are usually diagonal."""
        size = power.shape[-1]
        if size >= _TRIANGULAR_SIZE and rows.shape == (size, size) and bandwidth(rows) == (0, 0):
            deviations = rows.diagonal()
            gram = blas.dsyrk(1.0, power * deviations[:, None], trans=1, lower=1)
            gram[np.diag_indices(size)] += deviations**2
            return gram
        moved = self.product(rows, power)
        return self.product(rows.mT, rows) + self.product(moved.mT, moved)

    def doubled(self, gram: Matrix, power: Matrix) -> Matrix:
        """gram + powerᵀ gram power, written over the positive definite `gram`. Only lower triangles count."""
        if len(gram) < _TRIANGULAR_SIZE:
            gram += power.T.dot(gram).dot(power)
            return gram
        moved = blas.dtrmm(1.0, self._cholesky(gram, clean=False), power, lower=1, trans_a=1)
        return blas.dsyrk(1.0, moved, beta=1.0, c=gram, trans=1, lower=1, overwrite_c=1)

    def root(self, gram: Matrix, reference: Array) -> tuple[Matrix, Any]:
        """The lower Cholesky factor and its loss. `reference` is the size of the terms in each diagonal entry."""
        factor = self._cholesky(gram)
        loss = (reference / factor.diagonal(0, -2, -1) ** 2).max(axis=-1)
        self.lose(loss)
        return factor, loss

    def whiten(self, covariance: Matrix, rows: Matrix, reference: Array) -> Matrix:
        """X rows, where X covariance Xᵀ = I. Directions without variance are left out, or refused."""
        return blas.dtrsm(1.0, self.root(covariance, reference)[0], rows.T, side=1, lower=1, trans_a=1).T

    def grading_axes(self, matrix: Matrix) -> Array:
        """Rows that set `matrix`'s large directions apart from its small ones, where that is worth the time."""
        return np.eye(matrix.shape[-2])

    def singular_values(self, matrix: Matrix) -> Array:
        if not matrix.size:
            return np.zeros(0)
        tall = matrix if len(matrix) > matrix.shape[1] else matrix.T
        if tall.size >= _RECURSIVE_QR_ENTRIES and len(tall) >= 1.3 * tall.shape[1]:
            # The SVD would start with a QR factorisation of its own, but a slower one.
            tall = Double.compress(self, tall)
        _, values, _, failed = lapack.dgesdd(tall, compute_uv=0, lwork=_svd_workspace(*tall.shape))
        if failed:
            raise DigitsLost
        return values

    def _cholesky(self, gram: Array, clean: bool = True) -> Array:
        factor, failed = lapack.dpotrf(gram, lower=1, clean=clean)
        if failed:
            raise DigitsLost
        return factor


class Stacked(Double):
    """float64 on a stack of matrices. `loss` has one entry a system, and one that loses too much stops no other."""

    most_squarings = 14
    product = staticmethod(np.matmul)
    larger = staticmethod(np.maximum)

    def lose(self, loss: Any) -> None:
        self.loss = np.maximum(self.loss, loss)

    def all(self, condition: Any) -> bool:
        return bool(condition.all())

    def squared_norm(self, matrix: Matrix) -> Any:
        return np.einsum("...ij,...ij->...", matrix, matrix)

    def most_rows(self, columns: int) -> int:
        return 8 * columns

    def compress(self, rows: Matrix) -> Matrix:
        return np.linalg.qr(rows, mode="r") if rows.shape[-2] > rows.shape[-1] else rows

    def doubled(self, gram: Matrix, power: Matrix) -> Matrix:
        return gram + power.mT @ gram @ power

    def whiten(self, covariance: Matrix, rows: Matrix, reference: Array) -> Matrix:
        # numpy has no stacked triangular solve, and substitution by rows is faster than its general one.
        lower = self.root(covariance, reference)[0]
        solved = np.array(rows)
        for i in range(lower.shape[-1]):
            if i:
                solved[:, i] -= (lower[:, i : i + 1, :i] @ solved[:, :i])[:, 0]
            solved[:, i] /= lower[:, i, i, None]
        return solved

    def singular_values(self, matrix: Matrix) -> Array:
        finite = np.isfinite(self.squared_norm(matrix))
        self.lose(np.where(finite, 1.0, np.inf))
        return np.linalg.svd(np.where(finite[:, None, None], matrix, 0.0), compute_uv=False)

    def _cholesky(self, gram: Matrix, clean: bool = True) -> Matrix:
        try:
            return np.linalg.cholesky(gram)
        except np.linalg.LinAlgError:
            # numpy does not say which matrix failed. Its NaN factor becomes an infinite loss.
            if len(gram) == 1:
                return np.full_like(gram, np.nan)
            return np.concatenate([self._cholesky(half) for half in np.array_split(gram, 2)])


def _qr_block(columns: int) -> int:
    return min(columns, max(8, columns // 12), 64)


@functools.lru_cache(maxsize=64)
def _upper_triangle(size: int) -> Array:
    return np.asfortranarray(np.triu(np.ones((size, size))))


@functools.lru_cache(maxsize=256)
def _svd_workspace(rows: int, columns: int) -> int:
    return int(lapack.dgesdd_lwork(rows, columns, compute_uv=0)[0])
