"""Policies, tags and derived columns, and what `describe` says of them."""

import json

import pyarrow as pa
import pytest

import stipule
from stipule import Caller, errors
from support import contract, rule

ROWS = pa.table({"id": [1, 2], "email": ["ann@x.io", "bo@y.io"], "pay": [10, 20]})
ANALYST = Caller("ann", "work", "shop")
SUPPORT = Caller("sam", "work", "shop", roles=["support"])
MASK = "'support' in ctx.roles ? value : redact(value)"
NOISE = {
    "id": "noisy",
    "op": "shape",
    "operator": "noise",
    "column": "pay",
    "params": {"sensitivity": 20, "epsilon": 1, "budget": "b"},
}


def policy(*rules, name="pii", owner="shop", **keys):
    return json.dumps(
        {
            "policy": name,
            "owner": owner,
            "rules": list(rules) or [rule("email", "transform", MASK, tag="pii.email")],
            **keys,
        }
    )


def tagged(name="t", *extra, rules=(), **keys):
    document = contract({"id": "int64", "pay": "int64"}, *rules, name=name, **{"owner": "shop", **keys})
    document["expose"] += [{"name": "email", "type": "utf8", "tags": ["pii.email"]}, *extra]
    return json.dumps(document)


def derived(expr, kind="utf8"):
    return {"name": "copy", "type": kind, "expr": expr}


def column(engine, caller, name="email", table="t"):
    return engine.query(f"SELECT {name} FROM {table} ORDER BY id", caller)[name].to_pylist()


@pytest.fixture
def engine(tmp_path):
    engine = stipule.Engine(tmp_path, cache=True)
    engine.register(policy())
    engine.write(engine.register(tagged()), ROWS)
    return engine


def test_a_new_version_reaches_every_contract_at_once(engine, tmp_path):
    engine.register(tagged("u"))
    engine.register(json.dumps({"contract": "child", "version": 1, "inherits": "t"}))
    tables = ["t", "u", "child"]
    assert [column(engine, ANALYST, table=name) for name in tables] == [["***", "***"]] * 3
    assert column(engine, SUPPORT) == ROWS["email"].to_pylist()
    report = stipule.Engine(tmp_path).register_policy(
        policy(rule("email", "transform", "partial(value, 4)", tag="pii.email"))
    )
    assert (report["contracts"], len(report["widened"])) == (sorted(tables), 3)
    assert [column(engine, ANALYST, table=name) for name in tables] == [["***x.io", "***y.io"]] * 3


def test_a_policy_admits_by_a_hidden_column_and_a_lookup(engine):
    engine.register(json.dumps(contract({"pay": "int64"}, name="bands", owner="shop", binding={"parquet": "bands/"})))
    engine.write("bands", pa.table({"pay": [20]}))
    engine.register(
        policy(
            rule("band", "admit", "value in lookup.bands", tag="pay"),
            name="pay",
            lookups={"bands": {"from": "bands", "value": "pay"}},
        )
    )
    document = contract({"id": "int64"}, owner="shop") | {
        "columns": {"pay": {"type": "int64", "tags": ["pay"]}, "email": "utf8"}
    }
    engine.register(json.dumps(document))
    assert column(engine, ANALYST, "id") == [2]


def test_a_tag_needs_a_policy_of_its_own_owner(engine):
    for document in (tagged(owner="rival"), tagged().replace("pii.email", "pii.emial")):
        with pytest.raises(errors.CompileError, match="no policy of"):
            engine.register(document)
    engine.register(policy(rule("email", "transform", "value", tag="pii.email"), owner="rival"))
    assert column(engine, ANALYST) == ["***", "***"]


@pytest.mark.parametrize(
    "change",
    [
        rule("other", "transform", "null", tag="pii.phone"),
        rule("email", "transform", "value + 1", tag="pii.email"),
        None,
    ],
)
def test_a_change_that_a_contract_cannot_follow_changes_nothing(engine, change):
    with pytest.raises(errors.CompileError, match="`t` could not follow"):
        engine.register(policy(change)) if change else engine.unregister_policy("pii")
    assert (column(engine, ANALYST), engine.policy("pii")["document"]) == (["***", "***"], policy())


