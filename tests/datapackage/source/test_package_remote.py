"""Packages at http, https, s3 and duckdb URLs."""

import asyncio
import base64
import gzip
import hashlib
import io
import os
import random
import sys
from pathlib import Path

import keyring
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fastapi.testclient import TestClient
from mcp.server.fastmcp.exceptions import ToolError

import stipule
from bench.s3_server import KEY, SECRET, Proxy
from stipule.api import AuthSettings, PackageRef, ServerSettings, build_app
from stipule.editing import Edit, apply_edit
from stipule.engines import get_engine
from stipule.errors import IoError
from stipule.io import FormatNotDetected, WriteUnsupportedForSchemeError
from stipule.io.credentials import credential_source, resolve_credentials
from stipule.mcp import build_server
from stipule.spec import load_package
from support import contract
from support.packages import codes, descriptor_of, field, found, issues, package, query, save, table, validate, zipped
from support.web import HOST, certificate_in, sites

pytestmark = pytest.mark.slow

ID = [field("id", "integer")]
COUNT = "SELECT count(*) AS n FROM t"
CRED = "CRED_127_0_0_1"
ODD = "a b=c%20d+é~#?[x]&.csv"


@pytest.fixture(autouse=True)
def setenv(ws, monkeypatch, tmp_path):
    """Sets variables here and for the command, or with None removes them. The user's own are out of reach."""

    def apply(**variables):
        for name, value in variables.items():
            for environment in (os.environ, ws.environment):
                monkeypatch.setitem(environment, name, str(value))
                if value is None:
                    monkeypatch.delitem(environment, name)

    (home := tmp_path / "home").mkdir()
    apply(**dict.fromkeys(name for name in os.environ if name.startswith("AWS_")))
    # An endpoint that no test means to reach, in place of AWS.
    apply(HOME=home, PATH=home, NETRC=None, no_proxy=HOST, AWS_ENDPOINT_URL="not a URL")
    apply(AWS_EC2_METADATA_DISABLED="true")
    monkeypatch.setattr(keyring, "get_password", lambda service, user: None)
    return apply


@pytest.fixture
def start():
    with sites() as starter:
        yield starter


@pytest.fixture
def web(ws, start):
    return start(ws.inputs)


@pytest.fixture
def upload(ws, s3, bucket, s3_proxy, setenv):
    """Copies the inputs to a bucket, and gives its URL."""
    setenv(**s3_proxy.environment)

    def copy():
        for path in filter(Path.is_file, ws.inputs.rglob("*")):
            s3.put_object(Bucket=bucket, Key=str(path.relative_to(ws.inputs)), Body=path.read_bytes())
        return f"s3://{bucket}"

    return copy


@pytest.fixture(params=["http", "http without ranges", "s3"])
def publish(request):
    if request.param == "s3":
        return request.getfixturevalue("upload")
    web = request.getfixturevalue("web")
    web.has_ranges = request.param == "http"
    return lambda: web.url


def parquet(columns, **options):
    content = io.BytesIO()
    pq.write_table(pa.table(columns), content, **options)
    return content.getvalue()


def wide_parquet():
    seeded = random.Random(1)
    noise = [seeded.randbytes(100).hex() for _ in range(20_000)]
    return parquet({"id": range(20_000), "noise": noise}, row_group_size=5_000)


def basic(user, password):
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def simple(ws):
    return package(ws, table("t", ID, "id\n1\n2\n"))


