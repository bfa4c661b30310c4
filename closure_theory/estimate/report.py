"""An estimate in words."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from closure_theory.results import Summary, counted

if TYPE_CHECKING:
    from closure_theory.estimate.result import ClosureEstimate

_CONDITIONS = {None: "", "actions": ", given the actions", "policy": ", under this policy"}
_FEWEST_WINDOWS_TO_TEST = 20
_PROMISING = 0.5


def summarise(estimate: "ClosureEstimate") -> Summary:
    shown = shown_directions(estimate, beyond=1)
    loadings = np.abs(list(estimate.loadings.values()))
    strongest = (list(estimate.loadings)[row] for row in loadings.argmax(axis=0))
    table = {
        "d": range(1, shown + 1),
        "correlation": estimate.correlations[:shown],
        "held out": estimate.held_out_correlations[:shown],
        "null": estimate.null_band[:shown],
        "real": ["yes" if real else "no" for real in estimate.real[:shown]],
        "closest column": [next(strongest) if real else "" for real in estimate.real[:shown]],
        "held-out error": estimate.held_out_variance_errors[1 : shown + 1],
    }
    title = (
        f"Closure at horizon {estimate.horizon} from {counted(estimate.past, 'past step')}"
        f"{_CONDITIONS[estimate.condition]} ({counted(estimate.windows, 'window')})"
    )
    return Summary(title, table, _verdict(estimate), [*estimate.notes, *_cautions(estimate)])


def shown_directions(estimate: "ClosureEstimate", beyond: int) -> int:
    """The real directions, any that lie among them, and `beyond` more."""
    return int(min(np.flatnonzero(estimate.real).max(initial=-1) + 1 + beyond, len(estimate.correlations)))


def _verdict(estimate: "ClosureEstimate") -> str:
    if not estimate.query_dimension:
        return "Rank 0: the future actions alone determine the query."
    doubtful = estimate.held_out_correlations[~estimate.real & (estimate.held_out_correlations > _PROMISING)]
    doubt = (
        f" The data can neither prove nor rule out {counted(len(doubtful), 'further direction')}, with a held-out "
        f"correlation of up to {doubtful.max():.2f}; more rows or a shorter past may tell."
        if len(doubtful)
        else ""
    )
    if not estimate.rank:
        return f"Rank 0: no direction of the past is shown to predict the query's future better than chance.{doubt}"
    return (
        f"Needed: {'at least ' if doubt else ''}{counted(estimate.needed_dimension, 'dimension')} for "
        f"{100 * estimate.share:.4g}% of the query's predictable variance. Statistically real: rank {estimate.rank}. "
        f"Held-out error floor: {estimate.held_out_variance_floor:.3g} in the query's units, "
        f"{estimate.held_out_floor:.3g} whitened.{doubt}"
    )


def _cautions(estimate: "ClosureEstimate") -> Iterator[str]:
    window = estimate.analysis.plan.window
    if estimate.windows < _FEWEST_WINDOWS_TO_TEST:
        yield f"With {counted(estimate.windows, 'window')} the rank test can detect very little."
    elif estimate.rank == min(len(window.history), len(window.future(window.horizon))):
        yield "Every direction that the window can hold is real, so a longer past or horizon may show more."
    if count := int(np.count_nonzero(np.isnan(estimate.p_values) & ~np.isnan(estimate.null_band))):
        yield f"A few rows dominate {counted(count, 'direction')}: look for outliers or a start-up transient."
    if count := int(np.count_nonzero(~estimate.real[: shown_directions(estimate, beyond=0)])):
        yield f"Not counted, though above a real one: {counted(count, 'direction')} of slow drift or rare events."
