"""Seeded random contracts, data and queries give the same rows as peQL 0.4.2, with stored calculations on and off.

The generator keeps to what both engines define alike. It leaves out what stipule adds or departs on (rules that err,
NaN, dates), and what that release lacks or gets wrong: whole-number literals beside doubles, `int()` of a decimal,
a macro in an assert, and a transform that reads no row and comes out null.
In that release any null decides the whole rule, as in stored format 1, so each contract is migrated from that format.
Set STIPULE_PEER_SEEDS to run more than the usual number.
"""

import os
import random
import re
from collections import Counter
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import peql
import pyarrow as pa
import pytest
import yaml

from support import Workspace, contract, rule
from support.nulls import contracts_as_format_1

pytestmark = pytest.mark.slow

SEEDS = range(int(os.environ.get("STIPULE_PEER_SEEDS", "30")))
WORDS = ["acme", "globex", "initech", "", "Ada", "ada@x.io", "a b@x.io", "254711223344", "é名前", "50%_", "o'b"]
TENANTS = WORDS[:3]
START = datetime(2029, 12, 25, tzinfo=UTC)
# Name to type in a contract, Arrow type, and a way to draw a value. Doubles are quarters, so that sums are exact.
COLUMNS = {
    "org": ("utf8", pa.string(), lambda rng: rng.choice(TENANTS)),
    "s": ("utf8", pa.string(), lambda rng: rng.choice(WORDS)),
    "i": ("int64", pa.int64(), lambda rng: rng.randint(-9, 9)),
    "j": ("int32", pa.int32(), lambda rng: rng.randint(0, 99)),
    "u": ("uint32", pa.uint32(), lambda rng: rng.randint(0, 9)),
    "x": ("float64", pa.float64(), lambda rng: rng.randint(-40, 40) / 4),
    "p": ("bool", pa.bool_(), lambda rng: rng.random() < 0.5),
    "fee": ("decimal(12,2)", pa.decimal128(12, 2), lambda rng: Decimal(rng.randint(-500, 2000)) / 100),
    "ts": ("timestamp", pa.timestamp("us", "UTC"), lambda rng: START + timedelta(seconds=rng.randrange(40 * 86400))),
    "tags": ("list<utf8>", pa.list_(pa.string()), lambda rng: rng.sample(WORDS, rng.randint(0, 3))),
}
# A grammar: `<name>` stands for one of that name's forms. The first list holds forms that do not recur.
CEL = {
    "bool": (
        ["row.p", "has(row.<column>)", "row.i <order> <number>", "row.j > 20", "row.s != <word>"],
        [
            *[
                "(<bool> && <bool>)",
                "(<bool> || <bool>)",
                "(<bool> || <bool>)",
                "!(<bool>)",
                "(<bool> ? <bool> : <bool>)",
            ],
            *[f"(<{kind}> <order> <{kind}>)" for kind in ("int", "uint", "double", "string", "decimal", "time")],
            *["(<int> in [1, 2, 3, -4])", "(<string> in [<word>, <word>])", "(<string> in row.tags)"],
            *["<string>.startsWith(<piece>)", "<string>.endsWith(<piece>)", "<string>.contains(<piece>)"],
            *["<string>.matches(<pattern>)", "is_email(<string>)", "is_msisdn(<string>)"],
            *["row.tags.exists(v, v.contains(<piece>))", "row.tags.all(v, size(v) <order> 4)"],
            "(row.ts - timestamp('2030-01-01T00:00:00Z') <order> duration('100h'))",
        ],
    ),
    "int": (
        ["row.i", "row.j", "<number>"],
        [
            *["(<int> + <int>)", "(<int> - <int>)", "(<int> * <number>)", "(<int> / 3)", "(<int> % 4)", "(-row.i)"],
            *[
                "size(<string>)",
                "size(row.tags)",
                "size(row.tags.filter(v, v != <word>))",
                "int(<double>)",
                "int(<uint>)",
            ],
            *["<time>.<getter>()", "(<bool> ? <int> : <int>)"],
        ],
    ),
    "uint": (["row.u", "4u"], ["(<uint> + <uint>)", "(<uint> % 3u)", "uint(row.j)"]),
    "double": (
        ["row.x", "row.x", "2.5", "0.25"],
        ["(<double> + <double>)", "(<double> - <double>)", "(<double> * 1.5)", "(<double> / 2.0)", "double(<int>)"],
    ),
    "string": (
        ["row.s", "row.s", "row.org", "<word>"],
        [
            *["(<string> + <string>)", "string(<int>)", "(<bool> ? <string> : <string>)"],
            *["hash_sha256(<string>)", "redact(<string>)", "partial(<string>, 2)"],
        ],
    ),
    "decimal": (["row.fee"], ["(<decimal> + 1.25)", "(<decimal> - row.fee * 2)", "(<bool> ? <decimal> : <decimal>)"]),
    "time": (["row.ts", "row.ts", "timestamp('2030-01-10T12:00:00+02:00')"], ["(<time> + duration('36h30m'))"]),
    "caller": (
        ["ctx.tenant == 'acme'", "'staff' in ctx.roles", "ctx.clearance > 1", "ctx.tier != 'gold'"],
        ["(<caller> || <caller>)", "(<caller> && <caller>)", "ctx.roles.exists(r, r.startsWith('a'))"],
    ),
    "admit": (["row.org == ctx.tenant", "row.i < ctx.clearance", "ctx.tenant in row.tags", "<bool>", "<bool>"], []),
    "column": (list(COLUMNS), []),
    "order": (["<", "<=", ">", ">=", "==", "!=", "!="], []),
    "number": (["0", "1", "3", "7", "(-2)"], []),
    "word": ([f'"{word}"' for word in WORDS], []),
    "piece": (["'a'", "'e'", "''", "'%'", "'_'", "'名'", "'*'"], []),
    "pattern": (["'^a'", "'e.$'", "r'\\d+'", "r'^\\w+$'", "'(?i)ADA|b'"], []),
    "getter": ([f"get{part}" for part in ("FullYear", "Month", "DayOfMonth", "DayOfYear", "DayOfWeek", "Hours")], []),
}
MACRO = r"\(v, "
TRANSFORMED = {"s": "string", "i": "int", "x": "double", "p": "bool", "fee": "decimal", "ts": "time"}
SQL = {
    "query": (
        [
            "SELECT id, <any>, i / 2 AS half, i % 3 AS rest, x * 2 AS twice FROM t WHERE <test>",
            "SELECT count(s) AS n, sum(i) AS total, min(ts) AS lo, max(s) AS hi, sum(fee) AS f FROM t WHERE <test>",
            "SELECT <any> AS k, count(*) AS n, sum(x) AS total, count(DISTINCT s) AS d FROM t GROUP BY 1",
            "SELECT DISTINCT <any> FROM t WHERE <test>",
            "SELECT id FROM t WHERE <test> ORDER BY <any> <direction>, id LIMIT 7",
            "SELECT a.id, b.id AS other FROM (SELECT * FROM t WHERE <test>) a <join> t b ON a.i = b.id",
            "SELECT id FROM t WHERE s IN (SELECT s FROM t WHERE <test>)",
            "WITH c AS (SELECT id, s FROM t WHERE <test>) SELECT s FROM c UNION ALL SELECT s FROM c WHERE id > 20",
            "SELECT id, row_number() OVER (PARTITION BY p ORDER BY <any> <direction>, id) AS place FROM t",
        ],
        [],
    ),
    "test": (
        [
            *["i <order> 2", "x <order> 1.5", "s <order> 'ada'", "fee <order> 5.25", "i BETWEEN -3 AND 30", "p"],
            *["<any> IS NULL", "<any> IS NOT NULL", "s LIKE '%a%'", "s IN ('acme', '***', '')", "length(s) > 3"],
            *["coalesce(i, 0) <order> 0", "ts <order> TIMESTAMPTZ '2030-01-15 00:00:00+00'"],
        ],
        ["(<test> OR <test>)", "(<test> AND <test>)", "NOT (<test>)"],
    ),
    "any": (list(TRANSFORMED), []),
    "order": (["<", "<=", ">", ">=", "<>"], []),
    "direction": (["ASC", "DESC"], []),
    "join": (["JOIN", "LEFT JOIN"], []),
}


