"""Published packages: the findings beside frictionless's, and round trips through every format."""

import csv
import json
import math
import zipfile
from collections import defaultdict
from datetime import time
from decimal import Decimal

import duckdb
import frictionless
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from support.corpus import CORPUS, needs_corpus
from support.packages import codes, descriptor_of, issues, validate

PACKAGES = CORPUS / "packages"
pytestmark = [pytest.mark.slow, needs_corpus]

LARGE = "etn-demer"
VALID = """
    camtrap-dp countries-and-currencies cpi dac-and-crs-code-lists fpy-compression fpy-inline-constraints
    fpy-inline-integrity fpy-inline-types fpy-invalid fpy-multipart fpy-semicolon-timezone fpy-valid-fk geo-location-fk
    geopoint-array gold-prices language-codes text-file units-and-prefixes
""".split()  # noqa: SIM905
INVALID = """
    co2-ppm country-codes fpy-no-header fpy-number-formats fr-number-marks fr-types gmns-arlington
    gmns-arlington-errors gmns-freeway-interchange gmns-lima oemof-foreignkeys
""".split()  # noqa: SIM905

KINDS = {
    "type-error": ["schema.type"],
    "constraint-error": [
        f"schema.{rule}" for rule in ["required", "enum", "minimum", "maximum", "min_length", "max_length", "pattern"]
    ],
    "unique-error": ["schema.unique"],
    "primary-key": ["schema.primary_key"],
    "foreign-key": ["fk.missing_target"],
    "blank-row": ["structural.blank_row"],
    "extra-cell": ["structural.extra_cell"],
    "missing-cell": ["structural.missing_cell"],
    "extra-label": ["structural.extra_column"],
    "missing-label": ["structural.missing_column"],
    "hash-count": ["structural.hash"],
}
KIND_OF_CODE = {code: kind for kind, own in KINDS.items() for code in own}
# Of a whole record or file: the two tools name a field in these, or not, by habits of their own.
WITHOUT_FIELD = {"primary-key", "blank-row", "extra-cell", "hash-count"}

OURS, THEIRS = "only stipule", "only frictionless"

# Each reason for a difference: who reports it, and why.
FIRST_REPEAT = (OURS, "Uniqueness is a property of the table, so the first of the equal rows breaks it too.")
CATEGORIES = (OURS, "A value must be one of its field's `categories`; frictionless does not read that key.")
INFINITY = (OURS, "A number's special values are NaN, INF and -INF; `Infinity` is none of them.")
BLANK_KEY = (THEIRS, "A blank line is no row of the table, so it has no key; both report the line as blank.")
HEADER_MOVED = "The header is row 1 unless the dialect says otherwise; frictionless takes the wider row 2 for it."
NO_EFFECT = (OURS, "Keys are `primaryKey` and `foreignKeys` in the schema. A misspelt or misplaced one is not run.")
LICENCE = (OURS, "A licence needs `name` or `path`. frictionless stops at this, so it is given no metadata.")
NO_TARGET_FIELDS = (OURS, "`reference.fields` is required. frictionless stops at this, so it is not given the key.")
ABSENT_TARGET = (OURS, "The key's target is an absent table. frictionless stops at this, so it is not given the key.")
REMOTE_PROFILE = (OURS, "A package must keep its profile, which is remote: neither fetches it here, and stipule warns.")

# By package: the reason, the kind of finding, and its lines in each table or column. Line 0 is the table as a whole.
DIFFERENCES = {
    "camtrap-dp": [
        (REMOTE_PROFILE, "structural.not_checked", {"": "0"}),
    ],
    "co2-ppm": [
        ((OURS, HEADER_MOVED), "extra-cell", {"co2-mm-gl": "568 from 2 to 569"}),
        ((THEIRS, HEADER_MOVED), "extra-label", {"co2-mm-gl.0.09": "0", "co2-mm-gl.335.92": "0"}),
        (
            (THEIRS, HEADER_MOVED),
            "incorrect-label",
            {f"co2-mm-gl.{name}": "0" for name in ["Date", "Decimal Date", "Average", "Trend"]},
        ),
    ],
    "countries-and-currencies": [
        (NO_EFFECT, "structural.not_checked", {"countries-using-usd-and-gbp": "0", "currencies": "0"})
    ],
    "country-codes": [
        (FIRST_REPEAT, "unique-error", {f"country-codes.{name}": "65 158 202 250"})
        for name in ["Geoname ID", "ISO3166-1-Alpha-2", "ISO3166-1-Alpha-3", "M49"]
    ],
    "fpy-invalid": [(BLANK_KEY, "primary-key", {"data": "3"})],
    "fpy-number-formats": [(FIRST_REPEAT, "unique-error", {"number-test.unique": "6"})],
    "geo-location-fk": [
        (LICENCE, "structural.descriptor", {"": "0", "offices": "0"}),
        (NO_EFFECT, "structural.not_checked", {"gazetteer": "0", "offices": "0"}),
    ],
    "geopoint-array": [
        (LICENCE, "structural.descriptor", {"": "0", "offices": "0"}),
        (NO_EFFECT, "structural.not_checked", {"offices": "0"}),
    ],
    "gmns-arlington": [(FIRST_REPEAT, "primary-key", {"zone": "2"})],
    "gmns-arlington-errors": [
        (BLANK_KEY, "primary-key", {"signal_timing_plan": "6"}),
        (
            CATEGORIES,
            "constraint-error",
            {
                "lane.r_barrier": "10",
                "link.bike_facility": "2 3 6 7 14 15",
                "link.ped_facility": "2 3 14 15",
                "movement.ctrl_type": "2",
            },
        ),
    ],
    "gmns-lima": [
        (CATEGORIES, "constraint-error", {"movement.type": "35 from 1757 to 9305"}),
        (ABSENT_TARGET, "fk.unverifiable", {"node.zone_id": "0"}),
    ],
    "oemof-foreignkeys": [
        (NO_TARGET_FIELDS, "structural.descriptor", {"component": "0"}),
        (INFINITY, "type-error", {"component.amount": "2", "component.capacity": "3"}),
    ],
    "units-and-prefixes": [(NO_EFFECT, "structural.not_checked", {"unit-prefixes": "0", "units": "0"})],
}


