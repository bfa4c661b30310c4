"""Solve (S + αI) X = B for many shifts α from one decomposition of S."""

import numpy as np
import scipy.linalg
from scipy.linalg import blas, lapack

from closure_theory.numerics.checks import Array

_LAPACK_BLOCK = 64
_LARGEST_EXACT = 1500
_KRYLOV_STEPS = 24
_KRYLOV_SHIFT = 0.03


def shifted_solves(upper: Array, right: Array, shifts: Array) -> Array:
    """(S + αI)⁻¹ `right` for each of `shifts`, from the upper triangle of a correlation matrix S.

    Past 1,500 rows, with few right-hand sides, the solutions are the best within a Krylov space. They have converged
    for shifts from 1e-3 to 1, where so wide a probe has its best penalty, and are approximate outside that range.
    """
    size, columns = right.shape
    if size <= max(_LARGEST_EXACT, 4 * _KRYLOV_STEPS * columns):
        solved = _tridiagonal_solves(upper, right, shifts)
    else:
        lower = np.asfortranarray(upper.T)
        basis = _krylov_basis(lower, right)
        projected = basis.T @ blas.dsymm(1.0, lower, basis, lower=True)
        solved = basis @ _tridiagonal_solves(projected, basis.T @ right, shifts)
    return solved.reshape(size, len(shifts), columns).transpose(1, 0, 2)


def _tridiagonal_solves(upper: Array, right: Array, shifts: Array) -> Array:
    """S = QTQᵀ with T tridiagonal serves every shift as an eigendecomposition would, at a third of its cost."""
    packed, diagonal, beside, tau, _ = lapack.dsytrd(upper.T, lower=True, lwork=_LAPACK_BLOCK * len(upper))
    reflectors = np.asfortranarray(packed[1:, :-1])

    def rotate(block: Array, transpose: str) -> Array:
        work = _LAPACK_BLOCK * (block.shape[1] + 2 * _LAPACK_BLOCK)
        return np.vstack([block[:1], lapack.dormqr("L", transpose, reflectors, tau, block[1:], work)[0]])

    rotated = rotate(right, "T")
    return rotate(np.hstack([lapack.dgtsv(beside, diagonal + shift, beside, rotated)[3] for shift in shifts]), "N")


def _krylov_basis(lower: Array, right: Array) -> Array:
    """An orthonormal basis of `right` and its images under powers of (S + σI)⁻¹, from one Cholesky factor."""
    shifted = lower.copy(order="F")
    shifted.flat[:: len(lower) + 1] += _KRYLOV_SHIFT
    factor = scipy.linalg.cho_factor(shifted, lower=True, overwrite_a=True, check_finite=False)
    basis = block = np.linalg.qr(right)[0]
    for _ in range(_KRYLOV_STEPS):
        block = scipy.linalg.cho_solve(factor, block, check_finite=False)
        for _ in range(2):
            block = np.linalg.qr(block - basis @ (basis.T @ block))[0]
        basis = np.hstack([basis, block])
    # If the space runs out early, the later blocks are rounding errors and need not be orthogonal.
    return scipy.linalg.qr(basis, mode="economic", check_finite=False)[0]
