"""Registering, compiling and publishing: names, versions and hashes."""

import json

import pytest

from support import ACME, ORDER_IDS, ORDERS, ORDERS_CSV, contract, is_hash, rule, sha256

IDS = "SELECT id FROM t ORDER BY id"


def above(least, **keys):
    return contract({"id": "int64"}, rule("big", "assert", f"row.id > {least}", on_fail="drop"), **keys)


def compiled(ws, document, rows=ORDERS_CSV, *flags):
    return ws.run("compile", ws.document(document), "--schema", ws.csv(rows), "--json", *flags).json


def canonical_hash(document):
    return sha256(json.dumps(document, sort_keys=True, separators=(",", ":"), ensure_ascii=False))


def test_register_and_compile_print_the_same_facts(ws):
    args = [ws.document(ORDERS), "--schema", ws.csv(ORDERS_CSV)]
    info = ws.run("compile", *args, "--json").json
    assert is_hash(info["compilation_hash"])
    assert info == {
        "contract": "sales/orders",
        "version": "1.0.0",
        "owner": "acme",
        "contract_hash": canonical_hash({**ORDERS, "version": "1.0.0"}),
        "compilation_hash": info["compilation_hash"],
        "residency": None,
        "warnings": [],
    }
    assert ws.run("compile", *args).out == f"compiled sales/orders v1.0.0 ({info['compilation_hash'][:16]})\n"
    assert list(ws.root.iterdir()) == []
    assert ws.run("register", *args).out == f"registered sales/orders v1.0.0 ({info['compilation_hash'][:16]})\n"
    assert ws.run("register", *args, "--json").json == info
    assert [path.name for path in ws.root.iterdir()] == ["_peql"]
    assert (ws.root / "_peql/contracts/sales__orders").is_dir()


def test_the_contract_hash_is_over_the_canonical_document(ws):
    text = """
        # Comments, style and the order of keys do not count.
        residency: {jurisdictions: [KE, EU, KE]}
        extensions: {row: {}, ctx: {b: utf8, a: ' string'}}
        expose: [{type: int64, name: id}]
        binding: {partitioned_by: [], parquet: "données/"}
        version: 2
        contract: t
    """
    info = compiled(ws, text)
    residency = {"jurisdictions": ["EU", "KE"], "approved_output_may_leave": False}
    assert info["residency"] == residency
    extensions = {"ctx": {"a": " string", "b": "utf8"}}
    keys = {"version": "2.0.0", "binding": {"parquet": "données/"}, "residency": residency, "extensions": extensions}
    assert info["contract_hash"] == canonical_hash(contract({"id": "int64"}, **keys))


def test_a_childs_hash_is_over_the_flattened_document(ws):
    ws.register(ORDERS, ws.csv(ORDERS_CSV))
    own = rule("low", "admit", "row.id < 3", message="Low ids")
    info = compiled(ws, {"contract": "child", "version": 3, "inherits": "sales/orders", "rules": [own]})
    flat = {**ORDERS, "contract": "child", "version": "3.0.0", "rules": [*ORDERS["rules"], own]}
    assert info["contract_hash"] == canonical_hash(flat)


def test_only_the_compilation_hash_follows_the_row_schema(ws):
    first, same = compiled(ws, ORDERS), compiled(ws, json.dumps(ORDERS), ORDERS_CSV + "5,a,b,1.5\n")
    assert same == first
    narrow = compiled(ws, ORDERS, ORDERS_CSV, "--type", "id=int32")
    assert narrow["contract_hash"] == first["contract_hash"]
    assert narrow["compilation_hash"] != first["compilation_hash"]
    reordered = compiled(ws, {**ORDERS, "rules": ORDERS["rules"][::-1]})
    assert reordered["contract_hash"] != first["contract_hash"]
    assert reordered["compilation_hash"] != first["compilation_hash"]


def test_a_compiled_contract_registers_without_a_sample(ws):
    info = compiled(ws, ORDERS, ORDERS_CSV, "--type", "id=int8", "-o", "orders.compiled")
    assert ws.run("register", ws.document(json.dumps(ORDERS)), "--compiled", "orders.compiled", "--json").json == info
    ws.write("sales/orders", ws.csv(ORDERS_CSV), "--on-violation", "warn")
    assert ws.column(ORDER_IDS, *ACME) == [1, 2, 3]
    ws.fails("write", "sales/orders", "--input", ws.csv(ORDERS_CSV + "300,a,b,1\n"), says=["`300`", "int8"])


