"""Fixtures for a real S3 server on loopback."""

import pytest

from bench.s3_server import Proxy, run_minio


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    """The server: `endpoint`, `environment` for stipule, `client`, `new_bucket()` and `keys(bucket)`."""
    with run_minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture(scope="session")
def s3(minio):
    """A boto3 client that goes straight to the server."""
    return minio.client


@pytest.fixture
def bucket(minio):
    """The name of a new, empty bucket."""
    return minio.new_bucket()


@pytest.fixture
def s3_proxy(minio):
    """A proxy in front of the server. With its `environment`, stipule goes through it."""
    with Proxy(minio.port) as proxy:
        yield proxy
