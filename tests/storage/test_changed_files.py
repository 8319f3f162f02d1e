"""When another tool changes a table, only the files that changed are checked."""

import io
import itertools

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import contract, iceberg_deletes, rule
from support.bindings import OnIceberg, OnIcebergInS3, OnS3
from support.delta import OnDelta

pytestmark = pytest.mark.slow

RULES = (
    rule("positive", "assert", "row.id > 0", on_fail="drop"),
    rule("not_13", "assert", "row.id != 13", on_fail="report"),
    rule("never_13", "guarantee", "dataset.assertions.not_13.pass_rate == 1.0", on_fail="deny"),
    rule("small", "guarantee", "dataset.id.max < 100", on_fail="annotate"),
)
NO_DATA = "SELECT id FROM t LIMIT 0"


def landed(folder, minio):
    ws, numbers = OnS3(folder, minio, minio.new_bucket()), itertools.count()

    def append(ids):
        content = io.BytesIO()
        pq.write_table(pa.table({"id": ids}), content)
        ws.put(f"data/t/{next(numbers)}.parquet", content.getvalue())

    return ws, {"parquet": "data/t/"}, append


def iceberg(folder, minio):
    ws = OnIcebergInS3(folder, minio, minio.new_bucket())
    catalog = ws.catalog()
    catalog.create_namespace("data")
    theirs = catalog.create_table("data.t", pa.schema({"id": pa.int64()}))
    return ws, {"iceberg": "data.t"}, lambda ids: theirs.append(pa.table({"id": ids}))


def delta(folder, minio):
    ws = OnDelta(folder)
    ws.on_s3(minio)
    return ws, {"delta": ws.location}, lambda ids: ws.their_write({"id": ids})


@pytest.mark.parametrize("kind", [landed, iceberg, delta])
def test_a_new_snapshots_query_opens_only_its_new_files(tmp_path, minio, s3_proxy, kind):
    ws, binding, append = kind(tmp_path, minio)
    ws.environment |= s3_proxy.environment

    def files_opened():
        s3_proxy.reset()
        ws.run("query", NO_DATA)
        return {each.path for each in s3_proxy.requests if each.method == "GET" and each.path.endswith(".parquet")}

    for ids in ([1, -1], [2], [3]):
        append(ids)
    ws.register(contract({"id": "int64"}, *RULES, binding=binding), ws.csv("id\n1\n"))
    old = files_opened()
    assert len(old) == 3
    append([-2, 500])
    new = files_opened()
    assert (len(new), new & old, files_opened()) == (1, set(), set())
    (seen,) = ws.envelope("FROM t")["contracts"]
    assert "small" in str(seen["annotations"])
    assert ws.column("SELECT id FROM t ORDER BY id") == [1, 2, 3, 500]
    append([13])
    ws.run("query", NO_DATA, code=1)


def test_a_landed_file_that_is_replaced_or_removed_counts_no_more(ws):
    ws.register(contract({"id": "int64"}, *RULES), ws.parquet({"id": [1]}, "data/t/a.parquet"))
    ws.parquet({"id": [13]}, "data/t/b.parquet")
    large = ws.parquet({"id": [500]}, "data/t/c.parquet")
    ws.run("query", NO_DATA, code=1)
    ws.parquet({"id": [12]}, "data/t/b.parquet")
    assert "small" in str(ws.envelope("FROM t")["contracts"][0]["annotations"])
    large.unlink()
    ws.parquet({"id": [2]}, "data/t/d.parquet")
    assert not ws.envelope("FROM t")["contracts"][0]["annotations"]
    ws.parquet({"id": [13]}, "data/t/a.parquet")
    ws.run("query", NO_DATA, code=1)


NO_SUDDEN_DROP = rule("steady", "guarantee", "2 * dataset.row_count >= dataset.previous.row_count", on_fail="deny")


def shrunk_delta(folder):
    ws = OnDelta(folder)
    for ids in ([0], range(1, 50), range(50, 100)):
        ws.their_write({"id": ids})
    ws.theirs().delete("id % 50 > 1")
    ws.theirs().optimize.compact()
    ws.theirs().create_checkpoint()
    ws.govern({"id": "int64"}, NO_SUDDEN_DROP)
    return ws


def shrunk_iceberg(folder):
    ws = OnIceberg(folder)
    ws.write(contract({"id": "int64"}, NO_SUDDEN_DROP), ws.csv("id\n0\n"))
    theirs = ws.theirs()
    theirs.append(pa.table({"id": range(1, 100)}))
    iceberg_deletes.commit(theirs, iceberg_deletes.equality_deletes(theirs, {"id": range(1, 100)}))
    return ws


def overwritten_iceberg(folder):
    ws = OnIceberg(folder)
    ws.write(contract({"id": "int64"}, NO_SUDDEN_DROP), ws.csv("id\n0\n"))
    ws.theirs().append(pa.table({"id": range(1, 100)}))
    ws.theirs().overwrite(pa.table({"id": [7]}))
    return ws


@pytest.mark.parametrize("shrunk", [shrunk_delta, shrunk_iceberg, overwritten_iceberg])
def test_the_previous_count_is_the_last_writes_whatever_was_read(tmp_path, shrunk):
    ws = shrunk(tmp_path)
    ws.run("query", NO_DATA, code=1)
    first = ws.run("history", "t", "--json").json[0]["snapshot_id"]
    assert ws.column("FROM t", "--as-of", f"t={first}") == [0]
    ws.run("query", NO_DATA, code=1)
    assert ws.validate(code=1)["breached"] == ["steady"]


def test_a_keys_verdict_does_not_outlive_a_swap_of_names(tmp_path):
    ws = OnIceberg(tmp_path)
    ws.write(contract({"id": "int64"}, keys={"primary": ["id"]}), ws.csv("id,other\n1,7\n2,7\n"))
    assert ", valid" in ws.run("list").out
    for old, new in [("id", "spare"), ("other", "id"), ("spare", "other")]:
        with ws.theirs().update_schema() as schema:
            schema.rename_column(old, new)
    assert "primary_key" in ws.run("list").out
