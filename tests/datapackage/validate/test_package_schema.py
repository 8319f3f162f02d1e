"""Table Schema: types, formats, constraints, missing values, the header and keys."""

import pyarrow.parquet as pq
import pytest

from support import Workspace
from support.packages import codes, counts, csv_text, field, found, issues, package, query, table, validate

POINT = '{"type": "Point", "coordinates": [1, 2]}'
# A field, cells that it takes, and cells that it does not.
TYPES = [
    ({"type": "string"}, ["x", " ", "名🙂", 'a"b', "NULL"], []),
    ({"type": "any"}, ["x", "1", "{"], []),
    ({"type": "string", "format": "email"}, ["a@b.io", "a.b+c@d.co.uk"], ["a", "a@", "@b.io", "a b@c.io", "a@b@c.io"]),
    ({"type": "string", "format": "uri"}, ["https://example.org/a?b#c", "urn:isbn:1"], ["example.org", "a b:c", "/a"]),
    (
        {"type": "string", "format": "uuid"},
        ["123e4567-e89b-12d3-a456-426614174000", "123E4567-E89B-12D3-A456-426614174000"],
        ["123e4567-e89b-12d3-a456-42661417400", "g23e4567-e89b-12d3-a456-426614174000"],
    ),
    ({"type": "string", "format": "binary"}, ["dGVzdA==", "dGVz"], ["dGVzd", "!!!!", "dG=z"]),
    (
        {"type": "integer"},
        ["0", "-0", "+7", "007", "-9223372036854775808", "1" + "0" * 40],
        ["1.0", "1e3", " 1", "1 ", "-", "--1", "0x10", "1_000", "1,000", "\u0661", "NaN", "true"],
    ),
    ({"type": "integer", "groupChar": ","}, ["1,000", "-1,000,000", "5"], ["1.000", ","]),
    ({"type": "integer", "bareNumber": False}, ["€95", "95%", "EUR -3"], ["€", "9.5%", "1 or 2"]),
    (
        {"type": "number"},
        ["1", "-1.5", "+.5", "5.", "1e3", "1.5E-3", "NaN", "nan", "INF", "-inf", "1e400"],
        ["1,5", ".", "e3", "1e", "1.2.3", " 1", "0x1p3", "1_0", "infinity", "1f", "95%"],
    ),
    ({"type": "number", "decimalChar": ","}, ["1,5", "-,5", "2"], ["1.5", "1,2,3"]),
    ({"type": "number", "decimalChar": ",", "groupChar": "."}, ["1.000,5", "1.000.000"], ["1,000.5"]),
    ({"type": "number", "bareNumber": False}, ["€95.5", "95%", "$ -4.00"], ["none", "1 to 2"]),
    ({"type": "boolean"}, ["true", "True", "TRUE", "1", "false", "False", "FALSE", "0"], ["tRue", "yes", "t", "2"]),
    ({"type": "boolean", "trueValues": ["ja"], "falseValues": ["nein"]}, ["ja", "nein"], ["true", "0", "Ja"]),
    (
        {"type": "date"},
        ["2024-02-29", "0001-01-01", "9999-12-31", "2000-02-29"],
        ["2023-02-29", "1900-02-29", "2024-13-01", "2024-04-31", "20240101", "2024-01-01T00:00:00", "epoch"],
    ),
    ({"type": "date", "format": "%d/%m/%Y"}, ["31/01/2030", "1/2/2030"], ["01/31/2030", "2030-01-31", "1/2/2030 x"]),
    ({"type": "date", "format": "fmt:%d %b %y"}, ["31 Jan 30"], ["31 Foo 30"]),
    ({"type": "date", "format": "any"}, ["2030-01-31", "31 January 2030", "2030/01/31"], ["soon", "2030-02-31"]),
    ({"type": "time"}, ["00:00:00", "23:59:59"], ["25:00:00", "12:60:00", "12:00", "noon"]),
    ({"type": "time", "format": "%I:%M %p"}, ["12:30 AM", "1:05 pm"], ["13:00 PM", "1:05"]),
    (
        {"type": "datetime"},
        ["2030-01-31T10:00:00Z", "2030-01-31T10:00:00", "2030-01-31T10:00:00.123456-05:30"],
        ["2030-01-31", "2030-01-31T10:00", "2030-02-30T10:00:00Z", "2030-01-31T10:00:00+25:00", "infinity"],
    ),
    (
        {"type": "datetime", "format": "%Y-%m-%d %H:%M%z"},
        ["2030-01-31 10:00Z", "2030-01-31 10:00+0100", "2030-01-31 10:00+01:00"],
        ["2030-01-31 10:00"],
    ),
    ({"type": "year"}, ["2030", "0001"], ["20x0", "2030.0", "2030-01"]),
    ({"type": "yearmonth"}, ["2030-01", "2030-12"], ["2030-13", "2030-00", "2030", "2030-01-01"]),
    ({"type": "duration"}, ["P1Y2M3DT4H5M6.5S", "PT0S", "-P1D", "P1M"], ["P", "PT", "1D", "P1H", "P1DT", "P1D2Y"]),
    ({"type": "object"}, ["{}", '{"a": [1]}'], ["[]", "{", "{a: 1}", "1", "{} x"]),
    ({"type": "array"}, ["[]", '[1, "a"]'], ["{}", "[1,]", "1,2"]),
    ({"type": "list"}, ["a", "a,b"], []),
    ({"type": "list", "itemType": "integer", "delimiter": ";"}, ["1", "1;2"], ["1,2", "1;x", "1;;2"]),
    ({"type": "list", "itemType": "date"}, ["2030-01-31,2030-02-01"], ["2030-01-31,2030-02-30"]),
    ({"type": "geopoint"}, ["90, 45", "-180,-90"], ["181, 0", "0, 91", "1", "1,2,3", "a, b", "NaN, 0"]),
    ({"type": "geopoint", "format": "array"}, ["[90, 45]"], ["[90]", "90, 45", "[0, 91]"]),
    ({"type": "geopoint", "format": "object"}, ['{"lon": 90, "lat": 45}'], ['{"lon": 90}', "[90, 45]"]),
    ({"type": "geojson"}, [POINT], ["{}", '{"type": "Blob"}', '{"type": "Point"}', "[1, 2]"]),
    ({"type": "geojson", "format": "topojson"}, ['{"type": "Topology", "objects": {}, "arcs": []}'], [POINT]),
]
HUGE = 10**30
# A type, its constraints, the rule that they make, cells that keep it, and cells that break it.
CONSTRAINTS = [
    ("string", {"required": True}, "required", ["x", " "], [""]),
    ("string", {"enum": ["a", "b"]}, "enum", ["a", ""], ["A", "a "]),
    ("integer", {"enum": [1, "2"]}, "enum", ["01", "+2"], ["3"]),
    ("number", {"enum": [1.5, "4E4"]}, "enum", ["1.50", "40000"], ["1.51"]),
    ("boolean", {"enum": [True]}, "enum", ["1", "TRUE"], ["0"]),
    ("date", {"enum": ["2030-01-31"]}, "enum", ["2030-01-31"], ["2030-01-30"]),
    ("object", {"enum": [{"a": 1, "b": 2}]}, "enum", ['{"b":2, "a":1}'], ['{"a": 1}']),
    ("string", {"minLength": 2}, "min_length", ["ab", ""], ["a", "名"]),
    ("string", {"maxLength": 2}, "max_length", ["名🙂"], ["abc"]),
    ("array", {"minLength": 2}, "min_length", ["[1,2]"], ["[[1, 2]]"]),
    ("object", {"maxLength": 1}, "max_length", ['{"a": [1, 2]}'], ['{"a": 1, "b": 2}']),
    ("integer", {"minimum": 0}, "minimum", ["0", "-0", "", str(HUGE)], ["-1", str(-HUGE)]),
    ("integer", {"maximum": 2**53}, "maximum", [str(2**53)], [str(2**53 + 1)]),
    ("integer", {"maximum": str(HUGE)}, "maximum", [str(HUGE)], [str(HUGE + 1)]),
    ("integer", {"exclusiveMinimum": 0}, "minimum", ["1"], ["0"]),
    ("number", {"maximum": 0.1}, "maximum", ["0.1", "1e-1", "-INF"], ["0.10000000000000000001", "INF", "NaN"]),
    ("number", {"exclusiveMaximum": "1.5"}, "maximum", ["1.49"], ["1.50"]),
    ("date", {"minimum": "2030-01-31"}, "minimum", ["2030-01-31"], ["2030-01-30"]),
    ("time", {"maximum": "12:00:00"}, "maximum", ["12:00:00"], ["12:00:01"]),
    (
        "datetime",
        {"maximum": "2030-01-31T10:00:00Z"},
        "maximum",
        ["2030-01-31T11:00:00+01:00"],
        ["2030-01-31T10:00:00-01:00"],
    ),
    ("year", {"minimum": 2000}, "minimum", ["2000"], ["1999"]),
    ("yearmonth", {"exclusiveMaximum": "2030-02"}, "maximum", ["2030-01"], ["2030-02", "2031-01"]),
    ("duration", {"maximum": "PT1H"}, "maximum", ["PT60M", "-P1D"], ["PT3601S", "P1D"]),
    ("string", {"pattern": "a|b"}, "pattern", ["a", "b", ""], ["ax", "xb", "a\n"]),
    ("string", {"pattern": "^[A-Z].$"}, "pattern", ["A名"], ["a1", "A12"]),
    (
        "object",
        {"jsonSchema": {"required": ["n"], "properties": {"n": {"type": "integer", "minimum": 1}}}},
        "json_schema",
        ['{"n": 1}'],
        ["{}", '{"n": 0}', '{"n": "1"}'],
    ),
    ("array", {"jsonSchema": {"items": {"type": "string"}}}, "json_schema", ['["a"]'], ["[1]"]),
]
CELLS = [
    *((keys, "type", good, bad) for keys, good, bad in TYPES),
    *(({"type": kind, "constraints": keys}, *rest) for kind, keys, *rest in CONSTRAINTS),
    ({"type": "string", "categories": ["a", "b"]}, "enum", ["a"], ["c"]),
    ({"type": "integer", "categories": [{"value": 1, "label": "one"}]}, "enum", ["1"], ["2"]),
    (
        {"type": "date", "format": "%d/%m/%Y", "constraints": {"minimum": "02/01/2030"}},
        "minimum",
        ["01/02/2030"],
        ["01/01/2030"],
    ),
    ({"type": "integer", "missingValues": ["-"]}, "type", ["-", "1"], [""]),
    (
        {"type": "integer", "missingValues": [{"value": "-99", "label": "refused"}], "constraints": {"minimum": 0}},
        "minimum",
        ["-99"],
        ["-98"],
    ),
    ({"type": "string", "missingValues": [], "constraints": {"required": True}}, "required", [""], []),
    (
        {"type": "number", "constraints": {"unique": True}},
        "unique",
        ["", "", "2", "0.1", "0.10000000000000000001"],
        ["1", "1.0", "10e-1", "0", "-0"],
    ),
    ({"type": "integer", "constraints": {"unique": True}}, "unique", [str(HUGE), str(HUGE + 1)], ["7", "007"]),
    (
        {"type": "datetime", "constraints": {"unique": True}},
        "unique",
        ["2030-01-31T11:00:00Z"],
        ["2030-01-31T10:00:00Z", "2030-01-31T11:00:00+01:00"],
    ),
]


