"""What is particular to Parquet on S3: conditional puts, a store that fails, and the grace period."""

import io
import random
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import contract, rule
from support.bindings import OnS3

pytestmark = pytest.mark.slow

IDS = "SELECT id FROM t ORDER BY id"
TABLE = contract({"id": "int64"}, rule("positive", "assert", "row.id > 0", on_fail="drop"))
IMPATIENT = {"STIPULE_NETWORK_TIMEOUT": "1", "AWS_MAX_ATTEMPTS": "2"}


@pytest.fixture
def ws(tmp_path, minio, bucket, s3_proxy):
    ws = OnS3(tmp_path / "own", minio, bucket)
    ws.environment |= s3_proxy.environment
    return ws


@pytest.fixture
def table(ws):
    ws.write(TABLE, ws.csv("id\n1\n2\n"))
    return ws


@pytest.fixture
def other(tmp_path, minio, bucket):
    """A workspace on another machine, which shares no lock and goes straight to the store."""
    ws = OnS3(tmp_path / "other", minio, bucket)
    ws.register(TABLE, ws.csv("id\n1\n"))
    return ws


def parquet(**columns):
    content = io.BytesIO()
    pq.write_table(pa.table(columns), content)
    return content.getvalue()


def puts(part):
    return lambda request: request.method == "PUT" and part in request.path


def test_it_is_laid_out_as_a_folder_is(table):
    (data,) = table.all_data_files()
    commits = [f"_peql/commits/{number:020}.json" for number in (0, 1)]
    assert sorted(table.stored()) == [
        *commits,
        "_peql/format.json",
        "_peql/history/0.done",
        "_peql/manifests/t.json",
        data,
    ]
    assert table.envelope(IDS)["contracts"][0]["flags_materialised"]
    assert list((table.root / "_peql" / "uploads").iterdir()) == []


def test_a_query_asks_three_things_besides_the_data(table, s3_proxy):
    s3_proxy.reset()
    assert table.column(IDS) == [1, 2]
    others = [(each.method, each.path.split("/")[-1]) for each in s3_proxy.requests if ".parquet" not in each.path]
    assert [method for method, _ in others] == ["GET"] * 3
    assert {each.method for each in s3_proxy.requests} == {"GET"}


def test_parquet_written_elsewhere_is_read_before_and_after_a_write(ws, s3_proxy):
    for number in range(1, 6):
        ws.put(f"data/t/day={number}/rows.parquet", parquet(id=[number, -number]))
    s3_proxy.page_size = 2
    ws.register(TABLE, ws.csv("id\n1\n"))
    before = ws.stored()
    assert ws.column(IDS) == [1, 2, 3, 4, 5]
    assert ws.stored() == before
    ws.put("data/t/day=5/rows.parquet", parquet(id=[-5, 6]))
    assert ws.column(IDS) == [1, 2, 3, 4, 6]

    ws.write("t", ws.csv("id\n7\n"), "--append")
    ws.put("data/t/late.parquet", parquet(id=[8]))
    assert ws.column(IDS) == [1, 2, 3, 4, 6, 7, 8]
    assert "stray_files" not in ws.validate()


def test_a_single_object_can_only_be_read(ws):
    ws.put("one.parquet", parquet(id=[1, -1]))
    ws.register(TABLE | {"binding": {"parquet": f"s3://{ws.bucket}/one.parquet"}}, ws.csv("id\n1\n"))
    assert ws.column(IDS) == [1]
    ws.fails("write", "t", "--input", ws.csv("id\n2\n"), says="single file")


def test_the_flags_of_an_object_that_was_changed_are_not_trusted(table):
    (path,) = table.all_data_files()
    rows = pq.read_table(io.BytesIO(table.stored()[path])).to_pydict()
    table.put(f"data/t/{path}", parquet(**rows | {"id": [1, -2]}))
    assert table.column(IDS) == [1]
    assert table.validate()["changed_files"] == [path]


def test_a_missing_object_is_an_error_and_not_fewer_rows(table, s3):
    table.write("t", table.csv("id\n3\n"), "--append")
    path = table.all_data_files()[0]
    s3.delete_object(Bucket=table.bucket, Key=f"data/t/{path}")
    table.fails("query", IDS, says="cannot be read")
    table.fails("validate", "t", says=[path, "missing"])


def test_a_writer_that_loses_the_race_follows_the_winner(table, other, s3_proxy):
    lost = s3_proxy.before(puts("/commits/"), lambda: other.write("t", other.csv("id\n3\n"), "--append"))
    table.write("t", table.csv("id\n4\n"), "--append")
    assert lost.hits == 1
    assert table.column(IDS) == other.column(IDS) == [1, 2, 3, 4]


