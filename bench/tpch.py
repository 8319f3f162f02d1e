"""The 22 TPC-H queries, with every table under a contract that has an admit, an assert and a mask."""

import json
import os
import statistics
import tarfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import peql
import pyarrow as pa
import pyarrow.parquet as pq

from bench.measure import Config, Figure, Timer, at_most, faster, median_seconds, output_of, require_equal, sql_string

CALLER = {"id": "analyst", "tenant": "partner", "purpose": "reporting", "tier": "5-LOW", "clearance": 6}


@dataclass(frozen=True)
class Rule:
    cel: str
    sql: str  # The equivalent hand-written SQL, for CALLER.


@dataclass(frozen=True)
class Rules:
    admit: Rule
    check: Rule
    masked: str
    mask: Rule


def hashed(column: str) -> tuple[str, Rule]:
    return column, Rule(f"hash_sha256(row.{column})", f"sha256({column})")


def redacted(column: str) -> tuple[str, Rule]:
    return column, Rule(f"redact(row.{column})", "'***'")


# Every admit hides rows. The asserts on lineitem, partsupp and part drop some too.
TABLES = {
    "lineitem": Rules(
        Rule("row.l_partkey > ctx.clearance * 1000", "l_partkey > 6000"),
        Rule("row.l_suppkey > 10", "l_suppkey > 10"),
        *redacted("l_comment"),
    ),
    "orders": Rules(
        Rule("row.o_orderpriority != ctx.tier", "o_orderpriority <> '5-LOW'"),
        Rule("row.o_orderstatus in ['F', 'O', 'P']", "o_orderstatus IN ('F', 'O', 'P')"),
        *hashed("o_clerk"),
    ),
    "customer": Rules(
        Rule("row.c_nationkey != ctx.clearance + 10", "c_nationkey <> 16"),
        Rule("size(row.c_phone) == 15", "length(c_phone) = 15"),
        *hashed("c_address"),
    ),
    "partsupp": Rules(
        Rule("row.ps_suppkey > ctx.clearance", "ps_suppkey > 6"),
        Rule("row.ps_availqty > 5", "ps_availqty > 5"),
        *redacted("ps_comment"),
    ),
    "part": Rules(
        Rule("row.p_size != ctx.clearance", "p_size <> 6"),
        Rule("row.p_size < 50", "p_size < 50"),
        *redacted("p_comment"),
    ),
    "supplier": Rules(
        Rule("row.s_suppkey > ctx.clearance", "s_suppkey > 6"),
        Rule("row.s_name.startsWith('Supplier')", "starts_with(s_name, 'Supplier')"),
        "s_phone",
        Rule("partial(row.s_phone, 4)", "'***' || right(s_phone, 4)"),
    ),
    "nation": Rules(
        Rule("row.n_nationkey != ctx.clearance + 10", "n_nationkey <> 16"),
        Rule("row.n_regionkey < 5", "n_regionkey < 5"),
        *redacted("n_comment"),
    ),
    "region": Rules(
        Rule("row.r_regionkey > ctx.clearance - 6", "r_regionkey > 0"),
        Rule("size(row.r_name) > 0", "length(r_name) > 0"),
        *redacted("r_comment"),
    ),
}


def queries() -> dict[str, str]:
    """Reads the queries from DuckDB's source package, which the build has fetched for its headers."""
    (package,) = (Path(os.environ["STIPULE_CACHE"]) / "downloads").glob("duckdb-*.tar.gz")
    texts = {}
    with tarfile.open(package) as archive:
        for member in archive:
            if "/extension/tpch/dbgen/queries/" in member.name and (text := archive.extractfile(member)):
                texts[Path(member.name).stem] = text.read().decode().strip().removesuffix(";")
    assert len(texts) == 22
    return dict(sorted(texts.items()))


def generate(config: Config) -> Path:
    folder = config.data / f"tpch-{config.scale}"
    if not folder.exists():
        staging = config.scratch / "generated"
        output_of(["tpchgen-cli", "parquet", f"--scale-factor={config.scale}", f"--output-dir={staging}"])
        staging.rename(folder)
    return folder


