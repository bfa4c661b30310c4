"""Environments whose closure is known by construction."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial import hermite_e

from closure_theory.data import Episodes
from closure_theory.numerics.checks import Array, Seed, as_count, as_finite, as_number, check_choice

_WARP = 0.35
_BLOB_RADIUS = 0.08
_BLOB_CENTRES = ((2, 2), (6, 6), (2, 6), (6, 2), (4, 4), (4, 1), (4, 7), (1, 4), (7, 4))
_HERMITE_TERMS = 40
# Each has unit variance on a standard normal input.
_LIFTS: dict[str, Callable[[Array], Array]] = {
    "linear": lambda x: x,
    "warp": lambda x: x * (1 + _WARP * x * x) / math.sqrt(1 + 6 * _WARP + 15 * _WARP**2),
    "cube": lambda x: x * x * x / math.sqrt(15),
    "tanh": lambda x: np.tanh(x) / 0.627928730,
}
_MIXED = ("linear", "cube", "tanh")


@dataclass(frozen=True)
class Testbed:
    """Independent AR(1) coordinates of unit variance, the closure and then the distractors, seen through a lift.

    Make one with `blobs`, `vectors` or `planted`. An observation is `features(state) @ basis`.

    Args:
        kind: "blobs" draws frames. "vectors" gives each coordinate an orthogonal direction. "planted" mixes the
            closure into every channel before the lift, so that the observations lie on a curved surface.
        closure: The rank of the closure.
        distractors: The number of distractor coordinates, which are never lifted.
        size: The side of a frame, or the length of a vector.
        amplitude: The peak of a blob, or the root mean square of a closure coordinate's pattern.
        distractor_amplitude: The root mean square of a distractor's pattern.
        persistence: The closure's autocorrelation at lag one, for all coordinates or for each.
        distractor_persistence: The same for the distractors.
        lift: "linear", "warp" (a mild cubic), "cube", "tanh", or "mixed" (linear, cube and tanh in turn).
    """

    __test__ = False

    kind: str = "blobs"
    closure: int = 4
    distractors: int = 4
    size: int = 64
    amplitude: float = 0.2
    distractor_amplitude: float = 0.15
    persistence: float | Sequence[float] = 0.95
    distractor_persistence: float = 0.5
    lift: str = "warp"

    def __post_init__(self) -> None:
        check_choice(self.kind, "kind", ("blobs", "vectors", "planted"))
        check_choice(self.lift, "lift", (*_LIFTS, "mixed"))
        for name, least in (("closure", 1), ("distractors", 0), ("size", 8 if self.kind == "blobs" else 1)):
            object.__setattr__(self, name, as_count(getattr(self, name), name, minimum=least))
        as_number(self.amplitude, "amplitude", low=0, exclusive=True)
        as_number(self.distractor_amplitude, "distractor_amplitude", low=0, exclusive=True)
        if np.shape(self.persistence) not in ((), (self.closure,)):
            raise ValueError(f"persistence must be one number or {self.closure}, found {self.persistence}")
        for value in self.autocorrelations:
            as_number(value, "persistence", low=-1, high=1, exclusive=True)
        if self.kind == "blobs" and self.closure > len(_BLOB_CENTRES):
            raise ValueError(f"closure must be at most {len(_BLOB_CENTRES)} for blobs, found {self.closure}")
        if self.kind != "blobs" and self.size < self.coordinates:
            raise ValueError(f"size must be at least closure + distractors = {self.coordinates}, found {self.size}")

    @property
    def coordinates(self) -> int:
        return self.closure + self.distractors

    @property
    def observation_shape(self) -> tuple[int, ...]:
        return (self.size, self.size, 1) if self.kind == "blobs" else (self.size,)

    @functools.cached_property
    def autocorrelations(self) -> Array:
        """The diagonal of the state's transition matrix."""
        closure = np.broadcast_to(self.persistence, self.closure)
        return np.concatenate([closure, np.full(self.distractors, self.distractor_persistence)]).astype(float)

    @functools.cached_property
    def basis(self) -> Array:
        """The pattern that each feature adds to the observation, (features, channels)."""
        if self.kind == "blobs":
            signal, noise = _blobs(self.closure, self.size), _fields(self.distractors, self.size)
        else:
            directions = _orthonormal_rows(self.coordinates, self.size, seed=0)
            signal, noise = np.split(math.sqrt(self.size) * directions, [self.closure])
            signal = np.eye(self.size) if self.kind == "planted" else signal
        return np.vstack([self.amplitude * signal, self.distractor_amplitude * noise])

    def states(self, episodes: int, length: int, rng: Seed = 0) -> Array:
        """Stationary trajectories, (episodes, length, coordinates)."""
        states = np.random.default_rng(rng).standard_normal((length, episodes, self.coordinates))
        states[1:] *= np.sqrt(1 - self.autocorrelations**2)
        for before, after in itertools.pairwise(states):
            after += self.autocorrelations * before
        return states.swapaxes(0, 1)

    def features(self, states: Array) -> Array:
        """The lifted closure and the distractors: the weights of the rows of `basis`."""
        return self._lifted(states @ self._mixing)

    def episodes(self, episodes: int, length: int, rng: Seed = 0) -> Episodes:
        """Rendered episodes, with the closure as their query."""
        states = self.states(as_count(episodes, "episodes"), as_count(length, "length"), rng)
        observations = self.features(states).astype(np.float32) @ self.basis.astype(np.float32)
        frame_shape = self.observation_shape if self.kind == "blobs" else None
        return Episodes(list(observations), query=list(states[..., : self.closure]), frame_shape=frame_shape)

    def target_rows(self, targets: Any) -> Array:
        """A head's targets, which are a count of closure coordinates or rows of weights, as rows over the state."""
        if isinstance(targets, str):
            raise TypeError(
                f"on a testbed, a head's targets are a number of coordinates or a matrix; found {targets!r}"
            )
        if np.ndim(targets) == 0:
            if as_count(targets, "targets", minimum=0) > self.closure:
                raise ValueError(f"targets must be at most the closure's {self.closure} coordinates, found {targets}")
            return np.eye(int(targets), self.coordinates)
        rows = np.atleast_2d(as_finite(targets, "targets"))
        if rows.ndim > 2 or rows.shape[1] not in (self.closure, self.coordinates):
            raise ValueError(
                f"targets must have {self.closure} or {self.coordinates} columns, found shape {rows.shape}"
            )
        return np.pad(rows, ((0, 0), (0, self.coordinates - rows.shape[1])))

    def moments(self) -> tuple[Array, Array]:
        """The exact covariance of the observation, and that of the state with it, for `predict_allocation`.

        They are in an orthonormal basis of the observations' span, which keeps them small, and scaled so that a
        sum of squares there is a mean over channels.
        """
        nodes, weights = hermite_e.hermegauss(4 * _HERMITE_TERMS)
        lifted = self._lifted(np.tile(nodes[:, None], len(self.basis)))
        norms = np.sqrt([float(math.factorial(n)) for n in range(_HERMITE_TERMS)])
        series = (hermite_e.hermevander(nodes, _HERMITE_TERMS - 1) / norms).T * weights / weights.sum() @ lifted
        # Mehler's formula: term n of two lifts covaries as the nth power of their inputs' correlation.
        correlation = self._mixing.T @ self._mixing
        covariance = sum(np.outer(term, term) * correlation**n for n, term in enumerate(series))
        span = np.transpose(np.linalg.qr(self.basis.T, mode="r")) / math.sqrt(self.basis.shape[1])
        return span.T @ covariance @ span, (self._mixing * series[1]) @ span

    @functools.cached_property
    def _mixing(self) -> Array:
        """From the state to the lifts' inputs, each of unit variance."""
        if self.kind != "planted":
            return np.eye(self.coordinates)
        mixing = np.zeros((self.coordinates, self.size + self.distractors))
        mixing[: self.closure, : self.size] = _orthonormal_rows(self.closure, self.size, seed=1)
        mixing[self.closure :, self.size :] = np.eye(self.distractors)
        return mixing / np.linalg.norm(mixing, axis=0)

    def _lifted(self, inputs: Array) -> Array:
        names = _MIXED if self.lift == "mixed" else (self.lift,)
        for start, name in enumerate(names):
            columns = slice(start, inputs.shape[-1] - self.distractors, len(names))
            inputs[..., columns] = _LIFTS[name](inputs[..., columns])
        return inputs


