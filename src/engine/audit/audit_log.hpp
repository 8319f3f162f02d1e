// `_peql/audit.jsonl`: one JSON object a line, each holding the hash of the line before it.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <stipule/reports.hpp>

#include "base/json.hpp"

namespace stipule::engine {

// One action, which leaves one line or several with the same id.
class AuditEntry {
 public:
  AuditEntry(base::Path state_folder, std::string_view action, base::Json details);

  [[nodiscard]] const std::string& id() const { return id_; }
  base::Json& details() { return details_; }

  // The line is on disk when this returns.
  void record(std::string_view outcome, const std::string& reason = {}) const;
  void record_failure(const Error& error) const;
  // Records that a change is about to be made, makes it, and records how that went. A change that has been made stands
  // even if its last line cannot be written: the result is then why not.
  [[nodiscard]] std::string around(std::string_view outcome, const std::function<void()>& change) const;
  // The same for a change that only takes access away. It is made even if the log cannot be written, as on a full disk,
  // and the result is then a note that says so.
  [[nodiscard]] std::vector<std::string> around_revocation(std::string_view outcome,
                                                           const std::function<void()>& change) const;

 private:
  // Gives the reason why the outcome could not be recorded, or nothing.
  [[nodiscard]] std::optional<Error> apply(std::string_view outcome, const std::function<void()>& change) const;

  base::Path state_folder_;
  std::string action_;
  std::string id_;
  base::Json details_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
};

AuditCheck verify_audit(const base::Path& state_folder, const std::string& known_head);

}  // namespace stipule::engine