@pytest.fixture(scope="module")
def cell_report(tmp_path_factory):
    ws = Workspace(tmp_path_factory.mktemp("cells"))
    tables = [
        table(f"t{number}", [{"name": "a", **keys}], csv_text([cell] for cell in ["a", *good, *bad]))
        for number, (keys, _, good, bad) in enumerate(CELLS)
    ]
    return validate(ws, package(ws, *tables))


@pytest.mark.parametrize("number", range(len(CELLS)), ids=[f"{keys['type']}-{rule}" for keys, rule, *_ in CELLS])
def test_cells(cell_report, number):
    _, rule, good, bad = CELLS[number]
    cells = [*good, *bad]
    own = issues(cell_report, f"t{number}")
    assert [(each["code"], each["message"] if each["row"] is None else cells[each["row"]]) for each in own] == [
        (f"schema.{rule}", cell) for cell in bad
    ]
    assert cell_report["metadata"]["rows"][f"t{number}"] == len(cells)


def test_values_are_read_as_their_fields_say(ws):
    cases = [
        ({"type": "number", "decimalChar": ",", "groupChar": "."}, "-1.234,5", -1234.5),
        ({"type": "number", "bareNumber": False}, "EUR -95.5 net", -95.5),
        ({"type": "integer"}, "9223372036854775807", 2**63 - 1),
        ({"type": "boolean", "trueValues": ["0"], "falseValues": ["1"]}, "0", True),
        ({"type": "date", "format": "%x"}, "01/02/69", "1969-01-02"),
        ({"type": "date", "format": "%d.%m.%y"}, "1.2.68", "2068-02-01"),
        ({"type": "date", "format": "%Y %j"}, "2024 60", "2024-02-29"),
        ({"type": "date", "format": "%A, %B %d %Y %%"}, "Thursday, January 31 2030 %", "2030-01-31"),
        ({"type": "time", "format": "%I:%M %p"}, "12:30 AM", "00:30:00"),
        ({"type": "time", "format": "%X"}, "13:14:15", "13:14:15"),
        ({"type": "list", "itemType": "integer"}, "1,2", [1, 2]),
        ({"type": "any"}, "007", "007"),
        ({}, "007", "007"),
    ]
    fields = [{"name": f"c{number}", **keys} for number, (keys, _, _) in enumerate(cases)]
    text = csv_text([[each["name"] for each in fields], [cell for _, cell, _ in cases]])
    assert query(ws, package(ws, table("t", fields, text)), "FROM t") == [[value for _, _, value in cases]]


