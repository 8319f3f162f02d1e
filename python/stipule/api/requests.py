"""Handling common to all requests: error responses, limits on size and time, and cancellation on disconnect."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from fastapi.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stipule import _native, errors
from stipule._threads import CONTROL_KEY, EXECUTOR_KEY, GRACE_SECONDS
from stipule.gateway import Limits
from stipule.options import Control

_BODY_TIMEOUT_SECONDS = 30


def error_response(error: errors.Error) -> JSONResponse:
    status = _native.http_status(error.code)
    body = {"detail": str(error), "kind": error.kind} | ({"rule": error.rule} if error.rule else {})
    return JSONResponse(body, status, {"Retry-After": "1"} if status == 503 else None)


class RequestLimitsMiddleware:
    def __init__(self, app: ASGIApp, limits: Limits) -> None:
        self._app = app
        self._limits = limits
        # The pool exceeds the concurrency limit, so that an excess request is refused instead of queued.
        self._executor = ThreadPoolExecutor(2 * limits.concurrent_queries + 8)

    async def _read_body(self, receive: Receive) -> bytes | None:
        """Returns None if the body is too long, or the client has disconnected."""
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
            async with asyncio.timeout(_BODY_TIMEOUT_SECONDS):
                body = await self._read_body(receive)
        if body is None:
            limits = f"{self._limits.request_bytes} bytes, or {_BODY_TIMEOUT_SECONDS} s"
            return await JSONResponse({"detail": f"the request is past the limit of {limits}"}, 413)(
                scope, receive, send
            )

        control = Control()
        unread: list[Message] = [{"type": "http.request", "body": body}]
        # Once the body is read, the only further message is a disconnect.
        disconnect = asyncio.ensure_future(receive())
        disconnect.add_done_callback(lambda _: control.cancel())
        timer = asyncio.get_running_loop().call_later(self._limits.seconds + GRACE_SECONDS, control.cancel)

        async def replay_receive() -> Message:
            return unread.pop() if unread else await asyncio.shield(disconnect)

        extensions: dict[str, Any] = {CONTROL_KEY: control, EXECUTOR_KEY: self._executor}
        try:
            # This timeout also drops a client that has stopped reading.
            async with asyncio.timeout(self._limits.seconds + 5 * GRACE_SECONDS):
                return await self._app({**scope, **extensions}, replay_receive, send)
        finally:
            timer.cancel()
            disconnect.cancel()
