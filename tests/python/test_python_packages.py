"""Data packages from Python. Each example of corral's reference has its result shown here."""

import json
import shutil
import zipfile
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import ibis
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from stipule import engines, errors, read
from stipule.dataset import OutOfSyncError, OutOfSyncWarning, Package, PackageError, Table
from stipule.engines import Engine, EngineNotAvailableError, UnsupportedSourceError, get_engine, resolve_engine
from stipule.engines.ibis_engine import IbisEngine
from stipule.fixtures import sample
from stipule.io import FormatNotDetected, WriteUnsupportedForSchemeError, dispatch, get_adapter
from stipule.reports import Category, Issue, Severity, ValidationReport, severity_rank
from stipule.spec import SpecLoadError, load_package, load_schema
from stipule.validation import check_foreign_keys, check_schema, check_structural
from support.packages import descriptor_of, field, package, save, table, validate

ENGINE = IbisEngine()
COUNTS = {"author": 5, "book": 10, "venue": 4}


def of_records(records, name="t"):
    return Table(name=name, expr=ENGINE.from_records(records), engine=ENGINE)


def counts(loaded):
    return {name: each.count() for name, each in loaded.items()}


def books(*tables):
    return Package.from_source(sample.csv_dir(), engine=IbisEngine(), spec=sample.DATAPACKAGE, tables=tables or None)


@pytest.mark.parametrize("source", [sample.parquet_dir(), sample.csv_dir(), sample.duckdb_path()])
def test_the_sample_is_the_same_in_every_form(source):
    loaded = read(source, spec=sample.DATAPACKAGE)
    assert counts(loaded) == COUNTS
    assert loaded.validate().issues == []
    assert loaded["book"].to_arrow().to_pylist() == books()["book"].to_arrow().to_pylist()
    assert "book: 10 rows" in sample.summary()


def test_reading_some_tables():
    assert len(read(sample.parquet_dir()).tables) == 3
    assert read(sample.parquet_dir(), scope={"tables": ["book"]}).keys() == ["book"]
    assert list(books("book", "nothing").keys()) == ["book"]
    both = books("book", "author")
    assert "book" in both
    assert both.scope(tables=["book"]).keys() == ["book"]
    assert both.scope(columns={"book": ["title"]})["book"].columns() == ["title"]
    assert "fk.unverifiable" in [issue.code for issue in both.validate().issues]
    assert not both.validate().has_errors
    assert both.validate(strict=True).has_errors


def test_a_source_with_no_descriptor_says_so():
    loaded = read(sample.csv_dir())
    assert (loaded.spec_missing, loaded.spec.name) == (True, "auto")
    assert "structural.spec_missing" in [issue.code for issue in loaded.validate().issues]


def test_bad_sources(tmp_path):
    save(tmp_path, {"notes.xyz": "a\n1\n", "broken/datapackage.json": "{"})
    for name in ("absent", "notes.xyz"):
        with pytest.raises(FormatNotDetected, match=name):
            read(tmp_path / name)
    with pytest.raises(SpecLoadError):
        read(tmp_path / "broken")
    with pytest.raises(TypeError, match="encodin"):
        read(sample.csv_dir(), encodin="utf-8")
    assert counts(read(tmp_path / "notes.xyz", format="csv")) == {"notes": 1}


def test_a_package_acts_as_a_dict():
    made = Package.from_tables({"link": of_records([{"id": 1}], "link")})
    assert ("link" in made, len(made), list(made), made.spec.name) == (True, 1, ["link"], "synthesized")
    assert (made.safe_count("link"), made.safe_count("absent_table")) == (1, None)
    made.add_table("node", of_records({"id": [1, 2]}))
    assert made.validate().is_clean
    assert made.query("SELECT count(*) AS n FROM link JOIN node USING (id)").read_all().to_pylist() == [{"n": 1}]
    made.remove_table("link")
    assert (made.keys(), len(made.values()), made.validate().is_clean) == (["node"], 1, True)


def test_tables():
    three = of_records([{"a": 1}, {"a": 2}, {"a": 3}])
    assert (three.count(), three.dirty) == (3, False)
    for predicate in (lambda df: df.filter(df["a"] > 1), lambda df: df.a > 1, "row.a > 1"):
        assert (three.count(), three.filter(predicate).count()) == (3, 2)
    pair = of_records([{"a": 1, "b": 2}])
    assert (pair.columns(), pair.select("a").columns()) == (["a", "b"], ["a"])
    assert of_records([{"a": i} for i in range(10)]).head(3).count() == 3
    assert three.to_pandas()["a"].tolist() == [1, 2, 3]
    assert three.to_polars().shape[0] == len(pl.DataFrame(three)) == 3
    assert three.collect() == pa.table({"a": [1, 2, 3]})
    with pytest.raises(errors.Invalid, match="no column"):
        pair.select("c")


