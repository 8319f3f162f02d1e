#include "engine/policy/bound_cuts.hpp"

#include <cmath>
#include <ranges>

#include "base/strings.hpp"
#include "engine/core.hpp"
#include "engine/policy/duckdb_view.hpp"

namespace stipule::engine {
namespace {

// A suggestion cuts off at most this share.
constexpr double kAcceptedCut = 0.01;
// Any other column is taken for one that nobody groups by.
constexpr std::int64_t kMostGroupsMeasured = 1000;
// A contract can have no bound beyond these.
constexpr double kSmallestBound = 1e-9;
constexpr double kLargestBound = 1e18;

// Rounds a positive number up to two digits, so that a histogram of values is small.
std::string two_digits_sql(const std::string& number) {
  return fmt::format("ceil({0} / pow(10, floor(log10({0})) - 1) - 1e-9) * pow(10, floor(log10({0})) - 1)", number);
}

// The same, as the double that a user would write.
double two_digits(double number) {
  const double within = std::clamp(number, kSmallestBound, kLargestBound);
  const double unit = std::pow(10, std::floor(std::log10(within)) - 1);
  return std::stod(fmt::format("{:.1e}", std::ceil((within / unit) - 1e-9) * unit));
}

// A bound that is only a little wider than it need be is left as it is.
double suggestion(double least, double current) {
  const double ratio = least / current;
  return ratio >= 0.8 && ratio <= 1 ? current : least;
}

// Whether the rule can be evaluated with no caller, and cannot fail.
bool reads_only_row(const cel::ExprTree& tree) {
  bool calls_function = false;
  cel::walk(tree, [&](const cel::ExprTree& node) { calls_function = calls_function || node->op == cel::ExprOp::Call; });
  return (tree->reads & ~cel::kReadsRow) == 0 && !calls_function;
}

// The contract's rows, as the columns `c0`, `c1` and so on.
class StoredRows {
 public:
  StoredRows(const db::Session& session, const BoundTable& table, const Dataset& dataset)
      : session_(session), plan_(plan_scan(table, dataset, table.row_context(), true)) {
    const contract::Contract& contract = table.contract();
    for (const contract::CheckRule& check : contract.asserts) {
      if (check.rejects_rows()) plan_.steps.emplace_back(AssertFilter{check.id, check.tree});
    }
    for (const contract::CheckRule& check : contract.admits) {
      if (reads_only_row(check.tree)) plan_.steps.emplace_back(AdmitFilter{check.id, check.tree});
    }
    for (contract::ExposedColumn column : contract.exposed) {
      if (!contract::can_be_key(column.type)) continue;
      // With no caller, a transform that needs one gives way to the stored value.
      if (column.transform && !reads_only_row(column.transform)) {
        if (column.is_derived) continue;
        column.transform = nullptr;
      }
      // A narrower type could fail on a value.
      column.type = column.transform ? cel::ColumnType::for_rule_type(column.transform->type) : column.source.type;
      if (contract::can_be_key(column.type)) columns_.push_back(std::move(column));
    }
  }

  [[nodiscard]] const std::vector<contract::ExposedColumn>& columns() const { return columns_; }

  [[nodiscard]] const contract::ExposedColumn* find(const std::string& name) const {
    const auto found =
        std::ranges::find(columns_, base::lower(name), [](const auto& each) { return base::lower(each.name); });
    return found == columns_.end() ? nullptr : &*found;
  }

  // Null unless the column has numbers without a caller.
  [[nodiscard]] const contract::ExposedColumn* find_number(const std::string& name) const {
    const contract::ExposedColumn* column = find(name);
    return column != nullptr && column->type.is_number() ? column : nullptr;
  }

  // Runs SQL in which `stored` has these columns.
  [[nodiscard]] std::vector<std::vector<cel::Value>> run(std::vector<contract::ExposedColumn> read,
                                                         const std::string& sql) const {
    for (std::size_t i = 0; i < read.size(); ++i) read[i].name = fmt::format("c{}", i);
    PolicyPlan plan = plan_;
    plan.steps.emplace_back(ProjectColumns{read});
    return session_.run(fmt::format("WITH stored AS NOT MATERIALIZED ({}) {}", sql_for_duckdb(session_, plan), sql));
  }

