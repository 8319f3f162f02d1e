// The AWS plugin: profiles and credentials, by the AWS SDK. The SDK's default chain lacks roles, and goes on to the
// next source when one fails, which would act as another identity. So a source that is configured is asked alone.
#include "base/plugins/aws.hpp"

#include <fstream>
#include <mutex>
#include <stdexcept>

#include <aws/core/Aws.h>
#include <aws/core/auth/AWSCredentialsProviderChain.h>
#include <aws/core/auth/LoginCredentialsProvider.h>
#include <aws/core/auth/SSOCredentialsProvider.h>
#include <aws/core/client/DefaultRetryStrategy.h>
#include <aws/core/config/AWSProfileConfigLoader.h>
#include <aws/core/platform/Environment.h>
#include <aws/sts/STSClient.h>
#include <aws/sts/model/AssumeRoleRequest.h>
#include <aws/sts/model/AssumeRoleWithWebIdentityRequest.h>
#include <stipule/export.hpp>

namespace {

using Aws::Auth::AWSCredentials;
using Aws::Config::Profile;
using Aws::Environment::GetEnv;
using stipule::AwsPlugin;

constexpr int kMaxChainedRoles = 8;
constexpr int kRetries = 2;

std::string either(const std::string& first, const std::string& second) { return first.empty() ? second : first; }

// One profile's parts in the credentials file and in the config file.
struct NamedProfile {
  explicit NamedProfile(std::string profile_name) : name(std::move(profile_name)) {
    const bool has_credentials =
        load(Aws::Auth::ProfileConfigFileAWSCredentialsProvider::GetCredentialsProfileFilename(), false, credentials);
    if (load(Aws::Auth::GetConfigProfileFilename(), true, config) || has_credentials || name == "default") return;
    throw std::runtime_error("the AWS profile `" + name + "` is in neither the credentials file nor the config file");
  }

  [[nodiscard]] std::string value(const char* key) const {
    return either(credentials.GetValue(key), config.GetValue(key));
  }

  bool load(const std::string& path, bool has_prefixes, Profile& into) const {
    Aws::Config::AWSConfigFileProfileConfigLoader loader(path, has_prefixes);
    if (!loader.Load() || !loader.GetProfiles().contains(name)) return false;
    into = loader.GetProfiles().at(name);
    return true;
  }

  std::string name;
  Profile credentials;
  Profile config;
};

NamedProfile chosen_profile() {
  return NamedProfile(either(GetEnv("AWS_PROFILE"), either(GetEnv("AWS_DEFAULT_PROFILE"), "default")));
}

AWSCredentials required(AWSCredentials credentials, const std::string& failure) {
  if (credentials.IsExpiredOrEmpty()) throw std::runtime_error(failure);
  return credentials;
}

class CredentialsResolver {
 public:
  explicit CredentialsResolver(const AwsPlugin::Network& network) {
    client_->region = network.region;
    client_->caFile = network.certificates;
    client_->allowSystemProxy = true;
    client_->connectTimeoutMs = client_->requestTimeoutMs = network.timeout.count();
    client_->retryStrategy = std::make_shared<Aws::Client::DefaultRetryStrategy>(kRetries);
  }

  AWSCredentials resolve() const {
    const NamedProfile profile = chosen_profile();
    const std::string token_file = GetEnv("AWS_WEB_IDENTITY_TOKEN_FILE");
    // As in AWS's own tools, a profile that is asked for by name wins over the variables of a web identity.
    const bool is_named = profile.name != "default";
    if (!token_file.empty() && !is_named)
      return web_identity(token_file, GetEnv("AWS_ROLE_ARN"), GetEnv("AWS_ROLE_SESSION_NAME"));
    AWSCredentials found = of_profile(profile, 0);
    if (!found.IsEmpty()) return found;
    return token_file.empty() ? of_machine()
                              : web_identity(token_file, GetEnv("AWS_ROLE_ARN"), GetEnv("AWS_ROLE_SESSION_NAME"));
  }

 private:
  static AWSCredentials keys_of(const NamedProfile& profile) {
    AWSCredentials keys(profile.value("aws_access_key_id"), profile.value("aws_secret_access_key"),
                        profile.value("aws_session_token"));
    if (keys.GetAWSAccessKeyId().empty() == keys.GetAWSSecretKey().empty()) return keys;
    throw std::runtime_error("the AWS profile `" + profile.name +
                             "` needs both aws_access_key_id and aws_secret_access_key");
  }

