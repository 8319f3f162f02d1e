#include "server/worker/messages.hpp"

#include "base/json_values.hpp"
#include "server/auth/caller_json.hpp"

namespace stipule::server {
namespace {

using base::Json;

Json columns_json(const std::vector<Column>& columns) {
  Json all = Json::array();
  for (const Column& column : columns)
    all.push_back(Json::array({column.name, column.type, column.arrow_type, column.description}));
  return all;
}

std::vector<Column> columns_from_json(const Json& all) {
  std::vector<Column> columns;
  for (const Json& column : all) columns.push_back({column.at(0), column.at(1), column.at(2), column.at(3)});
  return columns;
}

}  // namespace

std::string pack(const Json& value) {
  std::string body;
  Json::to_msgpack(value, body);
  return body;
}

Json unpack(std::string_view body) { return Json::from_msgpack(body); }

std::string encode(const WorkerSetup& setup) {
  const EngineOptions& engine = setup.engine;
  const base::Path& catalog = engine.iceberg.catalog;
  return pack({{"root", setup.root.native()},
               {"memory_limit", engine.memory_limit},
               {"threads", engine.threads},
               {"catalog", catalog.native()},
               {"catalog_name", engine.iceberg.catalog_name},
               {"warehouse", engine.iceberg.warehouse},
               {"catalog_properties", engine.iceberg.catalog_properties},
               {"spill_limit", engine.spill_limit},
               {"spill_folder", setup.spill_folder.native()},
               {"memory_cap", setup.memory_cap}});
}

WorkerSetup decode_setup(std::string_view body) {
  const Json json = unpack(body);
  const auto path = [&](const char* key) { return base::Path(json.at(key).get<std::string>()); };
  return {path("root"),
          {.memory_limit = json.at("memory_limit"),
           .threads = json.at("threads"),
           .iceberg = {path("catalog"), json.at("catalog_name"), json.at("warehouse"), json.at("catalog_properties")},
           .spill_limit = json.at("spill_limit")},
          path("spill_folder"),
          json.at("memory_cap")};
}

std::string encode(const Task& task) {
  Json parameters = Json::array();
  for (const Parameter& each : task.parameters)
    parameters.push_back(Json::array({each.type, base::or_null(each.text)}));
  return pack(Json::array({task.kind, task.sql, parameters, caller_json(task.caller), task.on_violation, task.format,
                           task.max_rows, task.cuts, task.max_bytes, task.always_hash, task.audit_id,
                           task.caller.issuer, task.postgres_request, task.may_fill_cache}));
}

Task decode_task(std::string_view body) {
  const Json json = unpack(body);
  std::vector<Parameter> parameters;
  for (const Json& each : json.at(2))
    parameters.push_back(
        {each.at(0), each.at(1).is_null() ? std::nullopt : std::optional(each.at(1).get<std::string>())});
  Caller caller = caller_from_json(json.at(3));
  caller.issuer = json.at(11);
  return {
      json.at(0), json.at(1), std::move(parameters), std::move(caller), json.at(4), json.at(5), json.at(6), json.at(7),
      json.at(8), json.at(9), json.at(10),           json.at(12),       json.at(13)};
}

std::string encode(const TaskOutcome& outcome) {
  return pack(Json::array({outcome.rows, outcome.envelope, outcome.is_cut, columns_json(outcome.parameters),
                           outcome.cached_bytes, outcome.cached_scans}));
}

TaskOutcome decode_outcome(std::string_view body) {
  const Json json = unpack(body);
  return {json.at(0), json.at(1), json.at(2), columns_from_json(json.at(3)), json.at(4), json.at(5)};
}

std::string encode(const std::vector<Column>& columns) { return pack(columns_json(columns)); }

std::vector<Column> decode_columns(std::string_view body) { return columns_from_json(unpack(body)); }

}  // namespace stipule::server