def test_every_constraint_of_a_cell_is_applied(ws):
    strict = field("a", constraints={"minLength": 3, "pattern": "[0-9]+", "enum": ["123"]})
    report = validate(ws, package(ws, table("t", [strict], "a\nx\n")))
    assert codes(report) == ["schema.enum", "schema.min_length", "schema.pattern"]


@pytest.mark.parametrize(
    "keys",
    [
        {"type": "colour"},
        {"constraints": {"pattern": "("}},
        {"constraints": {"pattern": r"\i\c*"}},
        {"constraints": {"multipleOf": 2}},
        {"type": "integer", "constraints": {"minimum": "low"}},
        {"type": "boolean", "constraints": {"minLength": 9}},
    ],
    ids=str,
)
def test_a_rule_that_cannot_be_applied_is_reported_and_hides_nothing(ws, keys):
    folder = package(ws, table("t", [field("a") | keys, field("b", "integer")], "a,b\n1,x\n"))
    first, second = found(validate(ws, folder))
    assert (first[0], first[2]) in [
        (code, None) for code in ["structural.descriptor", "structural.not_checked", "schema.pattern"]
    ]
    assert second == ("schema.type", "b", 2)


def test_missing_values_of_a_field_replace_those_of_the_schema(ws):
    fields = [field("a", "integer"), field("b", "integer", missingValues=["-"])]
    folder = package(ws, table("t", fields, "a,b\nNA,-\n-,NA\n,1\n", {"missingValues": ["NA"]}))
    assert found(validate(ws, folder)) == [("schema.type", "a", 3), ("schema.type", "b", 3), ("schema.type", "a", 4)]


