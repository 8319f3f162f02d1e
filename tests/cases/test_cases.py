"""Runs the behaviour tests in cases/*.yaml through the command line. A new case needs no code.

A file has `cases`, a list, and optionally `shared`, whose keys every case in the file starts from.
A case has a `name`, and says what there is:

    columns   Column name to type, spelt as in a contract. Also: dictionary, float16, time, struct<name: type>,
              timestamp[unit, zone].
    rows      A list of rows, each a list. Timestamps, dates and decimals are text; durations are numbers.
    contract  Keys of the contract. The defaults: named `t`, version 1, bound to data/t/, every column exposed.
              A key set to null is left out. Or the whole document, as text.
    rules     Short for `rules` in `contract`.
    parents   Contracts to register first, with the same defaults. One that `inherits` has no default binding or
              columns.
    caller    Keys of the caller's file. The defaults: id `ada`, tenant `acme`, purpose `work`.

and what is expected, in any of these ways:

    diagnostics  The codes with which the contract is refused, as `Code` or `Code rule_id`, in any order.
    faults       Expression to code. Each becomes a rule like `as` (an admit by default), and must be refused so.
    warnings     The codes of the lints.
    values       A list of [type, expression, its value in each row]. Each becomes a transform. A bool that reads no
                 `ctx` also becomes an assert, which must fail wherever the value is not true.
    verdict      Keys that the verdict of `validate` must have. It runs before the queries.
    queries      A list. Each has `sql` (by default, all of `t` ordered by its first column), optionally `caller` and
                 `flags`, and one of `rows`, `column` (the rows of a one-column result), `refused` (exit 1) and
                 `error` (exit 2); the last two give text of the message. `note` is text on standard error.
    refused      Text of a message to the SQL statements that must be refused with it.
    errors       The same, for exit code 2.

Rows are written with `--on-violation warn`. Every query runs with stored calculations on and off.
Results are read as `--format json` and compared with their types, so 1, 1.0 and true all differ.
"""

import json
import re
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest
import yaml

from support import contract, rule

KEYS = {"name", "columns", "rows", "contract", "rules", "parents", "caller", "as"}
EXPECTATIONS = {"diagnostics", "faults", "warnings", "values", "verdict", "queries", "refused", "errors"}
QUERY_KEYS = {"sql", "caller", "flags", "note"}
ANSWERS = {"rows", "column", "refused", "error"}
NAMED_TYPES = {
    "bytes": pa.binary(),
    "date": pa.date32(),
    "dictionary": pa.dictionary(pa.int32(), pa.string()),
    "duration": pa.duration("us"),
    "time": pa.time64("us"),
    "timestamp": pa.timestamp("us", "UTC"),
}


class Loader(yaml.SafeLoader):
    """Leaves dates and times as text."""


Loader.add_constructor("tag:yaml.org,2002:timestamp", Loader.construct_scalar)


def load_cases():
    for path in sorted(Path(__file__).parent.glob("*.yaml")):
        content = yaml.load(path.read_text(encoding="utf-8"), Loader)
        for case in content["cases"]:
            yield pytest.param({**content.get("shared", {}), **case}, id=f"{path.stem}: {case['name']}")


def arrow_type(name):
    if found := re.fullmatch(r"list<(.+)>", name):
        return pa.list_(arrow_type(found[1]))
    if found := re.fullmatch(r"fixed_size_list<(\w+), (\d+)>", name):
        return pa.list_(arrow_type(found[1]), int(found[2]))
    if found := re.fullmatch(r"struct<(\w+): (.+)>", name):
        return pa.struct({found[1]: arrow_type(found[2])})
    if found := re.fullmatch(r"decimal\((\d+),(\d+)\)", name):
        return pa.decimal128(int(found[1]), int(found[2]))
    if found := re.fullmatch(r"timestamp\[(\w+)(?:, (.+))?\]", name):
        return pa.timestamp(found[1], found[2] or "UTC")
    return NAMED_TYPES.get(name) or pa.type_for_alias(name)


def arrow_column(values, kind):
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return pa.array(values, pa.string()).cast(kind)
    if pa.types.is_decimal(kind):
        values = [None if value is None else Decimal(value) for value in values]
    return pa.array(values, kind)


def document_of(keys, columns):
    if isinstance(keys, str):
        return keys
    defaults = {"contract": "t", "version": 1} if "inherits" in keys else contract(columns)
    return {key: value for key, value in {**defaults, **keys}.items() if value is not None}


def same(found, expected):
    assert json.dumps(found, sort_keys=True, indent=1) == json.dumps(expected, sort_keys=True, indent=1)


