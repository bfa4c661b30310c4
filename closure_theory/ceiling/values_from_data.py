"""The span of a family of values, from logged episodes."""

from typing import Any

import numpy as np

from closure_theory.ceiling.values import ValueSpan, as_discounts, span_of
from closure_theory.data.episodes import Episodes, as_episodes
from closure_theory.data.matching import aligned
from closure_theory.estimate import estimate_closure
from closure_theory.numerics.axes import whitener
from closure_theory.numerics.checks import Array, Seed
from closure_theory.numerics.rank import RANK_TOLERANCE

_BLOCKS = 20
# A combination of values is real when it is this many standard errors from zero.
_STANDARD_ERRORS = 3


def value_span_from_data(
    observations: Any,
    H: int,
    discounts: Any,
    *,
    rewards: Any = None,
    query: Any = None,
    actions: Any = None,
    past: int | None = None,
    noise: float = 0.01,
    rng: Seed = 0,
    **options: Any,
) -> ValueSpan:
    """`value_span` for logged episodes, with the values of the policy that made them.

    Each value is fitted as a linear function of the closure's coordinates, by least-squares temporal differences.
    Combinations of values that are within their sampling error do not count.

    Args:
        observations, H, query, actions, past, rng, options: As in `estimate_closure`, for episodes held in memory.
        discounts: The discounts γ, each at least 0 and below 1.
        rewards: Row t is what action t earned, one column a reward. By default those of `Episodes`, whose
            terminal flags are honoured too.
        noise: The error with which each value is learned, relative to its standard deviation.
    """
    gammas = as_discounts(discounts)
    logged = observations if isinstance(observations, Episodes) else Episodes([])
    rewards = logged.rewards if rewards is None else rewards
    if rewards is None:
        raise ValueError("values need rewards, and the data names none: pass rewards= (or --rewards)")
    if gammas.max() == 1:
        raise ValueError("discounts must be below 1 for values fitted to data")
    estimate = estimate_closure(observations, H, query, actions, past, rng, **options)
    if not estimate.rank:
        raise ValueError("the past predicts nothing of the query, so there is no closure to span")
    states = as_episodes(estimate.transform(observations, actions, metric="variance"), "observations")
    states, earned = aligned({"observations": states, "rewards": as_episodes(rewards, "rewards")}).values()
    now, following, reward = _transitions(states, earned, logged.terminals)
    fits = _jackknifed_values(now, following, reward, gammas)
    root = np.linalg.cholesky(np.atleast_2d(np.cov(now[:, 1:].T)))
    future = estimate.closure.hankel_singular_values[:, None] * root
    return span_of(fits.mean(axis=0), _significant(fits @ root), future, gammas, noise, estimate.notes)


def _transitions(states: list[Array], rewards: list[Any], terminals: list[Any] | None) -> tuple[Array, Array, Array]:
    """The features [1, state] before and after each complete transition, and its rewards."""
    now = np.column_stack([np.ones(sum(map(len, states))), np.concatenate(states)])
    following, reward = np.roll(now, -1, axis=0), np.concatenate(rewards, dtype=np.float64)
    following[np.cumsum([len(episode) for episode in states]) - 1] = np.nan
    if terminals is not None:
        following[np.concatenate(terminals)] = 0.0
    complete = np.isfinite(np.hstack([now, following, reward])).all(axis=1)
    if complete.sum() < _BLOCKS * now.shape[1]:
        raise ValueError(f"only {complete.sum():,} transitions have a reward; {_BLOCKS * now.shape[1]:,} are needed")
    return now[complete], following[complete], reward[complete]


def _jackknifed_values(now: Array, following: Array, reward: Array, discounts: Array) -> Array:
    """(blocks, rewards × discounts, states): the values fitted with each stretch of time left out in turn."""
    size = now.shape[1]
    blocks = np.array(
        [rows[:, :size].T @ rows for rows in np.array_split(np.hstack([now, following, reward]), _BLOCKS)]
    )
    same, onward, earned = np.split(blocks.sum(axis=0) - blocks, [size, 2 * size], axis=2)
    weights = np.stack([np.linalg.pinv(same - gamma * onward) @ earned for gamma in discounts], axis=-1)
    # A value that varies only by rounding is constant.
    varies = np.abs(weights[:, 1:]).max(axis=(0, 1)) > RANK_TOLERANCE**0.75 * np.abs(weights[:, 0]).max(axis=0)
    return (weights[:, 1:] * varies).reshape(_BLOCKS, size - 1, -1).transpose(0, 2, 1)


def _significant(fits: Array) -> Array:
    """The standardised values, projected on the directions that stand out from the jackknife's spread."""
    lengths = np.linalg.norm(fits.mean(axis=0), axis=1, keepdims=True)
    fits = fits / np.where(lengths > 0, lengths, np.inf)
    mean = fits.mean(axis=0)
    white = whitener(mean @ mean.T)
    spread = (white.T @ (fits - mean)).transpose(1, 0, 2).reshape(white.shape[1], fits[:, 0].size)
    variances, combinations = np.linalg.eigh(spread @ spread.T * (_BLOCKS - 1) / _BLOCKS)
    directions = mean.T @ white @ combinations[:, variances * _STANDARD_ERRORS**2 < 1]
    return mean @ directions @ directions.T