def test_pandas_gets_nullable_dtypes():
    frame = of_records({"i": [1, None], "f": [0.5, None], "s": ["x", None], "b": [True, None]}).to_pandas()
    assert [str(kind) for kind in frame.dtypes] == ["Int64", "Float64", "string", "boolean"]


def test_a_table_is_lazy(tmp_path):
    shutil.copytree(sample.csv_dir(), tmp_path / "csv")
    recent = read(tmp_path / "csv", spec=sample.DATAPACKAGE)["book"].filter(lambda t: t.published_year > 2000)
    with (tmp_path / "csv/book.csv").open("a") as file:
        file.write("11,New,1,2020,1\n")
    assert recent.count() == 1


def test_expressions_are_ibis_and_may_be_joined():
    loaded = books()
    book, author = loaded["book"].expr, loaded["author"].expr
    assert isinstance(book, ibis.Table)
    assert book.count().to_pyarrow().as_py() == book.count().execute() == 10
    joined = book.join(author, book.author_id == author.id).group_by("country").agg(n=ibis._.count())
    assert joined.order_by("country").limit(1).execute().to_dict("records") == [{"country": "BR", "n": 2}]
    assert book.semi_join(ibis.memtable({"id": [2, 99]}), "id").title.to_pyarrow().to_pylist() == ["Mansfield Park"]
    assert book.to_pyarrow_batches().read_all() == loaded["book"].to_arrow()
    loaded["book"].expr = book.mutate(author_id=book.author_id + 1)
    assert [issue.row for issue in loaded.validate().issues if issue.code == "fk.missing_target"] == [8, 9]


def test_arrow_comes_back_as_it_went_in():
    simple = pa.table({"a": [1, 2], "b": ["x", None]})
    expr = ENGINE.from_arrow(simple)
    assert (list(expr.columns), expr.count().to_pyarrow().as_py()) == (["a", "b"], 2)
    varied = {
        "small": pa.array([1, None], pa.uint8()),
        "long": pa.array(["x", None], pa.large_string()),
        "coded": pa.array(["x", None]).dictionary_encode(),
        "bytes": [b"\0\xff", None],
        "money": [Decimal("1.10"), None],
        "day": [date(2030, 1, 1), None],
        "zoned": pa.array([datetime(2030, 1, 1, tzinfo=UTC), None], pa.timestamp("ms", "Asia/Tokyo")),
        "span": [timedelta(days=2, microseconds=1), None],
        "nested": [[{"k": 1}], None],
        "nothing": pa.nulls(2),
    }
    for original in (simple, pa.table(varied), pa.table(varied).slice(0, 0)):
        assert ENGINE.to_arrow(ENGINE.from_arrow(original)).equals(original)


def test_the_engine_reads_and_writes_single_tables(tmp_path):
    expr = ENGINE.scan({"data": {"a": [3, 1, 2], "b": ["x", "y", "y"]}})
    for name, form in [("t.csv", "csv"), ("t.parquet", "parquet"), ("t.duckdb", "duckdb"), ("t.zip", "zipcsv")]:
        ENGINE.write(expr, tmp_path / name, form)
        assert dispatch(tmp_path / name) is get_adapter(form)
        assert [each.name for each in get_adapter(form).scan(tmp_path / name)] == ["t"]
        assert ENGINE.to_arrow(ENGINE.scan(tmp_path / name)) == ENGINE.materialize(expr)
    ENGINE.write_duckdb_table(ENGINE.head(expr, 1), tmp_path / "t.duckdb", table="u")
    assert [ENGINE.count(ENGINE.scan({"path": tmp_path / "t.duckdb", "table": name})) for name in "tu"] == [3, 1]
    ENGINE.write_parquet(expr, tmp_path / "parts", partition_by=["b"])
    parts = ENGINE.read_parquet(tmp_path / "parts", hive_partitioning=True)
    page = ENGINE.limit(ENGINE.order_by(ENGINE.select(parts, ["a", "b"]), ["a"], descending=True), 1, 1)
    assert ENGINE.to_arrow(page).to_pylist() == [{"a": 2, "b": "y"}]
    with pytest.raises(UnsupportedSourceError):
        ENGINE.scan({"rows": []})


