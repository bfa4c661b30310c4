"""The subspace in which activations move when one factor varies and the others are frozen."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from closure_theory.audit.dimension import EffectiveDimension, as_activations, effective_dimension
from closure_theory.numerics.checks import Array, Seed, as_count, as_finite, as_matrix
from closure_theory.numerics.rank import numerical_rank
from closure_theory.processes import FactoredProcess
from closure_theory.processes.base import Tokens
from closure_theory.results import Result, Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LARGEST_OVERLAP_SIZE = 20
# A factor with less than this share of the liveliest one's variance moves the activations only by rounding error.
_UNMOVED = 1e-9


@dataclass(frozen=True, eq=False, repr=False)
class FactorSubspaces(Result):
    """Each factor's effective dimension in `dimensions`, and that of all their variation together in `union`.

    `overlaps[k - 1, p]` is the overlap of the top k directions of the two factors `pairs[p]`, for as long as every
    factor has a k-th direction, up to 20. `components[n]` has factor n's variances and directions.
    """

    dimensions: tuple[int, ...]
    union: int
    pairs: tuple[tuple[int, int], ...]
    overlaps: Array
    width: int
    components: tuple[EffectiveDimension, ...] = field(repr=False)

    _derived = ("additivity",)

    @property
    def additivity(self) -> float:
        """The union over the sum of the dimensions: near 1 for independent subspaces, 1 / factors for a shared one."""
        return self.union / sum(self.dimensions) if any(self.dimensions) else np.nan

    def summary(self) -> Summary:
        notes = [
            f"Overlap at k = {k}: mean {row.mean():.3f}, largest {row.max():.3f}; at random {k / self.width:.3f}."
            for k, row in enumerate(self.overlaps[:3], 1)
        ]
        table = {
            "factor": range(len(self.dimensions)),
            "effective dimension": self.dimensions,
            "variance": [one.variances.sum() for one in self.components],
        }
        verdict = f"The dimensions add up to {sum(self.dimensions)}, and their union is {self.union}."
        return Summary("Vary-one subspaces", table, verdict, notes)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The overlap between factors against the number of directions compared."""
        from closure_theory.plots.beliefs import plot_overlaps

        return plot_overlaps(self.overlaps, self.width, ax)


def vary_one(
    model: Callable[[Tokens], Any],
    process: FactoredProcess,
    length: int,
    *,
    contexts: int = 10,
    batch: int = 200,
    threshold: float = 0.95,
    rng: Seed = 0,
) -> FactorSubspaces:
    """`factor_subspaces` of what `model` gives on `vary_one_tokens`, whose arguments these are.

    `model` maps a numpy array of tokens (batch, length) to the activations after each, (batch, length, width).
    """
    tokens = vary_one_tokens(process, length, contexts=contexts, batch=batch, rng=rng)
    outputs = [as_activations(model(part), "batch", "length") for part in tokens.reshape(-1, *tokens.shape[2:])]
    if outputs[0].shape[:2] != tokens.shape[2:4]:
        raise ValueError(
            f"model must return one row a token, but gave shape {outputs[0].shape} for tokens of shape "
            f"{tokens.shape[2:]}; leave out the position of a start token"
        )
    return factor_subspaces(np.reshape(outputs, tokens.shape[:2] + outputs[0].shape), threshold=threshold)


def vary_one_tokens(
    process: FactoredProcess, length: int, *, contexts: int = 10, batch: int = 200, rng: Seed = 0
) -> Tokens:
    """Tokens of shape (factors, contexts, batch, length). Within `[n, c]` only factor n differs between sequences.

    Args:
        process: two or more independent factors.
        length: tokens in each sequence.
        contexts: how many frozen draws of the other factors there are for each factor.
        batch: sequences of the varying factor in each context.
        rng: seeds the draws.
    """
    if not isinstance(process, FactoredProcess) or process.chained or len(process.factors) < 2:
        raise ValueError(
            f"process must have two or more independent factors, to freeze some of them; found {process!r}"
        )
    shape = (len(process.factors), as_count(contexts, "contexts"), as_count(batch, "batch", minimum=2))
    drawn = process.decode(process.sample_tokens(int(np.prod(shape)), as_count(length, "length"), rng=rng))
    subtokens = drawn.reshape(*shape, *drawn.shape[1:])
    varies = np.eye(shape[0], dtype=bool)[:, None, None, None, :]
    tokens = process.encode(np.where(varies, subtokens, subtokens[:, :, :1]).reshape(drawn.shape))
    return tokens.reshape(*shape, *tokens.shape[1:])


def factor_subspaces(activations: Any, *, threshold: float = 0.95) -> FactorSubspaces:
    """Compare the factors' subspaces, from activations (factors, contexts, batch, length, width) on `vary_one_tokens`.

    The mean over `batch` is removed in each context and at each position. `threshold` is the share of variance
    that defines an effective dimension.
    """
    array = as_activations(activations, "factors", "contexts", "batch", "length")
    if len(array) < 2:
        raise ValueError(f"activations must cover two or more factors, found shape {array.shape}")
    centred = np.subtract(array, array[:, :, :1], dtype=np.result_type(array.dtype, np.float32))
    centred -= centred.mean(axis=2, keepdims=True)
    spreads = [effective_dimension(pool, threshold=threshold) for pool in centred]
    floor = _UNMOVED * max(one.variances.sum() for one in spreads)
    components = tuple(replace(one, variances=one.variances * (one.variances.sum() > floor)) for one in spreads)
    pairs = tuple(itertools.combinations(range(len(components)), 2))
    # Directions that carry only rounding error are arbitrary, so their overlap would mean nothing.
    sizes = range(1, 1 + min(_LARGEST_OVERLAP_SIZE, *(numerical_rank(one.variances) for one in components)))
    bases = [[one.directions[:, :k] for one in components] for k in sizes]
    return FactorSubspaces(
        dimensions=tuple(one.dimension for one in components),
        union=effective_dimension(centred, threshold=threshold).dimension,
        pairs=pairs,
        overlaps=np.reshape([[subspace_overlap(top[m], top[n]) for m, n in pairs] for top in bases], (-1, len(pairs))),
        width=array.shape[-1],
        components=components,
    )


def subspace_overlap(first: Any, second: Any) -> float:
    """The mean squared cosine of the principal angles between the column spans of two (width, k) matrices.

    It is 0 for orthogonal subspaces and 1 if one holds the other; random ones give k / width on average.
    """
    from scipy.linalg import orth

    array = as_finite(first, "first")
    first = as_matrix(array[:, None] if array.ndim == 1 else array, "first")
    bases = orth(first), orth(as_matrix(second, "second", rows=len(first)))
    if not (smaller := min(basis.shape[1] for basis in bases)):
        raise ValueError("first and second must each span at least one direction, but one is all zeros")
    return float(((bases[0].T @ bases[1]) ** 2).sum() / smaller)
