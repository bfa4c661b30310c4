import numpy as np
import pytest
import scipy.signal


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def oscillator(rng):
    """States of x(t+1) = radius * rotation(angle) x(t) + w, with `push[t]` added to the first state at t + 1."""

    def states(steps, radius=0.95, angle=0.5, push=None):
        drive = rng.standard_normal(steps) + 1j * rng.standard_normal(steps)
        if push is not None:
            drive[1:] += push[:-1]
        state = scipy.signal.lfilter([1], [1, -radius * np.exp(1j * angle)], drive)
        return np.column_stack([state.real, state.imag])

    return states


@pytest.fixture
def slow(rng):
    """Independent AR(1) columns."""
    return lambda steps, columns, pole: scipy.signal.lfilter([1], [1, -pole], rng.standard_normal((steps, columns)), 0)


@pytest.fixture
def series(oscillator, rng):
    """Three noisy channels with a closure of rank 2."""
    return oscillator(3000) @ rng.standard_normal((2, 3)) + rng.standard_normal((3000, 3))
