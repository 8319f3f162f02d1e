#include "contract/inherit.hpp"

#include <fmt/format.h>

#include "base/strings.hpp"
#include "cel/types.hpp"
#include "contract/migrate.hpp"

namespace stipule::contract {
namespace {

using Declarations = std::vector<Document::Declaration>;
using Producers = std::optional<std::vector<Document::Producer>>;

bool same_type(const Document::Declaration& left, const Document::Declaration& right) {
  return cel::ColumnType::parse(left.type.value) == cel::ColumnType::parse(right.type.value);
}

// Lays one child over its flattened parent. A child can only narrow what the parent allows.
class Heir {
 public:
  Heir(Document& parent, Diagnostics& diagnostics) : flat_(parent), diagnostics_(diagnostics) {}

  void inherit(const Document& child, std::size_t level) {
    if (child.binding && child.binding != flat_.binding) {
      breach(child.binding->location, "a child's `binding` must equal its parent's", "leave `binding` out");
    }
    if (child.expose && flat_.expose) flat_.expose = narrowed(*flat_.expose, *child.expose);
    if (child.residency) residency(*child.residency);
    rules(child.rules, level);
    keys(child.keys);
    if (child.extensions) {
      if (!flat_.extensions) flat_.extensions.emplace();
      extend(flat_.extensions->row, child.extensions->row);
      extend(flat_.extensions->ctx, child.extensions->ctx);
      extend(flat_.extensions->dataset, child.extensions->dataset);
    }
    extend(flat_.enrich, child.enrich);
    extend(flat_.dataset_other, child.dataset_other);
    flat_.place = child.place;
    flat_.name = child.name;
    flat_.version = child.version;
    if (child.owner) flat_.owner = child.owner;
    if (child.description) flat_.description = child.description;
  }

 private:
  void breach(const Text& at, const std::string& message, const std::string& help = {}) {
    diagnostics_.error("Inheritance", at, message, help);
  }

  Declarations narrowed(const Declarations& offered, const Declarations& wanted) {
    Declarations kept;
    for (Document::Declaration column : wanted) {
      const auto parent = std::ranges::find(offered, base::lower(column.name.value),
                                            [](const auto& each) { return base::lower(each.name.value); });
      if (parent == offered.end()) {
        breach(column.name, fmt::format("the parent does not expose `{}`", column.name.value));
        continue;
      }
      if (!same_type(*parent, column)) {
        breach(column.type, fmt::format("the parent exposes `{}` as {}", column.name.value, parent->type.value));
        column.type = parent->type;
      }
      if (!column.description) column.description = parent->description;
      kept.push_back(column);
    }
    return kept;
  }

  void residency(const Document::Residency& child) {
    if (!flat_.residency) {
      breach(child.place, "the parent has no `residency`, so it permits no placement");
    } else if (!std::ranges::includes(flat_.residency->jurisdictions, child.jurisdictions)) {
      breach(child.place, "a child's jurisdictions must be among its parent's");
    } else if (child.approved_output_may_leave && !flat_.residency->approved_output_may_leave) {
      breach(child.place, "the parent does not let approved output leave");
    }
    flat_.residency = child;
  }

  void rules(const std::vector<Document::Rule>& own, std::size_t level) {
    for (Document::Rule rule : own) {
      const Document::Rule* earlier = base::find_by(flat_.rules, &Document::Rule::id, rule.id);
      if (earlier != nullptr && earlier->level < level) {
        breach(rule.id, fmt::format("an ancestor already has a rule `{}`", rule.id.value));
        continue;
      }
      rule.level = level;
      flat_.rules.push_back(rule);
    }
  }

  void keys(const std::vector<Document::Key>& own) {
    for (const Document::Key& key : own) {
      if (std::ranges::any_of(flat_.keys, std::bind_front(&Document::Key::repeats, &key))) continue;
      if (key.kind == KeyKind::Primary && base::find_by(flat_.keys, &Document::Key::kind, key.kind) != nullptr) {
        breach(key.place, "an ancestor has another primary key", "a child can add a `unique` key");
      } else {
        flat_.keys.push_back(key);
      }
    }
  }

  void redefined(const Text& field) {
    breach(field, fmt::format("an ancestor defines `{}`, and a child cannot redefine it", field.value));
  }

  void extend(Declarations& inherited, const Declarations& own) {
    for (const Document::Declaration& field : own) {
      const auto* earlier = base::find_by(inherited, &Document::Declaration::name, field.name);
      if (earlier == nullptr) {
        inherited.push_back(field);
      } else if (!same_type(*earlier, field)) {
        redefined(field.name);
      }
    }
  }

  void extend(Producers& inherited, const Producers& own) {
    if (!own) return;
    const auto ancestors = inherited.value_or(Producers::value_type());
    inherited = ancestors;
    for (const Document::Producer& producer : *own) {
      const auto* earlier = base::find_by(ancestors, &Document::Producer::field, producer.field);
      if (earlier == nullptr) {
        inherited->push_back(producer);
      } else if (!is_same_producer(*earlier, producer)) {
        redefined(producer.field);
      }
    }
  }

  Document& flat_;
  Diagnostics& diagnostics_;
};

}  // namespace

Flattened flatten(const std::vector<Document>& chain, Diagnostics& diagnostics) {
  Flattened result{.document = chain.front()};
  std::vector<Text> lineage;
  std::size_t inherited_keys = 0;
  for (std::size_t level = 0; level < chain.size(); ++level) {
    if (level > 0) Heir(result.document, diagnostics).inherit(chain[level], level);
    lineage.push_back(chain[level].name);
    for (; inherited_keys < result.document.keys.size(); ++inherited_keys) {
      Document::Key& key = result.document.keys[inherited_keys];
      key.is_self_reference = key.parent && base::contains(lineage, *key.parent);
      if (result.document.owner) key.declared_by = result.document.owner->value;
    }
    result.exposed_by_level.push_back(result.document.expose.value_or(Declarations()));
  }
  return result;
}

}  // namespace stipule::contract
