"""An import exposes no classified column, narrows no type, and loads no row that the package rejects."""

import json

import pyarrow.parquet as pq
import pytest
import yaml

from support import rule
from support.imports import EXCLUDE, document_of, invalid_rows, is_listed, rejected_by_rule, run_import


def odcs(ws, *properties, version="v3.1.0", **keys):
    table = {"name": "people", "properties": list(properties), **keys}
    return ws.document({"apiVersion": version, "kind": "DataContract", "version": "1.0.0", "schema": [table]})


def package(ws, rows, *fields, resource=None, **schema):
    ws.file("t.csv", rows)
    table = {"name": "t", "path": "t.csv", "schema": {"fields": list(fields), **schema}} | (resource or {})
    return ws.file("datapackage.json", json.dumps({"name": "p", "resources": [table]}))


def test_a_classified_column_is_stored_and_checked_but_not_exposed(ws):
    source = odcs(
        ws,
        {"name": "id", "logicalType": "integer", "classification": "Public"},
        {"name": "ssn", "logicalType": "string", "required": True, "classification": "restricted"},
        {"name": "pay", "logicalType": "integer", "classification": "C3"},
    )
    table = run_import(ws, source, "--load")["tables"]["people"]
    assert is_listed(table, "`ssn`", "`restricted`", "not exposed")
    assert is_listed(table, "`pay`", "`C3`", "not exposed")
    ws.write("people", ws.csv("id,ssn,pay\n1,078-05-1120,5\n"))
    ws.refuses("write", "people", "--input", ws.csv("id,ssn,pay\n1,,5\n"), says="ssn_present")
    assert ws.rows("FROM people") == [[1]]
    decided = ws.document(table["document"].replace("# - {name: pay", "- {name: pay").replace("1.0.0", "2.0.0"))
    ws.write(str(decided), ws.csv("id,ssn,pay\n1,078-05-1120,5\n"))
    assert ws.rows("FROM people") == [[1, 5]]


@pytest.mark.parametrize(
    ("column", "keys"),
    [
        ({"logicalType": "array", "items": {"logicalType": "string", "classification": "secret"}}, {}),
        ({"logicalType": "string"}, {"classification": "secret"}),
    ],
)
def test_a_classification_of_the_items_or_of_the_object_counts_too(ws, column, keys):
    table = run_import(ws, odcs(ws, {"name": "notes"} | column, **keys), "--load")["tables"]["people"]
    assert document_of(table)["expose"] == []
    assert is_listed(table, "`notes`", "`secret`")


TYPES = [
    ("number", "FLOAT", "float64"),
    ("number", "REAL", "float64"),
    ("number", "NUMBER(20,2)", "decimal(20,2)"),
    ("integer", "NUMBER(38)", "decimal(38,0)"),
    ("number", "money", "decimal(19,4)"),
    ("integer", "INTEGER", "int64"),
    ("integer", "SMALLINT", "int64"),
    ("integer", "bigint unsigned", "uint64"),
    ("date", "TIMESTAMP_TZ", "timestamp"),
    ("date", "timestamp(3) with time zone", "timestamp"),
    ("date", "datetime2(7)", "timestamp_ntz[ns]"),
    ("timestamp", "DATE", "timestamp"),
    ("date", "DATE", "date32"),
]


def test_an_odcs_type_is_never_narrowed(ws):
    properties = [
        {"name": f"c{number}", "logicalType": logical, "physicalType": physical}
        for number, (logical, physical, _) in enumerate(TYPES)
    ]
    properties += [
        {"name": "clock", "logicalType": "date", "logicalTypeOptions": {"format": "yyyy-MM-dd HH:mm:ss"}},
        {"name": "large", "logicalType": "integer", "logicalTypeOptions": {"format": "u64", "maximum": 2**63}},
        {"name": "vast", "logicalType": "number", "physicalType": "BIGNUMERIC(76,38)"},
    ]
    table = run_import(ws, odcs(ws, *properties, version="v3.0.2"))["tables"]["people"]
    types = [column["type"] for column in document_of(table)["expose"]]
    assert types == [kind for *_, kind in TYPES] + ["timestamp", "uint64"]
    assert table["left_behind"] == [
        "`format` of `clock`: no rule can say `yyyy-MM-dd HH:mm:ss`",
        "the property `vast`: no contract has its type",
    ]


def test_a_load_rounds_no_number(ws):
    source = package(ws, "x\n0.10000000000000001\n12345678901234567.89\n", {"name": "x", "type": "number"})
    ws.fails("import", source, "--out", "contracts", "--load", says=("t.csv:3", "more digits than float64 holds"))


CODES = [f"code-{number:06}" for number in range(8000)]


