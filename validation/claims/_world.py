"""What the claims about world models share. The recipes were tuned on seeds 0 and 100 to 104."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from closure_theory.numerics.checks import Array
from closure_train.envs.testbeds import Testbed, blobs, vectors
from closure_train.experiment import Experiment
from closure_train.objective import Head
from closure_train.recipe import make_recipe
from closure_train.records import Cell

Results = Sequence[dict[str, Any]]

# The paper's bar for an installed closure, and the R² below which a coordinate counts as absent.
INSTALL_FLOOR = 0.37
NULL = 0.05
WEIGHT = 8.0
BLOBS = blobs()
# Six coordinates, so that a four-dimensional objective leaves some unsupervised.
VECTORS = vectors(closure=6)

PIXEL_DEPARTURES = (
    "The model is a small RSSM (four categoricals of 32 classes, patch layers, about 90,000 parameters) trained for "
    "1,000 steps (800 in the quick preset) on fresh 64 × 64 episodes. The paper gives few constants, so they are "
    "ours: the head's weight is 8 against 128 × the mean squared pixel error, and it starts after a quarter of the "
    "steps. Rank is the number of canonical directions with a held-out R² of at least 0.05."
)
VECTOR_DEPARTURES = (
    "Observations are vectors of 32 entries, and the RSSM is small and trained for 600 steps (300 in the quick "
    "preset). Rank is the number of canonical directions with a held-out R² of at least 0.05."
)


def pixel_experiment(preset: str, head: Head, testbed: Testbed = BLOBS, curve: int = 0, **settings: Any) -> Experiment:
    return Experiment(testbed, head, make_recipe("pixels", steps=1000 if preset == "full" else 800, **settings), curve)


def pixel_cell(preset: str, head: Head, testbed: Testbed = BLOBS, curve: int = 0, **settings: Any) -> Cell:
    return pixel_experiment(preset, head, testbed, curve, **settings).cell()


def vector_experiment(preset: str, head: Head, testbed: Testbed = VECTORS, **settings: Any) -> Experiment:
    return Experiment(testbed, head, make_recipe("vectors", **{"steps": 600 if preset == "full" else 300, **settings}))


def rung(index: int) -> float:
    """Weights lie on one ladder of half octaves, so that claims share cells."""
    return round(2 ** (index / 2), 2)


def values(results: Results, name: str) -> Array:
    """One row a seed."""
    return np.array([result[name] for result in results], dtype=float)


def mean(results: Results, name: str) -> float:
    return float(values(results, name).mean())


def all_ranks_are(results: Results, rank: int) -> bool:
    return all(result["rank"] == rank for result in results)


def span(numbers: Any, digits: int = 2) -> str:
    """'0.77 to 0.81', or one number if the ends agree."""
    low, high = (f"{value:z.{digits}f}" for value in (np.min(numbers), np.max(numbers)))
    return low if low == high else f"{low} to {high}"


def ranks(results: Results) -> str:
    return span(values(results, "rank"), 0)


def listed(numbers: Iterable[float], digits: int = 2) -> str:
    return ", ".join(f"{value:z.{digits}f}" for value in numbers)


def upkeep(*cells: Results, where: str = "") -> str:
    """What is left of reconstruction, cell by cell: a model can show a staircase while rebuilding nothing."""
    errors, distractors = ([mean(cell, name) for cell in cells] for name in ("reconstruction_error", "distractor_r2"))
    distractor = f"; distractor R² {listed(distractors)}" if np.isfinite(distractors).all() else ""
    return f"Relative reconstruction error{where} {listed(errors)}{distractor}."


def first_crossing(x: Any, y: Any, level: float) -> float:
    """Where y first reaches `level`, between the points on either side; ±infinity if that is outside x."""
    reached = np.asarray(y) >= level
    if reached[0] or not reached.any():
        return -np.inf if reached[0] else np.inf
    pair = slice(reached.argmax() - 1, reached.argmax() + 1)
    return float(np.interp(level, y[pair], x[pair]))
