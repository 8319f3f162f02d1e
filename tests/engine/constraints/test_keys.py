"""Primary, unique and foreign keys: at a write, in a verdict, and between owners."""

import json
import math
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from adbc_driver_manager import Error as FlightError

from stipule import Caller, Engine, errors
from support import contract, rule
from support.bindings import OnIceberg, OnS3
from support.serving import serving, token_for

ACME = Caller("ada", "work", "acme")
PERSON = pa.schema({"id": pa.int64(), "email": pa.string(), "boss": pa.int64(), "pay": pa.int64()})
ORDER = pa.schema({"id": pa.int64(), "person": pa.int32()})
PAID = rule("paid", "assert", "row.pay > 0", on_fail="drop")
TO_PEOPLE = {"columns": ["person"], "references": "people"}
PEOPLE = contract(
    {"id": "int64", "email": "utf8"},
    PAID,
    name="people",
    owner="acme",
    binding={"parquet": "data/people/"},
    keys={"primary": ["id"], "unique": [["email"]], "foreign": [{"columns": ["boss"], "references": "people"}]},
)
ORDERS = contract(
    {"id": "int64"}, name="orders", owner="acme", binding={"parquet": "data/orders/"}, keys={"foreign": [TO_PEOPLE]}
)


def people(*rows):
    """Each is an id, then optionally an email, a boss and a pay."""
    whole = [(*row, *(None, None, None, 1)[len(row) :]) for row in rows]
    return pa.Table.from_pylist([dict(zip(PERSON.names, row, strict=True)) for row in whole], PERSON)


def orders(*persons):
    return pa.table({"id": range(len(persons)), "person": persons}, ORDER)


def register(engine, document, schema=PERSON, **options):
    return engine.register_contract(engine.compile(json.dumps(document), schema), **options)


def child_contract(name, parent="people", **keys):
    return {"contract": name, "version": 1, "inherits": parent, **keys}


def ids(engine, name="people"):
    return engine.query(f"SELECT id FROM {name} ORDER BY id", ACME)["id"].to_pylist()


def refusal(call, *args, **options):
    with pytest.raises(errors.Violated) as caught:
        call(*args, **options)
    return caught.value.violations


def set_aside(outcome):
    return [(row["id"], row["_violations"]) for row in outcome["excluded"].to_pylist()]


def listed(engine, name="people"):
    (listing,) = [each for each in engine.list() if each["name"] == name]
    return listing["state"], listing["breached"]


@pytest.fixture
def engine(ws):
    opened = Engine.open(ws.root)
    register(opened, PEOPLE)
    opened.write("people", people((1, "a"), (2, "b", 1)))
    return opened


# A write

MIXED = people((3, "c"), (1, "d"), (4, "e"), (4, "f"), (None, "g"), (5, "a", 9, -1), (6, None, 7), (7,), (8, "h", 8))
BROKEN = {"paid": 1, "primary_key": 4, "unique_email": 1, "foreign_boss": 1}


def test_a_refusal_counts_every_rule_and_key(engine):
    assert refusal(engine.write, "people", MIXED, append=True) == BROKEN
    assert ids(engine) == [1, 2]


def test_exclude_hands_back_each_row_with_all_that_it_breaks(engine, ws):
    report = engine.write("people", MIXED, append=True, on_violation="exclude")
    assert set_aside(report) == [
        *[(n, ["primary_key"]) for n in (1, 4, 4, None)],
        (5, ["paid", "unique_email", "foreign_boss"]),
    ]
    assert (report["violations"], report["rows_written"], report["verdict"]["valid"]) == (BROKEN, 4, True)
    assert (ids(engine), engine.validate("people")["valid"]) == ([1, 2, 3, 6, 7, 8], True)
    assert list((ws.root / "data/people/_peql/staging").glob("*")) == []


