"""What is particular to Iceberg tables, with pyiceberg as the other reader and writer."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.conversions import from_bytes
from pyiceberg.transforms import BucketTransform
from pyiceberg.types import LongType, StringType

import stipule
from stipule import errors
from support import contract, rule
from support.bindings import OnIceberg
from support.serving import bearer, serving, token_for

pytestmark = pytest.mark.filterwarnings("ignore:Delete operation did not match")

IDS = "SELECT id FROM t ORDER BY id"
COLUMNS = {"id": "int64", "team": "utf8"}
POSITIVE = rule("positive", "assert", "row.id > 0", on_fail="drop")
BY_TEAM = {"parquet": "data/t/", "partitioned_by": ["team"]}
ANYONE = stipule.Caller("ada", "work", "acme")
TYPED = {
    "flag": pa.array([True, False]),
    "tiny": pa.array([-128, 127], pa.int8()),
    "whole": pa.array([-(2**31), 5], pa.int32()),
    "long": pa.array([-(2**63), 2**63 - 1]),
    "single": pa.array([-1.5, 0.1], pa.float32()),
    "double": pa.array([-1024.5, 0.25]),
    "text": pa.array(["a/b=c %41", "żółw"]),
    "day": pa.array([date(1969, 12, 31), date(2030, 1, 31)]),
    "moment": pa.array([datetime(1960, 1, 1, tzinfo=UTC), datetime(2030, 1, 1, 0, 0, 0, 7, tzinfo=UTC)]),
    "price": pa.array([Decimal("-0.05"), Decimal("1.28")], pa.decimal128(9, 2)),
    "total": pa.array([Decimal("-123456789012.345678"), Decimal("0.000255")], pa.decimal128(18, 6)),
    "vast": pa.array([Decimal(-(10**30)), Decimal(7)], pa.decimal128(38, 0)),
}
NESTED = {
    "blob": pa.array([b"\x00\xff", b""]),
    "clock": pa.array([time(1, 2, 3), None]),
    "tags": pa.array([["a", None], []]),
    "place": pa.array([{"x": 1.5, "names": ["n"]}, None]),
}


@pytest.fixture
def ws(tmp_path):
    return OnIceberg(tmp_path)


@pytest.fixture
def table(ws):
    ws.write(contract(COLUMNS, POSITIVE), ws.csv("id,team\n1,a\n2,b\n"))
    return ws


def rows(*ids, team="a"):
    return pa.table({"id": pa.array(ids, pa.int64()), "team": [team] * len(ids)})


def made_elsewhere(ws, data, *rules, partitioned_by=(), exposed=COLUMNS):
    catalog = ws.catalog()
    catalog.create_namespace("data")
    theirs = catalog.create_table("data.t", data.schema)
    with theirs.update_spec() as spec:
        for name in partitioned_by:
            spec.add_identity(name)
    theirs.append(data)
    ws.register(contract(exposed, *rules), ws.parquet(data))
    return theirs


def their_ids(ws, **scan):
    return sorted(ws.theirs().scan(**scan).to_arrow()["id"].to_pylist())


def history(ws):
    return ws.run("history", "t", "--json").json


def test_pyiceberg_reads_every_type_with_its_bounds_and_none_of_the_flags(ws):
    data = pa.table({"id": [1, 2], **TYPED, **NESTED})
    mask = rule("mask", "transform", "hash_sha256(row.text)", column="text")
    ws.write(contract({"id": "int64", "text": "utf8"}, POSITIVE, mask), ws.parquet(data))
    theirs = ws.theirs()
    assert theirs.scan().to_arrow().to_pylist() == data.to_pylist()
    (file,) = [task.file for task in theirs.scan().plan_files()]
    for name in ("tiny", "long", "double", "text", "price", "total", "vast"):
        field = theirs.schema().find_field(name)
        bounds = [from_bytes(field.field_type, each[field.field_id]) for each in (file.lower_bounds, file.upper_bounds)]
        assert bounds == TYPED[name].to_pylist()
        assert (file.value_counts[field.field_id], file.null_value_counts[field.field_id]) == (2, 0)
    assert ws.envelope("FROM t")["contracts"][0]["flags_materialised"]


def test_bounds_span_the_row_groups_and_leave_nan_alone(ws):
    count = 300_000
    scores = [float("nan") if number == 5 else float(number) for number in range(count)]
    ws.write(contract({"id": "int64"}), ws.parquet({"id": range(count - 1000, -1000, -1), "score": scores}))
    assert their_ids(ws, row_filter="id < -998 or id > 298999") == [-999, 299_000]
    assert list(ws.theirs().scan(row_filter="id > 299000").plan_files()) == []
    assert their_ids(ws, row_filter="score is nan") == [count - 1005]


@pytest.mark.parametrize("name", [name for name in TYPED if name != "tiny"])
@pytest.mark.slow
def test_a_partition_of_each_type_means_the_same_to_both(ws, name):
    data = pa.table({"id": [1, 2, 3], "key": pa.concat_arrays([TYPED[name], pa.nulls(1, TYPED[name].type)])})
    kind = str(data["key"].type).replace("string", "utf8").replace("128", "").replace(" ", "")
    kind = {"flag": "bool", "single": "float32", "double": "float64", "day": "date32", "moment": "timestamp"}.get(
        name, kind
    )
    exposed = {"id": "int64"} | ({} if name == "vast" else {"key": kind})
    ws.write(contract(exposed, binding={"parquet": "data/t/", "partitioned_by": ["key"]}), ws.parquet(data))
    own = ws.rows("FROM t ORDER BY id")
    theirs = ws.theirs()
    assert [field.name for field in theirs.spec().fields] == ["key"]
    assert {each["partition"]["key"] for each in theirs.inspect.partitions().to_pylist()} == set(
        data["key"].to_pylist()
    )
    theirs.overwrite(theirs.scan().to_arrow())
    assert ws.rows("FROM t ORDER BY id") == own
    ws.run("delete", "t", "--where", "row.id == 1")
    assert ws.theirs().scan().to_arrow().sort_by("id").to_pylist() == data.to_pylist()[1:]


@pytest.mark.slow
def test_both_take_turns_on_a_table_that_pyiceberg_made(ws):
    made_elsewhere(ws, rows(1, -1), POSITIVE, partitioned_by=["team"])
    assert ws.column(IDS) == [1]
    ws.write("t", ws.csv("id,team\n2,a\n3,b\n"), "--append")
    assert len(list(ws.theirs().scan(row_filter="team = 'b'").plan_files())) == 1
    ws.theirs().append(rows(4, -4, team="b"))
    assert ws.column(IDS) == [1, 2, 3, 4]
    ws.theirs().delete("id = 2")
    ws.write("t", ws.csv("id,team\n4,c\n"), "--merge", "id")
    ws.run("delete", "t", "--where", "row.id < 0")
    assert ws.column(IDS) == their_ids(ws) == [1, 3, 4]
    ws.run("compact", "t")
    ws.run("vacuum", "t")
    assert ws.rows("FROM t ORDER BY id") == [[1, "a"], [3, "b"], [4, "c"]]
    assert len(ws.theirs().snapshots()) == 1
    assert len(ws.all_data_files()) == 3
    ws.theirs().overwrite(rows(9))
    assert ws.column(IDS) == [9]


def test_timestamps_without_a_zone_and_other_transforms_are_kept(ws):
    data = pa.table({"id": [1], "at": pa.array([datetime(2030, 1, 1, 12)])})
    theirs = made_elsewhere(ws, data, exposed={"id": "int64", "at": "timestamp"})
    with theirs.update_spec() as spec:
        spec.add_field("id", BucketTransform(4))
    theirs.append(data.set_column(0, "id", pa.array([2])))
    ws.write("t", ws.csv("id,at\n3,2030-01-02T00:00:00Z\n"), "--append")
    assert ws.column(IDS) == [1, 2, 3]
    ws.run("compact", "t")
    assert str(ws.theirs().spec().fields[0].transform) == "bucket[4]"
    assert ws.theirs().scan(row_filter="id = 3").to_arrow()["at"].to_pylist() == [datetime(2030, 1, 2)]


def test_columns_are_read_by_id(ws):
    theirs = made_elsewhere(
        ws, pa.table({"id": pa.array([1], pa.int32()), "old": ["a"], "note": ["dropped text"]}), exposed={"id": "int32"}
    )
    with theirs.update_schema() as schema:
        schema.rename_column("old", "team").delete_column("note").update_column("id", LongType())
    with theirs.update_schema() as schema:
        schema.add_column("note", StringType())
    newer = pa.table({"id": [2], "team": ["b"], "note": ["new"]})
    theirs.append(newer)
    ws.register(contract(COLUMNS | {"note": "utf8"}, version=2), ws.parquet(newer))
    assert ws.rows("FROM t ORDER BY id") == [[1, "a", None], [2, "b", "new"]]
    ws.run("compact", "t")
    ws.run("vacuum", "t")
    assert ws.rows("FROM t ORDER BY id") == [[1, "a", None], [2, "b", "new"]]
    assert ws.holds("dropped text") == []


def test_stored_flags_do_not_outlive_a_swap_of_names(ws):
    ws.write(contract({"id": "int64"}, POSITIVE), ws.csv("id,other\n1,-1\n2,5\n"))
    for old, new in (("id", "spare"), ("other", "id"), ("spare", "other")):
        with ws.theirs().update_schema() as schema:
            schema.rename_column(old, new)
    assert ws.column(IDS) == [5]


def test_files_without_ids_go_by_the_name_mapping(ws):
    theirs = made_elsewhere(ws, rows(1))
    theirs.add_files([str(ws.parquet(rows(2, 3)))])
    assert ws.column(IDS) == [1, 2, 3]
    with theirs.transaction() as change:
        change.remove_properties("schema.name-mapping.default")
    ws.fails("validate", "t", says="no field id")


def test_a_file_from_outside_the_table_is_not_removed(ws):
    outside = ws.parquet(rows(2, 3))
    made_elsewhere(ws, rows(1)).add_files([str(outside)])
    ws.run("delete", "t", "--where", "row.id == 2")
    assert "outside the table's own folder" in ws.run("vacuum", "t").err
    assert outside.exists()


def test_a_contract_takes_only_the_columns_that_it_needs_and_follows_them(ws):
    catalog = ws.catalog()
    catalog.create_namespace("data")
    data = pa.table({"id": [1, 2], "grade": pa.array([5, 6], pa.int32()), "spare": ["x", "y"]})
    theirs = catalog.create_table("data.t", data.schema)
    theirs.append(data)
    document = ws.document(contract({"id": "int64"}, rule("high", "admit", "row.grade > 5")))
    ws.run("register", document)
    theirs.update_schema().delete_column("spare").commit()
    assert ws.column(IDS) == [2]
    theirs.update_schema().update_column("grade", LongType()).commit()
    theirs.append(pa.table({"id": [3], "grade": [2**40]}))
    ws.fails("validate", "t", says="register the contract again")
    ws.run("register", document)
    assert ws.column(IDS) == [2, 3]


def test_a_merge_does_not_erase_a_column_that_the_contract_lacks(ws):
    catalog = ws.catalog()
    catalog.create_namespace("data")
    catalog.create_table("data.t", rows(1).schema).append(rows(1))
    document = ws.document(contract({"id": "int64"}))
    ws.run("register", document)
    ws.fails("write", "t", "--merge", "id", "--input", ws.csv("id\n1\n"), says="would erase `team`")
    ws.run("write", document, "--merge", "id", "--input", ws.csv("id,team\n1,b\n"))
    assert ws.theirs().scan().to_arrow().to_pylist() == [{"id": 1, "team": "b"}]


def test_a_column_that_is_yet_to_be_written_stays_registered(ws):
    document = ws.document(contract({"id": "int64"}))
    ws.run("write", document, "--input", ws.csv("id\n1\n"))
    wider = ws.csv("id,note\n2,n\n")
    ws.run("register", document, "--schema", wider)
    ws.run("register", document)
    ws.write("t", wider, "--append")
    assert ws.column(IDS) == [1, 2]


def test_another_writers_type_and_its_required_columns_are_respected(ws):
    schema = pa.schema([("id", pa.int32()), pa.field("team", pa.string(), nullable=False)])
    made_elsewhere(ws, rows(1).cast(schema), exposed={"id": "int32", "team": "utf8"})
    ws.fails("write", "t", "--append", "--input", ws.csv("id,team\n2,\n"), says=["requires `team`", "null"])
    wider = ws.document(contract({"id": "int64", "team": "utf8"}, version=2))
    ws.fails("write", wider, "--input", ws.csv("id,team\n2,a\n"), "--type", "id=int64", says="holds `id` as")
    alone = ws.document(contract({"id": "int32"}, version=2))
    ws.fails("write", alone, "--input", ws.csv("id\n2\n"), "--type", "id=int32", says="requires `team`")
    ws.write("t", ws.csv("id,team\n2,b\n"), "--append")
    assert their_ids(ws) == [1, 2]


@pytest.mark.parametrize("kind", [pa.uint64(), pa.duration("s"), pa.timestamp("ns")])
def test_a_type_that_iceberg_lacks_is_refused(ws, kind):
    data = ws.parquet({"id": [1], "odd": pa.array([1], kind)})
    assert "`odd`" in ws.write(contract({"id": "int64"}), data, code=2).err
    assert ws.stored() == {}


def test_an_overwrite_may_change_the_tables_own_columns(table):
    first = history(table)[0]["snapshot_id"]
    table.write(contract({"id": "utf8"}, version=2), table.csv("id,extra\nx,1\n"))
    assert table.theirs().scan().to_arrow().to_pylist() == [{"id": "x", "extra": 1}]
    table.register(contract({"extra": "int64"}, version=3), table.csv("extra\n1\n"))
    assert table.column("FROM t", "--as-of", f"t={first}") == [None, None]


@pytest.mark.slow
def test_history_and_as_of_reads_under_the_current_contract(table):
    appended = table.write("t", table.csv("id,team\n3,a\n"), "--append", "--json").json["snapshot_id"]
    table.run("compact", "t")
    table.write("t", table.csv("id,team\n4,a\n"))
    found = history(table)
    assert [(each["operation"], each["rows"], each["current"]) for each in found] == [
        ("append", 2, False),
        ("append", 3, False),
        ("replace", 3, False),
        ("overwrite", 1, True),
    ]
    assert [each.summary["peql.write"] for each in table.theirs().snapshots()] == [
        "overwrite",
        "append",
        "rewrite",
        "overwrite",
    ]
    assert str(appended) in table.run("history", "t").out.splitlines()[1]
    assert their_ids(table, snapshot_id=appended) == [1, 2, 3]

    only_a = rule("only_a", "admit", "row.team == 'a'")
    table.register(contract(COLUMNS, only_a, version=2), table.csv("id,team\n1,a\n"))
    assert table.column(IDS, "--as-of", f"t={appended}") == [1, 3]
    assert table.audit()[-1]["snapshots"] == {"t": appended}
    assert table.envelope(IDS, "--as-of", f"t={appended}")["contracts"][0]["snapshot_id"] == appended
    assert table.column(IDS) == [4]


def test_a_snapshots_own_rows_decide_the_guarantees(ws):
    several = rule("several", "guarantee", "dataset.row_count > 1", on_fail="deny")
    first = ws.write(contract({"id": "int64"}, several), ws.csv("id\n1\n"), "--json").json["snapshot_id"]
    ws.write("t", ws.csv("id\n2\n"), "--append")
    assert ws.column(IDS) == [1, 2]
    assert "several" in ws.run("query", IDS, "--as-of", f"t={first}", code=1).err


def test_a_snapshot_that_cannot_be_meant(table):
    known = history(table)[0]["snapshot_id"]
    table.write(contract({"id": "int64"}, name="u", binding={"parquet": "plain/"}), table.csv("id\n1\n"))
    table.fails("query", IDS, "--as-of", "t=5", says="no snapshot 5")
    table.fails("query", "FROM u", "--as-of", f"u={known}", says=f"no state {known}")
    table.fails("query", "FROM u", "--as-of", f"t={known}", says="does not read")
    table.fails("query", IDS, "--as-of", "t", says="NAME=COMMIT")


def test_an_engine_can_be_fixed_to_a_snapshot(table):
    engine = stipule.Engine(table.root, cache=True)
    second = engine.write("t", rows(3))["snapshot_id"]
    first = engine.history("t")[0]["snapshot_id"]
    assert engine.query(IDS, ANYONE)["id"].to_pylist() == [3]
    assert engine.query(IDS, ANYONE, as_of={"t": first})["id"].to_pylist() == [1, 2]
    fixed = stipule.Engine(table.root, as_of={"t": first})
    assert fixed.query(IDS, ANYONE)["id"].to_pylist() == [1, 2]
    assert fixed.query(IDS, ANYONE, as_of={"t": second})["id"].to_pylist() == [3]
    for change in (lambda: fixed.write("t", rows(4)), lambda: fixed.delete("t", "true"), lambda: fixed.vacuum("t")):
        with pytest.raises(errors.Invalid, match="can only be read"):
            change()


def test_an_overwrite_commits_only_over_the_snapshot_that_it_began_from(table):
    engine = stipule.Engine(table.root)
    overwrite, append = engine.begin_write("t", force=True), engine.begin_write("t", append=True)
    overwrite.write_part(rows(7))
    append.write_part(rows(4))
    table.theirs().append(rows(3))
    with pytest.raises(errors.Conflict):
        overwrite.finish()
    append.finish()
    assert table.column(IDS) == their_ids(table) == [1, 2, 3, 4]
    assert "stray_files" not in table.validate()


def test_a_new_column_does_not_take_an_id_that_another_writer_has_given_away(table):
    wider = yaml.safe_dump(contract(COLUMNS, version=2, binding={"iceberg": "data.t"}))
    data = rows(3).append_column("mine", pa.array(["x"]))
    writer = stipule.Engine(table.root).begin_write(contract=wider, schema=data, append=True)
    writer.write_part(data)
    with table.theirs().update_schema() as schema:
        schema.add_column("theirs", StringType())
    with pytest.raises(errors.Conflict, match="columns"):
        writer.finish()
    assert their_ids(table) == [1, 2]


@pytest.mark.slow
def test_vacuum_keeps_what_a_tag_a_reader_or_the_age_needs(table):
    engine = stipule.Engine(table.root)
    table.theirs().manage_snapshots().create_tag(history(table)[0]["snapshot_id"], "audit").commit()
    engine.write("t", rows(3))
    with engine.stream("SELECT id FROM t, range(5000000)", ANYONE) as reader:
        engine.write("t", rows(4))
        engine.write("t", rows(5))
        engine.vacuum("t", older_than=3600)
        assert len(history(table)) == 4
        notes = engine.vacuum("t")["notes"]
        assert [note.split(": ")[1] for note in notes] == ["1 snapshot held by a reader", "1 snapshot named by `audit`"]
        assert reader.read_all()["id"].value_counts().to_pylist() == [{"values": 3, "counts": 5_000_000}]
    engine.vacuum("t")
    assert [each["rows"] for each in history(table)] == [2, 1]
    assert len(table.all_data_files()) == 2
    assert their_ids(table, snapshot_id=history(table)[0]["snapshot_id"]) == [1, 2]


@pytest.mark.slow
def test_a_partition_filter_opens_only_the_files_that_match(ws):
    count = 200
    data = pa.table({"id": range(count), "team": [f"t{number}" for number in range(count)]})
    ws.write(contract(COLUMNS, binding=BY_TEAM), ws.parquet(data))
    ws.theirs().append(rows(500, team="t7"))
    scan = ws.envelope("SELECT id FROM t WHERE team = 't7'")["scan"]
    assert (scan["files_pruned"], scan["rows_scanned"]) == (count - 1, 2)


def test_another_catalog_and_warehouse(ws):
    flags = ["--catalog", ws.folder / "lake.db", "--catalog-name", "lake", "--warehouse", ws.folder / "tables"]
    ws.write(contract(COLUMNS, binding={"iceberg": "a.b.t"}), ws.parquet(rows(1)), *flags)
    catalog = SqlCatalog("lake", uri=f"sqlite:///{ws.folder}/lake.db")
    assert catalog.list_tables("a.b") == [("a", "b", "t")]
    assert catalog.load_table("a.b.t").location() == f"file://{ws.folder}/tables/a/b/t"
    assert ws.column(IDS) == [1]
    ws.environment |= {"STIPULE_ICEBERG_CATALOG": str(ws.folder / "lake.db"), "STIPULE_ICEBERG_CATALOG_NAME": "other"}
    ws.fails("query", IDS, says="no data yet")
    engine = stipule.Engine(ws.root, catalog=ws.folder / "lake.db", catalog_name="lake")
    assert engine.query(IDS, ANYONE).num_rows == 1


@pytest.mark.slow
def test_a_server_reads_and_guards_the_tables_of_its_own_catalog(ws):
    flags = ["--catalog", ws.folder / "lake.db", "--warehouse", ws.folder / "tables"]
    ws.write(contract(COLUMNS, owner="acme"), ws.parquet(rows(1)), *flags)
    stored = ws.folder / "tables/data/t/data/copy.csv"
    stored.write_text("id\n1\n")
    sources = {"stored": stored, "free": ws.parquet(rows(2))}
    token = token_for(ws, "acme")
    config = {"packages": [{"id": name, "source": str(path), "tenants": ["acme"]} for name, path in sources.items()]}
    with serving(ws, *flags, config=config) as server:
        assert server.query(token, IDS).json()["rows"] == [{"id": 1}]
        answers = [server.http.get(f"/packages/{name}", headers=bearer(token)) for name in sources]
        assert [answer.status_code for answer in answers] == [403, 200]


def test_a_catalog_of_the_older_layout(table):
    with closing(sqlite3.connect(table.root / "_peql" / "catalog.db")) as catalog:
        catalog.execute("ALTER TABLE iceberg_tables DROP COLUMN iceberg_type")
    table.write(contract(COLUMNS, name="u", binding={"iceberg": "data.u"}), table.parquet(rows(3)))
    assert table.column("SELECT id FROM t UNION SELECT id FROM u ORDER BY 1") == [1, 2, 3]


@pytest.mark.parametrize("part", ["snap-*.avro", "*-m0.avro", "00001-*.json"])
@pytest.mark.slow
def test_metadata_that_is_cut_short_is_an_error_and_not_fewer_rows(ws, part):
    made_elsewhere(ws, rows(1))
    (path,) = (ws.root / "warehouse/data/t/metadata").glob(part)
    content = path.read_bytes()
    ends = {0, 3, len(content) // 2, len(content) - 17, len(content) - 1}
    for end in ends | {content.index(content[-16:]) + 16} - {len(content)}:
        path.write_bytes(content[:end])
        ws.fails("query", IDS, says="damaged")


def test_another_format_version_is_refused(table):
    path = Path(table.theirs().metadata_location.removeprefix("file://"))
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format-version": 4}))
    table.fails("query", IDS, says="format version 4")


def test_a_crashs_files_are_removed_and_other_peoples_are_named(table):
    folder = table.root / "warehouse/data/t"
    pq.write_table(rows(9), folder / "data/foreign.parquet")
    with closing(sqlite3.connect(table.root / "_peql" / "catalog.db", isolation_level=None)) as catalog:
        catalog.execute("BEGIN IMMEDIATE")
        with table.start("write", "t", "--append", "--input", table.csv("id,team\n3,lost\n")) as writer:
            while len(list(folder.glob("metadata/*.metadata.json"))) < 2:
                assert writer.poll() is None
            writer.kill()
    assert table.holds("lost")
    assert table.run("vacuum", "t", "--json").json["stray_files"] == ["foreign.parquet"]
    assert table.holds("lost") == []
    assert table.column(IDS) == their_ids(table) == [1, 2]


def test_a_map_is_carried_over_with_its_structs(ws):
    data = rows(1, 2).append_column("m", pa.array([[("k", 1)], [("k", 2)]], pa.map_(pa.string(), pa.int64())))
    theirs = made_elsewhere(ws, data)
    ws.run("delete", "t", "--where", "row.id == 1")
    assert theirs.refresh().scan().to_arrow()["m"].to_pylist() == [[("k", 2)]]
    members = pa.struct({"a": pa.string(), "b": pa.string()})
    nested = pa.array([[("k", {"a": "x", "b": "y"})]] * 2, pa.map_(pa.string(), members))
    with theirs.update_schema() as schema:
        schema.union_by_name(pa.schema({"nested": nested.type}))
    theirs.append(data.append_column("nested", nested))
    ws.run("delete", "t", "--where", "row.id == 1")
    assert their_ids(ws) == [2, 2]
    assert theirs.refresh().scan().to_arrow()["nested"].drop_null().to_pylist() == nested[:1].to_pylist()


def test_a_member_that_a_struct_gains_stays_hidden(ws):
    ws.write(contract({"id": "int64", "s": "struct<a: utf8>"}), ws.parquet({"id": [1], "s": [{"a": "x"}]}))
    theirs, wider = ws.theirs(), pa.table({"id": [2], "s": [{"a": "y", "b": "SECRET"}]})
    with theirs.update_schema() as schema:
        schema.union_by_name(wider.schema)
    theirs.append(wider)
    assert ws.column("SELECT s FROM t ORDER BY id") == [{"a": "x"}, {"a": "y"}]


def test_a_partition_column_may_have_any_name(ws):
    made_elsewhere(ws, pa.table({"id": [1, 2], "größe": ["s", "s"]}), partitioned_by=["größe"], exposed={"id": "int64"})
    ws.write("t", ws.csv("id,größe\n3,m\n"), "--append")
    ws.run("delete", "t", "--where", "row.id == 1")
    assert ws.column(IDS) == their_ids(ws) == [2, 3]


def test_vacuum_removes_nothing_of_a_table_that_it_cannot_see_whole(table):
    table.write("t", table.csv("id,team\n3,a\n"), "--append")
    before = table.stored()
    table.run("vacuum", "t", "--catalog-name", "another")
    assert table.stored() == before
    path = Path(table.theirs().current_snapshot().manifest_list.removeprefix("file://"))
    content = path.read_bytes()
    path.write_bytes(content[: content.index(content[-16:]) + 16])
    table.fails("vacuum", "t", says="damaged")


@pytest.mark.parametrize(
    "url",
    [
        "sqlite:///lake.db",
        "sqlite:///{}/lake.db",
        "jdbc:sqlite:{}/lake.db",
        "jdbc:sqlite:file:lake.db",
        "file://{}/lake.db",
    ],
)
def test_a_catalog_may_be_named_by_its_url(ws, url):
    ws.write(contract(COLUMNS), ws.parquet(rows(1)), "--catalog", url.format(ws.root))
    assert sorted(path.name for path in ws.root.iterdir()) == ["_peql", "lake.db", "warehouse"]
    assert SqlCatalog("default", uri=f"sqlite:///{ws.root}/lake.db").list_tables("data") == [("data", "t")]
    assert stipule.Engine(ws.root, catalog=f"sqlite:///{ws.root}/lake.db").query(IDS, ANYONE).num_rows == 1


@pytest.mark.parametrize(
    ("option", "url", "says"),
    [
        ("catalog", "postgresql://ada:hunter2@127.0.0.1/lake", "`postgresql:`"),
        ("catalog", "jdbc:mysql://127.0.0.1/lake?password=hunter2", "`mysql:`"),
        ("catalog", "sqlite://ada:hunter2@127.0.0.1/lake.db", "no host"),
        ("catalog", "sqlite:///lake.db?key=hunter2", "options"),
        ("catalog", "sqlite:///:memory:", "must name a file"),
        ("warehouse", "abfs://ada:hunter2@127.0.0.1/lake", "`abfs:`"),
        ("warehouse", "hdfs:/lake", "`hdfs:`"),
    ],
)
def test_any_other_url_is_refused_and_not_quoted(ws, option, url, says):
    write = ("write", ws.document(contract(COLUMNS)), "--input", ws.parquet(rows(1)))
    assert "hunter2" not in ws.fails(*write, f"--{option}", url, says=says).err
    with pytest.raises(errors.Invalid, match=says):
        stipule.Engine(ws.root, **{option: url})
    ws.environment[f"STIPULE_ICEBERG_{option.upper()}"] = url
    ws.fails(*write, says=says)
    assert list(ws.root.iterdir()) == []


def test_a_warehouse_may_be_named_as_hadoop_names_a_folder(ws):
    ws.write(contract(COLUMNS), ws.parquet(rows(1)), "--warehouse", f"file:{ws.folder}/tables")
    assert len(list((ws.folder / "tables/data/t/data").iterdir())) == 1
    assert ws.column(IDS) == their_ids(ws) == [1]
