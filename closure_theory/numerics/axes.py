"""What canonical and principal analyses share: whitening, leading axes, and one choice of signs."""

import numpy as np

from closure_theory.numerics.checks import Array
from closure_theory.numerics.rank import RANK_TOLERANCE, numerical_rank


def whitener(covariance: Array, tolerance: float = RANK_TOLERANCE) -> Array:
    """W of shape (columns, rank) with WᵀΣW = I. Rank is judged on correlations, so units do not matter."""
    variances = covariance.diagonal()
    inverse_scale = 1 / np.sqrt(np.where(variances > 0, variances, np.inf))
    eigenvalues, vectors = np.linalg.eigh(covariance * inverse_scale * inverse_scale[:, None])
    first_kept = len(eigenvalues) - numerical_rank(eigenvalues, tolerance)
    return inverse_scale[:, None] * vectors[:, first_kept:] / np.sqrt(eigenvalues[first_kept:])


def column_signs(directions: Array) -> Array:
    """The signs that make each column's largest entry positive, so that directions repeat across machines."""
    if not directions.size:
        return np.ones(directions.shape[1])
    largest = directions[np.abs(directions).argmax(axis=0), np.arange(directions.shape[1])]
    return np.where(largest < 0, -1.0, 1.0)


def principal_axes(centred: Array, count: int, rng: np.random.Generator) -> Array:
    """The leading (columns, count) axes, by randomised subspace iteration: thousands of pixels need no full SVD."""
    basis = rng.standard_normal((centred.shape[1], min(count + 16, *centred.shape)))
    for _ in range(3):
        basis = np.linalg.qr(centred.T @ (centred @ basis))[0]
    return basis @ np.linalg.svd(centred @ basis, full_matrices=False)[2][:count].T
