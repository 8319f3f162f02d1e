// What a query leaves on disk: its lines in the audit log, and its charge to privacy budgets.
#pragma once

#include <mutex>

#include <stipule/rows.hpp>

#include "engine/audit/audit_log.hpp"
#include "engine/policy/budgets.hpp"

namespace stipule::engine {

// A query reports to one of these. In a server's worker it relays each call to the server, which owns the log.
class QueryAudit {
 public:
  QueryAudit() = default;
  QueryAudit(const QueryAudit&) = delete;
  QueryAudit& operator=(const QueryAudit&) = delete;
  virtual ~QueryAudit() = default;

  [[nodiscard]] virtual std::string id() const = 0;
  // Adds members to the lines that are still to be written.
  virtual void add(const base::Json& details) = 0;
  // As engine::charge.
  virtual LossByBudget charge(const LossByBudget& charges) = 0;
  // The query is about to read rows, so what has been added must outlast its process.
  virtual void running() {}
  // No row may leave before one of these two has returned.
  virtual void started() = 0;
  virtual void answered(std::int64_t rows) = 0;
  // Does nothing if the query has an outcome already. False if that outcome is an answer.
  virtual bool failed(const Error& error) = 0;
};

// Writes to the workspace. Threads may share one.
class StoredQueryAudit final : public QueryAudit {
 public:
  StoredQueryAudit(const Workspace& workspace, const std::string& sql, Caller caller, const std::string& protocol,
                   std::shared_ptr<AuditWriter> shared_writer = nullptr);

  [[nodiscard]] std::string id() const override { return entry_.id(); }
  void add(const base::Json& details) override;
  LossByBudget charge(const LossByBudget& charges) override;
  void started() override;
  void answered(std::int64_t rows) override;
  bool failed(const Error& error) override;

 private:
  void throw_if_failed() const;

  const Workspace& workspace_;
  Caller caller_;
  std::mutex mutex_;
  AuditEntry entry_;
  std::optional<Error> failure_;
  bool is_answered_ = false;
};

// Empty if there are no parameters.
std::string parameters_sha256(const std::vector<Parameter>& parameters);

}  // namespace stipule::engine
