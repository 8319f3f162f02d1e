"""Builds data packages, and reads what `stipule package` says of them."""

import csv
import io
import json
import zipfile

VERSION_2 = "https://datapackage.org/profiles/2.0/datapackage.json"


def field(name, kind="string", **keys):
    return {"name": name, "type": kind, **keys}


def table(name, fields, content, schema=(), **keys):
    """A resource. `content` is that of its file, or None if the file is absent or saved by other means."""
    return {"name": name, "path": f"{name}.csv", "schema": {"fields": fields, **dict(schema)}, "_": content, **keys}


def csv_text(rows):
    """Every cell is quoted, so that no row is blank."""
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(rows)
    return text.getvalue()


def zipped(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def save(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        content = json.dumps(content) if isinstance(content, dict | list) else content
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def package(ws, *resources, files=(), folder="shop", version=2, **keys):
    """Saves a package among the workspace's inputs, and returns its folder."""
    contents = {entry["path"]: entry["_"] for entry in resources if entry.get("_") is not None}
    entries = [{key: value for key, value in entry.items() if key != "_"} for entry in resources]
    descriptor = {**({"$schema": VERSION_2} if version == 2 else {}), "name": "shop", **keys, "resources": entries}
    return save(ws.inputs / folder, {"datapackage.json": descriptor, **contents, **dict(files)})


def descriptor_of(folder):
    return json.loads((folder / "datapackage.json").read_text())


def validate(ws, source, *flags):
    """The report, whose verdict must be the exit code's."""
    outcome = ws.run("package", "validate", source, "--json", *flags, code=(0, 1, 2))
    assert "summary" in outcome.json, outcome.err
    expected = {"invalid": 1, "unchecked": 2, "no_schema": 0, "valid": 0}[outcome.json["metadata"]["verdict"]]
    assert (expected == 1) == (outcome.json["summary"]["error"] > 0)
    assert outcome.code == expected
    return outcome.json


def issues(report, name=None):
    """The errors and warnings, of one table or of all, bar those that sum up others."""
    return [
        issue
        for issue in report["issues"]
        if issue["severity"] != "info" and "total_violations" not in issue["extra"] and name in (None, issue["table"])
    ]


def found(report, name=None):
    """Each as (code, column, line), by line."""
    places = [(issue["code"], issue["column"], issue["extra"].get("line")) for issue in issues(report, name)]
    return sorted(places, key=lambda place: (place[2] or 0, place[0], place[1] or ""))


def codes(report, name=None):
    return sorted(issue["code"] for issue in issues(report, name))


def counts(report):
    return {(rule["table"], rule["column"], rule["code"]): rule["count"] for rule in report["metadata"]["counts"]}


def query(ws, source, sql, *flags):
    return ws.run("package", "query", source, sql, "--format", "json", *flags).rows
