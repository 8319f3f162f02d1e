"""A row that a delete file removes is never served or counted."""

import pyarrow as pa
import pytest
from pyiceberg.manifest import FileFormat
from pyiceberg.types import LongType

from support import UNREADABLE, contract, rule
from support.bindings import OnIceberg
from support.iceberg_deletes import commit, data_file, equality_deletes, live_files, position_deletes

IDS = "SELECT id FROM t ORDER BY id"
COLUMNS = {"id": "int64", "team": "utf8"}


@pytest.fixture
def ws(tmp_path):
    return OnIceberg(tmp_path)


@pytest.fixture
def theirs(ws):
    """A table that stipule wrote, with stored flags. The row at position 2 breaks the rule."""
    positive = rule("positive", "assert", "row.id > 0", on_fail="drop")
    ws.write(contract(COLUMNS, positive), ws.csv("id,team\n1,a\n2,b\n-3,a\n4,\n5,b\n"), "--on-violation", "warn")
    return ws.theirs()


def delete_positions(table, *positions):
    commit(table, position_deletes(table, (live_files(table)[0], positions)))


def test_deleted_rows_are_in_no_answer_and_no_count(ws, theirs):
    delete_positions(theirs, 0, 2)
    delete_positions(theirs, 0, 4)
    for flags in ([], ["--no-stored"]):
        assert ws.column(IDS, *flags) == [2, 4]
        assert ws.rows("SELECT count(*), min(id), max(id), count(team) FROM t", *flags) == [[2, 2, 4, 1]]
        assert ws.column("SELECT count(*) FROM t WHERE id = 5", *flags) == [0]
    verdict = ws.validate()
    assert (verdict["row_count"], verdict["failures"]) == (2, {"positive": 0})
    assert ws.column(IDS, "--on-violation", "refuse") == [2, 4]


def test_positions_hold_across_row_groups_that_are_skipped(ws):
    count = 400_000
    ws.write(contract({"id": "int64"}), ws.parquet({"id": range(count)}))
    gone = [0, 2047, 2048, 122_879, 122_880, 300_000, count - 1]
    delete_positions(ws.theirs(), *gone)
    assert ws.rows("SELECT count(*), sum(id)::BIGINT FROM t") == [[count - len(gone), sum(range(count)) - sum(gone)]]
    assert ws.column("SELECT id FROM t WHERE id BETWEEN 299999 AND 300001 ORDER BY id") == [299_999, 300_001]
    assert ws.column("SELECT id FROM t WHERE id % 100000 = 0 ORDER BY id") == [100_000, 200_000]


def test_an_equality_delete_removes_only_older_rows(ws, theirs):
    commit(theirs, equality_deletes(theirs, {"id": [1, 5]}), data_file(theirs, {"id": [1], "team": ["new"]}))
    commit(theirs, data_file(theirs, {"id": [5], "team": ["newer"]}))
    assert ws.rows("FROM t ORDER BY id") == [[1, "new"], [2, "b"], [4, None], [5, "newer"]]


def test_a_position_delete_also_removes_a_row_of_its_own_commit(ws, theirs):
    added = data_file(theirs, {"id": [6, 7], "team": ["c", "c"]})
    commit(theirs, added, position_deletes(theirs, (added, [0])))
    assert ws.column(IDS) == [1, 2, 4, 5, 7]


def test_an_equality_delete_matches_every_key_and_a_null_equals_a_null(ws, theirs):
    commit(theirs, equality_deletes(theirs, {"id": [4, 1, 2], "team": [None, None, "a"]}))
    assert ws.column(IDS) == [1, 2, 5]


def test_an_equality_delete_keeps_to_its_partition_unless_it_has_none(ws):
    catalog = ws.catalog()
    catalog.create_namespace("data")
    rows = pa.table({"id": [1, 1, 2, 2], "team": ["a", "b", "a", "b"]})
    theirs = catalog.create_table("data.t", rows.schema)
    with theirs.update_spec() as spec:
        spec.add_identity("team")
    theirs.append(rows)
    ws.register(contract(COLUMNS), ws.parquet(rows))
    commit(theirs, equality_deletes(theirs, {"id": [1]}, ["a"]), equality_deletes(theirs, {"id": [2]}, spec_id=0))
    assert ws.rows("FROM t") == [[1, "b"]]


def test_an_equality_delete_outlives_a_change_to_its_column(ws):
    catalog = ws.catalog()
    catalog.create_namespace("data")
    rows = pa.table({"id": [1, 2, 3], "old": pa.array([7, 8, 9], pa.int32()), "gone": ["x", "y", "z"]})
    theirs = catalog.create_table("data.t", rows.schema)
    theirs.append(rows)
    commit(theirs, equality_deletes(theirs, rows.select(["old"])[:1]), equality_deletes(theirs, {"gone": ["y"]}))
    with theirs.update_schema() as schema:
        schema.update_column("old", LongType()).rename_column("old", "new").delete_column("gone")
    ws.run("register", ws.document(contract({"id": "int64"})))
    assert ws.column(IDS) == [3]


