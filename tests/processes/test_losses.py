import itertools
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from closure_theory import processes
from closure_theory.processes import (
    FactoredProcess,
    belief_tree,
    bloch_walk,
    entropy_rate,
    factoring_cost,
    five_factors,
    golden_mean,
    mess3,
    optimal_loss,
    with_noise,
)


def words(process, length):
    return np.array(list(itertools.product(range(process.n_tokens), repeat=length)))


def block_entropy(process, length):
    logs = process.log_probability(words(process, length))
    return -np.exp(logs) @ logs


def test_the_tree_holds_each_possible_sequence_once():
    levels = belief_tree(golden_mean(), 6)
    assert [len(level.tokens) for level in levels] == [1, 2, 3, 5, 8, 13, 21]
    last = levels[-1]
    assert_allclose(np.log(last.probabilities), golden_mean().log_probability(last.tokens))
    assert_allclose(last.states, golden_mean().filter(last.tokens)[:, -1])
    assert repr(last) == "BeliefLevel(21 sequences of length 6, probability 1)"


def test_pruning_drops_exactly_the_unlikely_sequences():
    likely = np.exp(mess3().log_probability(words(mess3(), 4))) >= 0.013
    assert belief_tree(mess3(), 4, min_probability=0.013)[-1].tokens.tolist() == words(mess3(), 4)[likely].tolist()
    assert not len(belief_tree(mess3(), 4, min_probability=0.5)[-1].tokens)


@pytest.mark.parametrize("process", [mess3(), five_factors()], ids=repr)
def test_a_tree_too_large_is_refused_at_once(process):
    with pytest.raises(ValueError, match=r"belief tree of depth 30.*min_probability"):
        belief_tree(process, 30)


@pytest.mark.parametrize("kind", [None, "channel", "feedback"])
@pytest.mark.parametrize("chained", [False, True])
def test_optimal_losses_add_up_to_the_block_entropy(random, chained, kind):
    clean = random.factors(0, chained)
    process = with_noise(clean, 0.3, kind=kind) if kind else clean
    curve = optimal_loss(process, 3)
    assert not curve.standard_errors.any()
    assert_allclose(curve.by_position.cumsum(), [block_entropy(process, length) for length in (1, 2, 3)])


def test_sampled_positions_agree_with_exact_ones():
    exact = optimal_loss(five_factors(), 8)
    sampled = optimal_loss(with_noise(five_factors(), 0, kind="feedback"), 8, batch=500)
    assert sampled.standard_errors[2:].all()
    assert (np.abs(sampled.by_position - exact.by_position) <= 4 * sampled.standard_errors + 1e-12).all()
    assert "(exact)" in repr(exact)
    assert "(sampled)" in repr(sampled)
    assert json.loads(json.dumps(exact.to_dict()))["mean"] == exact.mean
    assert_allclose(sampled.plot().lines[0].get_ydata(), sampled.by_position)


@pytest.mark.parametrize(
    ("process", "bits"),
    [
        (golden_mean(), 2 / 3),
        (processes.even_process(), 2 / 3),
        (processes.zero_one_random(), 1 / 3),
        (processes.random_random_xor(), 2 / 3),
        (processes.cycle(), 0),
        (FactoredProcess([processes.biased_coin()] * 70), 70),
    ],
    ids=repr,
)
def test_entropy_rates_have_their_closed_forms(process, bits):
    assert entropy_rate(process) == pytest.approx(bits * np.log(2), abs=1e-9)


def test_the_entropy_rate_of_a_renewal_process():
    # Between ones, the simple nonunifilar source waits n steps with chance (n − 1) / 2ⁿ, 4 on average.
    waits = np.arange(2, 200)
    chances = (waits - 1) / 2.0**waits
    assert entropy_rate(processes.simple_nonunifilar_source()) == pytest.approx(-chances @ np.log(chances) / 4)


def test_the_cost_of_factoring_equals_an_enumeration():
    clean = FactoredProcess([mess3(0.05, 0.9), bloch_walk(1, 2)])
    noisy, level = with_noise(clean, 0.3, kind="channel"), 2
    last = belief_tree(noisy, level)[level]
    exact = noisy.next_token_distribution(last.states)
    first = clean.space.unembed(clean.space.embed(noisy.filter(last.tokens)[:, 0]))
    states = {
        "marginals": clean.space.marginals(last.states),
        "projected": clean.space.marginals(noisy.joint().filter(last.tokens[:, 1:], start=first)[:, 0]),
        "clean": clean.filter(last.tokens)[:, -1],
    }
    for name, state in states.items():
        guess = 0.7 * clean.next_token_distribution(state) + 0.3 / 12
        expected = last.probabilities @ (exact * np.log(exact / guess)).sum(axis=1)
        cost = factoring_cost(noisy, level + 1, state=name, batch=10_000)
        assert abs(cost.by_position[level] - expected) < 4 * cost.standard_errors[level] < 0.1 * expected
    assert factoring_cost(with_noise(clean, 0, kind="channel"), 5).mean < 1e-14
    with pytest.raises(TypeError, match="channel noise"):
        factoring_cost(with_noise(clean, 0.3, kind="feedback"), 5)
