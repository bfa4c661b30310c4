from dataclasses import replace

import numpy as np

from closure_theory.numerics.checks import Array
from closure_train.envs.testbeds import blobs, vectors
from closure_train.experiment import Experiment
from closure_train.objective import Head
from closure_train.records import Cell
from validation.claim import Claim, Finding, Runs, graded
from validation.claims._world import (
    first_crossing,
    listed,
    mean,
    pixel_experiment,
    rung,
    span,
    values,
    vector_experiment,
)

# Each environment, and the lowest of the four rungs at which it is trained.
ENVIRONMENTS = {
    "blobs 0.08": (blobs(distractor_amplitude=0.08), -2),
    "blobs 0.15": (blobs(), 2),
    "blobs 0.27": (blobs(distractor_amplitude=0.27), 5),
    "bright tanh blobs 0.2": (blobs(distractor_amplitude=0.2, amplitude=0.4, lift="tanh"), 3),
    "vectors 0.1": (vectors(distractor_amplitude=0.1), -1),
    "vectors 0.15": (vectors(), 2),
    "linear vectors 0.25": (vectors(distractor_amplitude=0.25, lift="linear"), 5),
    "vectors 0.4": (vectors(distractor_amplitude=0.4), 8),
}
# Added after this environment missed, to tell a wrong optimum from a slow approach to it. It is not judged.
_SLOW, _LONGER = "vectors 0.4", 4


def weights(name: str) -> list[float]:
    return [rung(ENVIRONMENTS[name][1] + step) for step in range(4)]


def experiment(name: str, weight: float, preset: str = "full") -> Experiment:
    testbed = ENVIRONMENTS[name][0]
    return (pixel_experiment if testbed.kind == "blobs" else vector_experiment)(preset, Head(4, weight), testbed)


def cells(preset: str) -> dict[tuple[str, float], Cell]:
    grid = {(name, w): experiment(name, w, preset) for name in ENVIRONMENTS for w in weights(name)}
    for weight in weights(_SLOW):
        short = grid[_SLOW, weight]
        grid["longer", weight] = replace(short, recipe=replace(short.recipe, steps=_LONGER * short.recipe.steps))
    return {label: one.cell() for label, one in grid.items()}


def install_weights(runs: Runs, name: str) -> tuple[float, Array]:
    """The predicted weight, and each seed's: where the total R² reaches half of what is linearly present."""
    prediction = experiment(name, 1.0).prediction()
    totals = np.array([values(runs[name, weight], "total_r2") for weight in weights(name)])
    crossings = [first_crossing(np.log(weights(name)), seed, prediction.best_r2.mean() / 2) for seed in totals.T]
    return float(np.median(prediction.install_weights)), np.exp(crossings)


def judge(runs: Runs) -> Finding:
    pairs = sorted((install_weights(runs, name) for name in ENVIRONMENTS), key=lambda pair: pair[0])
    predicted, measured = np.array([(weight, np.median(seeds)) for weight, seeds in pairs]).T
    ratios = measured / predicted
    close = (ratios >= 1 / 1.5) & (ratios <= 1.5)
    longer = install_weights({(_SLOW, weight): runs["longer", weight] for weight in weights(_SLOW)}, _SLOW)
    errors, distractors = ([mean(r, name) for r in runs.values()] for name in ("reconstruction_error", "distractor_r2"))
    return Finding(
        graded(close.mean() > 0.5, bool(close.all()), measured.max() >= 10 * measured.min()),
        f"Predicted {listed(predicted, 1)}; measured {listed(measured, 1)}, which is {span(ratios)} times as much: "
        f"{close.sum()} of {len(close)} are within a factor 1.5. Trained {_LONGER} times as long, the environment "
        f"predicted at {longer[0]:.1f} measures {np.median(longer[1]):.1f}. "
        f"Relative reconstruction error {span(errors)}; distractor R² {span(distractors)}.",
    )


CLAIM = Claim(
    statement="Ours: before any training, `predict_allocation` names the weight at which a four-dimensional objective "
    "displaces the distractor, in four pixel and four vector environments.",
    paper="The paper leaves the threshold underived (section 14.3).",
    rule="The measured weight is where the total R² reaches half of what is linearly present, interpolated between "
    "four weights half an octave apart, as the median over seeds; one outside them is a miss. Reproduced if it is "
    "within a factor 1.5 of the prediction in every environment and spans a factor 10; partly if it is so in most.",
    departures="The models are those of staircase and plateau, at width 4. The prediction has no fitted constant. "
    "Blobs at 0.08, 0.15 and 0.27 and vectors at 0.15 were tried on a tuning seed first; the other four were not. "
    "The longer run was added after its environment missed, and is not judged.",
    cells=cells,
    judge=judge,
)
