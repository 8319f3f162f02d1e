"""A rewrite of Parquet keeps each column's type, values and metadata, or is refused by name."""

import base64
import json
import math
import uuid
from datetime import UTC, date, datetime, time
from decimal import Decimal

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely

import stipule
from stipule.editing import Edit, Session
from support import contract, rule
from support.bindings import OnIceberg, OnS3

NINE = datetime(2030, 1, 31, 9)
TIMES = [NINE, datetime(1900, 1, 1, 0, 0, 0, 1000), None]
FLAGGED = contract({"id": "int64"}, rule("positive", "assert", "row.id > 0", on_fail="deny"))


def required(name, kind):
    return pa.field(name, kind, nullable=False)


COLUMNS = {
    "zoneless": pa.array(TIMES, pa.timestamp("us")),
    "zoneless_ms": pa.array(TIMES, pa.timestamp("ms")),
    "zoneless_ns": pa.array([1, -1, None], pa.timestamp("ns")),
    "paris_ms": pa.array(TIMES, pa.timestamp("ms", "Europe/Paris")),
    "utc_ns": pa.array(TIMES, pa.timestamp("ns", "UTC")),
    "clock_ms": pa.array([time(9), time(0, 0, 0, 1000), None], pa.time32("ms")),
    "clock_ns": pa.array([1000, 2000, None], pa.time64("ns")),
    "day": pa.array([date(2030, 1, 31), date(1, 1, 1), None]),
    "span": pa.array([1, -2, None], pa.duration("ms")),
    "json": pa.array(['{"a":  1}', "[]", None], pa.json_()),
    "uuid": pa.array([uuid.UUID(int=1).bytes, uuid.UUID(int=2**127).bytes, None], pa.uuid()),
    "code": pa.array([b"abc", b"\xff\x00\x01", None], pa.binary(3)),
    "half": pa.array([1.5, -0.25, None]).cast(pa.float16()),
    "money": pa.array([Decimal("12345678901234567890.12"), Decimal("-0.01"), None], pa.decimal128(22, 2)),
    "small": pa.array([255, 0, None], pa.uint8()),
    "long_text": pa.array(["a", "", None], pa.large_string()),
    "category": pa.array(["b", "a", None]).dictionary_encode(),
    "nothing": pa.nulls(3),
    "empty_lists": pa.array([[], [None], None], pa.list_(pa.null())),
    "visits": pa.array([TIMES, [], None], pa.list_(pa.timestamp("ms"))),
    "counts": pa.array([[1, 2], [], None], pa.list_(required("element", pa.int32()))),
    "by_name": pa.array([[("a", NINE)], [], None], pa.map_(pa.string(), pa.timestamp("ns", "UTC"))),
    "cased": pa.array(
        [{"a": 1, "A": NINE}, {"a": 2, "A": None}, None],
        pa.struct([required("a", pa.int64()), ("A", pa.timestamp("ms"))]),
    ),
}


def assorted(first_id=1):
    """Four rows. The last has the fourth id, and is the one that tests remove."""
    table = pa.table({name: pa.concat_arrays([values, values[:1]]) for name, values in COLUMNS.items()})
    ids = required("id", pa.int64()).with_metadata({"PARQUET:field_id": "7", "unit": "none"})
    table = table.add_column(0, ids, pa.array(range(first_id, first_id + 4)))
    point = pa.struct([required("x", pa.float64())])
    table = table.append_column(required("point", point), pa.array([{"x": 0.5}] * 4, point))
    table = table.append_column(required("tags", pa.list_(pa.string())), pa.array([["a"], [], [None], []]))
    return table.replace_schema_metadata({"origin": "till 4"})


def leaves(path):
    """Each leaf's types and levels, as Parquet has them. A decimal and a plain integer each have several encodings."""
    found = {}
    for column in pq.ParquetFile(path).schema:
        logical = json.loads(column.logical_type.to_json())
        is_plain = logical["Type"] == "Int" and logical["isSigned"] and logical["bitWidth"] >= 32
        physical = None if logical["Type"] == "Decimal" else column.physical_type
        if not column.path.startswith(("_c_", "_d_")):
            found[column.path] = physical, {"Type": "None"} if is_plain else logical, column.max_definition_level
    return found


def assert_kept(path, original, rows):
    expected, found = pq.read_table(original), pq.ParquetFile(path).read()
    assert leaves(path) == leaves(original)
    for field in expected.schema:
        assert found.schema.field(field.name).equals(field, check_metadata=True), field.name
    assert found.select(expected.column_names).to_pylist() == rows.to_pylist()
    assert expected.schema.metadata.items() <= found.schema.metadata.items()


