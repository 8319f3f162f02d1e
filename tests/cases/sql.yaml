# Caller `acme` sees rows 1, 2 and 5. Row 3 is another tenant's, row 4 breaks an assert, and `org` is hidden.
shared:
  columns: {id: int64, org: utf8, phone: utf8, n: int64, text: utf8}
  rows:
    - [1, acme, "5550199", 7, "1"]
    - [2, acme, "9990142", null, "2"]
    - [3, globex, "5550107", 9223372036854775807, secret]
    - [4, acme, "5550100", -1, private]
    - [5, acme, "1110199", -7, "5"]
  contract:
    expose: [{name: id, type: int64}, {name: phone, type: utf8}, {name: n, type: int64}, {name: text, type: utf8}]
  rules:
    - {id: own, op: admit, expr: row.org == ctx.tenant || row.org == ctx.tier}
    - {id: not_four, op: assert, expr: row.id != 4, on_fail: drop}
    - {id: short, op: transform, column: phone, expr: "partial(row.phone, 3)"}

cases:
  - name: every form of query
    queries:
      - {sql: SELECT 1 + 1, column: [2]}
      - {sql: "VALUES (1, 'a'), (2, 'b')", rows: [[1, a], [2, b]]}
      - {sql: "/* first */ SELECT count(*) FROM t; -- last", column: [3]}
      - {sql: "WITH RECURSIVE r(i) AS (SELECT min(id) FROM t UNION ALL SELECT id FROM r, t WHERE id = i + 1) FROM r ORDER BY i", column: [1, 2]}
      - {sql: "SELECT * FROM range(1, 6) EXCEPT SELECT id FROM t ORDER BY 1", column: [3, 4]}
      - {sql: "SELECT a.id, b.id AS next FROM t a LEFT JOIN t b ON b.id = a.id + 1 ORDER BY 1", rows: [[1, 2], [2, null], [5, null]]}
      - {sql: "SELECT (SELECT count(*) FROM t b WHERE b.id < a.id) FROM t a ORDER BY id", column: [0, 1, 2]}
      - {sql: "SELECT sum(id) OVER (ORDER BY id) FROM t ORDER BY id", column: [1, 3, 8]}
      - {sql: "SELECT id FROM t ORDER BY id DESC LIMIT 1 OFFSET 1", column: [2]}
      - {sql: "SELECT unnest([id, -id]) FROM t WHERE id = 5 ORDER BY 1", column: [-5, 5]}
      - {sql: "SELECT 'DROP TABLE t; read_csv(1)' AS try", column: [DROP TABLE t; read_csv(1)]}

  - name: the dialect
    queries:
      - {sql: "SELECT n / 2, n / 2.0 FROM t ORDER BY id", rows: [[3, 3.5], [null, null], [-3, -3.5]]}
      - {sql: SELECT n FROM t ORDER BY n, column: [-7, 7, null]}
      - {sql: SELECT n FROM t ORDER BY n DESC, column: [null, 7, -7]}
      - {sql: SELECT ID FROM t WHERE "N" = 7, column: [1]}
      - {sql: "SELECT hour(TIMESTAMPTZ '2030-01-01 05:00:00+02')", column: [3]}

  - name: counts and bounds never come from the files' metadata
    queries:
      - {sql: "SELECT count(*), count(n), min(n), max(n), max(text) FROM t", rows: [[3, 2, -7, 7, "5"]]}
      - {sql: "SELECT count(*) FROM t WHERE id IN (3, 4)", column: [0]}

  - name: nothing in the query runs on a hidden row
    queries:
      - {sql: "SELECT id FROM t WHERE text::INT > 1 ORDER BY id", column: [2, 5]}
      - {sql: "SELECT id FROM t WHERE n + 1 > 0", column: [1]}
      - {sql: "SELECT id FROM t WHERE json_extract(text, '$') IS NOT NULL ORDER BY id", column: [1, 2, 5]}
      - {sql: "SELECT count(*) FROM t WHERE CASE WHEN id = 3 THEN error(text) ELSE true END", column: [3]}
      - {sql: "SELECT id FROM t WHERE text::INT > 1", caller: {tier: globex}, error: secret}

  - name: a mask holds in every clause
    queries:
      - {sql: "SELECT id FROM t WHERE phone = '5550199' OR phone LIKE '555%'", column: []}
      - {sql: "SELECT id FROM t WHERE phone = '***199' ORDER BY id", column: [1, 5]}
      - {sql: "SELECT id FROM t JOIN (VALUES ('5550199'), ('***142')) v(phone) USING (phone)", column: [2]}
      - {sql: "SELECT id FROM t ORDER BY phone, id LIMIT 2", column: [2, 1]}
      - {sql: "SELECT phone, count(*) FROM t GROUP BY phone ORDER BY phone", rows: [["***142", 1], ["***199", 2]]}
      - {sql: "SELECT t FROM t WHERE id = 1", column: [{id: 1, phone: "***199", n: 7, text: "1"}]}
      - {sql: "SELECT COLUMNS('.*') FROM t WHERE id = 1", rows: [[1, "***199", 7, "1"]]}

  - name: names are resolved, not matched
    queries:
      - {sql: 'SELECT count(*) FROM "t" AS other', column: [3]}
      - {sql: "WITH t AS (SELECT 9 AS id) SELECT id FROM t", column: [9]}
      - {sql: "WITH t AS (SELECT id + 10 AS id FROM t) SELECT id FROM t ORDER BY id", column: [11, 12, 15]}
      - {sql: "SELECT count(*) FROM (WITH t AS (SELECT 1) FROM t) a, t", column: [3]}
      - {sql: "WITH c AS MATERIALIZED (FROM t) SELECT count(*) FROM c a, c b", column: [9]}
      - {sql: "WITH c AS NOT MATERIALIZED (FROM t) SELECT count(*) FROM c a, c b", column: [9]}

  - name: a refusal reaches a contract wherever it is named
    rules: [{id: nobody, op: decide, expr: ctx.tier == 'x'}]
    refused:
      "denied by `t` rule `nobody`":
        - SELECT (SELECT 1 FROM t LIMIT 1)
        - SELECT 1 WHERE EXISTS (FROM "t")
        - WITH t AS (FROM t) FROM t
        - SELECT 1 UNION ALL SELECT id FROM t LIMIT 0
        - FROM (WITH t AS (SELECT 1) FROM t) a, t

  - name: only one query is allowed
    refused:
      "only queries are allowed: `INSERT` is refused": [INSERT INTO t VALUES (1), insert nonsense here]
      "`UPDATE` is refused": [UPDATE t SET id = 1]
      "`DELETE` is refused": [DELETE FROM t, "/* a */ -- b\n delete from from"]
      "`CREATE` is refused": [CREATE TABLE u AS FROM t, CREATE MACRO m() AS 1]
      "`DROP` is refused": [DROP TABLE t]
      "`ALTER` is refused": [ALTER TABLE t RENAME TO u]
      "`COPY` is refused": [COPY t TO 'out.csv', COPY (FROM t) TO 'out.csv']
      "`SET` is refused": [SET threads = 1]
      "`PRAGMA` is refused": [PRAGMA database_list]
      "`ATTACH` is refused": [ATTACH 'other.db']
      "`DETACH` is refused": [DETACH other]
      "`INSTALL` is refused": [INSTALL './absent.duckdb_extension']
      "`LOAD` is refused": [LOAD './absent.duckdb_extension']
      "`EXPLAIN` is refused": [EXPLAIN SELECT * FROM t, EXPLAIN ANALYZE SELECT * FROM t]
      multiple statements: [SELECT 1; SELECT 2, SELECT 1; DROP TABLE t]
      "refused: ":
        - CALL range(1)
        - BEGIN
        - EXPORT DATABASE 'out'
        - PREPARE p AS SELECT 1
        - WITH c AS (SELECT 1) INSERT INTO t FROM c
        - DESCRIBE t
        - SHOW TABLES
        - SUMMARIZE t
        - SELECT * FROM (DESCRIBE t)
        - WITH c AS (FROM (SUMMARIZE t)) FROM c
        - SELECT (SELECT count(*) FROM (SHOW ALL TABLES))

  - name: functions that reach past the view are refused
    refused:
      read_parquet:
        - FROM read_parquet('data/t/*.parquet')
        - FROM "read_parquet"('data/t/*.parquet')
        - FROM system.main.read_parquet('data/t/*.parquet')
        - SELECT (SELECT count(*) FROM read_parquet('data/t/*.parquet'))
      parquet_metadata: [FROM parquet_metadata('data/t/*.parquet')]
      read_text: [FROM read_text('_peql/audit.jsonl')]
      glob: [FROM glob('**')]
      query: [FROM query('SELECT 1'), FROM query_table('t')]
      duckdb_: [FROM duckdb_settings(), FROM duckdb_functions()]
      stats: [SELECT stats(n) FROM t, SELECT n.stats() FROM t, "SELECT list_transform([n], lambda v: stats(v)) FROM t"]
      current_setting: [SELECT current_setting('threads')]
      "refused: ":
        - FROM READ_CSV('../inputs/*')
        - SELECT current_query()
        - SELECT json_serialize_plan('SELECT * FROM t')
        - FROM pragma_table_info('t')
        - SELECT try(text::INT) FROM t
        - SELECT id FROM t WHERE id IN (SELECT TRY(1))
        - FROM t USING SAMPLE 50% (bernoulli, 1)
        - FROM t TABLESAMPLE reservoir(2 ROWS) REPEATABLE (1)

  - name: only contracts are tables
    refused:
      no contract named:
        - FROM absent
        - FROM T
        - FROM "T"
        - FROM main.t
        - FROM memory.main.t
        - FROM 'data/t/*.parquet'
        - FROM "_peql/audit.jsonl"
        - FROM information_schema.tables
        - FROM duckdb_views
        - FROM sqlite_master
        - FROM pg_catalog.pg_class

  - name: hidden and physical columns do not exist
    errors:
      org: [SELECT org FROM t, SELECT id FROM t WHERE org = 'acme', SELECT id FROM t ORDER BY t.org, SELECT * EXCLUDE (org) FROM t]
      filename: [SELECT filename FROM t]
      file_row_number: [SELECT file_row_number FROM t]
      rowid: [SELECT rowid FROM t]
      _c_not_four: [SELECT _c_not_four FROM t]
      "error: ": ["SELECT COLUMNS('^_[cd]_') FROM t", "SELECT #5 FROM t"]

  - name: bad SQL
    errors:
      SELEC: [SELEC 1]
      does not exist: [SELECT getenv('TZ'), SELECT no_such_function()]
      syntax error: [SELECT * FROM, "SELECT (1"]
      unterminated: ["SELECT 'open"]
      GROUP BY: ["SELECT id, count(*) FROM t"]
      "***199": ["SELECT phone::INT FROM t WHERE id = 1"]
      "error: ": ["", "-- nothing", ";", SELECT $1]
