"""Times contenders side by side, checks their answers, and reports ratios against targets."""

import json
import math
import shlex
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Self

import pyarrow as pa
import pyarrow.parquet as pq

MEBIBYTE = 2**20

type Command = Sequence[str | Path]


@dataclass(frozen=True)
class Config:
    data: Path  # Generated inputs, kept between runs.
    scratch: Path  # Workspaces, recreated by each run.
    rows: int
    scale: float
    repeats: int
    against: Path | None = None  # Another build's `stipule` command.


@dataclass(frozen=True)
class Figure:
    label: str
    measured: str
    target: str
    met: bool


def at_most(label: str, ratio: float, limit: float, detail: str) -> Figure:
    return Figure(label, f"{ratio:.2f}x the time ({detail})", f"at most {limit}x", ratio <= limit)


def faster(label: str, ratio: float, min_ratio: float, detail: str) -> Figure:
    return Figure(label, f"{ratio:.2f}x faster ({detail})", f"at least {min_ratio}x", ratio >= min_ratio)


def sample_interleaved[T](contenders: Mapping[str, Callable[[], T]], repeats: int) -> dict[str, list[T]]:
    """Runs each contender `repeats` times, in an order that alternates, so that drift affects all equally."""
    samples: dict[str, list[T]] = {name: [] for name in contenders}
    for repeat in range(repeats):
        for name in reversed(list(contenders)) if repeat % 2 else contenders:
            samples[name].append(contenders[name]())
    return samples


def median_seconds(contenders: Mapping[str, Callable[[], float]], repeats: int) -> dict[str, float]:
    return {name: statistics.median(samples) for name, samples in sample_interleaved(contenders, repeats).items()}


def time_call(function: Callable[[], object]) -> float:
    """The time excludes freeing the result."""
    started = time.perf_counter()
    result = function()
    elapsed = time.perf_counter() - started
    del result
    return elapsed


def compare_times(
    label: str, ours: Callable[[], float], theirs: Callable[[], float], repeats: int, limit: float
) -> Figure:
    our_time, their_time = median_seconds({"stipule": ours, "duckdb": theirs}, repeats).values()
    return at_most(label, our_time / their_time, limit, f"{1000 * our_time:.1f} ms, {1000 * their_time:.1f} ms")


def output_of(command: Command) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@dataclass(frozen=True)
class ProcessCost:
    seconds: float
    peak_bytes: int
    output: str
    cpu_seconds: float = 0


def peak_mebibytes(costs: Iterable[ProcessCost]) -> float:
    return max(cost.peak_bytes for cost in costs) / MEBIBYTE


def process_cost(command: Command, may_fail: bool = False) -> ProcessCost:
    # hyperfine starts the command, since a direct child's peak memory would start at this process's own.
    with tempfile.NamedTemporaryFile() as report, tempfile.NamedTemporaryFile("r") as output:
        options = [
            "--shell=none",
            "--runs=1",
            "--style=none",
            f"--export-json={report.name}",
            f"--output={output.name}",
        ]
        options += ["--ignore-failure"] if may_fail else []
        # hyperfine warns of each exit code that it ignores.
        stderr = subprocess.DEVNULL if may_fail else None
        subprocess.run(["hyperfine", *options, shlex.join(map(str, command))], check=True, stderr=stderr)
        (result,) = json.load(report)["results"]
        return ProcessCost(
            result["mean"], result["memory_usage_byte"][0], output.read(), result["user"] + result["system"]
        )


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
        """Times the query on stipule if the request has `root` and `caller`, and otherwise on DuckDB."""
        assert self._process.stdin
        assert self._process.stdout
        print(json.dumps({"sql": sql, **request}, default=str), file=self._process.stdin, flush=True)
        if not (line := self._process.stdout.readline()):
            raise SystemExit(f"the timer failed on: {sql}")
        return float(line)

    def answer(self, sql: str, **request: Path) -> pa.Table:
        self.seconds(sql, save=self._answer, **request)
        return pq.read_table(self._answer)


def require_equal(label: str, ours: pa.Table, theirs: pa.Table, tolerance: float = 0) -> None:
    """Compares row by row. `tolerance` is for a contender that rounds its quotients to fewer decimal places."""

    def same(left: object, right: object) -> bool:
        if isinstance(left, float | Decimal | int) and isinstance(right, float | Decimal | int):
            return math.isclose(left, right, rel_tol=1e-12, abs_tol=tolerance)
        return left == right

    if ours.num_rows == 0:
        raise SystemExit(f"{label}: the answer is empty, so it shows nothing")
    if ours.shape != theirs.shape:
        raise SystemExit(f"{label}: the answers have the shapes {ours.shape} and {theirs.shape}")
    for name, left, right in zip(ours.column_names, ours.columns, theirs.columns, strict=True):
        if not all(map(same, left.to_pylist(), right.to_pylist())):
            raise SystemExit(f"{label}: the answers differ in `{name}`")


def sql_string(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"
