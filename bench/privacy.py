"""Suppression and noise, and vector search."""

import json
import random
from functools import partial
from pathlib import Path

import duckdb
import pyarrow.compute as pc

from bench.measure import Config, Figure, Timer, at_most, median_seconds, output_of, require_equal, sql_string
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
