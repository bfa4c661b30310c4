from typing import Any

import numpy as np

from closure_train.records import Cell
from validation.claim import Claim, Finding, Runs, graded
from validation.claims._factored import FAST_RATE, SCALE, Run, exact_cell, span, training_cell

KINDS = ("channel", "feedback")
LEVELS = (0.001, 0.1, 0.5)


def cells(preset: str) -> dict[Any, Cell]:
    trained = {(k, e): training_cell(preset, FAST_RATE, noise=k, epsilon=e) for k in KINDS for e in LEVELS}
    return trained | {("exact", e): exact_cell(preset, noise="channel", epsilon=e) for e in LEVELS}


def collapsed_dimension(run: Run) -> float:
    """The dimension when the mean R² first passes that of the last token alone; NaN if it never does."""
    learned = np.mean(run["r2"], axis=1) > np.mean(run["last_token_r2"])
    return run["dimension"][learned.argmax()] if learned.any() else np.nan


def judge(runs: Runs) -> Finding:
    collapsed = {(k, e): np.mean([collapsed_dimension(run) for run in runs[k, e]]) for k in KINDS for e in LEVELS}
    last = {cell: np.mean([run["dimension"][-1] for run in runs[cell]]) for cell in collapsed}
    growth = {cell: last[cell] - collapsed[cell] for cell in collapsed}
    expands = any(growth[kind, LEVELS[-1]] >= max(growth[kind, LEVELS[0]], 0) + 2 for kind in KINDS)
    paths = "; ".join(
        f"{kind} " + ", ".join(f"{collapsed[kind, e]:.1f}→{last[kind, e]:.1f}" for e in LEVELS) for kind in KINDS
    )
    gaps = span((run["gap"][-1] for cell in collapsed for run in runs[cell]), 3)
    cost = max(run["factoring_cost"] for e in LEVELS for run in runs["exact", e])
    return Finding(
        graded(all(8 <= dimension <= 13 for dimension in collapsed.values()), expands),
        f"mean dimension, first learned → last, at ε = {', '.join(map(str, LEVELS))}: {paths.replace('nan', 'none')}; "
        f"within {runs[KINDS[0], LEVELS[0]][0]['step'][-1]:,} updates, at gaps of {gaps} nats, where factoring "
        f"costs at most {cost:.5f}",
    )


CLAIM = Claim(
    statement="Under token noise the activations first collapse to about ten dimensions, then expand with further "
    "training, the more so the larger the noise (Shai et al., section 4 and appendix D.5).",
    paper="about 10 dimensions early at every ε from 0.001 to 0.5, then expansion that grows with ε",
    rule="Take the dimension when the mean R² first passes the last token's, and at the end, as means over seeds. "
    "Partly, if the first is 8 to 13 for both kinds of noise at every ε. Reproduced, if for either kind it then "
    "grows by at least 2 at ε = 0.5, and by at least 2 more than at ε = 0.001.",
    departures="Three of the paper's seven levels, each with both kinds of noise; soft labels, 1,200 updates of 32 "
    f"sequences, higher and decaying rates, bfloat16 products; each run is measured on its own noisy tokens. {SCALE}",
    cells=cells,
    judge=judge,
)
