"""A write finds every contract on its table without loading the others, whatever has happened to the index."""

import json
import shutil

import pytest

from support import Workspace, contract

KEYED = {"keys": {"primary": ["id"]}}


def bound(name, address, **keys):
    return contract({"id": "int64"}, name=name, binding={"parquet": address}) | keys


def index_of(ws):
    return ws.root / "_peql/contracts/.bindings.json"


@pytest.fixture
def rows(ws):
    rows = ws.parquet({"id": [1]})
    ws.write(bound("t", "data/t/"), rows)
    return rows


def assert_key_is_enforced(ws, rows):
    assert "keyed:" in ws.write("t", rows, "--append", code=1).err


@pytest.mark.parametrize("address", ["data/t", "./data//t/", "data/t/.", "data/x/../t", "file://{root}/data/t"])
def test_any_spelling_of_the_binding_is_found(ws, rows, address):
    ws.register(bound("keyed", address.format(root=ws.root), **KEYED), rows)
    assert_key_is_enforced(ws, rows)


@pytest.mark.parametrize(("address", "link", "target"), [("data/u", "data/u", "t"), ("lake/t", "lake", "data")])
def test_a_link_that_is_made_later_is_followed(ws, rows, address, link, target):
    ws.register(bound("keyed", address, **KEYED), rows)
    ws.write("t", ws.parquet({"id": [2, 2]}), "--append")
    (ws.root / link).symlink_to(target)
    assert_key_is_enforced(ws, rows)


@pytest.mark.parametrize("address", ["data", "data/t/inner/most"])
def test_a_binding_around_or_inside_is_found(ws, address):
    rows = ws.parquet({"id": [1]})
    ws.register(bound("t", "data/t/"), rows)
    ws.register(bound("other", address), rows)
    ws.fails("write", "t", "--input", rows, says="one inside the other")


@pytest.mark.parametrize("harm", [lambda path: path.unlink(), lambda path: path.write_text("{")])
def test_the_index_can_be_lost_and_is_made_again(ws, rows, harm):
    ws.register(bound("keyed", "data/t/", **KEYED), rows)
    harm(index_of(ws))
    assert_key_is_enforced(ws, rows)
    ws.register(bound("other", "data/other/"), rows)
    ws.run("unregister", "other")
    assert [name for name, *_ in json.loads(index_of(ws).read_text())["files"]] == ["keyed", "t"]
    assert_key_is_enforced(ws, rows)


def test_a_contract_that_is_copied_in_is_found(ws, rows, tmp_path):
    other = Workspace(tmp_path / "other")
    other.register(bound("keyed", "data/t/", **KEYED), rows)
    shutil.copytree(other.root / "_peql/contracts/keyed", ws.root / "_peql/contracts/keyed")
    assert_key_is_enforced(ws, rows)


@pytest.mark.parametrize("then", ["nothing", "register", "unregister"])
def test_a_version_that_is_copied_in_is_found(ws, rows, tmp_path, then):
    ws.register(bound("keyed", "data/elsewhere/", **KEYED), rows)
    if then == "unregister":
        ws.register(bound("spare", "data/spare/"), rows)
    other = Workspace(tmp_path / "other")
    other.register(bound("keyed", "data/t/", version=2, **KEYED), rows)
    shutil.copytree(other.root / "_peql/contracts/keyed", ws.root / "_peql/contracts/keyed", dirs_exist_ok=True)
    if then == "unregister":
        ws.run("unregister", "spare")
    elif then == "register":
        ws.register(bound("spare", "data/spare/"), rows)
    assert_key_is_enforced(ws, rows)


@pytest.mark.parametrize("is_rebuilt", [False, True])
def test_a_rollback_to_this_binding_is_found(ws, rows, is_rebuilt):
    ws.register(bound("keyed", "data/t/", **KEYED), rows)
    ws.register(bound("keyed", "data/elsewhere/", version=2, **KEYED), rows)
    if is_rebuilt:
        index_of(ws).unlink()
        ws.register(bound("other", "data/other/"), rows)
    ws.run("unregister", "keyed", "--version", "2")
    assert_key_is_enforced(ws, rows)


def test_a_binding_that_apply_moves_is_found(ws, rows):
    ws.register(bound("keyed", "data/elsewhere/", **KEYED), rows)
    (ws.folder / "git").mkdir()
    (ws.folder / "git/keyed.json").write_text(json.dumps(bound("keyed", "data/t/", version=2, **KEYED)))
    ws.run("apply", ws.folder / "git", "--yes")
    assert_key_is_enforced(ws, rows)


def test_a_damaged_contract_stops_only_writes_to_its_own_table(ws, rows):
    for name, address in ("far", "data/far/"), ("near", "data/t/"):
        ws.register(bound(name, address), rows)
    for name, code in ("far", 0), ("near", 2):
        (stored,) = ws.root.glob(f"_peql/contracts/{name}/v*.json")
        stored.write_text("{")
        outcome = ws.write("t", rows, "--append", code=code)
    assert "`near` may be bound to the same rows" in outcome.err