def foreign(ws, table, name="a", **options):
    """Puts a file under the binding, registers a contract over it, and gives a copy of the file."""
    ws.parquet(table, f"data/t/{name}.parquet", **options)
    ws.register(FLAGGED, ws.parquet({"id": [1]}))
    return ws.parquet(table, **options)


def only_file(ws):
    (name,) = ws.data_files()
    return ws.root / "data/t" / name


@pytest.fixture
def readable():
    """Python has no value for a nanosecond, so that column is compared by itself."""
    return assorted().drop_columns("zoneless_ns")


def test_a_delete_keeps_every_type_value_and_key_of_the_metadata(ws, readable):
    original = foreign(ws, readable)
    ws.run("delete", "t", "--where", "row.id == 4")
    assert_kept(only_file(ws), original, readable[:3])
    ws.run("delete", "t", "--where", "row.id == 3")
    assert_kept(only_file(ws), original, readable[:2])


def test_a_delete_keeps_nanoseconds(ws):
    nanos = {"zoneless": pa.timestamp("ns"), "zoned": pa.timestamp("ns", "UTC"), "clock": pa.time64("ns")}
    table = pa.table({"id": [1, 2]} | {name: pa.array([1001, 2], kind) for name, kind in nanos.items()})
    foreign(ws, table)
    ws.run("delete", "t", "--where", "row.id == 2")
    assert pq.read_table(only_file(ws), columns=table.column_names).equals(table[:1])


def test_a_merge_keeps_the_rows_that_it_does_not_replace_as_they_were(ws, readable):
    original = foreign(ws, readable)
    ws.write("t", ws.csv("id\n4\n"), "--merge", "id")
    (rewritten,) = [name for name in ws.data_files() if "zoneless" in ws.read_data(name).column_names]
    assert_kept(ws.root / "data/t" / rewritten, original, readable[:3])


def test_a_compaction_merges_files_that_are_alike(ws, readable):
    later = assorted(5).drop_columns("zoneless_ns")
    original = foreign(ws, readable)
    ws.parquet(later, "data/t/b.parquet")
    ws.run("compact", "t")
    assert_kept(only_file(ws), original, pa.concat_tables([readable, later]))


def test_a_compaction_keeps_apart_files_whose_columns_mean_different_things(ws):
    for name, zone in (("a", None), ("b", "UTC"), ("c", None)):
        table = pa.table({"id": [1], "at": pa.array([NINE], pa.timestamp("us", zone))})
        foreign(ws, table, name, store_schema=False)
    ws.run("compact", "t")
    files = ws.data_files()
    times = sorted((ws.read_data(name)["at"].to_pylist() for name in files), key=len)
    assert times == [[NINE.replace(tzinfo=UTC)], [NINE, NINE]]
    ws.run("compact", "t")
    assert ws.data_files() == files


def test_pandas_reads_its_frames_back_after_a_compaction(ws):
    def frame(ids, labels):
        return pd.DataFrame({"id": ids, "n": pd.array([None] * len(ids), "Int64"), "label": pd.Categorical(labels)})

    frames = [
        frame(range(start, start + size), [f"{start}-{i}" for i in range(size)])
        for start, size in ((1, 100), (101, 99))
    ]
    for name, each in zip("ab", frames, strict=True):
        foreign(ws, pa.Table.from_pandas(each), name)
    ws.run("compact", "t")
    found = pd.read_parquet(only_file(ws))
    assert (str(found["n"].dtype), str(found["label"].dtype)) == ("Int64", "category")
    assert list(found["label"]) == [label for each in frames for label in each["label"]]


INT96 = {"use_deprecated_int96_timestamps": True, "store_schema": False}


def test_int96_stays_int96(ws):
    times = pa.array([NINE, datetime(1, 1, 1), datetime(9999, 12, 31, 23, 59, 59, 999999), None, NINE])
    table = pa.table({"id": range(1, 6), "at": times, "all": pa.array([[each] for each in times.to_pylist()])})
    original = foreign(ws, table, **INT96)
    ws.run("delete", "t", "--where", "row.id == 5")
    assert leaves(only_file(ws)) == leaves(original)
    found = pq.read_table(only_file(ws), columns=table.column_names, coerce_int96_timestamp_unit="us")
    assert found.to_pylist() == table[:4].to_pylist()
    assert duckdb.sql(f"SELECT id FROM '{only_file(ws)}' WHERE \"at\" = ?", params=[NINE]).fetchall() == [(1,)]


