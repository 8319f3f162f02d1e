"""The `private` shape, as callers meet it. Its distribution is tested, with a seed, in private_test.cpp."""

import json
import random

import pyarrow as pa
import pytest

from support import Workspace, contract, rule
from support.private import COLUMNS, EXACT, ORDERS, add_refunds, add_regions, open_shop, orders, private


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    ws = open_shop(Workspace(tmp_path_factory.mktemp("shop")))
    add_refunds(ws)
    add_refunds(ws, "returns", budget="other")
    ws.run("budget", "other", "--limit", "1e300")
    add_regions(ws)
    few = {"id": "k", "op": "shape", "operator": "suppress", "params": {"k": 2}}
    ws.write(
        contract({"region": "utf8"}, few, name="few", binding={"parquet": "few/"}), ws.csv("region\nnorth\nnorth\n")
    )
    return ws


def rounded(rows):
    return [[round(value, 4) if isinstance(value, float) else value for value in row] for row in rows]


BY_STATUS = "SELECT status, count(*) AS n, sum(amount) AS total FROM t GROUP BY 1"
PER_CUSTOMER = "SELECT customer, count(*) AS n, sum(amount) AS spend, max(amount) AS most FROM t GROUP BY 1"


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        (
            "SELECT count(*), count(amount), count(DISTINCT customer), sum(amount), avg(amount) FROM t",
            [[8, 7, 5, 280, 40]],
        ),
        ("SELECT sum(fee), avg(fee), sum(weight), avg(weight) FROM t", [[10, 1.25, 4, 0.5]]),
        ("SELECT count(*), sum(amount) FROM t WHERE amount > 1000", [[0, 0]]),
        ("SELECT count(*), sum(amount) FROM t WHERE false", [[0, 0]]),
        ("SELECT status, count(*) FROM t WHERE false GROUP BY 1", []),
        (BY_STATUS, [["open", 3, 70], ["paid", 4, 140]]),
        ("SELECT status FROM t GROUP BY 1", [["open"], ["paid"]]),
        ("SELECT status, count(DISTINCT customer) FROM t GROUP BY 1", [["open", 2], ["paid", 4]]),
        ("SELECT status, count(DISTINCT customer) FILTER (amount > 25) FROM t GROUP BY 1", [["open", 1], ["paid", 3]]),
        (
            "SELECT region, status, count(*) FROM t GROUP BY ALL",
            [["north", "open", 3], ["north", "paid", 2], ["south", "paid", 2]],
        ),
        (
            "SELECT nullif(region, 'north'), fee, weight, count(*) FROM t GROUP BY ALL",
            [["south", 1.25, 0.5, 3], [None, 1.25, 0.5, 5]],
        ),
        (
            "SELECT region || ', a key too long to be inlined', count(*) FROM t GROUP BY 1 LIMIT 1",
            [["north, a key too long to be inlined", 5]],
        ),
        ("SELECT email, count(*) FROM t GROUP BY 1", []),
        (f"{BY_STATUS} HAVING count(*) > 3", [["paid", 4, 140]]),
        (f"FROM ({BY_STATUS}) WHERE status = 'held'", []),
        (f"{BY_STATUS} ORDER BY total DESC LIMIT 1", [["paid", 4, 140]]),
        (f"SELECT max(total), count(*) FROM ({BY_STATUS})", [[140, 2]]),
        (f"WITH g AS ({BY_STATUS}) SELECT a.n + b.n FROM g a JOIN g b USING (status) ORDER BY 1", [[6], [8]]),
        (f"WITH g AS NOT MATERIALIZED ({BY_STATUS}) SELECT a.n + b.n FROM g a, g b WHERE a.status < b.status", [[7]]),
        ("SELECT status, 100 * count(*) / sum(count(*)) OVER () FROM t GROUP BY 1", [["open", 42], ["paid", 57]]),
        (
            "WITH c AS (FROM t WHERE status = 'open') SELECT (SELECT count(*) FROM c), (SELECT sum(amount) FROM c)",
            [[3, 70]],
        ),
        ("SELECT count(*) FROM t WHERE amount > (SELECT avg(amount) + 1 FROM t)", [[3]]),
        (
            "SELECT count_if(amount > 40), sum((amount > 40)::INT), sum(amount) FILTER (status = 'open') FROM t",
            [[3, 3, 70]],
        ),
        (
            "SELECT sum(2 * amount - fee), sum(amount / 10), sum(coalesce(amount, 5)), sum(-amount) FROM t",
            [[551.25, 28, 285, -280]],
        ),
        ("SELECT sum(CASE WHEN status = 'open' THEN amount ELSE 1 END), sum(least(amount, 25)) FROM t", [[75, 180]]),
        ("SELECT sum(x) FROM (SELECT abs(amount - 50) AS x FROM t)", [[130]]),
        ("SELECT count(*) FROM t WHERE regexp_matches(upper(email), '^C[12]') AND list_contains(tags, 'a')", [[5]]),
        (
            "SELECT tag, count(DISTINCT customer) FROM (SELECT customer, unnest(tags) AS tag FROM t) GROUP BY 1",
            [["a", 5], ["b", 5]],
        ),
        # Joins to public rows.
        ("SELECT tax, sum(amount) FROM t JOIN regions USING (region) GROUP BY 1", [[2, 100], [3, 180]]),
        ("SELECT sum(amount * least(greatest(tax, 0), 5)) FROM regions r, t WHERE r.region = t.region", [[740]]),
        (
            "SELECT tax, count(*) FROM t LEFT JOIN regions r ON r.region = t.region AND tax > 2 GROUP BY 1",
            [[3, 3], [None, 5]],
        ),
        ("SELECT count(*) FROM regions RIGHT JOIN t USING (region)", [[8]]),
        ("SELECT count(*) FROM t WHERE region IN (SELECT region FROM regions WHERE tax = 3)", [[3]]),
        ("SELECT count(*) FROM t ANTI JOIN (FROM regions WHERE tax = 3) USING (region)", [[5]]),
        (
            "SELECT n, count(*) FROM t JOIN (SELECT region, count(*) AS n FROM few "
            "GROUP BY 1) USING (region) GROUP BY 1",
            [[2, 5]],
        ),
        (
            "SELECT low, count(*) FROM t "
            "JOIN (VALUES (0, 35), (35, 99)) b(low, high) ON amount BETWEEN low AND high GROUP BY 1",
            [[35, 4]],
        ),
        # Joins on the entity.
        ("SELECT count(*), sum(refund) FROM t JOIN refunds ON customer = who", [[5, 28]]),
        ("SELECT count(*), sum(refund) FROM t, refunds WHERE who = customer AND status = 'paid'", [[3, 18]]),
        ("SELECT count(*) FROM t JOIN returns ON customer = who", [[5]]),
        ("SELECT count(DISTINCT customer), count(DISTINCT who) FROM t LEFT JOIN refunds ON customer = who", [[5, 2]]),
        ("SELECT count(refund) FROM t LEFT JOIN refunds ON customer = who AND refund + amount > 40", [[2]]),
        ("SELECT count(*) FROM t WHERE customer IN (SELECT who FROM refunds)", [[4]]),
        ("SELECT count(*) FROM t WHERE customer NOT IN (SELECT who FROM refunds)", [[4]]),
        ("SELECT count(*) FROM t a JOIN t b USING (customer) WHERE a.status < b.status", [[3]]),
        (
            "WITH c AS (FROM t) SELECT count(*) FROM c a, c b WHERE a.customer = b.customer AND a.status < b.status",
            [[3]],
        ),
        ("SELECT count(*) FROM t, refunds WHERE customer = who AND customer IN (SELECT who FROM refunds)", [[5]]),
        ("SELECT count(DISTINCT CASE WHEN status = 'open' THEN customer END) FROM t", [[2]]),
        ("SELECT avg(CASE WHEN amount IS NOT NULL THEN least(greatest(amount, 0), 100) END) FROM t", [[40]]),
        # Aggregates of each entity, and then of them all.
        (f"SELECT n > 1, count(*) FROM ({PER_CUSTOMER}) GROUP BY 1", [[False, 3], [True, 2]]),
        (f"SELECT avg(least(spend, 500)), sum(least(n, 2)), avg(most) FROM ({PER_CUSTOMER})", [[56, 7, 50]]),
        (f"SELECT count(*) FROM t JOIN ({PER_CUSTOMER}) USING (customer) WHERE amount = most", [[5]]),
        ("SELECT count(*) FROM (SELECT DISTINCT customer, status FROM t)", [[7]]),
    ],
)
@pytest.mark.slow
def test_what_is_answered(shop, sql, rows):
    assert rounded(shop.rows(sql)) == rows


