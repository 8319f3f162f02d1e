// What the engine's own requests and DuckDB's have in common.
#pragma once

#include <chrono>
#include <string>

#include "base/file_location.hpp"

namespace stipule::base {

// Empty when it is not set.
std::string variable(const std::string& name);

// How long an exchange may make no progress: STIPULE_NETWORK_TIMEOUT.
std::chrono::milliseconds network_patience();
// How often a request is tried in all: AWS_MAX_ATTEMPTS.
int network_attempts();

// The file of authorities to trust: the one that the environment names, or else the system's.
std::string trusted_certificates();
std::string s3_certificates();

struct S3Endpoint {
  bool is_secure = true;
  std::string address;  // The host, with any port and path.
  bool has_bucket_in_path = false;
};
// Refuses a bucket's name or a setting that could not be part of a request.
S3Endpoint s3_endpoint(const std::string& bucket, const S3Access& access);

}  // namespace stipule::base