def expand(rng, grammar, text, depth=3):
    def choose(found):
        leaves, branches = grammar[found[1]]
        recurs = branches and depth > 0 and rng.random() < 0.75
        return expand(rng, grammar, rng.choice(branches if recurs else leaves), depth - 1)

    return re.sub(r"<([a-z]+)>", choose, text)


def random_table(rng, first):
    ids = range(first, first + rng.randint(20, 60))
    table = {"id": pa.array(ids, pa.int64())}
    for name, (_, kind, draw) in COLUMNS.items():
        # peQL reads a null partition value back as text.
        nulls = 0 if name == "org" else rng.choice([0, 0.05, 0.2])
        table[name] = pa.array([None if rng.random() < nulls else draw(rng) for _ in ids], kind)
    return pa.table(table)


def random_contract(rng):
    def cel(text, without=None):
        while True:
            expr = expand(rng, CEL, text)
            if not (without and re.search(without, expr)):
                return expr

    rules = [rule("purpose", "decide", cel("ctx.purpose == 'work' || <caller>"))]
    for n in range(rng.randint(0, 2)):
        rules.append(rule(f"admit{n}", "admit", cel(rng.choice(["<caller> || <admit>", "<admit> || <admit>"]))))
    for n in range(rng.randint(1, 3)):
        on_fail = rng.choice(["drop", "report"])
        form = "<bool> || row.id % 3 != 0" if on_fail == "drop" else "<bool>"
        rules.append(rule(f"check{n}", "assert", cel(form, without=MACRO), on_fail=on_fail))
    for column in rng.sample(list(TRANSFORMED), rng.randint(1, 4)):
        form = rng.choice(
            ["<{0}>", "<{0}>", "<caller> ? row.{1} : <{0}>", "<caller> ? row.{1} : null", "row.j > 30 ? <{0}> : null"]
        )
        rules.append(rule(f"mask_{column}", "transform", cel(form.format(TRANSFORMED[column], column)), column=column))
    statistic = rng.choice(
        ["s.null_rate < 0.1", "i.distinct_count > 17", "j.max > 97", "assertions.check0.pass_rate > 0.7"]
    )
    rules.append(rule("quality", "guarantee", f"dataset.{statistic}", on_fail="annotate"))
    exposed = {"id": "int64"} | {
        name: kind for name, (kind, _, _) in COLUMNS.items() if name in TRANSFORMED or rng.random() < 0.5
    }
    binding = {"parquet": "data/t/", "partitioned_by": rng.choice([[], [], ["org"]])}
    return contract(exposed, *rules, binding=binding)


