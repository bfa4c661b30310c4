from matplotlib.axes import Axes

from paper_figures.marks import column, grouped, share_axis
from paper_figures.plate import Plate
from validation.claim import Runs
from validation.claims._control import gap_closed
from validation.claims.suggested_targets import ARMS


def draw(panels: list[Axes], runs: Runs) -> None:
    held, earned = panels
    arms = [arm.replace(" ", "\n") for arm in ARMS]
    series = {
        label: [[run[view]["total_r2"] for run in runs[arm]] for arm in ARMS]
        for view, label in (("closure", "closure from z"), ("closure_with_h", "closure from [h, z]"))
    }
    grouped(held, arms, series | {"distractor from z": column((runs[arm] for arm in ARMS), "distractor_r2")})
    held.set_title("What the model holds")
    share_axis(held)
    grouped(earned, arms, {"return": [gap_closed(runs, arm).mean(axis=1) for arm in ARMS]})
    earned.set(ylabel="return", title="What planning with it earns")


PLATE = Plate(
    title="Training on suggested targets",
    caption="Control of two faint oscillators among distractors. The model predicts the reward and the targets that "
    "`suggest_targets` finds in the logs; the reward alone; the reward at the weight of all those targets; or the "
    "reward and as many random targets. The claim judges (a), and (b) is only reported: there 0 is the return of "
    "random actions and 1 that of the true dynamics.",
    layout="ab",
    draw=draw,
    claims=("suggested-targets",),
)
