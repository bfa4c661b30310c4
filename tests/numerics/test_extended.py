from fractions import Fraction

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from closure_theory.numerics.careful import Careful
from closure_theory.numerics.extended import Extended

exact = np.frompyfunc(Fraction, 1, 1)


def value(matrix):
    return exact(matrix.high) + exact(matrix.low)


@given(st.integers(0, 1000), st.sampled_from([1, 2, 7, 64, 300]))
def test_products_and_sums_keep_28_digits(seed, inner):
    rng = np.random.default_rng(seed)
    a, b = (Extended(x, x * rng.normal(0, 1e-17, x.shape)) for x in (rng.random((2, inner)), rng.random((inner, 2))))
    error = value(a @ b - np.ones((2, 2))) - (value(a) @ value(b) - 1)
    assert abs(error).max() < 1e-28 * inner


def test_compression_and_pruning_keep_the_gram_matrix():
    rng = np.random.default_rng(0)
    rows = Extended(rng.normal(size=(9, 2))) @ rng.normal(size=(2, 4))
    for short, height in ((Careful().compress(rows), 4), (Careful().prune(rows), 2)):
        assert short.shape[0] == height
        assert abs(value(short).T @ value(short) - value(rows).T @ value(rows)).max() < 1e-27
