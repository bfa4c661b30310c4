"""Named processes. Those of Shai et al. (2026) default to that paper's parameters."""

import math
from typing import Any

import numpy as np

from closure_theory.numerics.checks import as_count, as_finite, as_number
from closure_theory.processes.factored import FactoredProcess
from closure_theory.processes.ghmm import GeneralizedHMM


def mess3(x: float = 0.15, a: float = 0.6) -> GeneralizedHMM:
    """Three states and tokens. The state moves to each other one with chance `x`, then names itself with chance `a`."""
    x, a = as_number(x, "x", low=0, high=0.5), _chance(a, "a")
    same = np.eye(3, dtype=bool)
    transition, emission = np.where(same, 1 - 2 * x, x), np.where(same, a, (1 - a) / 2)
    return GeneralizedHMM.from_hmm(transition, emission, initial=np.ones(3), name=f"Mess3(x={x:g}, a={a:g})")


def bloch_walk(alpha: float = 1.0, beta: float = 3.0) -> GeneralizedHMM:
    """A qubit measured weakly along two axes: four tokens, and states (1, u, v) in the unit disc.

    The measurement's strength is 2αβ / (α² + β²). The normalising vector is (1, 0, 0).
    """
    alpha, beta = as_number(alpha, "alpha"), as_number(beta, "beta")
    if not (length := math.hypot(alpha, beta)):
        raise ValueError("alpha and beta must not both be 0")
    a, b = alpha / length, beta / length
    s, c = 2 * a * b, a * a - b * b
    along_v = [[[1, 0, k], [0, c, 0], [k, 0, 1]] for k in (s, -s)]
    along_u = [[[1, k, 0], [k, 1, 0], [0, 0, c]] for k in (s, -s)]
    name = f"Bloch Walk(alpha={alpha:g}, beta={beta:g})"
    return GeneralizedHMM(np.array(along_v + along_u) / 4, initial=[1, 0, 0], normaliser=[1, 0, 0], name=name)


def five_factors(*, chained: bool = False) -> FactoredProcess:
    """The paper's three Mess3 and two Bloch Walk factors with 432 tokens, independent or each `chained` to the last."""
    if not chained:
        return FactoredProcess([mess3()] * 3 + [bloch_walk()] * 2)
    messes = [mess3(), mess3(0.11, 0.79), mess3(0.5, 0.6)]
    walks = [bloch_walk(beta=beta) for beta in (2.0, 2.5, 3.0, 3.5)]
    return FactoredProcess([mess3(), messes, messes, walks[1:], walks])


def biased_coin(p: float = 0.5) -> GeneralizedHMM:
    """Independent tokens that are 1 with chance `p`."""
    p = _chance(p, "p")
    return _from_edges(f"coin(p={p:g})", [(0, 0, 0, 1 - p), (0, 1, 0, p)])


def even_process(p: float = 0.5) -> GeneralizedHMM:
    """Ones come in runs of even length; between pairs, a new pair starts with chance `p`."""
    p = _chance(p, "p")
    return _from_edges(f"even(p={p:g})", [(0, 0, 0, 1 - p), (0, 1, 1, p), (1, 1, 0, 1)])


def golden_mean(p: float = 0.5) -> GeneralizedHMM:
    """No two ones in a row; after a zero, a one has chance `p`."""
    p = _chance(p, "p")
    return _from_edges(f"golden mean(p={p:g})", [(0, 0, 0, 1 - p), (0, 1, 1, p), (1, 0, 0, 1)])


def zero_one_random(p: float = 0.5) -> GeneralizedHMM:
    """A zero, a one, then a token that is 1 with chance `p`, over and over from an unknown phase."""
    p = _chance(p, "p")
    return _from_edges(f"zero-one-random(p={p:g})", [(0, 0, 1, 1), (1, 1, 2, 1), (2, 0, 0, 1 - p), (2, 1, 0, p)])


def random_random_xor(p: float = 0.5, q: float = 0.5) -> GeneralizedHMM:
    """Two tokens that are 1 with chances `p` and `q`, then their exclusive or, from an unknown phase."""
    p, q = _chance(p, "p"), _chance(q, "q")
    first = [(0, 0, 1, 1 - p), (0, 1, 2, p)]
    second = [(1, 0, 3, 1 - q), (1, 1, 4, q), (2, 0, 4, 1 - q), (2, 1, 3, q)]
    return _from_edges(f"random-random-XOR(p={p:g}, q={q:g})", [*first, *second, (3, 0, 0, 1), (4, 1, 0, 1)])


def simple_nonunifilar_source(p: float = 0.5, q: float = 0.5) -> GeneralizedHMM:
    """Two states but infinitely many beliefs: the first is left unseen with chance `p`, the second with a 1 and `q`."""
    p, q = _chance(p, "p"), _chance(q, "q")
    edges = [(0, 0, 0, 1 - p), (0, 0, 1, p), (1, 0, 1, 1 - q), (1, 1, 0, q)]
    return _from_edges(f"simple nonunifilar source(p={p:g}, q={q:g})", edges)


def cycle(period: int = 7, *, slip: float = 0.0) -> GeneralizedHMM:
    """The tokens 0 to `period` − 1 in turn, like days of the week; with chance `slip` the next is uniform instead."""
    period, slip = as_count(period, "period"), _chance(slip, "slip")
    transition = (1 - slip) * np.roll(np.eye(period), 1, axis=1) + slip / period
    return GeneralizedHMM.from_hmm(transition, np.eye(period), name=f"cycle(period={period}, slip={slip:g})")


def matching_parentheses(opening: Any = (0.6, 0.4)) -> GeneralizedHMM:
    """Balanced brackets from depth 0, where token 0 opens and 1 closes.

    `opening` lists the chance of opening at depths 1, 2, …; one level deeper, the bracket always closes.
    """
    chances = [1.0, *(_chance(p, "opening") for p in as_finite(opening, "opening").ravel()), 0.0]
    edges = [(depth, 0, depth + 1, p) for depth, p in enumerate(chances[:-1])]
    edges += [(depth, 1, depth - 1, 1 - p) for depth, p in enumerate(chances) if depth]
    return _from_edges("matching parentheses", edges, initial=np.eye(len(chances))[0])


def _chance(value: Any, name: str) -> float:
    return as_number(value, name, low=0, high=1)


def _from_edges(name: str, edges: list[tuple[int, int, int, float]], initial: Any = None) -> GeneralizedHMM:
    """The binary process with these (source, token, destination, probability) edges."""
    size = 1 + max(edge[0] for edge in edges)
    operators = np.zeros((2, size, size))
    for source, token, destination, probability in edges:
        operators[token, source, destination] = probability
    return GeneralizedHMM(operators, initial=initial, name=name)
