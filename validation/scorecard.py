"""`python -m validation scorecard`: every verdict, computed from records."""

import json
from pathlib import Path
from typing import Any

import click
from tabulate import tabulate

from validation.claim import NAMES, RESULTS, Evidence, Finding, load_claim, load_evidence

Row = dict[str, Any]

_COLUMNS = ("claim", "paper", "measured", "verdict", "seeds")
_WIDTHS = (None, 36, 52, None, None)


def score(name: str, evidence: Evidence | None) -> Row:
    """The claim's row of the scorecard."""
    claim = load_claim(name)
    finding = claim.judge(evidence.runs) if evidence and claim.judge else Finding("not run", claim.not_run)
    return {
        "claim": name,
        "paper": claim.paper,
        "measured": finding.measured,
        "verdict": finding.verdict,
        "seeds": evidence.seeds if evidence else [],
        "preset": evidence.preset if evidence else None,
        "statement": claim.statement,
        "rule": claim.rule,
        "departures": claim.departures,
    }


def text(rows: list[Row]) -> str:
    return tabulate(map(_cells, rows), _COLUMNS, "simple_grid", maxcolwidths=_WIDTHS, disable_numparse=True)


def markdown(rows: list[Row]) -> str:
    """A page: the table, then each claim's statement, rule and departures."""
    cells = [[f"[{name}](#{name})", *(cell.replace("|", r"\|") for cell in rest)] for name, *rest in map(_cells, rows)]
    table = "\n".join(f"| {' | '.join(line)} |" for line in [_COLUMNS, ["---"] * len(_COLUMNS), *cells])
    parts = ["# Scorecard", "Written by `python -m validation scorecard --markdown` from the committed records.", table]
    for row in rows:
        parts += [f"## {row['claim']}", row["statement"]]
        parts += [f"**{field.capitalize()}.** {row[field]}" for field in ("rule", "departures") if row[field]]
    return "\n\n".join(parts)


def _cells(row: Row) -> list[str]:
    seeds = ", ".join(map(str, row["seeds"])) + (" (quick)" if row["preset"] == "quick" else "")
    return [*(row[column] for column in _COLUMNS[:-1]), seeds]


@click.command("scorecard")
@click.argument("claims", nargs=-1, type=click.Choice(NAMES), metavar="[CLAIM]...")
@click.option(
    "--results",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=RESULTS,
    help="The folder of records; by default the committed ones.",
)
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list.")
@click.option("--markdown", "as_markdown", is_flag=True, help="Print a Markdown page, with rules and departures.")
def command(claims: tuple[str, ...], results: Path, as_json: bool, as_markdown: bool) -> None:
    """Score the given claims, or all, with the paper's figure beside ours."""
    try:
        rows = [score(name, load_evidence(name, results)) for name in claims or NAMES]
    except (ValueError, OSError) as error:
        raise click.ClickException(str(error)) from None
    click.echo(json.dumps(rows, indent=1) if as_json else markdown(rows) if as_markdown else text(rows))
