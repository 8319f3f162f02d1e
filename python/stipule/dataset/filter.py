"""Filters that are plain data, as a form or a request would give them."""

import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from stipule.dataset.table import Table
from stipule.engines.ibis_engine import expr_of, frame_of


class FilterSpecError(ValueError):
    """A condition names no column or no op, or has a value that does not suit them."""


def _as_list(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | set | frozenset) else [value]


def _between(column: Any, value: object) -> Any:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise FilterSpecError("`between` takes [low, high]")
    return column.between(*value)


def _has_tokens(column: Any, value: object, combine: Callable[[Any, Any], Any]) -> Any:
    tokens = column.cast("string").split(",").map(lambda token: token.strip())
    matches = column.notnull() if combine is operator.and_ else column.notnull() & False
    for item in _as_list(value):
        matches = combine(matches, tokens.contains(str(item).strip()).fill_null(False))
    return matches


_COMPARISONS = {
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "lte": operator.le,
    "gt": operator.gt,
    "gte": operator.ge,
}
_OPS: dict[str, Callable[[Any, Any], Any]] = {
    **_COMPARISONS,
    "in": lambda column, value: column.isin(_as_list(value)),
    "isnull": lambda column, _: column.isnull(),
    "notnull": lambda column, _: column.notnull(),
    "between": _between,
    "contains": lambda column, value: column.cast("string").lower().contains(_text_literal(value).lower()),
    "any_of": lambda column, value: _has_tokens(column, value, operator.or_),
    "all_of": lambda column, value: _has_tokens(column, value, operator.and_),
    "none_of": lambda column, value: ~_has_tokens(column, value, operator.or_),
}


def _text_literal(value: object) -> Any:
    """A literal lets the engine case-fold both sides, since its folding differs from Python's."""
    import ibis

    return ibis.literal(str(value))


def _predicate(table: Any, condition: object) -> Any:
    if not isinstance(condition, Mapping):
        raise FilterSpecError(f"a condition is a dict of `col`, `op` and `val`, not {condition!r}")
    column, op = condition.get("col"), condition.get("op")
    if column not in table.columns:
        raise FilterSpecError(f"the table has no column {column!r}; it has {list(table.columns)}")
    if not isinstance(op, str) or op not in _OPS:
        raise FilterSpecError(f"{op!r} is no op; there are {', '.join(_OPS)}")
    if condition.get("val") is None and op not in ("isnull", "notnull", "eq", "ne"):
        raise FilterSpecError(f"`{op}` needs a `val`")
    try:
        return _OPS[op](table[column], condition.get("val"))
    except FilterSpecError:
        raise
    except Exception as error:
        raise FilterSpecError(f"`{op}` cannot compare {column!r} with {condition.get('val')!r}") from error


def filter_rows(table: Table, conditions: Iterable[Mapping[str, Any]]) -> Table:
    """The rows that meet every condition, each of which is `{"col": name, "op": op, "val": value}`."""
    expr = expr_of(table._frame)
    predicates = [_predicate(expr, condition) for condition in conditions]
    return table._derive(frame_of(expr.filter(*predicates)) if predicates else table._frame)
