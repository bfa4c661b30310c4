"""`closure_spectrum`: the exact spectrum of a linear-Gaussian system."""

from typing import Any

import numpy as np

from closure_theory.spectrum.single import as_horizon, system_spectrum
from closure_theory.spectrum.sources import after_model, closed_loop, open_loop
from closure_theory.spectrum.stack import stack_spectrum


def closure_spectrum(
    A: Any,
    C: Any = None,
    H: float | None = None,
    Q: Any = None,
    R: Any = None,
    *,
    observation: Any = None,
    observation_cov: Any = None,
    state_cov: Any = None,
    B: Any = None,
    D: Any = None,
    action_cov: Any = None,
    policy: Any = None,
    dt: float | None = None,
) -> Any:
    """How many dimensions of the state x' = A x + w predict the next H values of the query y = C x + v.

    Args:
        A: the transition matrix; or a scipy.signal or python-control system, or a fitted statsmodels VAR, as in
            `closure_spectrum(model, H=10)`; or a (systems, n, n) stack, with C, Q and R stacked or shared.
        C: the query, one row an output.
        H: the horizon, a positive whole number or `math.inf`.
        Q: Cov w. By default the identity, or zero where exploring inputs drive the state.
        R: Cov v, zero by default. Any covariance may be singular, or a number or vector for its diagonal.
        observation: predict from the past of `observation @ x` plus noise instead of from the state.
            "query" stands for the query itself.
        observation_cov: the covariance of that noise, zero by default.
        state_cov: Cov x, instead of the stationary one. With it and a finite H, A need not be stable.
        B: the input matrix in x' = A x + B a + w, where a = policy · x + e.
        D: the direct term in y = C x + D a + v.
        action_cov: Cov e, the exploration. By default the identity without a policy, and zero with one.
        policy: the feedback gain.
        dt: read A, B and Q in continuous time, and sample at this step.

    Returns:
        A `SystemSpectrum`, or a `SpectrumStack` for a stack.
    """
    C, H = after_model(A, C, H)
    horizon = as_horizon(H)
    if _is_stack(A):
        if any(
            option is not None for option in (observation, observation_cov, state_cov, B, D, action_cov, policy, dt)
        ):
            raise ValueError("a stack of systems takes only A, C, H, Q and R; loop over the systems for other options")
        return stack_spectrum(A, C, horizon, Q, R)
    system, inputs = open_loop(A, C, Q, R, B=B, D=D, policy=policy, action_cov=action_cov, dt=dt)
    system = closed_loop(system, inputs, state_cov=state_cov, observation=observation, observation_cov=observation_cov)
    return system_spectrum(system, horizon)


def _is_stack(A: Any) -> bool:
    if isinstance(A, list | tuple):
        return len(A) > 0 and np.ndim(np.asarray(A[0], dtype=object)) == 2
    return getattr(A, "ndim", 0) == 3
