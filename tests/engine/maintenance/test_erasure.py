"""`delete` and `vacuum`."""

import datetime
import signal
import time
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import contract, rule, sha256

SECRET = "zzz.forget.me@example.org"
PEOPLE = contract(
    {"id": "int64", "name": "utf8"},
    rule("known", "assert", "row.id > 0", on_fail="drop"),
    rule("mask", "transform", "hash_sha256(row.email)", column="name"),
    rule("last", "guarantee", "dataset.email.max != ''", on_fail="annotate"),
)
ROWS = f"id,name,email,phone\n1,Ann,ann@x.io,\n2,Zed,{SECRET},\n-3,Zed,{SECRET},555\n4,Bo,,777\n"
FORGET = ("delete", "t", "--where", f"row.email == '{SECRET}'")
IDS = "SELECT id FROM t ORDER BY id"


@pytest.fixture
def people(ws):
    ws.write(PEOPLE, ws.csv(ROWS), "--on-violation", "warn", "--type", "phone=utf8")
    ws.write("t", ws.csv("id,name,email,phone\n5,Cy,cy@x.io,\n"), "--append")
    return ws


def holders(ws):
    """The files that hold the secret or its mask: in their names, their bytes or, for Parquet, their values."""
    found = []
    for path in ws.root.rglob("*"):
        content = str(path).encode() + (path.read_bytes() if path.is_file() else b"")
        if content.endswith(b"PAR1"):
            content += str(pq.ParquetFile(path).read().to_pylist()).encode()
        if any(text.encode() in content for text in (SECRET, SECRET.replace("@", "%40"), sha256(SECRET))):
            found.append(str(path.relative_to(ws.root)))
    return found


def test_it_removes_hidden_rows_by_a_hidden_column_and_rewrites_only_their_file(people):
    before, written = set(people.data_files()), people.manifest()["written_at"]
    assert people.run(*FORGET).out.startswith("deleted 2 rows from t (1 file)\n")
    assert len(before & set(people.data_files())) == 1
    manifest = people.manifest()
    assert (manifest["row_count"], manifest["failures"]) == (3, {"known": 0})
    assert (manifest["stats"]["email__max"], manifest["written_at"]) == ("cy@x.io", written)
    assert people.column(IDS) == [1, 4, 5]
    assert people.validate()["data_hash"] == manifest["data_hash"]
    assert [(line["rows"], line["outcome"]["kind"]) for line in people.audit() if line["action"] == "delete"] == [
        (2, "started"),
        (2, "deleted"),
    ]


def test_a_dry_run_counts_and_changes_nothing(people):
    before = people.snapshot(), people.audit()
    assert people.run(*FORGET, "--dry-run", "--json").json["rows_deleted"] == 2
    assert (people.snapshot(), people.audit()) == before


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ("row.email == 'ann@x.io' || row.phone == '777'", 2),
        ("row.phone != '777'", 1),
        ("!(row.phone == '777')", 1),
        ("row.phone == '777' ? false : true", 1),
        ("!has(row.phone)", 3),
        ("!(row.name in [row.phone, 'x'])", 2),
        ("1 / (row.id - 1) == 1", 1),
        ("ctx.now > timestamp('2020-01-01T00:00:00Z') && row.id == 5", 1),
        ('row.name == "\'; DROP TABLE t; --"', 0),
        ("false", 0),
        ("true", 5),
    ],
)
@pytest.mark.slow
def test_only_rows_for_which_it_is_true_go(people, condition, rows):
    assert people.run("delete", "t", "--where", condition, "--json").json["rows_deleted"] == rows
    assert people.validate()["row_count"] == 5 - rows


@pytest.mark.parametrize(
    ("condition", "says"),
    [
        ("row.emial == 'x'", "did you mean `email`"),
        ("row.id", "not bool"),
        ("", "the condition does not compile"),
        ("id = 1", "the condition does not compile"),
        ("row.name == ctx.tenant", "cannot read `ctx.tenant`"),
        ("pseudonym(row.name) == 'x'", "has no pseudonyms"),
    ],
)
def test_a_bad_condition(people, condition, says):
    people.fails("delete", "t", "--where", condition, says=says)


