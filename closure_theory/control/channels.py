"""For each coordinate, the cheapest channel that reaches it: the frame, the history, or the history with actions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from closure_theory.audit.scores import score
from closure_theory.audit.split import split_rows, stack_rows, whitening
from closure_theory.control.features import principal_components, random_cosines
from closure_theory.defaults import FOLDS
from closure_theory.estimate.encoding import Draft
from closure_theory.estimate.sources import read_item
from closure_theory.numerics.checks import Array, Seed, as_count, as_finite, as_number, require_memory
from closure_theory.numerics.ridge import ridge_probe, variances
from closure_theory.results import Result, Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CHANNELS = ("frame", "history", "history with actions")

_FRAME_COLUMNS = 1024
_REMEMBERED_COLUMNS = 32
_MULTIPLIED_COLUMNS = 8
_COSINES = 128
# The last is a running sum, which holds a cue, or integrates the actions, for a whole episode.
_TRACE_DECAYS = (0.8, 0.95, 1.0)


@dataclass(frozen=True, eq=False, repr=False)
class ChannelDiagnosis(Result):
    """What passive training can be expected to install.

    Attributes:
        cheapest: For each coordinate, one of `channels`; "none" if no passive channel reaches it; or
            "constant".
        r2: The held-out R², (coordinates, channels). A channel includes those before it.
        intervals: Their 95% intervals, (coordinates, channels, 2).
    """

    names: tuple[str, ...]
    channels: tuple[str, ...]
    cheapest: tuple[str, ...]
    r2: Array
    intervals: Array
    threshold: float
    tolerance: float
    notes: tuple[str, ...]

    def summary(self) -> Summary:
        scores = {
            f"R² {channel}": column.round(3) + 0.0 for channel, column in zip(self.channels, self.r2.T, strict=True)
        }
        counts = [f"{self.cheapest.count(name)} by the {name}" for name in self.channels if name in self.cheapest]
        verdict = f"Reached: {', '.join(counts) or 'nothing'}."
        if "none" in self.cheapest:
            verdict += f" Reached by no channel: {self.cheapest.count('none')}."
        table = {"coordinate": self.names, "cheapest": self.cheapest, **scores}
        return Summary("The cheapest channel that reaches each coordinate", table, verdict, self.notes)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each coordinate's R² through each channel."""
        from closure_theory.plots.control import plot_channels

        return plot_channels(self, ax)


def cheapest_channel(
    observations: Any,
    coordinates: Any = None,
    *,
    actions: Any = None,
    past: int = 4,
    threshold: float = 0.5,
    tolerance: float = 0.1,
    rng: Seed = 0,
) -> ChannelDiagnosis:
    """Probe each coordinate from the current frame, from the history, and from the history with the actions.

    Reconstruction can install what the frame shows, recurrence what the history holds, and an action-conditioned
    filter the rest. Each channel is read by held-out ridge probes on linear and on nonlinear features, so its R²
    is a lower bound, and it holds for the policy that collected the data.

    Args:
        observations: Episodes of observations, or `Episodes`, whose query and actions are then the defaults.
        coordinates: The values to be reached, with a row for each observation.
        actions: The action taken after each observation.
        past: How many earlier steps are read one by one. Older ones enter through running averages and sums.
        threshold: The R² below which a channel does not reach a coordinate.
        tolerance: A cheaper channel is named if its R² is within this of the best.
        rng: Seeds the folds and the random features.
    """
    past, generator = as_count(past, "past"), np.random.default_rng(rng)
    threshold, tolerance = as_number(threshold, "threshold", low=0, high=1), as_number(tolerance, "tolerance", low=0)
    try:
        pieces, names, notes = read_item(observations, coordinates, actions)
    except (TypeError, ValueError) as error:
        raise type(error)(str(error).replace("query", "coordinates")) from None
    pieces = [piece for piece in pieces if len(piece["observations"])]
    if not pieces or "query" not in pieces[0]:
        raise ValueError("observations and coordinates are both needed, with at least one step")
    (frames, targets), lengths = stack_rows(
        observations=[piece["observations"] for piece in pieces], coordinates=[piece["query"] for piece in pieces]
    )
    targets = targets.astype(np.float64) - targets.mean(axis=0, dtype=np.float64)
    split = split_rows(lengths, targets, split="auto", folds=FOLDS, gap=None, rng=generator)
    earlier = _previous_actions([piece["actions"] for piece in pieces]) if "actions" in pieces[0] else None
    time = np.concatenate([np.arange(length) for length in lengths])

    r2, intervals = np.full(targets.shape[1], -np.inf), np.zeros((targets.shape[1], 2))
    by_channel = []
    for feature_sets in _channel_features(frames, earlier, time, past, generator):
        for features in feature_sets:
            scores = score(targets, ridge_probe(features, targets, split.fold).predictions, split)
            better = scores.r2 > r2
            r2, intervals = np.where(better, scores.r2, r2), np.where(better[:, None], scores.intervals, intervals)
        by_channel.append((r2, intervals))
    r2, intervals = (np.stack(part, axis=1) for part in zip(*by_channel, strict=True))
    constant = np.isnan(variances(targets))
    r2[constant], intervals[constant] = np.nan, np.nan
    if frames.shape[1] > _REMEMBERED_COLUMNS:
        notes += (f"The history is read through the frame's {_REMEMBERED_COLUMNS} leading principal components.",)
    if frames.shape[1] > _FRAME_COLUMNS:
        notes += (f"The frame is read through its {_FRAME_COLUMNS:,} leading principal components.",)
    return ChannelDiagnosis(
        names=names.get("query") or tuple(f"coordinate {index}" for index in range(targets.shape[1])),
        channels=CHANNELS[: len(by_channel)],
        cheapest=tuple(_cheapest(row, threshold, tolerance) for row in r2),
        r2=r2,
        intervals=intervals,
        threshold=threshold,
        tolerance=tolerance,
        notes=(*notes, split.describe()),
    )


