"""Delta tables, with `deltalake` as the writer and the other reader."""

import random
import shutil
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import ColumnProperties, WriterProperties

import stipule
from support import contract, json_lines, rule
from support.delta import OnDelta

IDS = "SELECT id FROM t ORDER BY id"
ALL = "SELECT * FROM t ORDER BY id"
COLUMNS = {"id": "int64", "team": "utf8"}
ANYONE = stipule.Caller("ada", "work", "acme")
KEYS = {
    "utf8": pa.array(["a/b=c %41+", "żółw"]),
    "int8": pa.array([-128, 127], pa.int8()),
    "int64": pa.array([-(2**63), 5]),
    "bool": pa.array([True, False]),
    "float64": pa.array([-1024.5, 0.25]),
    "date": pa.array([date(1969, 12, 31), date(2030, 1, 31)]),
    "timestamp": pa.array([datetime(1960, 1, 1, tzinfo=UTC), datetime(2030, 1, 1, 0, 0, 0, 7, tzinfo=UTC)]),
    "timestamp_ntz": pa.array([datetime(1960, 1, 1), datetime(2030, 1, 1, 0, 0, 0, 7)]),
    "decimal(9,2)": pa.array([Decimal("12.05"), Decimal("1.28")], pa.decimal128(9, 2)),
}


@pytest.fixture
def ws(tmp_path):
    return OnDelta(tmp_path)


@pytest.fixture
def table(ws):
    ws.their_write({"id": [1, 2, -3], "team": ["a", "b", "a"]}, partition_by=["team"])
    ws.govern(COLUMNS, rule("positive", "assert", "row.id > 0", on_fail="drop"))
    return ws


@pytest.mark.parametrize(("store", "seed"), [("folder", 1), ("s3", 2)])
@pytest.mark.slow
def test_both_read_the_same_after_each_change(request, ws, monkeypatch, store, seed):
    if store == "s3":
        minio = request.getfixturevalue("minio")
        ws.on_s3(minio)
        for name, value in minio.environment.items():
            monkeypatch.setenv(name, value)
    chance, numbers = random.Random(seed), iter(range(10**6))

    def rows(*ids, **more):
        ids = [*ids, *(next(numbers) for _ in range(10))]
        teams = pa.array(chance.choices(["a", "b c", None], k=len(ids)), pa.string())
        return pa.table({"id": ids, "team": teams, "amount": chance.sample(range(100), len(ids)), **more})

    def merge():
        merger = ws.theirs().merge(rows(*chance.sample(range(10), 3)), "s.id = t.id", "s", "t")
        same = {name: f"s.{name}" for name in ("id", "team", "amount")}
        merger.when_matched_update(same).when_not_matched_insert(same).execute()

    steps = [
        lambda: ws.their_write(rows(), schema_mode="merge"),
        lambda: ws.their_write(rows(note=["n"] * 10), schema_mode="merge"),
        lambda: ws.theirs().delete(f"id % 5 = {chance.randrange(5)}"),
        lambda: ws.theirs().update({"team": "'moved'"}, predicate=f"id % 7 = {chance.randrange(7)}"),
        lambda: ws.theirs().optimize.compact(),
        lambda: ws.theirs().create_checkpoint(),
        merge,
    ]
    ws.their_write(rows(), partition_by=["team"])
    ws.govern(COLUMNS | {"amount": "int64"}, keys={"primary": ["id"]})
    sql, running, versions = "SELECT id, team, amount FROM t ORDER BY id", stipule.Engine(ws.root), {}
    for step in chance.sample(2 * steps, 2 * len(steps)):
        step()
        expected = versions[ws.theirs().version()] = ws.their_rows(sql)
        assert running.query(sql, ANYONE).to_pylist() == expected
        assert ws.table(sql).to_pylist() == expected
    history = {each["snapshot_id"]: each["rows"] for each in ws.run("history", "t", "--json").json}
    for version, expected in versions.items():
        assert ws.table(sql, "--as-of", f"t={version}").to_pylist() == expected
        assert history[version] == len(expected)


@pytest.mark.parametrize("kind", KEYS)
def test_a_partition_of_each_type_has_its_value(ws, kind):
    rows = pa.table({"id": [1, 2, 3], "key": pa.concat_arrays([KEYS[kind], pa.nulls(1, KEYS[kind].type)])})
    ws.their_write(rows, partition_by=["key"])
    ws.govern({"id": "int64", "key": kind})
    assert ws.table(ALL).to_pylist() == rows.to_pylist()


def test_rules_hold_and_the_table_is_never_written(table):
    before = {path: path.read_bytes() for path in table.location.rglob("*") if path.is_file()}
    assert table.column(IDS) == [1, 2]
    assert table.validate()["failures"] == {"positive": 1}
    for command in (
        ["write", "t", "--input", table.csv("id,team\n4,a\n")],
        ["delete", "t", "--where", "row.id == 1"],
        ["compact", "t"],
        ["restore", "t", "--to", "0"],
    ):
        table.fails(*command, says="Delta")
    assert "left alone" in table.run("vacuum", "t", "--older-than", "0").err
    assert {path: path.read_bytes() for path in table.location.rglob("*") if path.is_file()} == before


def test_a_deletion_vector_may_be_in_the_log_itself(ws):
    ws.their_write({"id": range(40)}, configuration={"delta.enableDeletionVectors": "true"})
    (add,) = [each["add"] for each in json_lines(ws.commit_file(0).read_text()) if "add" in each]
    # Rows 3, 4, 7, 11, 18 and 29.
    vector = {"storageType": "i", "pathOrInlineDv": "^Bg9^0rr910000000000iXQKl0rr91000f55c8Xg0@@D72lkbi5=-{L"}
    ws.commit({"remove": add}, {"add": add | {"deletionVector": vector | {"sizeInBytes": 44, "cardinality": 6}}})
    ws.govern({"id": "int64"})
    assert ws.table(IDS).to_pylist() == ws.their_rows(IDS)
    assert set(range(40)) - set(ws.column(IDS)) == {3, 4, 7, 11, 18, 29}


