"""Nothing that a tenant gets over PostgreSQL's protocol depends on what is hidden from them.

The hostile twin has more hidden rows, other values in them, other values under a mask and in an unexposed column, and
contracts that are not published.
"""

from contextlib import ExitStack

import psycopg
import pytest
from answers import TOPICS, Answer, Failure, ask, read_cases
from psycopg.pq import ExecStatus
from shop import CUSTOMERS, OWNER, PARTNER, write_shop

from support import Workspace, contract, rule
from support.postgres import login_to
from support.serving import METRICS_TOKEN, serving

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("postgres")]

UNPUBLISHED = "shop/mergers", "vault/plans", "aardvarks"
# Each fails on a hidden row of the hostile twin, and on no row of the tame one.
PROBES = {
    "shop.orders": [
        "code::int",
        "code::numeric",
        "code::float8",
        "('2024-01-' || (abs(code::int) % 20 + 1))::date",
        "'x' ~ status",
        "regexp_replace('x', status, '')",
        "1 / length(status)",
        "100 / id",
        "100 % customer_id",
        "1.5 / rate",
        "1 / (weight + 1)",
        "id + 1",
        "-customer_id",
        "abs(quantity)",
        "id::int",
        "weight::int",
        "weight * 10",
        "weight::real",
        "price::numeric(9,2)",
        "sqrt(id)",
        "ln(customer_id)",
        "chr(customer_id)",
        "substring('abc', 1, customer_id)",
        "make_date(2024, customer_id, 1)",
        "to_timestamp(id)",
        "wait * 1000",
        "(extra ->> 'n')::numeric",
        "json_array_length(extra -> 'items')",
        "sizes[1] + 1",
        "1 / (strpos(ship ->> 'city', 'SECRET') - 1)",
    ],
    "shop.customers": [
        "1 / (strpos(email, 'SECRET') - 1)",
        "name ~ replace(translate(left(email, 6), '*', ''), 'SECRET', '(')",
    ],
}
# The places from which a planner might move a probe to before the contract's rules.
CONTEXTS = [
    "SELECT {probe} FROM {table}",
    "SELECT id FROM {table} WHERE ({probe})::text <> 'x'",
    "SELECT id FROM {table} WHERE id = 0 AND ({probe}) IS NOT NULL",
    "SELECT id FROM {table} t ORDER BY ({probe})::text, t.id LIMIT 1",
    "SELECT count(DISTINCT {probe}) FROM {table}",
    "SELECT count(*) FROM {table} JOIN (VALUES ('1'), ('t')) v(word) ON word = ({probe})::text",
    "SELECT 1 WHERE EXISTS (SELECT FROM {table} WHERE ({probe})::text = 'x')",
    "WITH w AS (SELECT {probe} AS p FROM {table}) SELECT p FROM w UNION SELECT p FROM w WHERE p IS NOT NULL",
]
# What might tell a hidden name from one that does not exist.
NAMING = [
    *(f"SELECT * FROM {name}" for name in ("shop.mergers", "shop.merger", "vault.plans", "aardvarks", '"vault/plans"')),
    *(f"SELECT {name} FROM shop.orders" for name in ("secret", "secrets", "tenant", "ctid", "rowid", "filename")),
    "SELECT 'vault.plans'::regclass",
    "SELECT 'vault'::regnamespace",
    "SELECT to_regclass('shop.mergers')",
    "SELECT has_table_privilege('shop.mergers', 'select')",
    "SELECT has_schema_privilege('vault', 'usage')",
    "SELECT pg_relation_size('shop.orders'), pg_total_relation_size('shop.orders'), pg_table_size('shop.orders')",
    "SELECT pg_database_size(current_database())",
    "SELECT set_config('search_path', 'vault, public', true), current_schemas(false)",
    "DELETE FROM vault.plans",
    "EXPLAIN SELECT * FROM shop.orders",
]
CATALOG = {
    *(f"pg_catalog.pg_{name}" for name in ("namespace", "class", "attribute", "type", "description", "database")),
    *(f"pg_catalog.pg_{name}" for name in ("roles", "settings", "tables", "stat_user_tables")),
    *(f"information_schema.{name}" for name in ("schemata", "tables", "columns")),
}
RELATIONS = "SELECT nspname, relname, n.oid, c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace"


