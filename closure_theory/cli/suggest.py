"""`closure suggest`: the targets to train on, or what a family of values would span."""

from pathlib import Path
from typing import Any

import click

from closure_theory.cli.data_options import COLUMNS_HELP, DataFile, columns_option, data_options
from closure_theory.cli.output import emit, output_options
from closure_theory.defaults import SHARE


def _numbers(_context: click.Context, _option: click.Parameter, text: str | None) -> list[float] | None:
    return None if text is None else [click.FLOAT(part, _option) for part in text.split(",")]


@click.command("suggest", epilog=COLUMNS_HELP)
@click.option("--horizon", "-H", type=click.IntRange(min=1), required=True, help="How many future steps to predict.")
@click.option("--past", type=click.IntRange(min=1), help="How many steps are observed.  [default: as in estimate]")
@data_options("query", "actions", "observations", "rewards")
@columns_option("--latent", "A model's latent. The targets are then ranked by what it lacks.")
@click.option("--count", type=click.IntRange(min=1), help="How many targets.  [default: enough to reach --share]")
@click.option("--share", default=SHARE, help="The share of the predictable future to reach.")
@click.option(
    "--metric",
    type=click.Choice(["variance", "whitened"]),
    default="variance",
    help="Count the future in the query's own units, or all its directions alike.",
)
@click.option("--lift", type=click.Choice(["polynomial", "fourier"]), help="Read the past through these features.")
@click.option("--reduce", type=click.IntRange(min=1), help="Principal components a step.  [default: as in estimate]")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="Save the targets in this .npz file.")
@click.option(
    "--discounts",
    metavar="G1,G2,...",
    callback=_numbers,
    help="Suggest nothing; report how much of the closure the rewards' values at these discounts span.",
)
@click.option("--seed", "rng", type=click.IntRange(min=0), default=0, help="The seed of the closure's rank test.")
@output_options
def command(
    data: DataFile,
    horizon: int,
    latent: str | None,
    out: Path | None,
    discounts: list[float] | None,
    as_json: bool,
    plot: Path | None,
    **options: Any,
) -> None:
    """Suggest the auxiliary targets that give a latent most of the query's closure."""
    from closure_theory.ceiling import load_targets, suggest_targets, value_span_from_data

    if discounts is not None and (latent or out or options["count"]):
        raise click.UsageError("--discounts suggests no targets, so it takes no --latent, --count or --out")
    if out is not None and out.exists():
        try:
            load_targets(out)
        except ValueError as error:
            raise ValueError(f"--out replaces only earlier targets, and {error}") from None
    episodes = data.load(latent=latent)
    assumed = episodes.describe()
    if discounts is not None:
        shared = {name: options[name] for name in ("past", "lift", "reduce", "rng")}
        span = value_span_from_data(episodes, horizon, discounts, **shared)
        emit(span, as_json=as_json, plot=plot, assumed=[*assumed, ""])
        return
    result = suggest_targets(episodes, horizon, latent=episodes.extra.get("latent"), **options)
    if out is not None:
        result.save(out)
        assumed.append(f"Saved the targets in {out}.")
    emit(result, as_json=as_json, plot=plot, assumed=[*assumed, ""])
