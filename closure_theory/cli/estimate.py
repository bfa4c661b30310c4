"""`closure estimate`: the closure of logged trajectories."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from closure_theory.cli.data_options import COLUMNS_HELP, DataFile, data_options
from closure_theory.cli.output import emit, output_options
from closure_theory.defaults import ALPHA, CONDITIONS, SHARE
from closure_theory.results import Result, Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LIFTS = click.Choice(["polynomial", "fourier", "one-hot"])


@dataclass(frozen=True, eq=False, repr=False)
class _WithChecks(Result):
    """The estimate, whose dictionary also holds the checks that were asked for."""

    estimate: Result
    checks: Mapping[str, Result]

    def summary(self) -> Summary:
        return self.estimate.summary()

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        return self.estimate.plot(ax)

    def to_dict(self) -> dict[str, Any]:
        return self.estimate.to_dict() | {name: check.to_dict() for name, check in self.checks.items()}


@click.command("estimate", epilog=COLUMNS_HELP)
@click.option("--horizon", "-H", type=click.IntRange(min=1), required=True, help="The number of future steps.")
@click.option(
    "--past", type=click.IntRange(min=1), help="The number of observed steps.  [default: the horizon, from 10 to 50]"
)
@data_options("query", "actions", "observations", "rewards")
@click.option(
    "--condition",
    type=click.Choice(CONDITIONS),
    default="auto",
    help="Given the actions, or under the policy that chose them; auto is the first unless feedback rules it out.",
)
@click.option("--share", default=SHARE, help="The share of predictable variance for the needed dimension.")
@click.option("--alpha", default=ALPHA, help="The chance of counting a direction that is not there.")
@click.option("--lift", type=_LIFTS, help="Nonlinear features of each observation.")
@click.option("--query-lift", type=_LIFTS, help="Nonlinear features of the query.")
@click.option(
    "--reduce",
    type=click.IntRange(min=1),
    help="Keep this many principal components of each step.  [default: 32 from 1,024 columns up]",
)
@click.option("--keep-counters", is_flag=True, help="Use chosen columns even if they look like counters or dates.")
@click.option("--sweep", is_flag=True, help="Also show how the counts move with the horizon.")
@click.option("--controls", is_flag=True, help="Also run shuffled and independent data, whose rank should be 0.")
@click.option("--seed", "rng", type=click.IntRange(min=0), default=0, help="The seed of the rank test and lifts.")
@output_options
def command(
    data: DataFile, horizon: int, sweep: bool, controls: bool, as_json: bool, plot: Path | None, **options: Any
) -> None:
    """Estimate the closure of the trajectories in DATA_FILE.

    DATA_FILE is a table (CSV, TSV, whitespace, Parquet), a file of arrays (.npy, .npz, .mat, HDF5), a Minari
    dataset, a Dreamer replay folder, or a folder with one file for each episode.
    """
    from closure_theory.estimate import estimate_closure

    episodes = data.load()
    try:
        estimate = estimate_closure(episodes, horizon, **options)
        checks: dict[str, Result] = {"sweep": estimate.sweep()} if sweep else {}
        checks |= {"controls": estimate.controls(options["rng"])} if controls else {}
    except ValueError as error:
        # The cause is often in how the file was read.
        raise ValueError("\n  ".join([str(error), *episodes.describe()])) from error
    emit(_WithChecks(estimate, checks), as_json=as_json, plot=plot, assumed=[*episodes.describe(), ""])
    for check in [] if as_json else checks.values():
        emit(check, as_json=False, plot=None, assumed=[""])
