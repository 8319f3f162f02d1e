"""`write --merge`."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import contract, rule

ITEMS = contract({"id": "int64", "shop": "utf8", "n": "int64"}, rule("positive", "assert", "row.n > 0", on_fail="drop"))
HEADER = "id,shop,n\n"
ALL = "FROM t ORDER BY id, shop"
START = [[1, "a", 10], [2, "a", 20], [3, "b", 30]]


@pytest.fixture
def items(ws):
    ws.write(ITEMS, ws.csv(HEADER + "1,a,10\n2,a,20\n"))
    ws.write("t", ws.csv(HEADER + "3,b,30\n"), "--append")
    return ws


def test_it_replaces_and_adds_and_leaves_other_files_alone(items):
    first, second = sorted(items.data_files(), key=lambda name: -items.read_data(name).num_rows)
    report = items.write("t", items.csv(HEADER + "2,c,21\n4,c,40\n"), "--merge", "ID", "--json").json
    assert (report["rows_written"], report["rows_replaced"], report["table"]["row_count"]) == (2, 1, 4)
    assert items.rows(ALL) == [[1, "a", 10], [2, "c", 21], [3, "b", 30], [4, "c", 40]]
    assert second in items.data_files()
    assert first not in items.data_files()
    line = next(each for each in reversed(items.audit()) if each["action"] == "write")
    assert (line["merge"], line["rows_replaced"], line["outcome"]) == (["id"], 1, {"kind": "written"})


def test_a_key_of_several_columns_matches_only_whole(items):
    assert "replaced 1 row\n" in items.write("t", items.csv(HEADER + "1,b,11\n3,b,33\n"), "--merge", "id,shop").out
    assert items.rows(ALL) == [[1, "a", 10], [1, "b", 11], [2, "a", 20], [3, "b", 33]]


def test_every_stored_row_with_the_key_goes_also_a_hidden_one(items):
    items.write("t", items.csv(HEADER + "1,x,-1\n1,y,5\n"), "--append", "--on-violation", "warn")
    assert items.write("t", items.csv(HEADER + "1,z,7\n"), "--merge", "id", "--json").json["rows_replaced"] == 3
    assert (items.validate()["row_count"], items.validate()["failures"]) == (3, {"positive": 0})


def test_the_violation_modes(items):
    rows, aside = items.csv(HEADER + "1,a,-1\n2,a,22\n"), items.inputs / "aside.parquet"
    items.refuses("write", "t", "--input", rows, "--merge", "id", says="positive (1 row)")
    items.write("t", rows, "--merge", "id", "--on-violation", "exclude", "--excluded", aside)
    assert items.rows(ALL) == [[1, "a", 10], [2, "a", 22], [3, "b", 30]]
    assert pq.read_table(aside)["id"].to_pylist() == [1]
    items.write("t", rows, "--merge", "id", "--on-violation", "warn")
    assert items.rows(ALL) == [[2, "a", 22], [3, "b", 30]]
    assert items.validate()["row_count"] == 3


@pytest.mark.parametrize(
    ("rows", "key", "says"),
    [
        ("7,a,1\n7,b,2\n8,a,1\n8,a,1\n", "id", "`7` is in 2 rows, and 1 other key too"),
        ("7,a,1\n7,a,2\n", "id,shop", "`7, a` is in 2 rows"),
        (",a,1\n", "id", "`id` is null in 1 row"),
        ("7,a,1\n", "idd", "did you mean `id`"),
        ("7,a,1\n", "id,id", "names `id` twice"),
        ("7,a,1\n", "id,", "no column ``"),
        ("7,a,1\n", "", "needs a column's name"),
    ],
)
def test_a_bad_key_writes_nothing(items, rows, key, says):
    items.fails("write", "t", "--input", items.csv(HEADER + rows), "--merge", key, says=says)
    assert "`7" not in items.audit_log.read_text()


def test_a_key_is_repeated_even_if_one_of_its_rows_is_set_aside(items):
    flags = ("--merge", "id", "--on-violation", "exclude", "--excluded", items.inputs / "aside.parquet")
    assert "is repeated" in items.write("t", items.csv(HEADER + "1,a,-1\n1,a,2\n"), *flags, code=2).err
    assert items.rows(ALL) == START


def test_it_does_not_go_with_append(items):
    items.fails("write", "t", "--input", items.csv(HEADER), "--merge", "id", "--append", says="excludes")


def test_no_rows_change_nothing_and_an_empty_table_takes_all(items):
    items.write("t", items.csv(HEADER), "--merge", "id")
    assert items.rows(ALL) == START
    items.write(ITEMS | {"contract": "u", "binding": {"parquet": "u/"}}, items.csv(HEADER + "1,a,1\n"), "--merge", "id")
    assert items.rows("FROM u") == [[1, "a", 1]]


@pytest.mark.parametrize("key", ["id", "id,shop"])
def test_partitions(ws, key):
    ws.write(ITEMS | {"binding": {"parquet": "data/t/", "partitioned_by": ["shop"]}}, ws.csv(HEADER + "1,a,1\n2,b,2\n"))
    ws.write("t", ws.csv(HEADER + "1,b,5\n2,b,6\n"), "--merge", key)
    assert ws.rows(ALL) == ([] if key == "id" else [[1, "a", 1]]) + [[1, "b", 5], [2, "b", 6]]
    assert any(path.startswith("shop=a/") for path in ws.data_files()) == (key != "id")
    assert key != "id" or not (ws.root / "data/t/shop=a").exists()


@pytest.mark.parametrize("keys", [[1.5, float("nan"), float("inf")], ["é", "", "a'b"], [b"\x00", b"\xff", b""]])
def test_keys_of_other_types(ws, keys):
    ws.write(contract({"n": "int64"}), ws.parquet({"k": keys, "n": [1, 2, 3]}))
    ws.write("t", ws.parquet({"k": keys[1:], "n": [20, 30]}), "--merge", "k")
    assert ws.column("FROM t ORDER BY n") == [1, 20, 30]


@pytest.mark.slow
def test_a_large_write_is_cut_into_files_so_that_a_merge_rewrites_one(ws):
    ids = pa.array(range(2_100_000))
    ws.write(contract({"id": "int64", "n": "int64"}), ws.parquet({"id": ids, "n": ids}, row_group_size=122_880))
    before = ws.data_files()
    assert len(before) == 3
    ws.write("t", ws.parquet({"id": [1_000_000, 1_900_000], "n": [-1, -2]}), "--merge", "id")
    assert set(before) - set(ws.data_files()) == {before[1]}
    assert ws.rows("SELECT count(*), count(DISTINCT id), count(*) FILTER (id != n) FROM t") == [[2_100_000] * 2 + [2]]
