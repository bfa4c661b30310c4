"""Three arithmetics for the same recursions: one float64 matrix, a stack of them, and extended precision.

Each keeps `loss`, an estimate of the factor by which rounding errors have grown, so that the caller can tell
when to start again with more digits.
"""

import functools
import operator
from typing import Any, TypeAlias

import numpy as np
from scipy.linalg import blas, lapack

from closure_theory.numerics.checks import Array
from closure_theory.numerics.extended import Extended, extend

# A float64 matrix, a stack of them or an Extended: whatever has @, +, -, .mT and .shape.
Matrix: TypeAlias = Any

# float64 results are accepted up to this loss, which leaves about 12 digits of the largest value.
TOLERATED_LOSS = 5e3

# Sizes from which LAPACK's recursive QR, and symmetric products, repay their set-up.
_RECURSIVE_QR_ENTRIES = 8192
_SYMMETRIC_PRODUCT_SIZE = 150


class DigitsLost(ArithmeticError):
    """This arithmetic cannot give an accurate answer for this input."""


class Double:
    """float64, calling LAPACK directly: for small matrices numpy's wrappers cost more than the work."""

    loss: Any = 1.0
    # Whether a well-conditioned Gramian or a short future's covariance may be formed instead of factored.
    forms_gramians = True
    # A power of A is left out when its squared norm is below this.
    negligible = 1e-17
    # Slower poles, nearer to the unit circle than about 2e-4, would exceed the tolerated loss.
    most_squarings = 17
    product: Any = staticmethod(np.ndarray.dot)
    larger: Any = staticmethod(max)

    def lift(self, array: Array) -> Matrix:
        return array

    def round(self, matrix: Matrix) -> Array:
        return matrix

    def lose(self, loss: Any) -> None:
        if not loss <= TOLERATED_LOSS:
            raise DigitsLost
        self.loss = max(self.loss, loss)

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

    def compress(self, rows: Matrix) -> Matrix:
        """A factor with the same Gram matrix rowsᵀ rows, and no more rows than columns."""
        height, width = rows.shape
        if height <= width:
            return rows
        if rows.size < _RECURSIVE_QR_ENTRIES:
            return lapack.dgeqrf(rows)[0][:width] * _upper_triangle(width)
        return np.triu(lapack.dgeqrt(min(width, max(8, width // 12)), rows)[0][:width])

    def congruence(self, gram: Matrix, power: Matrix) -> Matrix:
        """powerᵀ gram power, for a positive definite `gram`."""
        if len(gram) < _SYMMETRIC_PRODUCT_SIZE:
            return power.T.dot(gram).dot(power)
        rows = blas.dtrmm(1.0, self._cholesky(gram), power)
        return rows.T @ rows

    def root(self, gram: Matrix, reference: Array) -> tuple[Matrix, Any]:
        """The upper Cholesky factor and its loss. `reference` is the size of the terms in each diagonal entry."""
        factor = self._cholesky(gram)
        loss = (reference / factor.diagonal(0, -2, -1) ** 2).max(axis=-1)
        self.lose(loss)
        return factor, loss

    def whiten(self, covariance: Matrix, rows: Matrix, reference: Array) -> Matrix:
        """X rows, where X covariance Xᵀ = I. Directions without variance are left out, or refused."""
        return blas.dtrsm(1.0, self.root(covariance, reference)[0], rows, trans_a=1)

    def principal_axes(self, matrix: Matrix) -> Array:
        """Rows that set `matrix`'s large directions apart from its small ones, where that is worth the time."""
        return np.eye(matrix.shape[-2])

    def singular_values(self, matrix: Matrix) -> Array:
        if not matrix.size:
            return np.zeros(0)
        _, values, _, failed = lapack.dgesdd(matrix.T, compute_uv=0, lwork=_svd_workspace(*matrix.shape))
        if failed:
            raise DigitsLost
        return values

    def _cholesky(self, gram: Array) -> Array:
        factor, failed = lapack.dpotrf(gram.T)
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

    def congruence(self, gram: Matrix, power: Matrix) -> Matrix:
        return power.mT @ gram @ power

    def whiten(self, covariance: Matrix, rows: Matrix, reference: Array) -> Matrix:
        # numpy has no stacked triangular solve, and substitution by rows is faster than its general one.
        lower = self.root(covariance, reference)[0].mT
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
            return np.linalg.cholesky(gram).mT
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

    def compress(self, rows: Matrix) -> Matrix:
        if rows.shape[0] <= rows.shape[1]:
            return rows
        # What a float64 basis misses of the rows changes their Gram matrix only by its square.
        basis = Extended(np.linalg.qr(rows.high)[0])
        return _polished(basis.mT @ basis, basis.mT @ rows)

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
        kept = variances > (self._NO_VARIANCE / resolved if last else 0.0)
        self.lose(1 / (variances[kept].min(initial=1.0) * (resolved if last else 1.0)))
        whitener = (vectors[:, kept] / np.sqrt(variances[kept])).T
        covariance, rows = whitener @ covariance @ whitener.T, whitener @ rows
        if variances[kept].min(initial=1.0) < 1e-3:
            whitener = np.linalg.inv(self._cholesky(covariance.high)).T
            covariance, rows = whitener @ covariance @ whitener.T, whitener @ rows
        return _polished(covariance, rows)

    def principal_axes(self, matrix: Matrix) -> Array:
        return np.linalg.svd(self.round(matrix))[0].T

    def singular_values(self, matrix: Matrix) -> Array:
        return super().singular_values(self.round(matrix))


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
    return int(lapack.dgesdd_lwork(columns, rows, compute_uv=0)[0])
