"""Runs `stipule import`, and sets the rows that it rejects beside those that `package validate` does."""

import json
from collections import Counter, defaultdict
from functools import cache

import pyarrow.parquet as pq
import yaml

import stipule
from stipule import _native
from support import json_lines

ANYONE = stipule.Caller("ada", "work", "")
EXCLUDE = "--load", "--on-violation", "exclude", "--excluded", "rejects"


def run_import(ws, source, *flags, code=0):
    """The report, with its tables by name."""
    report = ws.run("import", source, "--out", "contracts", "--json", *flags, code=code).json
    return report | {"tables": {table["table"]: table for table in report["tables"]}}


def document_of(table):
    return yaml.safe_load(table["document"])


def exprs(table):
    return {rule["id"]: rule.get("expr") for rule in document_of(table).get("rules", [])}


def is_listed(holder, *words):
    return any(all(word in line for word in words) for line in holder["left_behind"])


def invalid_rows(ws, source, *flags):
    """For each table, the codes of each row that `package validate` finds an error in."""
    failures = ws.inputs / "failures.parquet"
    ws.run("package", "validate", source, "--failures", failures, *flags, code=(0, 1))
    rows = defaultdict(lambda: defaultdict(set))
    for failure in pq.read_table(failures).to_pylist():
        if failure["severity"] == "error" and failure["row"] is not None:
            rows[failure["table"]][failure["row"]].add(failure["code"])
    return rows


def rejected_by_rule(ws, table):
    """Each row that was set aside, typed or not."""
    rows = []
    for path in (ws.root / name for name in table["excluded"]):
        rows += pq.read_table(path).to_pylist() if path.suffix == ".parquet" else json_lines(path.read_text())
    return rows


@cache
def source_rows(source, name):
    """As the package's own reader gives them, with a null for a cell that does not parse."""
    frame = _native.Package(source, {}).table(name)
    names = [column[0] for column in frame.columns()]
    return stipule.Rows(frame.numbered(names, "_position").rows()).read_all().sort_by("_position")


def stored_rows(ws, table):
    return stipule.Engine(ws.root).view(table["contract"], ANYONE).read_all()


def with_orphans(source, report, rejected):
    """Adds the rows whose parent row is rejected, which a load must set aside too."""
    links = []
    for name, table in report["tables"].items():
        for key in document_of(table).get("keys", {}).get("foreign", []) if table["write"] else []:
            parent = next(each for each in report["tables"].values() if each["contract"] == key["references"])["table"]
            if not set(key["columns"]) <= set(source_rows(source, name).column_names):
                continue
            own, theirs = (
                list(zip(*source_rows(source, of).select(columns).to_pydict().values(), strict=True))
                for of, columns in ((name, key["columns"]), (parent, key["to"]))
            )
            links.append((name, own, parent, theirs))
    rejected = {name: set(rejected.get(name, ())) for name in report["tables"]}
    while True:
        before = sum(map(len, rejected.values()))
        for name, own, parent, theirs in links:
            kept = {key for row, key in enumerate(theirs) if row not in rejected[parent]}
            rejected[name] |= {row for row, key in enumerate(own) if None not in key and key not in kept}
        if sum(map(len, rejected.values())) == before:
            return rejected


def assert_same_rows_rejected(ws, source, report, rejected):
    """What is stored is the package's rows, value for value, bar the rejected ones; and each of those is set aside."""
    for name, table in report["tables"].items():
        if not table["write"]:
            continue
        given, stored = source_rows(source, name), stored_rows(ws, table)
        kept = given.filter([row not in rejected.get(name, ()) for row in range(len(given))]) if len(given) else given
        counts = len(stored), len(rejected_by_rule(ws, table))
        assert counts == (len(kept), len(given) - len(kept)), (name, counts, len(kept))
        # Times of day, durations and JSON are text in a contract, and have types of their own in a package's query.
        alike = [column.name for column in stored.schema if column in list(kept.schema)]
        if not stored.select(alike).equals(kept.select(alike)):
            spelt = [
                Counter(json.dumps(row, default=str) for row in of.select(alike).to_pylist()) for of in (stored, kept)
            ]
            assert spelt[0] == spelt[1], name
