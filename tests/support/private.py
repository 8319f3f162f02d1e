"""A shop whose orders and refunds are private, and whose regions are not."""

from decimal import Decimal

import pyarrow as pa

from support import contract

# So much epsilon that the noise on a whole number is zero, and a group of two entities appears.
EXACT = 1e15
COLUMNS = {
    "customer": "int64",
    "email": "utf8",
    "status": "utf8",
    "region": "utf8",
    "amount": "int64",
    "fee": "decimal(9,2)",
    "weight": "float64",
    "tags": "list<utf8>",
}
# Only the last customer has an order that is `held`.
ORDERS = [
    (1, "open", "north", 10),
    (1, "open", "north", 20),
    (1, "paid", "north", 30),
    (2, "open", "north", 40),
    (2, "paid", "north", None),
    (3, "paid", "south", 50),
    (4, "paid", "south", 60),
    (5, "held", "south", 70),
]


def private(name="p", unless=None, **params):
    params = {
        "entity": "customer",
        "epsilon": EXACT,
        "delta": 1e-6,
        "budget": "partners",
        "max_groups": 4,
        "max_rows": 5,
        **params,
    }
    params = {key: value for key, value in params.items() if value is not None}
    return {
        "id": name,
        "op": "shape",
        "operator": "private",
        "params": params,
        **({"unless": unless} if unless else {}),
    }


def orders(rows=ORDERS):
    customer, status, region, amount = map(list, zip(*rows, strict=True))
    return {
        "customer": pa.array(customer, pa.int64()),
        "email": [f"c{each}@example.org" for each in customer],
        "status": status,
        "region": region,
        "amount": pa.array(amount, pa.int64()),
        "fee": pa.array([Decimal("1.25")] * len(rows), pa.decimal128(9, 2)),
        "weight": [0.5] * len(rows),
        "tags": [["a", "b"]] * len(rows),
    }


def open_shop(ws, *rules, rows=ORDERS, **params):
    """`t` has the orders, under `rules` and a private shape with these `params`."""
    params = {"bounds": {"amount": [0, 100], "fee": [0, 10], "weight": [-1, 1]}, **params}
    ws.write(contract(COLUMNS, *rules, private(**params)), ws.parquet(orders(rows)), "--on-violation", "warn")
    ws.run("budget", "partners", "--limit", "1e300", "--delta", "1e300")
    return ws


def add_refunds(ws, name="refunds", **params):
    shape = private(entity="who", bounds={"refund": [0, 100]}, **params)
    refunds = {"who": pa.array([1, 3, 3], pa.int32()), "refund": [5, 6, 7]}
    ws.write(
        contract({"who": "int32", "refund": "int64"}, shape, name=name, binding={"parquet": f"{name}/"}),
        ws.parquet(refunds),
    )


def add_regions(ws):
    regions = contract({"region": "utf8", "tax": "int64"}, name="regions", binding={"parquet": "regions/"})
    ws.write(regions, ws.csv("region,tax\nnorth,2\nsouth,3\nwest,4\n"))
