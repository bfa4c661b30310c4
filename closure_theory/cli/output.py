"""The output options and the printing that all subcommands share."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from closure_theory.results import Result

Command = TypeVar("Command", bound=Callable[..., Any])

_TERMINAL_ROWS = 30


def output_options(command: Command) -> Command:
    """Add --json and --plot, which reach the command as `as_json` and `plot`."""
    json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON, alone on stdout.")
    plot_option = click.option(
        "--plot", type=click.Path(dir_okay=False, path_type=Path), help="Save the plot here (.png, .pdf or .svg)."
    )
    return json_option(plot_option(command))


def emit(result: Result, *, as_json: bool, plot: Path | None, assumed: Sequence[str] = ()) -> None:
    """Print what was assumed about the input, then the result. With `as_json` the assumptions go to stderr."""
    if plot is not None:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(7.0, 4.4), layout="constrained")
        result.plot(figure.add_subplot())
        figure.savefig(plot, dpi=150)
    for line in assumed:
        click.echo(line, err=as_json)
    click.echo(json.dumps(result.to_dict(), allow_nan=False) if as_json else result.summary().text(_TERMINAL_ROWS))
