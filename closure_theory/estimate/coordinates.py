"""Apply weights on a window's history to every step of some episodes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from closure_theory.estimate.encoding import Encoder
from closure_theory.estimate.scan import Plan
from closure_theory.estimate.sources import ROLES, Piece, read_item, steps
from closure_theory.numerics.checks import Array

_ROWS_AT_ONCE = 4096


def history_coordinates(
    plan: Plan, mean: Array, weights: Array, observations: Any, actions: Any
) -> Array | list[Array]:
    """`(history - mean) @ weights` at each step, laid out like `observations`; NaN where the history is incomplete."""
    pieces, names, _ = read_item(observations, None, actions)
    if len(plan.window.past_actions) and "actions" not in pieces[0]:
        raise ValueError("the closure was estimated with actions, so its coordinates need them too: pass actions=")
    roles = [role for role in plan.encoders if role != "query" and role in pieces[0]]
    orders = {role: column_order(plan.encoders[role].inputs, names.get(role), role) for role in roles}
    episodes = [
        _episode(plan, {role: piece[role][:, orders[role]] for role in roles}, weights) - mean @ weights
        for piece in pieces
    ]
    if hasattr(observations, "shape"):
        return np.stack(episodes) if len(observations.shape) > 2 else np.concatenate(episodes)
    nested_numbers = isinstance(observations, list | tuple) and not getattr(observations[0], "shape", ())
    return episodes[0] if nested_numbers and len(episodes) == 1 else episodes


def column_order(fitted: tuple[str, ...] | None, given: tuple[str, ...] | None, role: str) -> list[int] | slice:
    """Where the fitted columns stand now, when both are named. A series with no name goes by that of its role."""
    if not fitted or not given or fitted == given or {*fitted, *given} <= set(ROLES):
        return slice(None)
    if absent := [name for name in fitted if name not in given]:
        raise ValueError(f"{role} lacks the columns {absent}, which the closure was estimated with")
    return [given.index(name) for name in fitted]


def add_over_lags(
    total: Array, rows: NDArray[Any], weights: Array, features: Callable[[NDArray[Any]], NDArray[Any]] = np.asarray
) -> None:
    """Add Σₕ features(rows[t + h]) @ weights[h] to each `total[t]` for which there are enough rows."""
    lags = len(weights)
    reached = total[: max(len(rows) - lags + 1, 0)]
    for start in range(0, len(reached), _ROWS_AT_ONCE):
        part = reached[start : start + _ROWS_AT_ONCE]
        chunk = features(rows[start : start + len(part) + lags - 1]).astype(np.float64, copy=False)
        with np.errstate(invalid="ignore"):
            for lag, lag_weights in enumerate(weights):
                part += chunk[lag : lag + len(part)] @ lag_weights


def _episode(plan: Plan, piece: Piece, weights: Array) -> Array:
    window, count = plan.window, weights.shape[1]
    coordinates = np.full((steps(piece), count), np.nan)
    complete = coordinates[window.past - 1 :]
    complete[:] = 0.0
    by_role = zip(("observations", "actions"), np.split(weights, [len(window.past_observations)]), strict=True)
    for role, role_weights in by_role:
        if len(role_weights):
            encoder = plan.encoders[role]
            by_lag = np.array(np.split(role_weights, len(role_weights) // len(encoder.names)))
            add_over_lags(complete, piece[role], by_lag, partial(_nan_where_missing, encoder))
    return coordinates


def _nan_where_missing(encoder: Encoder, rows: NDArray[Any]) -> Array:
    features, missing = encoder(rows)
    features[missing] = np.nan
    return features
