"""Targets as a fixed function of the raw query and actions that follow a step."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from closure_theory.estimate.coordinates import add_over_lags, column_order
from closure_theory.estimate.cva import Variates
from closure_theory.estimate.encoding import Encoder
from closure_theory.estimate.scan import Plan
from closure_theory.estimate.sources import Piece, read_item
from closure_theory.numerics.checks import Array

_PROBES_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class TargetMap:
    """target(t) = Σₕ query[t + 1 + h] @ weights[h] + Σₕ φ(action[t + h]) @ action_weights[h] − offset.

    φ is the action followed by an indicator for each (column, value) row of `action_choices`. The action term takes
    out what future actions cause, which no latent can know. The names are empty if the columns had none.
    """

    weights: Array
    action_weights: Array
    action_choices: Array
    offset: Array
    query_names: tuple[str, ...]
    action_names: tuple[str, ...]

    @classmethod
    def of(cls, variates: Variates, mean: Array, plan: Plan, sample: list[Piece]) -> "TargetMap":
        """Variates of a window's future and future actions, rewritten for the columns that the user passed."""
        horizon, count = plan.window.horizon, variates.weights.shape[1]
        on_query, on_actions = np.split(variates.weights, [horizon * plan.window.query])
        encoder = plan.encoders.get("query", plan.encoders["observations"])
        slope, intercept = _as_affine(
            encoder, np.concatenate([part.get("query", part["observations"]) for part in sample])
        )
        on_query = on_query.reshape(horizon, plan.window.query, count)
        offset = mean[variates.columns] @ variates.weights - intercept @ on_query.sum(axis=0)
        query_names = encoder.inputs or ()
        if not len(on_actions):
            return cls(slope @ on_query, np.empty((horizon, 0, count)), np.empty((0, 2)), offset, query_names, ())
        actions = plan.encoders["actions"]
        on_actions = on_actions.reshape(horizon, plan.window.actions, count)
        labels = [label.rpartition("=") for label in actions.names[actions.width :]]
        choices = np.reshape([(actions.names.index(name), float(value)) for name, _, value in labels], (-1, 2))
        offset += actions.shift @ on_actions.sum(axis=0)
        return cls(slope @ on_query, on_actions, choices, offset, query_names, actions.inputs or ())

    def apply(self, observations: Any, query: Any, actions: Any) -> tuple[list[Array], list[NDArray[np.bool_]]]:
        """Each episode's targets, and the steps at which they exist. The other steps hold zeros."""
        pieces, names, _ = read_item(observations, query, actions)
        role = "query" if "query" in pieces[0] else "observations"
        columns = _columns(pieces[0], role, self.weights.shape[1], self.query_names, names.get(role))
        action_columns = None
        if self.action_weights.shape[1]:
            width = self.action_weights.shape[1] - len(self.action_choices)
            action_columns = _columns(pieces[0], "actions", width, self.action_names, names.get("actions"))
        targets, valid = [], []
        for piece in pieces:
            values = np.tile(-self.offset, (len(piece[role]), 1))
            add_over_lags(values, piece[role][1:, columns], self.weights)
            if action_columns is not None:
                taken = piece["actions"][:-1, action_columns]
                chosen = taken[:, self.action_choices[:, 0].astype(int)] == self.action_choices[:, 1]
                add_over_lags(values, np.hstack([taken, chosen]), self.action_weights)
            valid.append(np.isfinite(values).all(axis=1) & (np.arange(len(values)) < len(values) - len(self.weights)))
            targets.append(np.where(valid[-1][:, None], values, 0.0))
        return targets, valid


def _as_affine(encoder: Encoder, sample: NDArray[Any]) -> tuple[Array, Array]:
    """The slope and intercept of the query's encoder, which may drop columns or keep principal components."""
    rows = sample[np.isfinite(sample).all(axis=1)][:_PROBES_AT_ONCE].astype(np.float64)
    origin, step = rows[0], np.maximum(np.abs(rows).max(axis=0), np.abs(encoder.shift).max(), dtype=np.float64) + 1
    base, slope = encoder(origin[None])[0], np.empty((encoder.width, len(encoder.names)))
    for start in range(0, encoder.width, _PROBES_AT_ONCE):
        probes = np.eye(min(_PROBES_AT_ONCE, encoder.width - start), encoder.width, start) * step
        slope[start : start + len(probes)] = (encoder(origin + probes)[0] - base) / probes.sum(axis=1, keepdims=True)
    features = encoder(rows)[0]
    if np.abs((rows - origin) @ slope + base - features).max() > 1e-6 * np.abs(features).max() + 1e-12 * step.max():
        raise ValueError("targets are linear in the query, so it cannot be lifted; pass its features as query= instead")
    return slope, base[0] - origin @ slope


def _columns(
    piece: Piece, role: str, width: int, fitted: tuple[str, ...], given: tuple[str, ...] | None
) -> list[int] | slice:
    """Where the columns that the targets were made from stand now."""
    if role not in piece:
        raise ValueError("these targets leave out the effect of the actions, so they need them: pass actions=")
    order = column_order(fitted, given, role)
    if piece[role][:0, order].shape[1] != width:
        raise ValueError(f"the targets were made from {width} columns, and {role} has {piece[role].shape[1]}")
    return order