ALLOWED = "use COUNT, COUNT(DISTINCT entity), SUM or AVG"


@pytest.mark.parametrize(
    ("sql", "says"),
    [
        *[
            (sql, ALLOWED)
            for sql in (
                "FROM t",
                "SELECT 1 FROM t WHERE amount = 70",
                "SELECT DISTINCT status FROM t",
                "SELECT count(*) FROM (SELECT DISTINCT ON (customer) amount FROM t)",
                PER_CUSTOMER,
                "SELECT count(*) FROM (FROM t ORDER BY amount LIMIT 3)",
                "SELECT count(*) FROM t USING SAMPLE 3",
                "SELECT sum(least(n, 5)) FROM (SELECT count(*) OVER () AS n FROM t)",
                "SELECT count(*) FROM (FROM t UNION ALL FROM t)",
                "SELECT count(*) FROM (SELECT region FROM regions EXCEPT SELECT region FROM t)",
                "SELECT count(*) FROM t POSITIONAL JOIN regions",
                "SELECT EXISTS (FROM t WHERE amount = 70)",
                "WITH RECURSIVE r(a) AS (SELECT amount FROM t UNION ALL FROM r WHERE false) SELECT count(*) FROM r",
            )
        ],
        *[
            (f"SELECT {call} FROM t", "SUM and AVG are allowed")
            for call in ("max(amount)", "list(email)", "median(amount)")
        ],
        ("SELECT (SELECT amount FROM t WHERE customer = 5)", "SUM and AVG are allowed"),
        ("SELECT email COLLATE nocase, count(*) FROM t GROUP BY 1", "with a collation"),
        ("SELECT count(DISTINCT email) FROM t", "only in COUNT(DISTINCT entity)"),
        ("SELECT sum(DISTINCT amount) FROM t", "only in COUNT(DISTINCT entity)"),
        ("SELECT sum(customer) FROM t", "`customer` has none"),
        ("SELECT sum(100 / amount) FROM t", "needs bounds"),
        ("SELECT sum(amount * tax) FROM t JOIN regions USING (region)", "needs bounds"),
        (f"SELECT sum(spend) FROM ({PER_CUSTOMER})", "needs bounds"),
        ("SELECT count(*) FROM (SELECT customer, sum(weight) AS w FROM t GROUP BY 1) WHERE w > 1", "DECIMAL(18, 4)"),
        ("SELECT count(*) FROM (SELECT customer, first(amount) AS a FROM t GROUP BY 1) WHERE a > 1", "for each entity"),
        ("SELECT status, count(*) FROM t GROUP BY ROLLUP (status)", "plain GROUP BY"),
        (
            "SELECT count(*) FROM (SELECT customer, max(to_days(amount::INT)) FROM t GROUP BY 1)",
            "cannot be an interval",
        ),
        ("SELECT count(*) FROM (SELECT DISTINCT customer, weight FROM t)", "use GROUP BY"),
        ("SELECT count(*) FROM t, unnest(tags)", "put unnest() in a select list"),
        (
            "SELECT count(*) FROM t a CROSS JOIN t b LEFT JOIN refunds ON a.customer = b.customer AND who > a.amount",
            "entities are equal",
        ),
        ("SELECT count(TRY_CAST(email::UNION(a INT, b TEXT) AS UNION(a INT, b INT))) FROM t", "one union to another"),
        ("SELECT tags, count(*) FROM t GROUP BY 1", "group by its parts"),
        ("SELECT count(*) FROM t WHERE random() < 0.5", "random function"),
        ("SELECT count(*) FROM t WHERE length(repeat(email, amount)) > 0", "`repeat` cannot be used"),
        ("SELECT count(*) FROM t WHERE len(range(amount)) > 0", "`range` cannot be used"),
        ("SELECT count(*) FROM t WHERE list_reduce(tags, lambda a, b: a || b) = ''", "a lambda"),
        ("SELECT count(*) FROM t WHERE " + "replace(" * 4 + "email" + ", 'c', 'cccccccc')" * 4 + " = ''", "so long"),
        *[
            (f"SELECT count(*) FROM {join}", "use an inner join")
            for join in (
                "regions LEFT JOIN t USING (region)",
                "t FULL JOIN regions USING (region)",
                "regions SEMI JOIN t USING (region)",
                "regions WHERE region IN (SELECT region FROM t)",
                "t ASOF JOIN regions ON amount >= tax",
            )
        ],
        *[
            (f"SELECT count(*) FROM {join}", "only where their entities are equal")
            for join in (
                "t a, t b",
                "t a JOIN t b USING (email)",
                "t JOIN refunds ON customer = who + 1",
                "t JOIN refunds ON customer = who OR amount = 70",
                "t a LEFT JOIN t b ON a.customer <> b.customer",
                "t a, t b, t c WHERE a.customer = b.customer",
                "t WHERE amount IN (SELECT refund FROM refunds)",
            )
        ],
        ("WITH c AS (FROM t) SELECT count(*) FROM c a, c b WHERE a.customer = a.customer", "entities are equal"),
        (
            "SELECT count(*) FROM t LEFT JOIN refunds ON customer = who WHERE who IN (SELECT customer FROM t)",
            "IN can compare",
        ),
        ("SELECT count(*) FROM t LEFT JOIN returns ON customer = who", "another budget"),
        ("SELECT count(*) FROM t JOIN few USING (region)", "another shape"),
        ("SELECT count(*) FROM t WHERE EXISTS (FROM refunds WHERE who = customer)", "cannot be correlated"),
        ("SELECT (SELECT count(*) FROM t WHERE t.region = r.region) FROM regions r", "cannot be correlated"),
        (
            "WITH RECURSIVE r(n) AS (SELECT 0 UNION ALL SELECT n + (SELECT count(*) FROM t) FROM r "
            "WHERE n < 99) FROM r",
            "again and again",
        ),
    ],
)
def test_all_else_is_refused_with_what_is_allowed(shop, sql, says):
    assert says in shop.refuses("query", sql).err