  // The rest of the SDK's chain: `aws login`, then a container's endpoint or an instance's metadata service.
  AWSCredentials of_machine() const {
    AWSCredentials found =
        Aws::Auth::DefaultAWSCredentialsProviderChain(client_->credentialProviderConfig).GetAWSCredentials();
    if ((GetEnv("AWS_CONTAINER_CREDENTIALS_FULL_URI") + GetEnv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")).empty())
      return found;
    return required(found, "the container's credentials endpoint gave no AWS credentials");
  }

  AWSCredentials of_profile(const NamedProfile& profile, int depth) const {
    const std::string named = "the AWS profile `" + profile.name + "`";
    const std::string role = profile.value("role_arn");
    if (const std::string token_file = profile.value("web_identity_token_file"); !token_file.empty())
      return web_identity(token_file, role, profile.value("role_session_name"));
    if (depth > 0 && !keys_of(profile).IsEmpty()) return keys_of(profile);
    if (!role.empty())
      return assume_role(profile, required(source_of(profile, depth),
                                           named + " has a role, and no source of credentials to assume it with"));
    if (!(profile.value("sso_session") + profile.value("sso_start_url")).empty()) {
      return required(Aws::Auth::SSOCredentialsProvider(profile.name, client_).GetAWSCredentials(),
                      named + " got no credentials from SSO; run `aws sso login`");
    }
    if (!keys_of(profile).IsEmpty()) return keys_of(profile);
    if (const std::string command = profile.value("credential_process"); !command.empty())
      return required(Aws::Auth::GetCredentialsFromProcess(command), named + " got no credentials from its process");
    if (profile.value("login_session").empty()) return {};
    auto login = client_->credentialProviderConfig;
    login.profile = profile.name;
    login.loginCredentialProviderConfig.loginSession = profile.value("login_session");
    return required(Aws::Auth::LoginCredentialsProvider(login).GetAWSCredentials(),
                    named + " got no credentials from its session; run `aws login`");
  }

  AWSCredentials source_of(const NamedProfile& profile, int depth) const {
    if (depth == kMaxChainedRoles) throw std::runtime_error("the `source_profile` settings of AWS form a loop");
    const std::string source = profile.value("source_profile");
    if (source == profile.name) return keys_of(profile);
    if (!source.empty()) return of_profile(NamedProfile(source), depth + 1);
    return profile.value("credential_source").empty() ? AWSCredentials() : of_machine();
  }

  [[nodiscard]] Aws::STS::STSClient token_service(const AWSCredentials& credentials) const {
    return {credentials, std::make_shared<Aws::STS::STSEndpointProvider>(), Aws::STS::STSClientConfiguration(*client_)};
  }

  template <class Outcome>
  static AWSCredentials credentials_in(const Outcome& outcome, const std::string& role) {
    const std::string failure = "the AWS role `" + role + "` cannot be assumed";
    if (!outcome.IsSuccess()) {
      throw std::runtime_error(failure + ": " +
                               either(outcome.GetError().GetExceptionName(), outcome.GetError().GetMessage()));
    }
    const auto& given = outcome.GetResult().GetCredentials();
    return required(
        {given.GetAccessKeyId(), given.GetSecretAccessKey(), given.GetSessionToken(), given.GetExpiration()}, failure);
  }

  AWSCredentials assume_role(const NamedProfile& profile, const AWSCredentials& source) const {
    if (!profile.value("mfa_serial").empty())
      throw std::runtime_error("the AWS profile `" + profile.name +
                               "` needs an MFA code, which stipule cannot ask for");
    Aws::STS::Model::AssumeRoleRequest request;
    request.SetRoleArn(profile.value("role_arn"));
    request.SetRoleSessionName(either(profile.value("role_session_name"), "stipule"));
    if (const std::string id = profile.value("external_id"); !id.empty()) request.SetExternalId(id);
    if (const std::string seconds = profile.value("duration_seconds"); !seconds.empty())
      request.SetDurationSeconds(static_cast<int>(Aws::Utils::StringUtils::ConvertToInt32(seconds.c_str())));
    return credentials_in(token_service(source).AssumeRole(request), request.GetRoleArn());
  }

  // The file is read each time, since its token is replaced before it expires.
  AWSCredentials web_identity(const std::string& token_file, const std::string& role,
                              const std::string& session) const {
    std::string token;
    if (!(std::ifstream(token_file) >> token))
      throw std::runtime_error("the AWS web identity token `" + token_file + "` cannot be read");
    Aws::STS::Model::AssumeRoleWithWebIdentityRequest request;
    request.SetRoleArn(role);
    request.SetRoleSessionName(either(session, "stipule"));
    request.SetWebIdentityToken(token);
    return credentials_in(token_service({}).AssumeRoleWithWebIdentity(request), role);
  }

  std::shared_ptr<Aws::Client::ClientConfiguration> client_ = std::make_shared<Aws::Client::ClientConfiguration>(
      Aws::Client::ClientConfigurationInitValues{.shouldDisableIMDS = true});
};

AwsPlugin::Profile profile() {
  const NamedProfile chosen = chosen_profile();
  const auto endpoints = chosen.config.GetServices().GetEndpoints();
  return {chosen.value("region"), endpoints.contains("S3") ? endpoints.at("S3") : chosen.value("endpoint_url")};
}

stipule::base::AwsCredentials credentials(const AwsPlugin::Network& network) {
  // The SDK is never shut down, since other threads may be using it when the process exits.
  static std::once_flag started;
  std::call_once(started, [] { Aws::InitAPI({}); });
  Aws::Config::ReloadCachedConfigFile();
  Aws::Config::ReloadCachedCredentialsFile();
  const AWSCredentials found = CredentialsResolver(network).resolve();
  const bool expires = found.GetExpiration() < AWSCredentials().GetExpiration();
  return {found.GetAWSAccessKeyId(), found.GetAWSSecretKey(), found.GetSessionToken(),
          expires ? std::optional(found.GetExpiration().Millis() * 1000) : std::nullopt};
}

}  // namespace

extern "C" STIPULE_API const AwsPlugin stipule_aws_plugin = {profile, credentials};
