shared:
  columns: {id: int64, s: utf8, n: int64}
  rows: [[1, ab, 10], [2, cde, 20], [3, null, 60], [4, ab, null]]

cases:
  - name: caller fields of each type
    rows: [[1, a, 1]]
    contract:
      extensions: {ctx: {s: utf8, i: int32, u: uint64, x: float64, p: bool, l: list<utf8>, t: timestamp, whole: float64}}
    caller: {other: {s: east, i: -3, u: 18446744073709551615, x: 1.5, p: true, l: [a, b], t: 2030-01-01T00:00:00Z, whole: 2, extra: 1}}
    values:
      - [utf8, ctx.other.s, [east]]
      - [int64, ctx.other.i * row.n, [-3]]
      - [uint64, ctx.other.u, [18446744073709551615]]
      - [float64, ctx.other.x * ctx.other.whole, [3.0]]
      - [bool, ctx.other.p && row.s in ctx.other.l, [true]]
      - [int64, ctx.other.t.getFullYear(), [2030]]

  - name: an absent caller field fails the query, whatever the rest of the rule says
    contract: {extensions: {ctx: {ward: utf8}}}
    rules: [{id: own, op: admit, expr: ctx.tier == 'hq' || row.s == ctx.other.ward}]
    queries:
      - {sql: SELECT id FROM t, caller: {other: {ward: cde}}, column: [2]}
      - {caller: {tier: hq}, error: ward}
      - {caller: {other: {ward: 7}}, error: ward}
      - {caller: {other: {ward: [cde]}}, error: ward}

  - name: a caller value that does not fit is absent
    contract: {extensions: {ctx: {level: int8}}}
    rules: [{id: level, op: decide, expr: ctx.other.level > 0}]
    queries:
      - {caller: {other: {level: 0}}, refused: denied}
      - {caller: {other: {level: 300}}, error: level}
      - {caller: {other: {level: "1"}}, error: level}
      - {caller: {other: {level: 1.5}}, error: level}

  - name: enrichers run in order and follow the null rule
    contract:
      extensions: {row: {length: int64, long: bool}}
      enrich:
        - {field: length, expr: size(row.s)}
        - {field: long, expr: row.other.length > 2}
    rules:
      - {id: copy, op: transform, column: n, expr: row.other.length}
      - {id: known, op: assert, expr: has(row.other.long), on_fail: report}
      - {id: short, op: admit, expr: "!has(row.other.long) || ctx.tier == 'all' || row.id != 4"}
    verdict: {failures: {known: 1}}
    queries:
      - {rows: [[1, ab, 2], [2, cde, 3], [3, null, null]]}
      - {sql: SELECT _other FROM t, error: _other}

  - name: row fields come from a column named _other
    columns: {id: int64, _other: "struct<region: utf8>"}
    rows: [[1, {region: acme}], [2, {region: west}], [3, {region: null}], [4, null]]
    contract: {extensions: {row: {region: utf8}}, expose: [{name: id, type: int64}]}
    rules:
      - {id: own, op: admit, expr: ctx.tier == 'hq' || row.other.region == ctx.tenant}
      - {id: known, op: assert, expr: has(row.other.region), on_fail: report}
    verdict: {failures: {known: 2}}
    queries: [{column: [1]}, {caller: {tier: hq}, column: [1, 2, 3, 4]}]

  - name: dataset fields
    columns: {s: utf8, n: int64, fee: "decimal(6,2)"}
    rows: [[ab, 10, "0.10"], [cde, 20, "0.20"], [null, 60, null], [ab, null, "1.00"], [ab, 31, "1.00"]]
    contract:
      extensions:
        dataset: {source: utf8, open: bool, limit: int64, most: uint64, rate: float64, rows: int64, kinds: int64, total: int64, fees: "decimal(18,2)", mean: float64, middle: float64, first: utf8, longest: int64}
      dataset_other:
        - {field: source, value: crm}
        - {field: open, value: true}
        - {field: limit, value: 121}
        - {field: most, value: 7}
        - {field: rate, value: 0.5}
        - {field: rows, expr: count()}
        - {field: kinds, expr: count_distinct(row.s)}
        - {field: total, expr: sum(row.n)}
        - {field: fees, expr: sum(row.fee)}
        - {field: mean, expr: avg(row.n)}
        - {field: middle, expr: median(row.n)}
        - {field: first, expr: min(row.s)}
        - {field: longest, expr: max(size(row.s))}
    rules:
      - {id: within, op: guarantee, expr: dataset.other.total <= dataset.other.limit, on_fail: deny}
      - {id: closed, op: guarantee, expr: "!dataset.other.open", on_fail: annotate}
    verdict:
      guarantees: {within: true, closed: false}
      stats: {row_count: 5, other__source: crm, other__open: true, other__limit: 121, other__most: 7, other__rate: 0.5, other__rows: 5, other__kinds: 2, other__total: 121, other__fees: "2.30", other__mean: 30.25, other__middle: 25.5, other__first: ab, other__longest: 3}

  - name: an undeclared field
    faults: {ctx.other.ward == 'a': UnknownField, row.other.x == 1: UnknownField, has(row.other.x): UnknownField}
  - name: an undeclared dataset field
    as: {op: guarantee, on_fail: deny}
    faults: {dataset.other.x == 1: UnknownField}
  - name: a declared type must exist
    contract: {extensions: {ctx: {a: varchar}}}
    diagnostics: [BadType]
  - name: a field that nothing produces
    contract: {extensions: {row: {a: int64}}}
    rules: [{id: r, op: admit, expr: row.other.a > 0}]
    diagnostics: [UnknownField]
  - name: an enricher of an undeclared field
    contract: {enrich: [{field: a, expr: row.n}]}
    diagnostics: [UnknownField enrich.a]
  - name: a field enriched twice
    contract: {extensions: {row: {a: int64}}, enrich: [{field: a, expr: row.n}, {field: a, expr: row.id}]}
    diagnostics: [DuplicateRuleId enrich.a]
  - name: faulty enrichers
    contract:
      extensions: {row: {early: int64, late: int64, wrong: utf8, caller: utf8}}
      enrich:
        - {field: early, expr: row.other.late}
        - {field: late, expr: row.n}
        - {field: wrong, expr: row.n}
        - {field: caller, expr: ctx.id}
    diagnostics: [UnknownField enrich.early, TypeMismatch enrich.wrong, Namespace enrich.caller]
  - name: enrich beside a stored _other
    columns: {id: int64, _other: "struct<a: int64>"}
    rows: []
    contract: {expose: [], extensions: {row: {a: int64}}, enrich: [{field: a, expr: row.id}]}
    diagnostics: [Document]
  - name: a dataset field with no entry
    contract: {extensions: {dataset: {a: int64}}}
    diagnostics: [UnknownField]
  - name: a dataset field has a value or an expression
    contract:
      extensions: {dataset: {both: int64, neither: int64}}
      dataset_other: [{field: both, value: 1, expr: count()}, {field: neither}]
    diagnostics: [Document, Document]
  - name: faulty dataset fields
    contract:
      extensions: {dataset: {text: int64, mean: int64, around: int64, caller: int64}}
      dataset_other:
        - {field: text, value: many}
        - {field: mean, expr: avg(row.n)}
        - {field: around, expr: sum(row.n) + 1}
        - {field: caller, expr: sum(ctx.clearance)}
    diagnostics:
      - TypeMismatch dataset_other.text
      - TypeMismatch dataset_other.mean
      - OutsideProfile dataset_other.around
      - Namespace dataset_other.caller
