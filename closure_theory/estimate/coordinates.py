"""Apply weights on a window's history to every step of some episodes."""

from typing import Any

import numpy as np

from closure_theory.estimate.scan import Plan
from closure_theory.estimate.sources import Piece, cut, read_item, steps
from closure_theory.numerics.checks import Array

_ROWS_AT_ONCE = 4096


def history_coordinates(
    plan: Plan, mean: Array, weights: Array, observations: Any, actions: Any
) -> Array | list[Array]:
    """`(history - mean) @ weights` at each step, laid out like `observations`; NaN where the history is incomplete."""
    pieces, names, _ = read_item(observations, None, actions)
    if len(plan.window.past_actions) and "actions" not in pieces[0]:
        raise ValueError("the closure was estimated with actions, so its coordinates need them too: pass actions=")
    orders = {role: _order(plan.encoders[role].inputs, names.get(role), role) for role in plan.encoders}
    episodes = [
        _episode(plan, {role: piece[role][:, orders[role]] for role in orders if role in piece}, weights)
        - mean @ weights
        for piece in pieces
    ]
    if hasattr(observations, "shape"):
        return np.stack(episodes) if len(observations.shape) > 2 else np.concatenate(episodes)
    nested_numbers = isinstance(observations, list | tuple) and not getattr(observations[0], "shape", ())
    return episodes[0] if nested_numbers and len(episodes) == 1 else episodes


def _order(fitted: tuple[str, ...] | None, given: tuple[str, ...] | None, role: str) -> list[int] | slice:
    """Where the fitted columns stand now, when both are named."""
    if not fitted or not given or fitted == given or role == "query":
        return slice(None)
    if absent := [name for name in fitted if name not in given]:
        raise ValueError(f"{role} lacks the columns {absent}, which the closure was estimated with")
    return [given.index(name) for name in fitted]


def _episode(plan: Plan, piece: Piece, weights: Array) -> Array:
    window = plan.window
    by_role = zip(("observations", "actions"), np.split(weights, [len(window.past_observations)]), strict=True)
    coordinates = np.full((steps(piece), weights.shape[1]), np.nan)
    coordinates[window.past - 1 :] = 0.0
    for role, role_weights in by_role:
        for start in range(0, steps(piece) - window.past + 1, _ROWS_AT_ONCE) if len(role_weights) else ():
            features, missing = plan.encoders[role](cut(piece, start, start + _ROWS_AT_ONCE + window.past - 1)[role])
            features[missing] = np.nan
            target = coordinates[start + window.past - 1 :][:_ROWS_AT_ONCE]
            for lag, lag_weights in enumerate(np.split(role_weights, len(role_weights) // features.shape[1])):
                target += features[lag : lag + len(target)] @ lag_weights
    return coordinates