def test_warn_stores_and_serves_the_rows_but_nothing_calls_them_valid(engine):
    report = engine.write("people", MIXED, append=True, on_violation="warn")
    keys = ["primary_key", "unique_email", "foreign_boss"]
    assert (report["violations"], report["verdict"]["valid"], report["verdict"]["breached"]) == (BROKEN, False, keys)
    assert ids(engine) == [1, 1, 2, 3, 4, 4, 6, 7, 8, None]
    assert listed(engine) == ("not_valid", keys)
    assert engine.validate("people")["failures"] == BROKEN | {"primary_key": 5, "unique_email": 2}
    engine.delete("people", "row.id in [4, 5] || row.email in ['d', 'g']")
    assert listed(engine) == ("valid", [])


def test_the_command_line(ws):
    rows = ws.csv("id,email,boss,pay\n1,a,1,5\n2,a,1,5\n3,,1,5\n4,,,5\n")
    ws.register(PEOPLE, rows)
    ws.refuses("write", "people", "--input", rows, says="unique_email (2 rows)")
    ws.write("people", rows, "--on-violation", "exclude", "--excluded", ws.inputs / "aside.parquet")
    assert pq.read_table(ws.inputs / "aside.parquet")["id"].to_pylist() == [1, 2, 3]
    assert "unique_email: 2 rows fail" in ws.write("people", rows, "--on-violation", "warn", code=1).out
    assert ws.validate("people", code=1)["breached"] == ["unique_email"]
    assert "unique_email" in ws.run("list").out


@pytest.mark.parametrize(
    ("least", "state", "code"), [(1, "NOT VALID (primary_key)", 0), (3, "NOT SERVABLE (many, primary_key)", 1)]
)
def test_a_table_that_is_served_despite_a_key_is_not_called_unservable(ws, least, state, code):
    many = rule("many", "guarantee", f"dataset.row_count >= {least}", on_fail="deny")
    document = contract({"id": "int64"}, many, keys={"primary": ["id"]})
    assert "NOT VALID (primary_key)" in ws.write(document, ws.csv("id\n1\n1\n"), "--on-violation", "warn", code=1).out
    assert state in ws.run("list").out
    ws.run("query", "FROM t", code=code)


def test_an_overwrite_is_held_only_to_its_own_rows(engine):
    assert refusal(engine.write, "people", people((3, "c", 1))) == {"foreign_boss": 1}
    engine.write("people", people((2, "a")))
    assert ids(engine) == [2]


@pytest.mark.parametrize("mode", ["refuse", "exclude", "warn"])
def test_no_rows(engine, mode):
    with pytest.raises(errors.QueryRefused, match="no rows"):
        engine.write("people", people(), on_violation=mode)
    assert engine.write("people", people(), on_violation=mode, force=True)["verdict"]["valid"]
    assert engine.write("people", people((1,)), append=True, on_violation=mode)["rows_written"] == 1


def test_a_hidden_row_holds_its_key(engine):
    engine.write("people", people((3, "c", None, -1)), append=True, on_violation="warn")
    assert refusal(engine.write, "people", people((3,), (4, None, 3)), append=True) == {"primary_key": 1}


def test_keys_span_the_parts_of_a_write(engine):
    with engine.begin_write("people", append=True) as writer:
        writer.write_part(people((3, "c", 4)))
        writer.write_part(people((4, "d")))
    writer = engine.begin_write("people", append=True)
    writer.write_part(people((5, "e")))
    writer.write_part(people((6, "e")))
    assert refusal(writer.finish) == {"unique_email": 2}


@pytest.mark.slow
def test_a_row_set_aside_does_not_count_against_a_later_part(engine):
    with engine.begin_write("people", append=True, on_violation="exclude") as writer:
        assert set_aside(writer.write_part(people((3, "c", None, -1), (4, "d")))) == [(3, ["paid"])]
        assert set_aside(writer.write_part(people((3, "c", 4), (4, "e")))) == [(4, ["primary_key"])]
        for n in range(5, 25):
            assert set_aside(writer.write_part(people((n, None, n - 1), (n - 2,)))) == [(n - 2, ["primary_key"])]
    assert ids(engine) == list(range(1, 25))


