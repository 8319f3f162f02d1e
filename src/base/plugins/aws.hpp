// The interface of the AWS plugin, which exports it as `stipule_aws_plugin`.
#pragma once

#include <chrono>
#include <string>

#include "base/s3_access.hpp"

namespace stipule {

// A failure throws std::runtime_error, whose message holds no secret.
struct AwsPlugin {
  struct Profile {
    std::string region;
    std::string s3_endpoint;
  };
  struct Network {
    std::string region;  // Of the token service.
    std::string certificates;
    std::chrono::milliseconds timeout{};
  };

  // Reads the profile that the environment names.
  Profile (*profile)();
  // Asks the profile's source, or else the machine's, for new credentials. Their key is empty if there is no source.
  base::AwsCredentials (*credentials)(const Network& network);
};

}  // namespace stipule
