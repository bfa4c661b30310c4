"""Sweep the objective's dimension, the latent's width and the weight, and set measured rank beside predicted."""

import dataclasses
import itertools
import warnings
from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from closure_theory.numerics.checks import as_count, as_number
from closure_theory.results import Result, Summary, counted
from closure_train.cells import run_cells
from closure_train.envs.testbeds import Testbed
from closure_train.experiment import Experiment
from closure_train.objective import Head, as_head
from closure_train.recipe import Recipe, default_recipe, make_recipe

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

AXES = ("d", "width", "weight")


@dataclass(frozen=True, eq=False, repr=False)
class Sweep(Result):
    """One dictionary for each cell.

    Attributes:
        rows: The finished cells: d, width, weight and seed; `rank` and `predicted_rank`; `r2` and `predicted_r2`
            for each closure coordinate; `strengths`, `total_r2`, `leakage`, `target_r2`, `distractor_r2`, and
            `reconstruction_error` as a share of the observation's variance.
        failures: The failed cells: d, width, weight, seed, and the traceback as `error`.
    """

    rows: list[dict[str, Any]]
    failures: list[dict[str, Any]]

    def to_frame(self) -> "pd.DataFrame":
        """The rows as a data frame."""
        import pandas as pd

        return pd.DataFrame(self.rows)

    def summary(self) -> Summary:
        settings: dict[tuple[float, ...], list[dict[str, Any]]] = {}
        for row in self.rows:
            settings.setdefault(tuple(row[axis] for axis in AXES), []).append(row)
        groups = list(settings.values())
        table = {axis: [group[0][axis] for group in groups] for axis in AXES}
        table["predicted"] = [group[0]["predicted_rank"] for group in groups]
        table["rank by seed"] = [", ".join(str(row["rank"]) for row in group) for group in groups]
        for title, name in (
            ("R²", "total_r2"),
            ("distractor", "distractor_r2"),
            ("not rebuilt", "reconstruction_error"),
        ):
            if all(row[name] is not None for row in self.rows):
                table[title] = [f"{np.mean([row[name] for row in group]):z.2f}" for group in groups]
        agree = sum(row["rank"] == row["predicted_rank"] for row in self.rows)
        verdict = f"The rank is as predicted in {agree} of {counted(len(self.rows), 'cell')}."
        return Summary("Installed rank, predicted and measured", table, verdict, self._failure_notes())

    def plot(self, ax: "Axes | None" = None, *, x: str | None = None) -> "Axes":
        """Measured rank beside predicted, against "d", "width" or "weight"; by default the one with most values."""
        from closure_train.plots import plot_sweep

        return plot_sweep(self.rows, AXES, x, ax)

    def _failure_notes(self) -> list[str]:
        causes = dict.fromkeys(failure["error"].strip().splitlines()[-1] for failure in self.failures)
        return [f"{counted(len(self.failures), 'cell')} failed: {'; '.join(list(causes)[:3])}"] if causes else []


def sweep(
    testbed: Testbed,
    *,
    d: int | Iterable[int] | None = None,
    width: int | Iterable[int] | None = None,
    weight: float | Iterable[float] | None = None,
    seeds: int | Iterable[int] = (0, 1, 2),
    head: Any = None,
    recipe: str | Recipe | None = None,
    out: str | PathLike[str] | None = None,
    executor: Executor | None = None,
    workers: int | None = None,
    progress: bool = True,
    **settings: Any,
) -> Sweep:
    """Train a world model for every combination of d, width, weight and seed, and probe each on fresh episodes.

    Args:
        testbed: The environment.
        d: How many of the head's targets are supervised; by default 1 to all of them.
        width: The number of variables in z; by default the recipe's.
        weight: The head's weight; by default its own.
        seeds: The seed or seeds.
        head: The `Head` with all its targets, or just those; by default a regression on the closure's coordinates.
        recipe: A `Recipe` or the name of one; by default the one that suits the testbed.
        out: A folder for each cell's record. Run again with it, a sweep computes only what is missing.
        executor: Any `concurrent.futures` executor; by default local processes.
        workers: How many local processes; by default one a core. With 1, cells run in this process.
        progress: Whether to show a progress bar.
        settings: Changes to the recipe, such as `latent="gaussian"` or `steps=500`.
    """
    if not isinstance(testbed, Testbed):
        raise TypeError(f"testbed must be a Testbed, such as blobs() or vectors(), found {type(testbed).__name__}")
    base = make_recipe(recipe or default_recipe(testbed), **settings)
    whole = as_head(testbed.closure if head is None else head)
    most = len(testbed.target_rows(whole.targets))
    grid = itertools.product(
        [as_count(value, "d", minimum=0) for value in _values(d, range(1, most + 1), "d")],
        [as_count(value, "width") for value in _values(width, base.width, "width")],
        [as_number(value, "weight", low=0) for value in _values(weight, [whole.weight], "weight")],
        [as_count(value, "seeds", minimum=0) for value in _values(seeds, 0, "seeds")],
    )
    cells = {
        (size, n, w, seed): Experiment(testbed, _leading(whole, size, most, w), make_recipe(base, width=n)).cell(seed)
        for size, n, w, seed in grid
    }
    outcome = run_cells(cells.values(), out, executor=executor, workers=workers, progress=progress)
    result = Sweep([], [])
    for point, cell in cells.items():
        labels = dict(zip((*AXES, "seed"), point, strict=True))
        if cell.key in outcome.records:
            result.rows.append(labels | outcome.records[cell.key]["result"])
        else:
            result.failures.append(labels | {"error": outcome.failures[cell.key]})
    for note in result._failure_notes():
        warnings.warn(f"{note}. The tracebacks are in the sweep's failures", RuntimeWarning, stacklevel=2)
    return result


def _values(given: Any, default: Any, name: str) -> list[Any]:
    chosen = default if given is None else given
    values = list(chosen) if np.iterable(chosen) else [chosen]
    if not values:
        raise ValueError(f"{name} must have at least one value")
    return values


def _leading(head: Head, d: int, most: int, weight: float) -> Head:
    """The head with only its first d targets."""
    if d > most:
        raise ValueError(f"d must be at most the head's {counted(most, 'target')}, found {d}")
    if d == 0:
        return Head(0, weight)
    targets = d if np.ndim(head.targets) == 0 else np.atleast_2d(head.targets)[:d]
    discounts: Any = head.discounts
    if most > 1 and np.ndim(discounts):
        discounts = head.discount_columns(most)[:d]
    return dataclasses.replace(head, targets=targets, weight=weight, discounts=discounts)
