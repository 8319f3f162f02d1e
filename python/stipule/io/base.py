"""A format, and the tables that a source in it holds."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from stipule import _native
from stipule.io.credentials import fetcher_for
from stipule.io.locations import local_path, located, no_options, read_table

if TYPE_CHECKING:
    from stipule.engines import Engine, SourceRef, TableExpr


@dataclass(frozen=True)
class ResourceRef:
    name: str
    path: str
    format: str


ResourceListing: TypeAlias = list[ResourceRef]


@dataclass(frozen=True)
class FormatAdapter:
    name: str
    extensions: tuple[str, ...]

    def scan(self, source: SourceRef, engine: Engine | None = None) -> ResourceListing:
        """Lists the tables, and reads none."""
        found = _native.Package(located(source), {"format": self.name, "fetcher": fetcher_for(None)}).resources()
        return [ResourceRef(name, path, format) for name, is_table, path, format in found if is_table]

    def read(self, source: SourceRef, engine: Engine, schema: Any = None, **kwargs: Any) -> TableExpr:
        """A DuckDB file or a zip that holds several tables needs `table=`, or `::name` after its path."""
        from stipule.dataset.table import in_engine

        table = kwargs.pop("table", None)
        if self.name in ("duckdb", "zipcsv") and "::" in str(source):
            source, _, table = str(source).rpartition("::")
        return in_engine(read_table(source, self.name, schema, kwargs, table), engine, as_expr=True)

    def write(self, expr: TableExpr, dest: SourceRef, engine: Engine, **kwargs: Any) -> None:
        if isinstance(dest, dict):
            kwargs = {"table": dest["table"], **kwargs}
            dest = dest["path"]
        path = local_path(dest, writing=True)
        if self.name == "csv":
            engine.write_csv(expr, path, **kwargs)
        elif self.name == "parquet":
            engine.write_parquet(expr, path, **kwargs)
        elif self.name == "duckdb":
            engine.write_duckdb_table(expr, path, **{"table": path.stem, **kwargs})
        else:
            from stipule.dataset import Package, Table

            name = kwargs.pop("table", path.name.partition(".")[0])
            no_options(kwargs)
            Package.from_tables({name: Table(name, expr, engine)}).write(path, format=self.name, overwrite=True)
