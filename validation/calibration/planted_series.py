"""Logged series whose closure has a known rank."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.signal

from closure_theory.numerics.checks import Array
from validation.calibration.planted_latents import rotation, slow_series

CHANNELS = 4
_BURN_IN = 300


def oscillators(rng: np.random.Generator, rank: int, shocks: Array, weak: float | None = None) -> Array:
    """`rank` states driven by the first columns of the (episodes, steps, 4) `shocks`, of unit variance if those are.

    The first pair has pole radius 0.98, and the second a radius between 0.7 and 0.95; or, to make it `weak`,
    the radius 0.8 and that amplitude.
    """
    radii = np.array([0.98, 0.8 if weak else rng.uniform(0.7, 0.95)])
    poles = radii * np.exp(1j * rng.uniform([0.2, 1.5], [1.2, 2.6]))
    states = np.empty((*shocks.shape[:2], rank))
    for pair, pole in enumerate(poles[: rank // 2]):
        drive = shocks[..., 2 * pair] + 1j * shocks[..., 2 * pair + 1]
        state = scipy.signal.lfilter([np.sqrt(1 - abs(pole) ** 2)], [1, -pole], drive, axis=1)
        states[..., 2 * pair], states[..., 2 * pair + 1] = state.real, state.imag
    states[..., 2:] *= weak or 1.0
    return states


@dataclass(frozen=True)
class Setting:
    """Oscillators seen through four channels with noise of the states' size.

    Attributes:
        nuisance: The query is separate, and it and the observations each add their own AR(1) series with this pole.
        drift: The standard deviation of the noise's log amplitude, which moves with pole 0.98.
        actions: Two "coloured" or one "discrete" action drive the states, beside the process noise.
        periodic: A sinusoid is added, which counts for two directions of the rank.
        tails: The degrees of freedom of Student noise.
        weak: The amplitude of the second oscillator.
    """

    steps: int
    episodes: int = 1
    nuisance: float | None = None
    drift: float = 0.0
    actions: str | None = None
    periodic: bool = False
    tails: float | None = None
    weak: float | None = None

    def draw(self, rank: int, rng: np.random.Generator) -> dict[str, Any]:
        """The data arguments of `estimate_closure`."""
        shape = (self.episodes, self.steps + _BURN_IN, CHANNELS)
        shocks, data = rng.standard_normal(shape), {}
        if self.actions:
            data["actions"], push = self._actions(rng, shape[1])
            shocks[:, 1:] += push[:, :-1]
        states = oscillators(rng, rank - 2 * self.periodic, shocks, self.weak)
        if self.periodic:
            phase = 2 * np.pi * (np.arange(shape[1]) / rng.choice([12.0, 24.0, rng.uniform(30, 100)]) + rng.uniform())
            wave = np.broadcast_to(np.column_stack([np.sin(phase), np.cos(phase)]), (*shape[:2], 2))
            states = np.concatenate([states, wave], axis=2)
        for role in ["observations"] if self.nuisance is None else ["observations", "query"]:
            data[role] = states @ rotation(rng, CHANNELS)[:rank] + self._noise(rng, shape)
        if self.actions:
            data["observations"][:, 1:] += push[:, :-1] * (rank == 0)
        return {role: values[:, _BURN_IN:] for role, values in data.items()}

    def _actions(self, rng: np.random.Generator, steps: int) -> tuple[Array, Array]:
        """Actions that persist from step to step, and their push on the four shocks."""
        slow = slow_series(rng, self.episodes, steps, 2, 0.8)
        if self.actions == "coloured":
            return slow, slow @ rotation(rng, CHANNELS)[:2]
        choices = np.digitize(slow[..., :1], [-0.7, 0.0, 0.7])
        return choices.astype(np.float64), rng.standard_normal((4, CHANNELS))[choices[..., 0]] / 2

    def _noise(self, rng: np.random.Generator, shape: tuple[int, int, int]) -> Array:
        noise = rng.standard_normal(shape) if self.tails is None else rng.standard_t(self.tails, shape) / 2
        if self.drift:
            noise *= np.exp(self.drift * slow_series(rng, *shape[:2], 1, 0.98) - self.drift**2)
        if self.nuisance is not None:
            noise = noise / 2 + slow_series(rng, *shape, self.nuisance)
        return noise
