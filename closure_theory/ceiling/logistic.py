"""The closed form of two-layer gradient flow: from a balanced start, a mode follows u̇ = 2u(growth − crowding × u)."""

import numpy as np

from closure_theory.numerics.checks import Array


def logistic(times: Array, start: float, growth: Array, crowding: float) -> Array:
    """u, (times, modes). Its reciprocal obeys a linear equation, whose solution holds for growth of any sign."""
    with np.errstate(over="ignore", invalid="ignore"):
        exponent = -2 * np.outer(times, growth)
        elapsed = np.where(growth == 0, 2 * times[:, None], -np.expm1(exponent) / growth)
        return 1 / (np.exp(exponent) / start + crowding * elapsed)


def time_to_reach(share: float, start: float, growth: Array, crowding: float) -> Array:
    """When modes of positive growth first have `share` of their limit, growth / crowding."""
    return np.log(np.maximum((growth / crowding / start - 1) * share / (1 - share), 1)) / (2 * growth)
