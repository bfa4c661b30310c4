import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from closure_theory import processes
from closure_theory.processes import GeneralizedHMM, biased_coin, bloch_walk, golden_mean, mess3, mixture


def dense_hmm(seed, states, tokens):
    rng = np.random.default_rng(seed)
    return GeneralizedHMM.from_hmm(rng.dirichlet(np.ones(states), states), rng.dirichlet(np.full(tokens, 0.3), states))


@given(seed=st.integers(0, 10**6), states=st.sampled_from([2, 3, 7]), tokens=st.integers(1, 4))
def test_filtering_equals_a_sum_over_hidden_paths(random, seed, states, tokens):
    rng = np.random.default_rng(seed)
    process, word = random.hmm(rng, states, tokens), rng.integers(tokens, size=3)
    weights = np.zeros(states)
    for path in itertools.product(range(states), repeat=4):
        weights[path[-1]] += process.initial[path[0]] * process.operators[word, path[:-1], path[1:]].prod()
    assert_allclose(process.filter(word)[-1], weights / weights.sum(), atol=1e-13)
    assert_allclose(process.log_probability(word), np.log(weights.sum()), atol=1e-13)


@pytest.mark.parametrize("batch", [1, 130])
def test_a_large_hmm_equals_plain_matrix_products(batch):
    process = dense_hmm(0, 20, 5)
    sample = process.sample(batch, 6)
    vector = np.tile(process.initial, (batch, 1))
    for tokens in sample.tokens.T:
        vector = np.einsum("bi,bij->bj", vector, process.operators[tokens])
    assert_allclose(sample.states[:, -1], vector / vector.sum(axis=1, keepdims=True), atol=1e-13)
    assert_allclose(process.log_probability(sample.tokens), np.log(vector.sum(axis=1)), atol=1e-12)


@pytest.mark.parametrize("process", [mess3(), bloch_walk(), golden_mean(0.3), dense_hmm(1, 20, 3)], ids=repr)
def test_samples_have_the_stated_probabilities(process):
    sample = process.sample(40_000, 3, rng=1)
    words, counts = np.unique(sample.tokens, axis=0, return_counts=True)
    expected = 40_000 * np.exp(process.log_probability(words))
    assert expected.sum() == pytest.approx(40_000)
    assert np.abs((counts - expected) / np.sqrt(expected)).max() < 4
    assert_allclose(sample.states, process.filter(sample.tokens), atol=1e-13)
    assert_array_equal(sample.tokens, process.sample_tokens(40_000, 3, rng=1))


def test_long_sequences_do_not_underflow():
    assert biased_coin(0.01).log_probability(np.ones(100_000)) == pytest.approx(100_000 * np.log(0.01), rel=1e-12)
    # Repeating one outcome projects the qubit on an eigenvector of weight ½ and eigenvalue (1 + 0.6) / 4.
    assert bloch_walk().log_probability(np.zeros(5000)) == pytest.approx(np.log(0.5) + 5000 * np.log(0.4), rel=1e-12)


@pytest.mark.parametrize("copies", [1, 10])
def test_a_component_too_unlikely_for_floating_point_can_come_back(copies):
    process = mixture([biased_coin(0.1), biased_coin(0.9)] * copies)
    tokens = np.repeat([0, 1], [1000, 2000])
    assert process.log_probability(tokens) == pytest.approx(np.log(0.5) + 1000 * np.log(0.1) + 2000 * np.log(0.9))
    assert_allclose(process.filter(tokens)[1999], 0.5 / copies)


def test_vectors_are_found_in_any_basis():
    found = GeneralizedHMM(bloch_walk().operators)
    assert_allclose([found.normaliser, found.initial], [[1, 0, 0], [1, 0, 0]], atol=1e-14)
    assert_allclose(golden_mean(0.5).stationary, [2 / 3, 1 / 3])


def test_filtering_resumes_from_a_state():
    process = bloch_walk()
    sample = process.sample(3, 10)
    assert_allclose(process.filter(sample.tokens[:, 4:], start=sample.states[:, 3]), sample.states[:, 4:])


def test_tokens_come_in_any_form():
    process, tokens = mess3(), np.array([[0, 2, 1], [1, 1, 0]])
    frozen = np.broadcast_to(tokens, tokens.shape)
    for form in (tokens.tolist(), tokens.astype(np.uint8), tokens.astype(float), np.asfortranarray(tokens), frozen):
        assert_array_equal(process.log_probability(form), process.log_probability(tokens))
    assert process.filter(np.empty((2, 0))).shape == (2, 0, 3)
    assert process.log_probability([]) == 0
    assert process.log_probability(np.empty((0, 4))).shape == (0,)


