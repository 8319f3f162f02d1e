"""Contracts over Parquet that was written elsewhere, and several contracts on one binding."""

import os
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import UNREADABLE, contract, data_hash, rule, sha256

POSITIVE = rule("positive", "assert", "row.id > 0", on_fail="drop")
IDS = "SELECT id FROM t ORDER BY id"


@pytest.fixture
def existing(ws):
    """`t`, over two files that another tool wrote."""
    ws.parquet({"id": [3]}, "data/t/deep/er/b.parquet")
    ws.register(contract({"id": "int64"}, POSITIVE), ws.parquet({"id": [1, 2, -1]}, "data/t/a.parquet"))
    return ws


def test_the_first_query_validates_and_rewrites_nothing(existing):
    (existing.root / "data/t/_SUCCESS").write_text("done")
    before = existing.snapshot()
    assert existing.column(IDS) == [1, 2, 3]
    assert before.items() <= existing.snapshot().items()
    manifest = existing.manifest()
    assert (manifest["row_count"], manifest["failures"]) == (4, {"positive": 1})
    assert [(file["path"], file["contract_hash"]) for file in manifest["files"]] == [
        ("a.parquet", ""),
        ("deep/er/b.parquet", ""),
    ]
    assert existing.validate()["data_hash"] == data_hash(existing.root / "data/t", existing.data_files())
    (resolution,) = existing.envelope(IDS)["contracts"]
    assert (resolution["flags_materialised"], resolution["excluded"]) == (False, {"positive": 1})


def test_files_that_come_go_and_change_are_seen(existing):
    assert " 4 rows, valid" in existing.run("list").out
    existing.parquet({"id": [4, -4]}, "data/t/c.parquet")
    assert existing.column(IDS) == [1, 2, 3, 4]
    (existing.root / "data/t/a.parquet").unlink()
    (existing.root / "data/t/c.parquet").unlink()
    assert existing.column(IDS, "--on-violation", "refuse") == [3]
    # Every row was known to pass, and this file has the same size and time.
    path = existing.root / "data/t/deep/er/b.parquet"
    old = path.stat()
    existing.parquet({"id": [-3]}, path)
    os.utime(path, ns=(old.st_atime_ns, old.st_mtime_ns))
    assert existing.column(IDS) == []


def test_written_at_is_the_newest_files_time(ws):
    fresh = rule("fresh", "guarantee", "ctx.now - dataset.written_at < duration('24h')", on_fail="deny")
    for name, seconds in [("a", 1_000_000_000), ("b", 900_000_000)]:
        path = ws.parquet({"id": [1]}, f"data/t/{name}.parquet")
        os.utime(path, (seconds, seconds))
    ws.register(contract({"id": "int64"}, fresh), path)
    assert ws.validate()["valid"]
    assert ws.manifest()["written_at"] == "2001-09-09T01:46:40Z"
    ws.refuses("query", IDS, says="guarantee `fresh` does not hold")
    assert ws.column(IDS, "--now", "2001-09-10T00:00:00Z") == [1, 1]


@pytest.mark.slow
def test_an_append_keeps_the_files_and_an_overwrite_replaces_them(existing):
    existing.write("t", existing.csv("id\n4\n"), "--append")
    assert existing.column(IDS) == [1, 2, 3, 4]
    assert existing.validate()["failures"] == {"positive": 1}
    existing.write("t", existing.csv("id\n5\n"), "--force")
    assert existing.column(IDS) == [5]
    assert len(existing.data_files()) == 1


def test_an_overwrite_spares_a_folder_of_some_other_table(ws):
    ws.parquet({"name": ["x"]}, "data/t/people.parquet")
    write = ("write", ws.document(contract({"id": "int64"})), "--input", ws.csv("id\n1\n"))
    ws.fails(*write, "--force", says="people.parquet")


def test_a_stray_file_is_named_never_read_and_never_removed(ws):
    ws.write(contract({"id": "int64"}), ws.csv("id\n4\n"))
    stray = ws.parquet({"id": [99]}, "data/t/stray.parquet")
    assert ws.column(IDS) == [4]
    verdict = ws.validate()
    assert (verdict["row_count"], verdict["stray_files"]) == (1, ["stray.parquet"])
    assert "`stray.parquet`, is not served" in ws.run("list").err
    ws.write("t", ws.csv("id\n5\n"))
    assert stray.exists()


@pytest.mark.parametrize("committed", [True, False])
def test_stored_flags_and_masks_are_not_trusted_in_a_changed_file(ws, committed):
    mask = rule("mask", "transform", "hash_sha256(row.s)", column="s")
    ws.write(contract({"id": "int64", "s": "utf8"}, POSITIVE, mask), ws.csv("id,s\n1,ab\n2,cd\n"))
    (name,) = ws.data_files()
    table = pq.read_table(ws.root / "data/t" / name)
    assert len(table.columns) == 4
    forged = table.set_column(0, "id", [[1, -2]]).set_column(1, "s", [["wx", "yz"]])
    pq.write_table(forged, ws.root / "data/t" / name)
    if not committed:
        shutil.rmtree(ws.root / "data/t/_peql")
    assert ws.rows("FROM t") == [[1, sha256("wx")]]
    assert ws.validate().get("changed_files") == ([name] if committed else None)
    assert ws.rows("FROM t") == [[1, sha256("wx")]]


