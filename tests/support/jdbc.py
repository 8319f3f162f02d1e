"""Fetches JDBC drivers."""

import pytest

from bench import maven


def fetch_driver(artifact, folder):
    if not maven.PROGRAM:
        pytest.skip("this needs Maven, to fetch the JDBC driver")
    return maven.fetch_jars([artifact], folder)[0]
