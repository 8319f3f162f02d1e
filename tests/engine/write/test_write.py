"""Writes: each mode, appending, reports, verdicts and manifests."""

import itertools
import json
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import ACME, ORDER_IDS, ORDERS, ORDERS_CSV, ORDERS_HEADER, contract, data_hash, rule, sha256, utc_time

CHECKED = contract(
    {"id": "int64", "n": "int64"},
    rule("small", "assert", "row.n < 100", on_fail="drop"),
    rule("even", "assert", "row.n % 2 == 0", on_fail="deny"),
    rule("noted", "assert", "has(row.note)", on_fail="report"),
    rule("many", "guarantee", "dataset.row_count > 1", on_fail="annotate"),
)
MIXED = "id,n,note\n1,2,a\n2,101,b\n3,3,c\n4,4,\n5,,e\n"


def test_refuse_writes_nothing_and_keeps_the_registration(ws):
    outcome = ws.write(CHECKED, ws.csv(MIXED), code=1)
    assert outcome.err == "refused: `t` refused rows that break its rules: small (2 rows), even (3 rows)\n"
    assert ws.run("list").out.endswith(" no data\n")
    assert [path for path in (ws.root / "data").rglob("*") if path.is_file()] == []
    error = ws.write("t", ws.csv(MIXED), "--on-violation", "refuse", "--json", code=1).json["error"]
    assert (error["kind"], error["contract"], error["violations"]) == ("Violated", "t", {"small": 2, "even": 3})


@pytest.mark.parametrize("flags", [[], ["--append"]])
def test_one_late_bad_row_keeps_the_old_data(orders, flags):
    rows = orders.csv(ORDERS_HEADER + "9,a,b,1.0\n" * 130_000 + "9,a,b,0.0\n")
    orders.refuses("write", "sales/orders", "--input", rows, *flags, says="positive (1 row)")
    assert orders.column(ORDER_IDS, *ACME) == [1, 2, 3]


def test_a_report_rule_refuses_nothing(ws):
    outcome = ws.write(CHECKED, ws.csv("id,n,note\n1,2,a\n2,4,\n3,6,\n"))
    assert outcome.out == "wrote 3 rows to t (1 files): valid\n  noted: 2 rows fail\n"
    assert ws.column("SELECT count(*) FROM t", "--on-violation", "refuse") == [3]


def test_warn_writes_every_row_and_reads_leave_some_out(ws):
    lines = ws.write(CHECKED, ws.csv(MIXED), "--on-violation", "warn", code=1).out.splitlines()
    assert lines[0] == "wrote 5 rows to t (1 files): NOT SERVABLE (even)"
    assert sorted(lines[1:]) == ["  even: 3 rows fail", "  noted: 1 rows fail", "  small: 2 rows fail"]
    assert ws.column("SELECT id FROM t ORDER BY id") == [1, 4]
    assert ws.envelope("FROM t")["contracts"][0]["excluded"] == {"small": 2, "even": 3}
    ws.refuses("query", "FROM t", "--on-violation", "refuse", says="small (2 rows), even (3 rows)")


def test_exclude_hands_the_breaking_rows_back(ws):
    flags = ["--on-violation", "exclude", "--excluded", "aside.parquet"]
    assert "set aside 3 rows in aside.parquet" in ws.write(CHECKED, ws.csv(MIXED), *flags).out
    aside = pq.read_table(ws.root / "aside.parquet").sort_by("id")
    assert aside.schema.types == [pa.int64(), pa.int64(), pa.string(), pa.list_(pa.string())]
    assert aside.to_pylist() == [
        {"id": 2, "n": 101, "note": "b", "_violations": ["small", "even"]},
        {"id": 3, "n": 3, "note": "c", "_violations": ["even"]},
        {"id": 5, "n": None, "note": "e", "_violations": ["small", "even"]},
    ]
    report = ws.write("t", ws.csv(MIXED), *flags, "--json").json
    assert (report["rows_written"], report["rows_excluded"], report["on_violation"]) == (2, 3, "exclude")
    assert report["violations"] == {"small": 2, "even": 3}
    assert report["verdict"]["failures"] == {"small": 0, "even": 0, "noted": 1}
    assert ws.column("SELECT id FROM t ORDER BY id", "--on-violation", "refuse") == [1, 4]


