"""Times a private grouped sum in smartnoise-sql, and prints the times and its last answer as JSON.

usage: smartnoise.py ORDERS MAX_ROWS MAX_AMOUNT REPEATS
"""

import json
import sys
import time

import pandas as pd
import snsql


def main(source: str, max_rows: int, max_amount: int, repeats: int) -> None:
    orders = pd.read_parquet(source, columns=["customer_id", "status", "amount"])
    table = {
        "rows": len(orders),
        "max_ids": max_rows,
        "customer_id": {"type": "int", "private_id": True},
        "status": {"type": "string"},
        "amount": {"type": "int", "lower": 0, "upper": max_amount},
    }
    privacy = snsql.Privacy(epsilon=1, delta=1e-6)
    reader = snsql.from_df(orders, privacy=privacy, metadata={"bench": {"shop": {"orders": table}}})
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        header, *rows = reader.execute("SELECT status, SUM(amount) AS total FROM shop.orders GROUP BY status")
        seconds.append(time.perf_counter() - started)
    print(json.dumps({"seconds": seconds, "rows": [dict(zip(header, row, strict=True)) for row in sorted(rows)]}))


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