def test_a_contracts_own_transform_cannot_undo_a_policy(engine):
    engine.register(tagged(rules=[rule("own", "transform", "row.email + '!'", column="email")]))
    assert (column(engine, ANALYST)[0], column(engine, SUPPORT)[0]) == ("***", "ann@x.io!")


def test_a_derived_column_reads_the_masked_value(engine):
    engine.register(tagged("t", derived("row.email + '.'")))
    assert (column(engine, ANALYST, "copy")[0], column(engine, SUPPORT, "copy")[0]) == ("***.", "ann@x.io.")
    renamed = contract({"id": "int64", "pay": "int64"}, owner="shop") | {
        "columns": {"email": {"type": "utf8", "tags": ["pii.email"]}}
    }
    renamed["expose"].append(derived("row.email"))
    engine.register(json.dumps(renamed))
    assert column(engine, ANALYST, "copy") == ["***", "***"]


@pytest.mark.parametrize(
    ("document", "says"),
    [
        (tagged("t", derived("row.pay * 1000", "int64"), rules=[NOISE]), "without the noise"),
        (
            tagged(
                "t",
                derived("row.other.e"),
                extensions={"row": {"e": "utf8"}},
                enrich=[{"field": "e", "expr": "row.email"}],
            ),
            "through an enricher",
        ),
    ],
)
def test_a_derived_column_cannot_get_round_a_mask_or_noise(engine, document, says):
    with pytest.raises(errors.CompileError, match=says):
        engine.register(document)


def test_a_child_cannot_mask_a_column_and_show_what_its_parent_derived_from_it(engine):
    engine.register(tagged("t", derived("row.pay", "int64")))
    child = {
        "contract": "child",
        "version": 1,
        "inherits": "t",
        "rules": [rule("hide", "transform", "null", column="pay")],
    }
    with pytest.raises(errors.CompileError, match="derived from the value that this masks"):
        engine.register(json.dumps(child))


def test_a_transform_that_copies_a_masked_column_is_warned_of(engine):
    copying = tagged(rules=[rule("leak", "transform", "size(row.email)", column="pay")])
    assert "masked-column-read" in [each["code"] for each in engine.compile(copying).info["warnings"]]


def test_describe_gives_this_callers_masks_and_shapes(engine):
    engine.register(tagged("t", derived("row.email"), rules=[NOISE | {"unless": "'support' in ctx.roles"}]))

    def told(caller):
        found = engine.description("t", caller)
        assert "7 / 2 is 3" in found["sql"]
        return [each["name"] for each in found["columns"] if each["masked"]], [each["id"] for each in found["shapes"]]

    assert (told(ANALYST), told(SUPPORT)) == ((["email", "copy"], ["noisy"]), ([], []))


def test_diff_follows_policies(engine):
    laxer = policy(rule("email", "transform", "value", tag="pii.email"))
    assert stipule.diff_contracts(stipule.Registered("pii"), laxer, engine=engine)["widens"]
    assert stipule.diff_contracts(policy(), policy())["changes"] == []
    same = stipule.Registered("t")
    diff = stipule.diff_contracts(same, same, engine=engine, new_policies=[laxer], data=ROWS, callers=[ANALYST])
    assert diff["callers"][0]["cells"]["gained"] == 2
    assert stipule.diff_contracts(same, tagged().replace('"pii.email"', ""), engine=engine)["widens"]
    assert (
        engine.try_contract(tagged(), ROWS, [ANALYST], policies=[laxer])["callers"][0]["preview"][0]["email"]
        == "ann@x.io"
    )
    assert column(engine, ANALYST) == ["***", "***"]


