"""The spectra of many systems of one size, computed together."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from closure_theory.numerics.arithmetic import TOLERATED_LOSS, Stacked
from closure_theory.numerics.checks import Array, as_count, as_finite, check_choice, precision, to_numpy
from closure_theory.numerics.gramians import covariance_factor
from closure_theory.results import Result, Summary, counted
from closure_theory.spectrum.result import METRICS, error_curve, relative_error
from closure_theory.spectrum.single import SystemSpectrum, closure_rank, system_spectrum
from closure_theory.spectrum.solve import padded, solve
from closure_theory.spectrum.sources import open_loop
from closure_theory.spectrum.system import LinearSystem, noise_factor

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Entries of A in one batch: small enough that the batch's matrices stay in the cache.
_BATCH_ENTRIES = 2**13
# From this size BLAS's work outweighs Python's, and systems are quicker one by one.
_LARGEST_BATCHED = 24
_FIELDS = (
    "correlations",
    "hankel_singular_values",
    "rank",
    "query_dimension",
    "query_variance",
    "floor",
    "variance_floor",
)


@dataclass(frozen=True, eq=False, repr=False)
class SpectrumStack(Result):
    """The fields of `ClosureSpectrum` with one row a system. `stack[i]` is the whole spectrum of system i."""

    correlations: Array
    hankel_singular_values: Array
    rank: NDArray[np.int64]
    query_dimension: Array
    query_variance: Array
    floor: Array
    variance_floor: Array
    horizon: float
    _matrices: tuple[Array | None, ...]

    def __len__(self) -> int:
        return len(self.rank)

    def __getitem__(self, index: int) -> SystemSpectrum:
        return _member_spectrum(self._matrices, range(len(self))[index], self.horizon)

    def error(self, d: int, *, metric: str = "whitened") -> Array:
        """Each system's relative error, not squared, with `d` dimensions."""
        check_choice(metric, "metric", METRICS)
        if metric == "whitened":
            errors = error_curve(self.correlations, self.floor, self.query_dimension)
        else:
            errors = error_curve(self.hankel_singular_values, self.variance_floor, self.query_variance)
        return errors[:, min(as_count(d, "d", minimum=0), errors.shape[1] - 1)]

    def summary(self) -> Summary:
        low, median, high = np.quantile(self.correlations, [0.05, 0.5, 0.95], axis=0)
        table = {"d": range(1, len(median) + 1), "median correlation": median, "5%": low, "95%": high}
        ranks = " to ".join(map(str, sorted({self.rank.min(), self.rank.max()})))
        verdict = f"Closure rank {ranks}; median error floor {np.median(self.variance_floor):.3g} in the query's units."
        return Summary(f"Closure spectra of {counted(len(self), 'system')} at horizon {self.horizon}", table, verdict)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The median and spread of each correlation."""
        from closure_theory.plots.spectrum import plot_stack

        return plot_stack(self, ax)


def stack_spectrum(A: Any, C: Any, horizon: float, Q: Any, R: Any) -> SpectrumStack:
    A, C = np.array(as_finite(A, "A")), np.array(as_finite(C, "C"), ndmin=2)
    count, size = len(A), A.shape[-1]
    if A.shape[1] != size or not A.size:
        raise ValueError(f"A must be a stack of square matrices, found shape {A.shape}")
    if C.shape[-1] != size or C.shape[:-2] not in ((), (count,)) or not C.size:
        raise ValueError(f"C must have shape (outputs, {size}) or ({count}, outputs, {size}), found shape {C.shape}")
    outputs = C.shape[-2]
    noise, valid_noise = _factors(1.0 if Q is None else Q, "Q", count, size)
    output_noise, valid_output_noise = _factors(R, "R", count, outputs)
    matrices = (A, C, *(None if given is None else np.array(to_numpy(given, "")) for given in (Q, R)))

    length = int(min(size, outputs * horizon))
    columns: list[Any] = [*np.zeros((2, count, length)), np.zeros(count, np.int64), *np.zeros((4, count))]
    accurate = np.zeros(count, bool)
    step = max(_BATCH_ENTRIES // max(size, outputs) ** 2, 1)
    shared = [np.broadcast_to(matrix, (count, *matrix.shape[-2:])) for matrix in (C, noise, output_noise)]
    for start in range(0, count if max(size, outputs) <= _LARGEST_BATCHED else 0, step):
        part = slice(start, start + step)
        batch = LinearSystem(A[part], shared[0][part], shared[1][part], shared[2][part])
        accurate[part], values = _solve_batch(batch, horizon, length)
        for column, value in zip(columns, values, strict=True):
            column[part] = value
    for index in np.flatnonzero(~(accurate & valid_noise & valid_output_noise)):
        spectrum = _member_spectrum(matrices, index, horizon)
        for column, name in zip(columns, _FIELDS, strict=True):
            column[index] = getattr(spectrum, name)
    return SpectrumStack(**dict(zip(_FIELDS, columns, strict=True)), horizon=horizon, _matrices=matrices)


def _solve_batch(batch: LinearSystem, horizon: float, length: int) -> tuple[Any, list[Any]]:
    """Which systems kept their digits, and the values of `_FIELDS`."""
    ar = Stacked()
    with np.errstate(all="ignore"):
        found = solve(ar, batch.A, batch, horizon)
        floors = (
            relative_error(found.whitened_residual, found.dimension),
            relative_error(found.residual, found.variance),
        )
    values = [padded(found.correlations, length), padded(found.hankel, length), closure_rank(found)]
    return ar.loss <= TOLERATED_LOSS, [*values, found.dimension, found.variance, *floors]


def _factors(covariance: Any, name: str, count: int, size: int) -> tuple[Array, Any]:
    """Factors of a shared or stacked covariance, and which of them reproduce it. The others are checked one by one."""
    given = None if covariance is None else to_numpy(covariance, name)
    if given is None or given.ndim < 3:
        return noise_factor(given, name, size), True
    if given.shape != (count, size, size):
        raise ValueError(f"{name} must have shape ({size}, {size}) or ({count}, {size}, {size}), found {given.shape}")
    stack = as_finite(given, name)
    variances = np.maximum(np.linalg.diagonal(stack), 0.0)
    factors = covariance_factor(np.where(np.eye(size, dtype=bool), variances[:, None], stack), precision(given))
    slack = 1e-12 * np.sqrt(variances[:, None] * variances[:, :, None])
    return factors, (abs(factors.mT @ factors - stack) <= slack).all(axis=(1, 2))


def _member_spectrum(matrices: tuple[Array | None, ...], index: Any, horizon: float) -> SystemSpectrum:
    own = [matrix[index] if matrix is not None and matrix.ndim == 3 else matrix for matrix in matrices]
    try:
        return system_spectrum(open_loop(*own)[0], horizon)
    except ValueError as error:
        raise ValueError(f"system {index} of the stack: {error}") from None
