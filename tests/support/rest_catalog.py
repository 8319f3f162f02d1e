"""Apache Iceberg's reference REST catalog on loopback, with its warehouse in MinIO."""

import importlib.util
import os
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.lake_spark import ICEBERG, QUICK_JAVA, SQLITE
from bench.maven import fetch_jars
from bench.s3_server import HOST

PARTS = ("api", "core", "common", "bundled-guava", "aws", "aws-bundle")
JARS = (
    *(f"org.apache.iceberg:iceberg-{part}:{ICEBERG}" for part in PARTS),
    f"org.apache.iceberg:iceberg-core:{ICEBERG}:tests",
    "com.github.ben-manes.caffeine:caffeine:3.2.4",
    "dev.failsafe:failsafe:3.3.2",
    "org.apache.httpcomponents.client5:httpclient5:5.6.4",
    "org.apache.httpcomponents.core5:httpcore5:5.4.3",
    SQLITE,
)


@dataclass
class RestCatalog:
    port: int
    bucket: str

    @property
    def url(self):
        return f"http://{HOST}:{self.port}"


@contextmanager
def run_rest_catalog(folder, minio):
    # Jetty, Jackson and Avro come with Spark.
    spark_jars = Path(importlib.util.find_spec("pyspark").origin).with_name("jars") / "*"
    class_path = os.pathsep.join(map(str, [*fetch_jars(JARS, folder / "jars"), spark_jars]))
    bucket = minio.new_bucket()
    properties = {
        "uri": f"jdbc:sqlite:{folder}/catalog.db",
        "clients": 1,
        "warehouse": f"s3://{bucket}/",
        "io-impl": "org.apache.iceberg.aws.s3.S3FileIO",
        "s3.endpoint": minio.endpoint,
        "s3.path-style-access": "true",
    }
    command = ["java", *QUICK_JAVA, "-cp", class_path, Path(__file__).with_name("RestCatalog.java")]
    command += [f"{name}={value}" for name, value in properties.items()]
    environment = os.environ | {name: value for name, value in minio.environment.items() if value}
    log = folder / "catalog.log"
    with (
        log.open("w") as errors,
        subprocess.Popen(
            command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors
        ) as java,
    ):
        port = java.stdout.readline()
        assert port.strip().isdigit(), port.decode() + log.read_text()
        yield RestCatalog(int(port), bucket)
