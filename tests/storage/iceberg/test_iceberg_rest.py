"""A REST catalog: logging in, vended credentials, what the workspace remembers, and commits that go wrong."""

import json
import re
import time

import boto3
import pyarrow as pa
import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from pyiceberg.types import LongType

import stipule
from bench.s3_server import KEY, REGION, SECRET
from support import contract, rule
from support.bindings import OnRestCatalog
from support.catalog_gateway import CatalogGateway
from support.serving import serving, token_for, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("lakehouse")]

IDS = "SELECT id FROM t ORDER BY id"
TABLE = contract({"id": "int64"}, rule("positive", "assert", "row.id > 0", on_fail="drop"), publish=["public"])
IMPATIENT = {"STIPULE_NETWORK_TIMEOUT": "1", "AWS_MAX_ATTEMPTS": "2"}
CREDENTIAL = "STIPULE_CRED_127_0_0_1"
ANYONE = stipule.Caller("ada", "work", "acme")


@pytest.fixture
def gateway(rest_catalog):
    with CatalogGateway(rest_catalog) as gateway:
        yield gateway


@pytest.fixture
def ws(tmp_path, minio, rest_catalog):
    return OnRestCatalog(tmp_path / "own", minio, rest_catalog)


@pytest.fixture
def table(ws, gateway):
    ws.write(TABLE, ws.csv("id\n1\n2\n"), "--catalog", gateway.endpoint)
    return ws


@pytest.fixture
def engine(table, monkeypatch):
    for name, value in table.minio.environment.items():
        monkeypatch.setenv(name, value)
    return lambda **options: stipule.Engine(table.root, **options)


def ids_of(engine):
    return engine.query(IDS, ANYONE)["id"].to_pylist()


def their_ids(ws):
    return sorted(ws.theirs().scan().to_arrow()["id"].to_pylist())


def is_commit(request):
    return request.method == "POST" and request.path.endswith("/tables/t")


def append(ws, number, **options):
    return ws.write("t", ws.csv(f"id\n{number}\n"), "--append", **options)


def test_the_workspace_remembers_each_tables_catalog_and_no_secret(ws, gateway):
    local = contract({"id": "int64"}, name="local", binding={"iceberg": "data.local"})
    ws.write(local, ws.csv("id\n9\n"))
    gateway.prefix, gateway.tokens = "eu/sales", {"hunter2"}
    ws.environment["STIPULE_ICEBERG_CATALOG_PROPERTIES"] = "token=hunter2;header.X-Key=hunter2"
    ws.write(TABLE, ws.csv("id\n1\n"), "--catalog", gateway.endpoint, "--warehouse", "my sales")
    assert ws.holds("hunter2") == []
    del ws.environment["STIPULE_ICEBERG_CATALOG_PROPERTIES"]
    ws.fails("query", IDS, says=["401", f"{CREDENTIAL}_TOKEN"])
    ws.environment[f"{CREDENTIAL}_TOKEN"] = "hunter2"
    gateway.reset()
    assert ws.column("SELECT id FROM t UNION ALL SELECT id FROM local ORDER BY id") == [1, 9]
    assert (gateway.requests[0].path, gateway.requests[0].query) == ("/v1/config", "warehouse=my%20sales")
    assert gateway.requests[-1].path == f"/v1/eu/sales/namespaces/{ws.namespace}/tables/t"
    token = token_for(ws, "acme")
    with serving(ws) as server:
        assert server.query(token, IDS).json()["rows"] == [{"id": 1}]


def test_a_refused_token_is_not_quoted(table, gateway):
    gateway.tokens = {"other"}
    table.environment[f"{CREDENTIAL}_TOKEN"] = "hunter2"
    assert "hunter2" not in table.fails("query", IDS, says="401").err


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        (["--catalog", "https://me:hunter2@127.0.0.1:1/"], "no user, password or query"),
        (["--catalog-property", "token=hunter2"], "STIPULE_"),
        (["--catalog-property", "oauth2-server-uri=https://me:hunter2@127.0.0.1:1/"], "no user or password"),
        (["--catalog-property", "scopes=all"], "did you mean `scope`"),
    ],
)
def test_bad_settings_are_refused(table, flags, says):
    assert "hunter2" not in table.fails("query", IDS, *flags, says=says).err


def test_a_client_logs_in_with_oauth(table, gateway):
    gateway.tokens, gateway.client = set(), ("etl", "hunter2&=")
    table.environment |= {f"{CREDENTIAL}_KEY": "etl", f"{CREDENTIAL}_SECRET": "hunter3"}
    assert "hunter3" not in table.fails("query", IDS, says="invalid_client").err
    table.environment[f"{CREDENTIAL}_SECRET"] = "hunter2&="
    gateway.token_requests.clear()
    assert table.column(IDS, "--catalog-property", "scope=PRINCIPAL_ROLE:ALL") == [1, 2]
    (form,) = gateway.token_requests
    assert (form["grant_type"], form["scope"]) == ("client_credentials", "PRINCIPAL_ROLE:ALL")


