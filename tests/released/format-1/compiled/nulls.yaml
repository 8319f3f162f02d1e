contract: compiled/nulls
version: 1
owner: acme
binding:
  parquet: data/nulls/
expose:
- name: id
  type: int64
rules:
- id: r
  op: admit
  expr: row.a > 0 || row.b > 0
