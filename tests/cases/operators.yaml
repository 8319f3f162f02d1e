cases:
  - name: integer arithmetic truncates toward zero
    columns: {a: int64, b: int32}
    rows: [[7, 2], [-7, 2], [7, -2], [-7, -2], [0, 5]]
    values:
      - [int64, row.a + row.b, [9, -5, 5, -9, 5]]
      - [int64, row.a - row.b, [5, -9, 9, -5, -5]]
      - [int64, row.a * row.b, [14, -14, -14, 14, 0]]
      - [int64, row.a / row.b, [3, -3, -3, 3, 0]]
      - [int64, row.a % row.b, [1, -1, 1, -1, 0]]
      - [int64, -row.a, [-7, 7, -7, 7, 0]]
      - [int64, row.a + 0x1f, [38, 24, 38, 24, 31]]

  - name: precedence and association
    columns: {a: int64, p: bool, q: bool}
    rows: [[10, true, false], [20, false, false], [30, false, true]]
    values:
      - [int64, row.a + 2 * 3, [16, 26, 36]]
      - [int64, (row.a + 2) * 3, [36, 66, 96]]
      - [int64, row.a - 3 - 2, [5, 15, 25]]
      - [int64, row.a / 5 * 2, [4, 8, 12]]
      - [int64, row.a - -1, [11, 21, 31]]
      - [bool, row.p || row.q && false, [true, false, false]]
      - [bool, "!row.p && row.q", [false, false, true]]
      - [bool, "!!row.p", [true, false, false]]
      - [bool, row.a + 1 > 20 && row.a < 30, [false, true, false]]
      - [bool, "row.a + 10 in [20, 40]", [true, false, true]]
      - [int64, "row.p ? 1 : row.q ? 2 : 3", [1, 3, 2]]
      - [int64, "row.p || row.q ? row.a : 0", [10, 0, 30]]

  - name: narrow columns are widened before a rule sees them
    columns: {a: int8, b: int16, c: int32, u: uint8, v: uint32, f: float32, h: float16}
    rows: [[127, 32767, 2147483647, 255, 4294967295, 0.1, 1.5], [-128, -32768, -2147483648, 0, 0, 0.5, -2.0]]
    values:
      - [int64, row.a + row.a, [254, -256]]
      - [int64, -row.a, [-127, 128]]
      - [int64, row.b * row.b, [1073676289, 1073741824]]
      - [int64, row.c + row.c, [4294967294, -4294967296]]
      - [uint64, row.u + row.v, [4294967550, 0]]
      - [float64, row.f, [0.10000000149011612, 0.5]]
      - [bool, row.f == 0.1, [false, false]]
      - [bool, row.f > 0.1, [true, true]]
      - [float64, row.h * 2.0, [3.0, -4.0]]

  - name: unsigned integers
    columns: {u: uint64}
    rows: [[7], [18446744073709551615]]
    values:
      - [uint64, row.u - 2u, [5, 18446744073709551613]]
      - [uint64, row.u / 2u, [3, 9223372036854775807]]
      - [uint64, row.u % 4u, [3, 3]]
      - [uint64, row.u * 1u, [7, 18446744073709551615]]
      - [bool, row.u > 9223372036854775807u, [false, true]]

  - name: doubles
    columns: {x: float64, y: float64}
    rows: [[7.0, 2.0], [-1.5, 0.5]]
    values:
      - [float64, row.x + row.y, [9.0, -1.0]]
      - [float64, row.x - row.y, [5.0, -2.0]]
      - [float64, row.x * row.y, [14.0, -0.75]]
      - [float64, row.x / row.y, [3.5, -3.0]]
      - [float64, -row.x, [-7.0, 1.5]]
      - [float64, row.x + 2e3, [2007.0, 1998.5]]
      - [float64, row.y * 0.1 + 0.2, [0.4, 0.25]]

  - name: a whole-number literal follows a double or a uint
    columns: {x: float64, u: uint64}
    rows: [[1.0, 1], [2.5, 2], [-3.0, 3]]
    values:
      - [bool, row.x > 1, [false, true, false]]
      - [bool, -3 == row.x, [false, false, true]]
      - [float64, row.x / 2, [0.5, 1.25, -1.5]]
      - [bool, "row.x in [1, 2.5]", [true, true, false]]
      - [bool, "row.x in [1, -3]", [true, false, true]]
      - [bool, row.x < 9007199254740992, [true, true, true]]
      - [uint64, row.u + 1, [2, 3, 4]]
      - [bool, "row.u in [1, 3]", [true, false, true]]

  - name: every ordered type compares
    columns: {i: int64, x: float64, s: utf8, y: binary, p: bool, t: timestamp, d: duration}
    rows:
      - [1, 1.0, B, B, false, 2030-01-01T00:00:00Z, 999999]
      - [2, 2.0, a, a, true, 2030-01-02T00:00:00Z, 1000000]
      - [3, 3.0, é, é, true, 2030-01-03T00:00:00Z, 1000001]
    values:
      - [bool, row.i < 2, [true, false, false]]
      - [bool, row.i <= 2, [true, true, false]]
      - [bool, row.i > 2, [false, false, true]]
      - [bool, row.i >= 2, [false, true, true]]
      - [bool, row.i == 2, [false, true, false]]
      - [bool, row.i != 2, [true, false, true]]
      - [bool, 2 < row.i, [false, false, true]]
      - [bool, row.x >= 2.0, [false, true, true]]
      - [bool, row.s < 'a', [true, false, false]]
      - [bool, row.s > 'z', [false, false, true]]
      - [bool, row.s == 'b', [false, false, false]]
      - [bool, row.y >= b'a', [false, true, true]]
      - [bool, row.y == b'\xc3\xa9', [false, false, true]]
      - [bool, row.p > false, [false, true, true]]
      - [bool, "row.t <= timestamp('2030-01-02T00:00:00Z')", [true, true, false]]
      - [bool, row.d > duration('1s'), [false, false, true]]

  - name: string literals
    columns: {s: utf8}
    rows: [[x]]
    values:
      - [utf8, row.s + 'a' + "b", [xab]]
      - [utf8, row.s + 'it\'s', ["xit's"]]
      - [utf8, row.s + '''a'b''', ["xa'b"]]
      - [utf8, row.s + """a"b""", ['xa"b']]
      - [utf8, row.s + r'\d\n', ['x\d\n']]
      - [utf8, row.s + '\t\n\\', ["x\t\n\\"]]
      - [utf8, row.s + '\x41\101\u00e9\U0001F600', [xAAé😀]]
      - [utf8, "row.s + \"'); SELECT 1; --\"", ["x'); SELECT 1; --"]]
      - [int64, size(row.s + '\x00z'), [3]]
      - [utf8, "row.s // a comment\n + 'y'", [xy]]

  - name: membership
    columns: {s: utf8, tags: list<utf8>, n: int64, ns: list<int32>}
    rows: [[a, [a, b], 1, [1, 2]], [c, [a, b], 3, [1, 2]], [a, [], 1, []]]
    caller: {roles: [c, d]}
    values:
      - [bool, "row.s in ['a', 'z']", [true, false, true]]
      - [bool, row.s in row.tags, [true, false, false]]
      - [bool, "'b' in row.tags", [true, true, false]]
      - [bool, row.n in row.ns, [true, false, false]]
      - [bool, row.s in ctx.roles, [false, true, false]]
      - [bool, "!(row.s in ctx.roles)", [true, false, true]]
      - [bool, "2 in [row.n + 1, 9]", [true, false, true]]

  - name: membership in no roles
    columns: {s: utf8}
    rows: [[a]]
    values:
      - [bool, row.s in ctx.roles, [false]]
      - [bool, "!(row.s in ctx.roles)", [true]]

  - name: NaN compares as in CEL
    columns: {x: float64}
    rows: [[.nan], [.inf], [-.inf], [-0.0]]
    values:
      - [bool, row.x == row.x, [false, true, true, true]]
      - [bool, row.x != row.x, [true, false, false, false]]
      - [bool, row.x > 0.0, [false, true, false, false]]
      - [bool, row.x >= 0.0, [false, true, false, true]]
      - [bool, row.x < 0.0, [false, false, true, false]]
      - [bool, 0.0 < row.x, [false, true, false, false]]
      - [bool, "!(row.x > 0.0)", [true, false, true, true]]
      - [bool, "!(row.x <= 0.0)", [true, true, false, false]]
      - [bool, row.x != 1.0, [true, true, true, true]]
      - [bool, row.x == 0.0, [false, false, false, true]]
      - [bool, "row.x in [row.x, 5.0]", [false, true, true, true]]
      - [bool, "[row.x].exists(v, v > 1.0)", [false, true, false, false]]

  - name: a NaN is not admitted by bounds that every number meets
    columns: {id: int64, x: float64}
    rows: [[1, 5.0], [2, .nan], [3, 6.0]]
    rules: [{id: high, op: admit, expr: row.x > 1.0}]
    queries:
      - {sql: SELECT id FROM t ORDER BY id, column: [1, 3]}
      - {sql: SELECT count(*) FROM t, column: [2]}

  - name: decimals are exact
    columns: {a: "decimal(10,2)", b: "decimal(6,2)", n: int64}
    rows: [["0.10", "0.20", 3], ["9.50", "-1.25", -2], ["-9.99", "0.01", 0]]
    values:
      - ["decimal(18,2)", row.a + row.b, [0.3, 8.25, -9.98]]
      - ["decimal(18,2)", row.a - row.b, [-0.1, 10.75, -10.0]]
      - ["decimal(18,2)", -row.a, [-0.1, -9.5, 9.99]]
      - ["decimal(18,2)", row.a * row.n, [0.3, -19.0, 0.0]]
      - ["decimal(18,2)", 2 * row.a, [0.2, 19.0, -19.98]]
      - ["decimal(18,4)", row.a * row.b, [0.02, -11.875, -0.0999]]
      - ["decimal(18,5)", row.a * 1.075, [0.1075, 10.2125, -10.73925]]
      - ["decimal(18,2)", row.a + 1, [1.1, 10.5, -8.99]]
      - ["decimal(18,2)", "row.n > 0 ? row.a : 0.5", [0.1, 0.5, 0.5]]
      - [bool, row.a + row.b == 0.3, [true, false, false]]
      - [bool, row.a >= 9.5, [false, true, false]]
      - [bool, row.a > row.b, [false, true, false]]
      - [bool, "row.a in [0.1, -9.99, 3]", [true, false, true]]
      - [int64, int(row.a), [0, 9, -9]]
      - [float64, double(row.a), [0.1, 9.5, -9.99]]

  - name: all eighteen digits of a decimal count
    columns: {a: "decimal(18,2)"}
    rows: [["9999999999999999.98"]]
    rules: [{id: cent, op: transform, column: a, expr: row.a + 0.01}]
    queries: [{sql: "SELECT a::VARCHAR FROM t", column: ["9999999999999999.99"]}]