def test_a_token_is_renewed_before_it_expires_and_when_it_is_refused(engine, gateway):
    gateway.tokens, gateway.client, gateway.token_seconds = set(), ("etl", "hunter2"), 1
    running = engine(catalog_properties={"credential": "etl:hunter2"})
    assert ids_of(running) == [1, 2]
    time.sleep(1)
    gateway.tokens.clear()
    gateway.token_seconds = 3600
    assert ids_of(running) == [1, 2]
    assert 401 not in {request.status for request in gateway.requests}
    issued = len(gateway.token_requests)
    gateway.tokens.clear()
    assert ids_of(running) == ids_of(running) == [1, 2]
    assert len(gateway.token_requests) == issued + 1


def test_requests_are_signed_as_botocore_signs_them(ws, gateway):
    def has_right_signature(method, path, headers, body):
        names, signature = re.search(r"SignedHeaders=(.*?), ?Signature=(.*)", headers["authorization"]).groups()
        request = AWSRequest(method, gateway.endpoint + path, {name: headers[name] for name in names.split(";")}, body)
        request.context["timestamp"] = headers["x-amz-date"]
        signer = SigV4Auth(Credentials(KEY, SECRET), "glue", "eu-west-2")
        return signature == signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)

    # S3 Tables has an encoded ARN as its prefix.
    gateway.admits, gateway.prefix = has_right_signature, "arn%3Aaws%3As3tables%3A1%3Abucket%2Fsales"
    settings = ["rest.sigv4-enabled=true", "rest.signing-name=glue", "rest.signing-region=eu-west-2"]
    flags = [part for each in settings for part in ("--catalog-property", each)]
    ws.write(TABLE, ws.csv("id\n1\n"), "--catalog", gateway.endpoint, "--warehouse", "1:catalog/sales", *flags)
    assert ws.column(IDS) == [1]
    ws.environment["AWS_SECRET_ACCESS_KEY"] = "wrong"
    ws.fails("query", IDS, says="401")


@pytest.fixture
def vend(minio, gateway, s3_proxy):
    """Has the catalog vend new temporary credentials each time. It gives the list of their keys."""
    sts = boto3.client("sts", REGION, endpoint_url=minio.endpoint, aws_access_key_id=KEY, aws_secret_access_key=SECRET)

    def start(seconds=900):
        keys = []

        def vended():
            given = sts.assume_role(RoleArn="arn:aws:iam::1:role/lake", RoleSessionName="lake")["Credentials"]
            keys.append(given["AccessKeyId"])
            config = {
                "s3.access-key-id": given["AccessKeyId"],
                "s3.secret-access-key": given["SecretAccessKey"],
                "s3.session-token": given["SessionToken"],
                "s3.session-token-expires-at-ms": str(int(1000 * (time.time() + seconds))),
            }
            store = {"s3.endpoint": s3_proxy.endpoint, "s3.path-style-access": "true"}
            others = {"prefix": "s3://another-bucket/", "config": config | {"s3.secret-access-key": "wrong"}}
            return {"config": store, "storage-credentials": [others, {"prefix": "s3://bucket", "config": config}]}

        gateway.added_to_table = vended
        return keys

    return start


def keys_used(s3_proxy):
    return {re.search("Credential=(.*?)/", request.headers["authorization"])[1] for request in s3_proxy.requests}


