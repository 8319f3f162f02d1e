"""Lookups and wide decimals, on generated orders with their lines and an entitlement table."""

import json
import statistics
from functools import partial
from pathlib import Path

import duckdb

from bench.measure import (
    Command,
    Config,
    Figure,
    Timer,
    at_most,
    compare_times,
    output_of,
    process_cost,
    require_equal,
    sample_interleaved,
    sql_string,
)
from bench.orders import column_digests

ACCOUNTS = 1_000_000
REGIONS = 100
ENTITLED = {"few": 10, "many": 100_000}


def generate(config: Config) -> Path:
    """Each value is a hash of the row's number, so no file can be pruned by its statistics."""
    folder = config.data / f"warehouse-{config.rows}"
    if folder.exists():
        return folder
    tables = {
        "orders": f"""
            SELECT i AS order_id, 'region-' || hash(i, 1) % {REGIONS} AS region,
                (hash(i, 2) % {ACCOUNTS})::BIGINT AS account, 'status-' || hash(i, 3) % 4 AS status,
                ((1 + hash(i, 4) % 1000000000000)::DECIMAL(29, 0) * 0.000000001)::DECIMAL(38, 9) AS amount
            FROM range({config.rows}) AS t(i)""",
        "lines": f"""
            SELECT (hash(i, 5) % {config.rows})::BIGINT AS order_id, 'status-' || hash(i, 6) % 4 AS status,
                (hash(i, 7) % 10)::BIGINT AS amount
            FROM range({config.rows}) AS t(i)""",
        "access": f"""
            SELECT 'few' AS analyst, 'region-' || i AS region, NULL::BIGINT AS account
            FROM range({ENTITLED["few"]}) AS t(i)
            UNION ALL SELECT 'many', NULL, i * {ACCOUNTS // ENTITLED["many"]} FROM range({ENTITLED["many"]}) AS t(i)""",
    }
    staging = config.scratch / "generated"
    staging.mkdir()
    for name, sql in tables.items():
        duckdb.sql(f"COPY ({sql}) TO {sql_string(staging / f'{name}.parquet')}")
    staging.rename(folder)
    return folder


def write_command(config: Config, name: str, table: str, columns: dict[str, str], **keys: object) -> Command:
    document = config.scratch / f"{name}.json"
    expose = [{"name": column, "type": kind} for column, kind in columns.items()]
    binding = {"parquet": f"{table}/"}
    document.write_text(
        json.dumps({"contract": name, "version": 1, "owner": "shop", "binding": binding, "expose": expose, **keys})
    )
    root = config.scratch / "warehouse"
    return ["stipule", "--root", root, "write", document, "--input", generate(config) / f"{table}.parquet"]


def admitted_by(column: str, lookup: dict[str, object]) -> dict[str, object]:
    rule = {"id": "entitled", "op": "admit", "expr": f"row.{column} in lookup.allowed"}
    return {"lookups": {"allowed": {"value": column, **lookup}}, "rules": [rule]}


def lookups(config: Config) -> list[Figure]:
    root = config.scratch / "warehouse"
    orders = {"order_id": "int64", "status": "utf8", "amount": "decimal(38,9)"}
    entitlement: dict[str, object] = {"from": "access", "where": "row.analyst == ctx.id"}
    through_orders = admitted_by("order_id", {"from": "by_region", "visible": True})
    for command in (
        write_command(config, "access", "access", {"analyst": "utf8"}),
        write_command(config, "by_region", "orders", orders, **admitted_by("region", entitlement)),
        write_command(config, "by_account", "orders", orders, **admitted_by("account", entitlement)),
        write_command(config, "lines", "lines", {"status": "utf8", "amount": "int64"}, **through_orders),
    ):
        output_of(command)
    output_of(["stipule", "--root", root, "validate", "by_region"])

    def entitled(table: str, column: str, values: str) -> str:
        return f"(FROM {sql_string(root / table / '*.parquet')} WHERE {column} IN (SELECT {column} FROM {values}))"

    def access(analyst: str) -> str:
        return f"{sql_string(root / 'access' / '*.parquet')} WHERE analyst = '{analyst}'"

    by_region = entitled("orders", "region", access("few"))
    pairs = [
        ("A lookup of 10 values", "few", "by_region", by_region),
        ("A lookup of 100,000 values", "many", "by_account", entitled("orders", "account", access("many"))),
        ("Access through a parent table", "few", "lines", entitled("lines", "order_id", by_region)),
    ]
    sql = "SELECT status, count(*) AS n, sum(amount)::VARCHAR AS total FROM {} GROUP BY status ORDER BY status"
    figures = []
    with Timer(config.scratch) as timer:
        for label, analyst, contract, by_hand in pairs:
            caller = config.scratch / f"{analyst}.json"
            caller.write_text(json.dumps({"id": analyst, "tenant": "shop", "purpose": "reporting"}))
            request = {"root": root, "caller": caller}
            governed, hand_written = sql.format(contract), sql.format(by_hand)
            require_equal(label, timer.answer(governed, **request), timer.answer(hand_written))
            ours, theirs = partial(timer.seconds, governed, **request), partial(timer.seconds, hand_written)
            figures.append(compare_times(f"{label}, against IN", ours, theirs, 3 * config.repeats, 1.1))
    return figures


def decimals(config: Config) -> list[Figure]:
    source, copy = generate(config) / "orders.parquet", config.scratch / "copy.parquet"
    positive = {"id": "positive", "op": "assert", "expr": "row.amount > 0", "on_fail": "deny"}
    write = write_command(config, "priced", "orders", {"amount": "decimal(38,9)"}, rules=[positive])
    write = [*write[:2], config.scratch / "priced", *write[3:]]
    sql = f"COPY (SELECT *, coalesce(amount > 0, false) AS flag FROM {sql_string(source)}) TO {sql_string(copy)}"
    commands: dict[str, Command] = {"stipule": write, "copy": ["duckdb", "-c", sql]}
    costs = sample_interleaved({name: partial(process_cost, each) for name, each in commands.items()}, config.repeats)
    require_equal("decimals", column_digests(config.scratch / "priced" / "orders" / "*.parquet"), column_digests(copy))
    ours, theirs = (statistics.median(sample.seconds for sample in samples) for samples in costs.values())
    return [at_most("Write of DECIMAL(38,9), against COPY", ours / theirs, 1.25, f"{ours:.2f} s, {theirs:.2f} s")]
