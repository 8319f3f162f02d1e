"""Through each protocol, hidden rows show nowhere; and many tenants at once each get only their own."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pytest
from adbc_driver_manager import Error

import stipule
from stipule.gateway import Gateway
from support import Workspace, contract, rule
from support.serving import bearer, fetch, serving, token_for

pytestmark = pytest.mark.slow

COLUMNS = {"id": "int64", "text": "utf8", "code": "utf8"}
RULES = [
    rule("own", "admit", "row.tenant == ctx.tenant || row.id < 0"),
    rule("small", "assert", "row.id < 1000000", on_fail="drop"),
    rule("mask", "transform", "'*'", column="code"),
]
PROBES = [
    "FROM t ORDER BY id",
    "SELECT count(*), min(text), max(id) FROM t",
    *[
        f"SELECT id FROM t WHERE {test} ORDER BY id"
        for test in (
            "text::INT > 0",
            "json_extract(text, '$') IS NOT NULL",
            "code::INT > 0",
            "id * 4611686018427387904 > 0",
            "CASE WHEN text LIKE 'S%' THEN error(text) END IS NULL",
            "list_transform([text], lambda v: v::INT)[1] > 0",
            "id IN (SELECT text::INT FROM t)",
            "tenant = 'other'",
        )
    ],
    "WITH c AS (FROM t) SELECT a.id FROM c a JOIN c b ON a.id = b.text::INT ORDER BY 1",
    "SELECT stats(id) FROM t",
    "SUMMARIZE t",
]
VISIBLE = {"id": 1, "tenant": "mine", "text": "1", "code": "7"}
HIDDEN = [{"id": 5, "tenant": "other", "text": "SECRET{", "code": "SECRET"}, VISIBLE | {"id": 10**7, "text": "SECRET"}]


def all_that_is_told(ws, rows):
    document = contract(COLUMNS, *RULES, owner="owner")
    ws.write(document, ws.parquet(pa.Table.from_pylist(rows)), "--on-violation=warn")
    ws.run("publish", "t", "--to", "mine")
    token = token_for(ws, "mine")

    def over_flight(connection, sql, parameters=None):
        try:
            return fetch(connection, sql, parameters).to_pylist()
        except Error as error:
            return str(error)

    with serving(ws) as server, server.flight(token) as connection:
        bound = "SELECT id FROM t WHERE (text || ?)::INT > ?", ["0", 1]
        told = {
            "http": [server.query(token, sql).text for sql in PROBES]
            + [server.http.get("/contracts", headers=bearer(token)).text],
            "flight": [over_flight(connection, sql) for sql in PROBES] + [over_flight(connection, *bound)],
            "mcp": [each.content[0].text for each in server.tools(token, *[("query", {"sql": sql}) for sql in PROBES])],
        }
    return {name: re.sub(r'(at|audit_id)\\": ?\\"[^"]*', "", json.dumps(each)) for name, each in told.items()}


def test_twin_datasets_look_the_same_through_every_protocol(tmp_path):
    plain = all_that_is_told(Workspace(tmp_path / "plain"), [VISIBLE | {"code": "x"}])
    twin = all_that_is_told(Workspace(tmp_path / "twin"), [HIDDEN[0], VISIBLE, HIDDEN[1]])
    assert twin == plain
    assert all("*" in told and "Conversion Error" in told for told in twin.values())


def test_many_tenants_query_during_writes(ws):
    tenants, rounds, queries = [f"t{number}" for number in range(32)], 4, 6
    engine, gateway = stipule.Engine.open(ws.root), Gateway(ws.root)

    def batch(number):
        return pa.table({"id": [number] * len(tenants), "tenant": tenants, "text": tenants, "code": tenants})

    engine.register(json.dumps(contract(COLUMNS, *RULES)), batch(0))
    engine.write("t", batch(0))
    engine.publish("t", "public")
    tokens = {tenant: gateway.create_token(stipule.Caller("a", "b", tenant)) for tenant in tenants}
    sql = "SELECT id, text FROM t ORDER BY id"

    def client(server, tenant):
        with server.flight(tokens[tenant]) as connection:
            for turn in range(queries):
                rows = (
                    fetch(connection, sql).to_pylist() if turn % 2 else server.query(tokens[tenant], sql).json()["rows"]
                )
                assert rows == [{"id": number, "text": tenant} for number in range(max(len(rows), 1))]

    def resident(server):
        return int(
            re.search(r"RssAnon:\s*(\d+)|VmRSS:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[2]
        )

    with serving(ws) as server, ThreadPoolExecutor(len(tenants)) as pool:
        sizes = []
        for number in range(rounds):
            running = [pool.submit(client, server, tenant) for tenant in tenants]
            for step in (1, 2, 3):
                engine.write("t", batch(3 * number + step), append=True)
            for each in running:
                each.result()
            sizes.append(resident(server))
    lines = [line for line in ws.audit() if line["action"] == "query"]
    assert len({line["id"] for line in lines}) == len(lines) == len(tenants) * rounds * queries
    assert engine.verify_audit()["intact"]
    # Only against a leak; `./dev bench` has the figure.
    assert sizes[-1] < 2 * sizes[1]
