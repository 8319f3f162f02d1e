"""The same rules on Apache Spark. The engine writes the SQL and decides; this module hands it to a session.

Whatever Spark cannot enforce exactly raises `stipule.Refused`, which names it. Spark's own access control must guard
the files: whoever holds the session can read them without a view.
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, NamedTuple

from stipule import _native
from stipule.caller import Caller
from stipule.io.locations import redact_url
from stipule.options import OnRead, StrPath
from stipule.results import Report, parse_report
from stipule.workspace import Compiled, Engine

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

    from stipule.reports import ValidationReport

__all__ = ["Split", "compile", "resolution", "split", "validate", "validate_package", "view"]


class Split(NamedTuple):
    passing: DataFrame
    set_aside: DataFrame  # Its column `_violations` has the ids of the rules that each row breaks.


class _Cluster:
    """Runs the engine's jobs on a session. The native module calls `setting` and `collect` by name."""

    def __init__(self, spark: SparkSession) -> None:
        self._spark = spark

    def setting(self, name: str) -> str:
        return str(self._spark.conf.get(name))

    def collect(self, job: Mapping[str, Any]) -> list[list[str | None]]:
        return [list(row) for row in self.frame(job).collect()]

    def frame(self, job: Mapping[str, Any], input_rows: DataFrame | None = None) -> DataFrame:
        tables = {scan["name"]: self._read(scan) for scan in job["scans"]}
        if input_rows is not None:
            # The extra column makes a distinct plan: dropping a view of the input itself would also uncache it.
            tables[job["input"]] = input_rows.selectExpr("*", f"0 AS {job['input']}")
        with ExitStack() as views:
            for name, table in tables.items():
                table.createTempView(name)
                views.callback(self._spark.catalog.dropTempView, name)
            return self._spark.sql(job["sql"])

    def _read(self, scan: Mapping[str, Any]) -> DataFrame:
        reader = self._spark.read.format(scan["format"]).options(**scan["options"])
        if scan["schema"]:
            reader = reader.schema(scan["schema"])
        return reader.load(scan["paths"]).selectExpr(*scan["columns"])


def _attach(frame: DataFrame, **attachments: object) -> DataFrame:
    """The attachments live as long as the DataFrame does."""
    vars(frame)["_stipule"] = attachments
    return frame


def compile(engine: Engine, contract: Compiled) -> dict[str, str]:
    """The queries `counts`, `split` and `view`, over a table `t`. It needs no Spark."""
    return parse_report(_native.spark_compile(engine._engine, contract._compiled))


def validate(spark: SparkSession, engine: Engine, name: str) -> Report:
    """As `Engine.validate`, with the rows read by Spark."""
    return parse_report(_native.spark_validate(engine._engine, name, _Cluster(spark)))


def split(rows: DataFrame, engine: Engine, name: str, *, append: bool = False, ignore_extra: bool = False) -> Split:
    """Splits the rows as a write with `on_violation="exclude"` would, and writes nothing.

    With `append`, keys are also checked against the stored rows.
    """
    cluster = _Cluster(rows.sparkSession)
    options = {"append": append, "ignore_extra": ignore_extra}
    *jobs, hold = _native.spark_split(engine._engine, name, rows.schema.json(), cluster, options)
    return Split(*(_attach(cluster.frame(job, rows), hold=hold) for job in jobs))


def view(spark: SparkSession, engine: Engine, name: str, caller: Caller, on_violation: OnRead = "exclude") -> DataFrame:
    """All that the caller may see of one contract, after the checks of a query. It is audited.

    Its files are not removed while the returned DataFrame object is alive.
    """
    cluster = _Cluster(spark)
    job, resolved, hold = _native.spark_view(
        engine._engine, name, caller._to_native(), cluster, {"on_violation": on_violation}
    )
    return _attach(cluster.frame(job), hold=hold, resolution=parse_report(resolved)["contracts"][0])


def resolution(frame: DataFrame) -> Report:
    """How the contract applies to a DataFrame from `view`: its hashes, shapes, annotations and excluded rows."""
    report: Report | None = vars(frame).get("_stipule", {}).get("resolution")
    if report is None:
        raise ValueError("this DataFrame is not one that `view` gave")
    return report


def validate_package(
    spark: SparkSession,
    source: StrPath,
    *,
    spec: StrPath | None = None,
    tables: Sequence[str] | None = None,
    fields_match: str | None = None,
    rules: StrPath | None = None,
    strict: bool = False,
) -> ValidationReport:
    """As `Package.validate`, for Parquet tables. The counts are the same; each broken rule is one issue."""
    from stipule.reports.types import parse_validation_report

    options = {"spec": spec, "tables": tables, "fields_match": fields_match, "rules": rules, "strict": strict}
    return parse_validation_report(
        _native.spark_validate_package(source, _Cluster(spark), options), redact_url(os.fspath(source)), {}
    )
