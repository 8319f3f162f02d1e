"""The Python module, against DuckDB's own, in one process."""

import random
import sys
from collections.abc import Callable
from functools import partial

import duckdb

import stipule
from bench.measure import (
    Config,
    Figure,
    compare_times,
    process_cost,
    require_equal,
    sql_string,
    time_call,
)
from bench.orders import stored_files, workspace_root

OWNER = stipule.Caller("analyst", "reporting", "shop")
# The masked column is left out, so that both sides read the same columns.
COLUMNS = "order_id, customer_id, amount, status, ordered_on"


def import_seconds(module: str) -> float:
    timed = f"import time; started = time.perf_counter(); import {module}; print(time.perf_counter() - started)"
    return float(process_cost([sys.executable, "-c", timed]).output)


def run(config: Config) -> list[Figure]:
    pattern = stored_files(config, config.rows)
    files = sorted(pattern.parent.glob(pattern.name))
    engine, plain = stipule.Engine.open(workspace_root(config, config.rows)), duckdb.connect()

    def ours(clauses: str) -> object:
        return engine.query(f'SELECT {COLUMNS} FROM "shop/orders" {clauses}', OWNER)

    def theirs(clauses: str) -> object:
        file_list = ", ".join(map(sql_string, files))
        return plain.execute(f"SELECT {COLUMNS} FROM read_parquet([{file_list}]) {clauses}").to_arrow_table()

    def point(fetch: Callable[[str], object], rng: random.Random) -> float:
        return time_call(partial(fetch, f"WHERE order_id = {rng.randrange(config.rows)}"))

    require_equal("a point query", ours("WHERE order_id = 7"), theirs("WHERE order_id = 7"))
    if ours("") != theirs(""):
        raise SystemExit("fetching every row: the answers differ")
    repeats = config.repeats
    imports = [partial(import_seconds, module) for module in ("stipule", "duckdb")]
    points = [partial(point, fetch, random.Random(1)) for fetch in (ours, theirs)]
    fetches = [partial(time_call, partial(fetch, "")) for fetch in (ours, theirs)]
    return [
        compare_times("import stipule, against import duckdb", imports[0], imports[1], 4 * repeats, 1.5),
        compare_times("A warm point query from Python", points[0], points[1], 100 * repeats, 1.5),
        compare_times("Fetching every row to Arrow", fetches[0], fetches[1], 2 * repeats, 1.1),
    ]
