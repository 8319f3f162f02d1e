"""Reads one table of one source as a frame."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from stipule import _native
from stipule._frames import Frame
from stipule.io.credentials import fetcher_for
from stipule.io.errors import FormatNotDetected
from stipule.io.locations import is_remote, located, named_path, scheme_of, shown

_VERSION_2 = "https://datapackage.org/profiles/2.0/datapackage.json"
# DuckDB's names for what a Table Dialect says.
_DIALECT = {
    "delim": "delimiter",
    "delimiter": "delimiter",
    "sep": "delimiter",
    "header": "header",
    "quote": "quoteChar",
    "escape": "escapeChar",
    "comment": "commentChar",
    "nullstr": "nullSequence",
}


def no_options(options: Mapping[str, Any]) -> None:
    """One that was passed over could change what the rows mean."""
    if unknown := options.keys() - {"storage_options"}:
        raise TypeError(f"the option {min(unknown)!r} is not supported")


def schema_dict(schema: Any) -> dict[str, Any]:
    return dict(schema if isinstance(schema, Mapping) else schema.to_dict())


def _descriptor(resource: dict[str, Any], schema: Any) -> str:
    if schema is not None:
        resource = resource | {"schema": schema_dict(schema) | {"fieldsMatch": "partial"}}
    return json.dumps({"$schema": _VERSION_2, "resources": [resource]})


def typed(frame: Frame, schema: Any) -> Frame:
    """Reads the columns that the schema has a field for as those fields."""
    if schema is None:
        return frame
    options = {"descriptor": _descriptor({"name": "table"}, schema), "frames": {"table": frame.native}}
    return Frame(_native.Package("", options).table("table"))


def read_table(source: object, format: str, schema: Any, options: Mapping[str, Any], table: str | None = None) -> Frame:
    place, path, options = located(source), named_path(source), dict(options)
    fetching: dict[str, Any] = (
        {"fetcher": fetcher_for(options.pop("credentials", options.get("storage_options")))} if is_remote(place) else {}
    )
    resource: dict[str, Any] = {"name": table or path.stem, "path": "table", "format": format}
    if format in ("csv", "tsv"):
        dialect = {key: options.pop(name) for name, key in _DIALECT.items() if name in options}
        if skipped := options.pop("skip", 0):
            dialect |= {"commentRows": list(range(1, skipped + 1))}
        resource |= {"dialect": dialect, "encoding": options.pop("encoding", None)}
    no_options(options)
    if format == "parquet" and isinstance(place, str) and place.endswith("/"):
        folder, _, name = place.rstrip("/").rpartition("/")
        described = _descriptor(resource | {"path": name if scheme_of(place) == "s3" else unquote(name)}, schema)
        package = _native.Package(folder + "/", fetching | {"descriptor": described, "tables": [resource["name"]]})
    elif format == "parquet" and isinstance(place, Path) and path.is_dir():
        described = _descriptor(resource | {"path": path.resolve().name}, schema)
        package = _native.Package(path.resolve().parent, {"descriptor": described, "tables": [resource["name"]]})
    elif format in ("duckdb", "zipcsv"):
        package = _native.Package(place, fetching | {"format": format})
        names = [name for name, is_table, _, _ in package.resources() if is_table]
        if table is None and len(names) != 1:
            raise FormatNotDetected(f"{shown(source)} holds the tables {names}; say which with `table=`")
        return typed(Frame(package.table(table or names[0])), schema)
    else:
        package = _native.Package(place, fetching | {"descriptor": _descriptor(resource, schema), "format": format})
    return Frame(package.table(resource["name"]))
