"""Each source in the AWS chain, as a mock on loopback that hands out MinIO's own temporary credentials."""

import hashlib
import json
import re
import threading
import time
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

import boto3
import pytest

from bench.s3_server import HOST, KEY, REGION, SECRET
from support import contract
from support.bindings import OnS3
from support.serving import serving, token_for
from support.web import certificate_in

pytestmark = pytest.mark.slow

IDS = "SELECT id FROM t ORDER BY id"
ROLE = "arn:aws:iam::123456789012:role/lake"


class Source(BaseHTTPRequestHandler):
    """STS, a container's endpoint, the instance metadata service and SSO's portal, told apart by their paths."""

    def answer(self):
        form = parse_qs(self.rfile.read(int(self.headers.get("content-length", 0))).decode())
        self.server.requests.append((self.path, {name.lower(): value for name, value in self.headers.items()}, form))
        status, body = (403, "") if self.server.refuses else (200, self.body_for(form))
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def body_for(self, form):
        if self.path == "/latest/api/token":
            return "metadata-token"
        if self.path.rstrip("/").endswith("security-credentials"):
            return "lake"
        given = self.server.issue()
        if self.path.startswith("/federation/credentials"):
            members = {name[0].lower() + name[1:]: value for name, value in given.items()}
            return json.dumps({"roleCredentials": members | {"expiration": int(1000 * (time.time() + 900))}})
        if "Action" not in form:
            return json.dumps({"Code": "Success", "Token": given["SessionToken"], **given})
        (action,) = form["Action"]
        members = "".join(f"<{name}>{value}</{name}>" for name, value in given.items())
        result = f"<{action}Result><Credentials>{members}</Credentials></{action}Result>"
        return f"<{action}Response>{result}</{action}Response>"

    def do_CONNECT(self):
        """SSO's portal has no setting for its address, so this server is the proxy, and answers for it."""
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        with self.server.tls.wrap_socket(self.connection, server_side=True) as tunnel:
            Source(tunnel, self.client_address, self.server)

    do_GET = do_PUT = do_POST = answer

    def log_message(self, *_):
        pass


class Sources(ThreadingHTTPServer):
    def __init__(self, minio):
        super().__init__((HOST, 0), Source)
        self.url = f"http://{HOST}:{self.server_port}"
        self.requests, self.keys, self.seconds, self.refuses = [], [], 900, False
        keys = {"aws_access_key_id": KEY, "aws_secret_access_key": SECRET}
        self._sts = boto3.client("sts", REGION, endpoint_url=minio.endpoint, **keys)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def issue(self):
        given = self._sts.assume_role(RoleArn=ROLE, RoleSessionName="lake")["Credentials"]
        self.keys.append(given["AccessKeyId"])
        return given | {"Expiration": f"{datetime.now(UTC) + timedelta(seconds=self.seconds):%FT%TZ}"}


@pytest.fixture
def sources(minio):
    with Sources(minio) as server:
        yield server
        server.shutdown()


@pytest.fixture
def ws(tmp_path, minio, bucket, s3_proxy, sources):
    """It has a table, and no credentials. Every service of AWS is on loopback."""
    ws = OnS3(tmp_path, minio, bucket)
    ws.write(contract({"id": "int64"}, publish=["public"]), ws.csv("id\n1\n"))
    ws.environment = {name: value for name, value in ws.environment.items() if not name.startswith("AWS_")}
    ws.environment |= {
        "HOME": str(ws.inputs),
        "AWS_REGION": REGION,
        "AWS_ENDPOINT_URL": sources.url,
        "AWS_ENDPOINT_URL_S3": s3_proxy.endpoint,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_EC2_METADATA_SERVICE_ENDPOINT": sources.url,
    }
    (ws.inputs / ".aws").mkdir()
    return ws


def signers(s3_proxy, part=0):
    return [
        re.search("Credential=(.*?),", each.headers["authorization"])[1].split("/")[part] for each in s3_proxy.requests
    ]


def reads_with_issued_keys(ws, s3_proxy, sources):
    return ws.column(IDS) == [1] and set() < set(signers(s3_proxy)) <= set(sources.keys)


def test_a_profile_assumes_its_role(ws, s3_proxy, sources):
    ws.file(".aws/config", f"[profile lake]\nrole_arn = {ROLE}\nsource_profile = me\nexternal_id = partner\n")
    ws.file(".aws/credentials", "[me]\naws_access_key_id = my-key\naws_secret_access_key = my-secret\n")
    ws.environment["AWS_PROFILE"] = "lake"
    assert reads_with_issued_keys(ws, s3_proxy, sources)
    ((_, headers, form),) = sources.requests
    assert (form["Action"], form["RoleArn"], form["ExternalId"]) == (["AssumeRole"], [ROLE], ["partner"])
    assert "Credential=my-key/" in headers["authorization"]


def test_a_role_that_is_refused_does_not_become_another_identity(ws, s3_proxy, sources):
    keys = f"aws_access_key_id = {KEY}\naws_secret_access_key = {SECRET}\n"
    ws.file(".aws/config", f"[default]\nrole_arn = {ROLE}\nsource_profile = default\n{keys}")
    sources.refuses = True
    ws.fails("query", IDS, says=[ROLE, "cannot be assumed"])
    assert s3_proxy.requests == []