def test_a_compiled_child_carries_its_parent(ws):
    ws.register(above(1, name="parent"), ws.csv("id\n1\n"), "--root", "elsewhere")
    child = {"contract": "t", "version": 1, "inherits": "parent"}
    compiled(ws, child, "id\n1\n", "--out", "t.compiled", "--root", "elsewhere")
    ws.run("register", ws.document(child), "--compiled", "t.compiled")
    ws.refuses("write", "t", "--input", ws.csv("id\n1\n"), says="big (1 row)")


def test_a_compiled_file_must_be_whole_and_match_its_document(ws):
    document, path = ws.document(ORDERS), ws.root / "orders.compiled"
    ws.run("compile", document, "--schema", ws.csv(ORDERS_CSV), "-o", path)
    ws.fails("register", ws.document({**ORDERS, "rules": []}), "--compiled", path, says="not compiled from")
    ws.fails("register", document, "--compiled", path, "--type", "id=int8", says="--type")
    ws.fails("compile", document, "--schema", ws.csv(ORDERS_CSV), "-o", document, says="would overwrite")
    text = path.read_text()
    for damaged in (text[:100], text.replace("amount > 0", "amount > 9"), "\0\1\2"):
        path.write_text(damaged)
        ws.fails("register", document, "--compiled", path, says=["orders.compiled", "damaged"])


@pytest.mark.slow
def test_the_highest_version_is_current(ws):
    rows = ws.csv("id\n1\n")
    ascending = [1, "2.0.0-2", "2.0.0-alpha", "2.0.0-rc.2", "2.0.0-rc.10", "2.0.0", "2.9.0", "2.10.0+build.5", "10.0.0"]
    for version in ascending[1:]:
        ws.register(above(0, version=version), rows)
        for lower in ascending[: ascending.index(version)][-2:]:
            assert "would not be served" in ws.register(above(0, version=lower), rows, code=2).err
        assert [each["version"] for each in ws.run("list", "--json").json] == [version]


@pytest.mark.slow
def test_a_new_version_applies_to_rows_already_stored(ws):
    rows = ws.csv("id\n1\n2\n3\n")
    ws.write(above(0), rows)
    ws.register(above(1, version=3), rows)
    assert ws.column(IDS) == [2, 3]
    ws.register(above(9, version=2), rows, code=2)
    assert ws.column(IDS) == [2, 3]
    ws.register(above(2, version="3.0.0"), rows)
    ws.write("t", ws.csv("id\n4\n"), "--append")
    assert ws.column(IDS) == [3, 4]
    (resolution,) = ws.envelope(IDS)["contracts"]
    assert (resolution["version"], resolution["excluded"], resolution["flags_materialised"]) == (
        "3.0.0",
        {"big": 2},
        False,
    )


def test_a_write_by_an_older_file_is_refused(ws):
    rows = ws.csv("id\n1\n")
    ws.register(above(5, version=2), rows)
    assert "unregister t --version 2.0.0" in ws.write(above(0), rows, code=2).err
    assert "big (1 row)" in ws.write("t", rows, code=1).err


def test_stored_flags_outlive_edits_to_other_rules(orders):
    edited = {**ORDERS, "version": 2, "rules": [*ORDERS["rules"], rule("low", "admit", "row.id < 3")]}
    orders.register(edited, orders.inputs / "orders.csv")
    assert orders.column(ORDER_IDS, *ACME) == [1, 2]
    assert orders.envelope(ORDER_IDS, *ACME)["contracts"][0]["flags_materialised"] is True


def test_a_new_parent_changes_a_child_at_once(ws):
    rows = ws.csv("id\n1\n2\n")
    child = {"contract": "t", "version": 1, "inherits": "parent"}
    ws.write(above(0, name="parent"), rows)
    ws.register(child, rows)
    ws.register(above(1, name="parent", version=2), rows)
    assert ws.column(IDS) == [2]
    ws.register(child, rows)
    assert ws.column(IDS) == [2]


