"""Latents that hold a known number of a closure's directions."""

from dataclasses import dataclass

import numpy as np
import scipy.signal

from closure_theory.numerics.checks import Array

COORDINATES = 4


def slow_series(rng: np.random.Generator, episodes: int, steps: int, columns: int, pole: float) -> Array:
    """Independent stationary AR(1) series of unit variance, as (episodes, steps, columns)."""
    shocks = rng.standard_normal((episodes, steps, columns))
    shocks[:, 1:] *= np.sqrt(1 - pole**2)
    return scipy.signal.lfilter([1], [1, -pole], shocks, axis=1)


def rotation(rng: np.random.Generator, size: int) -> Array:
    return np.linalg.qr(rng.standard_normal((size, size)))[0]


@dataclass(frozen=True)
class Planted:
    """A latent that holds random directions of a four-coordinate closure, with nuisance as slow as the closure.

    A continuous latent is a rotation of the held directions, at R² `strength`, and nuisance up to `width`.
    With `classes`, the latent is sampled one-hot groups that each encode one held direction or one nuisance.
    """

    episodes: int
    steps: int
    width: int
    pole: float
    strength: float = 0.8
    classes: int = 0

    def draw(self, rank: int, rng: np.random.Generator) -> tuple[np.ndarray, Array]:
        """A latent of this `rank`, and its closure."""
        closure = slow_series(rng, self.episodes, self.steps, COORDINATES, self.pole)
        return self.encode(closure @ rotation(rng, COORDINATES)[:, :rank], rng), closure

    def encode(self, held: Array, rng: np.random.Generator) -> np.ndarray:
        """A latent of the unit-variance series `held`."""
        sources = slow_series(rng, self.episodes, self.steps, self.width // (self.classes or 1), self.pole)
        noise = rng.standard_normal(held.shape)
        sources[..., : held.shape[2]] = np.sqrt(self.strength) * held + np.sqrt(1 - self.strength) * noise
        if not self.classes:
            return sources @ rotation(rng, self.width)
        bins = np.digitize(sources, np.linspace(-2.5, 2.5, self.classes - 1))
        return np.eye(self.classes, dtype=np.float32)[rng.permutation(self.classes)[bins]].reshape(*bins.shape[:2], -1)
