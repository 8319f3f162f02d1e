"""The HTTP routes for contracts."""

import io
import json
import threading
from collections.abc import AsyncIterator, Generator
from typing import Annotated, Any, Literal

import pyarrow as pa
import pydantic
from fastapi import APIRouter, Depends, Request, Response
from fastapi.openapi.models import HTTPBearer
from fastapi.responses import StreamingResponse
from fastapi.security.base import SecurityBase
from starlette.types import Receive, Scope, Send

from stipule._threads import run_for_request, state_of
from stipule.api.auth import require_grant
from stipule.api.media_types import QUERY_MEDIA_TYPES, QueryFormat, accepted_format
from stipule.gateway import FileAnswer, Gateway, Grant, ServedRows, Value, exact_number

# Every IPC message starts with this. A stream that stopped between two messages would read as complete.
_MESSAGE_MARKER = b"\xff\xff\xff\xff"
# After a marker, the length of a message, and only its first byte.
_MISSING_MESSAGE = b"\x08\x00\x00\x00\x00"


class Query(pydantic.BaseModel):
    sql: str
    parameters: list[Value] = pydantic.Field([], description="For `?`, or `$1`, `$2` and so on")
    on_violation: Literal["exclude", "refuse"] = "exclude"
    format: QueryFormat | None = pydantic.Field(None, description="By default, as `Accept` says")
    always_hash: bool = pydantic.Field(False, description="Hash an Arrow result, however long")


def _arrow_bytes(rows: ServedRows) -> Generator[bytes, None, None]:
    """The envelope comes last, on a batch of no rows.

    Each block but the last ends with the next message's marker, so the stream shows a cut wherever that comes.
    """
    yield _MESSAGE_MARKER
    sink = io.BytesIO()
    with pa.RecordBatchReader.from_stream(rows) as reader:
        writer = pa.ipc.new_stream(sink, reader.schema)
        empty_batch = pa.record_batch([pa.nulls(0, field.type) for field in reader.schema], schema=reader.schema)
        for batch in reader:
            writer.write_batch(batch)
            sink.write(_MESSAGE_MARKER)
            yield sink.getvalue()[len(_MESSAGE_MARKER) :]
            sink.seek(0)
            sink.truncate()
    writer.write_batch(empty_batch, custom_metadata={"envelope": rows.envelope()})
    writer.close()
    yield sink.getvalue()[len(_MESSAGE_MARKER) :]


class _ArrowResponse(StreamingResponse):
    """Closes the rows however the response ends. Until garbage collection, they would hold a worker."""

    def __init__(self, scope: Scope, rows: ServedRows) -> None:
        self._rows = rows
        self._blocks = _arrow_bytes(rows)
        self._lock = threading.Lock()
        super().__init__(self._stream_body(scope), media_type=QUERY_MEDIA_TYPES["arrow"])

    def _next_block(self) -> bytes:
        with self._lock:
            return next(self._blocks, b"")

    def _close(self) -> None:
        with self._lock:
            self._blocks.close()
            self._rows.close()

    async def _stream_body(self, scope: Scope) -> AsyncIterator[bytes]:
        try:
            while block := await run_for_request(scope, self._next_block):
                yield block
        except (OSError, pa.ArrowException):
            yield _MISSING_MESSAGE
            # Only an exception aborts a response. Its cause is dropped, since that may quote a row into the log.
            raise ConnectionAbortedError("a streamed result failed; the audit log says why") from None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            state_of(scope).executor.submit(self._close)


def _file_response(answer: FileAnswer, format: QueryFormat) -> Response:
    headers = {
        # Written again so that it is ASCII, as a header must be.
        "X-Stipule-Envelope": json.dumps(json.loads(answer.envelope), separators=(",", ":")),
        "Content-Disposition": f'attachment; filename="result.{format}"',
        "X-Content-Type-Options": "nosniff",
    }
    return Response(answer.content, media_type=QUERY_MEDIA_TYPES[format], headers=headers)


async def _query_arguments(
    query: Query, request: Request, grant: Grant
) -> tuple[tuple[str, Grant, Any], dict[str, Any]]:
    # The model has checked the parameters, but has read every number as a float.
    parameters = query.parameters and json.loads(await request.body(), parse_float=exact_number)["parameters"]
    options = {"on_violation": query.on_violation, "delivery": state_of(request.scope).delivery}
    return (query.sql, grant, parameters), options


class _BearerGrant(SecurityBase):
    """A dependency that authenticates a request, and shows in the OpenAPI document as a bearer scheme."""

    def __init__(self, gateway: Gateway) -> None:
        self.model, self.scheme_name, self._gateway = HTTPBearer(), "HTTPBearer", gateway

    async def __call__(self, request: Request) -> Grant:
        return await require_grant(self._gateway, request.scope)


def contract_routes(gateway: Gateway) -> APIRouter:
    authenticated = _BearerGrant(gateway)
    router = APIRouter(tags=["contracts"])

    @router.get("/contracts")
    async def list_contracts(request: Request, grant: Annotated[Grant, Depends(authenticated)]) -> list[dict[str, Any]]:
        """Those that the caller may query, with their columns."""
        return await run_for_request(request.scope, lambda: gateway.contracts(grant))

    @router.get("/contracts/{name:path}")
    async def describe_contract(
        name: str, request: Request, grant: Annotated[Grant, Depends(authenticated)]
    ) -> dict[str, Any]:
        return await run_for_request(request.scope, lambda: gateway.describe(name, grant))

    @router.get("/budgets")
    async def budgets_left(request: Request, grant: Annotated[Grant, Depends(authenticated)]) -> list[dict[str, Any]]:
        """What the caller has left of each privacy budget."""
        return await run_for_request(request.scope, lambda: gateway.budgets_left(grant))

    @router.post("/query/cost")
    async def query_cost(
        query: Query, request: Request, grant: Annotated[Grant, Depends(authenticated)]
    ) -> dict[str, Any]:
        """The privacy budget that a query would spend, and the noise that it would get. Asking is free."""
        arguments, options = await _query_arguments(query, request, grant)
        return await run_for_request(request.scope, lambda: gateway.cost(*arguments, **options))

    @router.post("/query", responses={200: {"content": {media_type: {} for media_type in QUERY_MEDIA_TYPES.values()}}})
    async def query(query: Query, request: Request, grant: Annotated[Grant, Depends(authenticated)]) -> Response:
        """One read-only query. Gives `rows` and `envelope`, an Arrow stream, or a file.

        The envelope is in a stream's last batch, and in a file's header `X-Stipule-Envelope`.
        """
        arguments, options = await _query_arguments(query, request, grant)
        format = query.format or accepted_format(request.headers.get("accept", ""))
        if format == "arrow":
            rows = await run_for_request(
                request.scope, lambda: gateway.stream(*arguments, always_hash=query.always_hash, **options)
            )
            return _ArrowResponse(request.scope, rows)
        if format != "json":
            file = await run_for_request(request.scope, lambda: gateway.file(*arguments, format=format, **options))
            return _file_response(file, format)
        answer = await run_for_request(request.scope, lambda: gateway.json(*arguments, **options))
        return Response(
            b'{"rows":%b,"envelope":%b}' % (answer.rows, answer.envelope.encode()), media_type="application/json"
        )

    return router
