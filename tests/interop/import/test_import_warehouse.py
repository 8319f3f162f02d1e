"""Imports keep a warehouse's types and their rules, and `--in-place` leaves Parquet where it is."""

import json

import pyarrow as pa
import pytest
import yaml

from support import warehouse
from support.warehouse import TYPES


def types_in(ws, table):
    return {
        each["name"]: each["type"] for each in yaml.safe_load((ws.root / "out" / f"{table}.yaml").read_text())["expose"]
    }


@pytest.mark.parametrize("flags", [[], ["--in-place"]])
def test_parquet_keeps_every_type_and_value(ws, flags):
    ws.parquet(warehouse.rows(), "lake/t.parquet")
    ws.run("import", "lake", "--out", "out", "--load", *flags)
    assert types_in(ws, "t") == TYPES
    assert ws.table('FROM "lake/t" ORDER BY id').to_pylist() == warehouse.as_it_leaves(warehouse.rows())
    assert (ws.root / "data").exists() == (not flags)


@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_an_export_imports_as_it_was(ws, form):
    ws.write(warehouse.masked_contract(), ws.parquet(warehouse.rows()))
    ws.run("export", "t", "package", "--tenant", "north", "--format", form)
    ws.run("import", "package", "--out", "out", "--load", "--name", "again")
    assert types_in(ws, "t") == TYPES | {"ship": "struct<street: utf8, city: utf8>"}
    assert ws.table('FROM "again/t" ORDER BY id').to_pylist() == warehouse.seen_by_others()


def test_in_place_finds_files_folders_and_partitions(ws):
    ws.parquet({"id": [1]}, "lake/customers.parquet")
    ws.parquet({"id": pa.array([1], pa.int32()), "late": [1]}, "lake/orders/day=2030-01-01/zip=007/a.parquet")
    ws.parquet({"id": [2]}, "lake/orders/day=2030-01-02/zip=12/a.parquet")
    (ws.root / "lake/notes.csv").write_text("a\n1\n")
    out = ws.run("import", "lake", "--in-place", "--out", "out", "--owner", "shop").out
    assert ("only 1 of the 2 files have it" in out, "`notes`: it is not Parquet" in out) == (True, True)
    assert types_in(ws, "orders") == {"id": "int64", "day": "date32", "zip": "utf8"}
    ws.run("apply", "out", "--yes")
    assert ws.rows('FROM "lake/orders" ORDER BY id', "--tenant", "shop") == [
        [1, "2030-01-01", "007"],
        [2, "2030-01-02", "12"],
    ]
    assert ws.column('FROM "lake/customers"', "--tenant", "shop") == [1]


@pytest.mark.parametrize("paths", [["part-0.parquet", "part-1.parquet"], ["k=1/a.parquet", "k=2/a.parquet"]])
def test_in_place_takes_one_tables_own_folder(ws, paths):
    for path in paths:
        ws.parquet({"id": [1]}, f"orders/{path}")
    (table,) = ws.run("import", "orders", "--in-place", "--out", "out", "--load", "--json").json["tables"]
    assert ws.column(f'SELECT count(*) FROM "{table["contract"]}"') == [2]


def test_in_place_keeps_a_descriptors_rules(ws):
    ws.parquet(warehouse.rows().select(["id", "amount"]), "lake/t.parquet")
    fields = [{"name": "id", "type": "integer"}, {"name": "amount", "type": "number", "constraints": {"maximum": 1}}]
    resource = {"name": "t", "path": "t.parquet", "schema": {"fields": fields, "primaryKey": ["id"]}}
    (ws.root / "lake/datapackage.json").write_text(json.dumps({"name": "lake", "resources": [resource]}))
    ws.run("import", "lake", "--in-place", "--out", "out", "--load")
    assert ws.validate("lake/t", code=1)["failures"]["amount_maximum"] == 1


def test_in_place_refuses_what_it_cannot_serve(ws):
    ws.fails("import", ws.csv("a\n1\n"), "--in-place", "--out", "out", says="needs Parquet")
    ws.parquet({"id": [1]}, "lake/t/a.parquet")
    ws.parquet({"id": ["x"]}, "lake/t/b.parquet")
    ws.fails("import", "lake", "--in-place", "--out", "out", says="`id`")


def test_odcs_types_and_the_rules_inside_them(ws):
    street = {"name": "street", "logicalType": "string", "required": True, "logicalTypeOptions": {"maxLength": 3}}
    cost = {"name": "cost", "physicalType": "NUMBER(38,9)", "logicalTypeOptions": {"maximum": "1.000000001"}}
    properties = [
        {"name": "id", "logicalType": "integer"},
        {"name": "amount", "physicalType": "NUMERIC(38,9)", "logicalTypeOptions": {"exclusiveMinimum": "0.000000001"}},
        {"name": "key", "physicalType": "UUID", "logicalTypeOptions": {"format": "uuid", "pattern": "^[1a]"}},
        {"name": "opens", "logicalType": "time", "logicalTypeOptions": {"maximum": "18:00:00"}},
        {"name": "extra", "physicalType": "JSONB", "logicalType": "object"},
        {"name": "local", "physicalType": "TIMESTAMP_NTZ", "logicalTypeOptions": {"minimum": "2000-01-01 00:00:00"}},
        {
            "name": "ship",
            "logicalType": "object",
            "properties": [street, {"name": "city"}, {"name": "pin", "physicalType": "int"}],
        },
        {"name": "labels", "physicalType": "MAP<STRING, BIGINT>", "logicalTypeOptions": {"maxProperties": 1}},
        {
            "name": "items",
            "logicalType": "array",
            "items": {"logicalType": "object", "properties": [{"name": "sku"}, cost]},
        },
    ]
    document = {
        "apiVersion": "v3.1.0",
        "kind": "DataContract",
        "name": "t",
        "schema": [{"name": "t", "properties": properties}],
    }
    (table,) = ws.run("import", ws.document(document), "--out", "out", "--load", "--json").json["tables"]
    assert (types_in(ws, "t"), table["left_behind"]) == (TYPES, [])
    report = ws.write("t", ws.parquet(warehouse.rows()), "--on-violation", "warn", "--json", code=1).json
    assert list(report["verdict"]["failures"].values()) == [1] * 8


def test_a_classified_field_hides_its_column_and_needs_no_sample(ws):
    home = {"name": "home", "logicalType": "object", "properties": [{"name": "pin", "classification": "restricted"}]}
    schema = [{"name": "t", "properties": [{"name": "id"}, home | {"required": True}]}]
    ws.run(
        "import",
        ws.document({"apiVersion": "v3.1.0", "kind": "DataContract", "name": "t", "schema": schema}),
        "--out",
        "out",
    )
    assert types_in(ws, "t") == {"id": "utf8"}
    ws.run("apply", "out")


def test_json_inside_a_list_keeps_its_text(ws):
    texts = ['{"x": 12345678901234567890.123456789}', "null", None]
    ws.parquet({"v": pa.ListArray.from_arrays([0, 3], pa.array(texts, pa.json_()))}, "lake/t.parquet")
    ws.run("import", "lake", "--out", "out", "--load")
    assert (types_in(ws, "t"), ws.column('FROM "lake/t"')) == ({"v": "list<json>"}, [texts])
