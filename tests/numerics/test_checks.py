import numpy as np
import pytest

from closure_theory import closure_spectrum, predict_allocation
from closure_theory.numerics.checks import EPS, as_covariance, precision

EXPORTS = {"widened": lambda single: single.tolist(), "printed": lambda single: single.astype(str).astype(float)}


@pytest.mark.parametrize("export", EXPORTS)
@pytest.mark.parametrize("size", [3, 8, 40])
@pytest.mark.parametrize("seed", range(5))
def test_a_singular_float32_covariance_keeps_its_rank_when_exported(export, size, seed):
    factor = np.random.default_rng(seed).normal(size=(size, 2))
    covariance = EXPORTS[export]((factor @ factor.T).astype(np.float32))
    assert closure_spectrum(0.5 * np.eye(size), np.eye(size), 2, covariance).rank == 2
    assert predict_allocation(covariance, covariance, width=size).ceiling == 2


@pytest.mark.parametrize(
    "matrix",
    [
        np.eye(3),
        [[2, 0.3], [0.3, 0.123456]],
        [[1, 1 - 2**-22], [1 - 2**-22, 1]],
        [[1 + 1e-8, 1], [1, 1 + 2e-8]],
        [[1e300, 1e-300 / 3], [1e-300 / 3, 1]],
        np.random.default_rng(0).random((5, 5)),
    ],
)
def test_typed_and_computed_matrices_keep_all_their_digits(matrix):
    assert precision(np.array(matrix)) == EPS


def test_an_exported_matrix_that_is_really_indefinite_is_refused():
    factor = np.random.default_rng(0).normal(size=(4, 2))
    with pytest.raises(ValueError, match="indefinite"):
        as_covariance((factor @ factor.T - 1e-3 * np.eye(4)).astype(np.float32).tolist(), "Q")
