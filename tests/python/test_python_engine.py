"""The contract engine, from Python."""

import ast
import json
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import duckdb
import jwt
import pandas as pd
import peql
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

import stipule
from stipule import Cache, Caller, Control, Engine, File, errors
from support import ORDER_IDS, ORDERS, ORDERS_CSV, REPO, TIMEOUT, contract, rule

NAME = "sales/orders"
ROWS = pa.table(
    {
        "id": [1, 2, 3, 4],
        "supplier": ["globex", "initech", "globex", "globex"],
        "email": ["a@x.io", None, "c@x.io", "d@x.io"],
        "amount": [40.0, 15.5, 7.25, -2.0],
    }
)
GOOD = ROWS.slice(0, 3)
OWNER = Caller("ada", "reporting", "acme")
ENDLESS = "SELECT count(*) FROM range(1000000000000) r(i) WHERE i % 7 = 9"


def text(document):
    return yaml.safe_dump(document, sort_keys=False)


def ids(engine, caller=OWNER):
    return engine.query(ORDER_IDS, caller)["id"].to_pylist()


@pytest.fixture
def engine(tmp_path):
    opened = Engine.open(tmp_path)
    opened.register(text(ORDERS), ROWS)
    opened.write(NAME, GOOD)
    return opened


def program(module, root):
    """Uses every call that peQL has, and gives all that it sees."""
    seen = {}
    engine = module.Engine.open(root)
    seen["name"] = engine.register(text(ORDERS).replace("amount > 0", "amount > 0.0"), ROWS.schema)
    report = engine.write(NAME, GOOD)
    seen["write"] = {key: report[key] for key in ("rows_written",)}
    seen["append"] = engine.write(NAME, ROWS.slice(0, 1).to_batches()[0], append=True)["rows_written"]
    seen["valid"] = engine.validate(NAME)["valid"]
    seen["contracts"] = engine.contracts()
    owner, supplier = module.Caller("ada", "reporting", "acme"), module.Caller("bo", "reporting", "globex", roles=["x"])
    sql = f'SELECT * FROM "{NAME}" ORDER BY id'

    def outcome(call, *args):
        try:
            return call(*args)
        except PermissionError as error:
            assert isinstance(error, module.Refused)  # noqa: PT017
            return "refused"
        except RuntimeError:
            return "failed"

    seen["unpublished"] = outcome(engine.query, sql, supplier)
    seen["publish"] = engine.publish(NAME, "globex")
    seen["describe"] = engine.describe(NAME, supplier)
    for name, caller in {"owner": owner, "supplier": supplier}.items():
        table, envelope = engine.query_with_envelope(sql, caller)
        assert table == engine.query(sql, caller)
        seen[name] = table.to_pylist(), table.column_names, envelope["rows"], envelope["caller"]
        seen[f"{name}'s contracts"] = [
            {key: each[key] for key in ("contract", "decisions", "annotations", "shapes")}
            for each in envelope["contracts"]
        ]
        seen[f"{name}'s keys"] = envelope
    seen["ads"] = outcome(engine.query, sql, module.Caller("ada", "ads", "acme"))
    seen["drop"] = outcome(engine.query, f'DROP TABLE "{NAME}"', owner)
    seen["bad contract"] = outcome(engine.register, "contract: 7", ROWS)
    seen["unpublish"] = engine.unpublish(NAME, "globex"), outcome(engine.describe, NAME, supplier)
    return seen


def test_a_program_for_peql_sees_the_same_after_a_rename(tmp_path):
    theirs, ours = program(peql, tmp_path / "theirs"), program(stipule, tmp_path / "ours")
    for name in ("owner's keys", "supplier's keys"):
        assert theirs.pop(name).keys() <= ours.pop(name).keys()
    assert ours == theirs
    assert [ours[key] for key in ("unpublished", "ads", "bad contract")] == ["refused", "refused", "failed"]


