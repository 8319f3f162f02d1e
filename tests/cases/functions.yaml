cases:
  - name: size
    columns: {s: utf8, y: binary, l: list<int64>, e: "fixed_size_list<float32, 2>"}
    rows: [[héé😀, héé, [1, 2, 3], [1, 2]], ["", "", [], [3, 4]], ["e\u0301", a, [null], [5, 6]]]
    values:
      - [int64, size(row.s), [4, 0, 2]]
      - [int64, row.s.size(), [4, 0, 2]]
      - [int64, size(row.y), [5, 0, 1]]
      - [int64, size(row.l), [3, 0, 1]]
      - [bool, row.l.size() == 0, [false, true, false]]
      - [int64, size(row.e), [2, 2, 2]]

  - name: searches are case-sensitive and have no wildcards
    columns: {s: utf8, t: utf8}
    rows: [[a%c, "%"], [abc, _], [ABC, AB], ["", ""]]
    values:
      - [bool, row.s.startsWith('a'), [true, true, false, false]]
      - [bool, row.s.startsWith('a%'), [true, false, false, false]]
      - [bool, row.s.endsWith('c'), [true, true, false, false]]
      - [bool, row.s.endsWith('_c'), [false, false, false, false]]
      - [bool, row.s.contains(row.t), [true, false, true, true]]
      - [bool, row.s.startsWith(row.t), [false, false, true, true]]
      - [bool, row.s.endsWith(''), [true, true, true, true]]

  - name: patterns search anywhere and know Unicode
    columns: {s: utf8}
    rows: [[ab12], [٣], [é], ["\u2003"], ["x\nab"]]
    values:
      - [bool, row.s.matches('b1'), [true, false, false, false, false]]
      - [bool, "matches(row.s, '^ab')", [true, false, false, false, false]]
      - [bool, row.s.matches(r'\d'), [true, true, false, false, false]]
      - [bool, row.s.matches(r'^\D+$'), [false, false, true, true, true]]
      - [bool, row.s.matches(r'^\w+$'), [true, true, true, false, false]]
      - [bool, row.s.matches(r'\W'), [false, false, false, true, true]]
      - [bool, row.s.matches(r'\s'), [false, false, false, true, true]]
      - [bool, "row.s.matches(r'^[\\d\\s]$')", [false, true, false, true, false]]
      - [bool, "row.s.matches(r'^[^\\w]$')", [false, false, false, true, false]]
      - [bool, "row.s.matches('[0-9]')", [true, false, false, false, false]]
      - [bool, row.s.matches('^.$'), [false, true, true, true, false]]
      - [bool, "row.s.matches('(?i)AB')", [true, false, false, false, true]]
      - [bool, row.s.matches(r'\\d'), [false, false, false, false, false]]

  - name: conversions
    columns: {i: int64, u: uint64, x: float64, s: utf8, f: utf8}
    rows: [[7, 7, 2.7, "42", "1.5"], [0, 0, 0.5, "007", 2e3], [-7, 9, -2.7, "-3", "-0.25"]]
    values:
      - [int64, int(row.i), [7, 0, -7]]
      - [int64, int(row.u), [7, 0, 9]]
      - [int64, int(row.x), [2, 0, -2]]
      - [int64, int(row.s), [42, 7, -3]]
      - [uint64, uint(row.i), [7, 0, null]]
      - [uint64, uint(row.u), [7, 0, 9]]
      - [uint64, uint(row.x), [2, 0, null]]
      - [uint64, uint(row.s), [42, 7, null]]
      - [float64, double(row.i), [7.0, 0.0, -7.0]]
      - [float64, double(row.u), [7.0, 0.0, 9.0]]
      - [float64, double(row.x), [2.7, 0.5, -2.7]]
      - [float64, double(row.f), [1.5, 2000.0, -0.25]]
      - [utf8, string(row.i), ["7", "0", "-7"]]
      - [utf8, string(row.u), ["7", "0", "9"]]
      - [utf8, string(row.s), ["42", "007", "-3"]]

  - name: masks
    columns: {s: utf8, y: binary, n: int64}
    rows: [[abc, abc, 2], ["", "", 0], [é😀é, é, -1]]
    values:
      - - utf8
        - hash_sha256(row.s)
        - - ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad
          - e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855
          - c7ad85c50b88ce3a33c0cebe98b8d1d1bb6da8c1927a0f47239af8a14f867dd9
      - [bool, hash_sha256(row.y) == hash_sha256(row.s), [true, true, false]]
      - [bool, hash_sha256(row.y) == hash_sha256('é'), [false, false, true]]
      - [utf8, redact(row.s), ["***", "***", "***"]]
      - [utf8, "partial(row.s, 2)", ["***bc", "***", "***😀é"]]
      - [utf8, "partial(row.s, 3)", ["***", "***", "***"]]
      - [utf8, "partial(row.s, 0)", ["***", "***", "***"]]
      - [utf8, "partial(row.s, -1)", ["***", "***", "***"]]
      - [utf8, "partial(row.s, row.n)", ["***bc", "***", "***"]]

  - name: a pseudonym is stable, and is not the plain hash
    columns: {id: int64, s: utf8, plain: utf8}
    rows: [[1, ann, ""], [2, ann, ""], [3, bob, ""], [4, null, ""]]
    rules:
      - {id: keyed, op: transform, column: s, expr: pseudonym(row.s)}
      - {id: unkeyed, op: transform, column: plain, expr: hash_sha256(row.s)}
    queries:
      - sql: SELECT list(id ORDER BY id) FROM t GROUP BY s ORDER BY 1
        column: [[1, 2], [3], [4]]
      - sql: SELECT s = plain, regexp_full_match(s, '[0-9a-f]{64}') FROM t ORDER BY id
        rows: [[false, true], [false, true], [false, true], [null, null]]

  - name: is_msisdn
    columns: {s: utf8}
    rows: [["254712345678"], ["254112345678"], ["+254712345678"], ["254212345678"], ["25471234567"], ["2547123456789"], ["254712345678\n"]]
    values: [[bool, is_msisdn(row.s), [true, true, false, false, false, false, false]]]

  - name: is_email
    columns: {s: utf8}
    rows: [[a@b.c], [é@b.c.d], [a@.b.c], [a@b], ["@b.c"], [a@b.], [a@.c], [a@b@c.d], [a b@c.d], ["a@b.c\n"], ["a\u2003@b.c"], [""]]
    values: [[bool, is_email(row.s), [true, true, true, false, false, false, false, false, false, false, false, false]]]

  - name: ASCII case and trimming
    columns: {s: utf8}
    rows: [[" Éa Zé\t\n"], ["\u2003x\u00a0"], ["  "]]
    values:
      - [utf8, row.s.lowerAscii(), [" Éa zé\t\n", "\u2003x\u00a0", "  "]]
      - [utf8, row.s.upperAscii(), [" ÉA Zé\t\n", "\u2003X\u00a0", "  "]]
      - [utf8, row.s.trim(), [Éa Zé, x, ""]]

  - name: macros
    columns: {l: list<int64>, n: int64, tags: list<utf8>}
    rows: [[[1, 2, 3], 2, [ab, c]], [[5], 2, [x]], [[], 2, []]]
    caller: {roles: [c]}
    values:
      - [bool, "row.l.exists(v, v == row.n)", [true, false, false]]
      - [bool, "row.l.all(v, v > row.n)", [false, true, true]]
      - [list<int64>, "row.l.filter(v, v % 2 == 1)", [[1, 3], [5], []]]
      - [list<int64>, "row.l.map(v, v * row.n)", [[2, 4, 6], [10], []]]
      - [list<utf8>, "row.l.filter(v, v > 1).map(v, string(v))", [["2", "3"], ["5"], []]]
      - [list<utf8>, "row.tags.map(t, partial(t, 1))", [["***b", "***"], ["***"], []]]
      - [bool, "row.l.exists(a, row.l.exists(b, a == b + 1))", [true, false, false]]
      - [bool, "row.l.all(v, row.tags.exists(v, size(v) == 2))", [true, false, true]]
      - [bool, "row.tags.exists(t, t in ctx.roles)", [true, false, false]]
      - [bool, "ctx.roles.all(r, r in row.tags)", [true, false, false]]
      - [bool, "[1, 2].exists(n, n == row.n)", [true, true, true]]
      - [bool, "row.l.exists(l, l == 5)", [false, true, false]]

  - name: calendar parts are in UTC and count from zero
    columns: {t: "timestamp[us, Asia/Tokyo]"}
    rows: [[2032-02-29T23:59:58.900Z], [2030-01-01T00:00:00Z], [1969-12-28T12:30:59.999999Z]]
    values:
      - [int64, row.t.getFullYear(), [2032, 2030, 1969]]
      - [int64, row.t.getMonth(), [1, 0, 11]]
      - [int64, row.t.getDayOfMonth(), [28, 0, 27]]
      - [int64, row.t.getDayOfYear(), [59, 0, 361]]
      - [int64, row.t.getDayOfWeek(), [0, 2, 0]]
      - [int64, row.t.getHours(), [23, 0, 12]]
      - [int64, row.t.getMinutes(), [59, 0, 30]]
      - [int64, row.t.getSeconds(), [58, 0, 59]]

  - name: time arithmetic
    columns: {t: timestamp, ms: "timestamp[ms]", ns: "timestamp[ns]", d: duration, s: "duration[s]"}
    rows: [[2030-01-31T23:00:00Z, 2030-02-01T00:30:00Z, 2030-01-31T23:00:00.000000999Z, 5400000000, 5400]]
    caller: {now: "2030-02-02T01:00:00+02:00"}
    values:
      - [timestamp, row.t + row.d, [2030-02-01T00:30:00Z]]
      - [timestamp, row.d + row.t, [2030-02-01T00:30:00Z]]
      - [timestamp, row.t - duration('720h'), [2030-01-01T23:00:00Z]]
      - [timestamp, timestamp(row.ms), [2030-02-01T00:30:00Z]]
      - [bool, row.ms - row.t == row.d, [true]]
      - [bool, row.t - row.ms == -row.d, [true]]
      - [bool, row.ns > row.t, [true]]
      - [bool, row.ns + row.d - row.d == row.ns, [true]]
      - [bool, duration(row.s) == row.d, [true]]
      - [bool, row.d + row.d == duration('3h'), [true]]
      - [bool, row.d - duration('2h') == duration('-30m'), [true]]
      - [bool, row.d == duration('1h30m'), [true]]
      - [bool, row.d == duration('1.5h'), [true]]
      - [bool, row.d == duration('+5399s999ms999us1000ns'), [true]]
      - [bool, row.d == duration('5400000000µs'), [true]]
      - [bool, row.d == duration('5400s400ns'), [true]]
      - [bool, row.d < duration('5400s600ns'), [true]]
      - [bool, "row.t == timestamp('2030-02-01T04:30:00+05:30')", [true]]
      - [bool, ctx.now - row.t == duration('24h'), [true]]

  - name: dates
    columns: {d: date, t: timestamp}
    rows: [[2030-01-31, 2030-01-31T23:59:59Z], [1969-12-28, 1969-12-31T12:00:00Z], [null, null]]
    values:
      - [bool, row.d == date('2030-01-31'), [true, false, null]]
      - [bool, row.d < date('2000-01-01'), [false, true, null]]
      - [bool, "row.d in [date('1969-12-28')]", [false, true, null]]
      - [bool, has(row.d), [true, true, false]]
      - [date, date(row.t), [2030-01-31, 1969-12-31, null]]
      - [timestamp, timestamp(row.d), [2030-01-31T00:00:00Z, 1969-12-28T00:00:00Z, null]]
      - [int64, row.d.getFullYear(), [2030, 1969, null]]
      - [int64, row.d.getMonth(), [0, 11, null]]
      - [int64, row.d.getDayOfMonth(), [30, 27, null]]
      - [int64, row.d.getDayOfYear(), [30, 361, null]]
      - [int64, row.d.getDayOfWeek(), [4, 0, null]]

  - name: dictionary and large columns read as their values
    columns: {d: dictionary, s: large_utf8, y: large_binary}
    rows: [[red, red, ab], [blue, red, ""]]
    values:
      - [bool, row.d == row.s, [true, false]]
      - [utf8, row.d + row.s, [redred, bluered]]
      - [int64, size(row.y), [2, 0]]
