"""The MCP tools for data packages."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from mcp.server.fastmcp import FastMCP
from mcp.server.fastmcp.exceptions import ToolError

from stipule._summaries import summarise_package
from stipule._threads import run_with_timeout
from stipule.dataset import Package
from stipule.gateway import Gateway, Limits
from stipule.io.locations import scheme_of
from stipule.mcp._annotations import READ_ONLY
from stipule.options import StrPath

_T = TypeVar("_T")
MAX_ISSUES = 200


def add_package_tools(server: FastMCP, folders: Iterable[StrPath] | None, gateway: Gateway | None) -> None:
    allowed = None if folders is None else [Path(folder).resolve() for folder in folders]

    def require_allowed(path: Path) -> None:
        if allowed is not None and not any(path.is_relative_to(folder) for folder in allowed):
            listing = ", ".join(map(str, allowed)) or "no folder, since none was given"
            raise ToolError(f"refused: packages may be read only under {listing}")
        if gateway is not None and gateway.guards(path):
            raise ToolError("refused: that would read a contract's files, or the workspace's; use the query tool")

    def open_package(source: str) -> Package:
        if scheme_of(source) not in ("", "file"):
            raise ToolError("refused: this server reads local packages, and fetches no URL")
        # A relative path is looked for in each folder, and then in the working directory.
        path = next(
            (candidate for folder in allowed or [] if (candidate := folder / source).exists()), Path(source)
        ).resolve()
        require_allowed(path)
        package = Package.from_source(source if allowed is None else path, fetch_urls=False)
        for file in package._origin.files():
            require_allowed(file.resolve())
        return package

    async def with_package(source: str, function: Callable[[Package], _T]) -> _T:
        return await run_with_timeout(
            lambda: function(open_package(source)), (gateway.limits if gateway else Limits()).seconds
        )

    @server.tool(annotations=READ_ONLY)
    async def describe_package(source: str) -> dict[str, Any]:
        """Gives a data package's tables, rows and columns. `source` is a folder, a descriptor, a zip or one file."""
        return {"source": source} | await with_package(source, summarise_package)

    @server.tool(annotations=READ_ONLY)
    async def list_tables(source: str) -> list[str]:
        """Gives the names of a data package's tables, and reads none of them."""
        return await with_package(source, sorted)

    @server.tool(annotations=READ_ONLY)
    async def validate_package(source: str) -> dict[str, Any]:
        """Checks a data package against its descriptor. `summary` counts all issues; `issues` has the first 200."""
        report = await with_package(source, lambda package: package.validate().to_dict())
        is_truncated = len(report["issues"]) > MAX_ISSUES
        errors_first = sorted(report["issues"], key=lambda issue: issue["severity"] != "error")[:MAX_ISSUES]
        return report | {"issues": errors_first, "truncated": True} if is_truncated else report
