#include "base/clock.hpp"
#include "base/hash.hpp"
#include "engine/access.hpp"
#include "engine/audit.hpp"

namespace stipule {
namespace engine {
namespace {

using base::Json;

std::int64_t now_for(const Caller& caller) { return caller.now ? caller.now->time_since_epoch().count() : base::now(); }

// One attempt at a query, from its guard to its last line in the audit log.
class Attempt : public db::Observer {
 public:
  Attempt(std::shared_ptr<Engine::State> state, const std::string& sql, const Caller& caller)
      : state_(std::move(state)),
        envelope_{.caller_id = caller.id,
                  .tenant = caller.tenant,
                  .purpose = caller.purpose,
                  .query_sha256 = base::sha256_hex(sql)},
        audit_(state_->workspace.state_folder(), "query",
               {{"caller_id", caller.id},
                {"tenant", caller.tenant},
                {"purpose", caller.purpose},
                {"sql_sha256", envelope_.query_sha256},
                {"contracts", Json::array()},
                {"rows", 0},
                {"charges", Json::array()}}) {
    envelope_.audit_id = audit_.id();
  }

  db::GatedQuery plan(const std::string& sql, const Request& request) {
    const QueryOptions& options = request.options;
    const db::Session& session = session_.emplace(state_->session({options.time_limit, options.control}));
    if (options.envelope) session.measure_scans();
    Json names = Json::array();
    db::GatedQuery query(session, sql, [&](const std::string& name) {
      const Access access = open_access(*state_, session, name, request);
      names.push_back(audit_name(*access.contract));
      envelope_.contracts.push_back(access.resolution);
      snapshots_.push_back(access.snapshot);
      return access.view;
    });
    audit_.details()["contracts"] = names;
    return query;
  }

  // Planning that fails is audited, and a failure to audit it is the error that the caller gets.
  db::GatedQuery plan_audited(const std::string& sql, const Request& request) {
    try {
      return plan(sql, request);
    } catch (const Error& error) {
      audit_.record_failure(error);
      throw;
    }
  }

  void releasing() override { audit_.record("started"); }

  void finished(std::int64_t rows, const std::string& sha256) override {
    audit_.details()["rows"] = envelope_.rows = rows;
    audit_.record("answered");
    envelope_.result_sha256 = sha256;
    envelope_.at = Time(std::chrono::microseconds(base::now()));
    if (session_) envelope_.scan = session_->scan_stats();
    snapshots_.clear();
  }

  void failed(const Error& error) noexcept override {
    snapshots_.clear();
    try {
      audit_.details()["rows"] = 0;
      audit_.record_failure(error);
    } catch (const std::exception&) {
      return;  // The query has failed already, with its own cause.
    }
  }

  [[nodiscard]] const Envelope& envelope() const { return envelope_; }

 private:
  std::shared_ptr<Engine::State> state_;
  Envelope envelope_;
  AuditEntry audit_;
  std::vector<std::shared_ptr<const storage::Snapshot>> snapshots_;
  std::optional<db::Session> session_;
};

}  // namespace
}  // namespace engine

struct Query::State {
  std::shared_ptr<const Envelope> envelope;
  std::shared_ptr<Rows::State> rows;
};

Rows Query::rows() const { return Rows(state_->rows); }

const std::vector<Resolution>& Query::contracts() const { return state_->envelope->contracts; }

Envelope Query::envelope() const {
  if (state_->envelope->result_sha256.empty()) {
    fail_invalid("an envelope must be asked for in the query's options, and comes after the last row");
  }
  return *state_->envelope;
}

Query Engine::query(const std::string& sql, const Caller& caller, const QueryOptions& options) {
  const auto attempt = std::make_shared<engine::Attempt>(state_, sql, caller);
  auto result = attempt->plan_audited(sql, {caller, engine::now_for(caller), options}).run(attempt, options.envelope);
  return Query(std::make_shared<Query::State>(std::shared_ptr<const Envelope>(attempt, &attempt->envelope()),
                                              std::make_shared<Rows::State>(std::move(result))));
}

Query Engine::view(const std::string& name, const Caller& caller, const QueryOptions& options) {
  return query("SELECT * FROM " + rules::quote_name(name), caller, options);
}

QueryPlan Engine::check(const std::string& sql, const Caller& caller, const QueryOptions& options) {
  engine::Attempt attempt(state_, sql, caller);
  const db::GatedQuery query = attempt.plan_audited(sql, {caller, engine::now_for(caller), options});
  return {query.columns(), attempt.envelope().contracts};
}

std::string Engine::explain(const std::string& sql, const Caller& caller, const QueryOptions& options) {
  engine::Attempt attempt(state_, sql, caller);
  return attempt.plan(sql, {caller, engine::now_for(caller), options, true}).explain();
}

Description Engine::describe(const std::string& name, const Caller& caller) const {
  const engine::ContractPtr contract = engine::admit_caller(state_->workspace, name, caller, engine::now_for(caller));
  Description description{contract->name, contract->version.text(), contract->description};
  for (const contract::Exposed& column : contract->exposed) {
    description.columns.push_back({column.name, column.type.name(), column.type.arrow_name(), column.description});
  }
  return description;
}

}  // namespace stipule
