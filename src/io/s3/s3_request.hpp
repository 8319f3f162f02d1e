// One signed request to an S3 store, and the reading of its answer.
#pragma once

#include "io/http/http_client.hpp"
#include "io/s3/s3_client.hpp"

namespace stipule::io {

// Percent-encodes exactly as Signature Version 4 does.
std::string sigv4_encode(std::string_view text);

// Consumes `xml` up to the next element of this name, and returns its content. S3's documents are flat and their inner
// elements have no attributes, so no XML parser is needed.
std::optional<std::string_view> take_element(std::string_view& xml, const std::string& name);
std::string element_text(std::string_view xml, const std::string& name);
std::string error_code_of(const HttpResponse& response);

// Throws if the bucket's name or a setting could not be part of a request.
void check_s3_settings(const std::string& bucket, const base::S3Access& access);

class S3Request {
 public:
  S3Request(const S3Bucket& bucket, const std::string& method, const std::string& key, const std::string& query = "");

  // Sends the request again if the store names another region for the bucket, or says that the credentials are old.
  const HttpResponse& send(std::string_view body = {});

  void require_success(std::string_view verb) const;
  // Returns the ETag of the object that a put created, or throws if the put failed.
  [[nodiscard]] std::string response_etag() const;
  [[noreturn]] void fail_to(std::string_view verb, const std::string& cause = "") const;

  std::string display_key;
  HttpRequest request;
  ResponseOptions response_options;
  HttpResponse response;

 private:
  void send_to(const std::string& region);
  [[nodiscard]] std::string describe_error(bool may_name_key) const;

  const S3Bucket& bucket_;
  std::string target_;  // The path after the bucket, and the query.
  base::AwsCredentials credentials_;
};

}  // namespace stipule::io
