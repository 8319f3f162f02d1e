"""No value changes on its way into a contract's column, and none that fits is refused."""

from datetime import UTC, datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest

import stipule
from support import Workspace, contract, rule
from support.bindings import OnIceberg, OnS3
from support.imports import run_import

NINE = datetime(2030, 1, 31, 9, tzinfo=UTC)
TIMES = contract({"at": "timestamp"})


@pytest.fixture(params=["folder", "s3", "iceberg"])
def anywhere(request, tmp_path):
    if request.param == "s3":
        return OnS3(tmp_path, request.getfixturevalue("minio"), request.getfixturevalue("bucket"))
    return (Workspace if request.param == "folder" else OnIceberg)(tmp_path)


def frame(*texts):
    return pa.Table.from_pandas(pd.DataFrame({"at": pd.to_datetime(list(texts)).astype("datetime64[ns]")}))


@pytest.mark.slow
def test_nanoseconds_that_are_whole_microseconds_and_iso_text_are_timestamps(anywhere):
    ws = anywhere
    ws.write(TIMES, ws.csv("at\n2030-01-31T09:00:00Z\n"))
    ws.write("t", ws.parquet(frame("2030-01-31 09:00:00")), "--append")
    ws.write(TIMES, ws.parquet(frame("2030-01-31 09:00:00")), "--append")
    ws.write("t", ws.parquet({"at": ["2030-01-31T09:00:00Z", "2030-01-31 10:00:00+01", None]}), "--append")
    assert ws.table("FROM t ORDER BY 1")["at"].to_pylist() == [NINE] * 5 + [None]
    for finer in (frame("1969-01-31 09:00:00.000000001"), {"at": ["2030-01-31T09:00:00.000000001Z"]}):
        ws.fails("write", "t", "--input", ws.parquet(finer), "--append", says="cannot hold this value exactly")


def test_a_frame_may_be_the_first_write(anywhere):
    anywhere.write(TIMES, anywhere.parquet(frame("2030-01-31 09:00:00")))
    assert anywhere.table("FROM t")["at"].to_pylist() == [NINE]


def test_an_arrow_stream_is_converted_as_a_file_is(ws):
    ws.write(TIMES, ws.csv("at\n2030-01-31T09:00:00Z\n"))
    for rows in (frame("2030-01-31 09:00:00"), pa.table({"at": ["2030-01-31T09:00:00Z"]})):
        stipule.Engine(ws.root).write("t", rows)
        assert ws.table("FROM t")["at"].to_pylist() == [NINE]


def stored_as(ws, kind, given):
    """Writes one value to a column of that type, and gives what is stored."""
    ws.register(contract({"id": "int64"}), ws.parquet({"id": [1], "x": pa.array([None], kind)}))
    ws.write("t", ws.parquet({"id": [1], "x": given}))
    return ws.read_data(ws.data_files()[0])["x"][0].as_py()


@pytest.mark.parametrize(
    ("kind", "given", "stored"),
    [
        (pa.list_(pa.timestamp("us")), pa.array([[NINE, None]], pa.list_(pa.timestamp("ns"))), [NINE, None]),
        (
            pa.struct({"at": pa.timestamp("us"), "note": pa.string()}),
            pa.array([{"at": NINE}], pa.struct({"at": pa.timestamp("ns")})),
            {"at": NINE, "note": None},
        ),
        (pa.list_(pa.string()), [[{"zip": "007"}]], ['{"zip":"007"}']),
        (pa.string(), [["a, b", "NULL"]], '["a, b","NULL"]'),
        (pa.string(), ["é".encode()], "é"),
        (pa.binary(), ["\\xAA"], b"\\xAA"),
        (pa.decimal128(9, 2), ["1.5"], Decimal("1.50")),
    ],
)
def test_a_value_of_another_type_is_stored_as_what_it_says(ws, kind, given, stored):
    assert stored_as(ws, kind, given) == stored


