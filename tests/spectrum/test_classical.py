"""Hankel singular values, balanced truncation, exact rank and simulation."""

from fractions import Fraction

import numpy as np
import pytest
import scipy.io
import scipy.linalg
import scipy.signal
import sympy

from closure_theory import balanced_reduction, exact_rank, hankel_singular_values, load_system, simulate
from validation.accuracy.systems import FAMILIES, random_system


def test_each_timebase_has_its_own_gramian():
    assert hankel_singular_values(0.5, 1, 1) == pytest.approx([4 / 3])
    assert hankel_singular_values(-0.5, 1, 1, continuous=True) == pytest.approx([1])
    assert hankel_singular_values(scipy.signal.lti([1], [1, 0.5])) == pytest.approx([1])


def test_a_stiff_continuous_system_keeps_its_digits():
    rates = np.array([2.0**-30, 1, 2.0**20])
    values = hankel_singular_values(-np.diag(rates), np.eye(3), np.eye(3), continuous=True)
    np.testing.assert_allclose(values, 1 / (2 * rates), rtol=1e-12)


def test_a_large_diffusion_model_matches_its_closed_form():
    # A symmetric system with C = Bᵀ has one Gramian, a Cauchy matrix in the eigenbasis.
    n = 420
    A, B = 0.49 * np.eye(n) + 0.24 * (np.eye(n, k=1) + np.eye(n, k=-1)), np.eye(n, 1, -100)
    poles, basis = np.linalg.eigh(A)
    expected = np.linalg.eigvalsh(basis.T @ B @ B.T @ basis / (1 - np.outer(poles, poles)))[::-1]
    np.testing.assert_allclose(hankel_singular_values(A, B, B.T), expected, atol=1e-12)


@pytest.mark.parametrize("name", ["build", "CDplayer", "pde", "heat-disc"])
def test_published_slicot_values(reference, name):
    path = reference / "slicot" / f"{name}.mat"
    model, published = load_system(path).arguments, np.sort(scipy.io.loadmat(path)["hsv"].ravel())[::-1]
    values = hankel_singular_values(model["A"], model["B"], model["C"], continuous=name != "heat-disc")
    np.testing.assert_allclose(values[: len(published)], published, rtol=0, atol=1e-11 * published[0])


@pytest.mark.parametrize(
    ("A", "continuous", "message"),
    [(1.1, False, "1.1 .*continuous=True"), (0.25, True, "0.25 has a real part"), (0, True, "eigenvalue 0 ")],
)
def test_an_unstable_system_is_refused(A, continuous, message):
    with pytest.raises(ValueError, match=message):
        hankel_singular_values(A, 1, 1, continuous)


@pytest.mark.parametrize("continuous", [False, True])
def test_the_reduced_model_keeps_its_error_bound(continuous):
    A, B, C = random_system(np.random.default_rng(3), 8)
    A = A - continuous * np.eye(8)
    model = balanced_reduction(A, B, C, order=3, continuous=continuous)
    points = 1j * np.logspace(-3, 2, 600) if continuous else np.exp(1j * np.linspace(0, np.pi, 600))

    def response(A, B, C):
        return C @ np.linalg.solve(points[:, None, None] * np.eye(len(A)) - A, B)

    error = np.linalg.matrix_norm(response(A, B, C) - response(model.A, model.B, model.C), ord=2).max()
    assert model.hankel_singular_values[3] <= error <= model.error_bound
    assert balanced_reduction(A, B, C, error=model.error_bound * 1.001, continuous=continuous).order == 3


@pytest.mark.parametrize(("family", "order"), [("hidden modes", 3), ("Jordan block at 0.9, rotated", 6)])
def test_the_default_reduction_is_minimal_and_balanced(family, order):
    A, B, C = FAMILIES[family](np.random.default_rng(0))
    model = balanced_reduction(A, B, C)
    values = model.hankel_singular_values
    assert model.order == order
    gramian = scipy.linalg.solve_discrete_lyapunov(model.A, model.B @ model.B.T)
    np.testing.assert_allclose(gramian, np.diag(values[:order]), atol=1e-9 * values[0])
    with pytest.raises(ValueError, match=f"only {order} states"):
        balanced_reduction(A, B, C, order=order + 1)


def test_exact_rank_sees_what_rounding_hides():
    half = Fraction(1, 2)
    assert exact_rank([[half, 0], [0, half + Fraction(1, 10**40)]], [1, 1]) == 2
    assert exact_rank(np.diag([0.1, 0.1]), [1, 1]) == 1
    assert exact_rank(np.float32([[0.1, 0.3], [0.2, 0.6]]), np.eye(2, dtype=bool), Q=1) == 1
    assert exact_rank(np.diag([0.1, 0.2]), [1, 1], Q=[1, 0]) == 1
    assert exact_rank([[0.1, 0.2], [0.3, 0]], [1, -1], Q=[[1], [1]]) == 0
    assert exact_rank(np.eye(4, k=1, dtype=int), [1, 0, 0, 0], 2) == 2


def test_exact_rank_of_symbolic_systems():
    a, b, angle = sympy.symbols("a b theta")
    cos, sin, root = sympy.cos(angle), sympy.sin(angle), sympy.sqrt(2)
    assert exact_rank(sympy.diag(a, b, a), [1, 1, 1]) == 2
    assert exact_rank([[cos, -sin], [sin, cos]], [1, 0]) == 2
    assert exact_rank(sympy.diag(cos**2 + sin**2, 1), [1, 1]) == 1
    assert exact_rank(sympy.diag(sympy.cosh(a) ** 2 - sympy.sinh(a) ** 2, 1), [1, 1]) == 1
    assert exact_rank(sympy.diag(sympy.cos(1) ** 2 + sympy.sin(1) ** 2, 1), [1, 1]) == 1
    assert exact_rank([[0, 1], [2, 0]], [root, 1]) == 1
    with pytest.raises(TypeError, match="numbers or sympy expressions"):
        exact_rank([["print(1)"]], [1])


def test_a_simulation_obeys_its_system_and_starts_stationary():
    A, B, C = random_system(np.random.default_rng(4), 3, 0.8)
    gain, D = np.full((2, 3), 0.02), np.ones((2, 2))
    run = simulate(A, C, 1000, B=B, D=D, policy=gain, action_cov=2)
    np.testing.assert_allclose(run.states[1:], run.states[:-1] @ A.T + run.actions[:-1] @ B.T, atol=1e-11)
    np.testing.assert_allclose(run.query, run.states @ C.T + run.actions @ D.T, atol=1e-11)
    starts = simulate(A, C, 2, episodes=40_000).states[:, 0]
    W = scipy.linalg.solve_discrete_lyapunov(A, np.eye(3))
    np.testing.assert_allclose(np.cov(starts.T), W, atol=0.03 * W.max())
    with pytest.raises(ValueError, match="overflows"):
        simulate(2, 1, 2000, state_cov=1)
