"""`package info`, `infer`, `query` and `convert`."""

import csv
import hashlib
import json
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import sha256
from support.packages import csv_text, descriptor_of, field, found, package, query, save, table, validate

FIELDS = [field("id", "integer"), field("name")]
TEXT, ROWS = "id,name\n1,a\n2,b\n", [[1, "a"], [2, "b"]]
LATE_FAULT = "id,name\n" + "1,a\n" * 30_000 + "2.6,b\n"
DESTS = {"csv": "out", "parquet": "out", "duckdb": "out.duckdb", "zip": "out.zip"}


def test_info(ws):
    note = {"name": "note", "path": "note.txt", "_": "hi"}
    folder = package(ws, table("t", FIELDS, 'id,name\nx,"a\nb"\n\n2,c\n'), table("gone", FIELDS, None), note)
    about = ws.run("package", "info", folder, "--json").json
    assert (about["name"], about["table_count"]) == ("shop", 2)
    assert [(each["name"], each["rows"], each["columns"]) for each in about["tables"]] == [
        ("t", 2, ["id", "name"]),
        ("gone", None, None),
    ]
    out = ws.run("package", "info", folder).out
    assert all(text in out for text in ["shop: 2 tables", "t: 2 rows", "integer", "gone.csv"])


def test_infer_reads_every_row(ws):
    columns = {
        "code": ("420", "00420", "string"),
        "whole": ("1", "", "integer"),
        "real": ("1", "2.5", "number"),
        "word": ("1", "3_000", "string"),
        "long": ("1", "1" * 25, "string"),
        "flag": ("true", "FALSE", "boolean"),
        "day": ("2030-01-31", "2030-02-01", "date"),
        "not_day": ("2030-01-31", "2030-02-31", "string"),
        "at": ("2030-01-31T10:00:00Z", "2030-01-31T10:00:00+01:00", "datetime"),
        "nothing": ("", "", "string"),
    }
    usual, last, kinds = zip(*columns.values(), strict=True)
    folder = save(ws.inputs / "data", {"t.csv": csv_text([columns, *[usual] * 25_000, last])})
    ws.run("package", "infer", folder)
    (entry,) = descriptor_of(folder)["resources"]
    assert tuple(each["type"] for each in entry["schema"]["fields"]) == kinds
    assert entry["hash"] == "sha256:" + sha256((folder / "t.csv").read_bytes())
    assert validate(ws, folder)["issues"] == []
    assert query(ws, folder, "SELECT DISTINCT code FROM t ORDER BY 1") == [["00420"], ["420"]]
    ws.fails("package", "infer", folder, says="--update")


def test_infer_suggests_only_keys_that_hold(ws):
    files = {"authors.csv": TEXT, "books.csv": "id,author_id\n1,2\n2,\n", "notes.csv": "id,book_id\n1,1\n1,9\n"}
    folder = save(ws.inputs / "data", files)
    before = ws.snapshot()
    entries = ws.run("package", "infer", folder, "--out", "-").json["resources"]
    assert {
        each["name"]: (each["schema"].get("primaryKey"), each["schema"].get("foreignKeys")) for each in entries
    } == {
        "authors": (["id"], None),
        "books": (["id"], [{"fields": ["author_id"], "reference": {"resource": "authors", "fields": ["id"]}}]),
        "notes": (None, None),
    }
    assert ws.snapshot() == before


def test_update_adds_columns_and_hashes_and_keeps_the_rest(ws):
    text = "id,price,name\n1,2.5,a\n"
    fields = [field("id", title="Kept as text", constraints={"maxLength": 3}), field("name", unit="m")]
    folder = package(ws, table("t", fields, text, {"primaryKey": "id", "x": 1}, hash="0" * 32, bytes=1), x=[None])
    expected = descriptor_of(folder)
    expected["resources"][0]["schema"]["fields"].insert(1, field("price", "number"))
    expected["resources"][0].update(hash=hashlib.md5(text.encode()).hexdigest(), bytes=len(text))
    ws.run("package", "infer", folder, "--update")
    assert descriptor_of(folder) == expected
    assert found(validate(ws, folder)) == []


