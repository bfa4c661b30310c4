import numpy as np
from matplotlib.axes import Axes

from closure_theory.plots.beliefs import plot_belief_geometry
from closure_theory.processes import five_factors
from paper_figures.plate import Plate
from validation.claim import Runs


def draw(panels: list[Axes], transformer: Runs) -> None:
    run, space = transformer["width 120"][0], five_factors().space
    true, recovered = (space.split(space.from_coordinates(np.array(run["beliefs"][kind]))) for kind in run["beliefs"])
    plot_belief_geometry(true, recovered, run["r2"][-1], panels[0])


PLATE = Plate(
    title="Beliefs in the activations",
    caption="The exact belief about each of three Mess3 and two Bloch Walk factors, above what a held-out linear probe "
    "reads from the transformer of the first seed. A dot is the end of one sequence, in the same colour in both rows. "
    "The transformer is the paper's, trained for far fewer updates and on exact next-token distributions.",
    layout="aa",
    draw=draw,
    claims=("vary-one",),
)
