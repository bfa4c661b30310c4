"""Cross-fitted ridge regression: one pass over the rows, and one decomposition a fold for the whole penalty path."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas

from closure_theory.numerics.checks import EPS, Array, require_memory
from closure_theory.numerics.shifted import shifted_solves

# Per row, on features of unit variance. The last ones reach signals that are a millionth of a column's spread.
PENALTIES = 10.0 ** np.array([6, 3, *np.arange(2, -4.5, -0.5), -5, -6, -8, -10, -12])

_CHUNK_ROWS = 1024
_CHEAP_WIDTH = 256
# The strongest penalty within this share of the least loss wins: it costs nothing, and tames rarely active features.
_LOSS_SLACK = 1e-3


@dataclass(frozen=True, eq=False)
class RidgeProbe:
    """Held-out `predictions` (NaN on unused rows) and their `r2` per target (NaN for a constant one).

    `weights` and `intercept` are the mean of the folds' fits, in the units of the data.
    """

    r2: Array
    predictions: Array
    weights: Array
    intercept: Array

    def predict(self, features: NDArray[Any]) -> Array:
        """The targets of new rows."""
        return features @ self.weights + self.intercept


@dataclass(frozen=True, eq=False)
class RidgePath:
    """For each fold, a fit at every penalty and its validation errors, neither of which has seen that fold.

    One fit leaves out a pair of `partners`: it predicts each of the two, and is validated for it on the other.
    A fold's fit is the mean over its pairs. So the folds are properly nested at the cost of plain ones.

    Shapes: `weights` (folds, penalties, features, targets), `intercepts` (folds, penalties, targets) and
    `error_products` (folds, penalties, targets, targets), the sum of residual times residual over the partners.
    """

    features: NDArray[Any]
    targets: Array
    folds: NDArray[np.intp]
    partners: NDArray[np.bool_]
    weights: Array
    intercepts: Array
    error_products: Array

    def fit(self, fold: int, directions: Array) -> tuple[Array, Array]:
        """Weights and intercepts that predict `targets @ directions` on `fold`, each column at its own penalty."""
        losses = np.abs((self.error_products[fold] @ directions * directions).sum(axis=1))
        chosen = (losses <= losses.min(axis=0) * (1 + _LOSS_SLACK) + 1e-12 * losses[0]).argmax(axis=0)
        weights = np.empty((self.weights.shape[2], len(chosen)))
        for penalty in set(chosen):
            weights[:, chosen == penalty] = self.weights[fold, penalty] @ directions[:, chosen == penalty]
        return weights, (self.intercepts[fold, chosen] * directions.T).sum(axis=1)

    def predict(self, fits: list[tuple[Array, Array]]) -> Array:
        """Each row as predicted by the fit of its fold; NaN on unused rows."""
        predictions = np.full((len(self.folds), len(fits[0][1])), np.nan)
        for fold, (weights, intercept) in enumerate(fits):
            for rows in _chunks(self.folds == fold):
                predictions[rows] = self.features[rows].astype(np.float64, copy=False) @ weights + intercept
        return predictions

    def probe(self) -> RidgeProbe:
        """The probe of each target, each at its own penalty."""
        fits = [self.fit(fold, np.eye(self.targets.shape[1])) for fold in range(len(self.weights))]
        predictions = self.predict(fits)
        used = self.folds >= 0
        error = ((self.targets - predictions)[used] ** 2).mean(axis=0)
        weights, intercept = (np.mean(part, axis=0) for part in zip(*fits, strict=True))
        return RidgeProbe(1 - error / variances(self.targets[used]), predictions, weights, intercept)


def ridge_probe(features: NDArray[Any], targets: Array, folds: NDArray[np.intp]) -> RidgeProbe:
    """Predict finite (rows, columns) `targets` from `features`, each fold from the others. See `ridge_path`."""
    return ridge_path(features, targets, folds).probe()


def ridge_path(features: NDArray[Any], targets: Array, folds: NDArray[np.intp]) -> RidgePath:
    """Fit all `PENALTIES`. `folds` numbers each row's fold from 0 to at least 2, or is -1 to leave the row out.

    Features are scaled to unit variance, so that their units do not matter.
    """
    (rows, width), columns, count = features.shape, targets.shape[1], int(folds.max()) + 1
    size = min(rows, width) + columns
    require_memory(
        8 * ((count + 4) * size**2 + (count + 3) * len(PENALTIES) * (width + columns) * columns + 3 * width * size),
        f"A probe of {columns:,} coordinates from {width:,} features",
        "Audit one block of the latent at a time, or its leading principal components",
    )
    feature_mean, target_mean = features.mean(axis=0, dtype=np.float64), targets.mean(axis=0)
    partners = _partners(count, min(rows, width))
    solve = _solve_tall if width <= rows else _solve_wide
    slopes, offsets, errors = solve(features, feature_mean, targets - target_mean, folds, partners)
    intercepts = offsets + target_mean - feature_mean @ slopes
    return RidgePath(features, targets, folds, partners, slopes, intercepts, errors)


def variances(values: NDArray[Any]) -> Array:
    """Each column's variance, and NaN for one that is constant up to rounding."""
    return _unless_constant((values - values[0].astype(np.float64)).var(axis=0), values[0])


