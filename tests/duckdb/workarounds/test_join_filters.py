"""A join's filter must not cost a row, in whichever order the threads come."""

import pyarrow as pa
import pytest
import yaml

import stipule
from support import contract

ROWS = pa.table({"id": list("abcde"), "parent": [None, None, "a", "b", "z"], "n": range(5)})
FILTERED = "(FROM t WHERE n + 0 <> 4 AND (parent = id) IS NOT TRUE)"


@pytest.mark.parametrize(
    "probed",
    [
        "SELECT id, min(n) FROM t GROUP BY id",
        "SELECT DISTINCT id FROM t",
        "SELECT id FROM t UNION SELECT id FROM t",
        "SELECT id FROM t UNION ALL SELECT id FROM t WHERE n = 4",
        "SELECT id FROM t EXCEPT SELECT id FROM t WHERE n = 4",
        "SELECT id FROM t INTERSECT SELECT id FROM t",
        "SELECT id FROM t ORDER BY n",
    ],
)
@pytest.mark.slow
def test_it_gives_the_same_rows_every_time(tmp_path, probed):
    engine = stipule.Engine(tmp_path, threads=4)
    engine.register(yaml.safe_dump(contract({"id": "utf8", "parent": "utf8", "n": "int64"})), ROWS)
    engine.write("t", ROWS)
    sql = f"SELECT child.n FROM {FILTERED} AS child JOIN ({probed}) AS found ON child.parent = found.id"
    assert {engine.query(sql, stipule.Caller("a", "b", "c")).num_rows for _ in range(60)} == {2}
