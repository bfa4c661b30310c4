"""Plots of exact closure spectra."""

import math
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from closure_theory.plots.style import BLUE, GREY, ORANGE, SKY, styled_axes

if TYPE_CHECKING:
    from closure_theory.spectrum.result import ClosureSpectrum

_MOST_BARS = 40


def plot_spectrum(spectrum: "ClosureSpectrum", ax: Axes | None = None) -> Axes:
    ax = styled_axes(ax, integer_x=True)
    shown = min(spectrum.rank + 2, len(spectrum.correlations), _MOST_BARS)
    dimensions = np.arange(shown + 1)
    ax.bar(dimensions[1:], spectrum.correlations[:shown], color=SKY, alpha=0.6, label="canonical correlation")
    if math.isfinite(spectrum.horizon):
        for errors, color, label in (
            (spectrum.whitened_errors, BLUE, "error, whitened"),
            (spectrum.variance_errors, ORANGE, "error, query's units"),
        ):
            ax.plot(dimensions, errors[: shown + 1], "o-", color=color, markersize=4, label=label)
            ax.axhline(errors[-1], color=color, linestyle=":", linewidth=1)
        ax.plot([], [], ":", color=GREY, linewidth=1, label="floor")
    elif spectrum.rank:
        relative = spectrum.hankel_singular_values[:shown] / spectrum.hankel_singular_values[0]
        ax.plot(dimensions[1:], relative, "o-", color=ORANGE, markersize=4, label="Hankel value / largest")
    ax.set(xlabel="dimension d", ylim=(0, 1.25), yticks=np.linspace(0, 1, 6))
    ax.set_title(f"Closure rank {spectrum.rank} at horizon {spectrum.horizon}")
    ax.legend(frameon=False, ncols=2, loc="upper right", fontsize="small")
    return ax
