contract: compiled/plain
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
  expr: row.a > 0
