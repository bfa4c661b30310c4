"""How a system's spectrum moves with the horizon."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from closure_theory.numerics.checks import as_number
from closure_theory.results import Result, Summary, counted
from closure_theory.spectrum.closure import closure_spectrum
from closure_theory.spectrum.single import SystemSpectrum, as_horizon
from closure_theory.spectrum.sources import after_model

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_HORIZONS = 10_000


@dataclass(frozen=True, eq=False, repr=False)
class HorizonSweep(Result):
    """One spectrum a horizon, ascending. `needed` counts the dimensions for `share` of the predictable variance."""

    spectra: tuple[SystemSpectrum, ...]
    share: float

    _derived = ("horizons", "ranks", "needed")

    @property
    def horizons(self) -> list[float]:
        return [spectrum.horizon for spectrum in self.spectra]

    @property
    def ranks(self) -> list[int]:
        return [spectrum.rank for spectrum in self.spectra]

    @property
    def needed(self) -> list[int]:
        return [spectrum.minimal_dimension(share=self.share) for spectrum in self.spectra]

    def summary(self) -> Summary:
        needed = self.needed
        table = {
            "horizon": self.horizons,
            "rank": self.ranks,
            "needed": needed,
            "whitened floor": [spectrum.floor for spectrum in self.spectra],
            "variance floor": [spectrum.variance_floor for spectrum in self.spectra],
        }
        since = max((i + 1 for i, count in enumerate(needed) if count != needed[-1]), default=0)
        verdict = f"{100 * self.share:g}% of the predictable variance takes {counted(needed[-1], 'dimension')}"
        if since < len(needed) - 1:
            verdict += f" from horizon {self.horizons[since]} on."
        else:
            verdict += " at the longest horizon; the count has not been seen to settle."
        return Summary("Closure by horizon", table, verdict, self.spectra[0].notes)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each correlation against the horizon."""
        from closure_theory.plots.spectrum import plot_sweep

        return plot_sweep(self, ax)


def horizon_sweep(
    A: Any, C: Any = None, horizons: Iterable[float] | None = None, *, share: float = 0.99, **options: Any
) -> HorizonSweep:
    """The closure spectrum of one system at several `horizons`. `options` are those of `closure_spectrum`."""
    C, horizons = after_model(A, C, horizons)
    if not isinstance(horizons, Iterable):
        raise TypeError(f"horizons must be a list such as [1, 10, 100], found {horizons!r}")
    listed = list(itertools.islice(horizons, _MOST_HORIZONS + 1))
    if not 0 < len(listed) <= _MOST_HORIZONS:
        raise ValueError(f"horizons must hold from 1 to {_MOST_HORIZONS:,} horizons")
    ascending = sorted(set(map(as_horizon, listed)))
    spectra = tuple(closure_spectrum(A, C, horizon, **options) for horizon in ascending)
    if not isinstance(spectra[0], SystemSpectrum):
        raise ValueError("a horizon sweep takes one system, not a stack")
    return HorizonSweep(spectra, as_number(share, "share", low=0, high=1))
