"""How CPU time grows with the contracts, appends, budget holders and partitions that a workspace has."""

import hashlib
import json
import shutil
import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import duckdb

import stipule
from bench.maintenance import NAME, append_command, load_command, stipule_command
from bench.measure import (
    Command,
    Config,
    Figure,
    ProcessCost,
    at_most,
    median_seconds,
    output_of,
    peak_mebibytes,
    process_cost,
    sample_interleaved,
    sql_string,
)
from bench.orders import generate
from bench.privacy import SHAPED, write_json
from bench.runaway import worker_pids
from bench.serving import SMALL, serving

ROWS_IN_APPEND = 100
SERVED_QUERIES = 100
MEMORY_LIMIT_MIB = 512
PARTITIONED_ROWS = 1_000_000


def cpu_of(command: Command) -> float:
    return process_cost(command).cpu_seconds


def cpu_so_far(server_pid: int) -> float:
    """Of the server and its workers, whose threads may have ended."""
    # This is how Linux names the clock of a process's CPU time.
    return sum(time.clock_gettime((~pid << 3) | 2) for pid in (server_pid, *worker_pids(server_pid)))


@contextmanager
def served_cpu(root: Path, sql: str, rows: int) -> Iterator[Callable[[], float]]:
    """Gives a function that measures the owner's query, over HTTP."""
    with serving(root) as server, server.http() as run_query:

        def measure() -> float:
            before = cpu_so_far(server.process.pid)
            for _ in range(SERVED_QUERIES):
                answer = run_query(sql)
                if not isinstance(answer, list) or len(answer) != rows:
                    raise SystemExit(f"`{sql}` gave {answer}")
            return (cpu_so_far(server.process.pid) - before) / SERVED_QUERIES

        measure()
        yield measure


def growth(label: str, sides: Mapping[int, Callable[[], float]], repeats: int, limit: float) -> Figure:
    small, large = median_seconds({str(size): each for size, each in sides.items()}, repeats).values()
    label = label.format(*reversed(list(sides)))
    return at_most(label, large / small, limit, f"{1000 * large:.1f} ms, {1000 * small:.1f} ms")


def served_growth(label: str, roots: Mapping[int, Path], query: tuple[str, int], repeats: int, limit: float) -> Figure:
    with ExitStack() as servers:
        sides = {size: servers.enter_context(served_cpu(root, *query)) for size, root in roots.items()}
        return growth(label, sides, repeats, limit)


def few_orders(config: Config) -> Path:
    return generate(config, ROWS_IN_APPEND) / "orders.parquet"


def contracts(config: Config) -> list[Figure]:
    """Each of the other contracts has an owner and a folder of its own."""
    roots = {count: config.scratch / f"contracts-{count}" for count in (10, 5000)}
    for count, root in roots.items():
        definitions = config.scratch / f"definitions-{count}"
        definitions.mkdir()
        for number in range(1, count):
            name = f"table{number}"
            document = {"contract": name, "version": 1, "owner": f"tenant{number}"}
            document |= {"binding": {"parquet": f"store/{name}/"}, "expose": [{"name": "id", "type": "int64"}]}
            write_json(definitions / f"{name}.json", document)
            (root / "store" / name).mkdir(parents=True)
        output_of(stipule_command(root, "apply", definitions, "--yes"))
        output_of(load_command(root, few_orders(config)))
    served = served_growth("An owner's served query, {:,} contracts against {}", roots, (SMALL, 4), config.repeats, 1.5)
    appends = {count: partial(cpu_of, append_command(root, few_orders(config))) for count, root in roots.items()}
    return [served, growth("An append, {:,} contracts against {}", appends, 2 * config.repeats, 1.5)]


