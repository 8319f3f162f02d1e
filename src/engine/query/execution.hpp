// One execution of a query, from its guard to its last line in the audit log.
#pragma once

#include <stipule/serve.hpp>

#include "base/hash.hpp"
#include "engine/audit/audit_log.hpp"
#include "engine/core.hpp"
#include "engine/policy/access.hpp"
#include "gate/gated_query.hpp"

namespace stipule::engine {

// What the gateway adds to a query from a caller who is not the operator.
struct ServedRequest {
  std::string token_id;
  std::vector<Parameter> parameters;
  db::ResultLimits bounds;
};

class QueryExecution : public db::QueryObserver, public std::enable_shared_from_this<QueryExecution> {
 public:
  QueryExecution(std::shared_ptr<EngineCore> core, std::string sql, Caller caller, QueryOptions options,
                 std::optional<ServedRequest> served = {});

  // Gives the physical plan, and runs nothing.
  std::string explain();
  // These three audit a failure. If that audit itself fails, the caller gets the audit's error.
  QueryPlan check();
  ServedPlan check_served();
  std::shared_ptr<db::Result> run();

  void streaming_started() override;
  void finished(std::int64_t rows, const std::string& sha256) override;
  void failed(const Error& error) noexcept override;

  [[nodiscard]] const Envelope& envelope() const { return envelope_; }
  [[nodiscard]] bool owns(const std::string& contract) const { return owned_contracts_.contains(contract); }
  [[nodiscard]] const std::string& parameters_sha256() const { return parameters_sha256_; }
  [[nodiscard]] bool is_cut() const { return query_->is_cut(); }

 private:
  enum class PlanPurpose : std::uint8_t { Run, Check, Explain };

  void plan(PlanPurpose purpose);
  template <class Work>
  void audited(const Work& work);
  [[nodiscard]] std::string cache_key();
  std::shared_ptr<db::Result> sign(const std::shared_ptr<db::Result>& rows);

  std::shared_ptr<EngineCore> core_;
  std::string sql_;
  Caller caller_;
  QueryOptions options_;
  std::optional<ServedRequest> served_;
  std::set<std::string> owned_contracts_;
  std::string parameters_sha256_;
  Envelope envelope_;
  AuditEntry audit_;
  std::vector<std::shared_ptr<const storage::Snapshot>> snapshots_;
  std::optional<db::Session> session_;
  std::optional<gate::GatedQuery> query_;
  base::Sha256 views_hash_;  // It covers everything that decides what the views give.
  bool is_cacheable_ = true;
  bool hides_order_ = false;
};

}  // namespace stipule::engine
