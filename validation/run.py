"""`python -m validation run`: train the cells of some claims, and score them."""

from pathlib import Path

import click

from validation.claim import NAMES, PRESETS, load_claim, load_evidence, with_seed
from validation.scorecard import score, text


def _seeds(context: click.Context, parameter: click.Parameter, value: str) -> list[int]:
    parts = value.replace(",", " ").split()
    if not parts or not all(part.isdecimal() for part in parts):
        raise click.BadParameter(f"expected whole numbers such as 1,2,3, found {value!r}")
    return sorted({int(part) for part in parts})


@click.command("run", epilog=f"Claims: {', '.join(NAMES)}.")
@click.argument("claims", nargs=-1, required=True, type=click.Choice(NAMES), metavar="CLAIM...")
@click.option("--seeds", default="1,2,3", show_default=True, callback=_seeds, help="Separated by commas.")
@click.option("--preset", type=click.Choice(PRESETS), default="quick", show_default=True)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="runs",
    show_default=True,
    help="The folder of records. Cells that it already holds are not run again.",
)
@click.option("--workers", type=click.IntRange(min=1), help="Processes to train in; by default one a core.")
def command(claims: tuple[str, ...], seeds: list[int], preset: str, out: Path, workers: int | None) -> None:
    """Train what the given claims need, and print their verdicts."""
    from closure_train.cells import run_cells

    cells = [with_seed(c, seed) for name in claims for c in load_claim(name).cells(preset).values() for seed in seeds]
    try:
        failures = run_cells(cells, out, workers=workers).failures
        rows = [score(name, load_evidence(name, out, preset=preset, seeds=seeds)) for name in claims]
    except (ValueError, OSError) as error:
        raise click.ClickException(str(error)) from None
    click.echo(text(rows))
    if failures:
        key, trace = next(iter(failures.items()))
        raise click.ClickException(f"{len(failures)} cells failed, the first of them {key}:\n{trace}")