@pytest.mark.parametrize(("count", "step"), [(4, 2), (300_000, 1)])
def test_exclude_loses_no_row_and_leaves_no_stale_file(ws, count, step):
    numbers = range(0, count, step)
    aside = ws.file("aside.parquet", "stale")
    rows = ws.parquet({"id": numbers, "n": [i % 100 for i in numbers], "note": [str(i) for i in numbers]})
    ws.write(CHECKED, rows, "--on-violation", "exclude", "--excluded", aside)
    assert ws.table("SELECT id FROM t ORDER BY id")["id"].to_pylist() == [i for i in numbers if i % 2 == 0]
    assert sorted(pq.read_table(aside)["id"].to_pylist()) == [i for i in numbers if i % 2]


@pytest.mark.parametrize("threads", [1, 8])
@pytest.mark.parametrize("partitioned_by", [[], ["key"]], ids=["plain", "partitioned"])
@pytest.mark.slow
def test_rows_keep_their_order_whatever_the_inputs_row_groups(ws, threads, partitioned_by):
    sizes = [*[1, 700, 2049] * 40, 250_000, 3, 130_000, *[50] * 40]
    ids = range(sum(sizes))
    # One long run is set aside, so that some row groups give the files no row at all.
    kept = [i % 7 != 0 and not 20_000 < i < 40_000 for i in ids]
    table = pa.table({"id": ids, "key": [i % 3 for i in ids], "kept": kept})
    rows = ws.inputs / "uneven.parquet"
    with pq.ParquetWriter(rows, table.schema) as writer:
        for end, size in zip(itertools.accumulate(sizes), sizes, strict=True):
            writer.write_table(table.slice(end - size, size), row_group_size=size)
    binding = {"parquet": "data/t/", "partitioned_by": partitioned_by}
    document = contract({"id": "int64"}, rule("kept", "assert", "row.kept", on_fail="drop"), binding=binding)
    flags = ["--on-violation", "exclude", "--excluded", "aside.parquet", "--threads", threads, "--json"]
    report = ws.write(document, rows, *flags).json
    assert (report["rows_written"], report["rows_excluded"]) == (sum(kept), len(ids) - sum(kept))
    files = 3 if partitioned_by else 1
    stored = [pq.ParquetFile(ws.root / "data/t" / path).read()["id"].to_pylist() for path in ws.data_files()]
    assert stored == [[i for i in ids[n::files] if kept[i]] for n in range(files)]
    assert pq.read_table(ws.root / "aside.parquet")["id"].to_pylist() == [i for i in ids if not kept[i]]
    assert ws.validate()["data_hash"] == report["verdict"]["data_hash"]


def test_nothing_is_written_if_the_rows_set_aside_cannot_be_saved(orders):
    rows = orders.inputs / "orders.csv"
    args = ["write", "sales/orders", "--input", rows, "--on-violation", "exclude", "--excluded"]
    orders.fails(*args, "absent/aside.parquet", says=["absent", "No such file"])
    (orders.inputs / "link").symlink_to(rows)
    orders.fails(*args, orders.inputs / "link", says="would overwrite")


def test_exclude_needs_the_name_violations(ws):
    args = ["write", ws.document(contract({"id": "int64"})), "--input", ws.csv("id,_violations\n1,a\n")]
    ws.fails(*args, "--on-violation", "exclude", "--excluded", "aside.parquet", says="_violations")
    ws.run(*args)


