test: analysts see the orders of their regions
data: {shop/orders: orders.csv, shop/order_lines: order_lines.csv, hr/access: access.csv}
cases:
  - name: one region, masked
    caller: {id: ana, tenant: north}
    sql: SELECT region, net, email, shipping FROM "shop/orders"
    rows: [{region: emea, net: 100.000000001, email: "***", shipping: {street: null, city: Cork}}]
  - name: support sees addresses
    caller: {id: ana, tenant: north, roles: [support]}
    sql: SELECT email, shipping.street FROM "shop/orders"
    rows: [{email: ann@example.com, street: 1 Quay Lane}]
  - name: lines follow their order
    caller: {id: ana, tenant: north}
    sql: SELECT sku FROM "shop/order_lines" ORDER BY sku
    rows: [{sku: kettle}, {sku: mug}]
  - name: no advertising
    caller: {id: ana, tenant: north, purpose: ads}
    sql: FROM "shop/orders"
    refused: no_ads
  - name: the entitlements stay private
    caller: {id: ana, tenant: north}
    sql: FROM "hr/access"
    refused: true
