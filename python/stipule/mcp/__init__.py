"""Tools for agents, on the MCP SDK."""

from collections.abc import Iterable
from typing import Any

from mcp.server.fastmcp import FastMCP

from stipule.gateway import Gateway, Grant
from stipule.mcp.contracts import add_contract_tools
from stipule.mcp.packages import add_package_tools
from stipule.options import StrPath

__all__ = ["build_server"]


def build_server(
    name: str = "stipule",
    *,
    state: dict[str, Any] | None = None,
    folders: Iterable[StrPath] | None = None,
    gateway: Gateway | None = None,
    grant: Grant | None = None,
) -> FastMCP:
    """The package tools read only under `folders`, if they are given. A gateway and a grant add the contract tools."""
    if (gateway is None) != (grant is None):
        raise TypeError("give both a gateway and a grant, or neither")
    server = FastMCP(name, log_level="WARNING")
    if state is not None:
        # The SDK's settings reject assignment to an unknown key.
        vars(server.settings)["corral_state"] = state
    add_package_tools(server, folders, gateway)
    if gateway is not None:
        add_contract_tools(server, gateway, grant)
    return server
