// One execution of a query, from its guard to its last line in the audit log.
#pragma once

#include "base/hash.hpp"
#include "engine/core.hpp"
#include "engine/policy/access.hpp"
#include "engine/query/query_audit.hpp"
#include "engine/query/view_cache.hpp"
#include "gate/gated_query.hpp"

namespace stipule::engine {

// What the gateway adds to a query from a caller who is not the operator.
struct ServedRequest {
  std::shared_ptr<QueryAudit> audit;
  std::vector<Parameter> parameters;
  db::ResultLimits bounds;
  ViewCache* view_cache = nullptr;
  bool may_fill_cache = false;
  std::size_t max_sql_bytes = gate::kMaxSqlBytes;
  // If set, it is asked for each table. It may give a view of its own constants, or else calls `open_contract`.
  std::function<gate::SecureView(const std::string& name, const db::Session& session,
                                 const gate::ViewResolver& open_contract)>
      resolve;
};

class QueryExecution : public db::QueryObserver, public std::enable_shared_from_this<QueryExecution> {
 public:
  QueryExecution(std::shared_ptr<EngineCore> core, std::string sql, Caller caller, QueryOptions options,
                 std::optional<ServedRequest> served = {});

  // Gives the physical plan, and runs nothing.
  std::string explain();
  // These two audit a failure. If that audit itself fails, the caller gets the audit's error.
  QueryPlan check();
  std::shared_ptr<db::Result> run();

  void streaming_started() override;
  void finished(std::int64_t rows, const std::string& sha256) override;
  void failed(const Error& error) noexcept override;

  [[nodiscard]] const Envelope& envelope() const { return envelope_; }
  [[nodiscard]] bool owns(const std::string& contract) const { return owned_contracts_.contains(contract); }
  // The plan, once `check` or `run` has returned.
  [[nodiscard]] const gate::GatedQuery& planned() const { return *query_; }

 private:
  enum class PlanPurpose : std::uint8_t { Run, Check, Explain };

  // Adds to `details` what the audit log says of the contract.
  gate::SecureView open_view(const std::string& name, const AccessRequest& request, base::Json& details);
  void plan(PlanPurpose purpose);
  template <class Work>
  void audited(const Work& work);
  [[nodiscard]] db::SessionLimits session_limits(PlanPurpose purpose) const;
  [[nodiscard]] base::Json columns_read() const;
  [[nodiscard]] std::string cache_key();
  std::shared_ptr<db::Result> sign(const std::shared_ptr<db::Result>& rows);

  std::shared_ptr<EngineCore> core_;
  std::string sql_;
  Caller caller_;
  QueryOptions options_;
  std::optional<ServedRequest> served_;
  std::set<std::string> owned_contracts_;

  Envelope envelope_;
  std::shared_ptr<QueryAudit> audit_;
  std::map<std::string, PolicyPlan> policies_;  // By contract, until the query starts to run.
  std::vector<std::shared_ptr<const storage::Snapshot>> snapshots_;
  std::optional<db::Session> session_;
  std::optional<gate::GatedQuery> query_;
  base::Sha256 views_hash_;  // It covers everything that decides what the views give.
  bool is_cacheable_ = true;
  bool hides_scan_ = false;
};

}  // namespace stipule::engine
