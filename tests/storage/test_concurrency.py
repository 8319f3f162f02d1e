"""Processes that share a workspace lose nothing, and readers see whole writes only."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from support import TIMEOUT, contract, json_lines, rule

SIZE = 60
COLUMNS = {"batch": "int64", "n": "int64"}
BINDING = {"parquet": "data/t/", "partitioned_by": ["part"]}
BATCHES = contract(COLUMNS, rule("not_first", "assert", "row.n > 0", on_fail="drop"), binding=BINDING)
COUNTS = "SELECT batch, count(*) FROM t GROUP BY batch ORDER BY batch"


def batch(ws, number, size=SIZE):
    """Rows in three partitions, with one more that breaks a rule."""
    numbers = range(size + 1)
    return ws.parquet({"batch": [number] * len(numbers), "n": numbers, "part": [n % 3 for n in numbers]})


def writer(ws, number, *flags, target="t"):
    return partial(ws.write, target, batch(ws, number), "--on-violation", "warn", *flags)


def together(jobs, read=None):
    """Runs the jobs four at a time, and `read` over and over beside them."""
    with ThreadPoolExecutor(4) as pool:
        futures = [pool.submit(job) for job in jobs]
        while read and not all(future.done() for future in futures):
            read()
        return [future.result() for future in futures]


@pytest.mark.slow
def test_appends_all_land_and_each_is_seen_whole(ws):
    writer(ws, 0, target=BATCHES)()
    seen = set()

    def read():
        counts = dict(ws.rows(COUNTS))
        assert set(counts.values()) == {SIZE}
        assert seen <= counts.keys()
        seen.update(counts)

    together([writer(ws, i, "--append") for i in range(1, 17)], read)
    assert ws.rows(COUNTS) == [[i, SIZE] for i in range(17)]
    assert ws.envelope(COUNTS)["contracts"][0]["excluded"] == {"not_first": 17}
    verdict = ws.validate()
    assert (verdict["row_count"], "stray_files" in verdict) == (17 * (SIZE + 1), False)
    ws.run("audit", "verify")


@pytest.mark.slow
def test_overwrites_leave_one_whole_batch(ws):
    writer(ws, 0, target=BATCHES)()

    def read():
        assert [count for _, count in ws.rows(COUNTS)] == [SIZE]
        verdict = ws.validate()
        assert (verdict["row_count"], "stray_files" in verdict) == (SIZE + 1, False)

    together([writer(ws, i) for i in range(1, 17)], read)
    read()
    assert len(ws.data_files()) == 3


@pytest.mark.slow
def test_first_writes_race_to_make_the_workspace(ws):
    together([writer(ws, i, "--append", target=BATCHES) for i in range(8)])
    assert ws.rows(COUNTS) == [[i, SIZE] for i in range(8)]
    ws.run("audit", "verify")


@pytest.mark.slow
def test_two_contracts_append_to_one_binding(ws):
    for document in (BATCHES, contract(COLUMNS, name="u", binding=BINDING)):
        ws.register(document, batch(ws, 0))
    together([writer(ws, i, "--append", target="tu"[i % 2]) for i in range(8)])
    assert ws.rows("SELECT (SELECT count(*) FROM t), (SELECT count(*) FROM u)") == [[8 * SIZE, 8 * (SIZE + 1)]]


@pytest.mark.slow
def test_a_slow_reader_keeps_its_files_until_it_is_done(ws):
    size = 100_000
    ws.write(BATCHES, batch(ws, 0, size), "--on-violation", "warn")
    old = set(ws.data_files())
    with ws.start("query", "FROM t", "--json") as reader:
        first = reader.stdout.readline()
        writer(ws, 1)()
        assert old < set(ws.data_files())
        assert ws.rows(COUNTS) == [[1, SIZE]]
        rows = json_lines((first + reader.stdout.read()).decode())
        assert reader.wait(TIMEOUT) == 0
    assert sorted((row["batch"], row["n"]) for row in rows) == [(0, n + 1) for n in range(size)]
    assert old.isdisjoint(ws.data_files())


def test_no_publication_or_audit_line_is_lost(orders):
    tenants = [f"tenant{i:02}" for i in range(12)]
    commands = [
        args
        for name in tenants
        for args in (["publish", "sales/orders", "--to", name], ["query", "SELECT 1", "--id", name])
    ]
    together([partial(orders.run, *args) for args in commands])
    assert orders.run("list", "--json").json[0]["shared_with"] == tenants
    assert sorted(line["caller_id"] for line in orders.audit() if line["outcome"]["kind"] == "answered") == tenants
    assert orders.run("audit", "verify", "--json").json["entries"] == 4 + 3 * len(tenants)
