import numpy as np
from matplotlib.axes import Axes

from closure_theory.plots.style import BLUE, GREEN
from paper_figures.marks import column, predicted, seeds, share_axis
from paper_figures.plate import Plate
from validation.claim import Runs
from validation.claims.value_staircase import DIMENSIONS


def draw(panels: list[Axes], staircase: Runs, pressure: Runs, value: Runs) -> None:
    table, rank, total = panels
    rows = [(f"d = {d}", results) for d, results in staircase.items()]
    rows.insert(2, ("d = 1,\npressed", pressure["pressed"]))
    r2 = column((results for _, results in rows), "r2").mean(axis=1)
    table.imshow(r2, "Blues", vmin=0, vmax=1, aspect="auto", origin="lower")
    for (row, place), score in np.ndenumerate(r2):
        table.text(place, row, f"{score:z.2f}", ha="center", va="center", color="white" if score > 0.5 else "black")
    table.set_yticks(range(len(rows)), [label for label, _ in rows])
    table.set_xticks(range(r2.shape[1]), map(str, range(1, r2.shape[1] + 1)))
    table.set(xlabel="coordinate of the closure", title="Held-out R², mean over seeds")
    table.grid(visible=False)

    regression, valued = list(staircase.values()), [value["value", d] for d in DIMENSIONS]
    predicted(rank, list(staircase), column(regression, "predicted_rank")[:, 0])
    predicted(total, list(staircase), column(regression, "predicted_r2").mean(axis=(1, 2)))
    # The ranks of the two heads can coincide, so each is drawn a little off its whole number.
    for ax, name, gap in ((rank, "rank", 0.07), (total, "total_r2", 0)):
        seeds(ax, list(staircase), column(regression, name) + gap, BLUE, "regression head")
        seeds(ax, DIMENSIONS, column(valued, name) - gap, GREEN, "value head", marker="^")
        ax.set(xlabel="dimension of the objective, d", xticks=list(staircase))
    rank.set(ylabel="installed rank", yticks=list(staircase), title="Rank, through two heads")
    rank.legend(loc="upper left")
    total.set_title("Total recovery")
    share_axis(total, "held-out R² of the whole closure", columns=3)


PLATE = Plate(
    title="Figure 6. The staircase",
    caption="The small RSSM of Figure 3, trained to predict the first d coordinates. (a) Each coordinate's R² from z. "
    "The pressed row is the paper's control for pressure: one target at a higher weight. (b, c) The rank and the total "
    "R² through a regression head, for which the prediction is made, and through a two-hot value head on a family of "
    "d rewards. The two heads' ranks are drawn slightly apart.",
    layout="abc",
    draw=draw,
    claims=("staircase", "pressure", "value-staircase"),
)
