"""Masks, writes and start-up, on the generated orders and their contract."""

import json
import statistics
import sys
from functools import partial
from pathlib import Path

import duckdb
import pyarrow as pa

from bench.measure import (
    MEBIBYTE,
    Command,
    Cost,
    Figure,
    Setting,
    Timer,
    at_most,
    faster,
    in_turn,
    median_seconds,
    output_of,
    process_cost,
    quoted,
    require_equal,
)

MATERIAL = Path(__file__).resolve().parents[2] / "shared" / "bench"
TINY_ROWS = 100
CHECKS = [
    "amount > 0",
    "status IN ('open', 'paid', 'shipped', 'returned')",
    r"regexp_full_match(email, '[^@\s]+@[^@\s]+\.[^@\s]+')",
]


def generate(setting: Setting, rows: int) -> Path:
    folder = setting.data / f"orders-{rows}"
    if not folder.exists():
        if not MATERIAL.exists():
            raise SystemExit(f"this benchmark needs make_data.py and orders.yaml in {MATERIAL}")
        unfinished = setting.scratch / "generated"
        output_of([sys.executable, MATERIAL / "make_data.py", unfinished, str(rows)])
        unfinished.rename(folder)
    return folder


def write_command(setting: Setting, rows: int) -> Command:
    source = generate(setting, rows) / "orders.parquet"
    return ["stipule", "--root", root_of(setting, rows), "write", MATERIAL / "orders.yaml", "--input", source]


def root_of(setting: Setting, rows: int) -> Path:
    return setting.scratch / f"orders-{rows}"


def stored_files(setting: Setting, rows: int) -> Path:
    if not root_of(setting, rows).exists():
        output_of(write_command(setting, rows))
    return root_of(setting, rows) / "store" / "orders" / "*.parquet"


def masks(setting: Setting) -> list[Figure]:
    caller = setting.scratch / "shop.json"
    caller.write_text(json.dumps({"id": "analyst", "tenant": "shop", "purpose": "reporting"}))
    gated = 'SELECT count(DISTINCT email) FROM "shop/orders"'
    stored = quoted(stored_files(setting, setting.rows))
    by_hand = f"SELECT count(DISTINCT sha256(email)) FROM {stored} WHERE {' AND '.join(CHECKS)}"
    place = {"root": root_of(setting, setting.rows), "caller": caller}
    with Timer(setting.scratch) as timer:
        require_equal("distinct masked emails", timer.answer(gated, **place), timer.answer(by_hand))
        rivals = {"stipule": partial(timer.seconds, gated, **place), "hand": partial(timer.seconds, by_hand)}
        ours, theirs = median_seconds(rivals, setting.repeats).values()
    return [faster("Distinct masked emails, against sha256", theirs / ours, 2, f"{ours:.2f} s, {theirs:.2f} s")]


def column_digests(path: Path) -> pa.Table:
    """A checksum of each column, sorted, since the two sides name and order their flags differently."""
    (sums,) = duckdb.sql(f"SELECT sum(hash(order_id, COLUMNS(*)))::VARCHAR FROM {quoted(path)}").fetchall()
    return pa.table({"digest": sorted(sums)})


def write(setting: Setting) -> list[Figure]:
    source, copy = generate(setting, setting.rows) / "orders.parquet", setting.scratch / "copy.parquet"
    flags = ", ".join(f"coalesce({check}, false) AS flag{i}" for i, check in enumerate(CHECKS))
    sql = f"COPY (SELECT *, {flags}, sha256(email) AS mask FROM {quoted(source)}) TO {quoted(copy)}"
    commands: dict[str, Command] = {
        "stipule": write_command(setting, setting.rows),
        "copy": ["duckdb", "-c", sql],
        "tenth": write_command(setting, setting.rows // 10),
    }
    costs = in_turn({name: partial(process_cost, command) for name, command in commands.items()}, setting.repeats)
    require_equal("write", column_digests(stored_files(setting, setting.rows)), column_digests(copy))

    def typical(samples: list[Cost]) -> tuple[float, float]:
        return statistics.median(each.seconds for each in samples), max(each.peak_bytes for each in samples) / MEBIBYTE

    (ours, peak), (theirs, _), (_, tenth_peak) = map(typical, costs.values())
    return [
        at_most("Write, against COPY", ours / theirs, 1.25, f"{ours:.2f} s, {theirs:.2f} s"),
        Figure(
            "Write, peak memory against a tenth of the rows",
            f"{peak / tenth_peak:.2f}x ({peak:.0f} MiB, {tenth_peak:.0f} MiB)",
            "under 2x, or under 512 MiB",
            peak < 2 * tenth_peak or peak < 512,
        ),
    ]


def start_up(setting: Setting) -> list[Figure]:
    sql = "SELECT status, count(*) AS orders FROM {} GROUP BY status ORDER BY status"
    pattern = stored_files(setting, TINY_ROWS)
    (stored,) = pattern.parent.glob(pattern.name)
    by_hand = ["duckdb", "-jsonlines", "-c", sql.format(quoted(stored))]
    gated = ["stipule", "--root", str(root_of(setting, TINY_ROWS)), "query", sql.format('"shop/orders"')]
    gated += ["--json", "--tenant", "shop", "--purpose", "reporting"]

    def answer(command: Command) -> pa.Table:
        return pa.Table.from_pylist([json.loads(line) for line in output_of(command).splitlines()])

    require_equal("a tiny query", answer(gated), answer(by_hand))
    rivals = {"stipule": lambda: process_cost(gated).seconds, "duckdb": lambda: process_cost(by_hand).seconds}
    ours, theirs = median_seconds(rivals, 10 * setting.repeats).values()
    detail = f"{1000 * ours:.0f} ms, {1000 * theirs:.0f} ms"
    return [at_most("A whole tiny query, against the duckdb command", ours / theirs, 1.5, detail)]
