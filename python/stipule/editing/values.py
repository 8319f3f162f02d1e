"""Python's values, as the engine takes them."""

import json
import sys
from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum, IntEnum
from uuid import UUID

from stipule.editing.errors import InvalidPayload

Kind = IntEnum("Kind", "NULL TEXT INTEGER NUMBER BOOLEAN DATE TIME DATETIME DURATION JSON BYTES", start=0)
Cells = dict[str, tuple[int, bytes]]


def _plain(value: object) -> object:
    """In place of the scalars of numpy, pandas and pyarrow."""
    pandas = sys.modules.get("pandas")
    if pandas is not None and (value is pandas.NA or value is pandas.NaT):
        return None
    if isinstance(value, Enum):
        return value.value
    library = type(value).__module__.partition(".")[0]
    if library == "numpy" and type(value).__name__ in ("datetime64", "timedelta64"):
        import pyarrow as pa

        return pa.array([value])[0].as_py()
    if library in ("numpy", "pyarrow"):
        return getattr(value, "tolist" if library == "numpy" else "as_py")()
    return value


def _nested(value: object) -> object:
    plain = _plain(value)
    if isinstance(plain, Decimal | UUID):
        return str(plain)
    if isinstance(plain, date | time):
        return plain.isoformat()
    if plain is value:
        raise InvalidPayload(f"a list or a dict in a cell cannot hold {type(value).__name__}")
    return plain


def _duration(span: timedelta) -> str:
    size = abs(span)
    nanos = 1000 * size.microseconds + getattr(size, "nanoseconds", 0)
    return f"{'-' * (span < size)}P{size.days}DT{size.seconds}{f'.{nanos:09}'.rstrip('0').rstrip('.')}S"


def _spelt(value: object) -> tuple[Kind, str | bytes]:
    match value:
        case None:
            return Kind.NULL, ""
        case bool():
            return Kind.BOOLEAN, str(value).lower()
        case int():
            return Kind.INTEGER, str(value)
        case float() | Decimal():
            return Kind.NUMBER, str(value).lower().replace("infinity", "inf")
        case str() | UUID():
            return Kind.TEXT, str(value)
        case datetime():
            return Kind.DATETIME, value.isoformat()
        case date() | time():
            return Kind.DATE if isinstance(value, date) else Kind.TIME, value.isoformat()
        case timedelta():
            return Kind.DURATION, _duration(value)
        case bytes() | bytearray() | memoryview():
            return Kind.BYTES, bytes(value)
        case list() | tuple() | dict():
            return Kind.JSON, json.dumps(value, default=_nested, ensure_ascii=False)
    raise InvalidPayload(f"a cell cannot hold {type(value).__name__}")


def cells_of(row: object) -> Cells:
    if not isinstance(row, Mapping) or not all(isinstance(name, str) for name in row):
        raise InvalidPayload(f"a row must be a dict from column names to values, not {row!r:.100}")
    spelt = {name: _spelt(_plain(value)) for name, value in row.items()}
    # A lone surrogate is passed on, for the engine to refuse.
    return {
        name: (kind, text if isinstance(text, bytes) else text.encode(errors="surrogatepass"))
        for name, (kind, text) in spelt.items()
    }
