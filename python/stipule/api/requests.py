"""What holds for every request: a limit on its size and time, and work that stops when its client goes."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from fastapi.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stipule import errors
from stipule._threads import CONTROL_KEY, EXECUTOR_KEY, GRACE_SECONDS
from stipule.gateway import Limits
from stipule.options import Control

_SECONDS_FOR_BODY = 30
_STATUSES: dict[type[errors.Error], int] = {
    errors.UnknownContract: 404,
    errors.Refused: 403,
    errors.Invalid: 400,
    errors.ExecutionError: 400,
    errors.NotWritten: 409,
    errors.LimitReached: 422,
    errors.Cancelled: 503,
    errors.Conflict: 503,
}


def error_response(error: errors.Error) -> JSONResponse:
    status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)
    body = {"detail": str(error), "kind": error.kind} | ({"rule": error.rule} if error.rule else {})
    return JSONResponse(body, status, {"Retry-After": "1"} if status == 503 else None)


class Bounded:
    def __init__(self, app: ASGIApp, limits: Limits) -> None:
        self._app = app
        self._limits = limits
        # More than may work at once, so that one too many is refused and does not wait.
        self._threads = ThreadPoolExecutor(2 * limits.concurrent_queries + 8)

    async def _body(self, receive: Receive) -> bytes | None:
        """None if it is too long, or its client has gone."""
        body = bytearray()
        while (message := await receive())["type"] == "http.request":
            body += message.get("body", b"")
            if len(body) > self._limits.request_bytes:
                break
            if not message.get("more_body"):
                return bytes(body)
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        body = None
        with suppress(TimeoutError):
            async with asyncio.timeout(_SECONDS_FOR_BODY):
                body = await self._body(receive)
        if body is None:
            limits = f"{self._limits.request_bytes} bytes, or {_SECONDS_FOR_BODY} s"
            return await JSONResponse({"detail": f"the request is past the limit of {limits}"}, 413)(
                scope, receive, send
            )

        control = Control()
        unread: list[Message] = [{"type": "http.request", "body": body}]
        # With the body read, all that can come is news that the client has gone.
        gone = asyncio.ensure_future(receive())
        gone.add_done_callback(lambda _: control.cancel())
        timer = asyncio.get_running_loop().call_later(self._limits.seconds + GRACE_SECONDS, control.cancel)

        async def again() -> Message:
            return unread.pop() if unread else await asyncio.shield(gone)

        own: dict[str, Any] = {CONTROL_KEY: control, EXECUTOR_KEY: self._threads}
        try:
            # A client that has stopped reading is dropped too.
            async with asyncio.timeout(self._limits.seconds + 5 * GRACE_SECONDS):
                return await self._app({**scope, **own}, again, send)
        finally:
            timer.cancel()
            gone.cancel()