def write_contract(ws, name, *rules, rows=None, **keys):
    rows = rows or {"id": [1]}
    columns = {column: "utf8" if isinstance(values[0], str) else "int64" for column, values in rows.items()}
    document = contract(columns, *rules, name=name, owner=OWNER, binding={"parquet": f"data/{name}/"}, **keys)
    ws.write(document, ws.parquet(rows))


@pytest.fixture(scope="module", params=["cached", "from files"])
def twins(request, tmp_path_factory):
    """For each tenant, a connection to the tame twin and one to the hostile."""
    # A query with a timeout loads nothing into a worker's cache.
    options = "" if request.param == "cached" else "-c statement_timeout=1h"
    tame, hostile = (Workspace(tmp_path_factory.mktemp(name)) for name in ("tame", "hostile"))
    for name in UNPUBLISHED:
        write_contract(hostile, name, description="SECRET")
    with ExitStack() as stack:
        config = {"metrics_token": METRICS_TOKEN}
        servers = {
            ws: stack.enter_context(serving(write_shop(ws, ws is hostile), config=config)) for ws in (tame, hostile)
        }
        yield {
            tenant: [
                stack.enter_context(login_to(server, ws, tenant).connect(options=options))
                for ws, server in servers.items()
            ]
            for tenant in (OWNER, PARTNER)
        }
        assert {server.metrics()["cached_scans_total",] > 0 for server in servers.values()} == {not options}


def outcomes(pair, statements):
    return {sql: [ask(connection, sql) for connection in pair] for sql in statements}


def unequal(found):
    return [f"{sql}: {tame!s:.300} / {hostile!s:.300}" for sql, (tame, hostile) in found.items() if tame != hostile]


def probes(contexts):
    return [each.format(probe=probe, table=table) for table in PROBES for probe in PROBES[table] for each in contexts]


@pytest.mark.parametrize("topic", TOPICS)
def test_the_twins_give_the_same_rows_and_errors(twins, topic):
    found = outcomes(twins[PARTNER], [case.sql for case in read_cases(topic)])
    assert unequal(found) == []
    assert sum(isinstance(tame, Answer) for tame, _ in found.values()) > len(found) / 2


def test_no_hidden_value_makes_a_query_fail(twins):
    found = outcomes(twins[PARTNER], probes(CONTEXTS))
    assert unequal(found) == []
    assert {sql: tame for sql, (tame, _) in found.items() if isinstance(tame, Failure)} == {}


def test_each_probe_tells_the_twins_apart_for_their_owner(twins):
    found = outcomes(twins[OWNER], probes(CONTEXTS[:1]))
    assert [sql for sql, pair in found.items() if list(map(type, pair)) != [Answer, Failure]] == []


def test_a_hidden_name_is_like_one_that_does_not_exist(twins):
    assert unequal(outcomes(twins[PARTNER], NAMING)) == []
    assert [type(ask(each, "SELECT * FROM vault.plans")) for each in twins[OWNER]] == [Failure, Answer]


def test_a_contract_that_denies_the_caller_is_not_listed_and_hides_no_table(ws):
    for name in "orders", "a/t", "vault/plans":
        write_contract(ws, name, rule("closed", "decide", "ctx.purpose == 'audit'"))
    for name in "public/orders", "t":
        write_contract(ws, name, rows={"name": [name]})
    with serving(ws) as server, login_to(server, ws, OWNER).connect() as connection:
        connection.execute("SET search_path = a, public")
        listed = connection.execute("SELECT schemaname, tablename FROM pg_tables WHERE schemaname !~ '_' ORDER BY 2")
        assert listed.fetchall() == [("public", "orders"), ("public", "t")]
        both = connection.execute("SELECT *, to_regclass('vault.plans') FROM public.orders, t")
        assert both.fetchall() == [("public/orders", "t", None)]
        assert ask(connection, "SELECT * FROM vault.plans").state == "42501"


