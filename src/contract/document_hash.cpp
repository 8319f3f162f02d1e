#include <nlohmann/json.hpp>

#include "base/hash.hpp"
#include "base/json_values.hpp"
#include "base/strings.hpp"
#include "contract/document.hpp"

namespace stipule::contract {
namespace {

// This type keeps its keys sorted, which makes its text canonical.
using CanonicalJson = nlohmann::json;

void put_canonical(CanonicalJson& object, const char* key, const std::optional<SourceString>& text) {
  if (text) object[key] = text->value;
}

void put_canonical(CanonicalJson& object, const std::string& key, const Scalar& scalar) {
  std::visit(
      [&]<class T>(const T& value) {
        if constexpr (!std::is_same_v<T, std::monostate>) object[key] = value;
      },
      scalar);
}

void put_canonical(CanonicalJson& params, const Document::Parameter& parameter) {
  put_canonical(params, parameter.name.value, parameter.value);
  for (const Document::ColumnList& list : parameter.lists.value_or(std::vector<Document::ColumnList>())) {
    CanonicalJson& values = params[parameter.name.value][list.column.value] = CanonicalJson::array();
    for (const Scalar& value : list.values) values.push_back(CanonicalJson(base::scalar_json(value)));
  }
}

void put_canonical(CanonicalJson& object, const char* key, const std::optional<Document::Producers>& producers) {
  if (!producers) return;
  object[key] = CanonicalJson::array();
  for (const Document::Producer& producer : *producers) {
    CanonicalJson entry = {{"field", producer.field.value}};
    put_canonical(entry, "expr", producer.expr);
    put_canonical(entry, "value", producer.value);
    object[key].push_back(entry);
  }
}

void put_canonical(CanonicalJson& extensions, const char* key, const Document::Declarations& fields) {
  for (const Document::Declaration& field : fields) {
    CanonicalJson& entry = extensions[key][field.name.value] = field.type.value;
    if (field.default_value) entry = {{"type", field.type.value}, {"default", default_text(field)}};
  }
}

// Each is absent from a document that does not use it, whose hash is then as it was in stored format 1.
void put_warehouse_keys(CanonicalJson& top, const Document& document) {
  if (document.columns) put_canonical(top, "columns", *document.columns);
  if (document.publish) top["publish"] = base::pluck(*document.publish, &SourceString::value);
  for (const Document::Derivation& each : document.derivations) top["derived"][each.name.value] = each.expr.value;
  for (const Document::Tag& each : document.tags) top["tags"][each.path.value].push_back(each.tag.value);
  for (const Document::Lookup& lookup : document.lookups) {
    CanonicalJson& entry = top["lookups"][lookup.name.value];
    entry = {{"from", lookup.from.value}, {"value", lookup.value.value}, {"visible", lookup.visible}};
    put_canonical(entry, "where", lookup.where);
  }
}

void put_canonical(CanonicalJson& top, const Document::Key& key) {
  const CanonicalJson columns = base::pluck(key.columns, &SourceString::value);
  if (key.kind == KeyKind::Primary) top["keys"]["primary"] = columns;
  if (key.kind == KeyKind::Unique) top["keys"]["unique"].push_back(columns);
  if (!key.parent) return;
  CanonicalJson entry = {{"columns", columns}, {"references", key.parent->value}};
  if (!key.parent_columns.empty()) entry["to"] = base::pluck(key.parent_columns, &SourceString::value);
  top["keys"]["foreign"].push_back(entry);
}

}  // namespace

std::string default_text(const Document::Declaration& field) {
  if (!field.default_value) return {};
  const auto* list = std::get_if<std::vector<Scalar>>(&*field.default_value);
  if (list == nullptr) return base::compact_json(base::scalar_json(std::get<Scalar>(*field.default_value)));
  base::Json elements = base::Json::array();
  for (const Scalar& each : *list) elements.push_back(base::scalar_json(each));
  return base::compact_json(elements);
}

std::string document_hash(const Document& document) {
  CanonicalJson top = {{"contract", document.name.value}, {"version", document.version.text()}};
  put_canonical(top, "owner", document.owner);
  put_canonical(top, "description", document.description);
  if (const auto& binding = document.binding) {
    top["binding"][binding->kind.value] = binding->location.value;
    for (const SourceString& column : binding->partitioned_by) top["binding"]["partitioned_by"].push_back(column.value);
  }
  if (document.expose) {
    top["expose"] = CanonicalJson::array();
    for (const Document::Declaration& column : *document.expose) {
      top["expose"].push_back({{"name", column.name.value}, {"type", column.type.value}});
      put_canonical(top["expose"].back(), "description", column.description);
    }
  }
  top["rules"] = CanonicalJson::array();
  for (const Document::Rule& rule : document.rules) {
    CanonicalJson entry = {{"id", rule.id.value}, {"op", rule.op.value}};
    if (const auto& shape = rule.shape) {
      entry.update({{"operator", shape->name.value}, {"params", CanonicalJson::object()}});
      for (const Document::Parameter& each : shape->params) put_canonical(entry["params"], each);
      put_canonical(entry, "unless", shape->unless);
    } else {
      entry["expr"] = rule.expr.value;
    }
    put_canonical(entry, "column", rule.column);
    put_canonical(entry, "tag", rule.tag);
    put_canonical(entry, "on_fail", rule.on_fail);
    put_canonical(entry, "on_null", rule.on_null);
    put_canonical(entry, "message", rule.message);
    top["rules"].push_back(entry);
  }
  for (const Document::Key& key : document.keys) put_canonical(top, key);
  if (document.extensions) {
    top["extensions"] = CanonicalJson::object();
    put_canonical(top["extensions"], "row", document.extensions->row);
    put_canonical(top["extensions"], "ctx", document.extensions->ctx);
    put_canonical(top["extensions"], "dataset", document.extensions->dataset);
  }
  put_canonical(top, "enrich", document.enrich);
  put_canonical(top, "dataset_other", document.dataset_other);
  if (document.residency) {
    top["residency"] = {{"jurisdictions", document.residency->jurisdictions},
                        {"approved_output_may_leave", document.residency->approved_output_may_leave}};
  }
  put_warehouse_keys(top, document);
  return base::sha256_hex(top.dump(-1, ' ', false, CanonicalJson::error_handler_t::replace));
}

}  // namespace stipule::contract
