"""How many principal components hold most of the variance of some activations."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from closure_theory.numerics.cca import column_signs
from closure_theory.numerics.checks import Array, as_finite, as_number, require_memory, to_numpy
from closure_theory.results import Result, Summary, counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ENTRIES_AT_ONCE = 2**21


@dataclass(frozen=True, eq=False, repr=False)
class EffectiveDimension(Result):
    """Descending `variances` along the orthonormal columns of `directions`, among `width` ambient dimensions."""

    variances: Array
    threshold: float
    width: int
    directions: Array = field(repr=False)

    _derived = ("dimension",)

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
    weights = np.ones(len(rows)) if weights is None else as_finite(weights, "weights").ravel()
    if len(weights) != len(rows) or weights.min() < 0 or not weights.any():
        raise ValueError(f"weights must be {len(rows):,} non-negative numbers, one a row and not all 0")
    return principal_components(rows, weights / weights.sum(), threshold)


def principal_components(rows: NDArray[Any], weights: Array, threshold: float) -> EffectiveDimension:
    """`effective_dimension` of checked rows, with weights that add up to 1."""
    count, width = rows.shape
    require_memory(32 * width * min(count, width), f"the principal components of {count:,} × {width:,} activations")
    # Measured from the first row, a constant column is exactly 0.
    origin, step = rows[0].astype(np.float64), max(width, _ENTRIES_AT_ONCE // width)
    parts = [slice(low, low + step) for low in range(0, count, step)]
    mean = origin + sum(weights[part] @ (rows[part] - origin) for part in parts)
    blocks = ((rows[part] - mean) * np.sqrt(weights[part, None]) for part in parts)
    if count < width:
        _, spreads, vectors = np.linalg.svd(next(blocks), full_matrices=False)
        variances, directions = spreads**2, vectors.T
    else:
        variances, directions = np.linalg.eigh(sum(block.T @ block for block in blocks))
        variances, directions = np.maximum(variances[::-1], 0), directions[:, ::-1]
    return EffectiveDimension(variances, threshold, width, directions * column_signs(directions))


def as_activations(activations: Any, *axes: str) -> NDArray[Any]:
    """Finite activations in their own dtype, with the named leading axes ("..." for any) and then the width."""
    array = to_numpy(activations, "activations")
    if not array.size or (array.ndim < 2 if axes == ("...",) else array.ndim != len(axes) + 1):
        raise ValueError(f"activations must have shape ({', '.join(axes)}, width), found shape {array.shape}")
    if not np.isfinite(array).all():
        as_finite(array, "activations")
    return array
