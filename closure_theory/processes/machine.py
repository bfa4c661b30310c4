"""One factor's operators, laid out for the compiled loops, and the choice among those loops."""

from functools import cached_property
from typing import Any

import numpy as np

from closure_theory.numerics.checks import Array
from closure_theory.processes.base import Tokens, no_states, require_nonnegative
from closure_theory.processes.precise import walk_precisely

NO_VARIANTS: Tokens = np.empty((0, 0), np.int64)
NO_UNIFORMS: Array = np.empty((0, 0))

# Each of these sizes is compiled once, and all others share one loop.
_UNROLLED = (2, 3, 4)
_MATRIX_PRODUCTS_FROM = 16
# With negative entries a probability of zero comes out as rounding error; without them it is exact.
_SIGNED_FLOOR = 1e-14
# Rounding errors need a run of unlikely tokens to grow.
_FRAGILE_FROM = 10


class Machine:
    """`operators[variant, token]` with their shared normalising vector. Arguments are as in `kernels`."""

    def __init__(self, operators: Array, normaliser: Array, initial: Array) -> None:
        self.operators, self.normaliser, self.initial = operators, normaliser, initial
        self.n_variants, self.n_tokens, self.size = operators.shape[:3]
        self.signed = min(operators.min(), normaliser.min(), initial.min()) < 0
        self.floor = _SIGNED_FLOOR if self.signed else 0.0
        # Where every state feeds every other under every token, no entry of a state can dwindle away.
        self._may_fade = bool(not self.signed and operators.min() < 1e-50)
        self.readout = operators @ normaliser
        self._cumulative_readout = self.readout.cumsum(axis=1)
        self._loop_normaliser: Any = tuple(normaliser.tolist()) if self.size in _UNROLLED else normaliser.copy()

    def walk(
        self,
        tokens: Tokens,
        start: Array,
        states: Array,
        *,
        variants: Tokens = NO_VARIANTS,
        uniforms: Array = NO_UNIFORMS,
        offset: int = 0,
    ) -> Array:
        """The probability of each token. Fills `states` from column `offset` on, and draws where `uniforms` says."""
        from closure_theory.processes import kernels

        probabilities: Array = np.empty(tokens.shape)
        outputs = probabilities, states, offset
        if self._hidden_form is not None:
            transition, emission = self._hidden_form
            faint = kernels.walk_hidden(transition, emission, start, tokens, uniforms, *outputs)
        else:
            model = self.operators, self._cumulative_readout, self._loop_normaliser
            faint = kernels.walk(*model, start, variants, tokens, uniforms, self.floor, *outputs)
        # Drawn tokens revive a lost entry with a chance as faint as it is, so only given tokens need a slow loop.
        for b in (
            () if uniforms.size else np.flatnonzero(faint & self._may_fade | self._fragile(tokens, start, variants))
        ):
            sequence = start[b % len(start)], variants[b] if variants.size else variants.ravel(), tokens[b]
            if self.signed:
                probabilities[b], exact = walk_precisely(self.operators, self.normaliser, *sequence, self.floor)
            else:
                logs, exact = kernels.walk_in_logs(self._log_operators, self.normaliser.copy(), *sequence)
                probabilities[b] = np.exp(logs)
            if states.size:
                states[b, :, offset : offset + self.size] = exact
        return probabilities

    def score(self, tokens: Tokens, variants: Tokens = NO_VARIANTS) -> Array:
        """The log-probability of each sequence."""
        from closure_theory.processes import kernels

        if self._hidden_form is not None:
            return self.token_logs(tokens, variants).sum(axis=1)
        model = self.operators, self._loop_normaliser, self.initial
        scores = kernels.score(*model, variants, tokens, self.floor, self._may_fade)
        if (unsure := np.isnan(scores) | self._fragile(tokens, self.initial[None].copy(), variants)).any():
            scores[unsure] = self.token_logs(tokens, variants)[unsure].sum(axis=1)
        return scores

    def token_logs(self, tokens: Tokens, variants: Tokens = NO_VARIANTS) -> Array:
        """The log-probability of each token given those before it."""
        probabilities = self.walk(tokens, self.initial[None].copy(), no_states(), variants=variants)
        if probabilities.size:
            require_nonnegative(probabilities, self.floor, tokens)
        return np.log(probabilities, out=np.full(tokens.shape, -np.inf), where=probabilities > self.floor)

    def _fragile(self, tokens: Tokens, start: Array, variants: Tokens) -> Any:
        from closure_theory.processes import kernels

        if not self.signed or tokens.shape[1] < _FRAGILE_FROM:
            return False
        return kernels.fragile(self.operators, self._loop_normaliser, start, variants, tokens, self.floor)

    @cached_property
    def _log_operators(self) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.operators)

    @cached_property
    def _hidden_form(self) -> tuple[Array, Array] | None:
        """(transition, emission by token) if this is a large HMM whose destination state alone emits."""
        if self.size < _MATRIX_PRODUCTS_FROM or self.n_variants > 1 or self.signed or (self.normaliser != 1).any():
            return None
        operators = self.operators[0]
        transition, arrivals = operators.sum(axis=0), operators.sum(axis=1)
        emission = arrivals / np.where(arrivals.any(axis=0), arrivals.sum(axis=0), 1.0)
        pairs = zip(operators, emission, strict=True)
        if all((np.abs(transition * column - operator) <= 1e-13 * operator).all() for operator, column in pairs):
            return transition, emission
        return None
