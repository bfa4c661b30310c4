"""What every result shares: a text view, a notebook view and a plain dictionary."""

import dataclasses
import html
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SHORT_VIEW_ROWS = 12


@dataclass(frozen=True)
class Summary:
    """A result in words: a title, one table given by column, notes, and a one-line verdict."""

    title: str
    table: Mapping[str, Any]
    verdict: str
    notes: Sequence[str] = ()

    def text(self, max_rows: int = _SHORT_VIEW_ROWS) -> str:
        table, notes = self._table_and_notes("simple", max_rows)
        return "\n".join(part for part in (self.title, table, *notes, self.verdict) if part)

    def html(self, max_rows: int = _SHORT_VIEW_ROWS) -> str:
        table, notes = self._table_and_notes("html", max_rows)
        small_print = "".join(f"<div><small>{html.escape(note)}</small></div>" for note in notes)
        return f"<div><b>{html.escape(self.title)}</b><p>{html.escape(self.verdict)}</p>{table}{small_print}</div>"

    def _table_and_notes(self, style: str, max_rows: int) -> tuple[str, list[str]]:
        from tabulate import tabulate

        length = max(map(len, self.table.values()), default=0)
        if not length:
            return "", list(self.notes)
        columns = {name: list(values[:max_rows]) for name, values in self.table.items()}
        # A column named "007" or "1e3" is a name, not a number.
        text_columns = [i for i, values in enumerate(columns.values()) if any(isinstance(v, str) for v in values)]
        table = tabulate(columns, "keys", tablefmt=style, floatfmt=".4g", disable_numparse=text_columns)
        cut = [f"({length - max_rows} more rows)"] if length > max_rows else []
        return str(table), [*cut, *self.notes]


class Result(ABC):
    """Base of all results. Declare a subclass with `@dataclass(frozen=True, eq=False, repr=False)`.

    `to_dict` holds every field but those with a leading underscore or `field(repr=False)`, and the
    properties that `_derived` names.
    """

    _derived: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def summary(self) -> Summary:
        """The table and verdict behind the text and notebook views."""

    @abstractmethod
    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the result on `ax`, or on a new figure, and return the axes."""

    def to_dict(self) -> dict[str, Any]:
        """The result as strict JSON types: NaN becomes None, and infinities "inf" and "-inf"."""
        values = _shown_fields(self) | {name: getattr(self, name) for name in self._derived}
        return {**to_plain(values), "verdict": to_plain(values.get("verdict", self.summary().verdict))}

    def __repr__(self) -> str:
        return self.summary().text()

    def _repr_html_(self) -> str:
        return self.summary().html()


def _shown_fields(instance: Any) -> dict[str, Any]:
    fields = dataclasses.fields(instance)
    return {f.name: getattr(instance, f.name) for f in fields if f.repr and not f.name.startswith("_")}


def to_plain(value: Any) -> Any:
    """Arrays, dataclasses and results as the lists, dictionaries and numbers that strict JSON allows."""
    if isinstance(value, Result):
        return value.to_dict()
    if isinstance(value, np.ndarray | np.generic):
        return to_plain(value.tolist())
    if dataclasses.is_dataclass(value):
        return to_plain(_shown_fields(value))
    if isinstance(value, Mapping):
        return {str(key): to_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [to_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


def counted(number: int, noun: str) -> str:
    """'1 direction', '2 directions'."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