def test_schemas_cast_strictly(tmp_path):
    schema = load_schema({"fields": [field("a", "integer"), field("absent")]})
    save(tmp_path, {"t.txt": "a|b\n07|1\n"})
    assert ENGINE.read_csv(tmp_path / "t.txt", schema, delim="|").a.to_pyarrow().to_pylist() == [7]
    assert ENGINE.to_arrow(ENGINE.cast_schema(ENGINE.from_records({"a": ["7"]}), schema)) == pa.table({"a": [7]})
    with pytest.raises(errors.Failed, match=r"2\.7"):
        ENGINE.to_arrow(ENGINE.from_records({"a": [2.7]}, schema))


def test_the_registry():
    assert get_engine().name == "ibis"
    assert isinstance(resolve_engine(None), Engine)
    with pytest.raises(EngineNotAvailableError, match="not-a-real-engine"):
        get_engine("not-a-real-engine")
    with pytest.raises(ValueError, match="polars"):
        resolve_engine("polars")
    methods = {name: lambda *_, **__: None for name in vars(Engine) if not name.startswith("_")}
    fake = type("Fake", (), methods | {"name": "fake"})()
    try:
        engines.register_engine(fake)
        assert get_engine("fake") is fake
        assert engines.list_engines() == ["fake", "ibis"]
    finally:
        engines._REGISTRY.pop("fake")
    with pytest.raises(TypeError, match="read_csv"):
        engines.register_engine(object())


def test_specs_are_resolved_and_keep_unknown_keys(tmp_path):
    kind = field("kind", categories={"$ref": "shared.json#/kinds"}, constraints={"minLength": 1}, colour="red")
    files = {"shared.json": {"kinds": ["a", {"value": "b"}]}, "s.json": {"fields": [kind], "primaryKey": "kind"}}
    save(tmp_path, files | {"datapackage.json": {"resources": [{"name": "t", "path": "t.csv", "schema": "s.json"}]}})
    schema = load_package(tmp_path / "datapackage.json").resources[0].table_schema
    assert schema == load_schema(tmp_path / "s.json")
    (only,) = schema.fields
    assert (only.constraints.enum, only.constraints.min_length, only.colour) == (["a", "b"], 1, "red")
    assert schema.primary_key == "kind"
    with pytest.raises(SpecLoadError):
        load_schema({"fields": {"$ref": "#/fields"}})


def test_python_and_the_command_line_give_one_report(ws):
    fields = [field("id", "integer", constraints={"unique": "yes"}), field("up", "integer")]
    keys = {"foreignKeys": [{"fields": "up", "reference": {"fields": "id"}}]}
    folder = package(ws, table("t", fields, "id,up\n1,x\n2,9\n", keys), table("gone", fields, None))
    loaded = read(folder)
    assert loaded.validate().to_dict()["issues"] == validate(ws, folder)["issues"]
    assert [issue.code for issue in check_schema(loaded).by_table("t")] == ["schema.type"]
    assert [issue.code for issue in check_foreign_keys(loaded).by_table("t")] == ["fk.missing_target"]
    assert "schema.type" not in [issue.code for issue in check_structural(loaded).issues]


def test_a_changed_schema_is_the_one_that_is_checked():
    loaded = books()
    loaded["book"].schema.fields[3].constraints = type(loaded["book"].schema.fields[0].constraints)(minimum=1814)
    assert [(issue.code, issue.row) for issue in loaded.validate().issues] == [("schema.minimum", 0)]


@pytest.mark.parametrize(
    ("name", "form"), [("out.pkg", "parquet"), ("out", None), ("out.csv", None), ("o.duckdb", None), ("o.ZIP", None)]
)
def test_a_package_is_written_and_read_back(tmp_path, name, form):
    books().write(tmp_path / name, format=form)
    assert read(tmp_path / name)["book"].to_arrow().to_pylist() == books()["book"].to_arrow().to_pylist()
    with pytest.raises(FileExistsError):
        books("book").write(tmp_path / name, format=form)
    books("author").write(tmp_path / name, format=form, overwrite=True)
    assert counts(read(tmp_path / name)) == {"author": 5}


