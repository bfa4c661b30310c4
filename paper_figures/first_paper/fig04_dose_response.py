import numpy as np
from matplotlib.axes import Axes

from closure_theory.plots.style import BLUE, GREEN, GREY, ORANGE
from paper_figures.marks import column, grouped, predicted, seeds, share_axis
from paper_figures.plate import Plate
from validation.claim import Runs
from validation.claims._world import mean
from validation.claims.dose_response import WEIGHTS


def draw(panels: list[Axes], doses: Runs, shuffle: Runs, heads: Runs) -> None:
    climb, labels, reads = panels
    cells, places = [doses[weight] for weight in WEIGHTS], range(len(WEIGHTS))
    seeds(climb, places, column(cells, "total_r2"), BLUE, "closure")
    seeds(climb, places, column(cells, "distractor_r2"), ORANGE, "distractor", marker="s")
    seeds(climb, places, 1 - column(cells, "reconstruction_error"), GREEN, "frame rebuilt", marker="^")
    predicted(climb, places, column(cells, "predicted_r2").mean(axis=(1, 2)), BLUE)
    climb.axhline(mean(doses["gate"], "total_r2"), color=GREY, linestyle=":", label="gate")
    climb.set_xticks(places, map(str, WEIGHTS))
    climb.set(xlabel="weight of the objective", title="Dose and response")
    share_axis(climb, columns=3)

    held = {"closure": column(shuffle.values(), "total_r2"), "distractor": column(shuffle.values(), "distractor_r2")}
    grouped(labels, [f"{name} labels" for name in shuffle], held)
    labels.set_title("Shuffling the labels")
    share_axis(labels, "held-out R² from z")

    counts = np.unique([count for _, count in heads])[::-1]
    series = {
        label: column((heads[source, count] for count in counts), "total_r2")
        for source, label in (("z", "head on z"), ("hz", "head on [h, z]"))
    }
    grouped(reads, [f"{count or 'no'} distractors" for count in counts], series)
    reads.set_title("What the head may read")
    share_axis(reads, "held-out R² of the closure from z")


PLATE = Plate(
    title="Figure 4. The objective decides what the latent holds",
    caption="The small RSSM of Figure 3. (a) What z holds, and the share of the frame's variance that is rebuilt, as "
    "the head's weight grows. The gate is the closure's R² with no distractor. (b) The causal control. (c) The "
    "confound: a head that may also read the recurrent state.",
    layout="abc",
    draw=draw,
    claims=("dose-response", "label-shuffle", "head-confound"),
)
