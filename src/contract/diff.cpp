// Compares all the parts of two contracts except their rules.
#include "contract/diff.hpp"

#include "base/json_values.hpp"
#include "contract/inherit.hpp"

namespace stipule::contract {
namespace {

std::optional<cel::ColumnType> parse_declared_type(const Document::Declaration& declared) {
  return cel::ColumnType::parse(declared.type.value);
}

// Whether the new type shows more: a value that does not fit its exposed type is null, and a coarse unit truncates a
// time.
bool exposes_more(const cel::ColumnType& before, const cel::ColumnType& after) {
  if (before.kind != after.kind) return false;
  return after.width > before.width || after.scale > before.scale ||
         std::ranges::any_of(after.children, [&](const cel::Field& child) {
           const cel::Field* earlier = cel::find_column(before.children, child.name);
           return earlier == nullptr || exposes_more(earlier->type, child.type);
         });
}

std::string lookup_text(const ContractChain& chain, const Document::Lookup& lookup) {
  return fmt::format("{} {} {} {}", lookup.from.value, lookup.visible, lookup.value.value,
                     lookup.where ? summarize_expr(chain, *lookup.where).conditions : std::set<std::string>());
}

std::string key_text(const Document::Key& key) {
  const auto names = [](const std::vector<SourceString>& columns) {
    std::vector<std::string> all;
    all.reserve(columns.size());
    for (const SourceString& column : columns) all.push_back(base::lower(column.value));
    return fmt::format("({})", fmt::join(all, ", "));
  };
  if (!key.parent) return (key.kind == KeyKind::Primary ? "primary key " : "unique key ") + names(key.columns);
  return fmt::format("foreign key {} to {}{}", names(key.columns), key.parent->value,
                     key.parent_columns.empty() ? "" : " " + names(key.parent_columns));
}

class ContractComparison {
 public:
  ContractComparison(const ContractChain& before, const ContractChain& after)
      : before_(before), after_(after), old_(before.flattened), new_(after.flattened) {}

  std::vector<ContractChange> run() {
    compare_metadata();
    compare_binding();
    compare_publication();
    compare_columns();
    compare_derivations();
    compare_lookups();
    compare_rules(before_, after_, changes_);
    compare_keys();
    compare_extensions();
    compare_residency();
    compare_row_schema();
    return changes_.all;
  }

 private:
  void compare_metadata() {
    // A contract is published by name, so a rename can change who sees it.
    if (old_.name != new_.name)
      changes_.add("contract", "renamed from " + describe_change(old_.name.value, new_.name.value), ChangeEffect::Both);
    if (old_.owner != new_.owner) {
      changes_.add("owner", "changed from " + describe_change(display_text(old_.owner), display_text(new_.owner)),
                   new_.owner ? ChangeEffect::Both : ChangeEffect::Widens);
    }
    if (new_.version < old_.version)
      changes_.add("version", "is lower, and the highest is the one served", ChangeEffect::None);
    if (old_.description != new_.description) changes_.add("description", "changed", ChangeEffect::None);
  }

  void compare_binding() {
    const auto describe_binding = [](const Document::Binding& side) {
      return side.kind.value + ": " + side.location.value;
    };
    Document::Binding previous = old_.binding.value();
    const Document::Binding& current = new_.binding.value();
    if (std::exchange(previous.partitioned_by, current.partitioned_by) != current.partitioned_by) {
      // Rows are returned in partition order, which reveals the partition columns.
      const auto leaks = [&](const SourceString& column) {
        return reads_noised_column(after_, {base::lower(column.value)});
      };
      changes_.add("binding", "`partitioned_by` changed",
                   widens_if(std::ranges::any_of(current.partitioned_by, leaks)));
    }
    if (previous != current)
      changes_.add("binding", "changed from " + describe_change(describe_binding(previous), describe_binding(current)),
                   ChangeEffect::Widens);
  }

  void compare_columns() {
    std::vector<std::string> old_order;
    std::vector<std::string> new_order;
    for (const Document::Declaration& column : *old_.expose) {
      const std::string subject = "column " + base::backquoted(column.name.value);
      const Document::Declaration* current = find_exposed(after_, column.name.value);
      if (current == nullptr) {
        changes_.add(subject, "is gone", ChangeEffect::Breaks);
        continue;
      }
      old_order.push_back(current->name.value);
      if (current->name != column.name)
        changes_.add(subject, "is now spelt " + base::backquoted(current->name.value), ChangeEffect::Breaks);
      if (parse_declared_type(column) != parse_declared_type(*current)) {
        changes_.add(subject, "retyped from " + describe_change(column.type.value, current->type.value),
                     exposes_more(*parse_declared_type(column), *parse_declared_type(*current)) ? ChangeEffect::Both
                                                                                                : ChangeEffect::Breaks);
      }
      if (column.description != current->description)
        changes_.add(subject, "`description` changed", ChangeEffect::None);
    }
    for (const Document::Declaration& column : *new_.expose) {
      if (find_exposed(before_, column.name.value) == nullptr) {
        changes_.add("column " + base::backquoted(column.name.value), "is now exposed", ChangeEffect::Widens);
      } else {
        new_order.push_back(column.name.value);
      }
    }
    if (old_order != new_order) changes_.add("columns", "`SELECT *` gives them in another order", ChangeEffect::Breaks);
  }

