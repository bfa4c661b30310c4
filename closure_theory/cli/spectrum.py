"""`closure spectrum`: the closure of a system given by its matrices."""

import dataclasses
from pathlib import Path

import click

from closure_theory.cli.output import emit, output_options


@click.command("spectrum")
@click.argument("file", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--horizon", "-H", type=float, required=True, metavar="H", help="Future steps: a whole number, or inf.")
@click.option("--dt", type=float, help="Read the matrices in continuous time, sampled at this step.")
@click.option("--observed", is_flag=True, help="Predict from the past of the query instead of from the state.")
@click.option("--example", is_flag=True, help="Use a bundled system: one sensor that sees three of six states.")
@output_options
def command(
    file: Path | None, horizon: float, dt: float | None, observed: bool, example: bool, as_json: bool, plot: Path | None
) -> None:
    """The closure of a linear system.

    FILE is a .mat, .npz or .json file with the matrices A and C of x' = A x + w, y = C x + v, and optionally
    B, D, E, Q = Cov w, R = Cov v and state_cov.
    """
    from closure_theory.data.system_files import EXAMPLE, load_system
    from closure_theory.spectrum import closure_spectrum

    if example == (file is not None):
        raise click.UsageError("give either a FILE or --example")
    system = load_system(file or EXAMPLE, dt=dt)
    if observed:
        system.arguments["observation"] = "query"
    spectrum = closure_spectrum(**system.arguments, H=horizon)
    emit(dataclasses.replace(spectrum, notes=system.notes + spectrum.notes), as_json=as_json, plot=plot)
