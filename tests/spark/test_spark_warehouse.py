"""A warehouse's types, lookups and policies give the same rows on Spark, or are refused there by name."""

import json
from decimal import Decimal

import pyarrow as pa
import pytest

import stipule
import stipule.spark
from engine.catalog.test_policies import ANALYST, ROWS, derived, policy, tagged
from engine.policy.test_lookups import ACCESS, ORDERS, access_contract, analyst, lines_contract, load, orders_contract
from stipule import Caller, errors
from support import contract, rule, warehouse
from support.spark import put, register, same_verdict, same_view

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("spark")]


@pytest.fixture
def engine(tmp_path):
    return stipule.Engine(tmp_path)


@pytest.mark.parametrize("in_place", [False, True])
def test_types_and_nested_masks(spark, engine, tmp_path, in_place):
    rows = warehouse.rows().drop_columns(["key", "opens"])
    document = warehouse.masked_contract()
    document["expose"] = [each for each in document["expose"] if each["name"] in rows.column_names]
    document["rules"] = [each for each in document["rules"] if each["id"] != "known"]
    expressions = {
        "row.amount + row.amount": "decimal(38,9)",
        "round(row.amount * 1.5, 2)": "decimal(38,2)",
        "string(row.amount)": "utf8",
        "row.amount > 0.0000000009": "bool",
        "row.labels['a']": "int64",
        "'b' in row.labels": "bool",
        "row.labels.exists(k, k == 'b')": "bool",
        "row.items[0].sku": "utf8",
        "row.ship.street": "utf8",
        "row.local > timestamp_ntz('2030-03-31T02:29:59')": "bool",
    }
    document["expose"] += [
        {"name": f"v{i}", "type": kind, "expr": expr} for i, (expr, kind) in enumerate(expressions.items())
    ]
    register(engine, document, rows)
    put(tmp_path, "data/t/rows.parquet", rows) if in_place else engine.write("t", rows)
    same_verdict(spark, engine)
    for tenant in ("acme", "north"):
        seen = same_view(spark, engine, caller=Caller("ann", "work", tenant))
        assert (seen["v0"][0], "1 Quay" in seen["ship"][0]) == (str(Decimal("0.000000002")), tenant == "acme")


@pytest.mark.parametrize("name", ["key", "opens"])
def test_a_type_that_spark_lacks_is_refused_by_name(spark, engine, name):
    load(engine, contract({name: warehouse.TYPES[name]}), warehouse.rows().select([name]))
    with pytest.raises(errors.Error, match=warehouse.TYPES[name].upper()):
        stipule.spark.view(spark, engine, "t", ANALYST)


def test_lookups(spark, engine):
    load(engine, access_contract(), ACCESS)
    load(engine, orders_contract(), ORDERS)
    load(engine, lines_contract(), {"id": [1, 2, 9]})
    assert [same_view(spark, engine, name, analyst("ana"))["id"] for name in ("orders", "lines")] == [["1", "3"], ["1"]]
    assert same_view(spark, engine, "orders", analyst("bob"))["id"] == []
    for count in (1000, 20_000):
        engine.write(
            "access", pa.table({"user": ["ana"] * count, "region": ["apac", *map(str, range(count - 1))]}), force=True
        )
        if count == 1000:
            assert same_view(spark, engine, "orders", analyst("ana"))["id"] == ["2"]
    with pytest.raises(errors.Error, match="lookup"):
        stipule.spark.view(spark, engine, "orders", analyst("ana"))


def test_policies_and_derived_columns(spark, engine):
    engine.register(policy())
    load(
        engine, json.loads(tagged("t", derived("row.email + '.'"), rules=[rule("paid", "admit", "row.pay > 10")])), ROWS
    )
    assert same_view(spark, engine, caller=ANALYST)["copy"] == ["***."]
