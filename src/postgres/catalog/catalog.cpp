#include "postgres/catalog/catalog.hpp"

#include <set>

#include "base/hash.hpp"
#include "base/strings.hpp"
#include "postgres/catalog/system_tables.hpp"
#include "postgres/errors.hpp"

namespace stipule::postgres {
namespace {

using cel::ColumnKind;

constexpr Oid kFirstUserOid = 16'384;
constexpr Oid kLastUserOid = INT32_MAX;  // Some clients read an OID as a signed integer.

// An OID follows from the name alone, so it is the same for every caller, and after a restart.
Oid hashed_oid(std::string_view kind, const std::string& name) {
  const auto hash =
      static_cast<Oid>(std::stoul(base::sha256_hex(fmt::format("{} {}", kind, name)).substr(0, 8), nullptr, 16));
  return kFirstUserOid + (hash % (kLastUserOid - kFirstUserOid));
}

Oid unused_oid(Oid wanted, std::set<Oid>& used) {
  while (!used.insert(wanted).second) wanted = wanted == kLastUserOid ? kFirstUserOid : wanted + 1;
  return wanted;
}

Type type_of_column(const cel::ColumnType& type) {
  const auto integer = [](int bits) {
    return Type{bits <= 16 ? TypeId::Int2 : bits <= 32 ? TypeId::Int4 : TypeId::Int8};
  };
  switch (type.kind) {
    case ColumnKind::Bool: return {TypeId::Bool};
    case ColumnKind::Int: return integer(type.width);
    case ColumnKind::Uint: return type.width == 64 ? Type::numeric(20, 0) : integer(type.width + 1);
    case ColumnKind::Float: return {type.width == 32 ? TypeId::Float4 : TypeId::Float8};
    case ColumnKind::Utf8:
    case ColumnKind::LargeUtf8: return {TypeId::Text};
    case ColumnKind::Json: return {TypeId::Json};
    case ColumnKind::Uuid: return {TypeId::Uuid};
    case ColumnKind::Binary: return {TypeId::Bytea};
    case ColumnKind::Timestamp: return {type.is_zoneless ? TypeId::Timestamp : TypeId::Timestamptz};
    case ColumnKind::Time: return {TypeId::Time};
    case ColumnKind::Duration: return {TypeId::Interval};
    case ColumnKind::Date: return {TypeId::Date};
    case ColumnKind::Decimal: return Type::numeric(type.width, type.scale);
    case ColumnKind::Embedding: return {TypeId::Float4, true};
    case ColumnKind::List: break;
    default: return {TypeId::Jsonb};
  }
  Type element = type_of_column(type.element());
  if (element.is_array || element.id == TypeId::Jsonb) return {TypeId::Jsonb};
  element.is_array = true;
  return element;
}

bool is_system_schema(std::string_view name) { return name == kSystemSchema || name == kInformationSchema; }

Relation relation_of(const Description& contract) {
  const std::string& whole = contract.contract;
  Relation table{hashed_oid("table", whole), std::string(kPublicSchema), whole, whole, contract.description};
  const std::size_t slash = whole.rfind('/');
  if (slash != std::string::npos && slash > 0 && slash + 1 < whole.size() &&
      !is_system_schema(whole.substr(0, slash))) {
    table.schema = whole.substr(0, slash);
    table.name = whole.substr(slash + 1);
  }
  for (const Column& column : contract.columns) {
    const cel::ColumnType held = cel::ColumnType::parse_stored(column.type).value();
    const bool is_noised = std::ranges::any_of(contract.shapes, [&](const Description::Shape& shape) {
      return shape.kind == "private" || (shape.kind == "noise" && shape.column == column.name);
    });
    table.columns.push_back({column.name, type_of_column(held), held, column.description, is_noised});
  }
  table.is_suppressed = base::find_by(contract.shapes, &Description::Shape::kind, "suppress") != nullptr;
  table.is_private = base::find_by(contract.shapes, &Description::Shape::kind, "private") != nullptr;
  return table;
}

}  // namespace

std::vector<std::string> Catalog::search_path() const {
  std::vector<std::string> path = session_.search_path;
  if (!base::contains(path, kSystemSchema)) path.emplace(path.begin(), kSystemSchema);
  return path;
}

const Relation* Catalog::find_contract(const std::string& name) {
  if (!found_.contains(name)) {
    try {
      const std::optional<Description> contract = source_.find(name);
      found_[name] = contract ? std::optional(relation_of(*contract)) : std::nullopt;
    } catch (const Error& error) {
      // It is not listed, so it must not stand in the way of a table that is.
      if (!base::is_any_of(error.code(), ErrorCode::Denied, ErrorCode::InvalidCaller)) throw;
      if (!denial_) denial_ = error;
      return nullptr;
    }
  }
  const std::optional<Relation>& table = found_.at(name);
  return table ? &*table : nullptr;
}

const Relation* Catalog::find_in(std::string_view schema, const std::string& name) {
  if (is_system_schema(schema)) {
    const Relation* table = base::find_by(system_relations(), &Relation::name, name);
    return table != nullptr && table->schema == schema ? table : nullptr;
  }
  const Relation* table = schema == kPublicSchema ? find_contract(name) : nullptr;
  return table != nullptr ? table : find_contract(fmt::format("{}/{}", schema, name));
}

const Relation* Catalog::find(const std::vector<std::string>& path) {
  if (path.size() > 3 || (path.size() == 3 && path[0] != session_.database))
    fail_unsupported("cross-database references are not implemented: {}", base::excerpt(path[0]));
  if (path.size() > 1) return find_in(path[path.size() - 2], path.back());
  if (base::contains(path[0], '/')) return find_contract(path[0]);
  for (const std::string& schema : search_path()) {
    if (const Relation* table = find_in(schema, path[0])) return table;
  }
  return nullptr;
}

const Relation& Catalog::at(const std::vector<std::string>& path) {
  denial_.reset();
  if (const Relation* table = find(path)) return *table;
  throw denial_.value_or(caller_error(
      ErrorCode::UnknownContract,
      fmt::format("relation \"{}\" does not exist", base::excerpt(fmt::format("{}", fmt::join(path, "."))))));
}

const std::vector<Relation>& Catalog::relations() {
  if (!all_.empty()) return all_;
  const std::vector<Description> contracts = source_.list();
  std::set<std::string> names;
  for (const Description& contract : contracts) names.insert(contract.contract);
  all_ = system_relations();
  schema_oids_ = {
      {std::string(kSystemSchema), 11}, {std::string(kPublicSchema), 2200}, {std::string(kInformationSchema), 13'000}};
  std::set<Oid> used;
  for (const Description& contract : contracts) {
    Relation& table = all_.emplace_back(relation_of(contract));
    table.oid = unused_oid(table.oid, used);
    // `public/orders` gives way to `orders`.
    if (table.schema == kPublicSchema && names.contains(table.name)) table.name = contract.contract;
    if (!schema_oids_.contains(table.schema))
      schema_oids_[table.schema] = unused_oid(hashed_oid("schema", table.schema), used);
  }
  for (const Relation& table : all_) oids_[{table.schema, table.name}] = table.oid;
  return all_;
}

std::vector<NamedObject> Catalog::schemas() {
  relations();
  std::vector<NamedObject> all;
  all.reserve(schema_oids_.size());
  for (const auto& [name, oid] : schema_oids_) all.push_back({oid, name});
  return all;
}

Oid Catalog::schema_oid(const std::string& name) {
  relations();
  return schema_oids_.at(name);
}

std::optional<Oid> Catalog::oid_of(const std::vector<std::string>& path) {
  const Relation* table = find(path);
  if (table == nullptr) return std::nullopt;
  if (is_system_schema(table->schema)) return table->oid;
  const Relation* listed = base::find_by(relations(), &Relation::gate_name, table->gate_name);
  return listed == nullptr ? table->oid : listed->oid;
}

bool Catalog::is_on_search_path(const Relation& table) {
  relations();
  for (const std::string& schema : search_path()) {
    if (oids_.contains({schema, table.name})) return schema == table.schema;
  }
  return false;
}

}  // namespace stipule::postgres