def _unless_constant(variance: Array, level: NDArray[Any]) -> Array:
    return np.where(np.sqrt(variance) > 16 * EPS * np.abs(level, dtype=np.float64), variance, np.nan)


def _inverse_scale(variance: Array, mean: Array) -> Array:
    return np.nan_to_num(_unless_constant(variance, mean) ** -0.5)


def _solve_tall(
    features: NDArray[Any], mean: Array, targets: Array, folds: NDArray[np.intp], partners: NDArray[np.bool_]
) -> tuple[Array, Array, Array]:
    """Weights, intercepts and validation error products for centred data, from each fold's cross-products."""
    products, size = _fold_products(features, mean, targets, folds), 1 + len(mean)
    total = products[:, :size].sum(axis=0)
    scale = _inverse_scale(total.diagonal()[1:] / total[0, 0], mean)
    scale = np.concatenate([[0.0], scale, np.ones(targets.shape[1])])

    def fit_without(pair: NDArray[np.intp]) -> tuple[Array, list[Array]]:
        fitted = total - products[pair[0], :size]
        fitted -= products[pair[1], :size]
        weights = _fit_path(fitted, scale)
        return weights, [_error_products(products[fold], weights) for fold in pair]

    weights, errors = _over_pairs(partners, fit_without)
    return weights[:, :, 1:], weights[:, :, 0], errors


def _solve_wide(
    features: NDArray[Any], mean: Array, targets: Array, folds: NDArray[np.intp], partners: NDArray[np.bool_]
) -> tuple[Array, Array, Array]:
    """The same from the inner products of rows, for more features than rows: the weights are a mix of the rows."""
    standard, rows = features - mean, len(features)
    scale = _inverse_scale(np.einsum("ij,ij->j", standard, standard) / rows, mean)
    standard *= scale
    kernel = standard @ standard.T

    def fit_without(pair: NDArray[np.intp]) -> tuple[Array, list[Array]]:
        fitted = np.flatnonzero((folds >= 0) & ~np.isin(folds, pair))
        inner, level = kernel[np.ix_(fitted, fitted)], targets[fitted].mean(axis=0)
        means = inner.mean(axis=0)
        centred = (inner - means - means[:, None] + means.mean()) / len(fitted)
        duals = shifted_solves(centred, (targets[fitted] - level) / len(fitted), PENALTIES)
        duals -= duals.mean(axis=1, keepdims=True)
        mix = np.zeros((len(PENALTIES), 1 + rows, targets.shape[1]))
        mix[:, 0], mix[:, 1 + fitted] = level - means @ duals, duals
        residuals = [_applied(kernel[folds == fold], mix[:, 1:]) + mix[:, :1] - targets[folds == fold] for fold in pair]
        return mix, [residual.transpose(0, 2, 1) @ residual for residual in residuals]

    mixes, errors = _over_pairs(partners, fit_without)
    standard *= scale
    return _applied(standard.T, mixes[:, :, 1:]), mixes[:, :, 0], errors


