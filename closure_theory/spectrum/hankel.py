"""The control engineer's Hankel singular values, whose observability matrix starts at C."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy.linalg

from closure_theory.numerics.arithmetic import DigitsLost, Double, Matrix
from closure_theory.numerics.careful import Careful, Mixed
from closure_theory.numerics.checks import Array, as_matrix
from closure_theory.numerics.doubling import gramian_factor, squaring_loss
from closure_theory.numerics.gramians import stationary_state
from closure_theory.numerics.precision import with_enough_digits
from closure_theory.spectrum.solve import padded, product_singular_values
from closure_theory.spectrum.sources import unpack_model
from closure_theory.spectrum.system import as_transition, check_magnitudes, check_stable


@dataclass(slots=True)
class GramianFactors:
    """Factors of both Gramians, their product, and its singular values."""

    values: Array
    reachability: Matrix
    observability: Matrix
    hankel: Matrix


def hankel_singular_values(A: Any, B: Any = None, C: Any = None, continuous: bool = False) -> Array:
    """The n Hankel singular values of a stable system, descending.

    Args:
        A: the transition matrix, or a scipy.signal or python-control system, which brings its own timebase.
        B: the input matrix.
        C: the output matrix.
        continuous: whether the matrices describe dx/dt = A x + B u rather than x' = A x + B u.
    """
    A, B, C, continuous = as_state_space(A, B, C, continuous)
    return padded(gramian_factors(A, B, C, continuous).values, len(A))


def as_state_space(A: Any, B: Any, C: Any, continuous: bool) -> tuple[Array, Array, Array, bool]:
    if (model := unpack_model(A)) is not None:
        if B is not None or C is not None or (continuous and not model.continuous):
            raise ValueError("a system object brings its own B, C and timebase, so pass it alone")
        A, B, C, continuous = model.A, model.B, model.C, model.continuous
    if B is None or C is None:
        raise TypeError("A, B and C are all needed, or one state-space object with inputs in their place")
    A = as_transition(A)
    return A, as_matrix(B, "B", rows=len(A)), as_matrix(C, "C", columns=len(A)), continuous


def gramian_factors(A: Array, B: Array, C: Array, continuous: bool) -> GramianFactors:
    def compute(ar: Double, transition: Matrix) -> GramianFactors:
        if isinstance(ar, Careful):
            check_magnitudes(B=B.T, C=C)
        inputs, outputs, unit = ar.lift(B.T), ar.lift(C), None
        if continuous:
            transition, inputs, outputs, unit = _bilinear(ar.for_powers, transition, inputs, outputs)
            if isinstance(ar, Mixed):
                inputs, outputs = ar.round(inputs), ar.round(outputs)
        state = stationary_state(ar, transition, inputs)
        outputs = state.map_from_z(outputs)
        observability, _ = gramian_factor(ar, outputs, state.powers)
        hankel = ar.product(observability, state.factor.mT)
        values = product_singular_values(ar, hankel, observability, state)
        if isinstance(ar, Mixed):
            # A slow pole magnifies the rounding of B and C even where they barely touch it.
            touch = math.sqrt(ar.squared_norm(state.noise) * ar.squared_norm(outputs) / len(A))
            ar.lose(squaring_loss(state.powers) / 4 * touch / values.max(initial=0.0))
        reachability, observability = state.factor_for_x(state.factor), state.map_from_x(observability)
        if unit is not None:
            reachability, observability = reachability * unit, observability * (1 / unit)
        return GramianFactors(values, reachability, observability, hankel)

    advice = "Hankel singular values exist for stable systems only"
    advice += "." if continuous else "; pass continuous=True if A is in continuous time."
    require_stability = partial(check_stable, A, advice, continuous=continuous)
    return with_enough_digits(compute, A, lambda factors: [factors.values], require_stability, try_mixed=True)


def _bilinear(ar: Double, A: Matrix, inputs: Matrix, outputs: Matrix) -> tuple[Matrix, Matrix, Matrix, Array]:
    """The discrete system with the same Gramians, (p + A)(p − A)⁻¹ and so on, in units that balance A."""
    _, (unit, _) = scipy.linalg.matrix_balance(ar.round(A), permute=False, separate=True)
    A, inputs, outputs = A * (unit / unit[:, None]), inputs * (1 / unit), outputs * unit
    rounded, identity = ar.round(A), np.eye(A.shape[0])
    try:
        # Poles decay fastest for a p midway between the slowest and the fastest. With 2p = 4^k its root is exact.
        middle = math.sqrt(np.linalg.norm(rounded, 1) / np.linalg.norm(np.linalg.inv(rounded), 1))
        root = 2.0 ** round(math.log(2 * middle, 4))
        inverse: Matrix = np.linalg.inv(root**2 / 2 * identity - rounded)
    except (np.linalg.LinAlgError, ValueError, OverflowError):
        raise DigitsLost from None
    inverse, shifted = ar.lift(inverse), root**2 / 2 * identity - A
    ar.lose(np.linalg.norm(abs(ar.round(inverse)) @ abs(ar.round(shifted)).sum(axis=1), np.inf))
    for _ in range(2 if isinstance(ar, Careful) else 0):
        inverse = inverse + inverse @ (identity - shifted @ inverse)
    return inverse * root**2 - identity, inputs @ inverse.mT * root, outputs @ inverse * root, unit
