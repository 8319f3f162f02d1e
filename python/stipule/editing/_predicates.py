"""Finds the rows that an ibis predicate matches. This module imports ibis, so it is imported lazily."""

import json
import re
from typing import Any

import ibis
import ibis.expr.operations as ops
import ibis.expr.types as ir

from stipule._frames import Frame
from stipule.editing._protocols import EditableTable
from stipule.editing.errors import InvalidPayload
from stipule.engines._backend import expr_of, frame_of

_POSITION_COLUMN = "_stipule_position"
_CEL_RESERVED_WORDS = re.compile(
    "true|false|null|in|as|break|const|continue|else|for|function|if|import|let|loop|package|namespace|return|var|void|while"
)


def _cel_literal(op: Any, column: Any) -> str | None:
    value = op.value if isinstance(op, ops.Literal) else None
    if column.dtype.is_signed_integer() and type(value) is int and abs(value) < 2**63:
        return str(value)
    return json.dumps(value, ensure_ascii=False) if column.dtype.is_string() and type(value) is str else None


def _as_cel(op: Any, table: Any) -> str | None:
    """Translates a predicate that only equates columns with constants, which the engine answers from an index."""
    if isinstance(op, ops.And):
        left, right = _as_cel(op.left, table), _as_cel(op.right, table)
        return left and right and f"{left} && {right}"
    if not isinstance(op, ops.Equals | ops.InValues):
        return None
    column, values = (op.left, [op.right]) if isinstance(op, ops.Equals) else (op.value, op.options)
    if not isinstance(column, ops.Field) or column.rel != table or _CEL_RESERVED_WORDS.fullmatch(column.name):
        return None
    literals = [literal for value in values if (literal := _cel_literal(value, column))]
    is_translatable = column.name.isascii() and column.name.isidentifier() and 0 < len(literals) == len(values)
    condition = f"row.{column.name} in [{', '.join(literals)}]"
    return condition if is_translatable and len(condition) < 10_000 else None


def _boolean_op(predicate: Any, table: Any) -> Any:
    if isinstance(predicate, ibis.Deferred):
        predicate = predicate.resolve(table)
    elif callable(predicate) and not isinstance(predicate, ibis.Expr):
        predicate = predicate(table)
    if isinstance(predicate, bool):
        predicate = ibis.literal(predicate)
    if not isinstance(predicate, ir.BooleanValue):
        raise InvalidPayload(f"a predicate must give a boolean column, not {type(predicate).__name__}")
    return predicate.op()


def _is_version_of(relation: Any, table: EditableTable) -> bool:
    """Whether the relation is the table's current state, or its state before other edits."""
    if table._expr is not None and relation == table._expr.op():
        return True
    return getattr(getattr(relation, "source", None), "frame", None) in table._frame_history


def matching_rows(predicate: Any, table: EditableTable) -> tuple[Frame, str | list[int]]:
    """Returns a frame, and the matching rows as a CEL condition or as positions in that frame."""
    frame = table._frame
    expr = expr_of(frame)
    op, relation = _boolean_op(predicate, expr), expr.op()
    if other_relations := op.relations - {relation}:
        if len(op.relations) > 1 or not _is_version_of(next(iter(other_relations)), table):
            raise InvalidPayload("the predicate is over another table or expression; give a function of this one")
        (relation,) = other_relations
    if condition := _as_cel(op, relation):
        return frame, condition
    columns = frame.columns()
    referenced = {node.name for node in op.find(ops.Field)}
    is_simple = all(node == relation or relation not in node.find(ops.Relation) for node in op.find(ops.Relation))
    needed = [name for name in columns if name in referenced or not is_simple] or columns[:1]
    pinned = frame.derive(frame.native.pinned())
    numbered = expr_of(pinned.derive(pinned.native.numbered(needed, _POSITION_COLUMN)))
    rebound = op.replace({relation: numbered.op()})
    if any(_POSITION_COLUMN in node.schema for node in rebound.find((ops.Distinct, ops.Set))):
        raise InvalidPayload("a predicate cannot compare whole rows; select the columns that matter first")
    positions = frame_of(numbered.filter(rebound.to_expr()).select(_POSITION_COLUMN))
    return pinned, list(positions.to_arrow()[0].to_pylist())
