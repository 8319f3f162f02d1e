"""Contracts and packages give the same answers on Spark's executors as they do embedded."""

import json
import math
import random
from collections import Counter
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.errors import SparkRuntimeException

import stipule
import stipule.spark
from stipule import Caller, errors
from support import ORDERS, REPO, contract, iceberg_deletes, json_lines, rule
from support import spark_cases as cases
from support.bindings import OnIceberg, OnS3
from support.spark import ANYONE, columns_of, put, register, same_verdict, same_view, settings

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("spark")]

# Every setting that could change what SQL means, turned away from its default.
CONTRARY = {
    "ansi.enabled": "false",
    "session.timeZone": "Pacific/Chatham",
    "parser.escapedStringLiterals": "true",
    "caseSensitive": "true",
    "timestampType": "TIMESTAMP_NTZ",
    "decimalOperations.allowPrecisionLoss": "false",
    "legacy.followThreeValuedLogicInArrayExists": "false",
    "parquet.enableVectorizedReader": "false",
    "files.ignoreMissingFiles": "true",
    "files.ignoreCorruptFiles": "true",
}
SESSIONS = [{"session.timeZone": "America/St_Johns"}, CONTRARY]
AWKWARD = Caller("ann", "reporting", "it's \\ ${env:HOME} 😀", clearance=-1, now=datetime(2024, 4, 6, 14, tzinfo=UTC))


@pytest.fixture
def engine(tmp_path):
    return stipule.Engine(tmp_path)


def last_audit(root):
    return json_lines((root / "_peql" / "audit.jsonl").read_text())[-1]


def compare_transforms(spark, engine, root, transforms, rows, session):
    for start in range(0, len(transforms), 50):
        name, some = f"t{start}", transforms[start : start + 50]
        put(root, f"{name}/rows.parquet", rows)
        register(engine, cases.contract_of(some, name=name), rows)
        engine.validate(name)
        with settings(spark, session):
            yield same_view(spark, engine, name, AWKWARD, {f"o{i}": text for i, (_, text) in enumerate(some)})


def test_the_executors_are_processes_of_their_own(spark):
    spark.range(2, numPartitions=2).count()
    assert spark.sparkContext.master.startswith("local-cluster")
    assert len(spark.sparkContext._jsc.sc().statusTracker().getExecutorInfos()) > 1


# Rules


@pytest.mark.parametrize("session", SESSIONS, ids=["usual", "contrary"])
def test_every_operation_on_every_pair_of_edges(spark, engine, tmp_path, session):
    reordered = [
        ("int64", "row.i1 + 7 + -7"),
        ("int64", "row.i1 + (row.i2 + row.tiny1)"),
        ("int64", "(row.i1 + row.i2) + row.tiny1"),
        ("float64", "(row.d1 + row.d2) + 1.0"),
        ("float64", "row.d1 + (row.d2 + 1.0)"),
        ("bool", f"row.d1 in [{', '.join(f'{i}.0' for i in range(20))}]"),
        ("int64", "int(" + " + ".join(["row.m1"] * 30) + ")"),
    ]
    transforms = [*cases.every_operation(), *reordered]
    for rows in compare_transforms(spark, engine, tmp_path, transforms, cases.edge_rows(50), session):
        assert all(len(set(values)) > 1 for values in rows.values())


@pytest.mark.parametrize("seed", range(4))
def test_random_contracts(spark, engine, tmp_path, seed):
    document, rows = cases.random_contract(random.Random(seed), 20), cases.edge_rows(20)
    register(engine, document, rows)
    rules = {each["column"]: each["expr"] for each in document["rules"] if "column" in each}
    # A DataFrame has no nanoseconds.
    given = rows.cast(
        pa.schema([each.with_type(pa.timestamp("us")) if each.name[:2] == "ns" else each for each in rows.schema]),
        safe=False,
    )
    put(tmp_path, "given.parquet", given)
    set_aside = engine.write("t", given.cast(rows.schema), on_violation="exclude")["excluded"].select(
        ["id", "_violations"]
    )
    if seed % 3 == 0:
        engine.write("t", rows, on_violation="warn")
    else:
        register(engine, document | {"version": 2, "binding": {"parquet": "elsewhere"}}, rows)
        put(tmp_path, "elsewhere/a.parquet", rows[:500], row_group_size=100)
        put(tmp_path, "elsewhere/b.parquet", rows[500:])
    with settings(spark, SESSIONS[seed % 2]):
        assert any(0 < count < cases.ROWS for count in same_verdict(spark, engine)["failures"].values())
        assert len(same_view(spark, engine, "t", AWKWARD, rules)["id"]) > 100
        parts = stipule.spark.split(spark.read.parquet(str(tmp_path / "given.parquet")), engine, "t")
        assert columns_of(parts.set_aside.select("id", "_violations")) == columns_of(set_aside)
        passing = sorted(row.id for row in parts.passing.select("id").collect())
        assert passing == sorted(set(range(cases.ROWS)) - set(set_aside["id"].to_pylist()))


