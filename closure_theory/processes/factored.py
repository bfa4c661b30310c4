"""Processes whose operators are tensor products, run one factor at a time."""

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np

from closure_theory.numerics.checks import Array, require_memory, to_numpy
from closure_theory.processes.base import Process, Tokens, checked_tokens, entropy, require_possible, token_array
from closure_theory.processes.ghmm import GeneralizedHMM
from closure_theory.processes.machine import NO_VARIANTS, Machine
from closure_theory.processes.products import ProductSpace
from closure_theory.results import counted


class FactoredProcess(Process):
    """Factors that each emit a sub-token at every step, at a cost of Σdₙ² a token.

    Args:
        factors: each entry is a `GeneralizedHMM` or, for a factor chained to the one before it, a list with one
            `GeneralizedHMM` for each sub-token of that parent. The parent's sub-token picks which of them emits and
            updates in the same step; the first of them gives the initial state.

    A token is the sub-tokens as one mixed-radix number, first factor most significant. Wherever tokens are taken,
    sub-tokens of shape (batch, length, factors) are too, and past 2⁶³ tokens that is also the form returned.
    A state is the factors' states end to end; `space` maps it to and from the joint state.
    """

    def __init__(self, factors: Sequence[GeneralizedHMM | Sequence[GeneralizedHMM]]) -> None:
        if not isinstance(factors, list | tuple):
            raise TypeError(f"factors must be a list of processes, found {type(factors).__name__}")
        if not factors:
            raise ValueError("factors must hold at least one process, found none")
        self.variants = tuple(tuple(f) if isinstance(f, list | tuple) else (f,) for f in factors)
        self._machines = [self._checked_machine(index) for index in range(len(factors))]
        self.factors = tuple(variants[0] for variants in self.variants)
        self.token_counts = tuple(factor.n_tokens for factor in self.factors)
        self.chained = any(len(variants) > 1 for variants in self.variants)
        self.space = ProductSpace([factor.normaliser for factor in self.factors])
        self.n_tokens = math.prod(self.token_counts)
        self.initial = np.concatenate([factor.initial for factor in self.factors])
        self.state_size = len(self.initial)

    def __repr__(self) -> str:
        return (
            f"{counted(len(self.factors), 'chained factor' if self.chained else 'independent factor')}, "
            f"{counted(self.n_tokens, 'token')}: {self.space.factored_dimension} free dimensions factored, "
            f"{self.space.joint_dimension:,} joint"
        )

    def encode(self, subtokens: Any) -> Tokens:
        """Tokens (batch, length) from sub-tokens (batch, length, factors)."""
        array = to_numpy(subtokens, "subtokens")
        tokens = self._joined(self._split(self._as_subtokens(array)))
        return tokens.reshape(array.shape[:-1] + tokens.shape[2:])

    def decode(self, tokens: Any) -> Tokens:
        """Sub-tokens (batch, length, factors) from tokens (batch, length)."""
        tokens, single = self._as_tokens(tokens)
        subtokens = np.stack(self._split(tokens), axis=-1)
        return subtokens[0] if single else subtokens

    def factor_states(self, states: Any) -> list[Array]:
        return self.space.split(self._as_states(states, "states"))

    def joint(self) -> GeneralizedHMM:
        """The same process with dense operators on the joint state, if memory allows."""
        size = self.space.joint_dimension + 1
        require_memory(
            24 * self.n_tokens * size**2,
            f"the joint process, with {self.n_tokens:,} operators on a joint state of {size:,} entries,",
            "Sampling, filtering and scoring need no joint state: call them on the factored process",
        )
        operators = np.ones((1, 1, 1))
        for machine in self._machines:
            grouped = operators.reshape(-1, machine.n_variants, *operators.shape[1:])
            grown = operators.shape[1] * machine.size
            operators = np.einsum("xvij,vzkl->xvzikjl", grouped, machine.operators).reshape(-1, grown, grown)
        initial = self.space.product(self.initial)
        return GeneralizedHMM(operators, initial=initial, normaliser=self.space.joint_normaliser, name="joint process")

    def _draw(
        self, batch: int, length: int, generator: np.random.Generator, states: Array, replaced: Any = None
    ) -> Tokens:
        """Where the mask `replaced` is set, the factors are fed uniform sub-tokens instead of drawing their own."""
        parts = [np.zeros((batch, length), np.int64) for _ in self._machines]
        for index, (machine, part, variants) in enumerate(self._by_factor(parts)):
            uniforms = generator.random(part.shape)
            if replaced is not None:
                part[replaced], uniforms[replaced] = uniforms[replaced] * machine.n_tokens, -1
            start, offset = machine.initial[None], self.space.edges[index]
            probabilities = machine.walk(part, start, states, variants=variants, uniforms=uniforms, offset=offset)
            if replaced is not None:
                require_possible(probabilities, machine.floor, part, f"factor {index} sub-token fed back as")
        return self._joined(parts)

    def _filter(self, tokens: Tokens, start: Array, states: Array) -> None:
        for index, (machine, part, variants) in enumerate(self._by_factor(self._split(tokens))):
            low, high = self.space.edges[index : index + 2]
            probabilities = machine.walk(part, start[:, low:high].copy(), states, variants=variants, offset=low)
            require_possible(probabilities, machine.floor, part, f"factor {index} sub-token")

    def _score(self, tokens: Tokens) -> Array:
        scores = (machine.score(part, variants) for machine, part, variants in self._by_factor(self._split(tokens)))
        return reduce(np.add, scores)

    def _predict(self, states: Array) -> Array:
        # Built from the last factor backwards, so that the long axis is the inner one.
        tail = np.ones((len(states), 1, 1))
        for conditional in reversed(self._conditionals(states)):
            grown = conditional[..., None] * tail[:, None]
            tail = grown.reshape(*grown.shape[:2], grown.shape[2] * grown.shape[3])
        return tail[:, 0]

    def _entropy(self, states: Array) -> Array:
        # By the chain rule, which never lists the joint tokens.
        rows = states.reshape(-1, self.state_size)
        total, parent = np.zeros(len(rows)), np.ones((len(rows), 1))
        for conditional in self._conditionals(rows):
            variant = parent if conditional.shape[1] > 1 else np.ones((len(rows), 1))
            total += (variant * entropy(conditional)).sum(axis=1)
            parent = np.einsum("bv,bvz->bz", variant, conditional)
        return total.reshape(states.shape[:-1])

    def _conditionals(self, states: Array) -> list[Array]:
        """For each factor, P(sub-token | variant) after each row of `states`, of shape (rows, variants, sub-tokens)."""
        pairs = zip(self._machines, self.space.split(states), strict=True)
        return [
            (part @ m.readout.reshape(-1, m.size).T).reshape(len(part), m.n_variants, m.n_tokens) for m, part in pairs
        ]

    def _norms(self, states: Array) -> Array:
        return np.stack([part @ r for part, r in zip(self.space.split(states), self.space.normalisers, strict=True)])

    def _by_factor(self, parts: list[Tokens]) -> Iterator[tuple[Machine, Tokens, Tokens]]:
        for index, machine in enumerate(self._machines):
            yield machine, parts[index], parts[index - 1] if machine.n_variants > 1 else NO_VARIANTS

    def _split(self, tokens: Tokens) -> list[Tokens]:
        if tokens.ndim == 3:
            return list(np.ascontiguousarray(np.moveaxis(tokens, -1, 0)))
        parts = []
        for count in self.token_counts[:0:-1]:
            # numpy vectorises a floor division by a constant, and not a remainder.
            rest = tokens // count
            parts.append(tokens - rest * count)
            tokens = rest
        return [tokens, *parts[::-1]]

    def _joined(self, parts: list[Tokens]) -> Tokens:
        if self.n_tokens >= 2**63:
            return np.stack(parts, axis=-1)
        tokens = parts[0].copy()
        for part, count in zip(parts[1:], self.token_counts[1:], strict=True):
            tokens *= count
            tokens += part
        return tokens

    def _as_tokens(self, tokens: Any) -> tuple[Tokens, bool]:
        array = token_array(tokens)
        if array.ndim == 3:
            return self._as_subtokens(array), False
        if self.n_tokens >= 2**63:
            raise ValueError(f"{self.n_tokens:,} tokens overflow 64 bits; pass sub-tokens (batch, length, factors)")
        return super()._as_tokens(array)

    def _as_subtokens(self, array: Any) -> Tokens:
        if not 1 <= array.ndim <= 3 or array.shape[-1] != len(self.factors):
            raise ValueError(
                f"tokens must have shape (batch, length), or (batch, length, {len(self.factors)}) as sub-tokens; "
                f"found shape {array.shape}"
            )
        columns = enumerate(zip(np.moveaxis(array, -1, 0), self.token_counts, strict=True))
        checked = [checked_tokens(np.atleast_2d(part), count, f"factor {n} sub-token") for n, (part, count) in columns]
        return np.moveaxis(np.stack(checked), 0, -1)

    def _checked_machine(self, index: int) -> Machine:
        variants = self.variants[index]
        if not variants or not all(isinstance(variant, GeneralizedHMM) for variant in variants):
            raise TypeError(f"factors[{index}] must be a GeneralizedHMM or a list of them, found {variants!r}")
        first = variants[0]
        if len(variants) == 1:
            return first._machine
        if index == 0:
            raise ValueError("factors[0] has no parent to be chained to, so it must be one process and not a list")
        if len(variants) != (expected := self.variants[index - 1][0].n_tokens):
            raise ValueError(
                f"factors[{index}] must list one process for each of the {expected} sub-tokens of its parent, "
                f"found {len(variants)}"
            )
        for other in variants[1:]:
            if other.operators.shape != first.operators.shape or not np.allclose(other.normaliser, first.normaliser):
                raise ValueError(
                    f"the processes in factors[{index}] must share their tokens, states and normalising vector, "
                    f"but ({first!r}) and ({other!r}) do not"
                )
        return Machine(np.stack([variant.operators for variant in variants]), first.normaliser, first.initial.copy())