 private:
  const db::Session& session_;
  PolicyPlan plan_;
  std::vector<contract::ExposedColumn> columns_;
};

double number_of(const cel::Value& value) { return value.is_null() ? 0 : std::get<double>(value.data); }

double share_of(double part, double whole) { return whole > 0 ? part / whole : 0; }

// The amounts that have one level: a value's size, or how many rows or groups an entity has. A bound under the level
// keeps only bound / level of them.
struct Level {
  double level = 0;
  double amount = 0;
  double amount_per_level = 0;
};

// The least bound, in two digits, that cuts off no more than `accepted`. The levels ascend.
double least_bound(const std::vector<Level>& levels, double accepted) {
  double above = 0;
  double above_per_level = 0;
  for (const Level& each : levels | std::views::reverse) {
    if (above - (each.level * above_per_level) > accepted) break;
    above += each.amount;
    above_per_level += each.amount_per_level;
  }
  return above > accepted ? two_digits((above - accepted) / above_per_level) : 0;
}

// NaN and the infinities have no share of a sum, and nor has a value so large that sums would overflow.
std::string finite_value(std::size_t column) {
  return fmt::format("CASE WHEN abs(c{0}::DOUBLE) < 1e200 THEN c{0}::DOUBLE END", column);
}

BoundCut measure_clamp(const StoredRows& rows, const contract::ExposedColumn& column, BoundCut cut, double lower,
                       double upper) {
  const auto buckets = rows.run(
      {column},
      fmt::format(
          "SELECT CASE WHEN v = 0 THEN 0::DOUBLE ELSE sign(v) * {0} END AS level, sum(n)::DOUBLE, sum(n * abs(v)), "
          "(sum(n) FILTER (v < {1:.17e} OR v > {2:.17e}))::DOUBLE, sum(n * greatest({1:.17e} - v, v - {2:.17e}, 0)) "
          "FROM (SELECT {3} AS v, count(*) AS n FROM stored GROUP BY 1) GROUP BY 1 ORDER BY abs(level)",
          two_digits_sql("greatest(abs(v), 1e-9)"), lower, upper, finite_value(0)));
  std::array<double, 4> totals{};
  std::vector<Level> negative;
  std::vector<Level> positive;
  for (const auto& bucket : buckets) {
    for (std::size_t i = 0; i < totals.size(); ++i) totals.at(i) += number_of(bucket[i + 1]);
    const double level = number_of(bucket[0]);
    if (level != 0)
      (level < 0 ? negative : positive).push_back({std::abs(level), number_of(bucket[2]), number_of(bucket[1])});
  }
  const auto [count, size, clamped, lost] = totals;
  cut.rows_cut = share_of(clamped, count);
  cut.sums_cut[column.name] = share_of(lost, size);
  const double accepted = kAcceptedCut * size / (negative.empty() || positive.empty() ? 1 : 2);
  const double low = least_bound(negative, accepted);
  const double high = least_bound(positive, accepted);
  if (low == 0 && high == 0) return cut;
  cut.suggested = cut.value.size() == 1 ? std::vector{suggestion(std::max(low, high), upper)}
                                        : std::vector{suggestion(0 - low, lower), suggestion(high, upper)};
  return cut;
}

class PrivateCuts {
 public:
  PrivateCuts(const StoredRows& rows, const std::string& rule, const contract::PrivateShape& shape)
      : rows_(rows), rule_(rule), shape_(shape), read_{{.type = shape.entity.type, .source = shape.entity}} {
    for (const auto& [name, ends] : shape.bounds) {
      if (const contract::ExposedColumn* column = rows.find_number(name)) read_.push_back(*column);
    }
  }

  void add_to(std::vector<BoundCut>& cuts) const {
    for (const auto& [name, ends] : shape_.bounds) {
      if (const contract::ExposedColumn* column = rows_.find_number(name))
        cuts.push_back(
            measure_clamp(rows_, *column, {rule_, "bounds", column->name, {ends[0], ends[1]}}, ends[0], ends[1]));
    }
    if (BoundCut cut = left_out({rule_, "entity", shape_.entity.name}, read_[0], "{} IS NULL"); cut.rows_cut > 0)
      cuts.push_back(std::move(cut));
    cuts.push_back(per_entity({rule_, "max_rows", "", {static_cast<double>(shape_.max_rows)}}, read_[0], "count({})"));
    for (const contract::ExposedColumn& key : likely_keys()) {
      cuts.push_back(per_entity({rule_, "max_groups", key.name, {static_cast<double>(shape_.max_groups)}}, key,
                                "count(DISTINCT {0}) + max(({0} IS NULL)::INT)"));
    }
    for (const auto& [name, keys] : shape_.public_groups) {
      const contract::ExposedColumn* key = rows_.find(name);
      if (key != nullptr && shape_.delta == 0) cuts.push_back(unlisted(*key, keys));
    }
  }

 private:
  // The columns that could have more groups than an entity may count in, and few enough to be read.
  [[nodiscard]] std::vector<contract::ExposedColumn> likely_keys() const {
    std::vector<contract::ExposedColumn> keys = rows_.columns();
    std::erase_if(keys, [&](const auto& each) {
      return shape_.bounds.contains(each.name) || each.source.name == shape_.entity.name;
    });
    if (keys.empty()) return keys;
    std::vector<std::string> counts;
    counts.reserve(keys.size());
    for (std::size_t i = 0; i < keys.size(); ++i) counts.push_back(fmt::format("approx_count_distinct([c{}])", i));
    const auto groups = rows_.run(keys, fmt::format("SELECT {} FROM stored", fmt::join(counts, ", "))).at(0);
    std::vector<contract::ExposedColumn> likely;
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (groups[i].integer() > 1 && groups[i].integer() <= kMostGroupsMeasured) likely.push_back(keys[i]);
    }
    return likely;
  }