def test_a_value_past_its_exposed_type_fails_the_view(spark, engine, tmp_path):
    rows = pa.table({"id": [1, 300]})
    put(tmp_path, "t/rows.parquet", rows)
    register(engine, cases.contract_of([]) | {"expose": [{"name": "id", "type": "int8"}]}, rows)
    with pytest.raises(SparkRuntimeException, match="its exposed type, `int8`"):
        stipule.spark.view(spark, engine, "t", ANYONE).collect()


def test_random_patterns(spark, engine, tmp_path):
    rng = random.Random(1)
    letters = [
        "a",
        "a",
        "b",
        "k",
        "K",
        "\u212a",
        "é",
        "É",
        "😀",
        ".",
        "-",
        "٢",
        " ",
        "\n",
        "\u2028",
        "$'",
        "{",
        "&",
        "~",
    ]
    texts = [*cases.TEXTS, *("".join(rng.choices(letters, k=rng.randint(1, 5))) for _ in range(400))]
    # Far more turns of a group than Java has stack for, and a letter that is newer than Java 17's tables.
    texts += ["a-" * 50_000 + "a", "a-" * 50_000, "a😀" * 50_000, "\U00011f04"]
    rows = pa.table({"id": range(len(texts)), "s": texts} | {f"o{i}": [0] * len(texts) for i in range(50)})
    short = ["^" + cases.random_pattern(rng) for _ in range(70)] + [cases.random_pattern(rng, 0) for _ in range(40)]
    tests = [f"size(row.s) < 99 && row.s.matches({json.dumps(each, ensure_ascii=False)})" for each in short]
    long = [r"^[a-z]+(-[a-z]+)*$", r"^(a|-|😀)*$", r"^\pL+$", r"^.{2,}$", r"^(a(-|😀b?)){2,}$", "(?i)^k(?-i)b|É"]
    tests = [f"row.s.matches({json.dumps(each, ensure_ascii=False)})" for each in long] + tests

    def is_translated(test):
        try:
            stipule.spark.compile(engine, engine.compile(json.dumps(cases.contract_of([("bool", test)])), rows))
        except errors.QueryRefused:
            return False
        return True

    transforms = [("bool", test) for test in tests if is_translated(test)]
    assert [test for _, test in transforms[: len(long)]] == tests[: len(long)]
    views = compare_transforms(spark, engine, tmp_path, transforms, rows, CONTRARY)
    assert sum(len(set(values)) > 1 for view in views for values in view.values()) > 50


def test_samples_keep_the_same_rows(spark, engine, tmp_path):
    rows = cases.edge_rows()
    put(tmp_path, "t/rows.parquet", rows)
    keys = ["i1", "u1", "s1", "t1", "day1", "m1", "b1", "raw1"]
    callers = [Caller("ann", key, "acme") for key in keys]
    shapes = [
        {"id": f"by_{key}", "op": "shape", "operator": "sample", "params": {"fraction": 0.6, "key": key}}
        | {"unless": f"ctx.purpose != '{key}'"}
        for key in keys
    ]
    columns = {name: cases.SCHEMA[name] for name in ["id", *keys]}
    register(engine, contract(columns, *shapes, binding={"parquet": "t"}), rows)
    kept = [len(same_view(spark, engine, "t", caller)["id"]) for caller in callers]
    assert all(0 < count < cases.ROWS for count in kept)


def test_statistics_and_guarantees(spark, engine, tmp_path):
    rows = cases.edge_rows()
    put(tmp_path, "t/rows.parquet", rows)
    facts = {"sum(row.i1)": "int64", "sum(row.tiny1)": "int64", "sum(row.u1)": "uint64", "sum(row.d1)": "float64"}
    facts |= {"sum(row.m1 > 100 ? null : row.m1)": "decimal(18,2)", "count_distinct(row.d1 * 0.0)": "int64"}
    facts |= {f"avg(row.{name}1)": "float64" for name in ("i", "u", "m", "f")}
    facts |= {f"median(row.{name})": "float64" for name in ("i1", "u1", "d1", "id")}
    facts |= {
        "max(row.s1)": "utf8",
        "min(row.raw1)": "binary",
        "max(row.t1)": "timestamp",
        "min(row.id < 0 ? 1 : null)": "int64",
    }
    document = cases.contract_of(
        [],
        [
            rule("lists", "guarantee", "dataset.ld1.distinct_count == 4", on_fail="annotate"),
            rule("few", "guarantee", "dataset.other.f1 == 0", on_fail="deny"),
        ],
        extensions={"dataset": {f"f{i}": kind for i, kind in enumerate(facts.values())}},
        dataset_other=[{"field": f"f{i}", "expr": text} for i, text in enumerate(facts)],
    )
    register(engine, document, rows)
    verdict = same_verdict(spark, engine)
    assert (verdict["breached"], verdict["guarantees"]) == (["few"], {"few": False, "lists": True})
    with pytest.raises(errors.NotServable, match="few"):
        stipule.spark.view(spark, engine, "t", ANYONE)


# Files


