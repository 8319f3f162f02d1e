"""What a vacuum of an Iceberg table erases, and what it keeps for the table's other users."""

import json
from pathlib import Path

import pyarrow as pa
import pytest
from pyiceberg.io.pyarrow import _dataframe_to_data_files
from pyiceberg.transforms import TruncateTransform

import stipule
from support import contract
from support.bindings import OnIceberg

pytestmark = pytest.mark.filterwarnings("ignore:Delete operation did not match")

IDS = "SELECT id FROM t ORDER BY id"
ERASED = "aaa@example.org"
ERASE = ("delete", "t", "--where", f"row.email == '{ERASED}'")
DAY = 86_400_000


def people(*ids):
    """The first one's address is the least, and so is its file's lower bound."""
    return pa.table({"id": ids, "email": [ERASED if each == 1 else f"p{each}@example.org" for each in ids]})


@pytest.fixture
def ws(tmp_path):
    """An empty table of pyiceberg's, whose manifests are not compressed, so that they can be searched."""
    ws = OnIceberg(tmp_path)
    catalog = ws.catalog()
    catalog.create_namespace("data")
    catalog.create_table("data.t", people(1).schema, properties={"write.avro.compression-codec": "null"})
    ws.register(contract({"id": "int64"}), ws.parquet(people(1)))
    return ws


def append(ws, *ids, **options):
    """Gives the id of each snapshot, of one row each."""
    made = []
    for each in ids:
        ws.theirs().append(people(each), **options)
        made.append(ws.theirs().snapshots()[-1].snapshot_id)
    return made


def stage(ws, number, **summary):
    with ws.theirs().transaction() as change, change.update_snapshot(summary, branch=None).fast_append() as snapshot:
        for file in _dataframe_to_data_files(change.table_metadata, people(number), ws.theirs().io):
            snapshot.append_data_file(file)
    return snapshot.snapshot_id


def declare(ws, key, value):
    with ws.theirs().transaction() as change:
        change.set_properties({f"history.expire.{key}": str(value)})


def backdate(ws, snapshot_ids, days):
    path = Path(ws.theirs().metadata_location.removeprefix("file://"))
    metadata = json.loads(path.read_text())
    for each in metadata["snapshots"] + metadata["snapshot-log"]:
        each["timestamp-ms"] -= days * DAY if each["snapshot-id"] in snapshot_ids else 0
    path.write_text(json.dumps(metadata))


def vacuum(ws, *flags):
    """Gives the notes, and the ids of each remaining snapshot's rows by the snapshot's id."""
    notes = "\n".join(ws.run("vacuum", "t", "--json", *flags).json.get("notes", []))
    theirs = ws.theirs()
    return notes, {
        each.snapshot_id: sorted(theirs.scan(snapshot_id=each.snapshot_id).to_arrow()["id"].to_pylist())
        for each in theirs.snapshots()
    }


def test_the_bounds_of_a_file_that_another_tool_rewrote_are_erased(ws):
    ws.theirs().append(people(1, 2, 3))
    ws.theirs().delete("id = 3")
    ws.run(*ERASE)
    assert [name for name in ws.holds(ERASED) if name.endswith(".avro")]
    assert vacuum(ws)[0] == ""
    assert (ws.holds(ERASED), ws.column(IDS)) == ([], [2])


@pytest.mark.slow
def test_so_are_those_of_a_row_that_the_other_tool_deleted(ws):
    ws.theirs().append(people(1, 2))
    ws.theirs().delete("id = 1")
    ws.validate()
    written_at = ws.run("list", "--json").json[0]["written_at"]
    notes, snapshots = vacuum(ws)
    assert (notes, list(snapshots.values()), ws.holds(ERASED)) == ("", [[2]], [])
    (listed,) = ws.run("list", "--json").json
    assert (listed["state"], listed["written_at"]) == ("valid", written_at)
    assert vacuum(ws) == ("", snapshots)


@pytest.mark.slow
def test_so_is_a_partition_that_has_no_row_left(ws):
    with ws.theirs().update_spec() as spec:
        spec.add_field("email", TruncateTransform(len(ERASED)))
    ws.write("t", ws.parquet(people(1, 2)), "--append")
    ws.run(*ERASE)
    assert vacuum(ws)[0] == ""
    assert (ws.holds(ERASED), ws.column(IDS)) == ([], [2])