def blobs(**changes: Any) -> Testbed:
    """64 × 64 frames: four faint, slow blobs under four strong, quick fields. Keywords are those of `Testbed`."""
    return Testbed(**changes)


def vectors(**changes: Any) -> Testbed:
    """The same as vectors of 32 entries, with twelve distractors. Keywords are those of `Testbed`."""
    return dataclasses.replace(Testbed("vectors", distractors=12, size=32, amplitude=0.05), **changes)


def planted(rank: int, lift: str = "linear", **changes: Any) -> Testbed:
    """A closure of the given rank, mixed into 16 channels and then lifted, with no distractor."""
    base = Testbed("planted", distractors=0, size=16, amplitude=0.5, persistence=0.5, lift=lift)
    return dataclasses.replace(base, closure=rank, **changes)


def _orthonormal_rows(count: int, size: int, seed: int) -> Array:
    return np.linalg.qr(np.random.default_rng(seed).normal(size=(size, count)))[0].T


def _blobs(count: int, size: int) -> Array:
    centres = np.array(_BLOB_CENTRES[:count])[..., None] / 8
    profiles = np.exp(-(((np.arange(size) + 0.5) / size - centres) ** 2) / (2 * _BLOB_RADIUS**2))
    return (profiles[:, 0, :, None] * profiles[:, 1, None, :]).reshape(count, size * size)


def _fields(count: int, size: int) -> Array:
    """The lowest cosine modes but the constant one, of unit root mean square."""
    modes = sorted(itertools.product(range(size), repeat=2), key=lambda mode: math.hypot(*mode))[1 : count + 1]
    waves = np.cos(np.pi * np.reshape(modes, (-1, 2, 1)) * (np.arange(size) + 0.5) / size)
    fields = (waves[:, 0, :, None] * waves[:, 1, None, :]).reshape(count, size * size)
    return fields / np.sqrt((fields**2).mean(axis=1, keepdims=True))
