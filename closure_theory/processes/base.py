"""What every token process offers: sampling, filtering, scoring and prediction."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from closure_theory.numerics.checks import Array, Seed, as_count, as_finite, require_memory, to_numpy
from closure_theory.results import counted

Tokens: TypeAlias = NDArray[np.int64]

# How far rounding may carry a probability or a normalisation from its exact value.
TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False, repr=False)
class Sample:
    """`tokens` of shape (batch, length), and in `states[b, t]` the predictive state after `tokens[b, t]`."""

    tokens: Tokens
    states: Array

    def __repr__(self) -> str:
        return f"Sample(tokens of shape {self.tokens.shape}, states of shape {self.states.shape})"


class Process(ABC):
    """A source of tokens 0 to `n_tokens` − 1 whose future depends on its past through a predictive state.

    Methods take `tokens` as whole numbers of shape (batch, length), or (length,) for one sequence, in which case
    the result has no batch axis either. `initial` is the state before any token.
    """

    n_tokens: int
    state_size: int
    initial: Array

    def sample(self, batch: int, length: int, *, rng: Seed = 0) -> Sample:
        """Draw `batch` sequences of `length` tokens from the initial state, with the state after each token."""
        batch, length = as_count(batch, "batch"), as_count(length, "length", minimum=0)
        states = self._empty_states(batch, length)
        return Sample(self._draw(batch, length, np.random.default_rng(rng), states), states)

    def sample_tokens(self, batch: int, length: int, *, rng: Seed = 0) -> Tokens:
        """The tokens that `sample` draws with the same `rng`, without keeping the states."""
        batch, length = as_count(batch, "batch"), as_count(length, "length", minimum=0)
        require_memory(32 * batch * length, f"a sample of {batch:,} × {length:,} tokens")
        return self._draw(batch, length, np.random.default_rng(rng), no_states())

    def filter(self, tokens: Any, *, start: Any = None) -> Array:
        """The predictive state after each token, of shape (batch, length, state_size).

        `start` is the state before the first token, one for all sequences or one each; by default `initial`.
        A token that cannot follow those before it raises a `ValueError` that gives its place.
        """
        tokens, single = self._as_tokens(tokens)
        states = self._empty_states(*tokens.shape[:2])
        self._filter(tokens, self._as_start(start, len(tokens)), states)
        return states[0] if single else states

    def log_probability(self, tokens: Any) -> Array:
        """The natural logarithm of each sequence's probability, of shape (batch,); −inf only if it is impossible."""
        tokens, single = self._as_tokens(tokens)
        scores = self._score(tokens)
        return scores[0] if single else scores

    def next_token_distribution(self, states: Any = None) -> Array:
        """The probability of every token after `states` (..., state_size), by default after `initial`."""
        states = self.initial if states is None else self._as_states(states, "states")
        rows = states.reshape(-1, self.state_size)
        require_memory(
            16 * len(rows) * self.n_tokens,
            f"the distribution over {self.n_tokens:,} tokens after {counted(len(rows), 'state')}",
            "Pass fewer states, or ask each factor for its own distribution",
        )
        distribution = self._predict(rows)
        return np.maximum(distribution, 0, out=distribution).reshape(*states.shape[:-1], self.n_tokens)

    def preceding_states(self, states: Array) -> Array:
        """The state before each token, from the `states` (..., length, state_size) after each."""
        first = np.broadcast_to(self.initial, (*states.shape[:-2], 1, self.state_size))
        return np.concatenate([first, states], axis=-2)[..., :-1, :]

    def factor_states(self, states: Any) -> list[Array]:
        """The state of each factor within `states` (..., state_size). An unfactored process is its one factor."""
        return [self._as_states(states, "states")]

    @abstractmethod
    def _draw(self, batch: int, length: int, generator: np.random.Generator, states: Array) -> Tokens:
        """Sampled tokens. Fills `states` unless it is empty."""

    @abstractmethod
    def _filter(self, tokens: Tokens, start: Array, states: Array) -> None:
        """Fill `states`, from one row of `start` or one per sequence."""

    @abstractmethod
    def _score(self, tokens: Tokens) -> Array:
        """The log-probability of each sequence."""

    @abstractmethod
    def _predict(self, states: Array) -> Array:
        """A new array with the next-token distribution of each row."""

    @abstractmethod
    def _norms(self, states: Array) -> Array:
        """The products of states with their normalising vectors, all 1 for valid states."""

    def _entropy(self, states: Array) -> Array:
        """The entropy of the next token after each of `states` (..., state_size)."""
        return entropy(self.next_token_distribution(states))

    def _as_tokens(self, tokens: Any) -> tuple[Tokens, bool]:
        """Checked tokens with a batch axis, and whether it had to be added."""
        array = token_array(tokens)
        if array.ndim not in (1, 2):
            raise ValueError(f"tokens must have shape (batch, length) or (length,), found shape {array.shape}")
        return checked_tokens(np.atleast_2d(array), self.n_tokens), array.ndim == 1

    def _as_states(self, states: Any, name: str) -> Array:
        array = as_finite(states, name)
        if array.shape[-1:] != (self.state_size,):
            raise ValueError(f"{name} must have shape (..., {self.state_size}), found shape {array.shape}")
        norms = self._norms(array)
        # Loose enough for states that passed through single precision.
        if np.abs(norms - 1).max(initial=0) > 1e-4:
            found = norms.flat[np.abs(norms - 1).argmax()]
            raise ValueError(f"{name} must be normalised, so that state @ normaliser is 1; found {found:g}")
        return array

    def _as_start(self, start: Any, batch: int) -> Array:
        rows = np.array(self.initial if start is None else self._as_states(start, "start"), ndmin=2, order="C")
        if rows.ndim != 2 or len(rows) not in (1, batch):
            raise ValueError(f"start must be one state or one for each of {batch} sequences, found shape {rows.shape}")
        return rows

    def _empty_states(self, batch: int, length: int) -> Array:
        shape = (batch, length, self.state_size)
        require_memory(8 * math.prod(shape), f"an array of states of shape {shape}", "Work in smaller batches")
        return np.empty(shape)


