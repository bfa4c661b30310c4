import numpy as np
from matplotlib.axes import Axes

from closure_theory import closure_spectrum, estimate_closure, simulate
from closure_theory.data.system_files import EXAMPLE, load_system
from closure_theory.plots.style import BLUE, GREY, ORANGE, SKY
from paper_figures.marks import seeds, share_axis
from paper_figures.plate import Plate

HORIZON, STEPS, SEEDS = 4, 20_000, 3
_HORIZONS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
_METRICS = {"whitened": ("Whitened", BLUE), "variance": ("In the query's units", ORANGE)}


def draw(panels: list[Axes]) -> None:
    *splits, floors = panels
    system, dimensions = load_system(EXAMPLE).arguments, range(HORIZON + 1)
    exact = closure_spectrum(**system, H=HORIZON, observation="query")
    logs = [simulate(**system, steps=STEPS, rng=seed).query for seed in range(SEEDS)]
    estimates = [estimate_closure(log, HORIZON, past=16) for log in logs]
    spectra = [closure_spectrum(**system, H=horizon, observation="query") for horizon in _HORIZONS]
    for ax, (metric, (title, colour)) in zip(splits, _METRICS.items(), strict=True):
        squares = np.array([exact.error(d, metric=metric) for d in dimensions]) ** 2
        ax.bar(dimensions, squares[-1], color=GREY, alpha=0.4, label="floor")
        ax.bar(dimensions, squares - squares[-1], bottom=squares[-1], color=SKY, alpha=0.6, label="tail")
        measured = [
            [estimate.error(d, metric=metric, held_out=True) ** 2 for estimate in estimates] for d in dimensions
        ]
        seeds(ax, dimensions, measured, "black", "held out", joined=False)
        ax.set(xlabel="dimensions kept, d", title=title)
        share_axis(ax, "squared relative error", columns=3)
        at_full_rank = [spectrum.error(spectrum.rank, metric=metric) ** 2 for spectrum in spectra]
        floors.plot(_HORIZONS, at_full_rank, color=colour, label=title.lower())
    floors.set(xscale="log", xlabel="horizon", title="The floor by horizon")
    floors.xaxis.set_major_formatter("{x:g}")
    share_axis(floors, "squared floor")


PLATE = Plate(
    title="Error as floor plus tail",
    caption=f"The bundled example, predicted {HORIZON} steps ahead from the past of its sensor. (a, b) The exact "
    "error of the best predictor with d dimensions, as a floor that no dimension removes and a tail that each one "
    f"shortens. Dots are the held-out errors of `estimate_closure` on simulations of {STEPS:,} steps. (c) The floor "
    "in both metrics.",
    layout="abc",
    draw=draw,
)