@pytest.mark.parametrize("days", [3, 40], ids=["a scan each", "one scan"])
def test_partitions_and_awkward_names(spark, tmp_path, days):
    engine = stipule.Engine(tmp_path / "a b[1]{x,y}*%20+é\u00a0")
    places = ["é/=%41 +", "", "NULL", None]
    rows = pa.table(
        {
            "id": range(days),
            "day": [date(2024, 2, 1) + timedelta(days=i) for i in range(days)],
            "pl`a.ce'": [places[i % 4] for i in range(days)],
        }
    )
    columns = {"id": "int64", "day": "date32", "pl`a.ce'": "utf8"}
    document = contract(columns, rule("late", "assert", "row.day > date('2024-02-01')", on_fail="drop"))
    register(engine, document | {"binding": {"parquet": "t", "partitioned_by": ["day", "pl`a.ce'"]}}, rows)
    engine.write("t", rows, on_violation="warn")
    next(tmp_path.glob("*/t/_peql/manifests/t.json")).unlink()
    assert same_verdict(spark, engine)["failures"] == {"late": 1}
    assert len(same_view(spark, engine)["id"]) == days - 1


def test_files_that_differ_in_spelling_width_and_columns(spark, engine, tmp_path):
    columns = {"id": "int64", "at": "timestamp", "kg": "float64", "v": "fixed_size_list<float32, 2>"}
    vector = pa.list_(pa.float32())
    hidden = {"opens": [time(9), None], "_other": [{"ok": True}, None]}
    first = {"ID": pa.array([1, 2], pa.int8()), "at": pa.array([1, None], pa.timestamp("ms")), "kg": pa.nulls(2)}
    second = {"id": [3, 4], "At": pa.array([1, -1], pa.timestamp("us", "UTC")), "kg": pa.array([0.1, 2], pa.float32())}
    put(tmp_path, "data/t/a.parquet", pa.table(first | hidden | {"v": pa.array([[1, 2], [1]], vector)}))
    rows = pa.table(second | hidden | {"v": pa.array([[3, 4], None], vector)})
    put(tmp_path, "data/t/b.parquet", rows)
    wide = pa.schema([("id", pa.int64()), ("at", pa.timestamp("us")), ("kg", pa.float64()), *list(rows.schema)[3:5]])
    rules = [
        rule("ok", "assert", "row.other.ok", on_fail="report"),
        rule("opens", "guarantee", "dataset.opens.null_count == 2", on_fail="deny"),
    ]
    document = contract(columns, *rules, extensions={"row": {"ok": "bool"}})
    register(engine, document, wide.append(pa.field("v", pa.list_(pa.float32(), 2))))
    with settings(spark, CONTRARY):
        assert same_view(spark, engine)["id"] == ["1", "2", "3", "4"]
        assert same_verdict(spark, engine)["failures"] == {"ok": 2}


def test_a_table_with_no_rows(spark, engine):
    rows = pa.table({"id": [1], "s": ["a"]})[:0]
    rules = [
        rule("mask", "transform", "pseudonym(row.s)", column="s"),
        rule("a", "assert", "row.id > 0", on_fail="deny"),
    ]
    register(engine, contract({"id": "int64", "s": "utf8"}, *rules), rows)
    with pytest.raises(errors.NotWritten):
        stipule.spark.validate(spark, engine, "t")
    engine.write("t", rows)
    assert same_view(spark, engine) == {"id": [], "s": []}
    assert same_verdict(spark, engine)["row_count"] == 0


def test_a_view_reads_the_commit_and_keeps_its_files(spark, engine, tmp_path):
    register(engine, contract({"id": "int64"}), {"id": "int64"})
    engine.write("t", pa.table({"id": [1]}))
    put(tmp_path, "data/t/stray.parquet", pa.table({"id": [2]}))
    assert same_verdict(spark, engine)["stray_files"] == ["stray.parquet"]
    before = stipule.spark.view(spark, engine, "t", ANYONE)
    engine.write("t", pa.table({"id": [3]}))
    assert (columns_of(before), same_view(spark, engine)) == ({"id": ["1"]}, {"id": ["3"]})
    derived = before.limit(5)
    del before
    engine.vacuum("t")
    with settings(spark, CONTRARY), pytest.raises(Exception, match="FILE_NOT_EXIST"):
        derived.collect()


def test_a_changed_file_is_named_and_its_flags_are_not_trusted(spark, engine, tmp_path):
    register(engine, contract({"id": "int64"}, rule("a", "assert", "row.id > 0", on_fail="drop")), {"id": "int64"})
    (file,) = engine.write("t", pa.table({"id": [1, 2]}))["files"]
    path = f"data/t/{file['path']}"
    put(tmp_path, path, pa.parquet.read_table(tmp_path / path).set_column(0, "id", [[1, -2]]))
    assert same_view(spark, engine) == {"id": ["1"]}
    assert same_verdict(spark, engine)["changed_files"] == [file["path"]]


