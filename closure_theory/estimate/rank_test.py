"""Which canonical directions are real: a step-down test that flips the signs of blocks of windows.

Once the real pairs are removed from both sides, each block's cross-covariance between past and future has mean zero,
so its sign is arbitrary. Summing the blocks with random signs then draws from the null while keeping whatever lies
inside a block: autocorrelation, overlapping windows, drifting noise and periodic signals.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from closure_theory.estimate.cva import Decomposition
from closure_theory.estimate.held_out import margin_of_error
from closure_theory.estimate.moments import Moments
from closure_theory.numerics.checks import Array

_FEWEST_CALM_BLOCKS = 12
_EXACT = 1 - 1e-9
_TIE = 1 + 1e-5
_LEAST_SCATTER = 1e-12
_MOST_SLOWNESS = 0.9
_LANCZOS_STEPS = 20
_NUMBERS_AT_ONCE = 2**19


@dataclass(frozen=True, eq=False)
class Evidence:
    """For each canonical direction: the verdict, its p-value, the correlation it had to beat, and its margin of error.

    The p-value is NaN for a direction that counts without the flips: an exact relation, or a recurring transient.
    """

    real: NDArray[np.bool_]
    p_values: Array
    null_band: Array
    margins: Array


class _Blocks:
    """Each block's moments in canonical coordinates. `cross` sums to the diagonal matrix of the correlations."""

    def __init__(self, fit: Decomposition, blocks: Sequence[Moments]) -> None:
        (past, future), (x, y) = fit.bases, fit.pairs
        self.shares = np.array([block.count for block in blocks]) / sum(block.count for block in blocks)
        self.cross = np.empty((len(blocks), fit.past_rank, fit.future_rank), dtype=np.float32)
        rows = []
        for index, block in enumerate(blocks):
            mean, covariance = block.mean_and_covariance()
            offset, within = mean - fit.mean, past.covariance(covariance, future)
            self.cross[index] = self.shares[index] * (within + np.outer(past.of(offset), future.of(offset)))
            rows.append(
                [x.of(offset), y.of(offset), x.variances(covariance), y.variances(covariance), within.diagonal()]
            )
        self.x_mean, self.y_mean, self.x_variance, self.y_variance, self.within = np.transpose(rows, (1, 0, 2))
        self.contributions = self.shares[:, None] * (self.within + self.x_mean * self.y_mean)

    def scatter(self) -> NDArray[np.float32]:
        """The variance of each entry of the summed `cross`, judged by how the blocks differ."""
        total = self.cross.sum(axis=0)
        squares = ((block - float(share) * total) ** 2 for block, share in zip(self.cross, self.shares, strict=True))
        return sum(squares, np.full_like(total, _LEAST_SCATTER))

    def recurring(self, chance: float) -> NDArray[np.bool_]:
        """Directions that a few large blocks dominate, but whose correlation is far above `chance` in the rest too."""
        sizes, scale = np.abs(self.contributions), self.x_variance * self.y_variance
        dominated = sizes.sum(axis=0) ** 2 < len(sizes) / 2 * (sizes**2).sum(axis=0)
        inside = self.within / np.sqrt(np.where(scale > _LEAST_SCATTER**2, scale, np.inf))
        return dominated & (np.quantile(inside, 0.25, axis=0) > 1.5 * chance)

    def calm(self, directions: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The blocks that dominate none of these directions."""
        sizes = np.abs(self.contributions[:, directions])
        return np.asarray(np.all(sizes < sizes.sum(axis=0) / 3, axis=1))

    def inflation(self, correlations: Array) -> Array:
        """Flips understate the null when a variate and its prediction error both outlast a block."""
        errors = self.y_mean - correlations * self.x_mean
        slow_errors = self.shares @ errors**2 / np.maximum(1 - correlations**2, 1 - _EXACT)
        return 1 / np.sqrt(1 - np.minimum((self.shares @ self.x_mean**2) * slow_errors, _MOST_SLOWNESS))

    def margins(self, correlations: Array) -> Array:
        squares = self.x_variance + self.x_mean**2 + self.y_variance + self.y_mean**2
        influence = self.contributions - correlations / 2 * self.shares[:, None] * squares
        return margin_of_error(influence)


def weigh_directions(fit: Decomposition, moments: Sequence[Moments], alpha: float, seed: int) -> Evidence:
    """Test the canonical directions of `fit`, which was made from the blocks `moments`, at level `alpha`."""
    blocks, rng = _Blocks(fit, moments), np.random.default_rng(seed)
    if np.all(fit.correlations > _EXACT):
        return _step_down(fit.correlations, blocks, np.ones(len(fit.correlations), dtype=bool), alpha, rng)
    # Flips cannot judge a start-up transient, which is the same size whatever the sign of its one block.
    chance = (fit.past_rank**0.5 + fit.future_rank**0.5) / sum(block.count for block in moments) ** 0.5
    recurring = blocks.recurring(chance)
    evidence = _step_down(fit.correlations, blocks, recurring, alpha, rng)
    calm = list(itertools.compress(moments, blocks.calm(recurring)))
    if _FEWEST_CALM_BLOCKS <= len(calm) < len(moments):
        # One glitch makes a direction at each lag, and elsewhere these only repeat the real ones.
        calm_fit = Decomposition(*Moments.merged(calm).mean_and_covariance(), fit.question)
        confirmed = weigh_directions(calm_fit, calm, alpha, seed).real
        surplus = min(max(evidence.real.sum() - confirmed.sum(), 0), recurring.sum())
        suspect = recurring & ~_unchanged(fit.correlations, calm_fit.correlations[confirmed])
        # The suspects go first, from the weakest up, and then the weakest of the others.
        order = np.lexsort((fit.correlations, ~suspect, ~evidence.real))
        evidence.real[order[:surplus]] = False
    return evidence


def _unchanged(correlations: Array, calm: Array) -> NDArray[np.bool_]:
    """The directions that leave about as much unexplained as the real one in their place does in the calm blocks."""
    ratios = (_TIE - correlations[: len(calm)] ** 2) / (_TIE - calm[: len(correlations)] ** 2)
    return np.pad((ratios > 0.5) & (ratios < 2), (0, len(correlations) - len(ratios)))


def _step_down(
    correlations: Array, blocks: _Blocks, granted: NDArray[np.bool_], alpha: float, rng: np.random.Generator
) -> Evidence:
    """Beside the `granted` directions, count those that beat the null, remove them, and repeat until none does."""
    flips = rng.choice(np.array([-1, 1], dtype=np.float32), (max(99, math.ceil(1 / alpha) - 1), len(blocks.shares)))
    beaten = len(flips) - math.floor(alpha * (len(flips) + 1) * _TIE)
    real, scatter, inflation = granted.copy(), blocks.scatter(), blocks.inflation(correlations)
    p_values, band = np.full((2, len(correlations)), np.nan)
    while not real.all():
        rows, columns = (np.delete(np.arange(size), np.flatnonzero(real)) for size in scatter.shape)
        # Each variate is scaled by its own noise, so that slow nuisance or an outlier hides no other direction.
        row_scales, column_scales = scatter[:, columns].mean(axis=1) ** 0.25, scatter[rows].mean(axis=0) ** 0.25
        rest = blocks.cross.take(rows, axis=1).take(columns, axis=2)
        rest /= np.outer(row_scales[rows], column_scales[columns])
        scales = row_scales[: len(real)] * column_scales[: len(real)] * inflation * _TIE
        null = np.sort(_largest_flipped(rest, flips, rng))[:, None] * scales
        band = np.where(real, np.fmin(band, null[beaten]), null[beaten])
        p_values[~real] = (1 + np.count_nonzero(null >= correlations, axis=0)[~real]) / (1 + len(flips))
        found = ~real & (correlations > band)
        if not found.any():
            break
        real |= found
    return Evidence(real, p_values, np.minimum(band, 1.0), blocks.margins(correlations))


def _largest_flipped(cross: NDArray[np.float32], flips: NDArray[np.float32], rng: np.random.Generator) -> Array:
    """The largest singular value of the blocks' sum under each row of signs."""
    if cross.shape[1] < cross.shape[2]:
        cross = cross.transpose(0, 2, 1)
    flat = cross.reshape(len(cross), -1)
    parts = np.array_split(flips, min(len(flips), 1 + len(flips) * flat.shape[1] // _NUMBERS_AT_ONCE))
    squares = [_largest_squared((signs @ flat).reshape(-1, *cross.shape[1:]), rng) for signs in parts]
    return np.sqrt(np.maximum(np.concatenate(squares), 0.0), dtype=np.float64)


def _largest_squared(matrices: NDArray[np.float32], rng: np.random.Generator) -> NDArray[np.float32]:
    """The largest eigenvalue of MᵀM for a stack of tall matrices, by Lanczos iterations run side by side."""
    count, _, size = matrices.shape
    transposed = matrices.transpose(0, 2, 1)
    if size <= _LANCZOS_STEPS:
        return np.linalg.eigvalsh(transposed @ matrices)[:, -1]
    tridiagonal = np.zeros((count, _LANCZOS_STEPS, _LANCZOS_STEPS), dtype=np.float32)
    residual = rng.standard_normal((count, size, 1), dtype=np.float32)
    vector = np.zeros_like(residual)
    for step in range(_LANCZOS_STEPS):
        norm = np.sqrt(residual.mT @ residual) + np.float32(1e-30)
        previous, vector = vector, residual / norm
        residual = transposed @ (matrices @ vector) - norm * previous
        diagonal = vector.mT @ residual
        residual -= diagonal * vector
        tridiagonal[:, step, step] = diagonal[:, 0, 0]
        if step:
            tridiagonal[:, step, step - 1] = norm[:, 0, 0]
    return np.linalg.eigvalsh(tridiagonal)[:, -1]
