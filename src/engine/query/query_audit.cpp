#include "engine/query/query_audit.hpp"

#include "base/hash.hpp"

namespace stipule::engine {

StoredQueryAudit::StoredQueryAudit(const Workspace& workspace, const std::string& sql, Caller caller,
                                   const std::string& protocol, std::shared_ptr<AuditWriter> shared_writer)
    : workspace_(workspace),
      caller_(std::move(caller)),
      entry_(workspace.state_folder(), "query", audit_caller(caller_, protocol), std::move(shared_writer)) {
  base::Json& details = entry_.details();
  details["sql_sha256"] = base::sha256_hex(sql);
  details["contracts"] = base::Json::array();
  details["columns"] = base::Json::object();
  details["rows"] = 0;
  details["charges"] = base::Json::array();
}

void StoredQueryAudit::throw_if_failed() const {
  if (failure_) throw Error(*failure_);
}

void StoredQueryAudit::add(const base::Json& details) {
  const std::scoped_lock lock(mutex_);
  entry_.details().update(details);
}

LossByBudget StoredQueryAudit::charge(const LossByBudget& charges) {
  const std::scoped_lock lock(mutex_);
  throw_if_failed();
  LossByBudget remaining = engine::charge(workspace_, caller_, charges);
  for (const auto& [budget, loss] : charges) {
    entry_.details()["charges"].push_back(base::Json::array({budget, loss.epsilon}));
    if (loss.delta > 0) entry_.details()["delta_charges"].push_back(base::Json::array({budget, loss.delta}));
  }
  return remaining;
}

void StoredQueryAudit::started() {
  const std::scoped_lock lock(mutex_);
  throw_if_failed();
  entry_.record("started");
}

void StoredQueryAudit::answered(std::int64_t rows) {
  const std::scoped_lock lock(mutex_);
  throw_if_failed();
  entry_.details()["rows"] = rows;
  entry_.record("answered");
  is_answered_ = true;
}

bool StoredQueryAudit::failed(const Error& error) {
  const std::scoped_lock lock(mutex_);
  if (is_answered_ || failure_) return !is_answered_;
  failure_ = error;
  entry_.details()["rows"] = 0;
  entry_.record_failure(error);
  return true;
}

std::string parameters_sha256(const std::vector<Parameter>& parameters) {
  if (parameters.empty()) return {};
  base::Sha256 hash;
  for (const Parameter& each : parameters)
    hash.add(fmt::format("{} {} {}\n", each.type, each.text ? std::ssize(*each.text) : -1, each.text.value_or("")));
  return hash.hex();
}

}  // namespace stipule::engine