def test_a_remote_package_gives_what_the_local_one_does(ws, publish):
    key = {"foreignKeys": [{"fields": ["id"], "reference": {"resource": "typed", "fields": ["id"]}}]}
    folder = package(
        ws,
        table("odd", ID, "id\n1\nx\n9\n", key, path=f"data/{ODD}", hash="0" * 32),
        table("typed", ID, parquet({"id": [1, 2]}), path="typed.parquet"),
        table("packed", ID, gzip.compress(b"id\n1.5\n"), path="packed.csv.gz"),
        table("empty", ID, ""),
        table("absent", ID, None),
        {"name": "referred", "path": "packed.csv.gz", "schema": "schemas/s.json"},
        {"name": "parts", "path": "parts"},
        files={
            "schemas/s.json": {"fields": [{"$ref": "id.json"}]},
            "schemas/id.json": ID[0],
            "parts/city=S%C3%A3o%20Paulo/0.parquet": parquet({"n": [1]}),
            "parts/city=a%2Fb/0.parquet": parquet({"n": [2]}),
        },
    )
    url, local = publish(), validate(ws, folder)
    assert {"schema.type", "fk.missing_target", "structural.hash", "structural.missing_file"} <= set(codes(local))
    for source in ("/shop", "/shop/", "/shop/datapackage.json"):
        remote = validate(ws, url + source)
        assert (found(remote), remote["metadata"]) == (found(local), local["metadata"])
    assert {issue["extra"]["path"] for issue in issues(remote, "odd")} == {f"{url}/shop/data/{ODD}"}
    assert query(ws, f"{url}/shop", "FROM parts ORDER BY n") == [[1, "São Paulo"], [2, "a/b"]]


def test_every_kind_of_source_and_command(ws, publish):
    folder = package(ws, table("t", ID, "id\n1\n2\n"), {"name": "notes", "path": "notes.md", "_": "hello"})
    members = {path.name: path.read_bytes() for path in folder.iterdir()}
    ws.run("package", "convert", folder, ws.inputs / "shop.duckdb")
    listed = {"plain/t.csv": "id\n1\n2\n", "plain/u/k=1/0.parquet": parquet({"n": [7]}), "plain/readme.txt": "x"}
    save(ws.inputs, {"shop.zip": zipped(members), "t.parquet": parquet({"id": [1, 2]}), **listed})
    url = publish()
    for source in ("shop.zip", "shop.duckdb", "t.parquet", "plain/t.csv", "plain/", "plain"):
        assert query(ws, f"{url}/{source}", COUNT) == [[2]], source
    inferred = ws.run("package", "infer", f"{url}/plain/").json
    assert (inferred["name"], [each["path"] for each in inferred["resources"]]) == ("plain", ["t.csv", "u"])
    assert ws.run("package", "info", f"{url}/shop", "--json").json["tables"][0]["rows"] == 2
    assert validate(ws, ws.inputs / "plain/t.csv", "--spec", f"{url}/shop/")["metadata"]["rows"] == {"t": 2}
    ws.run("package", "convert", f"{url}/shop", "copy")
    assert (query(ws, "copy", COUNT), (ws.root / "copy/notes.md").read_text()) == ([[2]], "hello")
    ws.run("package", "scope", f"{url}/shop", "cut", "--where", "t", "row.id > 1")
    assert query(ws, "cut", "FROM t") == [[2]]
    ws.fails("package", "validate", f"{url}/nothing.csv", says="is absent")
    ws.fails("package", "convert", f"{url}/shop", f"{url}/shop", "--overwrite", says="cannot write to a URL")
    ws.fails("package", "infer", f"{url}/plain/", "--out", f"{url}/plain/d.json", says="cannot write to a URL")


@pytest.mark.parametrize("has_descriptor", [True, False])
def test_any_kind_of_remote_package_is_imported(ws, publish, has_descriptor):
    folder = simple(ws)
    if not has_descriptor:
        (folder / "datapackage.json").unlink()
    ws.run("import", f"{publish()}/shop/", "--out", "contracts", "--load", "--name", "far")
    assert ws.run("query", 'SELECT sum(id)::INT AS n FROM "far/t"', "--json").json == {"n": 3}


def test_an_import_fetches_a_local_descriptors_urls_only_if_told_to(ws, web):
    save(ws.inputs, {"far.csv": "id\n1\n2\n"})
    folder = package(ws, table("t", ID, None, path=f"{web.url}/far.csv"))
    assert "is not fetched" in ws.run("import", folder, "--out", "unfetched", "--load", "--name", "a").out
    assert web.requests == []
    assert "loaded 2 rows" in ws.run("import", folder, "--out", "fetched", "--load", "--name", "b", "--fetch-urls").out
    report = stipule.import_contracts(folder, load=stipule.Engine(ws.root), name="c", fetch_urls=True)
    assert report["tables"][0]["write"]["rows_written"] == 2


