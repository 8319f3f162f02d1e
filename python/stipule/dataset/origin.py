"""Where a package was read from, and the engine's package that stands for it as it is now."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from stipule import _native
from stipule._frames import Frame
from stipule.dataset.errors import PackageError
from stipule.dataset.table import Table
from stipule.engines import Engine
from stipule.errors import Failed, Invalid
from stipule.io import FormatNotDetected, dispatch, get_adapter
from stipule.io.locations import is_remote, local_path, named_path, scheme_of
from stipule.io.readers import schema_dict
from stipule.options import StrPath
from stipule.spec import DataPackage, Resource, Schema, SpecLoadError
from stipule.spec.model import LENIENT

_DESCRIPTORS = (".json", ".yaml", ".yml")
_OPTIONS = frozenset(
    [
        "fields_match",
        "encoding",
        "delimiter",
        "header_row",
        "no_header",
        "skip_initial_space",
        "decimal_char",
        "group_char",
        "date_format",
        "memory_limit",
        "threads",
        "fetcher",
    ]
)


Stamps = dict[Path, tuple[int, int]]


def _stamps(path: Path, package: _native.Package) -> dict[str, Stamps]:
    own = [path / f"datapackage{suffix}" for suffix in _DESCRIPTORS] if path.is_dir() else [path]
    return {
        name: {file: (file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.is_file()}
        for name, files in {**package.files(), "": own}.items()
    }


def spec_of(descriptor: str) -> DataPackage:
    """A fault stays as it was written, for `validate` to report."""
    described = json.loads(descriptor) if descriptor else {"name": "auto"}
    resources = []
    for entry in described.get("resources", []):
        named = entry | {"name": entry.get("name", "")} if isinstance(entry, dict) else {"name": ""}
        resources.append(Resource.model_validate(named, context=LENIENT))
    return DataPackage.model_validate(described | {"resources": resources}, context=LENIENT)


def schema_in(spec: DataPackage, name: str) -> Schema | None:
    resource = spec.resource(name)
    return resource.table_schema if resource is not None and isinstance(resource.table_schema, Schema) else None


@dataclass(frozen=True)
class Origin:
    path: Path | None = None
    options: Mapping[str, Any] = field(default_factory=dict, repr=False)
    # As it was read. While the package's own is equal to this, the engine reads the descriptor's file itself.
    described: Mapping[str, Any] | None = None
    resources: tuple[str, ...] = ()
    # The resources that are no tables of the package, and so cannot have been taken out of it: absent files, for one.
    others: frozenset[str] = frozenset()
    # Each resource's files, and under "" the descriptor or the archive, as they were when it was read.
    stamps: Mapping[str, Stamps] = field(default_factory=dict)
    frames: Mapping[str, Frame] = field(default_factory=dict)
    # In place of a path. It may hold secrets.
    url: str = field(default="", repr=False)

    def only(self, names: set[str]) -> Origin:
        return replace(self, others=self.others & names)

    def lies_at(self, path: Path) -> bool:
        """A descriptor stands for its folder."""
        own = self.path and self.path.resolve()
        return own is not None and path.resolve() in (own, own.parent if own.suffix in _DESCRIPTORS else own)

    def files(self) -> list[Path]:
        return [file for files in self.stamps.values() for file in files]

    def places(self) -> list[Path | str]:
        """Its files, or the prefix on S3 beneath which they all lie."""
        if scheme_of(self.url) != "s3":
            return [*self.files()]
        rest = self.url.partition("://")[2]
        return ["s3://" + (rest.rpartition("/")[0] if rest.lower().endswith(_DESCRIPTORS) else rest)]

    def is_one_table(self) -> bool:
        return any(self.path in files for name, files in self.stamps.items() if name)

    def require_unchanged(self, spec: DataPackage, tables: Mapping[str, Table]) -> None:
        """Writing over the source must not lose what another has written there since it was read."""
        assert self.path is not None
        now = _stamps(self.path, _open(self.path, self.options))
        replaced = [name for name, table in tables.items() if table._frame is not self.frames.get(name)]
        is_one_file = self.path.is_file() and self.path.suffix not in _DESCRIPTORS
        own = [""] if is_one_file or spec.to_dict() != self.described else []
        for name in [*replaced, *own]:
            if now.get(name) != self.stamps.get(name):
                raise PackageError(
                    f"{name or self.path} has changed since it was read; read it again, or write elsewhere"
                )

    def package(self, spec: DataPackage, tables: Mapping[str, Table], *, is_synthesized: bool) -> _native.Package:
        described = spec.to_dict()
        for name, table in tables.items():
            _declare(described, name, table.schema, is_synthesized)
        options = {**self.options, "frames": {name: table._frame.native for name, table in tables.items()}}
        options["narrowed"] = [name for name, table in tables.items() if table._is_narrowed]
        if described != self.described:
            options |= {"descriptor": json.dumps({"resources": [], **described}), "spec": None}
        if left_out := {name for name in self.resources if name not in tables and name not in self.others}:
            declared = {entry.get("name") for entry in described.get("resources", [])}
            was_declared = {entry.get("name") for entry in (self.described or {}).get("resources", [])}
            known = (set(self.resources) - (was_declared - declared)) | declared | tables.keys()
            options["tables"] = sorted(known - left_out - {""})
        return _native.Package(self.path or self.url, options)


def _declare(described: dict[str, Any], name: str, schema: Schema | None, is_synthesized: bool) -> None:
    """A table's own schema wins over the descriptor's."""
    entry = next((each for each in described.get("resources", []) if each.get("name") == name), None)
    if entry is None and (schema is not None or is_synthesized):
        described.setdefault("resources", []).append(entry := {"name": name})
    if entry is not None and schema is not None:
        entry["schema"] = schema_dict(schema)


def _open(path: Path, options: Mapping[str, Any]) -> _native.Package:
    if not path.exists():
        raise FormatNotDetected(f"there is no file or folder `{path}`")
    names_descriptor = path.suffix.lower() in _DESCRIPTORS
    if path.is_file() and not options.get("format") and not names_descriptor:
        dispatch(path)
    try:
        return _native.Package(path, dict(options))
    except Failed as error:
        has_spec = options.get("spec") or options.get("descriptor") or (path / "datapackage.json").exists()
        raise (SpecLoadError if has_spec or names_descriptor else FormatNotDetected)(str(error)) from error


def _open_remote(url: str, options: Mapping[str, Any]) -> _native.Package:
    try:
        return _native.Package(url, dict(options))
    except Invalid as error:
        names_descriptor = named_path(url).suffix.lower() in _DESCRIPTORS
        has_spec = options.get("spec") or options.get("descriptor")
        raise (SpecLoadError if has_spec or names_descriptor else FormatNotDetected)(str(error)) from error


def load(
    source: StrPath, spec: DataPackage | StrPath | None, format: str | None, engine: Engine, given: Mapping[str, Any]
) -> tuple[Origin, DataPackage | None, dict[str, Table]]:
    if unknown := given.keys() - _OPTIONS:
        raise TypeError(
            f"unexpected keyword argument {min(unknown)!r}; there are {', '.join(sorted(_OPTIONS - {'fetcher'}))}"
        )
    format = "duckdb" if scheme_of(source) == "duckdb" else None if format == "remote" else format
    options = {**given, "format": format and get_adapter(format).name}
    if isinstance(spec, DataPackage):
        options["descriptor"] = json.dumps({"resources": [], **spec.to_dict()})
    elif spec is not None:
        options["spec"] = spec if is_remote(spec) else local_path(spec).absolute()
    # Absolute, since its files are read later, and the current folder may have changed by then.
    path = None if is_remote(source) else local_path(source).absolute()
    package = _open(path, options) if path else _open_remote(str(source), options)
    descriptor = package.descriptor()
    model = spec if isinstance(spec, DataPackage) else spec_of(descriptor)
    resources = package.resources()
    tables = {
        name: Table(name, Frame(package.table(name)), engine, schema_in(model, name), place, kind)
        for name, is_table, place, kind in resources
        if is_table
    }
    names = tuple(name for name, _, _, _ in resources)
    origin = Origin(
        path,
        options,
        model.to_dict(),
        names,
        frozenset(names) - tables.keys(),
        _stamps(path, package) if path else {},
        {name: table._frame for name, table in tables.items()},
        "" if path else str(source),
    )
    for table in tables.values():
        table._hold(table._frame)
    return origin, model if descriptor else None, tables
