#include "base/network.hpp"

#include <charconv>
#include <cstdlib>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/strings.hpp"

namespace stipule::base {
namespace {

template <class Number>
Number numeric_setting(const std::string& name, Number fallback, Number min, Number max) {
  const std::string text = environment_variable(name);
  if (text.empty()) return fallback;
  Number value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc() && *end == 0 && value >= min && value <= max) return value;
  fail_state("{} must be a number from {} to {}, not `{}`", name, min, max, excerpt(text));
}

}  // namespace

std::string environment_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());  // NOLINT(concurrency-mt-unsafe): nothing sets one.
  return value == nullptr ? "" : value;
}

std::int64_t environment_number(const std::string& name, std::int64_t fallback, std::int64_t min, std::int64_t max) {
  return numeric_setting(name, fallback, min, max);
}

std::chrono::milliseconds network_timeout() {
  const std::chrono::duration<double> seconds(numeric_setting("STIPULE_NETWORK_TIMEOUT", 30.0, 0.1, 86'400.0));
  return std::chrono::ceil<std::chrono::milliseconds>(seconds);
}

int max_network_attempts() { return numeric_setting("AWS_MAX_ATTEMPTS", 3, 1, 100); }

std::string ca_bundle_path() {
  if (std::string configured = environment_variable("SSL_CERT_FILE"); !configured.empty()) return configured;
  // libcurl's default is a path in the environment that it was built in, which an installed wheel lacks.
  for (const char* system_bundle : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                                    "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (base::exists(system_bundle)) return system_bundle;
  }
  return "";
}

std::string s3_ca_bundle_path() {
  const std::string configured = environment_variable("AWS_CA_BUNDLE");
  return configured.empty() ? ca_bundle_path() : configured;
}

}  // namespace stipule::base
