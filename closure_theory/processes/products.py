"""The geometry of a tensor product of states: partial traces, the direct sum, and what is lost between them."""

import itertools
import math
from collections.abc import Sequence
from functools import cached_property, reduce
from typing import Any

import numpy as np

from closure_theory.numerics.checks import Array, as_count, as_finite, require_memory
from closure_theory.processes.base import entropy


class ProductSpace:
    """The states of factors with the given normalising vectors.

    A *factored* state is the factors' states end to end (Σdₙ entries), a *joint* state has ∏dₙ entries in the order
    of `numpy.kron`, and *coordinates* are the Σ(dₙ − 1) free numbers of the direct sum. Every method works along the
    last axis. `factored_dimension` and `joint_dimension` are the ambient counts Σ(dₙ − 1) and ∏dₙ − 1.
    """

    def __init__(self, normalisers: Sequence[Any]) -> None:
        self.normalisers = tuple(as_finite(vector, "normalisers") for vector in normalisers)
        if not self.normalisers or any(vector.ndim != 1 or not vector.any() for vector in self.normalisers):
            raise ValueError("normalisers must be a list with one non-zero vector for each factor")
        self.sizes = tuple(len(vector) for vector in self.normalisers)
        self.edges = (0, *itertools.accumulate(self.sizes))
        self.factored_dimension = sum(self.sizes) - len(self.sizes)
        self.joint_dimension = math.prod(self.sizes) - 1

    def __repr__(self) -> str:
        return f"ProductSpace of sizes {self.sizes}"

    @cached_property
    def joint_normaliser(self) -> Array:
        self._require_joint(1)
        return kronecker(self.normalisers)

    def split(self, factored: Array) -> list[Array]:
        """Views of each factor's part of factored states."""
        return [factored[..., low:high] for low, high in itertools.pairwise(self.edges)]

    def product(self, factored: Any) -> Array:
        """The joint state ⊗ηₙ of factored states."""
        states = _with_last_axis(factored, "factored", self.edges[-1])
        self._require_joint(states.size // self.edges[-1])
        joint = np.ones((*states.shape[:-1], 1))
        for part in reversed(self.split(states)):
            joint = (part[..., None] * joint[..., None, :]).reshape(*part.shape[:-1], part.shape[-1] * joint.shape[-1])
        return joint

    def partial_trace(self, joint: Any, keep: int | Sequence[int]) -> Array:
        """The joint state of the factors in `keep`: every other one is contracted with its own normalising vector."""
        states, kept = self._as_joint(joint), as_factors(keep, "keep", len(self.sizes))
        tensor = states.reshape(-1, *self.sizes)
        for factor in sorted(set(range(len(self.sizes))) - set(kept), reverse=True):
            tensor = np.tensordot(tensor, self.normalisers[factor], (1 + factor, 0))
        tensor = tensor.transpose(0, *(1 + np.argsort(np.argsort(kept))))
        return tensor.reshape(*states.shape[:-1], math.prod(tensor.shape[1:]))

    def marginals(self, joint: Any) -> Array:
        """The factored state made of each factor's partial trace."""
        states = self._as_joint(joint)
        return (states.reshape(-1, states.shape[-1]) @ self._traces).reshape(*states.shape[:-1], self.edges[-1])

    def coordinates(self, factored: Any) -> Array:
        """Factored states in an orthonormal basis of each factor's plane ηₙ @ rₙ = 1."""
        parts = self.split(_with_last_axis(factored, "factored", self.edges[-1]))
        return np.concatenate([part @ plane for part, plane in zip(parts, self._planes, strict=True)], axis=-1)

    def from_coordinates(self, coordinates: Any) -> Array:
        """The factored states that have these coordinates."""
        array = _with_last_axis(coordinates, "coordinates", self.factored_dimension)
        parts = np.split(array, np.cumsum([size - 1 for size in self.sizes[:-1]], dtype=int), axis=-1)
        blocks = zip(parts, self._planes, self.normalisers, strict=True)
        return np.concatenate([part @ plane.T + r / (r @ r) for part, plane, r in blocks], axis=-1)

    def embed(self, joint: Any) -> Array:
        """The linear map from joint states into the direct sum: partial traces, then coordinates."""
        return self.coordinates(self.marginals(joint))

    def unembed(self, coordinates: Any) -> Array:
        """The product state with these coordinates: the inverse of `embed` on product states."""
        return self.product(self.from_coordinates(coordinates))

    def distance_to_product(self, joint: Any) -> Array:
        """The Euclidean distance from a joint state to the product of its marginals. It depends on the basis."""
        return np.linalg.norm(self._as_joint(joint) - self.product(self.marginals(joint)), axis=-1)

    def total_correlation(self, joint: Any, *, factors: Sequence[int] | None = None) -> Array:
        """KL(η ‖ ⊗ηₙ) in nats, among `factors` (by default all) once the others are traced out.

        It exists only where the state is a probability vector; `distance_to_product` exists for every state.
        """
        kept = list(range(len(self.sizes))) if factors is None else as_factors(factors, "factors", len(self.sizes))
        space = ProductSpace([self.normalisers[factor] for factor in kept])
        states = self.partial_trace(joint, kept)
        weights = states * space.joint_normaliser
        if min(weights.min(initial=0), states.min(initial=0)) < -1e-12 or space.joint_normaliser.min() <= 0:
            signed = [factor for factor in kept if self.normalisers[factor].min() <= 0]
            found = f"factors {signed} have quasi-probability states" if signed else "joint has negative entries"
            raise ValueError(
                f"total correlation is a KL divergence between probability vectors, and {found}. Name the other "
                "factors with factors=, or use distance_to_product"
            )
        marginals = space.marginals(states) * np.concatenate(space.normalisers)
        return np.maximum(entropy(marginals) - entropy(weights), 0)

    @cached_property
    def _planes(self) -> list[Array]:
        """For each factor, orthonormal columns that span the directions in which a normalised state can move."""
        return [np.linalg.qr(vector[:, None], mode="complete")[0][:, 1:] for vector in self.normalisers]

    @cached_property
    def _traces(self) -> Array:
        """All partial traces as one (joint, factored) matrix."""
        self._require_joint(self.edges[-1])
        columns = [vector[:, None] for vector in self.normalisers]
        return np.hstack([kronecker([*columns[:n], np.eye(d), *columns[n + 1 :]]) for n, d in enumerate(self.sizes)])

    def _as_joint(self, joint: Any) -> Array:
        return _with_last_axis(joint, "joint", self.joint_dimension + 1)

    def _require_joint(self, count: int) -> None:
        size = self.joint_dimension + 1
        require_memory(
            16 * count * size,
            f"the joint state is too large to build: an array of {count:,} × {size:,} entries",
            f"The factored state has only {self.edges[-1]} entries",
        )


def kronecker(parts: Sequence[Array]) -> Array:
    """The Kronecker product of vectors or matrices, the first most significant."""
    return np.asarray(reduce(np.kron, parts))  # type: ignore[arg-type]


def as_factors(factors: Any, name: str, count: int) -> list[int]:
    """One or more distinct factor numbers below `count`."""
    chosen = [as_count(factor, name, minimum=0) for factor in np.atleast_1d(factors).tolist()]
    if not chosen or max(chosen) >= count or len(set(chosen)) < len(chosen):
        raise ValueError(f"{name} must name distinct factors from 0 to {count - 1}, found {factors}")
    return chosen


def _with_last_axis(value: Any, name: str, size: int) -> Array:
    array = as_finite(value, name)
    if array.shape[-1:] != (size,):
        raise ValueError(f"{name} must have shape (..., {size}), found shape {array.shape}")
    return array
