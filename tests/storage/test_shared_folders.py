"""Folders that another tool fills, on this machine and on S3."""

import io
import re
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import Workspace, contract
from support.bindings import OnS3

IDS = "SELECT id FROM t ORDER BY id"
TABLE = contract({"id": "int64"})


class InFolder(Workspace):
    def put(self, key, content):
        (self.root / key).parent.mkdir(parents=True, exist_ok=True)
        (self.root / key).write_bytes(content)

    def remove_folder(self, folder):
        shutil.rmtree(self.root / folder)

    def remove(self, key):
        (self.root / key).unlink()

    def stored(self):
        folder = self.root / "data/t"
        return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class InBucket(OnS3):
    def remove(self, key):
        self.minio.client.delete_object(Bucket=self.bucket, Key=key)

    def remove_folder(self, folder):
        for key in self.minio.keys(self.bucket, folder + "/"):
            self.minio.client.delete_object(Bucket=self.bucket, Key=key)


@pytest.fixture(params=["folder", "s3"])
def ws(request, tmp_path):
    if request.param == "folder":
        return InFolder(tmp_path)
    return InBucket(tmp_path, request.getfixturevalue("minio"), request.getfixturevalue("bucket"))


def land(ws, path, *ids):
    content = io.BytesIO()
    pq.write_table(pa.table({"id": pa.array(ids, pa.int64())}), content)
    ws.put(f"data/t/{path}", content.getvalue())


def seen_by_others(ws):
    files = [content for path, content in ws.stored().items() if path.endswith(".parquet")]
    return sorted(each for content in files for each in pq.read_table(io.BytesIO(content))["id"].to_pylist())


@pytest.fixture
def landed(ws):
    land(ws, "day=1/a.parquet", 1, 2)
    land(ws, "day=1/b.parquet", 3)
    ws.register(TABLE, ws.csv("id\n1\n"))
    return ws


CHANGES = {
    "delete": (lambda ws: ws.run("delete", "t", "--where", "row.id == 2"), [1, 3]),
    "compact": (lambda ws: ws.run("compact", "t"), [1, 2, 3]),
    "append": (lambda ws: ws.write("t", ws.csv("id\n4\n"), "--append"), [1, 2, 3, 4]),
    "overwrite": (lambda ws: ws.write("t", ws.csv("id\n4\n"), "--force"), [4]),
}


@pytest.mark.parametrize(("change", "ids"), CHANGES.values(), ids=CHANGES)
@pytest.mark.slow
def test_what_lands_after_a_change_is_served(landed, change, ids):
    change(landed)
    land(landed, "day=2/a.parquet", 10, 11)
    assert landed.column(IDS) == seen_by_others(landed) == [*ids, 10, 11]
    assert landed.run("list", "--json").json[0]["row_count"] == len(ids) + 2
    assert "stray_files" not in landed.validate()
    landed.run("delete", "t", "--where", "row.id == 10")
    assert landed.run("vacuum", "t", "--older-than", 0).err == ""
    land(landed, "day=3/a.parquet", 12)
    assert landed.column(IDS) == seen_by_others(landed) == [*ids, 11, 12]


def test_the_other_tool_may_replace_a_partition(landed):
    landed.run("delete", "t", "--where", "row.id == 2")
    landed.remove_folder("data/t/day=1")
    land(landed, "day=1/c.parquet", 5)
    assert landed.column(IDS) == [5]
    landed.refuses("restore", "t", says="another tool has changed")


@pytest.mark.parametrize("replaces", [False, True])
@pytest.mark.slow
def test_a_name_that_is_used_again_loses_no_row_and_counts_none_twice(landed, replaces):
    landed.run("delete", "t", "--where", "row.id == 2")
    land(landed, "day=1/a.parquet", 7, 8)
    assert landed.run("query", IDS, code=2).out == ""
    copy = re.search("remove `(.*)`", landed.run("vacuum", "t", "--older-than", 0, code=2).err)[1]
    landed.remove("data/t/" + (copy if replaces else "day=1/a.parquet"))
    if not replaces:
        land(landed, "day=1/c.parquet", 7, 8)
    assert landed.run("vacuum", "t", "--older-than", 0).err == ""
    assert landed.column(IDS) == seen_by_others(landed) == ([] if replaces else [1]) + [3, 7, 8]


def test_one_that_was_merged_with_others_is_refused_and_not_counted_twice(landed):
    landed.run("compact", "t")
    land(landed, "day=1/a.parquet", 1, 2)
    landed.run("validate", "t", code=2)
    assert landed.run("query", IDS, code=2).out == ""
    assert "counted twice" in landed.run("list").out


