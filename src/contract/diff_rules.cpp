// Compares the rules of two versions of a contract.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cel/parser.hpp"
#include "contract/column_path.hpp"
#include "contract/diff.hpp"
#include "contract/inherit.hpp"
#include "contract/lookups.hpp"
#include "text/numbers.hpp"
#include "text/parse_value.hpp"

namespace stipule::contract {
namespace {

std::string subject_of(const Document::Rule& rule) {
  return fmt::format("{} {}", rule.shape ? base::excerpt(rule.shape->name.value) : rule.op.value,
                     base::backquoted(rule.id.value));
}

std::string column_of(const Document::Rule& rule) { return base::lower(display_text(rule.column)); }

// The column whose value, or a field of it, the rule is about.
std::string root_column_of(const ContractChain& chain, const Document::Rule& rule) {
  const auto is_column = [&](std::string_view name) { return find_exposed(chain, std::string(name)) != nullptr; };
  return ColumnPath::parse(column_of(rule), is_column).column;
}

std::vector<std::string> path_of(const ContractChain& chain, const Document::Rule& rule) {
  const std::string column = root_column_of(chain, rule);
  return ColumnPath::parse(column_of(rule), [&](std::string_view name) { return name == column; }).names();
}

bool is_shape(const Document::Rule& rule, std::string_view name) {
  return rule.shape && rule.shape->name.value == name;
}

// A shape's parameters, with the defaults filled in.
std::map<std::string, std::string> parameters_of(const Document::Rule& rule) {
  std::map<std::string, std::string> all;
  if (is_shape(rule, "noise")) all["at"] = "aggregate";
  if (is_shape(rule, "suppress")) all["aggregates_only"] = "true";
  for (const Document::Parameter& each : rule.shape->params) {
    if (!each.lists) all[each.name.value] = display_text(each.value);
  }
  return all;
}

// The values that a parameter such as `bounds` lists, by their column in lower case.
std::map<std::string, std::vector<std::string>> lists_of(const Document::Rule& rule, const std::string& name) {
  std::map<std::string, std::vector<std::string>> all;
  const auto* parameter = base::find_by(rule.shape->params, &Document::Parameter::name, SourceString{name});
  if (parameter == nullptr || !parameter->lists) return all;
  for (const Document::ColumnList& list : *parameter->lists) {
    for (const Scalar& value : list.values) all[base::lower(list.column.value)].push_back(display_text(value));
  }
  return all;
}

// The noise follows the bounds, so no change to them weakens the shape.
void compare_bounds(const Document::Rule& before, const Document::Rule& after, ChangeList& changes) {
  auto previous = lists_of(before, "bounds");
  auto current = lists_of(after, "bounds");
  const auto text = [](const auto& ends) { return ends.empty() ? "" : fmt::format("[{}]", fmt::join(ends, ", ")); };
  for (const auto& each : current) previous[each.first];
  for (const auto& [column, ends] : previous) {
    if (current[column] == ends) continue;
    changes.add(subject_of(before),
                fmt::format("the bounds of {} changed from {}", base::backquoted(column),
                            describe_change(text(ends), text(current[column]))),
                current[column].empty() ? ChangeEffect::Breaks : ChangeEffect::None);
  }
}

// The keys that are public under `rule` and not under `other`. Every caller can read such a key.
std::vector<std::string> public_only_under(const Document::Rule& rule, const Document::Rule* other) {
  std::vector<std::string> keys;
  for (const auto& [column, values] : lists_of(rule, "public_groups")) {
    const auto others = other != nullptr ? lists_of(*other, "public_groups")[column] : std::vector<std::string>();
    for (const std::string& value : values) {
      if (!base::contains(others, value)) keys.push_back(fmt::format("{} = {}", column, value));
    }
  }
  return keys;
}

void compare_public_groups(const Document::Rule& before, const Document::Rule& after, ChangeList& changes) {
  if (const auto keys = public_only_under(after, &before); !keys.empty())
    changes.add(subject_of(before), "now makes public " + base::backquoted_list(keys), ChangeEffect::Widens);
  if (const auto keys = public_only_under(before, &after); !keys.empty())
    changes.add(subject_of(before), "no longer makes public " + base::backquoted_list(keys), ChangeEffect::Breaks);
}

bool is_private(const ContractChain& chain) {
  return std::ranges::any_of(chain.flattened.rules,
                             [](const Document::Rule& rule) { return is_shape(rule, "private"); });
}

// Whether the rule refuses a query that selects rows rather than aggregates.
bool refuses_row_queries(const Document::Rule& rule) {
  if (is_shape(rule, "private")) return true;
  return rule.shape && (parameters_of(rule)["at"] == "aggregate" || parameters_of(rule)["aggregates_only"] == "true");
}

bool has_noise_on(const ContractChain& chain, const std::string& column) {
  return std::ranges::any_of(chain.flattened.rules, [&](const Document::Rule& rule) {
    return is_shape(rule, "noise") && column_of(rule) == column;
  });
}

// Whether the rule filters a caller's rows by a column that has noise.
bool selects_by_noised(const ContractChain& chain, const Document::Rule& rule) {
  if (rule.shape) {
    auto parameters = parameters_of(rule);
    return reads_noised_column(chain, {base::lower(parameters["key"]), base::lower(parameters["entity"])});
  }
  const bool selects =
      rule.op.value == "admit" || (rule.op.value == "assert" && display_text(rule.on_fail) != "report");
  if (!selects) return false;
  std::set<std::string> columns = summarize_expr(chain, rule.expr).columns;
  if (rule.tag) columns.insert(root_column_of(chain, rule));
  return reads_noised_column(chain, columns);
}

// Whether a rule can see more of a value than this type exposes.
bool is_narrow(const cel::ColumnType& type) {
  using enum cel::ColumnKind;
  // A transform can read the fields that a struct does not list.
  if (type.kind == Struct) return true;
  if (!type.children.empty()) return std::ranges::any_of(type.children, is_narrow, &cel::Field::type);
  if (base::is_any_of(type.kind, Timestamp, Duration)) return type.scale < 6;
  return type.kind == Decimal || (base::is_any_of(type.kind, Int, Uint, Float) && type.width < 64);
}

bool may_be_truncated(const ContractChain& chain, const Document::Rule& rule) {
  const std::string column = root_column_of(chain, rule);
  const auto* exposed = find_exposed(chain, column);
  if (exposed == nullptr) return false;
  const auto names = path_of(chain, rule);
  const cel::ColumnType whole = cel::ColumnType::parse(exposed->type.value).value();
  const cel::Field* field = cel::find_column(chain.schema, column);
  const cel::ColumnType* type = type_at(&whole, names);
  const cel::ColumnType* stored = type_at(field != nullptr ? &field->type : nullptr, names);
  return type != nullptr && is_narrow(*type) && (stored == nullptr || *stored != *type);
}

// Whether a transform reads more of its own column than the part that it replaces.
bool reads_beyond_target(const ContractChain& chain, const Document::Rule& rule, const ExprSummary& summary) {
  const std::string column = root_column_of(chain, rule);
  const bool is_on_field = column != column_of(rule);
  const std::string target = "row." + column_of(rule);
  return std::ranges::any_of(summary.values, [&](const std::string& value) {
    const std::string read = base::lower(value);
    const bool is_in_target = read == target || read.starts_with(target + ".");
    return is_on_field && read.starts_with("row.") && !is_in_target;
  });
}

ChangeEffect effect_of_parameter(const std::string& name, const std::string& before, const std::string& after) {
  const auto old_number = text::BigDecimal::parse(before);
  const auto new_number = text::BigDecimal::parse(after);
  if (old_number && new_number) {
    if (base::is_any_of(name, "k", "sensitivity")) return widens_if(*new_number < *old_number);
    if (name == "delta" && after == "0") return ChangeEffect::Breaks;
    if (base::is_any_of(name, "epsilon", "delta", "fraction")) return widens_if(*new_number > *old_number);
    // The noise and the threshold follow these.
    if (base::is_any_of(name, "max_groups", "max_rows")) return ChangeEffect::None;
  }
  if (name == "aggregates_only" && after == "true") return ChangeEffect::Breaks;
  // There are never more entities than rows.
  if (name == "entity" && before.empty()) return ChangeEffect::None;
  return name == "at" && after == "aggregate" ? ChangeEffect::Both : ChangeEffect::Widens;
}

using Masks = std::vector<const Document::Rule*>;

// The transforms of a column in the documents above `end_level`, in the order in which they apply.
Masks masks_on(const ContractChain& chain, const std::string& column, std::size_t end_level) {
  Masks masks;
  for (const Document::Rule& rule : chain.flattened.rules) {
    if (rule.level < end_level && rule.op.value == "transform" && root_column_of(chain, rule) == column)
      masks.push_back(&rule);
  }
  std::ranges::stable_sort(masks, {}, &Document::Rule::level);
  return masks;
}

// The transforms through which an admit or a transform sees a column: its ancestors', and those that run before it.
Masks earlier_masks(const ContractChain& chain, const Document::Rule& rule, const std::string& column) {
  if (!base::is_any_of(rule.op.value, "admit", "transform")) return {};
  Masks masks = masks_on(chain, column, rule.level + 1);
  std::erase_if(masks, [&](const Document::Rule* other) {
    return other->level == rule.level &&
           (rule.op.value == "admit" || other >= &rule || !overlaps(path_of(chain, *other), path_of(chain, rule)));
  });
  return masks;
}

class RuleComparison {
 public:
  RuleComparison(const ContractChain& before, const ContractChain& after, ChangeList& changes)
      : before_(before), after_(after), changes_(changes) {}

