// Engine::try_contract: the ordinary write and query, in a workspace that is thrown away.
#include <sstream>

#include "base/clock.hpp"
#include "base/strings.hpp"
#include "engine/catalog/publish.hpp"
#include "engine/core.hpp"
#include "engine/internal_api.hpp"
#include "engine/policy/access.hpp"
#include "engine/policy/budgets.hpp"

namespace stipule {
namespace engine {
namespace {

std::string treatment_of(const CallerView& access, const Description& description, std::size_t column) {
  if (access.view.privacy) return "private";
  if (!access.view.noise_on(column, false).empty()) return "aggregate noise";
  if (!access.view.noise_on(column, true).empty()) return "row noise";
  return base::find_by(description.masked, &Description::Masked::column, description.columns[column].name) != nullptr
             ? "masked"
             : "";
}

// The SQL is empty if no query could give this caller a row that is not an aggregate.
std::string preview_sql(const CallerView& access, std::int64_t rows) {
  const gate::SecureView& view = access.view;
  if (rows < 1 || view.is_aggregates_only()) return {};
  for (const gate::SuppressionRule& each : view.suppressions) rows = std::max(rows, each.k);
  std::vector<std::string> columns;
  for (std::size_t i = 0; i < view.columns.size(); ++i) {
    if (view.noise_on(i, false).empty()) columns.push_back(cel::quote_name(view.columns[i].name));
  }
  if (columns.empty()) return {};
  return fmt::format("SELECT {} FROM {} LIMIT {}", fmt::join(columns, ", "), cel::quote_name(access.contract->name),
                     rows);
}

Trial::Outcome try_caller(Engine& engine, EngineCore& core, const std::string& name, const Caller& caller,
                          const TrialOptions& options) {
  Trial::Outcome outcome{.caller = caller};
  try {
    const db::Session session = core.open_session({});
    const QueryOptions defaults;
    const CallerView access = open_caller_view(core, session, name, {caller, now_for(caller), defaults});
    outcome.rows = session.run(fmt::format("SELECT count(*) FROM ({})", access.view.sql()))[0][0].integer();
    outcome.shapes = access.resolution.shapes;
    outcome.annotations = access.resolution.annotations;
    const Description description = engine.describe(name, caller);
    for (const Column& column : description.columns)
      outcome.columns.push_back({column, treatment_of(access, description, outcome.columns.size())});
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
    fail_request("a preview is a table or JSON");
  const io::ScratchFolder folder(std::filesystem::temp_directory_path());
  Engine sandbox = InternalApi(*this).make_sandbox(folder.path(), state_->options());
  for (const Document& policy : options.policies) sandbox.register_policy(policy);
  for (const Document& parent : options.parents) sandbox.register_contract(sandbox.compile(parent, data));
  Writer writer = sandbox.begin_write(document, data, {.on_violation = OnWriteViolation::Warn});
  writer.write_part(data);
  Trial report{.contract = writer.contract(), .violations = writer.finish().violations};
  const std::string& name = report.contract.name;
  sandbox.publish(name, std::string(engine::kPublic));
  engine::lift_budget_limits(sandbox);
  report.verdict = sandbox.validate(name);
  const engine::ContractPtr contract = sandbox.state_->workspace().require(name);
  report.notes = contract::shape_caveats(*contract);
  for (const contract::KeyConstraint& key : contract->keys) {
    if (report.verdict.failures.contains(key.id)) continue;
    report.contract.warnings.push_back(
        {.code = "foreign-key-not-checked",
         .rule = key.id,
         .message = fmt::format("the workspace has no `{}` of the same owner to check it against", key.parent),
         .warning = true});
  }
  for (const Caller& caller : callers)
    report.callers.push_back(engine::try_caller(sandbox, *sandbox.state_, name, caller, options));
  return report;
}

}  // namespace stipule
