"""Applies one edit, and undoes it."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any

from stipule import _native
from stipule._frames import Frame
from stipule.editing._protocols import EditablePackage, EditableTable
from stipule.editing.errors import EditingError, InvalidPayload, RollbackError, UnknownTable, UnsupportedEditOp
from stipule.editing.types import AppliedEdit, Diff, Edit, EditResult, Row
from stipule.editing.values import encode_row
from stipule.errors import ExecutionError, Invalid

_REQUIRED_PAYLOAD_KEYS = {"add_rows": ["rows"], "update_rows": ["set"], "delete_rows": [], "replace_table": ["expr"]}


def _target_rows(table: EditableTable, payload: Mapping[str, Any]) -> tuple[Frame, str | list[int]]:
    predicate, at = payload.get("predicate"), payload.get("at")
    if (predicate is None) == (at is None):
        raise InvalidPayload("the payload needs either a `predicate` or `at`")
    try:
        if at is not None:
            if any(type(position).__name__.startswith("bool") for position in at):
                raise InvalidPayload("`at` lists positions, and is no mask of booleans")
            return table._frame, [operator.index(position) for position in at]
        if isinstance(predicate, str):
            return table._frame, predicate
        from stipule.editing._predicates import matching_rows

        return matching_rows(predicate, table)
    except EditingError:
        raise
    except Exception as error:
        raise InvalidPayload(f"the rows to edit cannot be found: {error}") from error


def _build_change(table: EditableTable, edit: Edit) -> tuple[_native.Change, Frame, Frame]:
    """Returns the change, the table's frame before it, and a frame with the Arrow types that the result keeps."""
    payload, before = edit.payload, table._frame
    if edit.op == "add_rows":
        if not isinstance(payload["rows"], list | tuple):
            raise InvalidPayload("`rows` must be a list of dicts")
        rows = [encode_row(row) for row in payload["rows"]]
        schema = before.cached_schema
        may_add_columns = schema is None or any(row.keys() - schema.names for row in rows)
        return (
            _native.Change.add_rows(before.native, rows),
            before,
            replace(before, cached_schema=None if may_add_columns else schema),
        )
    if edit.op == "replace_table":
        replacement = table._frame_from(payload["expr"])
        return _native.Change.replace_table(before.native, replacement.native), before, replacement
    frame, target = _target_rows(table, payload)
    if edit.op == "delete_rows":
        return _native.Change.delete_rows(frame.native, target), frame, frame
    return _native.Change.update_rows(frame.native, target, encode_row(payload["set"])), frame, frame


def set_table_frame(package: EditablePackage, name: str, frame: Frame, *, dirty: bool) -> None:
    table = package[name]
    table._set_frame(frame)
    table.dirty = dirty
    if dirty and package.dirty_tracker is not None:
        package.dirty_tracker.mark_dirty(name)


def apply_edit(package: EditablePackage, edit: Edit, *, session_id: str | None = None) -> EditResult:
    """No file changes until the package is written."""
    if edit.op not in _REQUIRED_PAYLOAD_KEYS:
        raise UnsupportedEditOp(f"{edit.op!r} is no op; there are {', '.join(_REQUIRED_PAYLOAD_KEYS)}")
    if edit.table not in package:
        raise UnknownTable(f"the package has no table {edit.table!r}; it has {package.keys()}")
    if not isinstance(edit.payload, Mapping):
        raise InvalidPayload("a payload must be a dict")
    if missing := [key for key in _REQUIRED_PAYLOAD_KEYS[edit.op] if edit.payload.get(key) is None]:
        raise InvalidPayload(f"the payload of {edit.op} needs `{missing[0]}`")
    table = package[edit.table]
    try:
        change, before, type_source = _build_change(table, edit)
    except (Invalid, ExecutionError, TypeError) as error:
        raise InvalidPayload(f"{edit.op} on {edit.table!r}: {error}") from error
    applied = AppliedEdit(change, before, replace(type_source, native=change.after()), table.dirty)
    package._edits.add(applied)
    set_table_frame(package, edit.table, applied.after, dirty=True)
    return EditResult(edit, Diff(edit, *change.counts(), applied=applied), applied, datetime.now(), session_id)


def reverse_edit(package: EditablePackage, result: EditResult) -> None:
    """The table must be as the edit left it."""
    applied, name = result.rollback_data, result.edit.table
    if not isinstance(applied, AppliedEdit) or name not in package:
        raise RollbackError(f"this is not the result of an edit of a table of the package: {result.edit!r:.200}")
    if applied.is_undone:
        raise RollbackError(f"this edit of {name!r} has been undone already")
    try:
        restored = applied.change.undo(package[name]._frame.native)
    except (Invalid, ExecutionError) as error:
        raise RollbackError(f"{result.edit.op} on {name!r}: {error}") from error
    set_table_frame(package, name, applied.before.derive(restored), dirty=applied.was_dirty)
    applied.is_undone = True


def affected_rows(result: EditResult) -> list[Row]:
    """The rows that the edit added, or the old values of those it changed or removed. Empty for `replace_table`."""
    applied = result.rollback_data
    return applied.rows(applied.change.affected_rows()) if isinstance(applied, AppliedEdit) else []
