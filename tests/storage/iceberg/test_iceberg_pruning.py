"""A filter opens only the files that its partitions and its column bounds allow, and loses no row."""

import itertools
import operator

import pyarrow as pa
import pytest
import yaml

import stipule
from storage.iceberg.test_iceberg_partitions import APPLIES_TO, VALUES, partitioned
from support import contract
from support.bindings import OnIceberg

pytestmark = pytest.mark.slow

ANYONE = stipule.Caller("ada", "work", "acme")
COMPARISONS = {
    "=": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "<>": operator.ne,
}
EXPOSED = {
    "int": "int32",
    "long": "int64",
    "string": "utf8",
    "decimal": "decimal(9,2)",
    "timestamp": "timestamp_ntz",
    "timestamptz": "timestamp",
    "fixed": "binary",
}
# The bounds of a UUID are not used, a fixed has none, and the partition of the empty text is a prefix of any other.
KEPT_BESIDES = {(None, "uuid"), (None, "fixed"), ("truncate[3]", "string"), ("truncate[3]", "binary")}


@pytest.mark.parametrize("transform", [None, "identity", *APPLIES_TO])
def test_each_comparison_with_each_value(tmp_path, transform):
    for kind in APPLIES_TO.get(transform, VALUES):
        ws, values = OnIceberg(tmp_path / kind), pa.concat_arrays([VALUES[kind], pa.nulls(1, VALUES[kind].type)])
        data = pa.table({"id": range(len(values)), "key": values})
        theirs = partitioned(ws, data, {"key": transform} if transform else {})
        if transform:
            theirs.transaction().set_properties({"write.metadata.metrics.default": "none"}).commit_transaction()
        engine = stipule.Engine(ws.root)
        columns = {"id": "int64", "key": EXPOSED.get(kind, kind)}
        engine.register(
            yaml.safe_dump(contract(columns, version=2, binding={"iceberg": "data.t"}) | {"columns": columns})
        )
        for row in range(len(data)):
            engine.write("t", data[row : row + 1], append=True)
        known = list(enumerate(VALUES[kind].to_pylist()))
        for (number, value), (symbol, holds) in itertools.product(known, COMPARISONS.items()):
            constant = f"unhex('{value.hex()}')" if isinstance(value, bytes) else f"'{value}'"
            sql = f"SELECT id FROM t WHERE key {symbol} {constant} ORDER BY id"
            rows, envelope = engine.query_with_envelope(sql, ANYONE)
            assert rows["id"].to_pylist() == [row for row, other in known if holds(other, value)], sql
            if symbol == "=" and number == len(known) - 1 and (transform, kind) not in KEPT_BESIDES:
                assert envelope["scan"]["files_pruned"] == len(known), sql
        assert engine.query("SELECT id FROM t WHERE key IS NULL", ANYONE)["id"].to_pylist() == [len(known)]