def test_diff_sees_a_struct_field_and_a_derived_column_change():
    rows = pa.table({"id": [1], "home": [{"city": "Cork", "street": "1 Quay"}]})

    def version(fields, expr):
        document = contract({"home": f"struct<{fields}>"})
        return json.dumps(document | {"expose": [*document["expose"], derived(expr)]})

    before, after = version("city: utf8", "row.home.city"), version("city: utf8, street: utf8", "row.home.street")
    diff = stipule.diff_contracts(before, after, data=rows, callers=[ANALYST])
    assert sum(each["widens"] for each in diff["changes"]) == 2
    assert diff["callers"][0]["cells"] == {"gained": 1, "lost": 0, "changed": 1}


def test_the_commands(ws):
    assert (
        ws.run("register", ws.document(policy(version=2))).out
        == "registered the policy pii v2.0.0 of shop, for no contract\n"
    )
    ws.run("register", ws.document(tagged(publish=["north"])))
    assert ws.run("policy", "list").out == "pii v2.0.0 of shop, for t; tags pii.email\n"
    assert policy(version=2) in ws.run("policy", "show", "pii").out
    assert "(masked)" in ws.run("describe", "t", "--tenant", "north").out
    ws.fails("policy", "unregister", "pii", says="`t` could not follow")
    ws.run("unregister", "t")
    ws.run("policy", "unregister", "pii")
    assert ws.run("policy", "list", "--json").json == []
    assert {"register_policy", "unregister_policy"} <= {line["action"] for line in ws.audit()}


def test_a_revocation_outlasts_a_document_that_publishes(ws):
    document = ws.document(contract({"id": "int64"}, owner="shop", publish=["north", "south"]))
    ws.run("register", document)
    ws.run("publish", "t", "--to", "south", "--revoke")
    assert "south" in ws.run("register", document).err
    assert ws.run("list", "--json").json[0]["shared_with"] == ["north"]


@pytest.mark.parametrize("exposed", [[], [{"name": "home", "type": "struct<city: utf8>"}]])
def test_a_childs_tag_masks_a_field_that_only_its_derived_column_shows(engine, exposed):
    home = "struct<street: utf8, city: utf8>"
    engine.register(
        json.dumps(contract({"id": "int64", "home": home}, name="u", owner="shop", binding={"parquet": "u/"}))
    )
    engine.write("u", pa.table({"id": [1], "home": [{"street": "SECRET", "city": "Cork"}]}))
    child = {
        "contract": "child",
        "version": 1,
        "inherits": "u",
        "columns": {"home": {"type": home, "tags": {"street": ["pii.email"]}}},
    }
    engine.register(
        json.dumps(child | {"expose": [{"name": "id", "type": "int64"}, *exposed, derived("row.home.street")]})
    )
    assert column(engine, ANALYST, "copy", "child") == ["***"]


def test_a_child_derives_nothing_past_its_parents_narrow_type(engine):
    engine.register(json.dumps(contract({"at": "timestamp[s]"}, name="u", binding={"parquet": "u/"})))
    with pytest.raises(errors.CompileError, match="than its parent shows"):
        engine.register(
            json.dumps({"contract": "child", "version": 1, "inherits": "u", "expose": [derived("row.at", "timestamp")]})
        )


@pytest.mark.parametrize("expr", ["lookup.all[0]", "lookup.all.filter(each, true)[0]"])
def test_no_column_shows_a_lookups_values(engine, expr):
    with pytest.raises(errors.CompileError, match="cannot show a lookup's values"):
        engine.register(tagged("u", derived(expr), lookups={"all": {"from": "t", "value": "email"}}))


def test_another_owners_child_with_a_policy_of_the_same_name_blocks_no_change(engine):
    engine.register(policy(owner="north"))
    tags = {"email": {"type": "utf8", "tags": ["pii.email"]}}
    engine.register(json.dumps({"contract": "child", "version": 1, "owner": "north", "inherits": "t", "columns": tags}))
    engine.register(policy(rule("email", "transform", "'gone'", tag="pii.email")))
    assert column(engine, Caller("sam", "work", "north", roles=["support"]), table="child") == ["gone", "gone"]