HEADERS = {"same": "a,b", "swapped": "b,a", "more": "a,b,c", "fewer": "a", "mixed": "a,c", "other": "c,d"}
FAULTS = {
    "exact": {"swapped": "order", "more": "+c", "fewer": "-b", "mixed": "+c -b", "other": "+c +d -a -b"},
    "equal": {"more": "+c", "fewer": "-b", "mixed": "+c -b", "other": "+c +d -a -b"},
    "subset": {"fewer": "-b", "mixed": "-b", "other": "-a -b"},
    "superset": {"more": "+c", "mixed": "+c", "other": "+c +d"},
    "partial": {"other": "-a -b"},
}


@pytest.mark.parametrize("by_flag", [False, True])
@pytest.mark.parametrize("rule", FAULTS)
def test_fields_match(ws, rule, by_flag):
    schema = {"fieldsMatch": "equal" if by_flag else rule}
    fields = [field("a", "integer"), field("b")]
    tables = [table(name, fields, f"{h}\n{h.translate({97: '1', 99: '2'})}\n", schema) for name, h in HEADERS.items()]
    report = validate(ws, package(ws, *tables), *(["--fields-match", rule] if by_flag else []))
    signs = {"structural.extra_column": "+", "structural.missing_column": "-", "structural.column_order": "order"}
    faults = {
        name: " ".join(sorted(signs.get(code, code) + (column or "") for code, column, _ in found(report, name)))
        for name in HEADERS
    }
    assert {name: text for name, text in faults.items() if text} == FAULTS[rule]


def test_a_required_column_is_never_optional(ws):
    fields = [field("a"), field("b", constraints={"required": True}), field("c")]
    folder = package(ws, table("t", fields, "a\nx\n", {"fieldsMatch": "superset", "primaryKey": "c"}))
    assert found(validate(ws, folder)) == [("structural.missing_column", "b", 1), ("structural.missing_column", "c", 1)]


PAIR = [field("a", "integer"), field("b")]


def places(report, name):
    return [(code.split(".")[1], line) for code, _, line in found(report, name)]


