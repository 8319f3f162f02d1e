#include "server/worker/postgres_task.hpp"

#include "duckdb/postgres/data_rows.hpp"
#include "engine/policy/description.hpp"
#include "engine/query/execution.hpp"
#include "postgres/catalog/system_tables.hpp"
#include "postgres/errors.hpp"
#include "postgres/translate/translate.hpp"
#include "server/worker/postgres_messages.hpp"

namespace stipule::server {
namespace {

// The server keeps this for each statement. It also must not fill a job's read-ahead, which waits for rows.
std::string bounded_description(const postgres::QueryDescription& description) {
  constexpr std::size_t kMostBytes = 512 << 10;
  std::string bytes = encode(description);
  if (bytes.size() > kMostBytes)
    postgres::fail_sql(postgres::sqlstate::kProgramLimitExceeded,
                       "the result's column names and settings are past the limit of {} KiB", kMostBytes >> 10U);
  return bytes;
}

Description with_remarks(Description contract) {
  for (Column& column : contract.columns) column.description = column_remarks(contract, column);
  return contract;
}

postgres::ContractSource contracts_of(engine::EngineCore& core, const Caller& caller) {
  const auto find = [&core, &caller](const std::string& name) -> std::optional<Description> {
    try {
      return with_remarks(engine::describe_served(core, name, caller));
    } catch (const Error& error) {
      if (error.code() != ErrorCode::UnknownContract) throw;
      return std::nullopt;
    }
  };
  const auto list = [&core, &caller] {
    std::vector<Description> all = engine::describe_all(core, caller, true);
    std::ranges::transform(all, all.begin(), with_remarks);
    return all;
  };
  return {find, list};
}

gate::SecureView view_for(postgres::Catalog& catalog, const std::string& name, const db::Session& session,
                          const gate::ViewResolver& open_contract) {
  if (auto system = postgres::system_view(catalog, name, session.constants())) {
    gate::SecureView view{.columns = std::move(system->columns), .stored_rows = system->rows};
    view.set_sql(std::move(system->sql));
    return view;
  }
  gate::SecureView view = open_contract(name);
  const postgres::Relation* translated = catalog.find({std::string(postgres::kPublicSchema), name});
  const auto is_same = [](const cel::Field& now, const postgres::Attribute& then) {
    return now.name == then.name && now.type.name() == then.held.name();
  };
  if (translated == nullptr || !std::ranges::equal(view.columns, translated->columns, is_same))
    fail_for_caller(ErrorCode::Conflict, "`{}` changed while the query was planned; run it again", name);
  return view;
}

// DuckDB gives an error only a class. Names and types have been checked before its binder runs, so what that still
// finds is a column that is not grouped, or an aggregate out of place.
Error with_sqlstate(const Error& error) {
  static const std::map<std::string, std::string_view> kByClass = {
      {"Binder", postgres::sqlstate::kGroupingError},
      {"Conversion", postgres::sqlstate::kNumericValueOutOfRange},
      {"Not implemented", postgres::sqlstate::kFeatureNotSupported},
      {"Out of Range", postgres::sqlstate::kNumericValueOutOfRange}};
  ErrorDetails details = error.details();
  if (details.sqlstate.empty() && kByClass.contains(details.database_class))
    details.sqlstate = kByClass.at(details.database_class);
  return {error.code(), error.what(), std::move(details)};
}

}  // namespace

TaskOutcome run_postgres_task(const std::shared_ptr<engine::EngineCore>& core, engine::ViewCache& view_cache,
                              const Task& task, Channel& channel, std::shared_ptr<engine::QueryAudit> audit,
                              const std::stop_token& stop) {
  gate::require_sql_size(task.sql);
  const postgres::Request request = decode_postgres_request(task);
  postgres::Catalog catalog(contracts_of(*core, task.caller), request.session);
  const postgres::Translation translation = postgres::translate(task.sql, request, catalog);
  channel.write_data(bounded_description(translation.description));
  if (task.is_check()) return {};

  try {
    const auto execution = std::make_shared<engine::QueryExecution>(
        core, translation.sql, task.caller, QueryOptions{.on_violation = task.on_violation, .control = {stop}},
        engine::ServedRequest{.audit = std::move(audit),
                              .bounds = {.rows = task.max_rows},
                              .view_cache = &view_cache,
                              .may_fill_cache = task.may_fill_cache,
                              .max_sql_bytes = postgres::kMaxTranslatedBytes,
                              .resolve = std::bind_front(view_for, std::ref(catalog))});
    const auto rows = execution->run();
    db::write_data_rows(rows, translation.description.columns, request,
                        result_sink(channel, execution->envelope().at == Time()));
    return {.rows = execution->envelope().rows};
  } catch (const Error& error) {
    throw with_sqlstate(error);
  }
}

}  // namespace stipule::server
