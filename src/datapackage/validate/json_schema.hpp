// Validates JSON against a JSON Schema, for the `jsonSchema` constraint and for custom profiles.
#pragma once

#include <map>
#include <set>
#include <string>

#include "datapackage/descriptor/json_text.hpp"
#include "datapackage/validate/backtracking_pattern.hpp"

namespace stipule::datapackage {

// A JSON Schema, of draft 7 or later, whose references are all local. Threads may share one.
class JsonSchema {
 public:
  explicit JsonSchema(Json schema);

  // Describes a feature that cannot be checked. Unless this is empty, the schema must not be used.
  [[nodiscard]] const std::string& unsupported() const { return unsupported_; }
  // Describes the value's first violation, or returns an empty string. Throws Inconclusive at a step limit.
  [[nodiscard]] std::string first_error(const Json& value) const;

 private:
  class SchemaEvaluation;

  void prepare(const Json& schema, std::size_t depth);
  void prepare_keyword(const std::string& keyword, const Json& value, std::size_t depth);
  void add_pattern(const std::string& source);
  [[nodiscard]] const Json* target_of(const Json& reference) const;

  Json root_;
  std::map<std::string, cel::Regex> patterns_;
  std::map<std::string, BacktrackingPattern> backtracking_patterns_;  // The patterns that RE2 cannot compile.
  std::set<const Json*> prepared_;
  std::string unsupported_;
};

}  // namespace stipule::datapackage
