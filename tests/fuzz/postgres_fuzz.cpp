// What a PostgreSQL session reads in the server's own process. The first byte chooses a startup packet, a message or
// SQL.
#include "base/strings.hpp"
#include "fuzz.hpp"
#include "postgres/session/big_endian.hpp"
#include "postgres/session/commands.hpp"
#include "postgres/session/replies.hpp"
#include "postgres/session/session_errors.hpp"
#include "postgres/session/settings.hpp"

namespace stipule::test {
namespace {

using namespace postgres::session;

// Gives the bodies.
std::vector<std::string_view> require_whole_messages(std::string_view messages) {
  std::vector<std::string_view> bodies;
  while (!messages.empty()) {
    require(messages.size() >= kHeaderBytes && load_uint32(messages.substr(1)) < messages.size(), "a message is whole");
    bodies.push_back(messages.substr(kHeaderBytes, load_uint32(messages.substr(1)) - 4));
    messages.remove_prefix(kHeaderBytes + bodies.back().size());
  }
  return bodies;
}

bool is_clean(std::string_view text) { return base::is_utf8(text) && !base::contains(text, '\0'); }

void check_error(const Error& error) {
  require(error.details().audience == ErrorAudience::Caller && sqlstate_of(error).size() == 5,
          "an error is the caller's");
  require(base::is_utf8(error.what()), "an error's message is UTF-8");
  require(require_whole_messages(reply::error(error)).size() == 1, "an error is one message");
}

void check_settings(const Settings& settings) {
  postgres::SessionState state;
  settings.copy_to(state);
  require(settings.statement_timeout().count() >= 0, "the timeout can be read");
  state.settings = with_defaults(state.settings);
  require(state.settings.at("role") == "none" && state.settings.at("DateStyle") == "ISO, MDY", "fixed settings hold");
  for (const auto& [name, value] : state.settings) require(is_clean(name) && is_clean(value), "a setting is text");
}

void check_copy(const CopyOptions& options, std::string_view value) {
  CopyWriter writer(options, {{"a"}, {"b"}});
  std::string out;
  writer.write_rows(reply::data_row({value, value}) + reply::data_row({"", value}), out);
  require(require_whole_messages(out).size() == 2, "each row is one message");
  writer.write_header(out);
  writer.write_trailer(out);
  require_whole_messages(out);
}

void check_command(const StatementText& statement, std::string_view text, Settings& settings) {
  const auto before = static_cast<std::size_t>(statement.characters_before);
  require(text.substr(base::first_characters(text, before).size()).starts_with(statement.sql), "an offset is right");
  require(count_statements(statement.sql) == 1, "a statement is one statement");
  const Command command = parse_command(statement);
  if (const WorkerQuery* query = query_of(command); query != nullptr && query->characters_before) {
    const std::size_t skipped =
        base::first_characters(text, static_cast<std::size_t>(*query->characters_before)).size();
    require(text.substr(skipped).starts_with(query->sql), "a worker gets the client's own text");
  }
  if (const auto* copy = std::get_if<CopyCommand>(&command)) check_copy(copy->options, text);
  if (const auto* set = std::get_if<SetCommand>(&command)) {
    settings.set(set->name, set->value, set->is_local);
    check_settings(settings);
  }
}

void check_sql(std::string_view text) {
  Settings settings(StartupMessage{.user = "analyst"});
  Splitter splitter(text);
  while (const auto statement = splitter.next()) {
    try {
      check_command(*statement, text, settings);
    } catch (const Error& error) {
      check_error(error);
      require(std::cmp_less_equal(error.details().sql_position, text.size() + 1), "a position is in the text");
    }
  }
}

void check_message(char type, std::string_view body) {
  const ClientMessage message = parse_message(type, body);
  if (const auto* query = std::get_if<QueryMessage>(&message)) check_sql(query->sql);
  if (const auto* parse = std::get_if<ParseMessage>(&message)) check_sql(parse->sql);
  if (const auto* bind = std::get_if<BindMessage>(&message))
    require(is_clean(bind->portal) && 4 * bind->parameters.size() < body.size(), "a Bind holds only what was sent");
}

}  // namespace

void fuzz(Input input) {
  try {
    const std::size_t choice = input.below(3);
    const std::string_view bytes = input.rest();
    if (choice == 0) {
      const StartupPacket packet = parse_startup_packet(bytes);
      if (const auto* startup = std::get_if<StartupMessage>(&packet)) check_settings(Settings(*startup));
    } else if (choice == 1 && !bytes.empty()) {
      if (bytes[0] == 'p') return require(is_clean(parse_password('p', bytes.substr(1))), "a password is text");
      check_message(bytes[0], bytes.substr(1));
    } else {
      check_message('Q', std::string(bytes) + '\0');
    }
  } catch (const Error& error) {
    check_error(error);
  }
}

}  // namespace stipule::test
