"""Batches of windows from logged episodes."""

import zlib
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from closure_theory import data as episode_data
from closure_theory.data.episodes import Episodes, as_episodes
from closure_theory.data.matching import aligned
from closure_theory.numerics.checks import Array
from closure_train.models.heads import Standardiser
from closure_train.models.rssm import RSSM
from closure_train.objective import NEGLIGIBLE_DISCOUNT, Head, discounted_sums
from closure_train.recipe import Recipe
from closure_train.sources import Batch, Source

Arrays = Sequence[NDArray[Any]]

_CHUNK_ENTRIES = 2**22
_EPS = float(np.finfo(np.float32).eps)
# A column that single precision cannot resolve is a constant with rounding noise, unless it varies by this much.
_REAL_SPREAD = 0.01


def checked_episodes(data: Any) -> Episodes:
    """`Episodes`, whatever `load_episodes` reads, or bare observations, as episodes that a model can read."""
    first = data[0] if isinstance(data, list | tuple) and data else data
    if isinstance(first, str | PathLike | Mapping) or hasattr(first, "columns"):
        data = episode_data.load_episodes(data)
    if not isinstance(data, Episodes):
        shape = tuple(getattr(first, "shape", ()))[1 if first is not data else 2 :]
        data = Episodes(as_episodes(data, "data"), frame_shape=shape if len(shape) > 1 else None)
    observations = as_episodes(data.observations, "observations")
    if not observations[0].shape[1] or not all(map(len, observations)):
        raise ValueError("observations must have at least one column, and every episode at least one step")
    _require_finite(observations, "observations")
    actions = None if data.actions is None else _aligned(data.actions, observations, "actions")
    actions = actions if actions and actions[0].shape[1] else None
    _require_finite([episode[:-1] for episode in actions or []], "actions")
    return Episodes(**{**vars(data), "observations": observations, "actions": actions})


def windows(arrays: Arrays, chosen: Sequence[int], starts: Sequence[int], length: int, fill: float = 0) -> NDArray[Any]:
    """(windows, length, columns) in single precision, with `fill` past the end of an episode."""
    result = np.full((len(chosen), length, arrays[0].shape[1]), fill, np.float32)
    for row, episode, start in zip(result, chosen, starts, strict=True):
        part = arrays[episode][start : start + length]
        row[: len(part)] = part
    return result


