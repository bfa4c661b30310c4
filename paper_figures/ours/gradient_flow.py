import numpy as np
from matplotlib.axes import Axes

from closure_theory import gradient_flow
from closure_theory.plots.style import PALETTE
from paper_figures.plate import Plate

CORRELATIONS, DEVIATIONS = (0.9, 0.7, 0.5), (1, 0.6, 4)
LEARNING_RATE = 0.01
_TIMES = np.linspace(0, 26, 261)


def draw(panels: list[Axes]) -> None:
    correlations, inputs = np.array(CORRELATIONS), np.eye(len(CORRELATIONS))
    scales = {"Whitened targets": np.ones(len(inputs)), "Targets in unequal units": np.array(DEVIATIONS)}
    for ax, (title, deviations) in zip(panels, scales.items(), strict=True):
        cross = np.diag(correlations * deviations)
        gradient_flow(inputs, cross, times=_TIMES).plot(ax).set(title=title, xlim=(0, _TIMES[-1]))
        descent = gradient_flow(inputs, cross, times=_TIMES[::10], learning_rate=LEARNING_RATE)
        ax.set_prop_cycle(color=PALETTE)
        ax.plot(descent.times, descent.strengths, "x", markersize=4)
        labels = [f"ρ = {correlations[mode]}" for mode in np.argsort(-cross.diagonal())]
        ax.legend(ax.get_legend_handles_labels()[0], labels, loc="upper center", ncols=3, borderaxespad=0)
        ax.set_ylim(top=1.18 * cross.max())


PLATE = Plate(
    title="Modes arriving under gradient flow",
    caption="A linear encoder and head learn three targets, labelled by their canonical correlation ρ with the input "
    "and coloured in order of arrival. Lines are the closed form, with a dot at half strength, and crosses are "
    f"gradient descent at a rate of {LEARNING_RATE}. (a) Targets of unit variance. (b) The same targets with standard "
    f"deviations {', '.join(map(str, DEVIATIONS))}: modes arrive in order of their covariance with the input, not of "
    "ρ.",
    layout="ab",
    draw=draw,
)
