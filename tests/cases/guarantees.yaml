shared:
  columns: {id: int64, s: utf8, fee: "decimal(6,2)", at: timestamp, x: float64}
  rows:
    - [1, b, "12.50", 2030-01-02T00:00:00Z, 1.5]
    - [2, b, "0.10", 2030-01-01T00:00:00Z, -2.0]
    - [3, a, null, null, 0.5]
    - [-4, null, "3.00", 2030-01-03T04:05:06Z, 0.5]

cases:
  - name: statistics cover every stored row, on raw values
    rules:
      - {id: positive, op: assert, expr: row.id > 0, on_fail: drop}
      - {id: nobody, op: admit, expr: row.s == ctx.tenant}
      - {id: hide, op: transform, column: s, expr: redact(row.s)}
      - {id: counts, op: guarantee, on_fail: deny, expr: dataset.row_count == 4 && dataset.s.null_count == 1 && dataset.s.distinct_count == 2}
      - {id: rates, op: guarantee, on_fail: deny, expr: dataset.s.null_rate == 0.25 && dataset.assertions.positive.pass_rate == 0.75}
      - {id: bounds, op: guarantee, on_fail: deny, expr: dataset.id.min == -4 && dataset.s.max == 'b' && dataset.x.min < 0}
      - {id: exact, op: guarantee, on_fail: deny, expr: "dataset.fee.max == 12.5 && dataset.at.max > timestamp('2030-01-03T00:00:00Z')"}
    verdict:
      guarantees: {counts: true, rates: true, bounds: true, exact: true}
      stats:
        row_count: 4
        assertions__positive__pass_rate: 0.75
        s__null_count: 1
        s__null_rate: 0.25
        s__distinct_count: 2
        s__max: b
        id__min: -4
        x__min: -2.0
        fee__max: "12.50"
        at__max: 2030-01-03T04:05:06Z

  - name: statistics over no rows
    rows: []
    rules:
      - {id: positive, op: assert, expr: row.id > 0, on_fail: deny}
      - {id: counts, op: guarantee, on_fail: deny, expr: dataset.s.null_count + dataset.s.distinct_count == 0 && dataset.s.null_rate == 0.0}
      - {id: lowest, op: guarantee, on_fail: annotate, expr: dataset.id.min > 0}
      - {id: negated, op: guarantee, on_fail: annotate, expr: "!(dataset.id.max > 0)"}
    verdict:
      row_count: 0
      guarantees: {counts: true, lowest: false, negated: false}
      stats: {row_count: 0, assertions__positive__pass_rate: 1.0, s__null_count: 0, s__null_rate: 0.0, s__distinct_count: 0, id__min: null, id__max: null}
    queries: [{rows: [], note: "note: `t` guarantees not met: lowest, negated"}]

  - name: counting works on unreadable columns
    columns: {id: int64, wide: "decimal(30,2)", nested: "struct<a: int64>", clock: time}
    rows: [[1, "1.00", {a: 1}, 5], [2, "1.00", null, null]]
    contract: {expose: [{name: wide, type: "decimal(30,2)"}]}
    rules: [{id: g, op: guarantee, on_fail: deny, expr: dataset.wide.distinct_count == 1 && dataset.nested.null_count == 1 && dataset.clock.null_rate == 0.5}]
    verdict: {guarantees: {g: true}}
    queries: [{column: [1.0, 1.0]}]

  - name: breached lists asserts, then guarantees, in contract order
    rules:
      - {id: g_z, op: guarantee, expr: dataset.row_count > 9, on_fail: deny}
      - {id: a_z, op: assert, expr: row.id > 0, on_fail: deny}
      - {id: soft, op: guarantee, expr: dataset.row_count > 8, on_fail: annotate}
      - {id: g_a, op: guarantee, expr: dataset.row_count > 7, on_fail: deny}
      - {id: a_a, op: assert, expr: has(row.s), on_fail: deny}
    verdict: {valid: false, breached: [a_z, a_a, g_z, g_a], guarantees: {g_z: false, soft: false, g_a: false}}
    queries: [{refused: "`t` is not servable: g_z, g_a"}]

  - name: a guarantee that validate never decided is evaluated for the query
    rules: [{id: unique, op: guarantee, expr: dataset.s.distinct_count == dataset.row_count, on_fail: deny}]
    queries: [{refused: "`t` guarantee `unique` does not hold"}]

  - name: decide comes before guarantees
    rules:
      - {id: big, op: guarantee, expr: dataset.row_count > 9, on_fail: deny}
      - {id: staff, op: decide, expr: ctx.tier == 'staff'}
    verdict: {valid: false}
    queries: [{refused: "denied by `t` rule `staff`"}]

  - name: query-time guarantees stay out of the verdict
    rules:
      - {id: fresh, op: guarantee, expr: ctx.now - dataset.written_at < duration('24h'), on_fail: deny}
      - {id: hashed, op: guarantee, expr: size(dataset.contract_hash) != 64, on_fail: annotate}
    verdict: {valid: true, guarantees: {}}
    queries:
      - {sql: SELECT count(*) FROM t, column: [4], note: "guarantees not met: hashed"}
      - {caller: {now: 2999-01-01T00:00:00Z}, refused: "`t` guarantee `fresh` does not hold"}

  - name: freshness by a date column
    columns: {day: date}
    rows: [[2030-01-01], [2030-01-05]]
    rules: [{id: fresh, op: guarantee, expr: ctx.now - timestamp(dataset.day.max) < duration('48h'), on_fail: deny}]
    queries:
      - {caller: {now: 2030-01-06T23:59:59Z}, column: [2030-01-01, 2030-01-05]}
      - {caller: {now: 2030-01-07T00:00:00Z}, refused: "guarantee `fresh` does not hold"}
