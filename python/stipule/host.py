"""Tables that the host program owns, for `Engine.bind_table`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

from stipule.options import ArrowStream

Opener: TypeAlias = Callable[[list[str] | None], ArrowStream]
"""Opens a new stream with at least these columns, or with all of them for None."""


def as_opener(source: Any) -> Opener:
    """Takes an Opener, a Lance or pyarrow dataset, or a table in memory."""
    if hasattr(source, "scanner"):
        return lambda columns: _scan(source, columns)
    if hasattr(source, "read_next_batch"):
        raise TypeError("a reader can be read only once; give a table, a dataset, or a function that opens a reader")
    if hasattr(source, "__arrow_c_stream__"):
        import pyarrow as pa

        table = pa.table(source)
        return lambda columns: table if columns is None else table.select(columns)
    if callable(source):
        opener: Opener = source
        return opener
    raise TypeError(f"a {type(source).__name__} cannot be bound; give a table, a dataset, or a function that opens one")


def _scan(dataset: Any, columns: list[str] | None) -> ArrowStream:
    projection: object = columns
    if columns is not None and type(dataset).__module__.startswith("lance"):
        # Lance parses a column name as an expression, so each is quoted.
        projection = {name: "`" + name.replace("`", "``") + "`" for name in columns}
    reader: ArrowStream = dataset.scanner(columns=projection).to_reader()
    return reader
