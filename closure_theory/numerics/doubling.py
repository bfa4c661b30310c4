"""Sums over a horizon in O(log H) steps: the one doubling loop, and the Gramians built on it.

A Gramian G is held as a factor with G = rowsᵀ rows, since forming G halves the digits of its small directions.
"""

import contextlib
import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from closure_theory.numerics.arithmetic import DigitsLost, Double, Matrix
from closure_theory.numerics.checks import Array

Block = TypeVar("Block")

_PRUNED_FROM = 400
_PRUNED_HEIGHT = 64
_IDENTITIES = [np.eye(size) for size in range(48)]


def repeat(
    block: Block, count: int, join: Callable[[Block, Block, int], Block], settled: Callable[[Block], bool] | None = None
) -> Block:
    """`count` copies of `block` in a row.

    `join(first, rest, k)` puts a block of 2^k copies before another. A block is `settled` when nothing that
    follows it matters.
    """
    total = None
    last = count.bit_length() - 1
    for k in range(last):
        if settled is not None and settled(block):
            return block
        if count >> k & 1:
            total = block if total is None else join(block, total, k)
        block = join(block, block, k)
    return block if total is None else join(block, total, last)


def squarings(
    ar: Double, A: Matrix, horizon: float = math.inf, *, span: int = 1, spreads: bool = True
) -> tuple[list[Matrix], list[Any]]:
    """A, A², A⁴, … for a sum of `horizon` terms, and their squared norms.

    The list ends early where the next power is negligible, but covers `span` terms at least. `spreads` says that
    the sum starts from a few directions and reaches the others only through A.
    """
    powers, norms = [A], [ar.squared_norm(A)]
    size, squares = A.shape[-1], ar.squares(A)
    # The norm of a square is at most the square of the norm, so the first negligible power is never formed.
    terms, squares_to_nothing = 2, math.sqrt(ar.negligible)
    while terms <= horizon:
        # Before all states are reached, a term matters by its own size; after that, only by its square.
        small = squares_to_nothing if terms >= size or not spreads else ar.negligible
        if terms >= span and ar.all(norms[-1] < small):
            break
        if horizon == math.inf and len(powers) == ar.most_squarings:
            ar.lose(np.where(norms[-1] < small, 1.0, np.inf)[()])
            break
        powers.append(next(squares))
        norms.append(ar.squared_norm(powers[-1]))
        terms *= 2
    return powers, norms


def squaring_loss(powers: list[Matrix]) -> float:
    """The loss in a sum over these powers: each squaring doubles a power's relative error."""
    return 2 ** len(powers) / 18


def stacked_rows(ar: Double, rows: Matrix, powers: list[Matrix], horizon: float, *, compressed: bool = True) -> Matrix:
    """[rows; rows P; …; rows P^(horizon-1)] from the squarings of P, or a short factor of its Gram matrix."""
    size = rows.shape[-1]
    most_rows = ar.most_rows(size) if compressed else math.inf
    # Large physical models have factors of low numerical rank. Pruning is tried for as long as it pays.
    prunes = compressed and size >= _PRUNED_FROM

    def join(first: Matrix, rest: Matrix, k: int) -> Matrix:
        nonlocal prunes
        joined = ar.append(first, rest, powers[k]) if compressed else ar.stack(first, ar.product(rest, powers[k]))
        height = joined.shape[-2]
        if prunes and _PRUNED_HEIGHT <= height < size:
            joined = ar.prune(joined)
            prunes = joined.shape[-2] < 0.75 * height
        return ar.compress(joined) if height > most_rows else joined

    joined = repeat(rows, int(min(horizon, 2 ** len(powers))), join)
    return ar.compress(joined) if compressed else joined


def gramian_factor(ar: Double, rows: Matrix, powers: list[Matrix]) -> tuple[Matrix, Any]:
    """A factor of Σ_k P^kᵀ rowsᵀ rows P^k, and the loss from forming that sum where it was well enough conditioned."""
    if ar.forms_gramians and rows.shape[-2] >= rows.shape[-1]:
        with contextlib.suppress(DigitsLost):
            gram = ar.first_doubled(rows, powers[0])
            for power in powers[1:]:
                gram = ar.doubled(gram, power)
            lower, loss = ar.root(gram, diagonal(gram))
            return lower.mT, loss
    return stacked_rows(ar, rows, powers, math.inf), 1.0


def identity(size: int) -> Array:
    """Never write to it: small ones are shared, since making one costs more than a product."""
    return _IDENTITIES[size] if size < len(_IDENTITIES) else np.eye(size)


def diagonal(matrix: Array) -> Array:
    return matrix.diagonal(0, -2, -1)


def column_squares(rows: Array) -> Array:
    return np.vecdot(rows.mT, rows.mT)


def weighted_squares(rows: Array, variances: Array) -> Array:
    """The variance that each row would have if states of these `variances` were uncorrelated."""
    return np.vecdot(rows * rows, variances[..., None, :])