class EpisodeSource(Source):
    """Every step is drawn about equally often. Episodes shorter than a window are padded, not dropped."""

    def __init__(self, episodes: Episodes, recipe: Recipe, heads: Mapping[str, Head]) -> None:
        super().__init__(recipe, heads)
        self._episodes = episodes
        self._lengths = np.array([len(episode) for episode in episodes.observations])
        self._ends = np.cumsum(self._lengths)
        self.observation_shape = _observation_shape(episodes)
        if episodes.actions is not None:
            self.actions = episodes.actions[0].shape[1]
            if episodes.discrete_actions:
                columns = enumerate(np.concatenate(episodes.actions).T.astype(float))
                self.action_choices = tuple((i, float(v)) for i, c in columns for v in np.unique(c[~np.isnan(c)]))
        self._targets = {name: _targets(episodes, head, name) for name, head in heads.items()}
        self._target_units = {
            name: self._units(targets, f"the targets of {name!r}") for name, targets in self._targets.items()
        }
        for name, targets in self._targets.items():
            offset, scale = self._target_units[name]
            self._declare(name, len(offset), np.nanmax(np.abs(np.concatenate(targets) - offset) / scale) or 1.0)
        self.fingerprint = zlib.crc32(self._lengths.astype("<i8").data)
        for arrays in (episodes.observations, episodes.actions or [], *self._targets.values()):
            for array in arrays:
                self.fingerprint = zlib.crc32(np.ascontiguousarray(array).data, self.fingerprint)

    def sequences(self, rng: np.random.Generator) -> Batch:
        length = min(self.recipe.length, int(self._lengths.max()))
        chosen = np.searchsorted(self._ends, rng.integers(self._ends[-1], size=self.recipe.batch), side="right")
        starts = rng.integers(np.maximum(self._lengths[chosen] - length, 0) + 1)
        where = chosen.tolist(), starts.tolist(), length
        batch = {f"targets/{name}": windows(targets, *where, np.nan) for name, targets in self._targets.items()}
        batch["observations"] = windows(self._episodes.observations, *where)
        if self._episodes.actions is not None:
            batch["actions"] = windows(self._episodes.actions, *where, np.nan)
        if self._lengths.min() < length:
            batch["valid"] = np.arange(length) < self._lengths[chosen, None]
            # Zeros could lie far outside the data, so the padding repeats a real observation.
            batch["observations"] = np.where(
                batch["valid"][..., None], batch["observations"], batch["observations"][:, :1]
            )
        return batch

    def model(self) -> RSSM:
        model = super().model()
        # A frame's pixels keep their order, and their names would swell the checkpoint.
        roles = ("observations", "actions") if len(self.observation_shape) == 1 else ("actions",)
        model.columns = {role: self._episodes.names.get(role, ()) for role in roles}
        _set_units(model.observation_units, *self._observation_units())
        if self._episodes.actions is not None and not self.action_choices:
            _set_units(model.action_units, *self._units(self._episodes.actions, "actions"))
        for name, units in self._target_units.items():
            _set_units(model.readout(name).units, *units)
        return model

    def _units(self, arrays: Arrays, name: str) -> tuple[Array, Array]:
        mean, variance = _moments(arrays, name)
        if self.recipe.standardise == "none":
            return np.zeros_like(mean), np.ones_like(mean)
        return mean, _scale(variance, mean)

    def _observation_units(self) -> tuple[Array | float, Array | float]:
        observations, frames = self._episodes.observations, len(self.observation_shape) > 1
        if frames and (self.recipe.layers == "dreamer" or self.recipe.standardise == "none"):
            low, high = min(float(o.min()) for o in observations), max(float(o.max()) for o in observations)
            low, high = (0.0, 255.0) if observations[0].dtype == np.uint8 else (low, high)
            return (low + high) / 2, high - low or 1.0
        if self.recipe.standardise == "global" or frames:
            mean, variance = _moments(observations, "observations")
            return mean, float(np.sqrt(variance.mean())) or 1.0
        return self._units(observations, "observations")


def _observation_shape(episodes: Episodes) -> tuple[int, ...]:
    """Frames as (height, width, colours). Those too small for 8 × 8 patches, or of another layout, are vectors."""
    shape = episodes.frame_shape or ()
    shape = (*shape, 1) if len(shape) == 2 else shape
    if len(shape) == 3 and shape[0] < min(shape[1:]) and shape[0] <= 16:
        # Colours first: the planes are stacked into one tall frame, which needs no copy.
        shape = (shape[0] * shape[1], shape[2], 1)
    return shape if len(shape) == 3 and min(shape[:2]) >= 16 else (episodes.observations[0].shape[1],)


