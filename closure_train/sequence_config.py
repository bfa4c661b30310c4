"""What defines a next-token model and its training. Imports no torch."""

from dataclasses import dataclass, field, replace
from typing import Any

from closure_theory.numerics.checks import as_count, as_number, check_choice
from closure_train.schedule import Schedule


@dataclass(frozen=True)
class SequenceConfig:
    """The defaults are the transformer and optimiser of Shai et al. (2026), with a batch that suits a CPU.

    Args:
        architecture: "transformer", "rnn" or "lstm".
        width: The residual stream or hidden state.
        layers: Transformer blocks or recurrent layers.
        head_width: The width of each attention head; it must divide a transformer's `width`.
        init_scale: A transformer's weights start with the standard deviation `init_scale / sqrt(width)`.
        length: Tokens predicted in each sequence.
        batch: Fresh sequences in each update.
        labels: "sampled" trains on the next token, as the paper does. "soft" trains on its exact distribution,
            which has the same expected gradient without the labels' noise.
        bfloat16: Whether to multiply matrices in bfloat16 while training; quicker only where the hardware has it.
        schedule: The optimiser and its learning rate.
    """

    architecture: str = "transformer"
    width: int = 120
    layers: int = 4
    head_width: int = 40
    init_scale: float = 0.8
    length: int = 8
    batch: int = 128
    labels: str = "sampled"
    bfloat16: bool = False
    schedule: Schedule = field(default_factory=lambda: Schedule(steps=5000, learning_rate=5e-4))

    def __post_init__(self) -> None:
        check_choice(self.architecture, "architecture", ("transformer", "rnn", "lstm"))
        check_choice(self.labels, "labels", ("sampled", "soft"))
        for name in ("width", "layers", "head_width", "batch"):
            object.__setattr__(self, name, as_count(getattr(self, name), name))
        object.__setattr__(self, "length", as_count(self.length, "length", minimum=2))
        as_number(self.init_scale, "init_scale", low=0, exclusive=True)
        if self.architecture == "transformer" and self.width % self.head_width:
            raise ValueError(f"head_width must divide width, found {self.head_width} and {self.width}")
        if isinstance(self.schedule, dict):
            object.__setattr__(self, "schedule", Schedule(**self.schedule))

    @classmethod
    def paper(cls, architecture: str = "transformer", **changes: Any) -> "SequenceConfig":
        """The paper's scale, for a GPU: 500,000 updates of 25,000 sequences. `changes` replace other fields."""
        shape = cls() if architecture == "transformer" else cls(architecture, width=32, layers=2)
        return replace(shape, **{"batch": 25_000, "schedule": Schedule(500_000, learning_rate=5e-4), **changes})