def type_name(arrow_type: pa.DataType) -> str:
    if pa.types.is_decimal(arrow_type):
        return f"decimal({arrow_type.precision},{arrow_type.scale})"
    return {"string": "utf8", "string_view": "utf8", "date32[day]": "date32"}.get(str(arrow_type), str(arrow_type))


def contract(name: str, rules: Rules, schema: pa.Schema) -> str:
    mask = f"'support' in ctx.roles ? row.{rules.masked} : {rules.mask.cel}"
    document = {
        "contract": name,
        "version": 1,
        "binding": {"parquet": f"store/{name}/"},
        "expose": [{"name": field.name, "type": type_name(field.type)} for field in schema],
        "rules": [
            {"id": "visible", "op": "admit", "expr": f"ctx.tenant == 'owner' || {rules.admit.cel}"},
            {"id": "sound", "op": "assert", "expr": rules.check.cel, "on_fail": "drop"},
            {"id": "mask", "op": "transform", "column": rules.masked, "expr": mask},
        ],
    }
    return json.dumps(document)


def load(config: Config, timer: Timer, root: Path, peer: peql.Engine) -> None:
    source = generate(config)
    for name, rules in TABLES.items():
        rows = source / f"{name}.parquet"
        table = pq.read_table(rows)
        table = table.cast(
            pa.schema((f.name, pa.string() if f.type == pa.string_view() else f.type) for f in table.schema)
        )
        document = root / f"{name}.json"
        document.write_text(contract(name, rules, table.schema))
        output_of(["stipule", "--root", root, "write", document, "--input", rows, "--on-violation", "warn"])
        peer.register(document.read_text(), table.schema)
        peer.write(name, table)
        columns = (
            f"{rules.mask.sql} AS {column}" if column == rules.masked else column for column in table.column_names
        )
        stored = root / "store" / name / "*.parquet"
        timer.seconds(
            f"CREATE VIEW {name} AS SELECT {', '.join(columns)} FROM read_parquet({sql_string(stored)}) "
            f"WHERE {rules.admit.sql} AND {rules.check.sql}"
        )


def run(config: Config) -> list[Figure]:
    root = config.scratch / "tpch"
    root.mkdir()
    caller = root / "caller.json"
    caller.write_text(json.dumps(CALLER))
    peer, peer_caller = peql.Engine.open(config.scratch / "tpch-peer"), peql.Caller(**CALLER)

    def on_peer(sql: str) -> float:
        started = time.perf_counter()
        peer.query(sql, peer_caller)
        return time.perf_counter() - started

    ratios_to_hand: dict[str, float] = {}
    speedups_on_peer: dict[str, float] = {}
    print("query  stipule  by hand  ratio     peql")
    with Timer(config.scratch) as timer:
        load(config, timer, root, peer)
        for name, sql in queries().items():
            answer = timer.answer(sql, root=root, caller=caller)
            require_equal(name, answer, timer.answer(sql))
            contenders = {
                "stipule": partial(timer.seconds, sql, root=root, caller=caller),
                "hand": partial(timer.seconds, sql),
            }
            try:
                require_equal(f"{name} on peql", answer, peer.query(sql, peer_caller), tolerance=1e-4)
                contenders["peql"] = partial(on_peer, sql)
            except (RuntimeError, PermissionError) as error:
                print(f"{name}: peql does not run it: {str(error)[:100]}")
            seconds = median_seconds(contenders, config.repeats)
            ratios_to_hand[name] = seconds["stipule"] / seconds["hand"]
            if "peql" in seconds:
                speedups_on_peer[name] = seconds["peql"] / seconds["stipule"]
            peer_time = f"{seconds['peql']:8.3f}s" if "peql" in seconds else ""
            print(f"{name:5} {seconds['stipule']:7.3f}s {seconds['hand']:7.3f}s {ratios_to_hand[name]:6.2f}{peer_time}")
    worst = max(ratios_to_hand, key=ratios_to_hand.__getitem__)
    mean = statistics.geometric_mean
    return [
        at_most("TPC-H, against hand-written SQL", mean(ratios_to_hand.values()), 1.05, "geometric mean of 22"),
        at_most("TPC-H, the worst query", ratios_to_hand[worst], 1.3, worst),
        faster(
            "TPC-H, against peql", mean(speedups_on_peer.values()), 1.5, f"geometric mean of {len(speedups_on_peer)}"
        ),
    ]
