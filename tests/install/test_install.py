"""What a new user runs first: the demo, and a program built against the installed package."""

import os
import subprocess

import pytest

from support import REPO

pytestmark = pytest.mark.slow


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_demo_tells_its_story():
    story = run("bash", REPO / "examples/demo.sh")
    north, south, third = story.split("$ stipule query")[1:]
    assert "refused rows that break its rules: positive_amount (1 row)" in story
    assert "wrote 4 rows" in story
    assert [order for order in range(1001, 1006) if f"| {order} " in north] == [1001, 1004]
    assert [order for order in range(1001, 1006) if f"| {order} " in south] == [1002, 1005]
    assert "buyer1@example.org" in north
    assert "buyer" not in south
    assert "Orders are not for advertising" in third


def test_a_program_builds_against_the_installed_package(tmp_path):
    prefix, build, workspace = tmp_path / "installed", tmp_path / "build", tmp_path / "workspace"
    run("cmake", "--install", os.environ["STIPULE_BUILD"], "--prefix", prefix)
    run("cmake", "-S", REPO / "examples/embed", "-B", build, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", build)
    printed = run(build / "embed", workspace, REPO / "examples/shop/orders.yaml", REPO / "examples/shop/orders.csv")
    assert "[positive_amount]" in printed
    assert printed.endswith('4 rows written\n{"orders":2,"total":58.65}\n')

    # This format needs the module that is loaded on first use.
    sql = 'FROM "shop/orders"'
    result = tmp_path / "result.arrow"
    run(prefix / "bin/stipule", "--root", workspace, "query", sql, "--tenant=shop", "--format=arrow", "-o", result)
    assert result.read_bytes().startswith(b"ARROW1")
