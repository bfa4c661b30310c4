import numpy as np
from matplotlib.axes import Axes

from closure_theory.plots.style import BLUE, GREEN, GREY, ORANGE
from paper_figures.marks import grouped, share_axis
from paper_figures.plate import Plate
from validation.claim import Runs
from validation.claims._world import BLOBS, values

_STEPS, _SHOWN = 60, (0, 15, 30, 45)
_NODES = {
    "frame": (0.1, 0.42, GREY),
    "latent z": (0.42, 0.42, BLUE),
    "recurrent\nstate h": (0.42, 0.86, GREY),
    "decoder:\nthe frame": (0.84, 0.86, GREY),
    "head:\nd coordinates": (0.84, 0.42, ORANGE),
    "linear probe:\nthe whole closure": (0.42, 0.07, GREEN),
}
_ARROWS = ((0, 1, "->"), (1, 2, "<->"), (1, 3, "->"), (2, 3, "->"), (1, 4, "->"), (1, 5, "->"))


def draw(panels: list[Axes], leakage: Runs) -> None:
    states = BLOBS.states(1, _STEPS)[0]
    panels[0].plot(states[:, : BLOBS.closure], linewidth=1.2)
    panels[0].set(xlabel="step", ylabel="coordinate", title="The closure, known by construction")
    _frames(panels[1], BLOBS.features(states)[list(_SHOWN)])
    _wiring(panels[2])
    _leakage(panels[3], leakage)


def _frames(ax: Axes, features: np.ndarray) -> None:
    is_closure = np.arange(BLOBS.coordinates) < BLOBS.closure
    rows = {"closure": features * is_closure, "distractor": features * ~is_closure, "frame": features}
    pictures = (np.array(list(rows.values())) @ BLOBS.basis).reshape(len(rows), -1, BLOBS.size, BLOBS.size)
    reach = np.quantile(np.abs(pictures), 0.995)
    for row, place in np.ndindex(pictures.shape[:2]):
        extent = (place - 0.47, place + 0.47, row + 0.47, row - 0.47)
        ax.imshow(pictures[row, place], "RdBu_r", vmin=-reach, vmax=reach, extent=extent)
    ax.set_xticks(range(len(_SHOWN)), map(str, _SHOWN))
    ax.set_yticks(range(len(rows)), rows, rotation=90, va="center")
    ax.set(xlim=(-0.5, len(_SHOWN) - 0.5), ylim=(len(rows) - 0.5, -0.5), xlabel="step", title="What the model sees")
    ax.grid(visible=False)


def _wiring(ax: Axes) -> None:
    nodes = [
        ax.text(x, y, text, ha="center", va="center", bbox={"boxstyle": "round", "fc": (colour, 0.2), "ec": colour})
        for text, (x, y, colour) in _NODES.items()
    ]
    for start, end, style in _ARROWS:
        arrow = {"arrowstyle": style, "patchA": nodes[start].get_bbox_patch(), "patchB": nodes[end].get_bbox_patch()}
        ax.annotate("", nodes[end].get_position(), nodes[start].get_position(), arrowprops=arrow)
    ax.set_title("The head and the probe read z alone")
    ax.set_axis_off()


def _leakage(ax: Axes, leakage: Runs) -> None:
    cells = {"slow closure": leakage[BLOBS.closure], "fast closure": leakage["fast"]}
    from_h = [[result["leakage"] for result in results] for results in cells.values()]
    series = {
        "from z": [values(results, "total_r2") for results in cells.values()],
        "from h": [values(results, "total_r2") for results in from_h],
        "what h adds to z": [values(results, "total_increment") for results in from_h],
    }
    grouped(ax, list(cells), series)
    share_axis(ax, "held-out R² of the closure", columns=3)
    ax.set_title("The leakage check")


PLATE = Plate(
    title="Figure 3. The instrument",
    caption="(a) One episode of the closure. (b) Its coordinates set the brightness of faint blobs, and a distractor "
    "covers the frame with stronger fields; all are on one colour scale. (c) A small RSSM, our substitute for the "
    "paper's DreamerV3, rebuilds the frame while a head predicts some of the coordinates. The probe is fitted after "
    "training, on fresh episodes. (d) What the probe reads when all coordinates are supervised, for the usual closure "
    "and for one that forgets its past quickly.",
    layout="ab;cd",
    draw=draw,
    claims=("leakage",),
)
