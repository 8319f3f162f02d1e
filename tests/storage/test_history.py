"""`history`, `restore` and `--as-of`, on every binding."""

import os
import time

import pyarrow as pa
import pytest

import stipule
from support import Workspace, contract, rule
from support.bindings import OnIceberg, OnIcebergInS3, OnS3

IDS = "SELECT id FROM t ORDER BY id"
TABLE = contract({"id": "int64", "email": "utf8"}, rule("positive", "assert", "row.id > 0", on_fail="drop"))
MASKED = TABLE | {"rules": [rule("mask", "transform", "redact(row.email)", column="email")]}
SECRET = "erase-me@example.org"


@pytest.fixture(params=["folder", "s3", "iceberg", "iceberg-in-s3"])
def ws(request, tmp_path):
    if request.param in ("folder", "iceberg"):
        return {"folder": Workspace, "iceberg": OnIceberg}[request.param](tmp_path)
    kind = {"s3": OnS3, "iceberg-in-s3": OnIcebergInS3}[request.param]
    return kind(tmp_path, request.getfixturevalue("minio"), request.getfixturevalue("bucket"))


native = pytest.mark.parametrize("ws", ["folder", "s3"], indirect=True)
on_folder = pytest.mark.parametrize("ws", ["folder"], indirect=True)


def rows(ws, *ids):
    return ws.csv("id,email\n" + "".join(f"{each},{SECRET if each == 2 else 'x@example.org'}\n" for each in ids))


@pytest.fixture
def table(ws):
    ws.write(TABLE, rows(ws, 1, 2, 3))
    return ws


def history(ws):
    return ws.run("history", "t", "--json").json


def stored(ws):
    if isinstance(ws, OnS3 | OnIceberg):
        return ws.stored()
    folder = ws.root / "data/t"
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def parquet_files(ws):
    return {path: content for path, content in stored(ws).items() if content.startswith(b"PAR1")}


def holds_secret(ws):
    tables = [pa.parquet.read_table(pa.BufferReader(content)) for content in parquet_files(ws).values()]
    in_rows = any(SECRET in table["email"].to_pylist() for table in tables)
    return in_rows or any(SECRET.encode() in content for content in stored(ws).values())


@pytest.mark.slow
def test_an_overwrite_says_what_it_replaced_and_can_be_undone(table):
    assert "replaced 3 rows" in table.write("t", rows(table, 7)).out
    assert table.column(IDS) == [7]
    first, second = history(table)
    assert [(each["rows"], each["current"]) for each in (first, second)] == [(3, False), (1, True)]
    assert table.column(IDS, "--as-of", f"t={first['snapshot_id']}") == [1, 2, 3]

    report = table.run("restore", "t", "--json").json
    assert (report["restored"], report["rows"]) == (first["snapshot_id"], 3)
    assert table.column(IDS) == [1, 2, 3]
    assert table.envelope(IDS)["contracts"][0]["flags_materialised"]
    assert table.validate()["valid"]
    assert [(each["snapshot_id"], each["current"]) for each in history(table)][2:] == [(report["snapshot_id"], True)]

    table.run("restore", "t")
    assert table.column(IDS) == [7]
    done = [(line["action"], line["outcome"]["kind"]) for line in table.audit()]
    assert done.count(("restore", "restored")) == 2
    assert ("history", "listed") in done


@pytest.mark.slow
def test_every_kind_of_change_can_be_undone(table):
    changes = [
        (("write", "t", "--input", rows(table, 4), "--append"), [1, 2, 3, 4]),
        (("delete", "t", "--where", "row.id == 2"), [1, 3, 4]),
        (("write", "t", "--input", rows(table, 4, 5), "--merge", "id"), [1, 3, 4, 5]),
        (("compact", "t"), [1, 3, 4, 5]),
    ]
    for command, _ in changes:
        table.run(*command)
    expected = [[1, 2, 3], *(ids for _, ids in changes)]
    states = history(table)
    assert [each["rows"] for each in states] == [len(ids) for ids in expected]
    for state, ids in zip(states, expected, strict=True):
        assert table.column(IDS, "--as-of", f"t={state['snapshot_id']}") == ids
    for state, ids in zip(states[:3], expected, strict=False):
        table.run("restore", "t", "--to", state["snapshot_id"])
        assert table.column(IDS) == ids
    table.write("t", rows(table, 9), "--append")
    table.run("vacuum", "t", "--older-than", 0)
    assert table.column(IDS) == [1, 3, 4, 9]


@pytest.mark.slow
def test_a_vacuum_ends_the_history(table):
    table.run("delete", "t", "--where", "row.id == 2")
    earlier = history(table)[0]["snapshot_id"]
    assert holds_secret(table)
    # On S3 this leaves the last hour's files for readers.
    table.run("vacuum", "t")
    table.run("restore", "t", code=2)
    table.run("restore", "t", "--to", earlier, "--force", code=2)
    assert table.run("vacuum", "t", "--older-than", 0).err == ""
    assert not holds_secret(table)
    assert len(history(table)) == 1
    table.run("query", IDS, "--as-of", f"t={earlier}", code=2)
    assert table.column(IDS) == [1, 3]


