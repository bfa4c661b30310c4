"""What the control claims share: their cells' settings, and returns on a common scale."""

from typing import Any

import numpy as np

from closure_theory.audit.anchors import bootstrap_means, central_interval
from closure_theory.numerics.checks import Array
from closure_train.records import Cell
from validation.claim import Runs

_PLANNER = {"horizon": 6, "candidates": 64, "elites": 8, "iterations": 3, "terminal_value": False}


def cell(task: str, **config: Any) -> Cell:
    return Cell(f"validation.claims._control_tasks:{task}", config)


def oscillator_cells(
    task: str, arms: tuple[str, ...], preset: str, env: dict[str, Any], recipe: dict[str, Any], **config: Any
) -> dict[str, Cell]:
    """A cell for each arm, and "baselines" for random actions and the true dynamics."""
    acting = {"env": env, "planner": _PLANNER, "probe_episodes": 150, "acting_episodes": 64 if preset == "full" else 16}
    recipe = {
        "deter": 32,
        "hidden": 64,
        "head_hidden": 32,
        "length": 6,
        "steps": 1000 if preset == "full" else 500,
    } | recipe
    training = {"training_episodes": 600, "weight": 8, "recipe": recipe, **config}
    return {arm: cell(task, arm=arm, **acting, **training) for arm in arms} | {
        "baselines": cell("oscillator_baselines", **acting)
    }


def gap_closed(runs: Runs, arm: str) -> Array:
    """(seeds, episodes) returns, with a seed's mean under random actions at 0 and under the true dynamics at 1."""
    random, true = (
        np.mean([run[name] for run in runs["baselines"]], axis=1, keepdims=True) for name in ("random", "true")
    )
    return (np.array([run["returns"] for run in runs[arm]]) - random) / (true - random)


def paired_gain(runs: Runs, arm: str, other: str) -> str:
    """The share of the gap by which `arm` leads, with a 95% interval over the episodes that both arms met."""
    gains = (gap_closed(runs, arm) - gap_closed(runs, other)).ravel()
    low, high = central_interval(bootstrap_means(gains, np.arange(len(gains)), np.random.default_rng(0)))
    return f"{gains.mean():+.1%} ({low:+.1%} to {high:+.1%})"


def span(values: Any, style: str = ".2f") -> str:
    low, high = (format(value, f"z{style}") for value in (float(np.min(values)), float(np.max(values))))
    return low if low == high else f"{low} to {high}"
