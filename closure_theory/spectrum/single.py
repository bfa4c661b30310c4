"""The spectrum of one checked system."""

import contextlib
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from closure_theory.numerics.checks import Array, as_count, require_memory
from closure_theory.numerics.precision import IllConditioned, with_enough_digits
from closure_theory.numerics.rank import numerical_rank
from closure_theory.spectrum.result import ClosureSpectrum, relative_error
from closure_theory.spectrum.solve import Solution, padded, solve
from closure_theory.spectrum.system import LinearSystem, check_stable, stationary_factor

# Whitening magnifies the rounding of the inputs, so correlations alone vouch only for stronger directions.
_CORRELATION_TOLERANCE = 1e-8
_FAINT_NOISE = (1e-8, 1e-6)
_LONGEST_HORIZON = 2**53


@dataclass(frozen=True, eq=False, repr=False)
class SystemSpectrum(ClosureSpectrum):
    """The closure spectrum of a known system, which can also predict its future."""

    _system: LinearSystem

    def encoder(self, d: int | None = None, *, metric: str = "whitened") -> Array:
        return super().encoder(d, metric=metric)[:, : self._system.known_states]

    def directions(self, d: int | None = None, *, metric: str = "whitened") -> Array:
        return super().directions(d, metric=metric)[: self._system.known_states]

    def predictor(self, d: int | None = None, *, metric: str = "whitened", steps: int | None = None) -> Array:
        """The (steps · outputs, d) map from the `encoder`'s coordinates to the best guess of y(t+1), y(t+2), ….

        `steps` is the horizon by default.
        """
        if steps is None and self.horizon == math.inf:
            raise ValueError("the horizon is infinite, so say how many steps to predict with steps=")
        steps = as_count(self.horizon if steps is None else steps, "steps")
        A, C = self._system.A, self._system.C
        state = self._leading(d, metric)[1]
        require_memory(8 * steps * len(C) * state.shape[1], f"a predictor of {steps:,} steps", "Pass fewer steps=.")
        future = np.empty((steps, len(C), state.shape[1]))
        for step in range(steps):
            state = A @ state
            future[step] = C @ state
        return future.reshape(steps * len(C), -1)


def as_horizon(H: Any) -> float:
    H = H.item() if getattr(H, "shape", None) == () else H
    if isinstance(H, float) and math.inf == H:
        return math.inf
    horizon = as_count(H, "the horizon H")
    if horizon > _LONGEST_HORIZON:
        raise ValueError("the horizon H must be at most 2**53 or math.inf")
    return horizon


def system_spectrum(system: LinearSystem, horizon: float) -> SystemSpectrum:
    """The spectrum of a checked system, to 11 digits of its largest value or better."""
    outputs = len(system.C)
    require_memory(8 * 12 * outputs**2, "a query with so many outputs")
    system, solution = _resolved(system, horizon)
    length = int(min(system.known_states, outputs * horizon))
    # The result must not change if the caller later writes to the arrays that were passed.
    system.A, system.C = system.A.copy(), system.C.copy()
    return SystemSpectrum(
        correlations=padded(solution.correlations, length),
        hankel_singular_values=padded(solution.hankel, length),
        rank=int(closure_rank(solution)),
        query_dimension=solution.dimension,
        query_variance=float(solution.variance),
        floor=float(relative_error(solution.whitened_residual, solution.dimension)),
        variance_floor=float(relative_error(solution.residual, solution.variance)),
        horizon=horizon,
        notes=system.notes,
        _prediction=solution.prediction,
        _system=system,
    )


def _resolved(system: LinearSystem, horizon: float) -> tuple[LinearSystem, Solution]:
    """The solution, and the system that it is for: the given one, or that with the faintest noise that resolves it."""
    tried = system
    for level in _FAINT_NOISE:
        with contextlib.suppress(IllConditioned):
            return tried, _solution(tried, horizon)
        tried = _with_faint_noise(system, level)
    return tried, _solution(tried, horizon)


def _solution(system: LinearSystem, horizon: float) -> Solution:
    def require_stability() -> None:
        if system.state_factor is None:
            advice = "It has no stationary state: give the state's covariance (state_cov) and a finite horizon"
            check_stable(system.A, f"{advice}. Without a sampling step (dt), A is read in discrete time.")
        elif horizon == math.inf:
            check_stable(system.A, "An infinite horizon needs a stable A; use a finite one.")

    def values(solution: Solution) -> list[Array]:
        return [solution.correlations, solution.hankel, np.array([min(solution.dimension, 2.0**64)])]

    return with_enough_digits(lambda ar, A: solve(ar, A, system, horizon), system.A, values, require_stability)


def _with_faint_noise(system: LinearSystem, level: float) -> LinearSystem:
    """Noise-free outputs can reveal a state through digits that no measurement has. Hide those digits."""
    factor = system.state_factor
    if factor is None:
        factor = stationary_factor(system.A, system.noise, "It has no stationary state.")
    spread = np.vstack([factor, system.noise])

    def blurred(C: Array, noise: Array) -> Array:
        return np.vstack([noise, np.diag(level * np.linalg.norm(spread @ C.T, axis=0))])

    note = (
        "The noise-free answer depends on more than 30 digits, so each output was given noise of "
        f"{level:g} times its standard deviation."
    )
    return replace(
        system,
        output_noise=blurred(system.C, system.output_noise),
        observation=system.observation and (system.observation[0], blurred(*system.observation)),
        notes=(*system.notes, note),
    )


def closure_rank(solution: Solution) -> Any:
    """Either list has the closure's rank (Lemma 1), but Hankel values alone would miss an output in tiny units."""
    hankel, correlations = solution.hankel, solution.correlations
    return np.maximum(numerical_rank(hankel), numerical_rank(correlations, _CORRELATION_TOLERANCE))
