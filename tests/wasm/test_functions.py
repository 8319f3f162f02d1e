"""WebAssembly functions, in modules that are built here from text."""

import json
import subprocess

import pyarrow as pa
import pytest

from support import REPO, contract, rule, sha256

# Gives its first argument back: a column in is a column out, after a status byte that takes the place of a zero.
MODULE = """(module {imports}
  (memory (export "memory") {pages})
  (global $calls (mut i32) (i32.const 0))
  (data (i32.const 0) "\\01it saw SECRET")
  (func (export "parcel_abi_version") (result i32) (i32.const {abi}))
  (func (export "parcel_alloc") (param i32) (result i32) (i32.const {pointer}))
  (func (export "parcel_free") (param i32 i32))
  (func $deeper (call $deeper))
  (func (export "parcel_fn_f") (param $in i32) (param $size i32) (result i64)
    (local $rows i32) (local $values i32) (local $at i32)
    (local.set $rows (i32.load (local.get $in)))
    (local.set $values (i32.add (i32.const 73) (i32.shr_u (i32.add (local.get $rows) (i32.const 7)) (i32.const 3))))
    {body}
    (i64.or (i64.shl (i64.const 71) (i64.const 32)) (i64.extend_i32_u (i32.sub (local.get $size) (i32.const 7))))))
"""
# Runs `{}` if any byte of the values is TRIGGER, which none is in the trial at registration.
ON_TRIGGER = """(local.set $at (local.get $values))
    (loop $scan
      (if (i32.eq (i32.load8_u (local.get $at)) (i32.const 0xA7)) (then {}))
      (local.set $at (i32.add (local.get $at) (i32.const 1)))
      (br_if $scan (i32.lt_u (local.get $at) (i32.add (local.get $in) (local.get $size)))))"""
TRIGGER = 0xA7
FAULTS = {
    "fuel": "(loop $again (br $again))",
    "unreachable": "unreachable",
    "stack": "(call $deeper)",
    "out of bounds": "(drop (i32.load (i32.const -1)))",
    "wasm trap": "(if (i32.lt_s (memory.grow (i32.const 1024)) (i32.const 0)) (then unreachable))",
    "it saw SECRET": "(return (i64.const 14))",
    "neither 0 nor 1": "(i32.store8 (i32.const 71) (i32.const 2))",
    "not tagged as int": "(i32.store8 (i32.const 72) (i32.const 4))",
    "too short": "(local.set $size (i32.sub (local.get $size) (i32.const 1))) (local.set $at (i32.const 99999))",
    "outside its memory": "(return (i64.const -1))",
}
OWN = rule("own", "admit", "row.shop == ctx.purpose")
OWNER = ("--tenant", "acme")
MINE = (*OWNER, "--purpose", "a")


def module(ws, body="", imports="", pages=200, abi=1, pointer=64):
    text = ws.file("f.wat", MODULE.format(body=body, imports=imports, pages=pages, abi=abi, pointer=pointer))
    subprocess.run(["wat2wasm", text, "-o", text.with_suffix(".wasm")], check=True)
    return text.with_suffix(".wasm")


def register_words(ws, path, signature="(int) -> int", owner="acme", **manifest):
    document = ws.document({"name": "f", "version": 1, "signatures": [signature], **manifest})
    return "function", "register", path, "--manifest", document, "--owner", owner


def register(ws, body="", **options):
    return ws.run(*register_words(ws, module(ws, body), **options))


def table(*rules, columns=None, **keys):
    return contract(columns or {"n": "int64"}, *rules, **{"owner": "acme", **keys})


def always(number):
    return f"(i64.store (local.get $values) (i64.const {number}))"


def test_the_example(ws):
    folder = REPO / "examples" / "functions"
    ws.run("function", "register", folder / "luhn.wat", "--manifest", folder / "luhn.yaml", "--owner", "acme")
    cards = [str(4_000_000_000_000_000 + i) for i in range(5000)] + ["", "12x", None]
    real = rule("real", "assert", "passes_luhn(row.card)", on_fail="drop")
    ws.write(table(real, columns={"card": "utf8"}), ws.parquet({"card": cards}), "--on-violation", "warn")

    def passes(card):
        return sum(sum(divmod(int(digit) << place % 2, 10)) for place, digit in enumerate(reversed(card))) % 10 == 0

    for flags in ([], ["--no-stored"]):
        assert ws.column("FROM t", *OWNER, *flags) == list(filter(passes, cards[:5000]))