@pytest.mark.parametrize("seed", range(3))
def test_each_entity_is_bounded_in_groups_rows_and_values(ws, seed):
    """Every order of a customer is alike, so the totals do not depend on which of their groups are kept."""
    rng = random.Random(seed)
    max_groups, max_rows = rng.choice([1, 3, 7]), rng.choice([1, 4])
    rows, count, total = [], 0, 0
    for customer in range(3000):
        groups, each, amount = rng.sample(range(12), rng.randint(1, 12)), rng.randint(1, 8), rng.randint(-50, 150)
        rows += [(customer, f"a status with a long name {group}", "north", amount) for group in groups] * each
        kept = min(len(groups), max_groups) * min(each, max_rows)
        count, total = count + kept, total + kept * min(max(amount, 0), 100)
    rng.shuffle(rows)
    open_shop(ws, rows=rows[::2], max_groups=max_groups, max_rows=max_rows)
    ws.write("t", ws.parquet(orders(rows[1::2])), "--append")
    answer = ws.rows(BY_STATUS)
    assert [sum(row[i] for row in answer) for i in (1, 2)] == [count, total]
    # No group loses more than its share.
    assert [row[1] for row in answer] == pytest.approx([count / 12] * 12, rel=0.25)


def test_an_entity_with_too_many_rows_keeps_its_mean(ws):
    open_shop(ws, rows=[(1, "open", "north", amount) for amount in (10, 20, 30, 40, 50, 90)], max_rows=2)
    assert rounded(ws.rows("SELECT count(*), sum(amount), avg(amount) FROM t")) == [[2, 80, 40]]