def test_there_must_be_an_earlier_state(table):
    table.fails("restore", "t", says="no earlier state")
    table.fails("restore", "t", "--to", history(table)[0]["snapshot_id"], says="present one")
    table.fails("restore", "t", "--to", 77, says="`stipule history` lists")


@pytest.mark.slow
def test_old_rows_do_not_come_back_under_laxer_rules(ws):
    ws.write(MASKED, rows(ws, 2))
    assert "may widen access" in ws.write(TABLE | {"version": 2}, rows(ws, 5)).err
    ws.refuses("restore", "t", says="may show more")
    ws.run("unregister", "t", "--version", 2)
    ws.run("restore", "t")
    assert ws.rows("FROM t") == [[2, "***"]]


@pytest.mark.parametrize(
    ("first", "flags"), [(["unregister", "t"], []), (["delete", "t", "--where", "true"], ["--append"])]
)
@pytest.mark.slow
def test_nor_where_the_stricter_rules_or_their_rows_had_gone_first(ws, first, flags):
    ws.write(MASKED, rows(ws, 2))
    (state,) = history(ws)
    ws.run(*first)
    ws.write(TABLE | {"version": 2}, rows(ws, 5), *flags)
    ws.refuses("restore", "t", "--to", state["snapshot_id"], says="may show more")
    ws.run("restore", "t", "--to", state["snapshot_id"], "--force")
    assert ws.rows("FROM t") == [[2, SECRET]]


@pytest.mark.parametrize("ws", ["iceberg"], indirect=True)
def test_another_tools_snapshot_is_undone_only_by_name(table):
    first = history(table)[0]["snapshot_id"]
    table.theirs().append(pa.table({"id": [4], "email": ["x"]}))
    table.refuses("restore", "t", says="another tool")
    table.run("restore", "t", "--to", first)
    assert table.column(IDS) == sorted(table.theirs().scan().to_arrow()["id"].to_pylist()) == [1, 2, 3]
    table.run("restore", "t")
    assert table.column(IDS) == [1, 2, 3, 4]


@pytest.mark.parametrize("ws", ["iceberg"], indirect=True)
def test_a_snapshot_that_a_tag_keeps_is_not_restored_after_a_vacuum(table):
    first = history(table)[0]["snapshot_id"]
    table.theirs().manage_snapshots().create_tag(first, "kept").commit()
    table.run("delete", "t", "--where", "row.id == 2")
    assert "named by `kept`" in table.run("vacuum", "t").err
    table.fails("restore", "t", "--to", first, "--force", says="a vacuum has ended")


@on_folder
def test_a_linked_file_is_restored(ws):
    real = ws.parquet({"id": [1], "email": ["x"]}, "data/real.parquet")
    (ws.root / "data/t").mkdir()
    (ws.root / "data/t/a.parquet").symlink_to("../real.parquet")
    ws.register(TABLE, real)
    ws.write("t", rows(ws, 7), "--force")
    ws.run("restore", "t")
    assert ws.column(IDS) == [1]


@on_folder
def test_erasure_is_told_what_is_still_on_disk(table):
    assert "`stipule vacuum`" in table.run("delete", "t", "--where", "row.id == 2").out
    table.write(TABLE | {"version": 2, "binding": {"parquet": "data/new/"}}, rows(table, 7))
    assert "v1.0.0 is bound to other rows" in table.run("vacuum", "t").err


@pytest.mark.slow
def test_an_overwrite_that_changed_a_type_can_be_undone(table):
    table.write(contract({"id": "utf8"}, version=2), table.csv("id\nx\n"))
    table.run("restore", "t", code=1)
    table.run("unregister", "t", "--version", 2)
    table.run("restore", "t")
    assert table.rows("FROM t WHERE id = 2") == [[2, SECRET]]


@pytest.mark.slow
def test_an_overwrite_with_no_rows_needs_force(table):
    table.refuses("write", "t", "--input", rows(table), says="--force")
    table.run(
        "write", "t", "--input", rows(table, -1), "--on-violation", "exclude", "--excluded", "bad.parquet", code=1
    )
    assert table.column(IDS) == [1, 2, 3]
    table.write("t", rows(table), "--force")
    assert table.column(IDS) == []
    table.write("t", rows(table))


def test_adding_no_rows_does_not_make_a_table_fresh(table):
    written_at = table.run("list", "--json").json[0]["written_at"]
    table.write("t", rows(table), "--append")
    table.write("t", rows(table), "--merge", "id")
    assert table.run("list", "--json").json[0]["written_at"] == written_at