@pytest.mark.filterwarnings("ignore:Delete operation did not match")
def test_an_iceberg_table_is_read_by_its_ids_until_it_has_deleted_rows(spark, tmp_path):
    ws = OnIceberg(tmp_path)
    document = contract({"id": "int64", "a": "int64"}, rule("some", "assert", "row.a > 0", on_fail="report"))
    ws.write(document, ws.csv("id,a,b\n1,2,3\n2,-2,3\n"))
    engine = stipule.Engine(ws.root)
    ws.theirs().append(pa.table({"id": [3], "a": [-4], "b": [5]}))
    assert same_verdict(spark, engine)["failures"] == {"some": 2}
    assert same_view(spark, engine)["a"] == ["2", "-2", "-4"]
    viewed = [entry["snapshots"] for entry in ws.audit() if entry["action"] == "spark_view"]
    assert viewed == [{"t": ws.theirs().current_snapshot().snapshot_id}]
    for old, new in [("a", "c"), ("b", "a"), ("c", "b")]:
        with ws.theirs().update_schema() as schema:
            schema.rename_column(old, new)
    assert same_view(spark, engine)["a"] == ["3", "3", "5"]
    theirs = ws.theirs()
    iceberg_deletes.commit(theirs, iceberg_deletes.equality_deletes(theirs, {"id": [1]}))
    with pytest.raises(stipule.Refused, match="rows that its table has deleted"):
        stipule.spark.view(spark, engine, "t", ANYONE)


def test_a_column_whose_name_its_writer_escaped_is_read(spark, tmp_path):
    ws = OnIceberg(tmp_path)
    ws.write(contract({"id": "int64", "order date": "utf8"}), ws.csv("id,order date\n1,soon\n"))
    ws.theirs().append(pa.table({"id": [2], "order date": ["late"]}))
    assert any("order_x20date" in pq.read_schema(path).names for path in ws.root.rglob("*.parquet"))
    assert same_view(spark, stipule.Engine(ws.root))["order date"] == ["soon", "late"]


def test_objects_on_s3_are_read_by_their_s3a_urls(spark, tmp_path, minio, bucket, monkeypatch):
    ws = OnS3(tmp_path, minio, bucket)
    ws.write(contract({"id": "int64"}, rule("some", "assert", "row.id > 1", on_fail="report")), ws.csv("id\n1\n2\n"))
    for name, value in minio.environment.items():
        monkeypatch.setenv(name, value)
    engine = stipule.Engine(ws.root)
    register(engine, contract({"id": "int64"}, name="u", binding=ws.binding_for("data/t")), {"id": "int64"})
    # pyspark comes without Hadoop's S3 client, so the scheme is mounted on a copy of the objects.
    (key,) = ws.data_files()
    (copy := tmp_path / "copy" / "data" / "t" / key).parent.mkdir(parents=True)
    copy.write_bytes(ws.stored()[key])
    spark.conf.set("fs.s3a.impl", "org.apache.hadoop.fs.viewfs.ViewFileSystemOverloadScheme")
    spark.conf.set(f"fs.viewfs.mounttable.{bucket}.linkFallback", (tmp_path / "copy").as_uri())
    assert same_verdict(spark, engine)["failures"] == {"some": 1}
    assert same_view(spark, engine, "u") == {"id": ["1", "2"]}


def test_a_host_table_is_refused(spark, engine):
    register(engine, contract({"id": "int64"}), {"id": "int64"})
    engine.bind_table("t", pa.table({"id": [1]}))
    with pytest.raises(stipule.Refused, match="`t`: its rows come from the host program"):
        stipule.spark.view(spark, engine, "t", ANYONE)


# Access


@pytest.fixture
def shop(engine):
    rows = {
        "id": [1, 2, 3],
        "supplier": ["globex", "initech", "globex"],
        "email": ["a@x.io"] * 3,
        "amount": [4.0, 1, -2],
    }
    fresh = rule("fresh", "guarantee", "ctx.now - dataset.written_at < duration('1h')", on_fail="deny")
    big = rule("big", "guarantee", "dataset.row_count > 9", on_fail="annotate")
    register(engine, ORDERS | {"rules": [*ORDERS["rules"], fresh, big]}, pa.table(rows))
    engine.write("sales/orders", pa.table(rows), on_violation="warn")
    return engine


def test_a_view_is_masked_filtered_and_audited(spark, shop, tmp_path):
    shop.publish("sales/orders", "globex")
    globex = Caller("gus", "reporting", "globex")
    frame = stipule.spark.view(spark, shop, "sales/orders", globex)
    entry = last_audit(tmp_path)
    assert (entry["action"], entry["outcome"]["kind"], entry["caller_id"]) == ("spark_view", "released", "gus")
    assert entry["contracts"][0].startswith("sales/orders@1")
    assert stipule.spark.resolution(frame) == shop.check('FROM "sales/orders"', globex)["contracts"][0]
    assert stipule.spark.resolution(frame)["annotations"] == ["big"]
    assert same_view(spark, shop, "sales/orders", globex)["id"] == ["1"]
    assert frame.where("email = 'a@x.io'").count() == 0
    for hidden in ("supplier", "t.email", "_metadata"):
        with pytest.raises(Exception, match="UNRESOLVED_COLUMN"):
            frame.where(f"{hidden} IS NOT NULL")
    assert spark.catalog.listTables() == []
    assert shop.verify_audit()["intact"]


