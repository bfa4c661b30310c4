"""Arithmetics for the same recursions: one float64 matrix, a stack of them, extended precision, and a mixture.

Each keeps `loss`, an estimate of the factor by which rounding errors have grown, so that the caller can tell
when to start again with more digits.
"""

import functools
import operator
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from scipy.linalg import bandwidth, blas, lapack, qr

from closure_theory.numerics.checks import EPS, Array
from closure_theory.numerics.extended import SLICED_ERROR, Extended, extend
from closure_theory.numerics.rank import numerical_rank

# A float64 matrix, a stack of them or an Extended: whatever has @, +, -, .mT and .shape.
Matrix: TypeAlias = Any

# float64 results are accepted up to this loss, which leaves about 12 digits of the largest value.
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
        lengths = np.sqrt(np.vecdot(rows, rows, axis=0))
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

    def doubled(self, gram: Matrix, power: Matrix) -> Matrix:
        """gram + powerᵀ gram power, written over the positive definite `gram`. Only lower triangles count."""
        if len(gram) < _TRIANGULAR_SIZE:
            gram += power.T.dot(gram).dot(power)
            return gram
        moved = blas.dtrmm(1.0, self._cholesky(gram), power, lower=1, trans_a=1)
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

    def principal_axes(self, matrix: Matrix) -> Array:
        """Rows that set `matrix`'s large directions apart from its small ones, where that is worth the time."""
        return np.eye(matrix.shape[-2])

    def singular_values(self, matrix: Matrix) -> Array:
        if not matrix.size:
            return np.zeros(0)
        tall = matrix if len(matrix) > matrix.shape[1] else matrix.T
        _, values, _, failed = lapack.dgesdd(tall, compute_uv=0, lwork=_svd_workspace(*tall.shape))
        if failed:
            raise DigitsLost
        return values

    def _cholesky(self, gram: Array) -> Array:
        factor, failed = lapack.dpotrf(gram, lower=1)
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

    def _cholesky(self, gram: Array) -> Array:
        try:
            return np.linalg.cholesky(gram)
        except np.linalg.LinAlgError:
            # numpy does not say which matrix failed. Its NaN factor becomes an infinite loss.
            if len(gram) == 1:
                return np.full_like(gram, np.nan)
            return np.concatenate([self._cholesky(half) for half in np.array_split(gram, 2)])


class Careful(Double):
    """Extended precision. Factorisations are found in float64 and then applied, and corrected, with all digits."""

    forms_gramians = False
    negligible = 1e-32
    # Poles nearer to the unit circle than about 2e-14 cannot be told from poles on it.
    most_squarings = 51
    product = staticmethod(operator.matmul)

    # A variance this far below its reference is what rounding of the inputs leaves of an exact zero.
    _NO_VARIANCE = 1e-24
    # Dividing by a small variance magnifies rounding, so what counts as none rises with the smallest one met.
    _smallest_variance = 1.0

    def lift(self, array: Array) -> Matrix:
        return extend(array)

    def round(self, matrix: Matrix) -> Array:
        return extend(matrix).high

    def lose(self, loss: Any) -> None:
        if not np.isfinite(loss):
            raise DigitsLost
        self.loss = max(self.loss, loss)

    def squared_norm(self, matrix: Matrix) -> Any:
        return super().squared_norm(self.round(matrix))

    def unexplained(self, total: Matrix, times: float, part: Matrix) -> Any:
        def squares(matrix: Extended) -> Extended:
            row = Extended(matrix.high.reshape(1, -1), matrix.low.reshape(1, -1))
            return row @ row.mT

        return (squares(extend(total)) @ np.full((1, 1), float(times)) - squares(extend(part))).high.item()

    def stack(self, top: Matrix, bottom: Matrix) -> Matrix:
        top, bottom = extend(top), extend(bottom)
        return Extended(np.concatenate((top.high, bottom.high)), np.concatenate((top.low, bottom.low)))

    def most_rows(self, columns: int) -> int:
        return max(columns, 32)

    def append(self, first: Matrix, rest: Matrix, power: Matrix) -> Matrix:
        return self.stack(first, rest @ power)

    def prune(self, rows: Matrix) -> Matrix:
        basis, triangle, _ = qr(rows.high, mode="economic", pivoting=True, check_finite=False)
        return _projected(basis[:, : max(numerical_rank(abs(triangle.diagonal()), 2 * EPS), 1)], rows)

    def compress(self, rows: Matrix) -> Matrix:
        if rows.shape[0] <= rows.shape[1]:
            return rows
        return _projected(np.linalg.qr(rows.high)[0], rows)

    def whiten(self, covariance: Matrix, rows: Matrix, reference: Array) -> Matrix:
        if not np.isfinite(covariance.high).all():
            raise DigitsLost
        whitener = np.diag(1 / np.sqrt(np.where(reference > 0, reference, np.inf)))
        # A float64 eigenvalue is trusted down to `resolved`; a second look magnifies those below it.
        resolved = 1e-12
        for last in (False, True):
            covariance, rows = whitener @ covariance @ whitener.T, whitener @ rows
            variances, vectors = np.linalg.eigh(covariance.high)
            if last or variances.min(initial=1.0) > resolved:
                break
            whitener = (vectors / np.sqrt(np.maximum(variances, resolved))).T
        magnified = variances * (resolved if last else 1.0)
        kept = magnified > max(self._NO_VARIANCE, min(100 * SLICED_ERROR / self._smallest_variance, 1e-18))
        self._smallest_variance = min(self._smallest_variance, magnified[kept].min(initial=1.0))
        self.lose(1 / self._smallest_variance)
        whitener = (vectors[:, kept] / np.sqrt(variances[kept])).T
        covariance, rows = whitener @ covariance @ whitener.T, whitener @ rows
        if variances[kept].min(initial=1.0) < 1e-3:
            whitener = np.linalg.inv(self._cholesky(covariance.high))
            covariance, rows = whitener @ covariance @ whitener.T, whitener @ rows
        return _polished(covariance, rows)

    def principal_axes(self, matrix: Matrix) -> Array:
        return np.linalg.svd(self.round(matrix))[0].T

    def singular_values(self, matrix: Matrix) -> Array:
        return super().singular_values(self.round(matrix))


class Mixed(Double):
    """float64 sums of powers that were formed in extended precision, which is all that slow poles usually need."""

    @functools.cached_property
    def for_powers(self) -> Double:
        return Careful()

    def round(self, matrix: Matrix) -> Array:
        return matrix.high if isinstance(matrix, Extended) else matrix


def _projected(basis: Array, rows: Extended) -> Extended:
    """`rows` in a float64 basis of their range. What that misses changes their Gram matrix only by its square."""
    across = Extended(basis.T)
    return _polished(across @ basis, across @ rows)


def _qr_block(columns: int) -> int:
    return min(columns, max(8, columns // 12), 64)


def _polished(nearly_identity: Extended, rows: Extended) -> Extended:
    """(I + E)^(-½) rows, to second order in E."""
    excess = (nearly_identity - np.eye(rows.shape[0])).high
    first_order = excess @ rows.high
    return rows + (0.375 * excess @ first_order - 0.5 * first_order)


@functools.lru_cache(maxsize=64)
def _upper_triangle(size: int) -> Array:
    return np.asfortranarray(np.triu(np.ones((size, size))))


@functools.lru_cache(maxsize=256)
def _svd_workspace(rows: int, columns: int) -> int:
    return int(lapack.dgesdd_lwork(rows, columns, compute_uv=0)[0])
