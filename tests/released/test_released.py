"""What each release stored opens whole, gives the answers that it gave then, and can be worked on.

The files under released/ are never changed. Where today's answer differs on purpose, a test here says how.
"""

import json
import shutil

import pyarrow as pa
import pytest

import stipule
from stipule.editing import rollback
from support import ACME, REPO, Workspace
from support.released import BUCKET, ask
from support.serving import serving

FIXTURE = REPO / "tests" / "released" / "format-1"
RECORDED = json.loads((FIXTURE / "answers.json").read_text())
NORTH = ("--tenant", "north")
ORDER = "id,customer,supplier,day,amount,note,rush\n{},{},north,2030-01-04,5.00,new,false\n"
STOCK = "id,supplier,site,kg,litres,email\n9,north,dock,1,1,ada@example.org\n"


@pytest.fixture
def ws(tmp_path, minio):
    """A copy of the workspace, with the other stored files in `inputs`, and the bucket as it was."""
    ws = Workspace(tmp_path)
    ws.environment |= minio.environment
    shutil.copytree(FIXTURE / "workspace", ws.root, dirs_exist_ok=True)
    shutil.copytree(FIXTURE, ws.inputs, dirs_exist_ok=True, ignore=shutil.ignore_patterns("workspace", "bucket"))
    minio.client.create_bucket(Bucket=BUCKET)
    for path in (FIXTURE / "bucket").rglob("*"):
        if path.is_file():
            key = str(path.relative_to(FIXTURE / "bucket"))
            minio.client.put_object(Bucket=BUCKET, Key=key, Body=path.read_bytes())
    yield ws
    for key in minio.keys(BUCKET):
        minio.client.delete_object(Bucket=BUCKET, Key=key)
    minio.client.delete_bucket(Bucket=BUCKET)


def without_new_members(answer, recorded):
    """A report may gain members, and must keep those that it had."""
    if isinstance(answer, list) and isinstance(recorded, list) and len(answer) == len(recorded):
        return list(map(without_new_members, answer, recorded))
    if isinstance(answer, dict) and isinstance(recorded, dict) and answer.keys() >= recorded.keys():
        return {key: answer[key] for key in recorded}
    return answer


def answers(ws, topic):
    """Today's answers to the questions of a topic."""
    return ask(ws, RECORDED["topics"][topic], RECORDED["tokens"])


def assert_as_recorded(ws, topic):
    questions = RECORDED["topics"][topic]
    now = [
        question | {"answer": without_new_members(answer, question["answer"])}
        for question, answer in zip(questions, answers(ws, topic), strict=True)
    ]
    assert now == questions


def ids(ws, name):
    return ws.column(f'SELECT id FROM "{name}" ORDER BY id', *ACME)


@pytest.mark.parametrize("topic", ["contracts", "foreign", "shapes", "nulls", "tokens", "s3", "iceberg"])
@pytest.mark.slow
def test_the_answers_are_the_same(ws, topic):
    assert_as_recorded(ws, topic)


def test_a_child_takes_the_mask_that_its_parent_had_gained(ws):
    assert answers(ws, "stale_child") == [[[1, "***"]]]


def test_suppress_releases_only_aggregates(ws):
    assert answers(ws, "suppress_without_aggregates_only") == [{"error": "Refused"}] * 2
    assert ws.column('SELECT sum(pay) FROM "pay/crowds"', *NORTH) == [30_000]


@pytest.mark.slow
def test_a_contract_with_no_owner_is_served_once_it_is_published(ws):
    assert answers(ws, "ownerless_by_token") == [{"status": 404}]
    ws.run("publish", "notices", "--to", "public")
    assert_as_recorded(ws, "ownerless_by_token")


def test_a_contract_partitioned_by_a_masked_column(ws):
    assert_as_recorded(ws, "partitioned_by_a_masked_column")


@pytest.mark.parametrize("name", ["plain", "nulls"])
def test_a_compiled_contract_registers(ws, name):
    source = ws.inputs / "compiled" / f"{name}.yaml"
    ws.run("register", source, "--compiled", source.with_suffix(".compiled"))
    assert_as_recorded(ws, f"compiled_{name}")


