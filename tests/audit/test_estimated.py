import numpy as np
import pytest

from closure_theory import audit_latent, estimate_closure
from closure_theory.spectrum import simulate

OSCILLATOR = 0.95 * np.array([[np.cos(0.5), -np.sin(0.5)], [np.sin(0.5), np.cos(0.5)]])


@pytest.fixture(scope="module")
def run():
    return simulate(OSCILLATOR, [[1, 0]], 100, episodes=60, rng=0)


@pytest.mark.parametrize("held", [1, 2])
def test_a_closure_is_estimated_from_the_query(run, held):
    audit = audit_latent(run.states[..., :held], query=run.query, H=10)
    assert (audit.rank, len(audit.strengths)) == (held, 2)
    assert "closure is estimated" in repr(audit)


def test_a_ready_estimate_serves_for_other_episodes(run):
    estimate = estimate_closure(run.query[:30], 10, past=4)
    audit = audit_latent(run.states[30:], estimate, observations=run.query[30:], recurrent=run.states[30:])
    assert (audit.rank, audit.split.steps) == (2, 30 * 97)


def test_an_unpredictable_query_is_refused(run):
    with pytest.raises(ValueError, match="closure is empty"):
        audit_latent(run.states, query=np.random.default_rng(0).normal(size=run.query.shape), H=3)


def test_the_latent_must_match_the_query(run):
    with pytest.raises(ValueError, match="latent has 99"):
        audit_latent(run.states[:, 1:], query=run.query, H=3)


def test_an_estimate_without_its_observations_asks_for_them():
    series = np.random.default_rng(0).normal(size=(300, 2))
    with pytest.raises(ValueError, match="together with the observations"):
        audit_latent(series, estimate_closure(series, 2))
