"""What limits a latent: a number of dimensions, a number of bits, or a price on information."""

import math
from dataclasses import dataclass

import numpy as np

from closure_theory.numerics.checks import Array, as_count, as_number


@dataclass(frozen=True)
class Capacity:
    """Every limit that is not None applies. `rate` is in bits a step, `rate_cost` in loss per nat."""

    width: int | None = None
    rate: float | None = None
    rate_cost: float | None = None

    @classmethod
    def checked(cls, width: int | None, rate: float | None, rate_cost: float | None) -> "Capacity":
        if width is None and rate is None and rate_cost is None:
            raise ValueError("say what limits the latent: give width (dimensions), rate (bits) or rate_cost")
        return cls(
            None if width is None else as_count(width, "width"),
            None if rate is None else as_number(rate, "rate", low=0),
            None if rate_cost is None else as_number(rate_cost, "rate_cost", low=0),
        )

    def water_level(self, values: Array) -> float:
        """The level of reverse water-filling over descending `values`: a direction worth less gets no bits."""
        level = (self.rate_cost or 0.0) / 2
        worth = values[: self.width]
        worth = worth[worth > 0]
        if self.rate is None or not len(worth):
            return level
        # The level if just the first k directions were coded. The true one is the highest of these.
        log_levels = (np.cumsum(np.log(worth)) - 2 * math.log(2) * self.rate) / np.arange(1, len(worth) + 1)
        return max(level, math.exp(log_levels.max()))

    def gains(self, values: Array) -> Array:
        """The share of each direction's variance that the best latent keeps, for descending `values`."""
        level = self.water_level(values)
        gains = 1 - level / np.maximum(values, level) if level else np.ones(len(values))
        gains[self.width or len(values) :] = 0
        return gains

    def __str__(self) -> str:
        limits = ("width {}", self.width), ("{:g} bits", self.rate), ("{:g} per nat", self.rate_cost)
        return ", ".join(text.format(value) for text, value in limits if value is not None)
