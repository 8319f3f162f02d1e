"""One lazy table."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

from stipule._engine_api import to_expr, to_frame
from stipule._frames import Frame
from stipule._notebook import html_table, pluralise
from stipule.engines import Engine, IbisEngine, TableExpr
from stipule.engines.ibis_engine import expr_of
from stipule.errors import Failed
from stipule.results import Rows
from stipule.spec import Schema

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa

_NOTEBOOK_ROWS = 10


def _engine_input_for(frame: Frame, engine: Engine) -> TableExpr:
    """`IbisEngine` takes the frame itself, so that ibis is not imported until it is used."""
    return frame if isinstance(engine, IbisEngine) else to_expr(frame, engine)


class _ExprDescriptor:
    """A table holds a frame, an expression, or both. Each is made from the other when it is first needed."""

    def __get__(self, table: Table | None, owner: type | None = None) -> TableExpr:
        if table is None:
            return self
        if table._expr is None and table._cached_frame is not None:
            table._expr = expr_of(table._cached_frame)
        return table._expr

    def __set__(self, table: Table, value: TableExpr) -> None:
        table._expr, table._cached_frame = (None, value) if isinstance(value, Frame) else (value, None)


@dataclass(eq=False, repr=False)
class Table:
    """`filter`, `select` and `head` return a new table, and read nothing. `expr` is an ibis expression."""

    name: str
    expr: TableExpr
    engine: Engine
    schema: Schema | None = None
    source: str | None = None
    format: str | None = None
    dirty: bool = False
    metadata: dict[str, Any] = field(default_factory=dict)
    # `select` has dropped columns on purpose, so only the remaining fields are validated and written.
    _is_narrowed: bool = field(default=False, kw_only=True)
    # The frames that the table has had, over which an edit's predicate may have been built.
    _frame_history: WeakSet[Frame] = field(default_factory=WeakSet, init=False)

    if TYPE_CHECKING:
        _expr: TableExpr = field(init=False)
        _cached_frame: Frame | None = field(init=False)

    @property
    def _frame(self) -> Frame:
        if self._cached_frame is None:
            self._cached_frame = to_frame(self._expr, self.engine)
        return self._cached_frame

    @property
    def _engine_input(self) -> TableExpr:
        return self._frame if isinstance(self.engine, IbisEngine) else self._expr

    def _set_frame(self, frame: Frame) -> None:
        self._frame_history.update(filter(None, [self._cached_frame, frame]))
        self.expr = _engine_input_for(frame, self.engine)
        self._cached_frame = frame

    def _derive(self, expr: TableExpr) -> Table:
        engine_input = _engine_input_for(expr, self.engine) if isinstance(expr, Frame) else expr
        return replace(self, expr=engine_input, metadata=dict(self.metadata))

    def _frame_from(self, source: Any) -> Frame:
        """Converts a `Table`, an expression of this table's engine, or an Arrow stream."""
        if type(source).__module__.startswith("ibis") or not hasattr(source, "__arrow_c_stream__"):
            source = Table(self.name, source, self.engine)
        return source._frame if isinstance(source, Table) else Frame.from_arrow(source)

    def filter(self, predicate: Callable[[TableExpr], TableExpr] | str) -> Table:
        """Takes a function from the expression to another, or to a boolean column; or a CEL condition over `row`."""
        if isinstance(predicate, str):
            return self._derive(self._frame.derive(self._frame.native.where(predicate)))
        result = predicate(self.expr)
        is_column = isinstance(self.engine, IbisEngine) and not hasattr(result, "columns")
        return self._derive(self.expr.filter(result) if is_column else result)

    def select(self, *columns: str) -> Table:
        selected = self._derive(self.engine.select(self._engine_input, list(columns)))
        selected._is_narrowed = True
        return selected

    def head(self, n: int = 5) -> Table:
        return self._derive(self.engine.head(self._engine_input, n))

    def count(self) -> int:
        return self.engine.count(self._engine_input)

    def columns(self) -> list[str]:
        return self.engine.columns(self._engine_input)

    def collect(self) -> Any:
        """Returns a `pyarrow.Table`, or whatever a third-party engine materialises."""
        return self.engine.materialize(self._engine_input)

    def to_arrow(self) -> pa.Table:
        return self.engine.to_arrow(self._engine_input)

    def to_pandas(self) -> pd.DataFrame:
        """Uses the nullable dtypes `Int64`, `Float64`, `string` and `boolean`."""
        return self.engine.to_pandas(self._engine_input)

    def to_polars(self) -> pl.DataFrame:
        return self.engine.to_polars(self._engine_input)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return Rows(self._frame.native.rows()).__arrow_c_stream__(requested_schema)

    def invalidate(self) -> None:
        """Marks the table as dirty, after a change that was made through `expr`."""
        self.dirty = True

    def __repr__(self) -> str:
        return f"Table(name={self.name!r}, source={self.source!r}, format={self.format!r}, dirty={self.dirty})"

    def _repr_html_(self) -> str:
        try:
            count, head = self.count(), self.head(_NOTEBOOK_ROWS).to_arrow()
        except Failed as error:
            return html_table(self.name, f"cannot be read: {error}", [], [])
        summary = (
            f"{pluralise(count, 'row')}, {pluralise(head.num_columns, 'column')}{', edited' if self.dirty else ''}"
        )
        rows = zip(*(column.to_pylist() for column in head.columns), strict=True)
        return html_table(self.name, summary, head.column_names, rows, count - head.num_rows)


# The descriptor is set outside the class, since a dataclass would take it for the field's default.
Table.expr = _ExprDescriptor()
