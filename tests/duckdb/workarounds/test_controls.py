"""Each test shows that plain DuckDB has the fault that the workaround of its name is for.

One that fails after an upgrade means that the workaround can go. src/duckdb/workarounds/README.md lists them.
"""

import resource
import signal
import subprocess
import sys

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest


@pytest.fixture
def plain(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with duckdb.connect() as connection:
        yield lambda sql: connection.execute(sql).fetchall()


def test_union_try_cast(plain):
    def tags(failing_row):
        text = f"(CASE WHEN n = {failing_row} THEN 'x' ELSE '5' END)::UNION(a INT, b TEXT)"
        tag = f"enum_code(union_tag(TRY_CAST({text} AS UNION(a INT, b INT))))"
        return plain(f"SELECT count(*) FROM range(2000) r(n) WHERE {tag} = 1")

    assert tags(-1) == [(2000,)]
    assert tags(0)[0][0] < 1999


def test_join_filter_through_limit(plain):
    plain("CREATE TABLE t AS FROM range(1000) r(n); CREATE TABLE wanted AS SELECT 500 AS n")
    sql = "FROM (FROM t LIMIT 3) JOIN wanted USING (n)"
    assert plain(sql) == [(500,)]
    plain("SET disabled_optimizers = 'join_filter_pushdown'")
    assert plain(sql) == []


@pytest.mark.parametrize(
    "call",
    [
        "json_structure(repeat('[', {0}) || repeat(']', {0}))",
        "json_contains(repeat('[', {0}) || repeat(']', {0}), '1')",
        "repeat('a', {0}) LIKE repeat('%_', {0})",
    ],
)
def test_depth_limits(call):
    def limit_process():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_STACK, (4 << 20, 4 << 20))

    def exit_code(depth):
        command = [sys.executable, "-c", "import duckdb, sys; duckdb.execute(sys.argv[1]).fetchall()"]
        return subprocess.run([*command, f"SELECT {call.format(depth)}"], preexec_fn=limit_process).returncode

    assert exit_code(1000) == 0
    assert exit_code(500_000) == -signal.SIGSEGV


def test_timestamp_units(plain):
    for unit in ("TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS"):
        with pytest.raises(duckdb.Error, match="TIMESTAMP WITH TIME ZONE"):
            plain(f"SELECT '2030-01-01'::{unit} < '2030-01-02'::TIMESTAMPTZ")


def test_single_join_arrays(plain):
    # What unset memory holds cannot be foreseen, but the same gather always fails to make an unmatched row null.
    sql = "SELECT (SELECT {{'a': {}}} FROM range(1) t(n) WHERE n = k) IS NULL FROM range(2) r(k) ORDER BY k"
    assert plain(sql.format("list_value(n, n)")) == [(False,), (True,)]
    assert plain(sql.format("array_value(n, n)")) == [(False,), (False,)]


def test_nested_comparisons(plain):
    assert plain("SELECT [n] = [2.4], (n, 1) = (2.4, 1) FROM range(2, 3) r(n)") == [(True, True)]


def test_try_expression(plain):
    sql = "SELECT if(k > 0, {}, NULL) FROM range(3) r(k)"
    assert plain(sql.format("k * 10"))[1] == (10,)
    assert plain(sql.format("try(k * 10)"))[1] == (20,)


def test_float_dictionary(plain):
    zeros = "SELECT if(k % 2 = 0, '0.0', '-0.0')::DOUBLE AS x FROM range(1000) r(k)"
    plain(f"COPY ({zeros}) TO 'zeros.parquet'")
    assert plain(f"SELECT count_if(signbit(x)) FROM ({zeros})") == [(500,)]
    assert plain("SELECT count_if(signbit(x)) FROM 'zeros.parquet'") == [(0,)]


def test_float_bloom_filters(plain):
    plain("COPY (SELECT if(k % 2 = 0, '1', '-0.0')::DOUBLE AS x FROM range(1000) r(k)) TO 'zeros.parquet'")
    assert plain("SELECT count_if(x = 0) FROM 'zeros.parquet'") == [(500,)]
    assert plain("SELECT count(*) FROM 'zeros.parquet' WHERE x = 0") == [(0,)]


def test_column_writers_for_intervals(plain):
    plain("COPY (SELECT if(k % 2 = 0, INTERVAL 1 MONTH, INTERVAL 30 DAY) AS x FROM range(1000) r(k)) TO 'x.parquet'")
    assert plain("SELECT DISTINCT x::TEXT FROM 'x.parquet'") == [("1 month",)]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        (pa.field("x", pa.int64(), nullable=False), 1),
        (pa.field("x", pa.binary(2)), b"ab"),
        (pa.field("x", pa.time32("ms")), 1),
        (pa.field("x", pa.timestamp("ms", "UTC")), 1),
    ],
)
def test_column_writers_for_types(plain, field, value):
    pq.write_table(pa.table([[value]], schema=pa.schema([field])), "original.parquet", store_schema=False)
    plain("COPY (FROM 'original.parquet') TO 'copy.parquet'")
    assert pq.read_schema("original.parquet").field("x") == field
    assert pq.read_schema("copy.parquet").field("x") != field


def test_column_writers_for_variants(plain):
    plain("COPY (FROM (VALUES (1::VARIANT), (NULL)) r(x)) TO 'x.parquet'")
    stored = pq.read_table("x.parquet")["x"]
    assert (stored.null_count, "typed_value" in str(stored.type)) == (0, True)


def test_null_structs(plain):
    assert plain("SELECT list_select([{'a': n}], [9])[1].a FROM range(7, 8) r(n)") == [(7,)]
