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
        p_value: Two-sided, against labels permuted within each stratum.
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
    values: Any, labels: Any, *, strata: Any = None, permutations: int = 9999, rng: Seed = 0
) -> Separation:
    """Test whether `values` tell the two labels apart, comparing cells only within a stratum.

    Args:
        values: One number a cell.
        labels: True or false (1 or 0) for each cell.
        strata: Each cell's group, such as its query family. By default all cells are one group.
        permutations: How many relabellings make the null distribution.
        rng: Seeds them.
    """
    from scipy.stats import rankdata

    values, labels = as_finite(values, "values"), as_finite(labels, "labels")
    groups = np.full(values.shape, "all") if strata is None else np.asarray(strata, dtype=str)
    if values.ndim != 1 or not values.shape == labels.shape == groups.shape:
        raise ValueError(
            "values, labels and strata must have one entry a cell, "
            f"found the shapes {values.shape}, {labels.shape} and {groups.shape}"
        )
    if not np.isin(labels, (0, 1)).all():
        raise ValueError(f"labels must be true or false, found the values {np.unique(labels)[:5].tolist()}")
    mixed = [name for name in dict.fromkeys(groups.tolist()) if np.ptp(labels[groups == name])]
    if not mixed:
        raise ValueError("labels must take both values within at least one stratum")
    generator, permutations = np.random.default_rng(rng), as_count(permutations, "permutations")
    leads, pairs, null = [], [], np.zeros(permutations)
    for name in mixed:
        ranks, chosen = rankdata(values[groups == name]), labels[groups == name]
        # Mann-Whitney's U less its mean: a sum of halves, so that ties with the null are exact.
        ranks -= (len(ranks) + 1) / 2
        leads.append(ranks @ chosen)
        pairs.append(chosen.sum() * (1 - chosen).sum())
        null += [ranks @ generator.permutation(chosen) for _ in range(permutations)]
    return Separation(
        auc=float(0.5 + sum(leads) / sum(pairs)),
        p_value=float((1 + np.count_nonzero(np.abs(null) >= abs(sum(leads)))) / (1 + permutations)),
        strata=tuple(mixed),
        stratum_aucs=0.5 + np.divide(leads, pairs),
        stratum_sizes=tuple(int((groups == name).sum()) for name in mixed),
        null=0.5 + null / sum(pairs),
    )
