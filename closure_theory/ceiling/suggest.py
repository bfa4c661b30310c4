"""The targets that give a latent most of what a query needs."""

from typing import Any

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from closure_theory.ceiling.target_map import TargetMap
from closure_theory.ceiling.targets import SuggestedTargets
from closure_theory.data.episodes import as_episodes
from closure_theory.data.matching import aligned, as_one_episode_if_frames
from closure_theory.defaults import FOLDS, SHARE
from closure_theory.estimate import ClosureEstimate, estimate_closure
from closure_theory.estimate.cva import Decomposition, Variates
from closure_theory.estimate.sources import read_item, spread_sample
from closure_theory.numerics.axes import column_signs
from closure_theory.numerics.checks import Array, Seed, as_count, as_finite, as_number, check_choice
from closure_theory.numerics.ridge import ridge_probe
from closure_theory.results import counted
from closure_theory.spectrum.result import METRICS


def suggest_targets(
    observations: Any,
    H: int | None = None,
    *,
    query: Any = None,
    actions: Any = None,
    past: int | None = None,
    latent: Any = None,
    count: int | None = None,
    share: float = SHARE,
    metric: str = "variance",
    estimate: ClosureEstimate | None = None,
    rng: Seed = 0,
    **options: Any,
) -> SuggestedTargets:
    """The combinations of the query's next `H` steps that a latent has most to gain from predicting.

    Args:
        observations, H, query, actions, past, rng: As in `estimate_closure`, for episodes held in memory.
        latent: A model's latent at each step, or any other per-step values, such as a critic's. The targets are
            then ranked by what it lacks.
        count: How many targets. By default the fewest that, with the latent, reach `share`.
        share: The share of the predictable future to reach.
        metric: "variance" counts the future in the query's own units. "whitened" counts all its directions alike,
            which makes the targets its canonical variates; on clean data those can be tiny residuals.
        estimate: The closure of these episodes, if it is already estimated. It takes the place of `H` and `past`.
        options: Passed to `estimate_closure`, such as `lift`, `reduce` or `condition`.
    """
    check_choice(metric, "metric", METRICS)
    share, count = as_number(share, "share", low=0, high=1), None if count is None else as_count(count, "count")
    pieces = read_item(observations, query, actions)[0]
    if latent is not None:
        observed = [piece["observations"] for piece in pieces]
        if len(observed) == 1:
            latent = as_one_episode_if_frames(latent, "latent", observed[0][:, 0], "observations")
        latent = aligned({"observations": observed, "latent": as_episodes(latent, "latent")})["latent"]
    if estimate is None:
        estimate = estimate_closure(observations, as_count(H, "H"), query, actions, past, rng, **options)
    elif H is not None or past is not None or options:
        raise ValueError("estimate already fixes H, past and the options of estimate_closure; leave those out")
    analysis = estimate.analysis
    future, response, state_root = _future(analysis.fit, estimate.real, metric)
    missing_root = state_root
    if latent is not None and estimate.rank:
        coordinates = as_episodes(estimate.transform(observations, actions), "observations")
        missing_root = state_root @ _missing_root(latent, coordinates, state_root, estimate.past + estimate.horizon)

    mixtures, lacking, _ = np.linalg.svd(response @ missing_root, full_matrices=False)
    total = np.square(response @ state_root).sum() or 1.0
    gains = lacking**2 / total
    notes = list(estimate.notes)
    if count is None:
        count = int(np.count_nonzero(np.cumsum(gains[::-1]) > 1 - share))
    elif count > len(gains):
        notes.append(f"Asked for {count} targets, but the closure has {counted(len(gains), 'real direction')}.")
    mixtures = mixtures[:, :count]
    mixtures *= column_signs(future.weights[: len(analysis.fit.question.future)] @ mixtures)
    variances = future.mixed(mixtures).variances(analysis.fit.covariance)
    chosen = future.mixed(mixtures / np.sqrt(variances))
    target_map = TargetMap.of(chosen, analysis.fit.mean, analysis.plan, spread_sample(pieces))
    best_r2 = np.minimum(np.square(mixtures.T @ response @ state_root).sum(axis=1) / variances, 1)
    targets, valid = target_map.apply(observations, query, actions)
    return SuggestedTargets(
        closure_rank=estimate.rank,
        metric=metric,
        held_share=0.0 if missing_root is state_root else max(1 - float(gains.sum()), 0.0),
        gains=gains[:count],
        best_r2=best_r2,
        latent_r2=np.maximum(best_r2 - lacking[:count] ** 2 / variances, 0).round(12),
        notes=tuple(notes),
        targets=targets,
        valid=valid,
        _map=target_map,
    )


def _future(fit: Decomposition, real: NDArray[np.bool_], metric: str) -> tuple[Variates, Array, Array]:
    """The future f in the metric's units, the map x ↦ E[f | past] of closure coordinates x, and a root of Cov x."""
    past, canonical = (side.chosen(np.flatnonzero(real)) for side in fit.pairs)
    future, response = (
        (fit.query, fit.query_covariance[real].T)
        if metric == "variance"
        else (canonical, np.diag(fit.correlations[real]))
    )
    on_history, on_actions = np.split(past.weights, [len(fit.question.past)])
    # The fit removes all that future actions reveal, their hints about the state too. Put those hints back,
    # so that only the actions' effect is taken out.
    weights = future.weights.copy()
    weights[len(fit.question.future) :] -= on_actions @ response.T
    state = Variates(fit.question.past, on_history)
    root = scipy.linalg.cholesky(state.covariance(fit.covariance, state), lower=True)
    return Variates(future.columns, weights), response, root


def _missing_root(latent: list[NDArray[Any]], coordinates: list[Array], state_root: Array, window: int) -> Array:
    """A root of what the latent leaves unexplained of the whitened closure, on held-out stretches of time."""
    features, state = np.concatenate(latent), np.concatenate(coordinates)
    if features.dtype.kind == "f" and not np.isfinite(features).all():
        as_finite(features, "latent")
    known = np.isfinite(state).all(axis=1)
    features, white = features[known], scipy.linalg.solve_triangular(state_root, state[known].T, lower=True).T
    stretch = len(white) / FOLDS
    fold, position = np.divmod(np.arange(len(white)), stretch)
    scored = position >= min(window, stretch / 4)
    residual = (white - ridge_probe(features, white, np.where(scored, fold, -1).astype(np.intp)).predictions)[scored]
    unexplained, directions = np.linalg.eigh(residual.T @ residual / len(residual))
    return directions * np.sqrt(unexplained.clip(0, 1))
