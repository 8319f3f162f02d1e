"""MCP over standard input and output, through the SDK's client."""

import asyncio

import pytest
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

from stipule.fixtures import sample
from stipule.mcp import build_server
from support import ENVIRONMENT, ORDER_IDS, STIPULE, contract
from support.packages import field, package, save, table


def call(ws, flags, *calls):
    async def run():
        server = StdioServerParameters(command=STIPULE, args=["mcp", *map(str, flags)], cwd=ws.root, env=ENVIRONMENT)
        async with stdio_client(server) as streams, ClientSession(*streams) as session:
            await session.initialize()
            return [await session.call_tool(name, arguments) for name, arguments in calls]

    return [each.content[0].text if each.isError else each.structuredContent for each in asyncio.run(run())]


def test_corrals_server():
    shared = {}
    server = build_server(state=shared)
    assert (server.name, server.settings.corral_state is shared) == ("stipule", True)
    names = [tool.name for tool in asyncio.run(server.list_tools())]
    assert sorted(names) == ["describe_package", "list_tables", "validate_package"]
    _, listed = asyncio.run(server.call_tool("list_tables", {"source": str(sample.DATAPACKAGE)}))
    assert listed == {"result": ["author", "book", "venue"]}


@pytest.mark.slow
def test_an_agent_queries_as_one_caller(orders):
    orders.run("publish", "sales/orders", "--to", "globex")
    listed, described, found, short, many, wide, absent, refused, hidden = call(
        orders,
        ["--tenant", "globex"],
        ("list_contracts", {}),
        ("describe_contract", {"name": "sales/orders"}),
        ("query", {"sql": ORDER_IDS, "max_rows": 2, "envelope": True}),
        ("query", {"sql": "SELECT 1.5 AS near, 12345678901234567890.123456789 AS exact"}),
        ("query", {"sql": "FROM range(1000000000000)"}),
        ("query", {"sql": "SELECT repeat('x', 60000) FROM range(3)"}),
        ("query", {"sql": "FROM orders"}),
        ("query", {"sql": "DROP TABLE x"}),
        ("query", {"sql": 'SELECT supplier FROM "sales/orders"'}),
    )
    assert ([each["contract"] for each in listed["contracts"]], len(described["columns"])) == (["sales/orders"], 3)
    assert (found["rows"], found["truncated"], "scan" in found["envelope"]) == ([{"id": 1}, {"id": 3}], False, False)
    assert short == {"rows": [{"near": 1.5, "exact": "12345678901234567890.123456789"}], "truncated": False}
    assert ([each["masked"] for each in described["columns"]], "7 / 2" in described["sql"]) == (
        [False, True, False],
        True,
    )
    assert [(len(each["rows"]), each["truncated"]) for each in (many, wide)] == [(100, True), (1, True)]
    assert ("list_contracts" in absent, "read-only SELECT" in refused, "describe_contract" in hidden) == (True,) * 3
    assert [line["rows"] for line in orders.audit() if line["outcome"]["kind"] == "answered"] == [2, 1, 100, 3]


@pytest.mark.slow
def test_package_tools_read_only_what_they_are_given(orders):
    folder = package(orders, table("t", [field("id", "integer")], "id\n" + "x\n" * 5))
    foreign = orders.parquet({"id": [1]}, "data/t/rows.parquet")
    orders.register(contract({"id": "int64"}, owner="acme"), foreign)
    (stored,) = (orders.root / "data/orders").glob("*.parquet")
    (folder / "link.parquet").symlink_to(foreign)
    outside = save(orders.folder / "outside", {"t.csv": "id\n1\n"})
    (folder / "out").symlink_to(outside)
    save(orders.root, {"named.json": {"resources": [{"name": "t", "path": "data/t/rows.parquet"}]}})
    barred = [outside, "../outside", folder / "out", folder / "link.parquet", foreign, stored, orders.root / "data"]
    barred += [orders.root, orders.root / "named.json", orders.root / "_peql/audit.jsonl"]
    described, report, *refusals = call(
        orders,
        [orders.inputs, orders.root, "--tenant", "acme"],
        ("describe_package", {"source": "shop"}),
        ("validate_package", {"source": str(folder)}),
        *[("validate_package", {"source": str(source)}) for source in barred],
    )
    assert (described["tables"], report["summary"]["error"]) == ([{"name": "t", "rows": 5, "columns": ["id"]}], 5)
    assert [source for source, told in zip(barred, refusals, strict=True) if "refused: " not in told] == []
    assert "none was given" in call(orders, [], ("list_tables", {"source": str(folder)}))[0]


@pytest.mark.slow
def test_a_folder_that_is_not_there_stops_the_start(ws):
    ws.fails("mcp", "absent", says="no folder")
    with pytest.raises(TypeError, match="grant"):
        build_server(grant=object())
