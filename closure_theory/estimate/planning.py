"""Settle the encoders and the window from a sample, before the data is read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from closure_theory.estimate.encoding import Draft, Encoder
from closure_theory.estimate.lifts import Components, FeatureMap, Lift, OneHot
from closure_theory.estimate.moments import BLOCKS
from closure_theory.estimate.predictive import PredictiveComponents
from closure_theory.estimate.scan import Plan
from closure_theory.estimate.sources import Source
from closure_theory.estimate.window import Window
from closure_theory.numerics.checks import require_memory
from closure_theory.results import counted

MOST_WINDOW_COLUMNS = 16_384
_FRAME_COLUMNS = 1024
_FRAME_COMPONENTS = 32
_USUAL_PAST = 10
_LONGEST_DEFAULT_PAST = 50
_DEFAULT_PAST_COLUMNS = 512
_WINDOWS_A_COLUMN = 8
_ADVICE = "Shorten past or H, choose a narrower query, or set reduce= to keep each frame's leading components"


@dataclass(frozen=True)
class Features:
    """The user's choices on how a step's columns become features."""

    lift: Lift | FeatureMap | None
    query_lift: Lift | FeatureMap | None
    reduce: int | None
    keep_counters: bool


def make_plan(
    source: Source, horizon: int, past: int | None, features: Features, contiguous: bool, rng: np.random.Generator
) -> Plan:
    encoders = _encoders(source, features, horizon, rng)
    widths = {role: len(encoder.names) for role, encoder in encoders.items()}
    query, actions = widths.get("query", widths["observations"]), widths.get("actions", 0)
    window = Window(past or 1, horizon, widths["observations"], query, actions, shared="query" not in widths)
    lengths = [sum(source.lengths)] if contiguous else source.lengths
    if past is None:
        window = _with_default_past(window, lengths, source.complete)
    plan = Plan(encoders, window)
    if source.complete:
        check_enough(plan, window.count(lengths), sum(lengths), len(lengths))
    what = f"a window of {window.columns:,} columns"
    if window.columns > MOST_WINDOW_COLUMNS:
        raise ValueError(f"{what} is past the limit of {MOST_WINDOW_COLUMNS:,}. {_ADVICE}")
    require_memory(8 * (BLOCKS + 8) * window.columns**2, what, _ADVICE)
    return plan


def check_enough(plan: Plan, windows: int, rows: int, episodes: int, missing: int = 0) -> None:
    window, columns = plan.window, plan.encoders["observations"].width
    if windows >= window.windows_needed:
        return
    found = counted(rows, "row") + (f" in {episodes:,} episodes" if episodes > 1 else "")
    needed = f"at least {window.windows_needed + window.steps - 1:,} rows in one episode"
    if episodes == 1 and rows < columns:
        raise ValueError(
            f"too few rows: found {found} of {columns:,} columns, and H={window.horizon} needs {needed}. Time must run "
            "down the rows: transpose the data if each row is a channel, or add a last axis if each is an episode"
        )
    found += f", {missing:,} of them with missing values," if missing else ""
    advice = "Each missing value ends a window: shorten past or H, or leave out that column" if missing else _ADVICE
    raise ValueError(
        f"too few rows: past={window.past} and H={window.horizon} make a window of {window.steps} steps and "
        f"{window.columns:,} columns, which needs {needed} ({window.windows_needed:,} windows); "
        f"found {found} that give {windows:,} windows. {advice}"
    )


def _encoders(source: Source, features: Features, horizon: int, rng: np.random.Generator) -> dict[str, Encoder]:
    def draft(role: str, held_as: str | None = None) -> Draft:
        held_as = held_as or role
        return Draft.of(role, [piece[held_as] for piece in source.sample], source.names.get(held_as))

    def prepared(raw: Draft, lift: Lift | FeatureMap | None) -> Encoder:
        # A user's function sees the columns as they were passed; a fitted lift must not see a counter.
        fitted = isinstance(lift, Lift)
        raw = raw if fitted else raw.lifted(lift, rng)
        raw = raw if features.keep_counters else raw.without_counters()
        if features.reduce:
            raw = raw.reduced(Components(features.reduce), rng)
        elif len(raw.names) >= _FRAME_COLUMNS:
            frames = replace(raw.encoder(), role=raw.role if raw.role in source.sample[0] else "observations")
            raw = raw.reduced(PredictiveComponents(_FRAME_COMPONENTS, frames, source.sample, horizon), rng)
        return (raw.lifted(lift, rng) if fitted else raw).encoder()

    encoders = {"observations": prepared(draft("observations"), features.lift)}
    if "query" in source.sample[0]:
        encoders["query"] = prepared(draft("query"), features.query_lift)
    # Symbols have no units of their own, so their indicators are the query too.
    elif features.query_lift != features.lift and not (features.lift == OneHot() and features.query_lift is None):
        encoders["query"] = prepared(draft("query", "observations"), features.query_lift)
    if "actions" in source.sample[0]:
        encoders["actions"] = draft("actions").with_choices().encoder()
    return encoders


def _with_default_past(window: Window, lengths: Sequence[int], complete: bool) -> Window:
    """The horizon, kept between 10 and 50 steps, and shorter where the episodes or the rows cannot support that."""
    ordered = np.sort(lengths)
    typical = ordered[np.searchsorted(np.cumsum(ordered), ordered.sum() / 2)]
    room = int(typical) - window.horizon
    longest = min(
        max(window.horizon, _USUAL_PAST),
        _LONGEST_DEFAULT_PAST,
        max((room + 1) // 2, min(room, 4)),
        _DEFAULT_PAST_COLUMNS // (window.observations + window.actions),
    )
    for past in range(longest, 1, -1):
        trial = replace(window, past=past)
        if not complete or trial.count(ordered) >= max(trial.windows_needed, _WINDOWS_A_COLUMN * len(trial.history)):
            return trial
    return window
