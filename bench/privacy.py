"""Shapes and vector search."""

import json
import random
from functools import partial
from pathlib import Path

import duckdb
import pyarrow.compute as pc

from bench.measure import Figure, Setting, Timer, at_most, median_seconds, output_of, quoted, require_equal
from bench.orders import generate, root_of, stored_files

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


def saved(path: Path, document: object) -> Path:
    path.write_text(json.dumps(document))
    return path


def shapes(setting: Setting) -> list[Figure]:
    stored_files(setting, setting.rows)
    root, sample = root_of(setting, setting.rows), generate(setting, setting.rows) / "orders.parquet"
    output_of(
        ["stipule", "--root", root, "register", saved(setting.scratch / "shaped.json", SHAPED), "--schema", sample]
    )
    output_of(["stipule", "--root", root, "budget", "sales", "--limit", "1000"])
    caller = saved(setting.scratch / "owner.json", {"id": "analyst", "tenant": "shop", "purpose": "reporting"})
    place = {"root": root, "caller": caller}
    shaped, plain = (
        f'SELECT sum(amount) FROM "{name}" GROUP BY status ORDER BY status' for name in ("shaped", "shop/orders")
    )
    with Timer(setting.scratch) as timer:
        noised, exact = timer.answer(shaped, **place), timer.answer(plain, **place)
        require_equal("a shaped sum", noised, exact, tolerance=30 * 100_000)
        if pc.all(pc.equal(noised[0], exact[0])).as_py():
            raise SystemExit("the shaped sum has no noise")
        rivals = {"shaped": partial(timer.seconds, shaped, **place), "plain": partial(timer.seconds, plain, **place)}
        ours, theirs = median_seconds(rivals, 10 * setting.repeats).values()
    detail = f"{1000 * ours:.0f} ms, {1000 * theirs:.0f} ms"
    return [at_most("A grouped sum under suppress and noise", ours / theirs, 1.25, detail)]


def vector_search(setting: Setting) -> list[Figure]:
    source, root = setting.data / f"vectors-{VECTORS}.parquet", setting.scratch / "vectors"
    if not source.exists():
        duckdb.sql(
            f"SELECT i AS id, 'shop-' || i % 10 AS shop, list_transform(range({DIMENSIONS}), "
            f"lambda d: (hash(i * {DIMENSIONS} + d) % 2000001 / 1e6 - 1)::FLOAT) AS embedding "
            f"FROM range({VECTORS}) r(i)"
        ).write_parquet(str(setting.scratch / source.name))
        (setting.scratch / source.name).rename(source)
    columns = [
        {"name": "id", "type": "int64"},
        {"name": "embedding", "type": f"fixed_size_list<float32, {DIMENSIONS}>"},
    ]
    rules = [{"id": "others", "op": "admit", "expr": "row.shop != ctx.tenant"}]
    contract = {"contract": "notes", "version": 1, "binding": {"parquet": "store/"}, "expose": columns, "rules": rules}
    output_of(["stipule", "--root", root, "write", saved(setting.scratch / "notes.json", contract), "--input", source])
    caller = saved(setting.scratch / "reader.json", {"id": "reader", "tenant": "shop-3", "purpose": "search"})
    place = {"root": root, "caller": caller}

    draw = random.Random(1)
    probe = [round(draw.uniform(-1, 1), 4) for _ in range(DIMENSIONS)]
    array = f"FLOAT[{DIMENSIONS}]"
    stored = f"FROM {quoted(root / 'store' / '*.parquet')} WHERE shop != 'shop-3' ORDER BY distance LIMIT 10"
    distances = {
        "array": f"array_cosine_distance(embedding::{array}, {probe}::{array})",
        "list": f"list_cosine_distance(embedding, {probe}::FLOAT[])",
    }

    def compare(work: str, kept: str) -> Figure:
        gated = f"SELECT {kept}, distance FROM vector_search(notes, embedding, {probe}, 10, cosine)"
        by_hand = {name: f"SELECT {kept}, {sql} AS distance {stored}" for name, sql in distances.items()}
        with Timer(setting.scratch) as timer:
            for sql in by_hand.values():
                require_equal(work, timer.answer(gated, **place), timer.answer(sql), tolerance=1e-5)
            rivals = {"stipule": partial(timer.seconds, gated, **place)}
            rivals |= {name: partial(timer.seconds, sql) for name, sql in by_hand.items()}
            ours, *theirs = median_seconds(rivals, 2 * setting.repeats).values()
        return at_most(work, ours / min(theirs), 1.1, f"{1000 * ours:.0f} ms, {1000 * min(theirs):.0f} ms")

    return [
        compare("vector_search, against hand-written SQL", "id"),
        compare("The same, giving the vectors too", "id, embedding"),
    ]
