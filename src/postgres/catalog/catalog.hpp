// One caller's tables, as PostgreSQL names them. It is made for one query, from the contracts that the caller may
// query, so nothing in it can depend on a contract that is hidden from them.
#pragma once

#include <functional>
#include <map>

#include <stipule/error.hpp>
#include <stipule/reports.hpp>

#include "cel/types.hpp"
#include "postgres/request.hpp"

namespace stipule::postgres {

constexpr std::string_view kSystemSchema = "pg_catalog";
constexpr std::string_view kInformationSchema = "information_schema";
constexpr std::string_view kPublicSchema = "public";

struct Attribute {
  std::string name;
  Type type;
  cel::ColumnType held;  // The type that the gate gives it.
  std::string description;
  bool is_noised = false;
};

struct Relation {
  Oid oid = 0;
  std::string schema;
  std::string name;
  std::string gate_name;  // The name that the gate is asked for.
  std::string description;
  std::vector<Attribute> columns;
  bool is_suppressed = false;
  bool is_private = false;
};

struct NamedObject {
  Oid oid = 0;
  std::string name;
};

struct ContractSource {
  // Empty if there is no such contract, or it is hidden. It throws if the caller is denied.
  std::function<std::optional<Description>(const std::string& name)> find;
  // Those that the caller may query.
  std::function<std::vector<Description>()> list;
};

class Catalog {
 public:
  Catalog(ContractSource source, const SessionState& session) : source_(std::move(source)), session_(session) {}

  // Reads only the contracts that the name could mean. Null if none is in the catalog.
  const Relation* find(const std::vector<std::string>& path);
  // Where `find` gives null, this fails: with the denial, if the name could mean a contract that denies the caller.
  const Relation& at(const std::vector<std::string>& path);

  // These read every contract.
  const std::vector<Relation>& relations();
  std::vector<NamedObject> schemas();
  std::optional<Oid> oid_of(const std::vector<std::string>& path);
  Oid schema_oid(const std::string& name);
  // Whether its bare name means this table.
  bool is_on_search_path(const Relation& table);

  [[nodiscard]] const SessionState& session() const { return session_; }

 private:
  const Relation* find_in(std::string_view schema, const std::string& name);
  const Relation* find_contract(const std::string& name);
  [[nodiscard]] std::vector<std::string> search_path() const;

  ContractSource source_;
  const SessionState& session_;
  std::map<std::string, std::optional<Relation>> found_;
  std::optional<Error> denial_;  // The first that the last `at` met.
  std::vector<Relation> all_;
  std::map<std::pair<std::string, std::string>, Oid> oids_;  // By schema and name.
  std::map<std::string, Oid> schema_oids_;
};

}  // namespace stipule::postgres
