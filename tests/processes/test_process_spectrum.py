import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import orth

from closure_theory import processes
from closure_theory.processes import FactoredProcess, belief_tree, five_factors, mess3, process_spectrum, with_noise
from closure_theory.spectrum.result import ClosureSpectrum


def enumerated_correlations(process, past, H, code):
    """CCA over every sequence of past + H tokens, as the cosines of angles between weighted data matrices."""
    level = belief_tree(process, past + H)[-1]
    states = process.filter(level.tokens[:, :past])[:, -1]
    states = process.space.product(states) if isinstance(process, FactoredProcess) else states
    future = code(level.tokens[:, past:]).reshape(len(states), -1)
    weights = level.probabilities
    left, right = (orth(np.sqrt(weights[:, None]) * (x - weights @ x), rcond=1e-10) for x in (states, future))
    return np.linalg.svd(left.T @ right, compute_uv=False)


@pytest.mark.parametrize("query", ["joint", "factors", "words", [1]], ids=str)
@pytest.mark.parametrize("form", ["independent", "chained", "channel"])
def test_correlations_equal_an_enumeration(random, form, query):
    rng = np.random.default_rng(0)
    second = [random.hmm(rng, 2, 2) for _ in range(3)]
    clean = FactoredProcess([mess3(0.1, 0.8), second if form == "chained" else second[0]])
    process = with_noise(clean, 0.2, kind="channel") if form == "channel" else clean
    code = {
        "joint": lambda tokens: np.eye(6)[tokens],
        "factors": lambda tokens: np.dstack([np.eye(3)[tokens // 2], np.eye(2)[tokens % 2]]),
        "words": lambda tokens: np.eye(36)[tokens @ [6, 1]],
        "[1]": lambda tokens: np.eye(2)[tokens % 2],
    }[str(query)]
    expected = enumerated_correlations(process, 2, 2, code)
    found = process_spectrum(process, 2, query=query, past=2)
    assert_allclose(found.correlations, expected[: len(found.correlations)], atol=1e-9)
    assert found.rank == (expected > 1e-6).sum()


def test_factor_queries_close_in_the_sum_and_joint_ones_in_the_product():
    joint = process_spectrum(five_factors(), 1)
    assert isinstance(joint, ClosureSpectrum)
    assert (joint.rank, joint.query_dimension) == (242, 431)
    assert process_spectrum(five_factors(), 3, query="factors").rank == 10
    assert process_spectrum(FactoredProcess([mess3()] * 20), 3, query="factors").rank == 40


def test_words_show_what_single_tokens_hide():
    xor = processes.random_random_xor()
    assert process_spectrum(xor, 4).rank < process_spectrum(xor, 4, query="words").rank == 4
    assert process_spectrum(processes.biased_coin(0.3), 3).rank == 0


def test_a_long_past_is_sampled():
    exact, sampled = process_spectrum(mess3(), 2, past=10), process_spectrum(mess3(), 2, past=40)
    assert "exact" in exact.notes[0]
    assert "20,000 sampled" in sampled.notes[0]
    assert_allclose(sampled.correlations, exact.correlations, rtol=0.02)


def test_what_cannot_be_computed_is_refused():
    with pytest.raises(TypeError, match="feedback noise"):
        process_spectrum(with_noise(mess3(), 0.1, kind="feedback"), 2)
    with pytest.raises(ValueError, match="query='factors'"):
        process_spectrum(FactoredProcess([mess3()] * 20), 1)
    with pytest.raises(ValueError, match="distinct factors from 0 to 4"):
        process_spectrum(five_factors(), 1, query=[5])
