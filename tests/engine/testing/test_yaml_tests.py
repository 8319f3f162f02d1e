"""`stipule test`."""

import shutil
import xml.etree.ElementTree as ET

import pytest
import yaml

import stipule
from support import ORDERS, ORDERS_CSV, REPO, contract, rule, warehouse

ACME = {"tenant": "acme"}
COUNT = 'SELECT count(*) AS n FROM "sales/orders"'
IDS = 'SELECT id FROM "sales/orders"'


def folder(ws, *cases, document=ORDERS, rows=ORDERS_CSV, **keys):
    ws.file("contract.yaml", yaml.safe_dump(document))
    data = {document["contract"]: (ws.csv(rows) if isinstance(rows, str) else ws.parquet(rows)).name}
    ws.file("test.yaml", yaml.safe_dump({"test": "a <test>", "data": data, "cases": list(cases), **keys}))
    return ws.inputs


def outcomes(ws, *cases, **keys):
    return stipule.run_tests(folder(ws, *cases, **keys))["tests"][0]["cases"]


def test_the_example_passes_with_no_workspace(ws):
    assert ws.run("test", REPO / "examples/warehouse").out.endswith(
        "  shop/orders: no_sudden_drop\n5 passed, 0 failed\n"
    )
    assert list(ws.root.iterdir()) == []


def test_a_failure_shows_the_rows_and_is_written_as_junit(ws):
    cases = [
        {"caller": ACME, "sql": IDS, "rows": [{"id": 1}, {"id": 2}, {"id": 9}], "name": "\x01&"},
        {"caller": ACME, "sql": COUNT, "rows": [{"n": 3}]},
    ]
    out = ws.run("test", folder(ws, *cases), "--junit", "out.xml", code=1).out
    assert "- {id: 9}\n       + {id: 3}\n" in out
    suite = ET.parse(ws.root / "out.xml").getroot()[0]
    assert (suite.get("name"), suite.get("tests"), suite.get("failures")) == ("a <test>", "2", "1")
    assert suite[0][0].text == "- {id: 9}\n+ {id: 3}"


@pytest.mark.parametrize(
    ("case", "failure"),
    [
        ({"sql": IDS, "rows": [{"id": 3}, {"id": 1}, {"id": 2}]}, ""),
        ({"sql": IDS + " ORDER BY id", "rows": [{"id": 3}, {"id": 1}, {"id": 2}]}, "the rows differ"),
        ({"sql": IDS, "rows": [{"id": 1}, {"id": 2}, {"id": 3}, {"id": 3}]}, "the rows differ"),
        ({"sql": 'FROM "sales/orders" WHERE id = 1', "rows": [{"id": 1}]}, "the rows differ"),
        ({"sql": "SELECT NULL AS v", "rows": [{"v": "null"}]}, "the rows differ"),
        ({"sql": "SELECT '007' AS v", "rows": [{"v": 7}]}, "the rows differ"),
        ({"sql": 'SELECT sum(id) AS s, sum(amount) AS t FROM "sales/orders"', "rows": [{"t": 62.75, "s": 6}]}, ""),
        ({"sql": IDS, "refused": True}, "it was not refused"),
        ({"sql": IDS, "refused": False}, ""),
        ({"sql": IDS, "caller": {"purpose": "ads"}, "refused": "no_ads"}, ""),
        ({"sql": IDS, "caller": {"purpose": "ads"}, "refused": "own"}, "not by `own`"),
        ({"sql": IDS, "caller": {"purpose": "ads"}, "rows": []}, "it was refused"),
        ({"sql": 'FROM "sales/order"', "refused": True}, "no file here has the contract"),
        ({"sql": "SELEC 1", "refused": True}, "it failed"),
        ({"sql": 'SELECT supplier FROM "sales/orders"', "error": "supplier"}, ""),
        ({"sql": IDS, "error": "supplier"}, "it did not fail"),
    ],
)
def test_what_passes(ws, case, failure):
    (outcome,) = outcomes(ws, {"caller": ACME, **case})
    assert (failure in outcome["failure"], outcome["passed"]) == (True, not failure), outcome


