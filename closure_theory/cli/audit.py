"""`closure audit`: what a logged latent holds of the closure."""

import dataclasses
from pathlib import Path
from typing import Any

import click

from closure_theory.cli.data_options import COLUMNS_HELP, DataFile, columns_option, data_options
from closure_theory.cli.output import emit, output_options
from closure_theory.defaults import ALPHA, FOLDS, MIN_R2, SPLITS


def _page_path(context: click.Context, parameter: click.Parameter, path: Path | None) -> Path | None:
    # The suffix keeps a slip on the command line from overwriting data.
    if path is not None and (path.suffix.lower() not in (".html", ".htm") or not path.parent.is_dir()):
        raise click.BadParameter(f"must be an .html file in a folder that exists, found {path}")
    return path


@click.command("audit", epilog=COLUMNS_HELP)
@columns_option("--latent", "The latent to audit.", required=True)
@columns_option("--closure", "The true coordinates of the closure. Without them, --horizon estimates a closure.")
@columns_option("--recurrent", "A recurrent state, to measure what bypasses the latent.")
@click.option(
    "--null",
    "nulls",
    metavar="COLS",
    multiple=True,
    help="The latent of a model trained without the objective. Give two or more for the paper's count.",
)
@click.option("--horizon", "-H", type=click.IntRange(min=1), help="Estimate the closure of this many future steps.")
@click.option("--past", type=click.IntRange(min=1), help="The number of observed steps in that estimate.")
@data_options("query", "actions", "observations")
@click.option("--nonlinear", is_flag=True, help="Also run a probe with one hidden layer.")
@click.option("--min-r2", default=MIN_R2, help="The held-out R² that a direction needs in order to count.")
@click.option("--alpha", default=ALPHA, help="The p-value that it needs.")
@click.option(
    "--split",
    type=click.Choice(SPLITS),
    default="auto",
    help="Hold out whole episodes or blocks of time.",
)
@click.option("--folds", default=FOLDS, help="How many parts the data are cut into.")
@click.option("--gap", type=int, help="The steps dropped between blocks.  [default: the closure's memory]")
@click.option("--seed", "rng", type=click.IntRange(min=0), default=0, help="The seed of the split and the baseline.")
@click.option(
    "--report",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=_page_path,
    help="Write a self-contained .html page with the verdict, the plots and every setting.",
)
@output_options
def command(
    data: DataFile,
    latent: str,
    closure: str | None,
    recurrent: str | None,
    nulls: tuple[str, ...],
    horizon: int | None,
    past: int | None,
    nonlinear: bool,
    report: Path | None,
    as_json: bool,
    plot: Path | None,
    **options: Any,
) -> None:
    """Audit what a latent in DATA_FILE holds of the closure.

    DATA_FILE is any file or folder that `closure estimate` reads.
    """
    from closure_theory.audit import audit_latent

    if (closure is None) == (horizon is None):
        raise click.UsageError("Give either --closure with the true coordinates, or --horizon to estimate them.")
    if closure is not None and (past or any(data.choices[role] for role in ("query", "observations", "actions"))):
        raise click.UsageError("--past, --query, --observations and --actions go with --horizon, not with --closure.")
    if len(nulls) == 1:
        raise click.UsageError("Give --null at least twice: one run has no spread.")
    null_roles = {f"null {index + 1}": columns for index, columns in enumerate(nulls)}
    known = {"closure": closure, "observations": "none", "actions": "none"} if closure else {}
    episodes = data.load(latent=latent, recurrent=recurrent, **null_roles, **known)
    if horizon is None:
        options |= {"closure": episodes.extra["closure"], "names": episodes.names["closure"]}
    else:
        from closure_theory.estimate import estimate_closure

        estimate = estimate_closure(episodes, horizon, past=past, rng=options["rng"])
        options |= {"closure": estimate, "observations": episodes}
    null_runs = [audit_latent(episodes.extra[role], **options) for role in null_roles] or None
    state = episodes.extra.get("recurrent")
    audit = audit_latent(episodes.extra["latent"], recurrent=state, null_runs=null_runs, nonlinear=nonlinear, **options)
    if report is not None:
        columns = {"latent": latent, "closure": closure, "recurrent": recurrent, **null_roles, **data.choices}
        settings = {"file": data.path, **columns, "horizon": horizon, "past": past, "seed": options["rng"]}
        dataclasses.replace(audit, notes=(*episodes.describe(), *audit.notes)).save_report(report, settings=settings)
    emit(audit, as_json=as_json, plot=plot, assumed=[*episodes.describe(), ""])
