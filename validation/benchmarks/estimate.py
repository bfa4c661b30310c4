"""`estimate_closure` beside deeptime's VAMP, which gives the correlations but no rank and no held-out errors."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from deeptime.decomposition import VAMP
from numpy.lib.stride_tricks import sliding_window_view

from closure_theory import estimate_closure
from closure_theory.numerics.checks import Array
from validation.calibration.planted_series import oscillators
from validation.timing import Call, Comparison, best_seconds, compare, peak_megabytes

_VAMP_CHUNK_ROWS = 4096
_MEMORY_LIMIT_MB = 100


def run() -> Iterator[Comparison]:
    for case, (episodes, steps, channels, lags), targets in (
        ("1e4 rows", (1, 10_000, 8, 20), (4, None)),
        ("1e6 rows", (1, 1_000_000, 8, 20), (10, 2)),
        ("1,000 episodes of 200 rows", (1000, 200, 8, 20), (2, 2)),
        ("2,000 rows", (1, 2000, 2, 5), (None, None)),
        ("5e4 rows", (1, 50_000, 48, 8), (2, None)),
    ):
        yield from _beside_vamp(
            f"{case}, {channels} channels, {lags} + {lags} lags", _series(episodes, steps, channels), lags, targets
        )
    yield _memory_map()


def _series(episodes: int, steps: int, channels: int) -> list[Array]:
    rng = np.random.default_rng(0)
    states = oscillators(rng, 4, rng.standard_normal((episodes, steps, 4)))
    return list(states @ rng.standard_normal((4, channels)) + rng.standard_normal((episodes, steps, channels)))


def _beside_vamp(
    case: str, episodes: Sequence[Array], lags: int, targets: tuple[float | None, float | None]
) -> Iterator[Comparison]:
    found: dict[str, Any] = {}

    def kept(name: str, compute: Callable[[], Any]) -> Call:
        return lambda: found.update({name: compute()})

    def ours() -> Any:
        return estimate_closure(episodes, lags, past=lags, progress=False)

    correlations, with_rank, everything, peer = best_seconds(
        kept("ours", lambda: ours().correlations),
        lambda: ours().rank,
        lambda: ours().to_dict(),
        kept("peer", lambda: _vamp(episodes, lags)),
    )
    agreement = f"they agree to {np.abs(found['ours'] - found['peer']).max():.0e}"
    name, more = "deeptime VAMP", "the peer gives the correlations only"
    yield Comparison(f"correlations: {case}", correlations, name, peer, targets[0], agreement)
    yield Comparison(f"with the rank test: {case}", with_rank, name, peer, targets[1], more)
    yield Comparison(f"with the rank test and held-out errors: {case}", everything, name, peer, targets[1], more)


def _vamp(episodes: Sequence[Array], lags: int) -> Array:
    """VAMP fed stacked windows in chunks that fit the cache, which is its quickest use."""
    estimator = VAMP(lagtime=1, epsilon=1e-12)
    for episode in episodes:
        windows = sliding_window_view(episode.ravel(), lags * episode.shape[1])[:: episode.shape[1]]
        for start in range(0, len(windows) - lags, _VAMP_CHUNK_ROWS):
            future = np.ascontiguousarray(windows[start + lags : start + lags + _VAMP_CHUNK_ROWS])
            estimator.partial_fit((np.ascontiguousarray(windows[start : start + len(future)]), future))
    return np.asarray(estimator.fetch_model().singular_values)


def _memory_map() -> Comparison:
    with tempfile.TemporaryDirectory() as folder:
        mapped = np.lib.format.open_memmap(Path(folder) / "long.npy", "w+", np.float32, (10_000_000, 8))
        mapped.reshape(10, -1, 8)[:] = _series(1, 1_000_000, 8)[0]

        def whole() -> object:
            return estimate_closure(mapped, 20, past=20, progress=False).to_dict()

        peak = peak_megabytes(whole)
        verdict = "meets" if peak < _MEMORY_LIMIT_MB else "**misses**"
        note = f"{peak:.0f} MB of working memory ({verdict} {_MEMORY_LIMIT_MB} MB)"
        return compare("everything: 1e7 memory-mapped rows, 8 channels, 20 + 20 lags", whole, {}, note=note, budget=0.2)