def test_a_row_with_no_entity_is_left_out(ws):
    open_shop(ws, rows=[*ORDERS, (None, "open", "north", 99)])
    assert ws.rows("SELECT count(*), sum(amount) FROM t") == [[8, 280]]


def test_results_keep_their_types(shop):
    table = shop.table("SELECT count(*), sum(amount), sum(fee), sum(weight), avg(amount) FROM t")
    assert table.schema.types == [pa.int64(), pa.int64(), pa.decimal128(38, 2), pa.float64(), pa.float64()]


def test_a_key_is_not_shown_in_the_form_that_one_row_gave_it(shop):
    key = "(CASE WHEN customer = 1 THEN '-0.0' ELSE '0.0' END)::DOUBLE"
    assert shop.rows(f"SELECT signbit(k) FROM (SELECT {key} AS k FROM t GROUP BY 1)") == [[False]]


def test_public_groups_always_appear_and_others_need_the_threshold(ws):
    open_shop(ws, public_groups={"status": ["held", "lost", None], "amount": [10, 11]})
    listed = [["held", 1, 70], ["lost", 0, 0], ["open", 3, 70], ["paid", 4, 140], [None, 0, 0]]
    assert ws.rows(BY_STATUS) == listed
    assert ws.rows("SELECT status, count(*) FROM t WHERE status < 'i' GROUP BY 1") == [["held", 1]]
    assert ws.rows("SELECT upper(status), count(*) FROM t WHERE amount = 70 GROUP BY 1") == [
        ["HELD", 1],
        ["LOST", 0],
        [None, 0],
    ]
    assert ws.rows("SELECT 'x', status, upper(status) FROM t WHERE amount = 70 GROUP BY 1, 2, 3") == [
        ["x", "held", "HELD"],
        ["x", "lost", "LOST"],
        ["x", None, None],
    ]
    pairs = "SELECT a.amount, b.amount FROM c a JOIN c b USING (customer) WHERE a.amount < 11 GROUP BY ALL"
    assert ws.rows(f"WITH c AS (FROM t) {pairs}") == [[10, 10], [10, 11]]
    assert len(ws.rows("SELECT status, amount, count(*) FROM t GROUP BY ALL")) == 6
    assert ws.rows("SELECT status, region FROM t WHERE customer = 5 GROUP BY ALL") == []