  void run() {
    std::vector<const Document::Rule*> added;
    for (const Document::Rule& rule : after_.flattened.rules) {
      if (base::find_by(before_.flattened.rules, &Document::Rule::id, rule.id) == nullptr) added.push_back(&rule);
    }
    for (const Document::Rule& rule : before_.flattened.rules) {
      if (const Document::Rule* same = base::find_by(after_.flattened.rules, &Document::Rule::id, rule.id)) {
        compare(rule, *same, changes_);
        continue;
      }
      const auto renamed = std::ranges::find_if(added, [&](const Document::Rule* other) {
        ChangeList differences;
        compare(rule, *other, differences);
        return differences.all.empty();
      });
      if (renamed == added.end()) {
        changes_.add(subject_of(rule), "removed", ChangeEffect::Widens);
      } else {
        changes_.add(subject_of(rule), "renamed to " + base::backquoted((*renamed)->id.value), ChangeEffect::None);
        added.erase(renamed);
      }
    }
    for (const Document::Rule* rule : added) report_added(*rule);
    compare_caller_fields();
    for (const Document::Derivation& derivation : before_.flattened.derivations) compare_inputs(derivation);
  }

 private:
  const ExprSummary& summary(const ContractChain& chain, const SourceString& expr) {
    const auto cached = summaries_.find(&expr);
    return cached != summaries_.end() ? cached->second : summaries_[&expr] = summarize_expr(chain, expr);
  }

