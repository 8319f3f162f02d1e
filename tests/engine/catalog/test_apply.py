"""`stipule apply`, on the example warehouse."""

import json
import shutil

import pytest

import stipule
from stipule import errors
from support import REPO, contract, rule

ANA = ("--id", "ana", "--tenant", "north")
EMAILS = 'SELECT email FROM "shop/orders"'


def edited(ws, name, old, new):
    """A later commit of the folder."""
    folder = ws.inputs / f"commit{len(list(ws.inputs.iterdir()))}"
    shutil.copytree(REPO / "examples/warehouse/contracts", folder)
    text = (folder / name).read_text()
    assert old in text
    (folder / name).write_text(text.replace(old, new))
    return folder


@pytest.fixture
def first(ws):
    folder = edited(ws, "pii.yaml", "", "")
    ws.run("apply", folder, "--yes")
    for name, file in (("hr/access", "access"), ("shop/orders", "orders")):
        ws.write(name, REPO / f"examples/warehouse/tests/{file}.csv", "--on-violation", "warn")
    return folder


def test_a_plan_that_is_not_applied_leaves_no_trace(ws):
    folder = edited(ws, "pii.yaml", "", "")
    assert "would apply 4 changes, with --yes" in ws.run("apply", folder, "--dry-run").out
    assert "say --yes" in ws.run("apply", folder, code=1).err
    with pytest.raises(errors.Refused, match="shop/orders"):
        stipule.Engine(ws.root).apply(folder)
    assert list(ws.root.iterdir()) == []


def test_a_second_apply_changes_nothing(ws, first):
    before = ws.snapshot()
    assert ws.run("apply", first).out == "the workspace matches the folder\n"
    assert (ws.snapshot(), ws.column(EMAILS, *ANA)) == (before, ["***"])


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("pii.yaml", "redact(value)", "value"),
        ("orders.yaml", ", tags: [pii.email]", ""),
        ("orders.yaml", "[north, south]", "[public]"),
        ("orders.yaml", 'where: "row.user == ctx.id", ', ""),
        ("orders.yaml", "row.amount - row.tax", "row.tax"),
        ("access.yaml", "data/access/", "data/other/"),
    ],
)
def test_what_widens_access_needs_yes(ws, first, name, old, new):
    folder, before = edited(ws, name, old, new), ws.snapshot()
    assert "[widens access]" in ws.run("apply", folder, code=1).out
    assert ws.snapshot() == before


def test_what_narrows_access_does_not(ws, first):
    ws.run("apply", edited(ws, "orders.yaml", "[north, south]", "[south]"))
    ws.refuses("query", EMAILS, *ANA)


def test_an_older_commit_rolls_back(ws, first):
    second = edited(ws, "pii.yaml", "redact(value)", "value")
    (second / "orders.yaml").write_text((second / "orders.yaml").read_text().replace("version: 1", "version: 2"))
    ws.run("apply", second, "--yes")
    assert ws.column(EMAILS, *ANA) == ["ann@example.com"]
    assert "roll back contract shop/orders v2.0.0 to v1.0.0" in ws.run("apply", first, "--yes").out
    assert ws.column(EMAILS, *ANA) == ["***"]
    assert ws.run("show", "shop/orders", "--json").json["versions"] == ["1.0.0"]


def test_a_column_may_be_added_and_rolled_back(ws, first):
    ws.run("apply", edited(ws, "orders.yaml", "expose:\n", "expose:\n  - {name: note, type: utf8}\n"), "--yes")
    assert ws.column('SELECT note FROM "shop/orders"', *ANA) == [None]
    ws.run("apply", first)
    assert ws.column(EMAILS, *ANA) == ["***"]


def test_publications_made_by_hand_are_undone(ws, first):
    ws.run("publish", "hr/access", "--to", "north")
    ws.run("apply", first)
    ws.refuses("query", 'FROM "hr/access"', *ANA)
    ws.run("publish", "shop/orders", "--to", "north", "--revoke")
    ws.run("apply", first, code=1)


def test_only_prune_removes_and_never_what_is_needed(ws, first):
    (first / "order_lines.yaml").unlink()
    assert "--prune removes it" in ws.run("apply", first).err
    assert "remove contract shop/order_lines" in ws.run("apply", first, "--prune").out
    for name in ("pii.yaml", "access.yaml"):
        folder = edited(ws, name, "", "")
        (folder / name).unlink()
        ws.fails("apply", folder, "--prune", "--yes")


@pytest.mark.parametrize(
    ("name", "old", "new", "says"),
    [
        ("order_lines.yaml", "lookup.orders", "lookup.order", "^^^"),
        ("orders.yaml", "name: region, type: utf8", "name: region, type: int64", "region"),
        ("access.yaml", "hr/access", "shop/orders", "defines this too"),
        ("pii.yaml", "rules:", "rules: [", "pii.yaml"),
        ("pii.yaml", "policy:", "polcy:", "pii.yaml"),
        ("orders.yaml", "contract:", "contrct:", "orders.yaml"),
    ],
)
def test_one_bad_file_applies_nothing(ws, first, name, old, new, says):
    ws.fails("apply", edited(ws, name, old, new), "--yes", "--prune", says=says)


