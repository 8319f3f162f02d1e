"""What `check` and `validate` say that bounds cut off."""

import math
import random

import pytest

from support import contract, rule
from support.private import COLUMNS, ORDERS, open_shop, orders, private


def cuts_by(verdict):
    return {(each["parameter"], each.get("column")): each for each in verdict["bounds"]}


def test_each_bound_reports_its_share_of_the_rows_and_of_each_sum(ws):
    rows = [*ORDERS, (None, "open", "north", 20), (6, "void", "north", 999)]
    dropped = rule("known", "assert", "row.status != 'void'", on_fail="drop")
    params = {"bounds": {"amount": [15, 50]}, "public_groups": {"status": ["open", "paid"]}}
    open_shop(ws, dropped, rows=rows, max_groups=1, max_rows=2, delta=0, **params)
    found = {key: (cut["rows_cut"], cut["sums_cut"]["amount"]) for key, cut in cuts_by(ws.validate()).items()}
    assert found == {
        ("bounds", "amount"): pytest.approx((3 / 9, (5 + 10 + 20) / 300)),
        ("entity", "customer"): pytest.approx((1 / 9, 20 / 300)),
        ("max_rows", None): pytest.approx((1 / 8, 20 / 280)),
        ("max_groups", "status"): pytest.approx((2.5 / 8, 50 / 280)),
        ("max_groups", "region"): (0, 0),
        ("max_groups", "email"): (0, 0),
        ("public_groups", "status"): pytest.approx((1 / 9, 70 / 300)),
    }


@pytest.mark.parametrize("seed", range(3))
def test_the_shares_are_what_a_query_loses_and_the_suggestions_lose_one_percent(ws, seed):
    rng = random.Random(seed)
    rows = [
        (customer, f"s{rng.randrange(9)}", "north", round(rng.lognormvariate(4, 1.5)))
        for customer in range(3000)
        for _ in range(math.ceil(rng.paretovariate(2)))
    ]
    total = sum(row[3] for row in rows)
    open_shop(ws, rows=rows, max_groups=2, max_rows=1000, bounds={"amount": [0, 100]})
    cuts = cuts_by(ws.validate())
    assert 1 - ws.column("SELECT sum(amount) FROM t")[0] / total == pytest.approx(
        cuts["bounds", "amount"]["sums_cut"]["amount"]
    )
    grouped = sum(ws.column("SELECT count(*) FROM t GROUP BY status"))
    assert 1 - grouped / len(rows) == pytest.approx(cuts["max_groups", "status"]["rows_cut"], abs=0.01)

    shape = private(
        bounds={"amount": cuts["bounds", "amount"]["suggested"]},
        max_rows=cuts["max_rows", None]["suggested"],
        max_groups=cuts["max_groups", "status"]["suggested"],
    )
    ws.register(contract(COLUMNS, shape, version=2), ws.parquet(orders(rows)))
    better = cuts_by(ws.validate())
    assert 0.008 < better["bounds", "amount"]["sums_cut"]["amount"] <= 0.01
    assert 0 < better["max_rows", None]["rows_cut"] <= 0.01
    assert better["max_groups", "status"]["rows_cut"] <= 0.01


def test_noise_reports_its_clamp_to_the_operator_and_its_bounds_to_the_caller(ws):
    document = contract({"pay": "float64"}, *noised())
    rows = ws.parquet({"pay": [50, -150, 0, 9800, None, math.nan, math.inf, 0]})
    line = "n: on `pay`, sensitivity 100 clamps 25% of the rows, 97.5% of sum(pay); try 9800\n"
    assert line in ws.run("check", ws.document(document), "--data", rows).out
    ws.write(document, rows)
    assert line in ws.run("validate", "t").err
    assert "given values in [-100, 100]" in ws.run("query", "SELECT sum(pay) FROM t").err


def noised(*rules):
    params = {"sensitivity": 100, "epsilon": 1, "budget": "b"}
    return [*rules, {"id": "n", "op": "shape", "operator": "noise", "column": "pay", "params": params}]


@pytest.mark.parametrize(
    ("values", "rules", "expected"),
    [
        ([5.0, 1e8], [rule("a", "admit", "row.pay < 1000.0")], [(0, 5)]),
        ([100.0, 100.0], [], [(0, 100)]),
        ([1e-320], [], [(0, 1e-9)]),
        ([1e308, 1e308, 1e30], [], [(pytest.approx(1 / 3), 1e18)]),
        (["7", "n/a"], [rule("m", "transform", "ctx.tenant == 'a' ? double(row.pay) : 0.0", column="pay")], []),
    ],
)
def test_odd_data_gives_a_usable_suggestion_or_none(ws, values, rules, expected):
    ws.write(contract({"pay": "float64"}, *noised(*rules)), ws.parquet({"pay": values}))
    assert [(cut["rows_cut"], cut.get("suggested")) for cut in ws.validate().get("bounds", [])] == expected


def test_a_table_with_no_rows_has_nothing_cut(ws):
    open_shop(ws)
    ws.run("delete", "t", "--where", "true")
    assert {cut["rows_cut"] for cut in ws.validate()["bounds"]} == {0}