def _cheapest(r2: Array, threshold: float, tolerance: float) -> str:
    if np.isnan(r2[-1]):
        return "constant"
    enough = r2 >= max(threshold, r2[-1] - tolerance)
    return CHANNELS[enough.argmax()] if enough.any() else "none"


def _previous_actions(episodes: Sequence[NDArray[Any]]) -> Array:
    """The action that led to each step, with indicators for discrete ones, and the mean action at a start."""
    taken = [as_finite(rows[:-1], f"actions[{index}]") for index, rows in enumerate(episodes)]
    encoder = Draft.of("actions", [np.concatenate(taken)], None).with_choices().encoder()
    return encoder(np.concatenate([np.vstack([np.full(rows.shape[1], np.nan), rows]) for rows in taken]))[0]


def _channel_features(
    frames: NDArray[Any], actions: Array | None, time: NDArray[np.intp], past: int, rng: np.random.Generator
) -> Iterator[tuple[Array, Array]]:
    """For each channel in turn, its linear features, and those with its nonlinear ones added."""
    frame = _leading(frames, _FRAME_COLUMNS, rng)
    seen = _leading(frame, _REMEMBERED_COLUMNS, rng)
    taken = None if actions is None else _leading(actions, _REMEMBERED_COLUMNS, rng)
    remembered = seen.shape[1] + (0 if taken is None else taken.shape[1])
    columns = frame.shape[1] + remembered * (past + len(_TRACE_DECAYS)) + 6 * _COSINES
    require_memory(24 * len(frame) * columns, f"Probing {len(frame):,} steps", "Pass fewer episodes")

    linear, nonlinear = [frame], [random_cosines(seen, _COSINES, rng)]
    yield frame, np.hstack(linear + nonlinear)

    # Averaged products reveal what governs the dynamics, such as a frequency, or how hard an action pushes.
    main = _leading(seen, _MULTIPLIED_COLUMNS, rng)
    before = _delayed(main, time, 1)
    linear += _memory(np.column_stack([seen, np.ones(len(seen))]), time, past)
    nonlinear += [
        random_cosines(np.hstack([main, before]), _COSINES // 2, rng),
        *_averaged_products(main, before, time),
    ]
    yield np.hstack(linear), np.hstack(linear + nonlinear)

    if taken is not None:
        linear += [taken, *_memory(taken, time, past - 1)]
        pushes = _leading(taken, _MULTIPLIED_COLUMNS, rng)
        nonlinear += _averaged_products(main, pushes, time) + _averaged_products(before, pushes, time)
        yield np.hstack(linear), np.hstack(linear + nonlinear)


def _leading(rows: NDArray[Any], most: int, rng: np.random.Generator) -> Array:
    """The columns that vary, standardised; if there are more than `most`, their leading principal components."""
    spread = np.sqrt(variances(rows))
    varying = np.isfinite(spread)
    if not varying.any():
        return np.zeros((len(rows), 1))
    standard = (rows[:, varying] - rows[:, varying].mean(axis=0, dtype=np.float64)) / spread[varying]
    if standard.shape[1] <= most:
        return standard
    components = principal_components(standard, most, rng)
    return components @ whitening(components)[:, ::-1]


def _delayed(rows: Array, time: NDArray[np.intp], lag: int) -> Array:
    return np.roll(rows, lag, axis=0) * (time >= lag)[:, None]


def _trace(rows: Array, time: NDArray[np.intp], decay: float) -> Array:
    """The decaying sum of each column since its episode began."""
    from scipy.signal import lfilter

    episodes = np.split(rows, np.flatnonzero(time == 0)[1:])
    return np.concatenate([lfilter([1.0], [1.0, -decay], episode, axis=0) for episode in episodes])


def _memory(rows: Array, time: NDArray[np.intp], lags: int) -> list[Array]:
    recent = [_delayed(rows, time, lag) for lag in range(1, lags + 1)]
    return recent + [_trace(rows, time, decay) for decay in _TRACE_DECAYS]


def _averaged_products(first: Array, second: Array, time: NDArray[np.intp]) -> list[Array]:
    products = (first[:, :, None] * second[:, None]).reshape(len(first), -1)
    return [
        _trace(products, time, decay) / _trace(np.ones((len(first), 1)), time, decay) for decay in _TRACE_DECAYS[1:]
    ]
