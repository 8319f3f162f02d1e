"""Damaged, newer and foreign files get a message that names the cause, and nothing is changed."""

import json
import random

import peql
import pyarrow as pa
import pytest
import yaml

from support import ACME, ORDER_IDS, ORDERS, ORDERS_CSV, UNREADABLE, contract

QUERY = ["query", ORDER_IDS, *ACME]
STATE = {
    "marker": "_peql/*.json",
    "contract": "_peql/contracts/*/v*.json",
    "publication": "_peql/contracts/*/published.json",
    "binding marker": "data/orders/_peql/*.json",
    "commit": "data/orders/_peql/commits/*1.json",
    "manifest": "data/orders/_peql/manifests/*.json",
}
PARQUET_DAMAGE = {
    "empty": lambda data: b"",
    "cut short": lambda data: data[: len(data) // 2],
    "text": lambda data: b"id\n1\n" * 9,
    "footer length": lambda data: data[:-8] + b"\xff\xff\xff\x7fPAR1",
    "footer": lambda data: data[:-208] + b"\xff" * 200 + data[-8:],
    "page": lambda data: data[:4] + b"\xff" * 40 + data[44:],
}


def only(ws, pattern):
    (path,) = ws.root.glob(pattern)
    return path


@pytest.mark.parametrize("damage", PARQUET_DAMAGE.values(), ids=PARQUET_DAMAGE)
@pytest.mark.slow
def test_damaged_parquet(orders, damage):
    stored = only(orders, "data/orders/*.parquet")
    bad = orders.file("bad.parquet", damage(stored.read_bytes()))
    orders.fails("write", "sales/orders", "--input", bad, "--on-violation", "warn", says="bad.parquet")
    stored.write_bytes(bad.read_bytes())
    orders.fails("validate", "sales/orders", says=stored.name)
    orders.fails(*QUERY, says=UNREADABLE)
    assert "UNREADABLE" in orders.run("list").out
    orders.write("sales/orders", orders.inputs / "orders.csv", "--on-violation", "warn")
    assert orders.column(*QUERY[1:]) == [1, 2, 3]


@pytest.mark.slow
def test_flipped_bytes_in_parquet_never_crash(ws):
    rows = ws.parquet({"id": range(50), "tags": [["a", "b"], None] * 25}, compression="none", store_schema=False)
    ws.write(contract({"id": "int64"}), rows)
    rng, refused = random.Random(1), 0
    for _ in range(40):
        data = bytearray(rows.read_bytes())
        for _ in range(3):
            data[rng.randrange(len(data))] = rng.randrange(256)
        outcome = ws.write("t", ws.file("bad.parquet", bytes(data)), code=(0, 2))
        assert "INTERNAL" not in outcome.err
        refused += outcome.code == 2
    assert refused >= 10


def test_a_missing_data_file_is_no_smaller_table(orders):
    stored = only(orders, "data/orders/*.parquet")
    stored.unlink()
    orders.fails("validate", "sales/orders", says=[stored.name, "missing"])
    orders.fails(*QUERY, says=UNREADABLE)


def test_columns_that_differ_only_by_case(ws):
    rows = ws.parquet({"id": [1], "ID": [2]})
    ws.fails("register", ws.document(contract({"id": "int64"})), "--schema", rows, says="case")


@pytest.mark.parametrize("pattern", STATE.values(), ids=STATE)
@pytest.mark.slow
def test_a_damaged_state_file(orders, pattern):
    orders.run("publish", "sales/orders", "--to", "globex")
    path = only(orders, pattern)
    text = path.read_text()
    assert json.loads(text)["format"] == 2
    for damaged in ("", text[: len(text) // 2], "[]", "[" * 100_000, text.replace("{", '{"more": 1,', 1)):
        path.write_text(damaged)
        orders.fails("query", ORDER_IDS, "--tenant", "globex", says=[path.name, "damaged"])
    path.write_text(text)
    assert orders.column(ORDER_IDS, "--tenant", "globex") == [1, 3]


@pytest.mark.parametrize("name", STATE)
def test_a_newer_format_is_refused_and_kept(orders, name):
    orders.run("publish", "sales/orders", "--to", "globex")
    path = only(orders, STATE[name])
    path.write_text('{"format": 3}')
    rows = orders.inputs / "orders.csv"
    commands = [["query", ORDER_IDS, "--tenant", "globex"]]
    if name == "publication":
        commands += [["publish", "sales/orders", "--to", "initech"]]
    else:
        commands += [["validate", "sales/orders"], ["write", "sales/orders", "--input", rows, "--on-violation", "warn"]]
    if name == "contract":
        commands += [["register", orders.document(ORDERS), "--schema", rows]]
    for args in commands:
        orders.fails(*args, says=[path.name, "format version 3", "upgrade"])
    assert path.read_text() == '{"format": 3}'


def test_a_stale_contract_is_listed_and_cleared_by_registering_it(orders):
    orders.write(contract({"id": "int64"}), orders.csv("id\n7\n"))
    path = only(orders, "_peql/contracts/sales__orders/v*.json")
    path.write_text(path.read_text().replace("amount > 0", "amount < 0"))
    stale, sound = orders.run("list", "--json").json
    assert (stale["name"], stale["version"], stale["state"], stale["path"]) == (
        "sales/orders",
        "1.0.0",
        "stale",
        str(path),
    )
    assert "checksum" in stale["cause"]
    assert (sound["state"], orders.column("FROM t")) == ("valid", [7])
    orders.fails(*QUERY, says="register it again")
    orders.register(ORDERS, orders.inputs / "orders.csv")
    assert orders.column(*QUERY[1:]) == [1, 2, 3]


def test_an_older_version_is_not_served_for_a_damaged_newer_one(orders):
    orders.register({**ORDERS, "version": 2}, orders.inputs / "orders.csv")
    only(orders, "_peql/contracts/*/v2*.json").write_text("")
    orders.fails(*QUERY, says="register it again")


def test_a_manifest_can_be_made_anew(orders):
    path = only(orders, STATE["manifest"])
    written_at = json.loads(path.read_text())["written_at"]
    path.write_text("{")
    orders.fails(*QUERY, says="stipule validate")
    orders.validate("sales/orders")
    path.unlink()
    assert orders.column(*QUERY[1:]) == [1, 2, 3]
    assert json.loads(path.read_text())["written_at"] == written_at


def test_a_damaged_commit_costs_no_data(orders):
    only(orders, STATE["commit"]).write_text("{")
    for flags in ([], ["--append"]):
        orders.fails("write", "sales/orders", "--input", orders.inputs / "orders.csv", *flags, says="damaged")


def test_a_lost_key_is_not_replaced_in_silence(ws):
    mask = {"id": "mask", "op": "transform", "column": "s", "expr": "pseudonym(row.s)"}
    ws.write(contract({"s": "utf8"}, mask), ws.csv("s\nada\n"))
    (ws.root / "_peql/secret.json").unlink()
    ws.fails("query", "FROM t", says="secret.json")


def test_a_workspace_that_peql_wrote_is_left_untouched_and_can_be_moved_over(ws):
    table = pa.table({"id": [1, 2], "supplier": ["a", "b"], "email": ["x", "y"], "amount": [1.5, -1.5]})
    document = {**ORDERS, "rules": [each for each in ORDERS["rules"] if each["op"] != "guarantee"]}
    document = json.loads(json.dumps(document).replace("amount > 0", "amount > 0.0"))
    engine = peql.Engine.open(ws.root)
    engine.write(engine.register(yaml.safe_dump(document), table.schema), table)
    engine.query(ORDER_IDS, peql.Caller("ada", "work", "acme"))
    log = ws.audit_log.read_bytes()
    write = ["write", ws.document(document), "--input", ws.csv(ORDERS_CSV), "--on-violation", "warn"]
    for args in (["list"], QUERY, write, ["audit", "verify"]):
        ws.fails(*args, says=["written by peQL", "stipule register"])
    assert ws.audit_log.read_bytes() == log

    (ws.root / "_peql").rename(ws.folder / "old state")
    ws.register(document, only(ws, "data/orders/*.parquet"))
    for args in (QUERY, write):
        ws.fails(*args, says=["data/orders/_peql", "written by peQL"])
    (ws.root / "data/orders/_peql").rename(ws.folder / "old manifests")
    assert ws.rows('FROM "sales/orders"', *ACME) == [[1, "x", 1.5]]
