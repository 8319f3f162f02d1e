// AWS's settings and credentials, and the renewal of credentials that expire.
#pragma once

#include "base/plugins/curl.hpp"
#include "base/s3_access.hpp"

namespace stipule::io {

// The region and the endpoint, from the standard variables and the profile that they name. It has no credentials.
base::S3Access s3_location_from_environment();
// The keys in the environment, or else the AWS SDK's sources. The process shares what these give, and renews it.
base::CredentialsProvider aws_credentials_from_environment();

base::CredentialsProvider fixed_credentials(base::AwsCredentials credentials);
// Calls `fetch` for the first credentials, unless they are given, and again before they expire. Threads may share the
// result.
base::CredentialsProvider renewed_credentials(std::function<base::AwsCredentials()> fetch,
                                              std::optional<base::AwsCredentials> first = {});

// Signs the request, whose body must be set. With no key, it is left unsigned.
void sign_request(HttpRequest& request, const base::AwsCredentials& credentials, const std::string& region,
                  const std::string& service);

}  // namespace stipule::io
