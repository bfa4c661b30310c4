"""Plots of exact closure spectra."""

import math
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from closure_theory.plots.style import BLUE, GREY, ORANGE, SKY, styled_axes

if TYPE_CHECKING:
    from closure_theory.spectrum import ClosureSpectrum, HorizonSweep, ReducedModel, Simulation, SpectrumStack

_MOST_BARS = 40
_MOST_LINES = 6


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


def plot_stack(stack: "SpectrumStack", ax: Axes | None = None) -> Axes:
    ax = styled_axes(ax, integer_x=True)
    low, median, high = np.quantile(stack.correlations, [0.05, 0.5, 0.95], axis=0)
    dimensions = np.arange(1, len(median) + 1)
    ax.errorbar(dimensions, median, [median - low, high - median], fmt="o-", color=BLUE, capsize=3)
    ax.set(xlabel="dimension d", ylabel="canonical correlation (median, 5% to 95%)", ylim=(0, 1.02))
    ax.set_title(f"{len(stack):,} systems at horizon {stack.horizon}")
    return ax


def plot_sweep(sweep: "HorizonSweep", ax: Axes | None = None) -> Axes:
    ax = styled_axes(ax)
    for index in range(min(max(sweep.ranks), _MOST_LINES)):
        values = [spectrum.correlations[index : index + 1].sum() for spectrum in sweep.spectra]
        ax.plot(values, "o-", markersize=4, label=f"direction {index + 1}")
    # Evenly spaced, so that an infinite horizon has a place.
    ticks = range(0, len(sweep.spectra), math.ceil(len(sweep.spectra) / 12))
    ax.set_xticks(ticks, [f"{sweep.horizons[tick]}".replace("inf", "∞") for tick in ticks])
    ax.set(xlabel="horizon", ylabel="canonical correlation", title="Closure by horizon")
    ax.set(ylim=(0, 1.25), yticks=np.linspace(0, 1, 6))
    if max(sweep.ranks):
        ax.legend(frameon=False, ncols=3, loc="upper right", fontsize="small")
    return ax


def plot_reduction(model: "ReducedModel", ax: Axes | None = None) -> Axes:
    ax = styled_axes(ax, integer_x=True)
    values = model.hankel_singular_values[: 2 * model.order + 10]
    states = np.arange(1, len(values) + 1)
    for part, color, label in ((slice(model.order), BLUE, "kept"), (slice(model.order, None), GREY, "left out")):
        ax.plot(states[part], values[part], "o", color=color, markersize=4, label=label)
    ax.set(xlabel="balanced state", ylabel="Hankel singular value", yscale="log" if values.any() else "linear")
    ax.set_title(f"Order {model.order}: H∞ error at most {model.error_bound:.3g}")
    ax.legend(frameon=False)
    return ax


def plot_simulation(simulation: "Simulation", ax: Axes | None = None) -> Axes:
    ax = styled_axes(ax, integer_x=True)
    episode = simulation.query.reshape(-1, *simulation.query.shape[-2:])[0]
    for index, output in enumerate(episode[:500].T[:_MOST_LINES]):
        ax.plot(output, linewidth=1, label=f"output {index + 1}")
    ax.set(xlabel="step", ylabel="query")
    ax.legend(frameon=False, fontsize="small")
    return ax
