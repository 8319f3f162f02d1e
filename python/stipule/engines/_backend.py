"""An ibis backend that hands its SQL to the C++ engine. This module imports ibis, so it is imported lazily."""

import itertools
from collections.abc import Mapping
from typing import Any, NoReturn

import ibis
import ibis.expr.operations as ops
import pyarrow as pa
from ibis.backends import BaseBackend
from ibis.backends.sql.compilers.duckdb import compiler
from ibis.formats.pandas import PandasData

from stipule import _native
from stipule._frames import Frame
from stipule.results import Rows

_table_numbers = itertools.count()


class Backend(BaseBackend):  # type: ignore[misc]
    """Each table has its own backend, which keeps its frame alive. All compare equal, so ibis can join them."""

    name = "stipule"
    compiler = compiler
    dialect = "duckdb"
    version = _native.VERSION

    def __init__(self, frame: Frame) -> None:
        super().__init__()
        self.frame = frame

    @property
    def db_identity(self) -> str:
        return self.name

    def compile(self, expr: Any, /, *, limit: Any = None, params: Any = None, pretty: bool = False) -> str:
        return str(compiler.to_sqlglot(expr, limit=limit, params=params).sql("duckdb", pretty=pretty, copy=False))

    def to_pyarrow(self, expr: Any, /, *, params: Any = None, limit: Any = None, **_: Any) -> Any:
        table = frame_of(expr, params=params, limit=limit).to_arrow()
        return table if isinstance(expr, ibis.Table) else expr.__pyarrow_result__(table)

    def to_pyarrow_batches(self, expr: Any, /, *, params: Any = None, limit: Any = None, **_: Any) -> Any:
        frame = frame_of(expr, params=params, limit=limit)
        tables = (frame.restore_types(pa.table(batch)) for batch in Rows(frame.native.rows()))
        return pa.RecordBatchReader.from_batches(
            frame.schema(), (part for table in tables for part in table.to_batches())
        )

    def execute(self, expr: Any, /, *, params: Any = None, limit: Any = "default", **_: Any) -> Any:
        table = frame_of(expr, params=params, limit=limit).to_arrow()
        converted = PandasData.convert_table(table.to_pandas(), expr.as_table().schema())
        return expr.__pandas_result__(converted)

    def disconnect(self) -> None:
        """There is no connection to close."""

    def list_tables(self, **_: Any) -> list[str]:
        return []

    def _has_no_catalog(self, *_: Any, **__: Any) -> NoReturn:
        raise ibis.IbisError("stipule's ibis backend has no catalog; its tables come from a Package or an IbisEngine")

    table = create_table = drop_table = create_view = drop_view = _has_no_catalog

    def _register_in_memory_table(self, op: Any) -> None:
        """In-memory tables are passed with each query, so none is registered."""

    def _make_memtable_finalizer(self, name: str) -> None:
        return None


def expr_of(frame: Frame) -> Any:
    # Without field metadata, geometries are binary, for which ibis needs no other library.
    schema = ibis.Schema.from_pyarrow(pa.schema(field.remove_metadata() for field in frame.schema()))
    return ops.DatabaseTable(f"stipule_{next(_table_numbers)}", schema, Backend(frame), ops.Namespace()).to_expr()


def _leaf_frame(op: Any) -> Frame:
    if isinstance(op, ops.InMemoryTable):
        return Frame.from_arrow(op.data.to_pyarrow(op.schema))
    if isinstance(op, ops.DatabaseTable) and isinstance(op.source, Backend):
        return op.source.frame
    return Frame.from_arrow(op.to_expr().to_pyarrow())


def frame_of(expr: Any, *, params: Mapping[Any, Any] | None = None, limit: Any = None) -> Frame:
    if not isinstance(expr, ibis.Expr):
        raise TypeError(f"a table must be an ibis expression, not {type(expr).__name__}")
    table = expr.as_table()
    if isinstance(table.op(), ops.PhysicalTable) and limit is None:
        return _leaf_frame(table.op())
    leaves = table.op().find(ops.PhysicalTable)
    if any(isinstance(op, ops.DatabaseTable) and not isinstance(op.source, Backend) for op in leaves):
        return Frame.from_arrow(table.to_pyarrow(params=params, limit=limit))
    sql = compiler.to_sqlglot(table, limit=limit, params=params).sql("duckdb", copy=False)
    native = _native.Frame.from_sql(sql, {op.name: _leaf_frame(op).native for op in leaves})
    return Frame(native, table.schema().to_pyarrow())
