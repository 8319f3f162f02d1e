// Gateway: how it is made and stopped, and its calls that describe and query.
#include "base/plugins/flight.hpp"
#include "base/plugins/loader.hpp"
#include "engine/catalog/publish.hpp"
#include "engine/internal_api.hpp"
#include "engine/policy/budgets.hpp"
#include "engine/policy/description.hpp"
#include "engine/policy/redaction.hpp"
#include "server/empty_results.hpp"
#include "server/served_rows.hpp"

namespace stipule {
namespace server {
namespace {

PoolSize size_for_machine(const base::Path& root, EngineOptions options, const ServeLimits& limits) {
  // A worker may start after the host program has changed its working folder.
  base::Path& catalog = options.iceberg.catalog;
  if (!catalog.empty()) catalog = iceberg::canonical_catalog(catalog.string());
  std::error_code ignored;
  const std::uintmax_t free_disk = std::filesystem::space(root, ignored).available;
  return size_pool(options, limits, db::machine_size(),
                   static_cast<std::int64_t>(std::min<std::uintmax_t>(free_disk, INT64_MAX)));
}

ServeLimits with_workers(ServeLimits limits, int workers) {
  limits.workers = workers;
  return limits;
}

}  // namespace
}  // namespace server

Gateway::State::State(const base::Path& root, const server::PoolSize& size, const ServeLimits& given,
                      const std::vector<OidcIssuer>& oidc)
    : core(std::make_shared<engine::EngineCore>(root, size.engine)),
      limits(server::with_workers(given, size.workers)),
      issuers(oidc),
      admission(std::make_shared<server::Admission>(limits)),
      uploads(std::make_shared<server::Admission>(limits)),
      pool(*core, size, metrics) {}

void Gateway::State::throw_if_stopped(const std::stop_token& request) const {
  if (stop.stop_requested()) fail_for_caller(ErrorCode::Cancelled, "the server is stopping");
  if (request.stop_requested()) fail_for_caller(ErrorCode::Cancelled, "cancelled");
}

Gateway::Gateway(const std::filesystem::path& root, const EngineOptions& options, const ServeLimits& limits,
                 const std::vector<OidcIssuer>& issuers)
    : state_(std::make_shared<State>(root, server::size_for_machine(root, options, limits), limits, issuers)) {}

std::vector<Description> Gateway::contracts(const Grant& grant) const {
  const server::Hold place = state_->admission->take_place(grant.caller.tenant);
  return engine::describe_all(*state_->core, grant.caller, true);
}

std::vector<std::string> Gateway::unserved_contracts() const {
  const engine::Workspace& workspace = state_->core->workspace();
  std::vector<std::string> notes;
  for (const std::string& name : workspace.list_contracts()) {
    try {
      if (const auto note = engine::unserved_note(workspace, *workspace.require(name))) notes.push_back(*note);
    } catch (const Error& error) {
      notes.push_back(fmt::format("no served caller can see `{}`: {}", name, error.what()));
    }
  }
  return notes;
}

Description Gateway::describe(const std::string& name, const Grant& grant) const {
  const server::Hold place = state_->admission->take_place(grant.caller.tenant);
  return engine::describe_served(*state_->core, name, grant.caller);
}

Rows Gateway::no_rows(const Description& contract) const {
  return InternalApi::to_rows(server::empty_result(*state_->core, contract.columns));
}

std::vector<BudgetBalance> Gateway::budgets_left(const Grant& grant) const {
  const std::vector<Description> visible = contracts(grant);
  return engine::redacting_errors(
      [&] { return engine::budgets_left(state_->core->workspace(), grant.caller, visible); });
}

ServedPlan Gateway::check(const ServedQuery& query, const Grant& grant) const {
  server::Job job(state_, query, grant);
  const std::string streams = job.run_to_end({.kind = server::TaskKind::Check});
  std::string_view unread = streams;
  ServedPlan plan{server::take_empty_rows(unread, job.columns()), job.outcome()->parameters};
  plan.cost = job.outcome()->envelope;
  if (!plan.parameters.empty()) plan.empty_parameters = server::take_empty_rows(unread, plan.parameters);
  return plan;
}

ServedRows Gateway::stream(const ServedQuery& query, const Grant& grant) const {
  const auto job = std::make_shared<server::Job>(state_, query, grant);
  job->start_stream({.max_rows = state_->limits.streamed_rows, .always_hash = query.always_hash});
  return server::rows_of_stream(job);
}

JsonAnswer Gateway::json(const ServedQuery& query, const Grant& grant, std::optional<std::int64_t> cut_at) const {
  const ServeLimits& limits = state_->limits;
  server::Job job(state_, query, grant);
  std::string rows = job.run_to_end({.kind = server::TaskKind::Json,
                                     .max_rows = std::min(cut_at.value_or(limits.json_rows), limits.json_rows),
                                     .cuts = cut_at.has_value(),
                                     .max_bytes = limits.json_bytes});
  // JSON escapes every line end but those between the rows.
  std::ranges::replace(rows, '\n', ',');
  if (!rows.empty()) rows.pop_back();
  return {"[" + std::move(rows) + "]", job.outcome()->envelope, job.outcome()->is_cut};
}

FileAnswer Gateway::file(const ServedQuery& query, const Grant& grant, Format format) const {
  const ServeLimits& limits = state_->limits;
  server::Job job(state_, query, grant);
  std::string file = job.run_to_end(
      {.kind = server::TaskKind::File, .format = format, .max_rows = limits.json_rows, .max_bytes = limits.json_bytes});
  return {std::move(file), job.outcome()->envelope};
}

Delivery Gateway::admit(const std::string& tenant, const std::stop_token& stop) const {
  Delivery delivery{.holds = {state_->admission->take_place(tenant)}};
  delivery.holds.push_back(state_->admission->await_turn(tenant, [&] { state_->throw_if_stopped(stop); }));
  return delivery;
}

const ServeLimits& Gateway::limits() const { return state_->limits; }

std::int64_t Gateway::memory_limit() const { return state_->core->options().memory_limit * state_->limits.workers; }

void Gateway::stop() {
  state_->stop.request_stop();
  state_->pool.stop();
  state_->supervisor.check_jobs();
}

std::string column_remarks(const Description& contract, const Column& column) {
  std::vector<std::string> sentences = {column.description, mask_note(contract, column.name)};
  for (const Description::Shape& shape : contract.shapes) {
    if (!shape.budget.empty() && shape.column == column.name) sentences.push_back(shape.effect);
  }
  std::erase(sentences, "");
  return fmt::format("{}", fmt::join(sentences, " "));
}

std::unique_ptr<FlightServer> FlightServer::start(const Gateway& gateway, const FlightOptions& options) {
  return static_cast<const FlightPlugin*>(base::load_plugin("flight"))->start(gateway, options);
}

}  // namespace stipule