def test_bounds_that_must_stay_are_named(ws):
    ws.theirs().append(people(1, 2))
    ws.theirs().delete("id = 1")
    vacuumed = ws.theirs().current_snapshot().snapshot_id
    ws.theirs().manage_snapshots().create_branch(vacuumed, "audit").commit()
    notes, snapshots = vacuum(ws)
    assert "bounds and partitions of removed files" in notes
    assert (snapshots, bool(ws.holds(ERASED))) == ({vacuumed: [2]}, True)
    assert "1 snapshot named by `audit`" in vacuum(ws, "--force")[0]


@pytest.mark.slow
def test_the_tables_minimum_count_is_kept(ws):
    made = append(ws, 1, 2, 3, 4)
    declare(ws, "min-snapshots-to-keep", 3)
    notes, snapshots = vacuum(ws, "--older-than", "0")
    assert snapshots == {made[1]: [1, 2], made[2]: [1, 2, 3], made[3]: [1, 2, 3, 4]}
    assert "2 snapshots retained by `history.expire.min-snapshots-to-keep`" in notes
    ws.run(*ERASE)
    assert "--force" in vacuum(ws)[0]
    assert stipule.Engine(ws.root).vacuum("t", force=True).get("notes", []) == []
    assert (ws.holds(ERASED), len(ws.theirs().snapshots()), ws.column(IDS)) == ([], 1, [2, 3, 4])


def test_the_tables_maximum_age_is_kept(ws):
    made = append(ws, 1, 2, 3)
    declare(ws, "max-snapshot-age-ms", 2 * DAY)
    backdate(ws, made[:1], days=3)
    notes, snapshots = vacuum(ws)
    assert list(snapshots) == made[1:]
    assert "1 snapshot retained by `history.expire.max-snapshot-age-ms`" in notes
    assert list(vacuum(ws, "--force")[1]) == made[2:]


def test_a_retention_that_cannot_be_read_removes_nothing(ws):
    append(ws, 1, 2)
    declare(ws, "max-snapshot-age-ms", "7d")
    ws.fails("vacuum", "t", says="`7d`")


def test_a_branchs_own_retention_is_kept(ws):
    made = append(ws, 1, 2, 3, 4, 5)
    ws.theirs().manage_snapshots().create_branch(made[2], "audit", min_snapshots_to_keep=2).commit()
    notes, snapshots = vacuum(ws)
    assert snapshots == {made[1]: [1, 2], made[2]: [1, 2, 3], made[4]: [1, 2, 3, 4, 5]}
    assert "`min-snapshots-to-keep` of the branch `audit`" in notes
    assert list(vacuum(ws, "--force")[1]) == [made[2], made[4]]


def test_a_branch_can_still_be_fast_forwarded_to(ws):
    (base,) = append(ws, 1)
    ws.theirs().manage_snapshots().create_branch(base, "next").commit()
    made = append(ws, 2, 3, branch="next")
    assert list(vacuum(ws)[1]) == [base, *made]


def test_a_staged_snapshot_is_kept_until_it_is_published(ws):
    append(ws, 1, 2)
    staged = stage(ws, 3, **{"wap.id": "job-7"})
    backdate(ws, [staged], days=30)
    for _ in range(2):
        notes, snapshots = vacuum(ws)
        assert (len(snapshots), snapshots[staged]) == (2, [1, 2, 3])
        assert "1 snapshot staged under the `wap.id` `job-7`" in notes
    (published,) = append(ws, 3, snapshot_properties={"source-snapshot-id": str(staged)})
    assert vacuum(ws) == ("", {published: [1, 2, 3]})


def test_force_erases_a_staged_snapshot(ws):
    (current,) = append(ws, 2)
    stage(ws, 1, **{"wap.id": "job-7"})
    assert vacuum(ws, "--force") == ("", {current: [2]})
    assert ws.holds(ERASED) == []


def test_one_that_is_staged_with_no_id_is_kept_for_five_days(ws):
    (current,) = append(ws, 1)
    staged = stage(ws, 2)
    assert list(vacuum(ws)[1]) == [current, staged]
    backdate(ws, [staged], days=6)
    assert vacuum(ws) == ("", {current: [1]})


def test_one_that_was_rolled_back_is_not_taken_for_a_staged_one(ws):
    first, _ = append(ws, 2, 1)
    ws.theirs().manage_snapshots().rollback_to_snapshot(first).commit()
    assert vacuum(ws) == ("", {first: [2]})
    assert ws.holds(ERASED) == []
