import math

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

from closure_theory.ceiling import gradient_flow, predict_allocation, reduced_rank_regression
from closure_theory.ceiling.network import product_of

seeds = st.integers(0, 2**32 - 1)


def test_sympy_derives_the_closed_form_from_the_loss_and_the_code_evaluates_it():
    t, a, b, s, v, start, weight = sympy.symbols("t a b s v u0 lambda", positive=True)
    decay = sympy.symbols("mu", nonnegative=True)
    loss = weight * (v * (a * b) ** 2 - 2 * s * a * b) / 2 + decay * (a**2 + b**2) / 2
    da, db = -loss.diff(a), -loss.diff(b)
    assert sympy.simplify((da - db).subs(b, a)) == 0, "a balanced start stays balanced"
    growth = weight * s - decay
    limit = growth / (weight * v)
    u = limit / (1 + (limit / start - 1) * sympy.exp(-2 * growth * t))
    assert sympy.simplify(u.diff(t) - sympy.expand((da * b + a * db).subs(b, a)).subs(a, sympy.sqrt(u))) == 0
    assert sympy.simplify(u.subs(t, 0)) == start
    for mu in (0, 0.4, 5):
        run = gradient_flow([[2.0]], [[0.7]], weight=3, weight_decay=mu, initial_strength=1e-3, times=[0, 0.5, 2, 9])
        exact = u.subs({s: 0.7, v: 2, weight: 3, decay: mu, start: 1e-3}) * sympy.sqrt(3 * 2)
        assert run.method == "closed form"
        np.testing.assert_allclose(run.strengths[:, 0], [float(exact.subs(t, time)) for time in run.times], rtol=1e-12)


def test_modes_arrive_by_covariance_and_not_by_correlation():
    run = gradient_flow(np.eye(2), np.diag([0.9 * 1, 0.5 * 4]))
    np.testing.assert_allclose(run.singular_values, [2, 0.9])
    np.testing.assert_allclose(run.arrival_times, [3.63, 7.62], atol=5e-3)


@pytest.mark.parametrize("options", [{}, {"weight_decay": 0.3, "weight": 2}, {"width": 2}, {"width": 5}])
def test_the_solver_follows_the_closed_form(options):
    cross = np.random.default_rng(0).normal(size=(3, 6))
    times = np.linspace(0, 9, 40)
    exact = gradient_flow(1.5 * np.eye(6), cross, times=times, **options)
    left, _, right = np.linalg.svd(cross, full_matrices=False)
    units = 1e-3 * np.eye(options.get("width", 3), 3)
    solved = gradient_flow(1.5 * np.eye(6), cross, times=times, start=[units @ right, left @ units.T], **options)
    assert (exact.method, solved.method, solved.rank) == ("closed form", "flow", exact.rank)
    np.testing.assert_allclose(solved.strengths, exact.strengths, atol=2e-4 * exact.singular_values[0])
    np.testing.assert_allclose(solved.arrival_times, exact.arrival_times, rtol=1e-4)
    np.testing.assert_allclose(solved.coefficients, exact.coefficients, atol=1e-4)


def test_a_deep_mode_arrives_when_its_scalar_equation_says():
    u = sympy.symbols("u", positive=True)
    expected = float(sympy.Integral(1 / (4 * u ** sympy.Rational(3, 2) * (2 - u)), (u, 1e-4, 1)).evalf(8))
    assert gradient_flow([[1]], [[2]], depth=4, initial_strength=1e-4).arrival_times == pytest.approx([expected], 1e-4)


@settings(max_examples=8)
@given(seeds, st.integers(1, 4), st.integers(2, 3))
def test_training_ends_at_the_reduced_rank_regression(moments, seed, width, depth):
    cov, cross, target_cov = moments(seed, 5, 3)
    run = gradient_flow(cov, cross, width=width, depth=depth, initial_strength=1e-2, rng=seed)
    best = reduced_rank_regression(cov, cross, target_cov, rank=width)
    assert run.settled and run.rank == best.rank == min(width, 3)
    np.testing.assert_allclose(run.coefficients, best.coefficients, atol=1e-10)
    np.testing.assert_allclose(product_of(run.layers), best.coefficients, atol=1e-2)


def test_with_reconstruction_training_ends_at_the_predicted_allocation(moments):
    cov, cross, _ = moments(0, 6, 2)
    run = gradient_flow(cov, cross, width=3, weight=8, reconstruction=2)
    allocation = predict_allocation(cov, cross, width=3, weight=4)
    encoder = run.layers[0]
    explained = np.diag(cross @ encoder.T @ np.linalg.solve(encoder @ cov @ encoder.T, encoder @ cross.T))
    np.testing.assert_allclose(explained, allocation.explained, rtol=5e-3)
    np.testing.assert_allclose(run.final_strengths[:3] ** 2, 2 * allocation.values)