def test_nanoseconds_in_a_map_are_kept(ws):
    values = pa.array([[], [("a", 1001)]], pa.map_(pa.string(), pa.timestamp("ns", "UTC")))
    foreign(ws, pa.table({"id": [1, 2], "at": values}))
    ws.run("delete", "t", "--where", "row.id == 1")
    assert pq.read_table(only_file(ws))["at"].chunk(0).items.cast(pa.int64()).to_pylist() == [1001]


def test_nanoseconds_that_cannot_be_read_are_never_cut_off(ws):
    original = foreign(ws, pa.table({"id": [1, 2], "at": pa.array([1000, 1001], pa.timestamp("ns"))}), **INT96)
    ws.fails("delete", "t", "--where", "row.id == 1", says=("a.parquet", "`at`", "nanoseconds"))
    other = ws.document(contract({"id": "int64"}, name="u", binding={"parquet": "data/u/"}))
    ws.fails("write", other, "--input", original, says=("`at`", "nanoseconds"))


def test_a_month_is_not_stored_as_thirty_days(ws):
    path = ws.root / "data/t/a.parquet"
    path.parent.mkdir(parents=True)
    # With a dictionary, DuckDB's own writer would take them for one value.
    duckdb.sql(
        "COPY (SELECT i AS id, CASE i WHEN 1 THEN INTERVAL 1 MONTH ELSE INTERVAL 30 DAY END AS span FROM range(1, 99) "
        f"r(i)) TO '{path}' (DICTIONARY_SIZE_LIMIT 0)"
    )
    ws.register(FLAGGED, ws.parquet({"id": [1]}))
    ws.run("delete", "t", "--where", "row.id == 98")
    assert duckdb.sql(f"SELECT span::VARCHAR FROM '{only_file(ws)}' LIMIT 2").fetchall() == [("1 month",), ("30 days",)]


@pytest.mark.parametrize("kind", ["float32", "float64"])
def test_the_sign_of_zero_is_stored(ws, kind):
    def signs():
        return [math.copysign(1, value) for value in pq.read_table(only_file(ws)).sort_by("id")["x"].to_pylist()]

    document = contract({"id": "int64", "x": kind}, rule("low", "admit", "row.x <= double(ctx.clearance)"))
    ws.write(document, ws.parquet({"id": range(100), "x": pa.array([0.0, -0.0] * 50, kind)}))
    assert signs() == [1, -1] * 50
    ws.run("compact", "t")
    assert signs() == [1, -1] * 50


def test_a_delete_on_s3_keeps_them_too(tmp_path, minio, bucket, readable):
    ws = OnS3(tmp_path, minio, bucket)
    original = ws.parquet(readable)
    ws.put("data/t/a.parquet", original.read_bytes())
    ws.register(FLAGGED, ws.parquet({"id": [1]}))
    ws.run("delete", "t", "--where", "row.id == 4")
    (name,) = ws.data_files()
    assert_kept(ws.file("found.parquet", ws.stored()[name]), original, readable[:3])


def test_a_delete_in_iceberg_keeps_them_too(tmp_path):
    ws = OnIceberg(tmp_path)
    table = assorted().select(["id", "zoneless", "day", "money", "counts"]).replace_schema_metadata()
    table = table.cast(table.schema.set(0, required("id", pa.int64())))
    ws.catalog().create_namespace("data")
    theirs = ws.catalog().create_table("data.t", table.schema)
    theirs.append(table)
    (before,) = (task.file.file_path.removeprefix("file://") for task in theirs.scan().plan_files())
    types = leaves(before)
    ws.register(FLAGGED, ws.parquet({"id": [1]}))
    ws.run("delete", "t", "--where", "row.id == 4")
    (after,) = (task.file.file_path.removeprefix("file://") for task in ws.theirs().scan().plan_files())
    assert leaves(after) == types
    assert ws.theirs().scan().to_arrow().to_pylist() == table[:3].to_pylist()


LOCAL_GRID = {"type": "EngineeringCRS", "name": "Site grid"}
SHAPES = [
    {"crs": None},
    {"crs": None, "edges": "spherical", "orientation": "counterclockwise"},
    {"crs": LOCAL_GRID},
    {},
]


