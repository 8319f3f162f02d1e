// Exact counts of the rows that break each rule, a sample of them as issues, and all of them in a file if asked.
#pragma once

#include <deque>

#include "datapackage/source/table_batch.hpp"
#include "duckdb/scan/feed.hpp"

namespace stipule::datapackage {

constexpr std::size_t kSampleRows = 100;

// What to say of one row.
struct Finding {
  std::string message;
  CallerValue value;
  std::string hint;                   // In place of the rule's.
  std::optional<std::string> column;  // For a rule that is of no one column.
};

struct Rule {
  std::string table;
  std::optional<std::string> column;
  std::string code;
  std::string summary;  // What the rows do, as in "are below the minimum".
  std::string hint;
  std::map<std::string, CallerValue> extra;
  Severity severity = Severity::Error;
  std::string key;  // The columns of a rule that has several.

  std::int64_t count = 0;
  std::vector<Issue> samples;
};

// For one thread at a time.
class Findings {
 public:
  // `failures` may be null.
  Findings(const Model& model, base::File* failures);

  Rule& add_rule(Rule rule) { return rules_.emplace_back(std::move(rule)); }

  // `describe` gives a Finding, and is called only if one is needed.
  template <class Describe>
  void report(Rule& rule, const Place& place, const Describe& describe) {
    if (++rule.count <= std::int64_t{kSampleRows} || failures_) keep(rule, place, describe());
  }

  // For a rule with the code of a check that could not run. Its rows are counted, and make one issue.
  static void report_unchecked(Rule& rule, const Place& place);

  // Adds a table's issues and counts, rule by rule.
  void move_to(ValidationReport& report, const std::string& table);
  void finish();

 private:
  void keep(Rule& rule, const Place& place, Finding finding);

  std::deque<Rule> rules_;
  std::optional<db::RowWriter> failures_;
};

// A text as it is, and a list of them joined by commas.
std::string text_of(const CallerValue& value);

}  // namespace stipule::datapackage
