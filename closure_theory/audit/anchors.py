"""Errors measured at anchors, the transitions at which a model is tried, and their bootstrap over episodes."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from closure_theory.defaults import CONFIDENCE
from closure_theory.numerics.checks import Array
from closure_theory.results import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

DRAWS = 1000

_FEWEST_EPISODES = 10
_STRETCHES = 40
_MOST_UNITS = 1000


def anchor_units(episodes: Any, count: int) -> NDArray[np.intp]:
    """Number the independent unit of each anchor: its episode, or with few episodes its stretch of the recording."""
    ids = np.zeros(count) if episodes is None else np.ravel(episodes)
    if len(ids) != count:
        raise ValueError(f"episodes must give the episode of each of the {count:,} anchors, found {len(ids):,} entries")
    distinct, units = np.unique(ids, return_inverse=True)
    if len(distinct) >= _FEWEST_EPISODES:
        # Pooling episodes keeps units independent, and bounds the cost of the bootstrap.
        return units * min(len(distinct), _MOST_UNITS) // len(distinct)
    units[np.argsort(units, kind="stable")] = np.arange(count) * min(count, _STRETCHES) // count
    return units


def bootstrap_means(values: Array, units: NDArray[np.intp], rng: np.random.Generator) -> Array:
    """`DRAWS` means of `values`, each over units drawn with replacement."""
    sums, sizes = np.bincount(units, values), np.bincount(units)
    drawn = rng.integers(len(sizes), size=(DRAWS, len(sizes)))
    return sums[drawn].sum(axis=1) / sizes[drawn].sum(axis=1)


def central_interval(draws: Array) -> Array:
    return np.quantile(draws, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])


@dataclass(frozen=True, eq=False, repr=False)
class AnchorErrors(Result):
    """Named kinds of absolute error at each anchor, with their `means` and 95% bootstrap `intervals`."""

    _errors: Mapping[str, Array]
    _units: NDArray[np.intp]
    _seed: int

    _derived: ClassVar[tuple[str, ...]] = ("means", "intervals")

    @property
    def errors(self) -> Mapping[str, Array]:
        """Each kind of error at each anchor."""
        return self._errors

    @cached_property
    def means(self) -> dict[str, float]:
        return {name: float(values.mean()) for name, values in self._errors.items()}

    @cached_property
    def intervals(self) -> dict[str, Array]:
        draws = self.resampled_means(np.random.default_rng(self._seed))
        return {name: central_interval(means) for name, means in draws.items()}

    def resampled_means(self, rng: np.random.Generator) -> dict[str, Array]:
        """Bootstrap draws of each mean."""
        return {name: bootstrap_means(values, self._units, rng) for name, values in self._errors.items()}

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each mean error with its interval."""
        from closure_theory.plots.model_errors import plot_mean_errors

        return plot_mean_errors(self, ax)

    def _table(self) -> dict[str, Any]:
        intervals = [f"{low:.4g} to {high:.4g}" for low, high in self.intervals.values()]
        return {"error": list(self.means), "mean": list(self.means.values()), f"{CONFIDENCE:.0%} interval": intervals}