def _applied(matrix: Array, stack: Array) -> Array:
    """`matrix @ stack` as one product, which reads `matrix` once."""
    return np.moveaxis(np.tensordot(matrix, stack, (1, -2)), 0, -2)


def _chunks(mask: NDArray[np.bool_]) -> Iterator[NDArray[np.intp]]:
    rows = np.flatnonzero(mask)
    return (rows[start : start + _CHUNK_ROWS] for start in range(0, len(rows), _CHUNK_ROWS))


def _fold_products(features: NDArray[Any], mean: Array, targets: Array, folds: NDArray[np.intp]) -> Array:
    """For each fold, the upper triangle of DᵀD with D = [1, features − mean, targets]."""
    width, size = len(mean), 1 + len(mean) + targets.shape[1]
    products = np.zeros((folds.max() + 1, size, size))
    buffer = np.ones((_CHUNK_ROWS, size))
    for fold, product in enumerate(products):
        for rows in _chunks(folds == fold):
            chunk = buffer[: len(rows)]
            np.subtract(features[rows], mean, out=chunk[:, 1 : 1 + width])
            chunk[:, 1 + width :] = targets[rows]
            blas.dsyrk(1.0, chunk.T, beta=1.0, c=product.T, lower=True, overwrite_c=True)
    return products


def _partners(count: int, width: int) -> NDArray[np.bool_]:
    """Which folds validate each other: neighbours on a ring, and next neighbours too where fits are cheap."""
    steps = (np.arange(count) - np.arange(count)[:, None]) % count
    distance = np.minimum(steps, count - steps)
    return (distance > 0) & (distance <= (2 if width <= _CHEAP_WIDTH else 1))


def _over_pairs(
    partners: NDArray[np.bool_], fit_without: Callable[[NDArray[np.intp]], tuple[Array, list[Array]]]
) -> tuple[Array, Array]:
    """For each fold, the mean of its pairs' fits, and the sum of their error products on its partners."""
    weights: list[Any] = [0] * len(partners)
    errors: list[Any] = [0] * len(partners)
    for pair in np.argwhere(np.triu(partners)):
        fit, on_pair = fit_without(pair)
        for fold, on_partner in zip(pair, on_pair[::-1], strict=True):
            weights[fold] += fit / partners[fold].sum()
            errors[fold] += on_partner
    return np.stack(weights), np.stack(errors)


def _fit_path(products: Array, scale: Array) -> Array:
    """Weights at each penalty, from the rows of DᵀD that belong to the features. Overwrites them."""
    size, count, means = len(products), products[0, 0], products[0] / products[0, 0]
    blas.dger(-count, means, means[:size], a=products.T, overwrite_a=True)
    products *= scale
    products *= scale[:size, None] / count
    weights = shifted_solves(products[:, :size], products[:, size:], PENALTIES) * scale[:size, None]
    weights[:, 0] = means[size:] - means[:size] @ weights
    return weights


def _error_products(products: Array, weights: Array) -> Array:
    """A residual is D @ [weights; −I], so its products follow from DᵀD without another look at the rows."""
    penalties, _, columns = weights.shape
    minus_identity = np.broadcast_to(-np.eye(columns), (penalties, columns, columns))
    maps = np.concatenate([weights.transpose(0, 2, 1), minus_identity], axis=2)
    mapped = blas.dsymm(1.0, products.T, maps.reshape(-1, len(products)).T, lower=True)
    return maps @ mapped.T.reshape(maps.shape).transpose(0, 2, 1)
