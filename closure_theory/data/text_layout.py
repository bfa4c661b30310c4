"""Where the table is in a text file: its separator, decimal mark, header and first row."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from closure_theory.results import counted

Rows = list[list[str]]

_SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!")
MISSING = ("", "na", "n/a", "nan", "null", "none", "missing", "-", "--", "?", ".", "<na>", *_SPREADSHEET_ERRORS)
NUMBER = re.compile(r"[-+−]?((\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|inf|infinity|nan)", re.IGNORECASE)
SPACES = " "

_SEPARATORS = "\t;|,"
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_ROWS_TO_CONFIRM = 3


@dataclass(frozen=True)
class TextLayout:
    """`first_row` counts lines from 0. `names` is None when the file has no header."""

    separator: str
    decimal_mark: str
    width: int
    first_row: int
    names: list[str] | None
    notes: list[str]


def is_remark(line: str) -> bool:
    """Whether a line is blank, a comment or a code fence."""
    line = line.strip().lower()
    return not line or (line.startswith(("#", "%", "//", "```")) and not line.startswith(_SPREADSHEET_ERRORS))


def find_layout(lines: list[str]) -> TextLayout:
    """The layout, judged from the file's first lines."""
    content = [line for line in lines if not is_remark(line)]
    separator = _separator(content[len(content) // 2 :][-10:])
    rows = [_cells(line, separator) for line in lines]
    filled = [index for index, line in enumerate(lines) if not is_remark(line) and any(rows[index])]
    numeric = [index for index in filled if any(map(NUMBER.fullmatch, rows[index]))]
    if not numeric:
        raise ValueError("it has no rows of numbers")
    width = Counter(len(rows[index]) for index in numeric[::-1]).most_common(1)[0][0]
    first = _first_row(rows, filled, width)
    header = _header(lines[:first], separator, width)
    names = None if header is None else _names(lines[header], separator, width)
    skipped = sum(any(rows[index]) and index != header for index in range(first))
    notes = [f"skipped {counted(skipped, 'line')} above the data"] if skipped else []
    return TextLayout(separator, _decimal_mark(rows[first:], separator), width, first, names, notes)


def _cells(line: str, separator: str) -> list[str]:
    if '"' not in line:
        return line.split() if separator == SPACES else list(map(str.strip, line.split(separator)))
    line = " ".join(line.split()) if separator == SPACES else line
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _numbers(cells: list[str]) -> int:
    return len(list(filter(NUMBER.fullmatch, cells)))


def _separator(lines: list[str]) -> str:
    words = [line.split() for line in lines]
    only_numbers = len({len(row) for row in words}) == 1 and all(_numbers(row) == len(row) for row in words)
    for separator in _SEPARATORS:
        rows = [_cells(line, separator) for line in lines]
        if 2 * sum(len(row) > 1 and _numbers(row) > 0 for row in rows) >= len(rows) > 0:
            # Tabs mixed with spaces, or decimal commas between spaces, leave several numbers in a cell.
            merged = only_numbers and any(" " in cell for row in rows for cell in row)
            return SPACES if merged else separator
    return SPACES


def _first_row(rows: Rows, filled: list[int], width: int) -> int:
    """The first of several full rows in succession that hold values, not names or units."""

    def holds_values(index: int) -> bool:
        return len(rows[index]) == width and (any(map(NUMBER.fullmatch, rows[index])) or set(rows[index]) == {"NA"})

    data = [index for index in filled if holds_values(index)]
    later = [rows[index] for index in data[1:11]]
    numeric = [2 * _numbers(list(column)) > len(later) for column in zip(*later, strict=True)]

    def has_words(index: int) -> bool:
        cells = (cell for cell, is_numeric in zip(rows[index], numeric, strict=False) if is_numeric)
        return any(not NUMBER.fullmatch(cell) and cell.lower() not in MISSING for cell in cells)

    starts = (index for at, index in enumerate(filled) if all(map(holds_values, filled[at : at + _ROWS_TO_CONFIRM])))
    first = next(starts, data[0])
    # A damaged row near the top must be reported, not skipped as a title.
    if data[0] < first and not has_words(data[0]) and all(rows[data[0]]):
        first = data[0]
    # Names may be numbers too: pandas calls its columns 0, 1, 2 by default.
    labels = rows[first][1:] if rows[first][0] == "" else rows[first]
    counts = len(labels) > 1 and labels == [str(position) for position in range(len(labels))]
    has_header = any(len(rows[index]) == width and all(rows[index][1:]) for index in filled if index < first)
    return data[data.index(first) + 1] if later and not has_header and (counts or has_words(first)) else first


def _names(line: str, separator: str, width: int) -> list[str] | None:
    """The line as `width` names, if it can be read so."""
    names = _cells(line.lstrip("#%/ "), separator)
    if len(names) == width - 1 and separator in "\t " and line.startswith('"'):
        return ["", *names]  # R gives its row labels no name.
    if len(names) == width - 1 > 1 and separator != SPACES:
        return [*names, ""]  # Only the data rows end in a separator.
    return names[:width] if len(names) >= width and not any(names[width:]) else None


def _header(above: list[str], separator: str, width: int) -> int | None:
    """The line with the most distinct names. A title, a row of groups or a row of units has fewer."""
    candidates = {index: _names(line, separator, width) for index, line in enumerate(above)}
    scores = {
        index: (len({name for name in names if name.lower() not in ("", "-")}), not is_remark(above[index]))
        for index, names in candidates.items()
        if names and any(names)
    }
    if scores:
        best = [index for index, score in scores.items() if score == max(scores.values())]
        # Of equal lines, the names are above their units but below any details of the export.
        return best[-2] if len(best) > 1 and _are_units(candidates[best[-1]] or []) else best[-1]
    text = [line for line in above if not is_remark(line)]
    if text and (separator == "," or (separator != SPACES and separator in text[-1])):
        found = counted(len(_cells(text[-1], separator)), "name")
        raise ValueError(f"its header {text[-1][:60]!r} has {found} and its rows have {width} cells")
    return None


def _are_units(cells: list[str]) -> bool:
    unit = re.compile(r"[(\[].*[)\]]|.*[/°%^].*|-|[kcmnµ]?(s|m|g|V|A|N|W|Pa|Hz|Nm)|sec|min|h|rad|deg|rpm|bar|K|C|")
    return 2 * sum(bool(unit.fullmatch(cell)) for cell in cells) > len(cells)


def _decimal_mark(rows: Rows, separator: str) -> str:
    with_comma = [cell for row in rows for cell in row if "," in cell and NUMBER.fullmatch(cell)]
    # "1,234" alone could be either; it is left for the parser to refuse, unless semicolons tell.
    certain = separator == ";" or not all(map(_MAYBE_THOUSANDS.fullmatch, with_comma))
    return "," if with_comma and certain else "."
