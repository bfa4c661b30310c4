"""The closure spectrum's computation, in whichever arithmetic it is handed."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from closure_theory.numerics.arithmetic import Double, Matrix, Stacked
from closure_theory.numerics.careful import Careful
from closure_theory.numerics.checks import EPS, Array
from closure_theory.numerics.doubling import column_squares, diagonal, gramian_factor, identity, repeat, stacked_rows
from closure_theory.numerics.gramians import ScaledState, given_state, stationary_state
from closure_theory.numerics.riccati import Filter
from closure_theory.spectrum.result import Prediction
from closure_theory.spectrum.system import LinearSystem, check_magnitudes


@dataclass(slots=True)
class Solution:
    """The numbers of a spectrum. For a stack of systems each gains a leading axis."""

    correlations: Array
    hankel: Array
    dimension: float
    variance: Any
    whitened_residual: Any
    residual: Any
    prediction: Prediction


def solve(ar: Double, A: Matrix, system: LinearSystem, horizon: float) -> Solution:
    """The spectrum of `system`, whose transition is passed as `A` in the arithmetic's own form."""
    outputs, size = system.C.shape[-2:]
    if isinstance(ar, Careful):
        check_magnitudes(C=system.C, Q=system.noise, R=system.output_noise)
    # A short future is cheaper to whiten whole than by doubling.
    most_rows = 2 * size + 16 if isinstance(ar, Stacked) else 2 * size + 220
    short = ar.forms_gramians and system.state_factor is None and outputs * horizon <= most_rows
    noise, output_noise = ar.lift(system.noise), ar.lift(system.output_noise)
    if system.state_factor is None:
        state = stationary_state(ar, A, noise, span=int(horizon) if short else None)
    else:
        state = given_state(ar, A, noise, ar.lift(system.state_factor), horizon)
    C = state.map_from_z(ar.lift(system.C))
    known = _known_factor(ar, state, system)

    observability = stacked_rows(ar, ar.product(C, state.powers[0]), state.powers, horizon, compressed=not short)
    present = ar.product(state.factor, C.mT)
    if short:
        covariance = _future_covariance(observability, present, state.factor, output_noise)
        whitened, dimension = ar.whiten(covariance, observability, diagonal(covariance)), outputs * horizon
    else:
        kalman = Filter(ar, state, C, output_noise, definite=system.definite)
        whitened, dimension = kalman.whitened_future(kalman.run(horizon))
        # More directions than there are sources of randomness: rounding errors were taken for one.
        if horizon < math.inf and dimension > size + horizon * (noise.shape[-2] + output_noise.shape[-2]):
            ar.lose(math.inf)

    predictable, correlated = ar.product(observability, known.mT), ar.product(whitened, known.mT)
    correlations = np.minimum(product_singular_values(ar, correlated, whitened, state), 1.0)
    hankel = product_singular_values(ar, predictable, observability, state)
    if horizon == math.inf:
        dimension = variance = whitened_residual = residual = math.inf
    else:
        whitened_residual = ar.unexplained(identity(1), dimension, correlated)
        if system.state_factor is None:
            residual = ar.unexplained(ar.stack(present, output_noise), horizon, predictable)
        else:
            residual = _future_noise(ar, state, C, int(horizon)) + horizon * ar.squared_norm(output_noise)
            if known is not state.factor:
                residual += ar.unexplained(ar.product(observability, state.factor.mT), 1, predictable)
        variance = residual + ar.squared_norm(predictable)
        if not isinstance(ar, Careful):
            # A low floor is the small difference of two sums.
            ar.lose(ar.larger(variance / abs(residual), dimension / abs(whitened_residual)))
    maps = state.map_from_x(whitened), state.map_from_x(observability), state.factor_for_x(known)
    return Solution(
        correlations, hankel, dimension, variance, whitened_residual, residual, Prediction(*map(ar.round, maps))
    )


def _known_factor(ar: Double, state: ScaledState, system: LinearSystem) -> Matrix:
    """A factor of the covariance of what the predictor knows of the state."""
    if system.observation is not None:
        C, noise = (ar.lift(matrix) for matrix in system.observation)
        gain = Filter(ar, state, state.map_from_z(C), noise, definite=system.definite).innovation_gain()
        # The estimate is itself a stationary state, so its covariance W − P needs no subtraction.
        return gramian_factor(ar, gain, [power.mT for power in state.powers])[0]
    if system.feedthrough:
        is_state = (np.arange(system.A.shape[-1]) < system.known_states).astype(float)
        return state.factor_for_z(state.factor_for_x(state.factor) * is_state)
    return state.factor


def padded(values: Array, length: int) -> Array:
    """Exactly `length` values: those that the factors' shapes already rule out are zero."""
    missing = length - values.shape[-1]
    return (
        values[..., :length] if missing <= 0 else np.concatenate([values, np.zeros((*values.shape[:-1], missing))], -1)
    )


def product_singular_values(ar: Double, product: Matrix, rows: Matrix, state: ScaledState) -> Array:
    """Those of `product` = rows · factorᵀ, counting as lost what cancelled in that product."""
    values = ar.singular_values(product)
    terms = np.vecdot(column_squares(ar.round(rows)), state.variances) ** 0.5
    largest = values.T[0] if values.shape[-1] else 0.0
    # Below 1e-150 the squares that were summed on the way have underflowed.
    ar.lose(ar.larger(terms, 1e-146 * (largest > 0)) / ar.larger(largest, EPS * terms + 1e-300))
    # All that is left is the rounding of the inputs: the future does not depend on the state.
    return values if not isinstance(ar, Careful) or largest > 16 * EPS * terms else np.zeros_like(values)


def _future_covariance(observability: Array, present: Array, factor: Array, output_noise: Array) -> Array:
    """The block Toeplitz covariance of a stationary future. Only its lower triangle is filled."""
    outputs, rows = present.shape[-1], observability.shape[-2]
    batch = observability.shape[:-2]
    # Row by row the matrix is a window that slides along the autocovariances, latest lag first.
    strip = np.zeros((*batch, outputs, 2 * rows // outputs - 1, outputs))
    lagged = (observability[..., :-outputs, :] @ (factor.mT @ present)).reshape(*batch, -1, outputs, outputs)
    strip[..., : rows // outputs - 1, :] = lagged[..., ::-1, :, :].swapaxes(-3, -2)
    strip[..., rows // outputs - 1, :] = present.mT @ present + output_noise.mT @ output_noise
    *outer, across, step, entry = strip.strides
    shape, strides = (*batch, rows // outputs, outputs, rows), (*outer, -step, across, entry)
    return np.ndarray(shape, float, strip, (rows - outputs) * entry, strides).reshape(*batch, rows, rows)


def _future_noise(ar: Double, state: ScaledState, C: Matrix, horizon: int) -> Any:
    """The variance that the state's noise adds to the future: Σ_{k<H} (H − k) ‖C A^k noiseᵀ‖²."""
    Sums = tuple[Matrix, Matrix, int]

    def join(first: Sums, rest: Sums, k: int) -> Sums:
        plain = ar.stack(first[0], rest[0] @ state.powers[k])
        again = (math.sqrt(rest[2]) * np.eye(first[0].shape[-2])) @ first[0]
        weighted = ar.stack(ar.stack(first[1], again), rest[1] @ state.powers[k])
        return ar.compress(plain), ar.compress(weighted), first[2] + rest[2]

    plain, weighted, steps = repeat((C, C, 1), min(horizon, 2 ** len(state.powers)), join)
    return ar.squared_norm(weighted @ state.noise.mT) + (horizon - steps) * ar.squared_norm(plain @ state.noise.mT)
