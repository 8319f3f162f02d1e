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
from bench.measure import Figure, Setting, at_most, faster, median_seconds, process_cost, quoted
from bench.orders import generate
from bench.python import seconds
from stipule.dataset.view import from_bbox
from stipule.editing import Edit, Session

BOX = (200, 300, 500, 600)
EDITS = 1000


def lines(setting: Setting) -> Path:
    """Of two to six points each, scattered over a square of 1,000 units."""
    folder = setting.scratch / "lines"
    folder.mkdir()
    points = "printf('%.6f %.6f', x + hash(id, n, 1) % 4001 / 1e3, y + hash(id, n, 2) % 4001 / 1e3)"
    line = f"'LINESTRING (' || array_to_string([{points} FOR n IN range((2 + id % 5)::INT)], ', ') || ')'"
    places = "SELECT id, hash(id, 3) % 999983 / 1e3 AS x, hash(id, 4) % 999983 / 1e3 AS y"
    rows = f"SELECT id, {line} AS geometry FROM ({places} FROM range({setting.rows // 10}) r(id))"
    duckdb.execute(f"COPY ({rows}) TO {quoted(folder / 'line.csv')}")
    fields = [{"name": "id", "type": "integer"}, {"name": "geometry", "type": "string"}]
    resource = {"name": "line", "path": "line.csv", "schema": {"fields": fields}}
    (folder / "datapackage.json").write_text(json.dumps({"resources": [resource]}))
    return folder


def bbox(setting: Setting) -> list[Figure]:
    folder = lines(setting)

    def ours() -> pa.Table:
        return from_bbox(stipule.read(folder)["line"], *BOX).to_arrow()

    def theirs() -> pa.Table:
        rows, area = pyarrow.csv.read_csv(folder / "line.csv"), shapely.box(*BOX)
        shapely.prepare(area)
        return rows.filter(shapely.intersects(area, shapely.from_wkt(rows["geometry"].to_numpy())))

    if not ours().num_rows or ours() != theirs():
        raise SystemExit("a bounding box: the answers differ")
    mine, other = median_seconds(
        {"ours": partial(seconds, ours), "theirs": partial(seconds, theirs)}, setting.repeats
    ).values()
    return [faster("A box over WKT lines, against shapely", other / mine, 3, f"{mine:.2f} s, {other:.2f} s")]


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


def as_parquet(setting: Setting, source: Path) -> Path:
    folder = setting.scratch / f"typed-{source.parent.name}"
    if not folder.exists():
        subprocess.run(["stipule", "package", "convert", source, folder], check=True, stdout=subprocess.DEVNULL)
    return folder


def edits(setting: Setting) -> list[Figure]:
    def edit(folder: Path) -> None:
        package = stipule.read(folder)
        with Session(package) as session:
            diffs = [session.add_edit(each).diff for each in one_row_edits(setting.rows)]
        touched = {diff.rows_added + diff.rows_removed + diff.rows_changed for diff in diffs}
        if (touched, package["orders"].count()) != ({1}, setting.rows):
            raise SystemExit("the edits did not each change one row")

    def read(folder: Path) -> pa.Table:
        return stipule.read(folder)["orders"].to_arrow()

    source, figures = generate(setting, setting.rows) / "package", []
    for name, folder in {"CSV": source, "Parquet": as_parquet(setting, source)}.items():
        rivals = {work.__name__: partial(seconds, partial(work, folder)) for work in (edit, read)}
        mine, other = median_seconds(rivals, setting.repeats).values()
        figures.append(
            at_most(f"{EDITS:,} edits of {name}, against one read", mine / other, 3, f"{mine:.2f} s, {other:.2f} s")
        )
    return figures


def costs(setting: Setting) -> list[Figure]:
    """The figures that src/package/cost.cpp holds. They have no target."""
    source, out, figures = generate(setting, setting.rows // 5) / "package", setting.scratch / "written", []
    commands: dict[str, list[str | Path]] = {
        "info": [],
        "validate": [],
        "convert": [out],
        "scope": [out, "--where", "orders", "row.order_id % 2 == 0", "--follow-keys"],
    }
    for name, folder in {"CSV": source, "Parquet": as_parquet(setting, source)}.items():
        gigabytes = sum(path.stat().st_size for path in folder.rglob("*")) / 1e9
        for command, rest in commands.items():
            cost = process_cost(["stipule", "package", command, folder, *rest])
            shutil.rmtree(out, ignore_errors=True)
            figures.append(
                Figure(f"package {command} of {name}", f"{cost.seconds / gigabytes:.1f} s a GB", "none", True)
            )
    return figures
