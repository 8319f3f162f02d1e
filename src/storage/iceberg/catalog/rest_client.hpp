// Requests to an Iceberg REST catalog: its configuration, its authentication and its errors.
#pragma once

#include "base/s3_access.hpp"
#include "io/http/http_client.hpp"
#include "storage/iceberg/catalog/catalog_settings.hpp"

namespace stipule::iceberg {

// Threads may share one client. It asks the catalog nothing until it is first used.
class RestClient {
 public:
  explicit RestClient(CatalogSettings settings) : settings_(std::move(settings)) {}

  // The path of a namespace, under the catalog's prefix.
  [[nodiscard]] std::string namespace_path(const std::string& dotted);
  // The catalog's defaults, then the user's properties, then the catalog's overrides.
  [[nodiscard]] const CatalogSettings::Properties& properties();

  // A GET is retried. A POST is sent once, since only its sender can tell whether it may be repeated.
  HttpResponse get(const std::string& path);
  HttpResponse post(const std::string& path, const base::Json& body);

  // Returns the JSON of a successful response, and otherwise throws. `action` follows "cannot".
  [[nodiscard]] base::Json answer_of(const HttpResponse& response, const std::string& action) const;
  [[nodiscard]] Error error_of(const HttpResponse& response, const std::string& action) const;
  // The `type` of an error response, such as `NoSuchTableException`.
  static std::string error_type(const HttpResponse& response);

 private:
  void configure();
  void choose_credentials();
  [[nodiscard]] base::AwsCredentials fetch_token(const std::string& client, const std::string& secret) const;
  HttpResponse send(const std::string& method, const std::string& url, const std::string& body);
  [[nodiscard]] std::string url_of(const std::string& path);

  CatalogSettings settings_;
  std::mutex mutex_;
  bool is_configured_ = false;
  CatalogSettings::Properties properties_;
  base::CredentialsProvider credentials_;  // For a bearer, only the token is set.
  std::string signing_region_;             // Set if requests are signed with SigV4.
};

}  // namespace stipule::iceberg
