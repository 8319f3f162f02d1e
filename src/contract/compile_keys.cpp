// Primary, unique and foreign keys. What a foreign key needs of another contract is checked by the engine, at each use.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/strings.hpp"
#include "contract/compiler.hpp"

namespace stipule::contract {
namespace {

using Names = std::vector<std::string>;

constexpr std::size_t kMostKeys = 64;

class KeyCompiler {
 public:
  explicit KeyCompiler(Compilation& compilation)
      : compilation_(compilation), diagnostics_(compilation.diagnostics), keys_(compilation.contract.keys) {}

  void run() {
    const std::vector<Document::Key>& written = compilation_.flat.document.keys;
    if (written.size() > kMostKeys) {
      diagnostics_.error("Key", written[kMostKeys].place, fmt::format("a contract is limited to {} keys", kMostKeys));
      return;
    }
    for (const Document::Key& key : written) compile(key);
  }

 private:
  // As the row schema spells them. Empty if any is at fault.
  Names columns(const std::vector<Text>& names) {
    Names found;
    for (const Text& name : names) {
      const cel::Field* field = compilation_.data_column(name);
      if (field == nullptr) continue;
      if (!can_be_key(field->type)) {
        diagnostics_.error("BadType", name,
                           fmt::format("`{}` is {}, which cannot be a key", field->name, field->type.name()));
      } else if (base::contains(found, field->name)) {
        diagnostics_.error("Key", name, fmt::format("`{}` is listed twice", name.value));
      } else {
        found.push_back(field->name);
      }
    }
    return found.size() == names.size() ? found : Names();
  }

  void compile(const Document::Key& written) {
    Key key{.kind = written.kind, .columns = columns(written.columns), .declared_by = written.declared_by};
    if (key.columns.empty()) return;
    if (written.parent) {
      key.parent = written.parent->value;
      key.parent_columns = base::pluck(written.parent_columns, &Text::value);
      key.is_self_reference = written.is_self_reference;
    }
    if (key.is_self_reference && !resolve_self_reference(written, key)) return;
    key.id = new_id(key);
    if (const auto* rule = base::find_by(compilation_.flat.document.rules, &Document::Rule::id, Text{key.id})) {
      diagnostics_.set_rule(key.id);
      diagnostics_.error("DuplicateRuleId", rule->id, "a key has this id", "give the rule another");
      diagnostics_.set_rule("");
    }
    keys_.push_back(std::move(key));
  }

  bool resolve_self_reference(const Document::Key& written, Key& key) {
    const auto* primary = base::find_by(compilation_.flat.document.keys, &Document::Key::kind, KeyKind::Primary);
    if (written.parent_columns.empty() && primary == nullptr) {
      diagnostics_.error("Key", *written.parent, fmt::format("`{}` has no primary key", key.parent),
                         "declare one, or name its columns with `to`");
      return false;
    }
    if (written.parent_columns.empty()) {
      // The primary key comes first, and has reported its own faults.
      const Key* compiled = base::find_by(keys_, &Key::kind, KeyKind::Primary);
      key.parent_columns = compiled != nullptr ? compiled->columns : Names();
    } else {
      key.parent_columns = columns(written.parent_columns);
    }
    if (key.parent_columns.empty()) return false;
    const cel::Schema& schema = compilation_.contract.schema;
    const std::string fault = reference_fault(key, schema, schema);
    if (!fault.empty()) diagnostics_.error("Key", *written.parent, fault);
    return fault.empty();
  }

  [[nodiscard]] std::string new_id(const Key& key) const {
    if (key.kind == KeyKind::Primary) return "primary_key";
    const std::string stem =
        fmt::format("{}_{}", key.kind == KeyKind::Unique ? "unique" : "foreign", fmt::join(key.columns, "_"));
    std::string id = stem;
    for (int number = 2; base::find_by(keys_, &Key::id, id) != nullptr; ++number)
      id = fmt::format("{}_{}", stem, number);
    return id;
  }

  Compilation& compilation_;
  Diagnostics& diagnostics_;
  std::vector<Key>& keys_;
};

// Whether `=` between the two is exact.
bool are_comparable(const cel::ColumnType& left, const cel::ColumnType& right) {
  using enum cel::Storage;
  const auto both = [&](auto... kinds) {
    return base::is_any_of(left.storage, kinds...) && base::is_any_of(right.storage, kinds...);
  };
  if (both(Decimal)) {
    return std::max(left.width - left.scale, right.width - right.scale) + std::max(left.scale, right.scale) <= 38;
  }
  return left == right || both(Int, Uint) || both(Float) || both(Utf8, LargeUtf8);
}

}  // namespace

bool can_be_key(const cel::ColumnType& type) {
  return type.children.empty() && type.storage != cel::Storage::Embedding;
}

std::string reference_fault(const Key& key, const cel::Schema& own, const cel::Schema& parent) {
  if (key.columns.size() != key.parent_columns.size()) {
    return fmt::format("it has {}, and the key of `{}` has {}", base::counted(std::ssize(key.columns), "column"),
                       key.parent, key.parent_columns.size());
  }
  for (std::size_t i = 0; i < key.columns.size(); ++i) {
    const cel::Field& from = *cel::find_column(own, key.columns[i]);
    const cel::Field* to = cel::find_column(parent, key.parent_columns[i]);
    if (to == nullptr) {
      return fmt::format("`{}` has no column `{}`{}", key.parent, base::excerpt(key.parent_columns[i]),
                         base::suggestion_clause(key.parent_columns[i], base::pluck(parent, &cel::Field::name)));
    }
    if (!are_comparable(from.type, to->type)) {
      return fmt::format("`{}` is {}, but `{}` of `{}` is {}", from.name, from.type.name(), to->name, key.parent,
                         to->type.name());
    }
  }
  return {};
}

void compile_keys(Compilation& compilation) { KeyCompiler(compilation).run(); }

}  // namespace stipule::contract
