"""Filtering with as many digits as it takes, for the rare sequence on which signed operators cancel them away."""

import decimal
from typing import Any

import numpy as np

from closure_theory.numerics.checks import Array
from closure_theory.processes.base import Tokens

_DIGITS = (60, 250, 1000, 4000)

_exact: Any = np.frompyfunc(decimal.Decimal, 1, 1)


def walk_precisely(
    operators: Array, normaliser: Array, start: Array, variants: Tokens, tokens: Tokens, floor: float
) -> tuple[Array, Array]:
    """Each token's probability and the state after it, with more digits until rounding changes neither."""
    matrices, weights = _exact(operators), _exact(normaliser)
    chosen = variants if variants.size else np.zeros_like(tokens)

    def walk(rounding: Array) -> Array:
        state, rows = _exact(start), np.empty((len(tokens), 1 + len(start)))
        for t, (variant, token) in enumerate(zip(chosen, tokens, strict=True)):
            moved = state @ matrices[variant, token]
            probability = moved @ weights
            if float(probability) > floor:
                state = moved / probability + rounding
            rows[t, 0], rows[t, 1:] = probability, state
        return rows

    for digits in _DIGITS:
        with decimal.localcontext(prec=digits):
            # Two runs can round an entry away alike, so they are pushed apart by more than their rounding.
            nudge = _exact(np.sin(np.arange(1.0, len(start) + 1))) * decimal.Decimal(10) ** (5 - digits)
            first, second = walk(nudge), walk(-nudge)
        if np.allclose(first, second, rtol=1e-13, atol=1e-15):
            return first[:, 0], first[:, 1:]
    raise ValueError(f"tokens has a run so unlikely that {_DIGITS[-1]:,} digits cannot follow the state through it")
