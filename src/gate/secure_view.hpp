// A secure view: all that one caller may see of one contract, and the privacy rules that apply on top.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cel/types.hpp"
#include "duckdb/cache/cached_columns.hpp"

namespace stipule::gate {

struct SuppressionRule {
  std::int64_t k = 1;
  std::optional<std::size_t> entity;  // The position, among the view's hidden columns, of the entity that is counted.
  bool aggregates_only = false;
  std::string population;  // It is the same for all the rules that count the same rows or entities of one table.
};

// An amount of a privacy budget.
struct PrivacyLoss {
  double epsilon = 0;
  double delta = 0;
  bool is_per_tenant = false;  // Who pays it, unless the budget itself says.
};
using LossByBudget = std::map<std::string, PrivacyLoss>;

struct NoiseRule {
  std::size_t column = 0;
  std::string stored_column;  // Contracts on one binding may expose the same stored column.
  double sensitivity = 0;
  double epsilon = 0;
  std::string budget;
  bool at_row = false;
};

// All the `private` shapes that apply to the caller. Columns are given by their positions.
struct EntityPrivacy {
  std::size_t entity = 0;                // Among the hidden columns.
  std::set<std::size_t> entity_columns;  // The visible ones that have one value for each entity, and no null.
  LossByBudget costs;
  std::int64_t max_groups = 1;
  std::int64_t max_rows = 1;
  std::map<std::size_t, std::array<double, 2>> bounds;
  std::map<std::size_t, std::set<std::optional<std::string>>> public_groups;
};

struct SecureView {
  cel::Schema columns;
  // Under any privacy rule, `sql` gives these after the others: each stored row's number, and then any entities.
  cel::Schema hidden;
  // Last, it gives each of these columns again as a plain list, which is far cheaper to read than an array.
  std::vector<std::size_t> embeddings;
  // It is written only if it is needed. No expression in it may raise an error on a hidden row. Its values have no
  // noise yet.
  std::function<std::string()> sql;
  std::int64_t stored_rows = 0;
  std::vector<SuppressionRule> suppressions;
  std::vector<NoiseRule> noise;
  // If this is set, `sql` raises no error on any row, and `stored_rows` must not shape the caller's plan.
  std::optional<EntityPrivacy> privacy;
  std::optional<std::size_t> searched_column;  // In a vector search, the embedding from which the last column comes.
  bool hides_order = false;                    // The stored order follows a value that the caller may not see.
  std::vector<std::string> descriptions;       // Of the first of `columns`, as `describe` gives them.
  // If set, it may give a copy of the same rows, in which only the columns at these positions can be read.
  std::function<std::shared_ptr<const db::CachedTable>(const std::set<std::size_t>& columns)> cached_rows;

  // Whether a caller gets none of its rows, so that no error may quote one.
  [[nodiscard]] bool is_aggregates_only() const {
    return privacy || std::ranges::any_of(suppressions, &SuppressionRule::aggregates_only);
  }

  void set_sql(std::string text) {
    sql = [text = std::move(text)] { return text; };
  }

  [[nodiscard]] std::vector<NoiseRule> noise_on(std::size_t column, bool at_row) const {
    std::vector<NoiseRule> found = noise;
    std::erase_if(found, [&](const NoiseRule& rule) { return rule.column != column || rule.at_row != at_row; });
    return found;
  }
};

}  // namespace stipule::gate
