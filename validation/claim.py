"""What a claim is, and how its verdict follows from records."""

import dataclasses
import importlib
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from closure_train.records import Cell, read_record
from validation import claims

Verdict = Literal["reproduced", "partly", "not reproduced", "not run"]
# For each label of the claim's cells, the task's results in the order of the seeds.
Runs = Mapping[Any, list[dict[str, Any]]]

RESULTS = Path(__file__).parent / "results"
PRESETS = ("full", "quick")
NAMES = sorted(m.name.replace("_", "-") for m in pkgutil.iter_modules(claims.__path__) if not m.name.startswith("_"))


@dataclass(frozen=True)
class Finding:
    """A verdict, and what was measured, in a line."""

    verdict: Verdict
    measured: str


@dataclass(frozen=True)
class Claim:
    """A statement that training runs can refute.

    Args:
        statement: What is claimed, and where in which paper.
        paper: The paper's figure, in a line.
        rule: When the claim counts as reproduced, or as partly so. It is written before the runs.
        cells: For a preset, the cells by label. Seeds are filled in later.
        judge: Applies the rule to the results.
        departures: How the set-up differs from the paper's.
        not_run: Why the claim cannot be run, for one without cells.
    """

    statement: str
    paper: str
    rule: str = ""
    cells: Callable[[str], Mapping[Any, Cell]] = lambda preset: {}
    judge: Callable[[Runs], Finding] | None = None
    departures: str = ""
    not_run: str = "no records"


@dataclass(frozen=True)
class Evidence:
    """The results of a claim at one preset, on the seeds for which every cell has a record."""

    preset: str
    seeds: list[int]
    runs: Runs


def graded(essential: bool, *others: bool) -> Verdict:
    """The usual rule: nothing without the essential condition, and only "partly" without all the others."""
    return "not reproduced" if not essential else "reproduced" if all(others) else "partly"


def load_claim(name: str) -> Claim:
    return importlib.import_module(f"{claims.__name__}.{name.replace('-', '_')}").CLAIM


def with_seed(cell: Cell, seed: int) -> Cell:
    return dataclasses.replace(cell, seed=seed)


def load_evidence(
    name: str, folder: Path = RESULTS, *, preset: str | None = None, seeds: list[int] | None = None
) -> Evidence | None:
    """The claim's results in `folder`, or None. Unless told, the full preset if it is there, and all its seeds."""
    for candidate in [preset] if preset else PRESETS:
        cells = load_claim(name).cells(candidate)
        if not cells:
            continue
        stem = next(iter(cells.values())).key.rpartition("-")[0]
        endings = (path.stem.removeprefix(f"{stem}-") for path in folder.glob(f"{stem}-*.json"))
        complete = {}
        for seed in seeds or sorted(int(ending) for ending in endings if ending.isdecimal()):
            records = {label: read_record(with_seed(cell, seed), folder) for label, cell in cells.items()}
            results = {label: record["result"] for label, record in records.items() if record is not None}
            if len(results) == len(cells):
                complete[seed] = results
        if complete:
            runs = {label: [results[label] for results in complete.values()] for label in cells}
            return Evidence(candidate, list(complete), runs)
    return None
