"""The order of rows does not follow a column whose values the caller may not see."""

import itertools
import random

import pyarrow as pa
import pytest
from pyiceberg.transforms import TruncateTransform

from support import Workspace, contract, rule
from support.bindings import OnIceberg

COUNT = 60
COLUMNS = {"id": "int64", "result": "utf8", "team": "int64", "weight": "float64"}
SHOWN = {name: kind for name, kind in COLUMNS.items() if name != "result"}
MASK = rule("mask", "transform", "ctx.tenant == 'lab' ? row.result : redact(row.result)", column="result")
OWN = rule("own", "admit", "ctx.tenant == 'all' || row.result == ctx.tenant")
PARTITIONED = {"parquet": "data/t/", "partitioned_by": ["result"]}
QUERIES = [
    "FROM t",
    "SELECT weight FROM t",
    "SELECT id FROM t LIMIT 5",
    "SELECT id FROM t ORDER BY team LIMIT 5",
    "SELECT id FROM t WHERE id IN (1, 2, 3, 4)",
    "SELECT id, count(*), max(team) FROM t GROUP BY id",
    "SELECT DISTINCT id FROM t",
    "SELECT team, list(id), first(id), sum(weight) FROM t GROUP BY team",
    "SELECT id, row_number() OVER () FROM t",
    "SELECT a.id FROM t a JOIN range(9) b(n) ON a.id = b.n",
    "SELECT sum(CAST('no' || id AS INT)) FROM t",
]


def rows(seed):
    rng = random.Random(seed)
    ids = range(COUNT)
    result = [rng.choice(["negative", "positive"]) for _ in ids]
    return pa.table({"id": ids, "result": result, "team": [i * i % 7 for i in ids], "weight": [i / 10 for i in ids]})


def answers(ws, tenant="all"):
    # Threads race to hand over their groups, so on several the same table gives more than one order.
    outcomes = [
        ws.run("query", sql, "--format", "json", "--tenant", tenant, "--threads", "1", code=(0, 2)) for sql in QUERIES
    ]
    assert [outcome.code for outcome in outcomes] == [0] * (len(QUERIES) - 1) + [2]
    return [(outcome.out, outcome.err) for outcome in outcomes]


def sorts(ws, sql, tenant):
    return "ORDER_BY" in ws.run("query", sql, "--explain", "--tenant", tenant).out


def masked_partition(ws, data):
    ws.write(contract(COLUMNS, MASK, binding=PARTITIONED), ws.parquet(data))


def hidden_partition(ws, data):
    ws.write(contract(SHOWN, binding=PARTITIONED), ws.parquet(data))


def hidden_cluster(ws, data):
    ws.write(contract(SHOWN, OWN), ws.parquet(data))
    ws.run("compact", "t")


def masked_after_two_compactions(ws, data):
    hidden_cluster(ws, data)
    by_team = rule("teams", "admit", "row.team >= ctx.clearance")
    ws.register(contract(COLUMNS, MASK, by_team, version=2), ws.parquet(data))
    assert ws.run("compact", "t", "--json").json["clustered_by"] == ["team"]


def cluster_whose_commit_has_expired(ws, data):
    ws.write(contract(COLUMNS, MASK, OWN), ws.parquet(data))
    ws.run("compact", "t")
    ws.theirs().append(data.slice(0, 1))
    ws.run("vacuum", "t")


def truncated_partition(ws, data):
    theirs = ws.catalog()
    theirs.create_namespace("data")
    table = theirs.create_table("data.t", data.schema)
    with table.update_spec() as spec:
        spec.add_field("result", TruncateTransform(1))
    table.append(data)
    ws.register(contract(COLUMNS, MASK), ws.parquet(data))


@pytest.mark.parametrize(
    ("kind", "load"),
    [
        (Workspace, masked_partition),
        (Workspace, hidden_partition),
        (Workspace, hidden_cluster),
        (Workspace, masked_after_two_compactions),
        (OnIceberg, masked_partition),
        (OnIceberg, truncated_partition),
        (OnIceberg, cluster_whose_commit_has_expired),
    ],
)
@pytest.mark.slow
def test_tables_that_differ_in_a_concealed_column_give_the_same_order(tmp_path, kind, load):
    twins = [kind(tmp_path / str(seed)) for seed in range(2)]
    for seed, ws in enumerate(twins):
        load(ws, rows(seed))
    assert answers(twins[0]) == answers(twins[1])
    # These would count the rows of the one partition that holds the id.
    assert not any(twins[0].envelope("FROM t WHERE id = 1", "--tenant", "all")["scan"].values())


def test_a_caller_who_sees_the_column_gets_the_stored_order(ws):
    masked_partition(ws, rows(0))
    results = ws.column("SELECT result FROM t", "--tenant", "lab")
    assert sum(a != b for a, b in itertools.pairwise(results)) == 1
    assert (sorts(ws, "FROM t", "lab"), sorts(ws, "FROM t", "all")) == (False, True)


def test_nothing_is_sorted_where_the_order_tells_nothing(ws):
    ws.write(contract(SHOWN, OWN), ws.parquet(rows(0)))
    assert not sorts(ws, "FROM t", "all")
    ws.run("compact", "t")
    assert sorts(ws, "FROM t", "all")
    assert not sorts(ws, "FROM t", "positive")
    assert not sorts(ws, "SELECT count(*), sum(id), avg(team) FROM t WHERE id > 3", "all")


@pytest.mark.parametrize("at", ["row", "aggregate"])
def test_order_does_not_follow_a_noised_column(ws, at):
    params = {"sensitivity": 1, "epsilon": 1, "budget": "b", "at": at}
    noise = {"id": "blur", "op": "shape", "operator": "noise", "column": "team", "params": params}
    ws.write(contract(COLUMNS, noise, binding=PARTITIONED | {"partitioned_by": ["team"]}), ws.parquet(rows(0)))
    assert ws.column("SELECT id FROM t") == list(range(COUNT))
    assert ws.rows("SELECT list(id), sum(team) IS NOT NULL FROM t") == [[list(range(COUNT)), True]]


@pytest.mark.slow
def test_compact_does_not_cluster_by_a_column_that_another_contract_masks(ws):
    data = ws.parquet(rows(0))
    ws.write(contract(COLUMNS, OWN), data)
    ws.register(contract(COLUMNS, MASK, OWN, name="pinned"), data)
    assert ws.run("compact", "t", "--json").json["clustered_by"] == ["result"]
    ws.write("t", data)
    ws.register(contract(COLUMNS, MASK, name="masked"), data)
    assert ws.run("compact", "t", "--json").json["clustered_by"] == []
    assert not sorts(ws, "FROM masked", "all")
