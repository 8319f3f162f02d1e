"""A worker's cache changes no answer: not for another caller, and not after a write."""

import random
from contextlib import ExitStack
from datetime import date, timedelta
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pytest

from support import Workspace, contract, rule
from support.postgres import login_to
from support.serving import METRICS_TOKEN, serving, token_for

pytestmark = pytest.mark.slow

# Each tenant sees about half, which is more than two of the cache's segments.
ROWS = 260_000
WORDS = ["", "a", "ab", "a word that is too long to be inlined", "\u00e9t\u00e9"]
# A column's type, how to make a value, and values to compare it with.
COLUMNS = {
    "id": ("int64", pa.int64(), lambda pick, row: row, [0, 61_440, 122_881, 259_999]),
    "tiny": ("int8", pa.int8(), lambda pick, row: pick.randrange(-128, 128), [-128, 0, 100]),
    "small": ("int16", pa.int16(), lambda pick, row: pick.randrange(-(2**15), 2**15), [-32_000, 0]),
    "wide": ("int64", pa.int64(), lambda pick, row: pick.choice([-(2**63), 2**63 - 1, row]), [-1, 70_000]),
    "late": ("int32", pa.int32(), lambda pick, row: row // 999 if row > 200_000 else None, [0, 230]),
    "ratio": ("float64", pa.float64(), lambda pick, row: pick.choice([0.5, -1, float("inf")]), [0.5, 0]),
    "flag": ("bool", pa.bool_(), lambda pick, row: row % 3 == 0, ["true"]),
    "day": ("date32", pa.date32(), lambda pick, row: date(2030, 1, 1) + timedelta(row // 999), ["'2030-05-01'"]),
    "money": ("decimal(30,2)", pa.decimal128(30, 2), lambda pick, row: Decimal(pick.randrange(999)) / 4, [100.25]),
    "span": ("duration", pa.duration("us"), lambda pick, row: timedelta(seconds=row % 99), ["'50 seconds'"]),
    "key": ("uuid", pa.uuid(), lambda pick, row: UUID(int=row << 100).bytes, [f"'{UUID(int=999 << 100)}'"]),
    "word": ("utf8", pa.string(), lambda pick, row: pick.choice(WORDS), ["''", "'ab'", "'b'"]),
    "mixed": (
        "utf8",
        pa.string(),
        lambda pick, row: f"text number {row % (9 if row < 130_000 else 9999)}",
        ["'text number 5'"],
    ),
    "email": ("utf8", pa.string(), lambda pick, row: f"user{row}@example{row % 7}.org", ["'***3.org'"]),
}
RULES = (
    rule("own", "admit", "row.tenant == ctx.tenant"),
    rule("mask", "transform", "'support' in ctx.roles ? row.email : partial(row.email, 5)", column="email"),
)
DOCUMENT = contract({name: kind for name, (kind, *_) in COLUMNS.items()}, *RULES, owner="north", publish=["public"])


def table(rows):
    pick = random.Random(rows.start)
    columns = {
        name: pa.array([None if name != "id" and pick.random() < 0.05 else make(pick, row) for row in rows], kind)
        for name, (_, kind, make, _) in COLUMNS.items()
    }
    return pa.table(columns | {"tenant": [pick.choice(["north", "south"]) for _ in rows]})


class Pair:
    """Two servers of one workspace. One has a time limit so short that it never loads its cache."""

    def __init__(self, ws, stack):
        self.ws, self.stack = ws, stack
        config = {"metrics_token": METRICS_TOKEN}
        self.plain = stack.enter_context(serving(ws, config=config | {"limits": {"seconds": 29}}))
        self.caching = stack.enter_context(serving(ws, config=config))

    def connect(self, tenant, *flags):
        logins = (login_to(server, self.ws, tenant, *flags) for server in (self.plain, self.caching))
        return [self.stack.enter_context(login.connect()) for login in logins]

    def answer(self, connections, sql):
        """Runs the query until the cache serves it. Every answer must be the one that the files give."""
        expected, before = connections[0].execute(sql).fetchall(), self.cached_scans(self.caching)
        for _ in range(100):
            assert connections[1].execute(sql).fetchall() == expected, sql
            if self.cached_scans(self.caching) > before:
                assert self.cached_scans(self.plain) == 0
                return expected
        pytest.fail(f"the cache never served: {sql}")

    @staticmethod
    def cached_scans(server):
        return server.metrics()["cached_scans_total",]


def start_pair(ws, stack, rows):
    ws.write(DOCUMENT, ws.parquet(table(range(rows))))
    return Pair(ws, stack)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    with ExitStack() as stack:
        yield start_pair(Workspace(tmp_path_factory.mktemp("cache")), stack, ROWS)


def random_test(pick):
    name = pick.choice(list(COLUMNS))
    value, other = (pick.choice(COLUMNS[name][3]) for _ in range(2))
    tests = [f"{name} {sign} {value}" for sign in ("=", "<>", "<", ">=")]
    tests += [
        f"{name} IS NULL",
        f"{name} IS NOT NULL",
        f"{name} IN ({value}, {other})",
        f"({name} > {value} OR {name} < {other} OR {name} IS NULL)",
    ]
    return pick.choice(tests + [f"{name} LIKE '%e%5'"] * (COLUMNS[name][0] == "utf8"))


def test_random_filters_give_the_same_rows_in_the_same_order(large):
    pick, north, found = random.Random(20), large.connect("north"), 0
    for _ in range(100):
        where = " AND ".join(random_test(pick) for _ in range(pick.randint(1, 3)))
        columns = ", ".join(pick.sample(list(COLUMNS), 2))
        found += len(large.answer(north, f"SELECT id, {columns} FROM t WHERE {where} AND id % 53 = 0"))
    assert found > 10_000


def test_short_scans_give_the_same_rows_without_the_scheduler(large):
    pick, north, found = random.Random(22), large.connect("north"), 0
    for _ in range(100):
        first = pick.choice([0, 4000, pick.randrange(ROWS)])
        tests = [f"id BETWEEN {first} AND {first + pick.choice([0, 9, 9000])}"]
        tests += [random_test(pick) for _ in range(pick.randint(0, 1))] + ["id % 3 = 0"] * pick.randint(0, 1)
        columns = pick.sample([*COLUMNS, "upper(word) || id", "id + 1", "'constant'"], 3)
        found += len(large.answer(north, f"SELECT {', '.join(columns)} FROM t WHERE {' AND '.join(tests)}"))
    assert found > 10_000
    with pytest.raises(Exception, match="division by zero"):
        north[1].execute("SELECT 1 / (id - id) FROM t WHERE id < 100")


def test_http_reads_the_cache_unless_the_envelope_counts_the_scan(ws):
    ws.write(DOCUMENT, ws.parquet(table(range(50))))
    sql = "SELECT id, email FROM t WHERE id > 9"
    with serving(ws, config={"metrics_token": METRICS_TOKEN}) as server:
        for tenant, is_owner in ("north", True), ("south", False):
            token = token_for(ws, tenant)
            for _ in range(5):
                answer = server.query(token, sql).json()
                assert [list(row.values()) for row in answer["rows"]] == ws.rows(sql, "--tenant", tenant)
                assert ("scan" in answer["envelope"]) == is_owner
            assert (Pair.cached_scans(server) == 0) == is_owner


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT md5(string_agg(row_to_json(t)::text, '' ORDER BY id)) FROM t WHERE id % 5 = 0",
        "SELECT id FROM t LIMIT 3 OFFSET 100000",
        "SELECT id, mixed FROM t ORDER BY id DESC LIMIT 3",
        "SELECT id FROM t ORDER BY late DESC, id LIMIT 3",
        "SELECT word, mixed IS NULL, count(*), sum(money) FROM t GROUP BY 1, 2 ORDER BY 1, 2",
        "SELECT count(*) FROM t WHERE late = 230",
        "SELECT a.id, b.id FROM t a JOIN t b ON a.id = b.wide AND a.word = b.word WHERE b.tiny = 7 ORDER BY 1",
        "SELECT count(*) FROM t WHERE mixed IN (SELECT mixed FROM t WHERE small > 32700)",
    ],
)
def test_sorts_groups_and_joins_give_the_same(large, sql):
    assert large.answer(large.connect("south"), sql)


def test_callers_and_commits_each_get_their_own_rows(ws):
    sql = "SELECT id, email FROM t"
    with ExitStack() as stack:
        pair = start_pair(ws, stack, 50)
        callers = pair.connect("north"), pair.connect("south"), pair.connect("north", "--role", "support")
        answers = [pair.answer(each, sql) for each in callers]
        assert pair.answer(pair.connect("nobody"), sql) == []
        looser = DOCUMENT | {"version": 2, "rules": [RULES[1]]}
        for change in (
            lambda: ws.write("t", ws.parquet(table(range(50, 99))), "--append"),
            lambda: ws.run("delete", "t", "--where", "row.id < 20"),
            lambda: ws.run("register", ws.document(looser)),
        ):
            change()
            answers.append(pair.answer(callers[0], sql))
        assert len({repr(each) for each in answers}) == 6


def test_the_tables_of_one_query_share_one_quarter_of_the_memory(ws):
    document = contract({"s": "utf8"}, owner="north")
    ws.write(document, ws.parquet({"s": [f"{i:052}" for i in range(1_000_000)]}))
    for i in range(6):
        ws.run("register", ws.document(document | {"contract": f"t{i}"}))
    every = " UNION ALL ".join(f"SELECT s FROM t{i}" for i in range(6))
    sql = f"SELECT length(string_agg(s, '')) FROM ({every}) u WHERE right(s, 1) = '7'"
    config = {"metrics_token": METRICS_TOKEN, "limits": {"memory": 256 << 20, "workers": 1}}
    with serving(ws, config=config) as server, login_to(server, ws, "north").connect() as connection:
        assert {connection.execute(sql).fetchone() for _ in range(5)} == {(31_200_000,)}
        assert 0 < Pair.cached_scans(server) <= 4


def test_a_value_that_cannot_be_read_fails_only_the_queries_that_need_it(ws):
    choice = rule("choice", "transform", "ctx.tenant == 'north' ? row.n : row.id", column="n")
    narrow = contract({"id": "int64", "n": "int8"}, choice, name="narrow", owner="north")
    ws.write(narrow, ws.parquet({"id": [1, 2], "n": [5, 999]}))
    with serving(ws) as server, login_to(server, ws, "north").connect() as connection:
        for _ in range(5):
            assert connection.execute("SELECT n FROM narrow WHERE id = 1").fetchall() == [(5,)]
        with pytest.raises(Exception, match="int8"):
            connection.execute("SELECT n FROM narrow")


def test_a_join_that_matches_nulls_keeps_them(large):
    few = "SELECT DISTINCT late FROM t WHERE id % 4001 < 2"
    sql = f"SELECT count(*), count(t.late) FROM t JOIN ({few}) few ON t.late IS NOT DISTINCT FROM few.late"
    [(rows, values)] = large.answer(large.connect("north"), sql)
    assert rows > 2 * values > 0
