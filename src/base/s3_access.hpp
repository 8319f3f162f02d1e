// How to reach an S3 store. Credentials must never appear in a message or a log.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace stipule::base {

struct AwsCredentials {
  std::string key;  // Empty for requests that are not signed.
  std::string secret;
  std::string token;
  std::optional<std::int64_t> expires_at;  // An instant.
};

// Gives the credentials to sign with now. `refused` is null, or those that a server has just said are expired.
using CredentialsProvider = std::function<AwsCredentials(const AwsCredentials* refused)>;

struct S3Access {
  CredentialsProvider credentials;  // Null for a public bucket.
  std::string region;
  std::string endpoint;            // A URL; empty for AWS.
  bool has_virtual_hosts = false;  // Whether that endpoint takes the bucket in the host's name, and not in the path.
};

}  // namespace stipule::base
