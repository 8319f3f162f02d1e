"""`stipule export`."""

import json
import resource
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import stipule
from support import ACME, contract, sha256
from support.packages import descriptor_of, query, validate

GLOBEX = "--tenant", "globex"
EXPORT = "export", "sales/orders"


def is_plainly_valid(ws, source):
    return validate(ws, source)["issues"] == []


def envelope_in(folder):
    return json.loads((folder / "envelope.json").read_text())


@pytest.mark.parametrize("dest", ["out", "out.csv", "out.zip", "out.duckdb"])
@pytest.mark.slow
def test_it_holds_what_the_caller_may_see(orders, dest):
    orders.run("publish", "sales/orders", "--to", "globex")
    report = orders.run(*EXPORT, dest, *GLOBEX, "--json").json
    assert is_plainly_valid(orders, dest)
    expected = [[1, sha256("a@x.io"), 40], [3, sha256("c@x.io"), 7.25]]
    assert (query(orders, dest, "FROM orders"), report["rows"]) == (expected, 2)
    line = orders.audit()[-1]
    assert (line["id"], line["tenant"], line["rows"]) == (report["envelope"]["audit_id"], "globex", 2)
    orders.run("package", "convert", dest, "again")
    assert envelope_in(orders.root / "again") == report["envelope"]
    assert sorted(path.name for path in orders.root.iterdir()) == sorted(["_peql", "again", "data", dest])


def test_only_the_owner_is_told_of_hidden_rows(orders):
    orders.run("publish", "sales/orders", "--to", "globex")
    key = orders.file("key.pem", orders.run("key").out)
    for caller, is_told in ((ACME, True), (GLOBEX, False)):
        orders.run(*EXPORT, "out", *caller, "--sign", "--overwrite")
        check = orders.run(
            "verify", "out/orders.parquet", "--signature", "out/envelope.json", "--key", key, "--json"
        ).json
        for envelope in (envelope_in(orders.root / "out"), check["envelope"]):
            assert ("scan" in envelope, bool(envelope["contracts"][0]["excluded"])) == (is_told, is_told)
    orders.fails(*EXPORT, "out.csv", *ACME, "--sign", says="needs that format")


def test_a_refusal_is_audited_and_writes_nothing(orders):
    orders.refuses(*EXPORT, "new/out", *GLOBEX)
    orders.refuses(*EXPORT, "new/out", *ACME, "--purpose", "ads", says="no_ads")
    assert orders.audit()[-1]["purpose"] == "ads"
    orders.refuses(*EXPORT, "new/out", *ACME, "--on-violation", "refuse", says="positive")
    orders.fails(*EXPORT, "new/out", *ACME, "--column", "supplier", says="supplier")
    assert not (orders.root / "new").exists()


@pytest.mark.slow
def test_the_destination_is_replaced_whole_or_not_at_all(orders):
    orders.run(*EXPORT, "out", *ACME, "--format", "csv")
    (orders.root / "out" / "README").write_text("mine")
    lines = len(orders.audit())
    orders.fails(*EXPORT, "out", *ACME, says="--overwrite")
    orders.fails(*EXPORT, "data/orders/out", *ACME, says="only the engine")
    assert len(orders.audit()) == lines
    orders.run(*EXPORT, "out", *ACME, "--overwrite", "--column", "id")
    names = sorted(path.name for path in (orders.root / "out").iterdir())
    assert (names, query(orders, "out", "FROM orders")) == (
        ["README", "datapackage.json", "envelope.json", "orders.parquet"],
        [[1], [2], [3]],
    )

    orders.write(contract({"text": "utf8"}), orders.parquet({"text": [sha256(str(n)) for n in range(9000)]}))
    full_disk = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))}
    orders.fails("export", "t", "out", "--overwrite", says="too large", **full_disk)


def shape(operator, **keys):
    return {"id": "s", "op": "shape", "operator": operator, **keys}