def test_query_is_typed_and_joins(ws):
    kinds = ["integer", "number", "boolean", "date", "datetime", "string"]
    text = ",".join(kinds) + "\n2,1.5,1,2030-01-31,2030-01-31T10:00:00+01:00,007\n"
    folder = package(ws, table("t", FIELDS, TEXT), table("a/b c", [field(kind, kind) for kind in kinds], text))
    sql = 'SELECT u.*, name FROM "a/b c" u JOIN t ON t.id = u.integer'
    result = pa.ipc.open_file(ws.run("package", "query", folder, sql, "--format", "arrow").raw).read_all()
    assert result.schema.types[:5] == [pa.int64(), pa.float64(), pa.bool_(), pa.date32(), pa.timestamp("us", "UTC")]
    assert [str(value) for value in result.to_pylist()[0].values()] == [
        *["2", "1.5", "True", "2030-01-31", "2030-01-31 09:00:00+00:00", "007", "b"]
    ]


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM t",
        "CREATE TABLE u AS FROM t",
        "COPY t TO 'copy.csv'",
        "FROM t; DROP TABLE t",
        "FROM read_csv('../inputs/other.csv')",
        "FROM '../inputs/other.csv'",
        "ATTACH 'new.duckdb'",
    ],
)
def test_query_only_reads_the_package(ws, sql):
    ws.file("other.csv", TEXT)
    folder = package(ws, table("t", FIELDS, TEXT))
    before = ws.snapshot()
    assert ws.run("package", "query", folder, sql, code=(1, 2)).raw == b""
    assert ws.snapshot() == before


def test_a_bad_cell_stops_a_query_of_its_table(ws):
    huge = "id,name\n9223372036854775808,a\n"
    folder = package(ws, table("t", FIELDS, LATE_FAULT), table("u", FIELDS, TEXT), table("huge", FIELDS, huge))
    ws.fails("package", "query", folder, "SELECT sum(id) FROM t", says=["t.csv:30002:", "2.6"])
    ws.fails("package", "query", folder, "FROM t", "--out", ws.inputs / "result.txt", says="t.csv:30002:")
    ws.fails("package", "query", folder, "FROM huge", says="huge.csv:2:")
    ws.fails("package", "query", folder, "FROM u", "--out", folder / "u.csv")
    assert query(ws, folder, "FROM u") == ROWS


@pytest.mark.parametrize("kind", DESTS)
def test_a_bad_cell_stops_a_convert_and_changes_nothing(ws, kind):
    folder = package(ws, table("u", FIELDS, TEXT), table("t", FIELDS, LATE_FAULT))
    for dest in [ws.inputs / DESTS[kind], *([folder] if DESTS[kind] == "out" else [])]:
        ws.fails("package", "convert", folder, dest, "--format", kind, says=["t.csv:30002:", "2.6"])
    assert list(ws.inputs.iterdir()) == [folder]


def annotated(ws):
    fields = [field("id", "integer", unit="m"), field("name")]
    rows = table("t", fields, TEXT, {"mine": 2}, path="data/t.csv", hash=hashlib.md5(TEXT.encode()).hexdigest(), mine=3)
    note = {"name": "note", "path": "docs/note.pdf", "mine": 4, "_": b"%PDF\xff\x00"}
    return package(ws, rows, note, files={"README.md": "hi", "data/raw.txt": "raw"}, mine={"a": [1]})


def assert_kept(ws, folder, suffix):
    descriptor = descriptor_of(folder)
    rows, note = descriptor["resources"]
    assert (descriptor["mine"], rows["schema"]["mine"], rows["mine"], note["mine"]) == ({"a": [1]}, 2, 3, 4)
    assert rows["schema"]["fields"][0]["unit"] == "m"
    assert (folder / note["path"]).read_bytes() == b"%PDF\xff\x00"
    data = (folder / rows["path"]).read_bytes()
    algorithm, _, digest = rows["hash"].rpartition(":")
    assert (digest, rows["bytes"]) == (hashlib.new(algorithm or "md5", data).hexdigest(), len(data))
    assert rows["path"].endswith(suffix)
    assert query(ws, folder, "FROM t") == ROWS