def test_a_duckdb_url_names_a_local_file_and_other_schemes_are_refused_by_name(ws):
    ws.run("package", "convert", simple(ws), "shop.db", "--format", "duckdb")
    assert query(ws, "duckdb://shop.db", COUNT) == query(ws, f"duckdb://{ws.root}/shop.db", COUNT) == [[2]]
    assert stipule.read(f"duckdb://{ws.root}/shop.db").validate().is_clean
    for scheme in ("gs", "gcs", "az", "abfss", "ftp"):
        assert (
            "hunter2" not in ws.fails("package", "info", f"{scheme}://u:hunter2@b/x", says=f"`{scheme}://` is not").err
        )
        with pytest.raises(FormatNotDetected, match=f"`{scheme}://` is not supported"):
            stipule.read(f"{scheme}://b/x")


def test_parquet_is_read_by_range_and_what_is_fetched_is_kept(ws, web, upload, s3_proxy):
    content, text = wide_parquet(), "id\n" + "1\n" * 1000
    save(ws.inputs, {"p/t.parquet": content, "p/u.csv": text})
    total, sums = "SELECT sum(id) AS n FROM t", [[sum(range(20_000))]]
    assert query(ws, f"{web.url}/p/t.parquet", total) == query(ws, f"{upload()}/p/t.parquet", total) == sums
    assert 0 < web.sent() < len(content) / 5
    assert 0 < sum(request.sent for request in s3_proxy.requests) < len(content) / 5
    web.requests.clear()
    remote = stipule.read(f"{web.url}/p/")
    assert web.sent(".parquet") + web.sent(".csv") == 2
    for _ in range(2):
        assert remote.validate().metadata["rows"] == {"t": 20_000, "u": 1000}
    # Two threads may each fetch the block in which their row groups meet.
    assert len(content) < web.sent(".parquet") < 1.1 * len(content)
    assert web.sent(".csv") == len(text) + 1


def test_a_remote_descriptor_cannot_name_a_local_file(ws, web):
    secret = ws.file("secret.csv", "id\nhunter2\n")
    schema = ws.file("secret.json", '{"fields": [{"name": "hunter2"}]}')
    paths = [str(secret), f"file://{secret}", f"duckdb://{secret}", "../secret.csv", "~/secret.csv", "//x/secret.csv"]
    tables = [table(f"t{i}", ID, None, path=path) for i, path in enumerate(paths)]
    for i, reference in enumerate([str(schema), f"file://{schema}", "../secret.json", f"{web.url}/shop/inner.json"]):
        tables.append({"name": f"s{i}", "path": "t.csv", "schema": reference})
    tables.append(table("here", ID, None))
    package(ws, *tables, files={"t.csv": "id\n1\n", "inner.json": {"$ref": str(schema)}})
    (ws.root / "here.csv").write_text("id\nhunter2\n")
    report = validate(ws, f"{web.url}/shop/")
    assert all("structural.unsafe_path" in codes(report, each["name"]) for each in tables[:-1])
    assert "structural.missing_file" in codes(report, "here")
    assert "hunter2" not in str(report)
    assert all(request.path.startswith("/shop/") for request in web.requests)
    web.intercept = lambda handler: handler.answer(302, headers={"Location": f"file://{secret}"})
    ws.fails("package", "query", f"{web.url}/t.csv", "FROM t", says="to file, which is not followed")


def test_a_descriptors_urls_are_fetched_if_it_is_remote_or_trusted(ws, web, start, setenv):
    other, text = start(ws.inputs), "id\n1\nx\n"
    save(ws.inputs, {"far/k=v/t.csv": text, "far/s.json": {"fields": [{"$ref": "id.json"}]}, "far/id.json": ID[0]})
    entry = {"name": "t", "path": f"{other.url}/far/k=v/t.csv?sig=hunter2", "schema": f"{other.url}/far/s.json"}
    folder = package(ws, entry | {"hash": hashlib.md5(text.encode()).hexdigest(), "bytes": 1})
    setenv(**{f"STIPULE_{CRED}_TOKEN": "token"})
    for source in ([folder], [f"{web.url}/shop", "--no-fetch-urls"]):
        said = ws.run("package", "validate", *source, code=2).out
        assert ("is not fetched" in said, "--fetch-urls" in said, "hunter2" in said) == (True, True, False)
    assert other.requests == []
    for source, sent in (([f"{web.url}/shop"], None), ([folder, "--fetch-urls"], "Bearer token")):
        report = validate(ws, *source)
        assert (codes(report), "hunter2" in str(report)) == (["schema.type", "structural.hash"], False)
        assert other.authorizations() == {sent}
    assert not stipule.read(folder, fetch_urls=True).validate().is_clean
    save(ws.inputs, {"far/k=v/t.csv": "id\n1\n"})
    ws.run("package", "convert", f"{web.url}/shop", "copy", "--format", "csv")
    assert (descriptor_of(ws.root / "copy")["resources"][0]["path"], query(ws, "copy", "FROM t")) == (
        "t.csv",
        [[1]],
    )


