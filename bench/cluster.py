"""A Spark cluster on this machine: a master, and two executors in processes of their own."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import pyspark
from pyspark.sql import SparkSession


@contextmanager
def local_cluster(folder: Path, settings: Mapping[str, str]) -> Iterator[SparkSession]:
    """The cluster listens only on 127.0.0.1, and keeps all of its files in `folder`."""
    # Workers write their logs under Spark's home.
    for part in ("bin", "jars", "python"):
        (folder / part).symlink_to(Path(pyspark.__file__).parent / part)
    environment = {"SPARK_HOME": str(folder), "SPARK_SCALA_VERSION": "2.13", "SPARK_LOCAL_IP": "127.0.0.1"}
    # Java encodes paths in the locale's encoding.
    environment |= {"SPARK_LOCAL_HOSTNAME": "127.0.0.1", "SPARK_LOCAL_DIRS": str(folder), "LC_ALL": "C.UTF-8"}
    defaults = {
        "spark.master": "local-cluster[2,1,1024]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
    }
    with patch.dict(os.environ, environment):
        spark = SparkSession.builder.config(map={**defaults, **settings}).getOrCreate()
    gateway = spark.sparkContext._gateway
    try:
        yield spark
    finally:
        spark.stop()
        # The driver's JVM ends when its input does.
        gateway.proc.communicate()  # type: ignore[union-attr]