def test_with_no_delta_only_public_groups_appear_and_all_the_epsilon_goes_to_them(ws):
    open_shop(ws, delta=0, max_groups=1, public_groups={"status": ["open", "lost"]})
    assert ws.rows(BY_STATUS) == [["lost", 0, 0], ["open", 3, 70]]
    assert ws.rows("SELECT status, count(*) FROM t WHERE status = 'paid' GROUP BY 1") == []
    envelope = ws.envelope(BY_STATUS)
    assert [each["epsilon"] for each in envelope["noise"]] == [EXACT / 2] * 2
    assert "delta_charges" not in envelope
    ws.refuses("query", "SELECT region FROM t GROUP BY 1", says="only by the columns that have `public_groups`")


def test_an_answer_states_its_bounds_beside_its_interval(ws):
    open_shop(ws, epsilon=3, max_rows=20)
    sql = "SELECT status, count(*) AS n, sum(2 * amount) AS total FROM t GROUP BY 1"
    envelope = ws.envelope(sql)
    shared = {"contract": "t", "epsilon": 1, "max_groups": 4}
    assert envelope["noise"] == [
        shared
        | {
            "column": "*",
            "release": "entities",
            "result_columns": [],
            "interval_95": [-12, 12],
            "max_rows": 1,
            "threshold": 60,
            "delta": 1e-6,
        },
        shared
        | {"column": "*", "release": "count", "result_columns": ["n"], "interval_95": [-240, 240], "max_rows": 20},
        shared
        | {
            "column": "",
            "release": "sum",
            "result_columns": ["total"],
            "interval_95": [-47932, 47932],
            "max_rows": 20,
            "bounds": [0, 200],
        },
    ]
    assert (envelope["charges"], envelope["delta_charges"]) == ({"partners": 3}, {"partners": 1e-6})
    assert (
        "note: `total` is within ±47932, 95% of the time, "
        "given values in [0, 200] and at most 4 groups of 20 rows for each entity\n"
    ) in ws.run("query", sql).err


def test_epsilon_and_delta_are_split_among_every_draw_of_a_query(shop):
    envelope = shop.envelope(
        f"WITH g AS NOT MATERIALIZED ({BY_STATUS}) FROM g a, g b, (SELECT region FROM t GROUP BY 1)"
    )
    assert {each["epsilon"] for each in envelope["noise"]} == {EXACT / 7}
    assert {each["delta"] for each in envelope["noise"] if "delta" in each} == {1e-6 / 3}
    assert shop.envelope("SELECT count(*) FROM t JOIN returns ON customer = who")["charges"] == {
        "other": EXACT,
        "partners": EXACT,
    }