@pytest.mark.parametrize(
    ("caller", "mode", "error"),
    [
        (Caller("gus", "reporting", "globex"), "exclude", errors.UnknownContract),
        (Caller("ann", "ads", "acme"), "exclude", errors.Denied),
        (Caller("ann", "reporting", "acme", now=datetime(2999, 1, 1, tzinfo=UTC)), "exclude", errors.GuaranteeFailed),
        (ANYONE, "refuse", errors.Violated),
    ],
)
def test_a_view_is_refused_as_a_query_is(spark, shop, tmp_path, caller, mode, error):
    with pytest.raises(error) as embedded:
        shop.view("sales/orders", caller, mode)
    with pytest.raises(error) as there:
        stipule.spark.view(spark, shop, "sales/orders", caller, mode)
    assert str(there.value) == str(embedded.value)
    assert (last_audit(tmp_path)["action"], last_audit(tmp_path)["outcome"]["kind"]) == ("spark_view", "refused")


def test_pseudonyms_are_read_as_stored_and_the_key_stays_here(spark, engine, tmp_path):
    rows = pa.table({"id": [1], "s": ["é"]})
    register(
        engine, contract({"id": "int64", "s": "utf8"}, rule("mask", "transform", "pseudonym(row.s)", column="s")), rows
    )
    put(tmp_path, "data/t/old.parquet", rows)
    with pytest.raises(stipule.Refused, match=r"column `s`.*never sent to a cluster.*stipule compact"):
        stipule.spark.view(spark, engine, "t", ANYONE)
    engine.write("t", pa.table({"id": [2], "s": ["b"]}), append=True)
    engine.compact("t")
    assert [len(each) for each in same_view(spark, engine)["s"]] == [64, 64]
    plan = stipule.spark.view(spark, engine, "t", ANYONE)._jdf.queryExecution().toString()
    assert "_d_" in plan
    assert "sha2" not in plan


@pytest.mark.parametrize(
    ("operator", "params"),
    [
        ("suppress", {"k": 2}),
        ("noise", {"sensitivity": 1, "epsilon": 1, "budget": "b", "at": "row"}),
        ("private", {"entity": "id", "epsilon": 1, "delta": 0, "budget": "b", "max_groups": 1, "max_rows": 1}),
    ],
)
def test_a_shape_is_refused_only_where_it_applies(spark, engine, tmp_path, operator, params):
    shape = {"id": "blur", "op": "shape", "operator": operator, "params": params, "unless": "ctx.tenant == 'acme'"}
    register(
        engine, contract({"id": "int64"}, shape | ({"column": "id"} if operator == "noise" else {})), {"id": "int64"}
    )
    engine.write("t", pa.table({"id": [1]}))
    assert same_view(spark, engine) == {"id": ["1"]}
    with pytest.raises(stipule.Refused, match="Spark cannot enforce `t` rule `blur`") as refusal:
        stipule.spark.view(spark, engine, "t", Caller("gus", "reporting", "globex"))
    assert (refusal.value.rule, last_audit(tmp_path)["outcome"]["kind"]) == ("blur", "refused")


def test_webassembly_is_refused(spark, engine):
    folder = REPO / "examples" / "functions"
    name = engine.register_function(folder / "luhn.wat", folder / "luhn.yaml", "acme")["name"]
    rows = pa.table({"id": [1, 2], "card": ["18", "19"]})
    register(engine, contract({"id": "int64"}, rule("card", "admit", f"{name}(row.card)"), owner="acme"), rows)
    engine.write("t", rows)
    with pytest.raises(stipule.Refused, match="rule `card`: it calls a WebAssembly function"):
        stipule.spark.view(spark, engine, "t", ANYONE)


def test_a_setting_that_changes_names_is_refused(spark, shop):
    with (
        settings(spark, {"parser.quotedRegexColumnNames": "true"}),
        pytest.raises(stipule.Refused, match="quotedRegex"),
    ):
        stipule.spark.validate(spark, shop, "sales/orders")


def test_the_compiled_queries_run_with_no_engine(spark, shop, tmp_path):
    definition = shop.show("sales/orders")
    columns = {column["name"]: column["type"] for column in definition["row_schema"]}
    queries = stipule.spark.compile(shop, shop.compile(definition["document"], columns))
    spark.read.parquet(str(tmp_path / "data" / "orders")).createTempView("t")
    try:
        assert spark.sql(queries["counts"]).first().asDict() == {"_rows": 3, "positive": 1, "has_email": 0}
        assert [row._violations for row in spark.sql(queries["split"]).sort("id").collect()] == [[], [], ["positive"]]
        now = datetime.now(UTC)
        given = {"ctx_tenant": "globex", "ctx_now": now, "dataset_written_at": now, "dataset_row_count": 3}
        seen = spark.sql(queries["view"], given | {"ctx_purpose": "reporting"})
        shop.publish("sales/orders", "globex")
        assert columns_of(seen) == columns_of(
            shop.view("sales/orders", Caller("gus", "reporting", "globex")).read_all()
        )
        with pytest.raises(Exception, match="UNRESOLVED_COLUMN"):
            seen.where("supplier IS NOT NULL")
        with pytest.raises(Exception, match="denied by `sales/orders` rule `no_ads`"):
            spark.sql(queries["view"], given | {"ctx_purpose": "ads"}).collect()
    finally:
        spark.catalog.dropTempView("t")


