"""Pictures of predictive states, and of the subspaces in which a model keeps them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes

from closure_theory.audit.dimension import EffectiveDimension, effective_dimension
from closure_theory.numerics.checks import Array, as_finite
from closure_theory.plots.style import BLUE, GREY, literal, styled_axes
from closure_theory.processes import LossCurve

_MOST_POINTS = 8000
_PANELS_ACROSS = 5
_PANEL = 2.8
_CORNERS = np.array([[0, 1], [-np.sqrt(0.75), -0.5], [np.sqrt(0.75), -0.5]])
# Blue, vermilion and bluish green from the project's palette, mixed by a state's place.
_CORNER_COLOURS = np.array([[0, 114, 178], [230, 94, 0], [0, 178, 115]]) / 255


def plot_belief_geometry(
    true: Sequence[Any],
    recovered: Sequence[Any] | None = None,
    r2: Sequence[float] | Array | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each factor's states in a plane, with the recovered ones below them on the same scale and in the same colours.

    Args:
        true: one array (..., dₙ) for each factor, as from `process.factor_states`.
        recovered: arrays of the same shapes.
        r2: a score to print over each factor's recovered states.
        ax: where to draw all the panels.
    """
    rows = [true] if recovered is None else [true, recovered]
    across, down = min(len(true), _PANELS_ACROSS), len(rows) * -(-len(true) // _PANELS_ACROSS)
    if ax is None:
        ax = plt.subplots(figsize=(0.5 + 2.1 * across, 0.3 + 2.2 * down), layout="constrained")[1]
    for factor, states in enumerate(zip(*rows, strict=True)):
        points = _in_plane([_thinned(part) for part in states])
        shares = np.exp(2.5 * points[0] @ _CORNERS.T)
        colours = shares / shares.sum(axis=1, keepdims=True) @ _CORNER_COLOURS
        band, column = divmod(factor, _PANELS_ACROSS)
        for row, part in enumerate(points):
            x, y = _PANEL * column, -_PANEL * (band * len(rows) + row)
            size = np.clip(4000 / len(np.unique(points[0].round(3), axis=0)), 0.8, 14)
            ax.scatter(part[:, 0] + x, part[:, 1] + y, s=size, c=colours, linewidths=0, rasterized=True)
            title = "" if r2 is None else f"R² {r2[factor]:.2f}"
            ax.text(
                x,
                y + (1.3 if row else 1.1),
                title if row else f"factor {factor}",
                ha="center",
                va="bottom",
                fontsize="small",
            )
            if recovered is not None and not column:
                ax.text(x - 1.45, y, ("true", "recovered")[row], rotation=90, ha="center", va="center")
    ax.set(xlim=(-1.6, _PANEL * (across - 0.5)), ylim=(-_PANEL * (down - 0.5), 1.5), aspect="equal")
    ax.set_axis_off()
    return ax


def plot_effective_dimension(result: EffectiveDimension, ax: Axes | None = None, label: str | None = None) -> Axes:
    ax = styled_axes(ax)
    name = f"{'effective dimension' if label is None else literal(label) + ':'} {result.dimension}"
    cumulative = result.shares.cumsum()
    marked = [result.dimension - 1] if result.dimension else []
    ax.plot(np.arange(1, len(cumulative) + 1), cumulative, marker="o", markevery=marked, label=name)
    ax.axhline(result.threshold, color=GREY, linewidth=0.8, linestyle="--")
    ax.set(xscale="log", xlabel="principal components", ylabel="cumulative share of variance", ylim=(0, 1.03))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.legend(frameon=False, loc="lower right")
    return ax


def plot_overlaps(overlaps: Array, width: int, ax: Axes | None = None) -> Axes:
    """`overlaps[k - 1, pair]` against k, beside what random subspaces of `width` dimensions give."""
    ax = styled_axes(ax, integer_x=True)
    sizes = np.arange(1, len(overlaps) + 1)
    ax.fill_between(sizes, overlaps.min(axis=1), overlaps.max(axis=1), color=BLUE, alpha=0.2, linewidth=0)
    ax.plot(sizes, overlaps.mean(axis=1), color=BLUE, marker="o", label="mean and range over pairs of factors")
    ax.plot(sizes, sizes / width, color=GREY, linestyle="--", label="random subspaces")
    ax.set(xlabel="directions compared, k", ylabel="overlap", ylim=(-0.03, 1.03))
    ax.legend(frameon=False, loc="upper left")
    return ax


def plot_loss_curve(curve: LossCurve, ax: Axes | None = None) -> Axes:
    ax = styled_axes(ax, integer_x=True)
    seen, margin = np.arange(len(curve.by_position)), 2 * curve.standard_errors
    (line,) = ax.plot(seen, curve.by_position, marker="o" if len(seen) <= 50 else "", label=curve.name)
    ax.fill_between(seen, curve.by_position - margin, curve.by_position + margin, color=line.get_color(), alpha=0.2)
    ax.set(xlabel="tokens seen", ylabel="nats a token")
    ax.legend(frameon=False)
    return ax


def _thinned(states: Any) -> Array:
    array = as_finite(states, "states")
    rows = array.reshape(-1, array.shape[-1])
    # At random, because a regular stride could land on one position of every sequence.
    return rows[np.random.default_rng(0).permutation(len(rows))[:_MOST_POINTS]]


def _in_plane(states: list[Array]) -> list[Array]:
    """All arrays under the one projection that shows the first within the unit circle."""
    true = states[0]
    varying = np.ptp(true, axis=0) > 1e-9
    if true.shape[1] == 3 and np.allclose(true.sum(axis=1), 1):
        projection = _CORNERS
    elif varying.sum() == 2:
        projection = np.eye(true.shape[1])[:, varying]
    else:
        projection = np.pad(effective_dimension(true).directions, ((0, 0), (0, 1)))[:, :2]
    points = [(part - true.mean(axis=0)) @ projection for part in states]
    radius = np.linalg.norm(points[0], axis=1).max()
    return [part / (radius if radius > 1e-9 else 1.0) for part in points]
