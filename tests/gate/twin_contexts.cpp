#include "twin_contexts.hpp"

namespace stipule::test {
namespace {

const char* const kUnnested = "(SELECT * REPLACE (unnest(ln) AS n, unnest(lx) AS x, unnest(ls) AS s) FROM t)";

Role scalar() {
  const Lines filters = {
      "SELECT id FROM t WHERE $ IS NOT NULL",
      "SELECT count(*) FROM t WHERE CAST($ AS VARCHAR) <> 'z' AND id >= 0",
      "SELECT id FROM t WHERE id < 0 OR $ IS NOT NULL",
      "SELECT id, v FROM (SELECT id, $ AS v FROM t) WHERE v IS NOT NULL",
  };
  const Lines projections = {
      "SELECT id, $ FROM t",
      "SELECT id, CASE WHEN id % 2 = 0 THEN CAST($ AS VARCHAR) END FROM t WHERE id BETWEEN 0 AND 99",
      "SELECT DISTINCT $ FROM t",
  };
  const Lines joins = {
      "SELECT k FROM range(100) r(k) JOIN t ON k = id AND $ IS NOT NULL",
      "SELECT k, id FROM range(20) r(k) LEFT JOIN t ON k = id AND $ IS NOT NULL",
      "SELECT count(*) FROM (SELECT $ AS v FROM t) one JOIN (SELECT $ AS v FROM t WHERE id < 9) two USING (v)",
      "SELECT k FROM (SELECT id AS k FROM t WHERE $ IS NOT NULL) SEMI JOIN t ON k = id",
      "SELECT k, v FROM range(9) r(k), LATERAL (SELECT $ AS v FROM t WHERE id = k)",
  };
  const Lines subqueries = {
      "SELECT k FROM range(100) r(k) WHERE EXISTS (FROM t WHERE id = k AND $ IS NOT NULL)",
      "SELECT k FROM range(100) r(k) WHERE k NOT IN (SELECT id FROM t WHERE $ IS NOT NULL)",
      "SELECT k, (SELECT $ FROM t WHERE id = k) FROM range(20) r(k)",
      "SELECT id FROM (FROM t WHERE $ IS NOT NULL INTERSECT FROM t)",
      "SELECT id FROM (FROM t EXCEPT FROM t WHERE id > 50) WHERE $ IS NOT NULL",
      "SELECT id FROM (FROM t UNION ALL FROM t) WHERE $ IS NOT NULL",
  };
  const Lines ctes = {
      "WITH c AS (FROM t) SELECT id FROM c WHERE $ IS NOT NULL",
      "WITH c AS (FROM t) SELECT id FROM c WHERE $ IS NOT NULL UNION ALL SELECT id FROM c WHERE $ IS NULL",
      "WITH c AS MATERIALIZED (FROM t) SELECT id FROM c WHERE $ IS NOT NULL",
      "WITH c AS NOT MATERIALIZED (SELECT id, $ AS v FROM t WHERE $ IS NOT NULL) FROM c one JOIN c two USING (id)",
      "WITH RECURSIVE c(k) AS (SELECT 2 UNION SELECT k + 1 FROM c JOIN t ON id = k + 1 WHERE $ IS NOT NULL) FROM c",
  };
  const Lines lambdas = {
      "SELECT id, list_transform([1, 2], lambda k: $) FROM t",
      "SELECT id FROM t WHERE len(list_filter([1, 2], lambda k: $ IS NOT NULL)) > 0",
      "SELECT id, list_reduce(['', ''], lambda so_far, k: so_far || CAST($ AS VARCHAR)) FROM t",
  };
  const Lines nested = {
      "SELECT id, list_transform(ln, lambda n: $), list_transform(lx, lambda x: $), list_transform(ls, lambda s: $) "
      "FROM t",
      std::string("SELECT id FROM ") + kUnnested + " WHERE $ IS NOT NULL",
      "SELECT id, {'v': [$], 'whole': t} FROM t",
  };
  const Lines windows = {
      "SELECT id, lag($) OVER (ORDER BY id) FROM t",
      "SELECT id FROM t QUALIFY row_number() OVER (PARTITION BY $ ORDER BY id) <= 2",
  };
  const Lines aggregates = {
      "SELECT $ AS v, count(*) FROM t GROUP BY v",
      "SELECT count(DISTINCT $), count(*) FILTER (WHERE $ IS NULL) FROM t",
      "SELECT v FROM (SELECT $ AS v FROM t) GROUP BY v HAVING CAST(v AS VARCHAR) <> 'z'",
  };
  const Lines limits = {
      "FROM t ORDER BY $ DESC, id LIMIT 3",
      "FROM t WHERE $ IS NOT NULL ORDER BY id LIMIT 3",
      "SELECT id, $, s, ln FROM t ORDER BY n DESC, id LIMIT 3 OFFSET 1",
  };
  return {"scalar",
          filters[0],
          "SELECT id, $ AS v FROM t",
          {filters, projections, joins, subqueries, ctes, lambdas, nested, windows, aggregates, limits}};
}

Role aggregate() {
  return {"aggregate",
          "SELECT 1 FROM t HAVING $ IS NOT NULL",
          "SELECT 0 AS id, $ AS v FROM t",
          {{"SELECT $ FROM t", "SELECT id % 4 AS k, $ FROM t GROUP BY k", "SELECT b, $ FROM t GROUP BY ROLLUP (b)"},
           {"SELECT id % 4 AS k FROM t GROUP BY k HAVING $ IS NOT NULL", "SELECT $ FILTER (WHERE id < 50) FROM t"},
           {"SELECT $ FROM t JOIN range(50) r(k) ON k = id"},
           {"SELECT k, (SELECT $ FROM t WHERE id = k) FROM range(9) r(k)"},
           {"WITH c AS (FROM t) SELECT $ FROM c UNION ALL SELECT $ FROM c WHERE id < 50"},
           {"SELECT list_transform([1], lambda k: v) FROM (SELECT $ AS v FROM t)"},
           {std::string("SELECT $ FROM ") + kUnnested},
           {"SELECT id, $ OVER (ORDER BY id ROWS 2 PRECEDING) FROM t", "SELECT id, $ OVER () FROM t"},
           {"SELECT $ FROM (FROM t ORDER BY id LIMIT 5)"}}};
}

// For an expression that can stand only in a select list.
Role selected(const std::string& name, const std::string& item) {
  const std::string rows = "(SELECT id, " + item + " AS v FROM t)";
  return {name,
          "FROM " + rows,
          "FROM " + rows,
          {{"FROM " + rows + " WHERE v IS NOT NULL"},
           {"FROM " + rows + " JOIN range(50) r(k) ON k = id"},
           {"SELECT k FROM range(50) r(k) WHERE EXISTS (FROM " + rows + " WHERE id = k AND v IS NOT NULL)"},
           {"WITH c AS " + rows + " FROM c UNION ALL FROM c WHERE id < 50"},
           {"SELECT list_transform([1], lambda k: v) FROM " + rows},
           {"SELECT id, " + item + " FROM " + kUnnested + " WHERE n = 1"},
           {"SELECT v, count(*) FROM " + rows + " GROUP BY v"},
           {"FROM " + rows + " ORDER BY id, v LIMIT 5"}}};
}

}  // namespace

const std::vector<Role>& roles() {
  static const std::vector<Role> kRoles = {scalar(), aggregate(), selected("window", "$ OVER (ORDER BY id)"),
                                           selected("row generator", "$")};
  return kRoles;
}

}  // namespace stipule::test
