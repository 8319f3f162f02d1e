"""Rows lie in the partitions that the table's other writers would put them in, and look for them in."""

from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from pyiceberg.transforms import parse_transform

import stipule
from stipule import errors
from support import contract
from support.bindings import OnIceberg

pytestmark = pytest.mark.filterwarnings("ignore:Delete operation did not match")

IDS = "SELECT id FROM t ORDER BY id"
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MOMENTS = [datetime(1969, 12, 31, 23, 59, 59, 999_999), datetime(1970, 1, 1), datetime(2030, 12, 31, 23, 30)]
VALUES = {
    "int": pa.array([-11, -1, 0, 34, 2**31 - 1], pa.int32()),
    "long": pa.array([-(2**62), -1, 10, 34]),
    "string": pa.array(["", "a", "żółw/=%", "iceberg", "four"]),
    "decimal": pa.array([Decimal("-0.05"), Decimal("0.00"), Decimal("1.28"), Decimal("14.20")], pa.decimal128(9, 2)),
    "date": pa.array([date(1968, 2, 29), date(1969, 12, 31), date(2030, 1, 31)]),
    "timestamp": pa.array(MOMENTS, pa.timestamp("us")),
    "timestamptz": pa.array(MOMENTS, pa.timestamp("us", "UTC")),
    "uuid": pa.array([UUID(int=7).bytes, UUID("f79c3e09-677c-4bbd-a479-3f349cb785e7").bytes], pa.uuid()),
    "binary": pa.array([b"", b"\x00\xff", b"\xff\xff\xff\xff", b"iceberg"]),
    "fixed": pa.array([b"\x00\x01", b"\xff\xfe"], pa.binary(2)),
    "time": pa.array([time(0), time(23, 59, 59, 999_999)]),
}
TIMES = ["date", "timestamp", "timestamptz"]
APPLIES_TO = {
    "bucket[1000]": list(VALUES),
    "truncate[3]": ["int", "long", "string", "decimal", "binary"],
    "year": TIMES,
    "month": TIMES,
    "day": TIMES,
    "hour": TIMES[1:],
}


@pytest.fixture
def ws(tmp_path):
    return OnIceberg(tmp_path)


def partitioned(ws, data, transforms, **keys):
    """An empty table of pyiceberg's, under a contract. `transforms` are by column."""
    catalog = ws.catalog()
    catalog.create_namespace("data")
    theirs = catalog.create_table("data.t", data.schema)
    with theirs.update_spec() as spec:
        for column, transform in transforms.items():
            spec.add_field(column, parse_transform(transform))
    ws.register(contract({"id": "int64"}, **keys), ws.parquet(data))
    return theirs


def places(ws):
    """The spec and the partition of each row's file, by the row's id."""
    return {
        number: (task.file.spec_id, *(task.file.partition[i] for i in range(len(task.file.partition))))
        for task in ws.theirs().scan().plan_files()
        for number in pq.ParquetFile(task.file.file_path.removeprefix("file://")).read()["id"].to_pylist()
    }


def events(*pairs):
    """Rows from ids and days of January 1970."""
    ids, days = zip(*pairs, strict=True)
    return pa.table({"id": ids, "at": [EPOCH.replace(day=day + 1, hour=12) for day in days], "team": ["a"] * len(ids)})


def as_stored(column):
    """The values as Iceberg's transforms take them."""
    if pa.types.is_temporal(column.type):
        return column.cast(pa.int32() if column.type == pa.date32() else pa.int64()).to_pylist()
    return column.to_pylist()


@pytest.mark.parametrize("transform", APPLIES_TO)
@pytest.mark.slow
def test_new_rows_follow_each_transform(ws, transform):
    count = 6
    columns = {
        name: pa.concat_arrays([VALUES[name], pa.nulls(count - len(VALUES[name]), VALUES[name].type)])
        for name in APPLIES_TO[transform]
    }
    data = pa.table({"id": range(count), **columns})
    theirs = partitioned(ws, data, dict.fromkeys(columns, transform))
    ws.write("t", ws.parquet(data), "--append")
    expected = [
        map(parse_transform(transform).transform(theirs.schema().find_type(name)), as_stored(column))
        for name, column in columns.items()
    ]
    assert places(ws) == {number: (1, *values) for number, values in enumerate(zip(*expected, strict=True))}
    assert ws.theirs().scan().to_arrow().sort_by("id").to_pylist() == data.to_pylist()


@pytest.mark.slow
def test_every_change_leaves_rows_in_their_partition(ws):
    theirs = partitioned(ws, events((1, 0)), {"at": "day"})
    theirs.append(events((1, 0), (2, 0), (3, 1), (4, 1)))
    ws.run("delete", "t", "--where", "row.id == 1")
    assert places(ws) == {2: (1, 0), 3: (1, 1), 4: (1, 1)}
    ws.write("t", ws.parquet(events((5, 0), (6, 2))), "--append")
    ws.write("t", ws.parquet(events((4, 2))), "--merge", "id")
    expected = {2: (1, 0), 3: (1, 1), 4: (1, 2), 5: (1, 0), 6: (1, 2)}
    assert places(ws) == expected
    assert ws.run("compact", "t", "--json").json["files_written"] == 2
    assert ws.run("compact", "t", "--json").json["files_written"] == 0
    assert places(ws) == expected
    assert ws.column(IDS) == sorted(expected)
    ws.write("t", ws.parquet(events((7, 3))), "--force")
    assert places(ws) == {7: (1, 3)}
    assert len(ws.theirs().specs()) == 2


