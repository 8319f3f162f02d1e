#include <nlohmann/json.hpp>

#include "base/hash.hpp"
#include "base/strings.hpp"
#include "contract/document.hpp"

namespace stipule::contract {
namespace {

// This type keeps its keys sorted, which makes its text canonical.
using Canonical = nlohmann::json;

void put(Canonical& object, const char* key, const std::optional<Text>& text) {
  if (text) object[key] = text->value;
}

void put(Canonical& object, const std::string& key, const Scalar& scalar) {
  std::visit(
      [&]<class T>(const T& value) {
        if constexpr (!std::is_same_v<T, std::monostate>) object[key] = value;
      },
      scalar);
}

void put(Canonical& object, const char* key, const std::optional<std::vector<Document::Producer>>& producers) {
  if (!producers) return;
  object[key] = Canonical::array();
  for (const Document::Producer& producer : *producers) {
    Canonical entry = {{"field", producer.field.value}};
    put(entry, "expr", producer.expr);
    put(entry, "value", producer.value);
    object[key].push_back(entry);
  }
}

void put(Canonical& extensions, const char* key, const std::vector<Document::Declaration>& fields) {
  for (const Document::Declaration& field : fields) extensions[key][field.name.value] = field.type.value;
}

void put(Canonical& top, const Document::Key& key) {
  const Canonical columns = base::pluck(key.columns, &Text::value);
  if (key.kind == KeyKind::Primary) top["keys"]["primary"] = columns;
  if (key.kind == KeyKind::Unique) top["keys"]["unique"].push_back(columns);
  if (!key.parent) return;
  Canonical entry = {{"columns", columns}, {"references", key.parent->value}};
  if (!key.parent_columns.empty()) entry["to"] = base::pluck(key.parent_columns, &Text::value);
  top["keys"]["foreign"].push_back(entry);
}

}  // namespace

std::string document_hash(const Document& document) {
  Canonical top = {{"contract", document.name.value}, {"version", document.version.text()}};
  put(top, "owner", document.owner);
  put(top, "description", document.description);
  if (const auto& binding = document.binding) {
    top["binding"][binding->kind.value] = binding->location.value;
    for (const Text& column : binding->partitioned_by) top["binding"]["partitioned_by"].push_back(column.value);
  }
  if (document.expose) {
    top["expose"] = Canonical::array();
    for (const Document::Declaration& column : *document.expose) {
      top["expose"].push_back({{"name", column.name.value}, {"type", column.type.value}});
      put(top["expose"].back(), "description", column.description);
    }
  }
  top["rules"] = Canonical::array();
  for (const Document::Rule& rule : document.rules) {
    Canonical entry = {{"id", rule.id.value}, {"op", rule.op.value}};
    if (const auto& shape = rule.shape) {
      entry.update({{"operator", shape->name.value}, {"params", Canonical::object()}});
      for (const Document::Parameter& each : shape->params) put(entry["params"], each.name.value, each.value);
      put(entry, "unless", shape->unless);
    } else {
      entry["expr"] = rule.expr.value;
    }
    put(entry, "column", rule.column);
    put(entry, "on_fail", rule.on_fail);
    put(entry, "on_null", rule.on_null);
    put(entry, "message", rule.message);
    top["rules"].push_back(entry);
  }
  for (const Document::Key& key : document.keys) put(top, key);
  if (document.extensions) {
    top["extensions"] = Canonical::object();
    put(top["extensions"], "row", document.extensions->row);
    put(top["extensions"], "ctx", document.extensions->ctx);
    put(top["extensions"], "dataset", document.extensions->dataset);
  }
  put(top, "enrich", document.enrich);
  put(top, "dataset_other", document.dataset_other);
  if (document.residency) {
    top["residency"] = {{"jurisdictions", document.residency->jurisdictions},
                        {"approved_output_may_leave", document.residency->approved_output_may_leave}};
  }
  return base::sha256_hex(top.dump(-1, ' ', false, Canonical::error_handler_t::replace));
}

}  // namespace stipule::contract