def test_rows_follow_their_parent_aside_however_long_the_chain(engine):
    size = 100_000
    chain = {"id": range(size), "email": pa.nulls(size), "boss": [*range(1, size), None], "pay": [1] * size}
    chain["pay"][size - 100] = -1
    report = engine.write("people", pa.table(chain, PERSON), on_violation="exclude")
    assert report["violations"] == {"paid": 1, "foreign_boss": size - 100}
    assert report["excluded"]["id"].to_pylist() == list(range(size - 99))
    assert ids(engine) == list(range(size - 99, size))


def test_a_merge_is_not_held_to_the_rows_that_it_replaces(engine):
    assert engine.write("people", people((1, "b"), (2, "a", 1)), merge=["id"])["rows_replaced"] == 2
    assert refusal(engine.write, "people", people((1, "a")), merge=["id"]) == {"unique_email": 1}
    assert refusal(engine.write, "people", people((9, "b", 1)), merge=["email"]) == {"foreign_boss": 1}


def test_a_row_set_aside_replaces_nothing_so_the_stored_one_keeps_its_key(engine):
    rows = people((1, "x", None, -1), (2, "a"), (3, "b"), (4, "d", 1))
    report = engine.write("people", rows, merge=["id"], on_violation="exclude")
    assert set_aside(report) == [(1, ["paid"]), (2, ["unique_email"]), (3, ["unique_email"])]
    assert (ids(engine), engine.validate("people")["valid"]) == ([1, 2, 4], True)
    with pytest.raises(errors.Invalid, match="is repeated in the input"):
        engine.write("people", people((1, "x"), (1, "y")), merge=["id"], on_violation="exclude")


VALUES = {
    "float": pa.array([0.0, math.nan, 1.5, -0.0, -math.nan]),
    "text": pa.array(["é", "a'b", "A'B", "é", "a'b"]),
    "bytes": pa.array([b"\0", b"", b"\0\0", b"\0", b""]),
    "uint64": pa.array([2**64 - 1, 0, 2**64 - 2, 2**64 - 1, 0], pa.uint64()),
    "decimal": pa.array([Decimal(n) for n in ("1.5", "2", "1.51", "1.50", "2.0")], pa.decimal128(30, 2)),
    "date": pa.array([date(2030, 1, n) for n in (1, 2, 3, 1, 2)]),
    "timestamp": pa.array([datetime(2030, 1, 1, microsecond=n, tzinfo=UTC) for n in (1, 2, 3, 1, 2)]),
    "duration": pa.array([1, 2, 3, 1, 2], pa.duration("ms")),
}


@pytest.mark.parametrize(("kind", "partitioned"), [*((kind, False) for kind in VALUES), ("text", True)])
def test_equal_values(ws, kind, partitioned):
    name = 'k "{0}"'
    rows = pa.table({"id": range(5), name: VALUES[kind]})
    binding = {"parquet": "data/t/", "partitioned_by": [name] if partitioned else []}
    engine = Engine.open(ws.root)
    register(engine, contract({"id": "int64"}, binding=binding, keys={"unique": [[name.upper()]]}), rows.schema)
    assert refusal(engine.write, "t", rows) == {f"unique_{name}": 4}
    engine.write("t", rows[:2])
    for n in (3, 4):
        assert refusal(engine.write, "t", rows[n : n + 1], append=True) == {f"unique_{name}": 1}
    report = engine.write("t", rows[2:], append=True, on_violation="exclude")
    assert (report["excluded"]["id"].to_pylist(), ids(engine, "t")) == ([3, 4], [0, 1, 2])
    assert report["excluded"][name].type == rows[name].type


@pytest.mark.parametrize("kind", [pa.float32(), pa.float64()])
@pytest.mark.parametrize("value", [0.0, float("nan")])
def test_floats_that_differ_only_in_sign_are_found_past_a_bloom_filter(ws, kind, value):
    many = pa.table({"id": range(100), "k": pa.array([-value] * 100, kind)})
    one = pa.table({"id": [1], "k": pa.array([value], kind)})
    engine = Engine.open(ws.root)
    register(engine, contract({"id": "int64", "k": "float64"}, keys={"primary": ["k", "id"]}), many.schema)
    engine.write("t", many)
    assert ws.column(f"SELECT count(*) FROM t WHERE k = '{value}'::DOUBLE") == [100]
    assert refusal(engine.write, "t", one, append=True) == {"primary_key": 1}
    assert engine.write("t", one, merge=["k", "id"])["rows_replaced"] == 1


