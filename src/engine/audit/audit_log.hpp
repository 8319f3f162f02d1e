// What an action writes to the audit log. log_files.hpp has how the lines are stored.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <stipule/caller.hpp>

#include "base/json.hpp"
#include "contract/contract.hpp"

namespace stipule::engine {

class AuditWriter;

// One audited action. It leaves one line in the log, or several with the same id.
class AuditEntry {
 public:
  // With no `shared_writer`, the log is opened for each line.
  AuditEntry(base::Path state_folder, std::string_view action, base::Json details,
             std::shared_ptr<AuditWriter> shared_writer = nullptr);

  [[nodiscard]] const std::string& id() const { return id_; }
  base::Json& details() { return details_; }

  // The line is on disk when this returns.
  void record(std::string_view outcome, const std::string& reason = {}) const;
  void record_failure(const Error& error) const;
  // Records that a change has started, makes it, and records the outcome. A change that has been made stands even if
  // its last line cannot be written; the result is then a warning that says why, and is otherwise empty.
  [[nodiscard]] std::string run_audited(std::string_view outcome, const std::function<void()>& change) const;
  // As `run_audited`, for a change that only takes access away. The change is made even if the log cannot be written,
  // as on a full disk, and the result is then a note that says so.
  [[nodiscard]] std::vector<std::string> run_audited_revocation(std::string_view outcome,
                                                                const std::function<void()>& change) const;

 private:
  // Makes the change and records its outcome. Gives the error that kept the outcome from being recorded, if any.
  [[nodiscard]] std::optional<Error> apply_and_record(std::string_view outcome,
                                                      const std::function<void()>& change) const;

  base::Path state_folder_;
  std::shared_ptr<AuditWriter> shared_writer_;
  std::string action_;
  std::string id_;
  base::Json details_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
};

// How the log names a contract: `name@version#compilation_hash`.
std::string audit_name(const contract::Contract& contract);
// That name as the one entry of a `contracts` list.
base::Json audit_names(const contract::Contract& contract);

// The members of a line that say who asked, and how.
base::Json audit_caller(const Caller& caller, const std::string& protocol);

}  // namespace stipule::engine