def dump(connection):
    listed = connection.execute(f"{RELATIONS} WHERE relkind IN ('r', 'v')").fetchall()
    names = {f"{schema}.{name}" for schema, name, *_ in listed if schema in ("pg_catalog", "information_schema")}
    tables = {name: ask(connection, f"SELECT * FROM {name}") for name in CATALOG | names}
    assert {name: each for name, each in tables.items() if isinstance(each, Failure)} == {}
    return tables


def differing_tables(first, second):
    return {name for name in first | second if first.get(name) != second.get(name)}


def test_the_twins_have_the_same_catalog(twins):
    assert differing_tables(*map(dump, twins[PARTNER])) == set()
    assert differing_tables(*map(dump, twins[OWNER])) >= {"pg_catalog.pg_class", "information_schema.columns"}


def test_oids_outlast_restarts_and_new_contracts_and_the_catalog_counts_no_rows(ws):
    ws.write(CUSTOMERS.contract(), ws.parquet(CUSTOMERS.stored(hostile=False)))
    with serving(ws) as server, login_to(server, ws, OWNER).connect() as connection:
        before, catalog = set(connection.execute(RELATIONS)), dump(connection)
        ws.write(CUSTOMERS.name, ws.parquet(CUSTOMERS.stored(hostile=True)), "--append")
        assert connection.execute("SELECT count(*) FROM shop.customers").fetchone() == (27,)
        assert differing_tables(catalog, dump(connection)) == set()
        assert connection.execute("SELECT relname FROM pg_class WHERE reltuples > 0 OR relpages > 0").fetchall() == []
    for name in "a/a", "shop/a":
        write_contract(ws, name)
    with serving(ws) as server, login_to(server, ws, OWNER).connect() as connection:
        after = set(connection.execute(RELATIONS))
    assert (before <= after, sorted(row[:2] for row in after - before)) == (True, [("a", "a"), ("shop", "a")])
    assert len({row[3] for row in after}) == len(after)


def test_duckdbs_own_catalog_and_functions_are_out_of_reach(served_shop, shop_workspace):
    stored = shop_workspace.root / "data/shop/orders" / shop_workspace.data_files("data/shop/orders")[0]
    sources = [
        *(f"duckdb_{name}()" for name in ("tables", "views", "columns", "settings", "functions", "secrets")),
        *(
            "duckdb_tables",
            "sqlite_master",
            "main.sqlite_master",
            "system.main.duckdb_views",
            "temp.pg_catalog.pg_class",
        ),
        *("system.information_schema.tables", "pg_catalog.duckdb_tables()", "pragma_version()", "pragma_database_list"),
        *(f"{name}('{stored}')" for name in ("read_parquet", "parquet_metadata", "read_blob", "glob")),
        *(f"'{stored}'", f'"{stored}"', f"read_csv('{shop_workspace.csv('n\n1\n')}')"),
        *("query('SELECT 1')", "query_table('kinds')", "(DESCRIBE kinds)", "(SHOW ALL TABLES)"),
    ]
    calls = "current_setting('memory_limit')", "getvariable('a')", "stats(id)", "json_serialize_sql('SELECT 1')"
    statements = [
        *(f"SELECT * FROM {each}" for each in sources),
        *(f"SELECT {each} FROM shop.orders" for each in calls),
        *("PRAGMA version", "SHOW TABLES", "SUMMARIZE kinds", "CALL duckdb_tables()", "SET threads = 1"),
        "ATTACH ':memory:' AS other",
    ]
    with served_shop.connect() as connection:
        assert [sql for sql in statements if not isinstance(ask(connection, sql), Failure)] == []
        assert "duckdb" not in str(dump(connection)).lower()
        assert connection.execute('SELECT count(*) FROM "shop/orders"').fetchone() == (10,)


def shape(operator, params, **keys):
    return {"id": operator, "op": "shape", "operator": operator, "params": params, **keys}


