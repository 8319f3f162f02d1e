#include "storage/iceberg/catalog/rest_client.hpp"

#include "base/clock.hpp"
#include "base/network.hpp"
#include "base/strings.hpp"
#include "io/credentials/aws_credentials.hpp"
#include "io/credentials/credentials.hpp"
#include "io/s3/s3_request.hpp"
#include "io/urls.hpp"
#include "storage/iceberg/table_metadata.hpp"
#include "text/bounded_json.hpp"

namespace stipule::iceberg {
namespace {

constexpr int kUnauthorized = 401;
constexpr int kForbidden = 403;
constexpr int kAuthenticationTimeout = 419;

std::string host_of(const std::string& url) {
  const auto parsed = io::parse_url(url);
  if (!parsed || !io::is_web_url(url))
    fail_state("`{}` is not the URL of a catalog", base::printable(io::redacted_url(url)));
  return parsed->host;
}

std::string text_at(const HttpResponse& response, const char* pointer) {
  const Json body = text::parse_json(response.body, text::JsonNumbers::AsDoubles).value.value_or(Json());
  const Json::json_pointer at(pointer);
  return body.contains(at) && body.at(at).is_string() ? body.at(at).get<std::string>() : "";
}

void add_properties(CatalogSettings::Properties& properties, const Json& more) {
  for (const auto& [name, value] : more.items()) {
    if (value.is_string()) properties[name] = value;
  }
}

HttpHeaders own_headers(const CatalogSettings& settings) {
  constexpr std::string_view kPrefix = "header.";
  HttpHeaders headers;
  for (const auto& [name, value] : settings.properties) {
    if (!name.starts_with(kPrefix)) continue;
    if (std::ranges::any_of(name + value, base::is_control))
      fail_state("a catalog's header has a control character in it");
    headers[base::lower(name.substr(kPrefix.size()))] = value;
  }
  return headers;
}

void require_private(const std::string& url) {
  if (io::scheme_of(url) == "https" || io::allows_clear_text(host_of(url))) return;
  fail_state("credentials are not sent to `{}` over plain http; use https, or list the host in {}", host_of(url),
             io::kClearTextVariable);
}

}  // namespace

base::AwsCredentials RestClient::fetch_token(const std::string& client, const std::string& secret) const {
  std::string url = settings_.property("oauth2-server-uri");
  if (url.empty()) url = settings_.uri + "/v1/oauth/tokens";
  require_private(url);
  std::string form = "grant_type=client_credentials";
  const std::string scope = settings_.property("scope");
  for (const auto& [name, value] :
       {std::pair("client_id", client), std::pair("client_secret", secret),
        std::pair("scope", scope.empty() ? "catalog" : scope), std::pair("audience", settings_.property("audience")),
        std::pair("resource", settings_.property("resource"))}) {
    if (!value.empty()) form += fmt::format("&{}={}", name, base::percent_encode(value));
  }
  HttpRequest request{.method = "POST", .url = url, .body = form, .certificates = base::ca_bundle_path()};
  // The catalog's headers are for the catalog alone.
  if (url.starts_with(settings_.uri + "/")) request.headers = own_headers(settings_);
  request.headers["content-type"] = "application/x-www-form-urlencoded";
  const std::int64_t asked_at = base::now();
  const HttpResponse response = io::send_request(request);
  base::AwsCredentials token{.token = text_at(response, "/access_token")};
  if (!response.is_success() || token.token.empty()) {
    fail(ErrorCode::Io, "cannot get a token for the Iceberg catalog from `{}`: {}",
         base::printable(io::redacted_url(url)),
         io::describe_failure(response, base::excerpt(base::replace_all(text_at(response, "/error"), secret, "…"))));
  }
  const Json lifetime = Json::parse(response.body).value("expires_in", Json());
  if (lifetime.is_number())
    token.expires_at =
        asked_at + static_cast<std::int64_t>(std::clamp(lifetime.get<double>(), 0.0, 1e9) * base::kMicrosPerSecond);
  return token;
}

void RestClient::choose_credentials() {
  if (base::lower(settings_.property("rest.sigv4-enabled")) == "true") {
    signing_region_ = settings_.property("rest.signing-region");
    if (signing_region_.empty()) signing_region_ = io::s3_location_from_environment().region;
    credentials_ = io::aws_credentials_from_environment();
    return;
  }
  Credentials found{.token = settings_.property("token")};
  if (const std::string pair = settings_.property("credential"); !pair.empty()) {
    const std::size_t colon = pair.find(':');
    found.key = colon == std::string::npos ? "" : pair.substr(0, colon);
    found.secret = pair.substr(colon + 1);
  }
  if (found.token.empty() && found.secret.empty())
    found = io::look_up_credentials(host_of(settings_.uri), {}).credentials;
  if (!found.secret.empty()) {
    credentials_ = io::renewed_credentials([this, found] { return fetch_token(found.key, found.secret); });
  } else if (!found.token.empty()) {
    credentials_ = io::fixed_credentials({.token = found.token});
  }
}

HttpResponse RestClient::send(const std::string& method, const std::string& url, const std::string& body) {
  HttpRequest request{.method = method,
                      .url = url,
                      .headers = own_headers(settings_),
                      .body = body,
                      .certificates = base::ca_bundle_path()};
  if (credentials_ || !request.headers.empty()) require_private(url);
  request.headers.insert({{"accept", "application/json"}, {"x-iceberg-access-delegation", "vended-credentials"}});
  if (method == "POST") request.headers["content-type"] = "application/json";
  const auto send_with = [&](const base::AwsCredentials& credentials) {
    if (!signing_region_.empty()) {
      const std::string service = settings_.property("rest.signing-name");
      io::sign_request(request, credentials, signing_region_, service.empty() ? "execute-api" : service);
    } else if (!credentials.token.empty()) {
      if (std::ranges::any_of(credentials.token, base::is_control))
        fail_state("the catalog's token has a control character in it");
      request.headers["authorization"] = "Bearer " + credentials.token;
    }
    HttpResponse response =
        io::send_request(request, {.limit = base::kMaxStateFileBytes, .disable_retries = method == "POST"});
    // A catalog's own message may quote the request.
    if (!response.is_success()) response.body = base::replace_all(response.body, credentials.token, "…");
    return response;
  };
  const base::AwsCredentials first = credentials_ ? credentials_(nullptr) : base::AwsCredentials();
  HttpResponse response = send_with(first);
  if (!credentials_ || !base::is_any_of(response.status, kUnauthorized, kAuthenticationTimeout)) return response;
  const base::AwsCredentials renewed = credentials_(&first);
  return renewed.token == first.token ? response : send_with(renewed);
}

void RestClient::configure() {
  const std::scoped_lock lock(mutex_);
  if (is_configured_) return;
  choose_credentials();
  const std::string query = settings_.warehouse.empty() ? "" : "?warehouse=" + io::sigv4_encode(settings_.warehouse);
  const Json config =
      answer_of(send("GET", fmt::format("{}/v1/config{}", settings_.uri, query), ""), "read its configuration");
  base::decode_checked(settings_.uri, [&] {
    add_properties(properties_, config.value("defaults", Json::object()));
    properties_["uri"] = settings_.uri;
    for (const auto& [name, value] : settings_.properties) properties_[name] = value;
    add_properties(properties_, config.value("overrides", Json::object()));
  });
  properties_["uri"] = base::without_trailing_slashes(properties_["uri"]);
  properties_.insert({{"prefix", ""}, {"namespace-separator", "%1F"}});
  is_configured_ = true;
}

const CatalogSettings::Properties& RestClient::properties() {
  configure();
  return properties_;
}

std::string RestClient::url_of(const std::string& path) {
  const std::string& prefix = properties().at("prefix");
  return fmt::format("{}/v1/{}{}{}", properties_.at("uri"), prefix, prefix.empty() || prefix.ends_with('/') ? "" : "/",
                     path);
}

// A contract's names for namespaces and tables need no escapes.
std::string RestClient::namespace_path(const std::string& dotted) {
  return "namespaces/" + base::replace_all(dotted, ".", properties().at("namespace-separator"));
}

HttpResponse RestClient::get(const std::string& path) { return send("GET", url_of(path), ""); }

HttpResponse RestClient::post(const std::string& path, const Json& body) {
  return send("POST", url_of(path), base::compact_json(body));
}

std::string RestClient::error_type(const HttpResponse& response) { return text_at(response, "/error/type"); }

Error RestClient::error_of(const HttpResponse& response, const std::string& action) const {
  std::string detail = error_type(response);
  if (const std::string message = text_at(response, "/error/message"); !message.empty()) detail += ": " + message;
  std::string cause = io::describe_failure(response, std::string(base::first_characters(detail, 300)));
  const std::string variable = io::credential_variable(host_of(settings_.uri));
  if (!credentials_ && base::is_any_of(response.status, kUnauthorized, kForbidden) && !variable.empty())
    cause += fmt::format("; no credentials were found, so set {0}_TOKEN, or {0}_KEY and {0}_SECRET", variable);
  return {ErrorCode::Io,
          fmt::format("the Iceberg catalog `{}` cannot {}: {}", base::printable(settings_.uri), action, cause)};
}

Json RestClient::answer_of(const HttpResponse& response, const std::string& action) const {
  if (!response.is_success()) throw error_of(response, action);
  try {
    if (Json answer = parse_metadata_json(settings_.uri, response.body); answer.is_object()) return answer;
  } catch (const Json::exception&) {
    // The library's message quotes the answer, which may hold credentials.
    fail(ErrorCode::Io, "the answer of `{}` is not JSON, so it is not an Iceberg REST catalog",
         base::printable(settings_.uri));
  }
  fail(ErrorCode::Io, "the answer of `{}` is not that of an Iceberg REST catalog", base::printable(settings_.uri));
}

}  // namespace stipule::iceberg
