"""Partitions past the first hundred share buckets while they are written."""

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from support import contract

PARTITIONS = 230


@pytest.mark.slow
def test_every_row_reaches_its_partition_in_order(ws):
    # The second bucket fills and is dealt out during the write, and the third only at its end.
    keys = [number * 7 % PARTITIONS for number in range(600_000)]
    table = pa.table({"id": range(len(keys)), "k": keys, "text": [f"a text that is not inlined {key}" for key in keys]})
    binding = {"parquet": "data/t/", "partitioned_by": ["k"]}
    ws.write(contract({"id": "int64", "k": "int64"}, binding=binding), ws.parquet(table))
    files = ws.data_files()
    assert len(files) == PARTITIONS
    for path in files:
        key = int(path.split("/")[0].removeprefix("k="))
        assert ws.read_data(path).select(["id", "text"]) == table.filter(pc.field("k") == key).drop(["k"])
