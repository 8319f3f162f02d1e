"""The engine of data packages: ibis expressions, run by the C++ engine."""

from __future__ import annotations

from types import ModuleType
from typing import TYPE_CHECKING, Any, cast

from stipule._engine_api import FrameEngine, SourceRef, TableExpr
from stipule._frames import Frame, Records, to_pandas
from stipule.engines.errors import EngineNotAvailableError, UnsupportedSourceError
from stipule.io import dispatch, get_adapter
from stipule.io.locations import local_path
from stipule.io.readers import cast_to_schema, read_table, reject_options, schema_as_dict
from stipule.results import Rows

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa


def _missing_library(name: str, error: ImportError) -> EngineNotAvailableError:
    return EngineNotAvailableError(f"this needs {name}, which cannot be imported: {error}")


def _ibis_backend() -> ModuleType:
    try:
        from stipule.engines import _backend
    except ImportError as error:
        raise _missing_library("ibis", error) from error
    return _backend


def frame_of(expr: TableExpr) -> Frame:
    frame: Frame = expr if isinstance(expr, Frame) else _ibis_backend().frame_of(expr)
    return frame


def expr_of(frame: Frame) -> TableExpr:
    return _ibis_backend().expr_of(frame)


def _in_same_form(expr: TableExpr, frame: Frame) -> TableExpr:
    """Returns a frame for a frame, else an expression. A `Table` passes frames, to put off importing ibis."""
    return frame if isinstance(expr, Frame) else expr_of(frame)


class IbisEngine(FrameEngine):
    """The engine has no state, so expressions from any two instances may be joined."""

    name = "ibis"

    def _to_frame(self, expr: TableExpr) -> Frame:
        return frame_of(expr)

    def _to_expr(self, frame: Frame) -> TableExpr:
        return expr_of(frame)

    def read_csv(self, source: SourceRef, schema: Any = None, **kwargs: Any) -> TableExpr:
        """Takes `delim` (or `sep`), `header`, `quote`, `escape`, `comment`, `nullstr`, `skip` and `encoding`."""
        return expr_of(read_table(source, "csv", schema, kwargs))

    def read_parquet(
        self, source: SourceRef, schema: Any = None, *, hive_partitioning: bool = False, **kwargs: Any
    ) -> TableExpr:
        """A folder's `key=value` folders are always columns."""
        return expr_of(read_table(source, "parquet", schema, kwargs))

    def read_duckdb_table(self, source: SourceRef, *, table: str, schema: Any = None, **kwargs: Any) -> TableExpr:
        return expr_of(read_table(source, "duckdb", schema, kwargs, table))

    def from_records(self, records: Records, schema: Any = None) -> TableExpr:
        names = [field["name"] for field in schema_as_dict(schema)["fields"]] if schema is not None else []
        return expr_of(cast_to_schema(Frame.from_records(records, names), schema))

    def from_arrow(self, arrow_table: pa.Table) -> TableExpr:
        return expr_of(Frame.from_arrow(arrow_table))

    def write_csv(self, expr: TableExpr, dest: SourceRef, **kwargs: Any) -> None:
        reject_options(kwargs)
        frame_of(expr).native.save_csv(local_path(dest, writing=True))

    def write_parquet(
        self, expr: TableExpr, dest: SourceRef, *, partition_by: list[str] | None = None, **kwargs: Any
    ) -> None:
        reject_options(kwargs)
        frame, path = frame_of(expr).native, local_path(dest, writing=True)
        if not partition_by:
            return frame.save_parquet(path)
        import pyarrow as pa
        import pyarrow.dataset

        rows = pa.RecordBatchReader.from_stream(Rows(frame.rows()))
        pyarrow.dataset.write_dataset(
            rows, path, format="parquet", partitioning=partition_by, partitioning_flavor="hive", preserve_order=True
        )
        return None

    def write_duckdb_table(self, expr: TableExpr, dest: SourceRef, *, table: str, **kwargs: Any) -> None:
        reject_options(kwargs)
        frame_of(expr).native.save_duckdb(local_path(dest, writing=True), table)

    def cast_schema(self, expr: TableExpr, schema: Any) -> TableExpr:
        """A value that is not of its field's type is an error when it is read; none is rounded."""
        return _in_same_form(expr, cast_to_schema(frame_of(expr), schema))

    def scan(self, source: SourceRef, format: str | None = None, schema: Any = None, **kwargs: Any) -> TableExpr:
        if not isinstance(source, dict):
            return dispatch(source, format=format).read(source, engine=self, schema=schema, **kwargs)
        if "data" in source:
            return self.from_records(source["data"], schema)
        is_duckdb = source.get("format", "duckdb" if str(source.get("path")).endswith(".duckdb") else "") == "duckdb"
        if is_duckdb and {"path", "table"} <= source.keys():
            return self.read_duckdb_table(source["path"], table=source["table"], schema=schema, **kwargs)
        raise UnsupportedSourceError(
            "a dict must be {'data': rows}, or {'format': 'duckdb', 'path': file, 'table': name}"
        )

    def write(self, expr: TableExpr, dest: SourceRef, fmt: str, **kwargs: Any) -> None:
        get_adapter(fmt).write(expr, dest, engine=self, **kwargs)

    def materialize(self, expr: TableExpr) -> pa.Table:
        return self.to_arrow(expr)

    def columns(self, expr: TableExpr) -> list[str]:
        return expr.columns() if isinstance(expr, Frame) else list(expr.columns)

    def count(self, expr: TableExpr) -> int:
        return frame_of(expr).native.count()

    def head(self, expr: TableExpr, n: int) -> TableExpr:
        return self.limit(expr, n)

    def select(self, expr: TableExpr, columns: list[str]) -> TableExpr:
        frame = frame_of(expr)
        return _in_same_form(expr, frame.derive(frame.native.select(list(columns))))

    def order_by(self, expr: TableExpr, columns: list[str], descending: bool = False) -> TableExpr:
        frame = frame_of(expr)
        return _in_same_form(expr, frame.derive(frame.native.order_by(list(columns), descending)))

    def limit(self, expr: TableExpr, n: int, offset: int = 0) -> TableExpr:
        frame = frame_of(expr)
        return _in_same_form(expr, frame.derive(frame.native.limit(n, offset)))

    def to_pandas(self, expr: TableExpr) -> pd.DataFrame:
        try:
            import pandas  # noqa: F401
        except ImportError as error:
            raise _missing_library("pandas", error) from error
        return to_pandas(self.to_arrow(expr))

    def to_polars(self, expr: TableExpr) -> pl.DataFrame:
        try:
            import polars as pl
        except ImportError as error:
            raise _missing_library("polars", error) from error
        return cast("pl.DataFrame", pl.from_arrow(self.to_arrow(expr)))

    def to_arrow(self, expr: TableExpr) -> pa.Table:
        return frame_of(expr).to_arrow()
