shared:
  columns: {n: int64, s: utf8}

cases:
  - {name: an empty expose parses, contract: {expose: []}, warnings: []}
  - name: an admit that reads only the caller
    rules: [{id: r, op: admit, expr: ctx.tier == 'gold'}]
    warnings: [admit-reads-only-ctx]
  - name: no caller can pass
    rules:
      - {id: a, op: decide, expr: "ctx.purpose in ['care', 'billing']"}
      - {id: b, op: decide, expr: ctx.purpose == 'ads'}
    warnings: [unsatisfiable-callers]
  - name: some caller can pass
    rules:
      - {id: a, op: decide, expr: "ctx.purpose in ['care', 'billing']"}
      - {id: b, op: decide, expr: ctx.purpose == 'care' && ctx.tier == 'ads'}
    warnings: []
  - name: a constant rule
    rules: [{id: r, op: assert, expr: "true", on_fail: drop}]
    warnings: [constant-rule]
  - name: the same condition twice
    rules: [{id: a, op: admit, expr: row.n > 0}, {id: b, op: admit, expr: (row.n>0)}]
    warnings: [duplicate-condition]
  - name: an extension that no rule reads
    contract: {extensions: {ctx: {used: utf8, unused: utf8}}}
    rules: [{id: r, op: admit, expr: row.s == ctx.other.used}]
    warnings: [unused-extension]