def no_states() -> Array:
    """The empty array that asks a loop not to keep states."""
    return np.empty((0, 0, 0))


def entropy(distributions: Array) -> Array:
    """Entropy in nats along the last axis; entries that rounding made negative count as 0."""
    logs = np.log(distributions, out=np.zeros(distributions.shape), where=distributions > 0)
    return -np.einsum("...i,...i->...", distributions, logs)


def require_equal_lengths(sequences: Any, name: str, advice: str) -> None:
    if isinstance(sequences, list | tuple):
        lengths = {len(one) for one in sequences if isinstance(one, list | tuple) or getattr(one, "ndim", 0) > 0}
        if len(lengths) > 1:
            raise ValueError(f"{name} holds sequences of lengths {min(lengths)} to {max(lengths)}. {advice}")


def token_array(tokens: Any) -> NDArray[Any]:
    require_equal_lengths(tokens, "tokens", "Make one call for each length")
    return to_numpy(tokens, "tokens")


def checked_tokens(array: NDArray[Any], n_tokens: int, what: str = "token") -> Tokens:
    """A (batch, length) array as int64, or an error that places its first entry outside 0 to `n_tokens` − 1."""
    fractional = array.dtype.kind == "f" and (array != np.floor(array)).any()
    if array.size and (fractional or array.min() < 0 or array.max().item() >= n_tokens):
        values = array.astype(np.float64) if array.dtype.kind == "b" else array
        sequence, position = np.argwhere((values < 0) | (values >= n_tokens) | (values != np.floor(values)))[0]
        raise ValueError(
            f"tokens has the {what} {array[sequence, position]} at sequence {sequence}, position {position}, which is "
            f"out of range: it must be a whole number from 0 to {n_tokens - 1}, with no start or padding token"
        )
    return np.require(array, np.int64, ["C", "W"])


def require_possible(probabilities: Array, floor: float, tokens: Tokens, what: str = "token") -> None:
    """Raise for the first token whose probability is at most `floor`."""
    if probabilities.min(initial=1.0) > floor:
        return
    require_nonnegative(probabilities, floor, tokens, what)
    sequence, position = np.argwhere(probabilities <= floor)[0]
    raise ValueError(
        f"the {what} {tokens[sequence, position]} at sequence {sequence}, position {position} is impossible: it has "
        "probability 0 after the tokens before it, so no predictive state follows"
    )


def require_nonnegative(probabilities: Array, floor: float, tokens: Tokens, what: str = "token") -> None:
    """Raise if a sequence that was possible so far meets a negative probability, which no valid process gives."""
    first = (probabilities <= floor).argmax(axis=1)
    lowest = probabilities[np.arange(len(first)), first]
    if lowest.min() < -TOLERANCE:
        sequence = lowest.argmin()
        raise ValueError(
            f"the operators are invalid: they give the {what} {tokens[sequence, first[sequence]]} at sequence "
            f"{sequence}, position {first[sequence]} the negative probability {lowest.min():.3g}"
        )
