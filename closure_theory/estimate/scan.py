"""One pass over the data, in batches of bounded size, that leaves the moments of consecutive blocks of windows."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from closure_theory.estimate.encoding import Encoder
from closure_theory.estimate.moments import BLOCKS, Moments, regroup
from closure_theory.estimate.sources import Piece, cut, steps
from closure_theory.estimate.window import Window
from closure_theory.numerics.checks import Array

Flags = NDArray[np.bool_]
_BATCH_NUMBERS = 2**17
_FEWEST_BATCH_ROWS = 256


@dataclass(eq=False)
class Scan:
    """Blocks of windows in the order of the data, and counts of rows, episodes and what could not be used."""

    blocks: list[Moments] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)

    @classmethod
    def joined(cls, *scans: "Scan") -> "Scan":
        blocks = [block for scan in scans for block in scan.blocks]
        return cls(regroup(blocks, 2 * BLOCKS), sum((scan.counts for scan in scans), Counter()))

    def add(self, tracks: Sequence[Array], lags: Sequence[int], starts: NDArray[np.intp]) -> None:
        """Append windows, in blocks that grow with the count so far: the final count is not known."""
        self.counts["windows"] += len(starts)
        # Later blocks are cut finer, so that regrouping can still even them out.
        size = -(-self.counts["windows"] // (2 * BLOCKS if self.blocks else BLOCKS))
        while len(starts):
            unfilled = [self.blocks.pop()] if self.blocks and self.blocks[-1].count < size else []
            room = size - sum(block.count for block in unfilled)
            taken, starts = starts[:room], starts[room:]
            block = Moments.of_windows(tracks, lags, taken)
            self.blocks.append(Moments.merged([*unfilled, block]) if unfilled else block)
            if len(self.blocks) > 3 * BLOCKS:
                self.blocks = regroup(self.blocks, 2 * BLOCKS)


@dataclass(frozen=True, eq=False)
class Plan:
    """How rows become windows: an encoder by role, and the window's layout."""

    encoders: Mapping[str, Encoder]
    window: Window

    @property
    def rounding(self) -> Array:
        """The rounding variance of each column of the window."""
        pairs = zip(self.encoders.values(), self.window.lags, strict=True)
        return np.concatenate([np.tile(encoder.rounding, lags) for encoder, lags in pairs])

    def scan(
        self,
        pieces: Iterable[Piece],
        *,
        contiguous: bool = False,
        mid_episode: tuple[bool, bool] = (False, False),
        advance: Callable[[int], Any] = lambda rows: None,
    ) -> Scan:
        """Read the pieces, which are episodes or, if `contiguous`, consecutive parts of one.

        `mid_episode` says whether the episode began before the first piece, and whether it goes on after the last.
        """
        scan, span = Scan(), self.window.steps - 1
        carried: list[NDArray[Any]] = []
        ended = not mid_episode[0]
        for batch, ends in self._batches(pieces, contiguous, not mid_episode[1], scan.counts):
            arrays = self._encode(batch, np.append(ended, ends[:-1]), ends, scan.counts)
            if carried:
                arrays = [np.concatenate(pair) for pair in zip(carried, arrays, strict=True)]
            carried, ended = [array[-span:] for array in arrays], ends[-1]
            no_entry, no_exit, *tracks = arrays
            breaks = np.append(0, np.cumsum(no_exit[:-1] | no_entry[1:]))
            starts = np.flatnonzero(breaks[span:] == breaks[:-span])
            if not self.window.shared:
                tracks[1] = tracks[1][self.window.past :]
            scan.add(tracks, self.window.lags, starts)
            advance(len(ends))
        return scan

    def _encode(self, batch: Piece, begins: Flags, ends: Flags, counts: Counter[str]) -> list[NDArray[Any]]:
        """The rows that no window may step into, those that none may step out of, and the tracks."""
        tracks, missing = {}, {}
        for role, encoder in self.encoders.items():
            tracks[role], missing[role] = encoder(batch.get(role, batch["observations"]))
        none = np.zeros(len(ends), dtype=bool)
        # No window uses an episode's first query or its last action, so fillers there are not missing values.
        lost = missing["observations"] | (missing.get("query", none) & ~begins)
        no_action = missing.get("actions", none) & ~ends
        counts["missing"] += int(np.count_nonzero(lost | no_action))
        return [lost, lost | no_action | ends, *tracks.values()]

    def _batches(
        self, pieces: Iterable[Piece], contiguous: bool, closed: bool, counts: Counter[str]
    ) -> Iterator[tuple[Piece, Flags]]:
        """Short pieces joined and long ones cut, with a flag on each episode's last row."""
        widths = [max(encoder.width, len(encoder.names)) for encoder in self.encoders.values()]
        size = max(_FEWEST_BATCH_ROWS, _BATCH_NUMBERS // sum(widths), 4 * self.window.steps)
        batch: dict[str, Array] = {}
        ends, filled = np.zeros(size, dtype=bool), 0
        for piece in pieces:
            length, start = steps(piece), 0
            counts["rows"] += length
            if not contiguous:
                counts["episodes"] += 1
                counts["short"] += length < self.window.steps
            batch = batch or {role: np.empty((size, values.shape[1])) for role, values in piece.items()}
            while start < length:
                if filled == size:
                    yield batch, ends
                    ends, filled = np.zeros(size, dtype=bool), 0
                taken = min(length - start, size - filled)
                for role, values in piece.items():
                    batch[role][filled : filled + taken] = values[start : start + taken]
                start, filled = start + taken, filled + taken
                ends[filled - 1] = start == length and not contiguous
        if filled:
            ends[filled - 1] |= closed
            yield cut(batch, 0, filled), ends[:filled]
