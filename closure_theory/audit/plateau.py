"""The falsifier of the rank law: as a latent widens, its installed rank must stop at the objective's dimension."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from closure_theory.audit.latent_result import LatentAudit
from closure_theory.audit.sufficient_width import runs_by_width
from closure_theory.ceiling import Allocation
from closure_theory.defaults import MIN_R2
from closure_theory.numerics.checks import Array, as_count, to_numpy
from closure_theory.results import Result, Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class PlateauTest(Result):
    """The `verdict` on a width sweep, "confirmed", "refuted" or "inconclusive", with its `reasons`.

    `verdict` judges the widths up to `predicted_end`, and `paper_verdict` all of them. `ranks` lists the runs of
    each width. From `plateau_start` to `plateau_end`, every run has the objective's rank; None if none does.
    """

    verdict: str
    reasons: tuple[str, ...]
    paper_verdict: str
    widths: list[int]
    ranks: list[list[int]]
    objective_rank: int
    closure_rank: int
    plateau_start: int | None
    plateau_end: int | None
    predicted_end: int | None
    predicted_ranks: list[int] | None

    def summary(self) -> Summary:
        table: dict[str, Any] = {"width": self.widths, "rank": [", ".join(map(str, runs)) for runs in self.ranks]}
        if self.predicted_ranks is not None:
            table["predicted"] = self.predicted_ranks
        title = f"Does the installed rank plateau at {self.objective_rank}, in a closure of rank {self.closure_rank}?"
        return Summary(title, table, f"{self.verdict.capitalize()}.", self.reasons)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Installed rank against width, beside the prediction."""
        from closure_theory.plots.sweeps import plot_plateau

        return plot_plateau(self, ax)


@dataclass(frozen=True)
class _Run:
    """A rank, and the R² of what the objective supervises and of the rest; both empty if only the rank is known."""

    rank: int
    supervised: Array
    shielded: Array
    spills: bool


def plateau_test(
    sweep: Mapping[int, Any],
    objective_rank: int,
    *,
    closure_rank: int | None = None,
    supervised: Sequence[int] | None = None,
    predicted: Allocation | int | None = None,
) -> PlateauTest:
    """Test the rank law on models that differ only in the width of a continuous latent.

    Confirmed: every run holds exactly `objective_rank` directions from some width through the widest, which is
    at least twice the closure's rank, and supervised and unsupervised R² do not overlap. Refuted: at some width
    most runs hold an extra direction. Anything else is inconclusive.

    Args:
        sweep: for each width, an audit, its `to_dict()` or its rank, or a list of them with one for each seed.
        objective_rank: the dimension of the objective's target.
        closure_rank: the dimension of the closure. Audits supply it; bare ranks do not.
        supervised: the indices of the supervised coordinates, if the target is made of whole coordinates.
            By default the strongest `objective_rank` directions are taken as supervised.
        predicted: a result of `predict_allocation` given the closure, or the last width of the plateau. Past it,
            reconstruction is expected to install more, so a rise there does not refute.
    """
    target = as_count(objective_rank, "objective_rank", minimum=0)
    records = {width: [_record(run) for run in runs] for width, runs in runs_by_width(sweep).items()}
    size = _closure_rank(records, closure_rank, target)
    runs = {width: [_run(record, target, supervised) for record in records[width]] for width in records}
    end, predicted_ranks = _prediction(predicted, list(runs))
    verdict, reasons = _judge({width: runs[width] for width in runs if end is None or width <= end}, target, size)
    paper_verdict = _judge(runs, target, size)[0]
    if end is not None and max(runs) > end:
        reasons.append(
            f"Widths past {end} are not judged: there reconstruction is predicted to install more. "
            f"Over all widths, the claim that capacity never matters is {paper_verdict}."
        )
    flat = _plateau(runs, target)
    return PlateauTest(
        verdict=verdict,
        reasons=tuple(reasons),
        paper_verdict=paper_verdict,
        widths=list(runs),
        ranks=[[run.rank for run in runs[width]] for width in runs],
        objective_rank=target,
        closure_rank=size,
        plateau_start=min(flat, default=None),
        plateau_end=max(flat, default=None),
        predicted_end=end,
        predicted_ranks=predicted_ranks,
    )


def _record(run: Any) -> Mapping[str, Any]:
    if isinstance(run, LatentAudit):
        return vars(run)
    return run if isinstance(run, Mapping) else {"rank": run}


def _closure_rank(records: dict[int, list[Mapping[str, Any]]], given: int | None, target: int) -> int:
    sizes = [len(record["strengths"]) for runs in records.values() for record in runs if "strengths" in record]
    if given is None and not sizes:
        raise ValueError("closure_rank is needed when sweep holds bare ranks: the sweep must reach twice that width")
    size = max(sizes) if given is None else as_count(given, "closure_rank")
    if target > size:
        raise ValueError(f"objective_rank must be at most the closure's rank, {size}, found {target}")
    return size


