// The rules of two versions, compared.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "contract/diff.hpp"
#include "text/parse_value.hpp"
#include "text/numbers.hpp"

namespace stipule::contract {
namespace {

using base::listed;
using base::shown;
using Names = std::vector<std::string>;
using Rule = Document::Rule;

std::string subject_of(const Rule& rule) {
  return fmt::format("{} {}", rule.shape ? base::excerpt(rule.shape->name.value) : rule.op.value, shown(rule.id.value));
}

std::string column_of(const Rule& rule) { return base::lower(value_of(rule.column)); }

bool is_shape(const Rule& rule, std::string_view name) { return rule.shape && rule.shape->name.value == name; }

// With the defaults filled in.
std::map<std::string, std::string> parameters_of(const Rule& rule) {
  std::map<std::string, std::string> all;
  if (is_shape(rule, "noise")) all["at"] = "aggregate";
  if (is_shape(rule, "suppress")) all["aggregates_only"] = "true";
  for (const Document::Parameter& each : rule.shape->params) all[each.name.value] = value_of(each.value);
  return all;
}

// Whether a query that selects plain rows is refused under it.
bool bars_plain_rows(const Rule& rule) {
  return rule.shape && (parameters_of(rule)["at"] == "aggregate" || parameters_of(rule)["aggregates_only"] == "true");
}

bool has_noise_on(const Lineage& lineage, const std::string& column) {
  return std::ranges::any_of(lineage.flat.rules,
                             [&](const Rule& rule) { return is_shape(rule, "noise") && column_of(rule) == column; });
}

// Whether it decides which rows a caller gets by a column that has noise.
bool selects_by_noised(const Lineage& lineage, const Rule& rule) {
  if (rule.shape) {
    auto given = parameters_of(rule);
    return reads_noised(lineage, {base::lower(given["key"]), base::lower(given["entity"])});
  }
  const bool selects = rule.op.value == "admit" || (rule.op.value == "assert" && value_of(rule.on_fail) != "report");
  return selects && reads_noised(lineage, meaning_of(lineage, rule.expr).columns);
}

// Whether a rule can see more of a value than this type shows.
bool is_narrow(const cel::ColumnType& type) {
  using enum cel::Storage;
  if (type.storage == List) return is_narrow(type.element());
  if (base::is_any_of(type.storage, Timestamp, Duration)) return type.scale < 6;
  return type.storage == Decimal || (base::is_any_of(type.storage, Int, Uint, Float) && type.width < 64);
}

bool may_be_cut_short(const Lineage& lineage, const std::string& column) {
  const auto* exposed = exposed_in(lineage, column);
  if (exposed == nullptr) return false;
  const cel::ColumnType type = cel::ColumnType::parse(exposed->type.value).value();
  const cel::Field* stored = cel::find_column(lineage.schema, column);
  return is_narrow(type) && (stored == nullptr || stored->type != type);
}

Effect effect_of_parameter(const std::string& name, const std::string& before, const std::string& after) {
  const auto old_number = text::Decimal::parse(before);
  const auto new_number = text::Decimal::parse(after);
  if (old_number && new_number) {
    if (base::is_any_of(name, "k", "sensitivity")) return widens_if(*new_number < *old_number);
    if (base::is_any_of(name, "epsilon", "fraction")) return widens_if(*new_number > *old_number);
  }
  if (name == "aggregates_only" && after == "true") return Effect::Breaks;
  // There are never more entities than rows.
  if (name == "entity" && before.empty()) return Effect::None;
  return name == "at" && after == "aggregate" ? Effect::Both : Effect::Widens;
}

// The ancestors' transforms through which an admit or a transform sees a column.
std::vector<const Rule*> masks_under(const Lineage& lineage, const Rule& rule, const std::string& column) {
  std::vector<const Rule*> masks;
  if (!base::is_any_of(rule.op.value, "admit", "transform")) return masks;
  for (const Rule& other : lineage.flat.rules) {
    if (other.level < rule.level && other.op.value == "transform" && column_of(other) == column)
      masks.push_back(&other);
  }
  return masks;
}

class RuleComparison {
 public:
  RuleComparison(const Lineage& before, const Lineage& after, Changes& changes)
      : before_(before), after_(after), changes_(changes) {}

