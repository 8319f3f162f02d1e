"""The `suppress` shape. Items 14 to 16 of the leak checklist are here."""

import json

import pytest

from support import Workspace, contract, rule
from support.nulls import contracts_as_format_1

K = 3
# Department `x` has two people, one of them with two rows. Their pay is what no answer may hold or depend on.
SECRET = 987_654
COLUMNS = {"id": "int64", "person": "int64", "dept": "utf8", "pay": "int64", "bonus": "int64", "tags": "list<utf8>"}
SHOWN = [["a", 4, 100], ["b", 3, 180]]


def staff(secret=SECRET):
    return {
        "id": [1, 2, 3, 4, 5, 6, 7, 8, 9],
        "person": [1, 2, 3, 4, 5, 5, 6, 8, 9],
        "dept": list("aaaabbbxx"),
        "pay": [10, 20, 30, 40, 50, 60, 70, secret, secret + 1],
        "bonus": [5, None, None, None, 1, 2, 3, 4, 4],
        "tags": [["p", "q", "r"]] * 9,
    }


def shaped(unless=None, **params):
    extra = {"unless": unless} if unless else {}
    return contract(COLUMNS, {"id": "k", "op": "shape", "operator": "suppress", "params": {"k": K, **params}, **extra})


def workspace(factory, secret=SECRET, **params):
    ws = Workspace(factory.mktemp("staff"))
    rows = staff(secret)
    # Two files, whose rows must not be taken for each other's.
    ws.write(shaped(**params), ws.parquet({name: values[:2] for name, values in rows.items()}))
    ws.write("t", ws.parquet({name: values[2:] for name, values in rows.items()}), "--append")
    floors = contract({"dept": "utf8", "floor": "int64"}, name="floors", binding={"parquet": "floors/"})
    ws.write(floors, ws.csv("dept,floor\na,1\nb,1\nx,2\n"))
    return ws


@pytest.fixture(scope="module")
def loose(tmp_path_factory):
    return workspace(tmp_path_factory, aggregates_only=False)


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    return workspace(tmp_path_factory)


@pytest.fixture(scope="module")
def twin(tmp_path_factory):
    return workspace(tmp_path_factory, secret=-3)


