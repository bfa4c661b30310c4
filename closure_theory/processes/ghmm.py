"""Generalized hidden Markov models: one matrix per token, with entries of any sign."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from closure_theory.numerics.checks import Array, as_finite, as_matrix, precision, require_memory, to_numpy
from closure_theory.processes.base import TOLERANCE, Process, Tokens, require_possible
from closure_theory.processes.machine import Machine
from closure_theory.results import counted

# Whether signed operators are valid is undecidable in general, so the words up to this many are checked.
_WORDS_CHECKED = 4096


class GeneralizedHMM(Process):
    """The process with P(x₁…x_L) = initial @ operators[x₁] @ … @ operators[x_L] @ normaliser.

    Args:
        operators: shape (tokens, states, states); rows are source states and columns destinations.
        initial: the state before any token, scaled here so that initial @ normaliser is 1. By default the
            stationary vector, which must then be unique.
        normaliser: a vector r with (Σ operators) @ r = r. By default all ones if that fits, as for any ordinary HMM,
            and otherwise the one such vector whose largest entry is 1.
        name: what the text view and plots call the process.
    """

    def __init__(
        self, operators: Any, *, initial: Any = None, normaliser: Any = None, name: str = "generalized HMM"
    ) -> None:
        given = to_numpy(operators, "operators")
        operators = np.array(as_finite(given, "operators"), order="C")
        if operators.ndim != 3 or operators.shape[1] != operators.shape[2] or not operators.size:
            raise ValueError(f"operators must have shape (tokens, states, states), found shape {operators.shape}")
        self.name, self.n_tokens, self.state_size = name, len(operators), operators.shape[1]
        self._tolerance = max(TOLERANCE, 16 * precision(given))
        self.net_operator = operators.sum(axis=0)
        self.normaliser = self._checked_normaliser(normaliser)
        initial = self.stationary if initial is None else self._vector(initial, "initial")
        self.initial = self._normalised(initial, "initial")
        self._machine = Machine(operators[None], self.normaliser, self.initial.copy())
        self.operators = operators
        for array in (self.operators, self.net_operator, self.normaliser, self.initial):
            array.flags.writeable = False
        if self._machine.signed:
            self._check_short_words()

    @classmethod
    def from_hmm(cls, transition: Any, emission: Any, *, initial: Any = None, name: str = "HMM") -> "GeneralizedHMM":
        """The HMM that moves by `transition` (states, states), after which the new state emits by `emission`
        (states, tokens). `initial` is the distribution before the first move, by default the stationary one.
        """
        transition = _stochastic(transition, "transition")
        emission = _stochastic(emission, "emission", rows=len(transition))
        if transition.shape[0] != transition.shape[1]:
            raise ValueError(f"transition must be square, found shape {transition.shape}")
        require_memory(16 * transition.size * emission.shape[1], f"one operator for each of {emission.shape[1]} tokens")
        return cls(transition * emission.T[:, None, :], initial=initial, name=name)

    @cached_property
    def stationary(self) -> Array:
        """The state that the net operator leaves unchanged."""
        vector = self._fixed_vector(self.net_operator.T, "stationary vector", "initial")
        vector = self._normalised(vector, "the stationary vector")
        return np.maximum(vector, 0) if vector.min() > -TOLERANCE and self.net_operator.min() >= 0 else vector

    def __repr__(self) -> str:
        return f"{self.name}: {counted(self.state_size, 'state')}, {counted(self.n_tokens, 'token')}"

    def _draw(self, batch: int, length: int, generator: np.random.Generator, states: Array) -> Tokens:
        tokens = np.zeros((batch, length), np.int64)
        uniforms = generator.random(tokens.shape)
        self._machine.walk(tokens, self._as_start(None, batch), states, uniforms=uniforms)
        return tokens

    def _filter(self, tokens: Tokens, start: Array, states: Array) -> None:
        require_possible(self._machine.walk(tokens, start, states), self._machine.floor, tokens)

    def _score(self, tokens: Tokens) -> Array:
        return self._machine.score(tokens)

    def _predict(self, states: Array) -> Array:
        return states @ self._machine.readout[0].T

    def _norms(self, states: Array) -> Array:
        return states @ self.normaliser

    def _vector(self, value: Any, name: str) -> Array:
        vector = as_finite(value, name)
        if vector.size != self.state_size:
            raise ValueError(f"{name} must have {self.state_size} entries, one a state, found shape {vector.shape}")
        return vector.flatten()

    def _normalised(self, state: Array, name: str) -> Array:
        norm = state @ self.normaliser
        if abs(norm) <= TOLERANCE * (np.abs(state) @ np.abs(self.normaliser)):
            raise ValueError(f"{name} cannot be normalised: its product with the normalising vector is 0")
        return state / norm

    def _checked_normaliser(self, given: Any) -> Array:
        vector = np.ones(self.state_size) if given is None else self._vector(given, "normaliser")
        image = self.net_operator @ vector
        if np.abs(image - vector).max() < self._tolerance * np.abs(vector).max():
            return vector
        if given is not None:
            raise ValueError(f"normaliser must be a non-zero r with (Σ operators) @ r = r; {vector} is sent to {image}")
        return self._fixed_vector(self.net_operator, "normalising vector", "normaliser")

    def _fixed_vector(self, matrix: Array, what: str, argument: str) -> Array:
        """The one vector, up to scale, that `matrix` leaves unchanged, with 1 as its largest entry."""
        _, singular_values, vectors = np.linalg.svd(matrix - np.eye(len(matrix)))
        if singular_values[-1] > self._tolerance * max(1.0, singular_values[0]):
            sums = self.net_operator.sum(axis=1)
            row = np.abs(sums - 1).argmax()
            raise ValueError(
                "operators are invalid: their sum has no eigenvalue 1, so the token probabilities cannot add up to 1. "
                f"In an ordinary HMM each row of that sum adds up to 1, and row {row} adds up to {sums[row]:.10g}"
            )
        if len(matrix) > 1 and singular_values[-2] < 1e-13 * max(1.0, singular_values[0]):
            raise ValueError(f"operators have more than one {what}, as in a mixture; choose one with {argument}=")
        vector = vectors[-1] / vectors[-1, np.abs(vectors[-1]).argmax()]
        return np.where(np.abs(vector) < 1e-15, 0.0, vector)

    def _check_short_words(self) -> None:
        vectors, length = self.initial[None], 1
        while length == 1 or (len(vectors) * self.n_tokens <= _WORDS_CHECKED and length <= 12):
            vectors = (vectors @ self.operators).transpose(1, 0, 2).reshape(-1, self.state_size)
            probabilities = vectors @ self.normaliser
            if probabilities.min() < -self._tolerance:
                word = [int(token) for token in np.unravel_index(probabilities.argmin(), (self.n_tokens,) * length)]
                raise ValueError(
                    f"operators are invalid: from the initial state they give the tokens {word} the negative "
                    f"probability {probabilities.min():.3g}"
                )
            length += 1


def mixture(
    components: Sequence[GeneralizedHMM], weights: Any = None, *, token_maps: Sequence[Any] | None = None
) -> GeneralizedHMM:
    """The process that picks one of `components` at the start and follows it for ever.

    Args:
        components: the processes. The state is their states end to end, each scaled by its posterior weight.
        weights: their prior weights, equal by default.
        token_maps: for each component, the mixture's token for each of its own. By default tokens keep their numbers.
    """
    if (
        not isinstance(components, list | tuple)
        or not components
        or not all(isinstance(component, GeneralizedHMM) for component in components)
    ):
        raise TypeError("components must be a non-empty list of GeneralizedHMM; call .joint() on a factored process")
    weights = np.ones(len(components)) if weights is None else as_finite(weights, "weights")
    if weights.shape != (len(components),) or weights.min() < 0 or not weights.any():
        raise ValueError(f"weights must be {len(components)} non-negative numbers, not all 0, found {weights}")
    own = [np.arange(component.n_tokens) for component in components]
    maps = own if token_maps is None else [to_numpy(tokens, "token_maps") for tokens in token_maps]
    if [m.shape for m in maps] != [m.shape for m in own] or any(m.dtype.kind not in "iu" or m.min() < 0 for m in maps):
        raise ValueError(f"token_maps must be lists of {[len(m) for m in own]} non-negative whole numbers")
    edges = np.cumsum([0, *(component.state_size for component in components)])
    operators = np.zeros((1 + max(m.max() for m in maps), edges[-1], edges[-1]))
    for component, tokens, low, high in zip(components, maps, edges, edges[1:], strict=False):
        np.add.at(operators[:, low:high, low:high], tokens, component.operators)
    return GeneralizedHMM(
        operators,
        initial=np.concatenate([weight * c.initial for weight, c in zip(weights, components, strict=True)]),
        normaliser=np.concatenate([component.normaliser for component in components]),
        name=f"mixture of {', '.join(component.name for component in components)}",
    )


def _stochastic(value: Any, name: str, rows: int | None = None) -> Array:
    matrix = as_matrix(value, name, rows=rows)
    sums = matrix.sum(axis=1)
    wrong = (np.abs(sums - 1) > 1e-6) | (matrix.min(axis=1) < 0)
    if wrong.any():
        row = wrong.argmax()
        raise ValueError(
            f"each row of {name} must be probabilities that add up to 1; row {row} adds up to {sums[row]:.8g} and its "
            f"lowest entry is {matrix[row].min():g}"
        )
    return matrix / sums[:, None]
