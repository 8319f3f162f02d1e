// Reads S3 settings from the standard AWS environment variables and profiles.
#include <map>

#include "base/fail.hpp"
#include "base/network.hpp"
#include "base/strings.hpp"
#include "io/s3/s3_client.hpp"

namespace stipule::io {
namespace {

using base::environment_variable;
using IniSection = std::map<std::string, std::string>;
using IniSections = std::map<std::string, IniSection>;

constexpr std::int64_t kMaxAwsFileBytes = 16 << 20;

std::string first_non_empty(std::initializer_list<std::string> choices) {
  const auto* const chosen = std::ranges::find_if_not(choices, &std::string::empty);
  return chosen == choices.end() ? "" : *chosen;
}

// Parses an AWS INI file. A setting that is indented under another is named `outer.inner`.
IniSections read_sections(const std::string& path_variable, const std::string& default_name) {
  std::string path = first_non_empty({environment_variable(path_variable), "~/.aws/" + default_name});
  if (path.starts_with("~/")) path.replace(0, 1, environment_variable("HOME"));
  IniSections sections;
  if (!base::is_regular_file(path)) return sections;
  IniSection* section = nullptr;
  std::string outer;
  for (const std::string& line : base::split(base::read_file(path, kMaxAwsFileBytes), '\n')) {
    const std::string_view text = base::trim(line);
    if (text.empty() || text[0] == '#' || text[0] == ';') continue;
    if (text[0] == '[') {
      std::vector<std::string> tokens = base::split(text.substr(1, text.find(']') - 1), ' ');
      std::erase(tokens, "");
      section = &sections[fmt::to_string(fmt::join(tokens, " "))];
      outer.clear();
    } else if (const std::size_t equals = text.find('='); section != nullptr && equals != std::string::npos) {
      const std::string name = base::lower(base::trim(text.substr(0, equals)));
      const std::string_view value = base::trim(text.substr(equals + 1));
      const bool is_nested = base::is_space(line[0]) && !outer.empty();
      (*section)[is_nested ? outer + name : name] = value;
      if (!is_nested) outer = value.empty() ? name + "." : "";
    }
  }
  return sections;
}

class AwsProfile {
 public:
  AwsProfile() {
    IniSections config = read_sections("AWS_CONFIG_FILE", "config");
    IniSections credentials = read_sections("AWS_SHARED_CREDENTIALS_FILE", "credentials");
    if (name_ != "default" && !credentials.contains(name_) && !config.contains("profile " + name_)) {
      fail_state("the AWS profile `{}` is in neither the credentials file nor the config file", base::excerpt(name_));
    }
    settings_ = credentials[name_];
    settings_.merge(config["profile " + name_]);
    if (name_ == "default") settings_.merge(config[name_]);
    service_endpoint_ = config["services " + settings_["services"]]["s3.endpoint_url"];
  }

  base::S3Access location() {
    return {.region = first_non_empty({environment_variable("AWS_REGION"), environment_variable("AWS_DEFAULT_REGION"),
                                       settings_["region"], "us-east-1"}),
            .endpoint =
                first_non_empty({environment_variable("AWS_ENDPOINT_URL_S3"), environment_variable("AWS_ENDPOINT_URL"),
                                 service_endpoint_, settings_["endpoint_url"]})};
  }

  void fill_keys(base::S3Access& access) {
    access.key = settings_["aws_access_key_id"];
    access.secret = settings_["aws_secret_access_key"];
    access.token = settings_["aws_session_token"];
    // AWS's own tools prefer these settings to a profile's keys, so using the keys would act as another identity.
    for (const char* setting : {"role_arn", "sso_session", "sso_start_url"}) refuse_if_set(setting);
    if (access.key.empty()) {
      for (const char* setting : {"credential_process", "login_session"}) refuse_if_set(setting);
    }
    if (access.key.empty() != access.secret.empty()) {
      fail_state("the AWS profile `{}` needs both aws_access_key_id and aws_secret_access_key", base::excerpt(name_));
    }
  }

 private:
  void refuse_if_set(const std::string& setting) {
    if (settings_[setting].empty()) return;
    fail_state(
        "the AWS profile `{}` uses `{}`, which is not supported; put its keys in the environment, as "
        "`aws configure export-credentials --format env` does",
        base::excerpt(name_), setting);
  }

  std::string name_ =
      first_non_empty({environment_variable("AWS_PROFILE"), environment_variable("AWS_DEFAULT_PROFILE"), "default"});
  IniSection settings_;
  std::string service_endpoint_;
};

}  // namespace

base::S3Access s3_location_from_environment() { return AwsProfile().location(); }

base::S3Access s3_access_from_environment() {
  AwsProfile profile;
  base::S3Access access = profile.location();
  access.key = environment_variable("AWS_ACCESS_KEY_ID");
  access.secret = environment_variable("AWS_SECRET_ACCESS_KEY");
  access.token = environment_variable("AWS_SESSION_TOKEN");
  if (access.key.empty() != access.secret.empty()) {
    fail_state("only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set");
  }
  if (access.key.empty()) profile.fill_keys(access);
  return access;
}

}  // namespace stipule::io
