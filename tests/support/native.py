"""Collects the GoogleTest tests of each `*_test.cpp`, so that pytest selects and spreads them as it does its own.

A test whose name starts with `Slow` is marked slow.
"""

import json
import os
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import pytest

from support import REPO

PROGRAM = Path(os.environ.get("STIPULE_BUILD", REPO / "build")) / "bin" / "stipule_tests"
# Only so that a hang fails one test instead of stalling the suite.
NATIVE_TIMEOUT = 900


def run_gtest(*flags):
    """Returns the finished process, and each test's entry in its report under the test's full name."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.json"
        command = [PROGRAM, f"--gtest_output=json:{report}", *flags]
        process = subprocess.run(
            command,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            timeout=NATIVE_TIMEOUT,
            check=False,
        )
        suites = json.loads(report.read_text())["testsuites"] if report.exists() else []
    return process, {f"{suite['name']}.{test['name']}": test for suite in suites for test in suite["testsuite"]}


@cache
def listed_tests():
    return run_gtest("--gtest_list_tests")[1]


class NativeFile(pytest.File):
    def collect(self):
        ending = str(self.path.relative_to(REPO))
        names = [name for name, test in listed_tests().items() if test["file"].endswith(ending)]
        if not names:
            raise self.CollectError(f"{PROGRAM} has no test of {ending}; `./dev test` builds it")
        for name in names:
            item = NativeTest.from_parent(self, name=name)
            if name.partition(".")[2].startswith("Slow"):
                item.add_marker(pytest.mark.slow)
            yield item


class NativeTest(pytest.Item):
    def runtest(self):
        process, tests = run_gtest(f"--gtest_filter={self.name}")
        if process.returncode != 0 or self.name not in tests:
            pytest.fail(f"exit code {process.returncode}\n{process.stdout}", pytrace=False)
        if tests[self.name]["result"] == "SKIPPED":
            pytest.skip(tests[self.name]["skipped"][0]["message"])

    def reportinfo(self):
        return self.path, listed_tests()[self.name]["line"] - 1, self.name
