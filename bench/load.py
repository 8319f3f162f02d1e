"""Suppliers' queries under pgbench, against PostgreSQL with the same rules as row security."""

import os
import re
import statistics
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import duckdb
import pyarrow.parquet as pq

import stipule
from bench.maintenance import NAME, SUPPLIER, load_command, stipule_command
from bench.measure import Config, Figure, output_of, sample_interleaved, sql_string
from bench.orders import generate
from bench.postgres import SETTINGS, fetch, require_same
from bench.postgres_server import HOST, Login, copy_rows, create_reader, running_postgres
from bench.serving import CLIENTS, serving
from stipule.gateway import Gateway

SUPPLIERS = [f"supplier-{number}" for number in range(100)]
KEYS_OF_A_SUPPLIER = 1024
TOTALS = "SELECT status, count(*), sum(amount) FROM shop.orders WHERE amount > {} GROUP BY status ORDER BY status"
ONE_ORDER = "SELECT * FROM shop.orders WHERE order_id = {}"
# PostgreSQL holds the asserts as constraints, which cost its queries nothing.
SCHEMA = """
CREATE SCHEMA stored;
CREATE SCHEMA shop;
CREATE TABLE stored.orders (
    order_id bigint, customer_id bigint, supplier_id text, amount bigint CHECK (amount > 0),
    status text CHECK (status IN ('open', 'paid', 'shipped', 'returned')), ordered_on date, email text, reference text);
CREATE POLICY own_orders ON stored.orders USING (supplier_id = current_user::text COLLATE "default");
CREATE VIEW shop.orders WITH (security_invoker) AS
SELECT order_id, customer_id, amount, status, ordered_on, encode(sha256(convert_to(email, 'UTF8')), 'hex') AS email
FROM stored.orders"""


@dataclass(frozen=True)
class Workload:
    sql: str
    # Gives pgbench's expression for a supplier's constant, and one of its values.
    constant: Callable[[str], tuple[str, int]]
    queries_in_turn: int  # By each client.


def any_of(values: Sequence[int], first: int = 0) -> str:
    """pgbench has no arrays, so this searches for the value at `:pick`."""
    if len(values) == 1:
        return str(values[0])
    half = len(values) // 2
    low, high = any_of(values[:half], first), any_of(values[half:], first + half)
    return f"CASE WHEN :pick < {first + half} THEN {low} ELSE {high} END"


def own_keys(source: Path) -> Callable[[str], tuple[str, int]]:
    keys = dict(
        duckdb.sql(
            f"SELECT supplier_id, min_by(order_id, hash(order_id), {KEYS_OF_A_SUPPLIER}) FROM {sql_string(source)} "
            "GROUP BY ALL"
        ).fetchall()
    )
    return lambda supplier: (any_of(keys[supplier]), keys[supplier][0])


def load_postgres(owner: Login, source: Path) -> dict[str, Login]:
    with owner.connect() as connection:
        connection.execute(SCHEMA)
        for rows in pq.ParquetFile(source).iter_batches():
            copy_rows(connection, "stored.orders", rows)
        connection.execute("ALTER TABLE stored.orders ADD PRIMARY KEY (order_id), ENABLE ROW LEVEL SECURITY")
        connection.execute("CREATE INDEX by_supplier ON stored.orders (supplier_id)")
        connection.execute("VACUUM (FREEZE, ANALYZE)")
    return {supplier: create_reader(owner, supplier) for supplier in SUPPLIERS}


def pgbench(login: Login, script: Path, *length: str) -> tuple[int, float]:
    """Gives the queries that were answered, and their seconds without the time to connect."""
    command = ["pgbench", "--no-vacuum", f"--client={CLIENTS}", f"--file={script}", *length]
    command += [f"--host={HOST}", f"--port={login.port}", f"--username={login.user}", login.database]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PGPASSWORD": login.password})
    found = re.search(r"actually processed: (\d+).*failed transactions: 0 .*tps = ([\d.]+)", done.stdout, re.DOTALL)
    if done.returncode or not found:
        raise SystemExit(f"pgbench failed:\n{done.stdout}{done.stderr}")
    return int(found[1]), int(found[1]) / float(found[2])


