"""The narrowest latent that does about as well as any, under several rules for the knee of a width sweep."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from closure_theory.numerics.checks import Array, as_count, as_finite, as_number
from closure_theory.results import Result, Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class SufficientWidth(Result):
    """`width` follows the "tolerance" rule, and `by_rule` holds every rule's answer. `scores` are means over runs."""

    width: int
    by_rule: dict[str, int]
    widths: NDArray[np.intp]
    scores: Array
    tolerance: float

    def summary(self) -> Summary:
        low, high = min(self.by_rule.values()), max(self.by_rule.values())
        agreement = "every rule agrees" if low == high else f"the rules range from {low} to {high}"
        notes = ["That is the widest latent tried, so a wider one may do better."] * (
            self.width == int(self.widths[-1])
        )
        table = {"rule": list(self.by_rule), "width": list(self.by_rule.values())}
        return Summary("Minimal sufficient width", table, f"Width {self.width} suffices; {agreement}.", notes)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The score against width, with each rule's knee."""
        from closure_theory.plots.sweeps import plot_sufficient_width

        return plot_sufficient_width(self, ax)


def runs_by_width(sweep: Any) -> dict[int, list[Any]]:
    """The runs of each width, narrowest first."""
    if not isinstance(sweep, Mapping) and not hasattr(sweep, "iloc"):
        raise TypeError(f"sweep must be a dictionary from each width to its run or runs, found {type(sweep).__name__}")
    runs = {}
    for width, entry in sweep.items():
        several = isinstance(entry, list | tuple) or (isinstance(entry, np.ndarray) and entry.ndim)
        # JSON stores the keys as text.
        width = int(width) if isinstance(width, str) and width.isdecimal() else width
        runs[as_count(width, "each width of sweep")] = list(entry) if several else [entry]
    if not runs or not all(runs.values()):
        raise ValueError("sweep must hold at least one width, and at least one run for each")
    return dict(sorted(runs.items()))


def minimal_width(
    sweep: Mapping[int, Any], *, tolerance: float = 0.05, higher_is_better: bool = True
) -> SufficientWidth:
    """Where more width stops paying. A knee depends on its rule, so several are reported.

    The rules "tolerance", "strict" and "loose" take the first width within 1, 1/5 and 2 tolerances of the best
    score. "marginal gain" takes the last width that gains more than one tolerance on all narrower ones, and
    "elbow" the one farthest above the chord of the curve. With several runs of each width, "standard error"
    takes the first within one standard error of the best.

    Args:
        sweep: for each width, a score, an audit (which stands for its total R²), or a list of them.
        tolerance: a share of the best score's size, or of the range of the scores if that is larger.
        higher_is_better: False for losses and errors.
    """
    tolerance = as_number(tolerance, "tolerance", low=0, high=1)
    runs = runs_by_width(sweep)
    if len(runs) < 2:
        raise ValueError("sweep must hold at least two widths to compare")
    values = [as_finite([getattr(run, "total_r2", run) for run in runs[width]], f"sweep[{width}]") for width in runs]
    widths, scores = np.array(list(runs)), np.array([value.mean() for value in values])
    merit = np.maximum.accumulate(scores if higher_is_better else -scores)
    shortfall = merit[-1] - merit
    slack = tolerance * max(abs(merit[-1]), shortfall[0])
    chord = shortfall[0] * (widths[-1] - widths) / (widths[-1] - widths[0])
    knees = {
        "tolerance": (shortfall <= slack).argmax(),
        "strict": (shortfall <= slack / 5).argmax(),
        "loose": (shortfall <= slack * 2).argmax(),
        "marginal gain": np.flatnonzero(np.diff(merit, prepend=-np.inf) > slack)[-1],
        # A flat curve has its knee at the start, and one that never bends at the end.
        "elbow": 0 if shortfall[0] <= slack else np.append((chord - shortfall)[:-1], slack).argmax(),
    }
    if min(map(len, values)) > 1:
        best = values[merit.argmax()]
        knees["standard error"] = (shortfall <= best.std(ddof=1) / np.sqrt(len(best))).argmax()
    by_rule = {rule: int(widths[index]) for rule, index in knees.items()}
    return SufficientWidth(by_rule["tolerance"], by_rule, widths, scores, tolerance)
