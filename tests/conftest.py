import os

import pytest

# Else a test with no AWS credentials would ask the machine's instance metadata service for some.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

pytest.register_assert_rewrite("support", "support.postgres", "support.serving", "support.s3")

from support import ORDERS, ORDERS_CSV, Workspace  # noqa: E402
from support.lakehouse import lake_spark, rest_catalog  # noqa: E402, F401
from support.native import NativeFile  # noqa: E402
from support.postgres import postgres  # noqa: E402, F401
from support.s3 import bucket, minio, s3, s3_proxy  # noqa: E402, F401


def pytest_collect_file(file_path, parent):
    return NativeFile.from_parent(parent, path=file_path) if file_path.name.endswith("_test.cpp") else None


@pytest.fixture
def ws(tmp_path):
    """An empty workspace."""
    return Workspace(tmp_path)


@pytest.fixture
def orders(ws):
    """A workspace that holds `sales/orders`, with the four rows of ORDERS_CSV; the last breaks a drop rule."""
    ws.write(ORDERS, ws.file("orders.csv", ORDERS_CSV), "--on-violation", "warn")
    return ws


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """A session on a cluster. Its tests are in the xdist group `spark`, so that only one worker starts a cluster."""
    # Not at the top, since pyspark is slow to import.
    from bench.cluster import local_cluster
    from bench.lake_spark import QUICK_JAVA

    java = " ".join([*QUICK_JAVA, "-Duser.timezone=Asia/Kathmandu"])
    own = {"spark.driver.extraJavaOptions": java, "spark.executor.extraJavaOptions": java}
    with local_cluster(tmp_path_factory.mktemp("spark"), own | {"spark.sql.adaptive.enabled": "false"}) as session:
        yield session