  std::set<std::string> values_read(const ContractChain& chain) {
    std::set<std::string> all;
    for (const Document::Rule& rule : chain.flattened.rules) {
      if (rule.shape && !rule.shape->unless) continue;
      const std::set<std::string>& values = summary(chain, rule.shape ? *rule.shape->unless : rule.expr).values;
      all.insert(values.begin(), values.end());
    }
    for (const Document::Derivation& each : chain.flattened.derivations) all.merge(fields_read(each.expr));
    for (const Document::Lookup& each : chain.flattened.lookups) {
      if (each.where) all.merge(fields_read(*each.where));
    }
    return all;
  }

  void compare_caller_fields() {
    if (!before_.flattened.extensions) return;
    const std::set<std::string> previous = values_read(before_);
    const std::set<std::string> current = values_read(after_);
    for (const auto& field : before_.flattened.extensions->ctx) {
      const std::string path = "ctx.other." + field.name.value;
      if (current.contains(path) && !previous.contains(path) && !field.default_value)
        changes_.add("field " + base::backquoted(path), "is now read, so a caller who lacks it may fail",
                     ChangeEffect::Breaks);
    }
  }

  // A policy's transform is applied after the document's own, and `row` still gives it the stored value.
  [[nodiscard]] bool follows_another_mask(const Document::Rule& rule, const ExprSummary& reads) const {
    const std::string column = root_column_of(after_, rule);
    return rule.tag && reads.columns.contains(column) &&
           std::ranges::any_of(after_.flattened.rules, [&](const Document::Rule& other) {
             return &other != &rule && other.op.value == "transform" && root_column_of(after_, other) == column;
           });
  }

  // A query is refused while such a guarantee does not hold, and one entity may decide that.
  [[nodiscard]] bool reveals_private_rows(const Document::Rule& rule) const {
    return rule.op.value == "guarantee" && display_text(rule.on_fail) != "annotate" && is_private(before_) &&
           is_private(after_);
  }

