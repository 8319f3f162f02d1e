// The usual AWS variables and profiles.
#include <map>

#include "base/fail.hpp"
#include "base/network.hpp"
#include "base/strings.hpp"
#include "io/s3/s3_client.hpp"

namespace stipule::io {
namespace {

using base::variable;
using Section = std::map<std::string, std::string>;
using Sections = std::map<std::string, Section>;

constexpr std::int64_t kLargestFile = 16 << 20;

std::string first_of(std::initializer_list<std::string> choices) {
  const auto* const chosen = std::ranges::find_if_not(choices, &std::string::empty);
  return chosen == choices.end() ? "" : *chosen;
}

// A setting that is indented under another is named `outer.inner`.
Sections read_sections(const std::string& naming_variable, const std::string& usual_name) {
  std::string path = first_of({variable(naming_variable), "~/.aws/" + usual_name});
  if (path.starts_with("~/")) path.replace(0, 1, variable("HOME"));
  Sections sections;
  if (!base::is_regular_file(path)) return sections;
  Section* section = nullptr;
  std::string outer;
  for (const std::string& line : base::split(base::read_file(path, kLargestFile), '\n')) {
    const std::string_view text = base::trim(line);
    if (text.empty() || text[0] == '#' || text[0] == ';') continue;
    if (text[0] == '[') {
      std::vector<std::string> words = base::split(text.substr(1, text.find(']') - 1), ' ');
      std::erase(words, "");
      section = &sections[fmt::to_string(fmt::join(words, " "))];
      outer.clear();
    } else if (const std::size_t equals = text.find('='); section != nullptr && equals != std::string::npos) {
      const std::string name = base::lower(base::trim(text.substr(0, equals)));
      const std::string_view value = base::trim(text.substr(equals + 1));
      const bool is_nested = base::is_blank(line[0]) && !outer.empty();
      (*section)[is_nested ? outer + name : name] = value;
      if (!is_nested) outer = value.empty() ? name + "." : "";
    }
  }
  return sections;
}

class Profile {
 public:
  Profile() {
    Sections config = read_sections("AWS_CONFIG_FILE", "config");
    Sections credentials = read_sections("AWS_SHARED_CREDENTIALS_FILE", "credentials");
    if (name_ != "default" && !credentials.contains(name_) && !config.contains("profile " + name_)) {
      fail_invalid("the AWS profile `{}` is in neither the credentials file nor the config file", base::excerpt(name_));
    }
    settings_ = credentials[name_];
    settings_.merge(config["profile " + name_]);
    if (name_ == "default") settings_.merge(config[name_]);
    service_endpoint_ = config["services " + settings_["services"]]["s3.endpoint_url"];
  }

  base::S3Access location() {
    return {
        .region = first_of({variable("AWS_REGION"), variable("AWS_DEFAULT_REGION"), settings_["region"], "us-east-1"}),
        .endpoint = first_of({variable("AWS_ENDPOINT_URL_S3"), variable("AWS_ENDPOINT_URL"), service_endpoint_,
                              settings_["endpoint_url"]})};
  }

  void give_keys(base::S3Access& access) {
    access.key = settings_["aws_access_key_id"];
    access.secret = settings_["aws_secret_access_key"];
    access.token = settings_["aws_session_token"];
    // The other tools prefer these to a profile's keys, so its keys would act as someone else.
    for (const char* way : {"role_arn", "sso_session", "sso_start_url"}) refuse(way);
    if (access.key.empty()) {
      for (const char* way : {"credential_process", "login_session"}) refuse(way);
    }
    if (access.key.empty() != access.secret.empty()) {
      fail_invalid("the AWS profile `{}` needs both aws_access_key_id and aws_secret_access_key", base::excerpt(name_));
    }
  }

 private:
  void refuse(const std::string& way) {
    if (settings_[way].empty()) return;
    fail_invalid(
        "the AWS profile `{}` uses `{}`, which is not supported; put its keys in the environment, as "
        "`aws configure export-credentials --format env` does",
        base::excerpt(name_), way);
  }

  std::string name_ = first_of({variable("AWS_PROFILE"), variable("AWS_DEFAULT_PROFILE"), "default"});
  Section settings_;
  std::string service_endpoint_;
};

}  // namespace

base::S3Access s3_location_from_environment() { return Profile().location(); }

base::S3Access s3_access_from_environment() {
  Profile profile;
  base::S3Access access = profile.location();
  access.key = variable("AWS_ACCESS_KEY_ID");
  access.secret = variable("AWS_SECRET_ACCESS_KEY");
  access.token = variable("AWS_SESSION_TOKEN");
  if (access.key.empty() != access.secret.empty()) {
    fail_invalid("only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set");
  }
  if (access.key.empty()) profile.give_keys(access);
  return access;
}

}  // namespace stipule::io
