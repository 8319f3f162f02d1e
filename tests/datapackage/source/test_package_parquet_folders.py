"""A folder of Parquet gives the rows that Spark gives, and one that a table format manages is never read as plain."""

import io
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import stipule
from stipule.errors import Invalid
from support import contract
from support.packages import field, package, query, save, table, validate, zipped

IDS = "SELECT id FROM t ORDER BY id"
MARKERS = {
    "Delta": "_delta_log/00000000000000000000.json",
    "Iceberg": "metadata/v1.metadata.json",
    "Hudi": ".hoodie/hoodie.properties",
}


def part(*ids):
    data = io.BytesIO()
    pq.write_table(pa.table({"id": ids}), data)
    return data.getvalue()


@pytest.fixture
def upload(ws, s3, bucket, minio):
    ws.environment |= minio.environment

    def copy(folder):
        for file in folder.rglob("*"):
            if file.is_file():
                s3.put_object(Bucket=bucket, Key=f"lake/{file.relative_to(folder)}", Body=file.read_bytes())
        return f"s3://{bucket}/lake"

    return copy


@pytest.mark.slow
def test_the_files_that_spark_reads(ws, upload):
    read = {"t/_k=1/a.parquet": part(1), "t/_k=2/000000_0": part(2)}
    hidden = [
        "t/_temporary/0/a.parquet",
        "t/_k=1/_a.parquet",
        "t/_k=1/.a.parquet",
        "t/_old/a.parquet",
        "_temporary/a.parquet",
    ]
    files = read | dict.fromkeys(hidden, part(9)) | {"t/_SUCCESS": b"", "t/README": b"notes"}
    folder = save(ws.inputs / "lake", files)
    declared = package(ws, table("t", [field("id", "integer"), field("_k", "integer")], None, path="t"), files=files)
    for source in [folder, folder / "t", declared, ws.file("lake.zip", zipped(files)), upload(folder)]:
        assert query(ws, source, IDS) == [[1], [2]]
        assert validate(ws, source)["metadata"]["rows"] == {"t": 2}


@pytest.mark.parametrize("kind", MARKERS)
@pytest.mark.slow
def test_a_table_format_is_not_read_as_plain_parquet(ws, kind, upload):
    files = {"t/a.parquet": part(1, 2, 3), "t/data/k=1/b.parquet": part(1, 3), f"t/{MARKERS[kind]}": "{}"}
    folder = save(ws.inputs / "lake", files | {"plain.csv": "id\n7\n"})
    url = upload(folder)
    declared = package(ws, table("t", [field("id", "integer")], None, path="t/data/k=1"), files=files)
    inside = [f"{root}/{path}" for root in (folder, url) for path in ("t", "t/data", "t/data/k=1")]
    for source in [folder, url, declared, ws.file("lake.zip", zipped(files)), folder / "t/a.parquet", *inside]:
        ws.fails("package", "query", source, IDS, says=kind)
        ws.fails("package", "convert", source, "out.duckdb", says=kind)
        ws.run("package", "validate", source, code=2)
    assert query(ws, folder, "FROM plain") == [[7]]
    with pytest.raises(Invalid, match=kind):
        stipule.read(folder)["t"].count()


@pytest.mark.parametrize("partitions", [[], ["k"]])
@pytest.mark.slow
def test_a_contracts_folder_never_gives_replaced_rows(ws, partitions, upload):
    binding = {"parquet": "data/t/", "partitioned_by": partitions}
    ws.write(contract({"id": "int64", "k": "int64"}, binding=binding), ws.csv("id,k\n1,1\n2,1\n"))
    data = ws.root / "data"
    stopped = shutil.copytree(data, ws.inputs / "stopped")
    ws.write("t", ws.csv("id,k\n3,1\n"))
    # As if the writer had died after its commit, before it moved the files that it replaced.
    shutil.copytree(data, stopped, dirs_exist_ok=True, ignore=shutil.ignore_patterns("history"))
    for root in [data, stopped, upload(stopped)]:
        assert query(ws, root, IDS) == query(ws, f"{root}/t", IDS) == [[3]]
    if partitions:
        spec = package(ws, table("t", [field("id", "integer")], None, path="t/k=1")) / "datapackage.json"
        assert query(ws, stopped, IDS, "--spec", spec) == [[3]]
