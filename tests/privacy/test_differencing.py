"""Under `suppress`, two aggregates of one query whose rows differ by fewer than k."""

import random

import pytest

from support import Workspace, contract

K = 3
COLUMNS = {"id": "int64", "email": "utf8", "dept": "utf8", "spend": "int64", "refund": "int64", "tip": "int64"}
# Ten people have two rows each, and X has four. Half of the others' rows have a refund, and one row lacks a tip.
PEOPLE = [f"p{i // 2}" for i in range(20)] + ["X"] * 4
ROWS = {
    "id": list(range(24)),
    "email": PEOPLE,
    "dept": ["a"] * 10 + ["b"] * 14,
    "spend": [10] * 24,
    "refund": [1, None] * 10 + [1] * 4,
    "tip": [None] + [2] * 23,
}
OTHERS = "email <> 'X'"


def suppress(**params):
    return {"id": "k", "op": "shape", "operator": "suppress", "params": {"k": K, **params}}


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    ws = Workspace(tmp_path_factory.mktemp("people"))
    params = {"sensitivity": 100, "epsilon": 1e9, "budget": "b"}
    noise = {"id": "n", "op": "shape", "operator": "noise", "column": "id", "params": params}
    ws.write(contract(COLUMNS, suppress(entity="email"), noise), ws.parquet(ROWS))
    ws.register({"contract": "child", "version": 1, "inherits": "t"}, ws.parquet(ROWS))
    return ws


@pytest.mark.parametrize(
    "sql",
    [
        f"SELECT count(*) - count(*) FILTER ({OTHERS}) FROM t",
        f"SELECT count(refund) - count(refund) FILTER ({OTHERS}) FROM t",
        f"SELECT sum(spend) - sum(spend) FILTER ({OTHERS}) FROM t",
        f"SELECT sum(spend) - sum(CASE WHEN {OTHERS} THEN spend END) FROM t",
        f"SELECT sum(1) - sum(CASE WHEN {OTHERS} THEN 1 ELSE 0 END) FROM t",
        f"SELECT sum(spend) / avg(spend) - count(*) FILTER ({OTHERS}) FROM t",
        f"SELECT sum(refund) - sum(refund) FILTER (refund IS NOT NULL AND {OTHERS}) FROM t",
        "SELECT count(*) FILTER (dept = 'a' OR email = 'X') - count(*) FILTER (dept = 'a') FROM t",
        "SELECT count(*) - count(tip) FROM t",
        "SELECT sum(spend) FILTER (g = 1) - sum(spend) FILTER (g = 2) FROM (SELECT 1 AS g, spend FROM t "
        f"UNION ALL SELECT 2, spend FROM t WHERE {OTHERS})",
        "SELECT list(s)[1] - list(s)[2] FROM (SELECT sum(spend) AS s, sum(tip) FROM t "
        "UNION ALL SELECT sum(spend), 0 FROM t WHERE tip > 0)",
        f"SELECT count(*) - count(*) FILTER ({OTHERS}) FROM t WHERE dept = 'b' GROUP BY dept",
        f"SELECT (SELECT sum(spend) FROM t) - (SELECT sum(spend) FROM t WHERE {OTHERS})",
        f"SELECT (SELECT sum(spend) FROM t) - (SELECT sum(spend) FROM child WHERE {OTHERS})",
        f"WITH c AS (FROM t) SELECT (SELECT count(*) FROM c) - (SELECT count(*) FROM c WHERE {OTHERS})",
        f"SELECT n - m FROM (SELECT count(*) AS n FROM t), (SELECT count(*) AS m FROM t GROUP BY {OTHERS})",
        "SELECT list(n)[1] - list(n)[2] FROM (SELECT count(*) AS n FROM t UNION ALL SELECT count(*) FROM t "
        f"WHERE {OTHERS})",
        "SELECT list(n)[1] - list(n)[2] FROM (SELECT count(*) AS n FROM t "
        f"JOIN range(2) r(i) ON i = 0 OR {OTHERS} GROUP BY i)",
        "SELECT list(n)[1] - list(n)[2] FROM (SELECT count(*) AS n FROM (SELECT 0 AS g FROM t "
        f"UNION ALL SELECT 1 FROM t WHERE {OTHERS}) GROUP BY g)",
        "SELECT (SELECT count(*) FROM (FROM t WHERE dept = 'a' UNION ALL FROM t WHERE dept = 'b')) "
        f"- (SELECT count(*) FROM t WHERE {OTHERS})",
    ],
)
def test_one_person_cannot_be_subtracted_out(people, sql):
    assert people.rows(sql) == [[None]]


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        (f"SELECT count(*), count(*) FILTER ({OTHERS}), count(*) FILTER (dept = 'a') FROM t", [[None, None, 10]]),
        (
            f"SELECT dept, count(*), count(*) FILTER ({OTHERS}) FROM t GROUP BY 1 ORDER BY 1",
            [["a", 10, 10], ["b", None, None]],
        ),
        ("SELECT count(*), count(*) FILTER (email NOT IN ('X', 'p0', 'p1')) FROM t", [[24, 16]]),
        ("SELECT count(*), sum(tip), avg(tip), sum(spend), count(DISTINCT tip) FROM t", [[24, 46, 2, 240, 1]]),
        ("SELECT count(*) FILTER (email < 'p2'), count(*) FILTER (email IN ('p0', 'p1')) FROM t", [[8, None]]),
        (
            "SELECT dept, 24 * sum(spend) / (SELECT sum(spend) FROM t) FROM t GROUP BY 1 ORDER BY 1",
            [["a", 10], ["b", 14]],
        ),
        ("SELECT (SELECT count(*) FROM t), (SELECT sum(spend) FROM t), (SELECT sum(tip) FROM t)", [[24, 240, 46]]),
        ("SELECT count(*) FROM t WHERE spend > (SELECT avg(tip) FROM t)", [[24]]),
        ("SELECT count(*), sum(spend), sum(CASE WHEN dept <> 'z' THEN tip END) FROM t", [[24, 240, 46]]),
    ],
)
def test_other_aggregates_are_still_answered(people, sql, rows):
    assert people.rows(sql) == rows


