"""Signed envelopes: the workspace's key, `verify`, and the socket protocol."""

import json
import socket
import threading
from contextlib import contextmanager

import jwt
import pytest

from support import ACME, ORDER_IDS, Workspace, contract, sha256

WIDE = 'SELECT *, INTERVAL 1 DAY AS gap, [i] AS i FROM "sales/orders", range(20000) r(i)'


def sign(ws, sql=ORDER_IDS, *flags):
    result, signature, key = ws.inputs / "result", ws.inputs / "result.jws", ws.file("key.pem", ws.run("key").out)
    ws.run("query", sql, *ACME, "--sign", "-o", result, "--signature", signature, *flags)
    return result, signature, key


def verify(ws, result, signature, key, *flags, code=0):
    # Somewhere with no workspace.
    return ws.run("verify", result, "--signature", signature, "--key", key, *flags, code=code, cwd=ws.inputs)


@pytest.mark.parametrize("form", ["json", "table", "arrow", "parquet"])
@pytest.mark.slow
def test_a_saved_result_verifies_in_each_format_until_a_byte_changes(orders, form):
    result, signature, key = sign(orders, WIDE, "--format", form)
    assert verify(orders, result, signature, key, "--json").json["envelope"]["rows"] == 60000
    content = bytearray(result.read_bytes())
    content[len(content) // 2] ^= 1
    result.write_bytes(content)
    assert "NOT VERIFIED: the result is not" in verify(orders, result, signature, key, code=1).out


def test_an_unrelated_library_verifies_the_jws(orders):
    outcome = orders.run("query", ORDER_IDS, *ACME, "--sign", "--json")
    envelope, key = json.loads(outcome.err), orders.run("key").out
    verify(orders, orders.file("rows", outcome.raw), orders.file("envelope", outcome.err), orders.file("key", key))
    changed = orders.file("changed", json.dumps(envelope | {"rows": 0}))
    files = (orders.inputs / "rows", changed, orders.inputs / "key")
    assert "the envelope has been changed" in verify(orders, *files, code=1).out
    assert jwt.decode(envelope.pop("signature"), key, algorithms=["EdDSA"]) == envelope
    assert envelope["attestation"]["result_sha256"] == sha256(outcome.raw)
    assert (orders.audit()[-1]["id"], orders.audit()[-1]["outcome"]["kind"]) == (envelope["audit_id"], "answered")
    assert (orders.root / "_peql/signing-key.json").stat().st_mode & 0o077 == 0


def test_what_verify_turns_down(orders, tmp_path):
    result, signature, key = sign(orders, ORDER_IDS, "--json")
    verify(orders, result, signature, key, "--sql", ORDER_IDS)
    assert "another query" in verify(orders, result, signature, key, "--sql", "SELECT 1", code=1).out
    other = orders.file("other.pem", Workspace(tmp_path / "other").run("key").out)
    assert "not this key's" in verify(orders, result, signature, other, code=1).out

    header, _, seal = signature.read_text().strip().split(".")
    claims = {"attestation": {"result_sha256": sha256(result.read_bytes())}}
    unsigned = jwt.encode(claims, None, algorithm="none")
    for forged in (unsigned, f"{header}.{unsigned.split('.')[1]}.{seal}", signature.read_text().strip() + "A"):
        assert not verify(orders, result, orders.file("forged", forged), key, "--json", code=1).json["valid"]
    assert "neither a compact JWS" in verify(orders, result, result, key, code=2).err
    assert "not an Ed25519 public key" in verify(orders, result, signature, result, code=2).err


@contextmanager
def signer(ws, answer, family=socket.AF_UNIX):
    """Serves one connection, and gives its address and the lines that it got."""
    path, lines = ws.root / "sign.sock", []
    with socket.socket(family) as listener:
        listener.bind(path.name if family == socket.AF_UNIX else ("127.0.0.1", 0))
        listener.listen()
        listener.settimeout(60)

        def serve():
            with listener.accept()[0] as connection, connection.makefile("rb") as stream:
                lines.append(stream.readline())
                if answer is None:
                    stream.read()
                else:
                    connection.send(answer)

        thread = threading.Thread(target=serve)
        thread.start()
        yield f"unix:{path.name}" if family == socket.AF_UNIX else f"127.0.0.1:{listener.getsockname()[1]}", lines
        thread.join()


@pytest.fixture
def beside(orders, monkeypatch):
    """A socket's path must be short."""
    monkeypatch.chdir(orders.root)
    return orders


@pytest.mark.parametrize("family", [socket.AF_UNIX, socket.AF_INET])
def test_a_signer_gets_the_envelope_as_one_line(beside, family):
    with signer(beside, b'{"jws": "a.b.c"}\n', family) as (address, lines):
        outcome = beside.run("query", ORDER_IDS, *ACME, "--json", "--signer", address)
    assert outcome.rows == [[1], [2], [3]]
    assert json.loads(outcome.err) == json.loads(lines[0]) | {"signature": "a.b.c"}


@pytest.mark.parametrize(
    ("answer", "says"),
    [
        (b'{"jws": "a.b.c", "error": "not today"}\n', "not today"),
        (b'{"jws": ""}\n', "no `jws`"),
        (b'{"jws": 5}\n', "no `jws`"),
        (b"[" * 100_000 + b"\n", "not a JSON object"),
        (b'{"jws": "a.b.c"}', "hung up"),
        (b"x" * (2**20 + 1), "longer than"),
        (None, "no answer within 10 s"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.slow
def test_without_a_signature_no_row_leaves(beside, answer, says):
    with signer(beside, answer) as (address, _):
        beside.fails("query", WIDE, *ACME, "--signer", address, says=["the envelope could not be signed", says])
    assert (beside.audit()[-1]["outcome"]["kind"], beside.audit()[-1]["rows"]) == ("failed", 0)


def test_the_charge_stands_when_the_signer_is_not_there(ws):
    params = {"sensitivity": 1, "epsilon": 3, "budget": "b"}
    noise = {"id": "n", "op": "shape", "operator": "noise", "column": "n", "params": params}
    ws.write(contract({"n": "int64"}, noise), ws.csv("n\n1\n"))
    assert ws.run("query", "SELECT sum(n) FROM t", "--signer", "absent.sock", code=2).raw == b""
    assert "spent 3" in ws.run("budget", "list").out