@pytest.mark.slow
def test_shapes_and_budgets_apply(ws):
    rows, columns = ws.parquet({"id": range(200), "pay": [100.0] * 200}), {"id": "int64", "pay": "float64"}
    noise = {"sensitivity": 100, "epsilon": 6, "budget": "b"}
    ws.write(contract(columns, shape("noise", column="pay", params=noise | {"at": "row"})), rows)
    ws.run("export", "t", "out")
    assert len(set(pq.read_table(ws.root / "out" / "t.parquet")["pay"].to_pylist())) > 150
    assert ws.run("budget", "list", "--json").json[0]["callers"][0]["spent"] == 6
    ws.refuses("export", "t", "again", says="budget")

    ws.write(contract(columns, shape("noise", column="pay", params=noise)), rows)
    ws.fails("export", "t", "again", says="pay")
    assert ws.run("export", "t", "ids", "--column", "id", "--json").json["rows"] == 200
    ws.write(contract(columns, shape("suppress", params={"k": 5, "aggregates_only": True})), rows)
    ws.refuses("export", "t", "again")
    ws.write(contract(columns, shape("suppress", params={"k": 201, "aggregates_only": False})), rows)
    assert ws.run("export", "t", "none.csv", "--json").json["rows"] == 0
    assert is_plainly_valid(ws, "none.csv")


TYPED = {
    "bool": [True, None],
    "uint64": pa.array([2**63 - 1, 0], pa.uint64()),
    "float64": [float("inf"), 0.1],
    "decimal(22,2)": pa.array([Decimal("12345678901234567890.12"), None], pa.decimal128(22, 2)),
    "utf8": ["", None],
    "binary": [b"\x00\xff", b""],
    "date32": [date(2030, 1, 31), None],
    "timestamp": [datetime(2030, 1, 31, 9, tzinfo=UTC), None],
    "duration": [timedelta(microseconds=1500), None],
    "list<utf8>": [["a,b", ""], []],
    "list<float64>": [[float("inf")], None],
}


@pytest.mark.slow
def test_every_type_makes_a_valid_package(ws):
    engine, caller = stipule.Engine(ws.root), stipule.Caller("ada", "work", "")
    document = contract({kind: kind for kind in TYPED}, name="../envelope")
    document["expose"][0]["description"] = "Paid"
    engine.register(json.dumps(document), pa.table(TYPED))
    engine.write("../envelope", pa.table(TYPED))
    for format in ("parquet", "csv"):
        assert stipule.export_package(engine, "../envelope", ws.root / format, caller, format=format)["rows"] == 2
        assert is_plainly_valid(ws, format)
        assert query(ws, format, "SELECT utf8, bool FROM data") == [["", True], [None, None]]
    fields = descriptor_of(ws.root / "parquet")["resources"][0]["schema"]["fields"]
    assert (fields[0]["description"], [each["stipule:type"] for each in fields][3]) == ("Paid", "decimal(22,2)")
    written = pq.read_table(ws.root / "parquet" / "data.parquet")
    assert written.drop_columns("duration").to_pylist() == pa.table(TYPED).drop_columns("duration").to_pylist()
    assert written["duration"].cast(pa.int64()).to_pylist() == [1500, None]
    assert "12345678901234567890.12" in (ws.root / "csv" / "data.csv").read_text()


@pytest.mark.slow
def test_an_export_can_be_imported(orders):
    orders.run(*EXPORT, orders.inputs / "out", *ACME)
    orders.run("import", orders.inputs / "out", "--out", "contracts", "--load", "--name", "copy")
    assert orders.rows('FROM "copy/orders"') == orders.rows('FROM "sales/orders"', *ACME)


def test_it_does_not_become_rows_of_parquet_written_elsewhere(ws):
    ws.register(contract({"id": "int64"}), ws.parquet({"id": [1]}, "data/t/a.parquet"))
    ws.fails("export", "t", "data/t/out", says="lies in a contract's binding")
    assert ws.column("FROM t") == [1]
