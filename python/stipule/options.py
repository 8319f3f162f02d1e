"""The arguments that several calls take, and their conversion for the native module."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias, TypedDict

from stipule import _native

StrPath: TypeAlias = str | PathLike[str]
Format: TypeAlias = Literal["parquet", "arrow", "json", "table", "csv", "tsv", "xlsx"]
Signer: TypeAlias = Callable[[str], str]
"""Takes an envelope as one line of JSON, and returns a compact JWS. If it raises, the query returns no row."""
Document: TypeAlias = str | PathLike[str]
"""YAML or JSON text, or a `Path` to it."""
OnRead: TypeAlias = Literal["exclude", "refuse"]
OnWrite: TypeAlias = Literal["refuse", "exclude", "warn"]


class ArrowStream(Protocol):
    """A table of pyarrow, polars, pandas, DuckDB or any other library that offers Arrow's stream interface."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


class File(NamedTuple):
    """Files of rows to write, and how to read them. `types` maps columns to a contract's type names.

    A path is a file in any format that is read, a folder, a glob, or `-` for standard input.
    """

    path: StrPath | Sequence[StrPath]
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
    header_rows: Sequence[int] | None = None
    footer_rows: int = 0
    quote_char: str | None = None  # An empty one means that nothing is quoted.
    missing_values: Sequence[str] | None = None
    true_values: Sequence[str] | None = None
    false_values: Sequence[str] | None = None
    rename: Mapping[str, str] | None = None
    sheet: str | int | None = None
    property: str | None = None


class CsvOptions(TypedDict, total=False):
    """How a package's files are written, where the descriptor does not say; see `File`."""

    encoding: str
    delimiter: str
    header_row: int
    no_header: bool
    skip_initial_space: bool
    decimal_char: str
    group_char: str
    date_format: str
    header_rows: Sequence[int]
    footer_rows: int
    quote_char: str
    missing_values: Sequence[str]
    true_values: Sequence[str]
    false_values: Sequence[str]
    rename: Mapping[str, str]
    sheet: str | int
    property: str


Data: TypeAlias = ArrowStream | File | StrPath | list[StrPath]


class Cache(NamedTuple):
    """How many results are kept in memory, how large they may be together, and for how long."""

    entries: int = 10_000
    bytes: int = 256 << 20
    seconds: float = 60


class Control:
    """Reports progress and cancels long work. `progress` gets a number from 0 to 1, on the thread that made the call.

    In `with control:`, it also applies to each call on that thread that has no `control` argument.
    """

    def __init__(self, progress: Callable[[float], object] | None = None) -> None:
        self.progress = progress
        self._stop = _native.Stop()

    def cancel(self) -> None:
        """Any thread may cancel. The work then raises `Cancelled`, as does any later work under this control."""
        self._stop.request()

    def __enter__(self) -> None:
        self._stop.enter()

    def __exit__(self, *_: object) -> None:
        self._stop.leave()


class QueryOptions(TypedDict, total=False):
    use_stored: bool  # False re-evaluates every rule. The rows are the same.
    time_limit: float  # Seconds, until the last row is read. Ten minutes by default.
    control: Control | None
    signer: Signer | None  # The whole result is then spooled, and its envelope signed, before a row is returned.
    signed_format: Format | None  # Also signs the hash of the rows as this format writes them.
    as_of: Mapping[str, int] | None  # Contracts, and the states to read them at, as `history` numbers them.


class TableOptions(TypedDict, total=False):
    catalog: StrPath | None  # Iceberg's REST or SQLite catalog; by default the one that the workspace remembers.
    catalog_name: str | None
    catalog_properties: Mapping[str, str] | None  # Of a REST catalog, under Iceberg's names for them.
    warehouse: StrPath | None  # Where new Iceberg tables go: a folder, an `s3://` URL, or a REST catalog's name.
    as_of: Mapping[str, int] | None  # Applies to every query. These contracts are then read-only.


class WriteOptions(TypedDict, total=False):
    merge: str | Sequence[str]  # Key columns. Stored rows that have a written row's key are replaced.
    ignore_extra: bool  # Drops input columns that the row schema lacks, instead of refusing them.
    force: bool  # Lets an overwrite replace rows that another tool wrote, or leave the table with none.
    control: Control | None


def reject_unknown_keywords(names: Iterable[str], accepted: Collection[str]) -> None:
    if unknown := set(names).difference(accepted):
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}; there are {', '.join(sorted(accepted))}")


def path_list(paths: StrPath | Iterable[StrPath]) -> list[StrPath]:
    return [paths] if isinstance(paths, str | PathLike) else list(paths)


def _names_files(data: object) -> bool:
    is_list = isinstance(data, list) and all(isinstance(item, str | PathLike) for item in data)
    return is_list or isinstance(data, str | PathLike | File)


def native_input(data: Any) -> object:
    if _names_files(data):
        file = data if isinstance(data, File) else File(data)
        return file._asdict() | {"paths": path_list(file.path)}
    if not hasattr(data, "__arrow_c_stream__"):
        raise TypeError(f"rows must be a path, a File, or have `__arrow_c_stream__`; {type(data).__name__} does not")
    return data


def native_document(document: Document) -> _native.Document:
    return _native.Document(document) if isinstance(document, str) else _native.Document.from_file(document)


def native_schema_source(source: object) -> object:
    """Avoids reading the source's rows: only its schema is needed, and a reader's stream can be consumed only once."""
    if _names_files(source):
        return native_input(source)
    schema: Any = source if hasattr(source, "__arrow_c_schema__") else getattr(source, "schema", source)
    if hasattr(schema, "__arrow_c_schema__"):
        import pyarrow as pa

        return pa.RecordBatchReader.from_batches(pa.schema(schema), [])
    return native_input(schema if hasattr(schema, "__arrow_c_stream__") else source)


def native_options(options: QueryOptions | WriteOptions | TableOptions, accepted: frozenset[str]) -> dict[str, Any]:
    reject_unknown_keywords(options, accepted)
    return {"control": None, **options}


def native_query_options(on_violation: OnRead, options: QueryOptions, envelope: bool = False) -> dict[str, Any]:
    native = native_options(options, QueryOptions.__optional_keys__)
    if native.get("time_limit") is not None:
        native["milliseconds"] = round(1000 * min(native["time_limit"], 1e9))
    return native | {"on_violation": on_violation, "envelope": envelope}


def native_write_options(append: bool, on_violation: OnWrite, options: WriteOptions) -> dict[str, Any]:
    native = native_options(options, WriteOptions.__optional_keys__)
    if isinstance(native.get("merge"), str):
        native["merge"] = [native["merge"]]
    return native | {"append": append, "on_violation": on_violation}