def test_a_delete_that_loses_the_race_also_removes_the_winners_rows(table, other, s3_proxy):
    s3_proxy.before(puts("/commits/"), lambda: other.write("t", other.csv("id\n2\n3\n"), "--append"))
    assert table.run("delete", "t", "--where", "row.id == 2", "--json").json["rows_deleted"] == 2
    assert table.column(IDS) == [1, 3]


def test_workspaces_that_share_no_lock_lose_no_row(tmp_path, minio, bucket):
    def append(writer):
        ws = OnS3(tmp_path / str(writer), minio, bucket)
        for turn in range(3):
            ws.write(TABLE, ws.csv(f"id\n{1 + 3 * writer + turn}\n"), "--append")
        return ws

    with ThreadPoolExecutor(4) as pool:
        workspaces = list(pool.map(append, range(4)))
    assert workspaces[0].column(IDS) == list(range(1, 13))


def test_a_number_that_a_vacuum_has_freed_is_no_commit(table, other, s3_proxy):
    def overtake():
        for number in (3, 4):
            other.write("t", other.csv(f"id\n{number}\n"), "--append")
        other.run("vacuum", "t", "--older-than", "0")

    s3_proxy.before(puts("/commits/"), overtake)
    assert "write conflict" in table.write("t", table.csv("id\n5\n"), "--append", code=2).err
    assert table.column(IDS) == [1, 2, 3, 4]
    table.run("vacuum", "t", "--older-than", "0")
    assert table.column(IDS) == [1, 2, 3, 4]
    assert len(table.all_data_files()) == 3


@pytest.mark.parametrize("lacks", ["ignores", "refuses"])
def test_a_store_without_conditional_puts_is_not_written_to(table, s3_proxy, lacks):
    def is_conditional(request):
        return "if-none-match" in request.headers

    if lacks == "ignores":
        s3_proxy.strip(is_conditional, "If-None-Match")
    else:
        s3_proxy.answer(is_conditional, 501, "NotImplemented")
    table.fails("write", "t", "--input", table.csv("id\n3\n"), "--append", says="conditional put")
    assert table.column(IDS) == [1, 2]


@pytest.mark.parametrize("step", [".parquet", "/commits/"])
@pytest.mark.parametrize("fault", ["drop", "stall", "503"])
def test_a_store_that_fails_in_mid_write_leaves_the_old_data_whole(table, s3_proxy, fault, step):
    table.environment |= IMPATIENT
    if fault == "503":
        s3_proxy.answer(puts(step), 503, "SlowDown")
    else:
        getattr(s3_proxy, fault)(puts(step))
    newer = contract({"id": "int64"}, version=2)
    error = table.write(newer, table.csv("id\n3\n"), code=2).err
    assert f"s3://{table.bucket}/data/t/" in error
    assert ("all of this change or none" in error) == (step == "/commits/")
    s3_proxy.reset()
    assert table.column(IDS) == [1, 2]
    assert table.run("show", "t", "--json").json["version"] == "1.0.0"
    table.write(newer, table.csv("id\n3\n"))
    assert table.column(IDS) == [3]


@pytest.mark.parametrize("times", [1, None])
def test_a_commit_whose_answer_is_lost_is_made_once(table, s3_proxy, times):
    table.environment |= IMPATIENT
    s3_proxy.drop(puts("/commits/"), times, after_forwarding=True)
    table.write("t", table.csv("id\n3\n"), "--append")
    assert table.column(IDS) == [1, 2, 3]


def is_second_part(request):
    return "partNumber=2" in request.query


def test_a_large_file_goes_in_parts_and_a_failed_upload_is_aborted(table, s3_proxy):
    table.environment["AWS_MAX_ATTEMPTS"] = "2"
    chance = random.Random(1)
    rows = pa.table({"id": range(1, 4001), "blob": [chance.randbytes(10_000) for _ in range(4000)]})
    wide, given = contract({"id": "int64", "blob": "binary"}, version=2), table.parquet(rows)
    s3_proxy.answer(is_second_part, 503, "SlowDown")
    assert "503" in table.write(wide, given, code=2).err
    assert "Uploads" not in table.minio.client.list_multipart_uploads(Bucket=table.bucket)
    s3_proxy.reset()
    assert table.column(IDS) == [1, 2]
    table.write(wide, given)
    assert any(map(is_second_part, s3_proxy.requests))
    assert table.read_data(*table.data_files()).select(["id", "blob"]).equals(rows)