def test_report_verdict_and_manifest(ws):
    info = ws.register(CHECKED, ws.csv(MIXED), "--json").json
    before = datetime.now(UTC)
    report = ws.write("t", ws.csv(MIXED), "--on-violation", "warn", "--json", code=1).json
    (path,) = ws.data_files()
    stored = ws.root / "data/t" / path
    nulls = {"id": 0, "n": 1, "note": 1}
    entry = {
        "path": path,
        "rows": 5,
        "bytes": stored.stat().st_size,
        "contract_hash": info["contract_hash"],
        "flags": {"_c_small": "mixed", "_c_even": "mixed", "_c_noted": "mixed"},
        "null_counts": nulls,
        "sha256": sha256(stored.read_bytes()),
    }
    rates = {f"assertions__{name}__pass_rate": rate for name, rate in [("even", 0.4), ("noted", 0.8), ("small", 0.6)]}
    verdict = {
        "contract": "t",
        "contract_hash": info["contract_hash"],
        "compilation_hash": info["compilation_hash"],
        "valid": False,
        "breached": ["even"],
        "row_count": 5,
        "failures": {"even": 3, "noted": 1, "small": 2},
        "stats": pytest.approx({**rates, "row_count": 5}),
        "data_hash": data_hash(stored.parent, [path]),
    }
    assert report == {
        "rows_written": 5,
        "on_violation": "warn",
        "violations": {"even": 3, "small": 2},
        "rows_excluded": 0,
        "files": [entry],
        "verdict": {**verdict, "guarantees": {}},
        "table": {"row_count": 5, "null_counts": nulls},
    }
    written = ws.manifest()
    assert before <= utc_time(written["written_at"]) <= datetime.now(UTC)
    assert written["guarantees"] == {}

    printed = ws.run("validate", "t", code=1)
    assert printed.json == {**verdict, "guarantees": {"many": True}}
    assert printed.out == json.dumps(printed.json, indent=2) + "\n"
    validated = ws.manifest()
    for manifest in (written, validated):
        assert {key: manifest[key] for key in verdict} == verdict
        assert [{key: file[key] for key in entry} for file in manifest["files"]] == [entry]
        assert [(c["name"], c["type"]) for c in manifest["row_schema"]] == [
            ("id", "Int64"),
            ("n", "Int64"),
            ("note", "Utf8"),
        ]
    assert validated["written_at"] == written["written_at"]
    decision = validated["guarantees"]["many"]
    assert (decision["holds"], decision["snapshot_id"]) == (True, None)
    assert utc_time(decision["decided_at"]) >= utc_time(written["written_at"])
    ws.write("t", ws.csv("id,n,note\n1,2,a\n"))
    assert ws.manifest()["guarantees"] == {"many": decision}


def test_flags_say_all_pass_or_all_fail(ws):
    report = ws.write(CHECKED, ws.csv("id,n,note\n1,2,\n2,4,\n"), "--json").json
    assert report["files"][0]["flags"] == {"_c_small": "all_pass", "_c_even": "all_pass", "_c_noted": "all_fail"}
    assert (report["on_violation"], report["violations"]) == ("refuse", {})


def test_files_hold_raw_columns_then_flags_and_masks(orders):
    (path,) = (orders.root / "data/orders").glob("*.parquet")
    table = pq.read_table(path).sort_by("id")
    assert table.column_names[:4] == ["id", "supplier", "email", "amount"]
    emails = ["a@x.io", None, "c@x.io", "d@x.io"]
    assert table["email"].to_pylist() == emails
    flags = [table[name].to_pylist() for name in table.column_names if name.startswith("_c_")]
    assert sorted(flags) == [[True, False, True, True], [True, True, True, False]]
    masks = [table[name].to_pylist() for name in table.column_names if name.startswith("_d_")]
    assert masks == [[email and sha256(email) for email in emails]]
    footer = pq.read_metadata(path).metadata
    assert footer[b"parcel.contract"] == b"sales/orders"
    assert footer[b"parcel.contract_hash"].decode() == orders.validate("sales/orders")["contract_hash"]


