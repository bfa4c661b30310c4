"""The recipes, shared cells and tests of learning for the claims about factored processes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from closure_train.records import Cell
from closure_train.schedule import Schedule
from closure_train.sequence_config import SequenceConfig

Run = Mapping[str, Any]

SCALE = "The paper trains for 500,000 updates of 25,000 sequences with sampled labels, and scores probes in sample."

# The paper's initialisation, optimiser and single rate, which falls to zero at the end.
PAPER_RATE = SequenceConfig(batch=32, labels="soft", bfloat16=True, schedule=Schedule(8000, 5e-4, decay=0.3))
# About twice as quick to a given gap, for claims with many cells.
FAST_RATE = replace(PAPER_RATE, schedule=Schedule(1200, 1.2e-3, warmup=100, decay=0.6, rates={"embed": 1e-2}))

_EVALUATIONS = (0, 25, 50, 100, 200, 300, *range(500, 3000, 250), *range(3000, 8000, 1000))
_QUICK_SHARE = 20


def training_cell(
    preset: str, training: SequenceConfig, evaluate_at: Sequence[int] = _EVALUATIONS, **more: Any
) -> Cell:
    """A run on the five factors. The quick preset only exercises the code, with a twentieth of the updates."""
    if preset == "quick":
        schedule = replace(training.schedule, steps=training.schedule.steps // _QUICK_SHARE)
        training, evaluate_at = replace(training, bfloat16=False, schedule=schedule), [0]
    steps = [step for step in evaluate_at if step < training.schedule.steps]
    return Cell("closure_train.sequences:five_factor_run", {"training": training, "evaluate_at": steps, **more})


def main_cell(preset: str) -> Cell:
    """The paper's transformer on the independent factors."""
    return training_cell(preset, PAPER_RATE, geometry=True)


def exact_cell(preset: str, **process: Any) -> Cell:
    """What the exact beliefs give, with no model."""
    batch = 20_000 if preset == "full" else 1000
    return Cell("validation.claims._exact_beliefs:exact_beliefs", {"batch": batch, **process})


def tracks_state(run: Run, gap: float) -> bool:
    """Whether the final model is within `gap` of the optimum and beats the last token on every factor's belief."""
    return run["gap"][-1] < gap and bool(np.greater(run["r2"][-1], run["last_token_r2"]).all())


def is_factored(run: Run) -> bool:
    """Effective dimension 10 to 12, a gap under 0.02 nats, and held-out R² of at least 0.9 on every factor."""
    return 10 <= run["dimension"][-1] <= 12 and run["gap"][-1] < 0.02 and min(run["r2"][-1]) >= 0.9


def span(values: Iterable[float], digits: int = 0) -> str:
    """'11' or '11–12': the range over seeds."""
    ordered = sorted(values)
    return "–".join(dict.fromkeys(f"{value:.{digits}f}" for value in (ordered[0], ordered[-1])))


def final(runs: Sequence[Run]) -> str:
    """The last evaluation of some runs, in a few words."""
    return (
        f"dimension {span(run['dimension'][-1] for run in runs)}, gap {span((run['gap'][-1] for run in runs), 3)}, "
        f"lowest R² {span((min(run['r2'][-1]) for run in runs), 2)}"
    )


def joint(exact: Sequence[Run]) -> str:
    """The joint state's effective dimension, beside its ambient one."""
    return f"joint state {span(run['joint_dimension'] for run in exact)} ({exact[0]['joint_ambient']} ambient)"
