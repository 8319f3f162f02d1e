#include "server/worker/task_runner.hpp"

#include "engine/query/execution.hpp"
#include "server/empty_results.hpp"
#include "server/worker/postgres_task.hpp"

namespace stipule::server {
namespace {

constexpr std::int64_t kRowsAlwaysHashed = 32'768;

// The server writes the lines, and learns the outcome from the task's last message.
class RelayedQueryAudit final : public engine::QueryAudit {
 public:
  RelayedQueryAudit(Channel& channel, std::string id) : channel_(channel), id_(std::move(id)) {}

  [[nodiscard]] std::string id() const override { return id_; }
  void add(const base::Json& details) override { channel_.queue(MessageKind::Details, pack(details)); }
  void running() override { channel_.flush(); }

  engine::LossByBudget charge(const engine::LossByBudget& charges) override {
    channel_.send(MessageKind::Charge, encode(charges));
    const Message reply = channel_.receive();
    if (reply.kind != MessageKind::Charged) throw Error::deserialize(reply.body);
    return decode_losses(reply.body);
  }

  void started() override { channel_.queue(MessageKind::Streaming, {}); }
  void answered(std::int64_t /*rows*/) override {}
  bool failed(const Error& /*error*/) override { return true; }

 private:
  Channel& channel_;
  std::string id_;
};

std::string served_envelope(const engine::QueryExecution& execution, const Task& task) {
  base::Json json = base::Json::parse(to_json(execution.envelope()));
  if (execution.envelope().result_sha256.empty()) json["attestation"]["result_sha256"] = nullptr;
  if (!task.parameters.empty()) json["attestation"]["parameters_sha256"] = engine::parameters_sha256(task.parameters);
  for (base::Json& contract : json["contracts"]) {
    if (execution.owns(contract["contract"])) continue;
    contract["excluded"] = base::Json::object();
    json.erase("scan");
  }
  return base::compact_json(json);
}

void send_arrow(const std::shared_ptr<db::Result>& rows, Channel& channel, bool is_urgent) {
  db::stream_result(rows, result_sink(channel, is_urgent));
}

void send_file(const std::shared_ptr<db::Result>& rows, const Task& task, Channel& channel) {
  std::int64_t size = 0;
  const auto send = [&](std::string_view bytes) {
    size += std::ssize(bytes);
    if (size > task.max_bytes && task.kind == TaskKind::Json)
      fail_for_caller(ErrorCode::Limit, "the result is past the limit of {} bytes of JSON; ask for less, or for Arrow",
                      task.max_bytes);
    if (size > task.max_bytes)
      fail_for_caller(ErrorCode::Limit, "the file is past the limit of {} bytes; ask for less, or for Arrow",
                      task.max_bytes);
    channel.write_data(bytes);
  };
  db::write_result(rows, task.format, send, task.max_bytes);
}

}  // namespace

db::ByteSink result_sink(Channel& channel, bool is_urgent) {
  return [&channel, is_urgent](std::string_view bytes) {
    if (!bytes.empty()) channel.write_data(bytes);
    if (bytes.empty() && is_urgent) channel.flush();
  };
}

TaskOutcome run_task(const std::shared_ptr<engine::EngineCore>& core, engine::ViewCache& view_cache, const Task& task,
                     Channel& channel, const std::stop_token& stop) {
  const auto audit = std::make_shared<RelayedQueryAudit>(channel, task.audit_id);
  if (!task.postgres_request.empty()) return run_postgres_task(core, view_cache, task, channel, audit, stop);
  const QueryOptions options{.on_violation = task.on_violation, .envelope = true, .control = {stop}};
  const db::ResultLimits bounds{task.max_rows, task.cuts,
                                task.always_hash ? db::ResultLimits::kUnlimited : kRowsAlwaysHashed, task.max_bytes};
  const auto execution = std::make_shared<engine::QueryExecution>(
      core, task.sql, task.caller, options,
      engine::ServedRequest{audit, task.parameters, bounds, task.is_check() ? nullptr : &view_cache,
                            task.may_fill_cache});
  if (task.kind == TaskKind::Check) {
    const QueryPlan plan = execution->check();
    channel.queue(MessageKind::Columns, encode(plan.columns));
    send_arrow(execution->planned().no_rows(), channel, false);
    const std::vector<Column>& parameters = execution->planned().absent_parameters();
    if (!parameters.empty()) send_arrow(empty_result(*core, parameters), channel, false);
    return {.envelope = cost_json(plan), .parameters = parameters};
  }
  const auto rows = execution->run();
  if (task.kind == TaskKind::Stream) {
    channel.queue(MessageKind::Columns, encode(execution->planned().columns()));
    const bool has_ended = execution->envelope().at != Time();
    send_arrow(rows, channel, !has_ended);
  } else {
    send_file(rows, task, channel);
  }
  return {execution->envelope().rows, served_envelope(*execution, task), execution->planned().is_cut()};
}

}  // namespace stipule::server
