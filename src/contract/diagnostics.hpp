// Source positions in a document, and the errors and warnings reported at them.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include <stipule/error.hpp>

#include "cel/ast.hpp"
#include "cel/custom_function.hpp"

namespace stipule::contract {

struct Source {
  std::string text;
  std::string origin;
  // The custom functions that the document calls, pinned when it was first compiled. A descendant cannot replace them.
  std::vector<cel::CustomFunction> functions;
  std::string migrated_from;  // The text as its author wrote it, if `text` is a migration of that.
  // The type of each of its lookups' values, pinned in the same way, so that it compiles without their contracts.
  std::map<std::string, cel::Type> lookup_types;
};

// A string of the document, with its source position.
struct SourceString {
  std::string value;
  std::shared_ptr<const Source> source;
  std::size_t offset = 0;

  bool operator==(const SourceString& other) const { return value == other.value; }
};

class Diagnostics {
 public:
  // `heading` starts the message of the error that is thrown.
  explicit Diagnostics(std::string heading = "contract does not compile", ErrorCode code = ErrorCode::Compile)
      : heading_(std::move(heading)), code_(code) {}

  void error(const std::string& code, const SourceString& at, const std::string& message, const std::string& help = {});
  // Reports an error at a span inside the expression `at`.
  void error(const SourceString& at, const cel::ExprError& issue);
  void warn(const std::string& code, const SourceString& at, const std::string& message, const std::string& help = {});

  // Sets the rule that later diagnostics name.
  void set_rule(std::string rule) { rule_ = std::move(rule); }
  [[nodiscard]] std::size_t error_count() const { return error_count_; }
  [[nodiscard]] const std::vector<Diagnostic>& warnings() const { return warnings_; }
  void throw_if_any() const;

 private:
  [[nodiscard]] Diagnostic locate(const SourceString& at, const cel::ExprError& issue) const;

  std::string heading_;
  ErrorCode code_;
  std::string rule_;
  std::size_t error_count_ = 0;
  std::vector<Diagnostic> errors_;
  std::vector<Diagnostic> warnings_;
};

}  // namespace stipule::contract