@pytest.mark.parametrize("kind", DESTS)
def test_convert_keeps_what_it_does_not_know(ws, kind):
    dest = ws.inputs / DESTS[kind]
    result = ws.run("package", "convert", annotated(ws), dest, "--format", kind, "--json").json
    assert (result["table_count"], result["total_rows"]) == (1, 2)
    ws.run("package", "convert", dest, dest, "--format", kind)
    ws.run("package", "convert", dest, ws.inputs / "back", "--format", "csv")
    assert_kept(ws, ws.inputs / "back", ".csv")


def test_convert_over_its_own_source(ws):
    folder = annotated(ws)
    for kind in ["parquet", "csv"]:
        ws.run("package", "convert", folder, folder, "--format", kind)
        assert_kept(ws, folder, kind)
        kept = {"datapackage.json", "README.md", "data/raw.txt", "docs/note.pdf", f"t.{kind}"}
        assert {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()} == kept
    assert list(ws.inputs.iterdir()) == [folder]


def test_convert_over_its_own_source_spares_a_file_that_is_not_the_packages(ws):
    folder = package(ws, table("t", FIELDS, TEXT, path="data/t.csv"), files={"t.csv": "my,own\n"})
    ws.run("package", "convert", folder, folder, "--format", "csv", code=(0, 2))
    assert (folder / "t.csv").read_text() == "my,own\n"
    assert query(ws, folder, "FROM t") == ROWS


def test_another_destination_needs_overwrite(ws):
    folder = package(ws, table("t", FIELDS, TEXT))
    dest = package(ws, table("old", FIELDS, TEXT), files={"README.md": "hi"}, folder="out")
    ws.fails("package", "convert", folder, dest, says="--overwrite")
    ws.fails("package", "convert", folder, ws.file("out.zip", "mine"), says="--overwrite")
    ws.run("package", "convert", folder, dest, "--overwrite")
    assert sorted(path.name for path in dest.iterdir()) == ["README.md", "datapackage.json", "t.parquet"]


def test_a_name_is_not_taken_for_a_path(ws):
    names = ["../up", ".hidden", 'a "b"']
    folder = package(ws, *(table(name, FIELDS, TEXT, path="t.csv") for name in names))
    ws.run("package", "convert", folder, ws.inputs / "out")
    assert sorted(path.name for path in ws.inputs.iterdir()) == ["out", "shop"]
    assert validate(ws, ws.inputs / "out")["metadata"]["rows"] == dict.fromkeys(names, 2)


@pytest.mark.parametrize("kind", DESTS)
def test_values_that_a_format_holds_poorly_survive(ws, kind):
    columns = [
        (field("huge", "integer"), "1" + "0" * 30, "-1"),
        (field("exact", "number"), "0.1234567890123456789012", "1e400"),
        (field("special", "number"), "NaN", "-INF"),
        (field("fine", "datetime"), "2030-01-31T10:00:00.123456789Z", "2030-01-31T10:00:00Z"),
        (field("zones", "datetime"), "2030-01-31T10:00:00", "2030-01-31T10:00:00Z"),
        (field("span", "duration"), "-P1Y2DT0.5S", "P1M"),
        (field("day", "date", format="%d/%m/%Y"), "31/01/2030", "01/02/0999"),
        (field("comma", "number", decimalChar=","), "1,5", "-0,25"),
        (field("yes", "boolean", trueValues=["ja"], falseValues=["nein"]), "ja", "nein"),
        (field("year", "year"), "0999", "2030"),
        (field("empty", missingValues=["NA"]), "", "NA"),
        (field("text"), ' a,"b"\r\n', "00420"),
        (field("json", "object"), '{"n":12345678901234567890123}', "{}"),
    ]
    fields, *rows = zip(*columns, strict=True)
    text = csv_text([[each["name"] for each in fields], *rows])
    folder = package(ws, table("t", fields, text), table("nulls", FIELDS, 'id,name\n"",\n'))
    dest, back = ws.inputs / DESTS[kind], ws.inputs / "back"
    ws.run("package", "convert", folder, dest, "--format", kind)
    ws.run("package", "convert", dest, back, "--format", "csv")
    with (back / "t.csv").open(newline="") as file:
        assert list(map(tuple, csv.reader(file)))[1:] == rows
    assert query(ws, back, "FROM nulls") == [[None, None]]