def test_one_row_for_each_entity_needs_less_noise(shop):
    (interval,) = shop.envelope(f"SELECT sum(most) FROM ({PER_CUSTOMER})")["noise"]
    assert (interval["max_groups"], interval["max_rows"]) == (1, 1)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT count(*) - count(*) FILTER (email <> 'c1@example.org') FROM t",
        "SELECT sum(amount) - sum(amount) FILTER (email <> 'c1@example.org') FROM t",
        "SELECT (SELECT count(*) FROM t) - (SELECT count(*) FROM t WHERE email <> 'c1@example.org')",
    ],
)
def test_subtracting_one_answer_from_another_costs_budget_and_gives_noise(ws, sql):
    crowd = [(customer, "open", "north", 50) for customer in range(10, 1000)]
    open_shop(ws, rows=ORDERS + crowd, epsilon=1, max_rows=20)
    ws.run("budget", "partners", "--limit", "6")
    # The noise of each has a scale of 40 or more, so four of six answers are equal about once in a million tries.
    assert len({ws.column(sql)[0] for _ in range(6)}) > 2
    ws.refuses("query", sql, says="exhausted")


NARROW = COLUMNS | {"amount": "int8"}


@pytest.fixture(scope="module")
def neighbours(tmp_path_factory):
    """The second has one more customer, whose rows come first, break two rules and overflow a column."""
    found = []
    stranger = [(99, "odd", "west", 1000)] * 40 + [(99, "open", "north", -1)]
    for rows in (ORDERS, stranger + ORDERS):
        ws = Workspace(tmp_path_factory.mktemp("neighbour"))
        rules = [
            rule("positive", "assert", "row.amount > 0", on_fail="drop", on_null="pass"),
            rule("small", "guarantee", "dataset.row_count < 20", on_fail="annotate"),
            private(bounds={"amount": [0, 100]}),
        ]
        ws.write(contract(NARROW, *rules), ws.parquet(orders(rows)), "--on-violation", "warn")
        ws.run("budget", "partners", "--limit", "1e300", "--delta", "1e300")
        add_regions(ws)
        found.append(ws)
    return found


def outcome_of(ws, sql, *flags):
    outcome = ws.run("query", sql, "--format", "json", "--envelope", *flags, code=(0, 1, 2))
    if outcome.code != 0:
        return outcome.code, outcome.err
    envelope = json.loads(outcome.err)
    del envelope["audit_id"], envelope["attestation"]["at"]
    return outcome.rows, envelope


STRANGER = "customer = 99"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT status, sum(amount) FROM t GROUP BY 1",
        "SELECT region, status FROM t GROUP BY ALL",
        "SELECT tax, n FROM regions JOIN (SELECT region, count(amount) AS n FROM t GROUP BY 1) USING (region)",
        f"SELECT sum(amount) FROM t WHERE {STRANGER}",
        f"SELECT count(*) FROM t WHERE {STRANGER} AND email::INT > 0",
        f"SELECT count(CASE WHEN {STRANGER} THEN 'x'::INT END) FROM t",
        f"SELECT count(*) FROM t WHERE CASE WHEN {STRANGER} THEN customer * 9223372036854775807 > 0 END",
        f"SELECT count(*) FROM t JOIN regions ON CASE WHEN {STRANGER} THEN email::INT END = tax",
        "SELECT status::INT FROM t WHERE status = 'odd' GROUP BY status",
        "FROM (SELECT status FROM t GROUP BY 1) WHERE (CASE WHEN status = 'odd' THEN status END)::INT > 0",
        # These fail on the public side, whether or not a private row meets the failing one.
        "SELECT count(*) FROM t JOIN (FROM regions WHERE CASE WHEN tax = 4 THEN region::INT > 0 END) USING (region)",
        "SELECT count(*) FROM (SELECT region::INT AS i FROM regions, range(999999999999)) "
        f"JOIN t ON i = amount WHERE {STRANGER}",
        f"SELECT count(*) FROM t WHERE {STRANGER} AND amount > (SELECT tax FROM regions)",
    ],
)
@pytest.mark.slow
def test_no_row_error_or_envelope_field_tells_of_one_entity(neighbours, sql):
    """The noise is off here, so each query is one whose counts and sums the stranger does not move."""
    without, with_stranger = (outcome_of(ws, sql) for ws in neighbours)
    assert without == with_stranger


@pytest.fixture(scope="module")
def crowds(tmp_path_factory):
    """Many chunks of rows. The second has one more customer, who comes first."""
    rows = [(customer, status, "north", 1) for customer in range(100, 5100) for status in ("open", "paid")]
    return [
        open_shop(Workspace(tmp_path_factory.mktemp("crowd")), rows=each)
        for each in (rows, [(99, "odd", "north", 1), *rows])
    ]


