"""Which rules are in service after a registration, a refused write, a rollback or damage."""

import logging

import pyarrow.parquet as pq
import pytest

import stipule
from support import contract, rule

COLUMNS = {"id": "int64", "email": "utf8"}
POSITIVE = rule("positive", "assert", "row.id > 0", on_fail="drop")
MASK = rule("mask", "transform", "redact(row.email)", column="email")
OWN = rule("own", "admit", "row.id == 1")
ROWS = "id,email\n1,a@x.io\n2,b@x.io\n"
BAD_ROWS = "id,email\n-1,c@x.io\n"
CHILD = {"contract": "child", "version": 1, "inherits": "t"}
CLEAR, MASKED = ["a@x.io", "b@x.io"], ["***", "***"]


def version(number, *rules, **keys):
    return contract(COLUMNS, POSITIVE, *rules, version=number, **keys)


def emails(ws, name="t"):
    return ws.column(f"SELECT email FROM {name} ORDER BY id")


def stored_file(ws, name):
    return ws.root / "_peql" / "contracts" / name / "v1.0.0.json"


@pytest.mark.parametrize("flags", [(), ("--append",), ("--merge", "id")])
@pytest.mark.parametrize("number", [1, 2])
@pytest.mark.slow
def test_a_refused_write_leaves_the_rules_over_stored_rows(ws, number, flags):
    ws.write(version(1, MASK), ws.csv(ROWS))
    ws.refuses("write", ws.document(version(number)), "--input", ws.csv(BAD_ROWS), *flags, says="not registered")
    assert emails(ws) == MASKED


def test_nor_does_it_put_a_new_contract_over_them(ws):
    ws.write(version(1, MASK), ws.csv(ROWS))
    ws.refuses("write", ws.document(version(1, name="clear")), "--input", ws.csv(BAD_ROWS))
    keyed = version(2, keys={"primary": ["id"]})
    ws.refuses("write", ws.document(keyed), "--input", ws.csv("id,email\n1,c@x.io\n"), "--append", says="primary_key")


@pytest.mark.slow
def test_with_no_stored_rows_it_still_registers(ws):
    ws.write(version(1), ws.csv(BAD_ROWS), code=1)
    ws.write(version(1, MASK), ws.csv(BAD_ROWS), code=1)
    ws.write("t", ws.csv(ROWS))
    assert emails(ws) == MASKED


@pytest.mark.slow
def test_a_lower_version_is_refused_and_unregister_rolls_back(ws):
    sample = ws.csv(ROWS)
    ws.write(version(1, MASK), sample)
    ws.register(CHILD, sample)
    ws.register(version(2), sample)
    assert emails(ws) == emails(ws, "child") == CLEAR
    first = ws.document(version(1, MASK))
    ws.fails("register", first, "--schema", sample, says="stipule unregister t --version 2.0.0")
    ws.fails("write", first, "--input", sample, says="would not be served")

    assert "v1.0.0 is now served" in ws.run("unregister", "t", "--version", 2).out
    assert emails(ws) == emails(ws, "child") == MASKED
    ws.fails("unregister", "t", "--version", 2, says="no version")
    ws.fails("unregister", "t", "--version", "", says="needs a version")


@pytest.mark.slow
def test_a_rollback_says_what_it_widens_and_an_old_version_goes_quietly(ws):
    sample = ws.csv(ROWS)
    ws.write(version(1), sample)
    ws.register(version(2), sample)
    ws.register(version(3, MASK), sample)
    assert ws.run("unregister", "t", "--version", 1).err == ""
    assert emails(ws) == MASKED
    assert "may widen access: transform `mask`" in ws.run("unregister", "t", "--version", 3).err
    ws.run("unregister", "t", "--version", 2)
    assert ws.run("list", "--json").json == []


@pytest.mark.parametrize("command", [("validate", "t"), ("vacuum", "t"), ("publish", "t", "--to", "x")])
def test_no_command_takes_the_programs_version_flag(ws, command):
    ws.fails(*command, "--version", says="no such flag")
    assert ws.run("--version").out.startswith("stipule ")


@pytest.mark.parametrize("number", [1, 2])
def test_a_registration_says_what_it_widens(ws, number, caplog):
    sample = ws.csv(ROWS)
    assert "widen" not in ws.write(version(1, OWN), sample).err
    assert "widen" not in ws.register(version(1, OWN, MASK), sample).err
    wider = ws.document(version(number, MASK))
    (change,) = [each for each in ws.run("diff", "t", wider, "--json", code=3).json["changes"] if each["widens"]]
    done = ws.run("register", wider, "--schema", sample, "--json")
    assert done.json["widened"] == [f"{change['subject']}: {change['change']}"]
    assert "may widen access: admit `own`" in done.err
    with caplog.at_level(logging.WARNING):
        stipule.Engine(ws.root).register(ws.document(version(number)), sample)
    assert "may widen access: transform `mask`" in caplog.text


