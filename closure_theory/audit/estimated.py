"""Stand in for a closure that nobody knows: estimate it from the logged query."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from closure_theory.audit.split import aligned_episodes
from closure_theory.data.episodes import as_episodes
from closure_theory.numerics.checks import Array
from closure_theory.results import counted


def estimated_closure(
    estimate: Any, horizon: int | None, observations: Any, query: Any, actions: Any, rng: np.random.Generator
) -> tuple[list[Array], tuple[str, ...]]:
    """The coordinates that the query needs at each step, NaN where the past is too short, and notes on them."""
    from closure_theory.estimate import ClosureEstimate, estimate_closure

    if observations is None:
        observations, query = query, None
    if observations is None or (estimate is None and horizon is None):
        raise ValueError(
            "Pass closure, the true coordinates at each step. Without them, pass query (or observations) with "
            "H, or a result of estimate_closure together with the observations that go with the latent"
        )
    if estimate is None and horizon is not None:
        estimate = estimate_closure(observations, horizon, query, actions, rng=rng)
    elif not isinstance(estimate, ClosureEstimate) or horizon is not None or query is not None:
        raise ValueError("H, query and actions serve to estimate a closure; leave them out, or leave closure out")
    if not estimate.rank:
        raise ValueError("The past does not predict the query: its closure is empty, and there is nothing to audit")
    needed = estimate.needed_dimension
    coordinates = estimate.transform(observations, actions, d=needed, metric="variance")
    note = (
        f"The closure is estimated, from {counted(estimate.past, 'past step')} at horizon {estimate.horizon}: "
        f"{needed} of {counted(estimate.rank, 'detectable direction')} hold {estimate.share:.0%} "
        "of the query's predictable variance."
    )
    return as_episodes(coordinates, "closure"), (*estimate.notes, note)


def known_steps(named: dict[str, Any]) -> dict[str, list[NDArray[Any]]]:
    """The episodes in `named`, without the steps at which the estimated "closure" among them is unknown."""
    episodes = aligned_episodes(named)
    known = [np.isfinite(episode).all(axis=1) for episode in episodes["closure"]]
    return {name: [part[rows] for part, rows in zip(parts, known, strict=True)] for name, parts in episodes.items()}