def test_the_order_of_credentials(ws, web, setenv, monkeypatch, tmp_path):
    simple(ws)
    url, home = f"{web.url}/shop/", tmp_path / "home"

    def expect(header, source, url=url):
        ws.run("package", "validate", url)
        assert web.authorizations() == {header}
        assert stipule.read(url).validate().is_clean
        assert (web.authorizations(), credential_source(f"me@{HOST}:80")) == ({header}, source)

    def keep(passwords):
        program = f"import sys\nprint({passwords!r}[sys.argv[2]] if sys.argv[1::2] == ['get', {HOST!r}] else 1 / 0)"
        (home / "keyring").write_text(f"#!{sys.executable} -IS\n{program}")
        (home / "keyring").chmod(0o755)
        monkeypatch.setattr(keyring, "get_password", lambda service, user: user == HOST and passwords.get(service))

    others = "# note\nmachine elsewhere login a password b\nmacdef init\nmachine\n\n"
    (home / ".netrc").write_text(others + "default login any password where\n")
    expect(None, "none")
    (home / ".netrc").write_text(others + f'machine {HOST}\n login me\n password "two words"\n')
    expect(basic("me", "two words"), "netrc")
    assert resolve_credentials(HOST) == {"username": "me", "password": "two words"}
    keep({"corral": "old"})
    expect("Bearer old", "keyring")
    keep({"corral": "old", "stipule": "new"})
    setenv(**{f"CORRAL_{CRED}_KEY": "k", f"STIPULE_{CRED}_TOKEN": ""})
    expect("Bearer new", "keyring")
    setenv(**{f"CORRAL_{CRED}_SECRET": "s"})
    expect(basic("k", "s"), "env")
    setenv(**{f"CORRAL_{CRED}_TOKEN": "corral"})
    expect("Bearer corral", "env")
    setenv(**{f"STIPULE_{CRED}_TOKEN": "stipule"})
    expect("Bearer stipule", "env")
    expect(basic("u", "p/w"), "env", url.replace("//", "//u:p%2Fw@"))
    for given, header in [({}, None), ({"token": "t"}, "Bearer t"), ({"headers": {"Authorization": "x"}}, "x")]:
        assert stipule.read(url, credentials=given).validate().is_clean
        assert (web.authorizations(), resolve_credentials(HOST, explicit=given)) == ({header}, given)


def test_a_bad_netrc_is_passed_over(ws, setenv):
    setenv(NETRC=ws.file("netrc", f"machine {HOST} login me password p nonsense"))
    assert credential_source(HOST) == "none"
    setenv(NETRC=ws.inputs)
    with pytest.warns(UserWarning, match="netrc is passed over"):
        assert credential_source(HOST) == "none"


def test_credentials_stay_with_their_own_scheme_host_and_port(ws, web, start, setenv, tmp_path):
    save(ws.inputs, {"t.parquet": parquet({"id": [1, 2]})})
    simple(ws)
    tls, trusted = certificate_in(tmp_path)
    setenv(SSL_CERT_FILE=trusted, **{f"STIPULE_{CRED}_TOKEN": "token"})
    for target in (start(ws.inputs), start(ws.inputs, tls)):
        web.redirect_to(target.url)
        for name in ("shop/", "t.parquet"):
            assert query(ws, f"{web.url}/{name}", COUNT) == [[2]]
        assert (web.authorizations(), target.authorizations()) == ({"Bearer token"}, {None})
        stipule.read(f"{web.url}/shop/", credentials={"headers": {"X-Key": "k"}}).validate()
        assert [{each.headers["X-Key"] for each in site.requests} for site in (web, target)] == [{"k"}, {None}]
        web.requests.clear()
    target.redirect_to(web.url)
    ws.fails("package", "info", f"{target.url}/shop/", says="from https to http")
    assert web.requests == []
    web.needs = "Bearer token"
    web.intercept = lambda h: h.path == "/t.csv" and h.answer(307, headers={"Location": "shop/t.csv"})
    assert query(ws, f"{web.url}/t.csv", COUNT) == [[2]]
    web.redirect_to(web.url)
    ws.fails("package", "info", f"{web.url}/t.csv", says="redirects more than 10 times")