def test_list_follows_the_key_of_a_parent_on_the_same_binding(ws):
    rows = ws.csv("a,b\n1,5\n")
    parent = contract({"a": "int64", "b": "int64"}) | {"contract": "p"}
    ws.write(parent | {"keys": {"primary": ["b"]}}, rows)
    ws.register(parent | {"contract": "c", "keys": {"foreign": [{"columns": ["b"], "references": "p"}]}}, rows)
    assert "foreign_b" not in ws.run("list").out
    ws.register(parent | {"keys": {"primary": ["a"]}}, rows)
    assert "foreign_b" in ws.run("list").out


def test_keys_of_several_columns(ws):
    rows = pa.table({"id": range(6), "a": ["x", "x", "x", None, None, "xy"], "b": ["yz", "yz", "w", "w", "w", "z"]})
    keys = {"primary": ["id", "a"], "unique": [["a", "b"]], "foreign": [{"columns": ["a", "b"], "references": "t"}]}
    keys["foreign"][0]["to"] = ["b", "a"]
    engine = Engine.open(ws.root)
    register(engine, contract({"id": "int64"}, keys=keys), rows.schema)
    assert refusal(engine.write, "t", rows) == {"primary_key": 2, "unique_a_b": 2, "foreign_a_b": 4}


def test_parquet_written_elsewhere(ws):
    ws.parquet(people((1, "a"), (2, "a")), "data/people/one.parquet")
    engine = Engine.open(ws.root)
    register(engine, PEOPLE)
    assert listed(engine) == ("not_valid", ["unique_email"])
    assert refusal(engine.write, "people", people((2,)), append=True) == {"primary_key": 1}
    ws.parquet(people((1, "a"), (2, "b")), "data/people/one.parquet")
    assert listed(engine) == ("valid", [])


@pytest.mark.slow
def test_more_keys_than_memory(ws):
    size = 3_000_000
    numbers = pa.array([*range(size - 1), 0])
    rows = ws.parquet({"id": numbers, "k": pa.compute.utf8_lpad(numbers.cast("string"), 64, "k")})
    ws.register(contract({"id": "int64"}, keys={"primary": ["k"]}), rows)
    flags = "--on-violation", "exclude", "--excluded", ws.inputs / "aside.parquet", "--memory-limit", "160MiB"
    assert ws.write("t", rows, *flags, "--threads", "2", "--json").json["violations"] == {"primary_key": 2}


# Races


@pytest.mark.parametrize("mode", ["refuse", "exclude", "warn"])
def test_a_key_taken_during_a_write(engine, mode):
    writer = engine.begin_write("people", append=True, on_violation=mode)
    writer.write_part(people((3, "c"), (4, "d")))
    engine.write("people", people((3, "e")), append=True)
    if mode == "warn":
        assert writer.finish()["verdict"]["breached"] == ["primary_key"]
        return
    with pytest.raises(errors.Violated if mode == "refuse" else errors.Conflict, match="primary_key"):
        writer.finish()
    assert ids(engine) == [1, 2, 3]


def test_a_key_declared_during_a_write(engine):
    writer = engine.begin_write("people", append=True)
    writer.write_part(people((3, "c")))
    register(engine, PEOPLE | {"version": 2, "keys": {"unique": [["pay"]]}})
    with pytest.raises(errors.Conflict, match="unique_pay"):
        writer.finish()