def _targets(episodes: Episodes, head: Head, name: str) -> list[Array]:
    given = head.targets
    if isinstance(given, str) and given in ("reward", "query"):
        found = episodes.rewards if given == "reward" else episodes.query
        if found is None:
            raise ValueError(f"the head {name!r} predicts the {given}, and the episodes have none")
    elif hasattr(given, "valid"):
        found = [np.where(valid[:, None], rows, np.nan) for rows, valid in zip(given.targets, given.valid, strict=True)]
    elif np.isscalar(given):
        raise ValueError(
            f"on episodes, a head's targets are 'query', 'reward', suggested targets or arrays; found {given!r}"
        )
    else:
        found = given
    targets = [rows.astype(float) for rows in _aligned(found, episodes.observations, f"the head {name!r}")]
    if isinstance(given, str) and given == "reward":
        targets = [np.vstack([np.full_like(rows[:1], np.nan), rows]) for rows in targets]
    if head.discounts is not None:
        discounts = head.discount_columns(targets[0].shape[1])
        ended = [flags.any() for flags in episodes.terminals] if episodes.terminals else [False] * len(targets)
        targets = [_values(rows, discounts, bool(end)) for rows, end in zip(targets, ended, strict=True)]
    targets = [rows[: len(observed)] for rows, observed in zip(targets, episodes.observations, strict=True)]
    everything = np.concatenate(targets)
    if not everything.shape[1]:
        raise ValueError(f"the head {name!r} has no targets, as when none was suggested; train without it")
    if np.isinf(everything).any():
        raise ValueError(f"the targets of {name!r} must be finite, or NaN where unknown; found an infinity")
    if (unknown := np.isnan(everything).all(axis=0)).any():
        cause = "" if head.discounts is None else ": the episodes are cut off too soon for its discount, so lower it"
        raise ValueError(f"target {int(unknown.argmax())} of {name!r} is unknown at every step{cause}")
    return targets


def _values(rewards: Array, discounts: Array, terminated: bool) -> Array:
    """Sampled returns. Where an episode was only cut off, those that would miss much of their sum are unknown."""
    known = np.flatnonzero(~np.isnan(rewards).all(axis=1))
    steps = known[-1] + 1 if len(known) else 0
    values = np.full((len(rewards), len(discounts)), np.nan)
    values[:steps] = discounted_sums(rewards[:steps], discounts)
    if not terminated:
        values[:steps][discounts ** np.arange(steps, 0, -1)[:, None] > NEGLIGIBLE_DISCOUNT] = np.nan
    return values


def _aligned(values: Any, observations: Arrays, name: str) -> list[NDArray[Any]]:
    return aligned({"observations": observations, name: as_episodes(values, name)})[name]


def _require_finite(arrays: Arrays, name: str) -> None:
    for index, array in enumerate(arrays):
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            step, column = np.argwhere(~np.isfinite(array))[0]
            raise ValueError(
                f"{name} must be finite, found {array[step, column]} in episode {index} at step {step}, column {column}"
            )


def _moments(arrays: Arrays, name: str) -> tuple[Array, Array]:
    """Each column's mean and variance without its NaNs, in chunks, because frames may fill the memory as bytes."""
    rows = max(1, _CHUNK_ENTRIES // arrays[0].shape[1])
    chunks = [array[start : start + rows] for array in arrays for start in range(0, len(array), rows)]
    count = np.maximum(sum((chunk == chunk).sum(axis=0) for chunk in chunks), 1)
    mean = sum(np.nansum(chunk, axis=0, dtype=float) for chunk in chunks) / count
    variance = sum(np.nansum((chunk - mean) ** 2, axis=0) for chunk in chunks) / count
    _require_resolved(mean, np.sqrt(variance), name)
    return mean, variance


def _require_resolved(mean: Array, spread: Array, name: str) -> None:
    if (lost := (spread > _REAL_SPREAD) & (spread < 4 * _EPS * np.abs(mean))).any():
        column = lost.argmax()
        raise ValueError(
            f"column {column} of {name} varies by {spread[column]:.3g} around {mean[column]:.9g}, which the model's "
            "single precision cannot resolve; subtract its mean, or leave it out"
        )


def _scale(variance: Array, mean: Array) -> Array:
    """Standard deviations, but 1 for a column that is constant in single precision."""
    spread = np.sqrt(variance)
    return np.where(spread > _EPS * np.abs(mean), spread, 1.0)


def _set_units(units: Standardiser, offset: Array | float, scale: Array | float) -> None:
    units.offset[:], units.scale[:] = torch.as_tensor(offset), torch.as_tensor(scale)
