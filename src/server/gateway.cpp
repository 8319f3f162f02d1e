#include "server/gateway_state.hpp"

#include <cstdio>

#include "base/plugins/flight.hpp"
#include "base/plugins/loader.hpp"
#include "base/strings.hpp"
#include "duckdb/result/relayed_stream.hpp"
#include "engine/catalog/publish.hpp"
#include "engine/query/execution.hpp"
#include "engine/write/write_operation.hpp"

namespace stipule {
namespace engine {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::int64_t kRowsAlwaysHashed = 32'768;

// A place among the concurrent queries, and the way to stop the work that has it.
class Turn {
 public:
  Turn(std::shared_ptr<Gateway::State> gateway, const std::stop_token& asked)
      : gateway_(std::move(gateway)),
        on_asked_(asked, Stop{stop_}),
        on_shutdown_(gateway_->stop.get_token(), Stop{stop_}) {
    const std::scoped_lock lock(gateway_->mutex);
    auto& deadlines = gateway_->deadlines;
    // Work that is past its time has been stopped, though a stalled client may not have let go of it.
    const auto running = std::distance(deadlines.upper_bound(Clock::now()), deadlines.end());
    if (running >= gateway_->limits.concurrent_queries)
      fail(ErrorKind::Conflict, "the server is at its limit of {} queries at once; try again shortly", running);
    place_ = deadlines.insert(Clock::now() + gateway_->limits.time);
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    const std::scoped_lock lock(gateway_->mutex);
    gateway_->deadlines.erase(place_);
  }

  [[nodiscard]] std::stop_token stop() const { return stop_.get_token(); }

  [[nodiscard]] std::shared_ptr<Attempt> attempt(const ServedQuery& query, const Grant& grant,
                                                 db::Bounds bounds) const {
    const QueryOptions options{
        .on_violation = query.on_violation, .envelope = true, .time_limit = gateway_->limits.time, .control = {stop()}};
    return std::make_shared<Attempt>(gateway_->engine, query.sql, grant.caller, options,
                                     Serving{grant.token_id, query.parameters, bounds});
  }

 private:
  struct Stop {
    std::stop_source source;
    void operator()() { source.request_stop(); }
  };

  std::shared_ptr<Gateway::State> gateway_;
  std::stop_source stop_;
  std::stop_callback<Stop> on_asked_;
  std::stop_callback<Stop> on_shutdown_;
  std::multiset<Clock::time_point>::iterator place_;
};

std::string envelope_of(const Attempt& attempt) {
  if (attempt.envelope().at == Time()) fail_invalid("the envelope comes after the last row");
  base::Json json = base::Json::parse(to_json(attempt.envelope()));
  if (attempt.envelope().result_sha256.empty()) json["attestation"]["result_sha256"] = nullptr;
  if (!attempt.parameters_sha256().empty()) json["attestation"]["parameters_sha256"] = attempt.parameters_sha256();
  for (base::Json& contract : json["contracts"]) {
    if (attempt.owns(contract["contract"])) continue;
    contract["excluded"] = base::Json::object();
    json.erase("scan");
  }
  return base::compact(json);
}

// What is not about the caller's input may name stored files, or contracts that they cannot see.
void as_own_fault(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    throw error.kind() == ErrorKind::Invalid ? Error(ErrorKind::Io, error.what()) : error;
  }
}

bool is_object(const base::Path& path) { return path.native().starts_with("s3://"); }

bool is_marked_as_stored(const base::Path& place) {
  for (base::Path folder = place; folder.has_relative_path(); folder = folder.parent_path()) {
    const std::string name = folder.filename().string();
    if (name.starts_with(base::kStateFolder) || base::exists(folder / base::kStateFolder / "commits")) return true;
  }
  return false;
}

bool binding_holds_any(const Workspace& workspace, const base::Path& location, const std::vector<base::Path>& places) {
  const auto folder = open_location(location, workspace.catalog())->local_folder();
  return std::ranges::any_of(places, [&](const base::Path& place) {
    if (folder) return lies_in(place, *folder);
    // An Iceberg table that is not on this machine may have files in any bucket.
    return is_object(place) && (!is_object(location) || lies_in(place, location) || lies_in(location, place));
  });
}

}  // namespace