@pytest.mark.parametrize(
    ("other", "says"), [({"id": [2]}, "`iban`"), ({"id": [2.5], "iban": ["x"]}, "`id`")], ids=["missing", "retyped"]
)
def test_one_file_of_many_does_not_fit(ws, other, says):
    ws.register(contract({"id": "int64"}), ws.parquet({"id": [1], "iban": ["x"]}, "data/t/a.parquet"))
    ws.parquet(other, "data/t/b.parquet")
    ws.fails("validate", "t", says=["b.parquet", says])
    assert "b.parquet" not in ws.fails("query", IDS, says=UNREADABLE).err


def test_files_may_differ_in_column_order_and_width(ws):
    ws.register(contract({"id": "int64", "s": "utf8"}), ws.parquet({"id": [2**40], "s": ["a"]}, "data/t/z.parquet"))
    ws.parquet({"more": [0], "s": ["b"], "id": pa.array([1], pa.int32())}, "data/t/[a]*.parquet")
    assert ws.rows("FROM t ORDER BY id") == [[1, "b"], [2**40, "a"]]


def test_hive_folders_give_columns(ws):
    ws.parquet({"id": [2]}, "data/t/zip=__HIVE_DEFAULT_PARTITION__/a.parquet")
    sample = ws.parquet({"id": [1]}, "data/t/zip=00420/a.parquet")
    document = contract({"id": "int64", "zip": "utf8"}, binding={"parquet": "data/t/", "partitioned_by": ["zip"]})
    ws.register(document, sample, "--type", "zip=utf8")
    assert ws.rows("FROM t ORDER BY id") == [[1, "00420"], [2, None]]


def test_nan_is_not_lost_to_a_files_statistics(ws):
    ws.register(contract({"x": "float64"}), ws.parquet({"x": [1.0, float("nan")]}, "data/t/a.parquet"))
    assert ws.column("FROM t WHERE x > 5") == ["NaN"]


def test_a_single_file_can_be_read_but_not_written(ws):
    path = ws.parquet({"id": [1, -1]}, "data/one.parquet")
    ws.parquet({"id": [2]}, "data/two.parquet")
    ws.register(contract({"id": "int64"}, POSITIVE, binding={"parquet": "data/one.parquet"}), path)
    assert ws.column(IDS) == [1]
    assert ws.validate()["data_hash"] == data_hash(path.parent, ["one.parquet"])
    ws.fails("write", "t", "--input", ws.csv("id\n3\n"), says="single file")


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_an_absolute_binding(ws, scheme):
    ws.write(contract({"id": "int64"}, binding={"parquet": f"{scheme}{ws.folder}/lake"}), ws.csv("id\n1\n"))
    assert len(ws.data_files("../lake")) == 1
    assert ws.column(IDS) == [1]


def test_a_write_updates_every_contract_on_the_binding(ws):
    rows = ws.csv("id,s\n1,ab\n20,cd\n")
    small = rule("positive", "assert", "row.id < 10", on_fail="deny")
    mask = rule("mask", "transform", "redact(row.s)", column="s")
    ws.register(contract({"id": "int64", "s": "utf8"}, small, mask, name="u", binding={"parquet": "./data/t"}), rows)
    ws.write(contract({"id": "int64", "s": "utf8"}, POSITIVE), rows)
    assert [ws.manifest(name=name)["failures"] for name in "tu"] == [{"positive": 0}, {"positive": 1}]
    assert (ws.rows("FROM t ORDER BY id"), ws.rows("FROM u")) == ([[1, "ab"], [20, "cd"]], [[1, "***"]])
    ws.write("u", ws.csv("id,s\n-3,ef\n"), "--append")
    assert [ws.manifest(name=name)["row_count"] for name in "tu"] == [3, 3]
    assert (ws.column(IDS), ws.column("SELECT id FROM u ORDER BY id")) == ([1, 20], [-3, 1])
    assert (ws.validate("t")["valid"], ws.validate("u", code=1)["breached"]) == (True, ["positive"])


def test_a_contract_registered_after_the_write(ws):
    rows = ws.csv("id\n1\n20\n")
    ws.write(contract({"id": "int64"}, POSITIVE), rows)
    ws.register(contract({"id": "int64"}, rule("positive", "assert", "row.id > 9", on_fail="drop"), name="u"), rows)
    assert ws.column("FROM u") == [20]
    assert ws.manifest(name="u")["written_at"] == ws.manifest()["written_at"]


def test_an_append_must_give_the_columns_of_the_other_contracts(ws):
    ws.write(contract({"id": "int64", "s": "utf8"}), ws.csv("id,s\n1,a\n"))
    ws.register(contract({"id": "int64"}, name="u"), ws.csv("id\n1\n"))
    ws.fails("write", "u", "--append", "--input", ws.csv("id\n2\n"), says=["`t`", "`s`"])


@pytest.mark.parametrize(("location", "says"), [("data/", "inside"), ("data/t/sub/", "inside"), ("_peql/x/", "_peql")])
def test_a_write_needs_a_folder_of_its_own(ws, location, says):
    rows = ws.csv("id\n1\n")
    ws.write(contract({"id": "int64"}), rows)
    other = contract({"id": "int64"}, name="u", binding={"parquet": location})
    ws.fails("write", ws.document(other), "--input", rows, says=says)
