#include "spark/key_sql.hpp"

#include "base/strings.hpp"

namespace stipule::spark {
namespace {

using cel::ColumnKind;
using cel::ColumnType;

StringList key_column_names(std::string_view table, std::size_t count) {
  StringList names;
  while (names.size() < count) names.push_back(fmt::format("{}.k{}", table, names.size()));
  return names;
}

bool is_exact_number(const ColumnType& type) {
  return base::is_any_of(type.kind, ColumnKind::Int, ColumnKind::Uint, ColumnKind::Decimal);
}

int integer_digits(const ColumnType& type) { return type.kind == ColumnKind::Decimal ? type.width - type.scale : 20; }

}  // namespace

std::string key_values(const KeySource& key_source) {
  StringList columns;
  for (const std::string& value : key_source.values) columns.push_back(fmt::format("{} AS k{}", value, columns.size()));
  return fmt::format("(SELECT {} FROM {} AS t)", fmt::join(columns, ", "), key_source.rows);
}

std::string are_equal(const StringList& values, const std::string& other) {
  StringList tests;
  for (const std::string& value : values) tests.push_back(fmt::format("{} = {}.k{}", value, other, tests.size()));
  return all_of(tests);
}

std::string has_no_null(const StringList& values) {
  StringList tests;
  for (const std::string& value : values) tests.push_back(value + " IS NOT NULL");
  return all_of(tests);
}

std::string repeated_rows(const KeySource& key_source, bool is_primary) {
  const StringList key = key_column_names("t", key_source.values.size());
  return fmt::format(
      "(SELECT coalesce(sum(n), 0L) FROM (SELECT count(*) AS n FROM {} AS t GROUP BY {} HAVING if({}, "
      "count(*) > 1, {})))",
      key_values(key_source), fmt::join(key, ", "), has_no_null(key), is_primary);
}

std::string orphan_rows(const KeySource& key_source, const std::optional<KeySource>& parent) {
  const StringList key = key_column_names("t", key_source.values.size());
  const std::string join =
      parent ? fmt::format(" LEFT ANTI JOIN {} AS p ON {}", key_values(*parent), are_equal(key, "p")) : "";
  return fmt::format("(SELECT count(*) FROM {} AS t{} WHERE {})", key_values(key_source), join, has_no_null(key));
}

bool are_comparable(const ColumnType& left, const ColumnType& right) {
  if (is_exact_number(left) && is_exact_number(right))
    return std::max(integer_digits(left), integer_digits(right)) + std::max(left.scale, right.scale) <= 38;
  if (left.kind == ColumnKind::Float && right.kind == ColumnKind::Float) return true;
  return stored_type(left) == stored_type(right) && left.scale == right.scale;
}

}  // namespace stipule::spark