Error concealed(const Error& error) {
  const bool names_state =
      std::string_view(error.what()).find(std::string(base::kStateFolder) + "/") != std::string_view::npos;
  const bool is_own_fault = base::is_any_of(error.kind(), ErrorKind::Io, ErrorKind::Ungated, ErrorKind::Compile) ||
                            (names_state && !error.is_refusal() && error.kind() != ErrorKind::Execution);
  if (!is_own_fault) return error;
  static const Error told(ErrorKind::Io, "the server could not do this; its log says why");
  if (std::string_view(error.what()) != told.what()) fmt::print(stderr, "error: {}\n", base::printable(error.what()));
  return told;
}

}  // namespace engine

using engine::concealing;

struct ServedRows::State {
  std::unique_ptr<engine::Turn> turn;
  std::shared_ptr<engine::Attempt> attempt;
  std::shared_ptr<db::Result> rows;
};

void ServedRows::export_arrow(ArrowArrayStream* out) const {
  db::relay_result(state_->rows, *out, [state = state_](const Error& error) { return engine::concealed(error); });
}

void ServedRows::throw_if_failed() const {
  concealing([&] { db::throw_if_failed(*state_->rows); });
}

std::string ServedRows::envelope() const { return engine::envelope_of(*state_->attempt); }

Gateway::Gateway(const std::filesystem::path& root, const EngineOptions& options, const ServeLimits& limits)
    : state_(std::make_shared<State>(
          std::make_shared<Engine::State>(root, EngineOptions{.memory_limit = options.memory_limit,
                                                              .threads = options.threads,
                                                              .iceberg = options.iceberg}),
          limits)) {}

std::vector<Description> Gateway::contracts(const Grant& grant) const {
  std::vector<Description> all;
  for (const std::string& name : concealing([&] { return state_->engine->workspace.names(); })) {
    try {
      all.push_back(describe(name, grant));
    } catch (const Error&) {
      continue;  // It is not this caller's to query.
    }
  }
  return all;
}

std::vector<std::string> Gateway::unserved_contracts() const {
  const engine::Workspace& workspace = state_->engine->workspace;
  std::vector<std::string> notes;
  for (const std::string& name : workspace.names()) {
    try {
      if (const auto note = engine::unserved_note(workspace, *workspace.require(name))) notes.push_back(*note);
    } catch (const Error& error) {
      notes.push_back(fmt::format("no served caller can see `{}`: {}", name, error.what()));
    }
  }
  return notes;
}

Description Gateway::describe(const std::string& name, const Grant& grant) const {
  const engine::Workspace& workspace = state_->engine->workspace;
  return engine::for_served_caller(workspace, name, grant.caller, [&] {
    return engine::description_of(
        *engine::admit_caller(workspace, name, grant.caller, engine::now_for(grant.caller), true));
  });
}

Rows Gateway::no_rows(const Description& contract) const {
  cel::Schema schema;
  for (const Column& column : contract.columns)
    schema.push_back({column.name, cel::ColumnType::parse_stored(column.type).value()});
  return Rows(std::make_shared<Rows::State>(db::no_rows(state_->engine->session({}), schema)));
}

ServedPlan Gateway::check(const ServedQuery& query, const Grant& grant) const {
  const engine::Turn turn(state_, query.stop);
  return concealing([&] { return turn.attempt(query, grant, {})->check_served(); });
}

ServedRows Gateway::stream(const ServedQuery& query, const Grant& grant) const {
  const auto state = std::make_shared<ServedRows::State>(std::make_unique<engine::Turn>(state_, query.stop));
  const db::Bounds bounds{.rows = state_->limits.streamed_rows,
                          .hashed_rows = query.always_hash ? db::Bounds::kAny : engine::kRowsAlwaysHashed};
  state->attempt = state->turn->attempt(query, grant, bounds);
  state->rows = concealing([&] { return state->attempt->run(); });
  return ServedRows(state);
}