def test_a_table_with_no_data_or_a_single_file_is_refused(ws):
    one = ws.parquet({"id": [1]}, "one.parquet")
    ws.register(contract({"id": "int64"}), one)
    ws.register(contract({"id": "int64"}, name="one", binding={"parquet": "one.parquet"}), one)
    for words in (["delete", "--where", "true"], ["compact"]):
        ws.fails(*words, "t", says="no data yet")
        ws.fails(*words, "one", says="single file")
    for name in ("t", "one"):
        assert ws.run("vacuum", name, "--json").json["files_removed"] == 0


@pytest.mark.parametrize("partitioned_by", [[], ["email"]])
@pytest.mark.slow
def test_after_delete_and_vacuum_no_file_holds_the_value(ws, partitioned_by):
    people = PEOPLE | {"binding": {"parquet": "data/t/", "partitioned_by": partitioned_by}}
    rows = ws.csv(ROWS)
    ws.write(people, rows, "--on-violation", "warn")
    for name in ("sibling", "gone", "moved"):
        ws.register(people | {"contract": name}, rows)
        ws.validate(name)
    ws.run("unregister", "gone")
    ws.register(people | {"contract": "moved", "version": 2, "binding": {"parquet": "elsewhere/"}}, rows)
    ws.rows(f"SELECT count(*) FROM t WHERE name = '{SECRET}'")
    for leftover in ("_peql-spill-0123/block.tmp", ".stipule-tmp-01", "data/t/_peql/staging/dead/0-0-0.staged"):
        (ws.root / leftover).parent.mkdir(parents=True, exist_ok=True)
        (ws.root / leftover).write_text(SECRET)
    assert "data/t/_peql/manifests/sibling.json" in holders(ws)

    ws.run(*FORGET)
    assert ws.manifest(name="sibling")["row_count"] == 2
    assert "data/t/_peql/manifests/moved.json" in holders(ws)
    assert ws.run("vacuum", "t").err == ""
    assert holders(ws) == []
    assert ws.column(IDS) == [1, 4]
    assert ws.run("audit", "verify").code == 0


@pytest.mark.slow
def test_a_reader_keeps_its_rows_and_vacuum_says_so(ws):
    count = 300_000
    ws.write(contract({"id": "int64"}), ws.parquet({"id": range(count), "email": [SECRET] + ["x"] * (count - 1)}))
    with ws.start("query", "FROM t, range(20)", "--format", "json") as reader:
        reader.stdout.readline()
        ws.run(*FORGET)
        held = ws.run("vacuum", "t", "--json")
        assert held.json["files_in_use"] == 1
        assert "a reader still holds 1 replaced file" in held.err
        assert 1 + sum(1 for _ in reader.stdout) == 20 * count
    assert ws.run("vacuum", "t", "--json").json["files_in_use"] == 0
    assert holders(ws) == []


@pytest.mark.slow
def test_vacuum_leaves_the_spill_folder_of_a_query_until_it_is_dead(people):
    sql = "SELECT md5(i::TEXT) FROM range(4000000) r(i) ORDER BY 1"
    with people.start("--memory-limit", "100MB", "--threads", "1", "query", sql, "--format", "json") as query:
        while not list(people.root.glob("_peql-spill-*/*")):
            assert query.poll() is None
            time.sleep(0.01)
        people.run("vacuum", "t")
        assert list(people.root.glob("_peql-spill-*"))
        query.send_signal(signal.SIGKILL)
    assert people.run("vacuum", "t", "--json").json["bytes_removed"] > 0
    assert not list(people.root.glob("_peql-spill-*"))


def test_vacuum_names_a_stray_file_and_leaves_it(people):
    stray = people.parquet({"id": [9]}, "data/t/mine.parquet")
    assert people.run("vacuum", "t", "--json").json["stray_files"] == ["mine.parquet"]
    assert stray.exists()


