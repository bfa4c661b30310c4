"""Checks on an estimate: how it moves with the horizon, and what it says of data with no dynamics."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from closure_theory.estimate.analysis import Analysis
from closure_theory.estimate.cva import resolved_whitener, submatrix
from closure_theory.estimate.encoding import Encoder
from closure_theory.estimate.scan import Plan
from closure_theory.estimate.sources import Piece, cut, steps
from closure_theory.numerics.checks import Array
from closure_theory.results import Result, Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DRAWN_ROWS = 4096


@dataclass(frozen=True, eq=False, repr=False)
class HorizonSweep(Result):
    """The two counts and the held-out floor, in the query's units, at each horizon. All use the same windows."""

    horizons: tuple[int, ...]
    ranks: tuple[int, ...]
    needed_dimensions: tuple[int, ...]
    held_out_variance_floors: tuple[float, ...]
    share: float

    def summary(self) -> Summary:
        table = {
            "horizon": self.horizons,
            "rank": self.ranks,
            f"needed for {100 * self.share:.4g}%": self.needed_dimensions,
            "held-out floor": self.held_out_variance_floors,
        }
        counts = (("The rank", self.ranks), ("the needed dimension", self.needed_dimensions))
        verdict = "; ".join(f"{name} {self._course(values)}" for name, values in counts)
        return Summary("Closure by horizon", table, f"{verdict}.")

    def _course(self, counts: Sequence[int]) -> str:
        since = max((index + 1 for index, count in enumerate(counts) if count != counts[-1]), default=0)
        if since == len(counts) - 1:
            return f"is {counts[-1]} at the last horizon, and has not been seen to settle"
        return f"settles at {counts[-1]} from horizon {self.horizons[since]}"

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Both counts against the horizon."""
        from closure_theory.plots.estimate import plot_sweep

        return plot_sweep(self, ax)


@dataclass(frozen=True, eq=False, repr=False)
class Controls(Result):
    """The estimate beside the same analysis of "shuffled" rows and of "iid" Gaussian rows of the same covariance."""

    correlations: dict[str, Array]
    ranks: dict[str, int]
    held_out_variance_floors: dict[str, float]

    _derived = ("collapsed",)

    @property
    def collapsed(self) -> bool:
        """Whether both controls have rank 0, as they should."""
        return not (self.ranks["shuffled"] or self.ranks["iid"])

    def summary(self) -> Summary:
        table = {
            "series": list(self.ranks),
            "rank": list(self.ranks.values()),
            "top correlation": [values.max(initial=0.0) for values in self.correlations.values()],
            "held-out floor": list(self.held_out_variance_floors.values()),
        }
        verdict = "Both controls collapse to rank 0." if self.collapsed else "A control keeps a rank: try another rng."
        return Summary("Controls without dynamics", table, verdict)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The three spectra."""
        from closure_theory.plots.estimate import plot_controls

        return plot_controls(self, ax)


def sweep_horizons(analysis: Analysis, horizons: Sequence[int], share: float) -> HorizonSweep:
    rows = []
    for horizon in horizons:
        same = horizon == analysis.horizon
        asked = analysis if same else analysis.asking(horizon, given_actions=analysis.given_actions)
        rows.append(
            (asked.closure.rank, asked.closure.minimal_dimension(share=share), asked.held_out.floor("variance"))
        )
    ranks, needed, floors = zip(*rows, strict=True)
    return HorizonSweep(tuple(horizons), ranks, needed, floors, share)


def run_controls(analysis: Analysis, sample: Piece, rng: np.random.Generator) -> Controls:
    """Each control is one series with as many steps as the data needs for its windows."""
    analyses = {
        "data": analysis,
        "shuffled": _control(analysis, analysis.plan, _shuffled(sample, rng)),
        "iid": _control(analysis, *_gaussian(analysis, rng)),
    }
    return Controls(
        {name: each.fit.correlations for name, each in analyses.items()},
        {name: each.closure.rank for name, each in analyses.items()},
        {name: each.held_out.floor("variance") for name, each in analyses.items()},
    )


def _shuffled(sample: Piece, rng: np.random.Generator) -> Iterator[Piece]:
    """The sample's complete rows in one random order after another."""
    complete = np.flatnonzero(np.all([np.isfinite(values).all(axis=1) for values in sample.values()], axis=0))
    while True:
        order = rng.permutation(complete)
        yield {role: values[order] for role, values in sample.items()}


def _gaussian(analysis: Analysis, rng: np.random.Generator) -> tuple[Plan, Iterator[Piece]]:
    """Independent rows with the covariance of one step's features, and a plan that takes them as they are."""
    window = analysis.plan.window
    columns = {"observations": window.present, "query": window.future(1), "actions": window.future_actions(1)}
    encoders = {
        role: Encoder(role, len(e.names), (), np.zeros(len(e.names)), e.rounding, e.names, ())
        for role, e in analysis.plan.encoders.items()
    }
    step = np.concatenate([columns[role] for role in encoders])
    covariance = submatrix(analysis.moments[1], step)
    factor = resolved_whitener(covariance, analysis.resolution[step]).T @ covariance
    cuts = np.cumsum([encoder.width for encoder in encoders.values()])[:-1]
    draws = (rng.standard_normal((_DRAWN_ROWS, len(factor))) @ factor for _ in itertools.count())
    pieces = (dict(zip(encoders, np.split(rows, cuts, axis=1), strict=True)) for rows in draws)
    return Plan(encoders, window), pieces


def _control(analysis: Analysis, plan: Plan, endless: Iterator[Piece]) -> Analysis:
    def pieces() -> Iterator[Piece]:
        left = analysis.windows + plan.window.steps - 1
        while left:
            piece = cut(next(endless), 0, left)
            left -= steps(piece)
            yield piece

    control = Analysis.of(plan, plan.scan(pieces(), contiguous=True), analysis.alpha, analysis.seed)
    return control.asking(analysis.horizon, given_actions=analysis.given_actions)
