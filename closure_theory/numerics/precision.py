"""Run a computation in float64, and again in extended precision if it lost digits."""

import contextlib
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from closure_theory.numerics.arithmetic import DigitsLost, Double, Matrix
from closure_theory.numerics.careful import Careful, Mixed
from closure_theory.numerics.checks import Array, require_memory
from closure_theory.numerics.extended import Extended

Answer = TypeVar("Answer")

# Beyond this estimated loss even extended precision is checked, by a second run that rounds differently.
_DOUBTFUL_LOSS = 1e16
_AGREEMENT = 1e-7
# Above this size a marginal A is cheaper to find by its eigenvalues than by its powers.
_LARGE = 150
_EXTENDED_MATRICES_HELD = 260


class IllConditioned(ValueError):
    """Not even extended precision gives a repeatable answer."""


def with_enough_digits(
    compute: Callable[[Double, Matrix], Answer],
    A: Array,
    values: Callable[[Answer], list[Array]],
    check_stable: Callable[[], None],
    *,
    try_mixed: bool = False,
) -> Answer:
    """`compute(arithmetic, A)` in the cheapest arithmetic that keeps the digits of its `values`.

    `check_stable` raises the caller's own error if instability is why the computation fails.
    `try_mixed` puts the `Mixed` arithmetic between float64 and extended precision.
    """
    size = len(A)
    with np.errstate(all="ignore"):
        try:
            return compute(Double(), A)
        except DigitsLost:
            if size > _LARGE:
                check_stable()
        if try_mixed:
            with contextlib.suppress(DigitsLost):
                return compute(Mixed(), Extended(A))
        require_memory(8 * size**2 * _EXTENDED_MATRICES_HELD, f"extended precision for {size:,} states")
        try:
            careful = Careful()
            answer = compute(careful, Extended(A))
            if careful.loss < _DOUBTFUL_LOSS:
                return answer
            nudged = compute(Careful(), Extended(A, A * np.random.default_rng(0).normal(0, 1e-28, A.shape)))
            if all(map(_agree, values(answer), values(nudged))):
                return answer
        except (DigitsLost, np.linalg.LinAlgError):
            check_stable()
    raise IllConditioned(
        "30-digit arithmetic cannot resolve this system: it grows too large or is too ill-conditioned. "
        "Shorten the horizon, or give the system in a better basis than a companion or Jordan form"
    )


def _agree(first: Array, second: Array) -> bool:
    return first.shape == second.shape and bool((abs(first - second) <= _AGREEMENT * first.max(initial=0.0)).all())