@pytest.fixture
def family(ws):
    sample = ws.csv(ROWS)
    ws.write(version(1), sample)
    ws.register(CHILD, sample)
    ws.register({"contract": "grandchild", "version": 1, "inherits": "child"}, sample)
    return ws


@pytest.mark.parametrize("by_write", [False, True])
@pytest.mark.slow
def test_descendants_follow_their_parent(family, by_write):
    (family.write if by_write else family.register)(version(2, MASK), family.csv(ROWS))
    assert emails(family, "child") == emails(family, "grandchild") == MASKED
    family.run("unregister", "t")
    assert emails(family, "grandchild") == MASKED


@pytest.mark.slow
def test_a_child_that_cannot_follow_is_not_served(family):
    sample = family.csv(ROWS)
    family.register(CHILD | {"expose": [{"name": "email", "type": "utf8"}]}, sample)
    without = contract({"id": "int64"}, version=2)
    family.fails("register", family.document(without), "--schema", sample, "--cascade", says="nothing was registered")
    assert family.register(without, sample, "--json").json["stale_children"] == ["child", "grandchild"]
    for name in ("child", "grandchild"):
        family.fails("query", f"FROM {name}", says="register it again")
    family.fails("unregister", "t", says="its child would be served again")
    family.write("t", sample, "--append")
    family.register(CHILD, sample)
    assert family.column("FROM grandchild ORDER BY id") == [1, 1, 2, 2]


@pytest.mark.parametrize(("rules", "expected"), [((OWN, MASK), ["***"]), ((), ["a@x.io"]), ((MASK,), None)])
@pytest.mark.slow
def test_a_child_that_was_left_behind_gets_the_stricter_rules(family, rules, expected):
    sample = family.csv(ROWS)
    family.register(version(1, OWN), sample)
    before = stored_file(family, "child").read_bytes()
    family.register(version(2, *rules), sample)
    stored_file(family, "child").write_bytes(before)
    if expected:
        assert emails(family, "child") == expected
    else:
        family.fails("query", "FROM child", says="older rules of `t`")


@pytest.mark.slow
def test_a_compiled_child_is_registered_over_its_present_parent(family):
    sample, document = family.csv(ROWS), family.document(CHILD | {"version": 2})
    family.run("compile", document, "--schema", sample, "-o", "child.compiled")
    family.register(version(2, MASK), sample)
    family.run("register", document, "--compiled", "child.compiled")
    family.run("unregister", "t")
    assert emails(family, "child") == MASKED


@pytest.mark.slow
def test_a_contract_that_does_not_load_stops_every_change_and_its_children(family):
    sample = family.csv(ROWS)
    keyed = version(1, name="keyed", keys={"primary": ["id"]})
    family.register(keyed, sample)
    for name in ("keyed", "child"):
        stored_file(family, name).write_bytes(stored_file(family, name).read_bytes()[:200])
    for change in (
        ("write", "t", "--input", sample, "--append"),
        ("write", "t", "--input", sample),
        ("delete", "t", "--where", "row.id == 1"),
        ("compact", "t"),
        ("restore", "t"),
    ):
        family.fails(*change, says="must be mended")
    family.fails("query", "FROM grandchild", says="no longer loads")
    assert emails(family) == CLEAR

    family.register(CHILD, sample)
    family.write(keyed, sample)
    family.refuses("write", "t", "--input", sample, "--append", says="keyed:primary_key")


@pytest.mark.slow
def test_rows_set_aside_earlier_are_kept(ws):
    def load(text):
        return ws.write(version(1), ws.csv(text), "--append", "--on-violation", "exclude", "--excluded", "bad.parquet")

    def set_aside():
        return {path.name: pq.read_table(path)["id"].to_pylist() for path in ws.root.glob("bad*")}

    load(BAD_ROWS)
    told = load("id,email\n-2,d@x.io\n").err
    (earlier,) = set_aside().keys() - {"bad.parquet"}
    assert f"is now `{earlier}`" in told
    assert set_aside() == {earlier: [-1], "bad.parquet": [-2]}
    load(ROWS)
    assert load(ROWS).err == ""
    assert sorted(set_aside().values()) == [[], [-2], [-1]]
    assert set_aside()["bad.parquet"] == []
