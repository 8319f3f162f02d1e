"""Tracks which foreign keys' columns have changed since the keys were last validated."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from stipule._engine_api import to_frame
from stipule._frames import Frame
from stipule.engines import Engine, IbisEngine
from stipule.reports import Category, Severity, ValidationReport


@dataclass(frozen=True)
class TableHash:
    table: str
    content_hash: str
    computed_at: datetime


@dataclass(frozen=True)
class FKStamp:
    """The fields of a composite key are joined by commas."""

    source_table: str
    source_field: str
    target_table: str
    target_field: str
    source_hash: str
    target_hash: str
    validated_at: datetime


def _as_frame(table: Any, engine: Engine | None) -> Frame:
    """Takes a `Table`, or an expression of the engine."""
    if hasattr(type(table), "_frame"):
        frame: Frame = table._frame
        return frame
    return to_frame(table, IbisEngine() if engine is None else engine)


def hash_table(table: Any, engine: Engine | None = None) -> str:
    """Hashes the table's column names and values, in order."""
    return _as_frame(table, engine).native.digest()


def _key_hash(table: Any, fields: str, engine: Engine | None) -> str | None:
    frame = _as_frame(table, engine)
    columns = frame.columns()
    names = [fields] if fields in columns else list(dict.fromkeys(fields.split(",")))
    return frame.native.select(names).digest() if set(names) <= set(columns) else None


class DirtyTracker:
    """Assign one to `Package.dirty_tracker`. It lives in memory, and is for one thread at a time."""

    def __init__(self) -> None:
        self._tables: dict[str, TableHash] = {}
        self._keys: dict[tuple[str, str, str, str], FKStamp] = {}

    def stamp_table(self, name: str, expr: Any, engine: Engine | None = None) -> TableHash:
        self._tables[name] = TableHash(name, hash_table(expr, engine), datetime.now())
        return self._tables[name]

    def get_table_stamp(self, name: str) -> TableHash | None:
        return self._tables.get(name)

    def is_table_dirty(self, name: str, expr: Any, engine: Engine | None = None) -> bool:
        """Returns False if the table was never stamped."""
        return name in self._tables and self._tables[name].content_hash != hash_table(expr, engine)

    def mark_dirty(self, name: str) -> None:
        self._tables.pop(name, None)

    def known_tables(self) -> list[str]:
        return list(self._tables)

    def stamp_fk(
        self,
        source_table: str,
        source_field: str,
        target_table: str,
        target_field: str,
        source_hash: str,
        target_hash: str,
    ) -> FKStamp:
        """The stamp replaces any earlier stamp of that key."""
        key = (source_table, source_field, target_table, target_field)
        self._keys[key] = FKStamp(*key, source_hash, target_hash, datetime.now())
        return self._keys[key]

    def stamp_fk_from_exprs(
        self,
        source_table: str,
        source_field: str,
        source_expr: Any,
        target_table: str,
        target_field: str,
        target_expr: Any,
        engine: Engine | None = None,
    ) -> FKStamp:
        source, target = _key_hash(source_expr, source_field, engine), _key_hash(target_expr, target_field, engine)
        if source is None or target is None:
            raise KeyError(f"a table lacks a column of {source_table}.{source_field} or {target_table}.{target_field}")
        return self.stamp_fk(source_table, source_field, target_table, target_field, source, target)

    def clear_fk_stamps(self) -> None:
        self._keys.clear()

    def stale_fks(self, tables: Mapping[str, Any], engine: Engine | None = None) -> list[FKStamp]:
        """The stamps of the keys whose columns have changed, or are gone."""
        return [stamp for stamp in self._keys.values() if _changed_sides(stamp, tables, engine) != []]

    def check(
        self,
        tables: Mapping[str, Any],
        engine: Engine | None = None,
        *,
        report: ValidationReport | None = None,
        strict: bool = False,
    ) -> ValidationReport:
        report = ValidationReport() if report is None else report
        for stamp in self._keys.values():
            key = f"{stamp.source_table}.{stamp.source_field} to {stamp.target_table}.{stamp.target_field}"
            extra = {name: getattr(stamp, name) for name in ("target_table", "target_field", "source_field")}
            sides = _changed_sides(stamp, tables, engine)
            for side in [None] if sides is None else sides:
                report.add(
                    severity=Severity.ERROR if strict else Severity.WARNING,
                    category=Category.SYNC_STATE,
                    code="sync.fk_stale" if side else "sync.unverifiable",
                    message=f"the key from {key} has "
                    + (f"changed at its {side}" if side else "lost a table or a column")
                    + " since it was found whole",
                    table=stamp.source_table,
                    column=None if "," in stamp.source_field else stamp.source_field,
                    fix_hint="validate the foreign keys again" if side else None,
                    extra=extra | ({"side": side} if side else {}),
                )
        return report


def _changed_sides(stamp: FKStamp, tables: Mapping[str, Any], engine: Engine | None) -> list[str] | None:
    """Returns None if a table or a column is gone."""
    changed = []
    for side in ("source", "target"):
        table, fields, stamped = (getattr(stamp, f"{side}_{part}") for part in ("table", "field", "hash"))
        current = _key_hash(tables[table], fields, engine) if table in tables else None
        if current is None:
            return None
        if current != stamped:
            changed.append(side)
    return changed