GROUPS = "SELECT dept, count(*) AS n, sum(pay) AS total FROM t GROUP BY dept"
ANSWERED = [
    (f"{GROUPS} ORDER BY 1", SHOWN),
    (f"{GROUPS} ORDER BY total DESC LIMIT 1", SHOWN[1:]),
    (f"{GROUPS} HAVING count(*) < 3", []),
    (f"FROM ({GROUPS}) WHERE dept = 'x'", []),
    (
        f"WITH g AS ({GROUPS}) SELECT a.dept, b.total FROM g a JOIN g b USING (dept) ORDER BY 1",
        [["a", 100], ["b", 180]],
    ),
    (f"SELECT count(*), sum(total), max(total) FROM ({GROUPS})", [[2, 280, 180]]),
    ("SELECT dept, sum(sum(pay)) OVER () FROM t GROUP BY dept ORDER BY 1", [["a", 280], ["b", 280]]),
    ("SELECT dept FROM t GROUP BY dept ORDER BY 1", [["a"], ["b"]]),
    ("SELECT upper(dept), avg(pay), count(DISTINCT person) FROM t GROUP BY 1 ORDER BY 1", [["A", 25, 4], ["B", 60, 2]]),
    ("SELECT count(*), sum(pay) FROM t WHERE dept = 'x'", []),
    ("SELECT count(*) FROM t WHERE false", []),
    ("SELECT (SELECT sum(pay) FROM t WHERE id = 8), (SELECT count(*) FROM t)", [[None, 9]]),
    ("SELECT count(*) FROM t WHERE dept < 'x' AND pay > (SELECT avg(pay) FROM t WHERE dept = 'a')", [[5]]),
    (
        "SELECT f.dept, (SELECT sum(pay) FROM t WHERE t.dept = f.dept) FROM floors f ORDER BY 1",
        [["a", 100], ["b", 180], ["x", None]],
    ),
    ("SELECT floor, sum(pay) FROM t JOIN floors USING (dept) GROUP BY 1", [[1, 280]]),
    ("SELECT sum(pay) FROM t WHERE dept IN (SELECT dept FROM floors WHERE floor = 2)", []),
    ("SELECT sum(pay) FROM t WHERE dept = 'x' UNION ALL SELECT sum(pay) FROM t WHERE dept = 'a'", [[100]]),
    ("SELECT sum(pay) FROM t WHERE dept = 'x' UNION SELECT sum(pay) FROM t WHERE dept = 'a'", [[100]]),
    (
        "SELECT dept, sum(pay) FROM (FROM t WHERE dept = 'a' UNION ALL FROM t WHERE dept > 'a') GROUP BY 1 ORDER BY 1",
        [["a", 100], ["b", 180]],
    ),
    (
        "WITH c AS (FROM t) SELECT (SELECT sum(pay) FROM c WHERE dept = 'x'), (SELECT sum(pay) "
        "FROM c WHERE dept = 'a')",
        [[None, 100]],
    ),
    ("SELECT count(*) FROM (SELECT DISTINCT dept FROM t)", [[3]]),
    ("SELECT sum(pay) FROM (FROM t WHERE dept < 'x' ORDER BY id LIMIT 3)", [[60]]),
    ("SELECT sum(pay) FROM (FROM t ORDER BY id DESC LIMIT 2)", []),
    (
        "SELECT count(*) FILTER (dept = 'a'), sum(pay) FILTER (id = 8), count(*) FILTER (dept = 'x') FROM t",
        [[4, None, None]],
    ),
    ("SELECT sum(CASE WHEN id = 8 THEN pay ELSE 0 END), sum(CASE WHEN dept = 'a' THEN 1 END) FROM t", [[None, 4]]),
    ("SELECT sum(pay) FROM t LEFT JOIN floors USING (dept) WHERE dept = 'a'", [[100]]),
    ("SELECT sum(pay) FROM t, floors f WHERE ascii(t.dept) + 1 = ascii(f.dept) + 1 AND floor = 1", [[280]]),
    ("SELECT sum(coalesce(bonus, 0)), sum(coalesce(bonus, 0)) FILTER (dept = 'a') FROM t", [[19, None]]),
    # None of these makes two rows into three.
    ("SELECT sum(a.pay) FROM t a, t b WHERE a.dept = 'x'", []),
    ("SELECT sum(pay) FROM t, range(100) WHERE dept = 'x'", []),
    ("SELECT b.pay FROM t a JOIN t b ON b.id = 8 GROUP BY 1", []),
    ("SELECT sum(pay) FROM (SELECT pay, unnest(tags) FROM t WHERE dept = 'x')", []),
    ("WITH x AS (FROM t WHERE dept = 'x') SELECT sum(pay) FROM (FROM x UNION ALL FROM x UNION ALL FROM x)", []),
    ("SELECT count(*) FROM (SELECT pay FROM t WHERE id = 8 UNION ALL SELECT 0 FROM range(99))", []),
    ("SELECT sum(pay) FROM (FROM t WHERE id = 8 UNION ALL FROM t WHERE dept = 'a')", []),
    ("SELECT count(*) FROM (SELECT DISTINCT pay, i FROM t, range(9) r(i) WHERE id = 8)", []),
]


@pytest.mark.parametrize(("sql", "rows"), ANSWERED)
@pytest.mark.slow
def test_small_groups_are_left_out(loose, strict, sql, rows):
    assert loose.rows(sql) == rows
    assert strict.rows(sql) == rows


@pytest.mark.parametrize(
    ("sql", "says"),
    [
        ("SELECT dept, sum(pay) FROM t GROUP BY ROLLUP (dept)", "Use a plain GROUP BY"),
        ("SELECT dept, sum(pay) FROM t GROUP BY GROUPING SETS ((dept), (id))", "Use a plain GROUP BY"),
        ("SELECT pay FROM t WHERE id = 8 UNION SELECT * FROM range(9)", "use UNION ALL"),
        ("FROM range(999999) EXCEPT SELECT pay FROM t", "use UNION ALL"),
        ("FROM range(999999) r(i) WHERE i IN (SELECT pay FROM t WHERE id = 8)", "aggregate them in the subquery"),
        ("SELECT EXISTS (FROM t WHERE id = 8 AND pay > 5)", "aggregate them in the subquery"),
        ("WITH RECURSIVE r(p) AS (SELECT pay FROM t UNION ALL FROM r WHERE false) FROM r", "aggregate first"),
        ("SELECT count(*) FROM t POSITIONAL JOIN range(99)", "aggregate first"),
    ],
)
def test_what_cannot_be_counted_is_refused(loose, strict, sql, says):
    for ws in (loose, strict):
        assert says in ws.run("query", sql, code=1).err


