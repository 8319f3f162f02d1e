#include "spark/row_violations.hpp"

#include "spark/stored_keys.hpp"

namespace stipule::spark {
namespace {

StringList of_table(const StringList& columns) {
  StringList values;
  for (const std::string& column : columns) values.push_back("t." + quote_name(column));
  return values;
}

}  // namespace

ViolationQuery::ViolationQuery(const contract::Contract& contract, RuleWriter& sql) : contract_(contract), sql_(sql) {
  if (cel::find_column(contract.schema, "_violations") != nullptr)
    fail_input("the data has a column `_violations` of its own, so rows cannot be set aside");
  for (const contract::CheckRule& check : contract.asserts) {
    if (check.rejects_rows()) tests_.emplace_back(check.id, sql.holds(check.id, check.tree));
  }
}

void ViolationQuery::add(const contract::KeyConstraint& key, const std::function<std::optional<KeySource>()>& others) {
  tests_.emplace_back(
      key.id, with_rule_context(contract_, key.id, [&] {
        if (key.is_self_reference)
          throw UnsupportedOnSpark(
              "setting aside a row may orphan others of the same table, and so on without a limit");
        const StringList values = key_columns(contract_, key.columns, sql_);
        std::string is_known = "false";
        if (const auto rows = others()) {
          const std::string alias = fmt::format("g{}", tests_.size());
          joins_ += fmt::format(" LEFT JOIN (SELECT DISTINCT * FROM {}) AS {} ON {}", key_values(*rows), alias,
                                are_equal(values, alias));
          is_known = alias + ".k0 IS NOT NULL";
        }
        const std::string holds =
            key.kind == contract::KeyKind::Foreign
                ? is_known
                : fmt::format("count(*) OVER (PARTITION BY {}) = 1 AND NOT ({})", fmt::join(values, ", "), is_known);
        return fmt::format("if({}, {}, {})", has_no_null(values), holds, key.kind != contract::KeyKind::Primary);
      }));
}

StringList ViolationQuery::flags() const {
  StringList names;
  while (names.size() < tests_.size()) names.push_back(fmt::format("_stipule_passes{}", names.size()));
  return names;
}

std::string ViolationQuery::flagged(const StringList& columns, const std::string& table) const {
  StringList values = of_table(columns);
  const StringList names = flags();
  for (std::size_t i = 0; i < names.size(); ++i)
    values.push_back(fmt::format("coalesce({}, false) AS {}", tests_[i].second, names[i]));
  return fmt::format("(SELECT {} FROM {} AS t{}) AS t", fmt::join(values, ",\n  "), table, joins_);
}

std::string ViolationQuery::passing(const StringList& columns, const std::string& table) const {
  const StringList values = of_table(columns);
  return fmt::format("SELECT {} FROM {} WHERE {}", fmt::join(values, ", "), flagged(columns, table), all_of(flags()));
}

std::string ViolationQuery::all(const StringList& columns, const std::string& table) const {
  const StringList values = of_table(columns);
  StringList broken;
  for (const std::string& flag : flags())
    broken.push_back(case_when("NOT " + flag, text_literal(tests_[broken.size()].first)));
  const std::string ids = cast(fmt::format("array({})", fmt::join(broken, ", ")), "ARRAY<STRING>");
  return fmt::format("SELECT {},\n  array_compact({}) AS _violations\nFROM {}", fmt::join(values, ", "), ids,
                     flagged(columns, table));
}

std::string ViolationQuery::set_aside(const StringList& columns, const std::string& table) const {
  return fmt::format("{} WHERE NOT ({})", all(columns, table), all_of(flags()));
}

}  // namespace stipule::spark