  void report_added(const Document::Rule& rule) {
    const std::string subject = subject_of(rule);
    const std::string column = root_column_of(after_, rule);
    if (selects_by_noised(after_, rule)) {
      return changes_.add(subject, "added, and can give away a value that has noise",
                          refuses_row_queries(rule) ? ChangeEffect::Both : ChangeEffect::Widens);
    }
    if (rule.shape) {
      if (rule.shape->unless) summary(after_, *rule.shape->unless);
      if (is_shape(rule, "noise") && has_noise_on(before_, column))
        return changes_.add(subject, "added, on a column that has other noise", ChangeEffect::Widens);
      if (const auto keys = public_only_under(rule, nullptr); is_private(before_) && !keys.empty())
        return changes_.add(subject, "added, and makes public " + base::backquoted_list(keys), ChangeEffect::Both);
      return refuses_row_queries(rule)
                 ? changes_.add(subject, "added, so some queries are now refused", ChangeEffect::Breaks)
                 : changes_.add(subject, "added", ChangeEffect::None);
    }
    const ExprSummary& added_summary = summary(after_, rule.expr);
    if (reveals_private_rows(rule))
      return changes_.add(subject, "added, and tells callers a fact about private rows", ChangeEffect::Widens);
    if (rule.op.value != "transform") return changes_.add(subject, "added", ChangeEffect::None);
    std::vector<std::string> others(added_summary.columns.begin(), added_summary.columns.end());
    std::erase_if(others, [&](const std::string& each) { return each == column && each != "other"; });
    if (!others.empty()) {
      changes_.add(subject,
                   fmt::format("added, and may show {} in {}", base::backquoted_list(others), base::backquoted(column)),
                   ChangeEffect::Widens);
    } else if (reads_beyond_target(after_, rule, added_summary)) {
      changes_.add(subject, "added, and may show another field", ChangeEffect::Widens);
    } else if (follows_another_mask(rule, added_summary)) {
      changes_.add(subject, "added, and reads the stored value past another mask", ChangeEffect::Widens);
    } else if (!added_summary.functions.empty()) {
      changes_.add(subject, "added, and calls a custom function, which sees other rows too", ChangeEffect::Widens);
    } else if (has_noise_on(after_, column)) {
      changes_.add(subject, "added, and may scale a value past its noise", ChangeEffect::Widens);
    } else if (may_be_truncated(before_, rule)) {
      changes_.add(subject, "added, and may show what the column's narrow type hid", ChangeEffect::Widens);
    } else {
      changes_.add(subject, "added, and masks " + base::backquoted(column_of(rule)), ChangeEffect::None);
    }
  }

  // `may_tighten` says that an added conjunct makes the expression true less often, and that this narrows access.
  void compare_expressions(const std::string& subject, std::string_view key, const SourceString& before,
                           const SourceString& after, bool may_tighten, ChangeList& changes) {
    const ExprSummary& previous = summary(before_, before);
    const ExprSummary& current = summary(after_, after);
    if (previous.conditions != current.conditions) {
      const bool is_tighter = may_tighten && std::ranges::includes(current.conditions, previous.conditions);
      changes.add(subject,
                  fmt::format("`{}` {} from {}", key, is_tighter ? "tightened" : "changed",
                              describe_change(before.value, after.value)),
                  widens_if(!is_tighter));
    }
    for (const auto& [name, hash] : previous.functions) {
      if (current.functions.contains(name) && current.functions.at(name) != hash)
        changes.add(subject, "calls another version of the function " + base::backquoted(name), ChangeEffect::Widens);
    }
  }

  void compare_shapes(const Document::Rule& before, const Document::Rule& after, ChangeList& changes) {
    const std::string subject = subject_of(before);
    auto previous = parameters_of(before);
    auto current = parameters_of(after);
    for (const auto& each : current) previous[each.first];
    for (const auto& [name, value] : previous) {
      if (current[name] == value) continue;
      const bool leaks = name == "entity" && selects_by_noised(after_, after);
      changes.add(subject,
                  fmt::format("{} changed from {}", base::backquoted(name), describe_change(value, current[name])),
                  leaks ? ChangeEffect::Widens : effect_of_parameter(name, value, current[name]));
    }
    compare_bounds(before, after, changes);
    compare_public_groups(before, after, changes);
    const auto& old_unless = before.shape->unless;
    const auto& new_unless = after.shape->unless;
    if (old_unless && new_unless) {
      const bool exempts_as_many =
          std::ranges::includes(summary(before_, *old_unless).conditions, summary(after_, *new_unless).conditions);
      if (refuses_row_queries(after) && !exempts_as_many)
        changes.add(subject, "may apply to more callers, so some queries are now refused", ChangeEffect::Breaks);
      return compare_expressions(subject, "unless", *old_unless, *new_unless, true, changes);
    }
    if (!old_unless && !new_unless) return;
    changes.add(
        subject, "`unless` changed from " + describe_change(display_text(old_unless), display_text(new_unless)),
        new_unless ? ChangeEffect::Widens : (refuses_row_queries(after) ? ChangeEffect::Breaks : ChangeEffect::None));
  }

