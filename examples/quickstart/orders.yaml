contract: orders
version: 1
binding: {parquet: store/orders/}
expose: [{name: id, type: int64}, {name: email, type: utf8}]
rules:
  - {id: own_rows, op: admit, expr: "row.supplier == ctx.tenant"}             # row-level security
  - {id: mask, op: transform, column: email, expr: "partial(row.email, 12)"}  # column masking
  - {id: positive, op: assert, expr: "row.amount > 0", on_fail: drop}         # data quality
