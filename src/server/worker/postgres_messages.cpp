#include "server/worker/postgres_messages.hpp"

#include <bit>

#include "server/worker/wire.hpp"

namespace stipule::server {

STIPULE_WIRE_FIELDS(postgres::SessionState, user, database, process_id, settings, time_zone, search_path,
                    transaction_start, statement_start)
STIPULE_WIRE_FIELDS(postgres::Type, id, is_array, modifier)
STIPULE_WIRE_FIELDS(postgres::ResultColumn, name, type, table, number)
STIPULE_WIRE_FIELDS(postgres::Assignment, name, text, is_local)
STIPULE_WIRE_FIELDS(postgres::QueryDescription, columns, parameter_types, assignments)

std::vector<Parameter> task_parameters(const postgres::Request& request) {
  std::vector<Parameter> parameters;
  parameters.reserve(request.parameters.size());
  for (const postgres::ParameterValue& value : request.parameters)
    parameters.push_back({value.is_binary ? "binary" : "utf8", value.bytes});
  return parameters;
}

std::string encode(const postgres::Request& request) {
  return to_wire(request.session) + to_wire(request.parameter_types) + to_wire(request.binary_columns);
}

postgres::Request decode_postgres_request(const Task& task) {
  WireReader in(task.postgres_request);
  postgres::Request request{.session = in.read<postgres::SessionState>(),
                            .parameter_types = in.read<std::vector<postgres::Oid>>(),
                            .binary_columns = in.read<std::vector<bool>>()};
  for (const Parameter& value : task.parameters) request.parameters.push_back({value.text, value.type == "binary"});
  request.is_description = task.is_check();
  return request;
}

std::string encode(const postgres::QueryDescription& description) {
  const std::string bytes = to_wire(description);
  const auto size =
      std::bit_cast<std::array<char, sizeof(DescriptionSize)>>(static_cast<DescriptionSize>(bytes.size()));
  return std::string(size.begin(), size.end()) + bytes;
}

postgres::QueryDescription decode_query_description(std::string_view bytes) {
  return from_wire<postgres::QueryDescription>(bytes);
}

}  // namespace stipule::server
