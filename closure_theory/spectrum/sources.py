"""From what users hold (matrices, state-space objects, fitted VARs, continuous time) to a discrete system."""

import importlib
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.linalg

from closure_theory.numerics.arithmetic import Double
from closure_theory.numerics.checks import Array, as_matrix, as_number
from closure_theory.numerics.doubling import identity, repeat
from closure_theory.numerics.gramians import covariance_factor
from closure_theory.spectrum.system import Inputs, LinearSystem, as_inputs, as_transition, close_loop, noise_factor


@dataclass(frozen=True)
class Model:
    """The matrices inside another library's object."""

    A: Any
    C: Any
    B: Any = None
    D: Any = None
    Q: Any = None
    continuous: bool = False
    step: Any = None
    note: str = ""


def unpack_model(model: Any) -> Model | None:
    """The matrices of a scipy.signal or python-control system or a fitted statsmodels VAR; None for anything else."""
    if isinstance(model, np.ndarray | list):
        return None
    if hasattr(model, "coefs") and hasattr(model, "sigma_u"):
        lags, outputs, _ = model.coefs.shape
        A = np.eye(max(lags, 1) * outputs, k=-outputs)
        A[:outputs, : lags * outputs] = model.coefs.transpose(1, 0, 2).reshape(outputs, -1)
        C = np.eye(outputs, len(A))
        note = f"VAR({lags}) in companion form: the state is the latest values, and Q the residual covariance."
        return Model(A, C, Q=C.T @ np.asarray(model.sigma_u) @ C, note=note)
    if hasattr(model, "to_ss") and not hasattr(model, "A"):
        model = model.to_ss()
    elif hasattr(model, "isdtime") and not hasattr(model, "A"):
        model = importlib.import_module("control").ss(model)
    if not all(hasattr(model, name) for name in ("A", "B", "C", "D", "dt")):
        return None
    if model.dt is None and hasattr(model, "isdtime"):
        raise ValueError("this python-control system has no timebase; set its dt to 0 (continuous) or to its step")
    B, D = (model.B, model.D) if np.size(model.B) else (None, None)
    return Model(model.A, model.C, B, D, continuous=not model.dt, step=model.dt)


def after_model(A: Any, C: Any, following: Any) -> tuple[Any, Any]:
    """C and the argument that follows it. A model brings its own C, so a lone second argument is the following one."""
    return (None, C) if following is None and unpack_model(A) is not None else (C, following)


def open_loop(
    A: Any,
    C: Any,
    Q: Any,
    R: Any,
    *,
    B: Any = None,
    D: Any = None,
    policy: Any = None,
    action_cov: Any = None,
    dt: Any = None,
) -> tuple[LinearSystem, Inputs | None]:
    """The checked system in discrete time, and its inputs if it has any."""
    notes: list[str] = []
    if (model := unpack_model(A)) is not None:
        if not model.continuous and dt == model.step:
            dt = None
        if model.continuous != (dt is not None):
            advice = "pass its sampling step as dt=" if model.continuous else "leave out dt="
            raise ValueError(f"this system is in {'continuous' if model.continuous else 'discrete'} time: {advice}")
        if model.Q is not None and np.shape(C)[-1:] == (len(model.C),):
            # A query on a VAR's variables, and not on its whole companion state.
            C = as_matrix(C, "C") @ model.C
        A, C, Q = model.A, model.C if C is None else C, model.Q if Q is None else Q
        if B is None:
            B, D = model.B, model.D if C is model.C and D is None else D
        notes += [model.note] if model.note else []
    A = as_transition(A)
    C = as_matrix(C, "C", columns=len(A))
    inputs = as_inputs(len(A), len(C), B, D, policy, action_cov)
    explores = inputs is not None and bool((inputs.exploration @ inputs.B.T).any())
    noise = identity(len(A)) if Q is None and not explores else noise_factor(Q, "Q", len(A))
    if explores and (Q is None or action_cov is None):
        inputs_are = "white noise of unit variance" if action_cov is None else "white noise of covariance action_cov"
        notes.append(f"The inputs are {inputs_are}{', and the state has no other noise (Q = 0)' if Q is None else ''}.")
    if dt is not None:
        step = as_number(dt, "dt", low=0, exclusive=True)
        notes.append(f"Continuous time, sampled every {step:g} with the inputs held between samples.")
        A, noise, inputs = _sampled(A, noise, inputs, step)
    return LinearSystem(A, C, noise, noise_factor(R, "R", len(C)), notes=tuple(notes)), inputs


def closed_loop(
    system: LinearSystem, inputs: Inputs | None, *, state_cov: Any, observation: Any, observation_cov: Any
) -> LinearSystem:
    """The system as the predictor meets it: under its policy, and with what is known of its state."""
    if state_cov is not None:
        if observation is not None:
            raise ValueError("observation= conditions on an endless stationary past, so it excludes state_cov=")
        system.state_factor = noise_factor(state_cov, "state_cov", len(system.A))
    if isinstance(observation, str):
        if observation != "query" or observation_cov is not None:
            raise ValueError(f"observation must be a matrix, or 'query' with no observation_cov; found {observation!r}")
        system.observation = system.C, system.output_noise
    elif observation is not None:
        seen = as_matrix(observation, "observation", columns=len(system.A)).copy()
        system.observation = seen, noise_factor(observation_cov, "observation_cov", len(seen))
    elif observation_cov is not None:
        raise ValueError("observation_cov is the noise of an observation channel, so observation= is needed too")
    if observation is not None:
        system.notes += ("The predictor sees the past of the observations, not the state.",)
    return system if inputs is None else close_loop(system, inputs)


def _sampled(A: Array, noise: Array, inputs: Inputs | None, step: float) -> tuple[Array, Array, Inputs | None]:
    """Exact sampling of dx = (A x + B a) dt + dw, with Cov dw = noiseᵀ noise dt."""
    size = len(A)
    B = np.zeros((size, 0)) if inputs is None else inputs.B
    with np.errstate(all="ignore"):
        flow = scipy.linalg.expm(step * np.block([[A, B], [np.zeros((B.shape[1], size + B.shape[1]))]]))[:size]
    if not np.isfinite(flow).all():
        raise ValueError(f"the state overflows within one step of dt={step:g}; A is unstable, so use a shorter step")
    if len(noise):
        # Van Loan's integral runs A backwards too, so a stiff A takes it over a short time and then doubles that.
        halvings = max(math.frexp(step * np.linalg.norm(A, 1))[1], 0)
        strength = Double().squared_norm(noise)
        both = np.block([[-A, noise.T @ noise / strength], [np.zeros_like(A), A.T]])
        short = scipy.linalg.expm(step / 2**halvings * both)
        forward = short[size:, size:].T
        _, covariance = repeat(
            (forward, forward @ short[:size, size:]),
            2**halvings,
            lambda a, b, _: (a[0] @ b[0], a[1] + a[0] @ b[1] @ a[0].T),
        )
        noise = covariance_factor((covariance + covariance.T) * (strength / 2))
    return flow[:, :size], noise, None if inputs is None else replace(inputs, B=flow[:, size:])
