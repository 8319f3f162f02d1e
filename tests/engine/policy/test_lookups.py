"""Rules that read other tables."""

import json

import pyarrow as pa
import pytest

import stipule
from stipule import Caller, errors
from support import contract, rule

ORDER_IDS = "SELECT id FROM orders ORDER BY id"
ORDERS = {"id": [1, 2, 3, 4], "region": ["emea", "apac", "emea", None]}
ACCESS = {"user": ["ana", "raj", "raj", "eve", None], "region": ["emea", "emea", "apac", None, "apac"]}
REGIONS = {"from": "access", "where": "row.user == ctx.id", "value": "region"}
BY_REGION = rule("by_region", "admit", "row.region in lookup.regions")


def owned(name, columns, *rules, **keys):
    return contract(columns, *rules, name=name, **{"owner": "shop", "binding": {"parquet": f"data/{name}/"}, **keys})


def access_contract(*rules, **keys):
    return owned("access", {"user": "utf8", "region": "utf8"}, *rules, **keys)


def orders_contract(*rules, regions=REGIONS, **keys):
    columns = {"id": "int64", "region": "utf8"}
    return owned("orders", columns, *(rules or [BY_REGION]), lookups={"regions": regions}, publish=["north"], **keys)


def lines_contract():
    through = {"orders": {"from": "orders", "visible": True, "value": "id"}}
    return owned(
        "lines",
        {"id": "int64"},
        rule("own", "admit", "row.id in lookup.orders"),
        lookups=through,
        publish=["north", "south"],
    )


def analyst(name, **keys):
    return Caller(name, "work", "north", **keys)


def load(engine, document, rows):
    engine.write(engine.register(json.dumps(document)), pa.table(rows), on_violation="warn")


def ids(engine, caller, sql=ORDER_IDS):
    return engine.query(sql, analyst(caller) if isinstance(caller, str) else caller)["id"].to_pylist()


@pytest.fixture
def engine(tmp_path):
    engine = stipule.Engine(tmp_path, cache=True)
    load(engine, access_contract(), ACCESS)
    load(engine, orders_contract(), ORDERS)
    return engine


def test_each_caller_gets_what_the_table_lists(ws):
    ws.write(access_contract(), ws.parquet(ACCESS))
    ws.write(orders_contract(), ws.parquet(ORDERS))
    ws.write(lines_contract(), ws.parquet({"id": [1, 2, 2, 9]}))

    def seen(sql):
        return [ws.column(sql, "--tenant", "north", "--id", name) for name in ("ana", "raj", "eve", "bob")]

    assert seen(ORDER_IDS) == [[1, 3], [1, 2, 3], [], []]
    assert seen("SELECT id FROM lines ORDER BY id") == [[1], [1, 2, 2], [], []]
    ws.refuses("query", "FROM access", "--tenant", "north", says="no contract")
    ws.run("delete", "access", "--where", "row.user == 'raj' && row.region == 'emea'")
    assert seen(ORDER_IDS) == [[1, 3], [2], [], []]


def test_a_change_counts_from_the_next_query_cached_or_not(engine, tmp_path):
    def answer():
        rows, envelope = engine.query_with_envelope(ORDER_IDS, analyst("ana"))
        return rows["id"].to_pylist(), envelope["cached"]

    assert [answer(), answer()] == [([1, 3], False), ([1, 3], True)]
    assert ids(engine, "raj") == [1, 2, 3]
    stipule.Engine(tmp_path).write("access", pa.table({"user": ["ana"], "region": ["apac"]}))
    assert answer() == ([2], False)


def test_time_travel_brings_back_no_entitlement(engine):
    (before,) = engine.history("access")
    engine.delete("access", "row.user == 'ana'")
    sql = "SELECT (SELECT count(*) FROM access) AS grants, (SELECT count(*) FROM orders) AS orders"
    found = engine.query(sql, Caller("ana", "work", "shop"), as_of={"access": before["snapshot_id"]})
    assert found.to_pylist() == [{"grants": 5, "orders": 0}]


def test_a_lookup_reads_stored_values_and_no_row_that_an_assert_drops(engine):
    hidden = [rule("closed", "admit", "false"), rule("mask", "transform", "redact(value)", column="region")]
    load(engine, access_contract(*hidden, rule("no_apac", "assert", "row.region != 'apac'", on_fail="drop")), ACCESS)
    assert ids(engine, "raj") == [1, 3]


def test_a_visible_lookup_gives_nothing_to_a_caller_who_is_refused_its_table(engine):
    load(engine, lines_contract(), {"id": [1, 2]})
    assert ids(engine, "ana", "FROM lines") == [1]
    assert ids(engine, Caller("ana", "work", "south"), "FROM lines") == []
    engine.register(json.dumps(orders_contract(BY_REGION, rule("no", "decide", "ctx.id != 'ana'"))))
    assert ids(engine, "ana", "FROM lines") == []