def test_the_two_sides_of_a_self_join_are_compared(ws):
    ws.write(contract({"id": "int64", "pay": "int64"}, suppress()), ws.parquet({"id": range(30), "pay": range(1, 31)}))
    pairs = "t a JOIN t b ON a.id = b.id + 1"
    assert ws.rows(f"SELECT sum(a.pay) - sum(b.pay) FROM {pairs}") == [[None]]
    assert ws.rows(f"SELECT count(*), sum(a.pay) FROM {pairs}") == [[29, 464]]


@pytest.mark.parametrize("entity", [None, "person"])
def test_large_groups_are_compared_in_little_memory(ws, entity):
    shape = suppress(**({"entity": entity} if entity else {}))
    rows = {"id": range(1_000_000), "person": [i // 2 for i in range(1_000_000)]}
    ws.write(contract({"id": "int64"}, shape), ws.parquet(rows))
    for end in 1000, 1030, 2050, 1_000_000:
        for missing in range(8):
            sql = "SELECT " + " - ".join(f"(SELECT count(*) FROM t WHERE id < {n})" for n in (end, end - missing))
            units = (missing + 1) // 2 if entity else missing
            assert ws.column(sql, "--memory-limit", "64MB") == [None if 0 < units < K else missing], sql


def test_many_small_groups_count_against_the_memory_limit(ws):
    ws.write(contract({"id": "int64"}, suppress()), ws.parquet({"id": range(1_000_000)}))
    sql = "SELECT sum(n) FROM (SELECT count(*) / (SELECT count(*) FROM t) AS n FROM t GROUP BY id / 4)"
    assert ws.column(sql) == [0]
    assert "memory" in ws.run("--memory-limit", "64MB", "query", sql, code=(1, 2)).err


@pytest.mark.parametrize("entity", [None, "email"])
def test_pairs_are_withheld_exactly_when_they_differ_by_under_k(ws, entity):
    rng = random.Random(5)
    k, groups = 4, 300
    rows = [
        (group, f"{group}/{rng.randrange(25)}", rng.random() < 0.1)
        for group in range(groups)
        for _ in range(rng.randint(20, 60))
    ]
    rng.shuffle(rows)
    shape = suppress(k=k, **({"entity": entity} if entity else {}))
    columns = {"g": "int64", "email": "utf8", "odd": "bool"}
    ws.write(contract(columns, shape), ws.parquet(dict(zip(columns, zip(*rows, strict=True), strict=True))))
    odd = [[email for g, email, is_odd in rows if g == group and is_odd] for group in range(groups)]
    expected = [0 < len(set(each) if entity else each) < k for each in odd]
    assert 50 < sum(expected) < 250
    assert ws.column("SELECT count(*) - count(*) FILTER (NOT odd) IS NULL FROM t GROUP BY g ORDER BY g") == expected
    apart = "(SELECT g, count(*) AS n FROM t GROUP BY g) JOIN (SELECT g, count(*) AS m FROM t WHERE NOT odd GROUP BY g)"
    assert ws.column(f"SELECT n - m IS NULL FROM {apart} USING (g) ORDER BY g") == expected


def test_registration_says_what_the_older_shapes_cannot_stop(ws):
    params = {"sensitivity": 100, "epsilon": 1, "budget": "b"}
    document = contract(
        COLUMNS, suppress(), {"id": "n", "op": "shape", "operator": "noise", "column": "tip", "params": params}
    )
    rows = ws.parquet(ROWS)
    checked = ws.run("check", ws.document(document), "--data", rows, "--strict")
    applied = ws.run("apply", ws.inputs, "--dry-run")
    for outcome in checked, applied, ws.write(document, rows), ws.register(document | {"version": 2}, rows):
        assert "`suppress` cannot stop a caller who subtracts" in outcome.err
        assert "`noise` protects single values, not people" in outcome.err
        assert outcome.err.count("for outsiders, use `private`") == 2
    assert ws.write("t", rows, "--append").err == ""