def test_the_compiled_queries_refuse_a_time_with_no_zone(spark, engine):
    recent = rule("recent", "assert", "row.at >= timestamp('2024-01-01T00:00:00Z')", on_fail="drop")
    compiled = engine.compile(json.dumps(contract({"at": "timestamp"}, recent)), {"at": "timestamp"})
    counts = stipule.spark.compile(engine, compiled)["counts"]
    over = "WITH t AS (SELECT TIMESTAMP_{} '2023-12-31 22:00:00{}' AS at) FROM ({}) SELECT recent"
    with settings(spark, {"session.timeZone": "America/New_York"}):
        assert spark.sql(over.format("LTZ", "Z", counts)).first().recent == 1
        with pytest.raises(Exception, match="DATATYPE_MISMATCH"):
            spark.sql(over.format("NTZ", "", counts))


def test_a_new_view_is_not_answered_from_an_old_ones_cache(spark, engine, tmp_path):
    rows = pa.table({"id": [1, 2], "ok": [True, True]})
    put(tmp_path, "t/a.parquet", rows)
    register(engine, contract({"id": "int64"}, rule("ok", "admit", "row.ok"), binding={"parquet": "t"}), rows)
    old = stipule.spark.view(spark, engine, "t", ANYONE).cache()
    assert len(old.collect()) == 2
    put(tmp_path, "t/a.parquet", pa.table({"id": [1, 2, 3], "ok": [True, False, True]}))
    assert same_view(spark, engine)["id"] == ["1", "3"]
    old.unpersist()


# Splitting


def test_split_takes_sparks_own_types(spark, engine):
    columns = {"id": "uint8", "at": "timestamp[ns]", "wait": "duration[ms]", "v": "fixed_size_list<float32, 1>"}
    rules = [
        rule("early", "assert", "row.at.getHours() == 9 && row.id < 9u", on_fail="drop"),
        rule("quick", "assert", "row.wait < duration('1s') && size(row.v) == 1", on_fail="deny"),
    ]
    register(engine, contract(columns, *rules), columns)
    values = "(1L, TIMESTAMP_NTZ '2024-01-01 09:00:00', INTERVAL '0.5' SECOND), (2L, NULL, INTERVAL '2' SECOND)"
    frame = spark.sql(f"SELECT *, array(1F) AS v FROM VALUES {values} AS t(ID, at, wait)").cache()
    with settings(spark, CONTRARY):
        passing, set_aside = stipule.spark.split(frame, engine, "t")
        assert (passing.schema, [row.ID for row in passing.collect()]) == (frame.schema, [1])
        assert [(row.ID, row._violations) for row in set_aside.collect()] == [(2, ["early", "quick"])]
        with pytest.raises(Exception, match="`id` is uint8 in the contract, which cannot hold"):
            stipule.spark.split(frame.withColumn("ID", frame.ID + 255), engine, "t").set_aside.collect()
    assert frame.storageLevel.useMemory
    frame.unpersist()


@pytest.mark.parametrize(
    ("columns", "complaint"),
    [
        ("1 AS idd, 'a' AS s", "no column `id`; did you mean `idd`"),
        ("1 AS id, 'a' AS s, 2 AS more", "has no column `more`"),
        ("1 AS id, 'a' AS s, 2 AS ID", "two columns named `ID`"),
        ("1.5D AS id, 'a' AS s", "holds float64, and the contract stores it as int64"),
        ("1 AS id, 'a' COLLATE UTF8_LCASE AS s", "`s` has a collation"),
    ],
)
def test_split_refuses_other_columns(spark, engine, columns, complaint):
    register(engine, contract({"id": "int64"}), {"id": "int64", "s": "utf8"})
    with pytest.raises(stipule.Error, match=complaint):
        stipule.spark.split(spark.sql(f"SELECT {columns}"), engine, "t")


def test_split_refuses_padded_text(spark, engine):
    register(engine, contract({"s": "utf8"}), {"s": "utf8"})
    padded, plain = (
        spark.sql("SELECT 'ab' AS s").withMetadata("s", {"__CHAR_VARCHAR_TYPE_STRING": kind})
        for kind in ("char(4)", "varchar(4)")
    )
    assert stipule.spark.split(plain, engine, "t").passing.count() == 1
    with pytest.raises(stipule.Refused, match="`s` is a CHAR"):
        stipule.spark.split(padded, engine, "t")


def test_split_passes_no_value_that_does_not_fit(spark, engine):
    register(engine, contract({"n": "int8"}), {"n": "int8"})
    assert stipule.spark.split(spark.sql("SELECT id AS n FROM range(128)"), engine, "t").passing.count() == 128
    with pytest.raises(Exception, match="cannot hold one of its values"):
        stipule.spark.split(spark.sql("SELECT id AS n FROM range(129)"), engine, "t").passing.count()


# Keys


