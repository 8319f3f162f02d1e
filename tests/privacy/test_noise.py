"""The `noise` shape, as callers meet it. Its distribution is tested, with a seed, in noise_test.cpp."""

import math
from decimal import Decimal

import pyarrow as pa
import pytest

from support import Workspace, contract, rule

COLUMNS = {"id": "int64", "dept": "utf8", "pay": "int64", "tags": "list<utf8>"}
ROWS = {"id": [1, 2, 3, 4, 5], "dept": list("aabbc"), "pay": [10, 20, 30, 5000, None], "tags": [["p", "q"]] * 5}
# So much epsilon that the noise on a whole number is zero, and an answer shows what was added up.
EXACT = 1e9


def noise(column="pay", name="n", unless=None, **params):
    params = {"sensitivity": 100, "epsilon": EXACT, "budget": "wages", **params}
    extra = {"unless": unless} if unless else {}
    return {"id": name, "op": "shape", "operator": "noise", "column": column, "params": params, **extra}


def load(ws, *rules, columns=COLUMNS, rows=ROWS):
    ws.run("budget", "wages", "--limit", "1e300")
    return ws.write(contract(columns, *rules), ws.parquet(rows))


@pytest.fixture(scope="module")
def exact(tmp_path_factory):
    ws = Workspace(tmp_path_factory.mktemp("exact"))
    load(ws, noise())
    return ws


@pytest.mark.parametrize(
    ("sql", "rows", "releases"),
    [
        ("SELECT sum(pay) FROM t", [[160]], 1),
        ("SELECT sum(pay), count(pay), avg(pay), count(*) FROM t", [[160, 4, 40, 5]], 4),
        ("SELECT dept, sum(pay) FROM t GROUP BY 1 ORDER BY 1", [["a", 30], ["b", 130], ["c", 0]], 1),
        ("SELECT dept FROM t GROUP BY 1 HAVING sum(pay) > 9 ORDER BY sum(pay) DESC", [["b"], ["a"]], 1),
        ("SELECT sum(pay) FROM t WHERE id > 9", [[None]], 1),
        ("SELECT sum(x) * 2 FROM (SELECT pay AS x FROM t)", [[320]], 1),
        ("WITH c(a, b, x) AS (FROM t) SELECT sum(x) FROM c", [[160]], 1),
        ("WITH c AS (FROM t) SELECT (SELECT sum(pay) FROM c), (SELECT sum(pay) FROM c WHERE id = 1)", [[160, 10]], 2),
        ("WITH s AS MATERIALIZED (SELECT sum(pay) v FROM t) SELECT a.v + b.v FROM s a, s b", [[320]], 1),
        (
            "WITH s AS NOT MATERIALIZED (SELECT dept, sum(pay) v FROM t GROUP BY 1) "
            "SELECT a.v + b.v FROM s a, s b WHERE a.dept = 'a' AND b.dept = 'b'",
            [[160]],
            2,
        ),
        ("SELECT sum(pay::DOUBLE) > 159.9, sum(coalesce(pay, 0)) FROM t", [[True, 160]], 2),
        ("SELECT sum(pay) FILTER (dept = 'a'), sum(CASE WHEN dept = 'b' THEN pay END) FROM t", [[30, 130]], 2),
        (
            "SELECT dept, sum(pay) FROM t WHERE id < 4 GROUP BY ROLLUP (dept) ORDER BY 1",
            [["a", 30], ["b", 30], [None, 60]],
            2,
        ),
        ("SELECT sum(pay) FROM t UNION ALL SELECT sum(pay) FROM t WHERE id = 1", [[160], [10]], 2),
        ("SELECT sum(pay) FROM t JOIN (VALUES ('a'), ('b')) d(dept) USING (dept)", [[160]], 1),
        ("SELECT sum(a.pay), sum(b.pay) FROM t a JOIN t b ON a.id = b.id + 1", [[150, 160]], 2),
        ("SELECT sum(pay) FROM t WHERE id IN (SELECT id FROM t, range(3) WHERE id < 3)", [[30]], 1),
        (
            "SELECT (SELECT sum(pay) FROM t WHERE dept = d) FROM (VALUES ('a'), ('a'), ('b')) v(d) ORDER BY 1",
            [[30], [30], [130]],
            1,
        ),
        ("SELECT sum(pay) FROM (FROM t QUALIFY row_number() OVER (PARTITION BY dept ORDER BY id) = 1)", [[40]], 1),
        ("SELECT sum(sum(pay)) OVER (ORDER BY dept) FROM t GROUP BY dept ORDER BY dept", [[30], [160], [160]], 1),
        ("SELECT count(*), max(id) FROM (FROM t)", [[5, 5]], 0),
        ("SELECT DISTINCT dept FROM t UNION SELECT 'a' ORDER BY 1", [["a"], ["b"], ["c"]], 0),
        (
            "WITH RECURSIVE r(i) AS (SELECT 1 UNION SELECT id FROM t JOIN r ON id = i + 1) SELECT max(i) FROM r",
            [[5]],
            0,
        ),
    ],
)
@pytest.mark.slow
def test_values_are_clamped_and_epsilon_is_split_among_the_releases(exact, sql, rows, releases):
    assert exact.rows(sql) == rows
    envelope = exact.envelope(sql)
    assert envelope["charges"] == ({"wages": EXACT} if releases else {})
    shares = {each["epsilon"] / (2 if each["release"] == "avg" else 1) for each in envelope.get("noise", [])}
    assert shares == ({EXACT / releases} if releases else set())


