"""Spark with Iceberg and Delta, as the other tool that writes a lakehouse."""

import multiprocessing
import os
from collections.abc import Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from bench.maven import fetch_jars
from bench.s3_server import HOST

ICEBERG = "1.12.0"
SQLITE = "org.xerial:sqlite-jdbc:3.50.3.0"
# For short jobs, Java's quick compiler and plain collector cost least.
QUICK_JAVA = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")
JARS = (
    f"org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:{ICEBERG}",
    f"org.apache.iceberg:iceberg-aws-bundle:{ICEBERG}",
    SQLITE,
    "io.delta:delta-spark_4.1_2.13:4.4.1",
    "io.delta:delta-storage:4.4.1",
    "io.delta:delta-kernel-api:4.4.1",
)
EXTENSIONS = (
    "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
    "io.delta.sql.DeltaSparkSessionExtension",
)


def _start(settings: Mapping[str, str], environment: Mapping[str, str]) -> None:
    from pyspark.sql import SparkSession

    os.environ.update(environment)
    SparkSession.builder.config(map=dict(settings)).getOrCreate()


def _run(statement: str) -> pa.Table:
    from pyspark.sql import SparkSession

    try:
        result = SparkSession.active().sql(statement)
        # Spark cannot give the metrics of an OPTIMIZE as Arrow.
        return (result.select("path") if statement.startswith("OPTIMIZE") else result).toArrow()
    except Exception as error:
        # Spark's own exceptions cannot leave their process.
        raise RuntimeError(f"{statement}: {str(error)[:3000]}") from None


class LakeSpark:
    def __init__(self, process: ProcessPoolExecutor) -> None:
        self._process = process

    def sql(self, statement: str) -> pa.Table:
        return self._process.submit(_run, statement).result()

    def add_catalog(self, name: str, properties: Mapping[str, str]) -> None:
        """Adds an Iceberg catalog, whose tables are loaded afresh for each statement."""
        self.sql(f"SET spark.sql.catalog.{name}=org.apache.iceberg.spark.SparkCatalog")
        for key, value in {"cache-enabled": "false", **properties}.items():
            self.sql(f"SET `spark.sql.catalog.{name}.{key}`={value}")


@contextmanager
def run_lake_spark(folder: Path, settings: Mapping[str, str]) -> Iterator[LakeSpark]:
    """Spark has a process of its own, since one process can have only one session."""
    defaults = {
        "spark.master": "local[2]",
        "spark.driver.host": HOST,
        "spark.driver.bindAddress": HOST,
        "spark.driver.extraClassPath": os.pathsep.join(map(str, fetch_jars(JARS, folder / "jars"))),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.sql.extensions": ",".join(EXTENSIONS),
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    }
    environment = {"SPARK_LOCAL_IP": HOST, "SPARK_LOCAL_HOSTNAME": HOST, "SPARK_LOCAL_DIRS": str(folder)}
    environment |= {"LC_ALL": "C.UTF-8", "AWS_EC2_METADATA_DISABLED": "true"}
    arguments = ({**defaults, **settings}, environment)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start, arguments) as process:
        yield LakeSpark(process)
