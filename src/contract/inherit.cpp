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

// Merges one child into its flattened parent, and reports whatever would widen access.
class ChildMerger {
 public:
  ChildMerger(Document& parent, Diagnostics& diagnostics) : merged_(parent), diagnostics_(diagnostics) {}

  void inherit(const Document& child, std::size_t level) {
    if (child.binding && child.binding != merged_.binding) {
      report_violation(child.binding->location, "a child's `binding` must equal its parent's", "leave `binding` out");
    }
    if (child.expose && merged_.expose) merged_.expose = narrowed(*merged_.expose, *child.expose);
    if (child.residency) merge_residency(*child.residency);
    merge_rules(child.rules, level);
    merge_keys(child.keys);
    if (child.extensions) {
      if (!merged_.extensions) merged_.extensions.emplace();
      extend(merged_.extensions->row, child.extensions->row);
      extend(merged_.extensions->ctx, child.extensions->ctx);
      extend(merged_.extensions->dataset, child.extensions->dataset);
    }
    extend(merged_.enrich, child.enrich);
    extend(merged_.dataset_other, child.dataset_other);
    merged_.position = child.position;
    merged_.name = child.name;
    merged_.version = child.version;
    if (child.owner) merged_.owner = child.owner;
    if (child.description) merged_.description = child.description;
  }

 private:
  void report_violation(const SourceString& at, const std::string& message, const std::string& help = {}) {
    diagnostics_.error("Inheritance", at, message, help);
  }

  Document::Declarations narrowed(const Document::Declarations& inherited, const Document::Declarations& requested) {
    Document::Declarations kept;
    for (Document::Declaration column : requested) {
      const auto parent = std::ranges::find(inherited, base::lower(column.name.value),
                                            [](const auto& each) { return base::lower(each.name.value); });
      if (parent == inherited.end()) {
        report_violation(column.name, fmt::format("the parent does not expose `{}`", column.name.value));
        continue;
      }
      if (!same_type(*parent, column)) {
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

  void redefined(const SourceString& field) {
    report_violation(field, fmt::format("an ancestor defines `{}`, and a child cannot redefine it", field.value));
  }

  void extend(Document::Declarations& inherited, const Document::Declarations& additions) {
    for (const Document::Declaration& field : additions) {
      const auto* earlier = base::find_by(inherited, &Document::Declaration::name, field.name);
      if (earlier == nullptr) {
        inherited.push_back(field);
      } else if (!same_type(*earlier, field)) {
        redefined(field.name);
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
        redefined(producer.field);
      }
    }
  }

  Document& merged_;
  Diagnostics& diagnostics_;
};

}  // namespace

FlattenedDocument flatten(const std::vector<Document>& chain, Diagnostics& diagnostics) {
  FlattenedDocument result{.document = chain.front()};
  std::vector<SourceString> ancestry;
  std::size_t inherited_keys = 0;
  for (std::size_t level = 0; level < chain.size(); ++level) {
    if (level > 0) ChildMerger(result.document, diagnostics).inherit(chain[level], level);
    ancestry.push_back(chain[level].name);
    for (; inherited_keys < result.document.keys.size(); ++inherited_keys) {
      Document::Key& key = result.document.keys[inherited_keys];
      key.is_self_reference = key.parent && base::contains(ancestry, *key.parent);
      if (result.document.owner) key.declared_by = result.document.owner->value;
    }
    result.exposed_by_level.push_back(result.document.expose.value_or(Document::Declarations()));
  }
  return result;
}

}  // namespace stipule::contract
