"""Turn users' arguments into arrays and numbers, or say what is wrong with them."""

import math
import numbers
import operator
from collections.abc import Collection, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Seed: TypeAlias = int | np.random.Generator | np.random.SeedSequence | None

EPS = float(np.finfo(np.float64).eps)
SINGLE_EPS = float(np.finfo(np.float32).eps)
_ALWAYS_FITS = 2**27
_SAMPLED_ENTRIES = 64


def to_numpy(value: Any, name: str) -> NDArray[Any]:
    """View a list, data frame, sparse matrix or tensor as a real array, keeping its dtype and any memory map."""
    if not isinstance(value, np.ndarray):
        if hasattr(value, "detach"):
            value = value.detach().cpu()
            value = value.float() if "bfloat16" in str(value.dtype) else value
        elif hasattr(value, "toarray"):
            require_memory(8 * math.prod(value.shape), f"{name} as a dense matrix of shape {value.shape}")
            value = value.toarray()
    elif isinstance(value, np.ma.MaskedArray):
        value = np.ma.filled(value.astype(np.result_type(value.dtype, np.float32)), np.nan)
    try:
        array = np.asarray(value)
        if array.dtype.kind == "O" and value is not None:
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular array of real numbers: {error}") from None
    if array.dtype.kind == "c":
        if array.imag.any():
            raise ValueError(f"{name} has complex entries; pass its real form [[Re, -Im], [Im, Re]] instead")
        return array.real
    if array.dtype.kind not in "biuf":
        found = "None" if value is None else "text" if array.dtype.kind in "US" else f"entries of type {array.dtype}"
        raise TypeError(f"{name} must hold numbers, found {found}")
    return array


def as_finite(value: Any, name: str) -> Array:
    """A float64 array with no NaN or infinity. It may share memory with `value`, so never write to it."""
    array = to_numpy(value, name).astype(np.float64, copy=False)
    if not np.isfinite(array).all():
        where = tuple(int(i) for i in np.argwhere(~np.isfinite(np.atleast_1d(array)))[0])
        raise ValueError(f"{name} must be finite, found {np.atleast_1d(array)[where]} at index {list(where)}")
    return array


def as_matrix(value: Any, name: str, *, rows: int | None = None, columns: int | None = None) -> Array:
    """A finite matrix of the given size. A vector is one row, unless only a column would fit."""
    array = as_finite(value, name)
    found = array.shape
    if array.ndim < 2:
        array = array.reshape(-1, 1) if rows == array.size and columns in (None, 1) else array.reshape(1, -1)
    if array.ndim != 2 or not array.size or rows not in (None, len(array)) or columns not in (None, array.shape[1]):
        raise ValueError(f"{name} must be a matrix of shape ({rows or 'any'}, {columns or 'any'}), found shape {found}")
    return array


def as_covariance(value: Any, name: str, size: int | None = None) -> Array:
    """A symmetric positive semidefinite matrix. With `size`, a number or a vector stands for the diagonal."""
    given = to_numpy(value, name)
    array = as_finite(given, name)
    if size is not None and (array.ndim == 0 or array.shape == (size,)):
        array = np.diag(np.broadcast_to(array, size))
    matrix = as_matrix(array, name, rows=size, columns=size)
    if len(matrix) != matrix.shape[1]:
        raise ValueError(f"{name} must be a square covariance matrix, found shape {matrix.shape}")
    variances = matrix.diagonal()
    if variances.min() < 0:
        where = int(variances.argmin())
        raise ValueError(f"{name} is not a covariance: it has the negative variance {variances[where]:g} at {where}")
    # Judged as correlations, so that the verdict does not depend on units.
    scale = np.sqrt(np.where(variances > 0, variances, EPS * variances.max() or 1.0))
    correlation = matrix / scale / scale[:, None]
    slack = max(1e-10, 4 * len(matrix) * precision(given))
    if np.abs(correlation - correlation.T).max() > slack:
        raise ValueError(f"{name} is not a covariance: it is not symmetric. If it is a factor F, pass F @ F.T")
    try:
        np.linalg.cholesky(correlation + slack * np.eye(len(matrix)))
    except np.linalg.LinAlgError:
        lowest = np.linalg.eigvalsh(matrix)[0]
        raise ValueError(f"{name} is not a covariance: it is indefinite, with the eigenvalue {lowest:.3g}") from None
    return (matrix + matrix.T) / 2


def type_precision(array: NDArray[Any]) -> float:
    """The relative rounding error of the type that `array` is stored in."""
    return float(np.finfo(array.dtype).eps) if array.dtype.kind == "f" else EPS


def precision(matrix: NDArray[Any]) -> float:
    """The relative rounding error of a matrix: that of its type, or of float32 if its entries came from there."""
    return SINGLE_EPS if matrix.dtype == np.float64 and _came_from_single(matrix) else type_precision(matrix)


def _came_from_single(matrix: Array) -> bool:
    """Whether a sample of the entries are float32 numbers, widened or printed, and too long to have been typed."""
    long = 0
    for value in set(matrix.flat[:: 1 + matrix.size // _SAMPLED_ENTRIES].tolist()):
        if not abs(value) < 1e38 or (math.frexp(value)[0] * 2**20).is_integer() or float(f"{value:.6g}") == value:
            continue
        single = np.float32(value)
        if value not in (float(single), float(str(single))):
            return False
        long += 1
    return long > 1


def as_count(value: Any, name: str, *, minimum: int = 1) -> int:
    """A whole number of at least `minimum`."""
    if isinstance(value, bool) or not isinstance(value, int | numbers.Real):
        raise TypeError(f"{name} must be a whole number, found {value!r}")
    if value < minimum or not value < math.inf or value != math.floor(value):
        raise ValueError(f"{name} must be a whole number of at least {minimum}, found {value}")
    return operator.index(math.floor(value))


def as_number(
    value: Any, name: str, *, low: float = -math.inf, high: float = math.inf, exclusive: bool = False
) -> float:
    """A finite number from `low` to `high`; `exclusive` rules out the ends."""
    if isinstance(value, bool) or not isinstance(value, float | numbers.Real):
        raise TypeError(f"{name} must be a number, found {value!r}")
    number = float(value)
    if not (math.isfinite(number) and (low < number < high if exclusive else low <= number <= high)):
        bounds = f"({low:g}, {high:g})" if exclusive else f"[{low:g}, {high:g}]"
        raise ValueError(f"{name} must be a finite number in {bounds}, found {number:g}")
    return number


def as_names(names: Sequence[object] | None, count: int, stem: str) -> tuple[str, ...]:
    """A name for each of `count` coordinates; by default `stem[0]`, `stem[1]` and so on."""
    if names is None:
        return tuple(f"{stem}[{index}]" for index in range(count))
    if isinstance(names, str) or len(names) != count:
        raise ValueError(f"names must name the {count} columns of {stem} in a list, found {names!r}")
    return tuple(map(str, names))


def check_choice(value: Any, name: str, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, found {value!r}")


def require_memory(size: float, what: str, advice: str = "") -> None:
    """Refuse a job of `size` bytes that this machine cannot hold, before anything is allocated."""
    if size <= _ALWAYS_FITS:
        return
    import psutil

    available = psutil.virtual_memory().available
    if size > available:
        message = f"{what} needs about {size / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB is free"
        raise ValueError(f"{message}. {advice}" if advice else message)
