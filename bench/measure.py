"""Times rivals side by side, checks their answers, and reports ratios against targets."""

import json
import math
import shlex
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Self

import pyarrow as pa
import pyarrow.parquet as pq

MEBIBYTE = 2**20

type Command = Sequence[str | Path]


@dataclass(frozen=True)
class Setting:
    data: Path  # Generated inputs, kept between runs.
    scratch: Path  # Workspaces, made anew by each run.
    rows: int
    scale: float
    repeats: int


@dataclass(frozen=True)
class Figure:
    work: str
    measured: str
    target: str
    met: bool


def at_most(work: str, ratio: float, limit: float, detail: str) -> Figure:
    return Figure(work, f"{ratio:.2f}x the time ({detail})", f"at most {limit}x", ratio <= limit)


def faster(work: str, ratio: float, least: float, detail: str) -> Figure:
    return Figure(work, f"{ratio:.2f}x faster ({detail})", f"at least {least}x", ratio >= least)


def in_turn[T](rivals: Mapping[str, Callable[[], T]], repeats: int) -> dict[str, list[T]]:
    """Runs each rival `repeats` times, in an order that alternates, so that drift falls on all alike."""
    samples: dict[str, list[T]] = {name: [] for name in rivals}
    for turn in range(repeats):
        for name in reversed(list(rivals)) if turn % 2 else rivals:
            samples[name].append(rivals[name]())
    return samples


def median_seconds(rivals: Mapping[str, Callable[[], float]], repeats: int) -> dict[str, float]:
    return {name: statistics.median(samples) for name, samples in in_turn(rivals, repeats).items()}


def output_of(command: Command) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int
    output: str


def process_cost(command: Command, may_fail: bool = False) -> Cost:
    # A child of this process would report this process's own peak memory as its least.
    with tempfile.NamedTemporaryFile() as report, tempfile.NamedTemporaryFile("r") as output:
        options = [
            "--shell=none",
            "--runs=1",
            "--style=none",
            f"--export-json={report.name}",
            f"--output={output.name}",
        ]
        options += ["--ignore-failure"] if may_fail else []
        # It warns of each exit code that it is told to ignore.
        noise = subprocess.DEVNULL if may_fail else None
        subprocess.run(["hyperfine", *options, shlex.join(map(str, command))], check=True, stderr=noise)
        (result,) = json.load(report)["results"]
        return Cost(result["mean"], result["memory_usage_byte"][0], output.read())


class Timer:
    """A process that holds both stipule and plain DuckDB, on the same library."""

    def __init__(self, scratch: Path) -> None:
        self._answer = scratch / "answer.parquet"
        self._process = subprocess.Popen(["stipule_timer"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()

    def seconds(self, sql: str, **request: Path) -> float:
        """On stipule if `root` and `caller` are given, and otherwise on DuckDB."""
        assert self._process.stdin
        assert self._process.stdout
        print(json.dumps({"sql": sql, **request}, default=str), file=self._process.stdin, flush=True)
        if not (line := self._process.stdout.readline()):
            raise SystemExit(f"the timer failed on: {sql}")
        return float(line)

    def answer(self, sql: str, **request: Path) -> pa.Table:
        self.seconds(sql, save=self._answer, **request)
        return pq.read_table(self._answer)


def require_equal(work: str, ours: pa.Table, theirs: pa.Table, tolerance: float = 0) -> None:
    """Row for row. `tolerance` is for a rival that rounds its quotients to fewer places."""

    def same(left: object, right: object) -> bool:
        if isinstance(left, float | Decimal | int) and isinstance(right, float | Decimal | int):
            return math.isclose(left, right, rel_tol=1e-12, abs_tol=tolerance)
        return left == right

    if ours.num_rows == 0:
        raise SystemExit(f"{work}: the answer is empty, so it shows nothing")
    if ours.shape != theirs.shape:
        raise SystemExit(f"{work}: the answers have the shapes {ours.shape} and {theirs.shape}")
    for name, left, right in zip(ours.column_names, ours.columns, theirs.columns, strict=True):
        if not all(map(same, left.to_pylist(), right.to_pylist())):
            raise SystemExit(f"{work}: the answers differ in `{name}`")


def quoted(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"
