"""Balanced truncation: a small model with a bound on its error."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from closure_theory.numerics.axes import column_signs
from closure_theory.numerics.checks import Array, as_count, as_number
from closure_theory.numerics.extended import extend
from closure_theory.numerics.rank import numerical_rank
from closure_theory.results import Result, Summary, counted
from closure_theory.spectrum.hankel import as_state_space, gramian_factors
from closure_theory.spectrum.solve import padded
from closure_theory.spectrum.sources import unpack_model

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class ReducedModel(Result):
    """A model (A, B, C, D) in the original's timebase, whose state is `encoder @ x`; `decoder` maps it back.

    `error_bound`, twice the sum of the Hankel values left out, bounds the H∞ norm of the transfer function's error.
    """

    A: Array
    B: Array
    C: Array
    D: Array
    continuous: bool
    error_bound: float
    hankel_singular_values: Array
    encoder: Array
    decoder: Array

    _derived = ("order",)

    @property
    def order(self) -> int:
        return len(self.A)

    def summary(self) -> Summary:
        values = self.hankel_singular_values[: self.order + 2]
        kept = ["yes" if index < self.order else "no" for index in range(len(values))]
        return Summary(
            f"Balanced truncation in {'continuous' if self.continuous else 'discrete'} time",
            {"state": range(1, len(values) + 1), "Hankel value": values, "kept": kept},
            f"{self.order} of {counted(len(self.decoder), 'state')}; the H∞ error is at most {self.error_bound:.3g}.",
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The Hankel values, kept and left out."""
        from closure_theory.plots.spectrum import plot_reduction

        return plot_reduction(self, ax)


def balanced_reduction(
    A: Any,
    B: Any = None,
    C: Any = None,
    *,
    order: int | None = None,
    error: float | None = None,
    continuous: bool = False,
) -> ReducedModel:
    """Reduce a stable system by balanced truncation. With neither `order` nor `error` the result is minimal.

    Args:
        A: the transition matrix, or a scipy.signal or python-control system.
        B: the input matrix.
        C: the output matrix.
        order: the number of states to keep.
        error: keep the fewest states whose error bound is at most this.
        continuous: whether the matrices are in continuous time.
    """
    if order is not None and error is not None:
        raise TypeError("balanced_reduction takes order= or error=, not both")
    model = unpack_model(A)
    A, B, C, continuous = as_state_space(A, B, C, continuous)
    factors = gramian_factors(A, B, C, continuous)
    values = padded(factors.values, len(A))
    bounds = 2 * np.append(np.cumsum(values[::-1])[::-1], 0.0)
    rank = numerical_rank(values)
    if error is not None:
        order = int(np.count_nonzero(bounds > as_number(error, "error", low=0)))
        if order > rank:
            raise ValueError(f"error={error:g} is below the rounding level; the least bound is {bounds[rank]:.3g}")
    order = rank if order is None else as_count(order, "order", minimum=0)
    if order > rank:
        raise ValueError(f"order is {order}, but a minimal model of this system has only {counted(rank, 'state')}")

    left, _, right = np.linalg.svd(extend(factors.hankel).high, full_matrices=False)
    weights = values[:order, None] ** -0.5
    # In extended precision: the bases that make float64 lose digits in the Gramians do so in these products too.
    encoder = extend(weights * left[:, :order].T) @ factors.observability
    decoder = (extend(weights * right[:order]) @ factors.reachability).mT
    signs = column_signs(decoder.high)
    encoder, decoder = encoder * signs[:, None], decoder * signs
    encoder = np.linalg.inv((encoder @ decoder).high) @ encoder
    return ReducedModel(
        A=(encoder @ A @ decoder).high,
        B=(encoder @ B).high,
        C=(C @ decoder).high,
        D=np.zeros((len(C), B.shape[1])) if model is None else np.array(model.D, float),
        continuous=continuous,
        error_bound=float(bounds[order]),
        hankel_singular_values=values,
        encoder=encoder.high,
        decoder=decoder.high,
    )
