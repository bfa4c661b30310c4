"""Trajectories of a linear-Gaussian system, and its stationary covariance."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from closure_theory.numerics.arithmetic import Double
from closure_theory.numerics.checks import Array, Seed, as_count, require_memory
from closure_theory.numerics.doubling import squarings
from closure_theory.results import Result, Summary, counted
from closure_theory.spectrum.sources import after_model, open_loop
from closure_theory.spectrum.system import as_transition, close_loop, noise_factor, stationary_factor

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Result):
    """Arrays of shape (steps, columns), or (episodes, steps, columns). Action t is taken in state t."""

    states: Array
    query: Array
    actions: Array | None

    def summary(self) -> Summary:
        arrays = {name: array for name, array in vars(self).items() if array is not None}
        table = {"array": list(arrays), "shape": [str(array.shape) for array in arrays.values()]}
        episodes = math.prod(self.states.shape[:-2])
        return Summary(
            "Simulation", table, f"{counted(episodes, 'episode')} of {counted(self.states.shape[-2], 'step')}."
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The query over the start of the first episode."""
        from closure_theory.plots.spectrum import plot_simulation

        return plot_simulation(self, ax)


def simulate(
    A: Any,
    C: Any = None,
    steps: int | None = None,
    Q: Any = None,
    R: Any = None,
    *,
    episodes: int | None = None,
    state_cov: Any = None,
    B: Any = None,
    D: Any = None,
    action_cov: Any = None,
    policy: Any = None,
    dt: float | None = None,
    rng: Seed = 0,
) -> Simulation:
    """Sample the system that `closure_spectrum` analyses, starting from its stationary state.

    Args:
        A, C, Q, R, B, D, action_cov, policy, dt: as for `closure_spectrum`.
        steps: the length of an episode, 1,000 by default.
        episodes: the number of independent episodes; by default one, without its own axis.
        state_cov: the covariance of the first state, which an unstable system needs.
        rng: a seed or a Generator.
    """
    C, steps = after_model(A, C, steps)
    system, inputs = open_loop(A, C, Q, R, B=B, D=D, policy=policy, action_cov=action_cov, dt=dt)
    steps, count = (
        as_count(1000 if steps is None else steps, "steps"),
        1 if episodes is None else as_count(episodes, "episodes"),
    )
    size = len(system.A)
    require_memory(32.0 * count * steps * (size + len(system.C)), f"{count:,} × {steps:,} steps of {size} states")
    generator = np.random.default_rng(rng)

    def draw(factor: Array, length: int = steps) -> Array:
        return generator.standard_normal((count, length, len(factor))) @ factor

    closed = system if inputs is None else close_loop(system, inputs)
    if state_cov is None:
        start = stationary_factor(closed.A, closed.noise, "Give the first state's covariance as state_cov.")[:, :size]
    else:
        start = noise_factor(state_cov, "state_cov", size)
    pushes = draw(system.noise)
    if inputs is not None:
        exploration = draw(inputs.exploration)
        pushes += exploration @ inputs.B.T
    states = _propagate(closed.A[:size, :size], np.concatenate([draw(start, 1), pushes[:, :-1]], axis=1))
    query, actions = states @ system.C.T + draw(system.output_noise), None
    if inputs is not None:
        actions = states @ inputs.policy.T + exploration
        query += actions @ inputs.D.T
    first = slice(None) if episodes is not None else 0
    return Simulation(states[first], query[first], None if actions is None else actions[first])


def stationary_covariance(A: Any, Q: Any = None) -> Array:
    """The W that solves W = A W Aᵀ + Q, with Q the identity by default."""
    A = as_transition(A)
    noise = np.eye(len(A)) if Q is None else noise_factor(Q, "Q", len(A))
    factor = stationary_factor(A, noise, "It has no stationary covariance.")
    return factor.T @ factor


def _propagate(A: Array, pushes: Array) -> Array:
    """x(t) = A x(t−1) + push(t) along axis 1, in place."""
    count, steps, size = pushes.shape
    # A long episode runs as √steps chunks side by side, each started from the end of the one before, which the
    # chunks' own responses and one power of A give. That power is trusted only where it does not amplify.
    length = math.isqrt(steps)
    with np.errstate(all="ignore"):
        leap = np.linalg.matrix_power(A, length)
        chunked = count < length and length > 16 and _never_amplifies(A, length)
        done = length * (steps // length) if chunked else 1
        if chunked:
            chunks = pushes[:, :done].reshape(count, -1, length, size)
            ends = np.zeros((count, chunks.shape[1], size))
            for step in range(length):
                ends = ends @ A.T + chunks[:, :, step]
            for chunk in range(1, chunks.shape[1]):
                chunks[:, chunk, 0] += ends[:, chunk - 1] @ A.T
                ends[:, chunk] += ends[:, chunk - 1] @ leap.T
            for step in range(1, length):
                chunks[:, :, step] += chunks[:, :, step - 1] @ A.T
            pushes[:, :done] = chunks.reshape(count, done, size)
        for step in range(done, steps):
            pushes[:, step] += pushes[:, step - 1] @ A.T
    if not np.isfinite(pushes[:, -1]).all():
        raise ValueError(f"the state overflows within {steps:,} steps; A is unstable, so simulate fewer")
    return pushes


def _never_amplifies(A: Array, steps: int) -> bool:
    return max(squarings(Double(), A, steps)[1]) < 1e3 * len(A)
