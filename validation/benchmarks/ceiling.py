"""Gradient flow beside training in torch, and allocation and targets beside the dense routes in NumPy."""

import importlib.util
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from closure_theory.ceiling import gradient_flow, predict_allocation, predict_allocation_from_data, suggest_targets
from closure_theory.ceiling.network import product_of
from closure_theory.numerics.checks import Array
from closure_theory.spectrum import simulate
from validation.timing import Comparison, best_seconds, compare

# How close torch must stay to the flow, as a share of the strongest mode. Our own error is about 0.0001 in all rows.
_ACCURACIES = (0.001, 0.001, 0.01)
_TIMED_STEPS = 4000
_SAMPLES = 1000


def train_in_torch(x: Array, y: Array, start: list[Array], learning_rate: float, steps: int) -> Array:
    """Full-batch descent in float32. The update is written out, which is quicker than torch.optim."""
    import torch

    inputs, outputs = torch.tensor(x, dtype=torch.float32), torch.tensor(y, dtype=torch.float32)
    layers = [torch.tensor(layer, dtype=torch.float32, requires_grad=True) for layer in start]
    for _ in range(steps):
        prediction = inputs
        for layer in layers:
            prediction = torch.nn.functional.linear(prediction, layer)
        gradients = torch.autograd.grad(torch.nn.functional.mse_loss(prediction, outputs, reduction="sum"), layers)
        with torch.no_grad():
            for layer, gradient in zip(layers, gradients, strict=True):
                layer.sub_(gradient, alpha=learning_rate / (2 * len(x)))
    return product_of([layer.detach().numpy() for layer in layers])


def _flow_rows(channels: int, width: int, targets: int, depth: int, rng: np.random.Generator) -> Iterator[Comparison]:
    x = rng.normal(size=(_SAMPLES, channels)) * np.geomspace(2, 0.5, channels)
    y = (
        x @ rng.normal(size=(channels, targets)) / channels**0.5 + rng.normal(size=(_SAMPLES, targets))
    ) * np.geomspace(1.5, 0.7, targets)
    sizes = [channels, *[width] * (depth - 1), targets]
    start = [rng.normal(0, 1e-4 ** (1 / depth) / max(a, b) ** 0.5, (b, a)) for a, b in pairwise(sizes)]

    def ours(**options: Any) -> Any:
        return gradient_flow(x.T @ x / len(x), y.T @ x / len(x), width=width, depth=depth, start=start, **options)

    end = 1.5 * ours().arrival_times.max()
    times = np.linspace(0, end, 200)
    exact = ours(times=times)

    def error(steps: int) -> float:
        descent = ours(times=times * (1 - 1e-9), learning_rate=end / steps, max_steps=steps)
        return float(np.abs(descent.strengths - exact.strengths).max() / exact.singular_values[0])

    # Descent's error is proportional to its step, so one trial gives the steps for any accuracy.
    steps_times_error = _TIMED_STEPS * error(_TIMED_STEPS)
    # As many rows as channels can carry the same moments, which is the least that a training loop could read.
    basis, rows = np.linalg.qr(x)
    shrink = (channels / len(x)) ** 0.5
    data = {f"{_SAMPLES:,} samples": (x, y), "the moments": (rows * shrink, basis.T @ y * shrink)}
    loops = [partial(train_in_torch, *pair, start, end / _TIMED_STEPS, _TIMED_STEPS) for pair in data.values()]
    seconds, *loop_seconds = best_seconds(partial(ours, times=times), *loops, budget=0.3)
    case = f"gradient flow, {channels} inputs, width {width}, depth {depth}"
    for kind, timed, accuracy in zip(
        [*data, "the moments"], [*loop_seconds, loop_seconds[1]], _ACCURACIES, strict=True
    ):
        steps = round(steps_times_error / accuracy)
        note = f"within {accuracy:.1%}: {steps:,} steps, scaled from {_TIMED_STEPS:,} timed"
        target = 20 if accuracy == _ACCURACIES[0] else None
        yield Comparison(case, seconds, f"torch on {kind}", timed * steps / _TIMED_STEPS, target, note)