def test_an_overwrite_removes_its_own_old_files_only(orders):
    notes = orders.root / "data/orders/README.txt"
    notes.write_text("mine")
    report = orders.write("sales/orders", orders.csv(ORDERS_HEADER + "9,a,b,1.5\n"), "--json").json
    assert orders.data_files("data/orders") == [file["path"] for file in report["files"]]
    assert orders.column(ORDER_IDS, *ACME, "--on-violation", "refuse") == [9]
    assert notes.read_text() == "mine"


def test_a_table_can_be_rewritten_from_its_own_file(orders):
    (path,) = (orders.root / "data/orders").glob("*.parquet")
    orders.write("sales/orders", path, "--on-violation", "exclude", "--excluded", "aside.parquet")
    assert orders.column(ORDER_IDS, *ACME, "--on-violation", "refuse") == [1, 2, 3]


def test_a_write_of_no_rows_empties_the_table(ws):
    ws.write(CHECKED, ws.csv("id,n,note\n1,2,a\n"))
    assert ws.write("t", ws.csv("id,n,note\n"), "--force").out.startswith("wrote 0 rows to t ")
    assert ws.table("FROM t") == pa.schema({"id": pa.int64(), "n": pa.int64()}).empty_table()
    verdict = ws.validate()
    assert (verdict["row_count"], verdict["stats"]["assertions__even__pass_rate"]) == (0, 1.0)


def test_append_reports_its_own_rows_and_merges_the_manifest(ws):
    document = contract(
        {"n": "int64"},
        rule("small", "assert", "row.n < 100", on_fail="drop"),
        rule("range", "guarantee", "dataset.n.min < dataset.n.max && dataset.n.null_rate < 0.5", on_fail="annotate"),
        rule("unique", "guarantee", "dataset.n.distinct_count == dataset.row_count", on_fail="annotate"),
    )
    ws.write(document, ws.parquet({"n": [5, 7]}), "--append")
    assert ws.envelope("FROM t")["contracts"][0]["annotations"] == []
    (first,) = ws.data_files()
    report = ws.write("t", ws.parquet({"n": [7, None, 200]}), "--append", "--on-violation", "warn", "--json").json
    (added,) = (file["path"] for file in report["files"])
    assert ws.data_files() == sorted([first, added])
    assert (report["verdict"]["row_count"], report["verdict"]["failures"]) == (3, {"small": 2})
    assert report["verdict"]["data_hash"] == data_hash(ws.root / "data/t", [added])
    assert report["table"] == {"row_count": 5, "null_counts": {"n": 1}}
    merged = ws.manifest()
    stats = {"row_count": 5, "assertions__small__pass_rate": 0.6, "n__min": 5, "n__max": 200, "n__null_rate": 0.2}
    assert {key: merged["stats"][key] for key in stats} == pytest.approx(stats)
    assert "n__distinct_count" not in merged["stats"]
    assert merged["data_hash"] == data_hash(ws.root / "data/t", [first, added])
    assert ws.envelope("FROM t")["contracts"][0]["annotations"] == ["unique"]
    assert ws.validate()["stats"]["n__distinct_count"] == 3
    assert ws.column("FROM t ORDER BY n") == [5, 7, 7]


def test_an_append_is_judged_on_its_own_rows(ws):
    ws.write(CHECKED, ws.csv(MIXED), "--on-violation", "warn", code=1)
    assert ws.write("t", ws.csv("id,n,note\n6,6,f\n"), "--append").out == "wrote 1 rows to t (1 files): valid\n"
    assert ws.validate(code=1)["failures"]["even"] == 3


def test_an_append_by_file_keeps_the_stored_types(ws):
    document = contract({"code": "utf8", "x": "float64"})
    ws.write(document, ws.csv("code,x\nA1,1.5\n"))
    ws.write(document, ws.csv("code,x\n42,2\n"), "--append")
    assert ws.rows("FROM t ORDER BY x") == [["A1", 1.5], ["42", 2.0]]


