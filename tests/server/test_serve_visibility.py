"""A server shows a contract, or a package, only to those who were given it."""

import pyarrow as pa
import pytest
from adbc_driver_manager import Error
from fastapi import APIRouter, Depends
from fastapi.testclient import TestClient

from stipule import Caller, errors
from stipule.api import ServerSettings, build_app
from stipule.gateway import Gateway
from support import contract
from support.packages import field, package, table
from support.serving import bearer, fetch, serving, token_for


@pytest.mark.slow
def test_a_contract_with_no_owner_is_served_only_where_it_is_published(ws):
    folder = package(ws, table("people", [field("id", "integer")], "id\n7\n"))
    ws.run("import", folder, "-o", ws.inputs / "contracts", "--load")
    (listing,) = ws.run("list", "--json").json
    name, says = listing["name"], f"no served caller can see `{listing['name']}`"
    sql, north, south = f'FROM "{name}"', token_for(ws, "north"), token_for(ws, "south")
    listed = ws.run("list")
    assert (ws.column(sql), says in listed.out + listed.err, says in listing["notes"][0]) == ([7], True, True)

    def seen_by(token):
        with server.flight(token) as connection:
            try:
                over_flight = len(fetch(connection, sql)) == 1
            except Error as error:
                over_flight = not str(error).startswith("NOT_FOUND")
        (tool,) = server.tools(token, ("query", {"sql": sql}))
        described = server.http.get(f"/contracts/{name}", headers=bearer(token))
        return {
            over_flight,
            not tool.isError,
            server.query(token, sql).status_code != 404,
            described.status_code != 404,
            bool(server.http.get("/contracts", headers=bearer(token)).json()),
        }

    with serving(ws) as server:
        assert (says in server.log.read_text(), seen_by(north)) == (True, {False})
        ws.run("publish", name, "--to", "north")
        assert (seen_by(north), seen_by(south)) == ({True}, {False})
        ws.run("publish", name, "--to", "public")
        assert seen_by(south) == {True}
    assert "notes" not in ws.run("list", "--json").json[0]


@pytest.mark.slow
def test_a_vouched_caller_is_a_served_one_and_a_damaged_contract_is_named(ws):
    ws.write(contract({"id": "int64"}), ws.csv("id\n1\n"))
    gateway = Gateway(ws.root)
    for tenant in ("a", ""):
        with pytest.raises(errors.UnknownContract):
            gateway.json("FROM t", gateway.vouch_for(Caller("a", "b", tenant)))
    assert "no served caller can see `t`" in ws.run("mcp").err
    ws.run("publish", "t", "--to", "a")
    assert gateway.unserved_contracts() == []
    next((ws.root / "_peql/contracts").rglob("v*.json")).write_text("{")
    (note,) = gateway.unserved_contracts()
    assert note.startswith("no served caller can see `t`")


@pytest.mark.parametrize("mode", ["replace", "append"])
@pytest.mark.slow
def test_damage_to_one_owners_contract_does_not_give_another_the_rows_that_they_share(ws, mode):
    rows = ws.csv("id\n1\n2\n")
    ws.write(contract({"id": "int64"}, owner="a"), rows)
    ws.register(contract({"id": "int64"}, name="theirs", owner="b"), rows)
    (stored,) = (ws.root / "_peql/contracts/theirs").glob("v*.json")
    whole, files, token = stored.read_bytes(), ws.data_files(), token_for(ws, "a", "--write")

    def refusal(server):
        with server.flight(token) as connection, connection.cursor() as cursor, pytest.raises(Error) as caught:
            cursor.adbc_ingest("t", pa.table({"id": [9]}), mode)
        return str(caught.value)

    with serving(ws) as server:
        assert refusal(server).startswith("UNAUTHORIZED")
        stored.write_bytes(whole[: len(whole) // 2])
        refusal(server)
    # This server has never seen the contract whole.
    with serving(ws) as server:
        assert "theirs" not in refusal(server)
    stored.write_bytes(whole)
    assert (ws.data_files(), ws.column("FROM theirs ORDER BY id", "--tenant", "b")) == (files, [1, 2])


def extra_routes(registry, auth_dep):
    router = APIRouter(dependencies=[Depends(auth_dep)])
    router.get("/extra/{pkg_id}")(lambda pkg_id: len(registry.require(pkg_id)))
    router.get("/other/{name}")(lambda name: len(registry.require(name)))
    return router


def test_a_package_is_open_to_the_secret_and_to_the_tenants_that_it_names(ws):
    source = str(package(ws, table("t", [field("id", "integer")], "id\n1\n")))
    audiences = {"closed": [], "ours": ["north"], "all": ["public"]}
    packages = [{"id": name, "source": source, "tenants": tenants} for name, tenants in audiences.items()]
    settings = ServerSettings(workspace=ws.root, packages=packages, auth={"token": "hush"})
    client = TestClient(build_app(settings, extra_router_factory=extra_routes))
    north, south = token_for(ws, "north"), token_for(ws, "south")

    def told(token, name):
        paths = [f"/packages/{name}{rest}" for rest in ("", "/spec", "/tables/t")] + [f"/extra/{name}"]
        answers = [client.get(path, headers=bearer(token)) for path in paths]
        answers.append(client.post(f"/packages/{name}/validate", headers=bearer(token)))
        assert not any(str(ws.folder) in each.text for each in answers)
        return [(each.status_code, each.text.replace(name, "")) for each in answers]

    for token, opened in [("hush", [*audiences]), (north, ["ours", "all"]), (south, ["all"])]:
        listed = client.get("/packages", headers=bearer(token))
        assert ([each["id"] for each in listed.json()], source in listed.text) == (opened, token == "hush")
        for name in audiences:
            assert {status for status, _ in told(token, name)} == {200 if name in opened else 404}
    assert told(south, "ours") == told("hush", "absent")
    assert [client.get("/other/all?pkg_id=all", headers=bearer(each)).status_code for each in (north, "hush")] == [
        403,
        200,
    ]


def test_settings_that_open_a_package_to_nobody_or_to_more_than_it_names(ws, caplog):
    build_app(ServerSettings(workspace=ws.root, packages=[{"id": "p", "source": "x"}]))
    assert "nobody can open the package `p`" in caplog.text
    with pytest.raises(ValueError, match="open it to all"):
        ServerSettings(auth={"kind": "none"}, packages=[{"id": "p", "source": "x", "tenants": ["a"]}])


def test_a_package_closes_when_a_contract_is_registered_over_its_files(ws):
    rows = ws.parquet({"id": [1]}, "data/t/rows.parquet")
    settings = ServerSettings(workspace=ws.root, packages=[{"id": "p", "source": str(rows)}], auth={"kind": "none"})
    client = TestClient(build_app(settings))
    assert client.get("/packages/p/tables/rows").json()["rows"] == [{"id": 1}]
    ws.register(contract({"id": "int64"}, owner="acme"), rows)
    assert client.get("/packages/p/tables/rows").status_code == 403
