"""What an objective installs in a latent, from samples."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.linalg

from closure_theory.ceiling.allocation import Allocation
from closure_theory.ceiling.capacity import Capacity
from closure_theory.ceiling.coordinates import coordinates_of
from closure_theory.ceiling.predict import allocate
from closure_theory.ceiling.samples import Samples, observed
from closure_theory.ceiling.targets import SuggestedTargets
from closure_theory.ceiling.whitening import Sources, sources_of
from closure_theory.defaults import FOLDS
from closure_theory.numerics.axes import principal_axes, whitener
from closure_theory.numerics.checks import Array, Seed, as_count, require_memory
from closure_theory.results import counted

_FEWEST_ROWS = 50
_EXACT_CHANNELS = 1024
_COMPONENTS = 128
_SAMPLE_ROWS = 2048
# Held-out R² is not told from chance below this, plus that many over the number of steps.
_CHANCE, _CHANCE_STEPS = 0.01, 10


def predict_allocation_from_data(
    observations: Any,
    targets: Any,
    *,
    width: int | None = None,
    weight: float = 1.0,
    rate: float | None = None,
    rate_cost: float | None = None,
    closure: Any = None,
    valid: Any = None,
    reduction: str = "sum",
    threshold: float = 0.5,
    components: int | None = None,
    names: Sequence[str] | None = None,
    rng: Seed = 0,
) -> Allocation:
    """`predict_allocation` for samples. Give them in the units that the loss sees, such as pixels from 0 to 1.

    With few samples for the channels, a plain covariance would explain any target perfectly. So the targets are
    read only from as many principal components as help on held-out stretches of the data.

    Args:
        observations: One episode, several, or `Episodes`; a step may be a frame of any shape.
        targets: What the auxiliary head predicts at each step, or the result of `suggest_targets`; None for
            reconstruction alone.
        closure: Coordinates to report on at each step, supervised or not. By default, the targets.
        valid: True at the steps to use. By default, all at which the targets exist.
        components: How many principal components compete. By default all up to 1,024 channels, and past that
            128 or twice the width.
        rng: The seed of the search for the components of a wide observation.
        width, weight, rate, rate_cost, reduction, threshold, names: As in `predict_allocation`.
    """
    capacity = Capacity.checked(width, rate, rate_cost)
    if targets is None and closure is None:
        raise ValueError("give targets, or closure to see what reconstruction alone installs of it")
    masks = {"valid": valid}
    if isinstance(targets, SuggestedTargets):
        targets, masks["targets.valid"] = targets.targets, targets.valid
    observations, notes = observed(observations)
    samples = Samples.of(observations, {"targets": targets, "closure": closure}, masks)
    channels = samples.width("observations")
    if samples.count < _FEWEST_ROWS or not channels:
        found = f"{counted(samples.count, 'usable step')} of {counted(channels, 'channel')}"
        raise ValueError(f"observations has {found}; at least {_FEWEST_ROWS} steps of one channel are needed")
    if components is None:
        components = channels if channels <= _EXACT_CHANNELS else max(_COMPONENTS, 2 * (capacity.width or 0))
    basis = _leading_axes(samples, as_count(components, "components"), rng)
    products, variance = _fold_products(samples, basis)
    size = len(products[0]) - samples.width("targets") - samples.width("closure")
    covariance = products.sum(axis=0) / samples.count
    sources = _principal_sources(covariance[:size, :size], variance)
    to_white = scipy.linalg.block_diag(sources.weights, np.eye(len(covariance) - size))
    cross, errors, note = _regression(to_white.T @ products @ to_white / samples.count, sources.weights.shape[1])
    notes.append(f"From {counted(samples.count, 'step')} of {counted(channels, 'channel')}; {note}.")
    if samples.roles["observations"][0].dtype == np.uint8:
        notes.append("Observations count as stored, from 0 to 255. If the loss sees 0 to 1, divide weights by 255².")
    if basis is not None:
        held = covariance[:size, :size].trace() / variance
        notes.append(f"Only the top {size} components compete ({held:.1%} of the variance); `components` sets this.")
        sources = Sources(basis @ sources.weights, basis @ sources.loadings, variance)
    roles, split = [], samples.width("targets")
    labels = names if names is not None else getattr(targets if closure is None else closure, "columns", None)
    for role, rows in ("target", slice(split)), ("closure", slice(split, None)):
        spread = covariance[size:, size:][rows, rows]
        real = _beyond_chance(spread, errors[rows, rows], samples.count) @ cross[rows] @ sources.loadings.T
        reported = role == ("target" if closure is None else "closure")
        roles.append(coordinates_of(sources, real, spread.diagonal(), role, labels if reported else None))
    return allocate(sources, roles[0], roles[closure is not None], capacity, weight, reduction, threshold, notes)


def _leading_axes(samples: Samples, count: int, rng: Seed) -> Array | None:
    """The top `count` principal axes, from rows spread over the data; None if no channel need be dropped."""
    channels, rows = samples.width("observations"), max(_SAMPLE_ROWS, 4 * count)
    if count >= channels:
        return None
    require_memory(32 * min(2 * rows, samples.count) * channels, f"A sample of {channels:,} channels", "Downsample")
    sample = np.concatenate([chunk["observations"] for chunk in samples.chunks(max(1, samples.count // rows))])
    sample -= sample.mean(axis=0)
    return principal_axes(sample, count, np.random.default_rng(rng))


def _fold_products(samples: Samples, basis: Array | None) -> tuple[Array, float]:
    """Centred sums of products of [components, targets, closure] in each stretch, and the observation's variance."""
    channels = samples.width("observations")
    size = 1 + sum(map(samples.width, samples.roles)) - (0 if basis is None else channels - basis.shape[1])
    require_memory(8 * 4 * FOLDS * size**2, f"The covariance of {size:,} columns", "Ask for fewer components")
    products, sums, squares, seen = np.zeros((FOLDS, size, size)), np.zeros(channels), 0.0, 0
    origin: dict[str, Array] = {}
    for chunk in samples.chunks():
        # Measured from the first row, a large offset costs no digits and a constant column is exactly zero.
        origin = origin or {role: values[0].copy() for role, values in chunk.items()}
        frames, *others = (np.subtract(values, origin[role], out=values) for role, values in chunk.items())
        sums += frames.sum(axis=0)
        squares += float(np.vdot(frames, frames))
        rows = np.hstack([np.ones((len(frames), 1)), frames if basis is None else frames @ basis, *others])
        edges = np.arange(1, FOLDS) * samples.count // FOLDS - seen
        for product, part in zip(products, np.split(rows, edges.clip(0)), strict=True):
            if len(part):
                product += part.T @ part
        seen += len(rows)
    counts, fold_sums = products[:, :1, :1], products[:, :1, 1:]
    mean = fold_sums.sum(axis=0) / seen
    shift = mean.T * (fold_sums - counts * mean / 2)
    return products[:, 1:, 1:] - shift - shift.transpose(0, 2, 1), squares / seen - float(sums @ sums) / seen**2