ZEROS = "CASE WHEN status = 'open' AND i = 1 THEN '-0.0'::DOUBLE WHEN status = 'paid' AND i = 0 THEN 0.0::DOUBLE END"
NOON = f"(CASE WHEN {STRANGER} THEN '2020-01-01 12:00:00 Asia/Tokyo' ELSE '2020-01-01 12:00:00' END)"
FAILS_LATER = f"CASE WHEN amount < 0 AND hamming(email, status) > 0 THEN 0 WHEN {STRANGER} THEN email::INT ELSE 1 END"


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        (f"SELECT count({FAILS_LATER}) FROM t", 10_000),
        (f"SELECT count(*) FROM t WHERE hour({NOON}::TIMESTAMPTZ) = 12", 10_000),
        (f"SELECT count(*) FROM t WHERE hour(TRY_CAST([{NOON}] AS TIMESTAMPTZ[])[1]) = 12", 10_000),
        (f"SELECT count(*) FROM t WHERE hour(strptime({NOON}, ['%Y-%m-%d %X %Z', '%Y-%m-%d %X'])) = 12", 10_000),
        (f"SELECT count(*) FROM t WHERE (CASE WHEN {STRANGER} THEN [0]::INT[1] ELSE [1]::INT[1] END)[1] = 1", 10_000),
        (f"SELECT count(*) FROM t WHERE {FAILS_LATER} = 1", 10_000),
        (
            f"SELECT count(*) FROM (SELECT customer, min({ZEROS}) AS m FROM t, range(1001) r(i) "
            "WHERE customer < 600 GROUP BY 1) WHERE signbit(m)",
            0,
        ),
        (
            f"SELECT count(*) FROM (SELECT customer, {ZEROS} AS m FROM t, range(1001) r(i) "
            "WHERE customer < 600 GROUP BY 1, 2) WHERE signbit(m)",
            0,
        ),
    ],
)
@pytest.mark.slow
def test_one_entity_does_not_change_what_the_others_add(crowds, sql, expected):
    assert [ws.column(sql) for ws in crowds] == [[expected]] * 2


def test_a_read_cannot_ask_whether_rows_break_the_rules(neighbours):
    for ws in neighbours:
        ws.refuses("query", "SELECT count(*) FROM t", "--on-violation", "refuse", says="cannot ask whether any row")


def test_the_stranger_shows_to_a_caller_who_is_exempt(ws):
    """The control: each thing that the twins hide is there to be found."""
    rules = (
        rule("positive", "assert", "row.amount > 0", on_fail="drop", on_null="pass"),
        rule("small", "guarantee", "dataset.row_count < 2", on_fail="annotate"),
    )
    rows = ws.parquet(orders([(99, "odd", "west", 1000), (99, "open", "north", -1)]))
    ws.write(contract(NARROW, *rules, private(unless="ctx.tier == 'staff'")), rows, "--on-violation", "warn")
    (resolution,) = ws.envelope("SELECT count(*) FROM t", "--tier", "staff")["contracts"]
    assert (resolution["excluded"], resolution["annotations"]) == ({"positive": 1}, ["small"])
    ws.fails("query", "SELECT sum(amount) FROM t", "--tier", "staff", says="out of the range")


def test_an_entity_may_be_hidden_or_under_a_pseudonym(ws):
    mask = rule("m", "transform", "pseudonym(row.email)", column="email")
    ws.write(contract({"email": "utf8"}, mask, private(entity="email")), ws.parquet(orders()))
    ws.write(
        contract({"status": "utf8"}, private(max_rows=1), name="u", binding={"parquet": "u/"}), ws.parquet(orders())
    )
    ws.run("budget", "partners", "--limit", "1e300")
    assert ws.rows("SELECT count(DISTINCT email) FROM t JOIN t b USING (email)") == [[5]]
    assert ws.rows("SELECT count(*) FROM u") == [[5]]


def test_a_mask_that_merges_entities_does_not_name_them(ws):
    mask = rule("m", "transform", "redact(row.email)", column="email")
    ws.write(contract({"email": "utf8"}, mask, private(entity="email")), ws.parquet(orders()))
    ws.refuses("query", "SELECT count(*) FROM t JOIN t b USING (email)", says="entities are equal")