JsonAnswer Gateway::json(const ServedQuery& query, const Grant& grant, std::optional<std::int64_t> cut_at) const {
  const ServeLimits& limits = state_->limits;
  const engine::Turn turn(state_, query.stop);
  const auto attempt = turn.attempt(query, grant,
                                    {.rows = std::min(cut_at.value_or(limits.json_rows), limits.json_rows),
                                     .cuts = cut_at.has_value(),
                                     .bytes = limits.json_bytes});
  std::string rows = "[";
  concealing([&] {
    db::write_result(attempt->run(), Format::Json, [&](std::string_view lines) {
      if (std::ssize(rows) + std::ssize(lines) > limits.json_bytes)
        fail(ErrorKind::Limit, "the result is past the limit of {} bytes of JSON; ask for less, or for Arrow",
             limits.json_bytes);
      // JSON escapes every line end but those between the rows.
      std::ranges::replace_copy(lines, std::back_inserter(rows), '\n', ',');
    });
  });
  if (rows.size() > 1) rows.pop_back();
  return {rows + "]", engine::envelope_of(*attempt), attempt->is_cut()};
}

std::int64_t Gateway::ingest(const std::string& name, const Input& input, const WriteOptions& options,
                             const Grant& grant) {
  const engine::Turn turn(state_, options.control.stop);
  const engine::Workspace& workspace = state_->engine->workspace;
  const engine::AuditEntry audit(workspace.state_folder(), "ingest",
                                 {{"token", grant.token_id},
                                  {"caller_id", grant.caller.id},
                                  {"tenant", grant.caller.tenant},
                                  {"contracts", base::Json::array({std::string(base::first_characters(name, 1000))})}});
  std::int64_t rows = 0;
  const auto write = [&] {
    const engine::ContractPtr contract = engine::visible_contract(workspace, name, grant.caller);
    if (!grant.may_write || !engine::owns_rows(workspace, *contract, grant.caller.tenant)) {
      throw Error(ErrorKind::Denied,
                  fmt::format("denied by `{}`: writes are the owner's, with a token that may write", name),
                  {.contract = name, .rule = "writes are the owner's"});
    }
    WriteOptions own = options;
    own.control = {turn.stop()};
    std::optional<engine::Write> writing;
    engine::as_own_fault([&] { writing.emplace(state_->engine, contract, nullptr, own, std::vector<std::string>()); });
    writing->add(input);
    engine::as_own_fault([&] { rows = writing->finish(engine::IfRefused::Registers).rows_written; });
  };
  concealing([&] {
    try {
      std::ignore = audit.around("ingested", write);
    } catch (const Error& error) {
      const bool names_file =
          std::string_view(error.what()).find(workspace.root().string() + "/") != std::string_view::npos;
      throw names_file ? Error(ErrorKind::Io, error.what()) : error;
    }
  });
  return rows;
}

bool Gateway::guards(const std::filesystem::path& path) const { return guards_any({path}); }

bool Gateway::guards_any(const std::vector<std::filesystem::path>& paths) const {
  const engine::Workspace& workspace = state_->engine->workspace;
  std::vector<base::Path> places;
  places.reserve(paths.size());
  for (const base::Path& path : paths) {
    const std::string& text = path.native();
    places.push_back(engine::is_object(path) ? base::Path(text.substr(0, text.find_last_not_of('/') + 1))
                                             : base::resolved(path));
  }
  if (std::ranges::any_of(places, engine::is_marked_as_stored)) return true;
  // Parquet that was written elsewhere has no such mark. A contract that does not load stops the search.
  return concealing([&] {
    for (const std::string& name : workspace.names()) {
      for (const std::string& version : workspace.versions(name)) {
        const auto location = engine::location_of(workspace, *workspace.require(name, version));
        if (location && engine::binding_holds_any(workspace, *location, places)) return true;
      }
    }
    return false;
  });
}

const ServeLimits& Gateway::limits() const { return state_->limits; }

void Gateway::stop() { state_->stop.request_stop(); }

std::unique_ptr<FlightServer> FlightServer::start(const Gateway& gateway, const FlightOptions& options) {
  return static_cast<const FlightModule*>(base::load_module("flight"))->start(gateway, options);
}

}  // namespace stipule
