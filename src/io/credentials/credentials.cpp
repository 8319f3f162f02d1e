#include "io/credentials/credentials.hpp"

#include <iomanip>
#include <sstream>

#include <arpa/inet.h>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/network.hpp"
#include "base/strings.hpp"

namespace stipule::io {
namespace {

constexpr std::int64_t kMaxNetrcBytes = 16 << 20;

std::string bare_host(std::string host) {
  host.erase(0, host.rfind('@') + 1);
  return base::lower(host.starts_with('[') ? host.substr(1, host.find(']') - 1) : host.substr(0, host.find(':')));
}

// No two hosts may share a variable, or one would be sent the other's token. So `.` becomes `_` and `-` becomes `__`,
// and a host whose name would then be ambiguous gets no variable.
std::string host_as_variable_name(const std::string& host) {
  const std::string name = base::upper(bare_host(host));
  if (name == "::1") return "__1";
  std::string part;
  for (const std::string& label : base::split(name, '.')) {
    const auto is_label_char = [](char c) { return base::is_letter(c) || base::is_digit(c) || c == '-'; };
    if (label.empty() || label.starts_with('-') || label.ends_with('-') || !std::ranges::all_of(label, is_label_char))
      return {};
    if (!part.empty()) part += '_';
    for (const char c : label) part += c == '-' ? "__" : std::string{c};
  }
  return part;
}

std::optional<Credentials> from_variables(const std::string& host) {
  const std::string part = host_as_variable_name(host);
  if (part.empty()) return std::nullopt;
  for (const std::string prefix : {"STIPULE_CRED_", "CORRAL_CRED_"}) {
    const auto value = [&](const char* suffix) { return base::environment_variable(prefix + part + suffix); };
    Credentials found{.token = value("_TOKEN"), .key = value("_KEY"), .secret = value("_SECRET")};
    if (!found.key.empty() && !found.secret.empty()) return found;
    if (!found.token.empty()) return Credentials{.token = found.token};
  }
  return std::nullopt;
}

std::optional<Credentials> from_keyring(const std::string& host, const RemoteOptions& options) {
  for (const std::string service : {"stipule", "corral"}) {
    const std::string token = options.keyring ? options.keyring(service, host) : ask_keyring_program(service, host);
    if (!token.empty()) return Credentials{.token = token};
  }
  return std::nullopt;
}

// A `default` entry is ignored, since its password would go to any host.
std::optional<Credentials> parse_netrc(const std::string& text, const std::string& host) {
  std::istringstream tokens(text);
  std::optional<Credentials> found;
  bool is_in_entry = false;
  for (std::string token, value; tokens >> token;) {
    if (token.starts_with('#')) {
      std::getline(tokens, value);
    } else if (token == "macdef") {
      while (std::getline(tokens, value) && !base::trim(value).empty()) continue;
    } else if (token == "default") {
      is_in_entry = false;
    } else if (!base::is_any_of(token, "machine", "login", "user", "password", "account") ||
               !(tokens >> std::quoted(value))) {
      return std::nullopt;
    } else if (token == "machine") {
      is_in_entry = !found && base::lower(value) == host;
      if (is_in_entry) found.emplace();
    } else if (found && is_in_entry && token != "account") {
      (token == "password" ? found->secret : found->key) = value;
    }
  }
  return found && !found->secret.empty() ? found : std::nullopt;
}

std::optional<Credentials> from_netrc(const std::string& host, const RemoteOptions& options) {
  const std::string configured = base::environment_variable("NETRC");
  const base::Path path = configured.empty() ? base::environment_variable("HOME") + "/.netrc" : configured;
  try {
    return base::exists(path) ? parse_netrc(base::read_file(path, kMaxNetrcBytes), host) : std::nullopt;
  } catch (const Error& error) {
    if (options.warn) options.warn(fmt::format("netrc is passed over: {}", error.what()));
    return std::nullopt;
  }
}

}  // namespace

std::string credential_variable(const std::string& host) {
  const std::string part = host_as_variable_name(host);
  return part.empty() ? "" : "STIPULE_CRED_" + part;
}

bool is_loopback(const std::string& host) {
  const std::string name = bare_host(host);
  in_addr address{};
  const bool is_ipv4 = inet_pton(AF_INET, name.c_str(), &address) == 1;
  return base::is_any_of(name, "localhost", "::1") || (is_ipv4 && name.starts_with("127."));
}

bool allows_clear_text(const std::string& host) {
  if (is_loopback(host)) return true;
  return std::ranges::any_of(base::split(base::environment_variable(std::string(kClearTextVariable)), ','),
                             [&](const std::string& each) { return base::lower(base::trim(each)) == bare_host(host); });
}

FoundCredentials look_up_credentials(const std::string& host, const RemoteOptions& options) {
  if (auto found = from_variables(host)) return {"env", std::move(*found)};
  if (auto found = from_keyring(bare_host(host), options)) return {"keyring", std::move(*found)};
  if (auto found = from_netrc(bare_host(host), options)) return {"netrc", std::move(*found)};
  return {};
}

}  // namespace stipule::io