def is_remote(value):
    return isinstance(value, str) and "://" in value


def descriptor_for_frictionless(folder):
    """Without what would make it use the network, or stop before it has read the data."""
    resources = []
    for entry in descriptor_of(folder)["resources"]:
        keys = ["name", "path", "data", "format", "encoding", "compression", "dialect", "schema", "hash", "bytes"]
        entry = {key: entry[key] for key in keys if key in entry}
        paths = entry["path"] if isinstance(entry.get("path"), list) else [entry.get("path")]
        if "data" not in entry and not all((folder / path).is_file() for path in paths):
            continue
        for key in ["schema", "dialect"]:
            assert not is_remote(entry.get(key))
            if isinstance(entry.get(key), str):
                entry[key] = json.loads((folder / entry[key]).read_text())
            entry.get(key, {}).pop("$schema", None)
        resources.append(entry)
    names = {"", *(entry["name"] for entry in resources)}
    for schema in (entry["schema"] for entry in resources if "foreignKeys" in entry.get("schema", {})):
        schema["foreignKeys"] = [
            key
            for key in schema["foreignKeys"]
            if key["reference"].get("resource", "") in names and "fields" in key["reference"]
        ]
    return {"resources": resources}


def open_in_frictionless(folder):
    return frictionless.Package.from_descriptor(descriptor_for_frictionless(folder), basepath=str(folder))


def first_lines(path):
    """The line on which each record starts; frictionless counts records."""
    with path.open(newline="", encoding="utf-8") as file:
        reader = csv.reader(file)
        return [None, 1, *(reader.line_num + 1 for _ in reader)]


def their_findings(folder):
    # It takes half a minute over the large table, and finds nothing there.
    report = open_in_frictionless(folder).validate(
        limit_errors=10**7, limit_rows=2000 if folder.name == LARGE else None
    )
    assert report.errors == []
    findings = set()
    for task in report.tasks:
        lines = first_lines(folder / task.place) if any(hasattr(each, "row_number") for each in task.errors) else []
        for error in task.errors:
            name = getattr(error, "field_name", "") or ",".join(getattr(error, "field_names", []))
            name = error.label if error.type == "extra-label" else name
            line = lines[error.row_number] if hasattr(error, "row_number") else 0
            findings.add((error.type, task.name, "" if error.type in WITHOUT_FIELD else name, line))
    return findings


def our_findings(report, failures):
    of_rows = {rule["code"] for rule in report["metadata"]["counts"]}
    rows = pq.read_table(failures).to_pylist()
    assert len(rows) == sum(rule["count"] for rule in report["metadata"]["counts"])
    rows += [{**issue, "line": 0} for issue in issues(report) if issue["code"] not in of_rows]
    findings = set()
    for row in rows:
        kind = KIND_OF_CODE.get(row["code"], row["code"])
        kind = "byte-count" if kind == "hash-count" and " bytes" in row["message"] else kind
        name = "" if kind in WITHOUT_FIELD else row["column"] or ""
        findings.add((kind, row["table"] or "", name, row["line"] or 0))
    return findings


def grouped(who, findings):
    lines = defaultdict(list)
    for kind, name, column, line in sorted(findings):
        lines[who, kind, f"{name}.{column}".strip(".")].append(line)
    return {
        (*key, " ".join(map(str, own)) if len(own) <= 8 else f"{len(own)} from {own[0]} to {own[-1]}")
        for key, own in lines.items()
    }


