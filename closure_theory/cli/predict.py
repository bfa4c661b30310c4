"""`closure predict`: what an objective would install, before any training."""

from pathlib import Path
from typing import Any

import click

from closure_theory.cli.data_options import COLUMNS_HELP, DataFile, columns_option, data_options
from closure_theory.cli.output import emit, output_options


@click.command("predict", epilog=COLUMNS_HELP)
@data_options("observations")
@columns_option("--targets", "What the auxiliary head predicts.  [default: nothing but reconstruction]")
@columns_option("--closure", "The coordinates to report on, supervised or not.  [default: the targets]")
@columns_option("--valid", "A column that is 0 at the steps to leave out.")
@click.option("--width", type=int, help="The number of dimensions of the latent.")
@click.option("--rate", type=float, help="The bits that the latent carries a step.")
@click.option("--rate-cost", type=float, help="The loss charged per nat, such as the weight of a KL term.")
@click.option("--weight", default=1.0, help="The weight of the targets' error, against 1 for reconstruction.")
@click.option(
    "--reduction",
    type=click.Choice(["sum", "mean"]),
    default="sum",
    help="Whether each squared error is summed or averaged over its columns.",
)
@click.option("--components", type=int, help="How many principal components compete.  [default: by the data's width]")
@output_options
def command(
    data: DataFile,
    targets: str | None,
    closure: str | None,
    valid: str | None,
    as_json: bool,
    plot: Path | None,
    **options: Any,
) -> None:
    """Predict what a latent trained on reconstruction and targets will hold."""
    if targets is None and closure is None:
        raise click.UsageError("give --targets, or --closure to see what reconstruction alone installs")
    if all(options[limit] is None for limit in ("width", "rate", "rate_cost")):
        raise click.UsageError("say what limits the latent: give --width, --rate or --rate-cost")
    import numpy as np

    from closure_theory.ceiling import predict_allocation_from_data
    from closure_theory.results import counted

    episodes = data.load(targets=targets, closure=closure, valid=valid)
    extra = episodes.extra
    usable = [
        np.all([np.isfinite(part).all(axis=1) for part in parts], axis=0)
        for parts in zip(episodes.observations, *extra.values(), strict=True)
    ]
    missing = sum(int(np.count_nonzero(~rows)) for rows in usable)
    if valid is not None:
        usable = [rows & marks.all(axis=1) for rows, marks in zip(usable, extra["valid"], strict=True)]
    result = predict_allocation_from_data(
        episodes.observations,
        extra.get("targets"),
        closure=extra.get("closure"),
        valid=usable,
        names=episodes.names["targets" if closure is None else "closure"],
        **options,
    )
    left_out = [f"Left out {counted(missing, 'step')} with a missing value."] if missing else []
    emit(result, as_json=as_json, plot=plot, assumed=[*episodes.describe(), *left_out])
