"""Count the coordinates that beat null runs: the paper's rule, and one calibrated for few runs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from closure_theory.defaults import MIN_R2
from closure_theory.numerics.checks import Array, as_number, to_numpy

PAPER_SIGMAS = 2.5

_PANEL_SIGMAS = (2.0, 2.25, PAPER_SIGMAS, 2.75, 3.0)


@dataclass(frozen=True, eq=False)
class CoordinateCount:
    """Coordinates above null runs. This is no rank: one direction that mixes four coordinates counts as four.

    `count` uses the calibrated `thresholds`, and `paper_count` the null mean plus 2.5 standard deviations
    (`paper_thresholds`). `panel` is the paper's count from 2 to 3 standard deviations.
    """

    count: int
    thresholds: Array
    paper_count: int
    paper_thresholds: Array
    panel: dict[float, int]
    runs: int


def count_coordinates(r2: Any, null_runs: Any, *, min_r2: float = MIN_R2, alpha: float = 0.05) -> CoordinateCount:
    """Count the coordinates whose R² exceeds that of models trained without the objective.

    Args:
        r2: an audit, or its R² per coordinate.
        null_runs: two or more audits of null models, or their R² as (runs, coordinates).
        min_r2: the least calibrated threshold.
        alpha: the chance that the calibrated rule counts any coordinate of a further null run. Its threshold is a
            Student-t prediction bound, with `alpha` shared among the coordinates.
    """
    min_r2, alpha = as_number(min_r2, "min_r2", low=0, high=1), as_number(alpha, "alpha", low=0, high=1, exclusive=True)
    values = np.atleast_1d(to_numpy(getattr(r2, "r2", r2), "r2"))
    if isinstance(null_runs, list | tuple):
        null_runs = [getattr(run, "r2", run) for run in null_runs]
    null = to_numpy(null_runs, "null_runs")
    if null.ndim != 2 or null.shape[1:] != values.shape or len(null) < 2:
        raise ValueError(
            f"null_runs must be two or more audits, or their R² with shape (runs, {len(values)}); "
            f"found shape {null.shape}"
        )
    if not np.isfinite(null[:, np.isfinite(values)]).all():
        raise ValueError("null_runs must have a finite R² for every coordinate that is not constant")
    runs, mean, deviation = len(null), null.mean(axis=0), null.std(axis=0, ddof=1)
    multiplier = stdtrit(runs - 1, 1 - alpha / max(np.isfinite(values).sum(), 1)) * np.sqrt(1 + 1 / runs)
    thresholds = np.maximum(mean + multiplier * deviation, min_r2)
    panel = {sigmas: int((values > mean + sigmas * deviation).sum()) for sigmas in _PANEL_SIGMAS}
    count = int((values > thresholds).sum())
    return CoordinateCount(count, thresholds, panel[PAPER_SIGMAS], mean + PAPER_SIGMAS * deviation, panel, runs)
