import numpy as np
import pytest

from closure_theory.numerics import shifted
from closure_theory.numerics.ridge import PENALTIES, ridge_path, ridge_probe, variances


def regression(rows, width, seed=0):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(rows, width))
    targets = features[:, :1] * [1, 0] + rng.normal(size=(rows, 2)) + 5
    return features * rng.uniform(0.1, 10, width) + 3, targets, np.arange(rows) % 5


def plain_ridge(features, targets, fitted, penalty):
    standard = (features - features[fitted].mean(axis=0)) / features.std(axis=0)
    x, mean = standard[fitted], targets[fitted].mean(axis=0)
    return (
        standard @ np.linalg.solve(x.T @ x + len(x) * penalty * np.eye(x.shape[1]), x.T @ (targets[fitted] - mean))
        + mean
    )


@pytest.mark.parametrize(("rows", "width", "partners"), [(6000, 1, 4), (200, 12, 4), (60, 90, 4), (500, 300, 2)])
def test_the_path_matches_plain_ridge_on_pairs_of_folds(rows, width, partners):
    features, targets, folds = regression(rows, width)
    path = ridge_path(features, targets, folds)
    assert path.partners[1].sum() == partners
    for index in (1, 6, 10):
        fits = {
            other: plain_ridge(features, targets, (folds != 1) & (folds != other), PENALTIES[index])
            for other in np.flatnonzero(path.partners[1])
        }
        ours = features @ path.weights[1, index] + path.intercepts[1, index]
        np.testing.assert_allclose(ours, np.mean(list(fits.values()), axis=0), atol=1e-7)
        residuals = np.vstack([(targets - fit)[folds == other] for other, fit in fits.items()])
        np.testing.assert_allclose(path.error_products[1, index], residuals.T @ residuals, rtol=1e-6)


@pytest.mark.parametrize("width", [8, 300])
def test_a_folds_predictions_do_not_depend_on_its_targets(width):
    features, targets, folds = regression(400, width)
    changed = np.where(folds[:, None] == 2, -10 * targets, targets)
    before, after = (ridge_probe(features, values, folds).predictions for values in (targets, changed))
    np.testing.assert_allclose(before[folds == 2], after[folds == 2], atol=1e-8)
    assert np.abs(before - after).max() > 1


def test_scores_weights_and_unused_rows():
    features, targets, folds = regression(8000, 3)
    folds[:10], targets[:10] = -1, 1e3
    probe = ridge_probe(features, np.column_stack([targets, np.full(8000, 0.1)]), folds)
    np.testing.assert_allclose(probe.r2, [0.5, 0, np.nan], atol=0.02)
    assert np.isnan(probe.predictions[:10]).all()
    assert (probe.predict(features) - probe.predictions)[10:].std() < 0.02


def test_constants_are_judged_against_their_own_size():
    values = np.array([[0.3, 0, 1e-30, 1e9], [0.1 + 0.2, 0, 3e-30, 1e9 + 2]])
    np.testing.assert_allclose(variances(values), [np.nan, np.nan, 1e-60, 1])


@pytest.mark.parametrize("rank", [5, 400])
def test_krylov_solutions_match_direct_ones(monkeypatch, rank):
    monkeypatch.setattr(shifted, "_LARGEST_EXACT", 0)
    rng = np.random.default_rng(0)
    factor = rng.normal(size=(300, rank)) / np.sqrt(rank)
    matrix, right = factor @ factor.T, factor @ rng.normal(size=(rank, 3)) * [1, 1, 0]
    shifts = np.array([1e-3, 0.03, 1])
    for shift, solution in zip(shifts, shifted.shifted_solves(np.triu(matrix), right, shifts), strict=True):
        np.testing.assert_allclose(solution, np.linalg.solve(matrix + shift * np.eye(300), right), atol=1e-4)