  void run() {
    std::vector<const Rule*> added;
    for (const Rule& rule : after_.flat.rules) {
      if (base::find_by(before_.flat.rules, &Rule::id, rule.id) == nullptr) added.push_back(&rule);
    }
    for (const Rule& rule : before_.flat.rules) {
      if (const Rule* same = base::find_by(after_.flat.rules, &Rule::id, rule.id)) {
        compare(rule, *same, changes_);
        continue;
      }
      const auto twin = std::ranges::find_if(added, [&](const Rule* other) {
        Changes differences;
        compare(rule, *other, differences);
        return differences.all.empty();
      });
      if (twin == added.end()) {
        changes_.add(subject_of(rule), "removed", Effect::Widens);
      } else {
        changes_.add(subject_of(rule), "renamed to " + shown((*twin)->id.value), Effect::None);
        added.erase(twin);
      }
    }
    for (const Rule* rule : added) report_added(*rule);
    compare_caller_fields();
  }

 private:
  const Meaning& meaning(const Lineage& lineage, const contract::Text& expr) {
    const auto known = meanings_.find(&expr);
    return known != meanings_.end() ? known->second : meanings_[&expr] = meaning_of(lineage, expr);
  }

  std::set<std::string> values_read(const Lineage& lineage) {
    std::set<std::string> all;
    for (const Rule& rule : lineage.flat.rules) {
      if (rule.shape && !rule.shape->unless) continue;
      const std::set<std::string>& own = meaning(lineage, rule.shape ? *rule.shape->unless : rule.expr).values;
      all.insert(own.begin(), own.end());
    }
    return all;
  }

  void compare_caller_fields() {
    if (!before_.flat.extensions) return;
    const std::set<std::string> old = values_read(before_);
    const std::set<std::string> now = values_read(after_);
    for (const auto& field : before_.flat.extensions->ctx) {
      const std::string path = "ctx.other." + field.name.value;
      if (now.contains(path) && !old.contains(path))
        changes_.add("field " + shown(path), "is now read, so a caller who lacks it may fail", Effect::Breaks);
    }
  }

  void report_added(const Rule& rule) {
    const std::string subject = subject_of(rule);
    const std::string column = column_of(rule);
    if (selects_by_noised(after_, rule)) {
      return changes_.add(subject, "added, and can give away a value that has noise",
                          bars_plain_rows(rule) ? Effect::Both : Effect::Widens);
    }
    if (rule.shape) {
      if (rule.shape->unless) meaning(after_, *rule.shape->unless);
      if (is_shape(rule, "noise") && has_noise_on(before_, column))
        return changes_.add(subject, "added, on a column that has other noise", Effect::Widens);
      return bars_plain_rows(rule) ? changes_.add(subject, "added, so some queries are now refused", Effect::Breaks)
                                   : changes_.add(subject, "added", Effect::None);
    }
    const Meaning& says = meaning(after_, rule.expr);
    if (rule.op.value != "transform") return changes_.add(subject, "added", Effect::None);
    Names others(says.columns.begin(), says.columns.end());
    std::erase_if(others, [&](const std::string& each) { return each == column && each != "other"; });
    if (!others.empty()) {
      changes_.add(subject, fmt::format("added, and may show {} in {}", listed(others), shown(column)), Effect::Widens);
    } else if (!says.functions.empty()) {
      changes_.add(subject, "added, and calls a custom function, which sees other rows too", Effect::Widens);
    } else if (has_noise_on(after_, column)) {
      changes_.add(subject, "added, and may scale a value past its noise", Effect::Widens);
    } else if (may_be_cut_short(before_, column)) {
      changes_.add(subject, "added, and may show what the column's narrow type hid", Effect::Widens);
    } else {
      changes_.add(subject, "added, and masks " + shown(column), Effect::None);
    }
  }

  // `may_tighten` says that one more condition makes it hold for fewer, and that fewer is safer.
  void compare_expressions(const std::string& subject, std::string_view key, const contract::Text& before,
                           const contract::Text& after, bool may_tighten, Changes& changes) {
    const Meaning& old = meaning(before_, before);
    const Meaning& now = meaning(after_, after);
    if (old.conditions != now.conditions) {
      const bool is_tighter = may_tighten && std::ranges::includes(now.conditions, old.conditions);
      changes.add(
          subject,
          fmt::format("`{}` {} from {}", key, is_tighter ? "tightened" : "changed", from_to(before.value, after.value)),
          widens_if(!is_tighter));
    }
    for (const auto& [name, hash] : old.functions) {
      if (now.functions.contains(name) && now.functions.at(name) != hash)
        changes.add(subject, "calls another version of the function " + shown(name), Effect::Widens);
    }
  }

