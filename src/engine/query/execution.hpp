// One attempt at a query, from its guard to its last line in the audit log.
#pragma once

#include "base/hash.hpp"
#include "engine/audit/audit_log.hpp"
#include "engine/policy/access.hpp"

namespace stipule::engine {

// For a caller who is not the operator.
struct Serving {
  std::string token_id;
  std::vector<Parameter> parameters;
  db::Bounds bounds;
};

class Attempt : public db::Observer, public std::enable_shared_from_this<Attempt> {
 public:
  Attempt(std::shared_ptr<Engine::State> state, std::string sql, Caller caller, QueryOptions options,
          std::optional<Serving> serving = {});

  // The view is then shown and not run.
  std::string explain();
  // These audit a failure, and a failure to audit it is the error that the caller gets.
  QueryPlan check();
  ServedPlan check_served();
  std::shared_ptr<db::Result> run();

  void releasing() override;
  void finished(std::int64_t rows, const std::string& sha256) override;
  void failed(const Error& error) noexcept override;

  [[nodiscard]] const Envelope& envelope() const { return envelope_; }
  [[nodiscard]] bool owns(const std::string& contract) const { return owned_.contains(contract); }
  [[nodiscard]] const std::string& parameters_sha256() const { return parameters_sha256_; }
  [[nodiscard]] bool is_cut() const { return query_->is_cut(); }

 private:
  enum class Aim : std::uint8_t { Run, Check, Explain };

  void plan(Aim aim);
  template <class Work>
  void audited(const Work& work);
  [[nodiscard]] std::string cache_key();
  std::shared_ptr<db::Result> sign(const std::shared_ptr<db::Result>& rows);

  std::shared_ptr<Engine::State> state_;
  std::string sql_;
  Caller caller_;
  QueryOptions options_;
  std::optional<Serving> serving_;
  std::set<std::string> owned_;
  std::string parameters_sha256_;
  Envelope envelope_;
  AuditEntry audit_;
  std::vector<std::shared_ptr<const storage::Snapshot>> snapshots_;
  std::optional<db::Session> session_;
  std::optional<db::GatedQuery> query_;
  base::Sha256 views_;  // Of all that decides what the views give.
  bool is_cacheable_ = true;
  bool hides_order_ = false;
};

}  // namespace stipule::engine
