"""The same operations in extended precision, and a mixture that uses it for the powers of A alone."""

import functools
import operator
from typing import Any

import numpy as np
from scipy.linalg import qr

from closure_theory.numerics.arithmetic import DigitsLost, Double, Matrix
from closure_theory.numerics.checks import EPS, Array
from closure_theory.numerics.extended import SLICED_ERROR, Extended, extend
from closure_theory.numerics.rank import numerical_rank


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
        whitener: Matrix = np.diag(1 / np.sqrt(np.where(reference > 0, reference, np.inf)))
        # A float64 eigenvalue is trusted down to `resolved`; a second look magnifies those below it.
        resolved = 1e-12
        for last in (False, True):
            covariance, rows = _transformed(whitener, covariance, rows)
            variances, vectors = np.linalg.eigh(covariance.high)
            if last or variances.min(initial=1.0) > resolved:
                break
            whitener = (vectors / np.sqrt(np.maximum(variances, resolved))).T
        magnified = variances * (resolved if last else 1.0)
        kept = magnified > max(self._NO_VARIANCE, min(100 * SLICED_ERROR / self._smallest_variance, 1e-18))
        self._smallest_variance = min(self._smallest_variance, magnified[kept].min(initial=1.0))
        self.lose(1 / self._smallest_variance)
        whitener = (vectors[:, kept] / np.sqrt(variances[kept])).T
        covariance, rows = _transformed(whitener, covariance, rows)
        if variances[kept].min(initial=1.0) < 1e-3:
            whitener = np.linalg.inv(self._cholesky(covariance.high))
            covariance, rows = _transformed(whitener, covariance, rows)
        return _polished(covariance, rows)

    def grading_axes(self, matrix: Matrix) -> Array:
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


def _transformed(whitener: Array, covariance: Extended, rows: Extended) -> tuple[Extended, Extended]:
    across = Extended(whitener)
    return across @ covariance @ across.mT, across @ rows


def _projected(basis: Array, rows: Extended) -> Extended:
    """`rows` in a float64 basis of their range. What that misses changes their Gram matrix only by its square."""
    across = Extended(basis.T)
    return _polished(across @ basis, across @ rows)


def _polished(nearly_identity: Extended, rows: Extended) -> Extended:
    """(I + E)^(-½) rows, to second order in E."""
    excess = (nearly_identity - np.eye(rows.shape[0])).high
    first_order = excess @ rows.high
    return rows + (0.375 * excess @ first_order - 0.5 * first_order)