def test_no_secret_is_shown(ws, web, setenv):
    package(ws, table("t", ID, "id\nx\n"), table("gone", ID, None), {"name": "inline", "data": [["a"], [1, 2]]})
    save(ws.inputs, {"bad.parquet": "not Parquet, but long enough"})
    base = web.url.replace("//", "//me:hunter2@")
    url, said = f"{base}/shop/datapackage.json?sig=hunter2", []
    for command in (
        ["validate", url, "--html", "r.html", "--failures", "f.parquet"],
        ["info", url],
        ["query", url, "FROM t"],
    ):
        for flags in ([], ["--json"] * (command[0] != "query")):
            said.append(ws.run("package", *command, *flags, code=(0, 1, 2)))
    assert "sig=hunter2" in {request.query for request in web.requests}
    said += [(ws.root / "r.html").read_text(), pq.read_table(ws.root / "f.parquet").to_pylist()]
    said.append(ws.run("package", "convert", f"{base}/shop/t.csv?sig=hunter2", "out", "--json"))
    said.append(
        ws.fails("package", "query", f"{base}/bad.parquet?sig=hunter2", "FROM bad", says=f"{web.url}/bad.parquet")
    )
    said.append(ws.fails("package", "info", web.url.replace("//", "//me:a/hunter2@"), says="not well formed"))
    remote = stipule.read(url)
    said += [remote, remote._repr_html_(), remote["t"], remote.validate().to_dict(), remote._origin]
    settings = ServerSettings(auth=AuthSettings(kind="none"), packages=[PackageRef(id="p", source=url)])
    client = TestClient(build_app(settings))
    answers = [
        client.post("/packages/p/validate"),
        *map(client.get, ["/packages", "/packages/p", "/packages/p/tables/t"]),
    ]
    assert [answer.status_code for answer in answers] == [200, 200, 200, 400]
    said += [answer.text for answer in answers]
    web.needs = "another"
    said.append(ws.fails("package", "info", url, says="401; it refused the credentials"))
    said.append(ws.fails("package", "info", f"{web.url}/shop/", says=f"STIPULE_{CRED}_TOKEN"))
    setenv(**{f"STIPULE_{CRED}_TOKEN": "hunter2\r\nX-More: 1"})
    said.append(ws.fails("package", "info", f"{web.url}/shop/", says="control character"))
    for given in ({"token": b"hunter2"}, {"tokn": "hunter2"}, {"headers": {"a": ["hunter2"]}}, "hunter2"):
        with pytest.raises(TypeError) as raised:
            stipule.read(url, credentials=given)
        said.append(raised.value)
    assert [each for each in said if "hunter2" in repr(each)] == []


def test_a_signed_url_opens_one_file_and_a_folders_query_goes_with_each(ws, web, setenv):
    folder = package(ws, table("other", ID, "id\n1\n"), table("t", ID, "id\n1\nx\n"))
    web.intercept = lambda handler: handler.seen.query != "sig=1" and handler.answer(403)
    (temporary := ws.folder / "temporary").mkdir()
    setenv(TMPDIR=temporary)
    assert codes(validate(ws, f"{web.url}/shop/?sig=1")) == ["schema.type"]
    assert codes(validate(ws, f"{web.url}/shop/t.csv?sig=1", "--spec", folder)) == ["schema.type"]
    assert list(temporary.iterdir()) == []
    assert get_engine().count(get_engine().scan(f"{web.url}/shop/t.csv?sig=1")) == 2


