// Compiles primary, unique and foreign keys. The engine checks a foreign key against another contract at each use.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/strings.hpp"
#include "contract/compiler.hpp"

namespace stipule::contract {
namespace {

constexpr std::size_t kMaxKeys = 64;

class KeyCompiler {
 public:
  explicit KeyCompiler(Compilation& compilation)
      : compilation_(compilation), diagnostics_(compilation.diagnostics), keys_(compilation.contract.keys) {}

  void run() {
    const std::vector<Document::Key>& declared = compilation_.flattened.document.keys;
    if (declared.size() > kMaxKeys) {
      diagnostics_.error("Key", declared[kMaxKeys].position, fmt::format("a contract is limited to {} keys", kMaxKeys));
      return;
    }
    for (const Document::Key& key : declared) compile(key);
  }

 private:
  // Gives the columns as the row schema spells them, or none if any has an error.
  std::vector<std::string> resolve_columns(const std::vector<SourceString>& names) {
    std::vector<std::string> found;
    for (const SourceString& name : names) {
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
    return found.size() == names.size() ? found : std::vector<std::string>();
  }

  void compile(const Document::Key& declared) {
    KeyConstraint key{
        .kind = declared.kind, .columns = resolve_columns(declared.columns), .declared_by = declared.declared_by};
    if (key.columns.empty()) return;
    if (declared.parent) {
      key.parent = declared.parent->value;
      key.parent_columns = base::pluck(declared.parent_columns, &SourceString::value);
      key.is_self_reference = declared.is_self_reference;
    }
    if (key.is_self_reference && !resolve_self_reference(declared, key)) return;
    key.id = generate_id(key);
    if (const auto* rule =
            base::find_by(compilation_.flattened.document.rules, &Document::Rule::id, SourceString{key.id})) {
      diagnostics_.set_rule(key.id);
      diagnostics_.error("DuplicateRuleId", rule->id, "a key has this id", "give the rule another");
      diagnostics_.set_rule("");
    }
    keys_.push_back(std::move(key));
  }

  bool resolve_self_reference(const Document::Key& declared, KeyConstraint& key) {
    const auto* primary = base::find_by(compilation_.flattened.document.keys, &Document::Key::kind, KeyKind::Primary);
    if (declared.parent_columns.empty() && primary == nullptr) {
      diagnostics_.error("Key", *declared.parent, fmt::format("`{}` has no primary key", key.parent),
                         "declare one, or name its columns with `to`");
      return false;
    }
    if (declared.parent_columns.empty()) {
      // The primary key is compiled first, and has reported its own errors.
      const KeyConstraint* compiled = base::find_by(keys_, &KeyConstraint::kind, KeyKind::Primary);
      key.parent_columns = compiled != nullptr ? compiled->columns : std::vector<std::string>();
    } else {
      key.parent_columns = resolve_columns(declared.parent_columns);
    }
    if (key.parent_columns.empty()) return false;
    const cel::Schema& schema = compilation_.contract.schema;
    const std::string error = foreign_key_error(key, schema, schema);
    if (!error.empty()) diagnostics_.error("Key", *declared.parent, error);
    return error.empty();
  }

  [[nodiscard]] std::string generate_id(const KeyConstraint& key) const {
    if (key.kind == KeyKind::Primary) return "primary_key";
    const std::string stem =
        fmt::format("{}_{}", key.kind == KeyKind::Unique ? "unique" : "foreign", fmt::join(key.columns, "_"));
    std::string id = stem;
    for (int number = 2; base::find_by(keys_, &KeyConstraint::id, id) != nullptr; ++number)
      id = fmt::format("{}_{}", stem, number);
    return id;
  }

  Compilation& compilation_;
  Diagnostics& diagnostics_;
  std::vector<KeyConstraint>& keys_;
};

// Whether `=` between the two types is exact.
bool are_comparable(const cel::ColumnType& left, const cel::ColumnType& right) {
  using enum cel::ColumnKind;
  const auto both = [&](auto... kinds) {
    return base::is_any_of(left.kind, kinds...) && base::is_any_of(right.kind, kinds...);
  };
  if (both(Decimal)) {
    return std::max(left.width - left.scale, right.width - right.scale) + std::max(left.scale, right.scale) <= 38;
  }
  return left == right || both(Int, Uint) || both(Float) || both(Utf8, LargeUtf8);
}

}  // namespace

bool can_be_key(const cel::ColumnType& type) {
  return type.children.empty() && type.kind != cel::ColumnKind::Embedding;
}

std::string foreign_key_error(const KeyConstraint& key, const cel::Schema& child_schema, const cel::Schema& parent) {
  if (key.columns.size() != key.parent_columns.size()) {
    return fmt::format("it has {}, and the key of `{}` has {}", base::pluralize(std::ssize(key.columns), "column"),
                       key.parent, key.parent_columns.size());
  }
  for (std::size_t i = 0; i < key.columns.size(); ++i) {
    const cel::Field& from = *cel::find_column(child_schema, key.columns[i]);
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
