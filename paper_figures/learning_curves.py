"""How sequence models on the five factors change as they train."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator

from closure_theory.plots.style import GREY, PALETTE
from validation.claims._world import Results, mean, values

_LABELS = {
    "dimension": "effective dimension, 95% of variance",
    "gap": "loss above the optimum, nats a token",
    "r2": "held-out R² of the worst factor",
}


def curves(ax: Axes, models: Mapping[str, Results], name: str, *, against: str = "step") -> None:
    """A line for each seed, in a colour for each model. `name` is "dimension", "gap" or "r2"."""
    for (label, results), colour in zip(models.items(), PALETTE, strict=False):
        for run in results:
            y = np.min(run[name], axis=1) if name == "r2" else run[name]
            ax.plot(run[against], y, color=colour, linewidth=1, marker="o", markersize=4, markevery=[-1])
        ax.plot([], [], color=colour, label=label)
    ax.set(xlabel=_LABELS.get(against, "updates"), ylabel=_LABELS[name])
    if name != "r2":
        ax.set_yscale("log")
        ax.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}")
    ax.locator_params(axis="x", nbins=6)
    ax.minorticks_off()


def learning(panels: list[Axes], models: Mapping[str, Results], exact: Results) -> None:
    """Dimension, loss and recovery, each beside what needs no model."""
    dimension, gap, r2 = panels
    for ax, name in zip(panels, _LABELS, strict=True):
        curves(ax, models, name)
    for kind in ("joint", "factored"):
        _reference(dimension, mean(exact, f"{kind}_dimension"), f"exact {kind} state")
    _reference(gap, mean(exact, "last_token_gap"), "last token alone")
    _reference(r2, values(next(iter(models.values())), "last_token_r2").mean(axis=0).min(), "last token alone")
    dimension.set_title("Dimension")
    dimension.margins(y=0.1)
    gap.set_title("Loss")
    r2.set(title="Recovery of the beliefs", ylim=(-0.03, 1.03))
    r2.legend(loc="lower right")


def _reference(ax: Axes, level: float, label: str) -> None:
    line = ax.axhline(level, color=GREY, linestyle="--", linewidth=1)
    ax.annotate(label, (1, 0), (0, -3), line, "offset points", ha="right", va="top", fontsize="small")