  void compare_publication() {
    const auto tenants = [](const Document& side) {
      return base::pluck(side.publish.value_or(std::vector<SourceString>()), &SourceString::value);
    };
    std::ranges::copy(compare_audiences(tenants(old_), tenants(new_)), std::back_inserter(changes_.all));
  }

  // A column that only one side exposes has been reported. The other side may still have it for a child to read.
  void compare_derivations() {
    const auto expression = [](const ContractChain& chain, const std::string& column) {
      const Document::Derivation* derivation = find_named(chain.flattened.derivations, column);
      if (derivation == nullptr) return std::pair<std::string, std::string>();
      const ExprSummary summary = summarize_expr(chain, derivation->expr);
      return std::pair(derivation->expr.value,
                       fmt::format("{} {} {}", derivation->level, summary.conditions, summary.functions));
    };
    std::set<std::string> names;
    for (const Document* side : {&old_, &new_}) {
      for (const Document::Derivation& each : side->derivations) names.insert(base::lower(each.name.value));
    }
    for (const std::string& name : names) {
      const auto [old_text, old_meaning] = expression(before_, name);
      const auto [new_text, new_meaning] = expression(after_, name);
      const bool is_on_both = (find_exposed(before_, name) != nullptr || !old_text.empty()) &&
                              (find_exposed(after_, name) != nullptr || !new_text.empty());
      if (is_on_both && old_meaning != new_meaning)
        changes_.add("column " + base::backquoted(name), "`expr` changed from " + describe_change(old_text, new_text),
                     ChangeEffect::Widens);
    }
  }

  void compare_lookups() {
    const auto subject = [](const Document::Lookup& lookup) { return "lookup " + base::backquoted(lookup.name.value); };
    for (const Document::Lookup& lookup : old_.lookups) {
      const Document::Lookup* same = base::find_by(new_.lookups, &Document::Lookup::name, lookup.name);
      if (same == nullptr) {
        changes_.add(subject(lookup), "removed", ChangeEffect::None);
      } else if (lookup_text(before_, lookup) != lookup_text(after_, *same)) {
        changes_.add(subject(lookup), "gets its values in another way", ChangeEffect::Widens);
      }
    }
    for (const Document::Lookup& lookup : new_.lookups) {
      if (base::find_by(old_.lookups, &Document::Lookup::name, lookup.name) == nullptr)
        changes_.add(subject(lookup), "added, from " + base::backquoted(lookup.from.value), ChangeEffect::None);
    }
  }

  void compare_keys() {
    const auto report = [&](const Document& side, const Document& against, const std::string& change,
                            ChangeEffect effect) {
      for (const Document::Key& key : side.keys) {
        if (std::ranges::none_of(against.keys, std::bind_front(&Document::Key::is_same_as, &key)))
          changes_.add(base::printable(key_text(key)), change, effect);
      }
    };
    report(old_, new_, "removed", ChangeEffect::Widens);
    report(new_, old_, "added", ChangeEffect::None);
  }

  // The expression or value that produces a field of `row` or `dataset`, as canonical text.
  static std::string producer_text(const ContractChain& chain, const std::string& root_name,
                                   const SourceString& field) {
    const auto all =
        (root_name == "row" ? chain.flattened.enrich : chain.flattened.dataset_other).value_or(Document::Producers());
    const Document::Producer* found =
        root_name == "ctx" ? nullptr : base::find_by(all, &Document::Producer::field, field);
    if (found == nullptr || !found->expr) return found == nullptr ? "" : "=" + display_text(found->value);
    const ExprSummary summary = summarize_expr(chain, *found->expr);
    return fmt::format("{} {}", summary.conditions, summary.functions);
  }

  void compare_extension(const std::string& root_name, const Document::Declarations& previous,
                         const Document::Declarations& current) {
    const auto subject = [&](const Document::Declaration& field) {
      return "field " + base::backquoted(root_name + ".other." + field.name.value);
    };
    for (const Document::Declaration& field : previous) {
      const Document::Declaration* same = base::find_by(current, &Document::Declaration::name, field.name);
      if (same == nullptr) {
        changes_.add(subject(field), "removed", ChangeEffect::None);
      } else if (parse_declared_type(field) != parse_declared_type(*same)) {
        changes_.add(subject(field), "retyped from " + describe_change(field.type.value, same->type.value),
                     root_name == "ctx" ? ChangeEffect::Both : ChangeEffect::Widens);
      } else if (field.default_value != same->default_value) {
        changes_.add(subject(field),
                     "`default` changed from " + describe_change(default_text(field), default_text(*same)),
                     same->default_value ? ChangeEffect::Widens : ChangeEffect::Breaks);
      } else if (producer_text(before_, root_name, field.name) != producer_text(after_, root_name, field.name)) {
        changes_.add(subject(field), "gets its value in another way", ChangeEffect::Widens);
      }
    }
    for (const Document::Declaration& field : current) {
      if (base::find_by(previous, &Document::Declaration::name, field.name) != nullptr) continue;
      root_name == "ctx" && !field.default_value
          ? changes_.add(subject(field), "added, so a caller who lacks it may fail", ChangeEffect::Breaks)
          : changes_.add(subject(field), "added", ChangeEffect::None);
    }
  }

