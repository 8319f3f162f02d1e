"""The servers, from real clients on loopback."""

import json
import re
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import pyarrow as pa
from adbc_driver_flightsql import dbapi

import stipule
from bench.measure import Config, Figure, compare_times, time_call
from bench.orders import stored_files, workspace_root
from bench.python import COLUMNS, OWNER
from stipule.gateway import Gateway

CLIENTS = 8
REQUESTS = 200
SMALL = 'SELECT status, count(*) FROM "shop/orders" GROUP BY 1'

type RunQuery = Callable[[str], object]


class Server:
    def __init__(self, process: subprocess.Popen[str], token: str) -> None:
        assert process.stdout
        self.process, self._bearer = process, f"Bearer {token}"
        self._http, self._flight = re.findall(r"://(\S+)", process.stdout.readline())

    @contextmanager
    def flight(self) -> Iterator[RunQuery]:
        options = {"adbc.flight.sql.authorization_header": self._bearer}
        with dbapi.connect(f"grpc://{self._flight}", db_kwargs=options, autocommit=True) as connection:

            def run_query(sql: str) -> pa.Table:
                with connection.cursor() as cursor:
                    cursor.execute(sql)
                    return cursor.fetch_arrow_table()

            yield run_query

    @contextmanager
    def http(self) -> Iterator[RunQuery]:
        connection = HTTPConnection(self._http)

        def run_query(sql: str) -> object:
            headers = {"authorization": self._bearer, "content-type": "application/json"}
            connection.request("POST", "/query", json.dumps({"sql": sql}), headers)
            return json.load(connection.getresponse())["rows"]

        yield run_query
        connection.close()

    def mebibytes(self) -> float:
        return int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]) / 256


@contextmanager
def serving(root: Path) -> Iterator[Server]:
    command: list[str | Path] = ["stipule", "--root", root, "serve", "--port=0", "--flight-port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Server(process, Gateway(root).create_token(OWNER))
        finally:
            process.terminate()


def small_queries(server: Server, protocol: str) -> Figure:
    def client(_: int) -> list[float]:
        with server.http() if protocol == "HTTP" else server.flight() as run_query:
            return [time_call(partial(run_query, SMALL)) for _ in range(REQUESTS)]

    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(client, range(CLIENTS)))
        warm, started = server.mebibytes(), time.perf_counter()
        times = [elapsed for client_times in pool.map(client, range(CLIENTS)) for elapsed in client_times]
    rate, p99_ms = len(times) / (time.perf_counter() - started), 1000 * statistics.quantiles(times, n=100)[-1]
    measured = f"{rate:.0f} a second; p99 {p99_ms:.0f} ms; {warm:.0f} MiB, then {server.mebibytes():.0f}"
    return Figure(f"Small queries over {protocol}, {CLIENTS} clients", measured, "none", True)


def run(config: Config) -> list[Figure]:
    for rows in (config.rows, 100):
        stored_files(config, rows)
    root, sql = workspace_root(config, config.rows), f'SELECT {COLUMNS} FROM "shop/orders"'
    fetch = partial(stipule.Engine.open(root).query, sql, OWNER)
    with serving(root) as server, server.flight() as run_query:
        if run_query(sql) != fetch():
            raise SystemExit("streaming every row: the answers differ")
        contenders = partial(time_call, partial(run_query, sql)), partial(time_call, fetch)
        figures = [compare_times("Every row over Flight, against in process", *contenders, config.repeats, 1.5)]
    with serving(workspace_root(config, 100)) as server:
        return figures + [small_queries(server, protocol) for protocol in ("HTTP", "Flight")]
