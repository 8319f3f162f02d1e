#include "datapackage/validate/violations.hpp"

#include "base/strings.hpp"
#include "datapackage/validate/violation_log.hpp"

namespace stipule::datapackage {
namespace {

// One issue for all of a rule's rows.
Issue rule_issue(const RuleViolations& rule, const std::string& text) {
  return {.severity = rule.severity,
          .code = rule.code,
          .message = fmt::format("{}: {}", qualified_name(rule.table, rule.column), text),
          .table = rule.table,
          .column = rule.column,
          .fix_hint = rule.hint,
          .extra = rule.extra};
}

Issue summary_of(const RuleViolations& rule) {
  Issue issue = rule_issue(rule, fmt::format("{} {}", base::pluralize(rule.count, "row"), rule.summary));
  if (!rule.key.empty()) issue.extra["key"] = rule.key;
  issue.extra["total_violations"] = rule.count;
  issue.extra["sample_shown"] = std::ssize(rule.samples);
  return issue;
}

Issue unchecked_issue(const RuleViolations& rule) {
  return rule_issue(rule, fmt::format("not checked: {}, {}", base::pluralize(rule.count, "row"), rule.summary));
}

}  // namespace

std::string value_text(const CallerValue& value) {
  const auto text_in = [](const Scalar& scalar) {
    return std::holds_alternative<std::string>(scalar) ? std::get<std::string>(scalar) : "";
  };
  if (const auto* one = std::get_if<Scalar>(&value)) return text_in(*one);
  Names texts;
  for (const Scalar& each : std::get<std::vector<Scalar>>(value)) texts.push_back(text_in(each));
  return fmt::format("{}", fmt::join(texts, ","));
}

std::int64_t SheetPlaces::row_of(std::int64_t line) const {
  const auto after = std::ranges::upper_bound(line_excess, line, {}, &std::pair<std::int64_t, std::int64_t>::first);
  return after == line_excess.begin() ? line : line - std::prev(after)->second;
}

ViolationCollector::ViolationCollector(const PackageModel& model, const FailuresTarget* failures, ViolationLog* log)
    : log_(log) {
  if (failures == nullptr) return;
  const std::vector<db::FeedColumn> columns = {
      {"table", "VARCHAR"}, {"column", "VARCHAR"}, {"code", "VARCHAR"},  {"severity", "VARCHAR"}, {"row", "BIGINT"},
      {"path", "VARCHAR"},  {"line", "BIGINT"},    {"value", "VARCHAR"}, {"message", "VARCHAR"},  {"cell", "VARCHAR"}};
  failures_ = FailuresFile::open(model, *failures, columns);
}

void ViolationCollector::record(RuleViolations& rule, const RowLocation& location, RowViolation violation) {
  using Cell = FailuresFile::Cell;
  const std::optional<std::string>& column = rule.column ? rule.column : violation.column;
  const bool has_value = violation.value != CallerValue();
  const SheetPlaces& places = places_in(rule.table, location.file);
  const auto position = column ? places.columns.find(*column) : places.columns.end();
  const std::string cell =
      places.sheet.empty()
          ? ""
          : formats::cell_reference(places.sheet,
                                    position == places.columns.end() ? std::nullopt : std::optional(position->second),
                                    location.line);
  if (failures_) {
    const std::string columns = base::to_valid_utf8(column.value_or(rule.key));
    const std::string value = base::to_valid_utf8(value_text(violation.value));
    failures_->add({base::to_valid_utf8(rule.table), columns.empty() ? Cell() : Cell(columns), rule.code,
                    to_string(rule.severity), location.row ? Cell(*location.row) : Cell(),
                    base::to_valid_utf8(location.file), location.line > 0 ? Cell(location.line) : Cell(),
                    has_value ? Cell(value) : Cell(), violation.message, cell.empty() ? Cell() : Cell(cell)});
  }
  if (log_ != nullptr) log_->add(rule, location, violation);
  if (rule.samples.size() == kSampleRows) return;
  const std::string at = location.row ? fmt::format("row {}", *location.row) : fmt::format("line {}", location.line);
  Issue& issue = rule.samples.emplace_back(
      rule.severity, rule.code, fmt::format("{} {}: {}", qualified_name(rule.table, column), at, violation.message),
      rule.table, column, location.row, violation.hint.empty() ? rule.hint : violation.hint);
  issue.extra = rule.extra;
  // There may be thousands of allowed values, so only a rule's first issue repeats them.
  if (rule.samples.size() > 1) issue.extra.erase("allowed");
  if (!violation.inputs.empty()) issue.extra["inputs"] = std::move(violation.inputs);
  issue.extra["path"] = std::string(location.file);
  if (location.line > 0) issue.extra["line"] = location.line;
  if (const std::int64_t row = places.row_of(location.line); row != location.line) issue.extra["sheet_row"] = row;
  if (!cell.empty()) issue.extra["cell"] = cell;
  if (!rule.key.empty()) issue.extra["key"] = rule.key;
  // A cell may be megabytes long.
  constexpr std::size_t kMaxValueLength = 1000;
  if (const std::string full_text = value_text(violation.value); full_text.size() > kMaxValueLength)
    violation.value = std::string(base::first_characters(full_text, kMaxValueLength));
  if (has_value) issue.extra["value"] = std::move(violation.value);
}

void ViolationCollector::report_unchecked(RuleViolations& rule, const RowLocation& location) {
  if (++rule.count > 1) return;
  rule.extra["path"] = std::string(location.file);
  if (location.line > 0) rule.extra["line"] = location.line;
}

void ViolationCollector::move_to(ValidationReport& report, const std::string& table) {
  for (RuleViolations& rule : rules_) {
    if (rule.table != table || rule.count == 0) continue;
    if (rule.code == kNotChecked) {
      report.issues.push_back(unchecked_issue(rule));
      continue;
    }
    const bool starts_with_summary = rule.code == "schema.unique";
    const Issue summary = summary_of(rule);
    if (starts_with_summary) report.issues.push_back(summary);
    std::ranges::move(rule.samples, std::back_inserter(report.issues));
    if (!starts_with_summary && rule.count > std::ssize(rule.samples)) report.issues.push_back(summary);
    report.counts.push_back({table, rule.column.value_or(rule.key), rule.code, rule.severity, rule.count});
  }
}

void ViolationCollector::finish() {
  if (failures_) failures_->finish();
}

}  // namespace stipule::datapackage
