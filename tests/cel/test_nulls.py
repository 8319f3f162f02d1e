"""Null has one meaning in rules, `delete --where` and packages, and a contract of format 1 keeps its own."""

import json
import random

import pytest
import yaml

import stipule
from support import contract, rule
from support.nulls import ROWS, as_format_1, contracts_as_format_1, random_expr, table

SEEDS = range(6)
CALLER = stipule.Caller("ada", "work", "acme", clearance=1)
OF_CALLER = [row | {"ctx.clearance": 1} for row in ROWS]
FORMATS = pytest.mark.parametrize("format_1", [False, True], ids=["registered now", "migrated"])


def engine_with(root, document, rows, format_1):
    stipule.Engine(root).register(yaml.safe_dump(document, width=10**6), rows.schema)
    if format_1:
        contracts_as_format_1(root)
    return stipule.Engine(root)


@FORMATS
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.slow
def test_transforms_enrichers_and_aggregates_follow_the_model(tmp_path, seed, format_1):
    rng = random.Random(seed)
    kinds = {f"o{i}": rng.choice(["bool", "int64"]) for i in range(40)}
    exprs = {name: random_expr(rng, kind.removesuffix("64"), names=("ctx.clearance",)) for name, kind in kinds.items()}
    enriched, summed = random_expr(rng, "int"), random_expr(rng, "int")
    document = contract(
        {"id": "int64", "e": "int64", **kinds},
        *(rule(name, "transform", str(expr), column=name) for name, expr in exprs.items()),
        rule("e", "transform", "row.other.e", column="e"),
        extensions={"row": {"e": "int64"}, "dataset": {"total": "int64"}},
        enrich=[{"field": "e", "expr": str(enriched)}],
        dataset_other=[{"field": "total", "expr": f"sum({summed})"}],
    )
    rows = table(**{name: range(len(ROWS)) for name in ["e", *kinds]})
    engine = engine_with(tmp_path, document, rows, format_1)
    engine.write("t", rows)
    found = engine.query("FROM t ORDER BY id", CALLER).to_pydict()
    for name, expr in (exprs | {"e": enriched}).items():
        assert found[name] == [expr.transformed(row, format_1) for row in OF_CALLER], str(expr)
    terms = [value for row in ROWS if (value := summed.transformed(row, format_1)) is not None]
    assert engine.validate("t")["stats"]["other__total"] == (sum(terms) if terms else None), str(summed)


@FORMATS
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.slow
def test_asserts_follow_the_model(tmp_path, seed, format_1):
    rng = random.Random(seed)
    checks = {f"c{i}": (random_expr(rng, "bool"), rng.choice(["fail", "pass", "pass"])) for i in range(60)}
    rules = [rule(name, "assert", str(expr), on_fail="drop", on_null=mode) for name, (expr, mode) in checks.items()]
    engine = engine_with(tmp_path, contract({"id": "int64"}, *rules), table(), format_1)
    excluded = engine.write("t", table(), on_violation="exclude")["excluded"].to_pylist()
    for name, (expr, mode) in checks.items():
        failing = [i for i, row in enumerate(ROWS) if not expr.passes(row, mode, format_1)]
        assert [row["id"] for row in excluded if name in row["_violations"]] == failing, (str(expr), mode)


@FORMATS
@pytest.mark.slow
def test_admits_follow_the_model(tmp_path, format_1):
    rng = random.Random(0)
    exprs = [random_expr(rng, "bool", names=("ctx.clearance",)) for _ in range(30)]
    chosen = [rule(f"r{i}", "admit", f"ctx.id != '{i}' || {expr}") for i, expr in enumerate(exprs)]
    for i, (admit, expr) in enumerate(zip(chosen, exprs, strict=True)):
        engine = engine_with(tmp_path / str(i), contract({"id": "int64"}, admit), table(), format_1)
        engine.write("t", table())
        found = engine.query("FROM t ORDER BY id", stipule.Caller(str(i), "work", "acme", clearance=1))
        assert found["id"].to_pylist() == [n for n, row in enumerate(OF_CALLER) if expr.passes(row, "fail", format_1)]


