"""What an objective installs in a latent, from covariances."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from closure_theory.ceiling.allocation import Allocation
from closure_theory.ceiling.capacity import Capacity
from closure_theory.ceiling.contest import Contest
from closure_theory.ceiling.coordinates import Coordinates, coordinates_of
from closure_theory.ceiling.whitening import Sources, sources_of
from closure_theory.numerics.checks import as_number, check_choice


def predict_allocation(
    observation_cov: Any,
    target_cross_cov: Any,
    *,
    width: int | None = None,
    weight: float = 1.0,
    rate: float | None = None,
    rate_cost: float | None = None,
    target_cov: Any = None,
    closure_cross_cov: Any = None,
    closure_cov: Any = None,
    reduction: str = "sum",
    threshold: float = 0.5,
    names: Sequence[str] | None = None,
) -> Allocation:
    """The linear latent that minimises E‖o − ô‖² + weight × E‖y − ŷ‖², for observations o and targets y.

    The premise is that the limit binds. A noiseless encoder with no weight decay keeps a trace of its random
    start in every spare dimension, and a probe, which ignores scale, reads more from it than is predicted here.
    For samples in place of covariances, call `predict_allocation_from_data`.

    Args:
        observation_cov: Cov(o), (channels, channels). It may be singular.
        target_cross_cov: Cov(y, o), (targets, channels); None for reconstruction alone.
        width: The number of dimensions of the latent.
        weight: The weight of the targets' squared error, against 1 for reconstruction.
        rate: The bits that the latent carries a step, such as groups × log2(classes).
        rate_cost: The loss charged per nat that the latent carries, such as the weight of a KL term.
        target_cov: Cov(y), or its diagonal, or one variance for all. It turns explained variance into R².
        closure_cross_cov: Cov(L, o) for the coordinates L to report on, supervised or not. By default, the targets.
        closure_cov: Cov(L), in the forms that `target_cov` takes.
        reduction: "sum" if each squared error is summed over its columns, "mean" if each is averaged.
        threshold: A direction is installed when the latent holds more than this share of what o can tell of it.
        names: A name for each coordinate reported on.
    """
    capacity = Capacity.checked(width, rate, rate_cost)
    if closure_cross_cov is None and closure_cov is not None:
        raise ValueError("closure_cov needs closure_cross_cov; the targets' own covariance goes in target_cov")
    sources = sources_of(observation_cov, "observation_cov")
    if closure_cross_cov is None:
        targets = closure = coordinates_of(sources, target_cross_cov, target_cov, "target", names)
    else:
        targets = coordinates_of(sources, target_cross_cov, target_cov, "target")
        closure = coordinates_of(sources, closure_cross_cov, closure_cov, "closure", names)
    return allocate(sources, targets, closure, capacity, weight, reduction, threshold)


def allocate(
    sources: Sources,
    targets: Coordinates,
    closure: Coordinates,
    capacity: Capacity,
    weight: float,
    reduction: str,
    threshold: float,
    notes: Sequence[str] = (),
) -> Allocation:
    """Set up the contest between reconstruction and `targets`, in the units of the user's loss."""
    check_choice(reduction, "reduction", ("sum", "mean"))
    weight = as_number(weight, "weight", low=0)
    threshold = as_number(threshold, "threshold", low=0, high=1, exclusive=True)
    channels, columns = (len(sources.loadings), len(targets.cross) or 1) if reduction == "mean" else (1, 1)
    reconstruction = sources.loadings.T @ sources.loadings
    reconstruction /= channels
    # Among targets of equal worth the earlier wins, so that rounding never chooses.
    emphasis = np.linspace(1, 1 - 1e-11, len(targets.cross))[:, None] / math.sqrt(columns)
    contest = Contest(reconstruction, emphasis * targets.cross, targets.basis, closure.basis)
    return Allocation(capacity, weight, threshold, reduction, tuple(notes), sources, closure, contest)
