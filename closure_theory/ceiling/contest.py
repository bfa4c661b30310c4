"""Reconstruction and the targets compete for the directions of a whitened observation.

A unit direction v lowers the loss by vᵀ(G + λKᵀK)v, where G is what reconstruction gains, K the
cross-covariance of the targets with the sources, and λ the weight. The best latent takes the top eigenvectors.
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import scipy.linalg

from closure_theory.ceiling.capacity import Capacity
from closure_theory.numerics.checks import EPS, Array
from closure_theory.numerics.rank import numerical_rank

_SPARE_COMPONENTS = 8
_SHIFTS = 12
_FINE_SEARCH_SIZE = 200


@dataclass(frozen=True, eq=False)
class Contest:
    """G and K, with orthonormal bases (columns) of what the observation can predict of the targets and the closure."""

    reconstruction: Array
    targets: Array
    target_basis: Array
    closure_basis: Array

    @property
    def size(self) -> int:
        return len(self.reconstruction)

    def ranking(self, weight: float, count: int | None = None) -> tuple[Array, Array]:
        """The descending values of the best `count` directions, or of all, and the directions as columns."""
        worth = self.reconstruction + (weight * self.targets.T) @ self.targets
        if count is not None and self.size > 32 + 4 * count:
            best = (self.size - count, self.size - 1)
            values, directions = scipy.linalg.eigh(worth.T, subset_by_index=best, overwrite_a=True, check_finite=False)
        else:
            values, directions = np.linalg.eigh(worth)
        return np.maximum(values[::-1][:count], 0), directions[:, ::-1][:, :count]

    def latent(self, weight: float, capacity: Capacity) -> Array:
        """The best latent's directions, each scaled by the root of the share of it that is kept."""
        values, directions = self.ranking(weight, capacity.width)
        return directions * np.sqrt(capacity.gains(values))

    @cached_property
    def components(self) -> tuple[Array, Array]:
        """The observation's principal variances and axes: the ranking when the targets weigh nothing."""
        return self.ranking(0.0)

    def most_directions(self, capacity: Capacity) -> int:
        """A bound, at any weight, on how many directions the latent uses."""
        unweighted = np.count_nonzero(capacity.gains(self.components[0]))
        return max(1, min(int(unweighted) + len(self.targets), capacity.width or self.size, self.size))

    def reduced(self, count: int) -> "Contest":
        """A small contest with the same best `count` directions at every weight, in principal coordinates.

        Among the weak components, with variances s, a direction of value μ is a mix of the columns of Kᵀ / (μ − s).
        A dozen values of μ span those for all the others.
        """
        variances, axes = self.components
        head = count + _SPARE_COMPONENTS
        if self.size > head + (_SHIFTS + 1) * len(self.targets) and variances[head] > 0:
            weak, pull = variances[head:, None], (self.targets @ axes[:, head:]).T
            gap = max(variances[count - 1] - variances[head], 1e-3 * variances[head])
            shifts = variances[head] + np.geomspace(gap, 30 * variances[count - 1], _SHIFTS)
            span = np.linalg.qr(np.hstack([pull, *(pull / (shift - weak) for shift in shifts)]))[0]
            merged, rotation = np.linalg.eigh(span.T @ (weak * span))
            variances = np.concatenate([variances[:head], merged])
            axes = np.hstack([axes[:, :head], axes[:, head:] @ (span @ rotation)])
        return Contest(np.diag(variances), self.targets @ axes, axes.T @ self.target_basis, axes.T @ self.closure_basis)


def shares(basis: Array, latent: Array) -> Array:
    """How much the latent holds of each direction in the span of `basis`: descending, from 0 to 1, in any rotation."""
    held = np.zeros(basis.shape[1])
    cosines = np.linalg.svd(basis.T @ latent, compute_uv=False)
    held[: len(cosines)] = np.minimum(cosines**2, 1)
    return held


def install_weights(contest: Contest, capacity: Capacity, threshold: float) -> Array:
    """The least weight at which the latent holds 1, 2, ... closure directions; infinite where none does."""

    @cache
    def rank(weight: float) -> int:
        return int(np.count_nonzero(shares(contest.closure_basis, contest.latent(weight, capacity)) > threshold))

    tolerance = 1e-7 if contest.size <= _FINE_SEARCH_SIZE else 1e-2
    grid = [0.0, *telling_weights(contest, capacity)]
    found = np.full(contest.closure_basis.shape[1], math.inf)
    for index in range(min(len(found), capacity.width or len(found))):
        step = next((step for step, weight in enumerate(grid) if rank(weight) > index), None)
        if step is None:
            break
        low, high = grid[max(step - 1, 0)], grid[step]
        while high - low > tolerance * high and high > EPS * grid[1]:
            middle = (low + high) / 2
            low, high = (low, middle) if rank(middle) > index else (middle, high)
        found[index] = high
    return found


def telling_weights(contest: Contest, capacity: Capacity) -> Array:
    """Doubling weights, from where the targets barely count to where the weakest outweighs all else."""
    pulls = np.linalg.svd(contest.targets, compute_uv=False) ** 2
    pulls = pulls[: numerical_rank(pulls, EPS)]
    if not len(pulls):
        return np.empty(0)
    variances = contest.components[0]
    level = capacity.water_level(variances)
    marginal = max(variances[: capacity.width][-1], level, EPS * variances[0])
    low, high = marginal / pulls[0] / 16, 256 * max(variances[0], level) / pulls[-1]
    return np.exp2(np.arange(math.floor(math.log2(low)), math.ceil(math.log2(high)) + 1.0))


def displaced_components(contest: Contest, capacity: Capacity, weights: Array) -> list[int | None]:
    """For each install weight, the principal component that has lost most by then, of those not yet named."""

    def kept(weight: float) -> Array:
        return np.square(contest.latent(weight, capacity)).sum(axis=1)

    unweighted = kept(0.0)
    displaced: list[int | None] = []
    for weight in weights:
        lost = unweighted - kept(weight) if 0 < weight < math.inf else np.zeros(contest.size)
        lost[[component for component in displaced if component is not None]] = 0
        displaced.append(int(lost.argmax()) if lost.max() > 1e-3 else None)
    return displaced
