"""What a run of noisy outputs says about the state before it and the state after it, by doubling.

A Kalman filter that starts from the error covariance P₀ + Δ ends, after a run, at P₀ + G + Φ Δ (I + FᵀF Δ)⁻¹ Φᵀ.
Two runs compose into one of the same form. The start P₀ is a free choice: zero costs no cancellation, and a positive
one keeps everything bounded when some outputs are free of noise.
"""

import math
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from closure_theory.numerics.arithmetic import DigitsLost, Double, Matrix
from closure_theory.numerics.careful import Careful
from closure_theory.numerics.checks import Array
from closure_theory.numerics.doubling import column_squares, diagonal, identity, repeat, weighted_squares
from closure_theory.numerics.gramians import ScaledState

# A run whose Φ has a squared norm below this has forgotten its start.
_FORGOTTEN = 1e-26
_ENDLESS = 2**64


@dataclass(slots=True)
class Run:
    """F, G and Φ of the module's formula, and the rank of the covariance of the run's outputs."""

    information: Matrix
    error: Matrix
    transition: Matrix
    rank: int


class Filter:
    """The Kalman filter of `state` for the outputs C z + v, with Cov v = output_noiseᵀ output_noise."""

    def __init__(self, ar: Double, state: ScaledState, C: Matrix, output_noise: Matrix, *, definite: bool) -> None:
        if len(C.shape) == 2 and C.shape[0] > C.shape[1] + output_noise.shape[0]:
            C, output_noise = _spanning_outputs(ar, C, output_noise)
        self.ar, self.state, self.C, self.output_noise, self.definite = ar, state, C, output_noise, definite
        self.start = None if definite else ar.lift(_start_factor(ar, state))
        spread = state.noise if self.start is None else ar.stack(self.start @ state.powers[0].mT, state.noise)
        self.predicted = spread.mT @ spread
        # The size of the terms that are summed in G, against which its rounding errors count.
        self.variances = diagonal(ar.round(self.predicted))
        if self.start is not None:
            self.variances = self.variances + column_squares(ar.round(self.start))

    def run(self, steps: float) -> Run:
        """The run of `steps` outputs. Its rank means nothing if `steps` is infinite."""
        ar, first, count = self.ar, self._first_step(), int(min(steps, _ENDLESS))

        def join(earlier: Run, later: Run, _: int) -> Run:
            return self._join(earlier, later)

        # Without noise on every state, later outputs may repeat earlier ones. Only going the distance counts them.
        may_repeat = not self.definite and steps < math.inf
        if may_repeat and isinstance(ar, Careful):
            return repeat(first, count, join)
        run = repeat(first, count, join, lambda run: ar.all(ar.squared_norm(run.transition) < _FORGOTTEN))
        if may_repeat:
            # float64 cannot count them, but it loses all digits in this join if there are any.
            self._join(run, run)
        run.rank = first.rank * count
        return run

    def whitened_future(self, run: Run) -> tuple[Matrix, int]:
        """Σ^(-½) O up to a rotation, for the covariance Σ and observability matrix O of `run`; and the rank of Σ."""
        ar = self.ar
        axes = ar.lift(ar.grading_axes(run.information @ self.state.factor.mT))
        information = axes @ run.information
        signal = information @ self.state.factor.mT
        covariance = axes @ axes.mT + signal @ signal.mT
        if self.start is not None:
            assumed = information @ self.start.mT
            covariance = covariance - assumed @ assumed.mT
        # The rounding error of `signal` enters to first order only, hence the small weight of the state's variances.
        terms = weighted_squares(ar.round(information), self.variances + 1e-6 * self.state.variances)
        whitened = self._whiten(covariance, information, 1 + terms + column_squares(ar.round(signal).mT))
        return whitened, run.rank - (information.shape[-2] - whitened.shape[-2])

    def innovation_gain(self) -> Matrix:
        """Rows K such that the steady-state estimate follows ẑ' = A ẑ + Kᵀ e, with e white and of unit variance."""
        A = self.state.powers[0]
        predicted = self.predicted + A @ self.run(math.inf).error @ A.mT
        return self._whitened_outputs(predicted) @ predicted

    def _whitened_outputs(self, predicted: Matrix) -> Matrix:
        ar, C, noise = self.ar, self.C, self.output_noise
        reference = weighted_squares(ar.round(C), abs(diagonal(ar.round(predicted)))) + column_squares(ar.round(noise))
        return ar.whiten(C @ predicted @ C.mT + noise.mT @ noise, C, reference)

    def _first_step(self) -> Run:
        A = self.state.powers[0]
        outputs = self._whitened_outputs(self.predicted)
        gain, information = outputs @ self.predicted, outputs @ A
        error = self.predicted - gain.mT @ gain
        if self.start is not None:
            error = error - self.start.mT @ self.start
        return Run(self.ar.compress(information), error, A - gain.mT @ information, outputs.shape[-2])

    def _join(self, first: Run, second: Run) -> Run:
        ar, product, later = self.ar, self.ar.product, second.information
        covariance = product(product(later, first.error), later.mT) + identity(later.shape[-2])
        reference = diagonal(ar.round(covariance))
        if not self.definite:
            reference = 1 + weighted_squares(ar.round(later), self.variances + abs(diagonal(ar.round(first.error))))
        news = self._whiten(covariance, later, reference)
        gain, information = product(news, first.error), product(news, first.transition)
        smoothed = first.error - product(gain.mT, gain)
        return Run(
            ar.compress(ar.stack(first.information, information)),
            second.error + product(product(second.transition, smoothed), second.transition.mT),
            product(second.transition, first.transition - product(gain.mT, information)),
            first.rank + second.rank - (later.shape[-2] - news.shape[-2]),
        )

    def _whiten(self, covariance: Matrix, rows: Matrix, reference: Array) -> Matrix:
        whitened = self.ar.whiten(covariance, rows, reference)
        # With noise on every state this covariance is at least I, so a direction can only have been rounded away.
        if self.definite and whitened.shape[-2] < rows.shape[-2]:
            raise DigitsLost
        return whitened


def _spanning_outputs(ar: Double, C: Matrix, output_noise: Matrix) -> tuple[Matrix, Matrix]:
    """No more outputs than there are states and noise sources. The others are combinations of these."""
    sources = np.vstack([ar.round(C).T, ar.round(output_noise)])
    lengths = np.linalg.norm(sources, axis=0)
    _, order = scipy.linalg.qr(sources / np.where(lengths > 0, lengths, 1), mode="r", pivoting=True, check_finite=False)
    return C[order[: len(sources)]], output_noise[:, order[: len(sources)]]


def _start_factor(ar: Double, state: ScaledState) -> Array:
    """A diagonal P₀^½ of about the size of one step's noise, positive on every state that is ever excited."""
    share = column_squares(ar.round(state.noise)) / np.where(state.variances > 0, state.variances, np.inf)
    largest = share.max(axis=-1, keepdims=True)
    deviations = np.sqrt(np.where(largest > 0, largest, 1.0) * state.variances)
    return deviations[..., None, :] * np.eye(deviations.shape[-1])
