// Places in a document, and the faults found at them.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include <stipule/error.hpp>

#include "cel/custom_function.hpp"
#include "cel/ast.hpp"

namespace stipule::contract {

struct Source {
  std::string text;
  std::string origin;
  // Those that it calls, as they were when it was first compiled. A descendant cannot put others in their place.
  std::vector<cel::CustomFunction> functions;
  std::string migrated_from;  // The text as its author wrote it, if `text` is a migration of that.
};

// A string of the document, and where it was written.
struct Text {
  std::string value;
  std::shared_ptr<const Source> source;
  std::size_t offset = 0;

  bool operator==(const Text& other) const { return value == other.value; }
};

class Diagnostics {
 public:
  void error(const std::string& code, const Text& at, const std::string& message, const std::string& help = {});
  // A fault inside the expression `at`.
  void error(const Text& at, const cel::Fault& fault);
  void warn(const Text& at, const cel::Fault& fault);

  // Names the rule in what is reported from now on.
  void set_rule(std::string rule) { rule_ = std::move(rule); }
  [[nodiscard]] std::size_t error_count() const { return error_count_; }
  [[nodiscard]] const std::vector<Diagnostic>& warnings() const { return warnings_; }
  void throw_if_any(std::string_view subject = "contract") const;

 private:
  [[nodiscard]] Diagnostic place(const Text& at, const cel::Fault& fault) const;

  std::string rule_;
  std::size_t error_count_ = 0;
  std::vector<Diagnostic> errors_;
  std::vector<Diagnostic> warnings_;
};

}  // namespace stipule::contract