def _run(record: Mapping[str, Any], target: int, supervised: Sequence[int] | None) -> _Run:
    rank = as_count(record.get("rank"), "each rank of sweep", minimum=0)
    if supervised is None:
        strengths = to_numpy(record.get("strengths", []), "strengths")
        return _Run(rank, strengths[:target], strengths[target:], spills=False)
    r2 = to_numpy(record.get("r2", []), "r2")
    chosen = np.isin(np.arange(len(r2)), supervised)
    if not len(r2) or chosen.sum() != len(supervised):
        raise ValueError(f"supervised must index the R² of the runs, which have {len(r2)}; found {list(supervised)}")
    shielded = r2[~chosen & np.isfinite(r2)]
    return _Run(rank, r2[chosen & np.isfinite(r2)], shielded, bool((shielded >= record.get("min_r2", MIN_R2)).any()))


def _prediction(predicted: Allocation | int | None, widths: list[int]) -> tuple[int | None, list[int] | None]:
    if isinstance(predicted, Allocation):
        ranks = predicted.rank_by_width
        return predicted.plateau_end, [int(ranks[min(width, len(ranks) - 1)]) for width in widths]
    return None if predicted is None else as_count(predicted, "predicted", minimum=0), None


def _plateau(runs: dict[int, list[_Run]], target: int) -> list[int]:
    """The last unbroken stretch of widths at which every run has the objective's rank."""
    stretch: list[int] = []
    for width in reversed(runs):
        if all(run.rank == target for run in runs[width]):
            stretch.insert(0, width)
        elif stretch:
            break
    return stretch


def _judge(runs: dict[int, list[_Run]], target: int, size: int) -> tuple[str, list[str]]:
    if not runs:
        return "inconclusive", ["No width of the sweep lies within the predicted plateau."]
    extra = {width: np.mean([run.rank > target for run in runs[width]]) for width in runs}
    if rises := [width for width, share in extra.items() if share > 0.5]:
        most = max(run.rank for width in rises for run in runs[width])
        return "refuted", [f"The rank rises above {target} at {_listed(rises)}, and reaches {most}."]
    flat = _plateau(runs, target)
    doubts = _doubts(runs, flat, target, size)
    if strays := [width for width, share in extra.items() if share]:
        doubts.append(f"Some runs, but not most, hold an extra direction at {_listed(strays)}.")
    if doubts:
        return "inconclusive", doubts
    reasons = [f"The rank stays at {target} from width {flat[0]} to {flat[-1]}, at least twice the closure's rank."]
    low, high = _bands([run for width in flat for run in runs[width]])
    if math.isfinite(low - high):
        reasons.append(f"Supervised R² is at least {low:z.3f}, and unsupervised R² at most {high:z.3f}.")
    elif target == size:
        reasons.append("The objective spans the closure, so no extra direction could have shown.")
    elif target:
        reasons.append("Only ranks were given, so the gap between supervised and unsupervised R² was not checked.")
    return "confirmed", reasons


def _doubts(runs: dict[int, list[_Run]], flat: list[int], target: int, size: int) -> list[str]:
    doubts, widest = [], max(runs)
    if widest < 2 * size:
        doubts.append(f"The widest latent judged is {widest}; the test needs {2 * size}, twice the closure's rank.")
    if min(run.rank for run in runs[widest]) < target:
        doubts.append(
            f"At width {widest} the rank falls short of {target}. The ceiling holds but is not attained: "
            "the weight may be too low, or the target's rank lower than stated."
        )
    elif flat == [widest]:
        doubts.append(f"Only the widest latent has rank {target} in every run; a plateau needs two widths.")
    if spills := [width for width in flat if any(run.spills for run in runs[width])]:
        doubts.append(
            f"An unsupervised coordinate is readable at {_listed(spills)} without adding to the rank: "
            "it may be correlated with a supervised one."
        )
    low, high = _bands([run for width in flat for run in runs[width]])
    if low <= high:
        doubts.append(f"Supervised R² falls to {low:z.3f} and unsupervised R² reaches {high:z.3f}: the bands overlap.")
    return doubts


def _bands(runs: list[_Run]) -> tuple[float, float]:
    """The lowest supervised R² and the highest unsupervised one."""
    low = min((value for run in runs for value in run.supervised), default=math.inf)
    return low, max((value for run in runs for value in run.shielded), default=-math.inf)


def _listed(widths: list[int]) -> str:
    return f"width{'s' * (len(widths) > 1)} {', '.join(map(str, widths))}"