def history(config: Config) -> list[Figure]:
    """Each timed append is undone by a restore, so that every one is the 20th or the 2,000th."""
    roots = {count: config.scratch / f"appends-{count}" for count in (20, 2000)}
    orders = duckdb.read_parquet(str(few_orders(config)))
    for count, root in roots.items():
        output_of(load_command(root, few_orders(config)))
        engine = stipule.Engine.open(root)
        for number in range(1, count):
            rows = orders.select(f"* REPLACE (order_id + {number * ROWS_IN_APPEND} AS order_id)")
            engine.write(NAME, rows.to_arrow_table(), append=True)

    def timed_append(root: Path) -> float:
        seconds = cpu_of(append_command(root, few_orders(config)))
        output_of(stipule_command(root, "restore", NAME))
        return seconds

    sql = f'SELECT * FROM "{NAME}" WHERE order_id = {10 * ROWS_IN_APPEND}'
    query = ["query", sql, "--tenant", "shop", "--purpose", "reporting"]
    appends = {count: partial(timed_append, root) for count, root in roots.items()}
    queries = {count: partial(cpu_of, stipule_command(root, *query)) for count, root in roots.items()}
    return [
        growth("Append number {:,}, against number {}", appends, 2 * config.repeats, 2),
        growth("A point query after {:,} appends, against {}", queries, 2 * config.repeats, 5),
        served_growth("The same, served", roots, (sql, 1), config.repeats, 5),
    ]


def write_ledger(root: Path, holders: int) -> None:
    """In format 1, which the first charge migrates."""
    spent = {f"sales\x1fshop/analyst{number}": 1.0 for number in range(holders)}
    body = json.dumps({"format": 1, "limits": {"sales": 1e6}, "spent": spent}, indent=2).removesuffix("\n}")
    checksum = hashlib.sha256(body.encode()).hexdigest()
    (root / "_peql" / "budgets.json").write_text(f'{body},\n  "checksum": "{checksum}"\n}}\n')


def budgets(config: Config) -> list[Figure]:
    roots = {holders: config.scratch / f"budgets-{holders}" for holders in (1000, 100_000)}
    shaped = write_json(config.scratch / "shaped.json", SHAPED)
    for holders, root in roots.items():
        output_of(load_command(root, few_orders(config)))
        output_of(stipule_command(root, "register", shaped, "--schema", few_orders(config)))
        write_ledger(root, holders)
    query = ("SELECT sum(amount) FROM shaped", 1)
    figure = served_growth("A noised query, {:,} budget holders against {:,}", roots, query, config.repeats, 2)
    for holders, root in roots.items():
        if len(stipule.Engine.open(root).budgets()[0]["callers"]) != holders + 1:
            raise SystemExit("the ledger has lost some of its holders")
    return [figure]


def partitions(config: Config) -> list[Figure]:
    """The same rows go to either number of partitions, in no order."""
    source, root = generate(config, PARTITIONED_ROWS) / "orders.parquet", config.scratch / "partitioned"
    document = {"contract": "parts", "version": 1, "binding": {"parquet": "parts/", "partitioned_by": ["shard"]}}
    contract = write_json(config.scratch / "parts.json", document | {"expose": [{"name": "order_id", "type": "int64"}]})

    def cost(count: int) -> ProcessCost:
        rows = config.scratch / f"sharded-{count}.parquet"
        if not rows.exists():
            duckdb.sql(f"SELECT *, customer_id % {count} AS shard FROM {sql_string(source)}").write_parquet(str(rows))
        shutil.rmtree(root, ignore_errors=True)
        limit = f"--memory-limit={MEMORY_LIMIT_MIB}MiB"
        measured = process_cost(stipule_command(root, limit, "write", contract, "--input", rows))
        if len(list(root.glob("parts/shard=*"))) != count:
            raise SystemExit(f"the write did not make {count} partitions")
        return measured

    costs = sample_interleaved({str(count): partial(cost, count) for count in (1000, 10_000)}, config.repeats)
    few, many = (statistics.median(each.cpu_seconds for each in samples) for samples in costs.values())
    peak = peak_mebibytes(costs["10000"])
    return [
        at_most("Writing 10,000 partitions, against 1,000", many / few, 12, f"{many:.2f} s, {few:.2f} s"),
        Figure("Its peak memory", f"{peak:.0f} MiB", f"within {MEMORY_LIMIT_MIB} MiB", peak <= MEMORY_LIMIT_MIB),
    ]
