"""The engine's lazy tables, with the Arrow types that their rows came in."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from stipule import _native
from stipule.options import ArrowStream
from stipule.results import Rows

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

Records = Iterable[Mapping[str, Any]] | Mapping[str, Sequence[Any]]


@dataclass(eq=False)
class Frame:
    native: _native.Frame
    # SQL has one kind of text and one time zone, so Arrow's finer types are put back on the way out.
    types: pa.Schema | None = None
    known_schema: pa.Schema | None = None  # Edits pass it on, since finding it takes a query.

    @staticmethod
    def from_arrow(source: ArrowStream) -> Frame:
        import pyarrow as pa

        reader = pa.RecordBatchReader.from_stream(source)
        return Frame(_native.Frame.from_arrow(reader), reader.schema)

    @staticmethod
    def from_records(records: Records, names: Sequence[str] = ()) -> Frame:
        """`names` are the columns of a table that has no rows."""
        import pyarrow as pa

        if not isinstance(records, Mapping):
            rows = list(records)
            names = list(dict.fromkeys(name for row in rows for name in row)) or names
            records = {name: [row.get(name) for row in rows] for name in names}
        return Frame.from_arrow(pa.table(dict(records)))

    def derive(self, native: _native.Frame) -> Frame:
        return Frame(native, self.types)

    def without_types(self) -> Frame:
        return Frame(self.native)

    def columns(self) -> list[str]:
        return [name for name, _, _, _ in self.native.columns()]

    def schema(self) -> pa.Schema:
        if self.known_schema is None:
            self.known_schema = self.derive(self.native.limit(0, 0)).to_arrow().schema
        return self.known_schema

    def to_arrow(self) -> pa.Table:
        with Rows(self.native.rows()) as rows:
            return self.conformed(rows.read_all())

    def conformed(self, table: pa.Table) -> pa.Table:
        import pyarrow as pa

        if self.types is None:
            return table
        for position, name in enumerate(table.column_names):
            if name in self.types.names:
                field = self.types.field(name)
                column = _as_type(table.column(position), field.type)
                field = pa.field(name, column.type, field.nullable or column.null_count > 0, field.metadata)
                table = table.set_column(position, field, column)
        return table


def _as_type(column: pa.ChunkedArray, wanted: pa.DataType) -> pa.ChunkedArray:
    import pyarrow as pa

    if column.type == wanted:
        return column
    if pa.types.is_null(wanted):
        return pa.chunked_array([pa.nulls(len(column))]) if column.null_count == len(column) else column
    if pa.types.is_dictionary(wanted) and not pa.types.is_dictionary(column.type):
        return _as_type(column, wanted.value_type).dictionary_encode().cast(wanted)
    if pa.types.is_duration(wanted) and pa.types.is_interval(column.type):
        spans = column.to_pylist()
        if any(span and span.months for span in spans):
            return column
        micros = [span and span.days * 86_400_000_000 + span.nanoseconds // 1000 for span in spans]
        return pa.chunked_array([micros], pa.duration("us")).cast(wanted)
    try:
        return column.cast(wanted)
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # An edit may have given it a value that is too fine.
        return column


def to_pandas(table: pa.Table) -> pd.DataFrame:
    """With nullable dtypes, so that a null does not turn whole numbers into floats."""
    import pandas as pd
    import pyarrow as pa

    names = {pa.bool_(): "boolean", pa.float32(): "Float32", pa.float64(): "Float64"}
    for bits in (8, 16, 32, 64):
        names |= {pa.type_for_alias(f"int{bits}"): f"Int{bits}", pa.type_for_alias(f"uint{bits}"): f"UInt{bits}"}
    names |= dict.fromkeys((pa.string(), pa.large_string(), pa.string_view()), "string[python]")
    dtypes = {kind: pd.api.types.pandas_dtype(name) for kind, name in names.items()}
    return table.to_pandas(types_mapper=dtypes.get, date_as_object=False, ignore_metadata=True)
