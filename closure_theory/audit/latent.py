"""Measure how much of a closure a latent holds."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from closure_theory.audit.coordinates import count_coordinates
from closure_theory.audit.directions import best_directions, canonical_scores, score_directions
from closure_theory.audit.estimated import estimated_closure, known_steps
from closure_theory.audit.latent_result import LatentAudit, Leakage
from closure_theory.audit.nonlinear import hidden_layer_predictions
from closure_theory.audit.scores import score
from closure_theory.audit.split import Split, split_rows, stack_rows, whitening
from closure_theory.defaults import ALPHA, FOLDS, MIN_R2
from closure_theory.numerics.checks import Array, Seed, as_names, as_number
from closure_theory.numerics.ridge import RidgePath, ridge_path, ridge_probe, variances
from closure_theory.results import Result


def audit_latent(
    latent: Any,
    closure: Any = None,
    *,
    query: Any = None,
    H: int | None = None,
    observations: Any = None,
    actions: Any = None,
    recurrent: Any = None,
    null_runs: Any = None,
    nonlinear: bool = False,
    min_r2: float = MIN_R2,
    alpha: float = ALPHA,
    split: str = "auto",
    folds: int = FOLDS,
    gap: int | None = None,
    names: Sequence[str] | None = None,
    rng: Seed = 0,
) -> LatentAudit:
    """How many directions of the closure a linear probe reads from the latent, and how well.

    Args:
        latent: the representation at each step: (steps, width), (episodes, steps, ...) or a list of episodes.
        closure: the coordinates that the task depends on, at the same steps. Leave it out to estimate them, or give
            a result of `estimate_closure` together with `observations`.
        query: with no `closure`, what the model must predict, at the same steps.
        H: with no `closure`, how many steps ahead.
        observations: what the closure is estimated from. By default the query itself.
        actions: the actions, if the system has any. Action t is the one taken after observation t.
        recurrent: a state that the probe must not use, such as an RSSM's h. What it holds is reported as leakage.
        null_runs: audits of models trained without the objective, or their R² as (runs, coordinates).
            They add the paper's count of coordinates, and leave the rank as it is.
        nonlinear: also run a probe with one hidden layer.
        min_r2: the effect size: the held-out R² that a direction needs in order to count.
        alpha: the p-value that it needs.
        split: hold out whole "episodes", or "blocks" of time. "auto" takes episodes if they fill the folds.
        folds: how many parts the data are cut into. Each is scored by probes fitted on the others.
        gap: the steps dropped between blocks. By default, as many as the closure needs to forget its past.
        names: a name for each coordinate. By default, a data frame's columns.
        rng: a seed or Generator for the split and the baseline.
    """
    min_r2, alpha = as_number(min_r2, "min_r2", low=0, high=1), as_number(alpha, "alpha", low=0, high=1, exclusive=True)
    generator = np.random.default_rng(rng)
    named = {"latent": latent, "closure": closure} | ({} if recurrent is None else {"recurrent": recurrent})
    notes: tuple[str, ...] = ()
    is_coordinates = closure is not None and not isinstance(closure, Result)
    if not is_coordinates or any(given is not None for given in (query, H, observations, actions)):
        named["closure"], notes = estimated_closure(closure, H, observations, query, actions, generator)
        named = known_steps(named)
    (features, values, *states), lengths = stack_rows(**named)
    first = closure[0] if isinstance(closure, list | tuple) else closure
    labels = as_names(getattr(first, "columns", None) if names is None else names, values.shape[1], "closure")
    parts = split_rows(lengths, values, split=split, folds=folds, gap=gap, rng=generator)
    targets, varies, spread = _standardised(values, parts)

    path, baseline = _path_and_baseline(features, targets, parts, lengths, generator)
    coordinates = score_directions(path, [np.eye(targets.shape[1])] * parts.folds, parts)
    white = whitening(values[parts.fold >= 0])[varies] * spread[:, None]
    canonical = canonical_scores(path, white, parts)
    order = np.argsort(-canonical.r2)
    installed = (canonical.r2 >= min_r2) & (canonical.p_values <= alpha)
    directions = best_directions(
        path.error_products.sum(axis=0) / path.partners[0].sum(), targets[parts.fold >= 0], white
    )

    r2 = _every_coordinate(coordinates.r2, varies)
    against_null = None if null_runs is None else count_coordinates(r2, null_runs, min_r2=min_r2)
    readable = (coordinates.r2 >= min_r2) & (coordinates.p_values <= alpha)
    hidden_layer = score(targets, hidden_layer_predictions(path, generator), parts).r2 if nonlinear else None
    return LatentAudit(
        rank=int(installed.sum()),
        strengths=canonical.r2[order],
        strength_intervals=canonical.intervals[order],
        p_values=canonical.p_values[order],
        installed=installed[order],
        directions=np.nan_to_num(_every_coordinate(directions[:, order] / spread[:, None], varies)),
        r2=r2,
        r2_intervals=_every_coordinate(coordinates.intervals, varies),
        total_r2=float(coordinates.r2.mean()),
        total_r2_interval=coordinates.mean_interval,
        corrected_r2=_every_coordinate(coordinates.r2 - np.maximum(baseline, 0), varies),
        coordinate_count=int(readable.sum()) if against_null is None else against_null.count,
        against_null=against_null,
        leakage=_leakage(features, states[0], targets, parts, r2) if states else None,
        nonlinear_r2=None if hidden_layer is None else _every_coordinate(hidden_layer, varies),
        effective_steps=float(coordinates.effective_steps.min()),
        names=labels,
        width=features.shape[1],
        min_r2=min_r2,
        alpha=alpha,
        split=parts,
        notes=notes,
    )


def _standardised(values: NDArray[Any], split: Split) -> tuple[Array, NDArray[np.bool_], Array]:
    """The columns that vary, with mean 0 and variance 1 on the rows in use; which they are; and their spreads."""
    used = values[split.fold >= 0]
    spread = np.sqrt(variances(used))
    varies = np.isfinite(spread)
    if not varies.any():
        raise ValueError("Every coordinate of closure is constant, so there is nothing for a latent to hold")
    return ((values - used.mean(axis=0, dtype=np.float64)) / spread)[:, varies], varies, spread[varies]


def _every_coordinate(values: Array, varies: NDArray[np.bool_]) -> Array:
    full = np.full((len(varies), *values.shape[1:]), np.nan)
    full[varies] = values
    return full


def _path_and_baseline(
    features: NDArray[Any], targets: Array, split: Split, lengths: NDArray[np.intp], rng: np.random.Generator
) -> tuple[RidgePath, Array]:
    """The ridge path, and the R² that the same probe gets on the targets of distant times or other episodes."""
    shift = int(rng.uniform(0.25, 0.75) * len(targets))
    if split.kind == "episodes":
        shift -= shift % np.gcd.reduce(lengths)
    both = ridge_path(features, np.hstack([targets, np.roll(targets, shift, axis=0)]), split.fold)
    true, shifted = (
        dataclasses.replace(
            both,
            targets=both.targets[:, half],
            weights=both.weights[..., half],
            intercepts=both.intercepts[..., half],
            error_products=both.error_products[..., half, half],
        )
        for half in (slice(targets.shape[1]), slice(targets.shape[1], None))
    )
    return true, shifted.probe().r2


def _leakage(features: NDArray[Any], state: NDArray[Any], targets: Array, split: Split, r2: Array) -> Leakage:
    alone, joint = (
        _every_coordinate(
            score(targets, ridge_probe(inputs, targets, split.fold).predictions, split).r2, np.isfinite(r2)
        )
        for inputs in (state, np.hstack([features, state]))
    )
    return Leakage(alone, joint - r2, float(np.nanmean(alone)), float(np.nanmean(joint - r2)))
