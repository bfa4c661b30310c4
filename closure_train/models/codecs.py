"""Encoders with their decoders. Observations are flat, (frames, channels); a frame's order is height, width, colour.

Where a `basis` is given, the observations are `values @ basis`.
"""

import itertools
import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from closure_train.models.layers import Dense, activation, dense, fan_in_normal, hidden_layers, symexp, symlog

_GRID = 8
_RELU_GAIN = math.sqrt(2)


class Codec(nn.Module):
    """Maps observations to embeddings of `size`, and [h, z] back to observations."""

    size: int

    def encode(self, values: Tensor, basis: Tensor | None) -> Tensor:
        raise NotImplementedError

    def decode(self, features: Tensor) -> Tensor:
        raise NotImplementedError

    def error(self, features: Tensor, values: Tensor, basis: Tensor | None) -> Tensor:
        """Each frame's squared error, summed over its channels."""
        return (self.decode(features) - rendered(values, basis)).square().sum(-1)


def rendered(values: Tensor, basis: Tensor | None) -> Tensor:
    return values if basis is None else values @ basis


class VectorCodec(Codec):
    """One hidden layer each way."""

    def __init__(self, channels: int, features: int, hidden: int) -> None:
        super().__init__()
        self.size = hidden
        self.encoder = nn.Sequential(Dense(channels, hidden), nn.SiLU())
        self.decoder = nn.Sequential(Dense(features, hidden), nn.SiLU(), Dense(hidden, channels))

    def encode(self, values: Tensor, basis: Tensor | None) -> Tensor:
        return self.encoder(rendered(values, basis))

    def decode(self, features: Tensor) -> Tensor:
        return self.decoder(features)


class SymlogCodec(Codec):
    """DreamerV3's for vectors: three hidden layers each way, in symlog space."""

    def __init__(self, channels: int, features: int, hidden: int) -> None:
        super().__init__()
        self.size = hidden
        self.encoder = hidden_layers(channels, hidden, 3, True)
        self.decoder = nn.Sequential(hidden_layers(features, hidden, 3, True), dense(hidden, channels, True))

    def encode(self, values: Tensor, basis: Tensor | None) -> Tensor:
        return self.encoder(symlog(rendered(values, basis)))

    def decode(self, features: Tensor) -> Tensor:
        return symexp(self.decoder(features))

    def error(self, features: Tensor, values: Tensor, basis: Tensor | None) -> Tensor:
        return (self.decoder(features) - symlog(rendered(values, basis))).square().sum(-1)