def test_columns_are_matched_by_name(orders):
    orders.write("sales/orders", orders.csv("Amount,email,supplier,ID\n2.5,e,s,8\n"))
    assert orders.rows('FROM "sales/orders"', *ACME) == [[8, "e", 2.5]]


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_missing_and_extra_columns(orders, kind):
    def rows(**cells):
        if kind == "csv":
            return orders.csv(f"{','.join(cells)}\n{','.join(map(str, cells.values()))}\n")
        return orders.parquet({name: [value] for name, value in cells.items()})

    write = ["write", "sales/orders", "--input"]
    misspelt = rows(id=8, suplier="s", email="e", amount=2.5)
    orders.fails(*write, misspelt, "--ignore-extra", says=["`supplier`", "did you mean `suplier`"])
    extra = rows(id=8, supplier="s", email="e", amount=2.5, colour="red")
    orders.fails(*write, extra, says=["`colour`", "--ignore-extra"])
    orders.run(*write, extra, "--ignore-extra")
    assert orders.column(ORDER_IDS, *ACME) == [8]


@pytest.mark.parametrize(
    ("kind", "stored", "fits", "misfit"),
    [
        ("int64", pa.array([2]), [2.0], [1.5]),
        ("int64", pa.array([2]), ["2"], ["02"]),
        ("int8", pa.array([2], pa.int8()), [2], [128]),
        ("uint64", pa.array([2], pa.uint64()), [2], [-1]),
        ("float64", pa.array([2.0]), [2], [2**53 + 1]),
        ("float32", pa.array([0.5], pa.float32()), [0.5], [1e300]),
        ("decimal(3,2)", pa.array([Decimal("1.25")]), [Decimal("1.250")], [Decimal("1.255")]),
        (
            "duration[s]",
            pa.array([2], pa.duration("s")),
            pa.array([2000], pa.duration("ms")),
            pa.array([1], pa.duration("ms")),
        ),
    ],
)
@pytest.mark.slow
def test_parquet_values_are_converted_exactly_or_refused(ws, kind, stored, fits, misfit):
    ws.register(contract({"v": kind}), ws.parquet({"v": stored}))
    ws.write("t", ws.parquet({"v": fits}))
    assert ws.table("FROM t") == pa.table({"v": stored})
    ws.fails("write", "t", "--input", ws.parquet({"v": misfit}), says=["`v`", "exactly"])


def test_a_contract_that_does_not_compile_writes_nothing(orders):
    broken = {**ORDERS, "version": 2, "rules": [rule("r", "admit", "row.nope")]}
    orders.fails("write", orders.document(broken), "--input", orders.csv(ORDERS_CSV), says="UnknownColumn")


def test_a_workspace_can_be_moved(orders):
    orders.root = orders.root.rename(orders.folder / "moved [1]*")
    assert orders.column(ORDER_IDS, *ACME) == [1, 2, 3]
    orders.write("sales/orders", orders.csv(ORDERS_HEADER + "9,a,b,1.5\n"), "--append")
    assert orders.column(ORDER_IDS, *ACME) == [1, 2, 3, 9]


@pytest.mark.parametrize("unit", ["s", "us"])
def test_a_coarser_time_is_stored_in_nanoseconds_if_it_fits(ws, unit):
    def times(*seconds):
        return ws.parquet({"at": pa.array(seconds, pa.timestamp("s")).cast(pa.timestamp(unit))})

    ws.register(contract({"at": "timestamp[ns]"}), ws.parquet({"at": pa.array([0], pa.timestamp("ns"))}))
    ws.write("t", times(-1, None))
    assert ws.column('SELECT epoch_ns("at") FROM t') == [-(10**9), None]
    ws.fails("write", "t", "--input", times(10**10), says="cannot hold this value exactly")
