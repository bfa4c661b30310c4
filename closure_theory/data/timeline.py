"""The order of the rows and where episodes start, from a log's runs, flags, episode columns and clock."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from closure_theory.data.clocks import as_dates, as_ticks, steadiness
from closure_theory.data.columns import Pick, categories, labels, values
from closure_theory.data.log import Log
from closure_theory.numerics.checks import Array
from closure_theory.results import counted

# A step this many times the usual one is a gap. Where more than a few are, the sampling is uneven instead.
_GAP, _GAP_IF_UNEVEN, _FEW = 1.5, 10.0, 0.1


@dataclass
class Timeline:
    """`first` is true on each episode's first row. `order` sorts the file's rows, if they need it."""

    first: NDArray[np.bool_]
    order: NDArray[np.intp] | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def starts(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.first)

    @property
    def ends(self) -> NDArray[np.intp]:
        """One past each episode's last row."""
        return np.append(self.starts[1:], len(self.first))

    def in_order(self, array: NDArray[Any]) -> NDArray[Any]:
        return array if self.order is None else array[self.order]

    def split(self, before: NDArray[np.bool_], reason: str) -> None:
        """Start an episode after each row where `before`, which has no entry for the last row, is true."""
        if new := np.count_nonzero(before & ~self.first[1:]):
            self.first[1:] |= before
            self.notes.append(f"split {counted(int(new), 'time')} where {reason}")


def _run_starts(log: Log) -> NDArray[np.bool_]:
    """True on the first row of each of the log's runs."""
    first = np.zeros(log.rows, bool)
    first[np.cumsum(log.runs) - log.runs] = True
    return first


def find_timeline(log: Log, episode: list[Pick], time: list[Pick], flags: list[str]) -> Timeline:
    """Put the rows in order, and split them wherever anything says that one does not follow from the last."""
    timeline = Timeline(_run_starts(log))
    ids = [_as_codes(column) for pick in episode for column in values(log, pick).T]
    clock, ticks = _clock(log, time)
    if ids or ticks is not None:
        timeline.order = _order(timeline, ids, clock, ticks)
        timeline.notes += [] if timeline.order is None else ["sorted the rows by episode and time"]
    for name, codes in zip(labels(log, episode), map(timeline.in_order, ids), strict=True):
        timeline.split(codes[1:] != codes[:-1], f"{name} changes")
    for key in sorted(flags, key=lambda key: log.roles[key] != "start"):
        flag = timeline.in_order(log.matrix(key)[:, 0])
        # A row with no flag after an episode's last action holds its final observation.
        before = flag[1:] == 1 if log.roles[key] == "start" else (flag[:-1] == 1) & ~np.isnan(flag[1:])
        timeline.split(before, f"{key} is set")
    _split_at_resets(log, timeline)
    if ticks is not None:
        _refuse_interleaved(log, timeline, clock, ticks, has_ids=bool(ids))
        _split_by_clock(timeline, clock, timeline.in_order(ticks))
    return timeline


def _as_codes(column: NDArray[Any]) -> NDArray[Any]:
    """Episode labels as numbers. An empty cell continues the episode above, as in a sheet with merged cells."""
    if column.dtype.kind in "biuMm":
        return column.astype(np.int64)
    is_number = column.dtype.kind == "f"
    known = ~np.isnan(column) if is_number else np.array([isinstance(cell, str | bytes) for cell in column])
    codes = np.nan_to_num(column, nan=-1) if is_number else categories(column)[1]
    return codes[np.maximum.accumulate(np.where(known, np.arange(len(column)), 0))]


