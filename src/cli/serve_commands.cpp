// Tokens, and the servers, which run in Python.
#include <algorithm>
#include <charconv>
#include <cstdlib>

#include <fmt/chrono.h>
#include <unistd.h>

#include "commands.hpp"
#include "output.hpp"

namespace stipule::cli {
namespace {

// An RFC 3339 time, or a span from now such as `12h`.
Time expiry_of(const std::string& text) {
  static const std::map<std::string, std::int64_t> kSeconds = {{"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86'400}};
  constexpr std::int64_t kLongest = 1'000'000;
  std::int64_t count = 0;
  const auto [unit, fault] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (*unit == '-') return parse_time(text);
  if (fault != std::errc() || !kSeconds.contains(unit) || count > kLongest || count < 0)
    misuse("--expires: give a time such as 2030-01-31T09:00:00Z, or a span such as 30m, 12h or 90d");
  return std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now()) +
         std::chrono::seconds(count * kSeconds.at(unit));
}

std::string state_of(const TokenInfo& token) {
  if (token.revoked_at) return "revoked";
  if (!token.expires_at) return "no expiry";
  const bool has_passed =
      *token.expires_at <= std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now());
  return fmt::format("{} {:%FT%TZ}", has_passed ? "expired" : "expires",
                     std::chrono::floor<std::chrono::seconds>(*token.expires_at));
}

}  // namespace

int token(const Arguments& arguments) {
  Gateway gateway(arguments.root);
  if (arguments.subcommand == "create") {
    const Caller caller = caller_of(arguments.caller);
    if (caller.tenant.empty()) misuse("a token needs `--tenant`");
    const auto expiry = arguments.expires ? std::optional(expiry_of(*arguments.expires)) : std::nullopt;
    const NewToken made = gateway.create_token(caller, arguments.may_write, expiry);
    say("{}", made.secret);
    note(fmt::format("this is token {}; it cannot be shown again", made.info.grant.token_id));
    return 0;
  }
  std::vector<TokenInfo> tokens;
  if (arguments.subcommand == "revoke") {
    const RevokedToken revoked = gateway.revoke_token(arguments.subject);
    tokens.push_back(static_cast<const TokenInfo&>(revoked));
    std::ranges::for_each(revoked.notes, note);
  } else {
    tokens = gateway.tokens();
  }
  if (arguments.json) say("{}", to_json(tokens));
  for (const TokenInfo& each : arguments.json ? std::vector<TokenInfo>() : tokens) {
    const Caller& caller = each.grant.caller;
    say("{}  {:<28} {:<10} {}", each.grant.token_id, one_line(caller.tenant + "/" + caller.id),
        each.grant.may_write ? "read,write" : "read", state_of(each));
  }
  return 0;
}

int start_server(const Arguments& arguments) {
  // The package lies around a wheel's program, and beside a build's.
  const auto home = std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
  const bool is_in_wheel = std::filesystem::exists(home / "__init__.py");
  const char* chosen = std::getenv("STIPULE_PYTHON");  // NOLINT(concurrency-mt-unsafe): nothing sets one.
  std::vector<std::string> words = {
      chosen == nullptr ? "python3" : chosen,
      "-P",
      "-c",
      "import sys; sys.path.append(sys.argv[1]); from stipule._serve import main; main(sys.argv[2:])",
      (is_in_wheel ? home.parent_path() : home / "python").string(),
      arguments.command,
      "root=" + arguments.root,
      fmt::format("memory_limit={}", arguments.engine.memory_limit),
      fmt::format("threads={}", arguments.engine.threads)};
  if (arguments.command == "mcp") words.push_back("caller=" + to_json(caller_of(arguments.caller)));
  words.insert(words.end(), arguments.serving.begin(), arguments.serving.end());
  for (const std::string& folder : arguments.folders) words.push_back("folder=" + folder);
  const IcebergOptions& iceberg = arguments.engine.iceberg;
  for (const auto& [variable, value] : {std::pair("STIPULE_ICEBERG_CATALOG", iceberg.catalog.string()),
                                        std::pair("STIPULE_ICEBERG_CATALOG_NAME", iceberg.catalog_name),
                                        std::pair("STIPULE_ICEBERG_WAREHOUSE", iceberg.warehouse)}) {
    if (!value.empty()) setenv(variable, value.c_str(), 1);  // NOLINT(concurrency-mt-unsafe): there is one thread.
  }
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  execvp(pointers[0], pointers.data());
  throw Error(ErrorKind::Io,
              fmt::format("the servers need Python, and `{}` cannot be run; name another in STIPULE_PYTHON", words[0]));
}

}  // namespace stipule::cli