@pytest.mark.parametrize(
    ("sql", "count"),
    [
        ("FROM t", 9),
        ("FROM t ORDER BY id LIMIT 3", 3),
        ("FROM t LIMIT 2", 0),
        ("FROM t WHERE dept = 'x'", 0),
        ("SELECT DISTINCT dept FROM t", 3),
        ("SELECT DISTINCT dept FROM t WHERE dept > 'a'", 0),
        ("SELECT pay, sum(pay) OVER () FROM t WHERE dept = 'x'", 0),
        ("FROM t, range(5000) WHERE dept = 'x'", 0),
        ("FROM t, range(5000) WHERE dept = 'b' ORDER BY id", 15000),
        ("FROM t, unnest(tags) WHERE id = 8", 0),
        ("SELECT pay, (SELECT count(*) FROM t) FROM t WHERE id = 8", 0),
        ("FROM t WHERE id = 8 UNION ALL FROM t WHERE id = 8 UNION ALL FROM t WHERE id = 9", 0),
        ("FROM t WHERE dept = 'x' UNION ALL FROM t WHERE id = 1", 3),
        ("SELECT (SELECT pay FROM t WHERE id = 8)", 0),
        ("FROM t a WHERE pay > (SELECT avg(pay) FROM t b WHERE a.dept = b.dept)", 3),
    ],
)
@pytest.mark.slow
def test_plain_rows_are_one_group_unless_only_aggregates_are_released(loose, strict, sql, count):
    assert loose.table(sql).num_rows == count
    assert "suppresses groups of under 3" in strict.run("query", sql, code=1).err


def test_plain_rows_keep_their_columns_and_order(loose):
    assert loose.table("FROM t LIMIT 1").column_names == list(COLUMNS)
    assert loose.column("SELECT id FROM t ORDER BY id DESC") == list(range(9, 0, -1))
    assert loose.rows("SELECT dept, min(pay), sum(pay * 2) FROM t GROUP BY 1 ORDER BY 1") == [
        ["a", 10, 200],
        ["b", 50, 360],
    ]


@pytest.mark.parametrize(
    ("sql", "says"),
    [
        *[
            (f"SELECT {call} FROM t", "COUNT, SUM and AVG are allowed")
            for call in ("max(pay)", "list(pay)", "median(pay)", "arg_max(pay, id)")
        ],
        *[
            (f"SELECT sum({value}) FROM t", "one of its columns as it is")
            for value in ("pay * (id = 8)::INT", "pay * pow(1e9, id)", "CASE WHEN id = 8 THEN pay ELSE 1 END")
        ],
        ("SELECT sum(v) FROM (SELECT pay * (id = 8)::INT AS v FROM t)", "one of its columns as it is"),
        ("SELECT sum(i) FROM t JOIN range(999999) r(i) ON i = CASE WHEN id = 8 THEN pay ELSE 0 END", "as it is"),
        ("SELECT v FROM (SELECT first(pay) OVER (ORDER BY id = 8 DESC) AS v FROM t) GROUP BY 1", "a window cannot"),
        ("SELECT count(*) FROM t JOIN range(99) r(i) ON i = 0 OR id = 8", "repeats its rows"),
        ("SELECT count(*) FROM t a WHERE EXISTS (FROM t b WHERE b.id = a.id + 1)", "cannot be correlated"),
        ("SELECT count(*) FROM t WHERE id IN (SELECT id FROM t)", "aggregate them in the subquery"),
        ("SELECT floor FROM floors JOIN t USING (dept)", "its rows cannot be selected"),
        *[
            (f"SELECT count(*) FROM {join}", "an outer join cannot show")
            for join in (
                "range(99) r(i) LEFT JOIN t ON id = 8 AND i <> pay",
                "t RIGHT JOIN range(99) r(i) ON i = pay",
                "t FULL JOIN range(99) r(i) ON i = pay",
                "range(99) r(i) ASOF LEFT JOIN t ON i >= pay",
            )
        ],
        ("SELECT sum(pay) FILTER (id = 8 OR random() < 0.5) FROM t", "at random"),
        ("SELECT sum(CASE WHEN id = 8 OR random() < 0.5 THEN pay END) FROM t", "at random"),
        ("SELECT [pay * -0.0::DOUBLE] FROM t GROUP BY 1", "hold a float inside it"),
        ("SELECT {'gap': to_days(id::INT)} FROM t GROUP BY 1", "cannot be an interval"),
        ("SELECT to_days(id::INT) FROM t GROUP BY 1", "an interval"),
        ("SELECT tag FROM t, unnest(tags) u(tag) GROUP BY 1", "put unnest() in a subquery's select list"),
    ],
)
def test_under_aggregates_only_nothing_singles_a_row_out(strict, sql, says):
    assert says in strict.run("query", sql, code=1).err


@pytest.mark.parametrize("kind", ["DOUBLE", "FLOAT"])
@pytest.mark.parametrize("value", ["0.0", "nan"])
def test_a_key_is_not_shown_in_the_form_that_one_row_gave_it(strict, kind, value):
    key = f"(CASE WHEN id = 1 THEN '-{value}' ELSE '{value}' END)::{kind}"
    assert strict.rows(f"SELECT signbit(k), k::TEXT FROM (SELECT {key} AS k FROM t GROUP BY 1)") == [[False, value]]


