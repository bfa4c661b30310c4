"""`python -m validation bench`: run the benchmarks on one thread and print their table."""

import dataclasses
import importlib
import json
import pkgutil
from collections.abc import Iterable
from pathlib import Path

import click
from tabulate import tabulate
from threadpoolctl import threadpool_limits

from validation import benchmarks
from validation.timing import Comparison

AREAS = [module.name for module in pkgutil.iter_modules(benchmarks.__path__)]


def table(rows: Iterable[Comparison]) -> str:
    """The rows as a Markdown table, with missed targets and losses marked."""
    cells = [
        [row.case, _duration(row.seconds), row.peer, _duration(row.peer_seconds), _ratio(row), row.note] for row in rows
    ]
    return tabulate(cells, ["case", "ours", "peer", "peer's time", "ratio", "note"], "github", disable_numparse=True)


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    unit, size = ("s", 1.0) if seconds >= 0.9995 else ("ms", 1e-3) if seconds >= 0.9995e-3 else ("µs", 1e-6)
    return f"{seconds / size:.3g} {unit}"


def _ratio(row: Comparison) -> str:
    if row.ratio is None:
        return ""
    text = f"{row.ratio:,.0f}×" if row.ratio >= 100 else f"{row.ratio:.3g}×"
    if row.target is not None:
        return f"{text} ({'meets' if row.ratio >= row.target else '**misses**'} {row.target:.2g}×)"
    return text if row.ratio >= 1 else f"{text} (**slower**)"


@click.command("bench")
@click.argument("areas", nargs=-1, type=click.Choice(AREAS))
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="Also save each area's rows here.")
def command(areas: tuple[str, ...], out: Path | None) -> None:
    """Time the given areas, or all, beside their peers."""
    for area in areas or AREAS:
        module = importlib.import_module(f"{benchmarks.__name__}.{area}")
        with threadpool_limits(1):
            rows = list(module.run())
        click.echo(f"### {area}\n\n{table(rows)}\n")
        if out is not None:
            out.mkdir(parents=True, exist_ok=True)
            (out / f"{area}.json").write_text(json.dumps([dataclasses.asdict(row) for row in rows], indent=1) + "\n")
