"""The same governed query on a folder, on S3 and on Iceberg."""

import json
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest import mock

import duckdb
import yaml

from bench.maintenance import NAME, SUPPLIER, TOTALS, source_orders, stipule_command
from bench.measure import (
    Command,
    Config,
    Figure,
    Timer,
    at_most,
    median_seconds,
    output_of,
    process_cost,
    require_equal,
    sql_string,
)
from bench.orders import SHARED_INPUTS
from bench.s3_server import KEY, REGION, SECRET, Minio, Proxy, run_minio

GOVERNED_QUERY = TOTALS.format(f'"{NAME}"')
PARTITIONS = 1000


def published_workspace(config: Config, name: str, binding: Mapping[str, object], rows: Path) -> Path:
    """A new workspace with the orders, published to one supplier."""
    root, document = config.scratch / name, config.scratch / f"{name}.yaml"
    document.write_text(
        yaml.safe_dump(yaml.safe_load((SHARED_INPUTS / "orders.yaml").read_text()) | {"binding": binding})
    )
    output_of(stipule_command(root, "write", document, "--input", rows))
    output_of(stipule_command(root, "publish", NAME, "--to", SUPPLIER))
    return root


def caller_file(config: Config) -> Path:
    path = config.scratch / "supplier.json"
    path.write_text(json.dumps({"id": "analyst", "tenant": SUPPLIER, "purpose": "reporting"}))
    return path


@contextmanager
def s3_store(folder: Path) -> Iterator[Minio]:
    with run_minio(folder) as server, mock.patch.dict(os.environ, server.environment):
        yield server


def hand_written_command(endpoint: str, prefix: str) -> Command:
    """The hand-written query evaluates no assert. It reads S3 with DuckDB's own extension."""
    httpfs = next(Path(sys.prefix, "duckdb", "extensions").rglob("httpfs.duckdb_extension"))
    secret = (
        f"CREATE SECRET (TYPE s3, KEY_ID '{KEY}', SECRET '{SECRET}', REGION '{REGION}', "
        f"ENDPOINT '{endpoint.removeprefix('http://')}', USE_SSL false, URL_STYLE 'path')"
    )
    query = TOTALS.format(f"read_parquet('{prefix}*.parquet') WHERE supplier_id = '{SUPPLIER}'")
    return ["duckdb", "-unsigned", "-jsonlines", "-c", f"LOAD {sql_string(httpfs)}; {secret}; {query}"]


def s3(config: Config) -> list[Figure]:
    with s3_store(config.scratch / "store") as server, Proxy(server.port) as proxy:
        prefix = f"s3://{server.new_bucket()}/orders/"
        root = published_workspace(config, "s3", {"parquet": prefix}, source_orders(config))
        governed = stipule_command(root, "query", GOVERNED_QUERY, "--format", "json", "--caller", caller_file(config))
        counts, answers = [], []
        for command in (governed, hand_written_command(proxy.endpoint, prefix)):
            proxy.reset()
            with mock.patch.dict(os.environ, proxy.environment):
                answers.append([json.loads(line) for line in output_of(command).splitlines() if "status" in line])
            counts.append(len(proxy.requests))
        if not answers[0] or answers[0] != answers[1]:
            raise SystemExit("S3: the answers differ, or are empty")
        direct = hand_written_command(server.endpoint, prefix)
        contenders = {"stipule": lambda: process_cost(governed).seconds, "hand": lambda: process_cost(direct).seconds}
        ours, theirs = median_seconds(contenders, 3 * config.repeats).values()
    extra_requests = counts[0] - counts[1]
    return [
        at_most("One supplier's totals on S3", ours / theirs, 1.1, f"{1000 * ours:.0f} ms, {1000 * theirs:.0f} ms"),
        Figure("Its requests", f"{extra_requests:+} ({counts[0]}, {counts[1]})", "at most 2 more", extra_requests <= 2),
    ]


def files_opened(config: Config) -> Figure:
    """The warehouse is on S3, where every file that is opened can be seen."""
    rows = config.scratch / "days.parquet"
    day = f"(DATE '2030-01-01' + (order_id % {PARTITIONS})::INT) AS ordered_on"
    source = sql_string(source_orders(config))
    duckdb.sql(
        f"SELECT * REPLACE ({day}, '{SUPPLIER}' AS supplier_id) FROM {source} LIMIT {10 * PARTITIONS}"
    ).write_parquet(str(rows))
    with s3_store(config.scratch / "lake") as server, Proxy(server.port) as proxy:
        bucket = server.new_bucket()
        with mock.patch.dict(os.environ, STIPULE_ICEBERG_WAREHOUSE=f"s3://{bucket}"):
            root = published_workspace(
                config, "days", {"iceberg": "shop.orders", "partitioned_by": ["ordered_on"]}, rows
            )
        files = sum(key.endswith(".parquet") for key in server.keys(bucket))
        sql = f"""SELECT sum(amount) FROM "{NAME}" WHERE ordered_on BETWEEN '2030-02-01' AND '2030-02-03'"""
        with mock.patch.dict(os.environ, proxy.environment):
            output_of(stipule_command(root, "query", sql, "--caller", caller_file(config)))
        opened = len({request.path for request in proxy.requests if request.path.endswith(".parquet")})
    return Figure(
        "Three days of an Iceberg table", f"{opened} of {files} files opened", "the 3 that match", opened == 3
    )


def iceberg(config: Config) -> list[Figure]:
    bindings = {"iceberg": {"iceberg": "shop.orders"}, "folder": {"parquet": "orders/"}}
    requests = {
        name: {"root": published_workspace(config, name, binding, source_orders(config)), "caller": caller_file(config)}
        for name, binding in bindings.items()
    }
    label = "One supplier's totals on Iceberg"
    with Timer(config.scratch) as timer:
        require_equal(
            label,
            timer.answer(GOVERNED_QUERY, **requests["iceberg"]),
            timer.answer(GOVERNED_QUERY, **requests["folder"]),
        )
        contenders = {name: partial(timer.seconds, GOVERNED_QUERY, **request) for name, request in requests.items()}
        ours, theirs = median_seconds(contenders, 10 * config.repeats).values()
    return [at_most(label, ours / theirs, 1.1, f"{1000 * ours:.1f} ms, {1000 * theirs:.1f} ms"), files_opened(config)]
