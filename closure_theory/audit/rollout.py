"""Operator error: how far a model's rolled-forward latent lies from the encoding of what really happened."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from closure_theory.audit.anchors import AnchorErrors, anchor_units
from closure_theory.audit.split import stack_rows
from closure_theory.defaults import FOLDS
from closure_theory.numerics.checks import Array, Seed, as_count, as_finite, to_numpy
from closure_theory.numerics.rank import numerical_rank
from closure_theory.numerics.ridge import ridge_probe, variances
from closure_theory.results import Summary, counted

FEWEST_ANCHORS = 20
_MOST_COMPONENTS = 16
_VARIANCE_KEPT = 0.99


@dataclass(frozen=True, eq=False, repr=False)
class OperatorError(AnchorErrors):
    """Errors in standard deviations of each functional: 0 is exact, and guessing the mean scores 0.8 to 1.

    At an anchor, an aggregate is the root mean square over its functionals; `full` and `value_slice` are its
    means over the anchors. `probe_r2` is the held-out R² of each functional that was read through the probe.
    """

    full: float
    value_slice: float | None
    components: int
    anchors: int
    probe_r2: dict[str, Array]
    notes: tuple[str, ...]

    def summary(self) -> Summary:
        verdict = f"The full operator error is {self.full:.3g} standard deviations"
        verdict += "." if self.value_slice is None else f"; reward and value alone show {self.value_slice:.3g}."
        title = f"Operator error at {counted(self.anchors, 'anchor')}, with {counted(self.components, 'component')}"
        return Summary(title, self._table(), verdict, self.notes)


def operator_error(
    rolled: Any,
    encoded: Any,
    *,
    reward: Any = None,
    value: Any = None,
    observables: Any = None,
    components: int | None = None,
    episodes: Any = None,
    rng: Seed = 0,
) -> OperatorError:
    """Read functionals off the rolled-forward latent and off the encoded true state, and aggregate their gaps.

    The value slice reads reward and value. The full aggregate adds the observables and the principal components
    of the encoded states; each half of the anchors is scored in the basis of the other.

    Args:
        rolled: the latent after the model's k-step rollout: (anchors, width), or episodes of them.
        encoded: the encoding of the true state at the same step.
        reward: the model's reward head, as a pair (on `rolled`, on `encoded`) or as a function of flat latents.
            Or the true rewards: a ridge probe is then fitted on `encoded`, and shared by both latents.
        value: the value head, or true values, likewise.
        observables: further functionals, such as the physical state, likewise.
        components: how many principal components. By default those with 99% of the variance, and at most 16.
        episodes: the episode of each row of flat arrays, for the halves and the intervals.
        rng: a seed or Generator for the intervals.
    """
    (predicted, true), lengths = stack_rows(rolled=rolled, encoded=encoded)
    if predicted.shape != true.shape or len(true) < FEWEST_ANCHORS:
        raise ValueError(
            f"rolled and encoded must have the same width and at least {FEWEST_ANCHORS} anchors, "
            f"found shapes {predicted.shape} and {true.shape}"
        )
    units = anchor_units(np.repeat(np.arange(len(lengths)), lengths) if episodes is None else episodes, len(true))
    geometry, count = _component_errors(predicted, true, units, components)
    squares, probe_r2, notes = {}, {}, []
    for name, functional in {"reward": reward, "value": value, "observables": observables}.items():
        if functional is None:
            continue
        on_rolled, on_encoded, r2 = _read(functional, name, predicted, true, units)
        if r2 is not None:
            probe_r2[name] = r2
        scaled = (on_rolled - on_encoded) ** 2 / variances(
            on_encoded if r2 is None else _column(functional, name, true)
        )
        if (varies := np.isfinite(scaled[0])).any():
            squares[name] = scaled[:, varies]
        if not varies.all():
            notes.append(
                f"Left out of {name} for being constant on the true states: {counted((~varies).sum(), 'column')}."
            )

    groups = {"full operator": [*squares.values(), geometry * np.ones(count)]}
    if heads := [squares[name] for name in ("reward", "value") if name in squares]:
        groups["value slice"] = heads
    groups |= {f"{name} readout" if name != "observables" else name: [part] for name, part in squares.items()}
    errors = {name: np.sqrt(np.hstack(parts).mean(axis=1)) for name, parts in groups.items()}
    errors["principal components"] = np.sqrt(geometry[:, 0])
    return OperatorError(
        errors,
        units,
        int(np.random.default_rng(rng).integers(2**63)),
        full=float(errors["full operator"].mean()),
        value_slice=float(errors["value slice"].mean()) if heads else None,
        components=count,
        anchors=len(true),
        probe_r2=probe_r2,
        notes=tuple(notes),
    )


def _read(
    functional: Any, name: str, predicted: NDArray[Any], true: NDArray[Any], units: NDArray[np.intp]
) -> tuple[Array, Array, Array | None]:
    """A functional on both latents, and the R² of the shared probe if one had to be fitted."""
    if callable(functional):
        functional = functional(predicted), functional(true)
    if isinstance(functional, tuple) and len(functional) == 2:
        on_rolled, on_encoded = (_column(part, name, true) for part in functional)
        if on_rolled.shape != on_encoded.shape:
            raise ValueError(f"The two parts of {name} have shapes {on_rolled.shape} and {on_encoded.shape}")
        return on_rolled, on_encoded, None
    probe = ridge_probe(true, _column(functional, name, true), units % FOLDS)
    return probe.predict(predicted), probe.predict(true), probe.r2


def _column(values: Any, name: str, latent: NDArray[Any]) -> Array:
    """One row for each anchor, from a flat array or from episodes."""
    if isinstance(values, list):
        values = np.concatenate([np.atleast_1d(to_numpy(part, name)) for part in values])
    array = as_finite(values, name)
    if len(latent) not in np.cumprod(array.shape):
        raise ValueError(
            f"{name} must have one row for each of the {len(latent):,} anchors, found shape {array.shape}. "
            "Give a head's two readings as a tuple"
        )
    return array.reshape(len(latent), -1)


def _component_errors(
    predicted: NDArray[Any], true: NDArray[Any], units: NDArray[np.intp], components: int | None
) -> tuple[Array, int]:
    """Each anchor's mean squared error over the other half's principal components, and how many were used."""
    most = _MOST_COMPONENTS if components is None else as_count(components, "components")
    halves = [units % 2 == parity for parity in (0, 1)]
    bases = [_principal_axes(true[~half], most, _VARIANCE_KEPT if components is None else np.inf) for half in halves]
    count = min(basis.shape[1] for basis in bases)
    errors = np.empty((len(true), 1))
    for half, basis in zip(halves, bases, strict=True):
        errors[half, 0] = (((predicted[half].astype(np.float64) - true[half]) @ basis[:, :count]) ** 2).mean(axis=1)
    return errors, count


def _principal_axes(rows: NDArray[Any], most: int, share: float) -> Array:
    """The leading axes that hold `share` of the variance, each scaled to give its component unit variance."""
    if np.isnan(variances(rows)).all():
        raise ValueError("encoded is constant: the latent has collapsed, and errors in it have no scale")
    centred = (rows - rows.mean(axis=0, dtype=np.float64)) / np.sqrt(len(rows))
    wide = centred.shape[1] > len(centred)
    gram = centred @ centred.T if wide else centred.T @ centred
    spreads, vectors = scipy.linalg.eigh(gram, subset_by_index=(max(len(gram) - most, 0), len(gram) - 1))
    spreads, vectors = spreads[::-1], vectors[:, ::-1]
    count = min(numerical_rank(spreads), int((np.cumsum(spreads) < share * gram.trace()).sum()) + 1)
    axes = vectors[:, :count] / np.sqrt(spreads[:count])
    return centred.T @ axes / np.sqrt(spreads[:count]) if wide else axes
