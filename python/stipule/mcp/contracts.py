"""The MCP tools for contracts."""

import json
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from mcp.server.fastmcp import FastMCP
from mcp.server.fastmcp.exceptions import ToolError
from pydantic import Field

from stipule import errors
from stipule._threads import run_for_request, run_with_timeout, state_of
from stipule.gateway import Delivery, Gateway, Grant, exact_number
from stipule.mcp._annotations import READ_ONLY

_T = TypeVar("_T")
MAX_ROWS = 1000
MAX_CHARACTERS = 100_000
_ADVICE = {
    "UnknownContract": 'Call list_contracts for the names that you may use, and quote them in SQL: "shop/orders".',
    "Denied": "This caller may not read that contract. No other query of it will be allowed.",
    "Refused": "Send one read-only SELECT, and change what the message names.",
    "Invalid": "Call describe_contract for the columns and their types, and mend the query.",
    "Limit": "Ask for less: filter, aggregate, or select fewer columns.",
    "BudgetExhausted": "Do not try again unless it renews: only the operator can give more.",
    "Conflict": "Try again in a few seconds.",
}


def _truncate_rows(rows: list[Any]) -> list[Any]:
    size = 0
    for count, row in enumerate(rows):
        size += len(json.dumps(row, ensure_ascii=False))
        if size > MAX_CHARACTERS:
            return rows[:count]
    return rows


def _number_or_text(digits: str) -> float | str:
    """A decimal that a float would round goes out as text."""
    number = exact_number(digits)
    return number if isinstance(number, float) else digits


def _caveats(envelope: dict[str, Any]) -> dict[str, Any]:
    """The few parts of an envelope that change what the rows mean."""
    caveats = {
        key: {contract["contract"]: contract[key] for contract in envelope["contracts"] if contract[key]}
        for key in ("shapes", "annotations")
    }
    return {key: value for key, value in (caveats | {"noise": envelope.get("noise")}).items() if value}


def add_contract_tools(server: FastMCP, gateway: Gateway, fixed_grant: Grant | None) -> None:
    """Without a fixed grant, each HTTP request carries its own."""

    async def as_caller(function: Callable[[Grant, Delivery | None], _T]) -> _T:
        try:
            if fixed_grant is not None:
                return await run_with_timeout(lambda: function(fixed_grant, None), gateway.limits.seconds)
            request: Any = server.get_context().request_context.request
            state = state_of(request.scope)
            if (grant := state.grant) is None:
                raise ToolError("refused: this request was not authenticated")
            return await run_for_request(request.scope, lambda: function(grant, state.delivery))
        except errors.Error as error:
            verdict = "refused" if isinstance(error, errors.Refused) else "failed"
            raise ToolError(f"{verdict} ({error.kind}): {error}\n{_ADVICE.get(error.kind, '')}".rstrip()) from None

    @server.tool(annotations=READ_ONLY)
    async def list_contracts() -> dict[str, Any]:
        """Lists the tables that you may query, each under a contract that decides which rows and values you get."""
        contracts = await as_caller(lambda grant, _: gateway.contracts(grant))
        return {
            "contracts": [
                {key: contract[key] for key in ("contract", "version", "description")} for contract in contracts
            ]
        }

    @server.tool(annotations=READ_ONLY)
    async def describe_contract(name: str) -> dict[str, Any]:
        """Gives a table's columns, with their types, which of them are masked for you, and the shapes that apply."""
        return await as_caller(lambda grant, _: gateway.describe(name, grant))

    @server.tool(annotations=READ_ONLY)
    async def privacy_budget(sql: str | None = None) -> dict[str, Any]:
        """Gives what you have left of each privacy budget. With `sql`, also what that query would spend, and its noise.

        Asking is free. Ask before you query a table whose shapes spend a budget.
        """
        result: dict[str, Any] = {"budgets": await as_caller(lambda grant, _: gateway.budgets_left(grant))}
        if sql is not None:
            result["cost"] = await as_caller(lambda grant, delivery: gateway.cost(sql, grant, delivery=delivery))
        return result

    @server.tool(annotations=READ_ONLY)
    async def query(
        sql: str, max_rows: Annotated[int, Field(ge=0, le=MAX_ROWS)] = 100, envelope: bool = False
    ) -> dict[str, Any]:
        """Runs one read-only query in DuckDB's SQL. Quote a table's name: SELECT * FROM "shop/orders".

        Integers divide as integers: 7 / 2 is 3. For 3.5, write 7::DOUBLE / 2.
        If `truncated` is true, there are more rows than are shown: filter or aggregate to see what you need.
        `envelope` adds the full record of how the query was answered.
        """
        answer = await as_caller(lambda grant, delivery: gateway.json(sql, grant, cut_at=max_rows, delivery=delivery))
        rows = json.loads(answer.rows, parse_float=_number_or_text)
        returned = _truncate_rows(rows)
        record = json.loads(answer.envelope)
        result = {"rows": returned, "truncated": answer.is_cut or len(returned) < len(rows)}
        return result | ({"envelope": record} if envelope else _caveats(record))
