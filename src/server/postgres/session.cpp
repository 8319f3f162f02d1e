#include "server/postgres/session.hpp"

#include "base/clock.hpp"
#include "engine/policy/redaction.hpp"
#include "postgres/session/replies.hpp"
#include "postgres/session/setting_definitions.hpp"

namespace stipule::postgres::session {
namespace {

constexpr ObjectKind kPreparedStatements = {"prepared statement", sqlstate::kInvalidStatementName,
                                            sqlstate::kDuplicatePreparedStatement, 4096};
constexpr ObjectKind kPortals = {"portal", sqlstate::kInvalidCursorName, sqlstate::kDuplicateCursor, 256};

std::size_t most_object_bytes(const ServeLimits& limits) {
  return static_cast<std::size_t>(std::max(std::int64_t{4} << 20, 2 * limits.request_bytes));
}

PreparedStatement statement_of(const std::optional<StatementText>& text) {
  return text ? PreparedStatement{.command = parse_command(*text), .text_bytes = text->sql.size()}
              : PreparedStatement{};
}

}  // namespace

Session::Session(const Gateway& gateway, Client& client, const Login& login, Grant grant, const CancelKey& key,
                 bool logs_requests)
    : gateway_(gateway),
      connection_(client.connection),
      interrupts_(client.interrupts),
      token_(login.token),
      grant_(std::move(grant)),
      user_(login.startup.user),
      database_(login.startup.database),
      key_(key),
      logs_requests_(logs_requests),
      settings_(login.startup),
      statements_(kPreparedStatements, most_object_bytes(gateway.limits())),
      portals_(kPortals, most_object_bytes(gateway.limits())),
      next_check_(Clock::now() + gateway.limits().idle_time) {}

void Session::run() {
  connection_.send(reply::authentication_ok());
  connection_.send(reply::backend_key(key_));
  send_ready();
  for (Frame frame = await_message(); frame.type != message_type::kTerminate; frame = await_message()) {
    request_name_ = message_name(frame.type);
    if (!skips_to_sync_ || frame.type == message_type::kSync) process(frame);
  }
}

// A connection must not keep its tenant's places with results that it does not read, nor outlast its token.
void Session::check_if_due(const Portal* being_read) {
  if (Clock::now() < next_check_) return;
  next_check_ = Clock::now() + gateway_.limits().idle_time;
  portals_.for_each([&](Portal& portal) {
    if (&portal != being_read) portal.enforce_limits(gateway_.limits());
  });
  try {
    renew_grant();
  } catch (const FatalError&) {
    throw;
  } catch (const Error&) {
    return;  // The next statement checks again, and fails if it still cannot tell.
  }
}

Frame Session::await_message() {
  const bool is_idle = !connection_.has_buffered_input();
  do {
    check_if_due();
  } while (!connection_.await_input(next_check_));
  if (is_idle) interrupts_.forget_cancel();
  const ServeLimits& limits = gateway_.limits();
  return connection_.read_frame(static_cast<std::size_t>(limits.request_bytes), Clock::now() + limits.idle_time);
}

void Session::process(const Frame& frame) {
  // These have no Sync after them.
  const bool stands_alone = frame.type == message_type::kQuery || frame.type == message_type::kFunctionCall;
  const bool ends_exchange = stands_alone || frame.type == message_type::kSync;
  started_ = Clock::now();
  audit_id_.clear();
  try {
    ClientMessage message = parse_message(frame.type, frame.body);
    std::visit([&](auto& each) { handle(each); }, message);
  } catch (const FatalError& error) {
    log(sqlstate_of(error));
    throw;
  } catch (const ConnectionLost&) {
    log("08006");
    throw;
  } catch (const Error& error) {
    engine::log_withheld(error);
    log(sqlstate_of(error.redacted()));
    transaction_.fail();
    skips_to_sync_ = true;
    connection_.send(reply::error(error));
    if (!ends_exchange) connection_.flush();
  }
  if (!ends_exchange) return;
  skips_to_sync_ = is_in_batch_ = false;
  transaction_.commit_implicit();
  send_ready();
}

void Session::send_ready() {
  for (const SettingDefinition& definition : setting_definitions()) {
    if (!definition.is_reported) continue;
    const std::string_view value = settings_.get(definition);
    const auto [entry, is_new] = reported_.try_emplace(definition.name, value);
    if (is_new || entry->second != value)
      connection_.send(reply::parameter_status(definition.name, entry->second = value));
  }
  connection_.send(reply::ready_for_query(transaction_.status()));
  connection_.flush();
}

void Session::log(std::string_view status) {
  if (!logs_requests_) return;
  const auto elapsed = std::chrono::floor<std::chrono::microseconds>(Clock::now() - started_);
  log_request({"postgres", std::string(request_name_), std::string(status), elapsed, connection_.peer().address, grant_,
               audit_id_});
}

void Session::renew_grant() { grant_ = check_token(gateway_, token_); }

void Session::start_statement() {
  started_ = Clock::now();
  statement_start_ = base::now();
  audit_id_.clear();
  transaction_.ensure_open();
  // Only work on a query is timed, so that no timeout is too short for the statement that would reset it.
  interrupts_.set_timeout({});
}

void Session::fail_in_failed_transaction() {
  fail_sql(sqlstate::kInFailedTransaction,
           "current transaction is aborted, commands ignored until end of transaction block");
}

void Session::require_usable_transaction(const Command& command) const {
  if (transaction_.has_failed() && !ends_failure(command)) fail_in_failed_transaction();
}

std::shared_ptr<Portal> Session::portal_named(const std::string& name) const {
  // The failure may be what closed it.
  if (transaction_.has_failed() && !portals_.contains(name)) fail_in_failed_transaction();
  return portals_.at(name);
}

PortalContext Session::current_context() const {
  return {settings_, transaction_.start_time(), std::max(statement_start_, transaction_.start_time())};
}

void Session::handle(const QueryMessage& message) {
  statements_.remove("");
  portals_.remove("");
  const std::size_t count = count_statements(message.sql);
  is_in_batch_ = count > 1;
  Splitter splitter(message.sql);
  for (std::size_t i = 0; i < std::max<std::size_t>(count, 1); ++i) {
    start_statement();
    renew_grant();
    const auto statement = std::make_shared<PreparedStatement>(statement_of(splitter.next()));
    require_usable_transaction(statement->command);
    Portal portal(statement, {}, {}, current_context());
    execute({.portal = portal, .is_simple = true});
  }
}

void Session::handle(const ParseMessage& message) {
  start_statement();
  if (message.statement.empty()) statements_.remove("");
  Splitter splitter(message.sql);
  const std::optional<StatementText> text = splitter.next();
  if (splitter.next()) fail_sql(sqlstate::kSyntaxError, "cannot insert multiple commands into a prepared statement");
  auto statement = std::make_shared<PreparedStatement>(statement_of(text));
  require_usable_transaction(statement->command);
  statements_.require_free(message.statement);
  statement->parameter_types = message.parameter_types;
  const bool is_query = query_of(statement->command) != nullptr;
  if (is_query) {
    renew_grant();
    interrupts_.set_timeout(settings_.statement_timeout());
    describe(*statement);
  }
  std::ranges::replace(statement->parameter_types, Oid{0}, static_cast<Oid>(TypeId::Text));
  statements_.add(message.statement, std::move(statement));
  connection_.send(reply::signal(reply::Signal::ParseComplete));
  if (is_query) log("OK");
}

void Session::handle(BindMessage& message) {
  start_statement();
  const auto statement = statements_.at(message.statement);
  if (message.parameters.size() != statement->parameter_types.size()) {
    fail_sql(sqlstate::kProtocolViolation,
             "bind message supplies {} parameters, but prepared statement \"{}\" requires {}",
             message.parameters.size(), base::excerpt(message.statement), statement->parameter_types.size());
  }
  require_usable_transaction(statement->command);
  if (const std::size_t formats = message.binary_columns.size(); formats > 1) {
    if (const auto columns = result_columns(*statement); columns && columns->size() != formats)
      fail_sql(sqlstate::kProtocolViolation, "bind message has {} result formats but query has {} columns", formats,
               columns->size());
  }
  transaction_.add_portal(message.portal,
                          std::make_shared<Portal>(statement, std::move(message.parameters),
                                                   std::move(message.binary_columns), current_context()));
  connection_.send(reply::signal(reply::Signal::BindComplete));
}

void Session::handle(const DescribeMessage& message) {
  const auto portal = message.is_portal ? portal_named(message.name) : nullptr;
  const PreparedStatement& statement = portal ? portal->statement() : *statements_.at(message.name);
  const auto columns = result_columns(statement);
  if (columns && transaction_.has_failed()) fail_in_failed_transaction();
  if (!portal) connection_.send(reply::parameter_description(statement.parameter_types));
  connection_.send(columns ? reply::row_description(*columns, portal ? portal->binary_columns() : std::vector<bool>())
                           : reply::signal(reply::Signal::NoData));
}

void Session::handle(const CloseMessage& message) {
  message.is_portal ? portals_.remove(message.name) : statements_.remove(message.name);
  connection_.send(reply::signal(reply::Signal::CloseComplete));
}

void Session::handle(const ExecuteMessage& message) {
  start_statement();
  renew_grant();
  const std::shared_ptr<Portal> portal = portal_named(message.portal);
  require_usable_transaction(portal->statement().command);
  execute({.portal = *portal, .row_limit = message.row_limit == 0 ? kAllRows : message.row_limit});
}

// `process` ends the exchange, as it does after an error.
void Session::handle(const SyncMessage& /*message*/) {}

void Session::handle(const FlushMessage& /*message*/) { connection_.flush(); }

void Session::handle(const CopyInMessage& /*message*/) {}

}  // namespace stipule::postgres::session
