"""How many principal components hold most of the variance of some activations."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas

from closure_theory.numerics.axes import column_signs
from closure_theory.numerics.checks import Array, as_finite, as_number, require_memory, to_numpy
from closure_theory.processes.base import require_equal_lengths
from closure_theory.results import Result, Summary, counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROWS_AT_ONCE = 256


@dataclass(frozen=True, eq=False, repr=False)
class EffectiveDimension(Result):
    """Descending `variances` along the principal `directions`, among `width` ambient dimensions."""

    variances: Array
    threshold: float
    width: int
    # The covariance or, with fewer rows than columns, the centred rows: either way, directions span its rows.
    _spread: Array

    _derived = ("dimension",)

    @cached_property
    def directions(self) -> Array:
        """The principal directions, as orthonormal columns."""
        if len(self._spread) < self.width:
            vectors = np.linalg.svd(self._spread, full_matrices=False)[2].T
        else:
            vectors = np.linalg.eigh(self._spread)[1][:, ::-1]
        return vectors * column_signs(vectors)

    @property
    def shares(self) -> Array:
        """Each component's share of the variance."""
        return self.variances / (self.variances.sum() or 1.0)

    @property
    def dimension(self) -> int:
        """The fewest components that hold `threshold` of the variance."""
        return self.at(self.threshold)

    def at(self, threshold: float) -> int:
        """The effective dimension at another threshold."""
        needed = as_number(threshold, "threshold", low=0, high=1) * (1 - 1e-12) * self.variances.sum()
        return int(np.searchsorted(np.cumsum([0, *self.variances]), needed))

    def summary(self) -> Summary:
        table = {"component": range(1, len(self.shares) + 1), "share": self.shares, "cumulative": self.shares.cumsum()}
        verdict = f"{self.threshold * 100:g}% of the variance lies in {counted(self.dimension, 'dimension')}"
        return Summary("Effective dimension", table, f"{verdict} of {self.width:,}.")

    def plot(self, ax: "Axes | None" = None, *, label: str | None = None) -> "Axes":
        """The cumulative share of variance. Draw several on one `ax`, each with its `label`, to compare them."""
        from closure_theory.plots.beliefs import plot_effective_dimension

        return plot_effective_dimension(self, ax, label)


def effective_dimension(activations: Any, *, threshold: float = 0.95, weights: Any = None) -> EffectiveDimension:
    """The principal components of activations, pooled over all axes but the last, about one overall mean.

    Nothing is whitened, so the answer depends on the units of the columns. It also passes through small values in
    a model that has learned nothing: read it together with the loss and `recover_beliefs`.

    Args:
        activations: shape (..., width).
        threshold: the share of variance to be held.
        weights: a non-negative weight for each row, such as the probabilities in a belief tree.
    """
    threshold = as_number(threshold, "threshold", low=0, high=1)
    array = as_activations(activations, "...")
    rows = array.reshape(-1, array.shape[-1])
    count, width = rows.shape
    if weights is not None:
        weights = as_finite(weights, "weights").ravel()
        if len(weights) != count or weights.min() < 0 or not weights.any():
            raise ValueError(f"weights must be {count:,} non-negative numbers, one a row and not all 0")
    require_memory(32 * width * min(count, width), f"the principal components of {count:,} × {width:,} activations")
    if count >= width:
        covariance = _covariance(rows, weights)
        return EffectiveDimension(np.maximum(np.linalg.eigvalsh(covariance)[::-1], 0), threshold, width, covariance)
    shares = np.full(count, 1 / count) if weights is None else weights / weights.sum()
    shifted = rows - rows[0].astype(np.float64)
    root = (shifted - shares @ shifted) * np.sqrt(shares[:, None])
    return EffectiveDimension(np.maximum(np.linalg.eigvalsh(root @ root.T)[::-1], 0), threshold, width, root)


def _covariance(rows: NDArray[Any], weights: Array | None) -> Array:
    """In one pass, measured from a typical row: a large mean then costs no digits, and a constant column is 0."""
    count, width = rows.shape
    origin = rows[0 if weights is None else weights.argmax()].astype(np.float64)
    roots = np.ones(count) if weights is None else np.sqrt(weights)
    sums, products = np.zeros(width), np.zeros((width, width), order="F")
    for low in range(0, count, _ROWS_AT_ONCE):
        block, scale = rows[low : low + _ROWS_AT_ONCE] - origin, roots[low : low + _ROWS_AT_ONCE]
        if weights is not None:
            block *= scale[:, None]
        sums += scale @ block
        blas.dsyrk(1.0, block.T, beta=1.0, c=products, lower=True, overwrite_c=True)
    total = roots @ roots
    return (products + np.tril(products, -1).T - np.outer(sums, sums / total)) / total


def as_activations(activations: Any, *axes: str) -> NDArray[Any]:
    """Finite activations in their own dtype, with the named leading axes ("..." for any) and then the width."""
    require_equal_lengths(activations, "activations", "Pool their rows, or cut them to one length")
    array = to_numpy(activations, "activations")
    if not array.size or (array.ndim < 2 if axes == ("...",) else array.ndim != len(axes) + 1):
        raise ValueError(f"activations must have shape ({', '.join(axes)}, width), found shape {array.shape}")
    if not (largest := max(-float(array.min()), float(array.max()))) < 1e150:
        as_finite(array, "activations")
        raise ValueError(f"activations reach {largest:.3g}, whose square overflows; rescale them")
    return array
