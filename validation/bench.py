"""`python -m validation bench`: run the benchmarks on one thread and print their table."""

import importlib
import os
import pkgutil
from collections.abc import Iterable

import click
from threadpoolctl import threadpool_limits

from validation import benchmarks
from validation.timing import Comparison

AREAS = [module.name for module in pkgutil.iter_modules(benchmarks.__path__)]
_COLUMNS = ("area", "case", "ours", "peer or baseline", "its time", "ratio", "note")


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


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
        return f"{text} ({'meets' if row.ratio >= row.target else '**misses**'} {round(row.target, 2):g}×)"
    return text if row.ratio >= 1 else f"{text} (**slower**)"


@click.command("bench")
@click.argument("areas", nargs=-1, type=click.Choice(AREAS))
def command(areas: tuple[str, ...]) -> None:
    """Time the given areas, or all, beside their peers, and print a Markdown table."""
    click.echo(f"{_line(_COLUMNS)}\n{_line(['---'] * len(_COLUMNS))}")
    # Libraries that load later, and child processes, read their thread count from here.
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"))
    for area in areas or AREAS:
        try:
            module = importlib.import_module(f"{benchmarks.__name__}.{area}")
            with threadpool_limits(1):
                for row in module.run():
                    ours, theirs = _duration(row.seconds), _duration(row.peer_seconds)
                    click.echo(_line([area, row.case, ours, row.peer or "", theirs, _ratio(row), row.note]))
        except ModuleNotFoundError as error:
            raise click.ClickException(f"{error}. The peers come with: pip install -e '.[dev,train,bench]'") from None
