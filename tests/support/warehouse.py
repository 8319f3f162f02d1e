"""A table with a column of each of a warehouse's types, and a contract that reads and masks each."""

from datetime import datetime, time
from decimal import Decimal
from uuid import UUID

import pyarrow as pa

from support import contract, rule

IDS = [UUID(f"{digit * 8}-0000-7000-8000-00000000000{digit}") for digit in "1af"]
LARGEST = Decimal("9" * 29 + "." + "9" * 9)
ADDRESS = pa.struct({"street": pa.string(), "city": pa.string(), "pin": pa.int64()})
ITEM = pa.struct({"sku": pa.string(), "cost": pa.decimal128(38, 9)})

TYPES = {
    "id": "int64",
    "amount": "decimal(38,9)",
    "key": "uuid",
    "opens": "time",
    "extra": "json",
    "local": "timestamp_ntz",
    "ship": "struct<street: utf8, city: utf8, pin: int64>",
    "labels": "map<utf8, int64>",
    "items": "list<struct<sku: utf8, cost: decimal(38,9)>>",
}


def rows():
    return pa.table(
        {
            "id": [1, 2, 3],
            "amount": pa.array([Decimal("0.000000001"), LARGEST, None], pa.decimal128(38, 9)),
            "key": pa.array([each.bytes for each in IDS], pa.uuid()),
            "opens": [time(9, 30), time(23, 59, 59, 999_999), None],
            "extra": pa.array(['{"a": 1.10}', "[]", None], pa.json_()),
            "local": [datetime(2030, 3, 31, 2, 30), datetime(1969, 12, 31, 23, 59, 59), None],
            "ship": pa.array([{"street": "1 Quay", "city": "Cork", "pin": 7}, {"city": "Ghent"}, None], ADDRESS),
            "labels": pa.array([{"a": 1, "b": None}, {}, None], pa.map_(pa.string(), pa.int64())),
            "items": pa.array([[{"sku": "mug", "cost": LARGEST}, None], [], None], pa.list_(ITEM)),
        }
    )


def as_it_leaves(table):
    """UUIDs leave as text."""
    return [row | {"key": str(row["key"])} for row in table.to_pylist()]


def masked_contract(**keys):
    return contract(
        TYPES | {"ship": "struct<street: utf8, city: utf8>"},
        rule("positive", "assert", "row.amount > 0", on_fail="drop", on_null="pass"),
        rule("known", "admit", f"row.key != '{IDS[1]}' || ctx.tenant == 'acme'"),
        rule("street", "transform", "ctx.tenant == 'acme' ? value : redact(value)", column="ship.street"),
        rule("cost", "transform", "ctx.tenant == 'acme' ? value : null", column="items[].cost"),
        **keys,
    ) | {"columns": {"ship": TYPES["ship"]}}


def seen_by_others():
    first, _, last = as_it_leaves(rows())
    return [first | {"ship": {"street": "***", "city": "Cork"}, "items": [{"sku": "mug", "cost": None}, None]}, last]
