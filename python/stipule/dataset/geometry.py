"""Converts a geometry column to WKB or WKT, lazily. A table without the column is returned unchanged."""

from collections.abc import Callable

from stipule import _native
from stipule._frames import Frame
from stipule.dataset.table import Table
from stipule.spec import Field


def _convert_column(
    table: Table, column: str, convert: Callable[[_native.Frame, str], _native.Frame], format: str
) -> Table:
    if column not in table.columns():
        return table
    frame = table._frame
    native = convert(frame.native, column)
    if native.columns() == frame.native.columns():
        return table
    types = frame.types
    if types is not None and column in types.names:
        types = types.remove(types.get_field_index(column))
    converted = table._derive(Frame(native, types))
    if table.schema is not None:
        update = {"type": "string", "format": None if format == "default" else format}
        fields = [
            field.model_copy(update=update) if isinstance(field, Field) and field.name == column else field
            for field in table.schema.fields
        ]
        converted.schema = table.schema.model_copy(update={"fields": fields})
    return converted


def encode_wkb(table: Table, column: str = "geometry") -> Table:
    """A table with a WKB column is written to Parquet as GeoParquet."""
    return _convert_column(table, column, _native.Frame.with_wkb, "binary")


def decode_wkt(table: Table, column: str = "geometry") -> Table:
    return _convert_column(table, column, _native.Frame.with_wkt, "default")
