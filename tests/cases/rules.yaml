shared:
  columns: {id: int64, org: utf8, amount: int64}
  rows: [[1, acme, 10], [2, globex, 20], [3, acme, -5], [4, globex, null]]

cases:
  - name: the clinic example
    columns: {visit: int64, ward: utf8, phone: utf8, fee: float64}
    rows: [[1, east, "5550142", 40.0], [2, west, null, 15.5], [3, east, "5550199", -2.0], [4, null, "5550107", 9.0]]
    contract:
      contract: clinic/visits
      version: 1.2.0
      owner: stmarys
      binding: {parquet: store/visits/}
      extensions: {ctx: {ward: utf8}}
      expose: [{name: visit, type: int64}, {name: phone, type: utf8}, {name: fee, type: float64}]
    rules:
      - {id: care_work, op: decide, expr: "ctx.purpose in ['care', 'billing']", message: Care and billing only}
      - {id: own_ward, op: admit, expr: "'chief' in ctx.roles || row.ward == ctx.other.ward"}
      - {id: fee_sane, op: assert, expr: row.fee >= 0, on_fail: drop}
      - {id: short_phone, op: transform, column: phone, expr: "ctx.purpose == 'care' ? row.phone : partial(row.phone, 3)"}
      - {id: hide_fee, op: transform, column: fee, expr: "ctx.purpose == 'billing' ? row.fee : null"}
    caller: {tenant: stmarys, other: {ward: east}}
    warnings: []
    queries:
      - {caller: {purpose: care}, rows: [[1, "5550142", null]]}
      - {caller: {purpose: billing, roles: [chief]}, rows: [[1, "***142", 40.0], [2, null, 15.5], [4, "***107", 9.0]]}
      - {caller: {purpose: ads}, refused: Care and billing only}
      - {caller: {purpose: care, tenant: other}, refused: "no contract named `clinic/visits`"}

  - name: the first false decide is named
    rules:
      - {id: zed, op: decide, expr: ctx.clearance >= 2}
      - {id: abe, op: decide, expr: ctx.tier == 'gold'}
    queries:
      - {refused: "denied by `t` rule `zed`"}
      - {caller: {clearance: 2}, refused: "denied by `t` rule `abe`"}
      - {sql: SELECT 1 FROM t WHERE false, refused: "denied by `t` rule `zed`"}
      - {sql: SELECT count(*) FROM t, caller: {clearance: 2, tier: gold}, column: [4]}

  - name: every admit must hold
    rules:
      - {id: own, op: admit, expr: row.org == ctx.tenant}
      - {id: small, op: admit, expr: row.amount < ctx.clearance}
    queries:
      - {caller: {clearance: 11}, rows: [[1, acme, 10], [3, acme, -5]]}
      - {caller: {clearance: 0}, rows: [[3, acme, -5]]}
      - {caller: {tenant: globex, clearance: 99}, rows: [[2, globex, 20]]}
      - {caller: {tenant: ACME, clearance: 99}, rows: []}
      - {caller: {tenant: "x' OR 'a' = 'a", clearance: 99}, rows: []}

  - name: an admit that reads no row gives all or nothing
    rules: [{id: staff, op: admit, expr: ctx.tier == 'staff'}]
    queries:
      - {sql: "SELECT count(*), max(id) FROM t", rows: [[0, null]]}
      - {sql: "SELECT count(*), max(id) FROM t", caller: {tier: staff}, rows: [[4, 4]]}

  - name: the owner gets no rows for being the owner
    contract: {owner: acme}
    rules: [{id: theirs, op: admit, expr: row.org == 'globex'}]
    queries: [{sql: SELECT id FROM t ORDER BY id, column: [2, 4]}]

  - name: drop leaves rows out, and report only counts
    rules:
      - {id: positive, op: assert, expr: row.amount > 0, on_fail: drop}
      - {id: ours, op: assert, expr: row.org == 'acme', on_fail: report}
      - {id: keyed, op: assert, expr: has(row.id), on_fail: deny}
    verdict: {valid: true, breached: [], row_count: 4, failures: {positive: 2, ours: 2, keyed: 0}}
    queries:
      - {sql: SELECT id FROM t ORDER BY id, column: [1, 2], note: positive}
      - {flags: [--on-violation, refuse], refused: positive (2 rows)}

  - name: a deny failure makes the verdict invalid, and reads leave the row out
    rules: [{id: positive, op: assert, expr: row.amount > 0, on_fail: deny}]
    verdict: {valid: false, breached: [positive]}
    queries: [{sql: SELECT id FROM t ORDER BY id, column: [1, 2]}]

  - name: a report failure breaks no row
    rules: [{id: positive, op: assert, expr: row.amount > 0, on_fail: report}]
    queries: [{sql: SELECT count(*) FROM t, flags: [--on-violation, refuse], column: [4]}]

  - name: an assert that every row fails
    rules: [{id: huge, op: assert, expr: row.id > 9, on_fail: drop}]
    queries: [{rows: []}, {sql: SELECT count(*) FROM t, column: [0]}]

  - name: every rule reads raw values
    rules:
      - {id: swap_a, op: transform, column: id, expr: row.amount}
      - {id: swap_b, op: transform, column: amount, expr: row.id}
      - {id: hide, op: transform, column: org, expr: redact(row.org)}
      - {id: own, op: admit, expr: row.org == ctx.tenant}
      - {id: positive, op: assert, expr: row.amount > 0, on_fail: drop}
    queries: [{rows: [[10, "***", 1]]}]

  - name: a transform can retype a column
    contract: {expose: [{name: amount, type: utf8}, {name: id, type: bool}]}
    rules:
      - {id: text, op: transform, column: amount, expr: "'#' + string(row.amount)"}
      - {id: even, op: transform, column: id, expr: row.id % 2 == 0}
    queries: [{rows: [["#-5", false], ["#10", false], ["#20", true], [null, true]]}]

  - name: expose gives the order, and the view casts to the declared width
    columns: {a: int32, b: int64, hidden: utf8, c: float32, d: "decimal(5,2)"}
    rows: [[1, 2, x, 0.5, "1.25"]]
    contract:
      expose:
        - {name: b, type: " int16 "}
        - {name: a, type: int64}
        - {name: c, type: double}
        - {name: d, type: "decimal(12,2)"}
    queries:
      - {rows: [[2, 1, 0.5, 1.25]]}
      - sql: SELECT typeof(COLUMNS(*)) FROM t
        rows: [[SMALLINT, BIGINT, DOUBLE, "DECIMAL(12,2)"]]

  - name: every caller field reaches rules
    rows: [[1, acme, 1]]
    caller: {id: ada, tenant: acme, purpose: audit, tier: gold, classification: secret, clearance: -3, roles: [a, b], now: 2031-03-02T09:15:00Z, unknown: ignored}
    values:
      - [utf8, ctx.id + ctx.tenant + ctx.purpose + ctx.tier + ctx.classification, [adaacmeauditgoldsecret]]
      - [int64, ctx.clearance, [-3]]
      - [list<utf8>, ctx.roles, [[a, b]]]
      - [timestamp, ctx.now, [2031-03-02T09:15:00Z]]
      - [int64, ctx.now.getHours(), [9]]

  - name: caller fields have defaults
    rows: [[1, acme, 1]]
    values:
      - [utf8, ctx.tier + ctx.classification, [""]]
      - [int64, ctx.clearance + size(ctx.roles), [0]]
      - [bool, "ctx.now > timestamp('2020-01-01T00:00:00Z')", [true]]

  - name: a stored part of a rule serves every caller
    rules:
      - {id: own, op: admit, expr: "row.org.matches('^a') || ctx.clearance > 0"}
      - {id: mask, op: transform, column: org, expr: "ctx.tier == 'raw' ? row.org : partial(row.org, 2) + ctx.id"}
    queries:
      - {sql: SELECT org FROM t ORDER BY id, column: ["***meada", "***meada"]}
      - {sql: SELECT org FROM t ORDER BY id, caller: {tier: raw, clearance: 1}, column: [acme, globex, acme, globex]}

  - name: columns with awkward names
    columns: {"a b": int64, 'q"uote': int64, select: int64, _c_ok: bool, filename: utf8, file_row_number: int64}
    rows: [[1, 2, 3, false, f, 7], [4, 5, -6, true, g, 8]]
    rules: [{id: ok, op: assert, expr: row.select > 0, on_fail: drop}]
    queries: [{rows: [[1, 2, 3, false, f, 7]]}]

  - name: a contract in JSON, without rules
    contract: '{"contract": "t", "version": "1.0.0", "binding": {"parquet": "d/"}, "expose": [{"name": "id", "type": "int64"}]}'
    queries: [{column: [1, 2, 3, 4]}]

  - name: residency changes no result
    contract: {residency: {jurisdictions: [KE, EU], approved_output_may_leave: true}}
    queries: [{sql: SELECT count(*) FROM t, column: [4]}]