def test_a_child_cannot_spend_less_than_its_parent_asks(ws):
    open_shop(ws, epsilon=2)
    child = {
        "contract": "c",
        "version": 1,
        "inherits": "t",
        "rules": [private("q", budget="mine", epsilon=5, delta=1e-7)],
    }
    ws.register(child, ws.parquet(orders()))
    envelope = ws.envelope("SELECT status FROM c GROUP BY 1")
    assert envelope["charges"] == {"mine": 5, "partners": 2}
    assert [(each["epsilon"], each["delta"]) for each in envelope["noise"]] == [(2, 1e-7)]


def test_private_rows_reach_no_lookup_and_no_other_shape(ws):
    few = {"id": "k", "op": "shape", "operator": "suppress", "params": {"k": 2}, "unless": "ctx.tier == 'partner'"}
    open_shop(ws, few, unless="ctx.tier == 'staff'")
    assert (
        ws.rows("SELECT count(*) FROM t", "--tier", "partner")
        == ws.rows("SELECT count(*) FROM t", "--tier", "staff")
        == [[8]]
    )
    ws.refuses("query", "SELECT count(*) FROM t", says="cannot apply to the same caller")
    lookups = {"busy": {"from": "t", "value": "row.region", "visible": True}}
    regions = contract(
        {"region": "utf8"},
        rule("a", "admit", "row.region in lookup.busy"),
        name="r",
        binding={"parquet": "r/"},
        lookups=lookups,
    )
    ws.write(regions, ws.csv("region\nnorth\n"))
    ws.refuses("query", "FROM r", "--tier", "partner", says="only noisy aggregates")


@pytest.mark.parametrize(
    ("params", "says"),
    [
        *[
            ({name: None}, f"needs the parameter `{name}`")
            for name in ("entity", "epsilon", "delta", "budget", "max_groups", "max_rows")
        ],
        ({"entity": "custmer"}, "customer"),
        ({"entity": "tags"}, "holds single values"),
        ({"delta": 1}, "from 0 to 0.5"),
        ({"epsilon": [1]}, "must be a number"),
        ({"max_rows": 1.5}, "whole number from 1 to 1000000"),
        ({"max_groups": 0}, "whole number from 1 to 10000"),
        ({"bounds": [0, 5]}, "must map columns to lists"),
        ({"bounds": {"amount": 5}}, "list"),
        *[({"bounds": {"amount": ends}}, "the lower first") for ends in ([5, 0], [1, 1], [0], [0, "x"], [0, 1e19])],
        ({"bounds": {"amount": [0, 1], "AMOUNT": [0, 2]}}, "twice"),
        ({"bounds": {"email": [0, 1]}}, "not utf8"),
        ({"bounds": {"amont": [0, 1]}}, "not an exposed column"),
        ({"public_groups": {"status": []}}, "lists no value"),
        ({"public_groups": {"status": [2024]}}, "put it in quotes"),
        ({"public_groups": {"amount": ["many"]}}, "not a value of int64"),
        ({"public_groups": {"weight": [1]}}, "cannot be float64"),
    ],
)
def test_a_wrong_parameter_is_named(ws, params, says):
    assert says in ws.register(contract(COLUMNS, private(**params)), ws.parquet(orders()), code=2).err


@pytest.mark.parametrize(
    ("other", "says"),
    [
        ({"id": "o", "op": "shape", "operator": "suppress", "params": {"k": 5}}, "takes the place of"),
        (
            {
                "id": "o",
                "op": "shape",
                "operator": "noise",
                "column": "amount",
                "params": {"sensitivity": 1, "epsilon": 1, "budget": "b"},
            },
            "takes the place of",
        ),
        (private("o", entity="email"), "another entity"),
    ],
)
def test_shapes_that_would_break_the_guarantee_are_not_registered_with_it(ws, other, says):
    for rules in ([other, private()], [private(), other]):
        assert says in ws.register(contract(COLUMNS, *rules), ws.parquet(orders()), code=2).err


def test_registration_warns_of_a_guarantee_that_one_entity_could_break(ws):
    rules = rule("filled", "guarantee", "dataset.row_count > 0", on_fail="deny"), private()
    assert "while `filled` does not hold" in ws.register(contract(COLUMNS, *rules), ws.parquet(orders())).err
