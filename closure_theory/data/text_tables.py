"""CSV, TSV and whitespace tables, parsed by Arrow."""

import codecs
import contextlib
import functools
import re
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from closure_theory.data.roles import role_of
from closure_theory.data.text_layout import (
    MISSING,
    NUMBER,
    SPACES,
    TextLayout,
    find_layout,
    is_remark,
)
from closure_theory.numerics.checks import require_memory
from closure_theory.results import counted

_BLOCK = 2**26
_MOST_COLUMNS = 100_000
_SAMPLE_LINES, _SAMPLE_BYTES = 100, 2**16
_LINE = re.compile(rb"[^\r\n]*+(?:\r\n|\r|\n|$)")
_SUMMARY_ROW = re.compile(rb'[\s",;|]*(grand )?(totals?|sum|mean|average)\b', re.IGNORECASE)
# A number as people write it, with grouped digits, brackets, a currency or a percent sign.
_FORMATTED = re.compile(r"[-+−($€£]*\d{1,3}([,.'\s]\d{3})*([.,]\d+)?[-)%]?|[-+\d.]+d[-+]?\d+|\(\d+\.?\d*\)", re.I)
_PLAIN = r"^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"


def read_text_table(path: Path) -> tuple[pa.Table, list[str]]:
    """The table in a text file, which may be compressed, and notes on what was skipped."""
    data = _read_bytes(path)
    lines = _first_lines(data)
    if any(b"\0" in line for line in lines):
        raise ValueError("it is not UTF-8 text. Save a table as UTF-8, or give a binary file its usual extension")
    layout = find_layout([line.decode(errors="replace").rstrip("\r\n") for line in lines])
    start = sum(map(len, lines[: layout.first_row]))
    end, notes = _end_of_data(data)
    table = _parse(memoryview(data)[start:end], layout)
    names = layout.names or [f"column {index}" for index in range(layout.width)]
    columns = [
        _as_numbers(column, name, layout.decimal_mark) for name, column in zip(names, table.columns, strict=True)
    ]
    # A separator at the end of each line makes a last column with nothing in it.
    while pa.types.is_null(columns[-1].type) and not (layout.names and names[len(columns) - 1]):
        columns.pop()
    table, empty = _without_empty_rows(pa.Table.from_arrays(columns, names[: len(columns)]))
    return table, [*layout.notes, *notes, *empty]


def _read_bytes(path: Path) -> bytes:
    blocks: list[bytes] = []
    with pa.input_stream(str(path)) as stream:
        size = stream.size() if stream.seekable() else 0
        while True:
            require_memory(3 * max(size, len(blocks) * _BLOCK), "the text", "Save it as .npy, which is memory-mapped")
            blocks.append(stream.read(size or _BLOCK))
            if size or not blocks[-1]:
                return b"".join(blocks).removeprefix(codecs.BOM_UTF8)


def _first_lines(data: bytes) -> list[bytes]:
    """Enough lines to judge the layout by, however long the comments on top."""
    lines: list[bytes] = []
    content = size = 0
    for match in _LINE.finditer(data):
        line = match.group()
        if len(line) > 32 * _MOST_COLUMNS or len(lines) > 100 * _SAMPLE_LINES:
            raise ValueError(f"it is no table of up to {_MOST_COLUMNS:,} columns. Time must run down the rows")
        lines.append(line)
        if not is_remark(line.lstrip()[:20].decode(errors="replace")):
            content, size = content + 1, size + len(line)
        if content >= _SAMPLE_LINES or (content >= 8 and size > _SAMPLE_BYTES):
            break
    return lines


def _end_of_data(data: bytes) -> tuple[int, list[str]]:
    """Where the data stops: before a last row of totals, if there is one."""
    offset = max(0, len(data) - _SAMPLE_BYTES)
    tail = data[offset:].rstrip(b" \t\r\n,;|`")
    last = max(tail.rfind(b"\n"), tail.rfind(b"\r")) + 1
    label = _SUMMARY_ROW.match(tail, last)
    if label and label[2] not in tail[max(0, last - 2 * (len(tail) - last)) : last]:
        return offset + last, [f"skipped the last row, which is labelled {label[2].decode()!r}"]
    return len(data), []


