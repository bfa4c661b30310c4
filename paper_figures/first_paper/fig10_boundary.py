from matplotlib.axes import Axes

from closure_theory.audit.coordinates import MIN_R2
from closure_theory.plots.style import BLUE, GREY, ORANGE
from paper_figures.marks import grouped, share_axis
from paper_figures.plate import Plate
from validation.claim import Runs
from validation.claims import recurrence_carry
from validation.claims._control import gap_closed
from validation.claims._world import values
from validation.claims.frame_observable import ARMS


def draw(panels: list[Axes], observable: Runs, carry: Runs) -> None:
    arms, lags = panels
    series = {
        f"weakest, {view.replace('_', ' ')}": [[min(run[view]["strengths"]) for run in observable[arm]] for arm in ARMS]
        for view in ("posterior", "open_loop")
    }
    returns = {"return": [gap_closed(observable, arm).mean(axis=1) for arm in ARMS]}
    grouped(arms, ["one reward", "value family", "reconstruction"], series | returns)
    arms.axhline(MIN_R2, color=GREY, linestyle=":", label="threshold for the rank")
    arms.set_title("A closure that one frame shows")
    share_axis(arms, "held-out R², or share of the return")

    for arm, colour in zip(recurrence_carry.ARMS, (ORANGE, BLUE), strict=True):
        lines = lags.plot(values(carry[arm], "r2_by_lag").T, color=colour, linewidth=1.2)
        lines[0].set_label(arm)
    lags.axvline(recurrence_carry.LAST_LAG, ymax=0.88, color=GREY, linestyle=":", label="lag judged")
    lags.set(xlabel="steps since the cue", title="A cue that is shown briefly")
    share_axis(lags, "held-out R² of the cue from [h, z]", columns=3)


PLATE = Plate(
    title="Figure 10. The boundary of the law",
    caption="The paper describes neither task, so both are ours. (a) Control of two oscillators whose state is in "
    "every frame, under three objectives: the R² of the closure's weakest direction, in the posterior and after "
    "steps with no observation, and the planner's return, where 0 is that of random actions and 1 that of the true "
    "dynamics. (b) How long the model keeps a cue, with a line for each seed.",
    layout="ab",
    draw=draw,
    claims=("frame-observable", "recurrence-carry"),
)
