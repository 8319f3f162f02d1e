"""Writing over a package's own source loses nothing that is not the package's."""

import zipfile

import duckdb


def test_a_stranger_in_the_way_is_not_replaced(ws):
    (ws.root / "t.csv").write_text("id\n1\n")
    ws.run("package", "infer", ".")
    (ws.root / "t.parquet").write_text("someone's notes")
    ws.fails("package", "convert", ".", ".", says=["t.parquet", "--overwrite"])


def test_a_zip_keeps_its_other_members(ws):
    with zipfile.ZipFile(ws.root / "p.zip", "w") as archive:
        archive.writestr("t.csv", "id;name\n1;a\n")
        archive.writestr("docs/README", "read me")
    ws.run("package", "convert", "p.zip", "p.zip")
    with zipfile.ZipFile(ws.root / "p.zip") as archive:
        assert sorted(archive.namelist()) == ["datapackage.json", "docs/README", "t.csv"]
        assert (archive.read("t.csv"), archive.read("docs/README")) == (b"id,name\n1,a\n", b"read me")


def test_a_database_with_a_view_needs_consent(ws):
    with duckdb.connect(ws.root / "p.duckdb") as database:
        database.execute("CREATE TABLE t AS SELECT 1 AS id; CREATE VIEW v AS FROM t")
    ws.fails("package", "convert", "p.duckdb", "p.duckdb", says="--overwrite")
    ws.run("package", "convert", "p.duckdb", "p.duckdb", "--overwrite")
    ws.run("package", "convert", "p.duckdb", "p.duckdb")
    assert ws.run("package", "query", "p.duckdb", "FROM t", "--json").rows == [[1]]
