"""The `sample` shape keeps the same rows as peQL 0.4.2."""

import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import peql
import pyarrow as pa
import pytest
import yaml

from support import contract, rule

KEYS = {
    "int32": (pa.int32(), lambda rng: rng.randint(-(10**6), 10**6)),
    "uint64": (pa.uint64(), lambda rng: rng.getrandbits(64)),
    "utf8": (pa.string(), lambda rng: "".join(rng.choices("aé名 '", k=rng.randint(0, 6)))),
    "binary": (pa.binary(), lambda rng: str(rng.random()).encode()),
    "bool": (pa.bool_(), lambda rng: rng.random() < 0.5),
    "float64": (pa.float64(), lambda rng: rng.choice([rng.randint(-9, 9), rng.random()]) * 10.0 ** rng.randint(-9, 22)),
    "float32": (pa.float32(), lambda rng: rng.choice([rng.randint(-9, 9), rng.random()]) * 10.0 ** rng.randint(-9, 22)),
    "decimal(9,3)": (pa.decimal128(9, 3), lambda rng: Decimal(rng.randint(-2000, 2000)) / 1000),
    "date32": (pa.date32(), lambda rng: date(1960, 1, 1) + timedelta(days=rng.randrange(40000))),
    "timestamp": (
        pa.timestamp("us", "UTC"),
        lambda rng: (
            datetime(2030, 1, 1, tzinfo=UTC) + timedelta(microseconds=rng.randrange(999) * 1000 ** rng.randrange(3))
        ),
    ),
}


def sample(fraction, **keys):
    return {"id": "some", "op": "shape", "operator": "sample", "params": {"fraction": fraction, "key": "k"}, **keys}


@pytest.mark.parametrize("name", KEYS)
@pytest.mark.slow
def test_the_same_rows_as_the_peer(ws, tmp_path, name):
    kind, draw = KEYS[name]
    rng = random.Random(name)
    table = pa.table({"id": range(600), "k": pa.array([None] + [draw(rng) for _ in range(599)], kind)})
    document = contract({"id": "int64", "k": name}, sample(0.6))
    ws.write(document, ws.parquet(table))
    peer = peql.Engine.open(tmp_path / "peer")
    peer.register(yaml.safe_dump(document), table.schema)
    peer.write("t", table)
    kept = ws.column("SELECT id FROM t ORDER BY id")
    assert kept == peer.query("SELECT id FROM t ORDER BY id", peql.Caller("a", "b", "c"))["id"].to_pylist()
    assert 0 < len(kept) < 600


@pytest.mark.slow
def test_the_key_is_the_stored_value_and_the_fraction_is_exact(ws):
    # The bucket of 42 is 38,691, and that of 2 is 372,501.
    rules = [rule("mask", "transform", "0", column="k")]
    rows = ws.csv("id,k\n1,42\n2,2\n")
    for fraction, kept in [(0.038691, []), (0.038692, [1]), (1, [1, 2])]:
        ws.write(contract({"id": "int64", "k": "int64"}, *rules, sample(fraction, unless="ctx.tier == 'all'")), rows)
        assert ws.column("SELECT id FROM t") == kept
        assert ws.column("SELECT id FROM t", "--tier", "all") == [1, 2]