  bool are_same(const Masks& before, const Masks& after) {
    return std::ranges::equal(before, after, [&](const Document::Rule* previous, const Document::Rule* current) {
      return column_of(*previous) == column_of(*current) &&
             summary(before_, previous->expr).conditions == summary(after_, current->expr).conditions;
    });
  }

  // A derived column may decide by a value what to show, so a new mask on that value can make it show more.
  void compare_inputs(const Document::Derivation& derivation) {
    const Document::Derivation* same = find_named(after_.flattened.derivations, derivation.name.value);
    if (same == nullptr || cel::selection_root(cel::parse(same->expr.value)) == "row") return;
    std::vector<std::string> columns(summary(after_, same->expr).columns.begin(),
                                     summary(after_, same->expr).columns.end());
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const std::string column = columns[i];
      if (!are_same(masks_on(before_, column, derivation.level + 1), masks_on(after_, column, same->level + 1))) {
        changes_.add("column " + base::backquoted(derivation.name.value),
                     fmt::format("reads {} through other transforms", base::backquoted(column)), ChangeEffect::Widens);
      }
      if (const Document::Derivation* source = find_named(after_.flattened.derivations, column)) {
        std::ranges::copy_if(summary(after_, source->expr).columns, std::back_inserter(columns),
                             [&](const std::string& each) { return !base::contains(columns, each); });
      }
    }
  }

  // A rule that has not changed still means something else if its columns are first masked in another way.
  void compare_inputs(const Document::Rule& before, const Document::Rule& after, ChangeList& changes) {
    std::set<std::string> columns = summary(before_, before.expr).columns;
    if (before.column) columns.insert(root_column_of(before_, before));

    for (const std::string& column : columns) {
      if (are_same(earlier_masks(before_, before, column), earlier_masks(after_, after, column))) continue;
      changes.add(subject_of(before), fmt::format("sees {} through other transforms", base::backquoted(column)),
                  ChangeEffect::Widens);
    }
  }

  void compare(const Document::Rule& before, const Document::Rule& after, ChangeList& changes) {
    const std::string subject = subject_of(before);
    if (before.op != after.op || (before.shape && before.shape->name != after.shape->name))
      return changes.add(subject, "is now " + subject_of(after),
                         refuses_row_queries(after) ? ChangeEffect::Both : ChangeEffect::Widens);
    if (column_of(before) != column_of(after))
      changes.add(subject, "`column` changed from " + describe_change(column_of(before), column_of(after)),
                  ChangeEffect::Widens);
    if (before.message != after.message) changes.add(subject, "`message` changed", ChangeEffect::None);
    if (before.shape) return compare_shapes(before, after, changes);

    const bool passes_null = display_text(after.on_null) == "pass";
    const bool leaks = selects_by_noised(after_, after) || reveals_private_rows(after);
    compare_expressions(subject, "expr", before.expr, after.expr, before.op.value != "transform" && !leaks, changes);
    compare_inputs(before, after, changes);
    if (passes_null != (display_text(before.on_null) == "pass"))
      changes.add(subject, fmt::format("a null now {}", passes_null ? "passes" : "fails"), widens_if(passes_null));
    if (before.on_fail == after.on_fail) return;
    const bool is_stricter = display_text(after.on_fail) == "deny" || display_text(before.on_fail) == "report";
    changes.add(
        subject, "`on_fail` changed from " + describe_change(display_text(before.on_fail), display_text(after.on_fail)),
        widens_if(!is_stricter || (leaks && base::is_any_of(display_text(before.on_fail), "report", "annotate"))));
  }

  const ContractChain& before_;
  const ContractChain& after_;
  ChangeList& changes_;
  std::map<const SourceString*, ExprSummary> summaries_;
};

}  // namespace

bool reads_noised_column(const ContractChain& chain, const std::set<std::string>& columns) {
  const auto is_noised = std::bind_front(has_noise_on, std::cref(chain));
  if (std::ranges::any_of(columns, is_noised)) return true;
  return columns.contains("other") && chain.flattened.enrich &&
         std::ranges::any_of(*chain.flattened.enrich, [&](const Document::Producer& field) {
           return field.expr && std::ranges::any_of(summarize_expr(chain, *field.expr).columns, is_noised);
         });
}

void compare_rules(const ContractChain& before, const ContractChain& after, ChangeList& changes) {
  RuleComparison(before, after, changes).run();
}

}  // namespace stipule::contract
