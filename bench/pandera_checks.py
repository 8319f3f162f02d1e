"""The benchmark package's checks, in pandera on polars. Prints the seconds that they took, and the rows that fail."""

import json
import sys
import time
from pathlib import Path
from typing import Any

import pandera.polars as pandera
import polars as pl
from pandera.errors import SchemaErrors

TYPES = {"integer": pl.Int64, "string": pl.String, "date": pl.Date}


def column(field: dict[str, Any], is_key: bool) -> pandera.Column:
    constraints = field["constraints"]
    checks = []
    if "minimum" in constraints:
        checks.append(pandera.Check.in_range(constraints["minimum"], constraints["maximum"]))
    if "maxLength" in constraints:
        checks.append(pandera.Check.str_length(constraints.get("minLength"), constraints["maxLength"]))
    if "enum" in constraints:
        checks.append(pandera.Check.isin(constraints["enum"]))
    if "pattern" in constraints:
        checks.append(pandera.Check.str_matches(f"^(?:{constraints['pattern']})$"))
    return pandera.Column(TYPES[field["type"]], checks, nullable=False, unique=is_key)


def count_failures(folder: Path) -> int:
    failures = 0
    tables = {}
    for resource in json.loads((folder / "datapackage.json").read_text())["resources"]:
        schema = resource["schema"]
        types = {field["name"]: TYPES[field["type"]] for field in schema["fields"]}
        table = tables[resource["name"]] = pl.read_csv(folder / resource["path"], schema=types)
        columns = {field["name"]: column(field, [field["name"]] == schema["primaryKey"]) for field in schema["fields"]}
        try:
            pandera.DataFrameSchema(columns, strict=True, ordered=True).validate(table, lazy=True)
        except SchemaErrors as errors:
            failures += len(errors.failure_cases)
        # pandera has no foreign keys.
        for key in schema.get("foreignKeys", []):
            targets = tables[key["reference"]["resource"]][key["reference"]["fields"][0]]
            failures += int((~table[key["fields"][0]].is_in(targets.implode())).sum())
    return failures


if __name__ == "__main__":
    started = time.perf_counter()
    failure_count = count_failures(Path(sys.argv[1]))
    print(json.dumps({"seconds": time.perf_counter() - started, "failures": failure_count}))
