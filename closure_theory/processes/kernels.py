"""The compiled loops over tokens. Importing this module loads numba, so it is imported on first use.

Conventions shared by the loops:

- An empty array stands for an input that is absent or an output that is not wanted.
- `start` has one row for all sequences or one row for each.
- `variants[b, t]` picks the set of operators that acts on `tokens[b, t]`.
- Where `uniforms[b, t]` is given and not negative, the token is drawn with it and written to `tokens`.
- A small `normaliser` arrives as a tuple. Its length is then known at compile time and the loops unroll.
- A token whose probability is at most `floor` leaves the state as it was; the caller reports it.
"""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from closure_theory.numerics.checks import Array
from closure_theory.processes.base import Tokens

# A state entry this small may soon round to zero, and later tokens could not revive it.
_FAINT = 1e-200
_RESCALE_BELOW = 1e-30
_BLOCK = 128
# A sampled token takes a sequence this far with a chance of about one in this many.
_MOST_MAGNIFICATION = 1e7

_compiled = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})


@_compiled
def score(
    operators: Array, normaliser: Any, start: Array, variants: Tokens, tokens: Tokens, floor: float, may_fade: bool
) -> Array:
    """Log-probabilities with no division or logarithm per token. NaN marks a sequence that needs `walk`."""
    size = len(normaliser)
    state, moved = np.empty(size), np.empty(size)
    scores = np.empty(len(tokens))
    for b in range(len(tokens)):
        for i in range(size):
            state[i] = start[i]
        total, norm = 0.0, 1.0
        for t in range(tokens.shape[1]):
            previous = norm
            norm = _move(state, operators, variants[b, t] if variants.size else 0, tokens[b, t], normaliser, moved)
            unsure = norm <= floor * previous
            for i in range(size):
                state[i] = moved[i]
            if may_fade:
                for i in range(size):
                    unsure |= _is_faint(moved[i])
            if unsure:
                total = np.nan
                break
            if norm < _RESCALE_BELOW:
                for i in range(size):
                    state[i] /= norm
                total, norm = total + np.log(norm), 1.0
        scores[b] = total + np.log(norm)
    return scores


@_compiled
def walk(
    operators: Array,
    cumulative_readout: Array,
    normaliser: Any,
    start: Array,
    variants: Tokens,
    tokens: Tokens,
    uniforms: Array,
    floor: float,
    probabilities: Array,
    states: Array,
    offset: int,
) -> NDArray[np.bool_]:
    """Fill each token's probability and the state after it. Returns which sequences had a faint state entry."""
    size = len(normaliser)
    state, moved = np.empty(size), np.empty(size)
    faint = np.zeros(len(tokens), np.bool_)
    for b in range(len(tokens)):
        for i in range(size):
            state[i] = start[b if len(start) > 1 else 0, i]
        for t in range(tokens.shape[1]):
            variant, token = variants[b, t] if variants.size else 0, tokens[b, t]
            if uniforms.size and uniforms[b, t] >= 0:
                token = 0
                for candidate in range(operators.shape[1] - 1):
                    below = 0.0
                    for i in range(size):
                        below += state[i] * cumulative_readout[variant, candidate, i]
                    token += below <= uniforms[b, t]
                tokens[b, t] = token
            probability = probabilities[b, t] = _move(state, operators, variant, token, normaliser, moved)
            if probability > floor:
                for i in range(size):
                    state[i] = moved[i] / probability
                    if _is_faint(moved[i]):
                        faint[b] = True
            if states.size:
                for i in range(size):
                    states[b, t, np.uint64(offset + i)] = state[i]
    return faint


@_compiled
def fragile(
    operators: Array, normaliser: Any, start: Array, variants: Tokens, tokens: Tokens, floor: float
) -> NDArray[np.bool_]:
    """The sequences along which signed operators magnify a rounding error of the state too much."""
    size = len(normaliser)
    state, moved, error, moved_error = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    # Any direction that no process singles out.
    rounding = np.sin(np.arange(1.0, size + 1))
    flags = np.zeros(len(tokens), np.bool_)
    for b in range(len(tokens)):
        state[:], error[:] = start[b if len(start) > 1 else 0], 0.0
        for t in range(tokens.shape[1]):
            variant = variants[b, t] if variants.size else 0
            probability = _move(state, operators, variant, tokens[b, t], normaliser, moved)
            if probability <= floor:
                break
            inverse = 1 / probability
            drift = _move(error, operators, variant, tokens[b, t], normaliser, moved_error)
            errors = entries = 0.0
            for i in range(size):
                state[i] = moved[i] * inverse
                entries += abs(state[i])
            for i in range(size):
                error[i] = (moved_error[i] - drift * state[i]) * inverse + entries * rounding[i]
                errors += abs(error[i])
            if errors > _MOST_MAGNIFICATION * entries:
                flags[b] = True
                break
    return flags


@_compiled
def _is_faint(entry: float) -> bool:
    return (entry > 0) & (entry < _FAINT)


