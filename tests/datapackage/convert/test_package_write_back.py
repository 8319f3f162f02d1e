"""Writing a package over its own source loses nothing that was not edited."""

from datetime import timedelta
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from stipule import errors, read
from stipule.dataset import PackageError
from stipule.editing import Edit, RollbackError, Session, apply_edit, rollback
from support.packages import field, package, save, table

pytestmark = pytest.mark.filterwarnings("ignore::stipule.dataset.OutOfSyncWarning")

ID = [field("id", "integer")]
ROWS = "id\n1\n2\n"


def drop_first(loaded, name="t"):
    apply_edit(loaded, Edit("delete_rows", name, {"at": [0]}))
    return loaded


def ids(source):
    return {name: each.to_arrow()["id"].to_pylist() for name, each in read(source).items()}


def test_a_table_never_takes_anothers_file(ws):
    folder = package(
        ws, table("u", ID, ROWS, path="t.csv"), table("v", ID, None, path="t.csv"), files={"v.csv": "mine"}
    )
    loaded = read(folder)
    loaded.add_table("t", loaded["u"])
    drop_first(drop_first(loaded), "v").write(folder, overwrite=True)
    assert (ids(folder), (folder / "v.csv").read_text()) == ({"u": [1, 2], "v": [2], "t": [2]}, "mine")


def test_a_part_that_came_later_is_not_lost(ws):
    def add_part(number):
        (ws.inputs / f"t/y={number}").mkdir(parents=True)
        pq.write_table(pa.table({"id": [number]}), ws.inputs / f"t/y={number}/a.parquet")

    add_part(1)
    untouched, edited = read(ws.inputs), drop_first(read(ws.inputs))
    add_part(2)
    with pytest.raises(PackageError, match="has changed"):
        edited.write(ws.inputs, overwrite=True)
    assert untouched.validate().metadata["rows"] == {"t": 2}
    untouched.write(ws.inputs, overwrite=True)
    assert ids(ws.inputs) == {"t": [1, 2]}


def test_two_packages_do_not_lose_each_others_changes(ws):
    folder = package(ws, table("t", ID, ROWS), table("u", ID, ROWS))
    first, replacing, renaming, apart = (read(folder) for _ in range(4))
    apply_edit(replacing, Edit("replace_table", "t", {"expr": replacing["t"].expr.limit(0)}))
    renaming.spec.title = "New"
    first.add_table("more", first["u"])
    drop_first(first).write(folder, overwrite=True)
    for late in (replacing, renaming):
        with pytest.raises(PackageError, match="has changed"):
            late.write(folder, overwrite=True)
    drop_first(apart, "u").write(folder, overwrite=True)
    assert ids(folder) == {"t": [2], "u": [2], "more": [1, 2]}


def test_a_database_with_more_than_the_package_is_not_written_over(tmp_path):
    path = tmp_path / "d.duckdb"
    with duckdb.connect(path) as database:
        database.execute("CREATE TABLE t AS SELECT 1 id; CREATE VIEW w AS FROM t")
    before = path.read_bytes()
    with pytest.raises(errors.Invalid, match="has views"):
        drop_first(read(path)).write(path, overwrite=True)
    assert path.read_bytes() == before


def test_parquet_keeps_its_types(ws):
    rows = pa.table(
        {
            "id": pa.array([1, 2], pa.int32()),
            "money": [Decimal("0.10")] * 2,
            "text": pa.array(["", ""]).dictionary_encode(),
            "wait": [timedelta(1)] * 2,
        }
    )
    fields = [*ID, field("money", "number"), field("text"), field("wait", "any")]
    folder = package(ws, table("t", fields, None, path="d/t.parquet"), files={"d/t.parquet": b""})
    pq.write_table(rows, folder / "d/t.parquet")
    drop_first(read(folder)).write(folder, overwrite=True)
    assert pq.read_table(folder / "d/t.parquet") == rows.slice(1)
    pq.write_table(pa.table({"at": pa.array([1, 2], pa.timestamp("ns", "UTC"))}), ws.root / "t.parquet")
    with pytest.raises(errors.Invalid, match="nanoseconds"):
        drop_first(read(ws.root)).write(ws.root, overwrite=True)


def test_one_file_is_written_back_alone_with_its_mode(ws):
    folder = package(ws, table("t", ID, "id\n1\n# é\n".encode("cp1252")), table("u", ID, ROWS))
    (folder / "t.csv").chmod(0o600)
    loaded = drop_first(read(folder / "t.csv", encoding="cp1252"))
    with pytest.raises(errors.Invalid, match="only one file"):
        loaded.write(folder, overwrite=True)
    loaded.write(folder / "t.csv", overwrite=True)
    assert ((folder / "t.csv").read_bytes(), (folder / "t.csv").stat().st_mode & 0o777) == (b"id\n# \xe9\n", 0o600)
    assert loaded["t"].to_arrow().to_pylist() == [{"id": "# é"}]


def test_a_link_is_not_replaced(ws):
    folder = package(ws, table("t", ID, None), files={"real.csv": ROWS})
    (folder / "t.csv").symlink_to("real.csv")
    with pytest.raises(errors.Invalid, match="is a link"):
        drop_first(read(folder)).write(folder, overwrite=True)


def test_a_descriptor_in_yaml_is_not_left_stale(ws):
    resource = {"name": "t", "path": "t.csv", "schema": {"fields": [*ID, field("n")]}}
    save(ws.inputs, {"datapackage.yaml": yaml.safe_dump({"resources": [resource]}), "t.csv": "id,n\n1,x\n"})
    path = ws.inputs / "datapackage.yaml"
    read(path).scope(columns={"t": ["id"]}).write(path, overwrite=True)
    assert (read(path).validate().is_clean, len(list(ws.inputs.iterdir()))) == (True, 2)


@pytest.mark.parametrize("removed", [None, ""])
def test_undo_in_csv_tells_a_null_from_an_empty_text(tmp_path, removed):
    pq.write_table(pa.table({"id": [1, 2], "c": [removed, "x"]}), tmp_path / "t.parquet")
    loaded, log = read(tmp_path / "t.parquet"), tmp_path / "log"
    with Session(loaded, log_path=log) as session:
        session.add_edit(Edit("delete_rows", "t", {"at": [0]}))
    loaded.write(tmp_path / "out.csv")
    loaded = read(tmp_path / "out.csv")
    if removed is None:
        rollback(loaded, log)
        assert loaded["t"].to_arrow()["c"].to_pylist() == [None, "x"]
    else:
        with pytest.raises(RollbackError, match="no longer hold"):
            rollback(loaded, log)