@pytest.mark.parametrize(
    ("sql", "code"),
    [
        ("FROM t", 2),
        ("SELECT x FROM (SELECT pay AS x FROM t)", 2),
        ("SELECT pay, (SELECT count(*) FROM t) FROM t", 2),
        ("SELECT pay FROM t UNION ALL SELECT 1", 2),
        ("SELECT count(*) FROM t GROUP BY pay", 2),
        ("SELECT t FROM t", 1),
        ("SELECT count(*) FROM t WHERE pay > 15", 1),
        ("SELECT count(*) FROM t WHERE pay IS NULL", 1),
        ("SELECT count(*) FILTER (pay > 15) FROM t", 1),
        ("SELECT sum(pay) FILTER (pay > 15) FROM t", 1),
        ("SELECT sum(CASE WHEN pay > 15 THEN 1 END) FROM t", 1),
        ("SELECT sum(pay * 1000) FROM t", 1),
        ("SELECT sum(pay::TINYINT) FROM t", 1),
        ("SELECT sum(100 // (pay - 10)) FROM t", 1),
        ("SELECT sum(coalesce(pay, -100)) FROM t", 1),
        ("SELECT sum(CASE WHEN a.id = 1 THEN a.pay ELSE b.pay END) FROM t a JOIN t b USING (id)", 1),
        ("SELECT sum(list_transform([1], lambda v: pay)[1]) FROM t", 1),
        *[(f"SELECT {call} FROM t", 1) for call in ("max(pay)", "list(pay)", "stddev(pay)", "count(DISTINCT pay)")],
        ("SELECT list(id ORDER BY pay) FROM t", 1),
        ("SELECT arg_max(id, pay) FROM t", 1),
        ("SELECT id FROM t ORDER BY pay", 1),
        ("SELECT sum(pay) OVER (PARTITION BY id) FROM t", 1),
        ("SELECT rank() OVER (ORDER BY pay) FROM t", 1),
        ("SELECT count(*) FROM (SELECT DISTINCT pay FROM t)", 1),
        ("SELECT count(*) FROM (SELECT pay FROM t INTERSECT SELECT 10)", 1),
        ("SELECT sum(pay) FROM (FROM t UNION ALL FROM t)", 1),
        ("SELECT i FROM range(99) r(i) JOIN t ON i = pay", 1),
        ("SELECT i FROM range(99) r(i) WHERE i IN (SELECT pay FROM t)", 1),
        ("SELECT id FROM t WHERE EXISTS (FROM range(15) r(i) WHERE i = pay)", 1),
        ("SELECT (SELECT pay FROM t WHERE id = 1)", 1),
        ("SELECT count(*) FROM t, range(pay)", 1),
        ("SELECT unnest([pay]) FROM t", 1),
        ("FROM range(99) LIMIT (SELECT pay FROM t WHERE id = 1)", 1),
        ("PIVOT (SELECT pay FROM t) ON pay IN (10, 20) USING count(*)", 1),
        ("WITH RECURSIVE r(p) AS (SELECT pay FROM t UNION FROM r) SELECT count(*) FROM r", 1),
    ],
)
@pytest.mark.slow
def test_any_other_use_is_refused_at_no_charge(exact, sql, code):
    exact.fails("query", sql, code=code, says="Only SUM(pay), COUNT(pay) and AVG(pay) release it")


