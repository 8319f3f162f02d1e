"""Taking access away: from a list of tenants, and on a disk that is really full."""

import errno
import json
import os
import subprocess
from contextlib import contextmanager

import pytest

from stipule import Caller, Engine, errors
from stipule.gateway import Gateway
from support import ORDERS, ORDERS_CSV, contract, rule
from support.serving import token_for

NAME = "sales/orders"


def shared_with(ws):
    return ws.run("list", "--json").json[0]["shared_with"]


def sees(ws, tenant):
    gateway = Gateway(ws.root)
    return [each["contract"] for each in gateway.contracts(gateway.vouch_for(Caller("a", "b", tenant)))]


def test_a_list_of_tenants_is_each_of_them(orders):
    orders.run("publish", NAME, "--to", "a,b", "--to", "c")
    assert (shared_with(orders), sees(orders, "b"), sees(orders, "a,b")) == (["a", "b", "c"], [NAME], [])
    assert orders.run("publish", NAME, "--to", "a,c", "--revoke", "--json").json["shared_with"] == ["b"]
    assert (
        orders.run("publish", NAME, "--to", "bb", "--revoke").out
        == f"{NAME} was not shared with bb; it is shared with b\n"
    )
    for unclear in ("x,", "x,,y", "Acme, Inc"):
        orders.fails("publish", NAME, "--to", unclear, says="`a,b`")


def test_a_stored_name_with_a_comma_can_be_revoked(orders):
    engine = Engine.open(orders.root)
    for name in ("a", "a,b", "Acme, Inc", "c"):
        engine.publish(NAME, name)
    with pytest.raises(errors.Invalid, match="one at a time"):
        engine.unpublish(NAME, "a,c")
    orders.run("publish", NAME, "--to", "Acme, Inc", "--to", "a,b", "--revoke")
    assert shared_with(orders) == ["c"]


def test_a_list_of_roles_is_each_of_them(ws):
    ws.write(contract({"id": "int64"}, rule("staff", "decide", "!('guest' in ctx.roles)")), ws.csv("id\n1\n"))
    assert ws.column("FROM t", "--role", "audit,admin") == [1]
    ws.refuses("query", "FROM t", "--role", "audit,guest", says="staff")
    token_for(ws, "Acme, Inc", "--role", "a,b", "--role", "c")
    (listed,) = ws.run("token", "list", "--json").json
    assert (listed["caller"]["tenant"], listed["caller"]["roles"]) == ("Acme, Inc", ["a", "b", "c"])


def test_a_list_is_refused_where_one_name_is_meant(ws):
    first, second = token_for(ws, "a"), token_for(ws, "b")
    assert second not in ws.fails("token", "revoke", f"{first},{second}", says="one at a time").err
    ws.fails("token", "create", "--tenant", "a,b", says="--tenant takes one name")
    ws.fails("import", ws.csv("id\n1\n"), "-o", "out", "--owner", "a,b", says="--owner takes one name")


@pytest.fixture
def small(ws):
    """A workspace on a file system of its own, which holds `sales/orders`."""
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", ws.root], capture_output=True).returncode:
        pytest.skip("this needs the right to mount a file system")
    try:
        ws.write(ORDERS, ws.csv(ORDERS_CSV), "--on-violation", "warn")
        ws.run("publish", NAME, "--to", "globex,initech,hooli")
        yield ws
    finally:
        subprocess.run(["umount", "--lazy", ws.root], check=True)


@contextmanager
def full_disk(ws):
    """No block is free, and the audit log's last block has no room for another whole line."""
    filler = ws.root / "filler"
    with filler.open("wb", buffering=0) as file, pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):  # noqa: PT012
        while True:
            file.write(bytes(4096))
    while ws.run("query", "SELECT 1", code=(0, 2)).code == 0:
        pass
    yield
    filler.unlink()


@pytest.mark.slow
def test_a_token_is_revoked_on_a_full_disk(small):
    first, second, kept = (token_for(small, "globex") for _ in range(3))
    gateway = Gateway(small.root)
    with full_disk(small):
        small.fails("token", "create", "--tenant", "a", says="No space")
        assert "the audit log could not record it" in small.run("token", "revoke", first).err
        with pytest.warns(RuntimeWarning, match="audit log"):
            gateway.revoke_token(second)
        assert [bool(gateway.authenticate(each)) for each in (first, second, kept)] == [False, False, True]
        assert small.run("token", "list").out.count("revoked") == 2
        small.run("audit", "verify")
    token_for(small, "a")
    assert [bool(gateway.authenticate(each)) for each in (first, second, kept)] == [False, False, True]
    stored = json.loads((small.root / "_peql/tokens.json").read_text())["tokens"]
    assert sum(each["revoked_at"] is not None for each in stored) == 2
    small.run("audit", "verify")


def test_a_publication_is_revoked_on_a_full_disk(small):
    with full_disk(small):
        small.fails("publish", NAME, "--to", "public", says="No space")
        assert "the audit log could not record it" in small.run("publish", NAME, "--to", "globex", "--revoke").err
        with pytest.warns(RuntimeWarning, match="audit log"):
            Engine.open(small.root).unpublish(NAME, "hooli")
        assert [sees(small, tenant) for tenant in ("globex", "hooli", "initech")] == [[], [], [NAME]]
        small.run("audit", "verify")
    assert shared_with(small) == ["initech"]
    small.run("publish", NAME, "--to", "globex")
    assert shared_with(small) == ["globex", "initech"]


def test_a_contract_is_unregistered_on_a_full_disk(small):
    with full_disk(small):
        small.run("unregister", NAME)
        assert sees(small, "acme") == []
    assert small.audit()[-1]["outcome"] == {"kind": "unregistered"}
    small.run("audit", "verify")


def test_a_child_that_does_not_load_does_not_stop_a_revocation(orders):
    child = orders.document({"contract": "child", "version": 1, "inherits": NAME})
    orders.run("register", child, "--schema", orders.csv(ORDERS_CSV))
    orders.run("publish", NAME, "--to", "a")
    (orders.root / "_peql/contracts/child/v1.json").write_text("{")
    orders.run("publish", NAME, "--to", "a", "--revoke")
    assert sees(orders, "a") == []