@pytest.fixture
def keyed(engine):
    """A child with every kind of key, and seeded rows that break each."""
    rng = random.Random(2)
    register(
        engine, contract({"n": "int32"}, name="p", binding={"parquet": "p"}, keys={"primary": ["n"]}), {"n": "int32"}
    )
    engine.write("p", pa.table({"n": range(8)}))
    keys = {"primary": ["k"], "unique": [["x", "s"]], "foreign": [{"columns": ["parent"], "references": "p"}]}

    def rows(first):
        choices = {
            "k": [*range(200), None, None, None, None, None],
            "x": [0.0, -0.0, math.nan, None, *map(float, range(9))],
            "s": ["é", "e\u0301", "É", "", " ", None],
            "parent": [*range(9), None],
        }
        return pa.table(
            {"id": range(first, first + 60)} | {name: rng.choices(of, k=60) for name, of in choices.items()}
        )

    document = contract({"id": "int64"}, rule("most", "assert", "row.id % 9 != 0", on_fail="drop"), keys=keys)
    register(engine, document, rows(0))
    engine.write("t", rows(0), on_violation="warn")
    return document, rows(100)


def test_keys_have_the_same_verdict(spark, engine, keyed):
    document, rows = keyed
    own = {"columns": ["parent"], "references": "t", "to": ["k"]}
    document["keys"]["foreign"].append(own)
    register(engine, document | {"version": 2}, rows)
    failures = same_verdict(spark, engine)["failures"]
    assert (len(failures), min(failures.values()) > 0) == (5, True)
    with pytest.raises(stipule.Refused, match=r"rule `foreign_.*may orphan others"):
        stipule.spark.split(spark.createDataFrame(rows), engine, "t")


@pytest.mark.parametrize("append", [False, True])
def test_keys_set_aside_the_same_rows(spark, engine, keyed, append):
    _, rows = keyed
    parts = stipule.spark.split(spark.createDataFrame(rows), engine, "t", append=append)
    report = engine.write("t", rows, append=append, on_violation="exclude")
    compared = ["id", "s", "_violations"]
    assert columns_of(parts.set_aside.select(compared)) == columns_of(report["excluded"].select(compared))
    assert (len(report["violations"]), parts.passing.count()) == (4, report["rows_written"])


def test_the_compiled_queries_check_keys(spark, engine, keyed, tmp_path):
    document, rows = keyed
    queries = stipule.spark.compile(engine, engine.compile(json.dumps(document), rows))
    spark.read.parquet(str(tmp_path / "data" / "t")).createTempView("t")
    spark.read.parquet(str(tmp_path / "p")).createTempView("p")
    try:
        assert spark.sql(queries["counts"]).first().asDict() == {"_rows": 60, **engine.validate("t")["failures"]}
        broken = Counter(name for row in spark.sql(queries["split"]).collect() for name in row._violations)
        assert broken == engine.validate("t")["failures"]
    finally:
        spark.catalog.dropTempView("t")
        spark.catalog.dropTempView("p")


# Packages


def package_of(root, tables, **options):
    resources = []
    for name, (rows, schema) in tables.items():
        put(root, f"{name}.parquet", rows, **options)
        resources.append({"name": name, "path": f"{name}.parquet", "schema": schema})
    (root / "datapackage.json").write_text(json.dumps({"name": "p", "resources": resources}))


def same_report(spark, root):
    theirs, ours = stipule.spark.validate_package(spark, root), stipule.read(root).validate()
    assert theirs.metadata["counts"] == ours.metadata["counts"]
    assert theirs.metadata["rows"] == ours.metadata["rows"]
    assert {(each.code, each.table, each.severity) for each in theirs.issues} == {
        (each.code, each.table, each.severity) for each in ours.issues
    }
    return {each.code for each in theirs.issues}


def field(name, kind, **constraints):
    keys = {key: constraints.pop(key) for key in ("format", "missingValues") if key in constraints}
    return {"name": name, "type": kind, "constraints": constraints, **keys}


