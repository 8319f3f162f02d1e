contract: shop/orders
version: 1
owner: shop
description: Orders, shared with the suppliers who fill them
binding: {parquet: store/orders/}
expose:
  - {name: order_id, type: int64}
  - {name: item, type: utf8}
  - {name: amount, type: "decimal(9,2)", description: In euros}
  - {name: email, type: utf8, description: Masked for all but support staff}
rules:
  - {id: no_advertising, op: decide, expr: "ctx.purpose != 'ads'", message: Orders are not for advertising}
  - {id: own_orders, op: admit, expr: "ctx.tenant == 'shop' || row.supplier == ctx.tenant"}
  - {id: positive_amount, op: assert, expr: "row.amount > 0", on_fail: drop}
  - {id: real_email, op: assert, expr: "is_email(row.email)", on_fail: drop}
  - id: mask_email
    op: transform
    column: email
    expr: "'support' in ctx.roles ? row.email : partial(row.email, 12)"