def test_errors_are_typed_and_carry_their_fields(engine):
    with pytest.raises(errors.Denied) as denied:
        ids(engine, Caller("ada", "ads", "acme"))
    assert (denied.value.kind, denied.value.contract, denied.value.rule) == ("Denied", NAME, "no_ads")
    with pytest.raises(errors.Violated) as violated:
        engine.write(NAME, ROWS)
    assert violated.value.violations == {"positive": 1}
    with pytest.raises(errors.CompileError) as faulty:
        engine.register(text(contract({"id": "int64"}, rule("r", "admit", "row.nope > 0"))), ROWS)
    assert "nope" in faulty.value.diagnostics[0]["message"]
    with pytest.raises(errors.UnknownContract):
        ids(engine, Caller("bo", "reporting", "globex"))
    with pytest.raises(RuntimeError, match="absent"):
        engine.publish("absent", "public")
    with pytest.raises(errors.Invalid, match="on_violation"):
        engine.write(NAME, GOOD, on_violation="ignore")
    with pytest.raises(TypeError, match="merg"):
        engine.write(NAME, GOOD, merg="id")
    with pytest.raises(TypeError, match="list"):
        engine.write(NAME, [1])
    assert ids(engine) == [1, 2, 3]


@pytest.mark.parametrize(
    "source",
    [
        lambda: GOOD.to_reader(1),
        lambda: pl.from_arrow(GOOD),
        lambda: GOOD.to_pandas(),
        lambda: GOOD.to_pandas(types_mapper=pd.ArrowDtype),
        lambda: duckdb.from_arrow(GOOD),
    ],
)
def test_any_arrow_stream_is_written(engine, source):
    assert engine.write(NAME, source(), append=True)["rows_written"] == 3
    assert engine.query(f'SELECT email FROM "{NAME}" WHERE id < 3 ORDER BY id', OWNER).to_pydict() == {
        "email": ["a@x.io", "a@x.io", None, None]
    }


def test_a_failing_source_writes_nothing(engine):
    def batches():
        yield from GOOD.to_batches()
        raise OSError("the feed broke")

    with pytest.raises(stipule.Failed, match="the feed broke"):
        engine.write(NAME, pa.RecordBatchReader.from_batches(GOOD.schema, batches()), append=True)
    assert ids(engine) == [1, 2, 3]


