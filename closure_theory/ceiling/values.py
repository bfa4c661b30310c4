"""How much of a closure a family of rewards and discounted values spans."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import scipy.linalg

from closure_theory.ceiling.contest import shares
from closure_theory.ceiling.whitening import sources_of
from closure_theory.numerics.checks import Array, as_finite, as_matrix, as_number
from closure_theory.numerics.rank import numerical_rank
from closure_theory.results import Result, Summary, counted
from closure_theory.spectrum import closure_spectrum, stationary_covariance
from closure_theory.spectrum.system import as_transition

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class ValueSpan(Result):
    """What a latent that held only a family of values would hold of a closure.

    Attributes:
        discounts: The family has one value for each reward and discount; a discount of 0 is the reward itself.
        noise: The error with which each value is taken to be learned, relative to its spread.
        values: (rewards × discounts, states). Each row is a value function, reward by reward.
        rank: The directions of the state that the family spans at all, however poorly.
        spanned: For each direction of the closure, the share of it that the noisy values hold; descending.
        share: The share of the query's predictable future, in its own units, that they hold.
    """

    discounts: Array
    noise: float
    values: Array
    rank: int
    spanned: Array
    share: float
    notes: tuple[str, ...] = ()

    _derived: ClassVar[tuple[str, ...]] = ("singular_values", "usable_rank", "closure_rank")

    @property
    def singular_values(self) -> Array:
        """Of `values`, descending. A steep fall means that the later directions need very exact values."""
        return scipy.linalg.svdvals(self.values)

    @property
    def closure_rank(self) -> int:
        return len(self.spanned)

    @property
    def usable_rank(self) -> int:
        """The directions of the closure of which the values hold more than half."""
        return int(np.count_nonzero(self.spanned > 0.5))

    def summary(self) -> Summary:
        table = {"direction": range(1, self.closure_rank + 1), "share held": self.spanned.round(4)}
        verdict = (
            f"Learned to within {self.noise:.2g} of their spread, the values hold {self.usable_rank} of "
            f"{counted(self.closure_rank, 'closure direction')} and {self.share:.1%} of the predictable future."
        )
        return Summary(
            f"A family of {counted(len(self.values), 'value')} with rank {self.rank}", table, verdict, self.notes
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the share held of each direction of the closure."""
        from closure_theory.plots.ceiling import plot_value_span

        return plot_value_span(self, ax)


def value_span(
    A: Any,
    rewards: Any,
    discounts: Any,
    *,
    C: Any = None,
    H: float = math.inf,
    Q: Any = None,
    noise: float = 0.01,
) -> ValueSpan:
    """How much of a query's closure the values c (I − γA)⁻¹ x span, for the system x' = A x + w.

    Args:
        A: The transition matrix under the policy.
        rewards: One row c for each reward c·x.
        discounts: The discounts γ, each from 0 to 1.
        C: The query, one row an output. By default the rewards.
        H: The query's horizon.
        Q: Cov w, the identity by default.
        noise: The error with which each value is learned, relative to its standard deviation.
    """
    transition, gammas = as_transition(A), as_discounts(discounts)
    rows = as_matrix(rewards, "rewards", columns=len(transition))
    root = sources_of(stationary_covariance(transition, Q), "the state's covariance").loadings
    closure = closure_spectrum(transition, rows if C is None else C, H, Q)
    values = [np.linalg.solve(np.eye(len(transition)) - gamma * transition.T, rows.T).T for gamma in gammas]
    family = np.stack(values, axis=1).reshape(-1, len(transition))
    future = closure.hankel_singular_values[: closure.rank, None] * closure.encoder(metric="variance") @ root
    return span_of(family, standardised(family @ root), future, gammas, noise)


def as_discounts(discounts: Any) -> Array:
    gammas = np.array(as_finite(discounts, "discounts").ravel())
    if not len(gammas) or gammas.min() < 0 or gammas.max() > 1:
        raise ValueError(f"discounts must be one or more numbers from 0 to 1, found {gammas.tolist()}")
    return gammas


def standardised(rows: Array) -> Array:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(lengths > 0, lengths, np.inf)


def span_of(
    values: Array, white_values: Array, future: Array, discounts: Array, noise: float, notes: tuple[str, ...] = ()
) -> ValueSpan:
    """Compare standardised values with the predictable future, both as rows over the whitened state."""
    noise = as_number(noise, "noise", low=0)
    _, strengths, directions = np.linalg.svd(white_values, full_matrices=False)
    rank = numerical_rank(strengths)
    latent = directions[:rank].T * strengths[:rank] / np.hypot(strengths[:rank], noise)
    share = float(np.square(future @ latent).sum() / (np.square(future).sum() or 1.0))
    return ValueSpan(discounts, noise, values, rank, shares(np.linalg.qr(future.T)[0], latent), min(share, 1.0), notes)
