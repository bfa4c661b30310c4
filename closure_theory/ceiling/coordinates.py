"""Targets or closure coordinates, as the whitened observation sees them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from closure_theory.ceiling.whitening import Sources
from closure_theory.numerics.checks import Array, as_covariance, as_matrix, as_names, precision, to_numpy
from closure_theory.numerics.rank import RANK_TOLERANCE, numerical_rank


@dataclass(frozen=True, eq=False)
class Coordinates:
    """`cross` is (coordinates, sources); `basis` spans its rows. A variance that is unknown or zero is NaN."""

    cross: Array
    variances: Array
    basis: Array
    names: tuple[str, ...]


def coordinates_of(
    sources: Sources, cross_cov: Any, cov: Any, role: str, names: Sequence[object] | None = None
) -> Coordinates:
    """Check the user's `<role>_cross_cov` and `<role>_cov`. No cross-covariance means no coordinates."""
    channels, size = sources.weights.shape
    given = np.empty((0, channels)) if cross_cov is None else to_numpy(cross_cov, f"{role}_cross_cov")
    if given.shape == (0, channels):
        return Coordinates(np.empty((0, size)), np.empty(0), np.empty((size, 0)), ())
    cross = whitened_cross(sources, given, f"{role}_cross_cov")
    variances = np.full(len(cross), np.nan)
    standardised = cross
    if cov is not None:
        stated = as_covariance(cov, f"{role}_cov", len(cross)).diagonal()
        predictable = np.square(cross).sum(axis=1)
        excess = predictable - 1.01 * stated - RANK_TOLERANCE * stated.max()
        if excess.max() > 0:
            row = int(excess.argmax())
            raise ValueError(
                f"{role}_cov gives row {row} the variance {stated[row]:g}, but the observation alone explains "
                f"{predictable[row]:g} of it; take all the covariances from the same samples"
            )
        variances = np.where(stated > 0, stated, np.nan)
        standardised = np.nan_to_num(cross / np.sqrt(variances)[:, None])
    _, strengths, directions = np.linalg.svd(standardised, full_matrices=False)
    # With variances at hand, a correlation is judged against 1 and not against the strongest.
    known = [1.0] if cov is not None else []
    rank = numerical_rank(np.r_[known, strengths**2], max(RANK_TOLERANCE, precision(given))) - len(known)
    labels = as_names(names, len(cross), "targets" if role == "target" else role)
    return Coordinates(cross, variances, directions[:rank].T, labels)


def whitened_cross(sources: Sources, cross_cov: Any, name: str) -> Array:
    """A (coordinates, channels) cross-covariance with the observation, as one with the sources."""
    return as_matrix(cross_cov, name, columns=len(sources.weights)) @ sources.weights
