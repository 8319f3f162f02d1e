"""`compact`, and what `list` says of it."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from support import contract, rule

COLUMNS = {"id": "int64", "shop": "utf8", "note": "utf8"}
OWN = rule("own", "admit", "ctx.tenant == 'all' || row.shop == ctx.tenant")
MASK = rule("mask", "transform", "hash_sha256(row.note)", column="note")
ALL = ("FROM t ORDER BY id", "--tenant", "all")


def rows(ws, first, end, shops=3):
    ids = pa.array(range(first, end))
    shop = pc.cast(pc.subtract(ids, pc.multiply(pc.divide(ids, shops), shops)), pa.string())
    return ws.parquet({"id": ids, "shop": shop, "note": pc.cast(ids, pa.string())}, row_group_size=122_880)


def advice(ws):
    return {each["name"]: each.get("compaction", []) for each in ws.run("list", "--json").json}


def stored(ws):
    return pa.concat_tables(ws.read_data(each["path"]) for each in ws.manifest()["files"])


@pytest.mark.slow
def test_small_files_are_merged_and_clustered_once(ws):
    ws.write(contract(COLUMNS, OWN, MASK), rows(ws, 0, 4))
    assert advice(ws) == {"t": []}
    for first in (4, 8):
        ws.write("t", rows(ws, first, first + 4), "--append")
    assert ws.run("list").out.endswith("  (compact would help: 3 small files)\n")
    before, written = ws.rows(*ALL), ws.manifest()["written_at"]

    assert ws.run("compact", "t").out == "compacted t: 12 rows from 3 files into 1, clustered by shop\n"
    assert stored(ws)["id"].to_pylist() == [0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11]
    assert (ws.rows(*ALL), ws.manifest()["written_at"], advice(ws)) == (before, written, {"t": []})
    assert [line["outcome"]["kind"] for line in ws.audit() if line["action"] == "compact"] == ["started", "compacted"]
    files = ws.snapshot()
    assert ws.run("compact", "t").out == "t is already in shape\n"
    assert ws.snapshot() == files


def test_with_no_admit_rule_rows_keep_their_order(ws):
    ws.write(contract(COLUMNS), rows(ws, 5, 9))
    ws.write("t", rows(ws, 0, 5), "--append")
    ws.run("compact", "t")
    assert (len(ws.data_files()), stored(ws)["id"].to_pylist()) == (1, [5, 6, 7, 8, 0, 1, 2, 3, 4])


@pytest.mark.parametrize(
    ("expr", "columns"),
    [
        ("row.id <= ctx.clearance && row.shop == ctx.tenant", ["shop", "id"]),
        ("row.shop in ctx.roles || row.note == 'public'", ["shop"]),
        ("ctx.roles.exists(r, r == row.note)", ["note"]),
        ("ctx.tier == 'x' ? true : row.shop.lowerAscii() == ctx.tenant", ["shop"]),
        ("row.id > 0 && ctx.tier == 'x'", []),
    ],
)
def test_the_columns_that_it_clusters_by(ws, expr, columns):
    ws.write(contract(COLUMNS, rule("own", "admit", expr)), rows(ws, 0, 4))
    assert ws.run("compact", "t", "--json").json["clustered_by"] == columns


@pytest.mark.slow
def test_a_tenant_reads_only_its_own_row_groups_and_a_sort_spills(ws):
    ws.write(contract(COLUMNS, OWN, MASK), rows(ws, 0, 2_000_000, shops=20))
    assert advice(ws) == {"t": ["2000000 rows not clustered by shop"]}
    sql = ("SELECT count(*), sum(id) FROM t", "--tenant", "7")
    before, scan = ws.rows(*sql), ws.envelope(*sql)["scan"]
    ws.run("--memory-limit", "200MB", "compact", "t")
    assert ws.rows(*sql) == before
    assert ws.envelope(*sql)["scan"]["bytes_read"] < scan["bytes_read"] / 8

    def shops_by_group():
        footers = [pq.read_metadata(ws.root / "data/t" / name) for name in ws.data_files()]
        bounds = [each.row_group(i).column(1).statistics for each in footers for i in range(each.num_row_groups)]
        return sorted((each.min, each.max) for each in bounds)

    assert shops_by_group() == sorted((str(shop), str(shop)) for shop in range(20))
    ws.run("delete", "t", "--where", "row.id < 100")
    assert shops_by_group() == sorted((str(shop), str(shop)) for shop in range(20))
    assert ws.run("compact", "t", "--json").json["files_rewritten"] == 0
    ws.write("t", rows(ws, 0, 100), "--append")
    assert ws.run("compact", "t", "--json").json["rows_rewritten"] == 100


@pytest.mark.slow
def test_flags_and_masks_are_refreshed_for_every_contract_on_the_binding(ws):
    sample = ws.parquet({"id": [2, 1], "note": ["x", "y"]}, "data/t/shop=a/found.parquet")
    ws.register(contract(COLUMNS, MASK), sample, "--type", "shop=utf8")
    own = rule("in_a", "assert", "row.shop == 'a' && row.id > 1", on_fail="drop")
    ws.register(contract(COLUMNS, own, name="u"), sample, "--type", "shop=utf8")
    assert advice(ws)["u"] == ["1 file without the current flags and masks"]
    before = ws.rows("FROM t"), ws.rows("FROM u")
    ws.run("compact", "t")
    assert (ws.rows("FROM t"), ws.rows("FROM u")) == before
    assert before[1] == [[2, "a", "x"]]
    assert [each["flags_materialised"] for each in ws.envelope("FROM t, u")["contracts"]] == [True, True]
    assert advice(ws) == {"t": [], "u": []}


def test_a_parent_is_clustered_for_its_children(ws):
    sample = rows(ws, 0, 6)
    ws.write(contract(COLUMNS), sample)
    ws.register({"contract": "child", "version": 1, "inherits": "t", "rules": [OWN]}, sample)
    assert ws.run("compact", "t", "--json").json["clustered_by"] == ["shop"]
    assert ws.run("compact", "child", "--json").json["files_rewritten"] == 0


def test_partitions_stay_apart_and_need_no_sorting(ws):
    ws.write(contract(COLUMNS, OWN, binding={"parquet": "data/t/", "partitioned_by": ["shop"]}), rows(ws, 0, 6))
    ws.write("t", rows(ws, 6, 7), "--append")
    before = ws.rows(*ALL)
    assert ws.run("compact", "t", "--json").json["files_rewritten"] == 2
    assert ([name.split("/")[0] for name in ws.data_files()], ws.rows(*ALL)) == (["shop=0", "shop=1", "shop=2"], before)


def test_files_that_disagree_on_a_column_are_left_as_they_are(ws):
    ws.parquet({"id": [1], "other": ["x"]}, "data/t/a.parquet")
    ws.parquet({"id": [2], "other": [1.5]}, "data/t/b.parquet")
    ws.register(contract({"id": "int64"}), ws.csv("id\n1\n"))
    ws.validate()
    assert ws.run("compact", "t", "--json").json["files_rewritten"] == 0
    assert ws.data_files() == ["a.parquet", "b.parquet"]


@pytest.mark.slow
def test_wide_rows_need_no_flag(ws):
    count = 300_000
    note = pc.binary_join_element_wise(pc.cast(pa.array(range(count)), pa.string()), "x" * 1500, "")
    ws.write(contract(COLUMNS, OWN), ws.parquet({"id": range(count), "shop": ["b", "a"] * (count // 2), "note": note}))
    assert ws.run("compact", "t", "--json").json["rows_rewritten"] == count
