"""Feature lifts: maps of one step's columns that make a nonlinear closure linear."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from closure_theory.numerics.axes import principal_axes
from closure_theory.numerics.checks import Array, as_count, as_number, check_choice

FeatureMap: TypeAlias = Callable[[Array], Any]
MOST_FEATURES = 8192


class Lift(ABC):
    """A feature map that is first fitted to a sample of the data."""

    @abstractmethod
    def fit(self, sample: Array, names: Sequence[str], rng: np.random.Generator) -> tuple[FeatureMap, list[str]]:
        """A function from (rows, columns) to (rows, features), and the features' names."""


@dataclass(frozen=True)
class Polynomial(Lift):
    """All products of up to `degree` standardised columns."""

    degree: int = 2

    def fit(self, sample: Array, names: Sequence[str], rng: np.random.Generator) -> tuple[FeatureMap, list[str]]:
        degree, width = as_count(self.degree, "degree"), sample.shape[1]
        _check_size(math.comb(width + degree, degree) - 1, self)
        # Column 0 is the constant, so each term of lower degree is padded with it.
        terms = np.array(list(itertools.combinations_with_replacement(range(width + 1), degree))[1:])
        labels = ["*".join(names[column - 1] for column in term if column) for term in terms]
        return partial(_monomials, *_mean_and_spread(sample), terms), labels


@dataclass(frozen=True)
class RandomFourier(Lift):
    """The columns and `features` random cosines of them, which approximate a Gaussian kernel.

    `bandwidth` is the kernel's width, as a multiple of the typical distance of a standardised row from the mean.
    """

    features: int = 64
    bandwidth: float = 1.0

    def fit(self, sample: Array, names: Sequence[str], rng: np.random.Generator) -> tuple[FeatureMap, list[str]]:
        count, width = as_count(self.features, "features"), sample.shape[1]
        _check_size(count, self)
        bandwidth = as_number(self.bandwidth, "bandwidth", low=0, exclusive=True) * math.sqrt(width)
        mean, spread = _mean_and_spread(sample)
        frequencies = rng.standard_normal((width, count)) / (bandwidth * spread[:, None])
        cosines = partial(_cosines, mean, frequencies, rng.uniform(0, 2 * np.pi, count))
        return cosines, [*names, *(f"fourier {index}" for index in range(count))]


@dataclass(frozen=True)
class OneHot(Lift):
    """One indicator for each value of each column. Values too rare to be in the sample share the all-zero code."""

    def fit(self, sample: Array, names: Sequence[str], rng: np.random.Generator) -> tuple[FeatureMap, list[str]]:
        levels = [np.unique(column) for column in sample.T]
        _check_size(sum(map(len, levels)), self)
        return indicators(levels, names)


@dataclass(frozen=True)
class Components(Lift):
    """The leading `count` principal components of a frame, in its own units."""

    count: int

    def fit(self, sample: Array, names: Sequence[str], rng: np.random.Generator) -> tuple[FeatureMap, list[str]]:
        mean = sample.mean(axis=0)
        basis = self.axes(sample - mean, rng)
        return partial(_projection, mean, basis), [f"component {index}" for index in range(basis.shape[1])]

    def axes(self, centred: Array, rng: np.random.Generator) -> Array:
        """The (columns, count) axes to keep."""
        return principal_axes(centred, self.count, rng)


_BY_NAME = {"polynomial": Polynomial(), "fourier": RandomFourier(), "one-hot": OneHot()}


def as_lift(lift: Any, name: str) -> Lift | FeatureMap | None:
    if isinstance(lift, str):
        check_choice(lift, name, _BY_NAME)
        return _BY_NAME[lift]
    if lift is None or isinstance(lift, Lift) or (callable(lift) and not isinstance(lift, type)):
        return lift
    raise TypeError(f"{name} must be a name, a function or a lift such as Polynomial(3), found {lift!r}")


def indicators(levels: Sequence[Array], names: Sequence[str]) -> tuple[FeatureMap, list[str]]:
    """A feature for each of the `levels` of each column."""
    columns = np.repeat(np.arange(len(levels)), [len(values) for values in levels])
    values = np.concatenate(levels)
    labels = [f"{names[column]}={value:.15g}" for column, value in zip(columns.tolist(), values, strict=True)]
    return partial(_equal, columns, values), labels


def _check_size(features: int, lift: Lift) -> None:
    if features > MOST_FEATURES:
        raise ValueError(
            f"{lift} would make {features:,} features and the limit is {MOST_FEATURES:,}; "
            "use fewer columns, reduce=, or another lift"
        )


def _mean_and_spread(sample: Array) -> tuple[Array, Array]:
    return sample.mean(axis=0), np.where(np.ptp(sample, axis=0) > 0, sample.std(axis=0), 1.0)


def _monomials(mean: Array, spread: Array, terms: NDArray[np.intp], rows: Array) -> Array:
    factors = np.hstack([np.ones((len(rows), 1)), (rows - mean) / spread])
    return reduce(np.multiply, (factors[:, column] for column in terms.T))


def _cosines(mean: Array, frequencies: Array, phases: Array, rows: Array) -> Array:
    return np.hstack([rows, np.cos((rows - mean) @ frequencies + phases)])


def _equal(columns: NDArray[np.intp], values: Array, rows: Array) -> Array:
    return (rows[:, columns] == values).astype(np.float64)


def _projection(mean: Array, basis: Array, rows: Array) -> Array:
    return (rows - mean) @ basis
