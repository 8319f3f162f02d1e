"""Tokens, on the command line and in the gateway."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from stipule import Caller, errors
from stipule.gateway import Gateway
from support import contract, rule
from support.serving import token_for


def test_only_a_hash_is_stored_and_a_revoked_token_is_dead(ws):
    token, gateway = token_for(ws, "north", "--id", "ada", "--write", "--expires", "2d"), Gateway(ws.root)
    secret = token.rpartition("_")[2]
    (listed,) = ws.run("token", "list", "--json").json
    assert (listed["caller"]["id"], listed["may_write"], listed["revoked_at"]) == ("ada", True, None)
    assert "north/ada" in ws.run("token", "list").out
    assert gateway.authenticate(token)
    for wrong in ("", token[:-1], token + "0", token.replace(secret, "0" * 64), "stipule_", "é"):
        assert gateway.authenticate(wrong) is None
    assert "revoked" in ws.run("token", "revoke", listed["id"]).out
    assert gateway.authenticate(token) is None
    assert not any(secret.encode() in path.read_bytes() for path in ws.root.rglob("*") if path.is_file())
    assert [line["outcome"]["kind"] for line in ws.audit()] == ["started", "created", "started", "revoked"]


@pytest.mark.slow
def test_a_token_expires(ws):
    gateway, expiry = Gateway(ws.root), datetime.now(UTC) + timedelta(seconds=1)
    token = gateway.create_token(Caller("a", "b", "c"), expires_at=expiry)
    time.sleep(max(0, (expiry - datetime.now(UTC)).total_seconds()))
    assert gateway.authenticate(token) is None
    assert "expired" in ws.run("token", "list").out


@pytest.mark.parametrize(
    ("words", "says"),
    [
        (["create"], "--tenant"),
        (["create", "--tenant=a", "--expires=soon"], "such as"),
        (["create", "--tenant=a", "--expires=2001-01-01T00:00:00Z"], "has passed"),
        (["revoke", "nobody"], "no token"),
    ],
)
def test_bad_requests(ws, words, says):
    ws.fails("token", *words, says=says)


def test_a_token_carries_the_whole_caller(ws):
    test = "ctx.clearance == 3 && 'x' in ctx.roles && ctx.other.n == -1 && '1' in ctx.other.l && ctx.tier == 'é'"
    document = contract(
        {"id": "int64"}, rule("r", "decide", test), extensions={"ctx": {"n": "int64", "l": "list<utf8>"}}, owner="b"
    )
    ws.write(document, ws.csv("id\n1\n"))
    caller = ws.document({"id": "a", "tenant": "b", "purpose": "c", "other": {"n": -1, "l": ["1"]}})
    token = token_for(ws, "b", "--caller", caller, "--clearance=3", "--role=x", "--tier=é")
    gateway = Gateway(ws.root)
    assert gateway.json("FROM t", gateway.authenticate(token)).rows == b'[{"id":1}]'


def test_tokens_made_at_once_are_all_kept_and_a_damaged_list_opens_nothing(ws):
    with ThreadPoolExecutor(8) as pool:
        tokens = list(pool.map(lambda number: token_for(ws, f"t{number}"), range(8)))
    gateway, path = Gateway(ws.root), ws.root / "_peql/tokens.json"
    assert all(map(gateway.authenticate, tokens))
    path.write_text(path.read_text().replace('"t1"', '"t2"'))
    with pytest.raises(errors.IoError, match="its log says why"):
        gateway.authenticate(tokens[0])
