"""Families of random systems (A, B, C), each hard in its own way."""

from collections.abc import Callable

import numpy as np

from closure_theory.numerics.checks import Array

System = tuple[Array, Array, Array]
Generator = np.random.Generator


def random_system(rng: Generator, n: int, radius: float = 0.9, inputs: int = 2, outputs: int = 2) -> System:
    A = rng.normal(size=(n, n))
    return A * radius / abs(np.linalg.eigvals(A)).max(), rng.normal(size=(n, inputs)), rng.normal(size=(outputs, n))


def _rotated(rng: Generator, A: Array) -> System:
    basis = np.linalg.qr(rng.normal(size=A.shape))[0]
    return basis @ A @ basis.T, rng.normal(size=(len(A), 2)), rng.normal(size=(2, len(A)))


def _slow(distance: float) -> Callable[[Generator], System]:
    return lambda rng: _rotated(rng, np.diag([1 - distance, *rng.uniform(-0.9, 0.9, 5)]))


def _companion(rng: Generator) -> System:
    A = np.eye(8, k=-1)
    A[0] = -np.poly(rng.uniform(0.6, 0.95, 8))[1:]
    return A, np.eye(8, 1), np.eye(1, 8)


def _scaled(rng: Generator) -> System:
    A, B, C = random_system(rng, 6)
    units = 10.0 ** rng.uniform(-8, 8, 6)
    return A * units[:, None] / units, B * units[:, None], C / units


def _hidden(rng: Generator) -> System:
    A, B, C = random_system(rng, 6)
    A = np.triu(A, 1) + np.diag(rng.uniform(-0.9, 0.9, 6))
    B[4:], C[:, :1] = 0, 0
    basis = np.linalg.qr(rng.normal(size=A.shape))[0]
    return basis @ A @ basis.T, basis @ B, C @ basis.T


FAMILIES: dict[str, Callable[[Generator], System]] = {
    "dense, radius 0.9": lambda rng: random_system(rng, 6),
    "dense, 12 states, one output": lambda rng: random_system(rng, 12, outputs=1),
    "pole at 0.999": _slow(1e-3),
    "pole at 1 − 1e-6": _slow(1e-6),
    "pole at 1 − 1e-10": _slow(1e-10),
    "Jordan block at 0.9, rotated": lambda rng: _rotated(rng, 0.9 * np.eye(6) + np.eye(6, k=1)),
    "non-normal, rotated": lambda rng: _rotated(
        rng, np.diag(rng.uniform(-0.9, 0.9, 6)) + np.triu(rng.normal(0, 10, (6, 6)), 1)
    ),
    "AR(8) companion": _companion,
    "units from 1e-8 to 1e8": _scaled,
    "hidden modes": _hidden,
    "nilpotent, rotated": lambda rng: _rotated(rng, np.triu(rng.normal(size=(6, 6)), 1)),
}
