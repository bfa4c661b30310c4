"""The directions of the closure that a latent predicts best, whatever basis either is given in."""

import numpy as np

from closure_theory.audit.scores import Scores, score
from closure_theory.audit.split import Split
from closure_theory.numerics.cca import column_signs, whitener
from closure_theory.numerics.checks import Array
from closure_theory.numerics.ridge import RidgePath


def canonical_scores(path: RidgePath, whitening: Array, split: Split) -> Scores:
    """Score each fold on the directions that the other folds single out. `path.targets` must be centred."""
    variates = np.zeros((len(path.targets), whitening.shape[1]))
    fits = []
    for fold in range(split.folds):
        inside = split.fold == fold
        validating = np.isin(split.fold, np.flatnonzero(path.partners[fold]))
        directions = best_directions(path.error_products[fold], path.targets[validating], whitening)
        variates[inside] = path.targets[inside] @ directions
        fits.append(path.fit(fold, directions))
    return score(variates, path.predict(fits), split)


def best_directions(error_products: Array, targets: Array, whitening: Array) -> Array:
    """Uncorrelated unit-variance directions of `targets`, from the least held-out error to the most.

    Held-out errors order them, since a wide latent fits any slow direction in sample.
    """
    white = (targets - targets.mean(axis=0)) @ whitening
    # The small ridge keeps a direction that varies only outside these rows.
    basis = whitening @ whitener(white.T @ white / len(white) + 1e-6 * np.eye(white.shape[1]))
    unexplained = basis.T @ error_products @ basis / len(white)
    # Directions that the latent lacks would vote for the heaviest penalty, so only gains are counted.
    gains = np.maximum(1 - np.linalg.eigvalsh(unexplained), 0).sum(axis=1)
    directions = basis @ np.linalg.eigh(unexplained[gains.argmax()])[1]
    return directions * column_signs(directions)
