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
    # The source's Arrow types. SQL has one text type and one time zone, so results are cast back to these.
    types: pa.Schema | None = None
    cached_schema: pa.Schema | None = None  # An edit carries the schema over, since finding it takes a query.

    @staticmethod
    def from_arrow(source: ArrowStream) -> Frame:
        import pyarrow as pa

        reader = pa.RecordBatchReader.from_stream(source)
        return Frame(_native.Frame.from_arrow(reader), reader.schema)

    @staticmethod
    def from_records(records: Records, names: Sequence[str] = ()) -> Frame:
        """`names` gives the columns when there are no records."""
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
        if self.cached_schema is None:
            self.cached_schema = self.derive(self.native.limit(0, 0)).to_arrow().schema
        return self.cached_schema

    def to_arrow(self) -> pa.Table:
        with Rows(self.native.rows()) as rows:
            return self.restore_types(rows.read_all())

    def restore_types(self, table: pa.Table) -> pa.Table:
        import pyarrow as pa

        if self.types is None:
            return table
        for position, name in enumerate(table.column_names):
            if name in self.types.names:
                field = self.types.field(name)
                column = _cast_column(table.column(position), field.type)
                field = pa.field(name, column.type, field.nullable or column.null_count > 0, field.metadata)
                table = table.set_column(position, field, column)
        return table


def _cast_column(column: pa.ChunkedArray, target: pa.DataType) -> pa.ChunkedArray:
    import pyarrow as pa

    if column.type == target:
        return column
    if pa.types.is_null(target):
        return pa.chunked_array([pa.nulls(len(column))]) if column.null_count == len(column) else column
    if pa.types.is_dictionary(target) and not pa.types.is_dictionary(column.type):
        return _cast_column(column, target.value_type).dictionary_encode().cast(target)
    if pa.types.is_duration(target) and pa.types.is_interval(column.type):
        intervals = column.to_pylist()
        if any(interval and interval.months for interval in intervals):
            return column
        micros = [interval and interval.days * 86_400_000_000 + interval.nanoseconds // 1000 for interval in intervals]
        return pa.chunked_array([micros], pa.duration("us")).cast(target)
    try:
        return column.cast(target)
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # An edit may have stored a value that does not fit.
        return column


def to_pandas(table: pa.Table) -> pd.DataFrame:
    """Uses nullable dtypes, so that a null does not turn an integer column into floats."""
    import pandas as pd
    import pyarrow as pa

    names = {pa.bool_(): "boolean", pa.float32(): "Float32", pa.float64(): "Float64"}
    for bits in (8, 16, 32, 64):
        names |= {pa.type_for_alias(f"int{bits}"): f"Int{bits}", pa.type_for_alias(f"uint{bits}"): f"UInt{bits}"}
    names |= dict.fromkeys((pa.string(), pa.large_string(), pa.string_view()), "string[python]")
    dtypes = {arrow_type: pd.api.types.pandas_dtype(name) for arrow_type, name in names.items()}
    return table.to_pandas(types_mapper=dtypes.get, date_as_object=False, ignore_metadata=True)
