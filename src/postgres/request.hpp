// What a session sends to a worker beside a query's text, and what it is told of the query in return.
#pragma once

#include <map>
#include <vector>

#include "postgres/types.hpp"

namespace stipule::postgres {

// What `server_version` reports.
constexpr std::string_view kServerVersion = "18.0";

struct SessionState {
  std::string user;
  std::string database;
  std::int32_t process_id = 0;
  // Those that the client has set, as SHOW gives them, by their usual spelling: `TimeZone`.
  std::map<std::string, std::string> settings;
  std::string time_zone = "UTC";
  std::vector<std::string> search_path = {"public"};
  std::int64_t transaction_start = 0;  // In microseconds from 1970.
  std::int64_t statement_start = 0;
};

struct ParameterValue {
  std::optional<std::string> bytes;
  bool is_binary = false;
};

struct Request {
  SessionState session;
  std::vector<Oid> parameter_types;  // A type that is 0, or is past the end, is inferred.
  std::vector<ParameterValue> parameters;
  // As in a Bind message: none for all text, one for all columns, or one for each.
  std::vector<bool> binary_columns;
  bool is_description = false;  // The query will not be run, so its parameters need no values.

  [[nodiscard]] bool is_binary(std::size_t column) const {
    return binary_columns.size() == 1 ? binary_columns[0] : column < binary_columns.size() && binary_columns[column];
  }
};

struct ResultColumn {
  std::string name;
  Type type;
  Oid table = 0;  // With `number`, the table's column that this is, if it is one.
  std::int16_t number = 0;
};

// One call of `set_config`.
struct Assignment {
  std::string name;
  std::string value;
  bool is_local = false;
};

struct QueryDescription {
  std::vector<ResultColumn> columns;
  std::vector<Oid> parameter_types;
  std::vector<Assignment> assignments;  // The session makes these, when the query is run.
};

}  // namespace stipule::postgres