@native
def test_other_readers_see_only_the_present_rows(table):
    table.run("delete", "t", "--where", "row.id == 2")
    table.write("t", rows(table, 7))
    assert len(parquet_files(table)) == 3
    (visible,) = [path for path in stored(table) if ".parquet" in path or not path.startswith("_peql/")]
    assert pa.parquet.read_table(pa.BufferReader(stored(table)[visible]))["id"].to_pylist() == [7]


@native
@pytest.mark.slow
def test_ten_states_are_kept(table):
    for number in range(4, 16):
        table.write("t", rows(table, number))
    assert [each["snapshot_id"] for each in history(table)] == list(range(4, 14))
    table.run("restore", "t", "--to", 3, code=2)
    table.run("restore", "t", "--to", 4)
    assert table.column(IDS) == [6]
    if not isinstance(table, OnS3):
        assert len(parquet_files(table)) == 10


@native
def test_the_period_is_stored_with_the_table(table):
    table.run("history", "t", "--keep-days", 0)
    table.run("delete", "t", "--where", "row.id == 2")
    assert len(history(table)) == 1
    table.run("history", "t", "--keep-days", 30)
    table.run("restore", "t", code=2)
    assert holds_secret(table) == isinstance(table, OnS3)


@on_folder
@pytest.mark.parametrize(("days", "age", "is_kept"), [(None, 6.9, True), (None, 7.1, False), (30, 29, True)])
def test_a_state_expires(table, days, age, is_kept):
    if days:
        table.run("history", "t", "--keep-days", days)
    table.run("delete", "t", "--where", "row.id == 2")
    then = time.time() - age * 24 * 3600
    for commit in (table.root / "data/t/_peql/commits").iterdir():
        os.utime(commit, (then, then))
    assert table.column(IDS) == [1, 3]
    assert holds_secret(table) == is_kept
    table.run("restore", "t", code=0 if is_kept else 2)


@on_folder
def test_a_reader_of_an_earlier_state_keeps_its_files_but_not_the_history(table):
    table.write("t", rows(table, 7))
    engine, caller = stipule.Engine(table.root), stipule.Caller("a", "b", "c")
    with engine.stream("SELECT id FROM t, range(1000000)", caller, as_of={"t": 1}) as reader:
        assert "a reader still holds 1 replaced file" in engine.vacuum("t")["notes"][0]
        with pytest.raises(stipule.errors.Failed, match="no state 1"):
            engine.restore("t", 1)
        assert reader.read_all().num_rows == 3_000_000
    assert "notes" not in engine.vacuum("t")
    assert not holds_secret(table)


@on_folder
def test_from_python(table):
    engine = stipule.Engine(table.root)
    engine.keep_history("t", 30)
    assert engine.write("t", pa.table({"id": [9], "email": ["x"]}))["rows_replaced"] == 3
    assert [each["operation"] for each in engine.history("t")] == ["overwrite", "overwrite"]
    assert engine.restore("t") == {"contract": "t", "restored": 1, "snapshot_id": 3, "rows": 3}
    engine.bind_table("t", pa.table({"id": [1, 2], "email": ["a", "b"]}))
    assert [(each["operation"], each["rows"]) for each in engine.history("t")] == [("external", 2)]
    with pytest.raises(stipule.errors.Failed, match="can only be read"):
        engine.restore("t")


@pytest.mark.parametrize("ws", ["s3"], indirect=True)
@pytest.mark.slow
def test_a_query_on_s3_follows_a_file_into_the_history(table, s3_proxy, tmp_path, minio, bucket):
    other = OnS3(tmp_path / "other", minio, bucket)
    table.environment |= s3_proxy.environment
    overwrite = s3_proxy.before(lambda request: ".parquet" in request.path, lambda: other.write(TABLE, rows(other, 7)))
    assert table.column(IDS) == [1, 2, 3]
    assert overwrite.hits == 1
    assert table.column(IDS) == [7]


@pytest.mark.parametrize("ws", ["s3"], indirect=True)
@pytest.mark.slow
def test_a_large_object_is_archived_in_parts(ws):
    content = [os.urandom(1 << 20) for _ in range(34)]
    ws.write(contract({"blob": "binary"}), ws.parquet({"blob": content}))
    ws.write("t", ws.parquet({"blob": [b"x"]}))
    ws.run("restore", "t")
    assert ws.table("FROM t")["blob"].to_pylist() == content


@pytest.mark.parametrize("ws", ["s3", "iceberg-in-s3"], indirect=True)
def test_a_vacuum_says_that_a_versioned_bucket_keeps_what_it_removes(table, s3):
    s3.put_bucket_versioning(Bucket=table.bucket, VersioningConfiguration={"Status": "Enabled"})
    table.run("delete", "t", "--where", "row.id == 2")
    assert "the bucket has versioning" in table.run("vacuum", "t", "--older-than", 0).err
