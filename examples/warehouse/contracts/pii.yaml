policy: pii
owner: shop
rules:
  - {id: email, op: transform, tag: pii.email, expr: "'support' in ctx.roles ? value : redact(value)"}
  - {id: address, op: transform, tag: pii.address, expr: "'support' in ctx.roles ? value : null"}
