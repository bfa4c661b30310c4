"""Whether the logged actions allow the question "what happens, given the actions?"."""

import warnings

import numpy as np

from closure_theory.estimate.analysis import Analysis
from closure_theory.estimate.cva import Decomposition, Question, resolved_whitener, submatrix

_DETERMINISTIC_SHARE = 0.99
_NOTABLE_SHARE = 0.1
_UNANSWERABLE = (
    "The actions are feedback on the state, deterministic or nearly so, and the closure given the actions cannot be "
    "estimated: holding them fixed would hold the state fixed too. (So it also looks if an action acts at once, on the "
    "observation of its own row; the alignment is then 'before'.)"
)


class ActionWarning(UserWarning):
    """The logged actions limit what the estimate can say."""


def apply_condition(policy: Analysis, condition: str) -> tuple[Analysis, list[str]]:
    """The analysis under the `condition` if that can be answered, and what the user should know about it."""
    if not policy.plan.window.actions or condition == "policy":
        return policy, []
    given, feedback = policy.asking(policy.horizon, given_actions=True), _feedback_share(policy)
    # A policy that reads a hidden state looks noisy from the observations, and shows only in what it erases.
    if feedback > _DETERMINISTIC_SHARE or (
        feedback > _NOTABLE_SHARE and not given.evidence.real.any() and policy.evidence.real.any()
    ):
        if condition == "actions":
            raise ValueError(f"{_UNANSWERABLE} Log with exploration noise, or pass condition='policy'")
        return policy, [_warned(f"{_UNANSWERABLE} This is the closure under this policy.")]
    notes = [_warned(note)] if (note := _poor_excitation(policy)) else []
    if feedback > _NOTABLE_SHARE:
        notes.append(
            f"The actions respond to the observations (R² {feedback:.2f}), so holding them fixed can hide directions "
            f"that the policy reads. Under this policy the rank is {policy.evidence.real.sum()}."
        )
    return given, notes


def _feedback_share(analysis: Analysis) -> float:
    """How much of an action's variance the observations explain, beyond earlier actions and beyond chance."""
    window = analysis.plan.window
    question = Question(window.past_observations, window.future_actions(1), window.past_actions, analysis.resolution)
    fit = Decomposition(*analysis.moments, question)
    chance = min((fit.past_rank**0.5 + fit.future_rank**0.5) ** 2 / analysis.windows, 0.9)
    return float(1 - (1 - fit.correlations.max(initial=0.0) ** 2) / (1 - chance))


def _poor_excitation(analysis: Analysis) -> str:
    window, covariance = analysis.plan.window, analysis.moments[1]
    stacked = np.append(window.past_actions, window.future_actions(window.horizon))
    rank, one_step = (
        resolved_whitener(submatrix(covariance, columns), analysis.resolution[columns]).shape[1]
        for columns in (stacked, stacked[: window.actions])
    )
    full = max(one_step, 1) * (window.steps - 1)
    if rank >= full:
        return ""
    return (
        f"The actions of {window.steps - 1} consecutive steps have rank {rank}, not {full}, and cannot excite more "
        "directions than that; others may be missed."
    )


def _warned(note: str) -> str:
    warnings.warn(note, ActionWarning, stacklevel=4)
    return note
