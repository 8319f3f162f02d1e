"""Each stated limit lets through what is within it, and refuses by name what is past it."""

import json
import resource
from pathlib import Path

import pytest

from support import ACME, ORDER_IDS, ORDERS_HEADER, contract, rule

pytestmark = pytest.mark.slow

KIB, MIB = 1 << 10, 1 << 20
ID = {"id": "int64"}


def register(ws, document):
    return ["register", ws.document(document), "--schema", ws.csv("id\n1\n")]


def admitting(expr):
    return contract(ID, rule("r", "admit", expr))


def test_document_size(ws):
    text = json.dumps(contract(ID)) + "\n#"
    ws.run(*register(ws, text.ljust(MIB, "x")))
    assert ws.run("describe", "t").out.startswith("id")
    ws.fails(*register(ws, text.ljust(MIB + 1, "x")), says="limit of 1 MiB")


def test_yaml_nesting_and_aliases(ws):
    ws.fails(*register(ws, "contract: " + "[" * 100_000), says="nested too deeply")
    laughs = "".join(f"a{i}: &a{i} [{', '.join([f'*a{i - 1}'] * 9)}]\n" for i in range(1, 30))
    ws.fails(*register(ws, f"a0: &a0 x\n{laughs}rules: *a29\n"), says="error[Document]")
    ws.fails(*register(ws, "rules: &a [*a]\n"), says="error[Document]")
    repeated = f"description: &long {'x' * 50_000}\nrules: [{'{id: r, op: admit, expr: *long},' * 1000}]\n"
    ws.fails(*register(ws, repeated), says=["aliases", "limit of 1 MiB"])


def test_expression_size(ws):
    def expression(size):
        return "string(row.id) != '".ljust(size - 1, "x") + "'"

    ws.write(admitting(expression(64 * KIB)), ws.csv("id\n1\n"))
    assert ws.column("FROM t") == [1]
    ws.fails(*register(ws, admitting(expression(64 * KIB + 1))), says="limit of 64 KiB")


NESTINGS = {
    "brackets": lambda n: "(" * n + "row.id > 0" + ")" * n,
    "calls": lambda n: "int(" * n + "row.id" + ")" * n + " > 0",
    "negations": lambda n: "!" * n + "(row.id > 0)",
    "choices": lambda n: "row.id<0?false:" * n + "true",
    "sums": lambda n: "row.id" + "+1" * n + " > 0",
}


@pytest.mark.parametrize("nest", NESTINGS.values(), ids=NESTINGS)
def test_expression_nesting(ws, nest):
    ws.write(admitting(nest(90)), ws.csv("id\n1\n"))
    assert ws.column("FROM t") == ws.column("FROM t", "--no-stored") == [1]
    for depth in (102, 4000):
        ws.fails(*register(ws, admitting(nest(depth))), says="limit of 100")


def test_a_long_flat_rule_is_not_deep(ws):
    ws.write(admitting(" || ".join(f"row.id == {i}" for i in range(1000))), ws.csv("id\n999\n1000\n"))
    assert ws.column("FROM t") == [999]


def test_macro_nesting(ws):
    def macros(depth):
        return admitting("".join(f"[1, 2].exists(v{i}, " for i in range(depth)) + "row.id == v0 + v3" + ")" * depth)

    ws.write(macros(4), ws.csv("id\n4\n5\n"))
    assert ws.column("FROM t") == [4]
    ws.fails(*register(ws, macros(5)), says="limit of 4")


def test_chain_length(ws):
    def child(i):
        rules = [rule(f"r{i}", "transform", "row.id + 1", column="id")]
        return {"contract": f"c{i}", "version": 1, "inherits": f"c{i - 1}", "rules": rules}

    ws.write(contract(ID, name="c1"), ws.csv("id\n1\n"))
    for i in range(2, 17):
        ws.run(*register(ws, child(i)))
    assert ws.column("FROM c16") == [16]
    ws.fails(*register(ws, child(17)), says="limited to 16 contracts")


def test_name_length(ws):
    ws.write(contract(ID, name="n" * 200), ws.csv("id\n1\n"))
    assert ws.column(f"FROM {'n' * 200}") == [1]
    ws.fails(*register(ws, contract(ID, name="é" * 100 + "n")), says="200 bytes")


def test_column_count(ws):
    def rows(count):
        return ws.csv(",".join(f"c{i}" for i in range(count)) + "\n" + ",".join(map(str, range(count))) + "\n")

    document = contract({"c1999": "int64"})
    ws.write(document, rows(2000))
    assert ws.column("FROM t") == [1999]
    for wide in (rows(2001), ws.parquet({f"c{i}": [i] for i in range(2001)})):
        ws.fails("register", ws.document(document), "--schema", wide, says=["2000", "columns"])


