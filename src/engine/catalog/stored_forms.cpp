#include "engine/catalog/stored_forms.hpp"

#include "base/json.hpp"
#include "contract/function_manifest.hpp"
#include "contract/migrate.hpp"

namespace stipule::engine {
namespace {

using base::Json;
using base::Path;

cel::ColumnType decode_type(const Path& path, const Json& name) {
  const auto type = cel::ColumnType::parse_stored(name.get<std::string>());
  if (!type) base::fail_damaged(path, "it holds an unknown type");
  return *type;
}

void encode_documents(const std::vector<contract::Source>& sources, Json& json) {
  json["documents"] = Json::array();
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const contract::Source& source = sources[i];
    json["documents"].push_back(source.text);
    for (const cel::CustomFunction& pin : source.functions)
      json["functions"].push_back({{"document", i}, {"pin", contract::encode_pin(pin)}});
    for (const auto& [name, type] : source.lookup_types)
      json["lookups"].push_back({{"document", i}, {"name", name}, {"type", cel::ColumnType::widest(type).name()}});
    if (!source.migrated_from.empty()) json["migrated_from"][std::to_string(i)] = source.migrated_from;
  }
}

std::vector<contract::Source> decode_documents(const Path& path, const Json& json) {
  std::vector<contract::Source> sources;
  const Json originals = json.value("migrated_from", Json::object());
  for (const Json& text : json.at("documents"))
    sources.push_back({.text = text, .migrated_from = originals.value(std::to_string(sources.size()), "")});
  const auto document_of = [&](const Json& pin) -> contract::Source& {
    const auto position = pin.at("document").get<std::size_t>();
    if (position >= sources.size()) base::fail_damaged(path, "it holds a pin for no document");
    return sources[position];
  };
  for (const Json& each : json.value("functions", Json::array()))
    document_of(each).functions.push_back(contract::decode_pin(each.at("pin")));
  for (const Json& each : json.value("lookups", Json::array()))
    document_of(each).lookup_types[each.at("name")] =
        decode_type(path, each.at("type")).rule_type().value_or(cel::Type());
  return sources;
}

Policies named_policies(Policies policies) {
  for (contract::Source& policy : policies)
    policy.origin = "the registered policy " + contract::parse_valid_policy(policy).name.value;
  return policies;
}

}  // namespace

std::string encode_compiled(const contract::Contract& contract) {
  Json json = base::new_state_json();
  json.update({{"contract", contract.name},
               {"version", contract.version.text()},
               {"contract_hash", contract.contract_hash},
               {"compilation_hash", contract.compilation_hash}});
  encode_documents(contract.sources, json);
  for (const cel::Field& field : contract.schema)
    json["row_schema"].push_back({{"name", field.name}, {"type", field.type.name()}});
  if (!contract.added_columns.empty()) json["added_columns"] = contract.added_columns;
  if (!contract.policies.empty()) encode_documents(contract.policies, json["policies"]);
  return base::with_checksum(json);
}

contract::Contract decode_compiled(const Path& path, const std::string& stored,
                                   const std::function<Policies()>& policies) {
  return base::decode_checked(path, [&] {
    const Json json = base::parse_state_file(path, stored);
    std::vector<contract::Source> sources = decode_documents(path, json);
    if (sources.empty()) base::fail_damaged(path, "it holds no document");
    for (contract::Source& source : sources) {
      const bool is_own = &source == &sources.back();
      source.origin =
          "the registered " + (is_own ? json.at("contract").get<std::string>() : contract::declared_name(source));
    }
    cel::Schema schema;
    for (const Json& column : json.at("row_schema"))
      schema.push_back({column.at("name"), decode_type(path, column.at("type"))});
    const bool is_format_1 = json.at("format") == 1;
    const std::string written_hash = is_format_1 ? contract::hash_of_chain(sources) : "";
    if (is_format_1) std::ranges::transform(sources, sources.begin(), contract::migrate_from_format_1);
    contract::Contract compiled = contract::compile_chain(sources, schema, [&] {
      if (policies) return policies();
      return json.contains("policies") ? named_policies(decode_documents(path, json.at("policies"))) : Policies();
    });
    if ((is_format_1 ? written_hash : compiled.contract_hash) != json.at("contract_hash").get<std::string>())
      base::fail_damaged(path, "it does not match its hash");
    compiled.added_columns = json.value("added_columns", std::set<std::string>());
    return compiled;
  });
}

std::string encode_policies(const Policies& policies) {
  Json json = base::new_state_json();
  encode_documents(policies, json);
  return base::with_checksum(json);
}

Policies decode_policies(const Path& path, const std::string& stored) {
  return base::decode_checked(
      path, [&] { return named_policies(decode_documents(path, base::parse_state_file(path, stored))); });
}

}  // namespace stipule::engine