def test_a_package_has_the_same_counts(spark, tmp_path):
    fields = [
        field("id", "year", minimum=5, maximum=900),
        field("i1", "integer", required=True, minimum=-1.5, exclusiveMaximum=2**53 + 1, enum=[0, 1, "007", 2**70]),
        field("i2", "string", required=True, minLength=1),
        field("u1", "number", exclusiveMinimum=2**63, maximum=1e30),
        field("d1", "number", minimum=0, maximum="INF", enum=[0, 0.1, "NaN", 1e16, "0.10000000000000001"]),
        field("d2", "integer", exclusiveMinimum=-1, maximum=10**16 - 1),
        field("f1", "number", maximum=0.1, enum=[0.1]),
        field("m1", "integer", minimum=1),
        field("m2", "number", exclusiveMinimum=0.005, maximum=9.5, enum=[9.5, 0.001]),
        field("s1", "string", required=True, minLength=2, maxLength=3, pattern=r"\w+|😀", enum=["é", "it's"]),
        field("s2", "string", format="email", missingValues=["a"], required=True),
        field("n1", "string", format="binary"),
        field("t1", "datetime", minimum="1970-01-01T00:00:00.0000005Z", enum=["1970-01-01T01:00:00+01:00"]),
        field("ns1", "datetime", exclusiveMaximum="1970-01-01T00:00:00.000000999"),
        field("day1", "date", minimum="1582-10-10", exclusiveMaximum="2024-02-29"),
        field("b1", "boolean", enum=[True]),
        field("raw1", "string", format="binary", required=True),
        field("l1", "array", minLength=1, maxLength=2),
    ]
    rules = [
        {"id": "ratio", "expr": "100 / row.i1 > row.id || row.d1 > 1.0"},
        {"id": "named", "expr": "has(row.s1) && row.s1 != 'a'", "severity": "warning"},
    ]
    rows = cases.edge_rows().select([each["name"] for each in fields])
    parents = pa.table(
        {"code": ["0", "01", "1", "1", None], "n": [Decimal("0.010"), None, Decimal(1), Decimal(1), None]}
    )
    links = ["a:b", "é:b", "a:b c", "x" * 36, "123e4567-E89B-12d3-a456-426614174000"]
    keys = [
        {"fields": "u1", "reference": {"resource": "parents", "fields": "n"}},
        {"fields": "i1", "reference": {"resource": "parents", "fields": "code"}},
        {"fields": "s1", "reference": {"resource": "", "fields": "s2"}},
    ]
    parent_fields = [field("code", "string", unique=True), field("n", "number"), field("uri", "string", format="uri")]
    parent_fields += [field("uuid", "string", format="uuid"), field("gone", "string")]
    plain = [each for each in fields if each["name"] in ("id", "i1", "d1", "s1")]
    tables = {
        "edges": (rows, {"fields": fields, "uniqueKeys": [["d1", "s1", "b1"]], "foreignKeys": keys}),
        "ruled": (rows.select([each["name"] for each in plain]), {"fields": plain, "stipule:rules": rules}),
        "parents": (
            parents.append_column("uri", [links]).append_column("uuid", [links]),
            {"fields": parent_fields, "primaryKey": ["n", "code"]},
        ),
    }
    package_of(tmp_path, tables)
    with settings(spark, CONTRARY):
        codes = same_report(spark, tmp_path)
    cells = ["type", "required", "enum", "minimum", "maximum", "min_length", "max_length", "pattern"]
    assert codes >= {f"schema.{code}" for code in [*cells, "unique", "primary_key", "unique_key"]}
    assert codes >= {"fk.missing_target", "fk.null_in_required_fk", "quality.ratio", "structural.missing_column"}


def test_a_partitioned_package_with_a_damaged_table(spark, tmp_path):
    for folder in ("k=1", "k=02", "k=__HIVE_DEFAULT_PARTITION__"):
        put(tmp_path, f"t/{folder}/0.parquet", pa.table({"id": [1, 2]}))
    (tmp_path / "bad.parquet").write_bytes(b"PAR1 no more")
    schema = {
        "fields": [field("id", "integer"), field("k", "integer", required=True, maximum=1)],
        "foreignKeys": [{"fields": "id", "reference": {"resource": "bad", "fields": "id"}}],
    }
    paths = [str(path.relative_to(tmp_path)) for path in sorted(tmp_path.glob("t/*/*"))]
    resources = [
        {"name": "t", "path": paths, "schema": schema},
        {"name": "bad", "path": "bad.parquet", "schema": {"fields": [field("id", "integer")]}},
    ]
    (tmp_path / "datapackage.json").write_text(json.dumps({"name": "p", "resources": resources}))
    assert same_report(spark, tmp_path) == {
        "schema.required",
        "schema.maximum",
        "structural.unreadable",
        "fk.unverifiable",
    }


@pytest.mark.parametrize(
    ("values", "described"),
    [
        (["1,2"], field("x", "geopoint")),
        (["1"], field("x", "integer")),
        ([time(9)], field("x", "time")),
        ([[math.nan]], field("x", "array")),
        (["a"], field("x", "string", pattern=r"(\w+ ?)+")),
    ],
)
def test_a_field_that_spark_cannot_check_is_refused(spark, tmp_path, values, described):
    package_of(tmp_path, {"t": (pa.table({"x": values}), {"fields": [described]})})
    with pytest.raises(stipule.Refused, match="Spark cannot enforce the field `x` of `t`"):
        stipule.spark.validate_package(spark, tmp_path)


def test_a_file_that_is_listed_twice_is_refused(spark, tmp_path):
    put(tmp_path, "a.parquet", pa.table({"id": [1]}))
    (tmp_path / "datapackage.json").write_text(json.dumps({"resources": [{"name": "t", "path": ["a.parquet"] * 2}]}))
    with pytest.raises(stipule.Refused, match="lists a file twice"):
        stipule.spark.validate_package(spark, tmp_path)


def test_a_damaged_column_that_no_rule_reads_fails_the_job(spark, tmp_path):
    rows = pa.table({"id": range(1000), "s": [f"text {n}" for n in range(1000)]})
    package_of(tmp_path, {"t": (rows, {"fields": [field("id", "integer"), field("s", "string")]})})
    with (tmp_path / "t.parquet").open("r+b") as file:
        file.seek(pq.read_metadata(tmp_path / "t.parquet").row_group(0).column(1).dictionary_page_offset)
        file.write(b"\xff" * 200)
    with pytest.raises(Exception, match="FAILED_READ_FILE"):
        stipule.spark.validate_package(spark, tmp_path)


def test_a_csv_table_is_refused(spark, tmp_path):
    (tmp_path / "t.csv").write_text("id\n1\n")
    with pytest.raises(stipule.Refused, match="the table `t`: it reads only Parquet"):
        stipule.spark.validate_package(spark, tmp_path)