def test_primary_and_unique_keys(ws):
    folder = package(
        ws,
        table("single", PAIR, "a,b\n1,x\n2,x\n01,y\n,z\nbad,z\nbad,z\n", {"primaryKey": "a"}),
        table("pair", PAIR, "a,b\n1,1x\n11,x\n1,y\n1,1x\n", {"primaryKey": ["a", "b"]}),
        table("nulls", PAIR, "a,b\n1,\n1,\n2,x\n2,x\n", {"uniqueKeys": [["a", "b"]]}),
        table("commas", [field("a"), field("b")], 'a,b\n"x,y",z\nx,"y,z"\n', {"primaryKey": ["a", "b"]}),
    )
    report = validate(ws, folder)
    assert places(report, "single") == [
        ("primary_key", 2),
        ("primary_key", 4),
        ("required", 5),
        ("type", 6),
        ("type", 7),
    ]
    assert places(report, "pair") == [("primary_key", 2), ("primary_key", 5)]
    assert places(report, "nulls") == [("unique_key", 4), ("unique_key", 5)]
    assert places(report, "commas") == []
    assert (issues(report, "pair")[0]["column"], issues(report, "pair")[0]["extra"]["value"]) == (None, ["1", "1x"])


def refers(fields, target_fields, **reference):
    return {"foreignKeys": [{"fields": fields, "reference": {"fields": target_fields, **reference}}]}


def test_foreign_keys(ws):
    tree, text = [field("id", "integer"), field("up", "integer")], "id,up\n1,2\n2,\n3,4\n"
    needed = [field("a", "integer", constraints={"required": True}), field("b")]
    folder = package(
        ws,
        table("single", PAIR, "a,b\n01,x\n3,x\n,x\nbad,x\n", refers("a", "a", resource="target")),
        table("pair", PAIR, "a,b\n1,x\n1,y\n9,\n", refers(["a", "b"], ["a", "b"], resource="target")),
        table("real", [field("a", "number")], "a\n1.0\n1.5\n", refers("a", "a", resource="target")),
        table("needed", needed, "a,b\n,x\n", refers("a", "a", resource="target")),
        table("own", tree, text, refers(["up"], ["id"])),
        table("own_v1", tree, text, refers("up", "id", resource="")),
        table("astray", PAIR, "a,b\n1,x\n", refers("a", "c", resource="target")),
        table("target", PAIR, "a,b\n1,x\n2,y\n"),
    )
    report = validate(ws, folder)
    assert places(report, "single") == [("missing_target", 3), ("type", 5)]
    assert places(report, "pair") == places(report, "real") == [("missing_target", 3)]
    assert places(report, "needed") == [("null_in_required_fk", 2), ("required", 2)]
    assert places(report, "own") == places(report, "own_v1") == [("missing_target", 4)]
    assert codes(report, "astray") == ["fk.target_field_missing"]
    extra = issues(report, "pair")[0]["extra"]
    assert (extra["target_table"], extra["target_field"], extra["value"]) == ("target", "a,b", ["1", "y"])
    assert codes(validate(ws, folder, "--table", "pair")) == ["fk.unverifiable"]
    ws.run("package", "validate", folder, "--table", "pair", "--strict", code=1)


@pytest.mark.slow
def test_keys_that_outgrow_memory_give_the_same_findings(ws):
    rows = 500_000
    name = "customer-{:040}".format
    lines = [f"{i},{name(i)},{name(i + 1)}\n" for i in range(rows)]
    lines[400_000] = f"7,{name(7)},{name(0)}\n"
    schema = {"primaryKey": "id", "uniqueKeys": [["id", "name"]], **refers("next", "name")}
    fields = [field("id", "integer"), field("name", constraints={"unique": True}), field("next")]
    folder = package(ws, table("t", fields, "id,name,next\n" + "".join(lines), schema))
    roomy = validate(ws, folder, "--failures", ws.inputs / "roomy.parquet")
    tight = validate(ws, folder, "--failures", ws.inputs / "tight.parquet", "--memory-limit", "64MB")
    repeats = ["primary_key", "unique", "unique_key"]
    assert places(roomy, "t") == [
        *((code, 9) for code in repeats),
        ("missing_target", 400_001),
        *((code, 400_002) for code in repeats),
        ("missing_target", rows + 1),
    ]
    assert (tight["issues"], counts(tight)) == (roomy["issues"], counts(roomy))
    assert pq.read_table(ws.inputs / "tight.parquet") == pq.read_table(ws.inputs / "roomy.parquet")
