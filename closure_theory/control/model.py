"""The four calls through which any world model is evaluated and planned with."""

import math
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from closure_theory.numerics.checks import to_numpy

Batch = NDArray[Any]


class WorldModel(Protocol):
    """A world model. Every argument is a float32 numpy array with one row per case; results may be any array.

    Observations and actions are flat rows, as `Episodes` holds them. Two more methods are used where a model has them:

    - `correct(predicted, observation)`, for a recurrent model: the latent after seeing `observation`, given
      what `step` predicted. `encode` then serves only an episode's first observation.
    - `policy(latent, noise)`: an action from standard normal `noise`, for the planner's proposals.
    """

    def encode(self, observation: Batch, /) -> Any:
        """The latent of each observation."""

    def step(self, latent: Batch, action: Batch, /) -> Any:
        """The latent predicted to follow `action`."""

    def reward(self, latent: Batch, action: Batch, /) -> Any:
        """The reward predicted for taking `action`."""

    def value(self, latent: Batch, /) -> Any:
        """The discounted return predicted from `latent` on."""


class CheckedModel:
    """A user's model whose results are arrays of the right shape, or an error that names the method."""

    def __init__(self, model: WorldModel, needs: tuple[str, ...] = ("encode", "step", "reward", "value")) -> None:
        missing = [name for name in needs if not callable(getattr(model, name, None))]
        if missing:
            raise TypeError(f"model must have the methods {', '.join(needs)}; found no {', '.join(missing)}")
        self._model = model
        self.recurrent = callable(getattr(model, "correct", None))

    def encode(self, observation: Batch) -> Batch:
        return self._call("encode", observation)

    def step(self, latent: Batch, action: Batch) -> Batch:
        return self._call("step", latent, action, shape=latent.shape)

    def reward(self, latent: Batch, action: Batch) -> Batch:
        return self._call("reward", latent, action, shape=(len(latent),))

    def value(self, latent: Batch) -> Batch:
        return self._call("value", latent, shape=(len(latent),))

    def policy(self, latent: Batch, noise: Batch) -> Batch:
        return self._call("policy", latent, noise, shape=noise.shape)

    def follow(self, latent: Batch, action: Batch, observation: Batch) -> Batch:
        """The latent once `action` has led to `observation`."""
        if not self.recurrent:
            return self.encode(observation)
        return self._call("correct", self.step(latent, action), observation, shape=latent.shape)

    def _call(self, method: str, *arguments: Batch, shape: tuple[int, ...] | None = None) -> Batch:
        # Copies both ways, so that a model may work in place or reuse its buffers.
        returned = getattr(self._model, method)(*(np.array(argument, np.float32) for argument in arguments))
        result = np.array(to_numpy(returned, f"the result of model.{method}"), np.float32)
        rows = len(arguments[0])
        if result.shape[:1] != (rows,) or (shape is not None and result.size != math.prod(shape)):
            raise ValueError(
                f"model.{method} must return shape {shape or (rows, 'latent size')} for {rows} rows, "
                f"found {result.shape}"
            )
        return result.reshape(shape or (result.shape if result.ndim > 1 else (rows, 1)))