def test_files_are_written_and_bad_rows_handed_back(engine, tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text(ORDERS_CSV.replace(",", "|"))
    report = engine.write(NAME, File(path, delimiter="|"), on_violation="exclude")
    assert (report["rows_written"], report["excluded"]["id"].to_pylist()) == (3, [4])
    pq.write_table(GOOD, tmp_path / "rows.pq")
    assert engine.write(NAME, tmp_path / "rows.pq")["excluded"] is None


def test_a_write_in_parts_is_all_or_nothing(engine):
    with engine.begin_write(NAME, on_violation="exclude") as writer:
        assert writer.write_part(ROWS.slice(2))["excluded"]["id"].to_pylist() == [4]
        assert writer.write_part(ROWS.slice(0, 1))["rows_written"] == 1
        assert ids(engine) == [1, 2, 3]
    assert (writer.report["rows_written"], ids(engine)) == (2, [1, 3])
    with pytest.raises(KeyError), engine.begin_write(NAME) as writer:  # noqa: PT012
        writer.write_part(GOOD)
        raise KeyError
    assert ids(engine) == [1, 3]


def test_merge_delete_and_maintenance(engine):
    engine.write(NAME, GOOD.set_column(0, "id", [[3, 5, 6]]), merge="id")
    assert ids(engine) == [1, 2, 3, 5, 6]
    engine.delete(NAME, "row.supplier == 'initech'", dry_run=True)
    assert ids(engine) == [1, 2, 3, 5, 6]
    engine.delete(NAME, "row.supplier == 'initech'")
    engine.compact(NAME)
    engine.vacuum(NAME)
    assert ids(engine) == [1, 3, 6]
    assert engine.verify_audit()["intact"]
    assert engine.show(NAME, 1)["contract"] == NAME
    engine.unregister(NAME)
    assert engine.contracts() == []


def test_a_compiled_contract_moves_between_workspaces(engine, tmp_path):
    types = {"id": "int64", "supplier": "utf8", "email": "utf8", "amount": "float64"}
    compiled = engine.compile(text(ORDERS), types)
    assert bytes(compiled) == bytes(engine.compile(text(ORDERS), ROWS.schema))
    other = Engine.open(tmp_path / "other")
    with pytest.raises(stipule.Failed):
        other.register_compiled(text(ORDERS | {"version": 2}), bytes(compiled))
    assert other.register_compiled(text(ORDERS), bytes(compiled)) == NAME


def test_an_engine_in_memory_keeps_only_its_data_files(tmp_path):
    engine = Engine.in_memory(tmp_path)
    engine.register(text(ORDERS), ROWS)
    engine.write(NAME, GOOD)
    assert ids(engine) == [1, 2, 3]
    assert [path.name for path in tmp_path.iterdir()] == ["data"]
    assert Engine.in_memory(tmp_path).contracts() == []


@pytest.mark.parametrize(
    ("kind", "value", "condition"),
    [
        ("int64", 3, "ctx.other.v == 3"),
        ("list<utf8>", {"a"}, "'a' in ctx.other.v"),
        ("bool", True, "ctx.other.v"),
        ("duration", timedelta(minutes=90), "ctx.other.v == duration('1h30m')"),
        ("date", date(2030, 1, 2), "ctx.other.v == date('2030-01-02')"),
        ("decimal(9,2)", Decimal("1E+1"), "ctx.other.v == 10"),
    ],
)
def test_a_caller_has_a_time_and_other_values(tmp_path, kind, value, condition):
    rules = rule("v", "decide", condition), rule("late", "decide", "ctx.now > timestamp('2090-01-01T00:00:00Z')")
    engine = Engine.open(tmp_path)
    engine.register(text(contract({"id": "int64"}, *rules, extensions={"ctx": {"v": kind}})), ROWS)
    engine.write("t", ROWS)
    assert len(engine.query("FROM t", Caller("a", "b", "c", now=datetime(2091, 1, 1, tzinfo=UTC), other={"v": value})))
    with pytest.raises(errors.Denied, match="late"):
        engine.query("FROM t", Caller("a", "b", "c", other={"v": value}))


def test_a_caller_is_read_from_a_file():
    assert Caller.from_file(REPO / "examples/shop/north.yaml").tenant == "north"


def test_budgets(tmp_path):
    noise = {"id": "n", "op": "shape", "operator": "noise", "column": "id"}
    noise["params"] = {"sensitivity": 9, "epsilon": 1, "budget": "b"}
    engine = Engine.open(tmp_path)
    engine.register(text(contract({"id": "int64"}, noise)), ROWS)
    engine.write("t", ROWS)
    engine.set_budget("b", 1.5)
    assert engine.check("SELECT sum(id) FROM t", OWNER)["charges"] == {"b": 1}
    engine.query("SELECT sum(id) FROM t", OWNER)
    assert engine.budgets()[0]["callers"][0]["spent"] == 1
    with pytest.raises(errors.BudgetExhausted):
        engine.query("SELECT sum(id) FROM t", OWNER)
    engine.reset_budget("b", OWNER)
    assert len(engine.query("SELECT sum(id) FROM t", OWNER)) == 1

    terms = engine.set_budget("b", delta=1e-3, per="tenant", renew="week")
    assert [terms[key] for key in ("limit", "delta_limit", "per", "renews")] == [1.5, 1e-3, "tenant", "week"]
    assert engine.budgets_left(OWNER)[0]["remaining"] == 0.5
    engine.reset_budget("b", tenant=OWNER.tenant)
    assert engine.check("SELECT sum(id) FROM t", OWNER)["budgets"] == {"b": 0.5}


def test_functions(tmp_path):
    engine, folder = Engine.open(tmp_path), REPO / "examples/functions"
    engine.register_function((folder / "luhn.wat").read_text(), folder / "luhn.yaml", "acme")
    (listed,) = engine.functions()
    cards = pa.table({"card": ["79927398713", "79927398710"]})
    admit = rule("ok", "admit", f"{listed['name']}(row.card)")
    engine.register(text(contract({"card": "utf8"}, admit, owner="acme")), cards)
    engine.write("t", cards)
    assert engine.query("FROM t", OWNER)["card"].to_pylist() == ["79927398713"]


def test_the_cache_never_outlives_a_write(engine, tmp_path):
    cached = Engine.open(tmp_path, cache=Cache(seconds=600))
    assert [cached.query_with_envelope(ORDER_IDS, OWNER)[1]["cached"] for _ in range(2)] == [False, True]
    engine.write(NAME, GOOD.slice(1))
    assert ids(cached) == [2, 3]


def test_signing(engine, tmp_path):
    result, signature, key = (tmp_path / name for name in ("result", "result.jws", "key.pem"))
    key.write_text(engine.public_key())
    with engine.stream(ORDER_IDS, OWNER, signer=engine.signer(), signed_format="json") as rows:
        assert rows.save(result, "json") == 3
        rows.save_signature(signature)
    assert stipule.verify_result(result, signature, key, ORDER_IDS)["valid"]
    assert not stipule.verify_result(result, signature, key, "SELECT 1")["valid"]

    def custom_signer(envelope):
        return jwt.encode(json.loads(envelope), "k" * 32)

    _, envelope = engine.query_with_envelope(ORDER_IDS, OWNER, signer=custom_signer)
    assert jwt.decode(envelope["signature"], "k" * 32, ["HS256"])["rows"] == 3
    with pytest.raises(errors.SigningError, match="division"):
        engine.query(ORDER_IDS, OWNER, signer=lambda _: 1 / 0)


def test_results_stream(engine):
    with engine.stream("FROM range(1000000000000)", OWNER) as endless:
        assert next(iter(endless))[0][0].as_py() == 0
    assert pl.DataFrame(engine.view(NAME, OWNER))["id"].to_list() == [1, 2, 3]
    assert engine.query(f'FROM "{NAME}" WHERE false', OWNER).column_names == ["id", "email", "amount"]
    with pytest.raises(errors.ExecutionError):
        list(engine.stream("SELECT (i || if(i > 3000000, 'x', ''))::INT FROM range(4000000) r(i)", OWNER))


def test_explain_shows_a_callers_filter(engine):
    engine.publish(NAME, "public")
    assert "initech" in engine.explain(ORDER_IDS, Caller("a", "b", "initech"))


def test_a_contract_is_tried_without_being_stored(tmp_path):
    tried = Engine.open(tmp_path).try_contract(text(ORDERS), ROWS, [OWNER, Caller("bo", "x", "initech")])
    assert [each["rows"] for each in tried["callers"]] == [3, 1]
    assert list(tmp_path.iterdir()) == []


def test_work_is_cancelled_from_another_thread_or_by_its_time_limit(engine):
    control = Control()
    threading.Timer(0.05, control.cancel).start()
    with pytest.raises(errors.Cancelled):
        engine.query(ENDLESS, OWNER, control=control)
    with pytest.raises(errors.LimitReached):
        engine.query(ENDLESS, OWNER, time_limit=0.05)


@pytest.mark.slow
def test_ctrl_c_stops_a_call_and_leaves_the_engine_usable(tmp_path):
    script = f"""
import stipule, threading, time
engine, caller = stipule.Engine.open({str(tmp_path)!r}), stipule.Caller("a", "b", "c")
engine.query("SELECT 1", caller)
# It can print only if the call has let go of the GIL.
threading.Timer(0.3, lambda: print("running", flush=True)).start()
try:
    engine.query({ENDLESS!r}, caller)
except KeyboardInterrupt:
    print(engine.query("SELECT 'stopped'", caller)[0][0])
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "running\n"
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=TIMEOUT)[0] == "stopped\n"
        finally:
            child.kill()


def test_eight_threads_share_an_engine(engine):
    engine.publish(NAME, "public")

    def work(number):
        tenant = f"tenant{number}"
        for count in range(1, 4):
            row = pa.table({"id": [count], "supplier": [tenant], "email": ["e"], "amount": [float(number + 1)]})
            engine.write(NAME, row, append=True)
            seen = engine.query(f'SELECT amount FROM "{NAME}"', Caller("a", "b", tenant))
            assert seen["amount"].to_pylist() == [number + 1] * count

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    assert len(ids(engine)) == 3 + 24
    assert engine.verify_audit()["intact"]


def test_libraries_are_imported_only_when_they_are_used():
    script = """
import sys, stipule
def loaded(): print(sorted({"ibis", "pandas", "polars", "pyarrow", "pydantic"} & sys.modules.keys()))
loaded()
from stipule.fixtures import sample
package = stipule.read(sample.DATAPACKAGE)
assert package.validate().is_clean and package["book"].filter("row.id > 8").select("id").head().count() == 2
loaded()
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n['pydantic']\n"


def test_the_stub_names_all_that_the_module_has():
    def public(names):
        return {name for name in names if not name.startswith("_")}

    stub = ast.parse((REPO / "python/stipule/_native.pyi").read_text()).body
    declared = {node.name: node for node in stub if isinstance(node, ast.ClassDef | ast.FunctionDef)}
    assert declared.keys() | {"VERSION"} == public(dir(stipule._native))
    for name, node in declared.items():
        if isinstance(node, ast.ClassDef):
            assert public(each.name for each in node.body if isinstance(each, ast.FunctionDef)) == public(
                vars(getattr(stipule._native, name))
            ), name