class Case:
    def __init__(self, ws, case):
        self.ws, self.case = ws, case
        self.values = {f"v{i}": entry for i, entry in enumerate(case.get("values", []))}
        self.faults = {f"f{i}": entry for i, entry in enumerate(case.get("faults", {}).items())}
        self.as_asserts = {
            name: (expr, expected)
            for name, (kind, expr, expected) in self.values.items()
            if kind == "bool" and "ctx." not in expr
        }
        self.sample = ws.parquet(self.table())
        self.document = self.make_document()

    def table(self):
        rows, columns = self.case.get("rows", []), self.case["columns"]
        assert all(len(row) == len(columns) for row in rows)
        table = {
            name: arrow_column([row[i] for row in rows], arrow_type(kind))
            for i, (name, kind) in enumerate(columns.items())
        }
        if self.values:
            # A contract cannot add a column, so each transform needs one to replace.
            table |= {name: pa.array(range(len(rows))) for name in ["position", *self.values]}
        return table

    def make_document(self):
        document = document_of(self.case.get("contract", {}), self.case["columns"])
        rules = list(self.case.get("rules", []))
        rules += [
            {"id": name, "op": "admit", "expr": expr, **self.case.get("as", {})}
            for name, (expr, _) in self.faults.items()
        ]
        rules += [rule(name, "transform", expr, column=name) for name, (_, expr, _) in self.values.items()]
        rules += [
            rule(f"{name}_holds", "assert", expr, on_fail="report") for name, (expr, _) in self.as_asserts.items()
        ]
        if rules:
            document["rules"] = rules
        if self.values:
            kinds = {"position": "int64"} | {name: kind for name, (kind, _, _) in self.values.items()}
            document["expose"] = contract(kinds)["expose"]
        return document

    def check_diagnostics(self):
        error = self.ws.register(self.document, self.sample, "--json", code=2).json["error"]
        assert error["kind"] == "Compile"
        found = error["diagnostics"]
        if self.faults:
            by_rule = {
                expr: [d["code"] for d in found if d.get("rule") == name] for name, (expr, _) in self.faults.items()
            }
            assert by_rule == {expr: [code] for expr, code in self.faults.values()}
            assert len(found) == len(self.faults)
        else:
            with_rules = any(" " in entry for entry in self.case["diagnostics"])
            codes = [f"{d['code']} {d['rule']}" if with_rules and d.get("rule") else d["code"] for d in found]
            assert sorted(codes) == sorted(self.case["diagnostics"]), error["message"]

    def check_warnings(self):
        outcome = self.ws.register(self.document, self.sample, "--json")
        assert sorted(warning["code"] for warning in outcome.json["warnings"]) == sorted(self.case["warnings"])

    def query(self, sql, caller=None, flags=(), code=0):
        keys = {"id": "ada", "tenant": "acme", "purpose": "work", **self.case.get("caller", {}), **(caller or {})}
        arguments = ["query", "--format", "json", "--caller", self.ws.document(keys), *flags]
        return [self.ws.run(*arguments, *stored, "--", sql, code=code) for stored in ([], ["--no-stored"])]

    def check_values(self, report):
        labels = [f"{name}: {expr}" for name, (_, expr, _) in self.values.items()]
        expected = dict(zip(labels, (values for _, _, values in self.values.values()), strict=True))
        for outcome in self.query("SELECT * EXCLUDE (position) FROM t ORDER BY position"):
            found = dict(zip(labels, map(list, zip(*outcome.rows, strict=True)), strict=True))
            wrong = {
                label: (found[label], expected[label])
                for label in labels
                if repr(found[label]) != repr(expected[label])
            }
            assert not wrong, "\n".join(f"{label} gave {got}, not {wanted}" for label, (got, wanted) in wrong.items())
        failures = report["verdict"]["failures"]
        assert {expr: failures[f"{name}_holds"] for name, (expr, _) in self.as_asserts.items()} == {
            expr: sum(value is not True for value in values) for expr, values in self.as_asserts.values()
        }

    def check_verdict(self):
        expected = self.case["verdict"]
        verdict = self.ws.validate(self.name, code=0 if expected.get("valid", True) else 1)
        same({key: verdict[key] for key in expected}, expected)

    @property
    def name(self):
        return "t" if isinstance(self.document, str) else self.document["contract"]

    def check_query(self, query):
        (answer,) = query.keys() - QUERY_KEYS
        assert answer in ANSWERS
        sql = query.get("sql", f'SELECT * FROM "{self.name}" ORDER BY 1')
        code = {"refused": 1, "error": 2}.get(answer, 0)
        for outcome in self.query(sql, query.get("caller"), query.get("flags", ()), code):
            assert query.get("note", "") in outcome.err
            if code:
                assert outcome.err.startswith(f"{answer}: ")
                assert query[answer] in outcome.err
                assert outcome.out == ""
            else:
                expected = query["rows"] if answer == "rows" else [[value] for value in query["column"]]
                assert repr(outcome.rows) == repr(expected), query

    def check_statements(self, key, code):
        # These stop before any stored value is read, so once is enough.
        wrong = {}
        for message, statements in self.case.get(key, {}).items():
            for sql in statements:
                outcome = self.ws.run("query", "--tenant", "acme", "--", sql, code=(0, 1, 2))
                if outcome.code != code or message not in outcome.err or outcome.out:
                    wrong[sql] = outcome
        assert not wrong, "\n".join(f"{sql}: {outcome}" for sql, outcome in wrong.items())


@pytest.mark.parametrize("case", list(load_cases()))
def test_case(ws, case):
    assert case.keys() <= KEYS | EXPECTATIONS
    assert case.keys() & EXPECTATIONS
    runner = Case(ws, case)
    for parent in case.get("parents", []):
        ws.register(document_of(parent, case["columns"]), runner.sample)
    if case.keys() & {"diagnostics", "faults"}:
        runner.check_diagnostics()
    if "warnings" in case:
        runner.check_warnings()
    if not case.keys() & {"values", "verdict", "queries", "refused", "errors"}:
        return
    document = ws.document(runner.document)
    report = ws.run("write", document, "--input", runner.sample, "--on-violation", "warn", "--json", code=(0, 1)).json
    if "values" in case:
        runner.check_values(report)
    if "verdict" in case:
        runner.check_verdict()
    for query in case.get("queries", []):
        runner.check_query(query)
    runner.check_statements("refused", 1)
    runner.check_statements("errors", 2)