@pytest.mark.parametrize(
    ("sql", "says"),
    [
        ("SELECT sum(pay) FROM t, range(2)", "repeats its rows"),
        ("SELECT i, sum(pay) FROM t, range(2) r(i) WHERE id = 5 GROUP BY i", "repeats its rows"),
        ("SELECT sum(a.pay) FROM t a JOIN t b USING (dept)", "repeats its rows"),
        ("SELECT count(pay) FROM (SELECT pay, unnest(tags) FROM t)", "repeats its rows"),
        ("SELECT avg(pay) FROM t, unnest(tags)", "repeats its rows"),
        ("SELECT (SELECT sum(pay) FROM t WHERE id <= i) FROM range(3) r(i)", "repeats its rows"),
        ("SELECT sum(pay) FROM t JOIN range(3) r(i) ON i = id GROUP BY CUBE (dept)", "rolled up after a join"),
        (
            "WITH RECURSIVE r(i, s) AS (SELECT 0, 0.0 UNION ALL SELECT i + 1, (SELECT sum(pay) FROM t) "
            "FROM r WHERE i < 9) FROM r",
            "again and again",
        ),
    ],
)
def test_nothing_multiplies_a_rows_weight(exact, sql, says):
    outcome = exact.run("query", sql, code=1)
    assert says in outcome.err
    assert outcome.raw == b""


def test_releases_are_float64_and_other_results_are_not(exact):
    table = exact.table("SELECT sum(pay) s, count(pay) c, avg(pay) a, count(*) n, sum(id) i FROM t")
    assert table.schema.types == [pa.float64()] * 3 + [pa.int64()] * 2


@pytest.mark.parametrize(
    ("kind", "name", "values", "total"),
    [
        (pa.float64(), "float64", [0.25, math.nan, math.inf, -1e308, 1e308], 100.25),
        (pa.float32(), "float32", [0.5, -200], -99.5),
        (pa.decimal128(30, 2), "decimal(30,2)", [Decimal("0.29"), Decimal(10**27)], 100.29),
        (pa.uint64(), "uint64", [2**64 - 1, 1], 101),
        (pa.int64(), "int64", [-(2**63), 2**63 - 1, 2**63 - 1], 100),
        (pa.int8(), "int8", [-128, 3], -97),
    ],
)
def test_no_value_moves_a_sum_by_more_than_its_bound(ws, kind, name, values, total):
    load(ws, noise(), columns={"pay": name}, rows={"pay": pa.array(values, kind)})
    assert ws.rows("SELECT sum(pay), count(pay) FROM t") == [[pytest.approx(total, abs=1e-4), len(values)]]


@pytest.mark.slow
def test_the_envelope_gives_each_interval_and_every_query_draws_anew(ws):
    load(ws, noise(epsilon=1, sensitivity=1000, unless="ctx.tenant == 'hr'"))
    (interval,) = ws.envelope("SELECT sum(pay) AS total FROM t")["noise"]
    assert interval == {
        "contract": "t",
        "column": "pay",
        "release": "sum",
        "result_columns": ["total"],
        "epsilon": 1,
        "interval_95": [-2996, 2996],
        "bounds": [-1000, 1000],
    }
    assert len({ws.column("SELECT sum(pay) FROM t")[0] for _ in range(6)}) > 1
    assert ws.column("SELECT pay FROM t ORDER BY id", "--tenant", "hr") == ROWS["pay"]
    assert "noise" not in ws.envelope("FROM t", "--tenant", "hr")


