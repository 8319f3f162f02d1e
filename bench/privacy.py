"""Suppression, noise and `private`, and vector search."""

import json
import os
import random
import statistics
import subprocess
from functools import partial
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from bench.measure import (
    Command,
    Config,
    Figure,
    Timer,
    at_most,
    compare_times,
    faster,
    median_seconds,
    output_of,
    require_equal,
    sql_string,
)
from bench.orders import generate, stored_files, workspace_root

VECTORS = 200_000
DIMENSIONS = 384
SHAPED = {
    "contract": "shaped",
    "version": 1,
    "inherits": "shop/orders",
    "rules": [
        {"id": "few", "op": "shape", "operator": "suppress", "params": {"k": 5, "aggregates_only": True}},
        {
            "id": "noisy",
            "op": "shape",
            "operator": "noise",
            "column": "amount",
            "params": {"sensitivity": 100_000, "epsilon": 1, "budget": "sales"},
        },
    ],
}
MAX_GROUPS = 4
MAX_ROWS = 20
MAX_AMOUNT = 100_000
PRIVATE_PARAMS = {
    "entity": "customer_id",
    "epsilon": 1,
    "delta": 1e-6,
    "budget": "partners",
    "max_groups": MAX_GROUPS,
    "max_rows": MAX_ROWS,
    "bounds": {"amount": [0, MAX_AMOUNT]},
}
PRIVATE = SHAPED | {
    "contract": "private",
    "rules": [{"id": "partners", "op": "shape", "operator": "private", "params": PRIVATE_PARAMS}],
}


def write_json(path: Path, document: object) -> Path:
    path.write_text(json.dumps(document))
    return path


def shapes(config: Config) -> list[Figure]:
    stored_files(config, config.rows)
    root, sample = workspace_root(config, config.rows), generate(config, config.rows) / "orders.parquet"
    output_of(
        ["stipule", "--root", root, "register", write_json(config.scratch / "shaped.json", SHAPED), "--schema", sample]
    )
    output_of(["stipule", "--root", root, "budget", "sales", "--limit", "1000"])
    caller = write_json(config.scratch / "owner.json", {"id": "analyst", "tenant": "shop", "purpose": "reporting"})
    request = {"root": root, "caller": caller}
    shaped, plain = (
        f'SELECT sum(amount) FROM "{name}" GROUP BY status ORDER BY status' for name in ("shaped", "shop/orders")
    )
    with Timer(config.scratch) as timer:
        noised, exact = timer.answer(shaped, **request), timer.answer(plain, **request)
        require_equal("a shaped sum", noised, exact, tolerance=30 * 100_000)
        if pc.all(pc.equal(noised[0], exact[0])).as_py():
            raise SystemExit("the shaped sum has no noise")
        contenders = {
            "shaped": partial(timer.seconds, shaped, **request),
            "plain": partial(timer.seconds, plain, **request),
        }
        ours, theirs = median_seconds(contenders, 10 * config.repeats).values()
    detail = f"{1000 * ours:.0f} ms, {1000 * theirs:.0f} ms"
    return [at_most("A grouped sum under suppress and noise", ours / theirs, 1.25, detail)]


class PrivateSum:
    """A grouped sum of the orders, under a private child of their contract."""

    def __init__(self, config: Config, timer: Timer, rows: int, key: str) -> None:
        self._timer = timer
        self.source = generate(config, rows) / "orders.parquet"
        self._per_entity = (
            f"SELECT customer_id, {key} AS key, sum(amount) AS total{{}} "
            f"FROM {sql_string(stored_files(config, rows))} GROUP BY ALL"
        )
        self._sql = f"SELECT {key} AS key, sum(amount) FROM private GROUP BY key ORDER BY key"
        root = workspace_root(config, rows)
        contract = write_json(config.scratch / "private.json", PRIVATE)
        # This warns of the parent's guarantee.
        registration: Command = ["stipule", "--root", root, "register", contract, "--schema", self.source]
        subprocess.run(registration, check=True, capture_output=True)
        output_of(["stipule", "--root", root, "budget", "partners", "--limit", "10000", "--delta", "1"])
        caller = {"id": "analyst", "tenant": "shop", "purpose": "reporting"}
        self._request = {"root": root, "caller": write_json(config.scratch / "owner.json", caller)}
        self.require_noised(timer.answer(self._sql, **self._request), MAX_ROWS)

    def require_noised(self, answer: pa.Table, max_rows: int) -> None:
        bounded = f"sum(total * least(1, {max_rows} / orders))::BIGINT"
        exact = self._timer.answer(
            f"SELECT key, {bounded} FROM ({self._per_entity.format(', count(*) AS orders')}) GROUP BY key ORDER BY key"
        )
        # Noise passes 20 times its scale about once in 10^9 draws.
        require_equal("a private sum", answer, exact, tolerance=20 * 2 * MAX_GROUPS * MAX_ROWS * MAX_AMOUNT)
        if answer[1].to_pylist() == exact[1].to_pylist():
            raise SystemExit("the private sum has no noise")

    def seconds(self) -> float:
        return self._timer.seconds(self._sql, **self._request)

    def hand_written_seconds(self) -> float:
        return self._timer.seconds(
            f"SELECT key, sum(total) FROM ({self._per_entity.format('')}) GROUP BY key ORDER BY key"
        )