  // The rows, as `a0`, and then the size of each bounded column's sum, as `a1` and so on.
  [[nodiscard]] std::string amounts() const {
    std::string sql = "count(*)::DOUBLE AS a0";
    for (std::size_t i = 1; i < read_.size(); ++i) sql += fmt::format(", sum(abs({})) AS a{}", finite_value(i), i);
    return sql;
  }

  [[nodiscard]] std::vector<std::vector<cel::Value>> run_with(const contract::ExposedColumn& key,
                                                              const std::string& sql) const {
    std::vector<contract::ExposedColumn> read = read_;
    read.push_back(key);
    return rows_.run(std::move(read), sql);
  }

  [[nodiscard]] std::string key_name() const { return fmt::format("c{}", read_.size()); }

  // Each row has some value, and then the amounts. `share_cut` says from that value how much of them is cut.
  [[nodiscard]] BoundCut with_shares(BoundCut cut, const std::vector<std::vector<cel::Value>>& rows,
                                     const std::function<double(const cel::Value&)>& share_cut) const {
    for (std::size_t i = 0; i < read_.size(); ++i) {
      double lost = 0;
      double all = 0;
      for (const auto& row : rows) {
        all += number_of(row[i + 1]);
        lost += number_of(row[i + 1]) * share_cut(row[0]);
      }
      (i == 0 ? cut.rows_cut : cut.sums_cut[read_[i].name]) = share_of(lost, all);
    }
    return cut;
  }

  [[nodiscard]] BoundCut left_out(BoundCut cut, const contract::ExposedColumn& key, const std::string& test) const {
    const auto rows = run_with(key, fmt::format("SELECT {}, {} FROM stored GROUP BY 1",
                                                fmt::format(fmt::runtime(test), key_name()), amounts()));
    return with_shares(std::move(cut), rows, [](const cel::Value& is_cut) { return is_cut.is_true() ? 1 : 0; });
  }

  [[nodiscard]] BoundCut unlisted(const contract::ExposedColumn& key,
                                  const std::set<std::optional<std::string>>& listed) const {
    const auto rows =
        run_with(key, fmt::format("SELECT {}::VARCHAR, {} FROM stored GROUP BY 1", key_name(), amounts()));
    return with_shares({rule_, "public_groups", key.name}, rows, [&](const cel::Value& text) {
      return listed.contains(text.is_null() ? std::nullopt : std::optional(text.text())) ? 0 : 1;
    });
  }

  // `count` is an entity's level. Its groups are chosen by a hash, so their cut is the one to be expected.
  [[nodiscard]] BoundCut per_entity(BoundCut cut, const contract::ExposedColumn& key, const std::string& count) const {
    std::string sums = "sum(a0)";
    for (std::size_t i = 1; i < read_.size(); ++i) sums += fmt::format(", sum(a{})", i);
    const auto rows = run_with(key, fmt::format("SELECT level, {} FROM (SELECT ({})::DOUBLE AS level, {} FROM stored "
                                                "WHERE c0 IS NOT NULL GROUP BY c0) GROUP BY 1 ORDER BY 1",
                                                sums, fmt::format(fmt::runtime(count), key_name()), amounts()));
    std::vector<Level> levels;
    double all = 0;
    for (const auto& row : rows) {
      levels.push_back({number_of(row[0]), number_of(row[1]), number_of(row[1]) / number_of(row[0])});
      all += levels.back().amount;
    }
    const double bound = cut.value.at(0);
    if (!levels.empty()) cut.suggested = {suggestion(std::ceil(least_bound(levels, kAcceptedCut * all)), bound)};
    return with_shares(std::move(cut), rows,
                       [&](const cel::Value& level) { return std::max(0.0, 1 - (bound / number_of(level))); });
  }

  const StoredRows& rows_;
  const std::string& rule_;
  const contract::PrivateShape& shape_;
  std::vector<contract::ExposedColumn> read_;  // The entity, and then the columns that have bounds.
};

}  // namespace

std::vector<BoundCut> measure_bound_cuts(EngineCore& core, const BoundTable& table, const Dataset& dataset,
                                         const Control& control) {
  std::vector<BoundCut> cuts;
  if (table.contract().shapes.empty()) return cuts;
  const db::Session session = core.open_session({.control = control});
  const StoredRows rows(session, table, dataset);
  for (const contract::Shape& shape : table.contract().shapes) {
    if (const auto* privacy = std::get_if<contract::PrivateShape>(&shape.kind))
      PrivateCuts(rows, shape.id, *privacy).add_to(cuts);
    const auto* noise = std::get_if<contract::NoiseShape>(&shape.kind);
    // Noise on each row clamps nothing.
    const contract::ExposedColumn* column =
        noise != nullptr && !noise->at_row ? rows.find_number(noise->column) : nullptr;
    if (column == nullptr) continue;
    cuts.push_back(measure_clamp(rows, *column, {shape.id, "sensitivity", column->name, {noise->sensitivity}},
                                 -noise->sensitivity, noise->sensitivity));
  }
  return cuts;
}

}  // namespace stipule::engine