@pytest.mark.slow
def test_delete_follows_the_model(ws):
    rng = random.Random(0)
    ws.write(contract({"id": "int64"}), ws.parquet(table()))
    for expr in (random_expr(rng, "bool") for _ in range(15)):
        report = ws.run("delete", "t", "--where", str(expr), "--dry-run", "--json").json
        assert report["rows_deleted"] == sum(expr.passes(row) for row in ROWS), str(expr)


def test_a_package_rule_is_an_assert_that_a_null_passes(ws):
    rng = random.Random(0)
    exprs = [expr for _ in range(150) if "row.l" not in str(expr := random_expr(rng, "bool"))]
    ws.parquet(table().drop_columns("l"), "package/t.parquet")
    fields = {"id": "integer", "a": "integer", "b": "integer", "p": "boolean"}
    schema = {
        "fields": [{"name": name, "type": kind} for name, kind in fields.items()],
        "stipule:rules": [{"id": f"r{i}", "expr": str(expr)} for i, expr in enumerate(exprs)],
    }
    descriptor = {"name": "p", "resources": [{"name": "t", "path": "t.parquet", "schema": schema}]}
    (ws.root / "package" / "datapackage.json").write_text(json.dumps(descriptor))
    report = ws.run("package", "validate", "package", "--json", code=1).json
    found = {each["code"]: each["count"] for each in report["metadata"]["counts"]}
    for i, expr in enumerate(exprs):
        assert found.get(f"quality.r{i}", 0) == sum(not expr.passes(row, "pass") for row in ROWS), str(expr)


# Migration

COLUMNS = {"id": "int64", "email": "utf8"}
OWN = rule("own", "admit", "ctx.tenant == 'acme' || row.org == ctx.tenant")
MASK = rule("mask", "transform", "ctx.tenant == 'acme' || row.org == ctx.tenant ? row.email : '***'", column="email")
CSV = "id,org,email\n1,globex,a@x.io\n2,,b@x.io\n"


def ids(ws, name="t"):
    return ws.column(f"SELECT id FROM {name} ORDER BY id", "--tenant", "acme")


def named(ws):
    return [each["name"] for each in ws.run("list", "--json").json if "migrated" in str(each.get("notes"))]


def child(name, **keys):
    return {"contract": name, "version": 1, "inherits": "t", **keys}


def upgraded(ws, *documents):
    """A workspace with these contracts in format 1, and their rows."""
    rows = ws.csv(CSV)
    for document in documents:
        ws.register(document, rows)
    contracts_as_format_1(ws.root)
    ws.write("t", rows, "--on-violation", "warn")
    return rows


def test_no_row_is_shown_until_the_contract_is_registered_again(ws):
    document = contract(COLUMNS, OWN)
    rows = upgraded(ws, document)
    assert (ids(ws), named(ws)) == ([1], ["t"])
    assert "migrated" in ws.run("list").err
    shown = yaml.safe_load(ws.run("show", "t", "--json").json["document"])
    assert shown == contract(COLUMNS, OWN | {"expr": f"has(row.org) && ({OWN['expr']})"})
    ws.run("diff", "t", ws.document(document), code=3)
    ws.register(document, rows)
    assert (ids(ws), named(ws)) == ([1, 2], [])


@pytest.mark.parametrize("flags", [[], ["--append"]])
@pytest.mark.slow
def test_a_write_of_the_same_document_keeps_the_migrated_rules(ws, flags):
    document = contract(COLUMNS, OWN)
    rows = upgraded(ws, document)
    for text in (yaml.safe_dump(document), "# Another layout.\n" + json.dumps(document)):
        ws.run("write", ws.document(text), "--input", rows, *flags)
        assert (set(ids(ws)), named(ws)) == ({1}, ["t"])
    ws.write(document | {"version": 2}, rows)
    assert (ids(ws), named(ws)) == ([1, 2], [])


@pytest.mark.slow
def test_children_keep_an_ancestors_migrated_rules_until_it_is_registered_again(ws):
    document = contract(COLUMNS, OWN)
    rows = upgraded(ws, document, child("old"), child("own", rules=[OWN | {"id": "again"}]))
    ws.register(child("new"), rows)
    ws.register(child("old"), rows)
    assert [ids(ws, name) for name in ("old", "new", "own")] == [[1], [1], [1]]
    assert named(ws) == ["new", "old", "own", "t"]
    ws.register(document, rows, "--cascade")
    assert [ids(ws, name) for name in ("old", "new", "own")] == [[1, 2], [1, 2], [1]]
    assert named(ws) == ["own"]


