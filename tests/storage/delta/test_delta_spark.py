"""The Delta features that only Spark writes: deletion vectors, column mapping, clustering and newer checkpoints."""

import random

import pytest

from support import UNREADABLE, rule
from support.delta import OnDelta

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("lakehouse")]


class SparkDelta(OnDelta):
    def __init__(self, folder, spark):
        super().__init__(folder)
        self._spark = spark

    def spark(self, statement):
        """`@` stands for the table."""
        return self._spark.sql(statement.replace("@", f"delta.`{self.location}`")).to_pylist()

    def create(self, columns, clauses="", **properties):
        settings = ", ".join(f"'delta.{name}' = '{value}'" for name, value in properties.items())
        self.spark(f"CREATE TABLE @ ({columns}) USING delta {clauses} TBLPROPERTIES ({settings})")

    def agreed(self, columns):
        ours = self.table(f"SELECT {columns} FROM t ORDER BY id").to_pylist()
        assert ours == self.spark(f"SELECT {columns} FROM @ ORDER BY id")
        return ours


@pytest.fixture
def ws(tmp_path, lake_spark):
    return SparkDelta(tmp_path, lake_spark)


def test_deletion_vectors_hold_through_checkpoints(ws):
    ws.create(
        "id bigint, team string",
        "PARTITIONED BY (team)",
        enableDeletionVectors="true",
        checkpointInterval=3,
        checkpointPolicy="v2",
    )
    ws.spark("INSERT INTO @ SELECT id, if(id % 2 = 0, 'a', 'b') FROM range(200000)")
    ws.govern({"id": "int64", "team": "utf8"}, rule("known", "assert", "row.id != 7", on_fail="report"))
    totals = "SELECT team, count(*) AS n, CAST(sum(id) AS BIGINT) AS total FROM t GROUP BY team ORDER BY team"
    # Few rows, a run and many rows are the three ways in which a bitmap stores its numbers.
    few = tuple(random.Random(1).sample(range(200_000), 50))
    for change in (
        f"DELETE FROM @ WHERE id IN {few} OR id = 7",
        "UPDATE @ SET team = 'c' WHERE id BETWEEN 150000 AND 190000",
        "DELETE FROM @ WHERE id < 100000 AND id % 3 = 0",
    ):
        ws.spark(change)
        assert ws.table(totals).to_pylist() == ws.their_rows(totals)
    assert len(ws.agreed("id")) == ws.validate()["row_count"]
    assert ws.validate()["failures"] == {"known": 0}
    assert list(ws.location.glob("_delta_log/_sidecars/*.parquet"))
    assert ws.column("SELECT count(*) FROM t", "--as-of", "t=1") == [200_000]
    for path in ws.location.rglob("deletion_vector_*.bin"):
        path.write_bytes(path.read_bytes().replace(b"\x01", b"\x01\x02", 3))
    ws.fails("query", totals, says=UNREADABLE)


@pytest.mark.parametrize("mode", ["name", "id"])
def test_mapped_columns_follow_their_names(ws, mode):
    columns = "id int, team string, open string, secret string, home struct<city: string, pin: int>"
    properties = {"columnMapping.mode": mode, "enableTypeWidening": "true", "checkpointInterval": 4}
    ws.create(columns, "PARTITIONED BY (team)", **properties)
    ws.spark("INSERT INTO @ VALUES (1, 'a', 'shown', 'SECRET', struct('x', 5))")
    for change in (
        "RENAME COLUMN team TO side",
        "DROP COLUMN secret",
        "RENAME COLUMN open TO secret",
        "RENAME COLUMN home.city TO town",
        "ALTER COLUMN id TYPE bigint",
    ):
        ws.spark(f"ALTER TABLE @ {change}")
    ws.govern({"id": "int64", "side": "utf8", "secret": "utf8", "home": "struct<town: utf8, pin: int32>"})
    expected = [{"id": 1, "side": "a", "secret": "shown", "home": {"town": "x", "pin": 5}}]
    assert ws.agreed("id, side, secret, home") == expected
    assert ws.table("FROM t", "--as-of", "t=1").to_pylist() == expected


def test_the_order_of_a_hidden_clustering_column_is_concealed(ws):
    ws.create("id bigint, salary bigint", "CLUSTER BY (salary)", checkpointInterval=1)
    ws.spark("INSERT INTO @ VALUES (3, 10), (1, 20), (2, 30)")
    ws.spark("ALTER TABLE @ CLUSTER BY (id)")
    ws.govern({"id": "int64"})
    assert ws.column("SELECT id FROM t") == [1, 2, 3]


def test_a_z_order_by_a_dropped_column_is_concealed(ws):
    ws.create("id bigint, salary bigint, home struct<city: string>", **{"columnMapping.mode": "name"})
    ws.spark("INSERT INTO @ SELECT /*+ COALESCE(1) */ *, NULL FROM VALUES (3, 10), (1, 20), (2, 30)")
    ws.spark("OPTIMIZE @ ZORDER BY (salary)")
    ws.govern({"id": "int64", "salary": "int64", "home": "struct<city: utf8>"})
    assert ws.column("SELECT id FROM t") == [3, 1, 2]
    ws.spark("ALTER TABLE @ DROP COLUMN salary")
    ws.govern({"id": "int64", "home": "struct<city: utf8>"}, version=2)
    assert ws.column("SELECT id FROM t") == [1, 2, 3]


def test_a_clones_z_order_by_a_hidden_member_is_concealed(ws):
    ws.create("id bigint, staff struct<name: string, salary: int>", checkpointInterval=100)
    rows = "(3, struct('c', 10)), (1, struct('a', 20)), (2, struct('b', 30))"
    ws.spark(f"INSERT INTO @ SELECT /*+ COALESCE(1) */ * FROM VALUES {rows}")
    ws.spark("OPTIMIZE @ ZORDER BY (staff.salary)")
    source, ws.location = ws.location, ws.location.with_name("clone")
    ws.spark(f"CREATE TABLE @ SHALLOW CLONE delta.`{source}`")
    ws.govern({"id": "int64", "staff": "struct<name: utf8>"})
    assert ws.column("SELECT id FROM t") == [1, 2, 3]
    ws.govern({"id": "int64", "staff": "struct<name: utf8, salary: int32>"}, version=2)
    assert ws.column("SELECT id FROM t") == [3, 1, 2]