class PatchCodec(Codec):
    """Two convolutions each way whose stride equals their kernel, so that each is a matrix product on patches.

    The frame is cut into 8 × 8 patches, and those are merged 2 × 2. The outermost layers are linear, so they act
    on a basis as well as on frames, and the error follows from the last layer's Gram matrix: training forms
    neither the frame nor its reconstruction, and its cost hardly grows with the resolution.
    """

    def __init__(self, frame: tuple[int, ...], features: int, hidden: int, depth: int) -> None:
        super().__init__()
        self.size, self._frame, self._depth = hidden, frame, depth
        self._patch = (math.ceil(frame[0] / _GRID), math.ceil(frame[1] / _GRID), frame[2])
        pixels, flat = math.prod(self._patch), (_GRID // 2) ** 2 * 2 * depth
        self.first = Dense(pixels, depth, _RELU_GAIN)
        self.merge = Dense(4 * depth, 2 * depth, _RELU_GAIN)
        self.embed = nn.Sequential(nn.SiLU(), Dense(flat, hidden, _RELU_GAIN), activation(hidden, False))
        self.expand = nn.Sequential(
            Dense(features, hidden, _RELU_GAIN), activation(hidden, False), Dense(hidden, flat, _RELU_GAIN), nn.SiLU()
        )
        self.split = Dense(2 * depth, 4 * depth, _RELU_GAIN)
        self.last = Dense(depth, pixels, 0.1 * _RELU_GAIN)

    def encode(self, values: Tensor, basis: Tensor | None) -> Tensor:
        x = self._per_patch(values, basis, self.first.weight) + self.first.bias.repeat(_GRID**2)
        x = self.merge(functional.silu(x).view(-1, 4 * self._depth))
        return self.embed(x.view(len(values), -1))

    def decode(self, features: Tensor) -> Tensor:
        rows, columns, colours = self._patch
        patches = self.last(self._patch_features(features).view(-1, self._depth))
        nested = patches.view(-1, _GRID // 2, _GRID // 2, 2, 2, rows, columns, colours)
        frames = nested.permute(0, 1, 3, 5, 2, 4, 6, 7).reshape(-1, _GRID * rows, _GRID * columns, colours)
        return frames[:, : self._frame[0], : self._frame[1]].flatten(1)

    def error(self, features: Tensor, values: Tensor, basis: Tensor | None) -> Tensor:
        if self._frame[0] % _GRID or self._frame[1] % _GRID:
            return super().error(features, values, basis)
        # Over the patches, Σ |f W + b - x|² = Σ f·(f W Wᵀ - 2 (x - b) Wᵀ) + Σ |x - b|².
        weight, bias, f = self.last.weight, self.last.bias, self._patch_features(features)
        if basis is None:
            centred = self._patches(values) - bias
            pull, rest = (centred.flatten(0, 1) @ (-2 * weight.T)).view_as(f), centred.square().sum((1, 2))
        else:
            values = functional.pad(values, (0, 1), value=-1.0)
            centred = torch.cat([self._patches(basis), bias.expand(1, _GRID**2, -1)])
            pull = values @ (centred.flatten(0, 1) @ (-2 * weight.T)).view(len(centred), -1)
            rest = (values @ (centred.flatten(1) @ centred.flatten(1).T) * values).sum(-1)
        return (f * (pull + (f.view(-1, self._depth) @ (weight @ weight.T)).view_as(f))).sum(-1) + rest

    def _patch_features(self, features: Tensor) -> Tensor:
        x = self.split(self.expand(features).view(-1, 2 * self._depth))
        return functional.silu(x).view(len(features), -1)

    def _per_patch(self, values: Tensor, basis: Tensor | None, weight: Tensor) -> Tensor:
        frames = values if basis is None else basis
        products = (self._patches(frames).flatten(0, 1) @ weight).view(len(frames), -1)
        return products if basis is None else values @ products

    def _patches(self, flat: Tensor) -> Tensor:
        """(frames, patches, pixels), with the four patches that are merged next to each other."""
        rows, columns, colours = self._patch
        frames = flat.unflatten(-1, self._frame)
        margins = (0, 0, 0, _GRID * columns - self._frame[1], 0, _GRID * rows - self._frame[0])
        frames = functional.pad(frames, margins) if any(margins) else frames
        nested = frames.reshape(-1, _GRID // 2, 2, rows, _GRID // 2, 2, columns * colours)
        return nested.permute(0, 1, 4, 2, 5, 3, 6).reshape(len(flat), _GRID**2, -1)


class ConvCodec(Codec):
    """DreamerV3's for frames, which lie in [-0.5, 0.5]: four stages of 5 × 5 convolutions each way."""

    def __init__(self, frame: tuple[int, ...], features: int, depth: int) -> None:
        super().__init__()
        if frame[0] % 16 or frame[1] % 16:
            raise ValueError(f"DreamerV3's layers need frames whose sides are multiples of 16, found {frame[:2]}")
        self._frame = frame
        depths = [depth * factor for factor in (2, 3, 4, 4)]
        smallest = (depths[-1], frame[0] // 16, frame[1] // 16)
        self.size = math.prod(smallest)
        down = [(_conv(a, b), nn.MaxPool2d(2), _PerPixel(b)) for a, b in itertools.pairwise([frame[2], *depths])]
        up = [(nn.Upsample(scale_factor=2), _conv(a, b), _PerPixel(b)) for a, b in itertools.pairwise(depths[::-1])]
        self.encoder = nn.Sequential(*itertools.chain(*down), nn.Flatten())
        self.decoder = nn.Sequential(
            dense(features, self.size, True),
            nn.Unflatten(1, smallest),
            _PerPixel(depths[-1]),
            *itertools.chain(*up),
            nn.Upsample(scale_factor=2),
            _conv(depths[0], frame[2]),
        )

    def encode(self, values: Tensor, basis: Tensor | None) -> Tensor:
        return self.encoder(rendered(values, basis).unflatten(-1, self._frame).permute(0, 3, 1, 2))

    def decode(self, features: Tensor) -> Tensor:
        return self.decoder(features).sigmoid().permute(0, 2, 3, 1).flatten(1) - 0.5


class _PerPixel(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.activation = activation(channels, True)

    def forward(self, x: Tensor) -> Tensor:
        return self.activation(x.movedim(1, -1)).movedim(-1, 1)


def _conv(inputs: int, outputs: int) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, 5, padding=2)
    layer.weight = nn.Parameter(fan_in_normal(tuple(layer.weight.shape), 25 * inputs))
    layer.bias = nn.Parameter(torch.zeros(outputs))
    return layer
