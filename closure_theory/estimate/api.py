"""`estimate_closure`: from logged trajectories to their closure."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from closure_theory.defaults import ALPHA, CONDITIONS, SHARE
from closure_theory.estimate.actions import apply_condition
from closure_theory.estimate.analysis import Analysis
from closure_theory.estimate.cluster import as_partitions
from closure_theory.estimate.lifts import as_lift
from closure_theory.estimate.planning import Features, check_enough, make_plan
from closure_theory.estimate.result import ClosureEstimate
from closure_theory.estimate.scan import Plan, Scan
from closure_theory.estimate.sources import Source, open_source
from closure_theory.numerics.checks import Seed, as_count, as_number, check_choice
from closure_theory.results import counted

_QUICK_PRODUCTS = 1e9
_PROGRESS_DELAY = 2.0


def estimate_closure(
    observations: Any,
    H: int,
    query: Any = None,
    actions: Any = None,
    past: int | None = None,
    rng: Seed = 0,
    *,
    condition: str = "auto",
    share: float = SHARE,
    alpha: float = ALPHA,
    lift: Any = None,
    query_lift: Any = None,
    reduce: int | None = None,
    keep_counters: bool = False,
    contiguous: bool = False,
    progress: bool = True,
) -> ClosureEstimate:
    """Estimate which directions of the observed past predict the next `H` steps of a query.

    The data is read once. The rank test and the held-out scores run on its moments when they are first asked for.

    Args:
        observations: Time runs down the rows. A 1-D or 2-D array, tensor, memory map or data frame is one episode; a
            3-D array or a list is several. Also `Episodes`, a path, an iterator of any of these, a Dask bag, array or
            data frame, or a list of delayed episodes. A data frame's action and episode columns are found by name.
        H: The number of future steps.
        query: What to predict, laid out like `observations`, or names of its columns. By default the observations.
        actions: Action t is the one taken after observation t; given like `query`. Columns with a few whole values
            are treated as discrete choices.
        past: The number of observed steps, the present included. By default `H`, kept between 10 and 50, and less
            where the episodes are short or the rows few.
        rng: The seed of the rank test and of random features.
        condition: "actions" holds the future actions fixed, which leaves the closure of the system. "policy" does
            not, and gives the closure of the system together with whatever chose the actions. "auto" is "actions"
            unless deterministic feedback makes that unanswerable.
        share: The share of the query's predictable variance that `needed_dimension` must hold.
        alpha: The nominal chance of counting a direction that is not there.
        lift: Features of each observation: "polynomial", "fourier", "one-hot", a `Lift` such as `Polynomial(3)`, or
            a function from (rows, columns) to (rows, features). The query stays in its own units.
        query_lift: The same for the query.
        reduce: Keep this many principal components of each step. By default all, but of 1,024 columns or more 32:
            those that predict the query, then the largest.
        keep_counters: Keep the columns that look like step counts or dates.
        contiguous: The items of a list, iterator or bag are consecutive chunks of one series, not episodes.
        progress: Show a bar on stderr once reading has taken two seconds.
    """
    horizon, past = as_count(H, "H"), None if past is None else as_count(past, "past")
    check_choice(condition, "condition", CONDITIONS)
    share, alpha = as_number(share, "share", low=0, high=1), as_number(alpha, "alpha", low=0.001, high=0.5)
    reduce = None if reduce is None else as_count(reduce, "reduce")
    features = Features(as_lift(lift, "lift"), as_lift(query_lift, "query_lift"), reduce, keep_counters)
    generator = np.random.default_rng(rng)

    partitions = as_partitions(observations, query, actions, contiguous)
    source = partitions.source() if partitions else open_source(observations, query, actions)
    contiguous = partitions.contiguous if partitions else contiguous
    plan = make_plan(source, horizon, past, features, contiguous, generator)
    if condition == "actions" and not plan.window.actions:
        raise ValueError("condition='actions' needs actions, and none were given")
    bar = {"disable": not progress, "delay": _PROGRESS_DELAY, "leave": False}
    scan = partitions.scan(plan, **bar) if partitions else _scan_here(plan, source, contiguous, bar)
    counts, episodes = scan.counts, max(1, scan.counts["episodes"])
    check_enough(plan, counts["windows"], counts["rows"], episodes, counts["missing"])

    analysis = Analysis.of(plan, scan, alpha, seed=int(generator.integers(2**63)))
    _check_varies(analysis)
    analysis, action_notes = apply_condition(analysis, condition)
    encoder_notes = [note for encoder in plan.encoders.values() for note in encoder.notes]
    return ClosureEstimate(
        correlations=analysis.fit.correlations,
        horizon=horizon,
        past=plan.window.past,
        condition="actions" if analysis.given_actions else "policy" if plan.window.actions else None,
        share=share,
        alpha=alpha,
        names={"query": plan.encoders["observations"].names} | {role: e.names for role, e in plan.encoders.items()},
        rows=counts["rows"],
        episodes=episodes,
        windows=counts["windows"],
        missing_rows=counts["missing"],
        short_episodes=counts["short"],
        notes=(*source.notes, *encoder_notes, *_data_notes(plan, scan), *action_notes),
        analysis=analysis,
        _sample={role: np.concatenate([piece[role] for piece in source.sample]) for role in source.sample[0]},
    )


def _scan_here(plan: Plan, source: Source, contiguous: bool, bar: dict[str, Any]) -> Scan:
    rows = sum(source.lengths)
    width = sum(encoder.width for encoder in plan.encoders.values())
    if bar["disable"] or (source.complete and rows * width * plan.window.columns < _QUICK_PRODUCTS):
        return plan.scan(source.pieces, contiguous=contiguous)
    from tqdm import tqdm

    with tqdm(total=rows if source.complete else None, unit=" rows", unit_scale=True, **bar) as shown:
        return plan.scan(source.pieces, contiguous=contiguous, advance=shown.update)


def _check_varies(analysis: Analysis) -> None:
    window = analysis.plan.window
    varies = analysis.moments[1].diagonal() > analysis.resolution
    for role, columns in (("observations", window.past_observations), ("query", window.future(window.horizon))):
        if not varies[columns].any():
            raise ValueError(f"{role} is constant to within its rounding, so there is nothing to correlate")


def _data_notes(plan: Plan, scan: Scan) -> Iterator[str]:
    if missing := scan.counts["missing"]:
        yield f"Split the episodes at {counted(missing, 'row')} with missing or infinite values."
    if short := scan.counts["short"]:
        yield f"Left out {counted(short, 'episode')} shorter than the window of {plan.window.steps} steps."
