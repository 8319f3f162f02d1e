"""Masks, writes and start-up, on the generated orders and their contract."""

import json
import statistics
import sys
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from pathlib import Path

import duckdb
import pyarrow as pa

from bench.measure import (
    Command,
    Config,
    Figure,
    ProcessCost,
    Timer,
    at_most,
    faster,
    median_seconds,
    output_of,
    peak_mebibytes,
    process_cost,
    require_equal,
    sample_interleaved,
    sql_string,
)

SHARED_INPUTS = Path(__file__).resolve().parents[2] / "shared" / "bench"
TINY_ROWS = 100
CHECKS = [
    "amount > 0",
    "status IN ('open', 'paid', 'shipped', 'returned')",
    r"regexp_full_match(email, '[^@\s]+@[^@\s]+\.[^@\s]+')",
]


def generate(config: Config, rows: int, name: str = "orders", generator: str = "make_data.py") -> Path:
    folder = config.data / f"{name}-{rows}"
    if not folder.exists():
        if not SHARED_INPUTS.exists():
            raise SystemExit(f"this benchmark needs {generator} and orders.yaml in {SHARED_INPUTS}")
        staging = config.scratch / "generated"
        output_of([sys.executable, SHARED_INPUTS / generator, staging, str(rows)])
        staging.rename(folder)
    return folder


def write_command(config: Config, rows: int) -> Command:
    source = generate(config, rows) / "orders.parquet"
    return [
        "stipule",
        "--root",
        workspace_root(config, rows),
        "write",
        SHARED_INPUTS / "orders.yaml",
        "--input",
        source,
    ]


def workspace_root(config: Config, rows: int) -> Path:
    return config.scratch / f"orders-{rows}"


def stored_files(config: Config, rows: int) -> Path:
    if not workspace_root(config, rows).exists():
        output_of(write_command(config, rows))
    return workspace_root(config, rows) / "store" / "orders" / "*.parquet"


def masks(config: Config) -> list[Figure]:
    caller = config.scratch / "shop.json"
    caller.write_text(json.dumps({"id": "analyst", "tenant": "shop", "purpose": "reporting"}))
    governed = 'SELECT count(DISTINCT email) FROM "shop/orders"'
    stored = sql_string(stored_files(config, config.rows))
    hand_written = f"SELECT count(DISTINCT sha256(email)) FROM {stored} WHERE {' AND '.join(CHECKS)}"
    request = {"root": workspace_root(config, config.rows), "caller": caller}
    with Timer(config.scratch) as timer:
        require_equal("distinct masked emails", timer.answer(governed, **request), timer.answer(hand_written))
        contenders = {
            "stipule": partial(timer.seconds, governed, **request),
            "hand": partial(timer.seconds, hand_written),
        }
        ours, theirs = median_seconds(contenders, config.repeats).values()
    return [faster("Distinct masked emails, against sha256", theirs / ours, 2, f"{ours:.2f} s, {theirs:.2f} s")]


def column_digests(path: Path) -> pa.Table:
    """A checksum of each column, sorted, since the two sides name and order their flags differently."""
    (sums,) = duckdb.sql(f"SELECT sum(hash(order_id, COLUMNS(*)))::VARCHAR FROM {sql_string(path)}").fetchall()
    return pa.table({"digest": sorted(sums)})


def write(config: Config) -> list[Figure]:
    source, copy = generate(config, config.rows) / "orders.parquet", config.scratch / "copy.parquet"
    flags = ", ".join(f"coalesce({check}, false) AS flag{i}" for i, check in enumerate(CHECKS))
    sql = f"COPY (SELECT *, {flags}, sha256(email) AS mask FROM {sql_string(source)}) TO {sql_string(copy)}"
    commands: dict[str, Command] = {
        "stipule": write_command(config, config.rows),
        "copy": ["duckdb", "-c", sql],
        "tenth": write_command(config, config.rows // 10),
    }
    costs = sample_interleaved(
        {name: partial(process_cost, command) for name, command in commands.items()}, config.repeats
    )
    require_equal("write", column_digests(stored_files(config, config.rows)), column_digests(copy))

    def median_time_and_peak(samples: list[ProcessCost]) -> tuple[float, float]:
        return statistics.median(sample.seconds for sample in samples), peak_mebibytes(samples)

    (ours, peak), (theirs, _), (_, tenth_peak) = map(median_time_and_peak, costs.values())
    return [
        at_most("Write, against COPY", ours / theirs, 1.25, f"{ours:.2f} s, {theirs:.2f} s"),
        Figure(
            "Write, peak memory against a tenth of the rows",
            f"{peak / tenth_peak:.2f}x ({peak:.0f} MiB, {tenth_peak:.0f} MiB)",
            "under 2x, or under 512 MiB",
            peak < 2 * tenth_peak or peak < 512,
        ),
    ]


def whole_query(
    config: Config, label: str, rows: int, seconds_of: Callable[[ProcessCost], float], limit: float
) -> Figure:
    sql = "SELECT status, count(*) AS orders FROM {} GROUP BY status ORDER BY status"
    pattern = stored_files(config, rows)
    stored = ", ".join(map(sql_string, sorted(pattern.parent.glob(pattern.name))))
    hand_written = ["duckdb", "-jsonlines", "-c", sql.format(f"read_parquet([{stored}])")]
    governed = ["stipule", "--root", str(workspace_root(config, rows)), "query", sql.format('"shop/orders"')]
    governed += ["--json", "--tenant", "shop", "--purpose", "reporting"]

    def answer(command: Command) -> pa.Table:
        return pa.Table.from_pylist([json.loads(line) for line in output_of(command).splitlines()])

    require_equal(label, answer(governed), answer(hand_written))
    contenders = {"stipule": partial(process_cost, governed), "duckdb": partial(process_cost, hand_written)}
    costs = sample_interleaved(contenders, 10 * config.repeats).values()
    ours, theirs = (statistics.median(map(seconds_of, each)) for each in costs)
    return at_most(label, ours / theirs, limit, f"{1000 * ours:.0f} ms, {1000 * theirs:.0f} ms")


def start_up(config: Config) -> list[Figure]:
    rows = config.rows * 3 // 10
    return [
        whole_query(config, "A whole tiny query, against the duckdb command", TINY_ROWS, attrgetter("seconds"), 1.5),
        whole_query(config, f"The same on {rows:,} rows, in CPU time", rows, attrgetter("cpu_seconds"), 1.1),
    ]
