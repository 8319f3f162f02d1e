"""Metadata and data files in each form that Iceberg allows, and in the places that a table asks for."""

import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path
from uuid import UUID

import duckdb
import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import contract
from support.bindings import OnIceberg

IDS = "SELECT id FROM t ORDER BY id"


@pytest.fixture
def table(tmp_path):
    ws = OnIceberg(tmp_path)
    ws.write(contract({"id": "int64"}), ws.csv("id\n1\n2\n"))
    return ws


def metadata_file(ws):
    with closing(sqlite3.connect(ws.root / "_peql/catalog.db")) as catalog:
        (url,) = catalog.execute("SELECT metadata_location FROM iceberg_tables").fetchone()
    return Path(url.removeprefix("file://"))


def append(ws, number):
    ws.write("t", ws.csv(f"id\n{number}\n"), "--append")


def set_properties(ws, properties):
    ws.theirs().transaction().set_properties(properties).commit_transaction()


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "bzip2", "xz", "zstandard"])
def test_manifests_in_each_codec(table, codec):
    (listing,) = metadata_file(table).parent.glob("snap-*.avro")
    (manifest,) = set(listing.parent.glob("*.avro")) - {listing}
    for path in (manifest, listing):
        with path.open("rb") as file:
            reader = fastavro.reader(file)
            header = {name: value for name, value in reader.metadata.items() if not name.startswith("avro.")}
            records = [each | {"manifest_length": manifest.stat().st_size} for each in reader]
        with path.open("wb") as file:
            fastavro.writer(file, reader.writer_schema, records, codec, metadata=header)
    assert table.column(IDS) == [1, 2]
    table.run("delete", "t", "--where", "row.id == 1")
    assert table.theirs().scan().to_arrow()["id"].to_pylist() == [2]


def test_gzipped_metadata(table):
    set_properties(table, {"write.metadata.compression-codec": "gzip"})
    plain = metadata_file(table)
    packed = plain.with_name(plain.name.replace(".metadata.json", ".gz.metadata.json"))
    packed.write_bytes(gzip.compress(plain.read_bytes()))
    with closing(sqlite3.connect(table.root / "_peql/catalog.db")) as catalog, catalog:
        catalog.execute("UPDATE iceberg_tables SET metadata_location = ?", [packed.as_uri()])
    append(table, 3)
    assert table.column(IDS) == sorted(table.theirs().scan().to_arrow()["id"].to_pylist()) == [1, 2, 3]


def test_the_metadata_log_has_a_limit(table):
    set_properties(table, {"write.metadata.previous-versions-max": "2"})
    for number in range(3, 7):
        append(table, number)
    assert len(table.theirs().metadata.metadata_log) == 2
    assert len(list(metadata_file(table).parent.glob("*.metadata.json"))) == 3


def test_files_go_where_the_table_says(table):
    places = {kind: table.folder / kind for kind in ("data", "metadata")}
    set_properties(table, {f"write.{kind}.path": place.as_uri() for kind, place in places.items()})
    append(table, 3)
    assert (len(list(places["data"].rglob("*.parquet"))), metadata_file(table).parent) == (1, places["metadata"])
    table.run("delete", "t", "--where", "row.id == 3")
    table.run("vacuum", "t", "--older-than", "0")
    assert list(places["data"].rglob("*.parquet")) == []
    assert table.column(IDS) == [1, 2]


@pytest.mark.parametrize(("mode", "counted"), [("none", {}), ("counts", {1: 1})])
def test_a_column_whose_metrics_are_off_has_no_bounds(table, mode, counted):
    set_properties(table, {"write.metadata.metrics.default": "full", "write.metadata.metrics.column.id": mode})
    append(table, 3)
    (file,) = [task.file for task in table.theirs().scan().plan_files() if task.file.record_count == 1]
    assert (dict(file.lower_bounds or {}), dict(file.value_counts or {})) == ({}, counted)