@pytest.mark.parametrize("workspaces", [1, 2])
@pytest.mark.slow
def test_of_racing_processes_one_gets_each_key(engine, ws, workspaces):
    roots = [ws.root, ws.folder / "second"][:workspaces]
    for root in roots[1:]:
        register(Engine.open(root), PEOPLE | {"binding": {"parquet": str(ws.root / "data/people")}})

    def append(n):
        rows = ws.parquet(people((100 + n // 6,), (1000 + n,)))
        return ws.write("people", rows, "--append", code=(0, 1), cwd=roots[n % workspaces]).code

    with ThreadPoolExecutor(6) as pool:
        winners = [n for n, code in enumerate(pool.map(append, range(24))) if code == 0]
    assert [n // 6 for n in winners] == [0, 1, 2, 3]
    assert ids(engine) == [1, 2, 100, 101, 102, 103, *(1000 + n for n in winners)]


@pytest.mark.parametrize("kind", [OnS3, OnIceberg])
@pytest.mark.slow
def test_writers_that_share_no_lock(request, tmp_path, kind):
    store = [request.getfixturevalue(name) for name in ("minio", "bucket")] if kind is OnS3 else []
    spaces = [kind(tmp_path / str(n), *store) for n in range(4)]
    for each in spaces:
        each.environment["STIPULE_ICEBERG_CATALOG"] = str(tmp_path / "catalog.db")
        each.register(PEOPLE, each.parquet(people()))
    ws = spaces[0]
    ws.write("people", ws.parquet(people((1,))))

    def append(n):
        own = spaces[n % 4]
        return own.write(
            "people", own.parquet(people((100 + n // 4, None, 1), (1000 + n,))), "--append", code=(0, 1)
        ).code

    with ThreadPoolExecutor(4) as pool:
        assert [n // 4 for n, code in enumerate(pool.map(append, range(12))) if code == 0] == [0, 1, 2]
    flags = "--on-violation", "exclude", "--excluded", ws.inputs / "aside.parquet", "--json"
    assert ws.write(ORDERS, ws.parquet(orders(1, 2, 102)), *flags).json["violations"] == {"foreign_person": 1}
    ws.run("delete", "people", "--where", "row.id == 102")
    assert ws.validate("people")["row_count"] == 6
    assert ws.validate("orders", code=1)["failures"] == {"foreign_person": 1}


def test_racing_writes_that_bring_their_contracts(engine, ws):
    def append(n):
        return ws.write(
            ORDERS | {"keys": {"primary": ["person"], "foreign": [TO_PEOPLE]}}, rows, "--append", code=(0, 1)
        )

    rows = ws.parquet(orders(1))
    with ThreadPoolExecutor(4) as pool:
        assert sorted(outcome.code for outcome in pool.map(append, range(4))) == [0, 1, 1, 1]


# Other contracts


def test_a_foreign_key_reads_its_parent_as_it_is_at_the_end(engine):
    register(engine, ORDERS, ORDER)
    assert refusal(engine.write, "orders", orders(1, 3, None, 3)) == {"foreign_person": 2}
    assert set_aside(engine.write("orders", orders(1, 3, None), on_violation="exclude")) == [(1, ["foreign_person"])]
    writer = engine.begin_write("orders")
    writer.write_part(orders(2))
    engine.delete("people", "row.id == 2")
    assert refusal(writer.finish) == {"foreign_person": 1}


def test_a_parent_with_no_data(ws):
    engine = Engine.open(ws.root)
    register(engine, PEOPLE)
    register(engine, ORDERS, ORDER)
    assert refusal(engine.write, "orders", orders(1, None)) == {"foreign_person": 1}
    engine.write("orders", orders(None))
    assert listed(engine, "orders") == ("valid", [])


def test_a_hosts_table_is_checked_and_may_be_a_parent(engine):
    register(engine, ORDERS, ORDER)
    assert engine.bind_table("people", people((7,), (7,), (8, None, 9)))["breached"] == ["primary_key", "foreign_boss"]
    assert refusal(engine.write, "orders", orders(1, 7)) == {"foreign_person": 1}
    engine.write("orders", orders(7))
    assert listed(engine, "orders") == ("valid", [])
    engine.bind_table("people", people((1,), (2,), (3,)))
    assert (listed(engine), listed(engine, "orders")) == (("valid", []), ("not_valid", ["foreign_person"]))


def test_orphans_that_a_parents_change_left(engine):
    register(engine, ORDERS, ORDER)
    engine.write("orders", orders(1, 2, 2))
    for change, orphans in [
        (lambda: None, 0),
        (lambda: engine.delete("people", "row.id == 2"), 2),
        (lambda: engine.write("people", people((2,))), 1),
        (lambda: engine.write("people", people((1,)), append=True), 0),
    ]:
        change()
        expected = ("not_valid", ["foreign_person"]) if orphans else ("valid", [])
        assert [listed(engine, "orders"), listed(engine, "orders")] == [expected] * 2
        verdict = engine.validate("orders")
        assert (verdict["valid"], verdict["failures"]) == (orphans == 0, {"foreign_person": orphans})
        assert ids(engine, "orders") == [0, 1, 2]


@pytest.mark.parametrize(
    ("key", "says"),
    [
        ({"to": ["idd"]}, "`people` has no column `idd`"),
        ({"to": ["email"]}, "`person` is int32, but `email` of `people` is utf8"),
        ({"columns": ["id", "person"]}, "it has 2 columns, and the key of `people` has 1"),
        ({"references": "plain"}, "`plain` has no primary key"),
    ],
)
def test_a_foreign_key_must_fit_its_parent(engine, key, says):
    register(engine, contract({"id": "int64"}, name="plain", owner="acme"))
    with pytest.raises(errors.Invalid, match=says):
        register(engine, ORDERS | {"keys": {"foreign": [TO_PEOPLE | key]}}, ORDER)
    assert "orders" not in engine.contracts()


@pytest.mark.parametrize("owner", ["globex", None])
@pytest.mark.slow
def test_anothers_contract_reads_as_an_absent_one(engine, ws, owner):
    own = {"owner": owner} if owner else {}
    spy = {key: value for key, value in ORDERS.items() if key != "owner"} | own
    engine.publish("people", "public")
    register(engine, child_contract("their_child", owner="globex"))
    alias = contract({"id": "int64"}, name="alias", binding=PEOPLE["binding"], keys={"primary": ["id"]}, **own)
    register(engine, alias)
    said = set()
    for parent in ["nobody", "people", "their_child", "alias"]:
        document = spy | {"keys": {"foreign": [TO_PEOPLE | {"references": parent, "to": ["guess"]}]}}
        for words in [("register", "--schema"), ("write", "--input")]:
            outcome = ws.fails(words[0], ws.document(document), words[1], ws.parquet(orders(1)), says="same owner")
            said.add(outcome.err.replace(parent, "NAME"))
    assert len(said) == 1


def test_an_heir_cannot_match_anothers_rows_against_its_own(engine):
    register(engine, contract({"id": "int64"}, name="guesses", owner="globex", keys={"primary": ["id"]}))
    for parent in ["guesses", "nobody"]:
        with pytest.raises(errors.Invalid, match="only the owner of a binding's rows"):
            register(
                engine,
                child_contract("spy", owner="globex", keys={"foreign": [{"columns": ["pay"], "references": parent}]}),
            )


def test_anothers_heir_keeps_the_owners_keys_and_adds_none_for_the_owner(engine):
    register(engine, ORDERS, ORDER)
    register(engine, child_contract("theirs", "orders", owner="globex", keys={"unique": [["person"]]}), ORDER)
    engine.write("orders", orders(1, 1))
    assert engine.validate("theirs")["failures"] == {"foreign_person": 0, "unique_person": 2}


@pytest.mark.parametrize("change", ["unregistered", "given away"])
def test_the_owner_is_checked_at_each_use(engine, change):
    register(engine, ORDERS, ORDER)
    engine.write("orders", orders(1))
    assert listed(engine, "orders") == ("valid", [])
    writer = engine.begin_write("orders", append=True)
    writer.write_part(orders(7))
    engine.unregister("people") if change == "unregistered" else register(engine, PEOPLE | {"owner": "globex"})
    for call in [writer.finish, lambda: engine.write("orders", orders(1)), lambda: engine.validate("orders")]:
        with pytest.raises(errors.Invalid, match="no contract named `people` has the same owner"):
            call()
    assert (listed(engine, "orders"), ids(engine, "orders")) == (("not_valid", ["foreign_person"]), [0])


def test_no_contract_on_the_binding_gets_round_the_keys(engine):
    register(engine, child_contract("child", keys={"unique": [["boss"]]}))
    register(engine, contract({"id": "int64"}, name="alias", owner="acme", binding=PEOPLE["binding"]))
    again = people((1,), (3, None, 1))
    assert refusal(engine.write, "child", again, append=True) == {"primary_key": 1, "unique_boss": 1}
    assert refusal(engine.write, "people", again, append=True) == {"primary_key": 1, "child:unique_boss": 1}
    assert refusal(engine.write, "alias", again, append=True) == {"child:primary_key": 1, "child:unique_boss": 1}
    register(engine, PEOPLE | {"version": 2, "keys": {"unique": [["pay"]]}})
    assert refusal(engine.write, "child", people((3,)), append=True) == {"unique_pay": 1}
    assert refusal(engine.write, "alias", people((3,)), append=True) == {"child:unique_pay": 1}


def test_a_new_key_that_stored_rows_break(engine):
    assert listed(engine) == ("valid", [])
    notes = register(engine, PEOPLE | {"version": 2, "keys": {"primary": ["id"], "unique": [["pay"]]}})["notes"]
    assert notes == ["`unique_pay` is broken by 2 stored rows; they are still served, and `people` is not valid"]
    assert (listed(engine), ids(engine)) == (("not_valid", ["unique_pay"]), [1, 2])


def test_a_key_of_a_column_that_came_later(engine):
    wider = people((3,), (4,)).append_column("badge", [[7, 7]])
    register(engine, PEOPLE | {"version": 2, "keys": {"unique": [["badge"]]}}, wider.schema)
    engine.write("people", wider[:1], append=True)
    assert refusal(engine.write, "people", wider[1:], append=True) == {"unique_badge": 1}
    assert engine.validate("people")["failures"]["unique_badge"] == 0


def test_keys_are_part_of_the_hash(engine):
    def hash_of(document):
        return engine.compile(json.dumps(document), PERSON).info["contract_hash"]

    plain = contract({"id": "int64"})
    # As it was before a contract could have keys.
    assert (
        hash_of(plain)
        == hash_of(plain | {"keys": {}})
        == "fca2283a732ec969ce22030fe00fd177d8f90085cd35408b49a6a4cde95c2c89"
    )
    foreign = {"columns": ["boss"], "references": "p"}
    variants = [{}, {"primary": ["id"]}, {"unique": [["id"]]}, {"foreign": [foreign]}]
    variants += [{"foreign": [foreign | {"to": ["id"]}]}, {"foreign": [foreign | {"references": "q"}]}]
    assert len({hash_of(plain | {"keys": keys}) for keys in variants}) == len(variants)


def test_check_reads_a_registered_parent_or_says_that_it_could_not(engine, ws):
    before = ws.snapshot()
    trial = engine.try_contract(json.dumps(ORDERS), orders(1, 3))
    assert (trial["violations"], trial["verdict"]["valid"]) == ({"foreign_person": 1}, False)
    assert ws.snapshot() == before
    words = "check", ws.document(ORDERS | {"owner": "globex"}), "--data", ws.parquet(orders(1, 3))
    assert "foreign-key-not-checked" in ws.run(*words).out
    assert engine.try_contract(json.dumps(PEOPLE), people((1,), (3, None, 2)))["violations"] == {"foreign_boss": 1}


@pytest.mark.slow
def test_served_ingest_tells_the_owner_counts_and_no_values(engine, ws):
    register(engine, ORDERS, ORDER)
    token = token_for(ws, "acme", "--write")
    with serving(ws) as server, server.flight(token) as connection, connection.cursor() as cursor:
        assert cursor.adbc_ingest("orders", orders(1), "append") == 1
        with pytest.raises(FlightError, match=r"foreign_person \(1 row\)") as caught:
            cursor.adbc_ingest("orders", orders(1, 31337), "append")
        assert "31337" not in str(caught.value)
        register(engine, PEOPLE | {"owner": "globex"})
        for person in (1, 31337):
            with pytest.raises(FlightError, match="its log says why"):
                cursor.adbc_ingest("orders", orders(person), "append")