def test_every_package_is_covered():
    assert sorted(path.name for path in PACKAGES.iterdir()) == sorted([*VALID, *INVALID, LARGE])
    assert len([*VALID, *INVALID, LARGE]) == 30


@pytest.mark.parametrize("name", sorted([*VALID, *INVALID, LARGE]))
def test_findings_differ_from_frictionless_only_as_listed(ws, name):
    failures = ws.inputs / "failures.parquet"
    report = validate(ws, PACKAGES / name, "--failures", failures)
    ours, theirs = our_findings(report, failures), their_findings(PACKAGES / name)
    listed = {
        (who, kind, place, lines)
        for (who, _reason), kind, places in DIFFERENCES.get(name, [])
        for place, lines in places.items()
    }
    assert grouped(OURS, ours - theirs) | grouped(THEIRS, theirs - ours) == listed
    assert (report["summary"]["error"] == 0) == (name not in INVALID)


def comparable(value):
    if isinstance(value, Decimal | float):
        return "NaN" if math.isnan(value) else float(value)
    # Equal instants are equal whatever their zones, but a time of day must keep its own.
    return (value, value.utcoffset()) if isinstance(value, time) else value


def typed_tables(folder):
    """Each table's fields and rows, as frictionless reads them. A blank row is no row."""
    tables = {}
    for resource in open_in_frictionless(folder).resources:
        if resource.type == "table":
            rows = [row.to_list() for row in resource.read_rows() if any(cell != "" for cell in row.cells)]
            tables[resource.name] = (resource.schema.fields, [list(map(comparable, row)) for row in rows])
    return tables


def cells_of(tables):
    return {name: ([each.name for each in fields], rows) for name, (fields, rows) in tables.items()}


def stored_rows(stored, fields):
    """A type that the format lacks is stored as the field's text."""

    def typed(value, own):
        is_text = isinstance(value, str) and own.type not in ("string", "any")
        return comparable(own.read_cell(value)[0] if is_text else value)

    assert stored.column_names == [each.name for each in fields]
    return [[typed(value, own) for value, own in zip(row.values(), fields, strict=True)] for row in stored.to_pylist()]


def stored_table(dest, kind, name):
    if kind == "parquet":
        return pq.read_table(dest / next(e["path"] for e in descriptor_of(dest)["resources"] if e["name"] == name))
    with duckdb.connect(dest, read_only=True, config={"threads": 1}) as database:
        return pa.table(database.sql(f'FROM "{name}"'))


def convert(ws, source, kind, stem):
    dest = ws.inputs / (f"{stem}.{kind}" if kind in ("duckdb", "zip") else stem)
    ws.run("package", "convert", source, dest, "--format", kind)
    report = validate(ws, dest)
    assert report["summary"]["error"] == 0, codes(report)
    return dest


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", VALID)
def test_a_valid_package_survives_each_format(ws, name):
    original = typed_tables(PACKAGES / name)
    direct = convert(ws, PACKAGES / name, "csv", "direct")
    assert cells_of(typed_tables(direct)) == cells_of(original)
    for kind in ["csv", "parquet", "duckdb", "zip"]:
        dest = direct if kind == "csv" else convert(ws, PACKAGES / name, kind, f"as-{kind}")
        if kind == "zip":
            with zipfile.ZipFile(dest) as archive:
                assert {path.name: path.read_bytes() for path in direct.glob("*.csv")}.items() <= {
                    member: archive.read(member) for member in archive.namelist()
                }.items()
        elif kind != "csv":
            for own, (fields, rows) in original.items():
                assert stored_rows(stored_table(dest, kind, own), fields) == rows, (kind, own)
        back = convert(ws, dest, "csv", f"from-{kind}")
        if contents(back) != contents(direct):
            assert cells_of(typed_tables(back)) == cells_of(original), kind


def arrow_table(folder, entry):
    kinds = {
        "integer": pa.int64(),
        "number": pa.float64(),
        "boolean": pa.bool_(),
        "datetime": pa.timestamp("us", "UTC"),
    }
    options = pa.csv.ConvertOptions(
        column_types={each["name"]: kinds.get(each["type"], pa.string()) for each in entry["schema"]["fields"]},
        null_values=entry["schema"].get("missingValues", [""]),
        strings_can_be_null=True,
    )
    return pa.csv.read_csv(folder / entry["path"], None, pa.csv.ParseOptions(newlines_in_values=True), options)


def test_the_large_package_survives_every_format_in_turn(ws):
    source = PACKAGES / LARGE
    original = {entry["name"]: arrow_table(source, entry) for entry in descriptor_for_frictionless(source)["resources"]}
    assert sum(each.num_rows for each in original.values()) == 237_041
    for kind in ["parquet", "duckdb", "zip", "csv"]:
        source = convert(ws, source, kind, f"as-{kind}")
    for entry in descriptor_of(source)["resources"]:
        assert arrow_table(source, entry).equals(original.pop(entry["name"])), entry["name"]
    assert original == {}
