#include "io/credentials/aws_credentials.hpp"

#include <mutex>

#include <unistd.h>

#include "base/clock.hpp"
#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/hash.hpp"
#include "base/network.hpp"
#include "base/plugins/aws.hpp"
#include "base/plugins/loader.hpp"
#include "base/strings.hpp"

namespace stipule::io {
namespace {

using base::AwsCredentials;
using base::environment_variable;

// Credentials are renewed this long before they expire. Those that do not say when are fetched again this often.
constexpr std::int64_t kRenewalMargin = 300 * base::kMicrosPerSecond;
constexpr std::int64_t kRetryInterval = 10 * base::kMicrosPerSecond;

std::string first_variable(const std::string& first, const std::string& second) {
  const std::string value = environment_variable(first);
  return value.empty() ? environment_variable(second) : value;
}

template <class Call>
auto call_aws(const Call& call) {
  static const auto* const plugin = static_cast<const AwsPlugin*>(base::load_plugin("aws"));
  try {
    return call(*plugin);
  } catch (const std::runtime_error& failure) {
    fail_state("{}", base::printable(failure.what()));
  }
}

// Loading the SDK takes longer than a small query, so it is not asked about files that are absent.
bool may_have_profile() {
  const auto is_present = [](const std::string& variable, const std::string& name) {
    const std::string path = environment_variable(variable);
    return base::is_regular_file(path.empty() ? environment_variable("HOME") + "/.aws/" + name : path);
  };
  return !first_variable("AWS_PROFILE", "AWS_DEFAULT_PROFILE").empty() || is_present("AWS_CONFIG_FILE", "config") ||
         is_present("AWS_SHARED_CREDENTIALS_FILE", "credentials");
}

class RenewedCredentials {
 public:
  RenewedCredentials(std::function<AwsCredentials()> fetch, std::optional<AwsCredentials> first)
      : fetch_(std::move(fetch)) {
    if (first) keep(std::move(*first));
  }

  AwsCredentials get(const AwsCredentials* refused) {
    const std::scoped_lock lock(mutex_);
    const bool is_refused = refused != nullptr && refused->key == current_.key && refused->token == current_.token;
    if (!is_refused && base::now() < renew_at_) return current_;
    try {
      AwsCredentials fetched = fetch_();
      if (fetched.key.empty() && !current_.key.empty())
        fail(ErrorCode::Io, "the source of the AWS credentials has stopped giving any");
      keep(std::move(fetched));
    } catch (const Error&) {
      // A source that is down for a moment must not stop work while the credentials that it gave still hold.
      const std::int64_t now = base::now();
      const std::int64_t expires_at = current_.expires_at.value_or(0);
      if (is_refused || now >= expires_at) throw;
      renew_at_ = std::min(now + kRetryInterval, expires_at);
    }
    return current_;
  }

 private:
  void keep(AwsCredentials credentials) {
    current_ = std::move(credentials);
    const std::int64_t now = base::now();
    const std::int64_t lifetime = current_.expires_at.value_or(now + (2 * kRenewalMargin)) - now;
    renew_at_ = now + std::max(lifetime / 2, lifetime - kRenewalMargin);
  }

  std::function<AwsCredentials()> fetch_;
  std::mutex mutex_;
  AwsCredentials current_;
  std::int64_t renew_at_ = 0;
};

// A host program may change these between two calls.
std::string aws_variables() {
  std::string all;
  for (const char* const* each = environ; *each != nullptr; ++each) {
    if (const std::string_view text = *each; text.starts_with("AWS_") || text.starts_with("HOME="))
      all.append(text) += '\0';
  }
  return all;
}

}  // namespace

base::S3Access s3_location_from_environment() {
  base::S3Access access{.region = first_variable("AWS_REGION", "AWS_DEFAULT_REGION"),
                        .endpoint = first_variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")};
  if ((access.region.empty() || access.endpoint.empty()) && may_have_profile()) {
    const AwsPlugin::Profile profile = call_aws([](const AwsPlugin& aws) { return aws.profile(); });
    if (access.region.empty()) access.region = profile.region;
    if (access.endpoint.empty()) access.endpoint = profile.s3_endpoint;
  }
  if (access.region.empty()) access.region = "us-east-1";
  return access;
}

base::CredentialsProvider aws_credentials_from_environment() {
  AwsCredentials keys{environment_variable("AWS_ACCESS_KEY_ID"), environment_variable("AWS_SECRET_ACCESS_KEY"),
                      environment_variable("AWS_SESSION_TOKEN")};
  if (keys.key.empty() != keys.secret.empty())
    fail_state("only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set");
  if (!keys.key.empty()) return fixed_credentials(std::move(keys));

  static std::mutex mutex;
  static auto* const shared = new std::pair<std::string, base::CredentialsProvider>;
  const std::scoped_lock lock(mutex);
  if (std::string variables = aws_variables(); !shared->second || shared->first != variables) {
    *shared = {std::move(variables), renewed_credentials([] {
                 const AwsPlugin::Network network{s3_location_from_environment().region, base::s3_ca_bundle_path(),
                                                  base::network_timeout()};
                 return call_aws([&](const AwsPlugin& aws) { return aws.credentials(network); });
               })};
  }
  return shared->second;
}

base::CredentialsProvider fixed_credentials(AwsCredentials credentials) {
  return [credentials = std::move(credentials)](const AwsCredentials* /*refused*/) { return credentials; };
}

base::CredentialsProvider renewed_credentials(std::function<AwsCredentials()> fetch,
                                              std::optional<AwsCredentials> first) {
  return std::bind_front(&RenewedCredentials::get,
                         std::make_shared<RenewedCredentials>(std::move(fetch), std::move(first)));
}

void sign_request(HttpRequest& request, const AwsCredentials& credentials, const std::string& region,
                  const std::string& service) {
  if (std::ranges::any_of(credentials.key + credentials.token, base::is_control))
    fail_state("the AWS key or session token has a control character in it");
  request.headers["x-amz-content-sha256"] = base::sha256_hex(request.body);
  request.headers.erase("x-amz-security-token");
  if (credentials.key.empty()) return;
  request.signer = {credentials.key, credentials.secret, region, service};
  if (!credentials.token.empty()) request.headers["x-amz-security-token"] = credentials.token;
}

}  // namespace stipule::io
