"""Whitening and canonical correlation analysis from covariances."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg

from closure_theory.numerics.checks import Array
from closure_theory.numerics.rank import RANK_TOLERANCE, numerical_rank


@dataclass(frozen=True, eq=False)
class CanonicalPairs:
    """Descending correlations; `x @ x_weights` and `y @ y_weights` are the unit-variance canonical variates."""

    correlations: Array
    x_weights: Array
    y_weights: Array
    x_rank: int
    y_rank: int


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


def canonical_pairs(x_whitener: Array, cross_covariance: Array, y_whitener: Array) -> CanonicalPairs:
    """CCA of x and y, from each side's `whitener` and Cov(x, y)."""
    left, correlations, right = scipy.linalg.svd(x_whitener.T @ cross_covariance @ y_whitener, full_matrices=False)
    x_weights = x_whitener @ left
    signs = column_signs(x_weights)
    return CanonicalPairs(
        correlations=np.minimum(correlations, 1.0),
        x_weights=x_weights * signs,
        y_weights=y_whitener @ right.T * signs,
        x_rank=x_whitener.shape[1],
        y_rank=y_whitener.shape[1],
    )
