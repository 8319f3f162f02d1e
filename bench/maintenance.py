"""Table maintenance: clustered queries, daily appends and merges, on the generated orders."""

import json
import shutil
from functools import partial
from pathlib import Path

import duckdb
import pyarrow as pa

from bench.measure import (
    Command,
    Config,
    Figure,
    Timer,
    at_most,
    faster,
    median_seconds,
    output_of,
    process_cost,
    require_equal,
    sql_string,
)
from bench.orders import CHECKS, SHARED_INPUTS, generate

NAME = "shop/orders"
SUPPLIER = "supplier-42"
TOTALS = "SELECT status, count(*) AS orders, sum(amount)::BIGINT AS total FROM {} GROUP BY status ORDER BY status"
# The generated orders span this many days.
DAYS = 1000
CORRECTIONS = 1000


def source_orders(config: Config) -> Path:
    return generate(config, config.rows) / "orders.parquet"


def stipule_command(root: Path, *arguments: str | Path) -> Command:
    return ["stipule", "--root", root, *arguments]


def load_command(root: Path, rows: Path) -> Command:
    return stipule_command(root, "write", SHARED_INPUTS / "orders.yaml", "--input", rows)


def append_command(root: Path, rows: Path) -> Command:
    return stipule_command(root, "write", NAME, "--append", "--input", rows)


def day_of_orders(config: Config, day: int) -> Path:
    """One more day's orders, after the generated ones."""
    path = config.scratch / f"day-{day}.parquet"
    size = config.rows // DAYS
    duckdb.sql(
        f"SELECT * REPLACE (order_id + {config.rows} AS order_id, ordered_on + {DAYS} AS ordered_on) "
        f"FROM {sql_string(source_orders(config))} WHERE order_id >= {day * size} AND order_id < {(day + 1) * size}"
    ).write_parquet(str(path))
    return path


def clustered(config: Config) -> list[Figure]:
    root, caller = config.scratch / "clustered", config.scratch / "supplier.json"
    caller.write_text(json.dumps({"id": "analyst", "tenant": SUPPLIER, "purpose": "reporting"}))
    output_of(load_command(root, source_orders(config)))
    output_of(stipule_command(root, "publish", NAME, "--to", SUPPLIER))
    cost = process_cost(stipule_command(root, "compact", NAME))
    print(f"compact took {cost.seconds:.1f} s and {cost.peak_bytes >> 20} MiB")

    def compare(label: str, files: list[Path], min_ratio: float) -> Figure:
        governed = TOTALS.format(f'"{NAME}"')
        # The hand-written query evaluates no assert, which it could not know to be safe.
        hand_written = TOTALS.format(
            f"read_parquet([{', '.join(map(sql_string, files))}]) WHERE supplier_id = '{SUPPLIER}'"
        )
        request = {"root": root, "caller": caller}
        with Timer(config.scratch) as timer:
            require_equal(label, timer.answer(governed, **request), timer.answer(hand_written))
            contenders = {
                "stipule": partial(timer.seconds, governed, **request),
                "hand": partial(timer.seconds, hand_written),
            }
            ours, theirs = median_seconds(contenders, 10 * config.repeats).values()
        return faster(label, theirs / ours, min_ratio, f"{1000 * ours:.1f} ms, {1000 * theirs:.1f} ms")

    figures = [compare("One supplier's totals after compact", [source_orders(config)], 8)]
    days = [day_of_orders(config, day) for day in range(30)]
    for day in days:
        output_of(append_command(root, day))
    return [*figures, compare("The same with 30 daily appends on top", [source_orders(config), *days], 3)]


def appends(config: Config) -> list[Figure]:
    """Each timed append is undone by a delete, so that every one is the first or the 365th."""
    roots = {"365th": config.scratch / "year", "first": config.scratch / "day"}
    for root in roots.values():
        output_of(load_command(root, source_orders(config)))
    for day in range(364):
        output_of(append_command(roots["365th"], day_of_orders(config, day)))
    last = day_of_orders(config, 364)
    size = config.rows // DAYS

    def timed(root: Path) -> float:
        seconds = process_cost(append_command(root, last)).seconds
        undone = output_of(
            stipule_command(root, "delete", NAME, "--json", "--where", f"row.order_id >= {config.rows + 364 * size}")
        )
        if json.loads(undone)["rows_deleted"] != size:
            raise SystemExit("an append did not add its rows")
        return seconds

    contenders = {name: partial(timed, root) for name, root in roots.items()}
    late, early = median_seconds(contenders, 6 * config.repeats).values()
    detail = f"{1000 * late:.0f} ms, {1000 * early:.0f} ms"
    return [at_most("The 365th daily append, against the first", late / early, 1.2, detail)]


def digest(root: Path) -> pa.Table:
    files = sql_string(root / "store" / "orders" / "*.parquet")
    return duckdb.sql(
        f"SELECT count(*), sum(hash(t))::VARCHAR FROM {files} AS t WHERE {' AND '.join(CHECKS)}"
    ).to_arrow_table()


def merge(config: Config) -> list[Figure]:
    """The corrections are spread over the last 30 days. The rewrite's input is the table already corrected."""
    recent = 30 * config.rows // DAYS
    is_corrected = f"order_id >= {config.rows - recent} AND order_id % {max(recent // CORRECTIONS, 1)} = 0"
    corrected = f"SELECT * REPLACE (amount + ({is_corrected})::INT AS amount) FROM {sql_string(source_orders(config))}"
    full_table, corrections = config.scratch / "corrected.parquet", config.scratch / "corrections.parquet"
    duckdb.sql(corrected).write_parquet(str(full_table))
    duckdb.sql(f"{corrected} WHERE {is_corrected}").write_parquet(str(corrections))
    merged, rewritten = config.scratch / "merged", config.scratch / "rewritten"

    def timed_merge() -> float:
        shutil.rmtree(merged, ignore_errors=True)
        output_of(load_command(merged, source_orders(config)))
        return process_cost(
            stipule_command(merged, "write", NAME, "--merge", "order_id", "--input", corrections)
        ).seconds

    contenders = {"merge": timed_merge, "rewrite": lambda: process_cost(load_command(rewritten, full_table)).seconds}
    ours, theirs = median_seconds(contenders, config.repeats).values()
    require_equal("merge", digest(merged), digest(rewritten))
    return [faster("Merging 1,000 recent rows, against a rewrite", theirs / ours, 5, f"{ours:.2f} s, {theirs:.2f} s")]
