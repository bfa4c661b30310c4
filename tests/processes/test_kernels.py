"""Compiled loops check no array bounds, so each is also run as plain Python, which does."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from closure_theory.processes import (
    FactoredProcess,
    biased_coin,
    bloch_walk,
    cycle,
    golden_mean,
    kernels,
    mess3,
    mixture,
    with_noise,
)

CHAINED = FactoredProcess([golden_mean(), [bloch_walk(1, 2), bloch_walk(1, 3)], mess3()])


def results(process, word):
    sample = process.sample(2, 4)
    return sample.tokens, sample.states, process.log_probability(sample.tokens), process.log_probability(word)


@pytest.mark.parametrize(
    ("process", "word"),
    [
        (CHAINED, [12, 12]),
        (with_noise(CHAINED, 0.2, kind="channel"), [12, 12]),
        (cycle(5, slip=0.1), [0] * 30),
        (cycle(16), [0, 1, 3]),
        (mixture([biased_coin(1e-9), biased_coin(0.5)]), [1] * 40),
    ],
    ids=["chained", "channel", "rescaled", "large", "faint"],
)
def test_interpreted_loops_agree_with_compiled_ones(monkeypatch, process, word):
    compiled = results(process, word)
    for name, function in list(vars(kernels).items()):
        if hasattr(function, "py_func"):
            monkeypatch.setattr(kernels, name, function.py_func)
    with np.errstate(divide="ignore"):
        interpreted = results(process, word)
    for found, expected in zip(interpreted, compiled, strict=True):
        assert_allclose(found, expected, atol=1e-13)
        assert not np.isnan(found).any()
