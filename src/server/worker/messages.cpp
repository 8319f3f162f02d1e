#include "server/worker/messages.hpp"

#include "server/worker/wire.hpp"

namespace stipule::server {

using base::Json;

STIPULE_WIRE_FIELDS(Caller, id, tenant, purpose, tier, classification, clearance, roles, now, other, issuer)
STIPULE_WIRE_FIELDS(gate::PrivacyLoss, epsilon, delta, is_per_tenant)
STIPULE_WIRE_FIELDS(Parameter, type, text)
STIPULE_WIRE_FIELDS(Column, name, type, arrow_type, description)
STIPULE_WIRE_FIELDS(Task, kind, sql, parameters, caller, on_violation, format, max_rows, cuts, max_bytes, always_hash,
                    audit_id, postgres_request, may_fill_cache)
STIPULE_WIRE_FIELDS(TaskOutcome, rows, envelope, is_cut, parameters, cached_bytes, cached_scans)

std::string pack(const Json& value) {
  std::string body;
  Json::to_msgpack(value, body);
  return body;
}

Json unpack(std::string_view body) { return Json::from_msgpack(body); }

std::string encode(const WorkerSetup& setup) {
  const EngineOptions& engine = setup.engine;
  const base::Path& catalog = engine.iceberg.catalog;
  return pack({{"release", version()},
               {"root", setup.root.native()},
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
  // Other messages name none of their fields, so another release could misread one.
  if (json.at("release") != version()) fail_state("stipule has been upgraded since the server started; restart it");
  const auto path = [&](const char* key) { return base::Path(json.at(key).get<std::string>()); };
  return {path("root"),
          {.memory_limit = json.at("memory_limit"),
           .threads = json.at("threads"),
           .iceberg = {path("catalog"), json.at("catalog_name"), json.at("warehouse"), json.at("catalog_properties")},
           .spill_limit = json.at("spill_limit")},
          path("spill_folder"),
          json.at("memory_cap")};
}

std::string encode(const Task& task) { return to_wire(task); }

Task decode_task(std::string_view body) { return from_wire<Task>(body); }

std::string encode(const TaskOutcome& outcome) { return to_wire(outcome); }

TaskOutcome decode_outcome(std::string_view body) { return from_wire<TaskOutcome>(body); }

std::string encode(const std::vector<Column>& columns) { return to_wire(columns); }

std::vector<Column> decode_columns(std::string_view body) { return from_wire<std::vector<Column>>(body); }

std::string encode(const gate::LossByBudget& losses) { return to_wire(losses); }

gate::LossByBudget decode_losses(std::string_view body) { return from_wire<gate::LossByBudget>(body); }

}  // namespace stipule::server
