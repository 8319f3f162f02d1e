#include "base/network.hpp"

#include <charconv>
#include <cstdlib>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/strings.hpp"

namespace stipule::base {
namespace {

template <class Number>
Number setting(const std::string& name, Number usual, Number least, Number most) {
  const std::string text = variable(name);
  if (text.empty()) return usual;
  Number value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc() && *end == 0 && value >= least && value <= most) return value;
  fail_invalid("{} must be a number from {} to {}, not `{}`", name, least, most, excerpt(text));
}

bool is_name(std::string_view text) {
  return !text.empty() && is_word(text[0]) &&
         std::ranges::all_of(text, [](char c) { return is_word(c) || c == '-' || c == '.'; });
}

}  // namespace

std::string variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());  // NOLINT(concurrency-mt-unsafe): nothing sets one.
  return value == nullptr ? "" : value;
}

std::chrono::milliseconds network_patience() {
  const std::chrono::duration<double> seconds(setting("STIPULE_NETWORK_TIMEOUT", 30.0, 0.1, 86'400.0));
  return std::chrono::ceil<std::chrono::milliseconds>(seconds);
}

int network_attempts() { return setting("AWS_MAX_ATTEMPTS", 3, 1, 100); }

std::string trusted_certificates() {
  if (std::string named = variable("SSL_CERT_FILE"); !named.empty()) return named;
  // libcurl knows only the file of the environment that it was built for, which a wheel leaves behind.
  for (const char* usual : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                            "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (base::exists(usual)) return usual;
  }
  return "";
}

std::string s3_certificates() {
  const std::string named = variable("AWS_CA_BUNDLE");
  return named.empty() ? trusted_certificates() : named;
}

S3Endpoint s3_endpoint(const std::string& bucket, const S3Access& access) {
  if (!is_name(bucket)) {
    fail_invalid("an `s3://` URL must start with a bucket's name, which has only letters, digits and `.-_`");
  }
  if (!is_name(access.region)) fail_invalid("`{}` is not the name of an AWS region", excerpt(access.region));
  if (std::ranges::any_of(access.key + access.token, is_control)) {
    fail_invalid("the S3 key or session token has a control character in it");
  }
  if (access.endpoint.empty()) {
    // AWS's certificate covers only one label before its own name.
    const bool is_label = bucket.find_first_of("._") == std::string::npos && bucket == lower(bucket);
    return {
        .address = fmt::format("s3.{}.amazonaws.com{}", access.region, access.region.starts_with("cn-") ? ".cn" : ""),
        .has_bucket_in_path = !is_label};
  }
  const bool is_secure = access.endpoint.starts_with("https://");
  std::string address = access.endpoint.substr(std::min(access.endpoint.find("://"), access.endpoint.size()));
  address.erase(0, 3);
  while (address.ends_with('/')) address.pop_back();
  if ((!is_secure && !access.endpoint.starts_with("http://")) || address.empty() ||
      address.find_first_of("@?# ") != std::string::npos) {
    fail_invalid("the S3 endpoint must be a URL such as `https://host:9000`, with no user name or query");
  }
  return {.is_secure = is_secure, .address = address, .has_bucket_in_path = true};
}

}  // namespace stipule::base