@njit(inline="always")
def _move(state: Array, operators: Array, variant: int, token: int, normaliser: Any, moved: Array) -> float:
    """Write state @ operator to `moved` and return its product with the normaliser."""
    # Unsigned indices spare the check for negative ones.
    v, x, size = np.uint64(variant), np.uint64(token), len(normaliser)
    if isinstance(normaliser, tuple):
        for j in range(size):
            entry = state[0] * operators[v, x, 0, j]
            for i in range(1, size):
                entry += state[i] * operators[v, x, i, j]
            moved[j] = entry
    else:
        moved[:] = 0.0
        for i in range(size):
            weight = state[i]
            for j in range(size):
                moved[j] += weight * operators[v, x, i, j]
    norm = 0.0
    for j in range(size):
        norm += moved[j] * normaliser[j]
    return norm


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc"})
def walk_hidden(
    transition: Array,
    emission: Array,
    start: Array,
    tokens: Tokens,
    uniforms: Array,
    probabilities: Array,
    states: Array,
    offset: int,
) -> NDArray[np.bool_]:
    """`walk` for operators transition @ diag(emission[token]): one matrix product moves a block of sequences."""
    size = len(transition)
    faint = np.zeros(len(tokens), np.bool_)
    for first in range(0, len(tokens), _BLOCK):
        rows = min(_BLOCK, len(tokens) - first)
        state, moved, chances = np.empty((rows, size)), np.empty((rows, size)), np.empty((rows, len(emission)))
        for row in range(rows):
            for j in range(size):
                state[row, j] = start[first + row if len(start) > 1 else 0, j]
        for t in range(tokens.shape[1]):
            if rows == 1:
                np.dot(state[0], transition, moved[0])
            else:
                np.dot(state, transition, moved)
            if uniforms.size:
                np.dot(moved, emission.T, chances)
            for row in range(rows):
                b = first + row
                if uniforms.size and uniforms[b, t] >= 0:
                    token, below = 0, chances[row, 0]
                    while below <= uniforms[b, t] and token < len(emission) - 1:
                        token += 1
                        below += chances[row, token]
                    tokens[b, t] = token
                token, probability, n_faint = tokens[b, t], 0.0, 0
                for j in range(size):
                    entry = moved[row, j] = moved[row, j] * emission[token, j]
                    probability += entry
                    n_faint += _is_faint(entry)
                probabilities[b, t] = probability
                faint[b] |= n_faint > 0
                if probability > 0:
                    for j in range(size):
                        state[row, j] = moved[row, j] / probability
                if states.size:
                    for j in range(size):
                        states[b, t, np.uint64(offset + j)] = state[row, j]
    return faint


@_compiled
def walk_in_logs(
    log_operators: Array, normaliser: Array, start: Array, variants: Tokens, tokens: Tokens
) -> tuple[Array, Array]:
    """Log-probabilities and states of one sequence under non-negative operators, with no entry ever lost."""
    size = len(start)
    state, log_normaliser = np.log(start), np.log(normaliser)
    logs, states = np.empty(len(tokens)), np.empty((len(tokens), size))
    for t in range(len(tokens)):
        operator = log_operators[variants[t] if variants.size else 0, tokens[t]]
        moved, norm = np.full(size, -np.inf), -np.inf
        for j in range(size):
            for i in range(size):
                moved[j] = np.logaddexp(moved[j], state[i] + operator[i, j])
            norm = np.logaddexp(norm, moved[j] + log_normaliser[j])
        logs[t] = norm
        for j in range(size):
            if norm > -np.inf:
                state[j] = moved[j] - norm
            states[t, j] = np.exp(state[j])
    return logs, states


@_compiled
def walk_channel(
    operators: Array,
    links: Array,
    sizes: Tokens,
    n_variants: Tokens,
    normaliser: Array,
    start: Array,
    subtokens: Tokens,
    kept: float,
    replaced: float,
    probabilities: Array,
    states: Array,
) -> None:
    """Filter the joint state under kept · ⊗ operators + replaced · net operator, one factor at a time.

    `operators[n, v, z]` is padded to a common shape. `links[n, v, w]` sums it over the sub-tokens z that make
    factor n + 1 take variant w; the net operator is the sum over all paths through the links.
    """
    n_factors, joint = len(sizes), len(normaliser)
    state = np.empty(joint)
    # Row 0 follows the observed token; row 1 + v, the paths that arrive at variant v.
    now, after = np.empty((1 + links.shape[1], joint)), np.empty((1 + links.shape[1], joint))
    for b in range(subtokens.shape[1]):
        state[:] = start[b if len(start) > 1 else 0]
        for t in range(subtokens.shape[2]):
            for j in range(joint):
                now[0, j] = now[1, j] = state[j]
            for n in range(n_factors):
                after[: 1 + n_variants[n + 1]] = 0.0
                variant = subtokens[n - 1, b, t] if n_variants[n] > 1 else 0
                _add_rotated(now[0], operators[n, variant, subtokens[n, b, t]], sizes[n], after[0])
                for v in range(n_variants[n]):
                    for w in range(n_variants[n + 1]):
                        _add_rotated(now[1 + v], links[n, v, w], sizes[n], after[1 + w])
                now, after = after, now
            probability = 0.0
            for j in range(joint):
                now[0, j] = kept * now[0, j] + replaced * now[1, j]
                probability += now[0, j] * normaliser[j]
            probabilities[b, t] = probability
            for j in range(joint):
                if probability > 0:
                    state[j] = now[0, j] / probability
                if states.size:
                    states[b, t, j] = state[j]


@_compiled
def _add_rotated(vector: Array, operator: Array, size: int, out: Array) -> None:
    """Apply `operator` to the leading factor and move that factor last, so a full round restores the order."""
    rest = len(vector) // size
    for i in range(size):
        for j in range(size):
            weight = operator[i, j]
            if weight != 0:
                for k in range(rest):
                    out[np.uint64(k * size + j)] += weight * vector[np.uint64(i * rest + k)]
