"""What gradient training teaches a deep linear network, and when."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from closure_theory.ceiling.flow_result import GradientFlow
from closure_theory.ceiling.logistic import logistic, time_to_reach
from closure_theory.ceiling.network import Network, product_of
from closure_theory.ceiling.trajectory import SETTLED, Trajectory, follow
from closure_theory.ceiling.whitening import sources_of
from closure_theory.numerics.checks import (
    Array,
    Seed,
    as_count,
    as_finite,
    as_matrix,
    as_number,
    check_choice,
    require_memory,
)

_CLOSED_FORM_TIMES = 400


def gradient_flow(
    observation_cov: Any,
    target_cross_cov: Any,
    *,
    width: int | None = None,
    depth: int = 2,
    times: Any = None,
    weight: float = 1.0,
    reconstruction: float = 0.0,
    weight_decay: float = 0.0,
    start: str | Sequence[Any] = "auto",
    initial_strength: float = 1e-6,
    learning_rate: float | None = None,
    max_steps: int = 50_000,
    rng: Seed = 0,
) -> GradientFlow:
    """Train a linear encoder z and linear heads on second moments, so that the cost is free of the sample count.

    The loss is ½ (weight E‖y − ŷ‖² + reconstruction E‖x − x̂‖² + weight_decay Σ‖W‖²).

    Args:
        observation_cov: Cov(x), (channels, channels).
        target_cross_cov: Cov(y, x), (targets, channels).
        width: The size of z and of every hidden layer. By default, the number of targets.
        depth: The number of matrices from input to output, the head included.
        times: Where to report the strengths. By default, until training has settled.
        weight: The weight of the targets' squared error.
        reconstruction: The weight of the input's squared error, through a decoder that also reads z.
        weight_decay: The weight of the squared norm of all layers.
        start: "aligned" is balanced and along the modes; "random" is Gaussian; "auto" is aligned for white inputs
            with no reconstruction, and else random. Or a list of matrices, as in `GradientFlow.layers`.
        initial_strength: The gain of the whole network at the start; each layer has its `depth`-th root.
        learning_rate: Take discrete steps of this size, in place of the continuous flow.
        max_steps: The most steps of the solver or of descent.
        rng: The seed of a random start.
    """
    root = sources_of(observation_cov, "observation_cov").loadings
    cross = as_matrix(target_cross_cov, "target_cross_cov", columns=len(root))
    network = _network(root, cross, width, depth, weight, reconstruction, weight_decay)
    strength = as_number(initial_strength, "initial_strength", low=0, exclusive=True)
    max_steps = as_count(max_steps, "max_steps")
    wanted = None if times is None else as_finite(times, "times").ravel()
    if wanted is not None and (not wanted.size or wanted.min() < 0):
        raise ValueError("times must hold at least one time, and none below 0")
    variance = network.covariance[0, 0]
    decoupled = not reconstruction and np.abs(network.covariance - variance * np.eye(len(root))).max() < 1e-9 * variance
    kind, weights = _start(network, start, decoupled, strength, rng)
    if learning_rate is None and decoupled and kind == "aligned" and depth == 2:
        method, run = "closed form", _closed_form(network, strength, wanted)
    else:
        step = None if learning_rate is None else as_number(learning_rate, "learning_rate", low=0, exclusive=True)
        method, path = ("flow", network.flow(weights)) if step is None else ("descent", network.descend(weights, step))
        run = follow(network, weights, path, wanted, max_steps, generic=kind != "given")
    modes = network.modes
    fixed_point = product_of(run.layers)
    if np.array_equal(run.final_strengths[: run.rank], modes.values[: run.rank]):
        fixed_point = modes.outputs[:, : run.rank] * modes.values[: run.rank] @ modes.inputs[: run.rank]
    return GradientFlow(
        method=method,
        start=kind,
        times=run.times,
        strengths=run.strengths,
        singular_values=modes.values,
        target_shares=weight * np.square(modes.outputs[: len(cross)]).sum(axis=0),
        final_strengths=run.final_strengths,
        arrival_times=run.arrival_times,
        rank=run.rank,
        settled=run.settled,
        coefficients=fixed_point[: len(cross)],
        layers=tuple(run.layers),
    )


def _network(
    root: Array, cross: Array, width: int | None, depth: int, weight: float, reconstruction: float, decay: float
) -> Network:
    hidden = [len(cross) if width is None else as_count(width, "width")] * (as_count(depth, "depth", minimum=2) - 1)
    emphasis = np.full(len(cross), as_number(weight, "weight", low=0, exclusive=True))
    if as_number(reconstruction, "reconstruction", low=0):
        emphasis = np.r_[emphasis, np.full(len(root), reconstruction)]
        cross = np.vstack([cross, root @ root.T])
    sizes = (len(root), *hidden, len(cross))
    require_memory(128 * sum(map(math.prod, pairwise(sizes))), f"a network of width {hidden[0]:,} and depth {depth}")
    network = Network(root, cross, emphasis[:, None], as_number(decay, "weight_decay", low=0), sizes)
    if not len(network.modes.values):
        raise ValueError("target_cross_cov is zero, so there is nothing to learn")
    return network


def _start(network: Network, start: Any, decoupled: bool, strength: float, rng: Seed) -> tuple[str, Array]:
    shapes = [(rows, columns) for columns, rows in pairwise(network.sizes)]
    gain = strength ** (1 / len(shapes))
    if isinstance(start, list | tuple):
        if len(start) != len(shapes):
            raise ValueError(f"start must hold one matrix for each of the {len(shapes)} layers, found {len(start)}")
        kind = "given"
        layers = [as_matrix(start[i], f"start[{i}]", rows=rows, columns=cols) for i, (rows, cols) in enumerate(shapes)]
        if not any(layer.any() for layer in layers):
            raise ValueError("start is all zero, where the gradient vanishes and nothing is ever learned")
    else:
        check_choice(start, "start", ("auto", "aligned", "random"))
        kind = start if start != "auto" else "aligned" if decoupled else "random"
        if kind == "aligned":
            layers = _aligned_layers(network, np.full(min(network.sizes[1], len(network.modes.values)), gain))
        else:
            generator = np.random.default_rng(rng)
            layers = [generator.normal(0, gain / math.sqrt(max(shape)), shape) for shape in shapes]
    return kind, np.concatenate(layers, axis=None)


def _aligned_layers(network: Network, gains: Array) -> list[Array]:
    """Balanced layers in which hidden unit i carries mode i with the gain `gains[i]`."""
    units = np.eye(network.sizes[1], len(gains))
    inputs, outputs = network.modes.inputs[: len(gains)], network.modes.outputs[:, : len(gains)]
    first = units * gains @ (inputs / np.linalg.norm(inputs, axis=1, keepdims=True))
    last = outputs / np.linalg.norm(outputs, axis=0) * gains @ units.T
    return [first, *(units * gains @ units.T for _ in network.sizes[3:]), last]


def _closed_form(network: Network, start: float, times: Array | None) -> Trajectory:
    values = network.modes.values
    crowding = float(network.emphasis[0, 0] * network.covariance[0, 0])
    # A mode's strength is this multiple of the product of its two layers' gains.
    unit = math.sqrt(crowding)
    growth = unit * values[: network.sizes[1]] - network.decay
    growing, spare = growth[growth > 0], len(values) - len(growth)
    if times is None:
        end = max(time_to_reach(1 - SETTLED, start, growing, crowding).max(initial=0), 4 / (unit * values[0]))
        times = np.linspace(0, end, _CLOSED_FORM_TIMES)
    arrivals = np.full(len(values), math.inf)
    arrivals[: len(growing)] = time_to_reach(0.5, start, growing, crowding)
    limits = np.maximum(growth, 0) / crowding
    strengths = np.pad(unit * logistic(times, start, growth, crowding), ((0, 0), (0, spare)))
    layers = _aligned_layers(network, np.sqrt(limits))
    return Trajectory(times, strengths, np.pad(unit * limits, (0, spare)), arrivals, len(growing), True, layers)