@pytest.mark.slow
def test_a_structs_member_may_be_a_partition_and_may_be_required(ws):
    home = pa.struct([pa.field("city", pa.string(), nullable=False)])
    data = pa.table({"id": [1, 2, 3], "home": pa.array([{"city": "Oslo"}, {"city": "Rome"}, None], home)})
    partitioned(ws, data, {"home.city": "truncate[2]"})
    ws.write("t", ws.parquet(data), "--append")
    assert places(ws) == {1: (1, "Os"), 2: (1, "Ro"), 3: (1, None)}
    nowhere = ws.parquet({"id": [4], "home": pa.array([{"city": None}], pa.struct({"city": pa.string()}))})
    ws.fails("write", "t", "--append", "--input", nowhere, says="city")


def test_files_of_an_earlier_spec_keep_it(ws):
    theirs = partitioned(ws, events((1, 0)), {"at": "month"})
    theirs.append(events((1, 0), (2, 0), (3, 1)))
    with theirs.update_spec() as spec:
        spec.remove_field("at_month").add_field("at", parse_transform("day"))
    theirs.append(events((4, 0)))
    ws.write("t", ws.parquet(events((5, 0))), "--append")
    ws.run("delete", "t", "--where", "row.id == 1")
    ws.run("compact", "t")
    assert places(ws) == {2: (1, 0), 3: (1, 0), 4: (2, 0), 5: (2, 0)}


@pytest.mark.slow
def test_the_tables_spec_comes_before_the_contracts(ws):
    partitioned(
        ws, events((1, 0)), {"at": "day", "id": "identity"}, binding={"parquet": "data/t/", "partitioned_by": ["team"]}
    )
    ws.write("t", ws.parquet(events((1, 4))))
    assert places(ws) == {1: (1, 4, 1)}
    assert ws.column("SELECT id FROM t WHERE id = 1") == [1]


@pytest.mark.slow
def test_only_an_overwrite_partitions_stipules_own_table_anew(ws):
    def write(version, column, number, *flags):
        binding = {"parquet": "data/t/", "partitioned_by": [column]}
        ws.write(contract({"id": "int64"}, version=version, binding=binding), ws.parquet(events((number, 0))), *flags)

    write(1, "team", 1)
    write(2, "id", 2, "--append")
    assert places(ws) == {1: (0, "a"), 2: (0, "a")}
    write(3, "id", 3)
    assert (places(ws), ws.theirs().spec().spec_id) == ({3: (1, 3)}, 1)


def test_rows_that_lack_a_partitions_column_are_in_its_null_partition(ws):
    partitioned(ws, events((1, 0)), {"at": "day", "team": "identity"})
    ws.write(contract({"id": "int64"}, version=2), ws.csv("id,team\n1,a\n"), "--append")
    assert places(ws) == {1: (1, None, "a")}


@pytest.mark.slow
def test_a_transform_that_stipule_lacks_stops_new_rows_and_no_delete(ws):
    data = pa.table({"id": [1, 2], "team": ["a", "a"]})
    theirs = partitioned(ws, data, {"team": "bucket[4]"})
    theirs.append(data)
    path = Path(theirs.metadata_location.removeprefix("file://"))
    path.write_text(path.read_text().replace("bucket[4]", "zorder"))
    before = places(ws)
    ws.fails("write", "t", "--append", "--input", ws.parquet(data), says=["`zorder` of `team`", "nothing was written"])
    ws.run("delete", "t", "--where", "row.id == 1")
    assert places(ws) == {2: before[2]}


def test_a_write_does_not_commit_under_a_spec_that_was_replaced_meanwhile(ws):
    document = yaml.safe_dump(contract({"id": "int64"}, binding={"iceberg": "data.t"}))
    engine = stipule.Engine(ws.root)
    engine.register(document, events((1, 0)))
    engine.write("t", events((1, 0)))
    writer = engine.begin_write("t", append=True)
    writer.write_part(events((2, 0)))
    with ws.theirs().update_spec() as spec:
        spec.add_field("at", parse_transform("day"))
    with pytest.raises(errors.Conflict, match="partitions"):
        writer.finish()
    assert ws.column(IDS) == [1]


def test_the_order_of_a_dropped_sort_column_is_still_concealed(ws):
    data = pa.table({"id": [3, 1, 2], "salary": [10, 20, 30]})
    theirs = partitioned(ws, data, {})
    theirs.update_sort_order().asc("salary", parse_transform("identity")).commit()
    theirs.append(data)
    theirs.update_sort_order().asc("id", parse_transform("identity")).commit()
    theirs.update_schema().delete_column("salary").commit()
    ws.run("register", ws.document(contract({"id": "int64"}, version=2)))
    assert ws.column("FROM t") == [1, 2, 3]
