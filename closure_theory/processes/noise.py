"""Two different processes that both replace a token, with chance ε, by a uniform one."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from closure_theory.numerics.checks import Array, as_number, check_choice
from closure_theory.processes.base import Process, Tokens, no_states, require_possible
from closure_theory.processes.factored import FactoredProcess
from closure_theory.processes.ghmm import GeneralizedHMM


def with_noise(process: GeneralizedHMM | FactoredProcess, epsilon: float, *, kind: str) -> Process:
    """`process` with each token replaced, with chance `epsilon`, by one drawn uniformly from all tokens.

    With `kind="channel"` the hidden process runs clean and only the observer sees the replacement. That correlates
    the factors, so the exact state is the joint one. With `kind="feedback"` the process itself reads the replacement
    and carries on from it, so the state stays a product.
    """
    check_choice(kind, "kind", ("channel", "feedback"))
    if kind == "channel" and isinstance(process, GeneralizedHMM):
        return _through_channel(process, as_number(epsilon, "epsilon", low=0, high=1))
    factored = FactoredProcess([process]) if isinstance(process, GeneralizedHMM) else process
    return (ChannelNoise if kind == "channel" else FeedbackNoise)(factored, epsilon)


def _through_channel(process: GeneralizedHMM, epsilon: float) -> GeneralizedHMM:
    return GeneralizedHMM(
        (1 - epsilon) * process.operators + epsilon / process.n_tokens * process.net_operator,
        initial=process.initial,
        normaliser=process.normaliser,
        name=f"{process.name} with channel noise {epsilon:g}",
    )


class NoisyProcess(Process):
    """The factored process `clean` with token noise `epsilon`."""

    kind: str

    def __init__(self, clean: FactoredProcess, epsilon: float) -> None:
        if not isinstance(clean, FactoredProcess):
            raise TypeError(f"process must be a GeneralizedHMM or a FactoredProcess, found {type(clean).__name__}")
        self.clean, self.epsilon = clean, as_number(epsilon, "epsilon", low=0, high=1)
        self.n_tokens, self.space = clean.n_tokens, clean.space

    def __repr__(self) -> str:
        return f"{self.clean!r}; {self.kind} noise {self.epsilon:g}"

    def _as_tokens(self, tokens: Any) -> tuple[Tokens, bool]:
        return self.clean._as_tokens(tokens)

    def _blurred(self, distribution: Array) -> Array:
        distribution *= 1 - self.epsilon
        distribution += self.epsilon / self.n_tokens
        return distribution


class FeedbackNoise(NoisyProcess):
    """The factors update on the noisy token with their clean operators. States are factored, as in `clean`."""

    kind = "feedback"

    def __init__(self, clean: FactoredProcess, epsilon: float) -> None:
        super().__init__(clean, epsilon)
        self.initial, self.state_size = clean.initial, clean.state_size
        for index, machine in enumerate(clean._machines):
            if self.epsilon and not machine.signed and machine.readout.min() <= 0:
                raise ValueError(
                    f"feedback noise can feed any token to a factor, but factor {index} has a state in which some "
                    "token is impossible and has no update; use channel noise"
                )

    def factor_states(self, states: Any) -> list[Array]:
        return self.clean.factor_states(states)

    def _draw(self, batch: int, length: int, generator: np.random.Generator, states: Array) -> Tokens:
        return self.clean._draw(batch, length, generator, states, generator.random((batch, length)) < self.epsilon)

    def _filter(self, tokens: Tokens, start: Array, states: Array) -> None:
        self.clean._filter(tokens, start, states)

    def _score(self, tokens: Tokens) -> Array:
        factors = self.clean._by_factor(self.clean._split(tokens))
        logs = sum(machine.token_logs(part, variants) for machine, part, variants in factors)
        with np.errstate(divide="ignore"):
            kept, replaced = np.log1p(-self.epsilon), np.log(self.epsilon) - math.log(self.n_tokens)
        return np.logaddexp(logs + kept, replaced).sum(axis=1)

    def _predict(self, states: Array) -> Array:
        return self._blurred(self.clean._predict(states))

    def _norms(self, states: Array) -> Array:
        return self.clean._norms(states)


class ChannelNoise(NoisyProcess):
    """The observer sees a corrupted copy. States are joint, and filtering is exact at ∏dₙ · Σdₙ a token."""

    kind = "channel"

    def __init__(self, clean: FactoredProcess, epsilon: float) -> None:
        super().__init__(clean, epsilon)
        self.state_size = clean.space.joint_dimension + 1

    @cached_property
    def initial(self) -> Array:  # type: ignore[override]
        return self.space.product(self.clean.initial)

    def factor_states(self, states: Any) -> list[Array]:
        return self.space.split(self.space.marginals(self._as_states(states, "states")))

    def joint(self) -> GeneralizedHMM:
        """The same process with dense operators, if memory allows."""
        return _through_channel(self.clean.joint(), self.epsilon)

    def _empty_states(self, batch: int, length: int) -> Array:
        self.space._require_joint(batch * length)
        return super()._empty_states(batch, length)

    def _draw(self, batch: int, length: int, generator: np.random.Generator, states: Array) -> Tokens:
        tokens = self.clean._draw(batch, length, generator, no_states())
        replaced = generator.random((batch, length)) < self.epsilon
        uniform = [generator.integers(count, size=replaced.sum()) for count in self.clean.token_counts]
        tokens[replaced] = self.clean._joined(uniform)
        if states.size:
            self._filter(tokens, self._as_start(None, batch), states)
        return tokens

    def _filter(self, tokens: Tokens, start: Array, states: Array) -> None:
        require_possible(self._walk(tokens, start, states), 0.0, tokens)

    def _score(self, tokens: Tokens) -> Array:
        if not self.epsilon:
            return self.clean._score(tokens)
        return np.log(self._walk(tokens, self._as_start(None, 1), no_states())).sum(axis=1)

    def _predict(self, states: Array) -> Array:
        return self._blurred(states @ self._readout)

    def _norms(self, states: Array) -> Array:
        return states @ self.space.joint_normaliser

    def _walk(self, tokens: Tokens, start: Array, states: Array) -> Array:
        from closure_theory.processes.kernels import walk_channel

        probabilities = np.empty(tokens.shape[:2])
        subtokens, weights = np.stack(self.clean._split(tokens)), (1 - self.epsilon, self.epsilon / self.n_tokens)
        walk_channel(*self._padded, self.space.joint_normaliser, start, subtokens, *weights, probabilities, states)
        return probabilities

    @cached_property
    def _readout(self) -> Array:
        """The clean probability of each token from each joint basis state, of shape (states, tokens)."""
        self.space._require_joint(self.n_tokens)
        readout = np.ones((1, 1))
        for machine in self.clean._machines:
            grouped = readout.reshape(len(readout), -1, machine.n_variants)
            readout = np.einsum("ixv,vzk->ikxvz", grouped, machine.readout).reshape(len(readout) * machine.size, -1)
        return readout

    @cached_property
    def _padded(self) -> tuple[Array, Array, Tokens, Tokens]:
        """The operators, links, sizes and variant counts that `walk_channel` takes."""
        machines = self.clean._machines
        n_variants = np.array([*(machine.n_variants for machine in machines), 1])
        most, size = n_variants.max(), max(self.space.sizes)
        operators = np.zeros((len(machines), most, max(self.clean.token_counts), size, size))
        links = np.zeros((len(machines), most, most, size, size))
        for n, m in enumerate(machines):
            operators[n, : m.n_variants, : m.n_tokens, : m.size, : m.size] = m.operators
            if n_variants[n + 1] > 1:
                links[n, :, : m.n_tokens] = operators[n, :, : m.n_tokens]
            else:
                links[n, :, 0] = operators[n].sum(axis=1)
        return operators, links, np.array(self.space.sizes), n_variants