def test_a_visible_lookup_cannot_get_round_suppression(engine):
    load(engine, lines_contract(), {"id": [1, 2]})
    engine.register(
        json.dumps(orders_contract(BY_REGION, {"id": "k", "op": "shape", "operator": "suppress", "params": {"k": 2}}))
    )
    with pytest.raises(errors.NotServable, match="only in groups"):
        ids(engine, "ana", "FROM lines")


@pytest.mark.parametrize("fault", ["unwritten", "unregistered", "guarantee", "damaged", "retyped"])
def test_a_lookup_that_cannot_be_read_refuses_even_a_rule_that_would_not_need_it(engine, tmp_path, fault):
    engine.register(
        json.dumps(orders_contract(rule("open", "admit", "ctx.id == 'root' || !(row.region in lookup.regions)")))
    )
    assert ids(engine, "root") == [1, 2, 3, 4]
    if fault == "unwritten":
        engine.register(json.dumps(access_contract(binding={"parquet": "elsewhere/"})))
    elif fault == "unregistered":
        engine.unregister("access")
    elif fault == "guarantee":
        engine.register(json.dumps(access_contract(rule("many", "guarantee", "dataset.row_count > 9", on_fail="deny"))))
    elif fault == "damaged":
        next((tmp_path / "data/access").glob("*.parquet")).unlink()
    else:
        engine.unregister("access")
        load(
            engine,
            owned("access", {"user": "utf8", "region": "int64"}, binding={"parquet": "new/"}),
            {"user": ["a"], "region": [1]},
        )
    for name in ("root", "ana"):
        with pytest.raises(errors.NotServable, match="lookup `regions`"):
            ids(engine, name)


def test_another_owners_table_cannot_be_looked_in(engine):
    with pytest.raises(errors.CompileError, match="another owner"):
        engine.register(json.dumps(orders_contract(owner="rival") | {"contract": "spy"}))
    engine.register(json.dumps({"contract": "theirs", "version": 1, "owner": "rival", "inherits": "access"}))
    with pytest.raises(errors.CompileError, match="another owner"):
        engine.register(
            json.dumps(orders_contract(regions=REGIONS | {"from": "theirs"}, owner="rival") | {"contract": "spy"})
        )


@pytest.mark.parametrize("target", ["access", "orders"])
def test_a_cycle_is_refused(engine, target):
    back = {"regions": {"from": target, "value": "region", "visible": True}}
    with pytest.raises(errors.CompileError, match="cycle"):
        engine.register(json.dumps(access_contract(BY_REGION, lookups=back)))


def test_a_small_lookup_prunes_files(ws):
    ws.write(access_contract(), ws.parquet(ACCESS))
    ws.write(orders_contract(binding={"parquet": "data/orders/", "partitioned_by": ["region"]}), ws.parquet(ORDERS))
    scan = ws.envelope(ORDER_IDS, "--tenant", "shop", "--id", "ana")["scan"]
    assert scan["files_pruned"] == 2


@pytest.mark.parametrize("count", [3, 300, 5000])
@pytest.mark.parametrize(
    ("kind", "make"),
    [
        ("int64", lambda n: pa.array(n)),
        ("int64", lambda n: pa.array([(i - 50) * 10**14 for i in n])),
        ("utf8", lambda n: pa.array([f"a rather long key {i}" for i in n])),
        ("uuid", lambda n: pa.array([(i * 2**112).to_bytes(16) for i in n], pa.uuid())),
        ("decimal(38,9)", lambda n: pa.array([f"{10**28 + i}.000000001" for i in n]).cast(pa.decimal128(38, 9))),
        ("date32", lambda n: pa.array(n, pa.date32())),
    ],
)
def test_sets_of_every_size_and_type(tmp_path, kind, make, count):
    engine, every = stipule.Engine(tmp_path), list(range(3 * count))
    load(engine, owned("keys", {"k": kind}), {"k": make(every[::3])})
    document = owned(
        "t",
        {"id": "int64", "k": kind},
        rule("a", "admit", "row.k in lookup.keys || row.id == 1"),
        lookups={"keys": {"from": "keys", "value": "k"}},
    )
    document["expose"].append({"name": "absent", "type": "bool", "expr": "!(row.k in lookup.keys)"})
    load(engine, document, {"id": every, "k": make(every)})
    found = engine.query("SELECT id, absent FROM t ORDER BY id", Caller("a", "work", "shop"))
    assert found["id"].to_pylist() == sorted([1, *every[::3]])
    assert found.filter(found["absent"])["id"].to_pylist() == [1]


