from matplotlib.axes import Axes

from closure_theory.audit import minimal_width
from paper_figures.first_paper.fig08_planted_rank import widths_by_rank
from paper_figures.plate import Plate
from validation.claim import Runs
from validation.claims._world import values
from validation.claims.planted_rank import LIFTS, WIDTHS, sufficient_widths

LIFT, RANK = "cube", 3
_RULES = ("tolerance", "strict", "loose", "elbow")


def draw(panels: list[Axes], planted: Runs) -> None:
    curve, rules = panels
    rebuilt = {width: 1 - values(planted[LIFT, RANK, width], "reconstruction_error") for width in WIDTHS}
    minimal_width(rebuilt).plot(curve).set(ylabel="share of variance rebuilt", title=f"One curve: {LIFT}, rank {RANK}")
    curve.legend(loc="lower right", frameon=True, framealpha=1, edgecolor="none")
    widths_by_rank(rules, {rule: sufficient_widths(planted, rule)[LIFTS.index(LIFT)] for rule in _RULES})
    rules.set_title(f"Four rules on the {LIFT} family")


PLATE = Plate(
    title="Figure 13. A knee depends on its rule",
    caption="The runs of Figure 8. The paper does not define its rules, so these are those of `minimal_width`. (a) One "
    "curve, as the mean over seeds, with the width that each rule picks. (b) The width by planted rank, with the rules "
    "drawn slightly apart.",
    layout="ab",
    draw=draw,
    claims=("planted-rank",),
)
