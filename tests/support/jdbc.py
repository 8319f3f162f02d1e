"""Fetches JDBC drivers."""

import os

import pytest

from bench import maven


def require_maven():
    if not maven.PROGRAM and not os.environ.get("STIPULE_REQUIRE_MAVEN"):
        pytest.skip("this needs Maven, to fetch jars")


def fetch_driver(artifact, folder):
    require_maven()
    return maven.fetch_jars([artifact], folder)[0]