def against_smartnoise(config: Config, timer: Timer) -> Figure:
    """smartnoise-sql first loads the rows into SQLite, which is not timed."""
    rows = config.rows // 10
    query = PrivateSum(config, timer, rows, "status")
    python = Path(os.environ["STIPULE_PEERS"]) / "bin" / "python"
    # It has one limit on an entity's rows, for all their groups together.
    limits = [str(each) for each in (MAX_GROUPS * MAX_ROWS, MAX_AMOUNT, config.repeats)]
    report = json.loads(output_of([python, "-P", Path(__file__).with_name("smartnoise.py"), query.source, *limits]))
    query.require_noised(pa.Table.from_pylist(report["rows"]), MAX_GROUPS * MAX_ROWS)
    ours = statistics.median(query.seconds() for _ in range(config.repeats))
    theirs = statistics.median(report["seconds"])
    detail = f"{1000 * ours:.0f} ms, {1000 * theirs:.0f} ms"
    return faster(f"By status on {rows:,}, against smartnoise-sql", theirs / ours, 10, detail)


def private(config: Config) -> list[Figure]:
    """The generator gives each customer one status, and orders in about three years and four quarters."""
    figures = []
    with Timer(config.scratch) as timer:
        for name, key in (("status", "status"), ("year", "year(ordered_on)"), ("quarter", "quarter(ordered_on)")):
            query = PrivateSum(config, timer, config.rows, key)
            label = f"A private sum by {name}"
            figures.append(compare_times(label, query.seconds, query.hand_written_seconds, 2 * config.repeats, 1.25))
        return [*figures, against_smartnoise(config, timer)]


def vector_search(config: Config) -> list[Figure]:
    source, root = config.data / f"vectors-{VECTORS}.parquet", config.scratch / "vectors"
    if not source.exists():
        duckdb.sql(
            f"SELECT i AS id, 'shop-' || i % 10 AS shop, list_transform(range({DIMENSIONS}), "
            f"lambda d: (hash(i * {DIMENSIONS} + d) % 2000001 / 1e6 - 1)::FLOAT) AS embedding "
            f"FROM range({VECTORS}) r(i)"
        ).write_parquet(str(config.scratch / source.name))
        (config.scratch / source.name).rename(source)
    columns = [
        {"name": "id", "type": "int64"},
        {"name": "embedding", "type": f"fixed_size_list<float32, {DIMENSIONS}>"},
    ]
    rules = [{"id": "others", "op": "admit", "expr": "row.shop != ctx.tenant"}]
    contract = {"contract": "notes", "version": 1, "binding": {"parquet": "store/"}, "expose": columns, "rules": rules}
    output_of(
        ["stipule", "--root", root, "write", write_json(config.scratch / "notes.json", contract), "--input", source]
    )
    caller = write_json(config.scratch / "reader.json", {"id": "reader", "tenant": "shop-3", "purpose": "search"})
    request = {"root": root, "caller": caller}

    rng = random.Random(1)
    probe = [round(rng.uniform(-1, 1), 4) for _ in range(DIMENSIONS)]
    array = f"FLOAT[{DIMENSIONS}]"
    stored = f"FROM {sql_string(root / 'store' / '*.parquet')} WHERE shop != 'shop-3' ORDER BY distance LIMIT 10"
    distances = {
        "array": f"array_cosine_distance(embedding::{array}, {probe}::{array})",
        "list": f"list_cosine_distance(embedding, {probe}::FLOAT[])",
    }

    def compare(label: str, projection: str) -> Figure:
        governed = f"SELECT {projection}, distance FROM vector_search(notes, embedding, {probe}, 10, cosine)"
        hand_written = {name: f"SELECT {projection}, {sql} AS distance {stored}" for name, sql in distances.items()}
        with Timer(config.scratch) as timer:
            for sql in hand_written.values():
                require_equal(label, timer.answer(governed, **request), timer.answer(sql), tolerance=1e-5)
            contenders = {"stipule": partial(timer.seconds, governed, **request)}
            contenders |= {name: partial(timer.seconds, sql) for name, sql in hand_written.items()}
            ours, *theirs = median_seconds(contenders, 2 * config.repeats).values()
        return at_most(label, ours / min(theirs), 1.1, f"{1000 * ours:.0f} ms, {1000 * min(theirs):.0f} ms")

    return [
        compare("vector_search, against hand-written SQL", "id"),
        compare("The same, giving the vectors too", "id, embedding"),
    ]
