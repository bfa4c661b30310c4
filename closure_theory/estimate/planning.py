"""Settle the encoders and the window from a sample, before the data is read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from closure_theory.estimate.encoding import Draft, Encoder
from closure_theory.estimate.lifts import FeatureMap, Lift, OneHot
from closure_theory.estimate.moments import BLOCKS
from closure_theory.estimate.scan import Plan
from closure_theory.estimate.sources import Source
from closure_theory.estimate.window import Window
from closure_theory.numerics.checks import require_memory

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
    encoders = _encoders(source, features, rng)
    widths = {role: len(encoder.names) for role, encoder in encoders.items()}
    query, actions = widths.get("query", widths["observations"]), widths.get("actions", 0)
    window = Window(past or 1, horizon, widths["observations"], query, actions, shared="query" not in widths)
    lengths = [sum(source.lengths)] if contiguous else source.lengths
    if past is None:
        window = _with_default_past(window, lengths, source.complete)
    if source.complete:
        check_enough(window, window.count(lengths), sum(lengths), len(lengths))
    what = f"a window of {window.columns:,} columns"
    if window.columns > MOST_WINDOW_COLUMNS:
        raise ValueError(f"{what} is past the limit of {MOST_WINDOW_COLUMNS:,}. {_ADVICE}")
    require_memory(8 * (BLOCKS + 8) * window.columns**2, what, _ADVICE)
    return Plan(encoders, window)


def check_enough(window: Window, windows: int, rows: int, episodes: int, missing: int = 0) -> None:
    if windows >= window.windows_needed:
        return
    found = f"{rows:,} rows" + (f" in {episodes:,} episodes" if episodes > 1 else "")
    found += f", {missing:,} of them with missing values," if missing else ""
    raise ValueError(
        f"too few rows: past={window.past} and H={window.horizon} make a window of {window.steps} steps and "
        f"{window.columns:,} columns, which needs at least {window.windows_needed + window.steps - 1:,} rows in one "
        f"episode ({window.windows_needed:,} windows); found {found} that give {windows:,} windows. "
        f"Time must run down the rows. {_ADVICE}"
    )


def _encoders(source: Source, features: Features, rng: np.random.Generator) -> dict[str, Encoder]:
    def draft(role: str, held_as: str | None = None) -> Draft:
        held_as = held_as or role
        return Draft.of(role, [piece[held_as] for piece in source.sample], source.names.get(held_as))

    def prepared(raw: Draft, lift: Lift | FeatureMap | None) -> Encoder:
        # A user's function sees the columns as they were passed; a fitted lift must not see a counter.
        fitted = isinstance(lift, Lift)
        raw = raw if fitted else raw.lifted(lift, rng)
        raw = raw if features.keep_counters else raw.without_counters()
        raw = raw.reduced(features.reduce or (_FRAME_COMPONENTS if len(raw.names) >= _FRAME_COLUMNS else None), rng)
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
