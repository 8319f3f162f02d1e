"""Rules across a row's fields, quality plugins, and the cost gate."""

import logging
import os
import pty
import subprocess

import pytest

from stipule import quality, read
from stipule.fixtures import sample
from stipule.operations import ApprovalRequired, OperationCost, gate
from stipule.quality import RuleConfig, run_quality
from stipule.reports import Category, Severity, ValidationReport
from support import ENVIRONMENT, STIPULE, TIMEOUT
from support.packages import counts, field, found, issues, package, save, table, validate

FIELDS = [field("start", "date"), field("end", "date"), field("n", "integer")]
ROWS = "start,end,n\n2030-01-02,2030-01-01,1\n2030-01-01,2030-01-02,0\n\n2030-01-01,,x\n"
ORDER = {"id": "order", "expr": "row.start <= row.end", "hint": "swap them"}


def ruled(ws, *rules, fields=FIELDS, **schema):
    return package(ws, table("t", fields, ROWS, {"stipule:rules": list(rules), **schema}))


def test_rules_are_in_the_same_report_as_the_rest(ws):
    folder = ruled(ws, ORDER, {"id": "share", "expr": "10 / row.n > 0", "severity": "warning", "message": "no share"})
    rules = ws.document({"t": [{"id": "ended", "expr": "has(row.end)", "severity": "warning"}]})
    report = validate(ws, folder, "--rules", rules)
    assert found(report) == [
        ("quality.order", None, 2),
        ("quality.share", None, 3),
        ("structural.blank_row", None, 4),
        ("quality.ended", None, 5),
        ("schema.type", "n", 5),
    ]
    order, share, _ = [issue for issue in issues(report) if issue["category"] == "data_quality"]
    assert order["message"].endswith("does not hold (start is `2030-01-02`, end is `2030-01-01`)")
    assert (order["severity"], order["row"], order["fix_hint"]) == ("error", 0, "swap them")
    assert (share["severity"], share["message"]) == ("warning", "t row 1: no share (n is `0`)")
    assert read(folder).validate(rules=rules).to_dict()["issues"] == report["issues"]


def test_a_rule_counts_every_row_of_any_format(ws):
    rows = "n\n" + "".join(f"{n}\n" for n in range(200_000))
    folder = package(ws, table("t", FIELDS[2:], rows, {"stipule:rules": [{"id": "r", "expr": "row.n % 7 != 0"}]}))
    ws.run("package", "convert", folder, ws.inputs / "typed")
    for source in (folder, ws.inputs / "typed"):
        report = validate(ws, source)
        assert list(counts(report).values()) == [28572]
        assert [issue["row"] for issue in issues(report)] == list(range(0, 700, 7))


@pytest.mark.parametrize(
    "rule",
    [
        {"id": "r", "expr": "row.strat < row.end"},
        {"id": "r", "expr": "row.n +"},
        {"id": "r", "expr": "row.n"},
        {"id": "r", "expr": "true", "severity": "fatal"},
        {"expr": "true"},
        "row.n > 0",
    ],
)
def test_a_rule_that_cannot_run_is_an_error_and_the_rest_still_do(ws, rule):
    assert {"structural.descriptor", "quality.order"} <= {
        issue["code"] for issue in issues(validate(ws, ruled(ws, rule, ORDER))) if issue["severity"] == "error"
    }


def test_a_rule_over_an_absent_column_is_not_checked(ws):
    rule = {"id": "r", "expr": "row.more > 0"}
    folder = ruled(ws, rule, fields=[*FIELDS, field("more", "integer")], fieldsMatch="superset")
    assert ("structural.not_checked", None, None) in found(validate(ws, folder))


@pytest.mark.parametrize(
    ("rules", "says"), [({"tt": [ORDER]}, "no table `tt`"), ([ORDER], "each table"), ({"t": [{"id": "x"}]}, "`expr`")]
)
def test_a_bad_rules_file_is_refused(ws, rules, says):
    ws.fails("package", "validate", ruled(ws), "--rules", ws.document(rules), says=says)