def test_descent_follows_the_numerical_gradient_of_the_loss_on_samples():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(50, 4)) * [2, 1, 1, 0.5]
    y = x @ rng.normal(size=(4, 2)) + rng.normal(size=(50, 2))
    start = [0.3 * rng.normal(size=shape) for shape in [(3, 4), (3, 3), (6, 3)]]
    options = {"weight": 2, "reconstruction": 0.5, "weight_decay": 0.1, "learning_rate": 0.01, "max_steps": 10}
    run = gradient_flow(x.T @ x / 50, y.T @ x / 50, width=3, depth=3, start=start, **options)

    def loss(weights):
        first, second, head = np.split(weights, [12, 21])
        outputs = x @ (head.reshape(6, 3) @ second.reshape(3, 3) @ first.reshape(3, 4)).T
        errors = np.square(outputs - np.hstack([y, x])).mean(axis=0)
        return (2 * errors[:2].sum() + 0.5 * errors[2:].sum() + 0.1 * weights @ weights) / 2

    weights = np.concatenate(start, axis=None)
    for _ in range(10):
        weights -= 0.01 * np.array([loss(weights + 1e-20j * nudge).imag / 1e-20 for nudge in np.eye(39)])
    np.testing.assert_allclose(np.concatenate(run.layers, axis=None), weights, atol=1e-12)
    assert not run.settled and "max_steps" in repr(run)


def test_weight_decay_shrinks_strong_modes_and_removes_weak_ones():
    run = gradient_flow(np.eye(3), np.diag([2, 1, 0.3]), weight_decay=0.5, start="random")
    assert run.rank == 2 and run.arrival_times[2] == math.inf
    np.testing.assert_allclose(run.coefficients, np.diag([1.5, 0.5, 0]), atol=1e-4)
    assert gradient_flow(np.eye(1), [1], depth=3, weight_decay=0.5).rank == 0, "a deep net cannot leave the origin"


def test_badly_scaled_and_repeated_inputs_still_settle():
    inputs = np.array([[30, 0], [0, 0.03], [0, 0.03]])
    run = gradient_flow(inputs @ inputs.T, np.diag([0.5, 0.9]) @ inputs.T)
    assert run.settled and run.arrival_times[0] > 100 * run.arrival_times[1]
    np.testing.assert_allclose(run.coefficients, np.diag([0.5, 0.9]) @ np.linalg.pinv(inputs), atol=1e-9)


def test_tied_modes_share_a_narrow_latent():
    run = gradient_flow(np.eye(2), np.eye(2), width=1, start=[[[3e-3, 4e-3]], [[3e-3], [4e-3]]])
    assert run.rank == 1 and sorted(run.final_strengths) == pytest.approx([0.36, 0.64], abs=1e-3)


def test_a_start_that_cannot_reach_a_mode_is_not_credited_with_it():
    run = gradient_flow(np.eye(2), np.diag([2, 1]), start=[np.diag([0.01, 0])] * 2)
    assert run.rank == 1 and not run.settled
    np.testing.assert_allclose(run.coefficients, np.diag([2, 0]), atol=1e-5)


def test_the_plot_marks_each_arrival():
    run = gradient_flow(np.eye(2), np.diag([2, 0.9]))
    dots = [line.get_xydata()[0] for line in run.plot().lines if line.get_marker() == "o"]
    np.testing.assert_allclose(dots, np.column_stack([run.arrival_times, [1, 0.45]]))
    assert run.to_dict()["rank"] == 2 and "layers" not in run.to_dict()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"learning_rate": 5}, "diverged"),
        ({"depth": 1}, "depth must be"),
        ({"times": [-1]}, "none below 0"),
        ({"times": [50], "learning_rate": 0.1, "max_steps": 10}, "raise max_steps"),
        ({"start": "small"}, "start must be one of"),
        ({"start": [np.eye(2)]}, "one matrix for each of the 2 layers"),
        ({"start": [np.zeros((2, 2))] * 2}, "all zero"),
        ({"target_cross_cov": np.zeros((2, 2))}, "nothing to learn"),
    ],
)
def test_bad_input_says_what_to_change(options, message):
    with pytest.raises(ValueError, match=message):
        gradient_flow(**{"observation_cov": np.eye(2), "target_cross_cov": np.eye(2)} | options)
