contract: shop/orders
version: 1
owner: shop
binding: {parquet: data/orders/}
publish: [north, south]
columns: {tax: "decimal(38,9)"}
expose:
  - {name: order_id, type: uuid}
  - {name: region, type: utf8}
  - {name: placed, type: timestamp_ntz}
  - {name: amount, type: "decimal(38,9)"}
  - {name: net, type: "decimal(38,9)", expr: "row.amount - row.tax"}
  - {name: email, type: utf8, tags: [pii.email]}
  - {name: shipping, type: "struct<street: utf8, city: utf8>", tags: {street: [pii.address]}}
  - {name: labels, type: "map<utf8, utf8>"}
lookups:
  regions: {from: hr/access, where: "row.user == ctx.id", value: region}
rules:
  - {id: no_ads, op: decide, expr: "ctx.purpose != 'ads'"}
  - {id: by_region, op: admit, expr: "row.region in lookup.regions"}
  - {id: no_trials, op: admit, expr: "!has(row.labels) || !('trial' in row.labels)"}
  - {id: positive, op: assert, expr: "row.amount > 0", on_fail: drop}
  - {id: no_sudden_drop, op: guarantee, expr: "2 * dataset.row_count >= dataset.previous.row_count", on_fail: deny}
