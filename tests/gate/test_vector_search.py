"""`vector_search`."""

import math
import random

import pyarrow as pa
import pytest

from support import Workspace, contract, rule

SIZE = 11
RANDOM = random.Random(5)
VECTORS = pa.array(
    [[RANDOM.uniform(-1, 1) for _ in range(SIZE)] for _ in range(3000)], pa.list_(pa.float32())
).to_pylist()
ODD = [None, [None] + [1] * 10, [math.nan] * SIZE, [math.inf] + [0] * 10, [0] * SIZE]
PROBE = [0.5, -1, *range(9)]
COLUMNS = {"id": "int64", "note": "utf8", "v": f"fixed_size_list<float32, {SIZE}>"}
METRICS = {
    "dot": lambda v: -math.sumprod(v, PROBE),
    "euclidean": lambda v: math.dist(v, PROBE),
    "cosine": lambda v: 1 - math.sumprod(v, PROBE) / math.hypot(*v) / math.hypot(*PROBE),
}


@pytest.fixture(scope="module")
def notes(tmp_path_factory):
    ws = Workspace(tmp_path_factory.mktemp("notes"))
    vectors = pa.array(VECTORS + ODD, pa.list_(pa.float32()))
    rows = ws.parquet({"id": range(len(vectors)), "note": ["x"] * len(vectors), "v": vectors})
    own = rule("own", "admit", "ctx.tenant == 'all' || row.id % 3 == 1")
    ws.write(contract(COLUMNS, own, rule("mask", "transform", "redact(row.note)", column="note")), rows)
    ws.register(contract({"id": "int64"}, name="a/ids"), rows)
    few = {"id": "k", "op": "shape", "operator": "suppress", "params": {"k": 5, "aggregates_only": True}}
    ws.register(contract(COLUMNS, few, name="groups"), rows)
    return ws


@pytest.mark.parametrize("metric", METRICS)
def test_the_nearest_rows_that_the_caller_may_see(notes, metric):
    nearest = sorted((METRICS[metric](v), i) for i, v in enumerate(VECTORS) if i % 3 == 1)[:7]
    table = notes.table(f"FROM vector_search(t, v, {PROBE}, 7, {metric})")
    assert table.column_names == [*COLUMNS, "distance"]
    assert table["id"].to_pylist() == [i for _, i in nearest]
    assert table["distance"].to_pylist() == pytest.approx([distance for distance, _ in nearest], rel=1e-12)
    assert table["v"].to_pylist() == [VECTORS[i] for _, i in nearest]
    assert set(table["note"].to_pylist()) == {"***"}


@pytest.mark.parametrize(("metric", "odd"), [("dot", [3004]), ("euclidean", [3004]), ("cosine", [])])
def test_rows_with_no_distance_are_left_out(notes, metric, odd):
    sql = f"SELECT id FROM vector_search('t', 'V', {PROBE}, 9999, '{metric}') WHERE id >= 2999 ORDER BY id"
    assert notes.column(sql, "--tenant", "all") == [2999, *odd]


def test_it_is_a_table_like_any_other_and_no_cte_stands_in(notes):
    search = f"vector_search(t, v, {PROBE}, 2, dot)"
    assert notes.rows(f"WITH t AS (SELECT 1) SELECT count(*) FROM {search} a JOIN {search} b USING (id), t") == [[2]]
    assert notes.envelope(f"FROM {search}")["contracts"][0]["contract"] == "t"


@pytest.mark.parametrize(
    ("arguments", "code", "says"),
    [
        ("t, v, [1, 2], 1, dot", 2, "has 11 dimensions, and the vector has 2"),
        (f"t, note, {PROBE}, 1, dot", 2, "no column `note` of type"),
        (f"'a/ids', v, {PROBE}, 1, dot", 2, "no column `v` of type"),
        (f"t, v, {PROBE}, 0, dot", 2, "at least 1"),
        (f"t, v, {PROBE}, NULL, dot", 2, "can be null"),
        (f"t, v, {PROBE}, 1, manhattan", 2, "cosine, euclidean and dot"),
        (f"t, v, {[0] * SIZE}, 1, cosine", 2, "zeros"),
        (f"t, v, {[1e300] * SIZE}, 1, dot", 2, "finite"),
        (f"absent, v, {PROBE}, 1, dot", 1, "no contract named `absent`"),
        (f"t, v, {PROBE}, 1, getenv('HOME')", (1, 2), "getenv"),
        (f"groups, v, {PROBE}, 9, dot", 1, "its rows cannot be selected"),
    ],
)
def test_bad_arguments(notes, arguments, code, says):
    assert says in notes.run("query", f"FROM vector_search({arguments})", code=code).err


def test_its_parts_cannot_be_named(notes):
    search = f"vector_search(t, v, {PROBE}, 2, dot)"
    notes.refuses("query", f"SELECT stipule_distance(v, 0) FROM {search}", says="is refused")
    notes.refuses("query", f"FROM {search}, stipule_contract(0)", says="is refused")


def test_a_contract_with_its_own_distance_is_refused(ws):
    rows = ws.parquet({"distance": [1], "v": pa.array([[1]], pa.list_(pa.float32(), 1))})
    ws.write(contract({"distance": "int64", "v": "fixed_size_list<float32, 1>"}), rows)
    ws.fails("query", "FROM vector_search(t, v, [1], 1, dot)", says="already has a column `distance`")