  void compare_extensions() {
    const Document::Extensions previous = old_.extensions.value_or(Document::Extensions());
    const Document::Extensions current = new_.extensions.value_or(Document::Extensions());
    compare_extension("ctx", previous.ctx, current.ctx);
    compare_extension("row", previous.row, current.row);
    compare_extension("dataset", previous.dataset, current.dataset);
  }

  // A contract with no `residency` permits no placement, like one with no jurisdictions.
  void compare_residency() {
    const Document::Residency previous = old_.residency.value_or(Document::Residency());
    const Document::Residency current = new_.residency.value_or(Document::Residency());
    if (previous.jurisdictions != current.jurisdictions) {
      changes_.add("residency",
                   "changed from " + describe_change(fmt::format("{}", fmt::join(previous.jurisdictions, ", ")),
                                                     fmt::format("{}", fmt::join(current.jurisdictions, ", "))),
                   widens_if(!std::ranges::includes(previous.jurisdictions, current.jurisdictions)));
    }
    if (previous.approved_output_may_leave == current.approved_output_may_leave) return;
    changes_.add("residency",
                 fmt::format("approved output may {} leave", current.approved_output_may_leave ? "now" : "no longer"),
                 widens_if(current.approved_output_may_leave));
  }

  void compare_row_schema() {
    for (const Document::Declaration& column : before_.schema.empty() || after_.schema.empty()
                                                   ? old_.columns.value_or(Document::Declarations())
                                                   : Document::Declarations()) {
      const Document::Declaration* current = new_.columns ? find_named(*new_.columns, column.name.value) : nullptr;
      if (current != nullptr)
        compare_stored_type(column.name.value, parse_declared_type(column), parse_declared_type(*current));
    }
    for (const cel::Field& field : before_.schema) {
      const cel::Field* current = cel::find_column(after_.schema, field.name);
      if (current != nullptr) compare_stored_type(field.name, field.type, current->type);
    }
  }

  void compare_stored_type(const std::string& name, const std::optional<cel::ColumnType>& previous,
                           const std::optional<cel::ColumnType>& current) {
    if (!previous || !current || previous == current) return;
    changes_.add("stored column " + base::backquoted(name),
                 "retyped from " + describe_change(previous->name(), current->name()),
                 widens_if(current->rule_type() != previous->rule_type()));
  }

  const ContractChain& before_;
  const ContractChain& after_;
  const Document& old_;
  const Document& new_;
  ChangeList changes_;
};

}  // namespace

std::string describe_change(const std::string& before, const std::string& after) {
  const auto quoted = [](const std::string& text) { return text.empty() ? "none" : "`" + base::printable(text) + "`"; };
  return quoted(before) + " to " + quoted(after);
}

std::string display_text(const std::optional<SourceString>& text) { return text ? text->value : ""; }

std::string display_text(const Scalar& value) {
  const auto* real = std::get_if<double>(&value);
  if (real != nullptr) return fmt::format("{}", *real);
  const auto* text = std::get_if<std::string>(&value);
  return text != nullptr ? *text : base::compact_json(base::scalar_json(value));
}

const Document::Declaration* find_exposed(const ContractChain& chain, const std::string& column) {
  return find_named(chain.flattened.expose.value(), column);
}

std::vector<ContractChange> compare_audiences(const std::vector<std::string>& before,
                                              const std::vector<std::string>& after) {
  ChangeList changes;
  for (const std::string& tenant : after) {
    if (!base::contains(before, tenant))
      changes.add(std::string(kPublishSubject), "adds " + base::backquoted(tenant), ChangeEffect::Widens);
  }
  for (const std::string& tenant : before) {
    if (!base::contains(after, tenant))
      changes.add(std::string(kPublishSubject), "removes " + base::backquoted(tenant), ChangeEffect::Breaks);
  }
  return changes.all;
}

std::vector<ContractChange> compare(const ContractChain& before, const ContractChain& after) {
  return ContractComparison(before, after).run();
}

bool is_same_definition(const Contract& before, const Contract& after) {
  // The hash does not say which ancestor a rule comes from.
  return before.compilation_hash == after.compilation_hash &&
         (before.sources.size() + after.sources.size() == 2 ||
          std::ranges::equal(before.sources, after.sources, {}, &Source::text, &Source::text));
}

std::vector<std::string> widenings(const Contract& before, const Contract& after) {
  std::vector<std::string> lines;
  if (is_same_definition(before, after)) return lines;
  for (const ContractChange& each : compare(chain_of(before), chain_of(after))) {
    if (each.widens) lines.push_back(fmt::format("{}: {}", each.subject, each.change));
  }
  return lines;
}

}  // namespace stipule::contract
