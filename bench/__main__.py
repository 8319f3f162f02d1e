"""Runs each pair side by side, checks that their answers are equal, and prints the ratios."""

import argparse
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from bench import (
    bindings,
    editing,
    formats,
    growth,
    lakehouse,
    load,
    maintenance,
    orders,
    packages,
    postgres,
    privacy,
    python,
    serving,
    spark,
    tickets,
    tpch,
    warehouse,
)
from bench.measure import Config, Figure

BENCHMARKS: dict[str, Callable[[Config], list[Figure]]] = {
    "tpch": tpch.run,
    "masks": orders.masks,
    "write": orders.write,
    "start-up": orders.start_up,
    "lookups": warehouse.lookups,
    "decimals": warehouse.decimals,
    "clustered": maintenance.clustered,
    "appends": maintenance.appends,
    "merge": maintenance.merge,
    "s3": bindings.s3,
    "iceberg": bindings.iceberg,
    "lakehouse": lakehouse.run,
    "shapes": privacy.shapes,
    "private": privacy.private,
    "vectors": privacy.vector_search,
    "packages": packages.run,
    "tickets": tickets.run,
    "workbook": formats.workbook,
    "json-lines": formats.json_lines,
    "python": python.run,
    "bbox": editing.bbox,
    "edits": editing.edits,
    "costs": editing.costs,
    "serving": serving.run,
    "isolation": serving.isolation,
    "postgres": postgres.run,
    "load": load.run,
    "contracts": growth.contracts,
    "history": growth.history,
    "budgets": growth.budgets,
    "partitions": growth.partitions,
    "spark": spark.run,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(BENCHMARKS)} (default: all)")
    parser.add_argument("--rows", type=int, default=10_000_000, help="orders to generate (default: %(default)s)")
    parser.add_argument("--scale", type=float, default=1.0, help="TPC-H scale factor (default: %(default)s)")
    parser.add_argument("--repeats", type=int, default=5, help="timed runs of each side (default: %(default)s)")
    parser.add_argument("--against", type=Path, metavar="PROGRAM", help="another build, for `serving` to compare with")
    options = parser.parse_args()
    if unknown := set(options.names) - set(BENCHMARKS):
        parser.error(f"no such benchmark: {', '.join(sorted(unknown))}")

    data = Path(os.environ["STIPULE_CACHE"]) / "bench"
    data.mkdir(parents=True, exist_ok=True)
    # The scratch folder is beside the data, since the system's may be in memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(dir=data) as scratch:
        config = Config(data, Path(scratch), options.rows, options.scale, options.repeats, options.against)
        figures = [figure for name in options.names or BENCHMARKS for figure in BENCHMARKS[name](config)]
    print(f"\n{os.cpu_count()} cores; {options.rows:,} orders; TPC-H scale {options.scale}; medians")
    for figure in figures:
        print(f"{figure.label:48} {figure.measured:44} {figure.target:28} {'met' if figure.met else 'MISSED'}")
    return 0 if all(figure.met for figure in figures) else 1


if __name__ == "__main__":
    raise SystemExit(main())
