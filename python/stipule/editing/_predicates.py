"""The rows that an ibis predicate means. Importing this imports ibis."""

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

_NUMBER = "_stipule_position"
_CEL_WORDS = re.compile(
    "true|false|null|in|as|break|const|continue|else|for|function|if|import|let|loop|package|namespace|return|var|void|while"
)


def _literal(op: Any, column: Any) -> str | None:
    value = op.value if isinstance(op, ops.Literal) else None
    if column.dtype.is_signed_integer() and type(value) is int and abs(value) < 2**63:
        return str(value)
    return json.dumps(value, ensure_ascii=False) if column.dtype.is_string() and type(value) is str else None


def _as_cel(op: Any, table: Any) -> str | None:
    """If it only names keys. The engine finds those rows without reading the table again."""
    if isinstance(op, ops.And):
        left, right = _as_cel(op.left, table), _as_cel(op.right, table)
        return left and right and f"{left} && {right}"
    if not isinstance(op, ops.Equals | ops.InValues):
        return None
    column, options = (op.left, [op.right]) if isinstance(op, ops.Equals) else (op.value, op.options)
    if not isinstance(column, ops.Field) or column.rel != table or _CEL_WORDS.fullmatch(column.name):
        return None
    literals = [literal for option in options if (literal := _literal(option, column))]
    is_plain = column.name.isascii() and column.name.isidentifier() and 0 < len(literals) == len(options)
    condition = f"row.{column.name} in [{', '.join(literals)}]"
    return condition if is_plain and len(condition) < 10_000 else None


def _boolean(predicate: Any, table: Any) -> Any:
    if isinstance(predicate, ibis.Deferred):
        predicate = predicate.resolve(table)
    elif callable(predicate) and not isinstance(predicate, ibis.Expr):
        predicate = predicate(table)
    if isinstance(predicate, bool):
        predicate = ibis.literal(predicate)
    if not isinstance(predicate, ir.BooleanValue):
        raise InvalidPayload(f"a predicate must give a boolean column, not {type(predicate).__name__}")
    return predicate.op()


def _stands_for(relation: Any, table: EditableTable) -> bool:
    """Whether it is the table as it is, or as it was before other edits."""
    if table._expr is not None and relation == table._expr.op():
        return True
    return getattr(getattr(relation, "source", None), "frame", None) in table._earlier


def chosen_rows(predicate: Any, table: EditableTable) -> tuple[Frame, str | list[int]]:
    """Gives the frame that positions are in, too."""
    frame = table._frame
    expr = expr_of(frame)
    op, own = _boolean(predicate, expr), expr.op()
    if others := op.relations - {own}:
        if len(op.relations) > 1 or not _stands_for(next(iter(others)), table):
            raise InvalidPayload("the predicate is over another table or expression; give a function of this one")
        (own,) = others
    if condition := _as_cel(op, own):
        return frame, condition
    columns = frame.columns()
    read = {each.name for each in op.find(ops.Field)}
    is_simple = all(each == own or own not in each.find(ops.Relation) for each in op.find(ops.Relation))
    wanted = [name for name in columns if name in read or not is_simple] or columns[:1]
    pinned = frame.derive(frame.native.pinned())
    numbered = expr_of(pinned.derive(pinned.native.numbered(wanted, _NUMBER)))
    moved = op.replace({own: numbered.op()})
    if any(_NUMBER in each.schema for each in moved.find((ops.Distinct, ops.Set))):
        raise InvalidPayload("a predicate cannot compare whole rows; select the columns that matter first")
    found = frame_of(numbered.filter(moved.to_expr()).select(_NUMBER))
    return pinned, list(found.to_arrow()[0].to_pylist())
