"""The exact spectrum beside SLICOT's ab09ad and beside the dense textbook route."""

import subprocess
import sys
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.linalg

from closure_theory import closure_spectrum, hankel_singular_values
from closure_theory.data.system_files import load_system
from closure_theory.numerics.checks import Array
from validation.accuracy.slicot import ab09ad
from validation.accuracy.systems import random_system
from validation.timing import Comparison, compare

_SLICOT_MODELS = Path(__file__).parents[3] / "shared" / "reference" / "slicot"


def textbook(A: Array, C: Array, H: int, solver: Any) -> tuple[Any, Any]:
    """A Lyapunov solve, the dense covariance of the future, its Cholesky factor and two SVDs. It checks nothing."""
    W, outputs = solver(A), len(C)
    maps = [C]
    for _ in range(H):
        maps.append(maps[-1] @ A)
    stacked = np.concatenate(maps)
    lags = stacked[:-outputs] @ (W @ C.T)
    future = np.zeros((H * outputs, H * outputs), order="F")
    for start in range(0, H * outputs, outputs):
        future[start:, start : start + outputs] = lags[: H * outputs - start]
    predictable = stacked[outputs:] @ np.linalg.cholesky(W)
    factor = scipy.linalg.cholesky(future, lower=True, overwrite_a=True, check_finite=False)
    whitened = scipy.linalg.solve_triangular(factor, predictable, lower=True, check_finite=False)
    return np.linalg.svd(whitened, compute_uv=False), np.linalg.svd(predictable, compute_uv=False)


def _scipy_lyapunov(A: Array) -> Array:
    return scipy.linalg.solve_discrete_lyapunov(A, np.eye(len(A)))


def _slycot_lyapunov(A: Array) -> Array:
    import slycot

    return slycot.sb03md57(A, C=-np.eye(len(A)), dico="D", trana="T")[2]


def _textbook_routes(A: Array, C: Array, H: int) -> dict[str, Any]:
    return {
        "textbook (scipy)": partial(textbook, A, C, H, _scipy_lyapunov),
        "textbook (slycot)": partial(textbook, A, C, H, _slycot_lyapunov),
    }


def _hankel(case: str, A: Array, B: Array, C: Array, target: float, continuous: bool = False) -> Comparison:
    ours, peer = (partial(call, A, B, C, continuous) for call in (hankel_singular_values, ab09ad))
    return compare(f"Hankel values, {case}", ours, {"slycot ab09ad": peer}, target=target, budget=0.4)


def _hankel_rows(rng: np.random.Generator) -> Iterator[Comparison]:
    for n in (20, 30, 50, 100, 300, 1000):
        A, B, C = random_system(rng, n, 0.95)
        yield _hankel(f"n = {n}, 2 inputs", A, B, C, 2)
        yield _hankel(f"n = {n}, B = I", A, np.eye(n), C, 2)
    for radius in (0.999, 0.999999):
        yield _hankel(f"n = 100, radius {radius}", *random_system(rng, 100, radius), 1)
    for path in sorted(_SLICOT_MODELS.glob("*.mat")):
        model = load_system(path).arguments
        yield _hankel(f"SLICOT {path.stem}", model["A"], model["B"], model["C"], 1, model["dt"] is not None)


def _spectrum_rows(rng: np.random.Generator) -> Iterator[Comparison]:
    cases = [(4, 50, 1), (12, 50, 1), (4, 1000, 50), (30, 1000, 50), (1000, 100, 2)]
    cases += [(n, H, 2) for n in (20, 50, 100, 300) for H in (10, 100)]
    for n, H, target in sorted(cases):
        A, _, C = random_system(rng, n, 0.95)
        ours, peers = partial(closure_spectrum, A, C, H), _textbook_routes(A, C, H)
        np.testing.assert_allclose(ours().correlations, peers["textbook (slycot)"]()[0], atol=1e-7)
        yield compare(f"closure_spectrum, n = {n}, H = {H}", ours, peers, target=target, budget=0.4)


def _stack_rows(rng: np.random.Generator) -> Iterator[Comparison]:
    def loop(A: Array, C: Array, H: int) -> None:
        for pair in zip(A, C, strict=True):
            textbook(*pair, H, _slycot_lyapunov)

    for n, H in ((4, 10), (4, 50), (12, 50)):
        A, _, C = map(np.array, zip(*(random_system(rng, n) for _ in range(10_000)), strict=True))
        ours, peer = partial(closure_spectrum, A, C, H), partial(loop, A, C, H)
        yield compare(f"10,000 systems, n = {n}, H = {H}", ours, {"textbook loop": peer}, target=5, budget=0.4)


def _cold_rows() -> Iterator[Comparison]:
    def python(code: str) -> Any:
        return partial(subprocess.run, [sys.executable, "-c", code], check=True, capture_output=True)

    first_call = python("import closure_theory as c; c.closure_spectrum([[0.9]], [[1]], 10)")
    command = python("from closure_theory.cli import main; main(['spectrum', '--example', '-H', '10'])")
    baseline = {"import scipy.linalg": python("import scipy.linalg")}
    yield compare("cold: import closure_theory", python("import closure_theory"), baseline, target=1 / 1.5)
    yield compare("cold: import and first spectrum", first_call, {})
    yield compare("cold: closure spectrum --example", command, {})


def run() -> Iterator[Comparison]:
    rng = np.random.default_rng(2027)
    with warnings.catch_warnings(action="ignore"):
        for rows in (_hankel_rows(rng), _spectrum_rows(rng), _stack_rows(rng), _cold_rows()):
            yield from rows
