"""Two small Gymnasium tasks whose closure is known."""

from typing import Any

import numpy as np
import scipy.linalg

from closure_theory.control.model import Batch
from closure_theory.control.simulators import import_simulator
from closure_theory.numerics.checks import Array, as_count, as_number

gymnasium = import_simulator("gymnasium")

Step = tuple[Batch, float, bool, bool, dict[str, Any]]

_RADIUS, _TURNS, _PUSH = 0.95, (0.35, 0.8), 0.5
_TRANSITION = _RADIUS * scipy.linalg.block_diag(*([[np.cos(a), np.sin(a)], [-np.sin(a), np.cos(a)]] for a in _TURNS))
_INPUT = _PUSH * np.eye(4)[:, [1, 3]]
# Under uniformly random actions, this noise gives each oscillator's two coordinates a mean variance of 1.
_STATE_NOISE = np.sqrt(1 - _RADIUS**2 - _PUSH**2 / 6)
_HEIGHT = np.array([1.0, 0.0, 1.0, 0.0]) / np.sqrt(2)
_GOAL = 1.0
_BACKGROUND_MEMORY = 0.9
_SENSOR_NOISE = 0.045


def _drifted(background: Array, rng: np.random.Generator) -> Array:
    return _BACKGROUND_MEMORY * background + np.sqrt(1 - _BACKGROUND_MEMORY**2) * rng.standard_normal(len(background))


class Oscillators(gymnasium.Env):  # type: ignore[name-defined]
    """Hold the summed position of two noisy oscillators at a goal, by pushing on their velocities.

    The reward reads one direction of the state, and predicting it takes all four: `closure` holds the two
    positions and velocities. Each frame shows them, and any distractors, along orthogonal directions.

    Args:
        channels: The size of a frame.
        gain: The closure's amplitude in the frame; the sensor noise is 0.045.
        distractors: How many slow coordinates that have nothing to do with the task are shown too.
        distractor_gain: Their amplitude.
        steps: The actions in an episode.
    """

    def __init__(
        self, channels: int = 16, gain: float = 1.0, distractors: int = 0, distractor_gain: float = 1.0, steps: int = 40
    ) -> None:
        shown = 4 + as_count(distractors, "distractors", minimum=0)
        channels = as_count(channels, "channels", minimum=shown)
        gains = [as_number(gain, "gain")] * 4 + [as_number(distractor_gain, "distractor_gain")] * distractors
        self.mixing = np.linalg.qr(np.random.default_rng(0).standard_normal((channels, shown)))[0] * gains
        self.closure, self.distractor = np.zeros(4), np.zeros(distractors)
        self._steps, self._time = as_count(steps, "steps"), 0
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (channels,))
        self.action_space = gymnasium.spaces.Box(-1.0, 1.0, (2,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Batch, dict[str, Any]]:
        super().reset(seed=seed)
        self.closure, self.distractor = np.split(self.np_random.standard_normal(self.mixing.shape[1]), [4])
        self._time = 0
        return self._frame(), {}

    def step(self, action: Batch) -> Step:
        pushed = _TRANSITION @ self.closure + _INPUT @ np.clip(action, -1, 1)
        self.closure = pushed + _STATE_NOISE * self.np_random.standard_normal(4)
        self.distractor = _drifted(self.distractor, self.np_random)
        self._time += 1
        return self._frame(), -(float(_HEIGHT @ self.closure - _GOAL) ** 2), False, self._time >= self._steps, {}

    def _frame(self) -> Batch:
        signal = self.mixing @ np.concatenate([self.closure, self.distractor])
        return (signal + _SENSOR_NOISE * self.np_random.standard_normal(len(signal))).astype(np.float32)


class TrueOscillators:
    """The true dynamics and reward of `Oscillators`, to plan with. It reads the state off the frame."""

    def __init__(self, env: Oscillators) -> None:
        self._unmixing = np.linalg.pinv(env.mixing)[:4].T

    def encode(self, observation: Batch) -> Batch:
        return observation @ self._unmixing

    def step(self, latent: Batch, action: Batch) -> Batch:
        return latent @ _TRANSITION.T + action @ _INPUT.T

    def reward(self, latent: Batch, action: Batch) -> Batch:
        return -((self.step(latent, action) @ _HEIGHT - _GOAL) ** 2) - _STATE_NOISE**2

    def value(self, latent: Batch) -> Batch:
        return np.zeros(len(latent))


class TransientCue(gymnasium.Env):  # type: ignore[name-defined]
    """A number, `cue`, fills the first channel for `shown` frames and is then gone. The others keep drifting.

    There is nothing to do and no reward, so nothing that follows depends on the cue.
    """

    def __init__(self, shown: int = 4, background: int = 4, steps: int = 50) -> None:
        self._shown, self._steps, self._time = as_count(shown, "shown"), as_count(steps, "steps"), 0
        self.cue, self._background = 0.0, np.zeros(as_count(background, "background"))
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (1 + background,))
        self.action_space = gymnasium.spaces.Discrete(1)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Batch, dict[str, Any]]:
        super().reset(seed=seed)
        self.cue, self._time = self.np_random.standard_normal(), 0
        self._background = self.np_random.standard_normal(len(self._background))
        return self._frame(), {}

    def step(self, action: int) -> Step:
        self._background = _drifted(self._background, self.np_random)
        self._time += 1
        return self._frame(), 0.0, False, self._time >= self._steps, {}

    def _frame(self) -> Batch:
        signal = np.concatenate([[self.cue * (self._time < self._shown)], self._background])
        return (signal + _SENSOR_NOISE * self.np_random.standard_normal(len(signal))).astype(np.float32)