def _clock(log: Log, time: list[Pick]) -> tuple[str, Array | None]:
    """The steadiest of the time columns. A date and a time of day make one clock."""
    clocks = {}
    for name, column in zip(labels(log, time), (c for pick in time for c in values(log, pick).T), strict=True):
        dates = as_dates(column)
        if dates is not None or column.dtype.kind in "iuf":
            clocks[name] = column if dates is None else dates
    days, hours = ([name for name, clock in clocks.items() if clock.dtype.kind == kind] for kind in "Mm")
    if days and hours:
        clocks[f"{days[0]} + {hours[0]}"] = clocks[days[0]] + clocks[hours[0]]
    ticks = {name: as_ticks(clock) for name, clock in clocks.items()}
    # Between equals, the clock that restarts knows where episodes begin.
    rating = {
        name: (steadiness(t) > 0.7, name.count(" + "), (np.diff(t) < 0).any(), steadiness(t))
        for name, t in ticks.items()
    }
    best = max(rating, key=rating.__getitem__, default="")
    return best, ticks.get(best)


def _order(timeline: Timeline, ids: list[NDArray[Any]], clock: str, ticks: Array | None) -> NDArray[np.intp] | None:
    """An order for rows that are interleaved, reversed or shuffled."""
    changes = np.zeros(len(timeline.first) - 1, bool)
    for codes in ids:
        changes |= codes[1:] != codes[:-1]
    interleaved = 2 * changes.sum() > len(changes)
    if not interleaved and (ticks is None or 2.5 * (np.diff(ticks)[~changes] < 0).sum() <= (~changes).sum()):
        return None
    keys = [*ids[::-1], np.cumsum(timeline.first)]
    order = np.lexsort(keys)
    if ticks is not None and 2.5 * (np.diff(ticks[order]) < 0).sum() > len(changes):
        newest_first = (np.diff(ticks[order]) < 0).mean() > 1 - 2 * _FEW
        order = np.lexsort([ticks, *keys])
        if (np.diff(ticks[order]) == 0).mean() > _FEW or not (newest_first or steadiness(ticks[order]) > 0.5):
            raise ValueError(
                f"{clock} is out of order, and sorting by it gives no steady steps. Sort the rows, name the "
                "episode column, or choose 'none' as the time"
            )
    return order if (np.diff(order) != 1).any() else None


def _split_at_resets(log: Log, timeline: Timeline) -> None:
    """Where a stored next observation is not the next row, the environment was reset."""
    for key in log.named("next")[:1]:
        partner = next((other for other in log.keys if other.lower() == key.lower()[5:]), None)
        if partner and len(log.usable([key, partner])) == 2 and log[key].shape == log[partner].shape:
            following, current = timeline.in_order(log.matrix(key)), timeline.in_order(log.matrix(partner))
            differs = (following[:-1] != current[1:]).any(axis=1)
            if 2 * differs.sum() < len(differs):
                timeline.split(differs, f"{key} is not the next row")


def _refuse_interleaved(log: Log, timeline: Timeline, clock: str, ticks: Array, *, has_ids: bool) -> None:
    """Several series in one long table, told apart by a column that has not been named."""
    repeats = np.diff(ticks) == 0
    if has_ids or not log.is_table or 2.5 * repeats.sum() < len(repeats) or not 0 < repeats.sum() < len(repeats):
        return
    period = int(np.argmin(repeats)) + 1
    for key in log.keys:
        head = log.matrix(key)[: 10 * period, 0].tolist()
        if len(head) > 2 * period > 2 and len(set(map(str, head))) == period and head[period:] == head[:-period]:
            raise ValueError(
                f"{clock} in {log.source} repeats for each value of {key!r}, so several series are interleaved. "
                f"Choose {key!r} as the episode column, or 'none' as the time"
            )


def _split_by_clock(timeline: Timeline, clock: str, ticks: Array) -> None:
    steps = np.diff(ticks)
    timeline.split(steps < 0, f"{clock} goes back")
    within = steps[~timeline.first[1:]]
    if not (within > 0).any():
        return
    forward = within[within > 0]
    usual = np.median(forward[:: 1 + len(forward) // 10_000])
    uneven = np.mean(within > _GAP * usual) > _FEW
    timeline.split(steps > (_GAP_IF_UNEVEN if uneven else _GAP) * usual, f"{clock} skips ahead")
    if uneven or (within == 0).any():
        timeline.notes.append(f"{clock} {'is unevenly spaced' if uneven else 'repeats'}; each row counts as one step")
