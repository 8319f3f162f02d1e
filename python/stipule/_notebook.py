"""Small HTML tables for notebooks. All text is escaped."""

from collections.abc import Iterable, Sequence
from html import escape

_MAX_CELL_LENGTH = 200


def _cell(value: object) -> str:
    if value is None:
        return "<td><i>null</i></td>"
    text = str(value)
    return f"<td>{escape(text if len(text) <= _MAX_CELL_LENGTH else text[:_MAX_CELL_LENGTH] + '…')}</td>"


def html_table(
    title: str, summary: str, header: Sequence[str], rows: Iterable[Sequence[object]], omitted_rows: int = 0
) -> str:
    body = "".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in rows)
    head = "".join(f"<th>{escape(name)}</th>" for name in header)
    table = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>" if header else ""
    footer = f"<p>and {omitted_rows:,} more</p>" if omitted_rows > 0 else ""
    # Jupyter would otherwise typeset whatever lies between two dollar signs.
    opening = '<div class="tex2jax_ignore mathjax_ignore">'
    return f"{opening}<p><b>{escape(title)}</b> {escape(summary)}</p>{table}{footer}</div>"


def pluralise(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