@pytest.mark.slow
def test_an_enum_of_thousands_of_codes_is_a_rule(ws):
    fields = {"name": "id", "type": "integer"}, {"name": "code", "type": "string", "constraints": {"enum": CODES}}
    source = package(ws, f"id,code\n1,{CODES[0]}\n2,{CODES[-1]}\n3,\n4,other\n", *fields)
    assert "code_enum" in ws.run("import", source, "--out", "contracts", "--load", code=1).err
    table = run_import(ws, source, *EXCLUDE)["tables"]["t"]
    assert (table["left_behind"], ws.column('SELECT id FROM "p/t"')) == ([], [1, 2, 3])
    ws.refuses("write", "p/t", "--input", ws.csv("id,code\n5,other\n"), "--append", says="code_enum")


@pytest.mark.slow
def test_so_are_as_many_valid_values(ws):
    check = {"metric": "invalidValues", "arguments": {"validValues": CODES}, "mustBe": 0}
    run_import(ws, odcs(ws, {"name": "code", "logicalType": "string", "quality": [check]}), "--load")
    ws.write("people", ws.csv(f"code\n{CODES[4000]}\n"))
    ws.refuses("write", "people", "--input", ws.csv("code\nother\n"), says="code_valid")


ID = {"name": "id", "type": "integer"}
# The second row of each breaks a check that no contract can make.
UNENFORCED = {
    "schema.json_schema:x": (
        'id,x\n1,"{""a"": 1}"\n2,{}\n',
        {"type": "object", "constraints": {"jsonSchema": {"required": ["a"]}}},
        {},
    ),
    "schema.maximum:x": ("id,x\n1,PT1H\n2,PT3H\n", {"type": "duration", "constraints": {"maximum": "PT2H"}}, {}),
    "schema.pattern:x": ("id,x\n1,good\n2,bad\n", {"type": "string", "constraints": {"pattern": "^(?!bad).*$"}}, {}),
    "quality.past": (
        "id,x\n1,2001-01-01T00:00:00Z\n2,9001-01-01T00:00:00Z\n",
        {"type": "datetime"},
        {"stipule:rules": [{"id": "past", "expr": "row.x < ctx.now"}]},
    ),
    "fk.missing_target:x": (
        "id,x\n1,1\n2,9\n",
        {"type": "string"},
        {"foreignKeys": [{"fields": ["x"], "reference": {"fields": ["id"]}}]},
    ),
}


@pytest.mark.parametrize("check", UNENFORCED)
@pytest.mark.slow
def test_a_load_holds_rows_to_the_checks_that_are_left_behind(ws, check):
    rows, field, schema = UNENFORCED[check]
    source = package(ws, rows, ID, {"name": "x"} | field, **schema)
    assert list(invalid_rows(ws, source)["t"]) == [1]
    ws.refuses("import", source, "--out", "contracts", "--load", says=(check, "Nothing was imported"))

    table = run_import(ws, source, *EXCLUDE)["tables"]["t"]
    assert [(row["line"], row["_violations"]) for row in rejected_by_rule(ws, table)] == [(3, [check])]
    assert ws.column('SELECT id FROM "p/t"') == [1]

    table = run_import(ws, source, "--load", "--overwrite", "--on-violation", "warn", code=1)["tables"]["t"]
    assert (table["write"]["violations"], ws.column('SELECT id FROM "p/t"')) == ({check: 1}, [1, 2])


def test_a_file_that_is_not_the_one_described_is_not_loaded(ws):
    source = package(ws, "id\n1\n", ID, resource={"bytes": 999})
    for flags in (["--load"], EXCLUDE):
        ws.refuses("import", source, "--out", "contracts", *flags, says="the descriptor says 999")
    run_import(ws, source, "--load", "--on-violation", "warn", code=1)


def test_importing_again_neither_unmasks_nor_loses_rows(ws):
    def again(csv, *flags, **expected):
        source = package(ws, csv, {"name": "id", "type": "integer", "constraints": {"minimum": 1}}, {"name": "email"})
        aside = ("--on-violation", "exclude", "--excluded", "bad")
        return ws.run("import", source, "-o", "out", "--name", "p", "--load", "--overwrite", *aside, *flags, **expected)

    again("id,email\n1,a@x.io\n0,first\n")
    assert "replaced 1 row" in again("id,email\n2,b@x.io\n0,second\n").err
    assert sorted(pq.read_table(path)["email"][0].as_py() for path in (ws.root / "bad").iterdir()) == [
        "first",
        "second",
    ]
    assert "no rows" in again("id,email\n", code=1).err
    masked = yaml.safe_load(ws.run("show", "p/t").out)
    masked["rules"].append(rule("mask", "transform", "redact(row.email)", column="email"))
    ws.register(masked, ws.csv("id,email\n1,a\n"))
    ws.run("publish", "p/t", "--to", "north")
    assert "may widen access" in again("id,email\n3,c@x.io\n", code=1).err
    assert ws.rows('FROM "p/t"') == [[2, "***"]]
    assert "may widen access" in again("id,email\n3,c@x.io\n", "--force").err
