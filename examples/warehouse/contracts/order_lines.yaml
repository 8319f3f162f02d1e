contract: shop/order_lines
version: 1
owner: shop
binding: {parquet: data/order_lines/}
publish: [north, south]
expose:
  - {name: order_id, type: uuid}
  - {name: sku, type: utf8}
  - {name: quantity, type: int64}
lookups:
  orders: {from: shop/orders, visible: true, value: order_id}
rules:
  - {id: with_their_order, op: admit, expr: "row.order_id in lookup.orders"}
