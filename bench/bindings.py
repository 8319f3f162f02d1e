"""The same governed query on a folder, on S3 and on Iceberg."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest import mock

import duckdb
import yaml

from bench.maintenance import NAME, SUPPLIER, TOTALS, arrived, stipule
from bench.measure import (
    Command,
    Figure,
    Setting,
    Timer,
    at_most,
    median_seconds,
    output_of,
    process_cost,
    quoted,
    require_equal,
)
from bench.orders import MATERIAL
from bench.s3_server import KEY, REGION, SECRET, Minio, Proxy, run_minio

GATED = TOTALS.format(f'"{NAME}"')
PARTITIONS = 1000


def loaded(setting: Setting, name: str, binding: Mapping[str, object], rows: Path) -> Path:
    """A new workspace with the orders, published to one supplier."""
    root, document = setting.scratch / name, setting.scratch / f"{name}.yaml"
    document.write_text(yaml.safe_dump(yaml.safe_load((MATERIAL / "orders.yaml").read_text()) | {"binding": binding}))
    output_of(stipule(root, "write", document, "--input", rows))
    output_of(stipule(root, "publish", NAME, "--to", SUPPLIER))
    return root


def caller_file(setting: Setting) -> Path:
    path = setting.scratch / "supplier.json"
    path.write_text(json.dumps({"id": "analyst", "tenant": SUPPLIER, "purpose": "reporting"}))
    return path


@contextmanager
def store(folder: Path) -> Iterator[Minio]:
    with run_minio(folder) as server, mock.patch.dict(os.environ, server.environment):
        yield server


def by_hand(endpoint: str, prefix: str) -> Command:
    """It evaluates no assert, and loads the same httpfs."""
    httpfs = Path(os.environ["STIPULE_BUILD"]) / "lib" / "httpfs.duckdb_extension"
    secret = (
        f"CREATE SECRET (TYPE s3, KEY_ID '{KEY}', SECRET '{SECRET}', REGION '{REGION}', "
        f"ENDPOINT '{endpoint.removeprefix('http://')}', USE_SSL false, URL_STYLE 'path')"
    )
    query = TOTALS.format(f"read_parquet('{prefix}*.parquet') WHERE supplier_id = '{SUPPLIER}'")
    return ["duckdb", "-unsigned", "-jsonlines", "-c", f"LOAD {quoted(httpfs)}; {secret}; {query}"]


def s3(setting: Setting) -> list[Figure]:
    with store(setting.scratch / "store") as server, Proxy(server.port) as proxy:
        prefix = f"s3://{server.new_bucket()}/orders/"
        root = loaded(setting, "s3", {"parquet": prefix}, arrived(setting))
        gated = stipule(root, "query", GATED, "--format", "json", "--caller", caller_file(setting))
        counts, answers = [], []
        for command in (gated, by_hand(proxy.endpoint, prefix)):
            proxy.reset()
            with mock.patch.dict(os.environ, proxy.environment):
                answers.append([json.loads(line) for line in output_of(command).splitlines() if "status" in line])
            counts.append(len(proxy.requests))
        if not answers[0] or answers[0] != answers[1]:
            raise SystemExit("S3: the answers differ, or are empty")
        direct = by_hand(server.endpoint, prefix)
        rivals = {"stipule": lambda: process_cost(gated).seconds, "hand": lambda: process_cost(direct).seconds}
        ours, theirs = median_seconds(rivals, 3 * setting.repeats).values()
    more = counts[0] - counts[1]
    return [
        at_most("One supplier's totals on S3", ours / theirs, 1.1, f"{1000 * ours:.0f} ms, {1000 * theirs:.0f} ms"),
        Figure("Its requests", f"{more:+} ({counts[0]}, {counts[1]})", "at most 2 more", more <= 2),
    ]


def files_opened(setting: Setting) -> Figure:
    """The warehouse is on S3, where every file that is opened can be seen."""
    rows = setting.scratch / "days.parquet"
    day = f"(DATE '2030-01-01' + (order_id % {PARTITIONS})::INT) AS ordered_on"
    duckdb.sql(
        f"SELECT * REPLACE ({day}, '{SUPPLIER}' AS supplier_id) FROM {quoted(arrived(setting))} LIMIT {10 * PARTITIONS}"
    ).write_parquet(str(rows))
    with store(setting.scratch / "lake") as server, Proxy(server.port) as proxy:
        bucket = server.new_bucket()
        with mock.patch.dict(os.environ, STIPULE_ICEBERG_WAREHOUSE=f"s3://{bucket}"):
            root = loaded(setting, "days", {"iceberg": "shop.orders", "partitioned_by": ["ordered_on"]}, rows)
        files = sum(key.endswith(".parquet") for key in server.keys(bucket))
        sql = f"""SELECT sum(amount) FROM "{NAME}" WHERE ordered_on BETWEEN '2030-02-01' AND '2030-02-03'"""
        with mock.patch.dict(os.environ, proxy.environment):
            output_of(stipule(root, "query", sql, "--caller", caller_file(setting)))
        opened = len({each.path for each in proxy.requests if each.path.endswith(".parquet")})
    return Figure(
        "Three days of an Iceberg table", f"{opened} of {files} files opened", "the 3 that match", opened == 3
    )


def iceberg(setting: Setting) -> list[Figure]:
    bindings = {"iceberg": {"iceberg": "shop.orders"}, "folder": {"parquet": "orders/"}}
    places = {
        name: {"root": loaded(setting, name, binding, arrived(setting)), "caller": caller_file(setting)}
        for name, binding in bindings.items()
    }
    work = "One supplier's totals on Iceberg"
    with Timer(setting.scratch) as timer:
        require_equal(work, timer.answer(GATED, **places["iceberg"]), timer.answer(GATED, **places["folder"]))
        rivals = {name: partial(timer.seconds, GATED, **place) for name, place in places.items()}
        ours, theirs = median_seconds(rivals, 10 * setting.repeats).values()
    return [at_most(work, ours / theirs, 1.1, f"{1000 * ours:.1f} ms, {1000 * theirs:.1f} ms"), files_opened(setting)]
