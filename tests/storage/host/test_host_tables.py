"""Tables that the program binds to a contract: in memory, from a function, and in Lance."""

import gc
from datetime import UTC, date, datetime
from decimal import Decimal

import lance
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
import yaml

import stipule
from stipule import errors
from support import contract, rule, sha256
from support.bindings import OnIceberg, OnS3

NORTH = stipule.Caller("ada", "work", "north")
RULES = (
    rule("own", "admit", "row.tenant == ctx.tenant"),
    rule("positive", "assert", "row.id > 0", on_fail="drop"),
    rule("mask", "transform", "hash_sha256(row.email)", column="email"),
)
DOCUMENT = contract({"id": "int64", "email": "utf8", "vector": "fixed_size_list<float32, 2>"}, *RULES)
ROWS = pa.table(
    {
        "id": [1, 2, -3, 4],
        "tenant": ["north", "south", "north", "north"],
        "email": ["a", "b", "c", "d"],
        "vector": pa.array([[0, 1], [1, 0], [1, 0], [1, 1]], pa.list_(pa.float32(), 2)),
    }
)


def engine_for(folder, document=DOCUMENT, rows=ROWS):
    engine = stipule.Engine(folder / "workspace", cache=True)
    engine.register(yaml.safe_dump(document), rows)
    return engine


def column(engine, sql):
    return engine.query(sql, NORTH).column(0).to_pylist()


