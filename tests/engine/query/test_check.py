"""`stipule check`."""

import pytest

from support import ORDERS, ORDERS_CSV, contract, rule, sha256


def caller(ws, tenant, purpose="work"):
    return "--caller", ws.document({"id": "ada", "tenant": tenant, "purpose": purpose})


def check(ws, document, rows, *flags, code=0):
    """It must leave no file anywhere."""
    words = "check", ws.document(document), "--data", ws.csv(rows), *flags
    before = sorted(ws.folder.rglob("*")), ws.snapshot()
    outcome = ws.run(*words, code=code)
    assert (sorted(ws.folder.rglob("*")), ws.snapshot()) == before
    return outcome


def test_it_shows_what_each_caller_would_get(ws):
    document = ORDERS | {"binding": {"parquet": str(ws.root / "real")}}
    callers = *caller(ws, "acme"), *caller(ws, "globex"), *caller(ws, "acme", "ads")
    report = check(ws, document, ORDERS_CSV, *callers, "--json", "--rows", "1").json
    assert (report["verdict"]["valid"], report["verdict"]["guarantees"]) == (True, {"some_rows": True})
    assert (report["verdict"]["failures"], report["violations"]) == ({"has_email": 1, "positive": 1}, {"positive": 1})
    owner, supplier, advertiser = report["callers"]
    assert (owner["rows"], owner["preview"]) == (3, [{"id": 1, "email": "a@x.io", "amount": 40}])
    assert (supplier["rows"], supplier["preview"][0]["email"]) == (2, sha256("a@x.io"))
    assert [[each["treatment"] for each in one["columns"]] for one in (owner, supplier)] == [
        [""] * 3,
        ["", "masked", ""],
    ]
    assert advertiser["refusal"] == "denied by `sales/orders` rule `no_ads`"

    text = check(ws, document, ORDERS_CSV, *callers).out
    for line in (
        "sales/orders v1.0.0: 4 rows, valid",
        "  positive: 1 row fails",
        "  columns: id, email (masked), amount",
    ):
        assert line in text.split("\n")
    assert "| a@x.io " in text


@pytest.mark.parametrize(
    ("rules", "rows", "codes", "says"),
    [
        ([], "n\n1\n", (0, 0), "1 row, valid"),
        ([], "n\n", (0, 1), "0 rows, valid"),
        ([rule("r", "admit", "true")], "n\n1\n", (0, 1), "warning[constant-rule]"),
        ([rule("r", "assert", "row.n > 1", on_fail="drop")], "n\n1\n", (0, 1), "r: 1 row fails"),
        ([rule("r", "assert", "row.n > 1", on_fail="deny")], "n\n1\n", (1, 1), "NOT VALID (r)"),
        ([rule("r", "guarantee", "dataset.row_count > 1", on_fail="deny")], "n\n1\n", (1, 1), "r: does not hold"),
        ([rule("r", "admit", "row.m > 1")], "n\n1\n", (2, 2), "error[UnknownColumn]"),
    ],
)
def test_its_exit_code_plain_and_strict(ws, rules, rows, codes, says):
    for code, flags in zip(codes, ([], ["--strict"]), strict=True):
        outcome = check(ws, contract({"n": "int64"}, *rules), rows, *caller(ws, "a"), *flags, code=code)
        assert says in outcome.out + outcome.err


def test_shapes_and_a_parent_from_a_file(ws):
    params = {"sensitivity": 1, "epsilon": 99, "budget": "b"}
    noise = {"id": "noisy", "op": "shape", "operator": "noise", "column": "pay", "params": params}
    few = {
        "id": "few",
        "op": "shape",
        "operator": "suppress",
        "params": {"k": 2, "aggregates_only": True},
        "unless": "ctx.tenant == 'a'",
    }
    parent = ws.document(contract({"id": "int64", "pay": "int64"}, noise, binding={"parquet": "s3://bucket/t/"}))
    child = {"contract": "child", "version": 1, "inherits": "t", "rules": [few]}
    flags = "--parent", parent, *caller(ws, "a"), *caller(ws, "b"), "--json"
    first, second = check(ws, child, "id,pay\n1,5\n", *flags).json["callers"]
    assert (first["shapes"], first["preview"], first["columns"][1]["treatment"]) == (
        ["noisy"],
        [{"id": 1}],
        "aggregate noise",
    )
    assert (second["shapes"], second["preview"], second["rows"]) == (["noisy", "few"], [], 1)


def test_a_workspace_lends_its_parents_and_is_not_touched(orders):
    log = orders.audit()
    child = {
        "contract": "child",
        "version": 1,
        "inherits": "sales/orders",
        "rules": [rule("one", "admit", "row.id == 1")],
    }
    assert check(orders, child, ORDERS_CSV, *caller(orders, "acme"), "--json").json["callers"][0]["rows"] == 1
    assert orders.audit() == log
