"""The state's covariance, in units that give every state about the same variance."""

import contextlib
import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg

from closure_theory.numerics.arithmetic import DigitsLost, Double, Matrix
from closure_theory.numerics.careful import Careful
from closure_theory.numerics.checks import EPS, Array
from closure_theory.numerics.doubling import column_squares, gramian_factor, squaring_loss, squarings
from closure_theory.numerics.extended import SLICED_ERROR, Extended

# Ratios between the states' variances from which norms mislead, and from which sliced products lose digits.
_UNEVEN = 2.0**8
_TOO_UNEVEN_TO_SLICE = 2.0**24
_TOO_MUCH_GROWTH = 1e7
# The unit of a state that nothing excites: small enough that the state drops out of every norm.
_UNEXCITED = 2.0**-200


@dataclass(slots=True)
class ScaledState:
    """A state x = T (`unit` · z): the squarings of z's transition, and factors of Cov z and of its noise's covariance.

    `basis` holds T and its inverse. None, there or in `unit`, stands for no change.
    """

    unit: Array | None
    powers: list[Matrix]
    factor: Matrix
    noise: Matrix
    variances: Array
    basis: tuple[Matrix, Matrix] | None = None
    growth: Any = 1.0

    def map_from_z(self, rows: Matrix) -> Matrix:
        rows = rows if self.basis is None else rows @ self.basis[0]
        return rows if self.unit is None else rows * self.unit[..., None, :]

    def map_from_x(self, rows: Matrix) -> Matrix:
        rows = rows if self.unit is None else rows * (1 / self.unit[..., None, :])
        return rows if self.basis is None else rows @ self.basis[1]

    def factor_for_x(self, rows: Matrix) -> Matrix:
        rows = rows if self.unit is None else rows * self.unit[..., None, :]
        return rows if self.basis is None else rows @ self.basis[0].mT

    def factor_for_z(self, rows: Matrix) -> Matrix:
        rows = rows if self.basis is None else rows @ self.basis[1].mT
        return rows if self.unit is None else rows * (1 / self.unit[..., None, :])


def stationary_state(ar: Double, A: Matrix, noise: Matrix, *, span: int | None = None) -> ScaledState:
    """Solve W = A W Aᵀ + noiseᵀ noise. The powers serve a sum of `span` terms too; by default, an endless one."""
    if not isinstance(ar, Careful):
        return _stationary_state(ar, A, noise, span)
    with contextlib.suppress(DigitsLost):
        state = _stationary_state(first := Careful(), A, noise, span)
        if state.growth < _TOO_MUCH_GROWTH:
            ar.lose(first.loss)
            return state
    # Powers that swell before they decay cancel digits away, except in a basis where A is triangular.
    balanced, (unit, _) = scipy.linalg.matrix_balance(A.high, permute=False, separate=True)
    axes = Extended(scipy.linalg.schur(balanced)[1])
    inverse = axes.mT + (np.eye(len(unit)) - axes.mT @ axes) @ axes.mT
    triangular = inverse @ (A * (unit / unit[:, None])) @ axes
    state = _stationary_state(ar, triangular, noise * (1 / unit) @ inverse.mT, span)
    state.basis = axes * unit[:, None], inverse * (1 / unit)
    return state


def _stationary_state(ar: Double, A: Matrix, noise: Matrix, span: int | None) -> ScaledState:
    size, careful, squarer = A.shape[-1], isinstance(ar, Careful), ar.for_powers
    spreads = noise.shape[-2] < size
    powers, norms = squarings(squarer, A, span=size if careful else span or 1, spreads=spreads or span is None)
    drift = squaring_loss(powers)
    if squarer is not ar:
        powers, drift = [ar.round(power) for power in powers], drift * SLICED_ERROR / EPS
    ar.lose(drift)
    summed = len(powers)
    while not (spreads or careful) and summed > 1 and ar.all(norms[summed - 2] < math.sqrt(ar.negligible)):
        summed -= 1
    factor, conditioning = gramian_factor(ar, noise, [power.mT for power in powers[:summed]])
    variances = column_squares(ar.round(factor))
    state = ScaledState(None, powers, factor, noise, variances)
    if not ar.all(variances.max(axis=-1) <= _UNEVEN * variances.min(axis=-1)):
        # Rounding is blind to powers of two, so float64 results only need restating. Sliced products are not.
        state = _in_even_units(state)
        norms = [ar.squared_norm(power) for power in state.powers]
        if isinstance(squarer, Careful):
            spread = variances.max() / variances.min(where=variances > 0, initial=math.inf)
            if careful and spread > _TOO_UNEVEN_TO_SLICE:
                again = _stationary_state(ar, state.powers[0], state.noise, span)
                again.unit = state.unit if again.unit is None else state.map_from_z(again.unit[None])[0]
                return again
            drift *= math.sqrt(spread)
        # The powers may have looked negligible only in the given units.
        ar.lose(norms[summed - 1] ** 2 / EPS)
    state.growth = _growth(ar, state, norms)
    ar.lose(state.growth * ar.larger(conditioning, drift))
    return state


def given_state(ar: Double, A: Matrix, noise: Matrix, factor: Matrix, horizon: float) -> ScaledState:
    """A state whose covariance is factorᵀ factor, with powers for `horizon` steps, whether or not A is stable."""
    variances = column_squares(ar.round(factor)) + column_squares(ar.round(noise))
    squares = ar.round(A) ** 2
    # A state that starts at rest takes its unit from the first variance that reaches it.
    while ((reached := np.vecdot(squares, variances[..., None, :]))[variances == 0] > 0).any():
        variances = np.where(variances > 0, variances, reached)
    state = _in_even_units(ScaledState(None, [A], factor, noise, variances))
    state.powers, norms = squarings(ar, state.powers[0], horizon)
    ar.lose(_growth(ar, state, norms) * max(squaring_loss(state.powers), 1.0))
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
