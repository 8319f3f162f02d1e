shared:
  columns: {id: int64, phone: utf8, org: utf8, secret: int64}
  rows: [[1, "5550142", acme, 1], [2, "5550199", acme, 0], [3, "5550107", globex, 1], [-4, "5550142", acme, 1]]
  parents:
    - &parent
      contract: p
      owner: acme
      binding: {parquet: data/p/, partitioned_by: [org]}
      residency: {jurisdictions: [KE, EU]}
      expose: [{name: id, type: int64}, {name: phone, type: utf8}, {name: org, type: utf8}]
      rules:
        - {id: no_ads, op: decide, expr: ctx.purpose != 'ads'}
        - {id: own, op: admit, expr: row.org == ctx.tenant}
        - {id: positive, op: assert, expr: row.id > 0, on_fail: drop}
        - {id: short, op: transform, column: phone, expr: "partial(row.phone, 3)"}

cases:
  - name: a bare child is its parent under another name
    contract: {inherits: p}
    queries:
      - {rows: [[1, "***142", acme], [2, "***199", acme]]}
      - {sql: SELECT id FROM p ORDER BY id, column: [1, 2]}
      - {caller: {purpose: ads}, refused: "denied by `t` rule `no_ads`"}
      - {caller: {tenant: globex}, refused: no contract named}

  - name: a child narrows, and the parent's rules still read what it hides
    contract:
      inherits: p
      owner: globex
      binding: {parquet: data/p/, partitioned_by: [org]}
      residency: {jurisdictions: [KE]}
      expose: [{name: phone, type: string}, {name: id, type: int64}]
    queries:
      - {caller: {tenant: globex}, rows: [["***107", 3]]}
      - {caller: {tenant: globex}, sql: SELECT org FROM t, error: org}
      - {refused: no contract named}

  - name: admits and transforms see the parent's output, asserts the raw value
    contract: {inherits: p}
    rules:
      - {id: masked, op: admit, expr: row.phone.startsWith('***')}
      - {id: raw, op: assert, expr: row.phone.startsWith('555'), on_fail: drop}
      - {id: again, op: transform, column: phone, expr: row.phone + '!'}
      - {id: copy, op: transform, column: org, expr: row.phone}
    queries: [{rows: [[1, "***142!", "***142"], [2, "***199!", "***199"]]}]

  - name: a child's admits and asserts may read hidden columns
    contract: {inherits: p}
    rules:
      - {id: flagged, op: admit, expr: row.secret == 1}
      - {id: sane, op: assert, expr: row.secret >= 0, on_fail: drop}
    queries: [{sql: SELECT id FROM t, column: [1]}]

  - name: three generations compose, root first
    parents:
      - *parent
      - {contract: q, inherits: p, rules: [{id: second, op: transform, column: phone, expr: row.phone + 'q'}]}
    contract: {inherits: q}
    rules: [{id: third, op: transform, column: phone, expr: row.phone + 't'}]
    queries: [{sql: SELECT phone FROM t ORDER BY id, column: ["***142qt", "***199qt"]}]

  - name: a null from the parent's transform is a null to the child
    parents: [{contract: p, rules: [{id: blank, op: transform, column: phone, expr: "row.secret == 1 ? row.phone : null"}]}]
    contract: {inherits: p}
    rules: [{id: any, op: admit, expr: "ctx.tier == 'hq' || row.phone != 'x'"}]
    queries:
      - {sql: SELECT id FROM t ORDER BY id, column: [-4, 1, 3]}
      - {sql: SELECT id FROM t ORDER BY id, caller: {tier: hq}, column: [-4, 1, 2, 3]}

  - name: the parent's highest version is inherited
    parents:
      - {contract: p, version: 1, rules: [{id: one, op: admit, expr: row.id == 1}]}
      - {contract: p, version: 2, rules: [{id: one, op: admit, expr: row.id == 2}]}
    contract: {inherits: p}
    queries: [{sql: SELECT id FROM t, column: [2]}]

  - name: a child may restate and add extension fields
    parents: &enriched
      - contract: p
        extensions: {row: {open: bool}, dataset: {floor: int64}}
        enrich: [{field: open, expr: row.secret == 1}]
        dataset_other: [{field: floor, value: 1}]
        rules: [{id: open, op: admit, expr: row.other.open}]
    contract:
      inherits: p
      extensions: {row: {open: bool, twice: int64}, ctx: {least: int64}}
      enrich: [{field: open, expr: row.secret == 1}, {field: twice, expr: row.id * 2}]
    rules: [{id: big, op: admit, expr: row.other.twice >= ctx.other.least}]
    queries: [{sql: SELECT id FROM t, caller: {other: {least: 3}}, column: [3]}]
  - name: a child cannot redefine an enricher
    parents: *enriched
    contract: {inherits: p, enrich: [{field: open, expr: "true"}]}
    diagnostics: [Inheritance]
  - name: a child cannot redefine a dataset field
    parents: *enriched
    contract: {inherits: p, dataset_other: [{field: floor, value: 0}]}
    diagnostics: [Inheritance]
  - name: a child cannot retype an extension field
    parents: *enriched
    contract: {inherits: p, extensions: {row: {open: int64}}}
    diagnostics: [Inheritance]

  - {name: a missing parent, contract: {inherits: nobody}, diagnostics: [Inheritance]}
  - {name: its own parent, contract: {contract: p, version: 2, inherits: p}, diagnostics: [Inheritance]}
  - name: a cycle
    parents: [*parent, {contract: q, inherits: p}]
    contract: {contract: p, version: 2, inherits: q}
    diagnostics: [Inheritance]
  - {name: another binding, contract: {inherits: p, binding: {parquet: data/q/, partitioned_by: [org]}}, diagnostics: [Inheritance]}
  - {name: other partitions, contract: {inherits: p, binding: {parquet: data/p/}}, diagnostics: [Inheritance]}
  - {name: a hidden column exposed, contract: {inherits: p, expose: [{name: secret, type: int64}]}, diagnostics: [Inheritance]}
  - {name: another type, contract: {inherits: p, expose: [{name: id, type: int32}]}, diagnostics: [Inheritance]}
  - {name: an id reused, contract: {inherits: p}, rules: [{id: own, op: admit, expr: row.id > 0}], diagnostics: [Inheritance]}
  - name: a transform that reads a hidden column
    contract: {inherits: p}
    rules: [{id: leak, op: transform, column: id, expr: row.secret}]
    diagnostics: [Inheritance]
  - name: a transform that tests a hidden column
    contract: {inherits: p}
    rules: [{id: leak, op: transform, column: id, expr: "has(row.secret) ? 1 : 0"}]
    diagnostics: [Inheritance]
  - {name: a wider residency, contract: {inherits: p, residency: {jurisdictions: [KE, US]}}, diagnostics: [Inheritance]}
  - {name: EU does not imply FR, contract: {inherits: p, residency: {jurisdictions: [FR]}}, diagnostics: [Inheritance]}
  - name: output may not leave unless the parent's may
    contract: {inherits: p, residency: {jurisdictions: [KE], approved_output_may_leave: true}}
    diagnostics: [Inheritance]
  - name: residency under a parent that has none
    parents: [{contract: p}]
    contract: {inherits: p, residency: {jurisdictions: [KE]}}
    diagnostics: [Inheritance]
