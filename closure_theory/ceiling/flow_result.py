"""The result of `gradient_flow`."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from closure_theory.numerics.checks import Array
from closure_theory.results import Result, Summary, counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class GradientFlow(Result):
    """How a deep linear network learns the modes of its objective.

    Attributes:
        method: "closed form", "flow" or "descent".
        start: "aligned", "random" or "given".
        times: Time is steps × learning rate.
        strengths: (times, modes). The network's map along each mode, in the units of `singular_values`.
        singular_values: Of the weighted outputs' cross-covariance with the whitened input, descending.
        target_shares: The part of each mode that belongs to the targets; the rest is reconstruction.
        final_strengths: The strengths at the fixed point.
        arrival_times: When each mode first has half its final strength; infinite if it never does.
        rank: The rank of the fixed point.
        settled: False if the run stopped short. Under weight decay or from a given start, the last state then
            stands in for the fixed point.
        coefficients: (targets, channels), the map from input to targets at the fixed point.
        layers: The weights where the run stopped, from the input on. The last has the targets' rows first.
    """

    method: str
    start: str
    times: Array
    strengths: Array
    singular_values: Array
    target_shares: Array
    final_strengths: Array
    arrival_times: Array
    rank: int
    settled: bool
    coefficients: Array
    layers: tuple[Array, ...] = field(repr=False)

    def summary(self) -> Summary:
        table = {
            "mode": range(1, len(self.singular_values) + 1),
            "singular value": self.singular_values,
            "targets' share": self.target_shares.round(4),
            "final strength": self.final_strengths,
            "arrival time": self.arrival_times,
        }
        arrived = self.arrival_times[np.isfinite(self.arrival_times)]
        verdict = f"Training learns {self.rank} of {counted(len(self.singular_values), 'mode')}"
        verdict += f"; the last to arrive does so at time {arrived.max():.4g}." if len(arrived) else "."
        notes = (
            []
            if self.settled
            else ["The run stopped short: it needs a larger max_steps, or its start cannot reach every mode."]
        )
        return Summary(f"Deep linear training ({self.method}, {self.start} start)", table, verdict, notes)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the modes arriving."""
        from closure_theory.plots.ceiling import plot_flow

        return plot_flow(self, ax)
