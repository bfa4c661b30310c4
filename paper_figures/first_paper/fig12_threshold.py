import numpy as np
from matplotlib.axes import Axes

from closure_theory.audit import count_coordinates
from closure_theory.audit.coordinates import MIN_R2
from closure_theory.plots.style import BLUE, GREY, ORANGE, PALETTE
from paper_figures.marks import MARKERS, column, seeds, share_axis
from paper_figures.plate import Plate
from validation.claim import Runs


def draw(panels: list[Axes], staircase: Runs) -> None:
    gap, sweep, paper = panels
    r2, strengths = (column(staircase.values(), name) for name in ("r2", "strengths"))
    coordinates = np.arange(r2.shape[-1])
    d, coordinate = np.meshgrid(list(staircase), coordinates, indexing="ij")
    places, by_place = d + 0.2 * (coordinate - coordinates.mean()), r2.swapaxes(1, 2)
    for chosen, colour, label in ((coordinate < d, BLUE, "supervised"), (coordinate >= d, ORANGE, "unsupervised")):
        gap.plot(places[chosen].repeat(r2.shape[1]), by_place[chosen].ravel(), ".", color=colour, label=label)
    gap.axhline(MIN_R2, color="black", linestyle=":", label="our threshold")
    gap.set(xlabel="dimension of the objective, d", xticks=list(staircase), title="Every coordinate of every run")
    share_axis(gap, columns=3)

    thresholds = np.geomspace(1e-3, 1, 200)
    for dimension, runs, colour in zip(staircase, strengths, (GREY, *PALETTE), strict=False):
        lines = sweep.plot(thresholds, (runs >= thresholds[:, None, None]).sum(axis=-1), color=colour, linewidth=1.2)
        lines[0].set_label(f"d = {dimension}")
    sweep.axvline(MIN_R2, ymax=0.88, color="black", linestyle=":")
    sweep.set(xscale="log", xlabel="threshold on R²", ylabel="directions above it", title="Our count, by threshold")
    _legend(sweep, list(staircase))

    if r2.shape[1] < 2:
        paper.text(0.5, 0.5, "needs two seeds", ha="center")
        return
    for dimension, colour, marker in zip(list(staircase)[1:], PALETTE, MARKERS, strict=False):
        counts = [count_coordinates(run, r2[0]).panel for run in r2[dimension]]
        by_sigma = np.transpose([list(count.values()) for count in counts])
        seeds(paper, list(counts[0]), by_sigma, colour, f"d = {dimension}", marker=marker)
    paper.set(xlabel="standard deviations above the null's mean", ylabel="coordinates above it")
    paper.set_title("The paper's count, by threshold")
    _legend(paper, list(staircase))


def _legend(ax: Axes, counts: list[int]) -> None:
    ax.set(yticks=counts, ylim=(-0.3, counts[-1] + 0.8))
    ax.legend(loc="upper center", ncols=5, borderaxespad=0, columnspacing=0.8, handlelength=1.2, handletextpad=0.4)


PLATE = Plate(
    title="Figure 12. How much the threshold matters",
    caption="The runs of Figure 6. (a) The R² of supervised and unsupervised coordinates. (b) The number of canonical "
    "directions above each threshold, with a line for each seed. (c) The paper's rule: coordinates above the runs with "
    "d = 0, by a multiple of their standard deviation. Each seed gives one such run, so the deviation is poorly known.",
    layout="abc",
    draw=draw,
    claims=("staircase",),
)
