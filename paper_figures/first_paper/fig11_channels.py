import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from closure_theory import cheapest_channel
from closure_theory.plots.style import BLUE, GREEN, GREY, ORANGE
from paper_figures.plate import Plate

EPISODES, STEPS = 100, 12

_SETS = (
    ("all that the return depends on: the objective", GREY),
    ("the history with the actions: filtering", GREEN),
    ("the history: recurrence", ORANGE),
    ("the frame:\nreconstruction", BLUE),
)


def draw(panels: list[Axes]) -> None:
    nested, probed = panels
    for depth, (label, colour) in enumerate(_SETS):
        corner, size = np.array([0.01, 0.01]) + 0.04 * depth, np.array([0.98 - 0.08 * depth, 0.98 - 0.2 * depth])
        for face in ("white", (colour, 0.2)):
            nested.add_patch(Rectangle(tuple(corner), *size, facecolor=face, edgecolor=colour))
        nested.text(0.5, corner[1] + size[1] - 0.06, label, ha="center", va="top")
    nested.set_title("What each channel can reach")
    nested.set_axis_off()

    shown, actions, cue, unseen, *noise = np.random.default_rng(0).standard_normal((6, EPISODES, STEPS))
    cue, unseen = (np.repeat(draws[:, :1], STEPS, axis=1) for draws in (cue, unseen))
    frames = np.stack([shown + 0.1 * noise[0], cue * (np.arange(STEPS) == 0) + 0.05 * noise[1]], axis=-1)
    coordinates = np.stack([shown, cue, actions.cumsum(axis=1) - actions, unseen], axis=-1)
    found = cheapest_channel(frames, coordinates, actions=actions[..., None])
    found.plot(probed).set_title("The diagnostic on a toy task")
    probed.set_yticks(probed.get_yticks(), ["always\nshown", "shown\nonce", "sum of\nactions", "never\nshown"])
    probed.set_ylim(bottom=len(found.names) + 0.1)
    probed.legend(loc="lower right")


PLATE = Plate(
    title="Figure 11. The cheapest channel",
    caption="(a) The paper's nested sets, each with the means of training that is expected to install it. (b) Our "
    f"addition: `cheapest_channel` on {EPISODES} episodes of a toy task with one coordinate in each set. These are "
    "probes of the data, with their intervals, and no model is trained; the dotted line is the diagnostic's threshold.",
    layout="ab",
    draw=draw,
)
