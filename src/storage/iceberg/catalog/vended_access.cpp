#include "storage/iceberg/catalog/vended_access.hpp"

#include <ranges>

#include "base/strings.hpp"
#include "io/credentials/aws_credentials.hpp"
#include "text/parse_value.hpp"

namespace stipule::iceberg {
namespace {

using base::Json;
using Properties = CatalogSettings::Properties;

Properties overridden(Properties properties, const Json& config) {
  for (const auto& [name, value] : config.items()) {
    if (!value.is_null()) properties[name] = value.is_string() ? value.get<std::string>() : value.dump();
  }
  return properties;
}

// The settings for each prefix of a URL. Those of the table as a whole have the empty one.
std::map<std::string, Properties> settings_by_prefix(const Properties& catalog, const Json& loaded) {
  std::map<std::string, Properties> all = {{"", overridden(catalog, loaded.value("config", Json()))}};
  for (const Json& each : loaded.value("storage-credentials", Json::array())) {
    const std::string prefix = each.at("prefix");
    const auto uri = io::Uri::parse(prefix);
    // A prefix may be no more than `s3`.
    if (prefix.starts_with("s3"))
      all[uri && !uri->authority.empty() ? uri->text() : "s3"] = overridden(all[""], each.at("config"));
  }
  return all;
}

std::optional<base::AwsCredentials> credentials_in(Properties settings) {
  base::AwsCredentials found{settings["s3.access-key-id"], settings["s3.secret-access-key"],
                             settings["s3.session-token"]};
  constexpr std::int64_t kMaxMillis = INT64_MAX / 1000;
  if (const auto millis = text::parse_int(settings["s3.session-token-expires-at-ms"]))
    found.expires_at = std::clamp<std::int64_t>(*millis, 0, kMaxMillis) * 1000;
  return found.key.empty() ? std::nullopt : std::optional(found);
}

base::S3Access access_for(const std::string& prefix, Properties settings, const Properties& catalog,
                          const std::function<Json()>& reload) {
  base::S3Access access = io::s3_location_from_environment();
  for (const char* name : {"client.region", "s3.region"}) {
    if (!settings[name].empty()) access.region = settings[name];
  }
  if (!settings["s3.endpoint"].empty()) {
    access.endpoint = settings["s3.endpoint"];
    access.has_virtual_hosts = base::lower(settings["s3.path-style-access"]) == "false";
  }
  if (const auto first = credentials_in(settings)) {
    const auto fetch = [prefix, catalog, reload] {
      const auto by_prefix = settings_by_prefix(catalog, reload());
      for (const auto& [other, now] : by_prefix | std::views::reverse) {
        if (const auto renewed = credentials_in(now); renewed && prefix.starts_with(other)) return *renewed;
      }
      fail(ErrorCode::Io, "the Iceberg catalog no longer gives credentials for a table's files");
    };
    access.credentials = io::renewed_credentials(fetch, first);
  } else if (base::lower(settings["s3.remote-signing-enabled"]) == "true") {
    access.credentials = [](const base::AwsCredentials* /*refused*/) -> base::AwsCredentials {
      fail_state(
          "the Iceberg catalog offers only remote signing for a table's files, which stipule does not support; have it "
          "vend credentials");
    };
  } else {
    // The environment's credentials are not looked for until an object needs them.
    access.credentials = [](const base::AwsCredentials* refused) {
      return io::aws_credentials_from_environment()(refused);
    };
  }
  return access;
}

}  // namespace

io::ObjectStore::ScopedAccess vended_access(const Properties& catalog, const Json& loaded,
                                            const std::function<Json()>& reload) {
  io::ObjectStore::ScopedAccess scopes;
  for (const auto& [prefix, settings] : settings_by_prefix(catalog, loaded))
    scopes[prefix] = std::make_shared<const base::S3Access>(access_for(prefix, settings, catalog, reload));
  return scopes;
}

}  // namespace stipule::iceberg
