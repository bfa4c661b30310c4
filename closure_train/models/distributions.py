"""The two kinds of stochastic latent. Each turns a layer's output into parameters, and those into z."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

_LEAST_STD = 0.1


@dataclass(frozen=True)
class Categorical:
    """`width` one-hot variables with straight-through gradients. The parameters are (..., width, classes) masses."""

    width: int
    classes: int
    unimix: float

    @property
    def size(self) -> int:
        return self.width * self.classes

    @property
    def inputs(self) -> int:
        return self.size

    def parameters(self, output: Tensor) -> Tensor:
        return output.unflatten(-1, (self.width, -1)).softmax(-1) * (1 - self.unimix) + self.unimix / self.classes

    def mean(self, masses: Tensor) -> Tensor:
        return masses.flatten(-2)

    def sample(self, masses: Tensor, noise: Tensor) -> Tensor:
        """Inverts the cumulative masses, which takes one random number a variable instead of one a class."""
        fixed = masses.detach()
        passed = (fixed[..., :-1].cumsum(-1) - torch.special.ndtr(noise)[..., None]).sign().clamp(min=0)
        one_hot = functional.pad(passed, (1, 1), value=0.0)
        one_hot[..., -1] = 1
        return (one_hot.diff() - fixed + masses).flatten(-2)

    def divergence(self, posterior: Tensor, prior: Tensor) -> Tensor:
        return (posterior * (posterior / prior).log()).sum((-2, -1))


@dataclass(frozen=True)
class Gaussian:
    """`width` reparameterised normal variables. The parameters are (..., 2, width): means and standard deviations."""

    width: int

    @property
    def size(self) -> int:
        return self.width

    @property
    def inputs(self) -> int:
        return 2 * self.width

    def parameters(self, output: Tensor) -> Tensor:
        mean, spread = output.chunk(2, -1)
        return torch.stack([mean, functional.softplus(spread.contiguous()) + _LEAST_STD], -2)

    def mean(self, moments: Tensor) -> Tensor:
        return moments[..., 0, :]

    def sample(self, moments: Tensor, noise: Tensor) -> Tensor:
        mean, std = moments.unbind(-2)
        return mean + std * noise

    def divergence(self, posterior: Tensor, prior: Tensor) -> Tensor:
        (mean, std), (prior_mean, prior_std) = posterior.unbind(-2), prior.unbind(-2)
        ratio, shift = std / prior_std, (mean - prior_mean) / prior_std
        return (0.5 * (ratio * ratio + shift * shift - 1) - ratio.log()).sum(-1)
