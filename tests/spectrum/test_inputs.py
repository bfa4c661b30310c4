"""What users hold, what they get wrong, and how results present themselves."""

import json
import math

import numpy as np
import pytest
import scipy.linalg
import scipy.signal
import scipy.sparse

from closure_theory import balanced_reduction, closure_spectrum, horizon_sweep, simulate
from validation.accuracy.systems import random_system

A, B, C = random_system(np.random.default_rng(0), 3)


def same(first, second):
    np.testing.assert_allclose(first.correlations, second.correlations, atol=1e-10)
    np.testing.assert_allclose(first.hankel_singular_values, second.hankel_singular_values, atol=1e-10)


def test_lists_sparse_and_integer_matrices():
    shift, query = np.eye(3, k=1), np.array([[1.0, 2, 0]])
    expected = closure_spectrum(shift, query, 4)
    same(closure_spectrum(shift.astype(int).tolist(), [1, 2, 0], 4.0), expected)
    same(closure_spectrum(scipy.sparse.csr_matrix(shift, dtype=np.int8), query.astype(np.uint8), np.int64(4)), expected)
    same(closure_spectrum(shift, query, 4, scipy.sparse.identity(3), [[0]]), expected)


def test_a_float32_covariance_keeps_its_rank():
    push = B[:, :1].astype(np.float32)
    assert closure_spectrum(A, C, 6, push @ push.T).query_dimension == 3 + 5


def test_inputs_are_not_modified_or_kept():
    own = A.copy()
    spectrum = closure_spectrum(own, C, 3)
    np.testing.assert_array_equal(own, A)
    before = spectrum.predictor()
    own[:] = 0
    np.testing.assert_array_equal(spectrum.predictor(), before)


def test_state_space_objects():
    import control

    expected, D = closure_spectrum(A, C, 5, B @ B.T), np.zeros((2, 2))
    same(closure_spectrum(scipy.signal.StateSpace(A, B, C, D, dt=0.1), H=5), expected)
    same(closure_spectrum(control.ss(A, B, C, D, True), 5), expected)
    same(closure_spectrum(scipy.signal.dlti([1], [1, -0.5]), H=5), closure_spectrum(0.5, 1, 5))
    same(closure_spectrum(control.tf([1], [1, -0.5], 1), H=5), closure_spectrum(0.5, 1, 5))


def test_continuous_objects_need_a_step():
    system = scipy.signal.StateSpace(A - np.eye(3), B, C, np.zeros((2, 2)))
    same(closure_spectrum(system, H=5, dt=0.3), closure_spectrum(system.to_discrete(0.3), H=5))
    with pytest.raises(ValueError, match="continuous time: pass its sampling step"):
        closure_spectrum(system, H=5)
    with pytest.raises(ValueError, match="leave out dt"):
        closure_spectrum(system.to_discrete(0.3), H=5, dt=0.6)


def test_sampling_keeps_the_stationary_covariance_of_a_stiff_system():
    stiff = np.array([[-1.0, 3], [0, -1e5]])
    W, step = scipy.linalg.solve_continuous_lyapunov(stiff, -np.eye(2)), scipy.linalg.expm(0.5 * stiff)
    same(closure_spectrum(stiff, [1, 1], 4, dt=0.5), closure_spectrum(step, [1, 1], 4, W - step @ W @ step.T))


def test_a_fitted_var_predicts_as_statsmodels_does():
    from statsmodels.tsa.api import VAR

    series = simulate(A, C, 400, R=0.1).query
    fit = VAR(series).fit(2, trend="n")
    spectrum = closure_spectrum(fit, H=3)
    same(closure_spectrum(fit, [1, 2], 3), closure_spectrum(fit, [1, 2, 0, 0], 3))
    forecast = spectrum.predictor() @ spectrum.encoder() @ series[:-3:-1].ravel()
    np.testing.assert_allclose(forecast, fit.forecast(series[-2:], 3).ravel(), atol=1e-9)
    assert spectrum.variance_floor**2 * spectrum.query_variance == pytest.approx(fit.mse(3).sum(axis=0).trace())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"A": np.diag([1.1, 0.5, 0])}, "eigenvalue 1.1 .*state_cov"),
        ({"A": np.diag([1.1, 0.5, 0]), "Q": [0, 1, 1]}, "eigenvalue 1.1"),
        ({"A": np.eye(3) + np.eye(3, k=1)}, "eigenvalue 1 "),
        ({"A": [[0.6, -0.8], [0.8, 0.6]], "C": [1, 0]}, r"eigenvalue 0.6\+0.8j"),
        ({"A": 2 * np.eye(3), "state_cov": 1, "H": math.inf}, "infinite horizon needs a stable A"),
        ({"A": 2 * np.eye(3), "state_cov": 1, "H": 5000}, "grows too large"),
        ({"A": np.ones((3, 2))}, r"A must be a square matrix, found shape \(3, 2\)"),
        ({"A": [[1, 2], [3]]}, "A must be a rectangular array"),
        ({"A": A * np.nan}, "A must be finite"),
        ({"A": A * 1j}, "A has complex entries"),
        ({"A": scipy.sparse.identity(10**6)}, "GB of memory"),
        ({"C": np.ones((3, 2))}, r"C must be a matrix of shape \(any, 3\), found shape \(3, 2\)"),
        ({"C": None}, "C must hold numbers"),
        ({"Q": np.diag([1, -1, 1])}, "Q is not a covariance: it has the negative variance"),
        ({"R": [[1, 2], [2, 1]]}, "R is not a covariance: it is indefinite, with the eigenvalue -1"),
        ({"R": [[1, 0.5], [0, 1]]}, "not symmetric"),
        ({"R": np.eye(3)}, r"R must be a matrix of shape \(2, 2\)"),
        ({"H": 0}, "H must be a whole number of at least 1"),
        ({"H": 2.5}, "H must be a whole number"),
        ({"H": "3"}, "H must be a whole number"),
        ({"H": 10**400}, "at most 2"),
        ({"policy": np.ones((2, 3))}, "B is needed"),
        ({"observation": "past"}, "observation must be a matrix"),
        ({"observation_cov": 1}, "observation= is needed"),
        ({"observation": "query", "state_cov": 1}, "excludes state_cov"),
        ({"dt": 0}, "dt must be"),
        ({"A": np.eye(3), "dt": 1e4}, "overflows"),
    ],
)
def test_bad_input_names_its_cause(changes, message):
    with pytest.raises((ValueError, TypeError), match=message):
        closure_spectrum(**{"A": A, "C": C, "H": 3} | changes)