def test_pseudonyms_depend_on_the_workspace(ws):
    document = contract({"s": "utf8"}, rule("mask", "transform", "pseudonym(row.s)", column="s"))
    found = []
    for root in ("a", "b", "a"):
        ws.write(document, ws.csv("s\nada\n"), "--root", root)
        found += ws.column("FROM t", "--root", root)
    assert found[0] == found[2]
    assert len({*found, sha256("ada")}) == 3
    assert (ws.root / "a/_peql/secret.json").stat().st_mode & 0o077 == 0


@pytest.mark.slow
def test_names_stay_in_their_folder_and_apart(ws):
    names = [
        "..",
        ".",
        "../../up",
        "/root/ed",
        "a/b",
        "a__b",
        "a_/b",
        "a/_b",
        "a%2Fb",
        "A/b",
        'q"t',
        "a.b",
        "名 前",
        "a\\b",
    ]
    rows = ws.parquet({"id": range(len(names))})
    for i, name in enumerate(names):
        ws.register(contract({"id": "int64"}, rule("one", "admit", f"row.id == {i}"), name=name), rows)
    ws.write("a/b", rows)
    assert [each["name"] for each in ws.run("list", "--json").json] == sorted(names)
    quoted = [name.replace('"', '""') for name in names]
    assert ws.rows("SELECT " + ", ".join(f'(FROM "{name}")' for name in quoted)) == [list(range(len(names)))]
    assert len(list(ws.root.glob("_peql/contracts/*/v1.0.0.json"))) == len(names)
    assert len(list(ws.root.glob("data/t/_peql/manifests/*.json"))) == len(names)
    assert all(path.startswith(("inputs/", "workspace/_peql/", "workspace/data/t/")) for path in ws.snapshot())


@pytest.mark.parametrize("name", ["", "a\nb", "a\0b"])
def test_a_name_that_is_not_text(ws, name):
    ws.fails("register", ws.document(above(0, name=name)), "--schema", ws.csv("id\n1\n"), says="a contract's name")


def test_a_path_is_no_way_to_name_a_contract(orders):
    for name in ("sales__orders", "../contracts/sales__orders", "sales/orders/", "./sales/orders"):
        orders.refuses("publish", name, "--to", "public", says="no contract named")


def sees(ws, tenant, name="sales/orders"):
    return ws.run("describe", name, "--tenant", tenant, code=(0, 1)).code == 0


def test_publish_and_revoke(orders):
    publish = ["publish", "sales/orders", "--to", "globex"]
    assert orders.run(*publish, "--revoke").out == "sales/orders was not shared with globex; it is shared with nobody\n"
    orders.run(*publish)
    assert orders.run(*publish, "--revoke").out == "sales/orders is no longer shared with globex\n"
    assert orders.run(*publish).out == "sales/orders is shared with globex\n"
    assert orders.run(*publish, "--json").json == {"contract": "sales/orders", "shared_with": ["globex"]}
    assert [sees(orders, tenant) for tenant in ("globex", "Globex", "initech", "public", "")] == [True, *[False] * 4]
    expected = [[1, sha256("a@x.io"), 40.0], [3, sha256("c@x.io"), 7.25]]
    assert orders.rows('FROM "sales/orders" ORDER BY id', "--tenant", "globex") == expected
    assert orders.run(*publish, "--revoke", "--json").json["shared_with"] == []
    assert (sees(orders, "globex"), sees(orders, "acme")) == (False, True)
    orders.fails("publish", "sales/orders", "--to", "", says="not empty")


def test_revoking_a_tenant_does_not_override_public(orders):
    orders.run("publish", "sales/orders", "--to", "public")
    assert "still shared with `public`" in orders.run("publish", "sales/orders", "--to", "globex", "--revoke").err
    assert sees(orders, "globex")
    assert orders.column(ORDER_IDS) == []


def test_publication_belongs_to_the_name(orders):
    rows = orders.inputs / "orders.csv"
    orders.run("publish", "sales/orders", "--to", "globex")
    orders.register({**ORDERS, "version": 2}, rows)
    orders.register({"contract": "child", "version": 1, "inherits": "sales/orders"}, rows)
    orders.run("publish", "child", "--to", "initech")
    assert (sees(orders, "globex"), sees(orders, "globex", "child"), sees(orders, "initech")) == (True, False, False)
    assert orders.column("SELECT id FROM child", "--tenant", "initech") == [2]
