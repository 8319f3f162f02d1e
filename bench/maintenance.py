"""A table that lives: clustered queries, daily appends and merges, on the generated orders."""

import json
import shutil
from functools import partial
from pathlib import Path

import duckdb
import pyarrow as pa

from bench.measure import (
    Command,
    Figure,
    Setting,
    Timer,
    at_most,
    faster,
    median_seconds,
    output_of,
    process_cost,
    quoted,
    require_equal,
)
from bench.orders import CHECKS, MATERIAL, generate

NAME = "shop/orders"
SUPPLIER = "supplier-42"
TOTALS = "SELECT status, count(*) AS orders, sum(amount)::BIGINT AS total FROM {} GROUP BY status ORDER BY status"
# The generated orders span this many days.
DAYS = 1000
CORRECTIONS = 1000


def arrived(setting: Setting) -> Path:
    return generate(setting, setting.rows) / "orders.parquet"


def stipule(root: Path, *words: str | Path) -> Command:
    return ["stipule", "--root", root, *words]


def load(root: Path, rows: Path) -> Command:
    return stipule(root, "write", MATERIAL / "orders.yaml", "--input", rows)


def append(root: Path, rows: Path) -> Command:
    return stipule(root, "write", NAME, "--append", "--input", rows)


def day_of_orders(setting: Setting, day: int) -> Path:
    """One more day's orders, after the generated ones."""
    path = setting.scratch / f"day-{day}.parquet"
    size = setting.rows // DAYS
    duckdb.sql(
        f"SELECT * REPLACE (order_id + {setting.rows} AS order_id, ordered_on + {DAYS} AS ordered_on) "
        f"FROM {quoted(arrived(setting))} WHERE order_id >= {day * size} AND order_id < {(day + 1) * size}"
    ).write_parquet(str(path))
    return path


def clustered(setting: Setting) -> list[Figure]:
    root, caller = setting.scratch / "clustered", setting.scratch / "supplier.json"
    caller.write_text(json.dumps({"id": "analyst", "tenant": SUPPLIER, "purpose": "reporting"}))
    output_of(load(root, arrived(setting)))
    output_of(stipule(root, "publish", NAME, "--to", SUPPLIER))
    cost = process_cost(stipule(root, "compact", NAME))
    print(f"compact took {cost.seconds:.1f} s and {cost.peak_bytes >> 20} MiB")

    def compare(work: str, files: list[Path], least: float) -> Figure:
        gated = TOTALS.format(f'"{NAME}"')
        # The rival evaluates no assert, which it could not know to be safe.
        by_hand = TOTALS.format(f"read_parquet([{', '.join(map(quoted, files))}]) WHERE supplier_id = '{SUPPLIER}'")
        place = {"root": root, "caller": caller}
        with Timer(setting.scratch) as timer:
            require_equal(work, timer.answer(gated, **place), timer.answer(by_hand))
            rivals = {"stipule": partial(timer.seconds, gated, **place), "hand": partial(timer.seconds, by_hand)}
            ours, theirs = median_seconds(rivals, 10 * setting.repeats).values()
        return faster(work, theirs / ours, least, f"{1000 * ours:.1f} ms, {1000 * theirs:.1f} ms")

    figures = [compare("One supplier's totals after compact", [arrived(setting)], 8)]
    days = [day_of_orders(setting, day) for day in range(30)]
    for day in days:
        output_of(append(root, day))
    return [*figures, compare("The same with 30 daily appends on top", [arrived(setting), *days], 3)]


def appends(setting: Setting) -> list[Figure]:
    """Each timed append is undone by a delete, so that every one is the first or the 365th."""
    roots = {"365th": setting.scratch / "year", "first": setting.scratch / "day"}
    for root in roots.values():
        output_of(load(root, arrived(setting)))
    for day in range(364):
        output_of(append(roots["365th"], day_of_orders(setting, day)))
    last = day_of_orders(setting, 364)
    size = setting.rows // DAYS

    def timed(root: Path) -> float:
        seconds = process_cost(append(root, last)).seconds
        undone = output_of(
            stipule(root, "delete", NAME, "--json", "--where", f"row.order_id >= {setting.rows + 364 * size}")
        )
        if json.loads(undone)["rows_deleted"] != size:
            raise SystemExit("an append did not add its rows")
        return seconds

    rivals = {name: partial(timed, root) for name, root in roots.items()}
    late, early = median_seconds(rivals, 6 * setting.repeats).values()
    detail = f"{1000 * late:.0f} ms, {1000 * early:.0f} ms"
    return [at_most("The 365th daily append, against the first", late / early, 1.2, detail)]


def digest(root: Path) -> pa.Table:
    files = quoted(root / "store" / "orders" / "*.parquet")
    return duckdb.sql(
        f"SELECT count(*), sum(hash(t))::VARCHAR FROM {files} AS t WHERE {' AND '.join(CHECKS)}"
    ).to_arrow_table()


def merge(setting: Setting) -> list[Figure]:
    """The corrections are spread over the last 30 days. The rewrite is given the corrected table, ready made."""
    recent = 30 * setting.rows // DAYS
    is_corrected = f"order_id >= {setting.rows - recent} AND order_id % {max(recent // CORRECTIONS, 1)} = 0"
    corrected = f"SELECT * REPLACE (amount + ({is_corrected})::INT AS amount) FROM {quoted(arrived(setting))}"
    whole, corrections = setting.scratch / "corrected.parquet", setting.scratch / "corrections.parquet"
    duckdb.sql(corrected).write_parquet(str(whole))
    duckdb.sql(f"{corrected} WHERE {is_corrected}").write_parquet(str(corrections))
    merged, rewritten = setting.scratch / "merged", setting.scratch / "rewritten"

    def timed_merge() -> float:
        shutil.rmtree(merged, ignore_errors=True)
        output_of(load(merged, arrived(setting)))
        return process_cost(stipule(merged, "write", NAME, "--merge", "order_id", "--input", corrections)).seconds

    rivals = {"merge": timed_merge, "rewrite": lambda: process_cost(load(rewritten, whole)).seconds}
    ours, theirs = median_seconds(rivals, setting.repeats).values()
    require_equal("merge", digest(merged), digest(rewritten))
    return [faster("Merging 1,000 recent rows, against a rewrite", theirs / ours, 5, f"{ours:.2f} s, {theirs:.2f} s")]