@pytest.mark.slow
def test_rules_over_nulls_keep_their_answers_when_the_rows_are_written_again(ws):
    (stored,) = (ws.root / "data/nulls").glob("*.parquet")
    columns = ["id", "a", "b", "org", "flag", "text"]
    ws.write("nulls/admit_or", ws.parquet(ws.read_data(stored.name, "data/nulls").select(columns)))
    for question, answer in zip(RECORDED["topics"]["nulls"], answers(ws, "nulls"), strict=True):
        if question["command"][0] == "query":
            assert answer == question["answer"], question["command"]


@pytest.mark.parametrize(
    ("name", "new_row"),
    [
        ("shop/orders", ORDER.format(9, 1)),
        ("lake/foreign", "id,label,year\n9,item 9,2031\n"),
        ("lake/foreign_changed", "id,label,year\n9,item 9,2031\n"),
        ("s3/stock", STOCK),
        ("iceberg/stock", STOCK),
    ],
    ids=["partitioned", "foreign", "foreign and changed", "s3", "iceberg"],
)
@pytest.mark.slow
def test_a_table_can_be_changed(ws, name, new_row):
    first, *rest = ids(ws, name)
    ws.write(name, ws.csv(new_row), "--append")
    ws.run("delete", name, "--where", f"row.id == {first}")
    assert ids(ws, name) == [*rest, 9]
    ws.run("compact", name)
    assert ws.run("vacuum", name, "--older-than", "0").err == ""
    assert ids(ws, name) == [*rest, 9]
    assert ws.validate(name)["valid"]
    ws.run("audit", "verify", "--head", RECORDED["audit_head"])


def test_keys_still_bind(ws):
    for row, key in ((ORDER.format(1, 1), "primary_key"), (ORDER.format(9, 99), "foreign_customer")):
        assert key in ws.write("shop/orders", ws.csv(row), "--append", code=1).err


def test_a_value_written_now_gets_the_pseudonym_that_it_had(ws):
    ws.write("s3/stock", ws.csv(STOCK), "--append")
    old, new = ws.column('SELECT email FROM "s3/stock" WHERE id IN (1, 9) ORDER BY id', *ACME)
    assert old == new == RECORDED["topics"]["s3"][0]["answer"][0][2]


@pytest.mark.parametrize("terms", [(), ("--renew", "month")])
def test_a_budget_goes_on_from_what_was_spent(ws, terms):
    if terms:
        ws.run("budget", "wages", *terms)
    spend = ('SELECT sum(pay) FROM "pay/noised"', *NORTH, "--id", "ada")
    assert ws.envelope(*spend)["budgets"] == {"wages": 0}
    assert ws.run("query", *spend, "--json", code=1).json["error"]["kind"] == "BudgetExhausted"


@pytest.mark.slow
def test_a_token_can_write_and_be_revoked(ws):
    tokens = RECORDED["tokens"]
    with serving(ws) as server:
        with server.flight(tokens["write"]) as connection, connection.cursor() as cursor:
            cursor.adbc_ingest("shop/cards", pa.table({"id": [9], "card": ["00034"]}), "append")
        assert server.query(tokens["live"], "SELECT 1").status_code == 200
        ws.run("token", "revoke", tokens["live"].split("_")[1])
        assert server.query(tokens["live"], "SELECT 1").status_code == 401
    assert ids(ws, "shop/cards") == [1, 3, 9]


def test_the_audit_log_has_its_head(ws):
    assert ws.run("audit", "verify", "--json").json["head"] == RECORDED["audit_head"]


def test_the_old_signature_and_a_new_one_verify_under_the_old_key(ws):
    signed = ws.inputs / "signed"
    verify = ("verify", signed / "result.json", "--signature", signed / "result.jws", "--key", signed / "key.pem")
    ws.run(*verify)
    (signed / "result.json").write_text("{}\n")
    ws.run(*verify, code=1)
    (signed / "result.json").unlink()
    saved = ("--format", "json", "-o", signed / "result.json", "--signature", signed / "result.jws")
    ws.run("query", 'FROM "shop/orders"', *NORTH, "--sign", *saved)
    ws.run(*verify)


def test_the_edit_log_rolls_back(ws):
    original, _, edited = RECORDED["edited_rows"]
    package = stipule.read(ws.inputs / "package")
    assert package["trees"].to_arrow().to_pylist() == edited
    assert len(rollback(package, ws.inputs / "edits.parquet")) == 3
    assert package["trees"].to_arrow().to_pylist() == original
