import numpy as np
import pytest

from closure_theory.processes import FactoredProcess, GeneralizedHMM


class Random:
    """Seeded processes with no special structure."""

    @staticmethod
    def hmm(rng, states, tokens):
        operators = rng.random((tokens, states, states)) ** 3
        return GeneralizedHMM(operators / operators.sum(axis=(0, 2))[:, None], initial=rng.random(states))

    @classmethod
    def factors(cls, seed, chained):
        """Three factors of unlike sizes; the middle one is in a basis where entries are negative."""
        rng = np.random.default_rng(seed)
        basis = np.eye(3) + 0.3 * rng.uniform(-1, 1, (3, 3))

        def signed():
            plain = cls.hmm(rng, 3, 3)
            operators = np.linalg.inv(basis) @ plain.operators @ basis
            return GeneralizedHMM(
                operators, initial=plain.initial @ basis, normaliser=np.linalg.solve(basis, np.ones(3))
            )

        middle, last = [signed() for _ in range(2)], [cls.hmm(rng, 2, 2) for _ in range(3)]
        return FactoredProcess([cls.hmm(rng, 2, 2), *((middle, last) if chained else (middle[0], last[0]))])


@pytest.fixture(scope="session")
def random():
    return Random
