"""A column of shapes, as WKB or as WKT. Both functions are lazy, and leave a table without the column as it is."""

from collections.abc import Callable

from stipule import _native
from stipule._frames import Frame
from stipule.dataset.table import Table
from stipule.spec import Field


def _converted(table: Table, column: str, convert: Callable[[_native.Frame, str], _native.Frame], format: str) -> Table:
    if column not in table.columns():
        return table
    frame = table._frame
    native = convert(frame.native, column)
    if native.columns() == frame.native.columns():
        return table
    types = frame.types
    if types is not None and column in types.names:
        types = types.remove(types.get_field_index(column))
    converted = table._with(Frame(native, types))
    if table.schema is not None:
        changed = {"type": "string", "format": None if format == "default" else format}
        fields = [
            each.model_copy(update=changed) if isinstance(each, Field) and each.name == column else each
            for each in table.schema.fields
        ]
        converted.schema = table.schema.model_copy(update={"fields": fields})
    return converted


def encode_wkb(table: Table, column: str = "geometry") -> Table:
    """Written to Parquet, such a column makes it GeoParquet."""
    return _converted(table, column, _native.Frame.with_wkb, "binary")


def decode_wkt(table: Table, column: str = "geometry") -> Table:
    return _converted(table, column, _native.Frame.with_wkt, "default")
