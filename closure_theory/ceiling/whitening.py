"""An observation as uncorrelated unit-variance sources."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import lapack

from closure_theory.numerics.checks import Array, as_covariance, precision, to_numpy
from closure_theory.numerics.rank import RANK_TOLERANCE


@dataclass(frozen=True, eq=False)
class Sources:
    """The sources are `observation @ weights`, and they give the observation back as `sources @ loadings.T`."""

    weights: Array
    loadings: Array
    total_variance: float


def sources_of(covariance: Any, name: str, size: int | None = None) -> Sources:
    """Whiten a user's covariance on its range, whatever its units.

    A pivoted Cholesky factor is a tenth of the work of an eigendecomposition, and stops at the rank.
    """
    given = to_numpy(covariance, name)
    matrix = as_covariance(given, name, size)
    deviations = np.sqrt(matrix.diagonal())
    if not deviations.any():
        raise ValueError(f"{name} is zero: nothing varies")
    scale = np.where(deviations > 0, deviations, np.inf)
    tolerance = max(RANK_TOLERANCE, 16 * precision(given))
    correlation = matrix / scale / scale[:, None]
    factor, pivots, rank, _ = lapack.dpstrf(correlation.T, tol=tolerance, lower=True, overwrite_a=True)
    upper, order = np.triu(factor.T[:rank]), pivots - 1
    weights, loadings = np.zeros((2, len(matrix), rank))
    weights[order[:rank]] = lapack.dtrtri(upper[:, :rank].T, lower=True)[0].T / scale[order[:rank], None]
    loadings[order] = upper.T * deviations[order, None]
    return Sources(weights, loadings, float(matrix.trace()))
