"""The state's covariance, in units that give every state about the same variance."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from closure_theory.numerics.arithmetic import Careful, Double, Matrix
from closure_theory.numerics.checks import EPS, Array
from closure_theory.numerics.doubling import column_squares, gramian_factor, squarings

# Ratios between the states' variances from which norms mislead, and from which sliced products lose digits.
_UNEVEN = 2.0**8
_TOO_UNEVEN_TO_SLICE = 2.0**24
# The unit of a state that nothing excites: small enough that the state drops out of every norm.
_UNEXCITED = 2.0**-200


@dataclass(slots=True)
class ScaledState:
    """A state x = `unit` · z: the squarings of z's transition, and factors of Cov z and of its noise's covariance."""

    unit: Array | None
    powers: list[Matrix]
    factor: Matrix
    noise: Matrix
    variances: Array

    def outputs(self, C: Matrix) -> Matrix:
        """A map from x as a map from z."""
        return C if self.unit is None else C * self.unit[..., None, :]


def stationary_state(ar: Double, A: Matrix, noise: Matrix, *, span: int = 1) -> ScaledState:
    """Solve W = A W Aᵀ + noiseᵀ noise. The powers cover `span` steps at least."""
    careful = isinstance(ar, Careful)
    powers, norms = squarings(ar, A, span=max(span, A.shape[-1]) if careful else span)
    ar.lose(ar.larger(norms[-1], 2 ** len(powers) / 18))
    factor, conditioning = gramian_factor(ar, noise, [power.mT for power in powers])
    variances = column_squares(ar.round(factor))
    state = ScaledState(None, powers, factor, noise, variances)
    lowest, highest = variances.min(axis=-1), variances.max(axis=-1)
    if not ar.all(highest <= _UNEVEN * lowest):
        # Rounding is blind to powers of two, so float64 results only need restating.
        state = _in_even_units(state)
        norms = [ar.squared_norm(power) for power in state.powers]
        if careful and highest > _TOO_UNEVEN_TO_SLICE * variances[variances > 0].min():
            again = stationary_state(ar, state.powers[0], state.noise)
            again.unit = state.unit if again.unit is None else state.unit * again.unit
            return again
        ar.lose(norms[-1] ** 2 / EPS)
    ar.lose(_growth(ar, state, norms) * ar.larger(conditioning, 2 ** len(powers) / 18))
    return state


def given_state(ar: Double, A: Matrix, noise: Matrix, factor: Matrix, horizon: float, *, span: int = 1) -> ScaledState:
    """A state whose covariance is factorᵀ factor, with powers for `horizon` steps, whether or not A is stable."""
    variances = column_squares(ar.round(factor)) + column_squares(ar.round(noise))
    squares = ar.round(A) ** 2
    # A state that starts at rest takes its unit from the first variance that reaches it.
    while ((reached := np.vecdot(squares, variances[..., None, :]))[variances == 0] > 0).any():
        variances = np.where(variances > 0, variances, reached)
    state = _in_even_units(ScaledState(None, [A], factor, noise, variances))
    state.powers, norms = squarings(ar, state.powers[0], horizon, span=span)
    ar.lose(_growth(ar, state, norms) * max(2 ** len(norms) / 18, 1.0))
    return state


def _growth(ar: Double, state: ScaledState, norms: list[Any]) -> Any:
    """The powers' transient peak: what cancels later was rounded at that size."""
    return ar.larger(functools.reduce(ar.larger, norms) / state.variances.shape[-1], 1.0)


def _in_even_units(state: ScaledState) -> ScaledState:
    variances = state.variances
    least = np.where(variances > 0, variances, math.inf).min(axis=-1, keepdims=True)
    deviations = np.sqrt(np.where(variances > 0, variances, np.where(least < math.inf, least, 1.0) * _UNEXCITED**2))
    unit = np.ldexp(1.0, np.frexp(deviations)[1])
    inverse = 1 / unit[..., None, :]
    similarity = unit[..., None, :] * inverse.mT
    powers = [power * similarity for power in state.powers]
    return ScaledState(unit, powers, state.factor * inverse, state.noise * inverse, variances / unit**2)


def covariance_factor(covariance: Array, rounding: float = EPS) -> Array:
    """Rows with rowsᵀ rows = `covariance`, as many as its rank at the inputs' `rounding`. Stacks share a row count."""
    size = covariance.shape[-1]
    deviations = np.sqrt(np.linalg.diagonal(covariance))[..., None, :]
    inverse = 1 / np.where(deviations > 0, deviations, np.inf)
    correlation = covariance * inverse * inverse.mT
    try:
        rows = np.linalg.cholesky(correlation).mT
        if np.linalg.diagonal(rows).min() > 1e-2:
            return rows * deviations
    except np.linalg.LinAlgError:
        pass
    eigenvalues, vectors = np.linalg.eigh(correlation)
    kept = eigenvalues > (rounding + 4 * EPS * math.sqrt(size)) * eigenvalues[..., -1:]
    rows = (vectors * np.sqrt(np.where(kept, eigenvalues, 0.0))[..., None, :]).mT * deviations
    return rows[..., size - kept.sum(axis=-1).max() :, :]
