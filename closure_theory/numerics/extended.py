"""Matrices with about 30 digits, multiplied on BLAS.

Each is the unevaluated sum of two float64 matrices. A product cuts its operands into slices so short that BLAS
multiplies and adds them without rounding (Ozaki's scheme), which costs six ordinary products.
"""

from typing import Any

import numpy as np

from closure_theory.numerics.checks import Array

# The error of a product, relative to the largest entries of the row and the column that meet in it.
SLICED_ERROR = 1e-29


class Extended:
    """The matrix `high + low`, where `high` is its nearest float64 matrix."""

    __slots__ = ("high", "low")
    # Makes `array @ extended` defer to this class.
    __array_ufunc__ = None

    def __init__(self, high: Array, low: Array | None = None) -> None:
        self.high = high
        self.low = np.zeros_like(high) if low is None else low

    @property
    def shape(self) -> tuple[int, ...]:
        return self.high.shape

    @property
    def mT(self) -> "Extended":
        return Extended(self.high.T, self.low.T)

    def __getitem__(self, index: Any) -> "Extended":
        return Extended(self.high[index], self.low[index])

    def __neg__(self) -> "Extended":
        return Extended(-self.high, -self.low)

    def __add__(self, other: "Extended | Array") -> "Extended":
        other = extend(other)
        total, error = _two_sum(self.high, other.high)
        return Extended(*_two_sum(total, error + (self.low + other.low)))

    __radd__ = __add__

    def __sub__(self, other: "Extended | Array") -> "Extended":
        return self + -other

    def __rsub__(self, other: Array) -> "Extended":
        return -self + other

    def __mul__(self, powers_of_two: Array) -> "Extended":
        return Extended(self.high * powers_of_two, self.low * powers_of_two)

    def __matmul__(self, other: "Extended | Array") -> "Extended":
        other = extend(other)
        bits = (53 - self.shape[1].bit_length()) // 2
        a1, a2, a3 = _slices(self, bits, axis=1)
        b1, b2, b3 = _slices(other, bits, axis=0)
        total, error = _two_sum(a1 @ b1, a1 @ b2 + a2 @ b1)
        return Extended(*_two_sum(total, error + (a1 @ b3 + a2 @ (b2 + b3) + a3 @ other.high)))

    def __rmatmul__(self, other: Array) -> "Extended":
        return Extended(other) @ self


def extend(matrix: Extended | Array) -> Extended:
    return matrix if isinstance(matrix, Extended) else Extended(matrix)


def _two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """The rounded sum, and exactly what the rounding lost."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def _slices(matrix: Extended, bits: int, axis: int) -> tuple[Array, Array, Array]:
    """The leading `bits` bits of each row or column, the next `bits`, and the rest."""
    exponent = np.frexp(np.abs(matrix.high).max(axis=axis, keepdims=True, initial=0.0))[1]
    # Adding a number this large pushes the unwanted bits off the end of the mantissa.
    offset = np.ldexp(1.5, exponent + (52 - bits))
    first = (matrix.high + offset) - offset
    rest = matrix.high - first
    offset *= 2.0**-bits
    second = (rest + offset) - offset
    return first, second, (rest - second) + matrix.low