@pytest.mark.parametrize(
    ("kind", "given"),
    [
        (pa.int64(), ["007"]),
        (pa.float32(), ["1234567.89"]),
        (pa.string(), [b"\xff"]),
        (pa.string(), [datetime(2030, 1, 31, 9)]),
        (pa.list_(pa.int64()), [[1.5]]),
        (pa.struct({"a": pa.int64()}), [{"a": 1, "b": 2}]),
    ],
)
def test_a_value_that_would_change_is_refused(ws, kind, given):
    ws.register(contract({"id": "int64"}), ws.parquet({"id": [1], "x": pa.array([None], kind)}))
    ws.fails("write", "t", "--input", ws.parquet({"id": [1], "x": given}), says="column `x`")


def test_a_struct_has_one_encoding_whether_it_is_imported_or_appended(ws):
    address = {"city": "Lyon, FR", "zip": "007", "fee": Decimal("1234567890123456789.12")}
    rows = ws.parquet({"address": [address], "opens": pa.array([1500], pa.time32("ms"))}, "crm/people.parquet")
    run_import(ws, "crm", "--load")
    ws.write("crm/people", rows, "--append")
    imported, appended = ws.table('FROM "crm/people"').to_pylist()
    assert (imported, imported["address"]) == (appended, address)


@pytest.mark.parametrize(
    ("kind", "kept", "lost"),
    [
        (
            "float32",
            ["0.1", "1234567.875", "1234567.9", "0.10000000149011612", "1.50000000000"],
            ["1234567.89", "16777217.0"],
        ),
        (
            "float64",
            ["0.30000000000000004", "0.10000000000000001", "1.000000000000000056e-01", "5.684341886080802e-14"],
            ["99999999999999.99", "0.33333333333333333333"],
        ),
    ],
)
def test_digits_that_a_float_cannot_keep_are_an_error(ws, kind, kept, lost):
    ws.write(contract({"x": kind}), ws.csv("x\n" + "\n".join(kept)), "--type", f"x={kind}")
    assert ws.table("FROM t")["x"].to_pylist() == pa.array(map(float, kept), kind).to_pylist()
    for text in lost:
        ws.fails("write", "t", "--input", ws.csv(f"x\n{text}\n"), says=f":2: `{text}` in column `x` is not {kind}")


def test_a_decimal_literal_keeps_all_its_digits(ws):
    fees = [Decimal("1234567890123456.77"), Decimal("1234567890123456.78"), Decimal("-1234567890123456.78")]
    rows = ws.parquet({"id": [1, 2, 3], "fee": pa.array(fees, pa.decimal128(18, 2))})

    def admitting(expr):
        return contract({"id": "int64"}, rule("some", "admit", expr))

    for expr, ids in {
        "row.fee == 1234567890123456.78": [2],
        "row.fee in [-1234567890123456.78, 1234567890123456.77]": [1, 3],
        "row.fee > 1.23456789012345677e15": [2],
        "row.fee > 1234567890123456.7700000000000000001": [2],
    }.items():
        ws.write(admitting(expr), rows)
        assert ws.column("FROM t ORDER BY id") == ids
    ws.run("diff", *(ws.document(admitting(f"row.fee > 1234567890123456.7{last}")) for last in "87"), code=3)


def test_a_value_past_its_exposed_type_is_an_error_only_to_those_who_may_see_it(ws):
    own = rule("own", "admit", "row.org == ctx.tenant")
    ws.write(contract({"n": "int32"}, own), ws.csv("n,org\n1,a\n,a\n3000000000,b\n"))
    for sql in ("SELECT sum(n) FROM t", "SELECT min(n) FROM t WHERE n > 0", "FROM t ORDER BY n LIMIT 1"):
        assert ws.column(sql, "--tenant", "a") == [1]
        assert "3000" not in ws.fails("query", sql, "--tenant", "b", says="its exposed type, `int32`").err
