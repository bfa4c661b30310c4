import itertools
import math
from functools import reduce

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from closure_theory.processes import (
    FactoredProcess,
    GeneralizedHMM,
    ProductSpace,
    bloch_walk,
    five_factors,
    golden_mean,
    mess3,
    with_noise,
)

seeds = st.integers(0, 10**6)


def kronecker_operators(process):
    """The joint operators, straight from their definition."""
    return np.array(
        [
            reduce(np.kron, [v[z[n - 1] % len(v)].operators[z[n]] for n, v in enumerate(process.variants)])
            for z in itertools.product(*map(range, process.token_counts))
        ]
    )


def joint_filter(process, operators, word):
    """The last joint state and the word's probability, with no factoring."""
    vector = reduce(np.matmul, operators[word], reduce(np.kron, [factor.initial for factor in process.factors]))
    probability = vector @ reduce(np.kron, [factor.normaliser for factor in process.factors])
    return vector / probability, probability


@given(seed=seeds, chained=st.booleans())
def test_products_stay_products(random, seed, chained):
    process = random.factors(seed, chained)
    operators, word = kronecker_operators(process), process.sample_tokens(1, 6, rng=seed)[0]
    joint, probability = joint_filter(process, operators, word)
    state = process.filter(word)[-1]
    assert_allclose(process.space.product(state), joint, atol=1e-11)
    assert process.space.distance_to_product(joint) < 1e-11
    assert_allclose(process.log_probability(word), np.log(probability), atol=1e-11)
    assert_allclose(process.next_token_distribution(state), joint @ operators @ process.space.joint_normaliser)
    assert_allclose(process.joint().operators, operators, atol=1e-14)


def test_the_product_update_symbolically():
    def symbols(name, rows, columns):
        return sympy.Matrix(rows, columns, sympy.symbols(f"{name}:{rows * columns}"))

    def update(state, operator, normaliser):
        return state * operator / (state * operator * normaliser)[0]

    first = symbols("a", 1, 2), symbols("s", 2, 2), symbols("p", 2, 1)
    second = symbols("b", 1, 2), symbols("t", 2, 2), symbols("q", 2, 1)
    joint = update(*map(sympy.kronecker_product, first, second))
    product = sympy.kronecker_product(update(*first), update(*second))
    for left, right in zip(joint, product, strict=True):
        (top, bottom), (other_top, other_bottom) = left.as_numer_denom(), right.as_numer_denom()
        assert sympy.expand(top - other_top) == 0 == sympy.expand(bottom - other_bottom)

    factors = golden_mean(0.3), GeneralizedHMM.from_hmm([[0.9, 0.1], [0.4, 0.6]], [[0.2, 0.8], [0.7, 0.3]])
    values = {}
    for matrices, factor in zip((first, second), factors, strict=True):
        for matrix, numbers in zip(matrices, (factor.initial, factor.operators[0], factor.normaliser), strict=True):
            values |= dict(zip(matrix, numbers.ravel(), strict=True))
    process = FactoredProcess(factors)
    assert_allclose(process.space.product(process.filter([0])), np.array(joint.xreplace(values), float))


@given(seed=seeds, sizes=st.lists(st.integers(1, 4), min_size=1, max_size=4))
def test_the_embedding_inverts_on_product_states(seed, sizes):
    rng = np.random.default_rng(seed)
    space = ProductSpace([rng.uniform(0.5, 2, size) * rng.choice([-1, 1], size) for size in sizes])
    drawn = [rng.normal(size=(2, size)) for size in sizes]
    parts = [part + np.outer(1 - part @ r, r / (r @ r)) for part, r in zip(drawn, space.normalisers, strict=True)]
    joint = np.array([reduce(np.kron, [part[row] for part in parts]) for row in range(2)])
    coordinates = space.embed(joint)
    assert coordinates.shape == (2, sum(sizes) - len(sizes))
    assert_allclose(space.unembed(coordinates), joint, atol=1e-10)
    assert_allclose(space.partial_trace(joint, len(sizes) - 1), parts[-1], atol=1e-10)
    assert math.dist(*coordinates) == pytest.approx(math.dist(*np.hstack(parts)))


def test_partial_traces_follow_the_order_asked_for():
    joint = np.random.default_rng(0).random((2, 3, 4, 2))
    space = ProductSpace([np.ones(size) for size in joint.shape])
    assert_allclose(space.partial_trace(joint.ravel(), [2, 0, 1]), np.einsum("abcd->cab", joint).ravel())


def test_total_correlation():
    bits = ProductSpace([np.ones(2)] * 3)
    copies, parity = np.array([1, 0, 0, 0, 0, 0, 0, 1]) / 2, np.array([1, 0, 0, 1, 0, 1, 1, 0]) / 4
    assert_allclose(bits.total_correlation([copies, parity, np.ones(8) / 8]), np.log([4, 2, 1]), atol=1e-14)
    assert bits.total_correlation(parity, factors=[0, 2]) == pytest.approx(0, abs=1e-14)
    noisy = with_noise(five_factors(), 0.2, kind="channel")
    states = noisy.sample(20, 8).states
    assert noisy.space.total_correlation(states, factors=[0, 1, 2]).mean() > 1e-3
    with pytest.raises(ValueError, match=r"factors \[3, 4\] have quasi-probability states.*distance_to_product"):
        noisy.space.total_correlation(states)