def test_columns_that_no_contract_reads_are_carried_over(ws):
    others = {
        "file_row_number": [7, 7, 7],
        "price": [Decimal("1.10"), None, Decimal("123456789012345678901234.56")],
        "tags": [["a"], [], None],
        "place": [{"x": 1.5, "y": None}, None, {"x": 2.0, "y": "n"}],
        "pairs": pa.array([[("k", 1)], [], None], pa.map_(pa.string(), pa.int32())),
        "clock": [datetime.time(1, 2, 3, 4), None, datetime.time(23, 59)],
        "nanos": pa.array([1, 2, 3], pa.timestamp("ns")),
    }
    whole = pa.table({"id": [1, 2, 3], **others})
    ws.parquet(whole, "data/t/year=2030/found.parquet")
    ws.register(contract({"id": "int64"}), ws.csv("id,year\n1,2\n"))
    written = ws.run("list", "--json").json[0]["written_at"]
    ws.run("delete", "t", "--where", "row.id == 2 && row.year == 2030")
    (name,) = ws.data_files()
    assert name.startswith("year=2030/part-")
    assert pq.ParquetFile(ws.root / "data/t" / name).read().equals(whole.take([0, 2]))
    assert ws.run("list", "--json").json[0]["written_at"] == written


def test_a_time_of_day_keeps_its_nanoseconds(ws):
    ws.parquet({"id": [1, 2], "at": pa.array([1, 2], pa.time64("ns"))}, "data/t/found.parquet")
    ws.register(contract({"id": "int64"}), ws.csv("id\n1\n"))
    ws.run("delete", "t", "--where", "row.id == 1")
    (name,) = ws.data_files()
    assert pq.read_table(ws.root / "data/t" / name)["at"].equals(pa.chunked_array([[2]], pa.time64("ns")))


def test_deleting_the_rows_that_broke_a_guarantee_mends_the_table(ws):
    ws.write(
        contract({"n": "int64"}, rule("low", "guarantee", "dataset.n.max < 5", on_fail="deny")), ws.csv("n\n1\n9\n")
    )
    ws.validate(code=1)
    ws.run("delete", "t", "--where", "row.n > 5")
    assert ws.column("FROM t") == [1]
    assert "are refused until" in ws.run("delete", "t", "--where", "true").err


def test_a_file_that_another_contract_or_a_link_holds_is_not_replaced(ws):
    inner = ws.parquet({"id": [1, 2]}, "data/t/y/a.parquet")
    ws.register(contract({"id": "int64"}), inner)
    ws.register(contract({"id": "int64"}, name="one", binding={"parquet": "data/t/y/a.parquet"}), inner)
    for words in (["delete", "--where", "row.id == 1"], ["compact"]):
        ws.fails(*words, "t", says="one inside the other")
    (ws.root / "data/t/b.parquet").symlink_to(ws.parquet({"id": [3, 4]}))
    ws.run("unregister", "one")
    ws.fails("delete", "t", "--where", "row.id == 3", says="is a link")


def test_vacuum_names_all_else_that_may_hold_the_value(ws):
    ws.write(
        contract({"id": "int64"}, binding={"parquet": "data/t/", "partitioned_by": ["email"]}),
        ws.csv("id,email\n1,x\n"),
    )
    with ws.start("query", "FROM t, range(9000000)", "--format", "json") as reader:
        reader.stdout.readline()
        ws.write("t", ws.csv(f"id,email\n2,{SECRET}\n"), "--append")
        ws.run(*FORGET)
        assert "holds earlier commits" in ws.run("vacuum", "t").err
        reader.kill()
    (ws.root / "data/t/_metadata").write_text(SECRET)
    (ws.root / "data/t/_SUCCESS").touch()
    assert ws.run("vacuum", "t", "--json").json["stray_files"] == ["_metadata"]
    assert holders(ws) == ["data/t/_metadata"]
