"""Values that several calls take."""

from collections.abc import Callable, Mapping
from os import PathLike
from typing import Literal, NamedTuple, Protocol, TypeAlias

from stipule import _native

StrPath: TypeAlias = str | PathLike[str]
Format: TypeAlias = Literal["parquet", "arrow", "json", "table"]


class ArrowStream(Protocol):
    """A table of pyarrow, polars, pandas, DuckDB or any other library that offers Arrow's stream interface."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


class File(NamedTuple):
    """A Parquet or CSV file to write, and how to read it. `types` maps columns to a contract's type names."""

    path: StrPath
    types: Mapping[str, str] | None = None
    blank_rows: Literal["refuse", "skip", "keep"] = "refuse"
    encoding: str | None = None
    delimiter: str | None = None
    header_row: int | None = None
    skip_initial_space: bool = False
    decimal_char: str | None = None
    group_char: str | None = None
    date_format: str | None = None
    no_header: bool = False


Data: TypeAlias = ArrowStream | File | StrPath


class Cache(NamedTuple):
    """How many results are kept in memory, how large they may be together, and for how long."""

    entries: int = 10_000
    bytes: int = 256 << 20
    seconds: float = 60


class Control:
    """Watches and stops long work. `progress` gets a number from 0 to 1, on the thread that made the call.

    In `with control:`, it also stops each call of that thread that is given no control of its own.
    """

    def __init__(self, progress: Callable[[float], object] | None = None) -> None:
        self.progress = progress
        self._stop = _native.Stop()

    def cancel(self) -> None:
        """Any thread may call it. The work then raises `Cancelled`, as does any later work under this control."""
        self._stop.request()

    def __enter__(self) -> None:
        self._stop.enter()

    def __exit__(self, *_: object) -> None:
        self._stop.leave()


def native_input(data: Data) -> object:
    if isinstance(data, str | PathLike):
        data = File(data)
    if isinstance(data, File):
        return data._asdict()
    if not hasattr(data, "__arrow_c_stream__"):
        raise TypeError(f"rows must be a path, a File, or have `__arrow_c_stream__`; {type(data).__name__} does not")
    return data