@pytest.mark.parametrize(
    ("process", "possible", "impossible"),
    [
        (golden_mean(), [1, 0, 1], [0, 1, 1]),
        (processes.even_process(), [0, 1, 1, 0], [0, 1, 0]),
        (processes.zero_one_random(), [1, 1, 0, 1, 0], [1, 1, 1]),
        (processes.random_random_xor(), [1, 1, 0, 0, 1, 1], [1, 1, 1, 1, 1]),
        (processes.simple_nonunifilar_source(), [1, 0, 1], [1, 1]),
        (processes.cycle(3), [2, 0, 1], [2, 1]),
        (processes.matching_parentheses([0.5]), [0, 0, 1, 1], [0, 0, 0]),
        (bloch_walk(1, 1), [0, 2, 1], [2, 0, 1]),
        (processes.cycle(16), [15, 0], [15, 1]),
    ],
    ids=repr,
)
def test_the_catalogue_forbids_the_right_words(process, possible, impossible):
    assert np.isfinite(process.log_probability(possible))
    assert process.log_probability(impossible) == -np.inf
    with pytest.raises(ValueError, match=f"sequence 0, position {len(impossible) - 1} is impossible"):
        process.filter(impossible)


def test_a_mixture_weighs_its_components():
    first, second, word = mess3(), bloch_walk(), np.array([0, 2, 2, 1])
    expected = 0.25 * np.exp(first.log_probability(word)) + 0.75 * np.exp(second.log_probability(word))
    assert np.exp(mixture([first, second], [1, 3]).log_probability(word)) == pytest.approx(expected)
    apart = mixture([first, second], token_maps=[[4, 5, 6], [0, 1, 2, 3]])
    assert apart.log_probability(word + 4) == pytest.approx(np.log(0.5) + first.log_probability(word))


def test_negative_probabilities_beyond_the_checked_words_are_reported():
    # A rotation so slow that the probability of token 0 turns negative only after many of them.
    c, s = np.cos(0.05), np.sin(0.05)
    turn = 0.5 * np.array([[c, s], [-s, c]])
    rest = np.outer([1, 0] - turn[:, 0], [1, 0])
    process = GeneralizedHMM([turn, rest], initial=[1, 0], normaliser=[1, 0])
    for call in (process.log_probability, process.filter):
        with pytest.raises(ValueError, match=r"position 31 the negative probability"):
            call(np.zeros(40))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mess3().filter([[0, 1], [2, 3]]), "token 3 at sequence 1, position 1, which is out of range"),
        (lambda: mess3().log_probability([0, -1]), "token -1 at sequence 0, position 1"),
        (lambda: mess3().log_probability([[0, 1], [0]]), "lengths 1 to 2. Make one call for each length"),
        (lambda: mess3().log_probability([0.5]), "token 0.5"),
        (lambda: mess3().log_probability([np.nan]), "token nan"),
        (lambda: mess3().filter(np.zeros((1, 1, 1))), r"shape \(batch, length\)"),
        (lambda: mess3().filter([0], start=[1, 1, 1]), "start must be normalised"),
        (lambda: mess3().filter([0], start=np.eye(3)), "one for each of 1 sequences"),
        (lambda: mess3().next_token_distribution([1, 0]), r"shape \(..., 3\)"),
        (lambda: mess3().sample(10**9, 10**6), "GB of memory"),
        (lambda: mess3(x=0.6), r"x must be a finite number in \[0, 0.5\]"),
        (lambda: bloch_walk(0, 0), "not both be 0"),
        (lambda: GeneralizedHMM(np.eye(2)), r"shape \(tokens, states, states\)"),
        (lambda: GeneralizedHMM(0.9 * mess3().operators), "no eigenvalue 1.*adds up to 0.9"),
        (lambda: GeneralizedHMM([[[0.5, 0.5], [0.3, 0.3]]]), "row 1 adds up to 0.6"),
        (lambda: GeneralizedHMM([[[1.5]], [[-0.5]]]), r"tokens \[1\] the negative probability -0.5"),
        (lambda: GeneralizedHMM([np.eye(2)]), "more than one stationary vector.*initial="),
        (lambda: GeneralizedHMM(mess3().operators, normaliser=[1, 0, 0]), "normaliser must be"),
        (lambda: GeneralizedHMM(mess3().operators, initial=[1, -1, 0]), "initial cannot be normalised"),
        (lambda: GeneralizedHMM(mess3().operators, initial=[1, 0]), "initial must have 3 entries"),
        (lambda: GeneralizedHMM.from_hmm([[0.5, 0.4], [0, 1]], np.eye(2)), "row 0 adds up to 0.9"),
        (lambda: GeneralizedHMM.from_hmm([[0.5, 0.5]], [[1]]), "must be square"),
        (lambda: mixture([mess3()], [-1]), "weights must be"),
        (lambda: mixture([mess3()], token_maps=[[0, 1]]), "token_maps must be"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(("ups", "downs"), [(60, 200), (300, 301)])
def test_a_bloch_walk_comes_back_from_an_almost_pure_state(ups, downs):
    # Tokens 0 and 1 weigh the two poles by 0.4 and 0.1, or by 0.1 and 0.4.
    north, south = np.log([[0.4, 0.1], [0.1, 0.4]]) @ [ups, downs]
    tokens, process = [0] * ups + [1] * downs, bloch_walk(alpha=1, beta=3)
    assert process.log_probability(tokens) == pytest.approx(np.logaddexp(north, south) - np.log(2), abs=1e-9)
    assert process.filter(tokens)[-1] == pytest.approx([1, 0, np.tanh((north - south) / 2)], abs=1e-9)