def _parse(body: Any, layout: TextLayout) -> pa.Table:
    text = pa.py_buffer(_single_spaced(body) if layout.separator == SPACES else body)
    names = [str(index) for index in range(layout.width)]
    ragged = []

    def on_ragged_row(row: Any) -> str:
        if is_remark(row.text.replace(layout.separator, " ")):
            return "skip"
        ragged.append(row)
        return "error"

    def read(*, strict: bool) -> pa.Table:
        block_size = max(2**20, 1024 * layout.width)
        return csv.read_csv(
            text,
            csv.ReadOptions(column_names=names, use_threads=strict and len(text) > block_size, block_size=block_size),
            csv.ParseOptions(delimiter=layout.separator, invalid_row_handler=None if strict else on_ragged_row),
            csv.ConvertOptions(null_values=[""], strings_can_be_null=True, decimal_point=layout.decimal_mark),
        )

    # A regular table is read on all cores. Only on one does Arrow know the number of an irregular row.
    with contextlib.suppress(pa.ArrowInvalid):
        return read(strict=True)
    try:
        return read(strict=False)
    except pa.ArrowInvalid:
        if not ragged:
            raise
        found = f"{counted(ragged[0].actual_columns, 'cell')} and the others have {layout.width}"
        raise ValueError(f"data row {ragged[0].number} ({ragged[0].text[:60]!r}) has {found}") from None


def _single_spaced(body: Any) -> bytes:
    """The text with one space between cells and none at either end of a line."""
    codes, pieces = np.frombuffer(body, np.uint8), []
    for start in range(0, len(codes), _SAMPLE_BYTES):
        block = codes[start : start + _SAMPLE_BYTES]
        keep = (block != ord(" ")) & (block != ord("\t"))
        keep[1:] |= block[:-1] > ord(" ")
        keep[0] |= start > 0 and codes[start - 1] > ord(" ")
        pieces.append(block[keep].tobytes())
    text = b"".join(pieces).replace(b"\t", b" ").replace(b"\r", b"\n")
    return text.replace(b" \n", b"\n").rstrip(b" ")


def _as_numbers(column: pa.ChunkedArray, name: str, decimal_mark: str) -> pa.ChunkedArray:
    """A column that Arrow took for text, as numbers if that is what it mostly holds."""
    if pa.types.is_binary(column.type):
        column = pa.chunked_array([[cell and cell.decode(errors="replace") for cell in column.to_pylist()]])
    if not pa.types.is_string(column.type):
        return column
    import pyarrow.compute as pc

    column = pc.utf8_trim(column, ' \t"\u00a0')
    text = pc.utf8_lower(column)
    sample = [cell for cell in text.unique()[:200].to_pylist() if cell is not None and cell not in MISSING]
    if sample and set(sample) <= {"true", "false"}:
        text = pc.replace_substring(pc.replace_substring(text, "true", "1"), "false", "0")
    elif 2 * sum(bool(NUMBER.fullmatch(cell) or _FORMATTED.fullmatch(cell)) for cell in sample) < len(sample):
        return column
    absent, text = pc.is_in(text, pa.array(MISSING)), _plain(text, sample, decimal_mark)
    row = pc.index(pc.or_(absent, pc.match_substring_regex(text, _PLAIN)), False).as_py()
    if row >= 0:
        raise ValueError(
            f"data row {row + 1} has {column[row].as_py()[:40]!r} in the numeric column {name!r}. Write plain "
            f"numbers such as -1234{decimal_mark}5, and leave missing ones empty"
        )
    return pc.if_else(absent, "nan", text).cast(pa.float64())


def _plain(text: pa.ChunkedArray, sample: list[str], decimal_mark: str) -> pa.ChunkedArray:
    """Numbers with a plain minus sign and decimal point, and without the marks between thousands."""
    import pyarrow.compute as pc

    other = "." if decimal_mark == "," else ","
    # Alone, "1,234" could be a fraction; "1,234.5" in the same column settles it.
    settled = any(re.search(rf"[{other}]\d{{3}}[{decimal_mark}]", cell) for cell in sample)
    group = f"[ \u00a0\u202f'{other if settled else ''}]"
    text = pc.replace_substring(text, "−", "-")
    grouped = pc.match_substring_regex(text, rf"^[-+]?\d{{1,3}}({group}\d{{3}})+([{decimal_mark}]\d*)?$")
    text = pc.if_else(grouped, pc.replace_substring_regex(text, group, ""), text)
    return pc.replace_substring(pc.replace_substring(text, other, "!"), decimal_mark, ".")


def _without_empty_rows(table: pa.Table) -> tuple[pa.Table, list[str]]:
    """Rows of bare separators. A lost step would still have its time or episode; with neither, it may be one."""
    if not all(column.null_count for column in table.columns):
        return table, []
    import pyarrow.compute as pc

    filled = functools.reduce(pc.or_, (column.is_valid() for column in table.columns))
    if any(role_of(name) in ("time", "counter", "episode") for name in table.column_names):
        kept = table.filter(filled)
    else:
        kept = table[: pc.indices_nonzero(filled.combine_chunks())[-1].as_py() + 1]
    lost = len(kept) - pc.sum(filled).as_py()
    return kept, [f"read {counted(lost, 'row')} of empty cells as missing steps"] if lost else []