def test_a_checkpoint_stands_for_the_commits_before_it(table):
    table.theirs().delete("id = 1")
    table.theirs().create_checkpoint()
    table.their_write({"id": [4], "team": ["c"]})
    table.commit_file(0).unlink()
    table.commit_file(1).unlink()
    assert table.column(IDS) == [2, 4]
    assert [each["snapshot_id"] for each in table.run("history", "t", "--json").json] == [1, 2]
    table.run("query", IDS, "--as-of", "t=0", code=2)
    (table.location / "_delta_log/_last_checkpoint").write_text("{")
    assert table.column(IDS) == [2, 4]


def test_a_checkpoint_in_parts_counts_only_when_it_is_whole(table):
    table.theirs().create_checkpoint()
    (whole,) = table.location.glob("_delta_log/*.checkpoint.parquet")
    actions = pq.read_table(whole)
    whole.unlink()
    for part in (1, 2):
        pq.write_table(
            actions.take(list(range(part - 1, len(actions), 2))), whole.with_suffix(f".{part:010}.{2:010}.parquet")
        )
        assert table.column(IDS) == [1, 2]
    table.commit_file(0).unlink()
    assert table.column(IDS) == [1, 2]


@pytest.mark.parametrize("damage", ["missing", "cut", "empty"])
def test_a_damaged_log_is_an_error_and_not_older_rows(table, damage):
    table.theirs().delete("id = 1")
    table.their_write({"id": [4], "team": ["c"]})
    path = table.commit_file(1)
    path.unlink() if damage == "missing" else path.write_bytes(path.read_bytes()[: -20 if damage == "cut" else 0])
    table.fails("query", IDS, says="damaged")


@pytest.mark.parametrize(
    ("protocol", "says"),
    [
        ({"minReaderVersion": 3, "readerFeatures": ["deletionVectors", "catalogManaged"]}, "`catalogManaged`"),
        ({"minReaderVersion": 4}, "version 4"),
    ],
)
def test_an_unknown_reader_feature_is_refused_by_name(table, protocol, says):
    table.commit({"protocol": {"minWriterVersion": 7, **protocol}})
    table.fails("query", IDS, says=says)


def test_a_table_that_is_made_again_is_not_taken_for_the_old_one(table):
    running = stipule.Engine(table.root)
    assert running.query(IDS, ANYONE)["id"].to_pylist() == [1, 2]
    shutil.rmtree(table.location)
    table.their_write({"id": [-7, 8], "team": ["a", "a"]})
    assert running.query(IDS, ANYONE)["id"].to_pylist() == [8]


def test_a_folder_with_no_log_is_not_a_delta_table(ws):
    rows = ws.parquet({"id": [1]}, "lake/t/0.parquet")
    ws.register(contract({"id": "int64"}, binding={"delta": "lake/t"}), rows)
    ws.fails("query", IDS, says="not a Delta table")


def test_a_delta_table_is_not_read_as_a_folder_of_parquet(table):
    table.theirs().delete("id = 1")
    plain = contract(COLUMNS, name="plain", binding={"parquet": "lake/t/"})
    table.register(plain, table.csv("id,team\n1,a\n"), code=(0, 2))
    assert "delta:" in table.run("query", "FROM plain", code=2).err


def test_files_are_pruned_by_their_statistics(ws):
    for first in (0, 10, 20):
        moment = datetime(2030, 1, 1 + first, 0, 0, 0, 999, UTC)
        ws.their_write({"id": [first, first + 1], "name": [f"{first:02}" + "z" * 80] * 2, "at": [moment] * 2})
    ws.govern({"id": "int64", "name": "utf8", "at": "timestamp"})
    assert len(ws.column(IDS)) == 6
    for test in ("id BETWEEN 10 AND 19", f"name = '10{'z' * 80}'", "\"at\" = '2030-01-11 00:00:00.000999+00'"):
        sql = f"SELECT id FROM t WHERE {test} ORDER BY id"
        assert ws.column(sql) == [10, 11]
        assert ws.envelope(sql)["scan"]["files_pruned"] == 2


def test_a_count_of_nulls_is_not_trusted_without_other_statistics(ws):
    unmeasured = WriterProperties(default_column_properties=ColumnProperties(statistics_enabled="NONE"))
    ws.their_write({"id": [1, None]}, writer_properties=unmeasured)
    ws.their_write({"id": [2, None]})
    ws.govern({"id": "int64"})
    assert ws.column("SELECT count(*) FROM t WHERE id IS NULL") == [2]


@pytest.mark.parametrize("has_checkpoint", [False, True])
def test_a_z_order_by_a_hidden_column_is_concealed(ws, has_checkpoint):
    ws.their_write({"id": [2, 1], "salary": [30, 20]})
    ws.their_write({"id": [3], "salary": [10]})
    ws.govern({"id": "int64"})
    assert ws.column("FROM t") == [2, 1, 3]
    ws.theirs().optimize.z_order(["salary"])
    if has_checkpoint:
        ws.theirs().create_checkpoint()
    assert ws.column("FROM t") == [1, 2, 3]
    ws.govern({"id": "int64", "salary": "int64"}, version=2)
    assert ws.column("SELECT id FROM t") == [3, 1, 2]