def test_a_certificate_must_be_trusted(ws, start, upload, minio, setenv, tmp_path):
    save(ws.inputs, {"t.csv": "id\n1\n"})
    tls, trusted = certificate_in(tmp_path)
    with Proxy(minio.port, tls) as secure:
        sources = {"SSL_CERT_FILE": start(ws.inputs, tls).url, "AWS_CA_BUNDLE": upload()}
        for variable, url in sources.items():
            setenv(**secure.environment, SSL_CERT_FILE=None)
            assert "tried" not in ws.fails("package", "info", f"{url}/t.csv", says="certificate").err
            setenv(**{variable: trusted})
            assert query(ws, f"{url}/t.csv", COUNT) == [[1]]


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "s.json"])
def test_a_failing_server_is_an_error_and_never_a_verdict(ws, web, setenv, name):
    files = {"t.csv": "id\n" + "1\n" * 1000, "t.parquet": parquet({"id": [1]}), "s.json": {"fields": ID}}
    entries = [{"name": path, "path": path, "schema": "s.json"} for path in ("t.csv", "t.parquet")]
    content = (package(ws, *entries, files=files) / name).read_bytes()
    setenv(STIPULE_NETWORK_TIMEOUT=0.2, AWS_MAX_ATTEMPTS=2)
    faults = {
        "answered 503 (tried 2 times)": lambda handler: handler.answer(503),
        "(tried 2 times)": lambda handler: handler.give(content, share=0.5),
        "stalled": lambda handler: web.closed.wait(),
        "changed while it was being read": lambda handler: handler.give(content + b"2\n"),
    }
    for says, fault in faults.items():
        web.intercept = lambda h, fault=fault: h.path.endswith(name) and not h.seen.is_probe and fault(h)
        ws.fails("package", "validate", f"{web.url}/shop/", says=[says, name])
    with pytest.raises(IoError, match="changed"):
        stipule.read(f"{web.url}/shop/").validate()


@pytest.mark.parametrize("has_ranges", [True, False])
def test_a_cut_answer_is_carried_on_only_if_it_is_the_same_file(ws, web, has_ranges):
    web.has_ranges, content = has_ranges, ("id\n" + "".join(f"{i}\n" for i in range(1000))).encode()
    for served, code in ((content, 0), (content.replace(b"9", b"8"), 2)):
        ws.file("t.csv", served)
        cuts = [0.3]
        web.intercept = lambda h, cuts=cuts: not h.seen.is_probe and cuts and h.give(content, cuts.pop())
        outcome = ws.run("package", "query", f"{web.url}/t.csv", "FROM t", "--format", "json", code=code)
        assert outcome.rows == [[i] for i in range(1000)] if code == 0 else "it changed while" in outcome.err


def test_a_huge_descriptor_is_refused_before_it_has_all_come(ws, web):
    def endless(handler):
        handler.send_response(200)
        handler.end_headers()
        while True:
            handler.wfile.write(b" " * (1 << 20))

    web.intercept = endless
    ws.fails("package", "info", f"{web.url}/datapackage.yaml", says="64 MiB")


@pytest.mark.filterwarnings("ignore::stipule.dataset.OutOfSyncWarning")
def test_python_edits_a_remote_package_and_writes_it_elsewhere(ws, publish):
    package(ws, table("t", ID, "id\n1\n2\n"), {"name": "u", "path": "u.parquet", "_": parquet({"id": [2, 3]})})
    url = f"{publish()}/shop"
    remote, engine = stipule.read(url), get_engine()
    assert (remote.source, remote["t"].source) == (url, f"{url}/t.csv")
    assert [each.name for each in load_package(url).resources] == ["t", "u"]
    assert [engine.count(engine.scan(f"{url}/{name}")) for name in ("t.csv", "u.parquet")] == [2, 2]
    joined = remote["t"].expr.join(stipule.read(url)["u"].expr, "id")
    assert engine.to_arrow(joined).to_pylist() == [{"id": 2}]
    for name in remote:
        apply_edit(remote, Edit("delete_rows", name, {"predicate": lambda row: row.id == 2}))
    with pytest.raises(WriteUnsupportedForSchemeError, match="cannot write to a URL"):
        remote.write(url, overwrite=True)
    remote.write(ws.root / "copy", format="csv")
    assert query(ws, "copy", "FROM t UNION ALL FROM u") == [[1], [3]]