def test_lookups_decide_mask_and_read_each_other(engine):
    load(engine, owned("teams", {"member": "utf8", "lead": "utf8"}), {"member": ["raj"], "lead": ["bob"]})
    document = orders_contract(
        rule("known", "decide", "size(lookup.regions) > 0"),
        rule("mask", "transform", "row.region in lookup.regions ? value : null", column="id"),
        regions=REGIONS | {"where": "row.user == ctx.id || row.user in lookup.team"},
    )
    document["lookups"]["team"] = {"from": "teams", "where": "row.lead == ctx.id", "value": "member"}
    engine.register(json.dumps(document))
    assert [ids(engine, name) for name in ("ana", "bob")] == [[1, 3, None, None], [1, 2, 3, None]]
    with pytest.raises(errors.Denied):
        ids(engine, "zoe")


def test_an_assert_cannot_read_a_lookup(engine):
    with pytest.raises(errors.CompileError, match="lookup"):
        engine.register(
            json.dumps(orders_contract(rule("a", "assert", "row.region in lookup.regions", on_fail="drop")))
        )


def test_a_host_table_may_be_looked_in(engine):
    grants = {"user": ["ana"], "region": ["apac"]}
    engine.bind_table("access", lambda _: pa.table(grants))
    assert ids(engine, "ana") == [2]


def test_the_audit_log_names_what_was_looked_in(engine, tmp_path):
    ids(engine, "ana")
    line = json.loads((tmp_path / "_peql/audit.jsonl").read_text().splitlines()[-1])
    assert [each.split("@")[0] for each in line["lookups"]] == ["access"]


def test_check_and_diff_read_the_workspaces_lookups(engine):
    wider = json.dumps(orders_contract(regions={"from": "access", "value": "region"}))
    assert engine.try_contract(wider, pa.table(ORDERS), [analyst("bob")])["callers"][0]["rows"] == 3
    diff = stipule.diff_contracts(
        stipule.Registered("orders"), wider, engine=engine, data=pa.table(ORDERS), callers=[analyst("ana")]
    )
    assert [each["subject"] for each in diff["changes"] if each["widens"]] == ["lookup `regions`"]
    assert diff["callers"][0]["rows"]["gained"] == 1


def test_a_ctx_field_may_have_a_default(engine):
    fields = {"ctx": {"region": {"type": "utf8", "default": "apac"}}}
    engine.register(
        json.dumps(
            owned(
                "orders",
                {"id": "int64", "region": "utf8"},
                rule("a", "admit", "row.region == ctx.other.region"),
                extensions=fields,
                publish=["north"],
            )
        )
    )
    assert [ids(engine, analyst("a", other=other)) for other in ({}, {"region": "emea"})] == [[2], [1, 3]]
    with pytest.raises(errors.Invalid, match="region"):
        ids(engine, analyst("a", other={"region": 5}))


def test_a_guarantee_sees_the_previous_row_count(ws):
    steady = rule("steady", "guarantee", "2 * dataset.row_count >= dataset.previous.row_count", on_fail="deny")
    ws.write(contract({"id": "int64"}, steady), ws.parquet({"id": [1, 2, 3, 4]}))
    ws.write("t", ws.parquet({"id": [1, 2, 3]}))
    assert ws.column("SELECT count(*) FROM t") == [3]
    assert "steady" in ws.write("t", ws.parquet({"id": [1]})).err
    ws.refuses("query", "FROM t", says="steady")
    ws.run("compact", "t")
    assert ws.validate(code=1)["breached"] == ["steady"]
    ws.run("restore", "t")
    ws.validate()
    assert ws.column("SELECT count(*) FROM t") == [3]


def test_drift_is_not_cleared_by_an_empty_append_or_a_new_version(ws):
    steady = rule("steady", "guarantee", "2 * dataset.row_count >= dataset.previous.row_count", on_fail="deny")
    ws.write(contract({"id": "int64"}, steady), ws.parquet({"id": range(9)}))
    ws.write("t", ws.parquet({"id": [1]}))
    ws.write("t", ws.csv("id\n"), "--append")
    ws.run("query", "FROM t", code=1)
    in_place = contract({"id": "int64"}, steady, name="u", binding={"parquet": "lake/"})
    ws.register(in_place, ws.parquet({"id": range(9)}, "lake/a.parquet"))
    ws.run("query", "FROM u")
    ws.parquet({"id": [1]}, "lake/a.parquet")
    for version in (2, 3):
        ws.run("register", ws.document(in_place | {"version": version}))
        assert "steady" in ws.run("query", "FROM u", code=1).err


def test_a_plain_lookup_does_not_excuse_a_visible_one_of_the_same_table(engine):
    engine.register(
        json.dumps(orders_contract(rule("open", "admit", "ctx.id == 'ana' || row.region in lookup.regions")))
    )
    document = lines_contract()
    document["lookups"] = {"all": {"from": "orders", "value": "id"}, **document["lookups"]}
    load(engine, document, {"id": [1]})
    engine.unregister("access")
    with pytest.raises(errors.NotServable):
        ids(engine, "ana", "FROM lines")