def test_registering_and_listing(ws):
    path = module(ws)
    manifest = {"name": "f", "version": 2, "signatures": ["(int) -> int"], "deterministic": True, "cost": "moderate"}
    facts = {"impl": "wasm:" + sha256(path.read_bytes()), "owner": "acme", "manifest": manifest}
    pin = sha256(json.dumps(facts, sort_keys=True, separators=(",", ":")))
    assert ws.run(*register_words(ws, path, version=2)).out == f"registered f v2 for acme ({pin[:16]})\n"
    assert ws.run("function", "list").out.split() == ["f", "v2", "(int)", "->", "int", "owner", "acme", pin[:16]]
    assert ws.audit()[-1]["function"] == f"f@2#{pin}"


@pytest.mark.parametrize(
    ("name", "kind", "values"),
    [
        ("int", "int64", [-(2**63), None, 7]),
        ("uint", "uint64", [2**64 - 1, None, 0]),
        ("double", "float64", [1.5, None, -1e300]),
        ("bool", "bool", [True, None, False] * 3000),
        ("string", "utf8", ["é" * 2000, None, ""] * 2000),
        ("bytes", "binary", [b"\x00\xff", None, b""]),
    ],
)
def test_each_type_crosses_whole(ws, name, kind, values):
    register(ws, signature=f"({name}) -> {name}")
    rows = pa.table({"n": pa.array(values, pa.uint64() if name == "uint" else None)})
    ws.write(table(rule("same", "transform", "f(row.n)", column="n"), columns={"n": kind}), ws.parquet(rows))
    assert ws.table("FROM t", *OWNER) == rows


@pytest.mark.parametrize(
    ("parts", "manifest", "says"),
    [
        ({"imports": '(import "wasi" "exit" (func))'}, {}, "can have no imports"),
        ({"abi": 2}, {}, "ABI version 2"),
        ({"pages": 1025}, {}, "memory"),
        ({"pointer": -1}, {}, "outside its memory"),
        ({"body": "(loop $again (br $again))"}, {}, "fuel"),
        ({"body": "(i32.store8 (i32.const 73) (i32.const 15))"}, {}, "a null for a null"),
        ({}, {"name": "g"}, "does not export `parcel_fn_g`"),
        ({}, {"name": "size"}, "built-in"),
        ({}, {"signature": "(int) -> string"}, "not tagged as string"),
        ({}, {"signature": "(date) -> int"}, "exactly one signature"),
        ({}, {"version": "1.2"}, "whole number"),
        ({}, {"cots": "cheap"}, "did you mean `cost`"),
        ({}, {"owner": ""}, "tenant"),
    ],
)
def test_what_registration_refuses(ws, parts, manifest, says):
    ws.fails(*register_words(ws, module(ws, **parts), **manifest), says=says)


@pytest.mark.parametrize("content", [b"", b"\x00asm\x01\x00\x00\x00\xff", b"\xff\xfe", b"(module)"])
def test_a_file_that_is_no_such_module(ws, content):
    ws.fails(*register_words(ws, ws.file("f.wasm", content)), says="module")


@pytest.mark.parametrize("says", FAULTS)
@pytest.mark.slow
def test_a_fault_fails_a_write_and_never_tells_of_a_hidden_row(ws, says):
    register(ws, ON_TRIGGER.format(FAULTS[says]))
    rows = ws.csv(f"n,shop\n1,a\n{TRIGGER},b\n2,a\n")
    checked = ws.document(table(rule("sane", "assert", "f(row.n) > 0", on_fail="drop")))
    assert says in ws.run("write", checked, "--input", rows, code=2).err

    ws.write(table(OWN, rule("mask", "transform", "f(row.n)", column="n")), rows)
    assert ws.column("FROM t WHERE n > 0", *MINE) == [1, 2]
    failure = ws.run("query", "FROM t", *OWNER, "--purpose", "b", code=2).err
    assert "the function `f` failed" in failure
    assert "SECRET" not in failure

    for op, keys in [("admit", {}), ("assert", {"on_fail": "drop"})]:
        ws.register(table(rule("sane", op, "f(row.n) > 0", **keys)), rows)
        assert ws.column("FROM t", *OWNER) == [1, 2]


