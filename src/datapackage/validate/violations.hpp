// Collects violations: an exact count for each rule, a sample as issues, and optionally every one.
#pragma once

#include <deque>

#include "datapackage/source/table_batch.hpp"
#include "datapackage/validate/failures_file.hpp"

namespace stipule::datapackage {

class ViolationLog;

constexpr std::size_t kSampleRows = 100;

// The details of one row's violation.
struct RowViolation {
  std::string message;
  CallerValue value;
  std::string hint;                   // If set, this replaces the rule's hint.
  std::optional<std::string> column;  // Set if the rule is not tied to one column.
  std::string inputs;                 // The cells that a row rule read, in words.
};

struct RuleViolations {
  std::string table;
  std::optional<std::string> column;
  std::string code;
  std::string summary;  // The text after "N rows", such as "with no value".
  std::string hint;
  std::map<std::string, CallerValue> extra;
  Severity severity = Severity::Error;
  std::string key;  // A composite key's columns, joined by commas.
  Names fields;     // Those that a composite key or a row rule reads.

  std::int64_t count = 0;
  std::vector<Issue> samples;
};

// How a spreadsheet program names the places in one file.
struct SheetPlaces {
  std::string sheet;  // Empty for CSV.
  std::map<std::string, std::size_t> columns;
  // From each of these lines on, a row's number is so much less than its line, since a cell may span lines.
  // They are in the order of their lines.
  std::vector<std::pair<std::int64_t, std::int64_t>> line_excess;

  [[nodiscard]] std::int64_t row_of(std::int64_t line) const;
};

// Only one thread may use a collector at a time.
class ViolationCollector {
 public:
  // `failures` and `log` each receive every violation, and may be null.
  ViolationCollector(const PackageModel& model, const FailuresTarget* failures, ViolationLog* log = nullptr);

  RuleViolations& add_rule(RuleViolations rule) { return rules_.emplace_back(std::move(rule)); }

  SheetPlaces& places_in(const std::string& table, std::string_view file) {
    return places_[{table, std::string(file)}];
  }

  // Counts a violation. `describe` returns its RowViolation, and is called only if that will be recorded.
  template <class Describe>
  void report(RuleViolations& rule, const RowLocation& location, const Describe& describe) {
    if (++rule.count <= std::int64_t{kSampleRows} || failures_ || log_ != nullptr) record(rule, location, describe());
  }

  // Counts a row that a check could not decide. Such rows make a single `not_checked` issue.
  static void report_unchecked(RuleViolations& rule, const RowLocation& location);

  // Moves a table's issues and counts into the report, rule by rule.
  void move_to(ValidationReport& report, const std::string& table);
  void finish();

 private:
  void record(RuleViolations& rule, const RowLocation& location, RowViolation violation);

  std::deque<RuleViolations> rules_;
  std::map<std::pair<std::string, std::string>, SheetPlaces> places_;
  std::unique_ptr<FailuresFile> failures_;
  ViolationLog* log_;
};

// Returns a string unchanged, and a list of strings joined by commas.
std::string value_text(const CallerValue& value);

}  // namespace stipule::datapackage
