"""Tables as logs: text, Parquet, Arrow files and data frames."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from closure_theory.data.arrays import reading
from closure_theory.data.frames import JPEG_START, decode_frames
from closure_theory.data.log import Log
from closure_theory.data.text_tables import read_text_table
from closure_theory.numerics.checks import require_memory


def read_table(path: Path) -> Log:
    """A Parquet, Arrow or text table, by its extension."""
    notes: list[str] = []
    with reading(path):
        if path.suffix.lower() in (".parquet", ".pq"):
            from pyarrow.parquet import ParquetFile

            with ParquetFile(path) as file:
                require_memory(16 * file.metadata.num_rows * file.metadata.num_columns, "the table")
                table = file.read()
        elif path.suffix.lower() in (".arrow", ".feather"):
            table = pa.ipc.open_file(pa.memory_map(str(path))).read_all()
        else:
            table, notes = read_text_table(path)
    return table_log(table, str(path), notes)


def read_frame(frame: Any) -> Log:
    """A pandas or Polars data frame, or an Arrow table."""
    with reading("the data frame"):
        table = pa.table(frame)
    return table_log(table, "the data frame", [])


def table_log(table: pa.Table, source: str, notes: list[str]) -> Log:
    """One key a column. Fields of a struct become "struct/field", and a repeated name gains ".1", ".2"."""
    if not len(table):
        raise ValueError(f"{source} has no rows")
    columns: dict[str, pa.ChunkedArray] = {}
    seen: Counter[str] = Counter()

    def add(name: str, column: pa.ChunkedArray) -> None:
        if pa.types.is_struct(column.type):
            for field, child in zip(column.type, column.flatten(), strict=True):
                add(f"{name}/{field.name}", child)
        else:
            columns[f"{name}.{seen[name]}" if seen[name] else name] = column
            seen[name] += 1

    for position, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        add(name or f"unnamed {position}", column)

    def fetch(key: str) -> NDArray[Any]:
        with reading(f"{key!r} in {source}"):
            return _to_numpy(columns[key])

    return Log(source, list(columns), fetch, np.array([len(table)]), list(columns), notes, is_table=True)


def _to_numpy(column: pa.ChunkedArray) -> NDArray[Any]:
    kind, types = column.type, pa.types
    if (types.is_integer(kind) or types.is_floating(kind)) and not column.null_count:
        # Arrow's own conversion imports pandas, which takes longer than reading most files.
        chunks = [np.from_dlpack(chunk) for chunk in column.chunks]
        return chunks[0] if len(chunks) == 1 else np.concatenate(chunks)
    if (types.is_timestamp(kind) or types.is_date32(kind)) and not column.null_count:
        stored, unit = (pa.int32(), "D") if types.is_date32(kind) else (pa.int64(), kind.unit)
        return _to_numpy(pa.chunked_array([chunk.view(stored) for chunk in column.chunks])).astype(f"M8[{unit}]")
    if types.is_dictionary(kind):
        return _to_numpy(column.cast(kind.value_type))
    if types.is_boolean(kind):
        return _to_numpy(column.cast(pa.uint8()))
    if types.is_null(kind) or types.is_decimal(kind):
        return _to_numpy(column.cast(pa.float64()))
    if types.is_time(kind):
        return column.cast(pa.time64("us")).cast(pa.int64()).cast(pa.duration("us")).to_numpy()
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        import pyarrow.compute as pc

        if not column.null_count and len(pc.list_value_length(column).unique()) == 1:
            values = _to_numpy(pc.list_flatten(column))
            return values.reshape(len(column), len(values) // len(column), *values.shape[1:])
    if types.is_binary(kind) and (column[0].as_py() or b"").startswith(JPEG_START):
        return decode_frames(column.to_pylist())
    return np.array(column.to_pylist(), object) if types.is_string(kind) else column.to_numpy()
