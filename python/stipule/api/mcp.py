"""MCP over HTTP, with the caller from each request's token."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.datastructures import Headers
from starlette.types import Receive, Scope, Send

from stipule.api.auth import require_grant
from stipule.gateway import Gateway


class McpEndpoint:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        from mcp.server.fastmcp import FastMCP
        from mcp.server.transport_security import TransportSecuritySettings

        from stipule.mcp.contracts import add_contract_tools

        # The server is stateless, so no session outlives its token. A DNS rebinding attack would still need a token.
        any_host = TransportSecuritySettings(enable_dns_rebinding_protection=False)
        server = FastMCP(
            "stipule", stateless_http=True, json_response=True, transport_security=any_host, log_level="WARNING"
        )
        add_contract_tools(server, self._gateway, None)
        server.streamable_http_app()
        self._sessions = server.session_manager
        async with self._sessions.run():
            yield

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        grant = require_grant(self._gateway, Headers(scope=scope).get("authorization"))
        await self._sessions.handle_request({**scope, "stipule.grant": grant}, receive, send)
