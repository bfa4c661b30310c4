"""A deep linear network on second moments: its modes, its gradient, and its path under flow or descent."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import accumulate, count, pairwise

import numpy as np
import scipy.linalg

from closure_theory.numerics.checks import Array
from closure_theory.numerics.rank import RANK_TOLERANCE, numerical_rank

# A stiff solver factors a dense Jacobian, which pays only for few weights.
_STIFF_SOLVER_WEIGHTS = 800
# In units of the fastest mode's time. Over longer spans rounding drifts the weights along the loss's flat directions.
_END_OF_TIME = 1e10


@dataclass(frozen=True, eq=False)
class Modes:
    """The SVD of the weighted outputs' cross-covariance with the whitened input.

    The best map is `outputs * values @ inputs`, and a map W has the strengths `diag(output_probes @ W @ input_probes)`.
    """

    values: Array
    outputs: Array
    inputs: Array
    output_probes: Array
    input_probes: Array


@dataclass(frozen=True, eq=False)
class Network:
    """The loss ½ Σᵢ emphasisᵢ E(yᵢ − (W_L ⋯ W₁x)ᵢ)² + ½ decay Σ‖W‖².

    `cross` is Cov(y, x), `root @ root.T` is Cov(x), and `sizes` run from the input to the output.
    """

    root: Array
    cross: Array
    emphasis: Array
    decay: float
    sizes: tuple[int, ...]

    @cached_property
    def covariance(self) -> Array:
        return self.root @ self.root.T

    @property
    def pace(self) -> float:
        """About the fastest rate at which small weights grow."""
        return float(np.linalg.norm(self.emphasis * self.cross))

    @cached_property
    def modes(self) -> Modes:
        inverse, scale = np.linalg.pinv(self.root, rtol=0), np.sqrt(self.emphasis)
        left, values, right = np.linalg.svd(scale * self.cross @ inverse.T, full_matrices=False)
        rank = numerical_rank(values**2, RANK_TOLERANCE)
        left, right = left[:, :rank], right[:rank]
        return Modes(values[:rank], left / scale, right @ inverse, (left * scale).T, self.root @ right.T)

    @cached_property
    def _spans(self) -> list[tuple[slice, tuple[int, int]]]:
        shapes = [(rows, columns) for columns, rows in pairwise(self.sizes)]
        edges = pairwise(accumulate(map(math.prod, shapes), initial=0))
        return [(slice(*edge), shape) for edge, shape in zip(edges, shapes, strict=True)]

    def layers(self, weights: Array) -> list[Array]:
        """The matrices in a flat vector of weights, from the input to the output."""
        return [weights[span].reshape(shape) for span, shape in self._spans]

    def velocity(self, _time: float, weights: Array) -> Array:
        """Minus the gradient. No product here is as large as outputs × inputs × inputs."""
        layers = self.layers(weights)
        head, below = layers[-1], list(accumulate(layers[:-1], lambda product, layer: layer @ product))
        latent_cross, weighted_head = below[-1] @ self.covariance, self.emphasis * head
        parts = [self.emphasis * (self.cross @ below[-1].T - head @ (latent_cross @ below[-1].T))]
        pull = weighted_head.T @ self.cross - (weighted_head.T @ head) @ latent_cross
        for layer, product in zip(layers[-2:0:-1], below[-2::-1], strict=True):
            parts.append(pull @ product.T)
            pull = layer.T @ pull
        return np.concatenate([pull, *parts[::-1]], axis=None) - self.decay * weights

    def measure(self, weights: Array) -> Array:
        """The strength of each mode, and last the weighted variance explained: twice the fall in the data's loss."""
        *encoder_layers, head = self.layers(weights)
        encoder, modes = product_of(encoder_layers), self.modes
        strengths = ((modes.output_probes @ head) * (encoder @ modes.input_probes).T).sum(axis=1)
        power = np.vdot((self.emphasis * head).T @ head, encoder @ self.covariance @ encoder.T)
        return np.append(strengths, 2 * modes.values @ strengths - power)

    def spectrum(self, weights: Array) -> Array:
        """The singular values of the network's map, in the units of the modes."""
        whitened = self.modes.output_probes @ product_of(self.layers(weights)) @ self.modes.input_probes
        return scipy.linalg.svdvals(whitened)[: self.sizes[1]]

    def flow(self, weights: Array) -> Iterator[tuple[float, Array]]:
        """The time and the weights after each step of an adaptive solver."""
        from scipy.integrate import LSODA, RK45

        # Arrival times depend on the logarithm of the start, so small weights need their relative accuracy.
        tolerances = {"rtol": 1e-6, "atol": 1e-6 * np.abs(weights).max()}
        end = _END_OF_TIME / self.pace
        solver = RK45(self.velocity, 0.0, weights, end, **tolerances)
        for step in count():
            # A stiff solver's Jacobians cost about as much as this many explicit steps.
            if step == 300 + 4 * len(weights) and len(weights) <= _STIFF_SOLVER_WEIGHTS:
                solver = LSODA(self.velocity, solver.t, solver.y, end, **tolerances)
            if solver.status != "running" or solver.step() is not None:
                return
            yield solver.t, solver.y

    def descend(self, weights: Array, learning_rate: float) -> Iterator[tuple[float, Array]]:
        """The time (steps × learning rate) and the weights after each step of full-batch gradient descent."""
        for step in count(1):
            weights = weights + learning_rate * self.velocity(0.0, weights)
            yield step * learning_rate, weights


def product_of(layers: Sequence[Array]) -> Array:
    """The map that `layers` make, applied in order."""
    return reduce(lambda product, layer: layer @ product, layers)