def test_derived_tables_are_written_over_their_own_source(tmp_path):
    books().write(tmp_path / "p.csv")
    loaded = read(tmp_path / "p.csv")
    loaded.add_table("book", loaded["book"].filter(lambda t: t.id <= 2))
    loaded.add_table("extra", of_records({"a": [1]}))
    loaded.write(tmp_path / "p.csv", overwrite=True)
    assert counts(loaded) == counts(read(tmp_path / "p.csv")) == COUNTS | {"book": 2, "extra": 1}
    assert descriptor_of(tmp_path / "p.csv")["description"] == loaded.spec.description
    assert read(tmp_path / "p.csv").validate().is_clean


def test_what_is_not_written(tmp_path):
    loaded = books()
    with pytest.raises(FormatNotDetected):
        loaded.write(tmp_path / "out.pkg")
    with pytest.raises(WriteUnsupportedForSchemeError):
        loaded.write("s3://bucket/out")
    with pytest.raises(PackageError):
        Package(loaded.spec, loaded.tables).write(tmp_path / "out")
    loaded.invalidate("book")
    with pytest.raises(OutOfSyncError, match="book"):
        loaded.write(tmp_path / "out", strict_sync=True)
    assert list(tmp_path.iterdir()) == []
    with pytest.warns(OutOfSyncWarning):
        loaded.write(tmp_path / "out.zip")
    assert "book.csv" in zipfile.ZipFile(tmp_path / "out.zip").namelist()
    with pytest.warns(OutOfSyncWarning):
        loaded.write(tmp_path / "out")
    assert pq.read_table(tmp_path / "out/book.parquet").num_rows == 10


def test_an_empty_report(tmp_path):
    report = ValidationReport(spec_version="0.97", source="empty.gmns")
    assert (report.has_errors, report.has_warnings, report.is_clean) == (False, False, True)
    assert (report.to_dict()["report_version"], report.to_dict()["summary"]["is_clean"]) == ("1", True)
    assert json.loads(report.to_json(tmp_path / "new/r.json")) == json.loads((tmp_path / "new/r.json").read_text())
    assert "empty.gmns" in report.to_rich() == str(report)
    assert report.to_html(tmp_path / "r.html").lstrip().startswith("<!DOCTYPE html>")
    assert (tmp_path / "r.html").is_file()


def test_a_report_that_is_added_to():
    report = ValidationReport()
    report.add(severity=Severity.INFO, category=Category.STRUCTURAL, code="structural.optional_missing", message="x")
    assert report.is_clean
    error = report.add(
        severity=Severity.ERROR, category=Category.SCHEMA, code="schema.required", message="null", table="link", row=12
    )
    report.add_issue(Issue(Severity.WARNING, Category.SYNC_STATE, "sync.fk_stale", "stale", extra={"k": {"a": 1}}))
    assert (error.code, error.row, repr(error.severity)) == ("schema.required", 12, "<Severity.ERROR: 'error'>")
    assert (report.has_errors, report.count(), report.count(Severity.ERROR)) == (True, 3, 1)
    assert (
        report.by_severity(Severity.ERROR) == report.by_category(Category.SCHEMA) == report.by_table("link") == [error]
    )
    assert len({*report.issues, *report.issues}) == 3
    assert Severity("error") is Severity.ERROR
    assert Category("foreign_key") is Category.FOREIGN_KEY
    assert sorted(Severity, key=severity_rank) == ["error", "warning", "info"]
    assert "stale" in report.to_rich()
    assert r'"title":"A \u003cb>"' in report.to_html(title="A <b>")


def test_notebook_views_keep_text_as_text():
    hostile = of_records({"<i>": ["<script>"] * 11}, "<u>")
    report = ValidationReport(issues=[Issue(Severity.ERROR, Category.SCHEMA, "c", "<script>")])
    for drawn in (hostile, Package.from_tables({"<script>": hostile}), report):
        assert "&lt;script&gt;" in drawn._repr_html_()
        assert not any(tag in drawn._repr_html_() for tag in ("<script", "<u>", "<i>"))
    assert "11 rows" in hostile._repr_html_()


def test_a_table_in_memory_has_no_path_to_infer(tmp_path):
    loaded = Package.from_source(save(tmp_path, {"a.csv": "id\n1\n"}), engine=ENGINE)
    loaded.add_table("z", of_records([{"id": 1}], "z"))
    with pytest.raises(errors.Invalid, match="`z` is held in memory"):
        loaded.infer()
    assert not (tmp_path / "datapackage.json").exists()
