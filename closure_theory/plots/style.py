"""One colour-blind-safe look for every plot, applied per axes so that users' settings stay as they are."""

from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

# The Okabe-Ito palette.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY, YELLOW, GREY = PALETTE = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
    "#F0E442",
    "#777777",
)


def styled_axes(ax: Axes | None = None, *, integer_x: bool = False) -> Axes:
    """`ax`, or the axes of a new figure, in the project's style."""
    if ax is None:
        ax = plt.subplots(figsize=(6.4, 4.0), layout="constrained")[1]
    if not ax.has_data():
        ax.set_prop_cycle(color=PALETTE)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.25, linewidth=0.5)
    ax.set_axisbelow(True)
    if integer_x:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return ax


def literal(text: object) -> str:
    """A user's text as a label that matplotlib neither parses as mathematics nor hides from the legend."""
    label = str(text).replace("$", r"\$")
    return f" {label}" if label.startswith("_") else label