@given(seed=seeds, chained=st.booleans(), epsilon=st.sampled_from([0, 0.001, 0.3, 1]))
def test_the_channel_filter_equals_a_sum_over_clean_words(random, seed, chained, epsilon):
    clean = random.factors(seed, chained)
    noisy, operators = with_noise(clean, epsilon, kind="channel"), kronecker_operators(clean)
    seen = noisy.sample_tokens(1, 2, rng=seed)[0]
    channel = (1 - epsilon) * np.eye(clean.n_tokens) + epsilon / clean.n_tokens
    start = clean.space.product(clean.initial)
    vector = sum(
        channel[a, seen[0]] * channel[b, seen[1]] * start @ operators[a] @ operators[b]
        for a, b in itertools.product(range(clean.n_tokens), repeat=2)
    )
    probability = vector @ clean.space.joint_normaliser
    state = noisy.filter(seen)[-1]
    assert_allclose(state, vector / probability, atol=1e-11)
    assert_allclose(noisy.log_probability(seen), np.log(probability), atol=1e-11)
    assert_allclose(noisy.next_token_distribution(state), noisy.joint().next_token_distribution(state))


@pytest.mark.parametrize("kind", [None, "channel", "feedback"])
def test_samples_have_the_stated_probabilities(kind):
    clean = FactoredProcess([mess3(0.05, 0.9), [bloch_walk(1, beta) for beta in (1.5, 3, -2)]])
    process = with_noise(clean, 0.4, kind=kind) if kind else clean
    sample = process.sample(100_000, 2, rng=2)
    counts = np.bincount(sample.tokens @ [12, 1], minlength=144)
    expected = 100_000 * np.exp(process.log_probability(list(itertools.product(range(12), repeat=2))))
    assert expected.sum() == pytest.approx(100_000)
    assert np.abs((counts - expected) / np.sqrt(expected)).max() < 4
    assert_allclose(sample.states[:100], process.filter(sample.tokens[:100]), atol=1e-13)
    assert [part.shape for part in process.factor_states(sample.states[0])] == [(2, 3), (2, 3)]


@pytest.mark.parametrize("count", [20, 45])
def test_many_factors_need_no_joint_state(count):
    process = FactoredProcess([mess3()] * count)
    sample = process.sample(4, 30)
    subtokens = process.decode(sample.tokens)
    assert_array_equal(process.encode(subtokens), sample.tokens)
    assert_allclose(process.filter(subtokens), sample.states)
    assert_allclose(sample.states[..., -3:], mess3().filter(subtokens[..., -1]))
    separately = sum(mess3().log_probability(subtokens[..., n]) for n in range(count))
    assert_allclose(process.log_probability(sample.tokens), separately)
    assert np.isfinite(with_noise(process, 0.1, kind="feedback").log_probability(sample.tokens)).all()
    channel = with_noise(process, 0.1, kind="channel")
    assert channel.sample_tokens(4, 30).shape == sample.tokens.shape
    for call in (process.joint, lambda: process.space.product(sample.states), lambda: channel.filter(sample.tokens)):
        with pytest.raises(ValueError, match=r"joint state.*GB of memory"):
            call()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: FactoredProcess([mess3(), golden_mean()]).filter([1, 3]), "factor 1 sub-token 1 at.*1 is impossible"),
        (lambda: five_factors().filter([[0, 432]]), "token 432 at sequence 0, position 1"),
        (lambda: five_factors().filter([[[0, 0, 3, 0, 0]]]), "factor 2 sub-token 3"),
        (lambda: five_factors().filter(np.zeros((1, 2, 4))), r"\(batch, length, 5\)"),
        (lambda: FactoredProcess([mess3()] * 45).filter([0]), "overflow 64 bits"),
        (lambda: FactoredProcess([]), "at least one"),
        (lambda: FactoredProcess(mess3()), "must be a list"),
        (lambda: FactoredProcess([mess3]), r"factors\[0\] must be a GeneralizedHMM"),
        (lambda: FactoredProcess([[mess3()] * 3]), "no parent"),
        (lambda: FactoredProcess([mess3(), [mess3()] * 2]), "each of the 3 sub-tokens"),
        (lambda: FactoredProcess([golden_mean(), [mess3(), bloch_walk()]]), "must share"),
        (lambda: with_noise(mess3(), 0.1, kind="white"), "kind must be one of"),
        (lambda: with_noise(five_factors(), 1.5, kind="channel"), "epsilon must be"),
        (lambda: with_noise(golden_mean(), 0.1, kind="feedback"), "use channel noise"),
        (lambda: with_noise(bloch_walk(1, 1), 0.5, kind="feedback").sample(50, 10), "impossible"),
        (lambda: five_factors().space.embed(np.ones(15)), r"joint must have shape \(..., 243\)"),
        (lambda: five_factors().space.partial_trace(np.ones(243), [1, 1]), "distinct factors from 0 to 4"),
        (lambda: ProductSpace([np.zeros(2)]), "non-zero vector"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
