"""Whether the logged actions allow the question "what happens, given the actions?"."""

import warnings

import numpy as np

from closure_theory.estimate.cva import Decomposition, Question, resolved_whitener, submatrix
from closure_theory.estimate.window import Window
from closure_theory.numerics.checks import Array

CONDITIONS = ("auto", "actions", "policy")
_LEAST_EXPLORATION = 0.005
_FEEDBACK = (
    "The actions are a deterministic function of the observations, so the closure given the actions cannot be "
    "estimated: holding them fixed would hold the state fixed too."
)


class ActionWarning(UserWarning):
    """The logged actions limit what the estimate can say."""


def choose_condition(
    condition: str, window: Window, mean: Array, covariance: Array, resolution: Array
) -> tuple[str, tuple[str, ...]]:
    """The condition that can be answered, "actions" or "policy", and what the user should know about it."""
    if not window.actions or condition == "policy":
        return "policy", ()
    question = Question(window.past_observations, window.future_actions(1), window.past_actions, resolution)
    if 1 - Decomposition(mean, covariance, question).correlations.max(initial=0.0) ** 2 < _LEAST_EXPLORATION:
        if condition == "actions":
            raise ValueError(f"{_FEEDBACK} Log with exploration noise, or pass condition='policy'")
        return "policy", _warned(f"{_FEEDBACK} This is the closure under this policy.")
    stacked = np.append(window.past_actions, window.future_actions(window.horizon))
    rank, one_step = (
        resolved_whitener(submatrix(covariance, columns), resolution[columns]).shape[1]
        for columns in (stacked, stacked[: window.actions])
    )
    if rank < max(one_step, 1) * (window.steps - 1):
        return "actions", _warned(
            f"The actions of {window.steps - 1} consecutive steps have rank {rank}, not "
            f"{max(one_step, 1) * (window.steps - 1)}, and cannot excite more; what they do not excite may be missed."
        )
    return "actions", ()


def _warned(note: str) -> tuple[str]:
    warnings.warn(note, ActionWarning, stacklevel=5)
    return (note,)