def test_vended_credentials_are_all_that_a_table_needs(ws, gateway, s3_proxy, vend):
    keys = vend()
    ws.environment |= {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
    ws.write(TABLE, ws.csv("id\n1\n2\n"), "--catalog", gateway.endpoint)
    ws.run("delete", "t", "--where", "row.id == 1")
    ws.run("vacuum", "t", "--older-than", "0")
    assert ws.column(IDS) == their_ids(ws) == [2]
    assert set() < keys_used(s3_proxy) <= set(keys)
    assert [name for key in keys for name in ws.holds(key)] == []


def test_vended_credentials_are_renewed_in_mid_write(table, s3_proxy, vend):
    vend(seconds=1)
    s3_proxy.before(lambda request: request.method == "PUT", lambda: time.sleep(1))
    append(table, 3)
    assert len(keys_used(s3_proxy)) > 1
    assert their_ids(table) == [1, 2, 3]


def test_vended_credentials_are_renewed_when_the_store_refuses_them(table, s3_proxy, vend):
    vend()
    s3_proxy.answer(lambda request: request.path.endswith(".parquet"), 400, "ExpiredToken", times=1)
    assert table.column(IDS) == [1, 2]
    assert len(keys_used(s3_proxy)) == 2


@pytest.mark.parametrize(
    ("added", "says"),
    [
        (
            {"read-restrictions": {"required-row-filter": {"type": "eq", "term": "id", "value": 1}}},
            "required-row-filter",
        ),
        (
            {"read-restrictions": {"required-column-projections": [{"field-id": 1, "action": "mask-alphanum"}]}},
            "required-column-projections",
        ),
        ({"config": {"scan-planning-mode": "server"}}, "scan planning"),
    ],
)
def test_a_table_that_the_catalog_restricts_is_refused(table, engine, gateway, added, says):
    running = engine()
    assert ids_of(running) == [1, 2]
    gateway.added_to_table = lambda: added
    table.refuses("query", IDS, says=says)
    with pytest.raises(stipule.errors.Refused, match=says):
        ids_of(running)


def test_an_unknown_path_is_not_taken_for_an_empty_table(table, gateway):
    gateway.answer(lambda request: "/tables/" in request.path, 404)
    table.fails("query", IDS, says="404")


def test_a_writer_that_loses_the_race_follows_the_winner(table, gateway):
    gateway.before(is_commit, lambda: table.theirs().append(pa.table({"id": [3, 4]})))
    table.run("delete", "t", "--where", "row.id % 2 == 1")
    assert table.column(IDS) == their_ids(table) == [2, 4]


FAULTS = {
    "dropped": lambda gateway, **options: gateway.drop(is_commit, **options),
    "stalled": lambda gateway, **options: gateway.stall(is_commit, **options),
    "500": lambda gateway, **options: gateway.answer(is_commit, 500, **options),
    "504": lambda gateway, **options: gateway.answer(is_commit, 504, **options),
    "409": lambda gateway, **options: gateway.answer(is_commit, 409, **options),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("has_landed", [False, True])
def test_a_commit_with_no_clear_answer_is_made_once(table, gateway, fault, has_landed):
    table.environment |= IMPATIENT
    FAULTS[fault](gateway, times=1, after_forwarding=has_landed)
    append(table, 3)
    assert table.column(IDS) == their_ids(table) == [1, 2, 3]


@pytest.mark.parametrize("has_landed", [False, True])
def test_a_catalog_that_goes_away_in_mid_commit_loses_nothing(table, gateway, has_landed):
    table.environment |= IMPATIENT
    first = gateway.drop(is_commit, times=1, after_forwarding=has_landed)
    gateway.answer(lambda request: first.hits, 503)
    assert "not known whether" in append(table, 3, code=2).err
    gateway.reset()
    table.run("vacuum", "t", "--older-than", "0")
    assert table.column(IDS) == their_ids(table) == [1, 2, 3][: 2 + has_landed]


def test_a_commit_that_lands_after_its_writer_gave_up_still_has_its_files(table, gateway):
    table.environment |= IMPATIENT
    released, late = gateway.released, []
    gateway.before(lambda request: is_commit(request) and not late.append(request), released.wait, times=None)
    assert "not known whether" in append(table, 3, code=2).err
    table.run("vacuum", "t", "--older-than", "0")
    gateway.reset()
    wait_until(lambda: all(request.status for request in late))
    assert table.column(IDS) == their_ids(table) == [1, 2, 3]


@pytest.mark.parametrize("has_landed", [False, True])
def test_rows_whose_commit_is_in_doubt_are_never_read_without_their_contract(table, gateway, has_landed):
    table.environment |= IMPATIENT
    stricter = TABLE | {"version": 2, "rules": [rule("small", "admit", "row.id < 100")]}
    first = gateway.drop(is_commit, times=1, after_forwarding=has_landed)
    gateway.answer(lambda request: first.hits, 503)
    table.write(stricter, table.csv("id\n5\n500\n"), code=2)
    gateway.reset()
    assert (table.column(IDS), their_ids(table)) in [([5], [5, 500]), ([1, 2], [1, 2])]


def test_a_commit_that_is_forbidden_leaves_no_file(table, gateway):
    before = table.stored()
    gateway.answer(is_commit, 403)
    assert "nothing was changed" in append(table, 3, code=2).err
    assert table.stored().keys() == before.keys()


def test_a_conflict_does_not_end_the_doubt_about_an_earlier_send(table, gateway):
    table.environment |= IMPATIENT
    slow = gateway.before(is_commit, gateway.released.wait)
    gateway.answer(is_commit, 409)
    assert "not known whether" in table.write("t", table.csv("id\n3\n"), code=2).err
    held = next(filter(is_commit, gateway.requests))
    gateway.reset()
    wait_until(lambda: held.status)
    assert (slow.hits, table.column(IDS), their_ids(table)) == (1, [3], [3])


@pytest.mark.parametrize("forgets_parents", [False, True])
def test_a_commit_that_has_expired_since_is_not_made_again(table, gateway, forgets_parents):
    def expire_it():
        theirs = table.theirs()
        landed = theirs.current_snapshot().snapshot_id
        theirs.append(pa.table({"id": [9]}))
        theirs.maintenance.expire_snapshots().by_id(landed).commit()
        if forgets_parents:
            metadata = json.loads(theirs.metadata.model_dump_json())
            metadata["snapshots"][-1].pop("parent-snapshot-id", None)
            gateway.added_to_table = lambda: {"metadata": metadata}

    lost = gateway.answer(is_commit, 504, times=1, after_forwarding=True)
    gateway.before(lambda request: lost.hits, expire_it)
    assert "not known whether" in append(table, 3, code=2).err
    assert table.column(IDS) == their_ids(table) == [1, 2, 3, 9]


def test_a_change_of_schema_ends_the_doubt(table, gateway):
    lost = gateway.answer(is_commit, 503, times=1)
    gateway.before(
        lambda request: lost.hits, lambda: table.theirs().update_schema().add_column("new", LongType()).commit()
    )
    append(table, 3)
    assert table.column(IDS) == their_ids(table) == [1, 2, 3]


def test_a_first_write_in_doubt_is_looked_for_in_its_catalog(ws, gateway):
    first = gateway.drop(is_commit, times=1, after_forwarding=True)
    gateway.answer(lambda request: first.hits, 503)
    ws.write(TABLE, ws.csv("id\n1\n"), "--catalog", gateway.endpoint, code=2)
    gateway.reset()
    append(ws, 2)
    assert ws.column(IDS) == their_ids(ws) == [1, 2]


def test_a_vacuum_keeps_the_files_of_a_branch_that_is_made_meanwhile(table, gateway):
    def branch():
        table.theirs().manage_snapshots().create_branch(old, "dev").commit()
        table.theirs().append(pa.table({"id": [9]}), branch="dev")

    old = table.theirs().current_snapshot().snapshot_id
    table.write("t", table.csv("id\n7\n"))
    gateway.before(is_commit, branch)
    table.run("vacuum", "t", "--older-than", "0")
    assert sorted(table.theirs().scan().use_ref("dev").to_arrow()["id"].to_pylist()) == [1, 2, 9]


def test_a_vacuum_whose_answer_is_lost_still_erases(table, gateway):
    (old,) = table.all_data_files()
    table.write("t", table.csv("id\n7\n"))
    lost = gateway.answer(lambda request: b"remove-snapshots" in request.body, 504, times=1, after_forwarding=True)
    gateway.before(lambda request: lost.hits, lambda: table.theirs().append(pa.table({"id": [9]})))
    table.run("vacuum", "t", "--older-than", "0")
    assert (lost.hits, old in table.all_data_files(), table.column(IDS)) == (1, False, [7, 9])


def test_a_table_in_a_bucket_cannot_name_a_local_folder(table):
    table.theirs().transaction().set_properties({"write.data.path": table.inputs.as_uri()}).commit_transaction()
    for command in (["query", IDS], ["vacuum", "t"]):
        table.fails(*command, says="on this machine, which is refused")


def test_a_remote_catalog_cannot_name_a_local_table(table, gateway):
    metadata = json.loads(table.theirs().metadata.model_dump_json()) | {"location": table.inputs.as_uri()}
    gateway.added_to_table = lambda: {"metadata": metadata, "metadata-location": f"{table.inputs}/0.metadata.json"}
    assert table.column(IDS) == [1, 2]
    # curl sends any name under `localhost` to loopback, and stipule takes it for another host.
    remote = f"http://catalog.localhost:{gateway.server_port}"
    table.environment["no_proxy"] = "*"
    table.fails("query", IDS, "--catalog", remote, says="on this machine, which is refused")


def test_a_secret_property_is_not_sent_to_two_catalogs(table, rest_catalog, gateway):
    other = contract({"id": "int64"}, name="other", binding={"iceberg": f"{table.namespace}.other"})
    table.write(other, table.csv("id\n9\n"), "--catalog", rest_catalog.url)
    table.environment["STIPULE_ICEBERG_CATALOG_PROPERTIES"] = "token=hunter2"
    gateway.reset()
    table.fails("query", IDS, says="several REST catalogs")
    assert gateway.requests == []
