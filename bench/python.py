"""The Python module, against DuckDB's own, in one process."""

import random
import sys
import time
from collections.abc import Callable
from functools import partial

import duckdb

import stipule
from bench.measure import Figure, Setting, at_most, median_seconds, process_cost, quoted, require_equal
from bench.orders import root_of, stored_files

OWNER = stipule.Caller("analyst", "reporting", "shop")
# Not the masked one, so that both sides read the same columns.
COLUMNS = "order_id, customer_id, amount, status, ordered_on"


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    kept = work()
    elapsed = time.perf_counter() - started
    del kept
    return elapsed


def compare(work: str, ours: Callable[[], float], theirs: Callable[[], float], repeats: int, limit: float) -> Figure:
    mine, other = median_seconds({"stipule": ours, "duckdb": theirs}, repeats).values()
    return at_most(work, mine / other, limit, f"{1000 * mine:.1f} ms, {1000 * other:.1f} ms")


def import_seconds(module: str) -> float:
    timed = f"import time; started = time.perf_counter(); import {module}; print(time.perf_counter() - started)"
    return float(process_cost([sys.executable, "-c", timed]).output)


def run(setting: Setting) -> list[Figure]:
    pattern = stored_files(setting, setting.rows)
    files = sorted(pattern.parent.glob(pattern.name))
    engine, plain = stipule.Engine.open(root_of(setting, setting.rows)), duckdb.connect()

    def ours(clauses: str) -> object:
        return engine.query(f'SELECT {COLUMNS} FROM "shop/orders" {clauses}', OWNER)

    def theirs(clauses: str) -> object:
        listed = ", ".join(map(quoted, files))
        return plain.execute(f"SELECT {COLUMNS} FROM read_parquet([{listed}]) {clauses}").to_arrow_table()

    def point(fetch: Callable[[str], object], rng: random.Random) -> float:
        return seconds(partial(fetch, f"WHERE order_id = {rng.randrange(setting.rows)}"))

    require_equal("a point query", ours("WHERE order_id = 7"), theirs("WHERE order_id = 7"))
    if ours("") != theirs(""):
        raise SystemExit("fetching every row: the answers differ")
    repeats = setting.repeats
    imports = [partial(import_seconds, module) for module in ("stipule", "duckdb")]
    points = [partial(point, fetch, random.Random(1)) for fetch in (ours, theirs)]
    fetches = [partial(seconds, partial(fetch, "")) for fetch in (ours, theirs)]
    return [
        compare("import stipule, against import duckdb", imports[0], imports[1], 4 * repeats, 1.5),
        compare("A warm point query from Python", points[0], points[1], 100 * repeats, 1.5),
        compare("Fetching every row to Arrow", fetches[0], fetches[1], 2 * repeats, 1.1),
    ]