  void compare_shapes(const Rule& before, const Rule& after, Changes& changes) {
    const std::string subject = subject_of(before);
    auto old = parameters_of(before);
    auto now = parameters_of(after);
    for (const auto& each : now) old[each.first];
    for (const auto& [name, value] : old) {
      if (now[name] == value) continue;
      const bool gives_away = name == "entity" && selects_by_noised(after_, after);
      changes.add(subject, fmt::format("{} changed from {}", shown(name), from_to(value, now[name])),
                  gives_away ? Effect::Widens : effect_of_parameter(name, value, now[name]));
    }
    const auto& old_unless = before.shape->unless;
    const auto& new_unless = after.shape->unless;
    if (old_unless && new_unless) {
      const bool exempts_as_many =
          std::ranges::includes(meaning(before_, *old_unless).conditions, meaning(after_, *new_unless).conditions);
      if (bars_plain_rows(after) && !exempts_as_many)
        changes.add(subject, "may apply to more callers, so some queries are now refused", Effect::Breaks);
      return compare_expressions(subject, "unless", *old_unless, *new_unless, true, changes);
    }
    if (!old_unless && !new_unless) return;
    changes.add(subject, "`unless` changed from " + from_to(value_of(old_unless), value_of(new_unless)),
                new_unless ? Effect::Widens : (bars_plain_rows(after) ? Effect::Breaks : Effect::None));
  }

  // A rule that has not changed still means something else if an ancestor masks its columns in another way.
  void compare_inputs(const Rule& before, const Rule& after, Changes& changes) {
    std::set<std::string> columns = meaning(before_, before.expr).columns;
    if (before.column) columns.insert(column_of(before));
    const auto is_same = [&](const Rule* old, const Rule* now) {
      return meaning(before_, old->expr).conditions == meaning(after_, now->expr).conditions;
    };
    for (const std::string& column : columns) {
      if (std::ranges::equal(masks_under(before_, before, column), masks_under(after_, after, column), is_same))
        continue;
      changes.add(subject_of(before), fmt::format("sees {} through other transforms of its ancestors", shown(column)),
                  Effect::Widens);
    }
  }

  void compare(const Rule& before, const Rule& after, Changes& changes) {
    const std::string subject = subject_of(before);
    if (before.op != after.op || (before.shape && before.shape->name != after.shape->name))
      return changes.add(subject, "is now " + subject_of(after),
                         bars_plain_rows(after) ? Effect::Both : Effect::Widens);
    if (column_of(before) != column_of(after))
      changes.add(subject, "`column` changed from " + from_to(column_of(before), column_of(after)), Effect::Widens);
    if (before.message != after.message) changes.add(subject, "`message` changed", Effect::None);
    if (before.shape) return compare_shapes(before, after, changes);

    const bool passes_null = value_of(after.on_null) == "pass";
    const bool gives_away = selects_by_noised(after_, after);
    compare_expressions(subject, "expr", before.expr, after.expr, before.op.value != "transform" && !gives_away,
                        changes);
    compare_inputs(before, after, changes);
    if (passes_null != (value_of(before.on_null) == "pass"))
      changes.add(subject, fmt::format("a null now {}", passes_null ? "passes" : "fails"), widens_if(passes_null));
    if (before.on_fail == after.on_fail) return;
    const bool is_stricter = value_of(after.on_fail) == "deny" || value_of(before.on_fail) == "report";
    changes.add(subject, "`on_fail` changed from " + from_to(value_of(before.on_fail), value_of(after.on_fail)),
                widens_if(!is_stricter || (gives_away && value_of(before.on_fail) == "report")));
  }

  const Lineage& before_;
  const Lineage& after_;
  Changes& changes_;
  std::map<const contract::Text*, Meaning> meanings_;
};

}  // namespace

bool reads_noised(const Lineage& lineage, const std::set<std::string>& columns) {
  const auto is_noised = std::bind_front(has_noise_on, std::cref(lineage));
  if (std::ranges::any_of(columns, is_noised)) return true;
  return columns.contains("other") && lineage.flat.enrich &&
         std::ranges::any_of(*lineage.flat.enrich, [&](const Document::Producer& field) {
           return field.expr && std::ranges::any_of(meaning_of(lineage, *field.expr).columns, is_noised);
         });
}

void compare_rules(const Lineage& before, const Lineage& after, Changes& changes) {
  RuleComparison(before, after, changes).run();
}

}  // namespace stipule::contract