def random_caller(rng):
    return {
        "id": "ada",
        "purpose": rng.choice(["work", "work", "work", "ads"]),
        "tenant": rng.choice(TENANTS),
        "tier": rng.choice(["gold", "tin"]),
        "roles": rng.sample(["staff", "audit", "guest"], rng.randint(0, 2)),
        "clearance": rng.randint(0, 3),
    }


def rows_of(table, ordered):
    rows = [
        tuple(tuple(value) if isinstance(value, list) else value for value in row.values()) for row in table.to_pylist()
    ]
    return rows if ordered else Counter(rows)


def compare(ws, seed):
    """Checks one contract, and gives how many of its queries were refused, empty, or answered with rows."""
    rng = random.Random(seed)
    document = random_contract(rng)
    text = yaml.safe_dump(document, allow_unicode=True, width=1000)
    tables = [random_table(rng, first) for first in rng.choice([[0], [0, 100]])]
    peer = peql.Engine.open(ws.folder / "peer")
    peer.register(text, tables[0].schema)
    ws.register(document, ws.parquet(tables[0]))
    contracts_as_format_1(ws.root)
    for table in tables:
        peer.write("t", table, append=True)
        ws.write("t", ws.parquet(table), "--append", "--on-violation", "warn")
    ours, theirs = ws.validate(), peer.validate("t")
    for key in ("valid", "row_count", "failures", "guarantees"):
        assert ours[key] == theirs[key], text
    assert ours["stats"] == pytest.approx(theirs["stats"]), text

    tally = Counter()
    for sql in ["SELECT * FROM t"] * 2 + [expand(rng, SQL, "<query>") for _ in range(3)]:
        caller = random_caller(rng)
        flags = ["--caller", ws.document(caller)]
        try:
            expected = peer.query(sql, peql.Caller(**caller))
        except peql.Refused as refusal:
            ws.refuses("query", sql, *flags, says=str(refusal))
            tally["refused"] += 1
            continue
        for stored in ([], ["--no-stored"]):
            found = ws.table(sql, *flags, *stored)
            assert rows_of(found, "LIMIT" in sql) == rows_of(expected, "LIMIT" in sql), (
                f"{text}{caller} {stored}\n{sql}"
            )
            assert not expected.num_rows or found.column_names == expected.column_names
        tally["with rows" if expected.num_rows else "empty"] += 1
    return tally


def test_the_same_rows_as_peql(tmp_path, subtests):
    tally = Counter()
    for seed in SEEDS:
        with subtests.test(seed=seed):
            tally += compare(Workspace(tmp_path / str(seed)), seed)
    assert tally.total() == 5 * len(SEEDS)
    assert tally["with rows"] >= 0.7 * tally.total(), tally
    assert tally["refused"] > 0
