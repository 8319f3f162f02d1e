"""Validating a package that is shaped like a real export: UUID keys, varied addresses and quoted text."""

import csv
import json
import shutil
import subprocess
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from bench.measure import Command, Config, Figure, at_most, faster, median_seconds, process_cost, sql_string
from bench.orders import generate
from bench.packages import failures_found, frictionless_command, validate_command

# One for each check that all three validators make.
FAULTS = [
    ("opened_at", "2024-02-30T10:00:00Z"),
    ("state", "lost"),
    ("cost", "-0.01"),
    ("latitude", "90.000001"),
    ("email", "nobody@example"),
    ("note", "é" * 201),
    ("ticket_id", "not a UUID"),
]
JSON_FORMATS = {"uuid": "uuid", "datetime": "date-time"}


def json_schema(package: Path) -> dict[str, object]:
    """The tickets' constraints as qsv takes them. It has no keys."""
    fields = json.loads((package / "datapackage.json").read_text())["resources"][1]["schema"]["fields"]
    properties = {}
    for field in fields:
        rules: dict[str, Any] = dict(field["constraints"])
        kind = "number" if field["type"] == "number" else "string"
        rules["type"] = kind if rules.pop("required") else [kind, "null"]
        if form := JSON_FORMATS.get(field["format"]) or JSON_FORMATS.get(field["type"]):
            rules["format"] = form
        if "pattern" in rules:
            rules["pattern"] = f"^(?:{rules['pattern']})$"
        properties[field["name"]] = rules
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object", "properties": properties}


def qsv_command(package: Path, scratch: Path) -> Command:
    schema = scratch / "tickets.schema.json"
    schema.write_text(json.dumps(json_schema(package)))
    return ["qsv", "validate", "--quiet", package / "tickets.csv", schema]


def require_same_findings(clean: Path, scratch: Path) -> None:
    sample = scratch / "faulty-tickets"
    shutil.copytree(clean, sample, ignore=shutil.ignore_patterns("tickets.csv"))
    with (clean / "tickets.csv").open(newline="") as source, (sample / "tickets.csv").open("w", newline="") as target:
        rows = list(islice(csv.DictReader(source), 100))
        for row, (column, text) in zip(rows, FAULTS, strict=False):
            row[column] = text
        writer = csv.DictWriter(target, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    theirs = json.loads(subprocess.run(frictionless_command(sample), stdout=subprocess.PIPE, check=False).stdout)
    subprocess.run(qsv_command(sample, scratch), capture_output=True, check=False)
    counts = [
        failures_found(sample),
        len({error["rowNumber"] for task in theirs["tasks"] for error in task["errors"]}),
        len((sample / "tickets.csv.validation-errors.tsv").read_text().splitlines()) - 1,
    ]
    if counts != [len(FAULTS)] * 3:
        raise SystemExit(f"stipule, frictionless and qsv find {counts} of {len(FAULTS)} faults")


def run(config: Config) -> list[Figure]:
    package = generate(config, config.rows // 10, "tickets", "make_hard_data.py")
    require_same_findings(package, config.scratch)
    if failures_found(package):
        raise SystemExit("stipule finds faults in the clean package")
    commands: dict[str, Command] = {
        "stipule": validate_command(package),
        "duckdb": ["duckdb", "-c", f"SELECT count(*) FROM read_csv({sql_string(package / 'tickets.csv')})"],
        "qsv": qsv_command(package, config.scratch),
    }

    def seconds_of(command: Command) -> float:
        return process_cost(command).seconds

    seconds = median_seconds({name: partial(seconds_of, each) for name, each in commands.items()}, 2 * config.repeats)
    # frictionless runs once, since it takes a hundred times as long.
    seconds["frictionless"] = seconds_of(frictionless_command(package))
    ours = seconds["stipule"]
    detail = {name: f"{ours:.3f} s, {theirs:.3f} s" for name, theirs in seconds.items()}
    return [
        at_most("Validate tickets, against DuckDB's read_csv", ours / seconds["duckdb"], 1.0, detail["duckdb"]),
        faster("Validate tickets, against frictionless", seconds["frictionless"] / ours, 120, detail["frictionless"]),
        faster("Validate tickets, against qsv", seconds["qsv"] / ours, 4, detail["qsv"]),
    ]
