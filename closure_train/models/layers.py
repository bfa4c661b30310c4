"""The layers that the world model is built from."""

import itertools
import math

import torch
from torch import Tensor, nn

_BLOCKS = 8
# The standard deviation of a unit normal that is cut off at ±2.
_TRUNCATED_STD = 0.8796


class Dense(nn.Module):
    """A linear layer. Its weight is (inputs, outputs), so that stacked models' gradients need no transposing.

    Weights have the variance `gain`² / inputs; the default matches that of `nn.Linear`.
    """

    bias: Tensor

    def __init__(self, inputs: int, outputs: int, gain: float = 3**-0.5, *, bias: bool = True) -> None:
        super().__init__()
        self.weight = nn.Parameter(fan_in_normal((inputs, outputs), inputs, gain))
        self.register_parameter("bias", nn.Parameter(torch.zeros(outputs)) if bias else None)

    def forward(self, x: Tensor) -> Tensor:
        y = x.flatten(0, -2) @ self.weight
        y = y if self.bias is None else y.add_(self.bias)
        return y if x.ndim == 2 else y.unflatten(0, x.shape[:-1])


def fan_in_normal(shape: tuple[int, ...], inputs: int, gain: float = 1.0) -> Tensor:
    return nn.init.trunc_normal_(torch.empty(shape)) * (gain / _TRUNCATED_STD / math.sqrt(inputs))


def activation(size: int, dreamer: bool) -> nn.Sequential:
    return nn.Sequential(nn.RMSNorm(size, eps=1e-4) if dreamer else nn.LayerNorm(size), nn.SiLU())


def dense(inputs: int, outputs: int, dreamer: bool, *, bias: bool = True) -> Dense:
    return Dense(inputs, outputs, 1.0, bias=bias) if dreamer else Dense(inputs, outputs, bias=bias)


def hidden_layers(inputs: int, hidden: int, count: int, dreamer: bool) -> nn.Sequential:
    sizes = itertools.pairwise([inputs] + [hidden] * count)
    return nn.Sequential(*(part for a, b in sizes for part in (dense(a, b, dreamer), activation(b, dreamer))))


def symlog(x: Tensor) -> Tensor:
    return x.sign() * x.abs().log1p()


def symexp(x: Tensor) -> Tensor:
    return x.sign() * x.abs().expm1()


class GRU(nn.Module):
    """A plain GRU cell on [z, action]."""

    def __init__(self, deter: int, stoch: int, actions: int) -> None:
        super().__init__()
        self.from_input = Dense(stoch + actions, 3 * deter, math.sqrt((stoch + actions) / (3 * deter)))
        self.from_state = Dense(deter, 3 * deter)

    def forward(self, h: Tensor, z: Tensor, action: Tensor | None) -> Tensor:
        sizes = [2 * h.shape[-1], h.shape[-1]]
        gates, candidate = self.from_input(z if action is None else torch.cat([z, action], -1)).split(sizes, -1)
        state_gates, state_candidate = self.from_state(h).split(sizes, -1)
        reset, keep = torch.sigmoid(gates + state_gates).chunk(2, -1)
        return torch.lerp(torch.tanh(candidate + reset * state_candidate), h, keep)


class BlockGRU(nn.Module):
    """DreamerV3's cell: eight blocks, each of which sees its own slice of h and a summary of everything."""

    def __init__(self, deter: int, stoch: int, actions: int, hidden: int) -> None:
        super().__init__()
        if deter % _BLOCKS:
            raise ValueError(f"deter must be a multiple of {_BLOCKS} for DreamerV3's layers, found {deter}")
        self.summaries = nn.ModuleList(hidden_layers(size, hidden, 1, True) for size in (deter, stoch, actions) if size)
        self.hidden = _BlockDense(deter // _BLOCKS + len(self.summaries) * hidden, deter // _BLOCKS)
        self.activation = activation(deter, True)
        self.gates = _BlockDense(deter // _BLOCKS, 3 * deter // _BLOCKS)

    def forward(self, h: Tensor, z: Tensor, action: Tensor | None) -> Tensor:
        inputs = [h, z] if action is None else [h, z, action / action.detach().abs().clamp(min=1)]
        shared = torch.cat([layer(x) for layer, x in zip(self.summaries, inputs, strict=True)], -1)
        blocks = h.unflatten(-1, (_BLOCKS, -1))
        x = self.hidden(torch.cat([blocks, shared[..., None, :].expand(*blocks.shape[:-1], -1)], -1))
        x = self.activation(x.flatten(-2)).view_as(x)
        reset, candidate, update = (gate.flatten(-2) for gate in self.gates(x).chunk(3, -1))
        return torch.lerp(h, torch.tanh(torch.sigmoid(reset) * candidate), torch.sigmoid(update - 1))


class _BlockDense(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(fan_in_normal((_BLOCKS, inputs, outputs), inputs))
        self.bias = nn.Parameter(torch.zeros(_BLOCKS, outputs))

    def forward(self, x: Tensor) -> Tensor:
        return torch.einsum("...bi,bio->...bo", x, self.weight) + self.bias
