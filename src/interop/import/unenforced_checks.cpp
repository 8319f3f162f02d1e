// A load holds rows to the checks of a package that its contracts cannot make, by running the package's own validator.
#include "datapackage/validate/validate.hpp"
#include "duckdb/scan/typed_tables.hpp"
#include "interop/import/import_loader.hpp"

namespace stipule::interop {
namespace {

// The plan of the table, if no contract makes this check of it. `columns` are joined by commas.
TableLoadPlan* plan_if_unenforced(PackageImport& import, const std::string& table, const std::string& columns,
                                  const std::string& code) {
  const ContractDraft* draft = base::find_by(import.drafts, &ContractDraft::table, table);
  const auto plan = import.plans.find(table);
  if (draft == nullptr || plan == import.plans.end()) return nullptr;
  const bool is_unenforced = draft->unenforced.contains(code.starts_with("quality.") ? code : columns);
  return is_unenforced && !code.starts_with("structural.") ? &plan->second : nullptr;
}

std::string check_name(const std::string& code, const std::string& columns) {
  return columns.empty() ? code : code + ":" + columns;
}

// No row can be excluded for a wrong hash, since any of them may be the one that changed.
void check_hashes(PackageImport& import, OnWriteViolation mode) {
  for (auto& [table, plan] : import.plans) {
    if (plan.hash_error.empty()) continue;
    if (mode != OnWriteViolation::Warn) {
      fail(
          ErrorCode::Violated,
          "{}: {}\nNothing was imported. If the file is right, `stipule package infer --update` gives it a fresh hash.",
          backquoted(table), plan.hash_error);
    }
    plan.failed_checks["structural.hash"] = 0;
  }
}

[[noreturn]] void refuse_failed_check(const ValidationReport& report, const RuleCount& rule) {
  const auto first = std::ranges::find_if(report.issues, [&](const Issue& issue) {
    return issue.table == rule.table && issue.code == rule.code && issue.column.value_or(rule.column) == rule.column;
  });
  fail(ErrorCode::Violated,
       "{}\n{} of {} failed {}, which no rule of the contract can check. Nothing was imported. `--on-violation exclude "
       "--excluded DIR` sets them aside.",
       first != report.issues.end() ? first->message : "", base::pluralize(rule.count, "row"), backquoted(rule.table),
       backquoted(check_name(rule.code, rule.column)));
}

void list_failed_rows(PackageImport& import, const base::Path& failures, const Control& control) {
  const db::Session session = import.model->backend.session({.stop = control.stop});
  for (const auto& found : session.run(fmt::format(
           R"(SELECT "table", coalesce("column", ''), code, list("row") FROM {} WHERE severity = 'error' AND "row" IS )"
           "NOT NULL GROUP BY ALL ORDER BY ALL",
           db::parquet_table(session, failures)))) {
    TableLoadPlan* plan = plan_if_unenforced(import, found[0].text(), found[1].text(), found[2].text());
    if (plan == nullptr) continue;
    for (const cel::Value& row : found[3].list())
      plan->failed_rows[row.integer()].push_back(check_name(found[2].text(), found[1].text()));
  }
}

}  // namespace

void run_unenforced_checks(PackageImport& import, const ImportOptions& options) {
  check_hashes(import, options.on_violation);
  const auto has_any = [&](const ContractDraft& draft) {
    return !draft.unenforced.empty() && import.plans.contains(draft.table);
  };
  if (std::ranges::none_of(import.drafts, has_any)) return;
  ValidateOptions validate_options{.control = options.control};
  if (options.on_violation == OnWriteViolation::Exclude)
    validate_options.failures = import.model->backend.scratch_file();
  const ValidationReport report = datapackage::validate(*import.model, validate_options);
  for (const RuleCount& rule : report.counts) {
    TableLoadPlan* plan = plan_if_unenforced(import, rule.table, rule.column, rule.code);
    if (plan == nullptr || rule.severity != Severity::Error) continue;
    if (options.on_violation == OnWriteViolation::Refuse) refuse_failed_check(report, rule);
    plan->failed_checks[check_name(rule.code, rule.column)] = rule.count;
  }
  if (!validate_options.failures.empty()) list_failed_rows(import, validate_options.failures, options.control);
}

}  // namespace stipule::interop