def test_registering_the_migrated_rules_keeps_them_and_ends_the_note(ws):
    rows = upgraded(ws, contract(COLUMNS, OWN), child("c"))
    ws.register(ws.run("show", "t", "--json").json["document"], rows, "--cascade")
    assert (ids(ws), ids(ws, "c"), named(ws)) == ([1], [1], [])


def test_a_child_may_restate_an_enricher_that_was_migrated(ws):
    fields = {"extensions": {"row": {"ok": "bool"}}, "enrich": [{"field": "ok", "expr": "row.id > 0 || row.org != ''"}]}
    document = contract(COLUMNS, rule("ok", "admit", "row.other.ok"), **fields)
    rows = upgraded(ws, document, child("old", **fields))
    ws.register(child("new", **fields), rows)
    assert (ids(ws, "old"), ids(ws, "new")) == ([1], [1])
    ws.register(document, rows, "--cascade")
    assert (ids(ws, "old"), ids(ws, "new")) == ([1, 2], [1, 2])


def test_a_compiled_file_is_migrated(ws):
    document, rows, compiled = ws.document(contract(COLUMNS, MASK)), ws.csv(CSV), ws.inputs / "t.compiled"
    ws.run("compile", document, "--schema", rows, "-o", compiled)
    as_format_1(compiled)
    ws.run("register", document, "--compiled", compiled)
    ws.write("t", rows)
    assert (ws.column("SELECT email FROM t ORDER BY id", "--tenant", "acme"), named(ws)) == (["a@x.io", None], ["t"])


def test_loading_changes_no_stored_contract(ws):
    upgraded(ws, contract(COLUMNS, OWN))
    before = ws.snapshot()
    assert (ids(ws), named(ws)) == ([1], ["t"])
    assert ws.snapshot() == before


@pytest.mark.parametrize(
    "unchanged",
    [
        rule("r", "admit", "row.org == ctx.tenant && row.id > 0"),
        rule("r", "admit", "has(row.org) || has(row.email)"),
        rule("r", "admit", "row.org == 'a' || row.org == ctx.tenant"),
        rule("r", "assert", "row.id >= 0 && row.id <= 9", on_fail="drop", on_null="pass"),
        rule("r", "assert", "row.org in ['globex'] || size(row.email) > 1", on_fail="drop", on_null="pass"),
        rule("r", "transform", "ctx.tenant == 'acme' ? row.email : pseudonym(row.email)", column="email"),
        rule("r", "transform", "ctx.tenant == 'acme' ? row.email : null", column="email"),
    ],
    ids=lambda each: each["expr"],
)
def test_a_contract_whose_meaning_stays_is_left_as_it_is(ws, unchanged):
    text = "# Mine.\n" + yaml.safe_dump(contract(COLUMNS, unchanged))
    upgraded(ws, text)
    assert (ws.run("show", "t", "--json").json["document"], named(ws)) == (text, [])


def test_the_rest_of_a_migrated_document_is_kept(ws):
    text = """
contract: t
version: 1
description: "1: \\t\\u0085 'é' # 😀"
binding: {parquet: data/t/}
expose:
  - {name: id, type: int64, description: 007}
  - name: email
    type: utf8
    description: |
      Two
      lines
rules:
  - id: own
    op: admit
    message: "true"
    expr: &own |
      ctx.tenant == 'acme' || // The owner.
        row.`org` == "a\\\\b" // No one.
  - {id: same, op: admit, expr: *own}
  - {id: few, op: shape, operator: suppress, params: {k: 1, aggregates_only: false}}
  - {id: blur, op: shape, operator: noise, column: id, unless: "true",
     params: {sensitivity: 1e3, epsilon: 0.5, budget: "12"}}
"""
    upgraded(ws, text)
    shown, written = yaml.safe_load(ws.run("show", "t", "--json").json["document"]), yaml.safe_load(text)
    for before, after in zip(written["rules"][:2], shown["rules"], strict=False):
        before["expr"] = "has(row.`org`) && (" + before["expr"].removesuffix(" // No one.\n") + ")"
        assert after == before
    assert (shown, ids(ws)) == (written, [1])