def test_a_server_fetches_only_what_its_operator_names(ws, web, start):
    other = start(ws.inputs)
    package(ws, table("t", ID, "id\n1\n"), table("far", ID, None, path=f"{other.url}/shop/t.csv"))
    refs = [PackageRef(id="p", source=f"{web.url}/shop/")]
    client = TestClient(build_app(ServerSettings(auth=AuthSettings(kind="none"), packages=refs, workspace=ws.root)))
    assert client.get("/packages/p/tables/t").json()["rows"] == [{"id": 1}]
    assert "is not fetched" in client.post("/packages/p/validate").text
    assert [client.get(f"/packages/{path}").status_code for path in ("p/tables/far", other.url)] == [400, 404]
    for folders in ({}, {"folders": [ws.inputs]}):
        tools = build_server(**folders)
        with pytest.raises(ToolError, match="fetches no URL"):
            asyncio.run(tools.call_tool("validate_package", {"source": f"{other.url}/shop/"}))
        assert "is not fetched" in str(
            asyncio.run(tools.call_tool("validate_package", {"source": f"{ws.inputs}/shop"}))
        )
    assert other.requests == []


def test_a_served_bucket_may_not_include_a_contracts_objects(ws, upload):
    rows = ws.parquet({"id": [1]})
    described = {"resources": [{"name": "t", "path": "t/0.parquet"}]}
    save(ws.inputs, {"data/t/0.parquet": rows.read_bytes(), "data/d.json": described, "data/t2/t.csv": "id\n1\n"})
    url = upload()
    ws.register(contract({"id": "int64"}, binding={"parquet": f"{url}/data/t/"}), rows)
    sources = ["data/t2/", "data/", "data/t", "data/t/0.parquet", "data/d.json"]
    refs = [PackageRef(id=str(i), source=f"{url}/{source}") for i, source in enumerate(sources)]
    client = TestClient(build_app(ServerSettings(auth=AuthSettings(kind="none"), packages=refs, workspace=ws.root)))
    assert [client.get(f"/packages/{ref.id}").status_code for ref in refs] == [200, 403, 403, 403, 403]


def test_a_bucket_is_listed_page_by_page_and_asked_again(ws, upload, s3_proxy, setenv):
    save(ws.inputs, {f"lake/t/k={i} +%25/0.parquet": parquet({"id": [i]}) for i in range(5)})
    url, s3_proxy.page_size = upload(), 2
    s3_proxy.answer(lambda request: "continuation-token" in request.query, 503, "SlowDown", 1)
    s3_proxy.cut(lambda request: "range" in request.headers, 1)
    assert query(ws, f"{url}/lake/", "FROM t ORDER BY id") == [[i, f"{i} +%"] for i in range(5)]
    assert sum("continuation-token" in request.query for request in s3_proxy.requests) >= 3
    assert len({request.connection for request in s3_proxy.requests}) < len(s3_proxy.requests) / 3
    ws.fails("package", "info", "s3://no-such-bucket/lake/", says="NoSuchBucket")
    setenv(AWS_MAX_ATTEMPTS="many")
    ws.fails("package", "info", f"{url}/lake/", says="AWS_MAX_ATTEMPTS must be a number")


