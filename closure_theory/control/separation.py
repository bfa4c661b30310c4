"""Does a measurement separate two labelled groups of cells, within each family?"""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from closure_theory.numerics.checks import Array, Seed, as_count, as_finite
from closure_theory.results import Result, Summary, counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SIGNIFICANT = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class Separation(Result):
    """A stratified permutation test.

    Attributes:
        auc: The chance that a cell labelled true has a higher value than one labelled false in the same stratum.
        p_value: Two-sided, against permuted labels.
        strata, stratum_aucs, stratum_sizes: The strata that hold both labels, with their own AUC and cell count.
        null: The AUC under each permutation.
    """

    auc: float
    p_value: float
    strata: tuple[str, ...]
    stratum_aucs: Array
    stratum_sizes: tuple[int, ...]
    null: Array = field(repr=False)

    def summary(self) -> Summary:
        found = "separates" if self.p_value <= _SIGNIFICANT else "is not shown to separate"
        return Summary(
            f"Separation over {counted(sum(self.stratum_sizes), 'cell')}",
            {"stratum": self.strata, "cells": self.stratum_sizes, "AUC": self.stratum_aucs},
            f"The measurement {found} the labels: AUC {self.auc:.2f}, p = {self.p_value:.3g}.",
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        from closure_theory.plots.control import plot_separation

        return plot_separation(self, ax)


def separation_test(
    values: Any, labels: Any, *, strata: Any = None, units: Any = None, permutations: int = 9999, rng: Seed = 0
) -> Separation:
    """Test whether `values` tell the two labels apart, comparing cells only within a stratum.

    Args:
        values: One number a cell.
        labels: True or false (1 or 0) for each cell.
        strata: Each cell's group, such as its query family. By default all cells are one group.
        units: What each cell belongs to, such as its environment, if labels were given to those. The labels of
            whole units are then permuted. By default labels are permuted within each stratum.
        permutations: How many relabellings make the null distribution.
        rng: Seeds them.
    """
    from scipy.stats import rankdata

    values, labels = as_finite(values, "values"), as_finite(labels, "labels")
    groups = np.full(values.shape, "all") if strata is None else np.asarray(strata, dtype=str)
    shapes = [values.shape, labels.shape, groups.shape, values.shape if units is None else np.shape(units)]
    if values.ndim != 1 or len(set(shapes)) > 1:
        raise ValueError(f"values, labels, strata and units must have one entry a cell, found the shapes {shapes}")
    if not np.isin(labels, (0, 1)).all():
        raise ValueError(f"labels must be true or false, found the values {np.unique(labels)[:5].tolist()}")
    members = {name: groups == name for name in dict.fromkeys(groups.tolist()) if np.ptp(labels[groups == name])}
    if not members:
        raise ValueError("labels must take both values within at least one stratum")
    # Summed over the true cells, centred ranks give Mann-Whitney's U less its mean, exactly, as they are halves.
    ranks = np.zeros(len(values))
    for cells in members.values():
        ranks[cells] = rankdata(values[cells]) - (cells.sum() + 1) / 2
    parts = [(ranks[cells], labels[cells]) for cells in members.values()]
    leads = np.array([scores @ marks for scores, marks in parts])
    pairs = np.array([marks.sum() * (1 - marks).sum() for _, marks in parts])
    generator, count = np.random.default_rng(rng), as_count(permutations, "permutations")
    null = np.zeros(count)
    for scores, marks in parts if units is None else [_by_unit(ranks, labels, units)]:
        null += [scores @ generator.permutation(marks) for _ in range(count)]
    return Separation(
        auc=float(0.5 + leads.sum() / pairs.sum()),
        p_value=float((1 + np.count_nonzero(np.abs(null) >= abs(leads.sum()))) / (1 + count)),
        strata=tuple(members),
        stratum_aucs=0.5 + leads / pairs,
        stratum_sizes=tuple(len(marks) for _, marks in parts),
        null=0.5 + null / pairs.sum(),
    )


def _by_unit(ranks: Array, labels: Array, units: Any) -> tuple[Array, Array]:
    _, first, unit = np.unique(np.asarray(units, dtype=str), return_index=True, return_inverse=True)
    if (labels != labels[first][unit]).any():
        raise ValueError("labels must agree within each of the units")
    return np.bincount(unit, ranks).astype(np.float64), labels[first]
