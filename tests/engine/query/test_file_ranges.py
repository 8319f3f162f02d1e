"""A filter skips the files whose ranges rule it out, and loses no row by that."""

from datetime import UTC, date, datetime

import duckdb
import pyarrow as pa
import pytest

from support import contract, rule

COLUMNS = {"n": "int64", "day": "date32", "at": "timestamp", "code": "utf8", "email": "utf8"}
MASK = rule("mask", "transform", "partial(row.email, 3)", column="email")
FILES = 4


def rows_of(file, integer="int64", unit="us"):
    numbers = [10 * file - 15, None, 10 * file - 11]
    return pa.table(
        {
            "n": pa.array(numbers, integer),
            "day": [date(2030, 1 + file, 1), date(2030, 1 + file, 28), None],
            "at": pa.array(
                [datetime(2030, 1, 1 + file, hour, tzinfo=UTC) for hour in (1, 2, 3)], pa.timestamp(unit, "UTC")
            ),
            "code": [f'{file}"a', f"{file}é", None],
            "email": [f"unseen{file}@x.io"] * 3,
            "hidden": ["unseen"] * 3,
        }
    )


# Each with the number of files that it can skip.
FILTERS = {
    "n = -5": 3,
    "n = -3": 3,
    "n = 0": 4,
    "n >= 9": 2,
    "n > 9": 3,
    "n <= -15": 3,
    "n IN (-11, 15)": 2,
    "n = -5.0": None,
    "n < -14.5": None,
    "n IS NULL": 0,
    "n <> 5": 0,
    "n = 5 OR day = '2030-01-28'": 2,
    "day BETWEEN '2030-02-28' AND '2030-03-01'": 2,
    "\"at\" = '2030-01-02 03:00:00Z'": 3,
    "\"at\" > '2030-01-03 02:59:59.999999Z'": 2,
    "code = '2é'": 3,
    "code LIKE '1\"%'": 3,
    "code > '3z'": 3,
}


def assert_rows(ws, tables, counts_skipped):
    everything = duckdb.from_arrow(pa.concat_tables(tables, promote_options="permissive"))
    for where, skipped in FILTERS.items():
        sql = f"SELECT count(*), count(n), sum(n) FROM t WHERE {where}"
        assert ws.rows(sql) == [list(everything.query("t", sql).fetchone())], where
        if counts_skipped and skipped is not None:
            assert ws.envelope(sql)["scan"]["files_pruned"] == skipped, where


@pytest.mark.slow
def test_appended_files_are_skipped(ws):
    tables = [rows_of(file) for file in range(FILES)]
    ws.register(contract(COLUMNS, MASK), ws.parquet(tables[0]))
    for table in tables:
        ws.write("t", ws.parquet(table), "--append")
    assert_rows(ws, tables, counts_skipped=True)
    assert "unseen" not in str(ws.manifest())


@pytest.mark.slow
def test_files_of_other_tools_in_other_units_lose_no_row(ws):
    tables = [rows_of(0), rows_of(1, "int8", "ms"), rows_of(2, "int32"), rows_of(3)]
    for number, table in enumerate(tables):
        ws.parquet(table, f"data/t/{number}.parquet", row_group_size=1, write_statistics=number != 3)
    ws.register(contract(COLUMNS, MASK), ws.parquet(tables[0]))
    assert_rows(ws, tables, counts_skipped=False)
    assert ws.envelope("SELECT n FROM t WHERE day = '2040-01-01'")["scan"]["files_pruned"] == 3
    ws.parquet(rows_of(11).set_column(0, "n", [[100, 1, 2]]), "data/t/0.parquet")
    assert ws.column("SELECT n FROM t WHERE n = 100") == [100]


def test_text_is_in_byte_order_even_where_the_writer_gave_it_a_precision(ws):
    path = ws.parquet({"code": ["a", "m", "n", "é"]}, "data/t/0.parquet", row_group_size=2)
    # In Thrift's compact form, this puts `precision = 0` between the converted type and the logical type.
    before, after = path.read_bytes().split(b"code\x25\x00\x4c")
    footer_size = int.from_bytes(after[-8:-4], "little") + 2
    path.write_bytes(before + b"code\x25\x00\x25\x00\x2c" + after[:-8] + footer_size.to_bytes(4, "little") + b"PAR1")
    ws.register(contract({"code": "utf8"}), path)
    assert ws.column("SELECT code FROM t WHERE code = 'n'") == ["n"]
    assert ws.envelope("SELECT code FROM t WHERE code = 'A'")["scan"]["files_pruned"] == 1


def test_the_greatest_unsigned_integer_is_found(ws):
    ws.write(contract({"n": "uint64"}), ws.parquet({"n": pa.array([1, 2**64 - 1], pa.uint64())}))
    assert ws.column(f"SELECT count(*) FROM t WHERE n = {2**64 - 1}") == [1]