def places(about):
    column = {"encoding": "WKB", "geometry_types": ["Point"], "bbox": [1.0, 2.0, 77.125, 88.125]} | about
    geo = {"version": "1.1.0", "primary_column": "shape", "columns": {"shape": column}}
    points = [shapely.Point(*each).wkb for each in ((1, 2), (3, 4), (77.125, 88.125))]
    return pa.table({"id": [1, 2, 3], "shape": points}).replace_schema_metadata({"geo": json.dumps(geo)})


def assert_shapes_kept(path, about):
    """Of the first two rows."""
    expected = json.loads(places(about).schema.metadata[b"geo"])
    expected["columns"]["shape"]["bbox"] = [1, 2, 3, 4]
    if "edges" in about:
        del expected["columns"]["shape"]["bbox"]
    footer = pq.read_metadata(path).metadata
    assert json.loads(footer[b"geo"]) == json.loads(pq.read_schema(path).metadata[b"geo"]) == expected
    assert b"77.125" not in base64.b64decode(footer[b"ARROW:schema"])
    assert pq.read_table(path)["shape"].equals(places(about)["shape"][:2])


@pytest.mark.parametrize("about", SHAPES)
def test_a_delete_keeps_geoparquets_metadata_and_measures_its_box_again(ws, about):
    foreign(ws, places(about))
    ws.run("delete", "t", "--where", "row.id == 3")
    assert_shapes_kept(only_file(ws), about)


def package_of(ws, *tables):
    for number, table in enumerate(tables):
        ws.parquet(table, f"shop/t/{number}.parquet" if len(tables) > 1 else "shop/t.parquet")
    return ws.root / "shop"


@pytest.mark.parametrize("about", SHAPES)
def test_a_package_keeps_geoparquets_metadata(ws, about):
    source = package_of(ws, places(about)[:1], places(about)[1:2])
    ws.run("package", "convert", source, "whole")
    assert_shapes_kept(ws.root / "whole/t.parquet", about)
    ws.run("package", "scope", ws.parquet(places(about), "t.parquet"), "part", "--where", "t", "row.id < 3")
    assert_shapes_kept(ws.root / "part/t.parquet", about)


@pytest.mark.parametrize("has_descriptor", [False, True])
@pytest.mark.parametrize("parts", [1, 2])
def test_convert_keeps_a_parquet_tables_types(ws, readable, parts, has_descriptor):
    source = package_of(ws, *[readable] * parts)
    if has_descriptor:
        ws.run("package", "infer", source)
    ws.run("package", "convert", source, "copy")
    assert_kept(ws.root / "copy/t.parquet", ws.parquet(readable), pa.concat_tables([readable] * parts))


def test_convert_refuses_files_that_one_file_cannot_keep(ws):
    source = package_of(ws, places({"crs": None}), places({"crs": None, "edges": "spherical"}))
    ws.fails("package", "convert", source, "copy", says="`shape` in different ways")
    package_of(ws, *({"at": pa.array([NINE], pa.timestamp("us", zone))} for zone in (None, "UTC")))
    ws.fails("package", "convert", source, "copy", says="differ in their columns or types")


def edited(source, op, payload):
    package = stipule.read(source)
    with Session(package) as session:
        session.add_edit(Edit(op, "t", payload))
    return package


def test_a_package_that_is_written_back_keeps_them(ws, readable):
    source = package_of(ws, readable)
    edited(source, "delete_rows", {"predicate": "row.id == 4"}).write(source, overwrite=True)
    assert_kept(source / "t.parquet", ws.parquet(readable), readable[:3])


@pytest.mark.parametrize("about", SHAPES)
def test_shapes_that_are_written_back_keep_their_metadata(ws, about):
    source = package_of(ws, places(about))
    edited(source, "delete_rows", {"predicate": "row.id == 3"}).write(source, overwrite=True)
    assert_shapes_kept(source / "t.parquet", about)


@pytest.mark.parametrize(("column", "value"), [("zoneless_ms", NINE.replace(microsecond=1)), ("id", None)])
def test_an_edit_that_the_files_type_cannot_hold_is_not_written(ws, readable, column, value):
    source = package_of(ws, readable.select(["id", "zoneless_ms"]))
    before = ws.snapshot()
    package = edited(source, "update_rows", {"predicate": "row.id == 1", "set": {column: value}})
    with pytest.raises(stipule.errors.Error, match=f"`{column}` in a type that cannot hold"):
        package.write(source, overwrite=True)
    assert ws.snapshot() == before
