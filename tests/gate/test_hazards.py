"""Features of DuckDB that would leak, crash or answer wrongly, and writes that meet other changes."""

import signal
import time

import pyarrow as pa
import pytest

from support import Workspace, contract, rule

DEEP_JSON = "repeat('[', 200000) || repeat(']', 200000)"


def test_an_aggregates_state_cannot_be_exported(ws):
    ws.refuses("query", "SELECT (first(i) EXPORT_STATE)::BLOB FROM range(3) r(i)", says="EXPORT_STATE")


def test_a_correlated_subquery_gives_lists_but_no_arrays(ws):
    ws.write(contract({"id": "int64"}), ws.csv("id\n1\n"))
    sql = "SELECT (SELECT {} FROM t WHERE id = k) FROM range(3) r(k) ORDER BY k"
    ws.refuses("query", sql.format("array_value(id, id)"), says="cast it to a list")
    assert ws.column(sql.format("array_value(id, id)::BIGINT[]")) == [None, [1, 1], None]


@pytest.mark.parametrize(
    ("expression", "code", "says"),
    [
        (f"json_structure({DEEP_JSON})", 2, "1000 levels"),
        (f"json_contains({DEEP_JSON}, {DEEP_JSON})", 2, "1000 levels"),
        (f"json_merge_patch({DEEP_JSON}, {DEEP_JSON})", 2, "1000 levels"),
        (f"({DEEP_JSON})::JSON::VARIANT", 1, "VARIANT"),
        (f"[({DEEP_JSON})::JSON]::VARIANT[]", 1, "VARIANT"),
        (f"from_json('1', {DEEP_JSON})", 1, "from_json"),
        ("repeat('a', 300000) LIKE repeat('%_', 300000)", 2, "1000 wildcards"),
        ("repeat('a', 300000) ILIKE repeat('%_', 300000)", 2, "1000 wildcards"),
        ("repeat('a', 300000) GLOB repeat('*?', 300000)", 2, "1000 wildcards"),
    ],
)
def test_deep_arguments_cannot_overflow_the_stack(ws, expression, code, says):
    assert says in ws.run("query", f"SELECT {expression}", code=code).err


@pytest.mark.parametrize("call", ["json(j)", "to_json([j])", "json_object('a', j)", "(j->'$[0]')", "j->>'$.**'"])
def test_other_json_functions_take_any_depth(ws, call):
    sql = f"SELECT {call} IS NULL FROM (SELECT ({DEEP_JSON})::JSON AS j)"
    if "**" in call:
        sql = sql.replace("200000", "2000")
    assert ws.column(sql) == [False]


def test_a_hidden_pattern_raises_no_error(ws):
    rows = ws.parquet({"shown": [True, False], "pattern": ["a%", "%_" * 2000]})
    ws.write(contract({"pattern": "utf8"}, rule("shown", "admit", "row.shown || ctx.tier == row.pattern")), rows)
    assert ws.column("SELECT pattern FROM t WHERE 'abc' LIKE pattern") == ["a%"]


@pytest.mark.parametrize(
    "kept",
    [
        "SELECT id FROM t LIMIT 3",
        "SELECT id FROM t ORDER BY id LIMIT 1000",
        "SELECT DISTINCT ON (id % 2) id FROM t ORDER BY id % 2, id",
    ],
)
@pytest.mark.slow
def test_a_join_does_not_change_which_rows_a_limit_keeps(ws, kept):
    ws.write(contract({"id": "int64"}), ws.parquet({"id": pa.array(range(300_000))}))
    sql = f"SELECT count(*) FROM ({kept}) JOIN (SELECT 200001::BIGINT AS k) ON id = k"
    assert [ws.column(sql, "--threads", "2") for _ in range(8)] == [[0]] * 8


def test_a_write_that_fails_does_not_register_its_contract(ws):
    ws.write(contract({"id": "int64"}), ws.csv("id\n1\n"))
    (ws.root / "data/t/p=a").touch()
    second = contract({"id": "int64", "p": "utf8"}, version=2, binding={"parquet": "data/t/", "partitioned_by": ["p"]})
    ws.fails("write", ws.document(second), "--input", ws.csv("id,p\n2,a\n"), says="p=a")
    assert ws.rows("FROM t") == [[1]]


@pytest.mark.slow
def test_an_append_is_refused_if_the_schema_changes_under_it(ws):
    ws.write(contract({"id": "int64"}), ws.csv("id\n1\n"))
    rows = ws.parquet({"id": pa.array(range(5_000_000))})
    with ws.start("write", "t", "--append", "--input", rows, "--threads", "1") as append:
        while not list(ws.root.glob("data/t/_peql/staging/*/*.staged")):
            assert append.poll() is None
            time.sleep(0.001)
        append.send_signal(signal.SIGSTOP)
        try:
            ws.write(contract({"id": "int64", "p": "utf8"}, version=2), ws.csv("id,p\n2,a\n"))
        finally:
            append.send_signal(signal.SIGCONT)
        assert b"changed during this write" in append.communicate()[1]
    assert ws.rows("FROM t") == [[2, "a"]]


def test_a_table_cannot_be_written_inside_one_of_another_workspace(tmp_path):
    outer, inner = Workspace(tmp_path / "outer"), Workspace(tmp_path / "inner")
    columns = {"id": "int64", "p": "utf8"}
    outer.write(contract(columns, binding={"parquet": "lake/", "partitioned_by": ["p"]}), outer.csv("id,p\n1,a\n"))
    nested = inner.document(contract({"id": "int64"}, binding={"parquet": str(outer.root / "lake/p=a")}))
    inner.fails("write", nested, "--input", inner.csv("id\n2\n"), says="lies inside the table")
    assert outer.rows("FROM t") == [[1, "a"]]


def test_a_write_names_the_guarantee_that_it_breaks(ws):
    unique = rule("unique", "guarantee", "dataset.id.distinct_count == dataset.row_count", on_fail="deny")
    assert "refused until" not in ws.write(contract({"id": "int64"}, unique), ws.csv("id\n1\n2\n")).err
    assert "has seen it: unique" in ws.write("t", ws.csv("id\n1\n1\n")).err
