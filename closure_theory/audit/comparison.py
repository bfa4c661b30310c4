"""Which kind of model error tracks the return that a model earns?"""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from closure_theory.audit.anchors import AnchorErrors, anchor_units, bootstrap_means, central_interval
from closure_theory.defaults import CONFIDENCE
from closure_theory.numerics.checks import Array, Seed, as_finite
from closure_theory.results import Result, Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PERMUTATIONS = 10_000


@dataclass(frozen=True, eq=False, repr=False)
class ModelComparison(Result):
    """By kind of error: each model's mean `errors`, and their `spearman` correlation with `returns`.

    `intervals` resample anchors and episodes, so they speak of these models only. Whether the relation would hold
    for other models is the matter of `p_values` (two-sided, by permutation) and of `leave_one_out`, the
    correlation without each model in turn. A correlation with a constant is NaN.
    """

    names: tuple[str, ...]
    returns: Array
    errors: dict[str, Array]
    spearman: dict[str, float]
    intervals: dict[str, Array]
    leave_one_out: dict[str, Array]
    p_values: dict[str, float]

    def summary(self) -> Summary:
        table = {
            "error": list(self.spearman),
            "Spearman": [f"{value:z.2f}" for value in self.spearman.values()],
            f"{CONFIDENCE:.0%} interval": [_span(interval) for interval in self.intervals.values()],
            "leaving one out": [_span(values) for values in self.leave_one_out.values()],
            "p": list(self.p_values.values()),
        }
        verdict = "No error falls as return rises."
        if falling := {name: value for name, value in self.spearman.items() if value < 0}:
            best = min(falling, key=falling.__getitem__)
            verdict = f"Return is tracked best by {best}: Spearman {falling[best]:.2f}, p = {self.p_values[best]:.2g}."
        return Summary(f"Error against return across {len(self.names)} models", table, verdict)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each error's rank correlation with return, its interval, and its values leaving one model out."""
        from closure_theory.plots.model_errors import plot_comparison

        return plot_comparison(self, ax)


def compare_models(models: Mapping[Any, Any], returns: Mapping[Any, Any], *, rng: Seed = 0) -> ModelComparison:
    """Rank three or more models by each kind of error, and correlate each ranking with return.

    Args:
        models: for each model's name, a result of `operator_error` or `bellman_decomposition`, a mapping from a
            kind of error to its mean or its values at each anchor, or a tuple of these.
        returns: for each name, the mean return, or the return of each episode.
        rng: a seed or Generator for the intervals.
    """
    if not isinstance(models, Mapping) or not isinstance(returns, Mapping):
        raise TypeError("models and returns must be dictionaries with an entry for each model's name")
    if len(models) < 3 or set(models) != set(returns):
        raise ValueError(
            f"models and returns must name the same three or more models, found {list(models)} and {list(returns)}"
        )
    generator = np.random.default_rng(rng)
    measured = [_measurements(entry, f"models[{name!r}]", generator) for name, entry in models.items()]
    if not measured[0] or any(entry.keys() != measured[0].keys() for entry in measured):
        raise ValueError(f"Every model needs the same kinds of error, found {[list(entry) for entry in measured]}")
    # Row 0 is what was measured; the other rows are its bootstrap draws.
    earned = np.column_stack([_resampled(returns[name], f"returns[{name!r}]", generator) for name in models])
    errors = {kind: np.column_stack([entry[kind] for entry in measured]) for kind in measured[0]}
    correlations = {kind: _spearman(values, earned) for kind, values in errors.items()}
    others = np.array([np.delete(np.arange(len(models)), index) for index in range(len(models))])
    orders = _orders(len(models), generator)
    return ModelComparison(
        names=tuple(map(str, models)),
        returns=earned[0],
        errors={kind: values[0] for kind, values in errors.items()},
        spearman={kind: float(values[0]) for kind, values in correlations.items()},
        intervals={kind: central_interval(values[1:]) for kind, values in correlations.items()},
        leave_one_out={kind: _spearman(values[0][others], earned[0][others]) for kind, values in errors.items()},
        p_values={kind: _p_value(_spearman(values[:1], earned[0][orders])) for kind, values in errors.items()},
    )


def _measurements(entry: Any, name: str, rng: np.random.Generator) -> dict[str, Array]:
    if isinstance(entry, AnchorErrors):
        return {kind: np.append(entry.means[kind], draws) for kind, draws in entry.resampled_means(rng).items()}
    if isinstance(entry, Mapping):
        return {str(kind): _resampled(values, f"{name}[{kind!r}]", rng) for kind, values in entry.items()}
    if isinstance(entry, list | tuple):
        return {kind: draws for part in entry for kind, draws in _measurements(part, name, rng).items()}
    raise TypeError(
        f"{name} must be a result, a dictionary of errors or a tuple of these, found {type(entry).__name__}"
    )


def _resampled(values: Any, name: str, rng: np.random.Generator) -> Array:
    array = as_finite(values, name).ravel()
    if not array.size:
        raise ValueError(f"{name} is empty")
    return np.append(array.mean(), bootstrap_means(array, anchor_units(None, len(array)), rng))


def _spearman(first: Array, second: Array) -> Array:
    """The rank correlation of each row of `first` with that of `second`."""
    # Twice the centred ranks, ties averaged: importing scipy.stats would cost far more than the comparison.
    x, y = (sum((np.sign(rows - one[:, None]) for one in rows.T), np.zeros(1)) for rows in (first, second))
    with np.errstate(invalid="ignore"):
        return (x * y).sum(axis=1) / np.sqrt((x**2).sum(axis=1) * (y**2).sum(axis=1))


def _orders(count: int, rng: np.random.Generator) -> np.ndarray:
    """Every order of the models if they are few, and else a sample. The first is the true one."""
    if math.factorial(count) <= _PERMUTATIONS:
        return np.array(list(itertools.permutations(range(count))))
    orders = np.tile(np.arange(count), (_PERMUTATIONS, 1))
    orders[1:] = rng.permuted(orders[1:], axis=1)
    return orders


def _p_value(correlations: Array) -> float:
    if np.isnan(correlations[0]):
        return math.nan
    return float(np.mean(np.abs(correlations) >= abs(correlations[0]) - 1e-12))


def _span(values: Array) -> str:
    return f"{values.min():z.2f} to {values.max():z.2f}"
