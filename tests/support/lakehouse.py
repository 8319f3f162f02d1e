"""Fixtures for a REST catalog, and for Spark as the other tool that writes to it.

Their tests are in the xdist group `lakehouse`, so that only one worker starts them.
"""

import pytest

from bench.s3_server import KEY, REGION, SECRET
from support.jdbc import require_maven


@pytest.fixture(scope="session")
def rest_catalog(tmp_path_factory, minio):
    from support.rest_catalog import run_rest_catalog

    require_maven()
    with run_rest_catalog(tmp_path_factory.mktemp("catalog"), minio) as catalog:
        yield catalog


@pytest.fixture(scope="session")
def lake_spark(tmp_path_factory, minio, rest_catalog):
    """Its catalog `lake` is the REST catalog."""
    from bench.lake_spark import QUICK_JAVA, run_lake_spark

    settings = {"spark.driver.extraJavaOptions": " ".join(QUICK_JAVA), "spark.sql.adaptive.enabled": "false"}
    settings |= {"spark.master": "local[1]", "spark.sql.codegen.wholeStage": "false"}
    with run_lake_spark(tmp_path_factory.mktemp("lake-spark"), settings) as spark:
        store = {"s3.endpoint": minio.endpoint, "s3.path-style-access": "true", "client.region": REGION}
        store |= {"s3.access-key-id": KEY, "s3.secret-access-key": SECRET}
        rest = {"type": "rest", "uri": rest_catalog.url, "rest-metrics-reporting-enabled": "false"}
        spark.add_catalog("lake", rest | store | {"io-impl": "org.apache.iceberg.aws.s3.S3FileIO"})
        yield spark