def test_a_bucket_with_object_lock_takes_a_write(ws, s3, s3_proxy):
    ws.bucket += "-locked"
    s3.create_bucket(Bucket=ws.bucket, ObjectLockEnabledForBucket=True)
    retention = {"ObjectLockEnabled": "Enabled", "Rule": {"DefaultRetention": {"Mode": "GOVERNANCE", "Days": 1}}}
    s3.put_object_lock_configuration(Bucket=ws.bucket, ObjectLockConfiguration=retention)
    ws.write(TABLE, ws.csv("id\n1\n"))
    assert ws.column(IDS) == [1]
    assert all("content-md5" in request.headers for request in filter(puts(""), s3_proxy.requests))


def test_white_space_while_an_upload_is_completed_is_no_stall(table, s3_proxy):
    table.environment |= IMPATIENT
    slow = s3_proxy.dribble(lambda request: request.method == "POST" and "uploadId" in request.query, 8)
    chance = random.Random(1)
    rows = pa.table({"id": range(1, 4001), "blob": [chance.randbytes(10_000) for _ in range(4000)]})
    table.write(contract({"id": "int64", "blob": "binary"}, version=2), table.parquet(rows))
    assert (slow.hits, table.column("SELECT count(*) FROM t")) == (1, [4000])


def test_a_store_that_fails_in_mid_query_gives_an_error(table, s3_proxy):
    table.environment |= IMPATIENT
    s3_proxy.answer(lambda request: request.path.endswith(".parquet"), 503, "SlowDown")
    table.fails("query", IDS, says="503")


def test_replaced_objects_are_kept_for_readers_until_the_grace_period_ends(table):
    old = table.all_data_files()
    table.write("t", table.csv("id\n3\n"))
    report = table.run("vacuum", "t", "--json").json
    assert (report["files_removed"], report["files_in_use"]) == (0, 1)
    assert "--older-than 0" in report["notes"][0]
    table.run("vacuum", "t", "--older-than", "0")
    (left,) = table.all_data_files()
    assert left not in old
    assert table.column(IDS) == [3]


def test_a_reader_with_no_right_to_write_surveys_once(table, other, s3_proxy):
    other.environment |= s3_proxy.environment
    other.register(contract({"id": "int64"}, name="u"), other.csv("id\n1\n"))
    s3_proxy.answer(lambda request: request.method == "PUT", 403, "AccessDenied")
    assert other.column("SELECT count(*) FROM u") == [2]
    s3_proxy.requests.clear()
    assert other.column("SELECT count(*) FROM u") == [2]
    assert all(each.method == "GET" for each in s3_proxy.requests)


def test_tables_cannot_lie_one_inside_the_other(table, other):
    other.run("unregister", "t")
    for name, folder in (("inner", "data/t/inner/"), ("outer", "data/")):
        document = contract({"id": "int64"}, name=name, binding={"parquet": f"s3://{table.bucket}/{folder}"})
        assert "one inside the other" in other.write(document, other.csv("id\n9\n"), "--force", code=2).err
    assert table.column(IDS) == [1, 2]


def test_what_peql_wrote_is_left_alone(ws):
    ws.put("data/t/_peql/manifest.json", b"{}")
    ws.fails("write", ws.document(TABLE), "--input", ws.csv("id\n1\n"), says="peQL")


def test_a_contract_registers_while_its_store_is_away(ws, s3_proxy):
    ws.environment |= IMPATIENT
    s3_proxy.drop(bool)
    assert "could not be checked" in ws.register(TABLE, ws.csv("id\n1\n")).err


@pytest.mark.parametrize("sql", ["FROM read_parquet('{}')", "FROM '{}'", "FROM duckdb_secrets()"])
def test_a_caller_gains_nothing_from_the_engines_way_to_the_store(table, sql):
    url = f"s3://{table.bucket}/data/t/{table.all_data_files()[0]}"
    outcome = table.run("query", f"SELECT count(*) FROM t, ({sql.format(url)})", code=(1, 2))
    assert outcome.out == ""


def test_a_commit_that_is_given_up_cannot_land_later_without_its_contract(table, s3_proxy):
    table.environment |= IMPATIENT
    s3_proxy.drop(puts("/commits/"))
    table.write(contract({"id": "int64"}, version=2), table.csv("id\n3\n"), code=2)
    s3_proxy.drop(bool)
    table.write(contract({"id": "int64"}, name="u", binding={"parquet": "plain/"}), table.csv("id\n1\n"))
    assert "not known whether" in table.run("query", IDS, code=2).err
    s3_proxy.reset()
    assert table.column(IDS) == [1, 2]
    assert f"_peql/commits/{2:020}.json" in table.stored()
