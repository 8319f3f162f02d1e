"""Rows on their way out, and a write in parts."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

from stipule import _native
from stipule.options import Data, Format, StrPath, native_input

if TYPE_CHECKING:
    import pyarrow as pa

Report = dict[str, Any]


def parsed(text: str) -> Report:
    report: Report = json.loads(text)
    return report


def parsed_list(text: str) -> list[Report]:
    reports: list[Report] = json.loads(text)
    return reports


class _Capsules:
    """Hands the engine's structures to pyarrow."""

    def __init__(self, schema: object, array: object = None) -> None:
        self._schema, self._array = schema, array

    def __arrow_c_schema__(self) -> object:
        return self._schema

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return self._schema, self._array


class Rows:
    """A stream of rows that can be taken once: whole, in batches, into a file, or by any library that reads Arrow."""

    def __init__(self, stream: _native.Stream) -> None:
        self._stream = stream

    def _take(self, most: int) -> tuple[pa.Schema, list[pa.RecordBatch]]:
        import pyarrow as pa

        capsule, arrays = self._stream.take(most)
        schema = pa.schema(_Capsules(capsule))
        return schema, [pa.record_batch(_Capsules(schema.__arrow_c_schema__(), array)) for array in arrays]

    @property
    def columns(self) -> list[tuple[str, str]]:
        """Each column's name, and its type as a contract spells it."""
        return [(name, kind) for name, kind, _, _ in self._stream.columns()]

    @property
    def schema(self) -> pa.Schema:
        return self._take(0)[0]

    def read_all(self) -> pa.Table:
        """The rows that have not been taken yet."""
        import pyarrow as pa

        schema, batches = self._take(sys.maxsize)
        return pa.Table.from_batches(batches, schema)

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        while batches := self._take(1)[1]:
            yield from batches

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        import pyarrow as pa

        return pa.RecordBatchReader.from_batches(self.schema, iter(self)).__arrow_c_stream__(requested_schema)

    def save(self, path: StrPath, format: Format = "parquet") -> int:
        """Replaces the file whole, or leaves it as it was. Gives the number of rows."""
        return self._stream.save(path, {"format": format})

    def close(self) -> None:
        """Ends the work, and lets go of its files."""
        self._stream.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Query(Rows):
    """An authorised query. It runs as its rows are taken, over the data as it stood when it began."""

    @property
    def contracts(self) -> list[Report]:
        """How each contract applies."""
        return list(parsed(self._stream.contracts())["contracts"])

    def envelope(self) -> Report:
        """Needs a signer; or `envelope=True`, and the last row to have been taken."""
        return parsed(self._stream.envelope())

    def save_signature(self, path: StrPath) -> None:
        self._stream.save_signature(path)


def table_of(stream: _native.Stream | None) -> pa.Table | None:
    return None if stream is None else Rows(stream).read_all()


class Writer:
    """A write in parts, of which readers see nothing until it is finished.

    A `with` block finishes it, and leaves its report in `report`; an exception abandons it whole.
    """

    def __init__(self, writer: _native.Writer) -> None:
        self._writer = writer
        self._has_ended = False
        self.report: Report | None = None

    @property
    def contract(self) -> Report:
        return parsed(self._writer.contract())

    def write_part(self, data: Data) -> Report:
        """Gives `rows_written`, and under `on_violation="exclude"` the table `excluded`."""
        rows_written, excluded = self._writer.write_part(native_input(data))
        return {"rows_written": rows_written, "excluded": table_of(excluded)}

    def finish(self) -> Report:
        self._has_ended = True
        self.report = parsed(self._writer.finish())
        return self.report

    def abandon(self) -> None:
        self._has_ended = True
        self._writer.abandon()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        try:
            if kind is None and not self._has_ended:
                self.finish()
        finally:
            self.abandon()
