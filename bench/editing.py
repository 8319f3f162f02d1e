"""Scoping and editing packages, and the estimates of the cost gate."""

import json
import random
import shutil
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.csv
import shapely

import stipule
from bench.measure import Config, Figure, at_most, faster, median_seconds, process_cost, sql_string, time_call
from bench.orders import generate
from stipule.dataset.view import from_bbox
from stipule.editing import Edit, Session

BOX = (200, 300, 500, 600)
EDITS = 1000


def line_package(config: Config) -> Path:
    """A package of WKT lines of two to six points each, scattered over a square of 1,000 units."""
    folder = config.scratch / "lines"
    folder.mkdir()
    points = "printf('%.6f %.6f', x + hash(id, n, 1) % 4001 / 1e3, y + hash(id, n, 2) % 4001 / 1e3)"
    line = f"'LINESTRING (' || array_to_string([{points} FOR n IN range((2 + id % 5)::INT)], ', ') || ')'"
    origins = "SELECT id, hash(id, 3) % 999983 / 1e3 AS x, hash(id, 4) % 999983 / 1e3 AS y"
    rows = f"SELECT id, {line} AS geometry FROM ({origins} FROM range({config.rows // 10}) r(id))"
    duckdb.execute(f"COPY ({rows}) TO {sql_string(folder / 'line.csv')}")
    fields = [{"name": "id", "type": "integer"}, {"name": "geometry", "type": "string"}]
    resource = {"name": "line", "path": "line.csv", "schema": {"fields": fields}}
    (folder / "datapackage.json").write_text(json.dumps({"resources": [resource]}))
    return folder


def bbox(config: Config) -> list[Figure]:
    folder = line_package(config)

    def ours() -> pa.Table:
        return from_bbox(stipule.read(folder)["line"], *BOX).to_arrow()

    def theirs() -> pa.Table:
        rows, area = pyarrow.csv.read_csv(folder / "line.csv"), shapely.box(*BOX)
        shapely.prepare(area)
        return rows.filter(shapely.intersects(area, shapely.from_wkt(rows["geometry"].to_numpy())))

    if not ours().num_rows or ours() != theirs():
        raise SystemExit("a bounding box: the answers differ")
    our_time, their_time = median_seconds(
        {"ours": partial(time_call, ours), "theirs": partial(time_call, theirs)}, config.repeats
    ).values()
    return [
        faster(
            "A box over WKT lines, against shapely", their_time / our_time, 3, f"{our_time:.2f} s, {their_time:.2f} s"
        )
    ]


def one_row_edits(rows: int) -> list[Edit]:
    def by_key(key: int) -> Callable[[Any], Any]:
        return lambda table: table.order_id == key

    edits = []
    for number, key in enumerate(random.Random(1).sample(range(1, rows), EDITS)):
        payloads: dict[str, dict[str, Any]] = {
            "update_rows": {"predicate": by_key(key), "set": {"status": "paid"}},
            "delete_rows": {"predicate": by_key(key)},
            "add_rows": {"rows": [{"order_id": rows + 1 + number, "status": "paid"}]},
        }
        op = list(payloads)[number % 3]
        edits.append(Edit(op, "orders", payloads[op]))
    return edits


def as_parquet(config: Config, source: Path) -> Path:
    folder = config.scratch / f"typed-{source.parent.name}"
    if not folder.exists():
        subprocess.run(["stipule", "package", "convert", source, folder], check=True, stdout=subprocess.DEVNULL)
    return folder


def edits(config: Config) -> list[Figure]:
    def edit(folder: Path) -> None:
        package = stipule.read(folder)
        with Session(package) as session:
            diffs = [session.add_edit(one_edit).diff for one_edit in one_row_edits(config.rows)]
        touched = {diff.rows_added + diff.rows_removed + diff.rows_changed for diff in diffs}
        if (touched, package["orders"].count()) != ({1}, config.rows):
            raise SystemExit("the edits did not each change one row")

    def read(folder: Path) -> pa.Table:
        return stipule.read(folder)["orders"].to_arrow()

    source, figures = generate(config, config.rows) / "package", []
    for name, folder in {"CSV": source, "Parquet": as_parquet(config, source)}.items():
        contenders = {function.__name__: partial(time_call, partial(function, folder)) for function in (edit, read)}
        our_time, their_time = median_seconds(contenders, config.repeats).values()
        figures.append(
            at_most(
                f"{EDITS:,} edits of {name}, against one read",
                our_time / their_time,
                3,
                f"{our_time:.2f} s, {their_time:.2f} s",
            )
        )
    return figures


def costs(config: Config) -> list[Figure]:
    """Measures the coefficients in src/datapackage/source/cost_estimate.cpp. They have no target."""
    source, out, figures = generate(config, config.rows // 5) / "package", config.scratch / "written", []
    commands: dict[str, list[str | Path]] = {
        "info": [],
        "validate": [],
        "convert": [out],
        "scope": [out, "--where", "orders", "row.order_id % 2 == 0", "--follow-keys"],
    }
    for name, folder in {"CSV": source, "Parquet": as_parquet(config, source)}.items():
        gigabytes = sum(path.stat().st_size for path in folder.rglob("*")) / 1e9
        for command, arguments in commands.items():
            cost = process_cost(["stipule", "package", command, folder, *arguments])
            shutil.rmtree(out, ignore_errors=True)
            figures.append(
                Figure(f"package {command} of {name}", f"{cost.seconds / gigabytes:.1f} s a GB", "none", True)
            )
    return figures