def test_children_come_after_parents_whatever_their_files_are_called(ws, first):
    (first / "a.yaml").write_text("{contract: a, version: 1, inherits: b}")
    (first / "b.yaml").write_text("{contract: b, version: 1, inherits: shop/orders}")
    report = stipule.Engine(ws.root).apply(first)
    assert [step["name"] for step in report["steps"]] == ["a", "b"]
    assert ws.column("SELECT email FROM a", "--id", "ana", "--tenant", "shop") == ["***"]
    (first / "b.yaml").write_text("{contract: b, version: 1, inherits: a}")
    ws.fails("apply", first, says="ancestor")


def test_an_empty_folder_prunes_nothing(ws, first):
    (ws.folder / "empty").mkdir()
    ws.fails("apply", ws.folder / "empty", "--prune", "--yes", says="holds no contract")


def t(*rules, expose=(), **keys):
    document = contract({"id": "int64", "email": "utf8", "private": "bool"}, *rules, **{"owner": "shop", **keys})
    return document | {"expose": [*document["expose"], *expose]}


def policy(name, expr):
    return {"policy": name, "owner": "shop", "rules": [rule("m", "transform", expr, tag="pii")]}


def child(*rules):
    return {"contract": "child", "version": 1, "inherits": "t", "rules": list(rules)}


def listed(*rules, **keys):
    return contract({"id": "int64"}, *rules, name="list", owner="shop", binding={"parquet": "list/"}, **keys)


def reader(expr, **keys):
    return t(rule("a", "admit", expr), lookups={"ids": {"from": "list", "value": "id", **keys}})


REDACT = rule("m", "transform", "redact(value)", column="email")
NOT_VIP = rule("a", "admit", "row.email != 'vip'")
CONTACT = [{"name": "contact", "type": "utf8", "expr": "row.private ? '' : row.email"}]
TAGGED = t() | {"columns": {"email": {"type": "utf8", "tags": ["pii"]}}}
FEWER = rule("big", "assert", "row.id > 100", on_fail="drop")
OPT_OUT, VISIBLE_OPT_OUT = reader("!(row.id in lookup.ids)"), reader("!(row.id in lookup.ids)", visible=True)


@pytest.mark.parametrize(
    ("before", "after", "widens"),
    [
        ([t()], [t(), t(name="u", binding={"parquet": "data/"})], True),
        ([t()], [t(), t(name="u", binding={"parquet": "elsewhere/"})], False),
        ([t()], [t(name="u", owner="north")], True),
        ([OPT_OUT, listed()], [OPT_OUT, listed(FEWER)], True),
        ([OPT_OUT, listed()], [OPT_OUT, listed(description="Opt-outs")], False),
        ([VISIBLE_OPT_OUT, listed(publish=["north"])], [VISIBLE_OPT_OUT, listed()], True),
        ([reader("row.id in lookup.ids"), listed()], [reader("row.id in lookup.ids"), listed(FEWER)], False),
        ([t(expose=CONTACT)], [t(rule("m", "transform", "false", column="private"), expose=CONTACT)], True),
        (
            [TAGGED, policy("b", "row.email"), policy("c", "redact(value)")],
            [TAGGED, policy("b", "row.email"), policy("a", "redact(value)")],
            True,
        ),
        (
            [TAGGED, policy("b", "value == 'vip' ? '' : value")],
            [TAGGED, policy("b", "value == 'vip' ? '' : value"), policy("a", "value + ' '")],
            True,
        ),
        (
            [TAGGED, policy("b", "partial(value, 4)")],
            [TAGGED, policy("b", "partial(value, 4)"), policy("c", "redact(value)")],
            False,
        ),
        ([t(), child(REDACT, NOT_VIP)], [t(REDACT), child(NOT_VIP)], True),
    ],
)
def test_a_change_that_widens_access_by_way_of_another_rule(ws, before, after, widens):
    def folder(name, documents):
        (ws.inputs / name).mkdir()
        for number, document in enumerate(documents):
            ws.file(f"{name}/{number}.json", json.dumps(document))
        return ws.inputs / name

    engine = stipule.Engine(ws.root)
    engine.apply(folder("before", before), yes=True)
    engine.write("t", ws.csv("id,email,private\n1,vip,true\n"))
    assert engine.apply(folder("after", after), dry_run=True, prune=True)["widens"] == widens


def test_a_new_contract_over_rows_that_a_pruned_one_left(ws, first):
    (first / "order_lines.yaml").unlink()
    (first / "orders.yaml").rename(ws.folder / "orders.yaml")
    ws.run("apply", first, "--prune")
    (first / "orders.yaml").write_text((ws.folder / "orders.yaml").read_text().replace("[north, south]", "[]"))
    assert "already stored" in ws.run("apply", first, code=1).out
