"""How long, how fast and with which optimiser to train."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from closure_theory.numerics.checks import as_count, as_number, check_choice


@dataclass(frozen=True)
class Schedule:
    """The optimiser and its learning rate over time.

    Args:
        steps: The number of updates.
        learning_rate: The peak rate.
        warmup: Steps over which the rate rises linearly from zero.
        decay: The final fraction of the steps, over which the rate falls linearly to zero.
        clip: The largest gradient norm, or None for no clipping.
        optimiser: "adam", "rmsprop" or "sgd".
        momentum: Adam's first beta, or the momentum of the others.
        weight_decay: Decoupled for Adam, an L2 penalty for the others.
        rates: Peak rates of the parameters whose names start with the given prefixes.
    """

    steps: int = 1000
    learning_rate: float = 2e-3
    warmup: int = 0
    decay: float = 0.0
    clip: float | None = None
    optimiser: str = "adam"
    momentum: float = 0.9
    weight_decay: float = 0.0
    rates: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "steps", as_count(self.steps, "steps", minimum=0))
        as_count(self.warmup, "warmup", minimum=0)
        as_number(self.learning_rate, "learning_rate", low=0, exclusive=True)
        as_number(self.decay, "decay", low=0, high=1)
        check_choice(self.optimiser, "optimiser", ("adam", "rmsprop", "sgd"))
        if self.clip is not None:
            as_number(self.clip, "clip", low=0, exclusive=True)

    def factor(self, step: int) -> float:
        """The share of the peak rate for the update that follows `step` finished ones."""
        rising = (step + 1) / self.warmup if self.warmup else 1.0
        falling = (self.steps - step) / (self.decay * self.steps) if self.decay else 1.0
        return min(1.0, rising, falling)
