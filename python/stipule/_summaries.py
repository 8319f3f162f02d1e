"""The summary of a package that the HTTP and MCP servers return."""

from typing import Any

from stipule.dataset import Package
from stipule.errors import Cancelled, Failed


def summarise_package(package: Package) -> dict[str, Any]:
    tables = []
    for name, table in package.items():
        try:
            tables.append({"name": name, "rows": table.count(), "columns": table.columns()})
        except Cancelled:
            raise
        except Failed:
            tables.append({"name": name, "rows": None, "columns": None})
    engine = type(package.engine).__name__
    return {"name": package.spec.name, "engine": engine, "table_count": len(tables), "tables": tables}
