"""Spark's Iceberg and stipule on one table, through a real REST catalog."""

import json
import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import duckdb
import httpx
import pyarrow as pa
import pytest

from support import contract, rule
from support.bindings import OnRestCatalog
from support.iceberg_deletes import commit, data_file, equality_deletes

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("lakehouse")]

MERGE_ON_READ = {f"write.{kind}.mode": "merge-on-read" for kind in ("delete", "update", "merge")}


class Lake(OnRestCatalog):
    def __init__(self, folder, minio, catalog, spark):
        super().__init__(folder, minio, catalog)
        self.environment["STIPULE_ICEBERG_CATALOG"] = self.url
        self._spark = spark

    def spark(self, statement):
        """`@` stands for the table."""
        return self._spark.sql(statement.replace("@", f"lake.{self.identifier}")).to_pylist()

    def create(self, columns, version=2, clauses="", **properties):
        self.spark(f"CREATE NAMESPACE lake.{self.namespace}")
        pairs = {"format-version": version, **properties}.items()
        settings = ", ".join(f"'{name}' = '{value}'" for name, value in pairs)
        self.spark(f"CREATE TABLE @ ({columns}) USING iceberg {clauses} TBLPROPERTIES ({settings})")

    def govern(self, columns, *rules, **keys):
        self.run("register", self.document(contract(columns, *rules, **keys)))

    def agreed(self, columns="*"):
        """The rows, once both have read the same."""
        ours = self.table(f"SELECT {columns.replace('`', '"')} FROM t ORDER BY id").to_pylist()
        assert ours == self.spark(f"SELECT {columns} FROM @ ORDER BY id")
        return ours

    def change_schema(self, change):
        """Spark cannot give a column a default, so the catalog is asked directly."""
        url = f"{self.url}/v1/namespaces/{self.namespace}/tables/t"
        metadata = httpx.get(url, trust_env=False).json()["metadata"]
        (schema,) = [each for each in metadata["schemas"] if each["schema-id"] == metadata["current-schema-id"]]
        change(schema["fields"], metadata["last-column-id"])
        updates = [{"action": "add-schema", "schema": schema}, {"action": "set-current-schema", "schema-id": -1}]
        response = httpx.post(url, json={"requirements": [], "updates": updates}, trust_env=False)
        assert response.is_success, response.text


@pytest.fixture
def ws(tmp_path, minio, rest_catalog, lake_spark):
    return Lake(tmp_path, minio, rest_catalog, lake_spark)


class Turns:
    """Each step changes the table, and also `model`, which holds the rows that it should then have, by id."""

    COLUMNS = {"id": "int64", "team": "utf8", "day": "date", "amount": "int64"}  # noqa: RUF012
    CONTRACT = contract(COLUMNS, rule("known", "assert", "row.amount >= 0", on_fail="drop"), keys={"primary": ["id"]})

    def __init__(self, ws, seed):
        self.ws, self.random, self.model, self.last_id = ws, random.Random(seed), {}, 0
        self.transforms = self.random.sample(["bucket(3, id)", "month(day)", "truncate(1, team)", "team"], 4)
        self.spare = ["spare"]

    def new_rows(self, ids=()):
        self.last_id += 12
        rows = [
            {
                "id": number,
                "team": self.random.choice(["ant", "asp", "bee", None]),
                "day": date(1969, 12, 20) + timedelta(self.random.randrange(30)),
                "amount": self.random.randrange(100),
            }
            for number in [*ids, *range(self.last_id - 12, self.last_id)]
        ]
        self.model |= {row["id"]: row for row in rows}
        return rows

    def as_values(self, rows):
        cells = (f"({row['id']}L, {json.dumps(row['team'])}, DATE '{row['day']}', {row['amount']}L)" for row in rows)
        return f"VALUES {', '.join(cells)} AS s(id, team, day, amount)"

    def as_file(self, rows):
        """It has the columns that Spark has added, without which a merge is refused."""
        return self.ws.parquet(pa.Table.from_pylist([row | dict.fromkeys(self.spare, "s") for row in rows]))

    def some_ids(self):
        return self.random.sample(sorted(self.model), 4)

    def removed_ids(self):
        return [self.model.pop(number)["id"] for number in self.some_ids()]

    def spark_appends(self):
        self.ws.spark(f"INSERT INTO @ (id, team, day, amount) SELECT * FROM {self.as_values(self.new_rows())}")

    def spark_deletes(self):
        self.ws.spark(f"DELETE FROM @ WHERE id IN {tuple(self.removed_ids())}")

    def spark_updates(self):
        ids = self.some_ids()
        self.ws.spark(f"UPDATE @ SET amount = amount + 1000, team = 'cat' WHERE id IN {tuple(ids)}")
        for number in ids:
            self.model[number] |= {"amount": self.model[number]["amount"] + 1000, "team": "cat"}

    def spark_compacts(self):
        self.ws.spark(
            f"CALL lake.system.rewrite_data_files('{self.ws.identifier}', options => map('rewrite-all', 'true'))"
        )

    def spark_rewrites_manifests(self):
        self.ws.spark(f"CALL lake.system.rewrite_manifests('{self.ws.identifier}')")

    def spark_changes_partitions(self):
        self.ws.spark(f"ALTER TABLE @ ADD PARTITION FIELD {self.transforms.pop()}")

    def spark_changes_columns(self):
        self.spare.append(f"spare{len(self.spare)}")
        self.ws.spark(f"ALTER TABLE @ RENAME COLUMN {self.spare[-2]} TO {self.spare[-1]}")
        self.ws.spark(f"ALTER TABLE @ ADD COLUMN {self.spare[-2]} string FIRST")

    def stipule_appends(self):
        self.ws.write(self.CONTRACT, self.as_file(self.new_rows()), "--append")

    def stipule_merges(self):
        self.ws.write(self.CONTRACT, self.as_file(self.new_rows(self.some_ids())), "--merge", "id")

    def stipule_deletes(self):
        self.ws.run("delete", "t", "--where", f"row.id in {self.removed_ids()}")

    def stipule_compacts(self):
        self.ws.run("compact", "t")

    def stipule_vacuums(self):
        self.ws.run("vacuum", "t", "--older-than", "0")

    def plan(self):
        """The two alternate, and each makes every move that it has."""
        theirs = [name for name in dir(self) if name.startswith("spark_")]
        theirs += ["spark_deletes", "spark_updates", "spark_changes_partitions"]
        ours = 2 * [name for name in dir(self) if name.startswith("stipule_")]
        pairs = zip(self.random.sample(theirs, 10), self.random.sample(ours, 10), strict=True)
        return ["spark_appends", "stipule_appends", *(name for pair in pairs for name in pair)]


@pytest.mark.parametrize(("version", "seed"), [(2, 1), (3, 2)])
def test_both_take_turns(ws, version, seed):
    ws.create("id bigint NOT NULL, team string, day date, amount bigint, spare string", version, **MERGE_ON_READ)
    ws.run("register", ws.document(Turns.CONTRACT))
    turns, done = Turns(ws, seed), []
    for step in turns.plan():
        done.append(step)
        getattr(turns, step)()
        assert ws.agreed(", ".join(Turns.COLUMNS)) == [row for _, row in sorted(turns.model.items())], done
    assert ws.validate()["row_count"] == len(turns.model)
    # Spark prunes by the partitions and the bounds that stipule wrote.
    for test in ("team = 'ant'", "day < DATE '1970-01-01'", f"id = {max(turns.model)}"):
        sql = f"SELECT id FROM {{}} WHERE {test} ORDER BY id"
        assert ws.table(sql.format("t")).to_pylist() == ws.spark(sql.format("@"))
    assert all(each["partition_summaries"] is not None for each in ws.spark("SELECT * FROM @.manifests"))


@pytest.mark.parametrize(("version", "codec"), [(1, "snappy"), (2, "zstd"), (3, "uncompressed")])
def test_each_format_version_is_read_in_each_codec(ws, version, codec):
    codecs = {"write.avro.compression-codec": codec, "write.manifest.compression-codec": codec}
    ws.create("id bigint, team string", version, "PARTITIONED BY (team)", **codecs)
    ws.spark("INSERT INTO @ VALUES (1, 'a'), (2, 'a'), (3, NULL)")
    ws.spark("DELETE FROM @ WHERE id = 1")
    ws.govern({"id": "int64", "team": "utf8"})
    assert len(ws.agreed()) == 2
    assert [each["rows"] for each in ws.run("history", "t", "--json").json] == [3, 2]
    if version == 1:
        ws.fails("write", "t", "--append", "--input", ws.csv("id,team\n4,a\n"), says="format version 1")
        ws.spark("ALTER TABLE @ SET TBLPROPERTIES ('format-version' = '2')")
    ws.write("t", ws.csv("id,team\n4,a\n"), "--append")
    ws.run("delete", "t", "--where", "row.id == 2")
    assert [row["id"] for row in ws.agreed()] == [3, 4]


def test_an_upgrade_to_version_3_keeps_the_older_deletes(ws):
    ws.create("id bigint", 2, **MERGE_ON_READ)
    ws.spark("INSERT INTO @ SELECT * FROM range(6)")
    ws.spark("INSERT INTO @ SELECT * FROM range(6, 12)")
    ws.spark("DELETE FROM @ WHERE id IN (1, 7)")
    ws.spark("ALTER TABLE @ SET TBLPROPERTIES ('format-version' = '3')")
    ws.govern({"id": "int64"})
    ws.write("t", ws.csv("id\n12\n"), "--append")
    ws.spark("DELETE FROM @ WHERE id = 2")
    assert len(ws.agreed()) == 10


def test_both_apply_the_equality_deletes_of_a_stream_of_upserts(ws):
    ws.create("id bigint, turn bigint")
    ws.govern({"id": "int64", "turn": "int64"}, keys={"primary": ["id"]})
    theirs, chance, model = ws.theirs(), random.Random(3), {}
    for turn in range(4):
        ids = chance.sample(range(12), 6)
        commit(theirs, equality_deletes(theirs, {"id": ids}), data_file(theirs, {"id": ids[1:], "turn": [turn] * 5}))
        model = {key: value for key, value in model.items() if key not in ids} | dict.fromkeys(ids[1:], turn)
        if turn == 2:
            ws.run("delete", "t", "--where", f"row.id == {model.popitem()[0]}")
        assert {row["id"]: row["turn"] for row in ws.agreed()} == model


def test_a_rewrite_keeps_each_rows_lineage(ws):
    lineage = "SELECT id, _row_id, _last_updated_sequence_number FROM @ WHERE id IN (0, 3, 4) ORDER BY id"
    ws.create("id bigint", 3, **MERGE_ON_READ)
    ws.govern({"id": "int64"})
    ws.spark("INSERT INTO @ SELECT * FROM range(4)")
    ws.write("t", ws.csv("id\n4\n5\n"), "--append")
    ws.spark("DELETE FROM @ WHERE id = 1")
    before = ws.spark(lineage)
    assert len({row["_row_id"] for row in before} - {None}) == 3
    ws.run("delete", "t", "--where", "row.id == 2")
    ws.run("compact", "t")
    assert ws.spark(lineage) == before


def test_structs_that_have_changed_are_read_by_id(ws):
    ws.create("id int, home struct<city: string, pin: int, old: string>, kin array<struct<a: int, b: string>>")
    ws.spark("INSERT INTO @ VALUES (1, struct('x', 5, 'secret'), array(struct(1, 'p'), NULL)), (2, NULL, NULL)")
    for change in (
        "RENAME COLUMN home.city TO town",
        "DROP COLUMN home.old",
        "ADD COLUMN home.old string",
        "ALTER COLUMN home.pin TYPE bigint",
        "ALTER COLUMN home.pin FIRST",
        "RENAME COLUMN kin.element.a TO c",
        "ADD COLUMN kin.element.a int",
        "ALTER COLUMN id TYPE bigint",
    ):
        ws.spark(f"ALTER TABLE @ {change}")
    ws.spark("INSERT INTO @ VALUES (3, struct(6, 'y', 'new'), array(struct(2, 'q', 3)))")
    home, kin = "struct<pin: int64, town: utf8, old: utf8>", "list<struct<c: int32, b: utf8, a: int32>>"
    ws.govern({"id": "int64", "home": home, "kin": kin})
    assert ws.agreed()[0]["home"] == {"pin": 5, "town": "x", "old": None}
    ws.run("delete", "t", "--where", "row.id == 2")
    assert ws.agreed()[0]["kin"] == [{"c": 1, "b": "p", "a": None}, None]


def test_defaults_fill_old_rows_and_new_ones(ws):
    ws.create("id bigint, home struct<city: string>", 3)
    ws.spark("INSERT INTO @ VALUES (1, struct('x')), (2, NULL)")
    defaults = {
        "tier": ("string", "old", "new"),
        "price": ("decimal(9, 2)", "1.50", "2.50"),
        "since": ("timestamptz", "2020-01-01T00:00:00+00:00", "2030-01-01T00:00:00+00:00"),
        "blob": ("binary", "00FF", "01"),
    }

    def add(fields, last_id):
        fields[1]["type"]["fields"].append(
            {"id": 100, "name": "pin", "type": "int", "required": False, "initial-default": 7}
        )
        for number, (name, (kind, old, new)) in enumerate(defaults.items(), last_id + 1):
            fields.append(
                {
                    "id": number,
                    "name": name,
                    "type": kind,
                    "required": False,
                    "initial-default": old,
                    "write-default": new,
                }
            )

    ws.change_schema(add)
    ws.write(contract({"id": "int64"}), ws.csv("id\n3\n"), "--append")
    columns = {"id": "int64", "home": "struct<city: utf8, pin: int32>", "tier": "utf8", "price": "decimal(9,2)"}
    ws.govern(
        columns | {"since": "timestamp", "blob": "binary"},
        rule("known", "assert", "has(row.tier)", on_fail="deny"),
        version=2,
    )
    rows = ws.agreed()
    assert [(row["tier"], row["price"], row["blob"]) for row in rows[1:]] == [
        ("old", Decimal("1.50"), b"\x00\xff"),
        ("new", Decimal("2.50"), b"\x01"),
    ]
    assert [row["home"] for row in rows] == [{"city": "x", "pin": 7}, None, None]
    assert ws.column("SELECT id FROM t WHERE tier = 'old' ORDER BY id") == [1, 2]
    ws.run("delete", "t", "--where", "row.id == 2")
    assert ws.agreed() == [rows[0], rows[2]]


def test_spark_reads_a_table_that_stipule_made(ws):
    rows = pa.table(
        {
            "id": [1, 2],
            "order date": [date(2030, 1, 31), None],
            "byte": pa.array([255, 0], pa.uint8()),
            "short": pa.array([65_535, None], pa.uint16()),
            "tiny": pa.array([-128, 1], pa.int8()),
            "moment": [datetime(1960, 1, 1, tzinfo=UTC), None],
            "price": pa.array([Decimal("-0.05"), None], pa.decimal128(38, 2)),
            "tags": pa.array([[255], []], pa.list_(pa.uint8())),
            "place": [{"x": 1.5, "names": ["n"]}, None],
        }
    )
    binding = {"parquet": "data/t/", "partitioned_by": ["order date"]}
    ws.write(contract({"id": "int64", "byte": "uint8"}, binding=binding), ws.parquet(rows))
    assert ws.spark("SELECT * FROM @ ORDER BY id") == rows.to_pylist()
    assert ws.column("SELECT byte FROM t ORDER BY id") == [255, 0]
    (summary,) = ws.spark("SELECT * FROM @.manifests")[0]["partition_summaries"]
    assert (summary["contains_null"], summary["lower_bound"], summary["upper_bound"]) == (
        True,
        "2030-01-31",
        "2030-01-31",
    )


def test_a_variant_is_written_and_carried_over(ws):
    ws.create("id bigint, body variant", 3)
    ws.spark("""INSERT INTO @ VALUES (1, parse_json('{"a":[1,"x"]}')), (2, NULL), (3, parse_json('7'))""")
    rows = ws.inputs / "variants.parquet"
    duckdb.sql(f"COPY (SELECT 4::BIGINT AS id, {{'b': true}}::VARIANT AS body) TO '{rows}'")
    ws.write(contract({"id": "int64"}), rows, "--append")
    ws.run("delete", "t", "--where", "row.id == 3")
    found = [row["body"] for row in ws.spark("SELECT to_json(body) AS body FROM @ ORDER BY id")]
    assert found == ['{"a":[1,"x"]}', None, '{"b":true}']
    ws.spark("INSERT INTO @ VALUES (5, parse_json('null')), (6, NULL)")
    ws.fails("delete", "t", "--where", "row.id == 6", says="a variant in `body` holds just a null")


def test_files_of_another_format_are_refused_by_name(ws):
    ws.create("id bigint", **{"write.format.default": "avro"})
    ws.spark("INSERT INTO @ VALUES (1)")
    ws.govern({"id": "int64"})
    assert "AVRO" in ws.run("query", "FROM t", code=2).err


def test_a_compactions_order_by_a_hidden_column_is_concealed(ws):
    ws.create("id bigint, salary bigint, tags array<string>")
    ws.spark("INSERT INTO @ SELECT /*+ COALESCE(1) */ *, array('a') FROM VALUES (2, 30), (1, 20), (3, 10)")
    shown, stored = {"id": "int64", "tags": "list<utf8>"}, "SELECT id FROM t"
    ws.govern(shown)
    assert ws.column(stored) == [2, 1, 3]
    by_salary = "strategy => 'sort', sort_order => 'salary', options => map('rewrite-all', 'true')"
    ws.spark(f"CALL lake.system.rewrite_data_files(table => '{ws.identifier}', {by_salary})")
    assert ws.column(stored) == [1, 2, 3]
    ws.spark("INSERT INTO @ VALUES (4, 0, NULL)")
    ws.spark(f"CALL lake.system.expire_snapshots('{ws.identifier}', TIMESTAMP '2999-01-01 00:00:00')")
    assert ws.spark("SELECT operation FROM @.snapshots") == [{"operation": "append"}]
    assert ws.column(stored) == [1, 2, 3, 4]
    ws.govern(shown | {"salary": "int64"}, version=2)
    assert ws.column(stored) == [3, 1, 2, 4]
    ws.spark("ALTER TABLE @ DROP COLUMN salary")
    ws.govern(shown, version=3)
    assert ws.column(stored) == [1, 2, 3, 4]