def _principal_sources(covariance: Array, variance: float) -> Sources:
    sources = sources_of(covariance, "the covariance of observations")
    rotation = np.linalg.eigh(sources.loadings.T @ sources.loadings)[1][:, ::-1]
    return Sources(sources.weights @ rotation, sources.loadings @ rotation, variance)


def _regression(folds: Array, size: int) -> tuple[Array, Array, str]:
    """Regress on the leading sources that help on held-out folds: cross-covariance, held-out error and a note.

    `folds` sum to the covariance of [sources, coordinates]. A Cholesky factor solves every leading block at once.
    """
    total = folds.sum(axis=0)
    white = whitener(total[size:, size:])
    fits, gains = [], np.zeros(size)
    for held_out in folds:
        fitted = total[:size] - held_out[:size]
        # A touch of ridge, for sources that vary within one fold only.
        factor = np.linalg.cholesky(fitted[:, :size] + 0.01 * np.eye(size))
        inverse = scipy.linalg.lapack.dtrtri(factor, lower=True)[0]
        steps = inverse @ fitted[:, size:]
        gram, cross = inverse @ held_out[:size, :size] @ inverse.T, inverse @ held_out[:size, size:]
        earlier = (np.tril(gram, -1) + np.diag(gram.diagonal() / 2)) @ steps
        gains += 2 * ((steps @ white) * ((cross - earlier) @ white)).sum(axis=1)
        fits.append((steps, gram, cross))
    explained = np.cumsum(np.r_[0.0, gains])
    used = int(np.flatnonzero(explained >= explained.max() - _CHANCE / 2 * white.shape[1])[-1])
    errors = total[size:, size:].copy()
    for steps, gram, cross in fits:
        gain = steps[:used].T @ (cross[:used] - gram[:used, :used] @ steps[:used] / 2)
        errors -= gain + gain.T
    kept = total[size:, :size] * (np.arange(size) < used)
    return kept, errors, f"held-out data support a regression on the top {used} of {counted(size, 'component')}"


def _beyond_chance(covariance: Array, errors: Array, steps: int) -> Array:
    """The projection of the coordinates on their directions whose held-out R² beats chance."""
    white = whitener(covariance)
    unexplained, directions = np.linalg.eigh(white.T @ errors @ white)
    real = white @ directions[:, unexplained < 1 - _CHANCE - _CHANCE_STEPS / steps]
    return covariance @ real @ real.T