def as_source(kind, rows, folder):
    if kind == "lance":
        return lance.write_dataset(rows, folder / "rows.lance", max_rows_per_file=max(2, len(rows) // 3))
    if kind == "dataset":
        pq.write_table(rows, folder / "rows.parquet")
        return ds.dataset(folder / "rows.parquet")
    return rows if kind == "table" else lambda _: rows.to_reader(max_chunksize=3)


@pytest.mark.parametrize("kind", ["table", "function", "dataset", "lance"])
def test_the_rules_hold(tmp_path, kind):
    engine = engine_for(tmp_path)
    verdict = engine.bind_table("t", as_source(kind, ROWS, tmp_path))
    assert (verdict["valid"], verdict["row_count"], verdict["failures"]) == (True, 4, {"positive": 1})
    assert engine.validate("t") == verdict
    assert column(engine, "SELECT email FROM t ORDER BY id") == [sha256("a"), sha256("d")]
    assert column(engine, "SELECT count(*) FROM t a, t b") == [4]
    assert column(engine, "SELECT id FROM vector_search('t', vector, [1.0, 0.0], 1, cosine)") == [4]
    assert not (tmp_path / "workspace" / "data").exists()


def test_lance_is_asked_only_for_the_columns_that_a_query_needs(tmp_path, monkeypatch):
    rows = ROWS.append_column("odd name", pa.array([5, 6, 7, 8]))
    engine = engine_for(tmp_path, contract({"id": "int64", "email": "utf8", "odd name": "int64"}, *RULES), rows)
    engine.bind_table("t", as_source("lance", rows, tmp_path))
    asked, scanner = [], lance.LanceDataset.scanner
    monkeypatch.setattr(
        lance.LanceDataset, "scanner", lambda self, columns: asked.append(set(columns)) or scanner(self, columns)
    )
    assert column(engine, 'SELECT sum("odd name") FROM t') == [13]
    assert asked == [{"id", "tenant", "odd name"}]


def test_it_cannot_be_changed_and_lasts_until_it_is_unbound(tmp_path):
    engine = engine_for(tmp_path)
    engine.write("t", ROWS.slice(0, 1))
    engine.bind_table("t", ROWS)
    for change in (lambda: engine.write("t", ROWS), lambda: engine.delete("t", "true"), lambda: engine.compact("t")):
        with pytest.raises(errors.Invalid, match="host table, which can only be read"):
            change()
    assert column(engine, "SELECT count(*) FROM t") == [2]
    assert column(stipule.Engine(tmp_path / "workspace"), "SELECT count(*) FROM t") == [1]
    engine.unbind_table("t")
    assert column(engine, "SELECT count(*) FROM t") == [1]


def test_rows_that_do_not_fit_leave_the_earlier_ones_bound(tmp_path):
    engine = engine_for(tmp_path)
    engine.bind_table("t", ROWS)
    with pytest.raises(errors.Invalid, match="no column `tenant`"):
        engine.bind_table("t", ROWS.drop_columns("tenant"))
    with pytest.raises(errors.Invalid, match="ZeroDivisionError"):
        engine.bind_table("t", lambda _: 1 / 0)
    with pytest.raises(TypeError, match="only once"):
        engine.bind_table("t", ROWS.to_reader())
    assert column(engine, "SELECT count(*) FROM t") == [2]


def test_guarantees_and_a_new_version_are_decided_on_the_bound_rows(tmp_path):
    engine = engine_for(tmp_path)
    engine.bind_table("t", ROWS)
    many = rule("many", "guarantee", "dataset.row_count > 4", on_fail="deny")
    engine.register(yaml.safe_dump(contract({"id": "int64"}, many, version=2)), ROWS)
    with pytest.raises(errors.NotServable, match="many"):
        column(engine, "FROM t")


def test_a_source_that_changes_is_still_held_to_the_rules(tmp_path):
    engine, current = engine_for(tmp_path), [ROWS]
    engine.bind_table("t", lambda _: current[0])
    assert column(engine, "SELECT id FROM t") == [1, 4]
    current[0] = ROWS.set_column(0, "id", pa.array([-1, 2, 3, 4]))
    assert column(engine, "SELECT id FROM t") == [3, 4]
    for changed in (ROWS.slice(1), pa.concat_tables([ROWS, ROWS]), ROWS.set_column(0, "id", pa.array(["hidden"] * 4))):
        current[0] = changed
        with pytest.raises(errors.Invalid, match="cannot be read") as caught:
            column(engine, "SELECT id FROM t")
        assert "hidden" not in str(caught.value)


def test_each_type_and_spelling_comes_through(tmp_path):
    values = {
        "at": ("timestamp", pa.array([datetime(2030, 1, 1, tzinfo=UTC), None], pa.timestamp("s", "Asia/Tokyo"))),
        "day": ("date32", pa.array([date(2030, 1, 31), None])),
        "price": ("decimal(9,2)", pa.array([Decimal("1.50"), None], pa.decimal128(9, 2))),
        "kind": ("utf8", pa.array(["a", None]).dictionary_encode()),
        "tags": ("list<utf8>", pa.array([["a"], None])),
        "small": ("int64", pa.array([7, None])),
    }
    rows = pa.table({name: array for name, (_, array) in values.items()})
    engine = engine_for(tmp_path, contract({name: kind for name, (kind, _) in values.items()}), rows)
    given = rows.set_column(5, "SMALL", rows["small"].cast(pa.int8()))
    engine.bind_table("t", pa.concat_tables([given, given]).combine_chunks().slice(1))
    assert engine.query("FROM t", NORTH).to_pylist() == [*rows.to_pylist()[1:], *rows.to_pylist()]


def test_suppression_counts_rows_across_batches(tmp_path):
    rows = pa.table({"team": ["a"] * 5000 + ["b"] * 3})
    few = {"id": "few", "op": "shape", "operator": "suppress", "params": {"k": 5, "aggregates_only": False}}
    engine = engine_for(tmp_path, contract({"team": "utf8"}, few), rows)
    engine.bind_table("t", lambda _: rows.to_reader(max_chunksize=2100))
    assert column(engine, "SELECT a.team FROM t a, range(10) GROUP BY 1") == ["a"]


@pytest.mark.slow
def test_a_query_can_be_dropped_while_python_feeds_it(tmp_path):
    batch = pa.record_batch({"id": range(2000)})
    engine = engine_for(tmp_path, contract({"id": "int64"}), batch)
    engine.bind_table("t", lambda _: pa.RecordBatchReader.from_batches(batch.schema, (batch for _ in range(2000))))
    for _ in range(5):
        assert next(iter(engine.stream("FROM t", NORTH))).num_rows > 0
        gc.collect()


PROBES = [
    "SELECT id FROM t WHERE CAST(note AS INTEGER) > 0",
    "SELECT id FROM t WHERE json_extract(note, '$') IS NOT NULL",
    "SELECT 100 // (id - 2), amount * 4611686018427387904 FROM t",
    "SELECT list_transform(tags, lambda x: CAST(x AS INTEGER)) FROM t",
    "SELECT CAST(tags AS INTEGER[]) FROM t ORDER BY id LIMIT 1",
    "SELECT count(*), max(note) FROM t a JOIN t b USING (note) WHERE CAST(b.note AS INTEGER) = a.id",
]


@pytest.mark.parametrize("kind", ["table", "lance", "s3", "iceberg"])
@pytest.mark.slow
def test_hidden_rows_change_no_answer_on_any_binding(request, tmp_path, kind):
    shown = [{"id": 1, "tenant": "north", "region": "x", "note": "1", "amount": 1, "tags": ["1"]}]
    hostile = {"id": 2, "tenant": "south", "region": "y", "note": "{hidden", "amount": 2**40, "tags": ["hidden"]}
    admit = rule("own", "admit", "row.tenant == ctx.tenant || row.region == 'open'")
    document = contract({"id": "int64", "note": "utf8", "amount": "int64", "tags": "list<utf8>"}, admit)
    answers = []
    for twin, stored in (("tame", shown), ("hostile", [hostile, *shown, hostile])):
        folder, rows = tmp_path / twin, pa.Table.from_pylist(stored)
        if kind in ("table", "lance"):
            rows = rows.set_column(3, "note", rows["note"].dictionary_encode())
            engine = engine_for(folder, document, rows)
            engine.bind_table("t", as_source(kind, rows, folder))
            answers.append([[list(row.values()) for row in engine.query(sql, NORTH).to_pylist()] for sql in PROBES])
            continue
        minio = request.getfixturevalue("minio") if kind == "s3" else None
        ws = OnS3(folder, minio, minio.new_bucket()) if minio else OnIceberg(folder)
        ws.write(document, ws.parquet(rows))
        answers.append([ws.rows(sql, "--tenant", "north") for sql in PROBES])
    assert answers[0] == answers[1]
    assert all(answers[0])


def test_it_is_not_served_under_another_owners_contract(tmp_path):
    engine = engine_for(tmp_path)
    engine.bind_table("t", ROWS)
    engine_for(tmp_path, DOCUMENT | {"owner": "north"})
    with pytest.raises(errors.Invalid, match="another owner"):
        column(engine, "FROM t")
