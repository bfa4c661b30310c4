"""`closure predict`: what an objective would install, before any training."""

from pathlib import Path
from typing import Any

import click

from closure_theory.cli.data_options import COLUMNS_HELP, DataFile, columns_option, data_options
from closure_theory.cli.output import emit, output_options


@click.command("predict", epilog=COLUMNS_HELP)
@data_options("observations")
@columns_option("--targets", "What the auxiliary head predicts.  [default: nothing but reconstruction]")
@click.option(
    "--suggested",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Take the targets that `closure suggest --out` saved for this data file.",
)
@columns_option("--closure", "The coordinates to report on, supervised or not.  [default: the targets]")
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
    suggested: Path | None,
    closure: str | None,
    as_json: bool,
    plot: Path | None,
    **options: Any,
) -> None:
    """Predict what a latent trained on reconstruction and targets will hold."""
    if (targets and suggested) or not (targets or suggested or closure):
        raise click.UsageError("give --targets or --suggested; or --closure alone, for what reconstruction installs")
    if all(options[limit] is None for limit in ("width", "rate", "rate_cost")):
        raise click.UsageError("say what limits the latent: give --width, --rate or --rate-cost")
    import numpy as np

    from closure_theory.ceiling import load_targets, predict_allocation_from_data
    from closure_theory.data.matching import aligned
    from closure_theory.results import counted

    episodes = data.load(targets=targets, closure=closure)
    roles = {"observations": episodes.observations, **episodes.extra}
    if suggested is not None:
        saved = load_targets(suggested)
        pairs = zip(saved.targets, saved.valid, strict=True)
        roles["targets"] = [np.where(valid[:, None], rows, np.nan) for rows, valid in pairs]
    pieces = zip(*aligned(roles).values(), strict=True)
    usable = [np.all([np.isfinite(rows).all(axis=1) for rows in piece], axis=0) for piece in pieces]
    result = predict_allocation_from_data(
        episodes.observations,
        roles.get("targets"),
        closure=roles.get("closure"),
        valid=usable,
        names=episodes.names.get("targets" if closure is None else "closure"),
        **options,
    )
    missing = sum(int(np.count_nonzero(~rows)) for rows in usable)
    left_out = [f"Left out {counted(missing, 'step')} with no target or a missing value."] if missing else []
    emit(result, as_json=as_json, plot=plot, assumed=[*episodes.describe(), *left_out, ""])
