"""A cell is one seeded computation; its record is a small JSON file named after its configuration."""

import functools
import hashlib
import json
import platform
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import metadata
from os import PathLike
from pathlib import Path
from typing import Any

from closure_theory import __version__
from closure_theory.results import to_plain
from closure_train.storage import FORMAT_VERSION, check_format, replacing

Record = dict[str, Any]

_DIGITS = 5


@dataclass(frozen=True, eq=False)
class Cell:
    """One unit of a sweep.

    Args:
        task: "module:function". Workers import it and call `function(config, seed)`, which returns a dictionary.
            A function of a script or a notebook is "__main__:function".
        config: Everything besides the seed that decides the result. Dataclasses arrive as dictionaries.
        seed: The seed.
        group: Cells of one task and group may be computed together. Their task is then always called with
            lists, as `function(configs, seeds)`, and returns a list.
    """

    task: str
    config: Any
    seed: int = 0
    group: str | None = None

    @functools.cached_property
    def identity(self) -> dict[str, Any]:
        return to_plain({"task": self.task, "config": self.config, "seed": self.seed})

    @functools.cached_property
    def key(self) -> str:
        """The name of the record. It does not depend on the order of keys, or on writing 8 or 8.0."""
        canonical = json.loads(json.dumps(self.identity["config"]), parse_int=float)
        digest = hashlib.sha256(json.dumps([self.task, canonical], sort_keys=True).encode()).hexdigest()
        return f"{self.task.rpartition(':')[2]}-{digest[:16]}-{self.seed}"


def read_record(cell: Cell, folder: str | PathLike[str]) -> Record | None:
    """The cell's record, or None if it has not finished. The task's return is under "result"."""
    path = Path(folder, f"{cell.key}.json")
    if not path.exists():
        return None
    try:
        record = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is damaged ({error}); delete it to run its cell again") from None
    check_format(record, path, "record")
    return record


def make_record(cell: Cell, result: Mapping[str, Any], cpu_seconds: float) -> Record:
    """The record of a finished cell, with its numbers rounded to five significant digits."""
    measured = json.loads(
        json.dumps(to_plain({"cpu_seconds": cpu_seconds, "result": result})),
        parse_float=lambda text: float(f"{float(text):.{_DIGITS}g}"),
    )
    return {"format_version": FORMAT_VERSION, **cell.identity, "versions": _versions(), **measured}


def write_record(cell: Cell, record: Record, folder: str | PathLike[str]) -> None:
    with replacing(Path(folder, f"{cell.key}.json")) as scratch:
        scratch.write_text(json.dumps(record, separators=(",", ":")) + "\n")


@functools.cache
def _versions() -> dict[str, str]:
    found = {name: next(iter(metadata.distributions(name=name)), None) for name in ("numpy", "scipy", "torch")}
    libraries = {name: package.version for name, package in found.items() if package is not None}
    return {"python": platform.python_version(), "closure-theory": __version__, **libraries}
