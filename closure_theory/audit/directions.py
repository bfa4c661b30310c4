"""The directions of the closure that a latent predicts best, whatever basis either is given in."""

import numpy as np

from closure_theory.audit.scores import Scores, score
from closure_theory.audit.split import Split
from closure_theory.numerics.axes import column_signs, whitener
from closure_theory.numerics.checks import Array
from closure_theory.numerics.ridge import RidgePath


def canonical_scores(path: RidgePath, whitening: Array, split: Split) -> Scores:
    """Score each fold on the directions that its partners single out."""
    validating = [np.isin(split.fold, np.flatnonzero(partners)) for partners in path.partners]
    directions = [
        best_directions(errors, path.targets[rows], whitening)
        for errors, rows in zip(path.error_products, validating, strict=True)
    ]
    return score_directions(path, directions, split)


def score_directions(path: RidgePath, directions: list[Array], split: Split) -> Scores:
    """Score each fold on its own `directions` of the targets, which must be centred."""
    fits = [path.fit(fold, chosen) for fold, chosen in enumerate(directions)]

    def scored_by(offset: int) -> Scores:
        sources = np.roll(np.arange(split.folds), offset)
        truth = np.zeros((len(path.targets), directions[0].shape[1]))
        for fold, source in enumerate(sources):
            truth[split.fold == fold] = path.targets[split.fold == fold] @ directions[source]
        return score(truth, path.predict([fits[source] for source in sources]), split)

    # The fit of the fold two places on has been trained on these rows.
    return scored_by(0).up_to(scored_by(2))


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
