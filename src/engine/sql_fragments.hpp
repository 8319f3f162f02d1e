// Pieces of SQL as types, so that a relation carries its alias and one kind of piece cannot be passed for another.
// Each holds text in one back end's dialect, already quoted.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace stipule::engine {

struct SqlIdentifier {
  std::string sql;
};

// One entry of a SELECT list.
struct SqlProjection {
  std::string sql;

  [[nodiscard]] SqlProjection as(const SqlIdentifier& name) const { return {sql + " AS " + name.sql}; }
};

// A condition over the columns of a relation that has the default alias.
struct SqlPredicate {
  std::string sql;
};

// A table's name or a query in brackets, with its alias. Both back ends write rules over the default alias.
struct SqlRelation {
  std::string sql;
  SqlIdentifier alias = {"t"};

  [[nodiscard]] SqlProjection column(const SqlIdentifier& name) const { return {alias.sql + "." + name.sql}; }
};

inline std::string format_as(const SqlProjection& projection) { return projection.sql; }
inline std::string format_as(const SqlPredicate& predicate) { return predicate.sql; }
// A relation is formatted as an item of a FROM clause.
inline std::string format_as(const SqlRelation& relation) { return relation.sql + " AS " + relation.alias.sql; }

inline std::string select_sql(const std::vector<SqlProjection>& columns, const SqlRelation& from,
                              const std::optional<SqlPredicate>& where) {
  return fmt::format("SELECT {} FROM {}{}", fmt::join(columns, ", "), from, where ? " WHERE " + where->sql : "");
}

}  // namespace stipule::engine