def test_its_files_are_not_overwritten_without_force(landed):
    rows = landed.csv("id\n4\n")
    landed.refuses("write", "t", "--input", rows, says=["another tool", "--force"])
    landed.run("compact", "t")
    landed.refuses("write", "t", "--input", rows, says="another tool")
    assert "replaced 3 rows" in landed.write("t", rows, "--force").out
    landed.write("t", rows)
    land(landed, "day=2/a.parquet", 10)
    landed.refuses("write", "t", "--input", rows, says="another tool")


@pytest.mark.slow
def test_a_restore_keeps_what_has_landed_since(landed):
    assert [(each["snapshot_id"], each["rows"]) for each in landed.run("history", "t", "--json").json] == [(0, 3)]
    landed.write("t", landed.csv("id\n4\n"), "--force")
    land(landed, "day=2/a.parquet", 10)
    states = landed.run("history", "t", "--json").json
    assert [(each["operation"], each["rows"]) for each in states] == [
        ("external", 3),
        ("overwrite", 1),
        ("external", 2),
    ]
    assert landed.column(IDS, "--as-of", "t=0") == [1, 2, 3]
    landed.run("restore", "t")
    assert landed.column(IDS) == seen_by_others(landed) == [1, 2, 3, 10]
    landed.refuses("write", "t", "--input", landed.csv("id\n4\n"), says="another tool")
    land(landed, "day=1/b.parquet", 6)
    landed.fails("validate", "t", says="counted twice")


@pytest.mark.parametrize("is_changed", [False, True])
@pytest.mark.slow
def test_it_gives_the_files_that_spark_reads(landed, is_changed):
    if is_changed:
        landed.run("compact", "t")
    for hidden in ("_temporary/0/a.parquet", ".hidden.parquet", "day=1/_a.parquet", ".spark-staging-1/day=1/a.parquet"):
        land(landed, hidden, 99)
    land(landed, "day=1/c.parquet._COPYING_", 99)
    land(landed, "_day=2/a.parquet", 4)
    land(landed, "day=3/000000_0", 5)
    land(landed, "day=3/rows.parq", 6)
    landed.put("data/t/_SUCCESS", b"")
    landed.put("data/t/README", b"Orders, by day")
    assert landed.column(IDS) == [1, 2, 3, 4, 5, 6]
    landed.write("t", landed.csv("id\n7\n"), "--force")
    assert "_temporary/0/a.parquet" in landed.stored()
    assert "_temporary/0/a.parquet" in landed.run("vacuum", "t", "--json").json["stray_files"]


@pytest.mark.parametrize(
    ("marker", "inner", "named"),
    [
        ("_delta_log/00000000000000000000.json", "day=1", "Delta"),
        (".hoodie/hoodie.properties", "day=1", "Hudi"),
        ("metadata/00001-7c1e.metadata.json", "data", "Iceberg"),
        ("_spark_metadata/0", "day=1", "Spark stream"),
    ],
)
@pytest.mark.slow
def test_a_folder_that_a_table_format_manages_is_refused(ws, marker, inner, named):
    land(ws, f"{inner}/a.parquet", 1, 2)
    for name, folder in (("t", "data/t"), ("part", f"data/t/{inner}"), ("file", f"data/t/{inner}/a.parquet")):
        document = contract({"id": "int64"}, name=name, binding={"parquet": folder})
        if isinstance(ws, OnS3):
            document["binding"] = {"parquet": f"s3://{ws.bucket}/{folder}"}
        ws.register(document, ws.csv("id\n1\n"))
    assert ws.column("FROM file") == [1, 2]
    ws.put(f"data/t/{marker}", b"{}")
    for name in ("t", "part", "file"):
        ws.fails("query", f"FROM {name}", says=named)
        ws.fails("validate", name, says=named)
    for name in ("part", "file"):
        ws.run("unregister", name)
    ws.fails("write", "t", "--input", ws.csv("id\n1\n"), "--force", says=named)


def test_list_names_a_file_that_is_not_served(ws):
    ws.write(TABLE, ws.csv("id\n1\n"))
    land(ws, "late.parquet", 2)
    assert ws.column(IDS) == [1]
    assert "`late.parquet`, is not served" in ws.run("list").err


@pytest.mark.parametrize("ws", ["folder"], indirect=True)
@pytest.mark.parametrize("name", ["result.parquet", "result"])
def test_a_result_cannot_be_saved_among_its_files(landed, name):
    landed.column(IDS)
    landed.fails("query", IDS, "--format", "parquet", "-o", f"data/t/{name}", says="holds a table's files")
