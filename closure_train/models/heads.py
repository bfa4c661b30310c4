"""Heads that predict targets from the latent, and their losses."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from closure_train.models.layers import Dense, dense, hidden_layers, symexp, symlog


class HeadShape(NamedTuple):
    """The number of targets, the input ("z" or "hz") and, for a two-hot head, its bins on symexp([-limit, limit])."""

    size: int
    reads: str = "z"
    bins: int | None = None
    limit: float = 20.0


class Standardiser(nn.Module):
    """Converts between a user's units and the model's."""

    offset: Tensor
    scale: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("offset", torch.zeros(size))
        self.register_buffer("scale", torch.ones(size))

    def forward(self, x: Tensor) -> Tensor:
        return ((x - self.offset) / self.scale).to(self.scale.dtype)

    def inverse(self, x: Tensor) -> Tensor:
        return x * self.scale + self.offset


class Readout(nn.Module):
    """Regression by squared error, or classification over bins with two-hot targets."""

    def __init__(self, shape: HeadShape, inputs: int, hidden: int, dreamer: bool) -> None:
        super().__init__()
        self.shape, self.units = shape, Standardiser(shape.size)
        self.hidden = hidden_layers(inputs, hidden, 1, dreamer)
        self.output = Dense(hidden, shape.size * shape.bins, 0.0) if shape.bins else dense(hidden, shape.size, dreamer)

    def forward(self, x: Tensor) -> Tensor:
        """The expected targets, in the user's units."""
        output = self.output(self.hidden(x))
        if self.shape.bins:
            weighted = output.unflatten(-1, (self.shape.size, -1)).softmax(-1) * self._centres(x)
            # Mirrored bins are added first: the outermost are so large that they would drown the rest.
            output = (weighted + weighted.flip(-1)).sum(-1) / 2
        return self.units.inverse(output)

    def loss(self, x: Tensor, target: Tensor) -> Tensor:
        """The loss of each target, and zero where the target is NaN."""
        output, known = self.output(self.hidden(x)), ~target.isnan()
        target = self.units(target).nan_to_num(0.0)
        if not self.shape.bins:
            return (output - target).square() * known
        centres = self._centres(x)
        position = (symlog(target) / self.shape.limit + 1) * (self.shape.bins - 1) / 2
        below = position.clamp(0, self.shape.bins - 2).long()
        share = ((target - centres[below]) / (centres[below + 1] - centres[below])).clamp(0, 1)
        log_masses = output.unflatten(-1, (self.shape.size, -1)).log_softmax(-1)
        lower, upper = log_masses.gather(-1, torch.stack([below, below + 1], -1)).unbind(-1)
        return -torch.lerp(lower, upper, share) * known

    def _centres(self, like: Tensor) -> Tensor:
        grid = torch.linspace(-self.shape.limit, self.shape.limit, self.shape.bins or 0, device=like.device)
        return symexp((grid - grid.flip(0)) / 2)