def test_bad_requests_of_a_result():
    spectrum = closure_spectrum(A, C, math.inf)
    assert spectrum.predictor(2, steps=4).shape == (8, 2)
    for call, message in [
        (lambda: spectrum.encoder(4), "only 3 directions"),
        (lambda: spectrum.error(1, metric="white"), "'whitened', 'variance'"),
        (spectrum.predictor, "steps="),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("H", [3, 40, math.inf])
@pytest.mark.parametrize("noise", ["default", "shared", "stacked"])
def test_a_stack_equals_its_members(H, noise):
    rng = np.random.default_rng(2)
    As, Bs, Cs = map(
        np.array, zip(*(random_system(rng, 4, radius) for radius in [0.2, 0.9, 1 - 1e-9] * 3), strict=True)
    )
    Cs[4, 1] = Cs[4, 0]
    As[1] *= 10.0 ** np.subtract.outer(range(4), range(4))
    Q = {
        "default": None,
        "shared": Bs[0] @ Bs[0].T,
        "stacked": Bs @ Bs.mT + np.eye(4) * (np.arange(9) % 2)[:, None, None],
    }[noise]
    stack = closure_spectrum(As, Cs, H, Q)
    for i, member in enumerate(stack):
        alone = closure_spectrum(As[i], Cs[i], H, Q[i] if noise == "stacked" else Q)
        assert (stack.rank[i], stack.query_dimension[i]) == (member.rank, alone.query_dimension)
        np.testing.assert_allclose(stack.correlations[i], alone.correlations, atol=1e-11)
        for metric in ("whitened", "variance"):
            assert stack.error(1, metric=metric)[i] == pytest.approx(alone.error(1, metric=metric), abs=1e-11)


def test_a_stack_names_its_bad_member():
    with pytest.raises(ValueError, match=r"system 1 of the stack: .*eigenvalue 1\.5"):
        closure_spectrum([[[0.5]], [[1.5]]], [1], 3)
    with pytest.raises(ValueError, match="system 1 of the stack: Q is not a covariance"):
        closure_spectrum([A, A], C, 3, [np.eye(3), -np.eye(3)])
    with pytest.raises(ValueError, match="only A, C, H, Q and R"):
        closure_spectrum([A, A], C, 3, B=B)


def test_a_sweep_finds_where_the_count_settles():
    sweep = horizon_sweep(np.eye(3, k=1), [1, 0, 0], [math.inf, 1, 2, 5])
    assert (sweep.horizons, sweep.ranks) == ([1, 2, 5, math.inf], [1, 2, 2, 2])
    assert "2 dimensions from horizon 2 on" in repr(sweep)


@pytest.mark.parametrize(
    "make",
    [
        lambda: closure_spectrum(A, C, 5),
        lambda: closure_spectrum(A, C, math.inf),
        lambda: closure_spectrum([A, A / 2], C, 5),
        lambda: horizon_sweep(A, C, [1, math.inf]),
        lambda: balanced_reduction(A, B, C, order=1),
        lambda: simulate(A, C, 20),
    ],
)
def test_every_result_prints_plots_and_is_strict_json(make):
    result = make()
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["verdict"] == repr(result).splitlines()[-1]
    assert "<table>" in result._repr_html_()
    assert result.plot().has_data()


def test_a_model_stands_for_both_matrices():
    model = scipy.signal.dlti([1], [1, -0.5], dt=0.1)
    assert simulate(model, 30).query.shape == (30, 1)
    assert horizon_sweep(model, [1, 2], dt=0.1).horizons == [1, 2]


def test_inputs_that_push_nothing_leave_the_default_noise():
    same(closure_spectrum(A, C, np.array(5), B=np.zeros((3, 1))), closure_spectrum(A, C, 5))


def test_thousands_of_noise_free_outputs_are_as_good_as_the_state():
    spectrum = closure_spectrum(A, np.random.default_rng(0).normal(size=(2000, 3)), 50)
    np.testing.assert_allclose(spectrum.correlations, closure_spectrum(A, np.eye(3), 50).correlations, atol=1e-12)
    assert spectrum.query_dimension == 150


@pytest.mark.parametrize("scale", [1e-170, 1e-158, 1e160])
def test_scales_whose_squares_leave_float64_are_refused(scale):
    with pytest.raises(ValueError, match="the scale of C"):
        closure_spectrum(A, C * scale, 5)