def test_values_compare_by_type(ws):
    row = {
        "id": 1, "amount": "1e-9", "key": str(warehouse.IDS[0]).upper(), "opens": "09:30", "extra": '{"a": 1.10}',
        "local": "2030-03-31 02:30", "ship": {"city": "Cork", "street": "***"}, "labels": {"b": None, "a": 1},
        "items": [{"sku": "mug", "cost": None}, None],
    }  # fmt: skip
    cases = [
        {"caller": {"tenant": "north"}, "sql": "FROM t WHERE id = 1", "rows": [each]}
        for each in (row, row | {"amount": 0})
    ]
    found = outcomes(ws, *cases, document=warehouse.masked_contract(), rows=warehouse.rows())
    assert [each["passed"] for each in found] == [True, False], found


def test_a_guarantee_refuses_a_fixture_only_if_the_case_asks(ws):
    document = ORDERS | {"rules": [rule("many", "guarantee", "dataset.row_count > 1000", on_fail="deny")]}
    cases = [{"rows": [{"n": 4}]}, {"refused": "many"}, {"refused": True, "guarantees": True}]
    report = stipule.run_tests(
        folder(ws, *({"caller": ACME, "sql": COUNT, **each} for each in cases), document=document)
    )
    assert (report["failures"], report["unexercised"]) == (0, [])


def test_a_rule_is_exercised_only_if_a_case_would_fail_without_it(ws):
    def unexercised(*cases):
        return [each["rule"] for each in stipule.run_tests(folder(ws, *cases))["unexercised"]]

    owner = {"caller": ACME, "sql": 'SELECT count(email) AS n FROM "sales/orders"', "rows": [{"n": 2}]}
    assert unexercised(owner) == ["no_ads", "own", "mask", "some_rows"]
    supplier = {
        "caller": {"tenant": "globex"},
        "sql": "SELECT email LIKE '%@%' AS plain FROM \"sales/orders\"",
        "rows": [{"plain": False}] * 2,
    }
    assert unexercised(owner, supplier) == ["no_ads", "some_rows"]


def test_a_missing_fixture_is_no_refusal(ws):
    shutil.copytree(REPO / "examples/warehouse", ws.inputs / "w")
    test = ws.inputs / "w/tests/orders.yaml"
    test.write_text(
        test.read_text()
        .replace(", hr/access: access.csv", "")
        .replace("refused: no_ads", "refused: true")
        .replace(", purpose: ads", "")
    )
    assert "`data` needs a file" in stipule.run_tests(ws.inputs)["tests"][0]["cases"][3]["failure"]


def test_a_fixture_is_read_in_the_exposed_types_unless_a_mask_changes_one(ws):
    case = {"caller": ACME, "sql": "FROM t", "rows": [{"zip": "12", "pay": 1.0}]}
    assert outcomes(ws, case, document=contract({"zip": "utf8", "pay": "float64"}), rows="zip,pay\n12,1\n")[0]["passed"]
    banded = contract({"age": "utf8"}, rule("band", "transform", "row.age < 18 ? 'minor' : 'adult'", column="age"))
    assert outcomes(ws, case | {"rows": [{"age": "minor"}]}, document=banded, rows="age\n12\n")[0]["passed"]


@pytest.mark.parametrize(
    ("case", "keys", "says"),
    [
        ({}, {}, "exactly one of"),
        ({"rows": [], "refused": True}, {}, "exactly one of"),
        ({"row": []}, {}, "did you mean `rows`"),
        ({"rows": [[1]]}, {}, "a row must be a mapping"),
        ({"rows": [], "caller": {"role": ["a"]}}, {}, "did you mean `roles`"),
        ({"rows": []}, {"data": {"sales/orders": "absent.csv"}}, "there is no file"),
        ({"rows": []}, {"data": {"sales/order": "test.yaml"}}, "did you mean `sales/orders`"),
        ({"rows": []}, {"cases": []}, "at least one case"),
    ],
)
def test_a_bad_test_gets_a_caret(ws, case, keys, says):
    ws.fails("test", folder(ws, {"caller": ACME, "sql": IDS, **case}, **keys), says=[says, "test.yaml:", "^"])


def test_no_test_is_no_pass(ws):
    ws.fails("test", REPO / "examples/warehouse/contracts", says="there is no test")