def test_csv_record_size(ws):
    ws.write(contract({"s": "utf8"}), ws.csv("s\n" + "x" * 16 * MIB))
    assert ws.column("SELECT length(s) FROM t") == [16 * MIB]
    ws.fails("write", "t", "--input", ws.file("big.csv", "s\n" + "x" * (16 * MIB + 1)), says=["big.csv:2:", "16 MiB"])


def test_partitions_in_one_write(ws):
    document = contract(ID, binding={"parquet": "data/t/", "partitioned_by": ["key"]})
    ws.write(document, ws.parquet({"id": range(300), "key": range(300)}), preexec_fn=limit(resource.RLIMIT_NOFILE, 64))
    assert ws.column("SELECT count(DISTINCT id) FROM t") == [300]
    rows = ws.parquet({"id": range(10_001), "key": range(10_001)})
    ws.fails("write", "t", "--input", rows, says="limit of 10000 partitions")


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT " + "(" * 30_000 + "1" + ")" * 30_000,
        "SELECT 1" + "+1" * 50_000,
        "FROM (" * 10_000 + "SELECT 1" + ")" * 10_000,
    ],
    ids=["brackets", "sums", "subqueries"],
)
def test_deep_sql(ws, sql):
    ws.fails("query", sql, says="Error")


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT max(hash(i)) FROM range(1000000000000) r(i)",
        "WITH RECURSIVE r(i) AS (SELECT 1 UNION ALL SELECT 1 - i FROM r) SELECT count(*) FROM r",
    ],
)
def test_timeout(ws, sql):
    error = ws.run("query", sql, "--timeout", "0.2", "--json", code=2).json["error"]
    assert (error["kind"], error["message"]) == ("Limit", "the query passed its time limit of 0.2 s")
    assert ws.audit()[-1]["outcome"] == {"kind": "failed", "reason": error["message"]}


def test_memory_limit(ws):
    sql = "SELECT len(list(i)) FROM range(8000000) r(i)"
    assert ws.column(sql, "--memory-limit", "1GB") == [8_000_000]
    ws.fails("query", sql, "--memory-limit", "20MB", says="memory")
    assert ws.run("query", sql, "--memory-limit", "20MB", "--json", code=2).json["error"]["kind"] == "Limit"


def test_a_sort_past_the_memory_limit_spills_and_tidies_up(ws):
    sql = "SELECT sum(n) FROM (SELECT row_number() OVER (ORDER BY hash(i)) AS n FROM range(4000000) r(i))"
    assert ws.column(sql, "--memory-limit", "60MB", "--threads", "2") == [4_000_000 * 4_000_001 // 2]
    assert list(ws.root.glob("**/*spill*")) == []


def limit(which, value):
    return lambda: resource.setrlimit(which, (value, value))


@pytest.mark.parametrize("kind", ["table", "json", "arrow", "parquet"])
def test_a_result_on_a_full_device(orders, kind):
    args = ["query", ORDER_IDS, *ACME, "--format", kind]
    with Path("/dev/full").open("wb") as full:
        assert "error: cannot write" in orders.run(*args, stdout=full, code=2).err
    orders.fails(*args, "--out", "/dev/full", says="No space left")


@pytest.mark.parametrize("args", [["list"], ["validate", "sales/orders"], ["--help"]])
def test_text_on_a_full_device(orders, args):
    with Path("/dev/full").open("wb") as full:
        assert "error: cannot write" in orders.run(*args, stdout=full, code=2).err


def test_a_file_size_limit_is_a_clear_error_and_changes_nothing(orders):
    rows = orders.csv(ORDERS_HEADER + "".join(f"{i},s,e{i}@x.io,{i % 2}.0\n" for i in range(20_000)))
    write = ["write", "sales/orders", "--input", rows, "--on-violation"]
    for args, size in [
        ([*write, "warn"], 50_000),
        ([*write, "warn", "--append"], 50_000),
        ([*write, "exclude", "--excluded", "aside.parquet"], 50_000),
        (["query", "FROM range(100000)", "--out", orders.file("result", "earlier")], 50_000),
        (["validate", "sales/orders"], 100),
        (["publish", "sales/orders", "--to", "public"], orders.audit_log.stat().st_size + 20),
    ]:
        orders.fails(*args, says="File too large", preexec_fn=limit(resource.RLIMIT_FSIZE, size))
    assert orders.column(ORDER_IDS, *ACME) == [1, 2, 3]
    orders.run("audit", "verify")
