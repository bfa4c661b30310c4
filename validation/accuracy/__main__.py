"""`python -m validation.accuracy`: digits kept on each family of hard systems, the worst of several draws."""

import math
import warnings
from collections.abc import Callable

import click
import numpy as np
from tabulate import tabulate

from closure_theory import closure_spectrum, hankel_singular_values
from closure_theory.numerics.checks import Array
from validation.accuracy.oracle import true_hankel_values, true_spectrum
from validation.accuracy.slicot import ab09ad
from validation.accuracy.systems import FAMILIES, System

_HORIZON = 10


def digits(compute: Callable[[], Array], truth: Array) -> float:
    """−log₁₀ of the largest error over the largest value: at most 16, and 0 for a failure."""
    try:
        values = compute()
    except (ArithmeticError, ValueError):
        return 0.0
    error = abs(np.pad(values, (0, len(truth) - len(values))) - truth).max() / truth[0]
    return max(-math.log10(max(error, 1e-16)), 0.0) if math.isfinite(error) else 0.0


def _measure(system: System) -> list[float]:
    A, B, C = system
    hankel, correlations = true_hankel_values(A, B, C), true_spectrum(A, B, C, np.zeros((len(C),) * 2), _HORIZON)[0]
    return [
        digits(lambda: hankel_singular_values(A, B, C), hankel),
        digits(lambda: ab09ad(A, B, C), hankel),
        digits(lambda: closure_spectrum(A, C, _HORIZON, B=B).correlations, correlations),
    ]


@click.command()
@click.option("--draws", default=10, help="Systems drawn from each family.")
@click.option("--seed", default=2027)
def main(draws: int, seed: int) -> None:
    """Print the digits kept, against 120-digit arithmetic."""
    rng = np.random.default_rng(seed)
    with warnings.catch_warnings(action="ignore"):
        rows = [[name, *np.min([_measure(draw(rng)) for _ in range(draws)], axis=0)] for name, draw in FAMILIES.items()]
    headers = ["family", "Hankel values", "SLICOT ab09ad", f"correlations, H = {_HORIZON}"]
    click.echo(tabulate(rows, headers, "github", floatfmt=".1f"))


if __name__ == "__main__":
    main()