def test_small_groups_are_suppressed(ws):
    rows = {"dept": list("aaaabbbxx"), "pay": [10, 20, 30, 40, 50, 60, 70, 987_654, 987_655]}
    write_contract(ws, "hr/staff", shape("suppress", {"k": 3}), rows=rows)
    with serving(ws) as server, login_to(server, ws, OWNER).connect(autocommit=False) as connection:
        groups = "SELECT dept, count(*), sum(pay), avg(pay) FROM hr.staff GROUP BY 1 ORDER BY 1"
        assert connection.execute(groups).fetchall() == [("a", 4, 100, 25), ("b", 3, 180, 60)]
        assert connection.execute("SELECT sum(pay) FROM hr.staff WHERE dept = %s", ["x"]).fetchall() == []
        with connection.cursor("groups") as cursor:
            assert [row[0] for row in cursor.execute(groups)] == ["a", "b"]
        with connection.cursor().copy(f"COPY ({groups}) TO STDOUT") as copy:
            assert [row[0] for row in copy.rows()] == ["a", "b"]
        connection.rollback()
        for sql in (
            "SELECT * FROM hr.staff",
            "SELECT max(pay) FROM hr.staff",
            "SELECT array_agg(pay) FROM hr.staff",
            "SELECT json_agg(s) FROM hr.staff s",
            "SELECT dept, sum(pay) FROM hr.staff GROUP BY ROLLUP (dept)",
            "SELECT relname FROM pg_class WHERE EXISTS (SELECT FROM hr.staff WHERE pay > 900000)",
        ):
            assert isinstance(ask(connection, sql), Failure), sql
        # An error on one row would tell of that row.
        dividing = "SELECT count(*) FROM hr.staff WHERE 1 / (pay - {}) IS NULL OR pay > 0"
        assert ask(connection, dividing.format(987_654)) == ask(connection, dividing.format(987_000))


def test_suppression_sees_each_aggregate_whole_or_refuses_it(ws):
    rows = {"id": [1, 2, 3, 4, 5, 6], "pay": [0, 0, 0, 0, 5, 7]}
    write_contract(ws, "staff", shape("suppress", {"k": 3, "aggregates_only": False}), rows=rows)
    with serving(ws) as server, login_to(server, ws, OWNER).connect() as connection:
        for split in "variance(pay)", "sum(id * interval '1 minute')", "avg(id * interval '1 minute')":
            assert ask(connection, f"SELECT {split} FROM staff").state == "0A000"
        sums = "SELECT sum(id / 1.0), sum(CASE WHEN id = 5 THEN pay / 1.0 ELSE 0 END), var_pop(id::float8) FROM staff"
        assert connection.execute(sums).fetchone() == (21, None, pytest.approx(35 / 12))


def test_noise_is_added_and_charged_but_describing_is_free(ws):
    noise = shape("noise", {"sensitivity": 100_000, "epsilon": 0.5, "budget": "wages"}, column="pay")
    write_contract(ws, "hr/staff", noise, rows={"pay": [10, 20, 30]})
    ws.run("budget", "wages", "--limit", "2")
    total = "SELECT sum(pay) FROM hr.staff"

    def spent():
        return sum(caller["spent"] for each in ws.run("budget", "list", "--json").json for caller in each["callers"])

    with serving(ws) as server, login_to(server, ws, OWNER).connect() as connection:
        assert connection.pgconn.prepare(b"total", total.encode()).status == ExecStatus.COMMAND_OK
        described = connection.pgconn.describe_prepared(b"total")
        for sql in "SELECT pay FROM hr.staff", "SELECT max(pay) FROM hr.staff", "SELECT to_json(s) FROM hr.staff s":
            assert isinstance(ask(connection, sql), Failure), sql
        with pytest.raises(psycopg.errors.UndefinedColumn):
            connection.execute(f"COPY ({total}) TO STDOUT (FORMAT csv, FORCE_QUOTE (mistyped))")
        assert (described.fname(0), spent()) == (b"sum", 0)

        cursors = [connection.execute(total, binary=binary) for binary in (False, True) * 2]
        assert {cursor.description[0].type_code for cursor in cursors} == {described.ftype(0)}
        assert (len({cursor.fetchone() for cursor in cursors}) > 1, spent()) == (True, 2)
        with pytest.raises(psycopg.Error, match="budget `wages` is exhausted"):
            connection.execute(total)
