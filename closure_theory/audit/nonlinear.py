"""A one-hidden-layer probe: does the latent hold more of the closure than a linear probe can read?"""

import numpy as np
from numpy.typing import NDArray

from closure_theory.numerics.checks import Array
from closure_theory.numerics.ridge import RidgePath, variances

Single = NDArray[np.float32]

_HIDDEN = 64
_BATCH = 128
_LEARNING_RATE = 3e-3
_STEPS_A_CHECK = 50
_MOST_CHECKS = 60
_PATIENCE = 6


def hidden_layer_predictions(path: RidgePath, rng: np.random.Generator) -> Array:
    """Held-out predictions of the targets: each fold's ridge fit, plus a network trained on what that fit leaves."""
    scale = np.sqrt(np.nan_to_num(variances(path.features), nan=np.inf))
    inputs = np.ones((len(path.features), len(scale) + 1), np.float32)
    inputs[:, 1:] = (path.features - path.features.mean(axis=0, dtype=np.float64)) / scale
    spread, folds = path.targets.std(axis=0), len(path.weights)
    predictions = np.full(path.targets.shape, np.nan)
    for fold in range(folds):
        weights, intercept = path.fit(fold, np.eye(len(spread)))
        linear = path.features @ weights + intercept
        left = ((path.targets - linear) / spread).astype(np.float32)
        scored, checked = path.folds == fold, path.folds == (fold + 1) % folds
        fitted = np.flatnonzero((path.folds >= 0) & ~scored & ~checked)
        first, second = _train(inputs, left, fitted, checked, rng)
        predictions[scored] = linear[scored] + np.maximum(inputs[scored] @ first, 0) @ second * spread
    return predictions


def _train(
    inputs: Single, targets: Single, fitted: NDArray[np.intp], checked: NDArray[np.bool_], rng: np.random.Generator
) -> list[Single]:
    """Adam on the `fitted` rows, returning the layers that did best on the `checked` ones."""
    first = rng.standard_normal((inputs.shape[1], _HIDDEN), np.float32) / np.float32(np.sqrt(inputs.shape[1]))
    layers = [first, np.zeros((_HIDDEN, targets.shape[1]), np.float32)]
    moments = [np.zeros((2, *layer.shape), np.float32) for layer in layers]
    check_inputs, check_targets = inputs[checked], targets[checked]
    best, best_loss, best_check = layers, np.inf, 0
    for check in range(_MOST_CHECKS):
        loss = np.mean((np.maximum(check_inputs @ layers[0], 0) @ layers[1] - check_targets) ** 2)
        if loss < best_loss:
            best, best_loss, best_check = [layer.copy() for layer in layers], loss, check
        if check - best_check >= _PATIENCE:
            break
        for step, rows in enumerate(rng.choice(fitted, (_STEPS_A_CHECK, _BATCH)), check * _STEPS_A_CHECK + 1):
            gradients = _gradients(layers, inputs[rows], targets[rows])
            for layer, (mean, square), gradient in zip(layers, moments, gradients, strict=True):
                mean += 0.1 * (gradient - mean)
                square += 0.01 * (gradient**2 - square)
                layer -= _LEARNING_RATE * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step) * mean / (np.sqrt(square) + 1e-8)
    return best


def _gradients(layers: list[Single], inputs: Single, targets: Single) -> list[Single]:
    hidden = np.maximum(inputs @ layers[0], 0)
    error = (hidden @ layers[1] - targets) / len(inputs)
    return [inputs.T @ (error @ layers[1].T * (hidden > 0)), hidden.T @ error]
