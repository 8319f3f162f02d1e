"""Small HTML tables for notebooks. Every text is escaped."""

from collections.abc import Iterable, Sequence
from html import escape

_LONGEST_CELL = 200


def _cell(value: object) -> str:
    if value is None:
        return "<td><i>null</i></td>"
    text = str(value)
    return f"<td>{escape(text if len(text) <= _LONGEST_CELL else text[:_LONGEST_CELL] + '…')}</td>"


def card(title: str, summary: str, header: Sequence[str], rows: Iterable[Sequence[object]], more: int = 0) -> str:
    body = "".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in rows)
    head = "".join(f"<th>{escape(name)}</th>" for name in header)
    table = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>" if header else ""
    rest = f"<p>and {more:,} more</p>" if more > 0 else ""
    # Jupyter would otherwise typeset whatever lies between two dollar signs.
    opening = '<div class="tex2jax_ignore mathjax_ignore">'
    return f"{opening}<p><b>{escape(title)}</b> {escape(summary)}</p>{table}{rest}</div>"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
