"""Governed queries on Iceberg and Delta tables that Spark writes and keeps changing."""

import statistics
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import yaml

from bench.bindings import GOVERNED_QUERY, caller_file
from bench.lake_spark import LakeSpark, run_lake_spark
from bench.maintenance import NAME, SUPPLIER, source_orders, stipule_command
from bench.measure import (
    Config,
    Figure,
    Timer,
    at_most,
    compare_times,
    median_seconds,
    output_of,
    process_cost,
    require_equal,
)
from bench.orders import SHARED_INPUTS

MERGE_ON_READ = "'write.delete.mode' = 'merge-on-read'"
# Each kind of table, with its format and its properties.
KINDS = {
    "Iceberg, position deletes": ("iceberg", f"'format-version' = '2', {MERGE_ON_READ}"),
    "Iceberg, deletion vectors": ("iceberg", f"'format-version' = '3', {MERGE_ON_READ}"),
    "Delta, deletion vectors": ("delta", "'delta.enableDeletionVectors' = 'true'"),
}
# These rows are spread over every file and every supplier.
IS_DELETED = "pmod(hash(order_id), 100) = 0"


@dataclass
class Table:
    spark_name: str
    request: dict[str, Path]


def governed_table(config: Config, spark: LakeSpark, name: str, kind: str, rows: str) -> Table:
    table_format, properties = KINDS[kind]
    place = f"shop.{name}" if table_format == "iceberg" else str(config.scratch / name)
    spark_name = f"lake.{place}" if table_format == "iceberg" else f"delta.`{place}`"
    spark.sql(f"CREATE TABLE {spark_name} USING {table_format} TBLPROPERTIES ({properties}) AS {rows}")
    root, document = config.scratch / f"{name}-workspace", config.scratch / f"{name}.yaml"
    contract = yaml.safe_load((SHARED_INPUTS / "orders.yaml").read_text())
    document.write_text(yaml.safe_dump(contract | {"binding": {table_format: place}, "publish": [SUPPLIER]}))
    catalog = ("--catalog", config.scratch / "lake.db", "--catalog-name", "lake")
    output_of(stipule_command(root, "register", document, *catalog))
    return Table(spark_name, {"root": root, "caller": caller_file(config)})


def process_seconds(table: Table) -> float:
    root, caller = table.request.values()
    return process_cost(stipule_command(root, "query", GOVERNED_QUERY, "--caller", caller)).seconds


def with_deletes(config: Config, timer: Timer, kind: str, deleted: Table, clean: Table) -> list[Figure]:
    label = f"1% deleted: {kind}"
    require_equal(label, timer.answer(GOVERNED_QUERY, **deleted.request), timer.answer(GOVERNED_QUERY, **clean.request))
    ours, theirs = (partial(timer.seconds, GOVERNED_QUERY, **table.request) for table in (deleted, clean))
    whole = (partial(process_seconds, table) for table in (deleted, clean))
    return [
        compare_times(label, ours, theirs, 4 * config.repeats, 1.2),
        compare_times("  as a whole process", next(whole), next(whole), 2 * config.repeats, 1.2),
    ]


def after_appends(config: Config, spark: LakeSpark, timer: Timer, kind: str, table: Table) -> Figure:
    label, size = f"First query after an append: {kind.partition(',')[0]}", config.rows // 100
    first, warm = [], []
    orders = timer.answer(GOVERNED_QUERY, **table.request)["orders"].to_pylist()
    for turn in range(config.repeats):
        rows = f"parquet.`{source_orders(config)}` WHERE order_id BETWEEN {turn * size} AND {(turn + 1) * size - 1}"
        spark.sql(f"INSERT INTO {table.spark_name} SELECT * FROM {rows}")
        first.append(timer.seconds(GOVERNED_QUERY, **table.request))
        warm += [timer.seconds(GOVERNED_QUERY, **table.request) for _ in range(3)]
    if sum(timer.answer(GOVERNED_QUERY, **table.request)["orders"].to_pylist()) <= sum(orders):
        raise SystemExit(f"{label}: the appended rows are not in the answer")
    ours, theirs = statistics.median(first), statistics.median(warm)
    return at_most(label, ours / theirs, 2, f"{1000 * ours:.1f} ms, {1000 * theirs:.1f} ms")


def after_checkpoint(config: Config, spark: LakeSpark, timer: Timer, clean: Table, rows: str) -> Figure:
    """A checkpoint hides whether the files were sorted by a hidden column, so the caller's rows are sorted again."""
    label = "A supplier's rows after a Delta checkpoint"
    table = governed_table(config, spark, "checkpointed", "Delta, deletion vectors", rows)
    spark.sql(f"ALTER TABLE {table.spark_name} SET TBLPROPERTIES ('delta.checkpointInterval' = '1')")
    if not any((config.scratch / "checkpointed" / "_delta_log").glob("*.checkpoint*")):
        raise SystemExit(f"{label}: Spark wrote no checkpoint")
    sql = f'SELECT * FROM "{NAME}"'
    require_equal(label, *(timer.answer(sql, **each.request).sort_by("order_id") for each in (table, clean)))
    sides = {each.spark_name: partial(timer.seconds, sql, **each.request) for each in (table, clean)}
    ours, theirs = median_seconds(sides, 2 * config.repeats).values()
    return Figure(label, f"{ours / theirs:.2f}x the time ({1000 * ours:.1f} ms, {1000 * theirs:.1f} ms)", "none", True)


def run(config: Config) -> list[Figure]:
    figures = []
    with (
        run_lake_spark(config.scratch / "spark", {"spark.driver.memory": "4g"}) as spark,
        Timer(config.scratch) as timer,
    ):
        catalog = {"type": "jdbc", "uri": f"jdbc:sqlite:{config.scratch}/lake.db"}
        spark.add_catalog("lake", catalog | {"warehouse": (config.scratch / "lake").as_uri()})
        source = f"SELECT * FROM parquet.`{source_orders(config)}`"
        kept = f"{source} WHERE NOT {IS_DELETED}"
        for number, kind in enumerate(KINDS):
            deleted = governed_table(config, spark, f"deleted{number}", kind, source)
            spark.sql(f"DELETE FROM {deleted.spark_name} WHERE {IS_DELETED}")
            clean = governed_table(config, spark, f"clean{number}", kind, kept)
            figures += with_deletes(config, timer, kind, deleted, clean)
            if "vectors" in kind:
                figures.append(after_appends(config, spark, timer, kind, deleted))
            if kind.startswith("Delta"):
                figures.append(after_checkpoint(config, spark, timer, clean, kept))
    return figures