PLUGIN = """
from stipule.reports import Category, Severity

class Old:
    code, description, severity = "quality.old", "Books from before a year", Severity.WARNING

    def applies_to(self, package):
        return "book" in package

    def run(self, package, report, config):
        old = package["book"].filter(f"row.published_year < {config.thresholds.get('year', 1814)}")
        for title in old.to_arrow()["title"].to_pylist():
            report.add(severity=self.severity, category=Category.DATA_QUALITY, code=self.code, message=title)

class Plain(Old):
    code = "quality.plain"

    def run(self, package, report):
        report.add(severity=Severity.INFO, category=Category.DATA_QUALITY, code=self.code, message="ran")

def rules():
    return [Plain()]
"""


def test_plugins_of_both_groups_run(tmp_path, monkeypatch):
    points = "[corral.quality.rules]\nold = book_rules:Old\n[stipule.quality.rules]\nmore = book_rules:rules\n"
    about = {"books-1.dist-info/entry_points.txt": points, "books-1.dist-info/METADATA": "Name: books\nVersion: 1\n"}
    loaded = read(sample.DATAPACKAGE)
    assert run_quality(loaded).issues == []
    monkeypatch.syspath_prepend(save(tmp_path, {"book_rules.py": PLUGIN, **about}))
    assert [issue.message for issue in run_quality(loaded).issues] == ["Pride and Prejudice", "ran"]
    assert run_quality(loaded.scope(tables=["author"])).issues == []

    report = ValidationReport()
    report.add(severity=Severity.WARNING, category=Category.SCHEMA, code="earlier", message="")
    config = {"quality.old": RuleConfig(True, Severity.ERROR, {"year": 1815}), "quality.plain": RuleConfig(False)}
    assert run_quality(loaded, config=config, report=report) is report
    assert [issue.severity for issue in report.issues] == ["warning", "error", "error"]
    with pytest.raises(TypeError, match="no Rule"):
        quality.register_rule(object())


def test_the_gate(caplog):
    assert round(OperationCost(op_name="read", n_rows=5_000_000, fmt="parquet").est_seconds(), 2) == 2.5
    assert [OperationCost(op, 10**6, 2, "csv").est_seconds() for op in ("validate_fk", "other")] == [3, 2]
    caplog.set_level(logging.INFO)
    cheap, dear = OperationCost(op_name="read", n_rows=1_000, fmt="parquet"), OperationCost("other", 180 * 10**6)
    assert (gate(cheap), caplog.messages) == (cheap, [])
    with pytest.raises(ApprovalRequired, match="180 s") as raised:
        gate(dear)
    assert (raised.value.cost, gate(dear, approve=True), len(caplog.messages)) == (dear, dear, 2)


def test_the_command_line_asks_before_long_work_but_only_on_a_terminal(ws):
    folder = package(ws, table("t", FIELDS, ROWS + ",,1\n" * 200_000))
    # Sparse, and refused at its first bad cell once the work starts.
    os.truncate(folder / "t.csv", 10**12)

    def run(*flags, terminal=None, **variables):
        command = [STIPULE, "--threads=1", "package", "convert", folder, ws.inputs / "out", *flags]
        # Nothing is ever written to this input.
        quiet, held = os.pipe()
        streams = {"stdin": terminal or quiet, "stderr": terminal or subprocess.PIPE}
        done = subprocess.run(command, env=ENVIRONMENT | variables, timeout=TIMEOUT, check=False, **streams)
        for each in (quiet, held):
            os.close(each)
        return done

    refused = run(STIPULE_AUTO_APPROVE="0")
    assert (refused.returncode, b"--yes" in refused.stderr) == (1, True)
    passed = [run("--yes"), run(STIPULE_AUTO_APPROVE="Yes"), run(CORRAL_AUTO_APPROVE="1")]
    assert [(done.returncode, b"may take about" in done.stderr) for done in passed] == [(2, True)] * 3
    for answer, code in [(b"\n", 1), (b"y\n", 2)]:
        keyboard, terminal = pty.openpty()
        os.write(keyboard, answer)
        assert run(terminal=terminal).returncode == code
        assert b"[y/N]" in os.read(keyboard, 9999)
        for each in (keyboard, terminal):
            os.close(each)
