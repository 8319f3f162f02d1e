// Guesses primary and foreign keys from column names, and keeps those that the data satisfies.
#include "base/strings.hpp"
#include "datapackage/infer/infer.hpp"
#include "datapackage/validate/table_check.hpp"

namespace stipule::datapackage {
namespace {

bool may_be_key(const SchemaField& field) { return base::is_any_of(field.type, FieldType::Integer, FieldType::String); }

// `book_id`, `books_id` and `bookId` all name a key of `books`.
bool names_key_of(const std::string& column, const std::string& table, const std::string& key) {
  const std::string name = normalize_identifier(column);
  const std::string owner = normalize_identifier(table);
  const std::string key_name = normalize_identifier(key);
  const bool is_generic = base::is_any_of(key_name, "id", "code", "key", "name");
  const std::string singular = owner.ends_with("ies") ? owner.substr(0, owner.size() - 3) + "y"
                                                      : owner.substr(0, owner.size() - (owner.ends_with('s') ? 1 : 0));
  return is_generic ? name.ends_with(owner + key_name) || name.ends_with(singular + key_name)
                    : name.ends_with(key_name);
}

// Picks the column that is named like the table's id, or else the first.
const SchemaField* likely_primary_key(const Resource& table) {
  const std::vector<SchemaField>& fields = table.schema->fields;
  const auto is_table_id = [&](const SchemaField& field) {
    return base::lower(field.name) == "id" || names_key_of(field.name, table.name, "id");
  };
  const auto found = std::ranges::find_if(fields, is_table_id);
  const SchemaField* field = found != fields.end() ? &*found : fields.data();
  return !fields.empty() && may_be_key(*field) ? field : nullptr;
}

std::vector<ForeignKey> likely_foreign_keys(const Resource& table, const std::vector<Resource>& tables) {
  std::vector<ForeignKey> keys;
  for (const SchemaField& field : table.schema->fields) {
    for (const Resource& target : tables) {
      const SchemaField* key = likely_primary_key(target);
      if (key == nullptr || key == &field || key->type != field.type) continue;
      // Of two tables with the same key, the one that it is named after is the parent.
      const bool is_shared = &field == likely_primary_key(table) && !names_key_of(field.name, target.name, "id");
      if (!is_shared && names_key_of(field.name, target.name, key->name))
        keys.push_back({{field.name}, target.name, {key->name}});
    }
  }
  return keys;
}

}  // namespace

void suggest_keys(const PackageModel& model, std::vector<Resource>& tables, const Control& control) {
  ViolationCollector collector(model, nullptr);
  KeyMemoryBudget budget{model.backend, model.backend.memory_limit() / 2, control};
  std::map<std::string, CheckedTable> checked;
  for (Resource& table : tables) {
    std::set<Names> candidates;
    const SchemaField* key = likely_primary_key(table);
    if (key != nullptr) candidates.insert({key->name});
    table.schema->foreign_keys = likely_foreign_keys(table, tables);
    for (const ForeignKey& each : table.schema->foreign_keys) candidates.insert(each.fields);
    if (candidates.empty()) continue;
    CheckedTable& result = checked[table.name] = check_table(model, table, candidates, {}, budget, collector);
    if (key == nullptr || result.rows.value_or(0) == 0 || !result.keys.contains({key->name})) continue;
    KeyLog& log = result.keys.at({key->name});
    bool is_key = log.size() == static_cast<std::size_t>(*result.rows);
    if (is_key) log.find_duplicates([&](const RowLocation&, const KeyValue&) { is_key = false; });
    if (is_key) table.schema->primary_key = {key->name};
  }
  for (Resource& table : tables) {
    std::erase_if(table.schema->foreign_keys, [&](const ForeignKey& key) {
      const auto log = checked[table.name].keys.find(key.fields);
      bool fails = log == checked[table.name].keys.end() || log->second.size() == 0 ||
                   base::find_by(tables, &Resource::name, key.table)->schema->primary_key.empty();
      if (!fails)
        log->second.find_orphans(checked[key.table].keys.at(key.target_fields),
                                 [&](const RowLocation&, const KeyValue&) { fails = true; });
      return fails;
    });
  }
}

}  // namespace stipule::datapackage
