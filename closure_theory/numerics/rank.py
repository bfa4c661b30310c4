"""The one rule for numerical rank: relative to the largest value, and reported with its gap."""

import math
from typing import Any

import numpy as np

from closure_theory.numerics.checks import Array

RANK_TOLERANCE = 1e-12


def numerical_rank(values: Array, tolerance: float = RANK_TOLERANCE) -> Any:
    """How many of the non-negative `values` exceed `tolerance` times the largest: an int, or one a row of a stack."""
    if values.ndim > 1:
        return (values > tolerance * values.max(axis=-1, keepdims=True, initial=0.0)).sum(axis=-1)
    return int(np.count_nonzero(values > tolerance * values.max(initial=0.0)))


def rank_gap(values: Array, rank: int) -> float:
    """The last counted of the descending `values` over the first one left out; infinite if that is zero or absent."""
    if rank == 0 or rank >= len(values) or values[rank] <= 0:
        return math.inf
    return float(values[rank - 1] / values[rank])
