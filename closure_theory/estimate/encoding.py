"""From a role's raw columns to the centred features whose moments are taken."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from closure_theory.data.counters import find_counters
from closure_theory.data.episodes import MOST_CHOICES, listed
from closure_theory.estimate.lifts import Components, FeatureMap, Lift, indicators
from closure_theory.numerics.checks import EPS, SINGLE_EPS, Array, to_numpy, type_precision

_MOST_FEATURE_NUMBERS = 2**22
_RUN = 32


@dataclass(frozen=True, eq=False)
class Encoder:
    """Feature maps applied in turn, then a shift that keeps large offsets out of the sums of products.

    `rounding` is each feature's variance from the rounding of its input; nothing finer can be resolved.
    `inputs` are the names of the raw columns, if they had any.
    """

    role: str
    width: int
    maps: tuple[FeatureMap, ...]
    shift: Array
    rounding: Array
    names: tuple[str, ...]
    notes: tuple[str, ...]
    inputs: tuple[str, ...] | None = None

    def __call__(self, rows: NDArray[Any]) -> tuple[Array, NDArray[np.bool_]]:
        """The features of `rows`, and which rows are missing. Those hold zeros."""
        if rows.shape[1] != self.width:
            raise ValueError(f"{self.role} must have {self.width} columns throughout, found {rows.shape[1]}")
        for feature_map in self.maps:
            rows = _apply(feature_map, rows)
        features = rows - self.shift
        missing = _missing(features)
        features[missing] = 0.0
        return features, missing


@dataclass(frozen=True, eq=False)
class Draft:
    """An encoder in the making: the sample as the maps so far leave it. `joined[t]`: row t + 1 follows row t."""

    role: str
    width: int
    rows: Array
    joined: NDArray[np.bool_]
    names: tuple[str, ...]
    rounding: Array
    inputs: tuple[str, ...] | None
    maps: tuple[FeatureMap, ...] = ()
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, role: str, sample: Sequence[NDArray[Any]], inputs: tuple[str, ...] | None) -> "Draft":
        raw = np.concatenate(sample)
        width = raw.shape[1]
        if not width:
            raise ValueError(f"{role} has no numeric columns")
        names = _distinct(inputs or [f"{role}[{column}]" for column in range(width)])
        joined = np.ones(len(raw), dtype=bool)
        joined[np.cumsum([len(stretch) for stretch in sample]) - 1] = False
        rows, joined = _complete(raw.astype(np.float64, copy=False), joined, role, names)
        return cls(role, width, rows, joined, names, _rounding(rows, type_precision(raw)), inputs)

    def without_counters(self) -> "Draft":
        counters = find_counters(self.rows, self.joined[:-1])
        if not counters.any():
            return self
        dropped = listed([name for name, counter in zip(self.names, counters, strict=True) if counter])
        if counters.all():
            raise ValueError(f"{self.role} holds only counters or dates ({dropped}); keep_counters=True uses them")
        kept = np.flatnonzero(~counters)
        draft = self._mapped(partial(np.take, indices=kept, axis=1), [self.names[column] for column in kept])
        note = f"Left out of the {self.role} as a counter or date: {dropped}."
        return replace(draft, rounding=self.rounding[kept], notes=(*self.notes, note))

    def reduced(self, components: Components, rng: np.random.Generator) -> "Draft":
        if components.count >= len(self.names):
            return self
        draft = self._mapped(*components.fit(self.rows, self.names, rng))
        variance = self.rows.var(axis=0).sum()
        share = draft.rows.var(axis=0).sum() / variance if variance else 1.0
        note = (
            f"The {len(self.names):,} columns of the {self.role} are reduced to {len(draft.names)} principal "
            f"components, which hold {share:.1%} of their variance; reduce= sets the number."
        )
        return replace(draft, rounding=draft.rounding + self.rounding.max(), notes=(*self.notes, note))

    def lifted(self, lift: Lift | FeatureMap | None, rng: np.random.Generator) -> "Draft":
        if lift is None:
            return self
        draft = self._mapped(*lift.fit(self.rows, self.names, rng)) if isinstance(lift, Lift) else self._mapped(lift)
        # The features cannot be finer, relative to their spread, than the coarsest column behind them.
        variances = self.rows.var(axis=0)
        coarseness = np.max(self.rounding / np.where(variances > self.rounding, variances, np.inf))
        return replace(draft, rounding=draft.rounding + coarseness * draft.rows.var(axis=0))

    def with_choices(self) -> "Draft":
        """Indicators beside each column that takes a few whole values, so that their order does not matter."""
        whole = (self.rows == np.round(self.rows)).all(axis=0)
        levels = [np.unique(column) if ok else column[:0] for column, ok in zip(self.rows.T, whole, strict=True)]
        # With the constant and the column itself, all but two indicators span every function of it.
        levels = [values[2:] if len(values) <= MOST_CHOICES else values[:0] for values in levels]
        feature_map, labels = indicators(levels, self.names)
        if not labels:
            return self
        discrete = listed([name for name, values in zip(self.names, levels, strict=True) if len(values)])
        draft = self._mapped(partial(_beside, feature_map), [*self.names, *labels])
        return replace(draft, notes=(*self.notes, f"Read as discrete choices: {discrete}."))

    def encoder(self) -> Encoder:
        shift = self.rows.mean(axis=0)
        return Encoder(self.role, self.width, self.maps, shift, self.rounding, self.names, self.notes, self.inputs)

    def _mapped(self, feature_map: FeatureMap, names: Sequence[str] | None = None) -> "Draft":
        width = len(names) if names else _apply(feature_map, self.rows[:_RUN]).shape[1]
        # Many features of many rows would not fit in memory, so only some runs of the sample go on.
        kept = np.arange(len(self.rows)) // _RUN % (1 + len(self.rows) * width // _MOST_FEATURE_NUMBERS) == 0
        rows, joined = (self.rows, self.joined) if kept.all() else _only(kept, self.rows, self.joined)
        names = tuple(names or (f"feature {column}" for column in range(width)))
        rows, joined = _complete(_apply(feature_map, rows), joined, f"the lift of the {self.role}", names)
        maps = (*self.maps, feature_map)
        return replace(self, rows=rows, joined=joined, names=names, rounding=_rounding(rows, EPS), maps=maps)


def _apply(feature_map: FeatureMap, rows: NDArray[Any]) -> Array:
    """The map of the complete rows, which it gets as a copy, and NaN for the others."""
    complete = ~_missing(rows)
    given = rows[complete].astype(np.float64, copy=False) if complete.any() else np.ones((1, rows.shape[1]))
    mapped = to_numpy(feature_map(given), "the result of lift")
    if mapped.shape[:1] != given.shape[:1] or not mapped.size:
        raise ValueError(f"lift must return one row of features a step: shape {given.shape} became {mapped.shape}")
    mapped = mapped.reshape(len(given), -1).astype(np.float64, copy=False)
    if complete.all():
        return mapped
    features = np.full((len(rows), mapped.shape[1]), np.nan)
    features[complete] = mapped
    return features


def _distinct(names: Sequence[str]) -> tuple[str, ...]:
    repeated = {name for name, count in Counter(names).items() if count > 1}
    return tuple(f"{name}[{column}]" if name in repeated else name for column, name in enumerate(names))


def _beside(feature_map: FeatureMap, rows: Array) -> Array:
    return np.hstack([rows, feature_map(rows)])


def _missing(rows: NDArray[Any]) -> NDArray[np.bool_]:
    finite = np.isfinite(rows)
    return np.zeros(len(rows), dtype=bool) if finite.all() else ~finite.all(axis=1)


def _complete(
    rows: Array, joined: NDArray[np.bool_], role: str, names: Sequence[str]
) -> tuple[Array, NDArray[np.bool_]]:
    complete = ~_missing(rows)
    if complete.all():
        return rows, joined
    if not complete.any():
        emptiest = names[np.isfinite(rows).sum(axis=0).argmin()]
        raise ValueError(f"every row of {role} has a missing value, most often in {emptiest}; leave that column out")
    return _only(complete, rows, joined)


def _only(kept: NDArray[np.bool_], rows: Array, joined: NDArray[np.bool_]) -> tuple[Array, NDArray[np.bool_]]:
    return rows[kept], (joined & np.roll(kept, -1))[kept]


def _rounding(rows: Array, stored_precision: float) -> Array:
    """A safe bound on the variance of each column's rounding error."""
    rows = rows[:: 1 + len(rows) // 512]
    with np.errstate(over="ignore"):
        # Values that came from float32 keep its error after they are widened.
        single = (rows.astype(np.float32) == rows).all(axis=0)
    relative = np.maximum(stored_precision, np.where(single, SINGLE_EPS, EPS))
    relative[(rows == np.round(rows)).all(axis=0)] = EPS
    return np.mean((relative * rows) ** 2, axis=0) / 2