def test_where_a_buckets_settings_come_from(ws, upload, bucket, s3_proxy, setenv, tmp_path):
    ws.file("t.csv", "id\n1\n")
    url, endpoint = f"{upload()}/t.csv", s3_proxy.endpoint
    setenv(**dict.fromkeys(name for name in s3_proxy.environment if name.startswith("AWS_")))
    setenv(AWS_EC2_METADATA_DISABLED="true")
    keys = f"aws_access_key_id = {KEY}\naws_secret_access_key={SECRET}\n"
    config = f"""
[default]
endpoint_url = {endpoint}
[profile work]
# A comment
region = eu-west-1
services = own
endpoint_url = not a URL
[services own]
s3 =
  endpoint_url = {endpoint}
[profile role]
endpoint_url = {endpoint}
role_arn = arn
"""
    save(tmp_path / "home/.aws", {"config": config, "credentials": f"[work]\n{keys}"})

    def region():
        s3_proxy.reset()
        assert query(ws, url, COUNT) == [[1]]
        return s3_proxy.requests[-1].headers["authorization"].split("/")[2]

    ws.fails("package", "info", url, says="no credentials were found")
    assert stipule.read(url, credentials={"key": KEY, "secret": SECRET})["t"].count() == 1
    setenv(AWS_PROFILE="work")
    assert region() == "eu-west-1"
    with pytest.raises(IoError, match="403"):
        stipule.read(url, credentials={"anon": True})
    setenv(AWS_DEFAULT_REGION="eu-west-2")
    assert region() == "eu-west-2"
    setenv(AWS_REGION="eu-west-3", AWS_PROFILE="none")
    ws.fails("package", "info", url, says="the AWS profile `none` is in neither")
    setenv(AWS_PROFILE="role")
    ws.fails("package", "info", url, says="has a role, and no source of credentials")
    setenv(AWS_ACCESS_KEY_ID=KEY)
    ws.fails("package", "info", url, says="only one of")
    setenv(AWS_SECRET_ACCESS_KEY=SECRET)
    assert region() == "eu-west-3"
    setenv(AWS_SESSION_TOKEN="hunter2")
    assert "hunter2" not in ws.fails("package", "info", url, says="answered 40").err
    assert s3_proxy.requests[-1].headers["x-amz-security-token"] == "hunter2"
    own = "CORRAL_CRED_" + bucket.upper().replace("-", "__")
    setenv(**{f"{own}_KEY": KEY, f"{own}_SECRET": SECRET})
    assert region() == "eu-west-3"
    setenv(AWS_ENDPOINT_URL="http://me:hunter2@" + endpoint.removeprefix("http://"))
    assert "hunter2" not in ws.fails("package", "info", url, says="the S3 endpoint must be a URL").err
    assert stipule.read(url, credentials={"key": KEY, "secret": SECRET, "endpoint_url": endpoint})["t"].count() == 1
    setenv(AWS_ENDPOINT_URL_S3=endpoint + "/")
    assert region() == "eu-west-3"


def test_no_two_hosts_share_a_variable(setenv):
    setenv(STIPULE_CRED_DATA_EXAMPLE_ORG_TOKEN="dot", CORRAL_CRED_DATA__EXAMPLE_ORG_TOKEN="dash")
    assert resolve_credentials("Data.Example.org:8443") == {"token": "dot"}
    assert resolve_credentials("data-example.org") == {"token": "dash"}
    for host in ["data_example.org", "data.example-org", "data..example.org", "data+example.org", "data__example.org"]:
        assert resolve_credentials(host) == {}


def test_credentials_do_not_cross_the_network_in_clear(ws, web, setenv):
    # The server stands in as a proxy, so no other host is looked up or reached.
    setenv(http_proxy=web.url, STIPULE_CRED_DATA_EXAMPLE_TEST_TOKEN="hunter2")
    web.needs, url = "something else", "http://data.example.test/t.csv"
    ws.fails("package", "info", url, says=["plain http", "STIPULE_INSECURE_HOSTS"])
    ws.fails("package", "validate", package(ws, table("t", ID, None, path=url)), "--fetch-urls", says="plain http")
    with pytest.raises(stipule.Failed, match="plain http"):
        stipule.read(url, credentials={"token": "hunter2"})
    assert web.authorizations() == {None}
    setenv(STIPULE_INSECURE_HOSTS="other.test, data.example.test")
    ws.fails("package", "info", url, says="refused the credentials")
    assert web.authorizations() == {"Bearer hunter2"}


def test_a_descriptor_cannot_send_a_buckets_secret_to_a_web_host(ws, web, setenv):
    simple(ws)
    setenv(**{f"STIPULE_{CRED}_KEY": "key", f"STIPULE_{CRED}_SECRET": "hunter2"})
    folder = package(ws, table("t", ID, None, path=f"{web.url}/shop/t.csv"), folder="local")
    ws.run("package", "validate", folder, "--fetch-urls")
    assert web.authorizations() == {None}


def test_a_remote_package_is_imported_and_loaded(ws, web):
    simple(ws)
    web.needs = basic("me", "hunter2")
    said = ws.run("import", web.url.replace("//", "//me:hunter2@") + "/shop/", "--out", "contracts", "--load")
    assert ws.run("query", 'FROM "shop/t" ORDER BY id', "--format", "json").rows == [[1], [2]]
    assert "hunter2" not in repr(said) + "".join(path.read_text() for path in (ws.root / "contracts").iterdir())
