"""Partitioned bindings."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

from support import contract, rule

ODD_TEXT = [
    *["..", ".", "../../../escaped", "a/b", "a\\b", "/rooted", "_peql", "x.parquet", "k=v", "%2F", "100%", "a+b"],
    *["", " ", "line\nbreak", "nul\0byte", "名前", "*", "[a]", "?", "o'brien", "007", "7", "east", "East"],
    *[None, "NULL", "null", "__HIVE_DEFAULT_PARTITION__"],
]


def partitioned(kind, *rules, by=("key",)):
    return contract({"id": "int64", "key": kind}, *rules, binding={"parquet": "data/t/", "partitioned_by": list(by)})


def folders(ws):
    return [path.rsplit("/", 1)[0] for path in ws.data_files()]


def test_layout_append_and_overwrite(ws):
    rows = ws.csv("id,key,year\n1,east,2030\n2,west,2030\n3,east,2031\n4,east,2030\n")
    assert ws.write(partitioned("utf8", by=["year", "key"]), rows).out == "wrote 4 rows to t (3 files): valid\n"
    assert folders(ws) == ["year=2030/key=east", "year=2030/key=west", "year=2031/key=east"]
    assert pq.read_schema(ws.root / "data/t" / ws.data_files()[0]).names == ["id"]
    assert {file["path"]: file["rows"] for file in ws.manifest()["files"]} == dict(
        zip(ws.data_files(), [2, 1, 1], strict=True)
    )
    ws.write("t", ws.csv("id,key,year\n5,west,2030\n"), "--append")
    assert ws.rows("FROM t ORDER BY id") == [[1, "east"], [2, "west"], [3, "east"], [4, "east"], [5, "west"]]
    ws.write("t", ws.csv("id,key,year\n6,north,2031\n"))
    assert folders(ws) == ["year=2031/key=north"]
    assert not (ws.root / "data/t/year=2030").exists()


@pytest.mark.slow
def test_odd_text_stays_in_its_folder_and_comes_back(ws):
    expected = [[i, key] for i, key in enumerate(ODD_TEXT)]
    ws.write(partitioned("utf8"), ws.parquet({"id": range(len(ODD_TEXT)), "key": ODD_TEXT}))
    assert len(set(folders(ws))) == len(ODD_TEXT)
    assert all(folder.startswith("key=") and "/" not in folder for folder in folders(ws))
    places = ("inputs/", "workspace/_peql/", "workspace/data/t/", "workspace/warehouse/data/t/")
    assert all(path.startswith(places) for path in ws.snapshot())
    assert ws.rows("FROM t ORDER BY id") == expected
    assert ws.validate()["row_count"] == len(ODD_TEXT)
    assert ws.rows("FROM t ORDER BY id") == expected
    for key in ["NULL", "", "%2F", "7", "__HIVE_DEFAULT_PARTITION__"]:
        assert ws.column(f"SELECT id FROM t WHERE key = '{key}'") == [ODD_TEXT.index(key)]
    assert ws.column("SELECT id FROM t WHERE key IS NULL") == [ODD_TEXT.index(None)]


def test_another_tool_reads_the_same_values(ws):
    table = pa.table({"id": range(5), "key": ["a/b", "名 前", None, "k=v", "100%"]})
    ws.write(partitioned("utf8"), ws.parquet(table))
    assert ds.dataset(ws.root / "data/t", partitioning="hive").to_table().sort_by("id") == table


def test_a_column_name_cannot_leave_the_folder_either(ws):
    document = contract({"id": "int64", "../up": "utf8"}, binding={"parquet": "data/t/", "partitioned_by": ["../up"]})
    ws.write(document, ws.csv("id,../up\n1,a\n"))
    assert folders(ws) == ["..%2Fup=a"]
    assert ws.validate()["row_count"] == 1
    assert ws.rows("FROM t") == [[1, "a"]]


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        ("int64", [-(2**63), 0, None]),
        ("bool", [True, False, None]),
        ("date", [date(2030, 1, 31), date(1969, 12, 31), None]),
        ("timestamp", [datetime(2030, 1, 31, 9, 0, 0, 5, UTC), None]),
        ("decimal(4,2)", [Decimal("-0.50"), Decimal("12.00"), None]),
        ("float64", [0.1, 1e300, None]),
    ],
)
@pytest.mark.slow
def test_keys_keep_their_type(ws, kind, keys):
    table = pa.table({"id": range(len(keys)), "key": keys})
    ws.write(partitioned(kind), ws.parquet(table))
    assert ws.table("FROM t ORDER BY id") == table
    ws.validate()
    assert ws.table("FROM t ORDER BY id") == table


def test_rules_on_a_key_prune_files(ws):
    rules = [
        rule("own", "admit", "row.key == ctx.tenant"),
        rule("keyed", "assert", "size(row.key) > 0", on_fail="drop"),
        rule("mask", "transform", "partial(row.key, 1)", column="key"),
    ]
    ws.write(partitioned("utf8", *rules), ws.csv("id,key\n1,east\n2,west\n3,\n4,north\n"), "--on-violation", "warn")
    for flags in ([], ["--no-stored"]):
        assert ws.rows("FROM t", "--tenant", "west", *flags) == [[2, "***t"]]
        assert ws.rows("FROM t WHERE key = 'west'", "--tenant", "west", *flags) == []
        assert ws.rows("FROM t", "--tenant", "south", *flags) == []
    assert ws.envelope("FROM t", "--tenant", "west")["scan"]["files_pruned"] == 3


def test_the_files_need_one_column_of_their_own(ws):
    document = contract({"key": "utf8"}, binding={"parquet": "data/t/", "partitioned_by": ["key"]})
    ws.fails("write", ws.document(document), "--input", ws.csv("key\na\n"), says="must stay out of `partitioned_by`")


def test_a_key_too_long_for_a_folder(ws):
    ws.write(partitioned("utf8"), ws.csv(f"id,key\n1,{'k' * 251}\n"))
    ws.fails("write", "t", "--input", ws.csv(f"id,key\n2,a\n3,{'k' * 252}\n"), says=["`key`", "255 bytes"])


def test_a_write_does_not_follow_a_link_out_of_the_binding(ws):
    ws.write(partitioned("utf8"), ws.csv("id,key\n1,a\n"))
    (ws.root / "data/t/key=b").symlink_to(ws.inputs)
    ws.fails("write", "t", "--append", "--input", ws.csv("id,key\n2,b\n"), says=["key=b", "link"])
