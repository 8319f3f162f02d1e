#include "contract/inherit.hpp"

#include <fmt/format.h>

#include "base/strings.hpp"
#include "cel/types.hpp"
#include "contract/migrate.hpp"

namespace stipule::contract {
namespace {

bool same_type(const Document::Declaration& left, const Document::Declaration& right) {
  return cel::ColumnType::parse(left.type.value) == cel::ColumnType::parse(right.type.value);
}

// Whether the child's type is the parent's, less some struct fields.
bool is_subset_of(const cel::ColumnType& child, const cel::ColumnType& parent) {
  if (child.children.empty() || child.kind != parent.kind) return child == parent;
  return std::ranges::all_of(child.children, [&](const cel::Field& field) {
    const cel::Field* inherited = cel::find_column(parent.children, field.name);
    return inherited != nullptr && is_subset_of(field.type, inherited->type);
  });
}

void report_redefinition(const SourceString& name, Diagnostics& diagnostics) {
  diagnostics.error(
      "Inheritance", name,
      fmt::format("`{}` is already defined, by an ancestor or the contract, and cannot be redefined", name.value));
}

// Merges one child into its flattened parent, and reports whatever would widen access.
class ChildMerger {
 public:
  ChildMerger(Document& parent, Diagnostics& diagnostics) : merged_(parent), diagnostics_(diagnostics) {}

  void inherit(const Document& child, std::size_t level) {
    if (child.binding && child.binding != merged_.binding) {
      report_violation(child.binding->location, "a child's `binding` must equal its parent's", "leave `binding` out");
    }
    if (child.expose && merged_.expose) merged_.expose = narrowed(*merged_.expose, child);
    merge_columns(child, level);
    if (child.residency) merge_residency(*child.residency);
    merge_rules(child.rules, level);
    merge_keys(child.keys);
    if (child.extensions) {
      if (!merged_.extensions) merged_.extensions.emplace();
      for (const auto fields : {&Document::Extensions::row, &Document::Extensions::ctx, &Document::Extensions::dataset})
        merge_declarations((*merged_.extensions).*fields, (*child.extensions).*fields, diagnostics_);
    }
    extend(merged_.enrich, child.enrich);
    extend(merged_.dataset_other, child.dataset_other);
    merged_.position = child.position;
    merged_.name = child.name;
    merged_.version = child.version;
    merged_.publish = child.publish;
    if (child.owner) merged_.owner = child.owner;
    if (child.description) merged_.description = child.description;
  }

 private:
  void report_violation(const SourceString& at, const std::string& message, const std::string& help = {}) {
    diagnostics_.error("Inheritance", at, message, help);
  }

  void merge_columns(const Document& child, std::size_t level) {
    if (child.columns)
      merge_declarations(merged_.columns ? *merged_.columns : merged_.columns.emplace(), *child.columns, diagnostics_);
    for (const Document::Tag& tag : child.tags) merged_.tags.push_back({tag.path, tag.tag, level});
    for (const Document::Derivation& derivation : child.derivations) {
      const Document::Derivation* earlier = find_named(merged_.derivations, derivation.name.value);
      if (earlier == nullptr) merged_.derivations.push_back({derivation.name, derivation.expr, level});
      if (earlier != nullptr && earlier->expr != derivation.expr) report_redefinition(derivation.name, diagnostics_);
    }
  }

  Document::Declarations narrowed(const Document::Declarations& inherited, const Document& child) {
    Document::Declarations kept;
    for (Document::Declaration column : child.expose.value()) {
      const std::string& name = column.name.value;
      const Document::Declaration* parent = find_named(inherited, name);
      if (parent == nullptr) {
        // A new derived column reads only what the parent exposes.
        const bool is_new =
            find_named(child.derivations, name) != nullptr && find_named(merged_.derivations, name) == nullptr;
        is_new ? kept.push_back(column)
               : report_violation(column.name, fmt::format("the parent does not expose `{}`", name));
        continue;
      }
      const auto type = cel::ColumnType::parse(column.type.value);
      const auto parent_type = cel::ColumnType::parse(parent->type.value);
      if (type != parent_type && !(type && parent_type && is_subset_of(*type, *parent_type))) {
        report_violation(column.type,
                         fmt::format("the parent exposes `{}` as {}", column.name.value, parent->type.value));
        column.type = parent->type;
      }
      if (!column.description) column.description = parent->description;
      kept.push_back(column);
    }
    return kept;
  }

