import numpy as np
from matplotlib.axes import Axes

from closure_theory import closure_spectrum, estimate_closure, simulate
from closure_theory.audit import effective_dimension
from closure_theory.plots.style import BLUE, GREEN, ORANGE, RED
from paper_figures.plate import Plate

TURN, DAMPING, NOISE = 0.5, 0.95, 0.05
CHANNELS, HORIZON, STEPS = 4, 8, 10_000


def draw(panels: list[Axes]) -> None:
    covariance, closure, floors = panels
    A = DAMPING * np.array([[np.cos(TURN), -np.sin(TURN)], [np.sin(TURN), np.cos(TURN)]])
    C = np.outer(np.linspace(1, 0.4, CHANNELS), [1, 0])
    observations = simulate(A, C, STEPS, R=NOISE).query

    directions = np.arange(1, CHANNELS + 1)
    covariance.bar(directions, effective_dimension(observations).shares, 0.7, color=BLUE)
    covariance.set(xlabel="principal component", ylabel="share of variance", xticks=directions, ylim=(0, 1.05))
    covariance.set_title("The covariance of one frame")

    controls = estimate_closure(observations, HORIZON, past=HORIZON).controls()
    exact = closure_spectrum(A, C, HORIZON, R=NOISE, observation="query").correlations
    closure.plot(np.arange(len(exact)) + 1, exact, "o", color=RED, markersize=10, fillstyle="none", label="exact")
    controls.plot(closure).set_title("The closure, and two controls")

    bars = floors.bar(
        list(controls.ranks), list(controls.held_out_variance_floors.values()), 0.6, color=(BLUE, ORANGE, GREEN)
    )
    floors.bar_label(bars, fmt="{:.3f}")
    floors.set(ylabel="held-out error floor", ylim=(0, 1.1), title="What cannot be predicted")


PLATE = Plate(
    title="Figure 2. Covariance against closure",
    caption=f"The position of one damped oscillator, seen by {CHANNELS} noisy sensors for {STEPS:,} steps. (a) The "
    f"principal components of a frame. (b) The canonical correlations between {HORIZON} past and {HORIZON} future "
    "frames, from `estimate_closure`, with the exact ones as rings; and the same for shuffled frames and for "
    "independent noise of the same covariance. (c) The error floor of each, in the sensors' units.",
    layout="abc",
    draw=draw,
)