def test_with_suppression(ws):
    load(ws, noise(), {"id": "k", "op": "shape", "operator": "suppress", "params": {"k": 2, "aggregates_only": True}})
    assert ws.rows("SELECT dept, sum(pay), avg(pay) FROM t GROUP BY 1 ORDER BY 1") == [["a", 30, 15], ["b", 130, 65]]
    # A null among its values does not decide whether a sum is shown.
    assert ws.rows("SELECT sum(pay), sum(pay) FILTER (id = 4) FROM t WHERE id > 3") == [[100, None]]
    chosen = "SELECT sum(CASE WHEN id = 1 THEN pay END), sum(CASE WHEN id < 3 THEN pay END), sum(coalesce(pay, 0))"
    assert ws.rows(f"{chosen} FROM t") == [[None, 30, 160]]
    for sql in (
        "SELECT sum(CASE WHEN id = 1 THEN id WHEN id < 0 THEN pay END) FROM t",
        "SELECT sum(v) FROM (SELECT CASE WHEN id = 1 THEN pay END AS v FROM t)",
    ):
        ws.fails("query", sql, code=1, says="one of its columns as it is")


@pytest.mark.slow
def test_row_noise_is_one_draw_for_each_row_however_often_it_is_read(ws):
    load(ws, noise(at="row", epsilon=1, sensitivity=10**12))
    many = " UNION ALL ".join(["FROM t"] * 20)
    assert ws.rows(f"SELECT count(DISTINCT pay), count(pay) FROM ({many}) WHERE pay NOT IN (10, 20, 30, 5000)") == [
        [4, 80]
    ]
    assert ws.rows("SELECT count(*) FROM t WHERE pay = 10 OR pay BETWEEN 20 AND 5000") == [[0]]
    assert ws.column("SELECT pay FROM t WHERE id = 1") != ws.column("SELECT pay FROM t WHERE id = 1")
    for sql, charged in [
        ("FROM t", 1),
        ("SELECT id FROM t WHERE pay > 0", 1),
        ("SELECT id FROM t", 0),
        ("SELECT count(*) FROM t", 0),
    ]:
        assert len(ws.envelope(sql)["charges"]) == charged


@pytest.mark.parametrize(
    ("kind", "name", "value", "limits"),
    [
        (pa.int8(), "int8", 1, {-128, 127}),
        (pa.uint32(), "uint32", 1, {0, 2**32 - 1}),
        (pa.decimal128(3, 1), "decimal(3,1)", Decimal(1), {Decimal("-99.9"), Decimal("99.9")}),
        (pa.decimal128(20, 18), "decimal(20,18)", Decimal(1), None),
        (pa.float32(), "float32", 1, None),
    ],
)
def test_row_noise_keeps_the_type_and_cannot_overflow_it(ws, kind, name, value, limits):
    scale = 1e18 if limits else 1
    load(
        ws,
        noise(at="row", epsilon=1, sensitivity=scale),
        columns={"pay": name},
        rows={"pay": pa.array([value] * 99, kind)},
    )
    column = ws.table("FROM t")["pay"]
    assert column.type == kind
    values = set(column.to_pylist())
    assert values == limits if limits else len(values) > 90 and all(abs(each) < 50 for each in values)


@pytest.mark.slow
def test_a_child_can_add_noise_but_cannot_get_round_it(ws):
    load(ws, noise(at="row", epsilon=2))
    sample, child = ws.parquet(ROWS), {"contract": "child", "version": 1, "inherits": "t"}
    for column, expr in [("id", "row.pay"), ("pay", "row.pay * 1000000")]:
        document = ws.document(child | {"rules": [rule("copy", "transform", expr, column=column)]})
        ws.fails("register", document, "--schema", sample, says="noises it")
    ws.register(child | {"rules": [noise(name="more", epsilon=0.5, budget="other")]}, sample)
    assert ws.envelope("SELECT sum(pay) FROM child")["charges"] == {"other": 0.5, "wages": 2}
    both = ws.envelope("SELECT sum(t.pay), sum(c.pay) FROM t JOIN child c USING (id)")["noise"]
    assert [each["epsilon"] for each in both if each["release"] == "row"] == [1, 1]


def test_a_rule_that_reads_the_true_value_draws_a_warning(ws):
    outcome = load(ws, noise(), rule("copy", "transform", "row.pay", column="id"))
    assert "warning[noised-column-read] rule `n`: the transform of `id` reads the true value" in outcome.err


def test_folders_named_by_the_true_value_draw_a_warning(ws):
    document = contract(COLUMNS, noise(), binding={"parquet": "t/", "partitioned_by": ["pay"]})
    assert "`partitioned_by` reads the true value" in ws.write(document, ws.parquet(ROWS)).err
