"""Features that are fitted to some rows and applied to those same rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from closure_theory.estimate.lifts import Components, RandomFourier
from closure_theory.numerics.checks import Array

_SAMPLE_ROWS = 4096


def principal_components(rows: NDArray[Any], count: int, rng: np.random.Generator) -> Array:
    """The leading `count` components of each row, on axes found from a sample."""
    project, _ = Components(count).fit(rows[:: 1 + len(rows) // _SAMPLE_ROWS], (), rng)
    return project(rows)


def random_cosines(rows: Array, count: int, rng: np.random.Generator) -> Array:
    """`count` random Fourier features of each row, without the row itself."""
    lift, _ = RandomFourier(count).fit(rows, (), rng)
    return lift(rows)[:, rows.shape[1] :]
