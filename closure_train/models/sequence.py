"""Next-token models. Each reads a start token and then (batch, length) tokens, so it has length + 1 positions."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from closure_train.sequence_config import SequenceConfig


class SequenceModel(nn.Module):
    """`activations` is what the analyses read, and `head` turns it into logits."""

    head: nn.Module

    def __init__(self, n_tokens: int, width: int) -> None:
        super().__init__()
        self.n_tokens = n_tokens
        self.embed = nn.Embedding(n_tokens + 1, width)

    def activations(self, tokens: Tensor) -> Tensor:
        """Shape (batch, length + 1, width); position t has seen t tokens."""
        return self._body(self.embed(F.pad(tokens, (1, 0), value=self.n_tokens)))

    def forward(self, tokens: Tensor) -> Tensor:
        return self.head(self.activations(tokens))

    def _body(self, embedded: Tensor) -> Tensor:
        raise NotImplementedError


class Transformer(SequenceModel):
    """Pre-LayerNorm blocks with learned positions. Activations are the residual stream before the last LayerNorm."""

    def __init__(self, n_tokens: int, config: SequenceConfig) -> None:
        super().__init__(n_tokens, config.width)
        self.positions = nn.Parameter(torch.empty(config.length, config.width))
        heads = config.width // config.head_width
        self.blocks = nn.Sequential(*(_Block(config.width, heads) for _ in range(config.layers)))
        self.head = nn.Sequential(nn.LayerNorm(config.width), nn.Linear(config.width, n_tokens))
        for name, parameter in self.named_parameters():
            if parameter.ndim == 2:
                nn.init.normal_(parameter, std=config.init_scale / math.sqrt(config.width))
            elif name.endswith("bias"):
                nn.init.zeros_(parameter)

    def _body(self, embedded: Tensor) -> Tensor:
        if embedded.shape[1] > len(self.positions):
            raise ValueError(
                f"this transformer reads at most {len(self.positions) - 1} tokens, found {embedded.shape[1] - 1}"
            )
        return self.blocks(embedded + self.positions[: embedded.shape[1]])


class Recurrent(SequenceModel):
    """A tanh RNN or an LSTM. Activations are the top layer's hidden state."""

    def __init__(self, n_tokens: int, config: SequenceConfig) -> None:
        super().__init__(n_tokens, config.width)
        kind = nn.LSTM if config.architecture == "lstm" else nn.RNN
        self.layers = kind(config.width, config.width, config.layers, batch_first=True)
        self.head = nn.Linear(config.width, n_tokens)
        for name, parameter in self.named_parameters():
            if "weight_hh" in name:
                nn.init.orthogonal_(parameter)
            elif "bias" in name:
                nn.init.zeros_(parameter)
            elif name != "embed.weight":
                nn.init.xavier_uniform_(parameter)
            if kind is nn.LSTM and "bias_ih" in name:
                # The second of the four gates is the forget gate.
                parameter.data[config.width : 2 * config.width] = 1.0

    def _body(self, embedded: Tensor) -> Tensor:
        return self.layers(embedded)[0]


class _Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.attention_in = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.attention_out = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.ReLU(), nn.Linear(4 * width, width)
        )

    def forward(self, stream: Tensor) -> Tensor:
        projected = self.attention_in(stream).unflatten(-1, (3, self.heads, -1))
        # On a CPU, attention over a few positions is quicker in single precision than in half.
        with torch.autocast("cpu", enabled=False):
            parts = (projected.float() if projected.is_cpu else projected).unbind(2)
            query, key, value = (part.transpose(1, 2) for part in parts)
            mixed = F.scaled_dot_product_attention(query, key, value, is_causal=True)
        stream = stream + self.attention_out(mixed.transpose(1, 2).flatten(2))
        return stream + self.mlp(stream)
