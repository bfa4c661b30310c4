"""Which canonical directions are real: a step-down test that flips the signs of blocks of windows.

Once the real pairs are removed from both sides, each block's cross-covariance between past and future has mean zero,
so its sign is arbitrary. Summing the blocks with random signs then draws from the null while keeping whatever lies
inside a block: autocorrelation, overlapping windows, drifting noise and periodic signals.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from closure_theory.estimate.cva import Decomposition
from closure_theory.estimate.held_out import margin_of_error
from closure_theory.estimate.moments import Moments
from closure_theory.numerics.checks import Array

_EXACT = 1 - 1e-9
_CONSISTENT_T = 6.0
_MOST_SLOWNESS = 0.9
_LANCZOS_STEPS = 20
_NUMBERS_AT_ONCE = 2**19


@dataclass(frozen=True, eq=False)
class Evidence:
    """For each canonical direction: the verdict, its p-value, the correlation it had to beat, and its margin of error.

    Where a few blocks supply most of a direction's correlation, the p-value and the band are NaN.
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

    def concentrated(self) -> NDArray[np.bool_]:
        sizes = np.abs(self.contributions)
        return sizes.sum(axis=0) ** 2 < 0.35 * len(sizes) * (sizes**2).sum(axis=0)

    def consistent(self) -> NDArray[np.bool_]:
        """Whether the correlation recurs inside block after block, whatever each block's amplitude."""
        scale = self.x_variance * self.y_variance
        inside = self.within / np.sqrt(np.where(scale > 1e-18, scale, np.inf))
        return inside.mean(axis=0) * np.sqrt(len(inside) - 1) > _CONSISTENT_T * inside.std(axis=0)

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
    """Test each direction in turn at level `alpha`, and stop at the first that chance explains."""
    correlations, blocks = fit.correlations, _Blocks(fit, moments)
    rng = np.random.default_rng(seed)
    flips = rng.choice(np.float32([-1, 1]), (max(99, round(1 / alpha) - 1), len(moments)))
    beaten = len(flips) - max(1, int(alpha * (len(flips) + 1) + 1e-9))
    concentrated, inflation = blocks.concentrated(), blocks.inflation(correlations)
    # Flips cannot judge an outlier or a start-up transient, which is the same size whatever its block's sign.
    real = (concentrated & blocks.consistent()) | bool(np.all(correlations > _EXACT))
    p_values, band = np.full((2, len(correlations)), np.nan)
    null, drawn_at, stopped = np.full(len(flips), np.inf), -1, False
    for k in np.flatnonzero(~concentrated & ~real):
        # Removing a pair can only lower the null, so an earlier draw that is beaten need not be repeated.
        if not stopped and drawn_at < k and correlations[k] <= inflation[k] * null[beaten]:
            null, drawn_at = np.sort(_largest_flipped(blocks.cross[:, k:, k:], flips, rng)), k
        band[k] = min(inflation[k] * null[beaten], 1.0)
        p_values[k] = (1 + np.count_nonzero(inflation[k] * null >= correlations[k] * (1 - 1e-5))) / (1 + len(null))
        stopped = stopped or p_values[k] > alpha * (1 + 1e-9)
        real[k] = not stopped
    return Evidence(real, p_values, band, blocks.margins(correlations))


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
