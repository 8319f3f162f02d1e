// Engine::try_contract: the ordinary write and query, in a workspace that is thrown away.
#include <sstream>

#include "base/clock.hpp"
#include "base/strings.hpp"
#include "engine/policy/access.hpp"

namespace stipule {
namespace engine {
namespace {

class TemporaryFolder {
 public:
  TemporaryFolder() : path_(base::temporary_path_in(std::filesystem::temp_directory_path())) {
    base::make_folders(path_);
    std::filesystem::permissions(path_, std::filesystem::perms::owner_all);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const base::Path& path() const { return path_; }

 private:
  base::Path path_;
};

std::string treatment_of(const Access& access, std::size_t column) {
  if (!access.view.noise_on(column, false).empty()) return "aggregate noise";
  if (!access.view.noise_on(column, true).empty()) return "row noise";
  return access.masked.contains(column) ? "masked" : "";
}

// Empty if a query could give no plain row.
std::string preview_sql(const Access& access, std::int64_t rows) {
  const db::View& view = access.view;
  if (rows < 1) return {};
  for (const db::Suppression& each : view.suppressions) {
    if (each.aggregates_only) return {};
    rows = std::max(rows, each.k);
  }
  std::vector<std::string> columns;
  for (std::size_t i = 0; i < view.columns.size(); ++i) {
    if (view.noise_on(i, false).empty()) columns.push_back(cel::quote_name(view.columns[i].name));
  }
  if (columns.empty()) return {};
  return fmt::format("SELECT {} FROM {} LIMIT {}", fmt::join(columns, ", "), cel::quote_name(access.contract->name),
                     rows);
}

Trial::Outcome try_caller(Engine& engine, Engine::State& state, const std::string& name, const Caller& caller,
                          const TrialOptions& options) {
  Trial::Outcome outcome{.caller = caller};
  try {
    const db::Session session = state.session({});
    const Access access = open_access(state, session, name, {caller, now_for(caller), {}});
    outcome.rows = session.run(fmt::format("SELECT count(*) FROM ({})", access.view.sql))[0][0].integer();
    outcome.shapes = access.resolution.shapes;
    outcome.annotations = access.resolution.annotations;
    for (const Column& column : engine.describe(name, caller).columns)
      outcome.columns.push_back({column, treatment_of(access, outcome.columns.size())});
    std::ostringstream preview;
    if (const std::string sql = preview_sql(access, options.preview_rows); !sql.empty())
      engine.query(sql, caller).rows().write(options.preview_format, preview);
    outcome.preview = preview.str();
  } catch (const Error& error) {
    if (!error.is_refusal()) throw;
    return {.caller = caller, .refusal = error.what()};
  }
  return outcome;
}

}  // namespace
}  // namespace engine

Trial Engine::try_contract(const Document& document, const Input& data, const std::vector<Caller>& callers,
                           const TrialOptions& options) const {
  if (!base::is_any_of(options.preview_format, Format::Table, Format::Json))
    fail_invalid("a preview is a table or JSON");
  const engine::TemporaryFolder folder;
  Engine trial(folder.path(), state_->options);
  trial.state_->workspace.stand_in_for(state_->workspace);
  for (const Document& parent : options.parents) trial.register_contract(trial.compile(parent, data));
  Writer writer = trial.begin_write(document, data, {.on_violation = OnWriteViolation::Warn});
  writer.write_part(data);
  Trial report{.contract = writer.contract(), .violations = writer.finish().violations};
  const std::string& name = report.contract.name;
  trial.publish(name, "public");
  for (const Budget& budget : trial.budgets()) trial.set_budget(budget.name, std::numeric_limits<double>::max());
  report.verdict = trial.validate(name);
  for (const contract::Key& key : trial.state_->workspace.require(name)->keys) {
    if (report.verdict.failures.contains(key.id)) continue;
    report.contract.warnings.push_back(
        {.code = "foreign-key-not-checked",
         .rule = key.id,
         .message = fmt::format("the workspace has no `{}` of the same owner to check it against", key.parent),
         .warning = true});
  }
  for (const Caller& caller : callers)
    report.callers.push_back(engine::try_caller(trial, *trial.state_, name, caller, options));
  return report;
}

}  // namespace stipule