  void merge_residency(const Document::Residency& child) {
    if (!merged_.residency) {
      report_violation(child.position, "the parent has no `residency`, so it permits no placement");
    } else if (!std::ranges::includes(merged_.residency->jurisdictions, child.jurisdictions)) {
      report_violation(child.position, "a child's jurisdictions must be among its parent's");
    } else if (child.approved_output_may_leave && !merged_.residency->approved_output_may_leave) {
      report_violation(child.position, "the parent does not let approved output leave");
    }
    merged_.residency = child;
  }

  void merge_rules(const std::vector<Document::Rule>& additions, std::size_t level) {
    for (Document::Rule rule : additions) {
      const Document::Rule* earlier = base::find_by(merged_.rules, &Document::Rule::id, rule.id);
      if (earlier != nullptr && earlier->level < level) {
        report_violation(rule.id, fmt::format("an ancestor already has a rule `{}`", rule.id.value));
        continue;
      }
      rule.level = level;
      merged_.rules.push_back(rule);
    }
  }

  void merge_keys(const std::vector<Document::Key>& additions) {
    for (const Document::Key& key : additions) {
      if (std::ranges::any_of(merged_.keys, std::bind_front(&Document::Key::is_same_as, &key))) continue;
      if (key.kind == KeyKind::Primary && base::find_by(merged_.keys, &Document::Key::kind, key.kind) != nullptr) {
        report_violation(key.position, "an ancestor has another primary key", "a child can add a `unique` key");
      } else {
        merged_.keys.push_back(key);
      }
    }
  }

  void extend(std::optional<Document::Producers>& inherited, const std::optional<Document::Producers>& additions) {
    if (!additions) return;
    const auto ancestors = inherited.value_or(Document::Producers());
    inherited = ancestors;
    for (const Document::Producer& producer : *additions) {
      const auto* earlier = base::find_by(ancestors, &Document::Producer::field, producer.field);
      if (earlier == nullptr) {
        inherited->push_back(producer);
      } else if (!is_same_producer(*earlier, producer)) {
        report_redefinition(producer.field, diagnostics_);
      }
    }
  }

  Document& merged_;
  Diagnostics& diagnostics_;
};

}  // namespace

void merge_declarations(Document::Declarations& existing, const Document::Declarations& additions,
                        Diagnostics& diagnostics) {
  for (const Document::Declaration& field : additions) {
    const auto* earlier = base::find_by(existing, &Document::Declaration::name, field.name);
    if (earlier == nullptr) {
      existing.push_back(field);
    } else if (!same_type(*earlier, field) || earlier->default_value != field.default_value) {
      report_redefinition(field.name, diagnostics);
    }
  }
}

void merge_lookup(std::vector<Document::Lookup>& existing, const Document::Lookup& addition, Diagnostics& diagnostics) {
  const Document::Lookup* earlier = base::find_by(existing, &Document::Lookup::name, addition.name);
  if (earlier == nullptr) {
    existing.push_back(addition);
  } else if (*earlier != addition) {
    report_redefinition(addition.name, diagnostics);
  }
}

FlattenedDocument flatten(const std::vector<Document>& chain, Diagnostics& diagnostics) {
  FlattenedDocument result{.document = chain.front()};
  result.document.lookups.clear();
  std::vector<SourceString> ancestry;
  std::size_t inherited_keys = 0;
  for (std::size_t level = 0; level < chain.size(); ++level) {
    if (level > 0) ChildMerger(result.document, diagnostics).inherit(chain[level], level);
    ancestry.push_back(chain[level].name);
    auto& owner = result.owner_by_level.emplace_back();
    if (result.document.owner) owner = result.document.owner->value;
    for (Document::Lookup lookup : chain[level].lookups) {
      lookup.declared_by = owner;
      merge_lookup(result.document.lookups, lookup, diagnostics);
    }
    for (; inherited_keys < result.document.keys.size(); ++inherited_keys) {
      Document::Key& key = result.document.keys[inherited_keys];
      key.is_self_reference = key.parent && base::contains(ancestry, *key.parent);
      key.declared_by = owner;
    }
    result.exposed_by_level.push_back(result.document.expose.value_or(Document::Declarations()));
  }
  return result;
}

}  // namespace stipule::contract
