"""Line up the rows of several arrays, and split them so that no fold sees another's neighbours in time."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from closure_theory.data.episodes import as_episodes
from closure_theory.data.matching import aligned, as_one_episode_if_frames
from closure_theory.defaults import SPLITS
from closure_theory.numerics.axes import whitener
from closure_theory.numerics.checks import Array, as_count, as_finite, check_choice, type_precision
from closure_theory.numerics.rank import RANK_TOLERANCE
from closure_theory.numerics.ridge import variances
from closure_theory.results import counted

_COARSEST_ROUNDING = 1e-4
_FEWEST_ROWS_A_FOLD = 10
_UNITS_A_FOLD = 4
# The gap ends where the autocorrelations of the closure's directions sum to less than this.
_FORGOTTEN = 0.3
_ALIKE = 0.3


@dataclass(frozen=True, eq=False)
class Split:
    """How rows were held out: by whole "episodes", or in "blocks" of time with `gap` steps dropped between them.

    `fold` is each row's fold, or -1 in a gap. `unit` is its episode or stretch of time; intervals treat
    units as independent. `piece` is its episode or half of a block, within which autocorrelation is measured.
    """

    kind: str
    folds: int
    gap: int
    episodes: int
    steps: int
    fold: NDArray[np.intp] = field(repr=False)
    unit: NDArray[np.intp] = field(repr=False)
    piece: NDArray[np.intp] = field(repr=False)

    def describe(self) -> str:
        how = "whole episodes" if self.kind == "episodes" else f"blocks of time, {counted(self.gap, 'step')} apart"
        return f"Held out in {self.folds} folds of {how}."


def stack_rows(**named: Any) -> tuple[list[NDArray[Any]], NDArray[np.intp]]:
    """Each argument as one finite (rows, columns) array in its own dtype, and the lengths of the shared episodes."""
    episodes = aligned_episodes(named)
    lengths = np.array([len(part) for part in next(iter(episodes.values()))])
    return [_stacked(parts, name) for name, parts in episodes.items()], lengths[lengths > 0]


def aligned_episodes(named: dict[str, Any]) -> dict[str, list[NDArray[Any]]]:
    """Each entry as episodes of the same lengths. The second entry tells whether the first is episodes or groups."""
    (first, data), (second, other), *_ = named.items()
    named = named | {first: as_one_episode_if_frames(data, first, other, second)}
    return aligned({name: as_episodes(data, name) for name, data in named.items()})


def _stacked(parts: list[NDArray[Any]], name: str) -> NDArray[Any]:
    rows = parts[0] if len(parts) == 1 else np.concatenate(parts)
    if not rows.size:
        raise ValueError(f"{name} is empty: it has {counted(len(rows), 'step')} of {counted(rows.shape[1], 'column')}")
    if rows.dtype.kind == "f" and not np.isfinite(rows).all():
        for index, part in enumerate(parts):
            as_finite(part, f"{name}[{index}]" if len(parts) > 1 else name)
    return rows


def whitening(values: NDArray[Any]) -> Array:
    """The (columns, rank) map to uncorrelated directions of unit variance, leaving out what is only rounding."""
    mean, variance = values.mean(axis=0, dtype=np.float64), variances(values)
    centred = (values - mean) * np.isfinite(variance)
    rounding = type_precision(values) ** 2 * (1 + np.nan_to_num(mean**2 / variance).max())
    return whitener(centred.T @ centred / len(values), np.clip(rounding, RANK_TOLERANCE, _COARSEST_ROUNDING))


def autocovariances(series: Array, lags: int) -> Array:
    """The sums of x(t) x(t + lag) down each column, for lags 0 to `lags` − 1."""
    size = scipy.fft.next_fast_len(len(series) + lags, real=True)
    spectrum = scipy.fft.rfft(series.T, size)
    return scipy.fft.irfft(spectrum.real**2 + spectrum.imag**2, size)[:, :lags].T


def split_rows(
    lengths: NDArray[np.intp],
    targets: NDArray[Any],
    *,
    split: str,
    folds: int,
    gap: int | None,
    rng: np.random.Generator,
) -> Split:
    """Deal whole episodes to the folds if they fill them evenly; otherwise cut time into blocks with gaps."""
    check_choice(split, "split", SPLITS)
    folds = as_count(folds, "folds", minimum=3)
    gap = None if gap is None else as_count(gap, "gap", minimum=0)
    steps = int(lengths.sum())
    if steps < _FEWEST_ROWS_A_FOLD * folds:
        raise ValueError(
            f"Too few episodes or steps to hold any out: found {counted(steps, 'step')} in "
            f"{counted(len(lengths), 'episode')}, and {folds} folds need at least {_FEWEST_ROWS_A_FOLD * folds} steps"
        )
    if split == "episodes" and len(lengths) < folds:
        raise ValueError(
            f"Too few episodes to split by episode: found {len(lengths)}, and {folds} folds need one each. "
            "Record more, or pass split='blocks'"
        )
    white = (targets - targets.mean(axis=0, dtype=np.float64)) @ whitening(targets)
    if split == "auto":
        even = len(lengths) >= folds and lengths.max() <= 2 * steps / folds
        split = (
            "episodes" if even and not _consecutive(white, lengths) and not _side_by_side(white, lengths) else "blocks"
        )
    if split == "blocks":
        return _by_blocks(lengths, folds, _memory(white, steps // folds // 5) if gap is None else gap)
    # Longest first, so that the folds come out alike in size; ties fall at random.
    order = np.lexsort((rng.random(len(lengths)), -lengths))
    fold = np.repeat(np.argsort(order) % folds, lengths)
    episode = np.repeat(np.arange(len(lengths)), lengths)
    return Split("episodes", folds, 0, len(lengths), steps, fold, episode, episode)


def _consecutive(white: Array, lengths: NDArray[np.intp]) -> bool:
    """Whether each episode starts where the last one ended, as the chunks of one long recording do."""
    starts = np.cumsum(lengths) - lengths
    from_last_end = np.sum((white[starts[1:]] - white[starts[1:] - 1]) ** 2)
    from_last_start = np.sum((white[starts[1:]] - white[starts[:-1]]) ** 2)
    return bool(from_last_end < 0.5 * from_last_start)


def _side_by_side(white: Array, lengths: NDArray[np.intp]) -> bool:
    """Whether neighbouring episodes end alike, beyond chance, as overlapping windows and time-major batches do."""
    ends = white[np.cumsum(lengths) - 1]
    ends = ends - ends.mean(axis=0)
    return bool(np.sum(ends[1:] * ends[:-1]) > max(_ALIKE, 4 / len(ends) ** 0.5) * np.sum(ends**2))


def _memory(white: Array, longest: int) -> int:
    """The steps after which the closure has forgotten its past, and at most `longest`."""
    forgotten = autocovariances(white, longest + 2)[1:].sum(axis=1) < _FORGOTTEN * len(white)
    return int(forgotten.argmax()) if forgotten.any() else longest


def _by_blocks(lengths: NDArray[np.intp], folds: int, gap: int) -> Split:
    steps = int(lengths.sum())
    block = (steps - gap * (folds - 1)) / folds
    if block < _FEWEST_ROWS_A_FOLD // 2:
        raise ValueError(f"gap={gap} leaves too few of the {steps:,} steps for {folds} folds; pass a smaller gap")
    position, offset = np.divmod(np.arange(steps), block + gap)
    fold = np.where(offset < block, position, -1).astype(np.intp)
    units = int(np.clip(block // (2 * gap + 1), 1, _UNITS_A_FOLD))
    unit = (fold * units + offset * units // block).astype(np.intp)
    # Many episodes end up here only as chunks of one recording, or beside one that dwarfs them.
    episode = np.repeat(np.arange(len(lengths)), lengths) if len(lengths) < folds else 0
    piece = (2 * fold + 2 * offset // block + episode).astype(np.intp)
    return Split("blocks", folds, gap, len(lengths), steps, fold, unit, piece)
