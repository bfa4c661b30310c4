"""The spectrum straight from its definition, in 120-digit arithmetic. It shares no code with the product."""

import itertools
from typing import Any

import mpmath
import numpy as np

from closure_theory.numerics.checks import Array

_DIGITS = 120


def true_hankel_values(A: Array, B: Array, C: Array) -> Array:
    with mpmath.workdps(_DIGITS):
        a, b, c = map(_exact, (A, B, C))
        return _roots(_lyapunov(a, b @ b.T), _lyapunov(a.T, c.T @ c))


def true_spectrum(A: Array, B: Array, C: Array, R: Array, H: int) -> tuple[Array, Array, int, float, float]:
    """Correlations, Hankel values, query dimension and both floors, for Q = B Bᵀ."""
    with mpmath.workdps(_DIGITS):
        a, b, c, r = map(_exact, (A, B, C, R))
        W = _lyapunov(a, b @ b.T)
        maps = list(itertools.accumulate([a] * H, np.dot, initial=c))
        lags = [lagged @ W @ c.T for lagged in maps]
        lags[0] = lags[0] + r
        future = np.block([[lags[i - j] if i >= j else lags[j - i].T for j in range(H)] for i in range(H)])
        observability = np.vstack(maps[1:])
        whitened = _whitened(future, observability)
        raw, white = observability.T @ observability, whitened.T @ whitened
        floors = 1 - np.trace(W @ white) / len(whitened), 1 - np.trace(W @ raw) / np.trace(future)
        return (
            _roots(W, white),
            _roots(W, raw),
            len(whitened),
            float(abs(floors[0]) ** 0.5),
            float(abs(floors[1]) ** 0.5),
        )


def _exact(matrix: Array) -> Any:
    return np.frompyfunc(mpmath.mpf, 1, 1)(np.asarray(matrix, float))


def _lyapunov(a: Any, q: Any) -> Any:
    for _ in range(70):
        q, a = q + a @ q @ a.T, a @ a
        if abs(a).max() < 1e-60:
            return q
    raise ValueError("the system is not stable")


def _whitened(covariance: Any, rows: Any) -> Any:
    """Gaussian elimination that skips each variable which those before it determine."""
    work, kept = np.hstack([covariance, rows]), []
    for i in range(len(work)):
        if work[i, i] > 1e-70 * covariance[i, i]:
            kept.append(work[i, len(work) :] / mpmath.sqrt(work[i, i]))
            work[i + 1 :, i + 1 :] -= np.outer(work[i + 1 :, i] / work[i, i], work[i, i + 1 :])
    return np.array(kept)


def _roots(first: Any, second: Any) -> Array:
    """The square roots of the eigenvalues of the product of two semidefinite matrices, descending."""
    factor = _whitened(first, first)
    squares = mpmath.eigsy(mpmath.matrix((factor @ second @ factor.T).tolist()), eigvals_only=True)
    values = sorted((float(mpmath.sqrt(abs(square))) for square in squares), reverse=True)
    return np.pad(values, (0, len(first) - len(values)))