def test_a_deleted_row_breaks_no_rule_and_holds_no_key(ws):
    known = rule("known", "assert", "row.team != 'bad'", on_fail="deny")
    small = rule("small", "guarantee", "dataset.id.max < 100", on_fail="deny")
    ws.write(contract(COLUMNS, known, small, keys={"primary": ["id"]}), ws.csv("id,team\n1,a\n2,b\n"))
    theirs = ws.theirs()
    added = data_file(theirs, {"id": [1, 500, 3], "team": ["a", "bad", "c"]})
    commit(theirs, added)
    ws.run("query", IDS, code=1)
    assert ws.validate(code=1)["failures"]["known"] == 1
    commit(theirs, position_deletes(theirs, (added, [0, 1])), equality_deletes(theirs, {"id": [2]}))
    assert ws.column(IDS) == [1, 3]
    assert ws.validate()["valid"]
    ws.write("t", ws.csv("id,team\n2,again\n"), "--append")
    ws.write("t", ws.csv("id,team\n3,twice\n"), "--append", code=1)
    assert ws.column(IDS) == [1, 2, 3]


@pytest.mark.parametrize(
    ("change", "left"),
    [
        (lambda ws: ws.run("delete", "t", "--where", "row.id == 4"), [-3, 2]),
        (lambda ws: ws.run("compact", "t"), [-3, 2, 4]),
        (lambda ws: ws.write("t", ws.csv("id,team\n2,c\n5,c\n"), "--merge", "id"), [-3, 2, 4, 5]),
        (lambda ws: ws.write("t", ws.csv("id,team\n5,c\n")), [5]),
    ],
    ids=["delete", "compact", "merge", "overwrite"],
)
def test_a_rewrite_brings_no_deleted_row_back(ws, theirs, change, left):
    delete_positions(theirs, 0)
    commit(theirs, equality_deletes(theirs, {"id": [5]}))
    change(ws)
    assert ws.column(IDS) == [each for each in left if each > 0]
    # pyiceberg refuses a table with an equality delete, so this also shows that none is left.
    assert sorted(ws.theirs().scan().to_arrow()["id"].to_pylist()) == left


def test_compaction_and_vacuum_erase_a_deleted_row(ws):
    ws.write(contract(COLUMNS), ws.csv("id,team\n1,zoe@gone.org\n2,b\n"))
    theirs = ws.theirs()
    commit(theirs, equality_deletes(theirs, {"team": ["zoe@gone.org"]}))
    ws.run("vacuum", "t", "--older-than", "0")
    assert ws.column(IDS) == [2]
    ws.run("compact", "t")
    ws.run("vacuum", "t", "--older-than", "0")
    assert ws.holds("zoe@gone.org") == []
    assert ws.column(IDS) == [2]


def test_an_earlier_snapshot_has_only_its_own_deletes(ws, theirs):
    delete_positions(theirs, 0)
    earlier = theirs.current_snapshot().snapshot_id
    delete_positions(theirs, 1)
    assert ws.column(IDS) == [4, 5]
    assert ws.column(IDS, "--as-of", f"t={earlier}") == [2, 4, 5]
    assert ws.column(IDS) == [4, 5]


@pytest.mark.parametrize("kind", ["position", "equality"])
@pytest.mark.parametrize("damage", ["missing", "cut"])
def test_a_delete_file_that_cannot_be_read_is_an_error_and_not_more_rows(ws, theirs, kind, damage):
    if kind == "position":
        deletes = position_deletes(theirs, (live_files(theirs)[0], [0]))
    else:
        deletes = equality_deletes(theirs, {"id": [1]})
    commit(theirs, deletes)
    assert ws.column(IDS) == [2, 4, 5]
    path = ws.root / deletes.file_path.removeprefix("file://")
    path.unlink() if damage == "missing" else path.write_bytes(path.read_bytes()[:-20])
    assert path.name not in ws.fails("query", IDS, says=UNREADABLE).err
    assert path.name in ws.run("validate", "t", code=2).err


def test_an_equality_delete_that_lacks_its_key_is_an_error(ws, theirs):
    deletes = equality_deletes(theirs, {"id": [1]})
    deletes.equality_ids[:] = [theirs.schema().find_field("team").field_id]
    commit(theirs, deletes)
    ws.run("query", IDS, code=2)
    assert "lacks" in ws.run("validate", "t", code=2).err


def test_a_delete_file_in_another_format_is_refused_by_name(ws, theirs):
    deletes = equality_deletes(theirs, {"id": [1]})
    deletes[2] = FileFormat.ORC
    commit(theirs, deletes)
    assert "ORC" in ws.run("validate", "t", code=2).err
    ws.run("query", IDS, code=2)