def test_parquet_with_no_schema_keeps_its_values(ws):
    data = {"id": [2**62, None], "price": [Decimal("12345678901234567890.12"), None], "text": ["", None]}
    source = ws.parquet(data, "t.parquet")
    ws.run("package", "convert", source, ws.inputs / "out.duckdb")
    ws.run("package", "convert", ws.inputs / "out.duckdb", ws.inputs / "back")
    assert pq.read_table(ws.inputs / "back" / "t.parquet").to_pydict() == data
    ws.run("package", "convert", source, ws.inputs / "text", "--format", "csv")
    assert "12345678901234567890.12" in (ws.inputs / "text" / "t.csv").read_text()
    assert query(ws, ws.inputs / "text", "SELECT id, text FROM t") == [[2**62, ""], [None, None]]


def test_a_wide_decimal_that_a_field_calls_a_number_is_read_exactly(ws):
    data = {"wide": [Decimal("12345678901234567890.12"), Decimal("-0.01"), None], "narrow": [Decimal("1.5")] * 3}
    fields = [field("wide", "number", decimalChar=","), field("narrow", "number")]
    folder = package(ws, table("t", fields, ws.parquet(data).read_bytes(), path="t.parquet"))
    assert query(ws, folder, "SELECT wide::VARCHAR, typeof(narrow) FROM t") == [
        [text, "DOUBLE"] for text in ["12345678901234567890.12", "-0.01", None]
    ]


def test_long_numbers_in_a_descriptor_stay_numbers(ws):
    numbers = [12345678901234567890123, Decimal("0.10000000000000000001")]
    folder = package(ws, table("t", FIELDS, TEXT), mine="NUMBERS")
    path = folder / "datapackage.json"
    path.write_text(path.read_text().replace('"NUMBERS"', f"[{numbers[0]}, {numbers[1]}]"))
    for command in [["infer", folder, "--update"], ["convert", folder, folder]]:
        ws.run("package", *command)
        assert json.loads(path.read_text(), parse_float=Decimal)["mine"] == numbers


@pytest.mark.parametrize(
    ("kind", "text"),
    [(pa.time64("ns"), "00:00:00.000000001"), (pa.timestamp("ns", "UTC"), "1970-01-01T00:00:00.000000001Z")],
    ids=["time", "instant"],
)
def test_nanoseconds_are_kept_or_refused(ws, kind, text):
    source = ws.parquet({"fine": pa.array([1], kind)}, "t.parquet")
    outcome = ws.run("package", "convert", source, ws.inputs / "out", "--format", "csv", code=(0, 2))
    if outcome.code == 0:
        assert (ws.inputs / "out" / "t.csv").read_text() == f"fine\n{text}\n"
    else:
        assert "fine" in outcome.err


def test_an_added_field_keeps_a_missing_value_that_is_also_the_null_sequence(ws):
    schema = {"missingValues": ["", "NULL"]}
    trees = table(
        "trees", [field("id", "integer")], "id,height\n1,NULL\n2,5\n", schema, dialect={"nullSequence": "NULL"}
    )
    folder = package(ws, trees)
    ws.run("package", "infer", folder, "--update")
    assert descriptor_of(folder)["resources"][0]["schema"]["fields"][1] == {"name": "height", "type": "integer"}
