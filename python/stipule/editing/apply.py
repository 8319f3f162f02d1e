"""One edit, made and undone."""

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
from stipule.editing.types import Applied, Diff, Edit, EditResult, Row
from stipule.editing.values import cells_of
from stipule.errors import ExecutionError, Invalid

_PARTS = {"add_rows": ["rows"], "update_rows": ["set"], "delete_rows": [], "replace_table": ["expr"]}


def _chosen(table: EditableTable, payload: Mapping[str, Any]) -> tuple[Frame, str | list[int]]:
    predicate, at = payload.get("predicate"), payload.get("at")
    if (predicate is None) == (at is None):
        raise InvalidPayload("the payload needs either a `predicate` or `at`")
    try:
        if at is not None:
            if any(type(each).__name__.startswith("bool") for each in at):
                raise InvalidPayload("`at` lists positions, and is no mask of booleans")
            return table._frame, [operator.index(each) for each in at]
        if isinstance(predicate, str):
            return table._frame, predicate
        from stipule.editing._predicates import chosen_rows

        return chosen_rows(predicate, table)
    except EditingError:
        raise
    except Exception as error:
        raise InvalidPayload(f"the rows to edit cannot be found: {error}") from error


def _change(table: EditableTable, edit: Edit) -> tuple[_native.Change, Frame, Frame]:
    """With the table before it, and a frame whose Arrow types the table is to have."""
    payload, before = edit.payload, table._frame
    if edit.op == "add_rows":
        if not isinstance(payload["rows"], list | tuple):
            raise InvalidPayload("`rows` must be a list of dicts")
        rows = [cells_of(row) for row in payload["rows"]]
        known = before.known_schema
        has_new = known is None or any(row.keys() - known.names for row in rows)
        return (
            _native.Change.add_rows(before.native, rows),
            before,
            replace(before, known_schema=None if has_new else known),
        )
    if edit.op == "replace_table":
        other = table._frame_from(payload["expr"])
        return _native.Change.replace_table(before.native, other.native), before, other
    frame, chosen = _chosen(table, payload)
    if edit.op == "delete_rows":
        return _native.Change.delete_rows(frame.native, chosen), frame, frame
    return _native.Change.update_rows(frame.native, chosen, cells_of(payload["set"])), frame, frame


def put(package: EditablePackage, name: str, frame: Frame, *, dirty: bool) -> None:
    table = package[name]
    table._hold(frame)
    table.dirty = dirty
    if dirty and package.dirty_tracker is not None:
        package.dirty_tracker.mark_dirty(name)


def apply_edit(package: EditablePackage, edit: Edit, *, session_id: str | None = None) -> EditResult:
    """No file changes until the package is written."""
    if edit.op not in _PARTS:
        raise UnsupportedEditOp(f"{edit.op!r} is no op; there are {', '.join(_PARTS)}")
    if edit.table not in package:
        raise UnknownTable(f"the package has no table {edit.table!r}; it has {package.keys()}")
    if not isinstance(edit.payload, Mapping):
        raise InvalidPayload("a payload must be a dict")
    if missing := [part for part in _PARTS[edit.op] if edit.payload.get(part) is None]:
        raise InvalidPayload(f"the payload of {edit.op} needs `{missing[0]}`")
    table = package[edit.table]
    try:
        change, before, like = _change(table, edit)
    except (Invalid, ExecutionError, TypeError) as error:
        raise InvalidPayload(f"{edit.op} on {edit.table!r}: {error}") from error
    applied = Applied(change, before, replace(like, native=change.after()), table.dirty)
    package._edits.add(applied)
    put(package, edit.table, applied.after, dirty=True)
    return EditResult(edit, Diff(edit, *change.counts(), applied=applied), applied, datetime.now(), session_id)


def reverse_edit(package: EditablePackage, result: EditResult) -> None:
    """The table must be as the edit left it."""
    applied, name = result.rollback_data, result.edit.table
    if not isinstance(applied, Applied) or name not in package:
        raise RollbackError(f"this is not the result of an edit of a table of the package: {result.edit!r:.200}")
    if applied.is_undone:
        raise RollbackError(f"this edit of {name!r} has been undone already")
    try:
        restored = applied.change.undo(package[name]._frame.native)
    except (Invalid, ExecutionError) as error:
        raise RollbackError(f"{result.edit.op} on {name!r}: {error}") from error
    put(package, name, applied.before.derive(restored), dirty=applied.was_dirty)
    applied.is_undone = True


def affected_rows(result: EditResult) -> list[Row]:
    """Those that it added, or those that it changed or removed, as they were. None for `replace_table`."""
    applied = result.rollback_data
    return applied.rows(applied.change.affected_rows()) if isinstance(applied, Applied) else []