def test_padded_rows_do_not_make_a_group_larger(loose):
    assert loose.rows("SELECT sum(b.pay) FROM t a LEFT JOIN t b ON a.id = b.id AND b.dept = 'x'") == []


def test_a_sum_needs_k_values_and_not_only_k_rows(strict):
    assert strict.rows("SELECT dept, sum(bonus), count(bonus) FROM t GROUP BY 1 ORDER BY 1") == [
        ["a", None, None],
        ["b", 6, 3],
    ]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT count(*) FROM t WHERE CASE WHEN id = 8 THEN error(pay::TEXT) END IS NULL",
        "SELECT count(*) FROM t WHERE dept = 'x' AND pay::TINYINT % 2 = 1",
        "SELECT count(*) FROM t WHERE dept = 'x' GROUP BY pay * 9223372036854775",
        "SELECT count(*) FROM t WHERE dept = 'x' AND list_transform([1], lambda v: (pay + v)::TINYINT)[1] > 0",
        "SELECT p FROM (SELECT pay AS p FROM t GROUP BY 1) WHERE p::TINYINT % 2 = 1",
        f"{GROUPS} HAVING sum(pay)::SMALLINT % 2 = 0 ORDER BY 1",
        "SELECT count(*) "
        "FROM t JOIN (FROM range(987000, 988000) r(i) WHERE (i // 1000)::TINYINT % 2 < 2) ON i = pay WHERE id = 8",
    ],
)
def test_no_error_tells_of_a_small_group(strict, twin, sql):
    assert strict.rows(sql) == twin.rows(sql)


def test_a_filter_on_groups_never_meets_a_suppressed_one(loose):
    assert loose.rows("SELECT p FROM (SELECT pay AS p FROM t GROUP BY 1) WHERE p::TINYINT % 2 = 0") == []
    assert "987654" in loose.run("query", "SELECT pay FROM t WHERE pay::TINYINT % 2 = 0", code=2).err


def test_any_other_failure_is_reported_without_details(strict):
    failure = strict.run(
        "query",
        "SELECT count(*), (SELECT i FROM range(5) r(i) WHERE i > n) FROM (SELECT count(*) - 9 AS n FROM t) GROUP BY n",
        code=2,
    )
    assert "the reason is withheld" in failure.err


def test_an_entity_is_counted_once(tmp_path_factory):
    ws = workspace(tmp_path_factory, entity="person", aggregates_only=False)
    assert ws.rows(GROUPS) == SHOWN[:1]
    assert ws.rows("FROM t WHERE dept = 'b'") == []


def test_the_envelope_has_k_and_no_counts(strict):
    envelope = strict.envelope("SELECT count(*) FROM t WHERE dept = 'x'")
    assert (envelope["suppress_k"], envelope["contracts"][0]["shapes"], envelope["rows"]) == (K, ["k"], 0)
    assert set(envelope["scan"].values()) == {0}
    assert strict.envelope("FROM floors")["suppress_k"] is None


def test_unless_the_largest_k_and_children(ws):
    rows = ws.parquet(staff())
    outcome = ws.write(shaped(unless="'hr' in ctx.roles", aggregates_only=False), rows)
    assert "warning[suppress-releases-rows]" in outcome.err
    assert len(ws.rows(GROUPS, "--role", "hr")) == 3
    assert json.loads(ws.run("query", GROUPS, "--role", "hr", "--envelope").err)["suppress_k"] is None
    larger = {"id": "more", "op": "shape", "operator": "suppress", "params": {"k": 4, "aggregates_only": True}}
    ws.register({"contract": "child", "version": 1, "inherits": "t", "rules": [larger]}, rows)
    assert ws.rows(GROUPS.replace("FROM t", "FROM child")) == SHOWN[:1]
    assert ws.rows(f"SELECT dept FROM ({GROUPS}), (SELECT count(*) FROM child)") == [["a"]]


def test_a_stored_contract_that_does_not_say_releases_only_aggregates(ws):
    assert "warning" not in ws.write(shaped(), ws.parquet(staff())).err
    contracts_as_format_1(ws.root)
    ws.refuses("query", "FROM t", says="rows cannot be selected")
    ws.refuses("query", "SELECT max(pay) FROM t", says="`max` is refused")
    assert ws.rows(f"{GROUPS} ORDER BY 1") == SHOWN


def test_only_rows_that_the_caller_may_see_count(ws):
    document = shaped()
    document["rules"].append(rule("some", "admit", "row.id != 7"))
    ws.write(document, ws.parquet(staff()))
    assert ws.rows(GROUPS) == SHOWN[:1]