def test_hadoops_checksum_files_draw_no_note_and_go_with_their_files(table):
    (data,) = (table.root / "warehouse").rglob("*.parquet")
    checksum = data.with_name(f".{data.name}.crc")
    checksum.write_bytes(b"crc")
    assert "notes" not in table.run("vacuum", "t", "--json").json
    table.run("delete", "t", "--where", "row.id == 1")
    table.run("vacuum", "t", "--older-than", "0")
    assert not checksum.exists()


def with_column(ws, kind, **keys):
    """Makes the table one of version 3, with a column `it`, which pyiceberg cannot do."""
    path = metadata_file(ws)
    metadata = json.loads(path.read_text()) | {"format-version": 3, "next-row-id": 0, "last-column-id": 2}
    metadata["schemas"][-1]["fields"].append({"id": 2, "name": "it", "type": kind, "required": False, **keys})
    path.write_text(json.dumps(metadata))


def newest_data_file(ws):
    return max((ws.root / "warehouse").rglob("*.parquet"), key=lambda path: path.stat().st_mtime_ns)


@pytest.mark.parametrize(
    ("kind", "values", "stored_as"),
    [
        ("fixed[2]", pa.array([b"\x00\xff"]), "FIXED_LEN_BYTE_ARRAY None"),
        ("uuid", pa.array([UUID(int=7).bytes], pa.uuid()), "FIXED_LEN_BYTE_ARRAY UUID"),
        ("timestamp_ns", pa.array([-1], pa.timestamp("ns")), "INT64 Timestamp(isAdjustedToUTC=false, timeUnit=nano"),
        (
            "timestamptz_ns",
            pa.array([1], pa.timestamp("ns", "UTC")),
            "INT64 Timestamp(isAdjustedToUTC=true, timeUnit=nano",
        ),
    ],
    ids=lambda each: each if isinstance(each, str) and " " not in each else "",
)
def test_a_type_is_stored_as_iceberg_defines_it(table, kind, values, stored_as):
    with_column(table, kind)
    rows = pa.table({"id": [3, 4], "it": pa.concat_arrays([values, pa.nulls(1, values.type)])})
    table.write(contract({"id": "int64"}, version=2), table.parquet(rows), "--append")
    table.run("delete", "t", "--where", "row.id == 4")
    file = pq.ParquetFile(newest_data_file(table))
    column = file.schema.column(1)
    assert f"{column.physical_type} {column.logical_type}".startswith(stored_as)
    assert file.read()["it"].cast(values.type).chunk(0) == values


def test_a_value_of_another_length_is_refused_by_a_fixed_column(table):
    with_column(table, "fixed[2]")
    rows = table.parquet({"id": [3], "it": [b"abc"]})
    assert "cannot hold `abc`" in table.write(contract({"id": "int64"}, version=2), rows, "--append", code=2).err
    assert table.column(IDS) == [1, 2]


@pytest.mark.parametrize("kind", ["geometry", "geography"])
def test_a_shape_is_stored_as_iceberg_defines_it(table, kind):
    with_column(table, kind)
    rows = table.inputs / "shapes.parquet"
    duckdb.sql(f"COPY (SELECT id, 'POINT (1 2)'::GEOMETRY AS it FROM range(3, 5) r(id)) TO '{rows}'")
    table.write(contract({"id": "int64"}, version=2), rows, "--append")
    table.run("delete", "t", "--where", "row.id == 4")
    stored = newest_data_file(table)
    assert str(pq.ParquetFile(stored).schema.column(1).logical_type).lower().startswith(kind)
    assert duckdb.sql(f"SELECT it::VARCHAR FROM '{stored}'").fetchall() == [("POINT (1 2)",)]


def test_a_column_of_unknown_type_is_in_no_file(table):
    with_column(table, "unknown")
    append(table, 3)
    assert pq.read_schema(newest_data_file(table)).names == ["id"]
    assert table.column(IDS) == [1, 2, 3]


def test_an_encrypted_table_is_refused_by_name(table):
    set_properties(table, {"encryption.key-id": "k"})
    table.fails("query", IDS, says="encrypt")
