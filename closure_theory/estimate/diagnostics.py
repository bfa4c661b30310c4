"""Checks on an estimate: how it moves with the horizon, and what it says of data with no dynamics."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from closure_theory.estimate.analysis import Analysis
from closure_theory.estimate.encoding import Encoder
from closure_theory.estimate.scan import Plan
from closure_theory.estimate.sources import Piece
from closure_theory.numerics.checks import Array
from closure_theory.results import Result, Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class HorizonSweep(Result):
    """The two counts and the held-out floor, in the query's units, at each horizon. All use the same windows."""

    horizons: tuple[int, ...]
    ranks: tuple[int, ...]
    needed_dimensions: tuple[int, ...]
    held_out_floors: tuple[float, ...]
    share: float

    def summary(self) -> Summary:
        table = {
            "horizon": self.horizons,
            "rank": self.ranks,
            f"needed for {100 * self.share:.4g}%": self.needed_dimensions,
            "held-out floor": self.held_out_floors,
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
    held_out_floors: dict[str, float]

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
            "held-out floor": list(self.held_out_floors.values()),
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
    """Each control has as many windows as the data, drawn from the features of the `sample`."""
    encoders = analysis.plan.encoders
    encoded = [encoder(sample.get(role, sample["observations"])) for role, encoder in encoders.items()]
    rows = np.hstack([features for features, _ in encoded])[~np.any([missing for _, missing in encoded], axis=0)]
    factor = np.linalg.qr(rows - rows.mean(axis=0), mode="r") / np.sqrt(len(rows))
    analyses = {
        "data": analysis,
        "shuffled": _control(analysis, lambda: rng.permutation(rows)),
        "iid": _control(analysis, lambda: rng.standard_normal((len(rows), len(factor))) @ factor),
    }
    return Controls(
        {name: each.fit.correlations for name, each in analyses.items()},
        {name: each.closure.rank for name, each in analyses.items()},
        {name: each.held_out.floor("variance") for name, each in analyses.items()},
    )


def _control(analysis: Analysis, draw: Callable[[], Array]) -> Analysis:
    """The same question of one long series of features, made of repeated draws."""
    window = analysis.plan.window
    encoders = {
        role: Encoder(role, len(e.names), (), np.zeros(len(e.names)), e.rounding, e.names, ())
        for role, e in analysis.plan.encoders.items()
    }
    ends = np.cumsum([encoder.width for encoder in encoders.values()])

    def pieces() -> Iterator[Piece]:
        left = analysis.windows + window.steps - 1
        while left:
            rows = draw()[:left]
            left -= len(rows)
            yield dict(zip(encoders, np.split(rows, ends[:-1], axis=1), strict=True))

    plan = Plan(encoders, window)
    control = Analysis.of(plan, plan.scan(pieces(), contiguous=True), analysis.alpha, analysis.seed)
    return control.asking(analysis.horizon, given_actions=analysis.given_actions)