def test_a_web_identity(ws, s3_proxy, sources):
    ws.environment |= {"AWS_WEB_IDENTITY_TOKEN_FILE": str(ws.file("token", "my.jwt\n")), "AWS_ROLE_ARN": ROLE}
    assert reads_with_issued_keys(ws, s3_proxy, sources)
    ((_, _, form),) = sources.requests
    assert (form["Action"], form["WebIdentityToken"]) == (["AssumeRoleWithWebIdentity"], ["my.jwt"])


def test_a_containers_endpoint(ws, s3_proxy, sources):
    ws.environment["AWS_CONTAINER_CREDENTIALS_FULL_URI"] = f"{sources.url}/task"
    ws.environment["AWS_CONTAINER_AUTHORIZATION_TOKEN"] = "my-task"
    assert reads_with_issued_keys(ws, s3_proxy, sources)
    assert sources.requests[0][1]["authorization"] == "my-task"


def test_an_instances_role(ws, s3_proxy, sources):
    ws.fails("query", IDS, says="no credentials were found")
    assert sources.requests == []
    s3_proxy.reset()
    ws.environment["AWS_EC2_METADATA_DISABLED"] = "false"
    assert reads_with_issued_keys(ws, s3_proxy, sources)
    assert sources.requests[-1][1]["x-aws-ec2-metadata-token"] == "metadata-token"


def test_a_profiles_process(ws, s3_proxy, sources):
    answer = ws.file("answer.json", json.dumps({"Version": 1, **sources.issue()}))
    ws.file(".aws/config", f"[default]\ncredential_process = cat {answer}\n")
    assert reads_with_issued_keys(ws, s3_proxy, sources)


def test_a_single_sign_on(ws, s3_proxy, sources):
    sources.tls, certificate = certificate_in(ws.inputs, "portal.sso.test-1.amazonaws.com")
    ws.environment |= {"https_proxy": sources.url, "no_proxy": HOST, "AWS_CA_BUNDLE": str(certificate)}
    session = "[sso-session work]\nsso_region = test-1\nsso_start_url = https://start.invalid\n"
    ws.file(".aws/config", f"[default]\nsso_session = work\nsso_account_id = 1\nsso_role_name = lake\n{session}")
    ws.fails("query", IDS, says="aws sso login")
    (ws.inputs / ".aws/sso/cache").mkdir(parents=True)
    login = {"accessToken": "my-login", "expiresAt": f"{datetime.now(UTC) + timedelta(hours=8):%FT%TZ}"}
    ws.file(f".aws/sso/cache/{hashlib.sha1(b'work').hexdigest()}.json", json.dumps(login))
    assert reads_with_issued_keys(ws, s3_proxy, sources)
    assert sources.requests[-1][1]["x-amz-sso_bearer_token"] == "my-login"


def test_a_running_server_renews_its_credentials(ws, s3_proxy, sources):
    ws.environment["AWS_CONTAINER_CREDENTIALS_FULL_URI"] = f"{sources.url}/task"
    sources.seconds = 4
    token = token_for(ws, "acme")
    with serving(ws) as server:
        assert server.query(token, IDS).json()["rows"] == [{"id": 1}]
        first = set(signers(s3_proxy))
        time.sleep(2)
        s3_proxy.reset()
        assert server.query(token, IDS).json()["rows"] == [{"id": 1}]
        assert set() < set(signers(s3_proxy)) <= set(sources.keys) - first


def test_a_source_that_stops_does_not_make_requests_anonymous(ws, s3_proxy, sources):
    ws.environment["AWS_EC2_METADATA_DISABLED"] = "false"
    token = token_for(ws, "acme")
    with serving(ws) as server:
        assert server.query(token, IDS).json()["rows"] == [{"id": 1}]
        sources.refuses = True
        s3_proxy.reset()
        s3_proxy.answer(lambda _: True, 400, "ExpiredToken")
        assert not server.query(token, IDS).is_success
        assert s3_proxy.requests
        assert all("authorization" in request.headers for request in s3_proxy.requests)


def test_each_bucket_is_asked_in_its_own_region(ws, minio, bucket, s3_proxy):
    ws.environment |= s3_proxy.environment
    ws.bucket = minio.new_bucket()
    ws.write(contract({"id": "int64"}, name="far"), ws.csv("id\n2\n"))
    s3_proxy.reset()
    redirect = s3_proxy.answer(
        lambda request: (
            request.path.startswith(f"/{ws.bucket}/") and "/eu-west-2/" not in request.headers["authorization"]
        ),
        301,
        "PermanentRedirect",
        headers={"x-amz-bucket-region": "eu-west-2"},
    )
    assert ws.column("FROM t UNION ALL FROM far ORDER BY id") == [1, 2]
    answered = zip(s3_proxy.requests, signers(s3_proxy, 2), strict=True)
    regions = {(each.path.split("/")[1], region) for each, region in answered if each.status != 301}
    assert regions == {(bucket, REGION), (ws.bucket, "eu-west-2")}
    assert 0 < redirect.hits < len(s3_proxy.requests) / 3
