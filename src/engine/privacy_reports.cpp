// The reports on noise, bounds and privacy budgets, as JSON and as text.
#include <cmath>

#include <stipule/engine.hpp>

#include "base/clock.hpp"
#include "base/strings.hpp"
#include "engine/report_parts.hpp"

namespace stipule {
namespace {

base::Json budget_json(const Budget& budget) {
  base::Json json = {{"budget", budget.name}, {"limit", budget.limit}};
  if (budget.delta_limit) json.update({{"delta_limit", *budget.delta_limit}, {"per", budget.per}});
  if (budget.renews != "never") json["renews"] = budget.renews;
  json["callers"] = base::Json::array();
  for (const Budget::Spending& each : budget.callers) {
    base::Json entry = {{"caller", each.caller}, {"spent", each.spent}, {"remaining", each.remaining}};
    if (budget.delta_limit)
      entry.update({{"delta_spent", each.delta_spent}, {"delta_remaining", each.delta_remaining}});
    json["callers"].push_back(std::move(entry));
  }
  return json;
}

// One number as it is, and two as a list. A whole number has no point, so that it can be copied into a contract.
base::Json setting_json(const std::vector<double>& value) {
  base::Json list = base::Json::array();
  for (const double number : value) {
    const bool is_whole = number == std::trunc(number) && std::abs(number) < 0x1p53;
    list.push_back(is_whole ? base::Json(static_cast<std::int64_t>(number)) : base::Json(number));
  }
  return list.size() == 1 ? list[0] : list;
}

std::string setting_text(const std::vector<double>& value) {
  return value.size() == 1 ? fmt::format("{}", value[0]) : fmt::format("[{}]", fmt::join(value, ", "));
}

std::string percentage(double share) { return fmt::format("{:.3g}%", 100 * share); }

std::string cut_subject(const BoundCut& cut) {
  const std::string column = base::backquoted(cut.column);
  if (cut.parameter == "entity") return fmt::format("a null {} leaves out", column);
  if (cut.parameter == "public_groups") return fmt::format("grouped by {}, public_groups leaves out", column);
  const std::string setting = fmt::format("{} {}", cut.parameter, setting_text(cut.value));
  if (cut.parameter == "max_rows") return fmt::format("in a total, {} cuts", setting);
  if (cut.parameter == "max_groups") return fmt::format("grouped by {}, {} cuts", column, setting);
  return fmt::format("on {}, {} {}", column, setting, cut.parameter == "bounds" ? "clamp" : "clamps");
}

}  // namespace

base::Json engine::interval_json(const NoiseInterval& interval) {
  base::Json json = {{"contract", interval.contract},
                     {"column", interval.column},
                     {"release", interval.release},
                     {"result_columns", interval.result_columns},
                     {"epsilon", interval.epsilon},
                     {"interval_95", base::Json::array({0 - interval.half_width, interval.half_width})}};
  if (interval.bounds) json["bounds"] = *interval.bounds;
  if (interval.max_groups > 0) json.update({{"max_groups", interval.max_groups}, {"max_rows", interval.max_rows}});
  if (interval.threshold) json.update({{"threshold", *interval.threshold}, {"delta", interval.delta}});
  return json;
}

base::Json engine::bound_cut_json(const BoundCut& cut) {
  base::Json json = {{"rule", cut.rule}, {"parameter", cut.parameter}};
  if (!cut.column.empty()) json["column"] = cut.column;
  if (!cut.value.empty()) json["value"] = setting_json(cut.value);
  json.update({{"rows_cut", cut.rows_cut}, {"sums_cut", cut.sums_cut}});
  if (!cut.suggested.empty()) json["suggested"] = setting_json(cut.suggested);
  return json;
}

std::string to_text(const BoundCut& cut) {
  std::string text = fmt::format("{}: {} {} of the rows", cut.rule, cut_subject(cut), percentage(cut.rows_cut));
  for (const auto& [column, share] : cut.sums_cut) text += fmt::format(", {} of sum({})", percentage(share), column);
  if (!cut.suggested.empty() && cut.suggested != cut.value)
    text += fmt::format("; try {}", setting_text(cut.suggested));
  return base::printable(text);
}

std::string to_text(const NoiseInterval& interval) {
  std::string subject = fmt::format("{}({})", interval.release, interval.column);
  if (interval.release == "row") subject = "each " + base::backquoted(interval.column);
  if (interval.release == "entities") subject = "a group's count of entities";
  if (!interval.result_columns.empty()) subject = base::backquoted(interval.result_columns[0]);
  std::vector<std::string> limits;
  if (const auto& bounds = interval.bounds)
    limits.push_back(fmt::format("values in [{}, {}]", (*bounds)[0], (*bounds)[1]));
  if (interval.max_groups > 0) {
    limits.push_back(fmt::format("at most {} of {} for each entity", base::pluralize(interval.max_groups, "group"),
                                 base::pluralize(interval.max_rows, "row")));
  }
  const double width = interval.half_width;
  std::string text = fmt::format("{} is within ±{}, 95% of the time", subject,
                                 width < 100 ? fmt::format("{:.3g}", width) : fmt::format("{:.0f}", width));
  if (!limits.empty()) text += fmt::format(", given {}", fmt::join(limits, " and "));
  if (interval.threshold) text += fmt::format("; a group appears if it reaches {}", *interval.threshold);
  return base::printable(text);
}

std::string cost_json(const QueryPlan& plan) {
  base::Json json = {{"charges", plan.charges},
                     {"delta_charges", plan.delta_charges},
                     {"budgets", plan.budgets},
                     {"delta_budgets", plan.delta_budgets},
                     {"noise", base::Json::array()}};
  for (const NoiseInterval& each : plan.noise) json["noise"].push_back(engine::interval_json(each));
  return base::indented_json(json);
}

std::string to_json(const Budget& budget) { return base::indented_json(budget_json(budget)); }

std::string to_json(const std::vector<Budget>& budgets) {
  base::Json json = base::Json::array();
  for (const Budget& each : budgets) json.push_back(budget_json(each));
  return base::indented_json(json);
}

std::string to_json(const std::vector<BudgetBalance>& balances) {
  base::Json json = base::Json::array();
  for (const BudgetBalance& each : balances) {
    json.push_back({{"budget", each.name},
                    {"per", each.per},
                    {"limit", each.limit},
                    {"remaining", each.remaining},
                    {"delta_limit", each.delta_limit},
                    {"delta_remaining", each.delta_remaining},
                    {"renews_at", nullptr}});
    if (each.renews_at) json.back()["renews_at"] = base::format_instant(each.renews_at->time_since_epoch().count());
  }
  return base::indented_json(json);
}

}  // namespace stipule
