from matplotlib.axes import Axes

from closure_theory import plateau_test
from closure_theory.plots.style import BLUE, GREEN
from paper_figures.marks import column, predicted, seeds
from paper_figures.plate import Plate
from validation.claim import Runs
from validation.claims import categorical_rate
from validation.claims.plateau import WIDTHS, experiment


def draw(panels: list[Axes], plateau: Runs, rate: Runs) -> None:
    *sweeps, kinds = panels
    for ax, (arm, widths) in zip(sweeps, WIDTHS.items(), strict=True):
        setting = experiment(arm, 1)
        d, sweep = setting.head.targets, {width: plateau[arm, width] for width in widths}
        test = plateau_test(sweep, d, supervised=range(d), predicted=experiment(arm, d).prediction())
        outcome = f"flat up to width {test.plateau_end}" if arm == "end" else test.verdict
        test.plot(ax).set_title(f"d = {d}, {setting.testbed.distractors} distractors: {outcome}")
        ax.legend(loc="lower right")

    widths = categorical_rate.WIDTHS
    continuous, categorical = ([rate[latent, width] for width in widths] for latent in ("gaussian", "categorical"))
    predicted(kinds, widths, column(continuous, "predicted_rank")[:, 0], label="predicted, continuous")
    seeds(kinds, widths, column(continuous, "rank") - 0.05, BLUE, "continuous")
    seeds(kinds, widths, column(categorical, "rank") + 0.05, GREEN, "categorical", marker="^")
    kinds.set(xlabel="latent width", ylabel="installed rank", ylim=sweeps[1].get_ylim(), title="Rank against rate")
    kinds.legend(loc="lower right")


PLATE = Plate(
    title="Figure 7. Capacity",
    caption="A small RSSM on vector observations. (a, b) The paper's falsifier, as `plateau_test` applies it to a "
    "continuous latent; a dot is the median over seeds and a bar their range. (c) Our addition: with few distractors, "
    "reconstruction is predicted to run out of them and take up the rest of the closure. (d) Continuous against "
    "categorical variables, drawn slightly apart, under the objective of (b).",
    layout="ab;cd",
    draw=draw,
    claims=("plateau", "categorical-rate"),
)