@pytest.mark.parametrize(
    ("body", "says"),
    [
        ("(i32.store (local.get $values) (i32.const 1))", "first offset"),
        ("(i32.store offset=4 (local.get $values) (i32.const -1))", "too short"),
        ("(i32.store offset=8 (local.get $values) (i32.const 0))", "backwards"),
        ("(i32.store8 offset=20 (local.get $values) (i32.const 255))", "not UTF-8"),
    ],
)
def test_text_that_lies(ws, body, says):
    ws.fails(*register_words(ws, module(ws, body), signature="(string) -> string"), says=says)


def test_a_loop_that_costs_little_fuel_is_stopped_too(ws):
    body = "(loop $again (memory.fill (i32.const 999) (i32.const 0) (i32.const 60000000)) (br $again))"
    ws.fails(*register_words(ws, module(ws, body, pages=1000)), says="wasm trap")


def test_a_function_is_given_no_hidden_row_and_keeps_nothing(ws):
    # The first row gets the last one's value, plus the number of calls so far.
    register(
        ws,
        """(i64.store (local.get $values) (i64.add (i64.extend_i32_u (global.get $calls))
             (i64.load (i32.sub (i32.add (local.get $in) (local.get $size)) (i32.const 8)))))
           (global.set $calls (i32.add (global.get $calls) (i32.const 1)))""",
    )
    rows = ws.parquet({"n": [1] + [666] * 5000 + [2, 666], "shop": ["a"] + ["b"] * 5000 + ["a", "b"]})
    mask = rule("mask", "transform", "hash_sha256(string(f(row.n)))", column="n")
    ws.write(
        table(rule("first", "admit", "f(row.n) < 9 && row.shop == ctx.purpose"), mask, columns={"n": "utf8"}), rows
    )
    for sql in ("FROM t", "FROM t WHERE n > '0' ORDER BY n DESC LIMIT 5"):
        assert sorted(ws.column(sql, *MINE)) in ([sha256("1"), sha256("2")], [sha256("2")] * 2)


@pytest.mark.slow
def test_a_contract_keeps_the_version_that_it_was_compiled_with(ws):
    rows, document = ws.csv("n\n1\n"), table(rule("mask", "transform", "f(row.n)", column="n"))
    register(ws, always(10))
    ws.write(document, rows)
    register(ws, always(20))
    register(ws, always(30), version=2)
    register(ws, always(40), owner="rival")
    child = {"contract": "child", "version": 1, "inherits": "t", "owner": "rival"}
    ws.register(child, rows)
    assert (ws.column("FROM t", *OWNER), ws.column("FROM child", "--tenant", "rival")) == ([10], [10])
    assert "calls another version of the function `f`" in ws.register(document, rows).err
    assert (ws.column("FROM t", *OWNER), ws.column("FROM child", "--tenant", "rival")) == ([30], [30])

    for stored in (ws.root / "_peql/functions").glob("*.wasm"):
        stored.write_bytes(module(ws, always(50)).read_bytes())
    ws.fails("query", "SELECT count(*) FROM t", *OWNER, says="does not match its hash")
    (ws.root / "_peql/functions/index.json").unlink()
    ws.fails("query", "SELECT count(*) FROM t", *OWNER, says="`f` v2")


@pytest.mark.parametrize(
    ("document", "says"),
    [
        (table(rule("r", "admit", "f(row.n) > 0"), owner="rival"), "UnknownFunction"),
        (contract({"n": "int64"}, rule("r", "admit", "f(row.n) > 0")), "UnknownFunction"),
        (table(rule("r", "admit", "f('1') > 0")), "there is f(int) -> int"),
        (table(rule("r", "assert", "f(row.n) > 0", on_fail="drop")), "NonDeterministic"),
        (table(rule("r", "guarantee", "f(dataset.row_count) > 0", on_fail="deny")), "NonDeterministic"),
    ],
)
def test_who_may_call_it(ws, document, says):
    register(ws, deterministic=False)
    ws.fails("register", ws.document(document), "--schema", ws.csv("n\n1\n"), says=says)


@pytest.mark.slow
def test_rules_on_the_caller_and_the_dataset_call_it_too(ws):
    register(ws)
    rules = (
        rule("high", "decide", "f(ctx.clearance) > 2"),
        rule("some", "guarantee", "f(dataset.row_count) == 1", on_fail="deny"),
    )
    ws.write(table(*rules), ws.csv("n\n1\n"))
    assert ws.column("FROM t", *OWNER, "--clearance", "3") == [1]
    ws.refuses("query", "FROM t", *OWNER, says="rule `high`")
    ws.refuses("query", "SELECT stipule_call(1, 'x', 0)", says="is refused")
