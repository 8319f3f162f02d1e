cases:
  - name: reading a null is an error, which logic absorbs and an untaken branch never meets
    columns: {s: utf8, n: int64, l: list<int64>}
    rows: [[a, 1, [1]], [null, 1, [1]], [a, null, null]]
    values:
      - [utf8, "has(row.s) ? row.s : 'none'", [a, none, a]]
      - [utf8, "has(row.s) ? 'some' : 'none'", [some, none, some]]
      - [utf8, "has(row.s) && has(row.n) ? 'both' : null", [both, null, null]]
      - [utf8, redact(row.s), ["***", null, "***"]]
      - [utf8, "'x'", [x, x, x]]
      - [utf8, "true ? 'x' : row.s", [x, x, x]]
      - [utf8, "ctx.tenant == 'acme' ? 'x' : row.s", [x, x, x]]
      - [utf8, "row.n == 1 ? row.s : 'x'", [a, null, null]]
      - [utf8, "row.n == 2 || row.s == 'b' ? 'y' : 'x'", [x, null, null]]
      - [bool, row.n == 1 || row.s == 'a', [true, true, true]]
      - [bool, row.n == 2 && row.s == 'a', [false, false, null]]
      - [bool, "!(row.s == 'void')", [true, null, true]]
      - [bool, "!has(row.n) || row.n > 0", [true, true, true]]
      - [bool, has(row.s) || has(row.n), [true, true, true]]
      - [bool, "!has(row.s)", [false, true, false]]
      - [bool, size(row.l) >= 0, [true, true, null]]
      - [bool, "row.l.all(v, true)", [true, true, null]]
      - [bool, "[1].exists(v, v == 1 || row.s == 'a')", [true, true, true]]
      - [bool, "!('b' in [row.s, 'c'])", [true, null, true]]
      - [int64, "size([1].filter(v, row.s == 'b'))", [0, null, 0]]
      - [list<int64>, "[0, 2].map(v, v > row.n ? v : null)", [[null, 2], [null, 2], null]]

  - name: null is a branch of a conditional
    columns: {n: int64}
    rows: [[1], [2]]
    values:
      - [int64, "row.n == 1 ? row.n : null", [1, null]]
      - [utf8, "row.n == 1 ? null : 'x'", [null, x]]
      - [bool, "row.n == 1 ? true : null", [true, null]]

  - name: a null hides no row from a caller whom the rule lets through
    columns: {id: int64, ward: utf8}
    rows: [[1, acme], [2, null], [3, west]]
    rules: [{id: own, op: admit, expr: "'chief' in ctx.roles || row.ward == ctx.tenant"}]
    queries:
      - {sql: SELECT id FROM t ORDER BY id, caller: {roles: [chief]}, column: [1, 2, 3]}
      - {sql: SELECT id FROM t ORDER BY id, column: [1]}

  - name: an admit that comes out null is false
    columns: {id: int64}
    rows: [[1], [2]]
    rules: [{id: odd, op: admit, expr: "row.id == 1 ? true : null"}]
    queries: [{column: [1]}]

  - name: on_null lets nulls pass an assert, but not errors or wrong values
    columns: {id: int64, dose: int64}
    rows: [[1, 5], [2, null], [3, -1], [4, 0]]
    rules:
      - {id: lenient, op: assert, expr: 10 / row.dose > 0, on_fail: drop, on_null: pass}
      - {id: strict, op: assert, expr: 10 / row.dose > 0, on_fail: report}
    verdict: {failures: {lenient: 2, strict: 3}}
    queries: [{rows: [[1, 5], [2, null]]}]

  - name: on_null passes a row only if the answer rests on a null
    columns: {a: int64, b: int64}
    rows: [[0, null]]
    rules:
      - {id: refuted, op: assert, expr: row.a > 0 && row.b > 0, on_fail: report, on_null: pass}
      - {id: open, op: assert, expr: row.a > 0 || row.b > 0, on_fail: report, on_null: pass}
      - {id: error_or_null, op: assert, expr: 1 / row.a > 0 || row.b > 0, on_fail: report, on_null: pass}
      - {id: error_and_null, op: assert, expr: 1 / row.a > 0 && row.b > 0, on_fail: report, on_null: pass}
      - {id: error_beside_null, op: assert, expr: 1 / row.a > row.b, on_fail: report, on_null: pass}
      - {id: untaken, op: assert, expr: "row.a == 0 ? 1 / row.a > 0 : row.b > 0", on_fail: report, on_null: pass}
    verdict: {failures: {refuted: 1, open: 0, error_or_null: 0, error_and_null: 1, error_beside_null: 1, untaken: 1}}

  - name: overflow and division by zero make a transform null
    columns: {a: int64, b: int64, u: uint64}
    rows:
      - [6, 3, 1]
      - [9223372036854775807, 2, 18446744073709551615]
      - [-9223372036854775808, -1, 0]
      - [1, 0, 2]
    values:
      - [int64, row.a + row.b, [9, null, null, 1]]
      - [int64, row.b - row.a - 4, [-7, null, 9223372036854775803, -5]]
      - [int64, row.a * row.b, [18, null, null, 0]]
      - [int64, row.a / row.b, [2, 4611686018427387903, null, null]]
      - [int64, 7 % row.b, [1, 1, 0, null]]
      - [int64, -row.a, [-6, -9223372036854775807, null, -1]]
      - [uint64, row.u + 1u, [2, null, 1, 3]]
      - [uint64, row.u - 1u, [0, 18446744073709551614, null, 1]]
      - [uint64, row.u * 2u, [2, null, 0, 4]]
      - [uint64, 4u / row.u, [4, 0, null, 2]]
      - [uint64, 4u % row.u, [0, 4, null, 0]]
      - [int64, int(row.u), [1, null, 0, 2]]

  - name: logic absorbs an error in either order
    columns: {n: int64, l: list<int64>}
    rows: [[0, [0, 1]], [2, [0, 20]]]
    values:
      - [bool, 10 / row.n > 1 && row.n != 0, [false, true]]
      - [bool, row.n != 0 && 10 / row.n > 1, [false, true]]
      - [bool, 10 / row.n > 1 || row.n == 0, [true, true]]
      - [bool, row.n == 0 || 10 / row.n > 1, [true, true]]
      - [bool, 10 / row.n > 1 || row.n != 0, [null, true]]
      - [bool, row.n == 0 && 10 / row.n > 1, [null, false]]
      - [bool, "!(10 / row.n > 1)", [null, false]]
      - [bool, "!(10 / row.n > 1 && row.n != 0)", [true, false]]
      - [int64, "10 / row.n > 1 ? 1 : 2", [null, 1]]
      - [int64, "row.n == 0 ? -1 : 10 / row.n", [-1, 5]]
      - [bool, "0 in [row.n, 10 / row.n]", [null, false]]
      - [int64, "size([10 / row.n])", [null, 1]]
      - [utf8, redact(string(10 / row.n)), [null, "***"]]
      - [bool, "row.l.exists(v, 10 / v > 1)", [true, null]]
      - [bool, "row.l.all(v, 10 / v > 1)", [null, false]]
      - [list<int64>, "row.l.map(v, 20 / (v + row.n))", [null, [10, 0]]]
      - [list<int64>, "row.l.filter(v, 20 / (v + row.n) > 1)", [null, [0]]]

  - name: a bad conversion is an error, never a guess
    columns: {s: utf8, x: float64}
    rows: [["1.5", .nan], ["1_0", .inf], ["0x1F", 1.0e+19], [" 1", -1.0e+19], ["", 1.0e+30], ["9223372036854775808", -.inf]]
    values:
      - [int64, int(row.s), [null, null, null, null, null, null]]
      - [uint64, uint(row.s), [null, null, null, null, null, 9223372036854775808]]
      - [int64, int(row.x), [null, null, null, null, null, null]]
      - [uint64, uint(row.x), [null, null, 10000000000000000000, null, null, null]]
      - [float64, double(row.s + 'kg'), [null, null, null, null, null, null]]

  - name: a double divided by zero is no error
    columns: {x: float64, zero: float64}
    rows: [[1.0, 0.0], [-1.0, 0.0], [0.0, 0.0]]
    values:
      - [bool, row.x / row.zero > 1e308, [true, false, false]]
      - [bool, row.x / row.zero < -1e308, [false, true, false]]
      - [bool, row.x * 1e308 * 10.0 > 1e308, [true, false, false]]

  - name: decimals and times overflow too
    columns: {a: "decimal(18,2)", t: timestamp}
    rows: [["9999999999999999.99", 9999-12-31T23:00:00Z], ["2.00", 2030-01-01T00:00:00Z]]
    values:
      - ["decimal(18,2)", row.a + 0.01, [null, 2.01]]
      - ["decimal(18,2)", row.a * 2, [null, 4.0]]
      - ["decimal(18,4)", row.a * row.a, [null, 4.0]]
      - [timestamp, row.t + duration('2h'), [null, 2030-01-01T02:00:00Z]]

  - name: a transform too wide for its declared type is null
    columns: {id: int64, n: int64}
    rows: [[1, 1], [2, 2]]
    contract: {expose: [{name: id, type: int64}, {name: n, type: int8}]}
    rules: [{id: scale, op: transform, column: n, expr: row.n * 100}]
    queries: [{rows: [[1, 100], [2, null]]}]

  - name: an error hides the row and never fails the query
    columns: {id: int64, n: int64, s: utf8}
    rows: [[1, 1, "1"], [2, 0, "1"], [3, 1, one]]
    rules:
      - {id: ratio, op: admit, expr: "!(10 / row.n < ctx.clearance)"}
      - {id: numeric, op: assert, expr: int(row.s) != 0, on_fail: drop}
    verdict: {failures: {numeric: 1}}
    queries: [{sql: SELECT id FROM t, column: [1]}]

  - name: a decide that errs lets no one in
    columns: {id: int64}
    rows: [[1]]
    rules: [{id: ratio, op: decide, expr: 10 / ctx.clearance > 0}]
    queries:
      - {caller: {clearance: 2}, column: [1]}
      - {caller: {clearance: 0}, refused: "denied by `t` rule `ratio`"}
