#pragma once

#include <map>
#include <set>
#include <string>

#include "datapackage/descriptor/json_text.hpp"
#include "datapackage/validate/backtracking_pattern.hpp"

namespace stipule::datapackage {

// A JSON Schema, of draft 7 or later, whose references stay inside it. Threads may share one.
class JsonSchema {
 public:
  explicit JsonSchema(Json schema);

  // What it has that cannot be checked. Unless this is empty, the schema must not be used.
  [[nodiscard]] const std::string& unsupported() const { return unsupported_; }
  // The first way in which the value breaks it; empty if there is none. Throws Inconclusive at a step limit.
  [[nodiscard]] std::string fault_in(const Json& value) const;

 private:
  class Run;

  void prepare(const Json& schema, std::size_t depth);
  void prepare_keyword(const std::string& keyword, const Json& value, std::size_t depth);
  void add_pattern(const std::string& source);
  [[nodiscard]] const Json* target_of(const Json& reference) const;

  Json root_;
  std::map<std::string, cel::Pattern> patterns_;
  std::map<std::string, BacktrackingPattern> backtracking_patterns_;  // Those that RE2 cannot take.
  std::set<const Json*> prepared_;
  std::string unsupported_;
};

}  // namespace stipule::datapackage
