"""A checked linear-Gaussian system, built from the matrices that users pass."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg

from closure_theory.numerics.arithmetic import Double, Matrix
from closure_theory.numerics.checks import Array, as_covariance, as_matrix, precision, require_memory, to_numpy
from closure_theory.numerics.doubling import column_squares
from closure_theory.numerics.gramians import covariance_factor, stationary_state
from closure_theory.numerics.precision import with_enough_digits

# Powers of A that take longer than this to decay cannot be told from ones that never do.
STABILITY_MARGIN = 3e-14


@dataclass(slots=True)
class LinearSystem:
    """x' = A x + w and y = C x + v. Each covariance is held as rows whose Gram matrix it is.

    With a direct term from inputs to the query, the last `feedthrough` states hold the current exploration noise,
    which the predictor does not know.
    """

    A: Array
    C: Array
    noise: Array
    output_noise: Array
    state_factor: Array | None = None
    observation: tuple[Array, Array] | None = None
    feedthrough: int = 0
    notes: tuple[str, ...] = ()

    @property
    def known_states(self) -> int:
        """How many leading states the predictor knows of. An observation may tell of the current exploration too."""
        return self.A.shape[-1] - (0 if self.observation else self.feedthrough)

    @property
    def definite(self) -> bool:
        """Whether noise reaches every direction of the state at every step."""
        rows, size = self.noise.shape[-2:]
        # A factor's rows come in ascending size, so a rank-deficient member of a stack starts with zeros.
        return rows == size and bool(self.noise[..., 0, :].any(axis=-1).all())


def as_transition(A: Any) -> Array:
    require_memory(8 * 48 * math.prod(getattr(A, "shape", ())), "a system of this size", "Reduce the model first.")
    matrix = as_matrix(A, "A")
    if len(matrix) != matrix.shape[1]:
        raise ValueError(f"A must be a square matrix, found shape {np.shape(A)}")
    return matrix


def noise_factor(covariance: Any, name: str, size: int) -> Array:
    """The checked covariance as rows, one for each direction that has variance. None stands for no noise."""
    if covariance is None:
        return np.zeros((0, size))
    given = to_numpy(covariance, name)
    if given.shape == (size, size):
        variances = given.diagonal()
        # Diagonal covariances are the common case, and need neither checking for symmetry nor factoring.
        if (
            np.count_nonzero(given) == np.count_nonzero(variances)
            and 0 <= variances.min() <= variances.max() < math.inf
        ):
            return np.sqrt(given[variances > 0], dtype=float)
    return covariance_factor(as_covariance(given, name, size), precision(given))


@dataclass(frozen=True)
class Inputs:
    """Actions a = policy · x + e, with Cov e = explorationᵀ exploration, entering the state by B and the query by D."""

    B: Array
    D: Array
    policy: Array
    exploration: Array


def as_inputs(states: int, outputs: int, B: Any, D: Any, policy: Any, action_cov: Any) -> Inputs | None:
    if B is None:
        for name, value in (("D", D), ("policy", policy), ("action_cov", action_cov)):
            if value is not None:
                raise ValueError(f"{name} describes inputs, so the input matrix B is needed too")
        return None
    B = as_matrix(B, "B", rows=states)
    actions = B.shape[1]
    explores = policy is None and action_cov is None
    no_direct_term = D is None or not to_numpy(D, "D").any()
    return Inputs(
        B,
        np.zeros((outputs, actions)) if no_direct_term else as_matrix(D, "D", rows=outputs, columns=actions),
        np.zeros((actions, states)) if policy is None else as_matrix(policy, "policy", rows=actions, columns=states),
        np.eye(actions) if explores else noise_factor(action_cov, "action_cov", actions),
    )


def close_loop(system: LinearSystem, inputs: Inputs) -> LinearSystem:
    """The system under its policy, with the exploration folded into its noise."""
    A, C = system.A + inputs.B @ inputs.policy, system.C + inputs.D @ inputs.policy
    pushes, direct = inputs.exploration @ inputs.B.T, inputs.exploration @ inputs.D.T
    if not direct.any():
        return dataclasses.replace(system, A=A, C=C, noise=_independent_rows(np.vstack([system.noise, pushes])))
    extra = len(pushes)

    def with_exploration(factor: Array) -> Array:
        return scipy.linalg.block_diag(factor, np.eye(extra))

    observation = system.observation
    if observation is not None:
        seen = direct.T if observation[0] is system.C else np.zeros((len(observation[0]), extra))
        observation = np.hstack([C if observation[0] is system.C else observation[0], seen]), observation[1]
    return dataclasses.replace(
        system,
        A=np.block([[A, pushes.T], [np.zeros((extra, len(A) + extra))]]),
        C=np.hstack([C, direct.T]),
        noise=with_exploration(system.noise),
        state_factor=None if system.state_factor is None else with_exploration(system.state_factor),
        observation=observation,
        feedthrough=extra,
    )


def _independent_rows(rows: Array) -> Array:
    """A factor that is square only if it has full rank, which `LinearSystem.definite` relies on."""
    return rows if len(rows) < rows.shape[1] else covariance_factor(rows.T @ rows)


def stationary_factor(A: Array, noise: Array, advice: str) -> Array:
    """A factor of the stationary covariance; `advice` ends the error for an unstable A."""

    def compute(ar: Double, transition: Matrix) -> Array:
        state = stationary_state(ar, transition, ar.lift(noise))
        return ar.round(state.factor_for_x(state.factor))

    return with_enough_digits(compute, A, lambda factor: [column_squares(factor)], lambda: check_stable(A, advice))


def check_magnitudes(**factors: Array) -> None:
    """Refuse rows so large or small that the squares of their products would leave the range of float64."""
    for name, factor in factors.items():
        sizes = abs(factor).max(axis=1, initial=0.0)
        if len(extreme := sizes[(sizes > 0) & ((sizes < 1e-70) | (sizes > 1e70))]):
            raise ValueError(f"the scale of {name} is {extreme[0]:.0e}; change units to bring it within 1e-70 to 1e70")


def check_stable(A: Array, advice: str, *, continuous: bool = False) -> None:
    """Raise an error that names the eigenvalue which keeps A from being stable, if there is one."""
    eigenvalues = np.linalg.eigvals(A)
    reach = eigenvalues.real / (abs(eigenvalues).max() or 1.0) if continuous else abs(eigenvalues) - 1
    if reach.max() < -STABILITY_MARGIN:
        return
    worst = eigenvalues[reach.argmax()]
    shown = f"{worst.real:.6g}" if worst.imag == 0 else f"{worst:.6g}"
    if continuous:
        raise ValueError(f"A is not stable in continuous time: its eigenvalue {shown} has a real part ≥ 0. {advice}")
    raise ValueError(f"A is unstable in discrete time: its eigenvalue {shown} has modulus {abs(worst):.6g}. {advice}")
