"""`compile --dialect spark`, which needs no Spark. test_spark.py runs what it prints."""

import json
import subprocess
import sys

import pytest

import stipule
import stipule.spark
from support import ORDERS, ORDERS_CSV, contract, rule


def compiled(tmp_path, *rules, columns=None):
    engine, columns = stipule.Engine(tmp_path), columns or {"s": "utf8", "x": "float64"}
    return stipule.spark.compile(engine, engine.compile(json.dumps(contract(columns, *rules)), columns))


def matching(pattern):
    return rule("r", "assert", f"row.s.matches({json.dumps(pattern)})", on_fail="drop")


def test_the_command_prints_three_queries(ws):
    words = ["compile", ws.file("c.json", json.dumps(ORDERS)), "--schema", ws.file("o.csv", ORDERS_CSV)]
    queries = ws.run(*words, "--dialect", "spark", "--json").json
    text = ws.run(*words, "--dialect", "spark").out
    assert list(queries) == ["counts", "split", "view"]
    assert all(query + ";" in text for query in queries.values())
    assert "CAST(:ctx_tenant AS STRING)" in queries["view"]
    ws.fails(*words, "--dialect", "hive", says="spark")


@pytest.mark.parametrize(
    ("refused", "cause"),
    [
        (rule("r", "assert", "pseudonym(row.s) != ''", on_fail="report"), "never sent to a cluster"),
        (matching(r"^([a-z]+\.)+[a-z]+$"), "could run out of stack"),
        (matching(r"((ab|a){1,20}c){1,20}"), "could run out of stack"),
        (matching(r"(a?b?){2}"), "a group that can match no text"),
        (matching(r"a\B"), "inside a character"),
        (matching("(" * 101 + "ab" + ")" * 101), "more than 100 groups"),
        ({"id": "r", "op": "shape", "operator": "suppress", "params": {"k": 2}}, "suppression works on the whole"),
        ({"id": "r", "op": "shape", "operator": "sample", "params": {"fraction": 0.5, "key": "x"}}, "by a float"),
    ],
)
def test_a_rule_is_refused_by_name(tmp_path, refused, cause):
    with pytest.raises(stipule.Refused, match=f"Spark cannot enforce `t` rule `r`: .*{cause}") as refusal:
        compiled(tmp_path, refused)
    assert (refusal.value.contract, refusal.value.rule) == ("t", "r")


def test_a_group_with_a_limit_is_taken(tmp_path):
    assert "{1,100}" in compiled(tmp_path, matching(r"^([a-z]+\.){1,100}[a-z]+$"))["counts"]


@pytest.mark.parametrize(
    ("columns", "cause"), [({"a${env:HOME}": "utf8"}, "for a variable"), ({"at": "timestamp[ns]"}, "in nanoseconds")]
)
def test_a_column_is_refused_by_name(tmp_path, columns, cause):
    with pytest.raises(stipule.Refused, match=cause):
        compiled(tmp_path, columns=columns)


def test_a_column_that_cannot_name_a_parameter_is_refused(tmp_path):
    known = rule("r", "guarantee", "dataset.`unit price`.null_count == 0", on_fail="deny")
    with pytest.raises(stipule.Refused, match=r"rule `r`: .* cannot name a parameter"):
        compiled(tmp_path, known, columns={"unit price": "int64"})


def test_deep_rules_stay_short(tmp_path):
    nested = "row.x"
    for _ in range(25):
        nested = f"double(uint(1.0 / {nested}))"
    assert len(compiled(tmp_path, rule("r", "assert", f"{nested} > 0.0", on_fail="drop"))["counts"]) < 100_000


def test_importing_needs_no_pyspark():
    check = "import sys, stipule; stipule.spark.compile; sys.exit('pyspark' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