class Contest:
    def __init__(self, config: Config, ours: dict[str, Login], theirs: dict[str, Login]) -> None:
        self._config, self._servers = config, {"stipule": ours, "postgres": theirs}

    def _rate(self, work: Workload, logins: dict[str, Login], suppliers: list[str], length: str) -> float:
        script, runs = self._config.scratch / "script.sql", []
        for supplier in suppliers:
            settings = f"\\set pick random(0, {KEYS_OF_A_SUPPLIER - 1})\n\\set constant {work.constant(supplier)[0]}\n"
            script.write_text(f"{settings}{work.sql.format(':constant')};\n")
            runs.append(pgbench(logins[supplier], script, length))
        return sum(queries for queries, _ in runs) / sum(seconds for _, seconds in runs)

    def _rates(self, work: Workload, suppliers: list[str], length: str, repeats: int) -> list[float]:
        contenders = {name: partial(self._rate, work, each, suppliers, length) for name, each in self._servers.items()}
        rates = [statistics.median(samples) for samples in sample_interleaved(contenders, repeats).values()]
        for supplier in suppliers[::20]:
            sql = work.sql.format(work.constant(supplier)[1])
            ours, theirs = (logins[supplier] for logins in self._servers.values())
            with ours.connect() as our_connection, theirs.connect() as their_connection:
                require_same(sql, fetch(our_connection, sql), fetch(their_connection, sql))
        return rates

    def compare(self, label: str, work: Workload, min_ratio: float) -> list[Figure]:
        def figure(name: str, rates: list[float], least: float | None) -> Figure:
            ours, theirs = rates
            measured = f"{ours / theirs:.2f}x the rate ({ours:,.0f} a second, {theirs:,.0f})"
            print(f"{name}: {measured}", flush=True)
            return Figure(name, measured, f"at least {least}x" if least else "none", ours / theirs >= (least or 0))

        self._rates(work, [SUPPLIER], "--time=2", 1)
        alone = figure(label, self._rates(work, [SUPPLIER], "--time=2", self._config.repeats), min_ratio)
        turn = f"--transactions={work.queries_in_turn}"
        first = figure("  100 suppliers in turn, their first turns", self._rates(work, SUPPLIERS, turn, 1), None)
        return [alone, first, figure("  Their second turns", self._rates(work, SUPPLIERS, turn, 1), None)]


def run(config: Config) -> list[Figure]:
    source, root = generate(config, config.rows * 3 // 10) / "orders.parquet", config.scratch / "load"
    output_of(load_command(root, source))
    output_of(stipule_command(root, "publish", NAME, "--to", "public"))
    gateway = Gateway(root)
    tokens = {each: gateway.create_token(stipule.Caller("analyst", "reporting", each)) for each in SUPPLIERS}
    totals = Workload(TOTALS, lambda _: ("random(0, 10000)", 5000), 4)
    one_order = Workload(ONE_ORDER, own_keys(source), 25)
    with running_postgres(config.scratch / "load-postgres", SETTINGS) as owner, serving(root, "--pg-port=0") as server:
        ours = {supplier: Login(server.pg_port, token) for supplier, token in tokens.items()}
        contest = Contest(config, ours, load_postgres(owner, source))
        figures = contest.compare("A supplier's totals, against PostgreSQL", totals, 5)
        figures += contest.compare("One order by its key, against PostgreSQL", one_order, 0.15)
        output_of(stipule_command(root, "compact", NAME))
        with owner.connect() as connection:
            connection.execute("CLUSTER stored.orders USING by_supplier")
            connection.execute("VACUUM (FREEZE, ANALYZE)")
        return figures + contest.compare("The totals after CLUSTER and compact", totals, 3)
