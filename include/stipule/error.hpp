#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <stipule/export.hpp>

namespace stipule {

enum class ErrorKind : std::uint8_t {
  Compile,          // The contract has faults; see Error::diagnostics().
  UnknownContract,  // Absent, or not visible to this caller: the two read the same.
  Denied,           // A `decide` rule is false for this caller.
  NotWritten,       // The contract has no data yet.
  NotServable,      // The last validation found a deny-level guarantee broken.
  GuaranteeFailed,  // A deny-level guarantee does not hold now.
  Violated,         // Rows break row rules; see Error::violations().
  Refused,          // The SQL is not one allowed, read-only query.
  Ungated,          // A plan would read data outside a caller's view. This is a fault in the engine.
  Invalid,          // Bad input: arguments, SQL, a data file or a workspace file.
  Execution,        // A query failed while it ran.
  Limit,            // The time or memory limit was reached.
  Cancelled,        // The stop token was triggered.
  Io,               // The operating system refused a read or a write.
  Conflict,         // Other changes kept getting in first. Nothing was changed, and it may be tried again.
  BudgetExhausted,  // The caller has too little left of a privacy budget.
  Signing,          // The signer refused, or did not answer.
};

STIPULE_API std::string_view to_string(ErrorKind kind);

// One fault, or one warning, in a contract document.
struct STIPULE_API Diagnostic {
  std::string code;  // Stable; the other texts may change.
  std::string rule;  // Empty when the fault is in no rule.
  std::string message;
  std::string help;
  std::string file;
  int line = 0;    // From 1; 0 when there is no place.
  int column = 0;  // From 1, in characters.
  int width = 1;   // How many characters the fault spans.
  std::string source_line;
  bool warning = false;

  // Several lines, with a caret under the fault.
  [[nodiscard]] std::string to_text() const;
};

struct Violation {
  std::string rule;
  std::int64_t rows = 0;
};

struct ErrorDetails {
  std::string contract;
  std::string rule;
  std::vector<Violation> violations;
  std::vector<Diagnostic> diagnostics;
};

// Every call of the API reports failure by throwing this.
class STIPULE_API Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message, ErrorDetails details = {});

  [[nodiscard]] ErrorKind kind() const { return kind_; }
  // True when the answer is "no", as opposed to "could not do it".
  [[nodiscard]] bool is_refusal() const;
  [[nodiscard]] const std::string& contract() const { return details_.contract; }
  [[nodiscard]] const std::string& rule() const { return details_.rule; }
  [[nodiscard]] const std::vector<Violation>& violations() const { return details_.violations; }
  [[nodiscard]] const std::vector<Diagnostic>& diagnostics() const { return details_.diagnostics; }

 private:
  ErrorKind kind_;
  ErrorDetails details_;
};

}  // namespace stipule