def dense_allocation(cov: Array, cross: Array, width: int, weights: Any) -> list[Array]:
    """The formula as written: one eigendecomposition to whiten, and one for each weight."""
    variances, axes = np.linalg.eigh(cov)
    K = cross @ axes / np.sqrt(variances)
    latents = (np.linalg.eigh(np.diag(variances) + weight * K.T @ K)[1][:, -width:] for weight in weights)
    return [np.square(K @ latent).sum(axis=1) for latent in latents]


def _scene(channels: int, steps: int, rng: np.random.Generator) -> tuple[Array, Array]:
    sources = rng.normal(size=(steps, 12))
    patterns = rng.normal(size=(12, channels)) * np.r_[[0.1] * 4, np.linspace(0.3, 0.6, 8)][:, None]
    return sources @ patterns + 0.2 * rng.normal(size=(steps, channels)), sources[:, :4]


def _allocation_rows(channels: int, rng: np.random.Generator) -> Iterator[Comparison]:
    x, y = _scene(channels, 3 * channels + 500, rng)
    cov, cross = x.T @ x / len(x), y.T @ x / len(x)
    ours = partial(predict_allocation, cov, cross, width=6, weight=channels)
    dense = partial(dense_allocation, cov, cross, 6)
    case = f"allocation, {channels:,} channels"
    peers = {"dense formula, unchecked": partial(dense, [channels])}
    yield compare(f"{case}: R²", lambda: ours().explained_variance(cross), peers, target=2, budget=0.5)
    weights = np.geomspace(0.01, 1, 20) * channels
    peers = {"dense formula at 20 weights": partial(dense, weights)}
    yield compare(f"{case}: 4 install weights to 7 digits", lambda: ours().install_weights, peers, budget=0.5)


def _frames_row(rng: np.random.Generator) -> Comparison:
    frames, targets = _scene(48 * 48, 5000, rng)

    def dense() -> Any:
        joint = np.cov(frames.T, targets.T)
        return dense_allocation(joint[:-4, :-4], joint[-4:, :-4], 6, [2000])

    def ours() -> Any:
        return repr(predict_allocation_from_data(frames, targets, width=6, weight=2000))

    return compare("allocation from 5,000 frames of 48×48, printed", ours, {"np.cov, dense formula": dense}, target=2)


def stacked_targets(y: Array, H: int, count: int) -> Array:
    """Stack the windows, regress the future on the past, and project. It tests no rank and checks nothing."""
    windows = sliding_window_view(y - y.mean(axis=0), 2 * H, axis=0)
    past, future = (part.reshape(len(windows), -1) for part in np.split(windows, 2, axis=2))
    cross = past.T @ future
    return future @ np.linalg.eigh(cross.T @ np.linalg.solve(past.T @ past, cross))[1][:, -count:]


def _series(steps: int) -> Array:
    C = np.random.default_rng(0).normal(size=(8, 4))
    return simulate(np.diag([0.95, 0.9, -0.8, 0.7]), C, steps, R=0.5, rng=1).query.reshape(steps, 8)


def _cold_rows() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder) / "series.npy", _series(10_000))
        for name, options in ("predict", "--targets 0,1 --width 2"), ("suggest", "--horizon 10"):
            line = [sys.executable, "-c", "from closure_theory.cli import main; main()", name, path, *options.split()]
            call = partial(subprocess.run, line, check=True, capture_output=True)
            yield compare(f"cold: closure {name}, 10,000 × 8", call, {}, budget=0.5)


def run() -> Iterator[Comparison]:
    rng = np.random.default_rng(2027)
    if importlib.util.find_spec("torch"):
        import torch

        torch.set_num_threads(1)
        for shape in (16, 8, 4, 2), (128, 32, 8, 2), (32, 8, 4, 3):
            yield from _flow_rows(*shape, rng)
    for channels in 24, 1024:
        yield from _allocation_rows(channels, rng)
    yield _frames_row(rng)
    for steps in 10_000, 300_000:
        y = _series(steps)
        ours = partial(suggest_targets, y, 20, past=20, count=4)
        peers = {"stacked windows, no rank test": partial(stacked_targets, y, 20, 4)}
        yield compare(f"suggest_targets, {steps:,} × 8, 20 + 20 lags", ours, peers, target=2, budget=0.5)
    yield from _cold_rows()
